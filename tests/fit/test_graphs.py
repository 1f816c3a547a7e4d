"""`learn_network` against exhaustive search and plain counts."""

from concurrent.futures import CancelledError, Future
from functools import cache
from itertools import combinations, count, permutations, product
from threading import Event

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, xlogy

import pgmweave as pw
from pgmweave_fit import learn_network
from pgmweave_fit.search import methods, orders
from pgmweave_fit.search.directions import compelled
from pgmweave_fit.search.scores import Scores
from support.fitting import draw, table
from support.networks import asia, random_network


def family_score(cases, sizes, child, parents, kind="bic", imaginary=1.0):
    members = [*parents, child]
    counts = np.zeros(sizes[members])
    np.add.at(counts, tuple(cases[:, members].T), 1)
    counts = counts.reshape(-1, sizes[child])
    totals = counts.sum(axis=1)
    if kind == "bdeu":
        cell, row = imaginary / counts.size, imaginary / len(counts)
        return (gammaln(counts + cell) - gammaln(cell)).sum() - (
            gammaln(totals + row) - gammaln(row)
        ).sum()
    penalty = (counts.size - len(counts)) * np.log(len(cases)) / 2 * (kind == "bic")
    return xlogy(counts, counts).sum() - xlogy(totals, totals).sum() - penalty


def subsets(items):
    return (its for size in range(len(items) + 1) for its in combinations(items, size))


def best_score(cases, sizes, kind, is_legal=lambda child, parents: True):
    """Try every order, and in it every set of parents: that is every graph."""

    @cache
    def score(child, parents):
        legal = is_legal(child, parents)
        return family_score(cases, sizes, child, parents, kind) if legal else -np.inf

    return max(
        sum(
            max(score(child, its) for its in subsets(sorted(order[:at])))
            for at, child in enumerate(order)
        )
        for order in permutations(range(len(sizes)))
    )


def graph_score(network, cases, kind="bic"):
    sizes = network.cardinalities
    return sum(family_score(cases, sizes, its[-1], its[:-1], kind) for its in network.scopes)


def arcs_of(network):
    return {(parent, name) for name in network.variables for parent in network.parents(name)}


def problem(seed, size=5, rows=400):
    network = random_network(seed, size)
    states = {at: range(count) for at, count in enumerate(network.cardinalities)}
    return draw(network, rows, seed=seed).astype(int), network.cardinalities, states


@given(st.integers(0, 10**6), st.sampled_from(["bic", "bdeu", "likelihood"]))
def test_scores_are_those_of_plain_counts(seed, kind):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 3, 5, 300], 12, p=[0.2, 0.3, 0.2, 0.2, 0.07, 0.03])
    cases = (rng.random((rng.integers(1, 300), 12)) ** 3 * sizes).astype(int)
    scores = Scores(cases.T, sizes, kind, 3.0)
    for size in range(12):
        child, *parents = rng.permutation(12)[: size + 1]
        fits = sizes[[child, *parents]].prod() <= 1 << 16
        expected = family_score(cases, sizes, child, parents, kind, 3.0) if fits else -np.inf
        assert scores.family(child, parents) == pytest.approx(expected, abs=1e-7)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_families_of_many_rows_share_their_counts(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 2, 3, 4], 9)
    cases = (rng.random((10_001, 9)) ** rng.choice([0.1, 1, 30], 9) * sizes).astype(int)
    scores = Scores(cases.T, sizes, "bic")
    for size in rng.integers(1, 9, 12):
        child, *parents = rng.permutation(9)[:size]
        expected = family_score(cases, sizes, child, parents, "bic", 1.0)
        assert scores.family(child, parents) == pytest.approx(expected, abs=1e-6)


def test_scores_are_pgmpys():
    from pgmpy.structure_score import BIC, BDeu

    data = table(asia(), 2000).astype(str)
    for kind, scorer in (("bic", BIC(data)), ("bdeu", BDeu(data, equivalent_sample_size=1))):
        network = learn_network(data, "hill-climbing", score=kind)
        theirs = sum(scorer.local_score(name, network.parents(name)) for name in data)
        assert network.report.score == pytest.approx(theirs)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from(["bic", "bdeu"]))
