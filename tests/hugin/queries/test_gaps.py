"""Eliminating only a row's gaps, against enumeration."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.checking.cases import forward_rows
from pgmweave_hugin import GapElimination
from pgmweave_hugin.queries import tables
from support.fitting import draw, expected_counts
from support.networks import asia, random_network

SEEDS = st.integers(0, 10**6)


def problem(seed):
    """Rows with any share of gaps, some of them impossible."""
    network, rng = random_network(seed, 7), np.random.default_rng(seed)
    cases = draw(network, 20, seed=seed)
    cases[::5] = rng.integers(network.cardinalities, size=cases[::5].shape)
    cases[rng.random(cases.shape) < rng.choice([0, 0.2, 0.5, 1], (20, 1))] = np.nan
    return network, cases, rng


@given(SEEDS, st.sampled_from([30, 100, 10**5]))
def test_counts_are_exact_or_left_past_the_budget(seed, budget):
    network, cases, rng = problem(seed)
    weights, logs = rng.uniform(0.5, 2, len(cases)), expected_counts(network, cases)[1]
    counts, found = GapElimination(network).counts(cases, weights, budget)
    is_done = ~np.isnan(found)
    assert is_done.all() or budget < 10**5
    assert found[is_done] == pytest.approx(logs[is_done])
    counted = weights * is_done * (logs > -np.inf)
    assert counts == pytest.approx(expected_counts(network, cases, counted)[0])


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([40, 10**5]))
def test_rows_shared_out_between_gaps_and_plans(seed, budget):
    network, cases, rng = problem(seed)
    ours, oracle = pw.engine(network), pw.engine(network, "enumeration")
    targets = rng.permutation(7)[:4].tolist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables.Tables, "_budget", budget)
        patch.setattr(tables, "_MOST_LOOKUPS", budget)
        posteriors, logs = ours.compute_batch_marginals(cases, targets)
        best, best_logs = ours.compute_batch_map(cases)
        drawn, drawn_logs = ours.compute_batch_draws(cases, rng)
        expected, expected_logs = oracle.compute_batch_marginals(cases, targets)
        for found in (logs, drawn_logs, ours.compute_batch_log_evidence(cases)):
            assert found == pytest.approx(expected_logs)
    possible, seen = logs > -np.inf, ~np.isnan(cases)
    assert posteriors[possible] == pytest.approx(expected[possible])
    assert best_logs == pytest.approx(oracle.compute_batch_map(cases)[1])
    assert oracle.compute_batch_log_evidence(best[possible]) == pytest.approx(best_logs[possible])
    assert np.isfinite(oracle.compute_batch_log_evidence(drawn[possible])).all()
    for filled in (best, drawn):
        assert np.array_equal(np.where(seen, filled, np.nan)[possible], cases[possible], True)


def test_draws_follow_the_joint_posterior_and_the_seed():
    engine, evidence = pw.engine(asia()), {"dysp": "yes", "xray": "yes"}
    rows = engine.sample(1, evidence, seed=0).loc[[0] * 20_000, list(evidence)]
    drawn, asked = engine.impute(rows, "draw", seed=1), ["tub", "lung", "smoke", "bronc"]
    seen = np.zeros((2,) * 4)
    np.add.at(seen, tuple(drawn[name].cat.codes for name in asked), 1 / len(rows))
    joint = np.asarray(pw.engine(asia(), "enumeration").joint(asked, evidence))
    assert (abs(seen - joint) < 4 * np.sqrt(joint / len(rows)) + 1e-4).all()
    assert drawn.equals(pickle.loads(pickle.dumps(engine)).impute(rows, "draw", seed=1, n_jobs=1))


def test_a_wide_network_with_few_gaps_needs_no_plan(monkeypatch):
    rng, size = np.random.default_rng(0), 120
    parents = {at: rng.choice(at, 4, replace=False).tolist() for at in range(4, size)}
    cpts = {at: rng.dirichlet([1, 1], 2 ** len(parents.get(at, ()))) for at in range(size)}
    network = pw.Network(dict.fromkeys(range(size), (0, 1)), parents, cpts)
    cases = np.where(rng.random((8, size)) < 0.05, np.nan, rng.integers(2, size=(8, size)))
    expected = pw.engine(network, strategy="per-query").predict_proba(cases)
    monkeypatch.delattr(tables.marginals, "of_table")
    assert pw.engine(network).predict_proba(cases).to_numpy() == pytest.approx(expected.to_numpy())


def test_threads_change_no_tie_among_the_rows_left_to_plans():
    rng, size = np.random.default_rng(0), 200
    parents = {at: [at - 1, at - int(rng.integers(2, 12))] for at in range(12, size)}
    halves = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]
    cpts = {at: rng.choice(halves, 3 ** len(parents.get(at, ()))) for at in range(size)}
    network = pw.Network(dict.fromkeys(range(size), range(3)), parents, cpts)
    cases = forward_rows(network, 64, rng).astype(float)
    cases[::11][rng.random((6, size)) < 0.8] = np.nan
    engine = pw.engine(network)
    halved = [engine.compute_batch_map(half)[0] for half in np.split(cases, 2)]
    assert np.array_equal(engine.compute_batch_map(cases)[0], np.concatenate(halved))
