import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pgmweave as pw
from pgmweave_kb import estimate_knowledge
from support.knowledge import assert_same_knowledge, random_knowledge

GRAPH = nx.DiGraph([("f", "s1"), ("f", "s2")])
CLASSES = {"f": "fault", "s1": "sign", "s2": "sign"}
CASES = pd.DataFrame(
    {
        "id": range(4),
        "f": ["no", "no", "yes", None],
        "s1": [0, 1, 1, 1],
        "s2": [0, np.nan, 1, 0],
    }
)


def test_counts_are_pooled_over_a_class_and_gaps_skipped():
    knowledge = estimate_knowledge(GRAPH, CASES, classes=CLASSES, pseudocount=0)
    assert knowledge.states == {"fault": ("no", "yes"), "sign": (0, 1)}
    assert_allclose(knowledge.priors["sign"], [3 / 7, 4 / 7])
    assert_allclose(knowledge.child_given_parent["fault", "sign"], [[2 / 3, 1 / 3], [0, 1]])


def test_the_other_direction_with_a_pseudocount():
    knowledge = estimate_knowledge(GRAPH, CASES, classes=CLASSES, direction="parent_given_child")
    assert_allclose(knowledge.parent_given_child["fault", "sign"], [[3 / 4, 1 / 4], [2 / 5, 3 / 5]])


def test_a_file_reads_as_its_frame(tmp_path):
    CASES.rename(columns=str.upper).to_csv(tmp_path / "cases.csv", sep=";", na_rep="NA")
    options = {"classes": CLASSES, "states": {"sign": [0, 1]}}
    from_file = estimate_knowledge(GRAPH, tmp_path / "cases.csv", **options)
    assert_same_knowledge(from_file, estimate_knowledge(GRAPH, CASES, **options))
    inferred = estimate_knowledge(GRAPH, tmp_path / "cases.csv", classes=CLASSES)
    assert inferred.states["sign"] == ("0", "1")


def test_samples_of_a_chain_give_back_its_conditional():
    source, graph = random_knowledge(3, [3]), nx.path_graph(20, nx.DiGraph)
    classes = dict.fromkeys(graph, "c0")
    network = pw.generate_cpts(graph, knowledge=source, classes=classes)
    knowledge = estimate_knowledge(graph, pw.engine(network).sample(5000), classes=classes)
    assert_allclose(knowledge.child_given_parent["c0", "c0"], network.cpt(1), atol=0.02)


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (
            CASES.drop(columns="f"),
            {"states": {"fault": ["no", "yes"]}},
            "(?s)no case.*'fault' -> 'sign'",
        ),
        (CASES, {"states": {"fault": ["no", "maybe"]}}, "row 2, column 'f'"),
        (
            CASES,
            {"states": {"fault": ["no", "yes", "?"]}, "pseudocount": 0},
            "raise the pseudocount",
        ),
        (CASES, {"pseudocount": -1}, "pseudocount"),
        (CASES[["id"]], {}, "no column"),
        (pd.DataFrame({"f": ["no"] * 200, "s1": np.linspace(0, 1, 200)}), {}, "200 values"),
    ],
)
def test_bad_data(cases, options, message):
    with pytest.raises(pw.PgmweaveError, match=message):
        estimate_knowledge(GRAPH, cases, classes=CLASSES, **options)


def test_the_pseudocount_must_be_a_number():
    with pytest.raises(pw.QueryError, match="pseudocount must be a finite number from 0, not '1'"):
        estimate_knowledge(nx.DiGraph(["ab"]), pd.DataFrame({"a": [0]}), pseudocount="1")


def test_a_star_is_a_state_beside_two_stars():
    cases = CASES.assign(s1=["*", "**"] * 2, s2=["*"] * 4)
    knowledge = estimate_knowledge(GRAPH, cases, classes=CLASSES, pseudocount=0)
    assert knowledge.states["sign"] == ("*", "**")
    assert_allclose(knowledge.priors["sign"], [3 / 4, 1 / 4])
