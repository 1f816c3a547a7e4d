"""`SPNClassifier`: a circuit for each class, as a scikit-learn classifier."""

import itertools
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
)

from pgmweave import Circuit, QueryError, UnknownNameError
from pgmweave.toolkit import Floats, Ints, Name, Progress, check_jobs, ignore, part_of, whole_number
from pgmweave_learn.data.batching import dense_blocks
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.data.dataset import Dataset, Units
from pgmweave_learn.data.encoding import Codes
from pgmweave_learn.data.families import DISCRETE
from pgmweave_learn.data.outliers import Outliers
from pgmweave_learn.data.schema import Schema
from pgmweave_learn.data.weighting import checked_weights, repeats, rows_of, shuffled_order
from pgmweave_learn.estimators.calibration import Calibration, Evidence, missing_shares, with_gaps
from pgmweave_learn.estimators.inputs import (
    CircuitEstimator,
    Fitted,
    table_of,
    target_name,
    target_of,
)
from pgmweave_learn.estimators.labelled import Labelled, hsic, joint_circuit
from pgmweave_learn.estimators.per_class import Trees
from pgmweave_learn.estimators.selection import candidates, choose
from pgmweave_learn.estimators.streaming import Streaming
from pgmweave_learn.fitting.hidden_tree import HiddenTree
from pgmweave_learn.fitting.streams import Discriminative, StepwiseEM
from pgmweave_learn.fitting.weights import STREAM_SMOOTHING, Trainer
from pgmweave_learn.jobs import generator, one_blas_thread

# Hidden trees differ from seed to seed, and a mixture of several makes fewer mistakes.
_COPIES = 3
# Refining a named learner's circuit stops after this many edges times rows.
_REFINING_WORK = 1e10
_REFINING_EPOCHS = 5
_REFINING_RATE = 0.01
_CHECKED_ROWS = 300


