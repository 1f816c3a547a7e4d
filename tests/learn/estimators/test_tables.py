"""The estimators on tables as people have them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score

import pgmweave as pw
from pgmweave_learn import SPNClassifier, SPNDensity, SPNImputer, SPNRegressor, log_likelihood
from pgmweave_learn.estimators.linear import Conditional
from support.learning import mixed_frame

QUICK = {"options": {"effort": 0.1}}


def test_values_that_a_fold_never_saw_do_not_abort_it():
    assert np.isfinite(
        cross_val_score(SPNDensity("learnspn"), load_digits().data[:150], cv=3)
    ).all()


def test_every_score_charges_for_an_unseen_category():
    density, odd = SPNDensity("learnspn").fit(mixed_frame(100)), mixed_frame(5).assign(doors=77)
    assert log_likelihood(density.circuit_, odd) == pytest.approx(density.score(odd) / 5)


def test_the_imputer_fills_numbers_and_categories_and_keeps_the_rest():
    truth = mixed_frame(300, seed=1, gaps=0)
    gappy = truth.assign(weight=truth["weight"][::2], colour=truth["colour"][1::2])
    imputer = SPNImputer(**QUICK).fit(mixed_frame(600))
    filled = imputer.transform(gappy)
    assert not filled.isna().any(axis=None)
    assert filled["weight"][::2].equals(truth["weight"][::2])
    assert (filled["colour"] == truth["colour"])[::2].mean() > 0.8
    assert (filled["weight"] - truth["weight"])[1::2].std() < 0.6 * truth["weight"].std()
    drawn = imputer.set_params(how="draw").transform(gappy)["weight"]
    assert drawn[1::2].std() == pytest.approx(truth["weight"].std(), rel=0.15)
    with pytest.raises(pw.UnknownNameError, match="'median'"):
        SPNImputer(how="median").fit(gappy)


def test_the_regressor_finds_a_curve_and_the_noise_around_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, (2000, 1))
    y = 3 * np.sin(x[:, 0]) + rng.normal(0, 0.2 + 0.2 * x[:, 0])
    regressor = SPNRegressor().fit(x[:1200], y[:1200])
    assert np.abs(regressor.predict(x) - 3 * np.sin(x[:, 0])).mean() < 0.25
    low, high = regressor.predict(x[1200:], quantiles=[0.1, 0.9]).T
    # Smoothing makes the intervals somewhat wide, as the manual says.
    assert 0.77 < ((low < y[1200:]) & (y[1200:] < high)).mean() < 0.89
    assert regressor.predict_quantiles(x[:3], 0.5).shape == (3,)
    assert regressor.predict([[np.nan]]) == pytest.approx(y.mean(), abs=0.2)


@pytest.mark.parametrize("weight", [3, 0.3, 3e9])
def test_weights_count_as_rows(weight):
    frame = pd.DataFrame({"kind": ["a", "b", "c"] * 200})
    weights = np.tile([weight, weight / 3, 0], 200)
    density = SPNDensity("learnspn").fit(frame, sample_weight=weights)
    assert density.circuit_.states("kind") == ("a", "b")
    assert np.exp(density.score_samples(frame[:1])) == pytest.approx(0.75, abs=0.03)
    with pytest.raises(pw.QueryError, match=r"-1\.0 in row 0"):
        density.fit(frame, sample_weight=-np.ones(600))


def test_a_search_sets_a_learners_options():
    density = SPNDensity("learnspn", options={"smoothing": 2})
    search = GridSearchCV(density, {"options__min_rows": [9999, 30]}, cv=2).fit(mixed_frame(300))
    assert search.best_estimator_.options == {"smoothing": 2, "min_rows": 30}
    assert density.options == {"smoothing": 2}


def test_dates_are_features():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)})
    classifier = SPNClassifier().fit(days, np.arange(60) < 30)
    assert classifier.predict(days.iloc[[3, 55]]).tolist() == [True, False]
    assert pw.engine(classifier.circuit_).map({"day": "2020-01-02"}, ["class"]) == {"class": True}


@pytest.mark.parametrize("missing", [0, 0.3])
def test_calibration_undoes_double_counting_and_keeps_the_classes(missing):
    rows, labels = load_wine(return_X_y=True)
    rows = rows[:, [0, 1, 2]].repeat(6, axis=1)
    test = np.where(np.random.default_rng(0).random(rows.shape) < missing, np.nan, rows)[1::2]
    raw, calibrated = (
        SPNClassifier("learnspn", refine=False, calibrate=flag)
        .fit(rows[::2], labels[::2])
        .predict_proba(test)
        for flag in (False, True)
    )
    np.testing.assert_array_equal(raw.argmax(axis=1), calibrated.argmax(axis=1))
    assert log_loss(labels[1::2], calibrated) < 0.6 * log_loss(labels[1::2], raw)
    assert calibrated.max(axis=1).mean() == pytest.approx(
        (raw.argmax(1) == labels[1::2]).mean(), abs=0.1
    )


@pytest.fixture
def steep(monkeypatch):
    """A classifier that can only be a product with large slopes."""
    only = [Conditional(0.03, False)]
    monkeypatch.setattr("pgmweave_learn.estimators.classifier.candidates", lambda *_: only)
    return SPNClassifier(calibrate=False)


def test_a_steep_product_still_makes_sense_of_rows_with_gaps(steep):
    rows, labels = load_iris(return_X_y=True)
    gappy = np.where(np.random.default_rng(0).random(rows.shape) < 0.3, np.nan, rows)
    assert log_loss(labels, steep.fit(rows, labels).predict_proba(gappy)) < 0.4
    drawn = pw.engine(steep.circuit_).sample(3000, seed=0)
    np.testing.assert_allclose(drawn.std()[:4], rows.std(axis=0), rtol=0.15)


def test_a_gap_in_training_is_not_taken_for_the_first_state(steep):
    kinds, labels = ["a"] * 100 + ["b"] * 100, np.repeat([0, 1, 0, 1], [90, 10, 10, 90])
    frame = pd.DataFrame({"kind": kinds + [None] * 200})
    found = steep.fit(frame, np.tile(labels, 2)).predict_proba(frame[99:101])
    np.testing.assert_allclose(found, [[0.9, 0.1], [0.1, 0.9]], atol=0.01)


def test_of_equals_on_whole_rows_the_one_that_bears_gaps_is_chosen():
    """Two gauges tell the class: to a line, only against the two others."""
    rng = np.random.default_rng(0)
    labels, level = rng.integers(2, size=900), 3.0 * rng.integers(4, size=(900, 1))
    rows = level + np.outer(labels, [1, 1, 0, 0]) + rng.normal(0, 0.1, (900, 4))
    gappy = rows[400:] * [1, 1, np.nan, np.nan]
    assert SPNClassifier().fit(rows[:400], labels[:400]).score(gappy, labels[400:]) > 0.87


def test_a_class_of_little_weight_is_still_a_class():
    rows, labels = load_iris(return_X_y=True)
    classifier = SPNClassifier().fit(rows, labels, np.where(labels == 1, 1e-9, 1))
    assert classifier.predict_proba(rows).shape == (150, 3)
