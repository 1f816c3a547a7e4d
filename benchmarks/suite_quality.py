"""Test likelihoods of every learner, and test accuracies, all with default settings.

This takes about ten minutes of CPU. `--quick` keeps two density sets and leaves out USPS.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import pgmweave as pw
from harness import Figure
from learning_data import DENSITY_SETS, density_split, r8, usps
from pgmweave_learn import SPNClassifier, learn_spn, log_likelihood


def run(data: Path, quick: bool) -> Iterator[Figure]:
    yield from likelihoods(data, ("nltcs", "dna") if quick else DENSITY_SETS)
    yield from accuracies(data, quick)


def likelihoods(data: Path, names: tuple[str, ...]) -> Iterator[Figure]:
    splits = {
        name: [density_split(data, name, split) for split in ("train", "valid", "test")]
        for name in names
    }
    for learner in pw.installed().all(pw.LearnerSpec):
        scores, edges, seconds = ({"Learner": learner.name} for _ in range(3))
        for name, (train, validation, test) in splits.items():
            start = time.process_time()
            circuit = learn_spn(train, learner.name, validation)
            seconds[name] = f"{time.process_time() - start:.1f}"
            if not (report := pw.validate(circuit, "veri-spn")).ok:
                raise pw.ModelError.of(report.findings)
            scores[name] = f"{log_likelihood(circuit, test):.2f}"
            edges[name] = f"{circuit.edge_count:,}"
        yield Figure("Mean test log-likelihood", scores)
        yield Figure("Edges", edges)
        yield Figure("CPU seconds to learn", seconds)


def digits(data: Path, split: str) -> list:
    parts = train_test_split(*load_digits(return_X_y=True), random_state=0)
    return parts[split == "test" :: 2]


def accuracies(data: Path, quick: bool) -> Iterator[Figure]:
    on_texts = {
        "SPNClassifier on counts": make_pipeline(CountVectorizer(), SPNClassifier()),
        "SPNClassifier on tf-idf": make_pipeline(TfidfVectorizer(), SPNClassifier()),
        "Naive Bayes on counts": make_pipeline(CountVectorizer(), MultinomialNB()),
        "Logistic regression on counts": make_pipeline(CountVectorizer(), LogisticRegression()),
        "Linear SVM on tf-idf": make_pipeline(TfidfVectorizer(), LinearSVC()),
    }
    on_digits = {
        "SPNClassifier": SPNClassifier(),
        **{f"Seed {seed}": SPNClassifier(random_state=seed) for seed in (() if quick else (1, 2))},
        "DSPN-SVD": SPNClassifier("spn-svd", max_features=200),
        "Naive Bayes": GaussianNB(),
        "Logistic regression": LogisticRegression(max_iter=1000),
        "RBF SVM": SVC(),
        "RBF SVM, calibrated": CalibratedClassifierCV(SVC()),
    }
    tasks = [("R8", r8, on_texts), ("digits", digits, on_digits), ("USPS", usps, on_digits)]
    for name, read, models in tasks[: 3 - quick]:
        train, test = read(data, "train"), read(data, "test")
        for title, model in models.items():
            start = time.process_time()
            model.fit(*train)
            cells = {"Data": name, "Model": title, "CPU s": f"{time.process_time() - start:.1f}"}
            if hasattr(model, "predict_proba"):
                cells["Log-loss"] = f"{log_loss(test[1], model.predict_proba(test[0])):.3f}"
            yield Figure("Test accuracy", {**cells, "Accuracy": f"{model.score(*test):.2%}"})
