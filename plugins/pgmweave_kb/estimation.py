"""Estimating a knowledge base from cases, pooling the nodes of each class."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.batch import encode_cases
from pgmweave.tables import (
    Spellings,
    as_pandas,
    fold,
    naming,
    number_or_none,
    read_table,
    without_gaps,
)
from pgmweave.toolkit import FilePath, Floats, Name
from pgmweave_kb.files.knowledge_base import KnowledgeBase
from pgmweave_kb.knowledge.distributions import conditional
from pgmweave_kb.knowledge.layout import Layout, class_states, node_classes
from pgmweave_kb.knowledge.problems import Problems
from pgmweave_kb.knowledge.statements import Kind, Statement, direction_named

# More distinct cells than this are measurements or identifiers, not states.
_MOST_INFERRED_STATES = 100
_BLOCK_CELLS = 1 << 22


def estimate_knowledge(
    graph: Any,
    data: pd.DataFrame | FilePath,
    *,
    classes: Mapping[Any, Name] | None = None,
    states: Mapping[Any, Iterable[Name]] | None = None,
    direction: str = "child-given-parent",
    pseudocount: float = 1.0,
) -> KnowledgeBase:
    """Count each class's states over all its nodes, and each pair's over all its edges.

    Args:
        data: Cases, with a column per node. An edge counts wherever both its ends are observed.
            Columns that name no node are ignored.
        states: Each class's states; by default those of its nodes, or else those in the data.
        direction: Which conditionals to estimate: "child-given-parent" or "parent-given-child".
        pseudocount: Added to every count.

    Raises:
        ModelError: Listing the classes and pairs that the data never shows.
    """
    if isinstance(data, str | os.PathLike):
        structure = pw.convert(graph, "structure")
        frame = read_table(data, structure.parents)
        with naming(data):
            options: dict[str, Any] = {"direction": direction, "pseudocount": pseudocount}
            return estimate_knowledge(structure, frame, classes=classes, states=states, **options)
    if not isinstance(data := as_pandas(data), pd.DataFrame):
        raise pw.QueryError(f"data must be a DataFrame or a path, not {type(data).__name__}")
    if not isinstance(pseudocount, Real) or not 0 <= pseudocount < math.inf:
        raise pw.QueryError(f"the pseudocount must be a finite number from 0, not {pseudocount!r}")
    structure, kind = pw.convert(graph, "structure"), direction_named(direction)
    frame = _node_columns(data, structure)
    named = _all_states(structure, node_classes(structure, classes), states, frame)
    layout = Layout(structure, named, classes, structure.cpts)
    problems, estimates = Problems(), {}
    for statement, counts in _counts(layout, frame, kind).items():
        if not counts.any():
            problems.add(f"the data has no case for {statement}")
        elif not (counts + pseudocount).any(-1).all():
            problems.add(f"the data has no case for a row of {statement}; raise the pseudocount")
        estimates[statement] = conditional(counts + pseudocount)
    problems.check("{} tables cannot be estimated", complete=True)
    return KnowledgeBase.from_tables(named, estimates)


def _node_columns(data: pd.DataFrame, structure: pw.Structure) -> pd.DataFrame:
    spellings = Spellings(structure.parents)
    found = spellings.find_all(list(data.columns))
    nodes = {
        at: spellings.names[position] for at, position in enumerate(found) if position is not None
    }
    if not nodes:
        raise pw.QueryError(f"no column of the data names a node: {list(data.columns)!r:.200}")
    if len(set(nodes.values())) < len(nodes):
        raise pw.QueryError("two columns of the data name the same node")
    return data.iloc[:, list(nodes)].set_axis(pd.Index(nodes.values(), tupleize_cols=False), axis=1)


def _all_states(
    structure: pw.Structure,
    classes: Mapping[Name, Name],
    states: Mapping[Any, Iterable[Name]] | None,
    frame: pd.DataFrame,
) -> dict[Name, tuple[Name, ...]]:
    named = class_states(structure, classes, states, {})
    seen: dict[str, dict[Name, None]] = {fold(name): {} for name in named if not named[name]}
    for node, cells in frame.items():
        if node in classes and fold(classes[node]) in seen:
            seen[fold(classes[node])].update(dict.fromkeys(cells.dropna().unique().tolist()))
    return {name: names or _inferred(name, seen[fold(name)]) for name, names in named.items()}


def _inferred(name: Name, cells: Collection[Any]) -> tuple[Name, ...]:
    """Return the states that a class's cells hold: numbers in order, then words in order."""
    numbers: dict[float, Name] = {}
    words = []
    for cell in sorted(without_gaps(cells), key=lambda cell: len(str(cell))):
        if (number := number_or_none(cell)) is not None:
            # pandas makes floats of whole numbers in a column that has gaps.
            is_whole = isinstance(cell, float) and cell.is_integer()
            numbers.setdefault(number, int(number) if is_whole else cell)
        else:
            words.append(cell)
    states = (*map(numbers.get, sorted(numbers)), *sorted(words, key=fold))
    if not 0 < len(states) <= _MOST_INFERRED_STATES:
        raise pw.ModelError(
            f"the data has {len(states):,} values for the class {name!r}; name its states"
        )
    if len(set(map(fold, words))) < len(words):
        raise pw.ModelError(
            f"the data spells states of the class {name!r} in several ways ({words}); name them"
        )
    return states


def _counts(layout: Layout, frame: pd.DataFrame, kind: Kind) -> dict[Statement, Floats]:
    """Return each table's counts. A node with a CPT of its own is no sample of its class."""
    nodes = [node for group in layout.groups.values() for node in group]
    sizes = {node: len(states) for node, states in layout.states.items()}
    singles = {node: np.zeros(sizes[node] + 1) for node in nodes}
    pairs = {
        (parent, node): np.zeros((sizes[parent] + 1) * (sizes[node] + 1))
        for node in nodes
        for parent in layout.parents[node]
    }
    model = pw.Model("bayesian", layout.states)
    rows = max(_BLOCK_CELLS // len(sizes), 4096)
    for start in range(0, len(frame), rows):
        cases = encode_cases(model, frame.iloc[start : start + rows])
        # A gap is counted as a state before all others, and dropped afterwards.
        codes = dict(zip(sizes, np.fmax(cases.T + 1, 0).astype(np.intp), strict=True))
        for node, counts in singles.items():
            counts += np.bincount(codes[node], minlength=len(counts))
        for (parent, node), counts in pairs.items():
            both = codes[parent] * (sizes[node] + 1) + codes[node]
            counts += np.bincount(both, minlength=len(counts))
    pooled: dict[Statement, Any] = defaultdict(float)
    for node, counts in singles.items():
        pooled[Statement(Kind.PRIOR, layout.classes[node])] += layout.in_class_order(
            counts[1:], (node,)
        )
    for edge, counts in pairs.items():
        table = layout.in_class_order(counts.reshape(sizes[edge[0]] + 1, -1)[1:, 1:], edge)
        statement = Statement.of_edge(kind, *map(layout.classes.__getitem__, edge))
        pooled[statement] += table.T if kind is Kind.PARENT_GIVEN_CHILD else table
    return pooled
