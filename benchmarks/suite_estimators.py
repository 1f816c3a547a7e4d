"""The estimators at their defaults: class probabilities, streams, regression, and their speed.

This takes about twelve minutes of CPU. `--quick` keeps the smallest inputs and one split.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import pgmweave as pw
from harness import Figure, Row
from learning_data import density_split
from pgmweave_learn import (
    SPNClassifier,
    SPNImputer,
    SPNRegressor,
    fit_weights,
    learn_spn,
    log_likelihood,
)

# Each table's class, and a number to predict.
TABLES = {
    "penguins": ("species", "body_mass_g"),
    "credit": ("Status", "Amount"),
    "nmes": ("health", "visits"),
    "diamonds": ("cut", "price"),
}
SMALL = ("iris", "wine", "breast_cancer", "penguins")
MISSING = 0.3
FIRST_ROWS, STREAM_ROWS = 400, 4000


def run(data: Path, quick: bool) -> Iterator[Row | Figure]:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in SMALL if quick else (*SMALL, "credit", "nmes", "diamonds", "digits"):
            yield from probabilities(data, name, 1 if quick else 8 if name in SMALL else 2)
        for name in ("credit",) if quick else ("nltcs", "plants", "dna", "credit", "diamonds"):
            yield from one_pass(data, name, quick)
        for name in ("credit",) if quick else ("credit", "nmes", "diamonds", "digits"):
            yield streamed_classes(data, name)
        for name in ("penguins",) if quick else (*TABLES, "diabetes"):
            yield regression(data, name)
        for rows in (300,) if quick else (300, 5000, 100_000):
            yield from speeds(rows)


def read(data: Path, name: str, target: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    if name not in TABLES:
        return getattr(datasets, f"load_{name}")(as_frame=True, return_X_y=True)
    column = TABLES[name][target]
    table = pd.read_csv(data / "tables" / f"{name}.csv.gz").dropna(subset=column)
    return table.drop(columns=column), table[column]


def encoder(fill: bool = True) -> object:
    numbers = make_pipeline(SimpleImputer(), StandardScaler()) if fill else "passthrough"
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def marks(model: object, rows: object, truth: pd.Series) -> tuple[float, float]:
    return log_loss(truth, model.predict_proba(rows)), model.score(rows, truth)


def shown(loss: float, accuracy: float) -> str:
    return f"{loss:.3f} ({accuracy:.1%})"


def probabilities(data: Path, name: str, splits: int) -> Iterator[Figure]:
    (table, classes), found = read(data, name), {}
    models = {
        "pgmweave": SPNClassifier(),
        "Logistic regression": make_pipeline(encoder(), LogisticRegression(max_iter=1000)),
        "Gradient boosting": make_pipeline(encoder(False), HistGradientBoostingClassifier()),
    }
    for seed in range(splits):
        gappy = table.mask(np.random.default_rng(seed).random(table.shape) < MISSING)
        parts = train_test_split(table, gappy, classes, stratify=classes, random_state=seed)
        train, test, gappy_train, gappy_test, known, truth = parts
        for title, model in models.items():
            results = {
                "none": marks(model.fit(train, known), test, truth),
                "test rows": marks(model, gappy_test, truth),
                "all rows": marks(model.fit(gappy_train, known), gappy_test, truth),
            }
            for where, result in results.items():
                found.setdefault(where, {}).setdefault(title, []).append(result)
    for where, results in found.items():
        cells = {title: shown(*np.mean(its, axis=0)) for title, its in results.items()}
        job = f"Log-loss (accuracy), with {MISSING:.0%} of cells hidden in: {where}"
        yield Figure(job, {"Table": name, "Splits": splits, **cells})


def one_pass(data: Path, name: str, quick: bool) -> Iterator[Figure]:
    """Learn a structure on the first rows, and its numbers on a stream that starts with them."""
    if name in TABLES:
        train, test = train_test_split(pd.concat(read(data, name), axis=1), random_state=0)
    else:
        train, test = (density_split(data, name, split) for split in ("train", "test"))
    train = train[:STREAM_ROWS]
    learners = ["learnspn"] if quick else [it.name for it in pw.installed().all(pw.LearnerSpec)]
    for learner in learners:
        options = {"auto": {"effort": 0.05}, "spn-btb": {"bags": 3}}.get(learner, {})
        start = learn_spn(train[:FIRST_ROWS], learner, **options)
        batch = log_likelihood(fit_weights(start, train, smoothing=0.1), test)
        cells = {"Data": name, "Learner": learner, "Batch EM": f"{batch:.3f}"}
        cells["Untrained"] = f"{1 - log_likelihood(start, test) / batch:+.1%}"
        for method in ("stepwise-em", "moment-matching"):
            spent, circuit = timed(fit_weights, start, train, method, epochs=1)
            cells[method] = f"{1 - log_likelihood(circuit, test) / batch:+.1%} in {spent:.1f} s"
        yield Figure("Test log-likelihood after one pass, against batch EM's", cells)


def streamed_classes(data: Path, name: str) -> Figure:
    train, test, known, truth = train_test_split(*read(data, name), random_state=0)
    coder, cells = encoder().fit(train), {"Table": name}
    ours, theirs = SPNClassifier(), SGDClassifier("log_loss", average=True, random_state=0)
    for start in range(0, len(train), FIRST_ROWS):
        rows, labels = train[start : start + FIRST_ROWS], known[start : start + FIRST_ROWS]
        ours.partial_fit(rows, labels, np.unique(known))
        theirs.partial_fit(coder.transform(rows), labels, np.unique(known))
        cells.setdefault("First batch", shown(*marks(ours, test, truth)))
    cells["One pass"] = shown(*marks(ours, test, truth))
    cells["SGDClassifier"] = shown(*marks(theirs, coder.transform(test), truth))
    return Figure("Log-loss (accuracy) by partial_fit", cells)


def regression(data: Path, name: str) -> Figure:
    train, test, known, truth = train_test_split(*read(data, name, 1), random_state=0)
    models = {
        "pgmweave": SPNRegressor(),
        "Ridge": make_pipeline(encoder(), RidgeCV()),
        "Gradient boosting": make_pipeline(encoder(False), HistGradientBoostingRegressor()),
    }
    cells = {
        title: f"{it.fit(train, known).score(test, truth):.3f}" for title, it in models.items()
    }
    low, high = models["pgmweave"].predict(test, quantiles=[0.1, 0.9]).T
    # Values that repeat often fall on an end of their interval.
    shares = ((low < truth) & (truth < high)).mean(), ((low <= truth) & (truth <= high)).mean()
    cells["In the 80% interval (with its ends)"] = "{:.0%} ({:.0%})".format(*shares)
    return Figure("R² of a number", {"Table": name, **cells})


def speeds(count: int) -> Iterator[Row]:
    rows, classes = datasets.make_classification(
        count, 20, n_informative=5, n_classes=3, random_state=0
    )
    gappy = np.where(np.random.default_rng(0).random(rows.shape) < 0.2, np.nan, rows)
    amounts = rows[:, 0] * rows[:, 1] + rows[:, 2]
    races = [
        (SPNClassifier(), HistGradientBoostingClassifier(), rows, classes, "predict_proba"),
        (SPNRegressor(), HistGradientBoostingRegressor(), rows, amounts, "predict"),
        (SPNImputer(), IterativeImputer(), gappy, None, "transform"),
    ]
    for ours, theirs, table, target, method in races:
        for call, arguments in (("fit", (table, target)), (method, (table[:20_000],))):
            own, other = (timed(getattr(it, call), *arguments)[0] for it in (ours, theirs))
            case = f"{type(ours).__name__}.{call}, {len(arguments[0]):,} rows"
            yield Row("CPU time on 20 columns", case, own, type(theirs).__name__, other)


def timed(call: Callable, *arguments: object, **options: object) -> tuple[float, object]:
    start = time.process_time()
    result = call(*arguments, **options)
    return time.process_time() - start, result
