"""`pgmweave kb`."""

from collections.abc import Iterable
from pathlib import Path

import click

import pgmweave as pw
from pgmweave.cli import (
    chosen_engine,
    engine_option,
    evidence_option,
    force_option,
    more_evidence_argument,
    parse_evidence,
)
from pgmweave_kb.files.structure_files import load_structure
from pgmweave_kb.files.template import write_template
from pgmweave_kb.generator import KnowledgeNetwork, generate
from pgmweave_kb.knowledge.layout import Rules
from pgmweave_kb.knowledge.statements import RULES, Kind

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)

_structure = click.argument("structure", type=_INPUT)
_knowledge = click.argument("knowledge", type=_INPUT)
_rule = click.option(
    "--rule",
    multiple=True,
    metavar="[CLASS=]RULE",
    help=f"One of {', '.join(RULES)}, for all classes or for one; repeatable.",
)
_states = click.option(
    "--states", multiple=True, metavar="CLASS=A,B", help="A class's states; repeatable."
)
_direction = click.option(
    "--direction",
    type=click.Choice([Kind.CHILD_GIVEN_PARENT.value, Kind.PARENT_GIVEN_CHILD.value]),
    default=Kind.CHILD_GIVEN_PARENT.value,
    show_default=True,
    help="Which way conditionals are stated.",
)
_new_knowledge = click.option(
    "--output", "-o", type=_OUTPUT, required=True, help="A .csv, .xlsx, .yaml or .json file."
)
_max_memory = click.option("--max-memory", metavar="SIZE", help="A limit such as 2GiB.")


@click.group()
def kb() -> None:
    """Build a network from a knowledge base.

    STRUCTURE lists each node's class and parents. KNOWLEDGE holds a prior per class and a
    conditional per pair of classes. Either may be a .csv, .xlsx, .yaml or .json file.
    """


@kb.command()
@_structure
@_new_knowledge
@_states
@_rule
@_direction
@click.option("--knowledge", type=_INPUT, help="A knowledge base to copy, adding what it lacks.")
@force_option
def template(
    structure: Path,
    output: Path,
    states: tuple[str, ...],
    rule: tuple[str, ...],
    direction: str,
    knowledge: Path | None,
    force: bool,
) -> None:
    """Write the blank knowledge base that a structure needs."""
    _check_new(output, force)
    graph = load_structure(structure)
    blanks = write_template(
        graph,
        output,
        states=_parse_states(states),
        rule=_parse_rules(rule),
        direction=direction,
        knowledge=knowledge,
    )
    click.echo(f"Wrote {output}: {blanks} table{'s' * (blanks != 1)} to fill in.")


@kb.command()
@_structure
@_knowledge
@click.option("--output", "-o", type=_OUTPUT, help="The model file; without it, only report.")
@_rule
@click.option(
    "--top", type=click.IntRange(1), default=5, show_default=True, help="Lines in each list."
)
@_max_memory
def build(
    structure: Path,
    knowledge: Path,
    output: Path | None,
    rule: tuple[str, ...],
    top: int,
    max_memory: str | None,
) -> None:
    """Write every CPT, save the network and print the report."""
    if output and output.exists() and any(map(output.samefile, (structure, knowledge))):
        raise pw.QueryError(f"{output} is one of the inputs; choose another output")
    network = _network(structure, knowledge, rule, max_memory)
    if output:
        pw.save(network, output)
    size = f"{len(network.variables):,} nodes, {len(network.parameters):,} probabilities"
    click.echo(f"Wrote {output}: {size}." if output else f"Built {size}; -o saves them.")
    click.echo(network.report.text(top))


@kb.command()
@_structure
@_knowledge
@click.argument("name", metavar="CLASS")
@click.argument("state")
@more_evidence_argument
@evidence_option
@engine_option
@_rule
@click.option("--top", type=click.IntRange(1), help="List only so many nodes.")
@_max_memory
def rank(
    structure: Path,
    knowledge: Path,
    name: str,
    state: str,
    more_evidence: tuple[str, ...],
    evidence: tuple[str, ...],
    engine_name: str | None,
    rule: tuple[str, ...],
    top: int | None,
    max_memory: str | None,
) -> None:
    """List the nodes of CLASS by their posterior probability of STATE."""
    network = _network(structure, knowledge, rule, max_memory)
    seen = parse_evidence(network, [*evidence, *more_evidence])
    ranking = network.rank(
        name, state, seen, engine=chosen_engine(network, engine_name, max_memory)
    )
    for node, posterior in ranking.iloc[:top].items():
        click.echo(f"{posterior:<#10.4g} {node}")
    for line in network.report.concessions():
        click.echo(line, err=True)


@kb.command()
@_structure
@click.argument("data", type=_INPUT)
@_new_knowledge
@_states
@_direction
@click.option("--pseudocount", default=1.0, show_default=True, help="Added to every count.")
@force_option
def estimate(
    structure: Path,
    data: Path,
    output: Path,
    states: tuple[str, ...],
    direction: str,
    pseudocount: float,
    force: bool,
) -> None:
    """Estimate a knowledge base from a table of cases, pooling the nodes of each class."""
    from pgmweave_kb.estimation import estimate_knowledge

    _check_new(output, force)
    knowledge = estimate_knowledge(
        load_structure(structure),
        data,
        states=_parse_states(states),
        direction=direction,
        pseudocount=pseudocount,
    )
    knowledge.save(output)
    click.echo(f"Wrote {output}: {len(knowledge.states)} classes, {len(knowledge.tables)} tables.")


def _network(
    structure: Path, knowledge: Path, rules: Iterable[str], max_memory: str | None
) -> KnowledgeNetwork:
    graph = load_structure(structure)
    return generate(graph, knowledge=knowledge, rule=_parse_rules(rules), max_memory=max_memory)


def _check_new(output: Path, force: bool) -> None:
    if output.exists() and not force:
        raise pw.QueryError(f"{output} exists, and may hold someone's answers; --force replaces it")


def _parse_rules(texts: Iterable[str]) -> Rules:
    parts = (text.rpartition("=") for text in texts)
    return {name if sign else None: rule for name, sign, rule in parts}


def _parse_states(texts: Iterable[str]) -> dict[str, list[str]]:
    states = {}
    for text in texts:
        name, sign, names = text.partition("=")
        if not sign:
            raise pw.QueryError(f"--states is written CLASS=A,B, not {text!r}")
        states[name.strip()] = [state.strip() for state in names.split(",") if state.strip()]
    return states
