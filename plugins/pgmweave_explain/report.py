"""All four questions about one answer, as text or as a page that needs nothing else."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any, TypeVar

import pgmweave as pw
from pgmweave.pictures import BarChart, Diagram, Picture, Tone, percent
from pgmweave.toolkit import Evidence, FilePath, Likelihoods, Name, positive_number, with_ancestors
from pgmweave_explain.best import Explanations, explanations
from pgmweave_explain.case import Case
from pgmweave_explain.display import ROWS, Table
from pgmweave_explain.impact import Impacts, impacts
from pgmweave_explain.information import NextTests, next_tests
from pgmweave_explain.parameters import Scale, Sensitivity, sensitivity

_Result = TypeVar("_Result")
# More boxes than this cannot be read at the width of a page.
_MOST_BOXES = 24
_SMALLEST_SCALE = 0.7
# The causes of a noisy finding that are asked about together make one table.
_MOST_NOISY_CAUSES = 8
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 84em;
  margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }}
h1 {{ font-size: 1.7em; margin-bottom: 0.2em }}
h2 {{ font-size: 1.2em; margin: 1.8em 0 0.3em }}
p {{ color: #46535f; max-width: 52em }}
section, figure {{ overflow-x: auto; margin: 0 }}
svg {{ max-width: 100%; height: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: 0.2em 1.2em 0.2em 0 }}
th {{ border-bottom: 2px solid #5b6b7f }}
td {{ border-top: 1px solid #dde3ea }}
tr:has(td:first-child:empty) td {{ border-top: none }}
* {{ print-color-adjust: exact }}
</style></head><body>
<h1>{title}</h1>
{body}
</body></html>
"""


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The results of `explain`. One that the model cannot give is None, and `refusals` says why."""

    case: Case
    target: Name
    impacts: Impacts
    next_tests: NextTests | None
    sensitivity: Sensitivity | None
    explanations: Explanations | None
    refusals: Mapping[str, str]
    share: float
    scale: Scale
    goal: float | None

    def __repr__(self) -> str:
        return self.text()

    def text(self, rows: int = ROWS) -> str:
        """Return the tables as the command prints them."""
        return "\n\n".join(table.text() for table in [self._headline(), *self._tables(rows)])

    def html(self, rows: int = ROWS) -> str:
        """Return a whole page, with pictures. It has no script, and loads nothing."""
        headline = self._headline()
        parts = [headline.html()]
        if isinstance(self.case.model, pw.Network):
            parts.append(f"<h2>The network</h2>{_figure(self.chart())}")
        for table in self._tables(rows):
            content = table.html(_figure(table.chart) if table.chart else "")
            parts.append(f"<h2>{escape(table.title)}</h2><section>{content}</section>")
        return _PAGE.format(title=escape(headline.title), body="\n".join(parts))

    def save(self, path: FilePath, rows: int = ROWS) -> None:
        """Write the page atomically."""
        check_page_name(path)
        with pw.atomic_write(path) as scratch:
            scratch.write_text(self.html(rows), "utf-8", "backslashreplace")

    def chart(self, rows: int = ROWS) -> Diagram:
        """Describe the network, or its part that matters most, with posteriors beside priors."""
        case, variables = self.case, self.case.model.variables
        chosen = variables if len(variables) <= _MOST_BOXES else self._leading(rows)[:_MOST_BOXES]
        shown = [name for name in variables if name in chosen]
        known: dict[str, Any] = {"evidence": case.evidence, "likelihoods": case.likelihoods}
        diagram: Diagram = pw.plot(case.engine, variables=shown, priors=True, **known).diagram
        part = f"the {len(shown)} of {len(variables):,} variables that bear most on the answer"
        caption = [*diagram.caption, *[part] * (len(shown) < len(variables))]
        boxes, at = list(diagram.boxes), shown.index(self.target)
        boxes[at] = replace(boxes[at], tone="fault")
        legend: dict[Tone, str] = {**diagram.legend, "fault": "asked about"}
        return replace(diagram, boxes=boxes, caption=caption, legend=legend)

    def _repr_html_(self) -> str:
        return "".join(table.in_notebook() for table in [self._headline(), *self._tables(ROWS)])

    def _leading(self, rows: int) -> list[Name]:
        some = _MOST_BOXES // 4
        names = [self.target, *self.impacts.index[: 2 * some]]
        if self.next_tests is not None:
            names += list(self.next_tests.index[:some])
        if self.sensitivity:
            names += list(self.sensitivity.to_frame(self.share, self.scale, rows)["variable"])
        return list(dict.fromkeys([*names, *self.impacts.index]))

    def _headline(self) -> Table:
        found, given = self.impacts, ", ".join(self.case.described())
        note = f"Given {given}. Before these findings it was {percent(found.prior)}."
        title = f"P({found.answer}) = {percent(found.posterior)}"
        return Table(title, note if given else "Nothing is observed.")

    def _tables(self, rows: int) -> list[Table]:
        tables = [self.impacts.summary(rows)]
        if self.next_tests is not None:
            tables.append(self.next_tests.summary(rows))
        if self.explanations:
            tables.append(self.explanations.summary(len(self.explanations)))
        if self.sensitivity:
            tables.append(self.sensitivity.summary(rows, self.share, self.scale))
            tables += [] if self.goal is None else [_tuning(self.sensitivity, self.goal, rows)]
        return tables + [Table(f"No {what}", why) for what, why in self.refusals.items()]


def check_page_name(path: FilePath) -> None:
    """Refuse a name that promises another format, or may be that of a model."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise pw.FileFormatError(f"the report is an .html file, and {path} is not")


