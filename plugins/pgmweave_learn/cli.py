"""`pgmweave learn` and `pgmweave score`."""

import json
import math
import reprlib
import shlex
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

import pgmweave as pw
import pgmweave_learn
from pgmweave.cli import jobs_option, load_model, model_argument, named, progress_bar, sheet_option
from pgmweave.toolkit import check_options, plain_suffix

_TABLE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SHARE = click.FloatRange(0, 1)
_FEW_STATES = 20
_ROWS_PER_CLASS = 5
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:$|[T ]\d\d:)"

_header_option = click.option(
    "--header/--no-header",
    default=None,
    help="Whether the first row names the columns; by default, it does unless it is all numbers.",
)
_seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)


@click.command()
@click.argument("data", type=_TABLE)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="A .spn file.",
)
@click.option("--method", "-m", default="auto", show_default=True, help="A learner's name.")
@click.option("--option", "-O", multiple=True, metavar="NAME=VALUE", help="Passed to the learner.")
@click.option("--validation", type=_TABLE, help="Rows for the default method to choose on.")
@click.option("--target", metavar="COLUMN", help="Learn a classifier of this column.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out; repeatable.")
@click.option("--categorical", multiple=True, metavar="COLUMN", help="Each value is a state.")
@click.option("--continuous", multiple=True, metavar="COLUMN", help="The values are quantities.")
@click.option("--weight", metavar="COLUMN", help="For how many rows each row counts.")
@_header_option
@sheet_option
@_seed_option
@jobs_option
def learn(
    data: Path,
    output: Path,
    method: str,
    option: tuple[str, ...],
    validation: Path | None,
    target: str | None,
    drop: tuple[str, ...],
    categorical: tuple[str, ...],
    continuous: tuple[str, ...],
    weight: str | None,
    header: bool | None,
    sheet: str | None,
    seed: int,
    jobs: int,
) -> None:
    """Learn a circuit from DATA, a CSV, Parquet or xlsx table. An empty cell is missing."""
    from pgmweave.tables import read_data

    learner = pw.installed().get(pw.LearnerSpec, method)
    _check_output(output, data)
    if target is not None and (validation or continuous):
        raise click.UsageError("--target takes neither --validation nor --continuous")
    table = read_data(data, header=header, sheet=sheet)

    def columns(*texts: str) -> list[Any]:
        return [named("column", text, table.columns, f" in {data}") for text in texts]

    codes, options = columns(*categorical), dict(map(_parse_option, option))
    if target is None:
        check_options(learner, options)
    weights = None if weight is None else table[columns(weight)[0]]
    held_out, dropped = None, columns(*drop) + ([] if weight is None else columns(weight))
    if validation:
        # Its cells must be states as the data's are, though here they may all look like numbers.
        text = [name for name, cells in table.items() if _has_text(cells.dropna().head(1))]
        held_out = read_data(validation, table.columns, header=header, sheet=sheet, text=text)
        held_out = held_out.mask(held_out.isin(dict.fromkeys(text, ("?",))))
        held_out = held_out.drop(columns=dropped, errors="ignore")
    table = table.drop(columns=dropped)
    labelled = [] if target is None else columns(target)
    for name in [
        name for name in table if name not in codes + labelled and _are_dates(table[name])
    ]:
        for rows, path in ((table, data), (held_out, validation)):
            if rows is not None and name in rows:
                rows[name] = _dates(rows[name], path)
    _check_text_columns(table.drop(columns=codes, errors="ignore"), data)
    with progress_bar("Learning") as progress:
        if target is None:
            circuit = pgmweave_learn.learn_spn(
                table,
                method,
                held_out,
                seed,
                categorical=codes,
                continuous=columns(*continuous),
                sample_weight=weights,
                n_jobs=jobs,
                progress=progress,
                **options,
            )
        else:
            labels = table.pop(*labelled)
            _check_classes(labels, labels.name in codes, data)
            classifier = pgmweave_learn.SPNClassifier(
                method,
                options=options,
                categorical=[name for name in codes if name in table],
                random_state=seed,
                n_jobs=jobs,
            )
            circuit = classifier.fit(table, labels, weights, progress=progress).circuit_
    pw.save(circuit, output)
    click.echo(
        f"Learned {circuit.node_count:,} nodes and {circuit.edge_count:,} edges over "
        f"{len(circuit.variables):,} variables from {len(table):,} rows; wrote {output}",
        err=True,
    )
    if target is not None and (evidence := classifier._evidence):
        click.echo(f"Its kind of model was {evidence.summary()} on average", err=True)