def test_the_default_is_exhaustive_search_on_five_variables(seed, kind):
    cases, sizes, states = problem(seed)
    network = learn_network(cases, score=kind, states=states)
    assert graph_score(network, cases, kind) == pytest.approx(best_score(cases, sizes, kind))
    assert network.report.bic == pytest.approx(graph_score(network, cases))


def test_the_search_for_many_variables_finds_the_best_of_few(monkeypatch):
    monkeypatch.setattr(orders, "MOST_FOR_EVERY_ORDER", 0)
    gaps = []
    for seed in range(20):
        cases, sizes, states = problem(seed)
        found = graph_score(learn_network(cases, states=states), cases)
        gaps.append(best_score(cases, sizes, "bic") - found)
    assert np.isclose(gaps, 0, atol=1e-6).sum() >= 19


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_hill_climbing_ends_on_a_summit(seed):
    cases, sizes, states = problem(seed, 6)
    network = learn_network(cases, "hill-climbing", states=states)
    arcs = arcs_of(network)
    for pair in permutations(range(6), 2):
        graph = nx.DiGraph([*(arcs ^ {pair}) - {pair[::-1]}])
        graph.add_nodes_from(range(6))
        if nx.is_directed_acyclic_graph(graph):
            score = sum(family_score(cases, sizes, it, [*graph.pred[it]]) for it in graph)
            assert score <= network.report.bic + 1e-5


@pytest.mark.parametrize("method", ["orders", "many orders", "hill-climbing", "chow-liu", "tan"])
@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_constraints_hold(method, seed):
    cases, sizes, states = problem(seed)
    a, b, c, d, e = np.random.default_rng(seed).permutation(5).tolist()
    most = 1 + seed % 2
    options = {"required": [(b, c)], "forbidden": [(a, b), (d, e)], "tiers": [[a, b], [d]]}
    options |= {"max_parents": most, "states": states, "target": a if method == "tan" else None}

    def is_legal(child, parents):
        barred = {b: {a, d}, e: {d}, a: {d}}.get(child, set())
        return len(parents) <= most and barred.isdisjoint(parents) and (child != c or b in parents)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(orders, "MOST_FOR_EVERY_ORDER", 5 * (method == "orders"))
        network = learn_network(cases, method.removeprefix("many "), **options)
    assert all(is_legal(name, network.parents(name)) for name in range(5))
    if method == "orders":
        assert network.report.bic == pytest.approx(best_score(cases, sizes, "bic", is_legal))


@pytest.mark.parametrize("target", [None, 2])
@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_trees_have_the_most_information(target, seed):
    cases, sizes, states = problem(seed, 7)
    given = [] if target is None else [target]
    network = learn_network(cases, "tan" if given else "chow-liu", target=target, states=states)
    alone = [family_score(cases, sizes, at, given * (at != target), "") for at in range(7)]
    graph = nx.Graph()
    for a, b in combinations(set(range(7)) - {target}, 2):
        graph.add_edge(a, b, weight=family_score(cases, sizes, a, [*given, b], "") - alone[a])
    best = sum(alone) + nx.maximum_spanning_tree(graph).size("weight")
    assert graph_score(network, cases, "") == pytest.approx(best)
    assert len(arcs_of(network)) == 6 + 5 * len(given)


@given(st.integers(0, 10**6))
def test_compelled_arcs_are_those_of_every_equivalent_graph(seed):
    def colliders(arcs):
        pairs = (
            (it, *pair) for it in range(5) for pair in combinations(np.flatnonzero(arcs[it]), 2)
        )
        return {(it, a, b) for it, a, b in pairs if not (arcs[a, b] or arcs[b, a])}

    rng = np.random.default_rng(seed)
    arcs = np.tril(rng.random((5, 5)) < 0.65, -1)
    known, always = arcs & (rng.random((5, 5)) < 0.2 * (seed % 2)), arcs.copy()
    for order in map(np.array, permutations(range(5))):
        other = (arcs | arcs.T) & (order[:, None] > order)
        if (other >= known).all() and colliders(other) == colliders(arcs):
            always &= other
    assert (compelled(arcs, known) == always).all()


