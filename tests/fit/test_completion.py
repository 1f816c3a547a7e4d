"""Drawing gaps for structural EM."""

import numpy as np
import pytest

import pgmweave as pw
from pgmweave.checking.cases import forward_rows
from pgmweave_fit.search.completion import Completion


def completed(network, rows, share):
    rng = np.random.default_rng(0)
    whole = forward_rows(network, rows, rng).T.astype(np.int16)
    codes = np.where(rng.random(whole.shape) < share, -1, whole)
    arcs = np.zeros((len(codes),) * 2, bool)
    for child, scope in enumerate(network.scopes):
        arcs[child, list(scope[:-1])] = True
    completion = Completion(codes, network.cardinalities, rng)
    tables = [completion.redraw(arcs) for _ in range(3)][-1]
    filled = completion.codes[:, :rows]
    assert (filled == whole)[codes >= 0].all()
    return completion, tables, whole


def test_the_tables_are_those_of_the_draws_and_near_the_truth():
    rng, sizes = np.random.default_rng(1), [2, 3, 2, 1]
    cpts = {0: [0.3, 0.7], 1: rng.dirichlet([3] * 3, 2), 2: rng.dirichlet([1, 1], 6), 3: [[1]] * 2}
    network = pw.Network(dict(enumerate(map(range, sizes))), {1: [0], 2: [0, 1], 3: [2]}, cpts)
    completion, tables, _ = completed(network, 60_000, 0.3)
    assert np.concatenate(tables) == pytest.approx(network.values, abs=0.03)
    counts = np.zeros(sizes[:3])
    np.add.at(counts, tuple(completion.codes[:3]), 1)
    assert tables[2] == pytest.approx(((counts + 0.5) / (counts.sum(2, keepdims=True) + 1)).ravel())


def test_the_odds_of_very_many_children_do_not_underflow():
    children, rows = range(1, 400), np.full((2, 20), 0.02)
    rows[0, :10] = rows[1, 10:] = 0.08
    states = {0: range(2)} | dict.fromkeys(children, range(20))
    cpts = {0: [0.5, 0.5]} | dict.fromkeys(children, rows)
    completion, _, whole = completed(
        pw.Network(states, dict.fromkeys(children, (0,)), cpts), 200, 0.1
    )
    assert (completion.codes[0, :200] == whole[0]).all()