@click.command()
@model_argument
@click.argument("data", type=_TABLE)
@click.option("--pll", is_flag=True, help="Add the pseudo-log-likelihood.")
@click.option("--cll", is_flag=True, help="Add the conditional log-likelihood.")
@click.option("--query", type=_SHARE, default=0.1, show_default=True, help="The CLL's query share.")
@click.option("--evidence", type=_SHARE, default=0.3, show_default=True, help="Its evidence share.")
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Ignore a column that looks like a variable."
)
@_header_option
@sheet_option
@_seed_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with null for minus infinity.")
def score(
    path: Path,
    data: Path,
    pll: bool,
    cll: bool,
    query: float,
    evidence: float,
    keep: tuple[str, ...],
    header: bool | None,
    sheet: str | None,
    seed: int,
    as_json: bool,
) -> None:
    """Print the mean log-likelihood, in nats, that a circuit or network gives the rows of DATA."""
    from pgmweave.tables import read_data

    model = load_model(path)
    text = [name for name in model.variables if _has_text(model.states(name))]
    table = read_data(data, model.variables, header=header, sheet=sheet, text=text)
    table = table.drop(columns=[named("column", name, table.columns) for name in keep])
    if absent := [name for name in model.variables if name not in table.columns]:
        click.echo(f"Variables with no column are summed out: {reprlib.repr(absent)}", err=True)
    measures: dict[str, Any] = {"log_likelihood": pgmweave_learn.log_likelihood}
    if pll:
        measures["pseudo_log_likelihood"] = pgmweave_learn.pseudo_log_likelihood
    if cll:
        measures["conditional_log_likelihood"] = partial(
            pgmweave_learn.conditional_log_likelihood, query=query, evidence=evidence, seed=seed
        )
    scores = {}
    for name, measure in measures.items():
        with progress_bar("Scoring") as progress:
            scores[name] = measure(model, table, progress=progress)
    if as_json:
        finite = {name: value if math.isfinite(value) else None for name, value in scores.items()}
        click.echo(json.dumps({"rows": len(table), **finite}))
        return
    click.echo(f"rows: {len(table):,}")
    for name, value in scores.items():
        click.echo(f"{name.replace('_', ' ')}: {value:.4f}")


def _has_text(cells: Iterable[object]) -> bool:
    return any(isinstance(cell, str) for cell in cells)


def _are_dates(cells: Any) -> bool:
    known = cells.dropna()
    return _has_text(known.head(1)) and known.astype(str).str.match(_ISO_DATE).mean() > 0.9


def _dates(cells: Any, path: Any) -> Any:
    """Read ISO dates, with or without a time. Times with an offset become UTC."""
    import pandas as pd

    from pgmweave.tables import cell_place

    times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if (bad := times.isna() & cells.notna()).any():
        place = cell_place(path, bad.idxmax(), cells.name)
        raise pw.FileFormatError(f"{place}: {cells[bad].iloc[0]!r} is not a date like 2024-12-31")
    has_offset = cells.astype(str).str.contains(r":\d\d(?:\.\d+)? ?[Z+-]").any()
    return times if has_offset else times.dt.tz_localize(None)


def _check_classes(labels: Any, are_codes: bool, path: Path) -> None:
    if labels.isna().any():
        raise pw.QueryError(f"{path}: row {labels.isna().idxmax()} has no {labels.name!r}")
    is_many = labels.nunique() > max(_FEW_STATES, len(labels) / _ROWS_PER_CLASS) and not are_codes
    if labels.dtype.kind in "iuf" and (is_many or (labels % 1).any()):
        raise pw.QueryError(
            f"{path}: {labels.name!r} holds quantities, not classes. To predict them, learn "
            "without --target and use `pgmweave impute`; name whole codes with --categorical"
        )


def _check_output(output: Path, data: Path) -> None:
    """Find out before learning, not after, that the circuit cannot be written."""
    if output.exists() and output.samefile(data):
        raise pw.QueryError(f"{output} is the data; write the circuit to another file")
    if not output.resolve().parent.is_dir():
        raise pw.QueryError(f"cannot write {output}: there is no folder {output.parent}")
    formats = [spec for spec in pw.installed().all(pw.FormatSpec) if "circuit" in spec.kinds]
    suffixes = [suffix for spec in formats if spec.write for suffix in spec.suffixes]
    if plain_suffix(output) not in suffixes:
        raise pw.QueryError(f"{output}: a circuit's file must end in {' or '.join(suffixes)}")


def _parse_option(pair: str) -> tuple[str, Any]:
    name, sign, text = pair.partition("=")
    if not sign:
        raise pw.QueryError(f"an option is written NAME=VALUE, not {pair!r}")
    name = name.strip().replace("-", "_")
    for parse in (int, float):
        with suppress(ValueError):
            return name, parse(text)
    return name, text


def _check_text_columns(table: Any, path: Path) -> None:
    """Stop at an identifier, and at "aa" beside "Aa", which may be one state or two."""
    from pgmweave.tables import cell_place, fold, seconds_of

    for name, cells in table.items():
        if cells.dtype.kind in "iufmM" or seconds_of(cells) is not None:
            continue
        word = shlex.quote(str(name))
        if cells.nunique() > max(_FEW_STATES, 0.9 * cells.count()):
            raise pw.FileFormatError(
                f"{path}: the column {name!r} holds text that hardly ever repeats, such as "
                f"{cells.dropna().iloc[0]!r}; pass --drop {word} or --categorical {word}"
            )
        spellings: dict[str, Any] = {}
        for row, cell in cells.dropna().drop_duplicates().items():
            if (first := spellings.setdefault(fold(cell).rstrip("."), cell)) != cell:
                raise pw.FileFormatError(
                    f"{cell_place(path, row, name)}: {cell!r} is also spelled {first!r}; use one "
                    f"spelling or, if they are different states, pass --categorical {word}"
                )