def collider():
    cpts = {"a": [0.5, 0.5], "b": [0.5, 0.5], "e": [[0.9, 0.1], [0.2, 0.8]]}
    cpts |= {"c": [[0.95, 0.05], [0.3, 0.7], [0.3, 0.7], [0.05, 0.95]], "d": cpts["e"]}
    parents = {"c": ["a", "b"], "d": ["c"], "e": ["a"]}
    return pw.Network(dict.fromkeys("abcde", ("no", "yes")), parents, cpts)


def directions(network):
    return {"".join(sorted(it[:2])): it[2] for it in network.report.arcs.itertuples(index=False)}


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_the_report_tells_which_directions_the_data_decide(gaps):
    data = table(collider(), 3000, gaps)
    network = learn_network(data)
    assert directions(network) == {"ac": "data", "bc": "data", "cd": "data", "ae": "open"}
    assert network.cpt("c") == pytest.approx(collider().cpt("c"), abs=0.05)
    assert network.report.log_likelihood == pytest.approx(
        pw.engine(network).score_samples(data).sum()
    )
    assert directions(learn_network(data, tiers=["e", "a"]))["ae"] == "given"


def test_gaps_that_depend_on_other_cells_make_no_arcs():
    data = table(collider(), 3000)
    data.loc[(data["e"] == "yes") & (data.index % 4 > 0), "d"] = np.nan
    assert directions(learn_network(data)).keys() == {"ac", "bc", "cd", "ae"}


def test_parity_is_found_though_no_pair_shows_it():
    rows = np.array([(a, b, a ^ b) for a, b in product((0, 1), repeat=2)] * 50)
    assert len(learn_network(rows).report.arcs) == 2


def test_bootstrap_strengths_are_seeded_and_drawn():
    data = table(collider(), 1000).assign(noise=np.arange(1000) % 2)
    one, two = (learn_network(data, bootstrap=12, n_jobs=jobs).report for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.strengths, two.strengths)
    strong = one.strengths[one.strengths["strength"] > 0.9]
    assert {"".join(sorted(it[:2])) for it in strong.to_numpy()} == {"ac", "bc", "cd", "ae"}
    links = pw.plot(one).diagram.links
    assert [(it.label, it.undirected) for it in links] == [
        (f"{it.strength:.0%}", it.direction == "open") for it in one.arcs.itertuples()
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hc"}, "unknown method 'hc'"),
        ({"score": "aic"}, "unknown score"),
        ({"method": "tan"}, "needs a target"),
        ({"required": ("a", "b")}, r"\(parent, child\) pairs"),
        ({"required": [("a", "z")]}, "unknown variable 'z'"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "also forbidden"),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "against the tiers"),
        ({"required": [("a", "b")], "max_parents": 0}, "over max_parents"),
        ({"required": [("a", "c"), ("b", "c")], "method": "chow-liu"}, "more parents than"),
        ({"tiers": [["a"], ["a"]]}, "two tiers"),
        ({"drop": ["z"]}, "unknown column 'z'"),
        ({"drop": [*"abcde"]}, "no cases"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(pw.PgmweaveError, match=message):
        learn_network(table(collider(), 20), **options)


def test_ctrl_c_ends_the_resamples_that_are_under_way(monkeypatch):
    run, turns = methods.Search.run, count()
    has_begun, is_interrupted, outcome = Event(), Event(), Future()

    def watched(self, codes, rng, progress):
        """After the search itself, one resample is interrupted while another waits."""
        turn = next(turns)
        if turn == 2:
            has_begun.set()
            is_interrupted.wait(20)
            try:
                outcome.set_result(run(self, codes, rng, progress))
            except CancelledError:
                outcome.set_result("cancelled")
        elif turn == 1:
            has_begun.wait(20)
            raise KeyboardInterrupt
        return run(self, codes, rng, progress)

    monkeypatch.setattr(methods.Search, "run", watched)
    with pytest.raises(KeyboardInterrupt):
        learn_network(table(collider(), 100), bootstrap=2, n_jobs=2)
    is_interrupted.set()
    assert outcome.result(20) == "cancelled"


def test_resamples_run_on_dask(dask_client):
    data = table(collider(), 200)
    with joblib.parallel_config("dask"):
        remote = learn_network(data, bootstrap=2).report
    pd.testing.assert_frame_equal(remote.arcs, learn_network(data, bootstrap=2).report.arcs)
