import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, stats
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs
from sklearn.metrics import log_loss

import pgmweave as pw
from pgmweave_circuit import Passes
from pgmweave_learn import SPNClassifier, SPNDensity, fit_weights, learn_spn, log_likelihood
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.estimators.linear import ConditionalOnBags
from pgmweave_learn.fitting.parameters import Parameters
from support.learning import mixed_frame, noisy_chain


@pytest.mark.parametrize("method", ["stepwise-em", "moment-matching"])
def test_one_pass_comes_close_to_batch_em(method):
    start = learn_spn(noisy_chain(200, flip=0.25), "learnspn")
    train, test = noisy_chain(800, seed=1), noisy_chain(2000, seed=2)
    batch = log_likelihood(fit_weights(start, train), test)
    assert log_likelihood(start, test) < 1.05 * batch
    assert log_likelihood(fit_weights(start, train, method, epochs=1), test) > 1.02 * batch


def test_the_matched_dirichlet_has_the_posteriors_moments():
    inner = pw.Sum([pw.Indicator(0, 1), pw.Indicator(0, 0)], [0.25, 0.75])
    circuit = pw.Circuit(pw.Sum([inner, pw.Bernoulli(0, 0.6)], [0.5, 0.5]))
    cases = Cases(np.ones((1, 1)))
    parameters = Parameters(circuit, cases, leaves=False)
    row = parameters.count(Passes(circuit), cases)
    matched = stats.beta(*parameters.matched(parameters.prior(2.0), row)[:2])
    moments = [
        integrate.quad(lambda w, k=k: w**k * stats.beta(1, 3).pdf(w) * (w + 0.6), 0, 1)[0]
        for k in range(3)
    ]
    np.testing.assert_allclose(
        [matched.moment(1), matched.moment(2)], np.divide(moments[1:], moments[0])
    )


@pytest.mark.parametrize("method", ["soft-em", "hard-em", "stepwise-em", "moment-matching"])
def test_poisson_leaves_are_trained(method):
    counts = np.random.default_rng(0).poisson([1, 30], (200, 2)).reshape(-1, 1)
    circuit = pw.Circuit(pw.Sum([pw.Poisson(0, 3), pw.Poisson(0, 20)], [0.5, 0.5]))
    fitted = fit_weights(circuit, sparse.csr_array(counts), method, epochs=2)
    rates = [leaf.rate for leaf in fitted.root.children]
    np.testing.assert_allclose(rates, counts.reshape(-1, 2).mean(axis=0), rtol=0.06)


def test_a_density_learns_on_in_constant_memory_and_through_a_pickle():
    density, test = SPNDensity("learnspn").partial_fit(mixed_frame(80)), mixed_frame(500, seed=99)
    first, sizes = density.score(test), []
    for seed in range(1, 5):
        stored = pickle.dumps(density.partial_fit(mixed_frame(300, seed)))
        sizes.append(len(stored))
    assert density.score(test) > first
    assert max(sizes) < 1.02 * min(sizes)
    twin, batch = pickle.loads(stored), mixed_frame(100, 7).assign(colour="pink")
    assert twin.partial_fit(batch).score(test) == pytest.approx(
        density.partial_fit(batch).score(test)
    )
    assert pw.validate(density.circuit_, "veri-spn").ok


@pytest.mark.parametrize("refine", [True, False])
def test_a_classifier_learns_a_class_that_its_first_batch_lacked(refine):
    rows, labels = make_blobs(3000, centers=[[0, 0], [4, 0], [2, 4]], random_state=0)
    first = np.flatnonzero(labels < 2)[:60]
    classifier = SPNClassifier(refine=refine).partial_fit(rows[first], labels[first], [0, 1, 2])
    for batch in np.arange(2500).reshape(10, -1):
        classifier = pickle.loads(pickle.dumps(classifier.partial_fit(rows[batch], labels[batch])))
    assert classifier.score(rows[2500:], labels[2500:]) > 0.9
    assert log_loss(labels[2500:], classifier.predict_proba(rows[2500:])) < 0.3
    with pytest.raises(pw.UnknownNameError, match="class 7"):
        classifier.partial_fit(rows[:2], [0, 7])