class SPNClassifier(ClassifierMixin, Streaming, CircuitEstimator):  # type: ignore[misc]
    """Classifies rows in which any feature may be missing (NaN), or in a state never seen.

    Args:
        method: "auto" chooses among products and hidden trees by cross-validation. Any other
            learner's name learns each class's circuit, with the dict `options`.
        max_features: How many features to keep, those with the highest HSIC; None keeps all.
        refine: Train the classes together, to raise P(class | row).
        calibrate: Soften the circuit's posterior as far as held-out rows call for.
        categorical: Columns of numbers that are codes. Any other is a quantity, unless it has
            at most two different values, both whole.

    Attributes:
        circuit_: The joint distribution of the kept features and, last, the class.
        selected_features_: The positions of the kept features.
    """

    _mixtures: Any
    # What 0.2.0 pickled has none of these.
    calibrate = False
    _calibration: Calibration | None = None
    _evidence: Evidence | None = None

    def __init__(
        self,
        method: str = "auto",
        *,
        options: dict[str, Any] | None = None,
        max_features: int | None = 30_000,
        refine: bool = True,
        calibrate: bool = True,
        categorical: Collection[Name] = (),
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method, self.options, self.max_features = method, options, max_features
        self.refine, self.calibrate, self.categorical = refine, calibrate, categorical
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress = ignore
    ) -> Self:
        batch = self._checked(table_of(self, X), y, sample_weight)
        return self._learn(*batch, name=getattr(y, "name", None), progress=progress)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn the structure from the first batch, and the numbers in it from every batch.

        The first call must list all the `classes`, unless its rows have them all.
        """
        names = list(self._schema.states) if hasattr(self, "circuit_") else None
        table, given, weights = self._checked(table_of(self, X, names), y, sample_weight)
        known = np.unique(given if classes is None else classes) if names is None else self.classes_
        if len(strange := np.setdiff1d(given, known).tolist()):
            raise UnknownNameError.among("class", strange[0], known.tolist())
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise QueryError(f"classes must stay {known.tolist()}, as in the first call")
        if pool := self._pooled(table, given, weights):
            self._learn(*pool, name=getattr(y, "name", None), classes=known)
            self._keep_if_few(*pool)
            return self
        codes, labels = self._codes(table), np.searchsorted(known, given)
        cases, rng = Cases(_with_labels(codes, labels)), self._batch_generator()
        if self.calibrate:
            # Rows that the circuit has not learned from yet are as good as held out.
            most = min(len(labels), _CHECKED_ROWS)
            rows = rng.permutation(repeats(weights, len(labels), rng))[:most]
            versions = with_gaps(codes[rows], rng)
            scores = [_logs(self._posteriors(its)) for its in versions]
            new = Evidence.of(scores, versions, labels[rows])
            self._evidence = self._evidence.then(new) if self._evidence else new
            self._calibration = Calibration.of(self._evidence)
        stream = self._stream or (
            Discriminative(self.circuit_, cases, self._rows)
            if self.refine
            else StepwiseEM(self.circuit_, cases, self._rows, STREAM_SMOOTHING).keeping_widths()
        )
        self._update(stream, cases, weights, rng)
        self._mixtures = None
        return self

    def _checked(self, table: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Floats]:
        given = target_of(self, y, table, "class")
        given = check_array(given, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(given)
        return table, given, checked_weights(sample_weight, len(given))

    def _learn(
        self, *batch: Any, name: Name, classes: Any = None, progress: Progress = ignore
    ) -> Self:
        """Learn from scratch. A class with no row gets an empty one, to have a part to train."""
        check_jobs(self.n_jobs)
        (table, given, weights), rng = batch, generator(self.random_state)
        self.classes_ = np.unique(given[weights > 0]) if classes is None else classes
        kept = self._restart(weights, len(given))
        table, labels = rows_of(table, kept), np.searchsorted(self.classes_, given[kept])
        self._schema = Schema.infer(table, self.categorical, few_values=2)
        codes, is_numeric = self._schema.encode(table), self._schema.kinds != DISCRETE
        if len(absent := np.setdiff1d(np.arange(len(self.classes_)), labels)):
            codes, labels = _with_empty_rows(codes, len(absent)), np.append(labels, absent)
        order = shuffled_order(codes, labels)
        codes, labels = codes[order], labels[order]
        rows = self._select(Outliers.of(codes, is_numeric, labels).hidden(), labels)
        choices = candidates(rows, self.method, self.options or {}, self.refine)
        with one_blas_thread():
            best, evidence = choose(
                choices, rows, self.refine, rng, self.n_jobs, part_of(progress, 0, 0.6)
            )
            copies = _COPIES if isinstance(best, Trees) and not sparse.issparse(table) else 1
            fits = []
            for done in range(1, copies + 1):
                fits.append(best.fit(rows, rng, self.n_jobs))
                progress(0.6 + 0.35 * done / copies)
        self._calibration = Calibration.of(evidence) if evidence and self.calibrate else None
        target = target_name(list(self._schema.states), name, "class")
        self.circuit_ = joint_circuit(fits, rows.data, target, self.classes_.tolist())
        if self.refine and self.method != "auto":
            self.circuit_ = _refined(self.circuit_, rows, rng)
        kept = self.selected_features_
        outliers = Outliers.of(codes[:, kept], is_numeric[kept], labels)
        types = self._schema.take(kept).column_types(table, self.categorical)
        # Its Gaussians draw fractions, whatever the column held.
        types = {column: own for column, own in types.items() if own.unseen or own.is_time}
        self.circuit_ = outliers.added_to(self.circuit_, labels).with_column_types(types)
        self._fitted, self._units = Fitted(self.circuit_), rows.data.units
        is_flat = all(
            isinstance(m, HiddenTree) and len(m.shape.parents) == 1 for m in fits[0].models
        )
        self._mixtures = fits[0] if is_flat and sparse.issparse(table) else None
        self._evidence = evidence
        progress(1.0)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, shaped (rows, classes)."""
        check_is_fitted(self)
        codes = self._codes(table_of(self, X, list(self._schema.states)))
        posteriors = self._posteriors(codes)
        if self._calibration is None:
            return posteriors
        return self._calibration.apply(_logs(posteriors), missing_shares(codes))

    def _codes(self, table: Any) -> Codes:
        return self._schema.encode(table, unseen_is_missing=True)[:, self.selected_features_]

    def _posteriors(self, codes: Codes) -> Floats:
        if self._mixtures is not None:
            # Mixtures of products need a look at only the cells that are not zero.
            data = Dataset.of(self._schema.take(self.selected_features_), codes, self._units)
            scores = [tree.upward(data.matrix).scores for tree in self._mixtures.models]
            return np.asarray(softmax(np.transpose(scores) + self._mixtures.log_weights, axis=1))
        engine, target = self._fitted.engine, [codes.shape[1]]
        blocks = (np.c_[block, np.full(len(block), np.nan)] for block in dense_blocks(codes))
        return np.vstack([engine.compute_batch_marginals(block, target)[0] for block in blocks])

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _select(self, codes: Codes, labels: Ints) -> Labelled:
        """Set `selected_features_`, and return the rows with only those."""

        def labelled(schema: Schema, codes: Codes) -> Labelled:
            data = Dataset.of(schema, codes, Units.by_range(schema, codes))
            return Labelled(data, codes, labels, len(self.classes_))

        most = codes.shape[1] if self.max_features is None else self.max_features
        whole_number(most, "max_features")
        rows, self.selected_features_ = labelled(self._schema, codes), np.arange(codes.shape[1])
        if most >= codes.shape[1]:
            return rows
        kept = self.selected_features_ = np.sort(np.argsort(-hsic(rows), kind="stable")[:most])
        return labelled(self._schema.take(kept), codes[:, kept])


def _logs(posteriors: Floats) -> Floats:
    return np.log(np.maximum(posteriors, np.finfo(float).tiny))


def _with_labels(codes: Codes, labels: Ints) -> Codes:
    columns = [codes, labels[:, None]]
    return sparse.hstack(columns, "csr") if sparse.issparse(codes) else np.hstack(columns)


def _with_empty_rows(codes: Codes, count: int) -> Codes:
    rows = [codes, np.full((count, codes.shape[1]), np.nan)]
    return sparse.vstack(rows, "csr") if sparse.issparse(codes) else np.vstack(rows)


def _refined(circuit: Circuit, rows: Labelled, rng: np.random.Generator) -> Circuit:
    affordable = int(_REFINING_WORK / circuit.edge_count) + 1
    epochs = min(max(affordable // len(rows), 1), _REFINING_EPOCHS)
    codes = _with_labels(rows.codes, rows.labels)
    trainer = Trainer(circuit, Cases(codes[rng.permutation(len(rows))[:affordable]]))
    steps = trainer.discriminative(rows.data.width, _REFINING_RATE, rng)
    return next(itertools.islice(steps, epochs - 1, None)).circuit
