"""Weight learning on any valid circuit: by EM, moment matching or discriminative training."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pgmweave as pw
from pgmweave.toolkit import Floats, Ints, Name, Progress, ignore, positive_number, whole_number
from pgmweave_circuit import Passes
from pgmweave_learn.data.batching import batches
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.fitting.adam import Adam
from pgmweave_learn.fitting.parameters import Parameters
from pgmweave_learn.fitting.streams import MomentMatching, StepwiseEM, Stream
from pgmweave_learn.jobs import generator

METHODS = ("soft-em", "hard-em", "stepwise-em", "moment-matching", "discriminative")

_BATCH_ROWS = 128
# Online hard EM remembers the counts of each batch.
_MOST_BATCHES = 32
_PATIENCE = 3
STREAM_SMOOTHING = 0.1


def fit_weights(
    model: Any,
    data: Any,
    method: str = "soft-em",
    *,
    target: Name = None,
    validation: Any = None,
    epochs: int = 20,
    smoothing: float | None = None,
    learning_rate: float = 0.05,
    leaves: bool = True,
    seed: Any = 0,
    progress: Progress = ignore,
) -> pw.Circuit:
    """Return a circuit of the same structure, fitted to `data`. Zero weights stay zero.

    Args:
        model: A circuit that passes Veri-SPN, such as an SPFlow module.
        method: One of `METHODS`. "discriminative" raises log P(target | the rest); "stepwise-em"
            and "moment-matching" are made for one epoch.
        validation: Rows on which to choose the best epoch, and to stop early.
        smoothing: Counts added for each weight by EM: 0 for soft EM, 0.1 for stepwise EM and
            1 for hard EM; or the prior of moment matching, 0.3.
        learning_rate: The size of a discriminative step.
        leaves: Fit categorical, Gaussian and Poisson leaves too.
    """
    if method not in METHODS:
        raise pw.UnknownNameError.among("method", method, METHODS)
    if (method == "discriminative") == (target is None):
        raise pw.QueryError("give a target for the discriminative method, and for no other")
    whole_number(epochs, "epochs")
    positive_number(learning_rate, "learning_rate")
    if smoothing:
        positive_number(smoothing, "smoothing")
    if pw.native(model).kind != "circuit":
        raise pw.UnsupportedError(
            "fit_weights trains circuits; fit a network's tables with pgmweave_fit.fit_network, "
            'or train pw.convert(model, "circuit"), which does not stay a network'
        )
    circuit = pw.convert(model, "circuit")
    if not (report := pw.validate(circuit, "veri-spn")).ok:
        raise pw.ModelError.of(report.findings)
    cases = Cases.of(circuit, data)
    trainer, rng = Trainer(circuit, cases, leaves), generator(seed)
    column = None if target is None else circuit.index(target)
    if column is not None:
        if all(np.isnan(block[:, column]).all() for block in cases.blocks()):
            raise pw.QueryError(f"no row of the data has a value for the target {target!r}")
        steps = trainer.discriminative(column, learning_rate, rng)
    elif method == "hard-em":
        steps = trainer.hard_em(1.0 if smoothing is None else smoothing, rng)
    elif method == "stepwise-em":
        smoothing = STREAM_SMOOTHING if smoothing is None else smoothing
        steps = _epochs(StepwiseEM(circuit, cases, _BATCH_ROWS, smoothing, leaves), cases, rng)
    elif method == "moment-matching":
        prior = positive_number(0.3 if smoothing is None else smoothing, "smoothing")
        steps = _epochs(MomentMatching(circuit, cases, prior, leaves), cases, rng)
    else:
        steps = trainer.soft_em(smoothing or 0.0)
    held_out = None if validation is None else Cases.of(circuit, validation, "the validation data")
    return _best_epoch(trainer.start, steps, epochs, held_out, column, progress).circuit


class Trainer:
    """Each method yields the circuit's passes after every epoch, without end."""

    def __init__(self, circuit: pw.Circuit, cases: Cases, leaves: bool = True) -> None:
        self.start, self._cases = Passes(circuit), cases
        self._parameters = Parameters(circuit, cases, leaves)
        self._count = partial(self._parameters.count, cases=cases)

    def soft_em(self, smoothing: float, samples: Iterator[Ints] | None = None) -> Iterator[Passes]:
        """Step on all the rows, or on each of `samples` in turn."""
        passes = self.start
        for rows in samples or itertools.repeat(np.arange(len(self._cases))):
            passes = self._parameters.fit(passes, self._count(passes, rows=rows), smoothing)
            yield passes

    def hard_em(self, smoothing: float, rng: np.random.Generator) -> Iterator[Passes]:
        passes, count = self.start, len(self._cases)
        parts = batches(rng.permutation(count), max(_BATCH_ROWS, -(-count // _MOST_BATCHES)))
        latest: dict[int, Floats] = {}
        total: Any = 0
        while True:
            for number, rows in enumerate(parts):
                counts = self._count(passes, rows=rows, hard=True)
                total = total + counts - latest.get(number, 0)
                latest[number] = counts
                passes = self._parameters.fit(passes, total, smoothing)
            yield passes

    def discriminative(
        self, target: int, rate: float, rng: np.random.Generator
    ) -> Iterator[Passes]:
        """Ascend log S(target, rest) - log S(rest)."""
        passes, parameters = self.start, self._parameters
        adam = Adam(parameters.origin())
        while True:
            for rows in batches(rng.permutation(len(self._cases)), _BATCH_ROWS):
                counts = self._count(passes, rows=rows) - self._count(
                    passes, rows=rows, hidden=target
                )
                adam.step(parameters.gradient(passes, counts), rate)
                passes = parameters.at(passes, adam.values)
            yield parameters.at(passes, adam.averages)


def _epochs(stream: Stream, cases: Cases, rng: np.random.Generator) -> Iterator[Passes]:
    while True:
        stream.update(cases, rng)
        yield stream.result()


def _best_epoch(
    start: Passes,
    steps: Iterator[Passes],
    epochs: int,
    held_out: Cases | None,
    target: int | None,
    progress: Progress,
) -> Passes:
    """Return the last epoch's passes or, given rows to validate on, the best."""
    best, best_epoch = start, 0
    best_score = _score(start, held_out, target) if held_out else -np.inf
    for epoch, passes in enumerate(itertools.islice(steps, epochs), 1):
        score = _score(passes, held_out, target) if held_out else epoch
        if score > best_score:
            best, best_epoch, best_score = passes, epoch, score
        progress(epoch / epochs)
        if epoch - best_epoch >= _PATIENCE:
            break
    return best


def _score(passes: Passes, cases: Cases, target: int | None) -> float:
    """Add up the log-likelihoods, leaving out rows that no epoch can make possible."""
    total = 0.0
    for block in cases.blocks():
        logs = passes.log_likelihoods(block)
        possible = logs > -np.inf
        total += logs[possible].sum()
        if target is not None:
            block[:, target] = np.nan
            total -= passes.log_likelihoods(block[possible]).sum()
    return total