def test_a_stream_may_come_a_row_at_a_time():
    rows, labels = load_breast_cancer(return_X_y=True)
    rows, classifier = rows[:, :3], SPNClassifier("learnspn")
    for batch in np.split(np.arange(100), [1, 2, 3, 30, 60, 61, 62]):
        classifier.partial_fit(rows[batch], labels[batch], [0, 1])
    assert classifier.score(rows[100:], labels[100:]) > 0.8
    assert classifier._pool is None


def test_states_and_columns_that_the_first_few_rows_lack_are_learned():
    frame, density = mixed_frame(60), SPNDensity("learnspn")
    density.partial_fit(frame[:1].assign(weight=None, colour="pink")).partial_fit(frame)
    assert {"pink", "red", "blue"} <= set(density.circuit_.states("colour"))
    assert pw.engine(density.circuit_).mean("weight") == pytest.approx(frame["weight"].mean(), 0.05)


def test_a_small_batch_leaves_the_calibration_as_it_was():
    rows, labels = load_digits(return_X_y=True)
    rows = rows[:, 18:24].repeat(4, axis=1)
    classifier = SPNClassifier("learnspn", refine=False).fit(rows[:300], labels[:300])
    before = log_loss(labels[900:], classifier.predict_proba(rows[900:]))
    classifier.partial_fit(sparse.csr_array(rows[300:301]), labels[300:301])
    assert log_loss(labels[900:], classifier.predict_proba(rows[900:])) < 1.02 * before
    assert len(classifier._evidence.levels) == 4


@pytest.mark.parametrize("unit", [1, 0.37, 1e9])
def test_weights_mean_the_same_in_every_batch(unit):
    frame, shares = pd.DataFrame({"kind": ["a", "b"] * 100}), []
    for weight in (0.01, 100.5):
        density = SPNDensity("learnspn").partial_fit(frame, sample_weight=np.full(200, unit))
        density.partial_fit(frame, sample_weight=np.tile([weight * unit, 0], 100))
        shares.append(np.exp(density.score_samples(frame[:1])[0]))
    np.testing.assert_allclose(shares, [0.5, 1], atol=0.02)


def test_a_stream_of_wide_sparse_rows_does_not_undo_the_first_batch(monkeypatch):
    only = [ConditionalOnBags(0.03)]
    monkeypatch.setattr("pgmweave_learn.estimators.classifier.candidates", lambda *_: only)
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    words = np.c_[rng.integers(3000, size=(900, 20)), rng.integers(30, size=900) + 20 * labels]
    rows = sparse.csr_array((np.full(words.size, 0.2), (np.arange(900).repeat(21), words.ravel())))
    classifier = SPNClassifier().partial_fit(rows[:300], labels[:300])
    before = log_loss(labels[600:], classifier.predict_proba(rows[600:]))
    classifier.partial_fit(rows[300:600], labels[300:600])
    assert log_loss(labels[600:], classifier.predict_proba(rows[600:])) < 1.05 * before


def test_a_generative_stream_keeps_its_least_variances():
    rows, labels = make_blobs(600, centers=2, random_state=0)
    rows[labels == 0, 1] = 0
    classifier = SPNClassifier("learnspn", refine=False).fit(rows[:100], labels[:100])

    def least_std():
        circuit = classifier.circuit_
        leaves = (circuit.kinds == pw.Gaussian.kind) & (circuit.leaf_variables == 1)
        return circuit.parameters[circuit.parameter_starts[:-1][leaves] + 1].min()

    before = least_std()
    classifier.partial_fit(rows, labels)
    assert least_std() == pytest.approx(before)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_class_without_rows_starts_as_broad_as_the_data(form):
    rows, labels = make_blobs(400, centers=[[0, 0], [6, 6]], random_state=0)
    classifier = SPNClassifier("learnspn", refine=False, calibrate=False)
    classifier.partial_fit(form(rows), labels, [0, 1, 2])
    assert classifier.predict_proba(rows)[:, 2].max() < 0.5
    assert classifier.predict([[25, -19], [-19, 25]]).tolist() == [2, 2]