def _figure(content: Diagram | BarChart) -> str:
    """A picture shrinks to fit the page, but scrolls before its text gets too small to read."""
    picture = Picture(content)
    svg, inches = picture.render("svg").decode(), picture.figure.get_figwidth()
    start = f'<svg style="min-width:{_SMALLEST_SCALE * inches:.2f}in"'
    return f"<figure>{start}{svg.partition('<svg')[2]}</figure>"


def _tuning(result: Sensitivity, goal: float, rows: int) -> Table:
    changes = result.tune(goal)
    lines = [[f"{it.value:.6g}", f"{it.new:.6g}", it.entry] for it in changes[:rows].itertuples()]
    note = "Any one of these changes is enough." if lines else "No change of one number is enough."
    title = f"What would bring {result.answer} to {percent(goal)}"
    return Table(title, note, ["From", "To", "Entry"], lines, len(changes) - len(lines))


def _causes(case: Case, target: Name) -> list[Name]:
    above = with_ancestors([target, *case.given], case.model.parents)
    causes = [name for name in above if not case.is_observed(name)]
    if not case.model.noisy or len(causes) <= _MOST_NOISY_CAUSES:
        return causes
    after, before = case.marginals(causes), case.only([]).marginals(causes)
    causes.sort(key=lambda name: (name != target, -abs(after[name] - before[name]).max()))
    return causes[:_MOST_NOISY_CAUSES]


def explain(
    model: Any,
    target: Name,
    state: Name,
    evidence: Evidence = None,
    *,
    likelihoods: Likelihoods = None,
    candidates: Iterable[Name] | None = None,
    costs: Mapping[Any, float] | None = None,
    variables: Iterable[Name] | None = None,
    k: int = 5,
    share: float = 0.1,
    scale: Scale = "probability",
    goal: float | None = None,
) -> Diagnosis:
    """Ask all four questions about P(target = state | evidence), with their own options.

    In a Bayesian network, explanations are by default over the target and whatever is unobserved
    above it and the findings. Tests that nobody has made explain nothing. With noisy-MAX nodes,
    only the few that the findings move most are taken.
    """
    case, refusals = Case.of(model, evidence, likelihoods), dict[str, str]()
    engine, share = case.engine, positive_number(share, "the share")

    def attempt(what: str, ask: Callable[..., _Result], *arguments: Any) -> _Result | None:
        try:
            return ask(engine, *arguments, likelihoods=likelihoods)
        except (pw.TooLargeError, pw.UnsupportedError) as error:
            refusals[what] = str(error)
            return None

    weighed = impacts(engine, target, state, evidence, likelihoods=likelihoods)
    tests = attempt("next tests", next_tests, [target], evidence, candidates, costs)
    if tests is not None:
        tests.focus = target, case.model.states(target)[case.target_code(target, state)]
    if variables is None and case.model.kind == "bayesian":
        variables = _causes(case, target)
    best = attempt("explanations", explanations, evidence, k, variables)
    numbers = attempt("sensitivity", sensitivity, target, state, evidence)
    return Diagnosis(case, target, weighed, tests, numbers, best, refusals, share, scale, goal)
