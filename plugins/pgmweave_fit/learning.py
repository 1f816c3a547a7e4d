"""`learn_network`."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.tables import as_pandas, read_data
from pgmweave.toolkit import (
    Floats,
    Name,
    Progress,
    check_jobs,
    listed_names,
    part_of,
    positive_number,
    random_generator,
    whole_number,
)
from pgmweave_fit.data.source import (
    Block,
    Source,
    column_of_counts,
    columns_called,
    frame_of_array,
    is_path,
)
from pgmweave_fit.data.states import listed_states, states_shown
from pgmweave_fit.fitting.counting import Counter
from pgmweave_fit.fitting.fit import Fitting, Settings
from pgmweave_fit.fitting.prior import at_least_zero
from pgmweave_fit.fitting.start import uniform
from pgmweave_fit.progress import shown
from pgmweave_fit.report import FittedNetwork, LearnReport, recast
from pgmweave_fit.search.constraints import Constraints, parents_in
from pgmweave_fit.search.directions import compelled
from pgmweave_fit.search.methods import METHODS, SCORES, TREES, Search
from pgmweave_fit.search.scores import Arcs, Scores

MOST_VARIABLES = 5000
# The share of the progress that the searches get.
_SEARCHING = 0.9
# A search holds about so many bytes for each cell.
_BYTES_PER_CELL = 16


def learn_network(
    data: Any,
    method: str = "orders",
    required: Iterable[tuple[Name, Name]] = (),
    forbidden: Iterable[tuple[Name, Name]] = (),
    tiers: Sequence[Iterable[Name]] | None = None,
    max_parents: int | None = None,
    seed: Any = 0,
    *,
    target: Name | None = None,
    score: str = "bic",
    equivalent_sample_size: float = 1.0,
    effort: float = 1.0,
    bootstrap: int = 0,
    states: Mapping[Name, Iterable[Name]] | None = None,
    bins: Any = None,
    drop: Collection[Name] = (),
    pseudocount: float | None = None,
    experience: bool = False,
    sheet: str | None = None,
    n_jobs: int | None = -1,
    progress: Progress | None = None,
) -> FittedNetwork:
    """Find a graph over a table's columns, and fit it. The result's `report` is a `LearnReport`.

    Args:
        data: A DataFrame, a 2-D array or a file's path. It is held in memory.
        method: "orders", "hill-climbing", "chow-liu", or "tan", which needs a `target`.
        required, forbidden: Arcs, as (parent, child).
        tiers: Lists of variables, earliest first. No arc leads to an earlier tier.
        score: "bic", or "bdeu" with its `equivalent_sample_size`.
        effort: Scales the time that "orders" spends past hill climbing.
        bootstrap: On how many resamples of the rows to search again, for the arcs' strengths.
        states: For some columns, their states in order.
        bins: How many intervals a column of measurements gets; or by column, that or cut points.
        drop: Columns to leave out.
        pseudocount, experience, progress: As for `fit_network`.
    """
    for what, name, choices in (("method", method, METHODS), ("score", score, SCORES)):
        if name not in choices:
            raise pw.UnknownNameError.among(what, name, choices)
    if (method == "tan") != (target is not None):
        raise pw.OptionError('the method "tan" needs a target, and no other takes one')
    check_jobs(n_jobs)
    resamples, rng = whole_number(bootstrap, "bootstrap", 0), random_generator(seed)
    extra = None if pseudocount is None else at_least_zero(pseudocount, "pseudocount")
    sample_size = positive_number(equivalent_sample_size, "equivalent_sample_size")
    model, cases, ignored = _read(data, states, bins, drop, sheet)
    constraints = Constraints.of(model, required, forbidden, tiers, max_parents)
    root = None if target is None else model.index(target)
    if method in TREES:
        constraints = constraints.of_tree(model, root)
    options = method, score, sample_size, root, positive_number(effort, "effort")
    search = Search(model.cardinalities, constraints, *options)
    with shown(progress, "Learning") as show:
        first = _SEARCHING / (1 + resamples)
        found = search.run(cases.codes, rng, part_of(show, 0, first))
        shares = None
        if resamples:
            its = part_of(show, first, _SEARCHING)
            shares = search.shares(cases.codes, resamples, rng, n_jobs, its)
        start = _network(model, found.arcs, found.tables)
        fitting = Fitting(start, Settings(rng, pseudocount=extra, experience=experience))
        with Counter(start, fitting.start, n_jobs) as counter:
            counter.add(cases)
            fitted = fitting.run(counter, ignored, part_of(show, _SEARCHING, 1))
    if found.tables:
        sizes = model.cardinalities
        free = (np.diff(fitted.parameter_starts) // sizes * (sizes - 1)).sum()
        bic = fitted.report.log_likelihood - free * math.log(fitted.report.cases) / 2
    elif score == "bic" and method not in TREES:
        bic = found.score
    else:
        bic = Scores(cases.codes, model.cardinalities, "bic").total(found.arcs)
    report = LearnReport(
        **vars(fitted.report),
        variables=model.variables,
        method=method,
        bic=float(bic),
        score=found.score,
        arcs=_described(model, found.arcs, constraints, shares),
        strengths=None if shares is None else _strengths(model, shares),
    )
    return recast(FittedNetwork, fitted, report=report)


def _read(
    data: Any, states: Any, bins: Any, drop: Collection[Name], sheet: str | None
) -> tuple[pw.Model, Block, tuple[Name, ...]]:
    """Return the variables with their states, the cases, and the columns that are left out."""
    stated, dropped = listed_states(states, "states"), listed_names(drop)
    if is_path(data):
        frame = read_data(data, [*stated, *dropped], sheet=sheet, text=[*stated, *dropped])
    else:
        frame = data.compute() if pw.defined_in("dask.dataframe")(data) else as_pandas(data)
        frame = frame if isinstance(frame, pd.DataFrame) else frame_of_array(frame)
    for name in (*stated, *dropped):
        if name not in frame.columns:
            raise pw.UnknownNameError.among("column", name, frame.columns)
    if frame.columns.has_duplicates:
        raise pw.QueryError(
            f"two columns are called {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    path = data if is_path(data) else None
    unlisted = set(frame.columns) - {*stated, *dropped}
    counts = column_of_counts(frame.columns, unlisted, path)
    # Netica numbers its cases in "IDnum".
    dropped = [*dropped, *unlisted & {*columns_called("IDnum", unlisted), counts}]
    names = [name for name in frame.columns.tolist() if name not in dropped]
    if len(names) > MOST_VARIABLES:
        raise pw.TooLargeError(
            f"there are {len(names):,} columns, over the limit of {MOST_VARIABLES:,}"
        )
    source = Source(frame, names, counts, keep=frame.columns, path=path)
    stated |= states_shown(source, [name for name in names if name not in stated], bins)
    model = pw.Model("bayesian", {name: stated[name] for name in names if name in stated})
    if not (model.variables and len(frame)):
        with source.naming():
            raise pw.QueryError("there are no cases to learn from")
    codes, weights, _ = zip(*source.blocks(model), strict=True)
    cases = Block(np.concatenate(codes, axis=1), np.concatenate(weights), frame.index)
    if counts:
        with source.naming():
            cases = _repeated(cases, counts)
    return model, cases.take(cases.codes.max(axis=0) >= 0), source.ignored


def _repeated(cases: Block, column: Name) -> Block:
    """Return each case as often as its weight says, since the searches take no weights."""
    codes, counts, labels = cases
    for at in np.flatnonzero(counts != np.rint(counts)):
        raise pw.QueryError(
            f"row {labels.tolist()[at]!r}: {column!r} must be a whole number to learn a graph, "
            f"not {counts[at]}; round it, or leave it out (--drop)"
        )
    if not (total := sum(map(int, counts))):
        raise pw.QueryError("there are no cases to learn from")
    pw.check_memory(_BYTES_PER_CELL * total * (len(codes) + 1), f"learning from {total:,} cases")
    rows = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
    return Block(codes.take(rows, axis=1), np.ones(total), labels[rows])


def _network(model: pw.Model, arcs: Arcs, tables: list[Floats] | None) -> pw.Network:
    names = model.variables
    parents = {names[child]: [names[at] for at in its] for child, its in parents_in(arcs).items()}
    states = dict(zip(names, model.state_names, strict=True))
    return uniform(states, parents, dict(zip(names, tables or (), strict=False)))


def _pairs(model: pw.Model, arcs: Arcs, **columns: Any) -> pd.DataFrame:
    children, parents = np.fromiter(model.variables, object)[np.argwhere(arcs).T]
    return pd.DataFrame({"parent": parents, "child": children, **columns})


def _described(
    model: pw.Model, arcs: Arcs, constraints: Constraints, shares: Floats | None
) -> pd.DataFrame:
    is_given = constraints.required | ~constraints.allowed.T
    by_data = compelled(arcs, np.zeros_like(arcs)) & ~is_given
    by_either = compelled(arcs, is_given) if (arcs & is_given).any() else by_data
    kinds = np.select([by_data[arcs], by_either[arcs]], ["data", "given"], "open")
    strengths = {} if shares is None else _of_resamples(shares, arcs)
    return _pairs(model, arcs, direction=kinds, **strengths)


def _strengths(model: pw.Model, shares: Floats) -> pd.DataFrame:
    frame = _pairs(model, shares > 0, **_of_resamples(shares, shares > 0))
    return frame.sort_values(["strength", "agreement"], ascending=False, ignore_index=True)


def _of_resamples(shares: Floats, arcs: Arcs) -> dict[str, Floats]:
    strength = (shares + shares.T)[arcs]
    agreement = np.divide(shares[arcs], strength, out=np.zeros(len(strength)), where=strength > 0)
    return {"strength": strength, "agreement": agreement}
