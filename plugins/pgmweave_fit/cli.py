"""`pgmweave fit`."""

from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import click

import pgmweave as pw
import pgmweave_fit
from pgmweave.cli import console, jobs_option, named, sheet_option
from pgmweave.toolkit import Name, format_of, plain_suffix

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_GRAPH_SUFFIXES = (".yaml", ".yml", ".json", ".csv", ".tsv", ".xlsx")
_ARC: dict[str, Any] = {"nargs": 2, "multiple": True, "metavar": "PARENT CHILD"}

_FITTING_ONLY = (
    "hidden",
    "confidence",
    "fixed",
    "weights",
    "share",
    "by",
    "max_iterations",
    "restarts",
    "encoding",
    "names",
)
_LEARNING_ONLY = (
    "method",
    "target",
    "score",
    "equivalent_sample_size",
    "require",
    "forbid",
    "tier",
    "max_parents",
    "effort",
    "bootstrap",
)

_Find = Callable[[str], Name]


@click.command()
@click.argument("paths", nargs=-1, required=True, type=_INPUT, metavar="[MODEL] DATA")
@click.option("--output", "-o", type=_OUTPUT, required=True, help="A model file, such as .xdsl.")
@click.option("--picture", type=_OUTPUT, help="Also draw it, as .svg, .png or .pdf.")
@click.option("--arc", **_ARC, help="The graph, in place of a MODEL; repeatable.")
@click.option(
    "--hidden", multiple=True, metavar="VAR=N", help="N states, and no column; repeatable."
)
@click.option("--confidence", type=float, help="How many cases the model's tables are worth.")
@click.option("--fixed", multiple=True, metavar="VAR", help="Leave its table alone; repeatable.")
@click.option("--weights", metavar="COLUMN", help="The rows' weights.")
@click.option(
    "--share", multiple=True, metavar="CLASS|A,B,...", help="One table for all; repeatable."
)
@click.option("--by", metavar="COLUMN", help="Tells a dynamic network's sequences apart.")
@click.option("--max-iterations", type=int, help="Of EM; by default 1000.")
@click.option("--restarts", type=int, help="For hidden variables; by default 10.")
@click.option("--method", "-m", help="orders (the default), hill-climbing, chow-liu or tan.")
@click.option("--target", metavar="COLUMN", help="The class, for --method tan.")
@click.option("--score", help="bic (the default) or bdeu.")
@click.option("--equivalent-sample-size", type=float, help="BDeu's; by default 1.")
@click.option("--require", **_ARC, help="An arc that the graph must have; repeatable.")
@click.option("--forbid", **_ARC, help="An arc that it must not have; repeatable.")
@click.option("--tier", multiple=True, metavar="A,B,...", help="Repeat it, earliest tier first.")
@click.option("--max-parents", type=int, help="Of any one variable.")
@click.option("--effort", type=float, help="Scales the default search; by default 1.")
@click.option("--bootstrap", type=int, metavar="N", help="Arc strengths, from N resamples.")
@click.option("--pseudocount", type=float, help="Imaginary cases for each table entry.")
@click.option("--experience", is_flag=True, help="Save experience counts, for later updates.")
@click.option("--states", multiple=True, metavar="VAR=A,B,...", help="In order; repeatable.")
@click.option(
    "--bins", multiple=True, metavar="N|VAR=N|VAR=X,Y,...", help="Intervals, or cut points."
)
@click.option(
    "--drop", "--keep", multiple=True, metavar="COLUMN", help="Not a variable; repeatable."
)
@click.option("--encoding", metavar="NAME", help="The model file's, such as cp1252.")
@click.option("--names", type=click.Choice(["ids", "titles"]), help="What to call its nodes.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@sheet_option
@jobs_option
def fit(
    paths: tuple[Path, ...], output: Path, picture: Path | None, jobs: int, **given: Any
) -> None:
    """Fit the tables of MODEL to DATA or, without a MODEL, learn the graph too.

    DATA is a CSV, Parquet or xlsx table, in which an empty cell is a gap. MODEL is a network's
    file, or a structure file that lists each node's parents.
    """
    options = {name: value for name, value in given.items() if value not in (None, ())}
    *models, data = paths
    if len(models) + ("arc" in options) > 1:
        raise click.UsageError("give one DATA file, after at most one MODEL or some --arc")
    has_graph = bool(models) or "arc" in options
    for name in options.keys() & (_LEARNING_ONLY if has_graph else _FITTING_ONLY):
        use = "is for learning the graph, so it takes no MODEL" if has_graph else "needs a MODEL"
        raise click.UsageError(f"--{name.replace('_', '-')} {use}")
    model = _model(models, options) if has_graph else None
    _check_outputs(output, picture, data, getattr(model, "kind", "bayesian"))
    if has_graph:
        network = pgmweave_fit.fit_network(model, data, n_jobs=jobs, **_for_fitting(model, options))
    else:
        network = pgmweave_fit.learn_network(data, n_jobs=jobs, **_for_learning(data, options))
    pw.save(network, output)
    out = console()
    out.print(repr(network.report), soft_wrap=True)
    if not has_graph and len(arcs := network.report.arcs):
        out.print(arcs.to_string(index=False, float_format="{:.2f}".format), soft_wrap=True)
    if picture:
        pw.plot(network if has_graph else network.report, picture)
    click.echo(f"Wrote {output}", err=True)


def _model(paths: list[Path], options: dict[str, Any]) -> Any:
    loading = {name: options.pop(name) for name in ("encoding", "names") if name in options}
    if not paths:
        from pgmweave_fit.fitting.start import as_given

        return as_given(options.pop("arc"))
    suffix = plain_suffix(paths[0])
    is_known = any(suffix in spec.suffixes for spec in pw.installed().all(pw.FormatSpec))
    if suffix in _GRAPH_SUFFIXES and not is_known:
        from pgmweave_kb import load_structure

        return load_structure(paths[0])
    return pw.load(paths[0], **loading)


def _check_outputs(output: Path, picture: Path | None, data: Path, kind: str) -> None:
    """Find out before the work, not after, that the results cannot be written."""
    for path in filter(None, (output, picture)):
        if path.exists() and path.samefile(data):
            raise pw.QueryError(f"{path} is the data; write to another file")
        if not path.resolve().parent.is_dir():
            raise pw.QueryError(f"cannot write {path}: there is no folder {path.parent}")
    spec = format_of(output, None, pw.installed())
    if spec.write is None or kind not in spec.kinds:
        raise pw.UnsupportedError(f"{output}: a {kind} model cannot be written as {spec.name}")
    if picture:
        # An empty picture fails as the real one would, for want of a library or a format.
        pw.plot(pw.Structure({"": ()})).render(picture.suffix[1:].lower())


def _for_fitting(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    variables = model.parents if isinstance(model, pw.Structure) else model.variables

    def find(text: str) -> Name:
        return named("variable", text, variables)

    _read_states(options, find)
    hidden = {name: _count_or_list(text) for name, text in _pairs(options, "hidden", find)}
    shared = [_listed(it, find) if "," in it else it for it in options.pop("share", ())]
    fixed = list(map(find, options.pop("fixed", ())))
    keep = options.pop("drop", ())
    return {**options, "hidden": hidden, "shared": shared, "fixed": fixed, "keep": keep}


def _for_learning(data: Path, options: dict[str, Any]) -> dict[str, Any]:
    from pgmweave.tables import read_chunks

    with closing(read_chunks(data, header=None, sheet=options.get("sheet"))) as chunks:
        columns = next(chunks).columns

    def find(text: str) -> Name:
        return named("column", text, columns, f" in {data}")

    _read_states(options, find)
    for option, name in (("require", "required"), ("forbid", "forbidden")):
        options[name] = [tuple(map(find, arc)) for arc in options.pop(option, ())]
    options["tiers"] = [_listed(text, find) for text in options.pop("tier", ())]
    options["drop"] = list(map(find, options.get("drop", ())))
    return options | ({"target": find(options["target"])} if "target" in options else {})


def _read_states(options: dict[str, Any], find: _Find) -> None:
    options["states"] = {
        name: _listed(it, str.strip) for name, it in _pairs(options, "states", find)
    }
    if len(bins := options.get("bins", ())) == 1 and bins[0].isdecimal():
        options["bins"] = int(bins[0])
    elif bins:
        options["bins"] = {name: _count_or_list(it) for name, it in _pairs(options, "bins", find)}


def _pairs(options: dict[str, Any], option: str, find: _Find) -> Iterable[tuple[Name, str]]:
    for pair in options.pop(option, ()):
        name, sign, text = pair.partition("=")
        if not sign:
            raise click.UsageError(f"--{option} is written VAR=..., not {pair!r}")
        yield find(name), text


def _listed(text: str, find: _Find) -> list[Name]:
    return [find(item) for item in text.split(",") if item.strip()]


def _count_or_list(text: str) -> int | list[Name]:
    return int(text) if text.strip().isdecimal() else _listed(text, str.strip)
