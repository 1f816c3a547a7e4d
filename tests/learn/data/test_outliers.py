import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine

import pgmweave as pw
from pgmweave_learn import SPNClassifier, SPNDensity, learn_spn, log_likelihood
from pgmweave_learn.data.outliers import gross


@pytest.mark.parametrize("method", ["auto", "learnspn"])
@pytest.mark.parametrize("load", [load_iris, load_wine])
@pytest.mark.parametrize("sentinels", [[9999], [1e9, -999, 99999]])
def test_sentinels_cost_the_classifier_little(load, sentinels, method):
    X, y = load(return_X_y=True)
    X = X[:, :8]
    costs = []
    for train, test in itertools.permutations([slice(0, None, 2), slice(1, None, 2)]):
        rows = X[train].copy()
        rows[: 20 * len(sentinels) : 20] = np.c_[sentinels]
        clean, spoilt = (SPNClassifier(method).fit(its, y[train]) for its in (X[train], rows))
        costs.append(clean.score(X[test], y[test]) - spoilt.score(X[test], y[test]))
    assert np.mean(costs) <= 0.03
    assert pw.validate(spoilt.circuit_).ok


def test_a_sentinel_in_a_sparse_table():
    X, y = load_iris(return_X_y=True)
    train = X[::2].copy()
    train[0] = 9999
    fitted = SPNClassifier().fit(sparse.csr_array(train), y[::2])
    clean = SPNClassifier().fit(sparse.csr_array(X[::2]), y[::2])
    test = sparse.csr_array(X[1::2])
    assert fitted.score(test, y[1::2]) >= clean.score(test, y[1::2]) - 0.03


@pytest.mark.parametrize("method", ["auto", "learnspn", "variable-clustering", "spn-svd"])
@pytest.mark.parametrize("sentinels", [[999999], [-9999, 999, 1e12]])
def test_sentinels_leave_the_quantiles_of_draws(method, sentinels):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"age": rng.normal(45, 12, 1500), "height": rng.normal(170, 9, 1500)})
    wanted = people["age"].quantile([0.05, 0.95])
    people.loc[: len(sentinels) - 1, "age"] = sentinels
    density = SPNDensity(method, options={"effort": 0.1} if method == "auto" else None).fit(people)
    drawn = density.sample(20_000, random_state=0)["age"]
    np.testing.assert_allclose(drawn.quantile([0.05, 0.95]), wanted, atol=1.5)
    assert density.score_samples(people).min() > -30
    assert not density.sample(5).equals(density.sample(5))


def test_a_far_population_keeps_its_rows_together():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 3)) + 500 * (np.arange(1000) < 60)[:, None]
    circuit = learn_spn(rows, "learnspn")
    is_far = pw.engine(circuit).sample(5000, seed=0).to_numpy() > 250
    assert (is_far.all(axis=1) == is_far.any(axis=1)).all()
    assert is_far.mean() == pytest.approx(0.06, abs=0.01)
    assert log_likelihood(circuit, rows) > -4.6


def test_a_rare_class_far_out_is_still_told_apart():
    rng = np.random.default_rng(0)
    classes = (np.arange(400) % 20 == 0) * 1
    rows = rng.normal(size=(400, 2)) + np.c_[1000 * classes, 0 * classes]
    assert SPNClassifier().fit(rows, classes).score(rows, classes) == 1


def test_tails_and_spikes_are_no_outliers():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(8, 1, 2000)
    for column in (
        amounts,
        amounts * (rng.random(2000) < 0.03),
        np.ones(50),
        rng.random(2000) < 0.01,
    ):
        assert not gross(column * 1.0).any()
    flags = np.append(rng.random(500) < 0.1, [9999, np.nan])
    assert np.flatnonzero(gross(flags)).tolist() == [500]
