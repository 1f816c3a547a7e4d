"""The batch hooks of an engine that answers only single queries."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pgmweave.base.arrays import Floats
from pgmweave.base.errors import ImpossibleEvidenceError
from pgmweave.base.threads import check_interrupt
from pgmweave.models.model import Model
from pgmweave.queries.contract import SingleQueries
from pgmweave.queries.findings import Findings
from pgmweave.queries.layouts import checked_codes
from pgmweave.queries.results import BestFound


def log_evidence(engine: SingleQueries[Any], cases: Floats) -> Floats:
    logs = np.full(len(cases), -math.inf)
    for row, findings in enumerate(_findings(engine.model, cases)):
        with suppress(ImpossibleEvidenceError):
            logs[row] = engine.compute_log_evidence(findings)
    return logs


def marginals(
    engine: SingleQueries[Any], cases: Floats, targets: Sequence[int]
) -> tuple[Floats, Floats]:
    model = engine.model
    parts = model.state_slices
    entries = [entry for at in targets for entry in range(parts[at].start, parts[at].stop)]
    probabilities = np.zeros((len(cases), len(entries)))
    # An approximate engine would spend each row's time again, on what was not asked for.
    logs = np.full(len(cases), math.nan) if engine.approximates else _logs_if_able(engine, cases)
    for row, findings in enumerate(_findings(model, cases)):
        observed = findings.observed
        free = [at for at in targets if at not in observed]
        try:
            flat, _ = engine._checked_marginals(findings, free)
        except ImpossibleEvidenceError:
            logs[row] = -math.inf
            continue
        for position in observed.keys() & targets:
            flat[parts[position]] = np.arange(model.cardinalities[position]) == observed[position]
        probabilities[row] = flat[entries]
    return probabilities, logs


def most_probable(engine: SingleQueries[Any], cases: Floats) -> tuple[Floats, Floats]:
    completed, logs = cases.copy(), np.full(len(cases), -math.inf)
    for row, findings in enumerate(_findings(engine.model, cases)):
        targets = np.flatnonzero(np.isnan(cases[row])).tolist()
        with suppress(ImpossibleEvidenceError):
            found = engine.compute_map(findings, targets)
            completed[row, targets] = checked_codes(engine, found, engine.model, targets)
            logs[row] = found.log_score if isinstance(found, BestFound) else math.nan
    unscored = np.isnan(logs)
    logs[unscored] = _logs_if_able(engine, completed[unscored])
    return completed, logs


def draws(
    engine: SingleQueries[Any], cases: Floats, rng: "np.random.Generator"
) -> tuple[Floats, Floats]:
    completed, logs = cases.copy(), _logs_if_able(engine, cases)
    for row, findings in enumerate(_findings(engine.model, cases)):
        try:
            completed[row] = engine.compute_sample(findings, 1, rng)[0]
        except ImpossibleEvidenceError:
            logs[row] = -math.inf
    return completed, logs


def _logs_if_able(engine: SingleQueries[Any], cases: Floats) -> Floats:
    if "log_evidence" in engine.capabilities:
        return log_evidence(engine, cases)
    return np.full(len(cases), math.nan)


def _findings(model: Model, cases: Floats) -> Iterator[Findings]:
    for case in cases:
        check_interrupt()
        findings = Findings(model)
        findings.observed = {
            position: int(code) if model.state_names[position] else code
            for position, code in enumerate(case.tolist())
            if not math.isnan(code)
        }
        yield findings
