import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgmweave_hyper import decompose
from pgmweave_hyper.source import Source


def pairs(groups):
    return {frozenset((first, second)) for its in groups for first in its for second in its}


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_a_marginal_has_the_graph_that_summing_out_every_ancestor_leaves(seed):
    rng = np.random.default_rng(seed)
    dag = nx.empty_graph(rng.permutation(25).tolist(), nx.DiGraph)
    for child in range(25):
        parents = rng.permutation(range(max(child - 6, 0), child))[: rng.integers(3)]
        dag.add_edges_from((parent, child) for parent in parents.tolist())
    kept = set(rng.integers(rng.integers(20), 25, 5).tolist())
    moral = nx.moral_graph(dag.subgraph(kept.union(*(nx.ancestors(dag, at) for at in kept))))
    outside = nx.connected_components(moral.subgraph(set(moral) - kept))
    ties = [nx.node_boundary(moral, component) for component in outside]
    expected = pairs([*moral.subgraph(kept).edges, *ties, *zip(kept)])
    assert pairs(decompose(dag).refine(kept).hyperedges) == expected


@pytest.mark.parametrize(
    "step",
    [
        lambda t: [(("a", t), ("b", t))],
        lambda t: [(("a", t), ("seen", t)), (("b", t), ("seen", t))],
        lambda t: [(("root", t), ("a", t)), (("a", t), ("b", t)), (("root", t), ("seen", t))],
    ],
)
def test_a_part_of_a_long_network_is_refined_without_walking_to_its_start(step):
    dag = nx.DiGraph(((name, t), (name, t + 1)) for name in "ab" for t in range(300))
    dag.add_edges_from(edge for t in range(300) for edge in step(t))
    source, parts = Source(dag), decompose(dag).complex_parts
    assert len(parts) > 250
    assert max(len(source.family_index.scopes_around(source.locate(part))) for part in parts) < 20
