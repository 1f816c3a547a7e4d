"""Continuous mixtures and networks of direct interactions."""

import numpy as np
import pandas as pd
import pytest

import pgmweave as pw
from pgmweave_learn import learn_spn, log_likelihood
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.encoding import as_table
from pgmweave_learn.data.schema import Schema
from pgmweave_learn.fitting.continuous.forests import Forest, ForestMixture
from pgmweave_learn.fitting.continuous.mixture import ContinuousMixture
from support.learning import log_likelihoods, noisy_chain

# Five bits, a bit with gaps, three states with gaps, and a constant.
ROWS = np.c_[noisy_chain(60, 6), np.arange(60) % 3, np.zeros(60)]
ROWS[::7, 5] = ROWS[::5, 6] = np.nan
SCHEMA = Schema.infer(as_table(ROWS), range(8), ())
DATA, EVERY_ROW = Dataset.of(SCHEMA, SCHEMA.encode(as_table(ROWS))), np.arange(60)


@pytest.fixture(params=[0, 0.5, 1], ids=["products", "forests", "trees"])
def forest(request):
    gaps = np.isnan(ROWS).any(axis=0)
    return Forest.chow_liu(DATA, gaps, request.param, np.random.default_rng(0))


def circuit_of(model):
    builder = pw.CircuitBuilder()
    return builder.build(SCHEMA.states, model.add_to(builder))


def random_mixture(forest):
    logits = np.random.default_rng(0).normal(size=(len(forest.fit(DATA)), 3))
    return ForestMixture(forest, logits.astype(np.float32))


def test_a_mixture_of_forests_scores_rows_as_its_circuit_does(forest):
    circuit = circuit_of(mixture := random_mixture(forest))
    assert pw.validate(circuit, "veri-spn").ok
    expected = log_likelihoods(circuit, ROWS)
    np.testing.assert_allclose(mixture.log_likelihoods(DATA), expected, atol=1e-4)


def test_its_gradient_matches_finite_differences_of_the_circuit(forest):
    mixture, slopes = random_mixture(forest), []
    for step in 1e-5 * np.eye(mixture.logits.size).reshape(-1, *mixture.logits.shape):
        up, down = (circuit_of(ForestMixture(forest, mixture.logits + it)) for it in (step, -step))
        slopes.append((log_likelihoods(up, ROWS) - log_likelihoods(down, ROWS)).sum() / 2e-5)
    gradient = mixture.gradient(forest.features(DATA, EVERY_ROW))
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-3)


def test_the_decoder_passes_the_gradient_back_to_its_layers_and_points(forest):
    rng = np.random.default_rng(0)
    model = ContinuousMixture.around(forest, DATA, 5, 0, rng)
    of_layers, of_points = model.gradients(DATA, EVERY_ROW)

    def total(arrays):
        moved = model._replace(layers=arrays[:-1], points=arrays[-1])
        mixture = ForestMixture(forest, moved.decode()[1])
        return log_likelihoods(circuit_of(mixture), ROWS).sum()

    arrays = [*model.layers, model.points]
    for at, gradient in enumerate([*of_layers, of_points]):
        step = 1e-7 * rng.normal(size=gradient.shape)
        up, down = ([*arrays[:at], arrays[at] + it, *arrays[at + 1 :]] for it in (step, -step))
        up, down = ([array.astype(float) for array in its] for its in (up, down))
        assert (total(up) - total(down)) / 2 == pytest.approx((gradient * step).sum(), rel=1e-2)


def test_graded_answers_with_gaps_are_learned_from_their_factors():
    rng = np.random.default_rng(0)
    answers = rng.normal(size=(1600, 5)) @ rng.normal(size=(5, 20)) + rng.normal(size=(1600, 20))
    rows = np.where(rng.random(answers.shape) < 0.1, np.nan, np.digitize(answers, [-1, 1]))
    default, recursive = (
        log_likelihood(learn_spn(rows[:1000], method, n_jobs=1, **options), rows[1000:])
        for method, options in (("auto", {"effort": 0.2}), ("spn-btb", {"bags": 5}))
    )
    assert default > recursive + 0.5


@pytest.mark.parametrize(("method", "options"), [("id-spn", {}), ("auto", {"effort": 0.02})])
def test_deterministic_relations_are_learned(method, options):
    def rows(seed):
        bits = np.random.default_rng(seed).random((1500, 8)) < 0.5
        return np.c_[bits, bits[:, :-1] & bits[:, 1:], bits[:, :-2] | bits[:, 2:]]

    circuit = learn_spn(rows(0), method, n_jobs=1, **options)
    assert log_likelihood(circuit, rows(1)) > 8 * np.log(0.5) - 0.15


def test_the_price_of_entries_bounds_the_circuit():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 3)) @ rng.normal(size=(3, 16)) > rng.normal(size=(900, 16))
    cheap, dear = (learn_spn(rows, "id-spn", price=price).edge_count for price in (1e-7, 1e-2))
    assert dear < cheap / 3


def test_columns_that_never_vary_are_certain():
    rows = pd.DataFrame({"a": ["x"] * 50, "b": ["y"] * 50})
    assert log_likelihood(learn_spn(rows, n_jobs=1), rows) == 0
