"""The validators against classic SPFlow's `is_valid` and pgmpy's `check_model`; conversions.

Classic SPFlow is installed into a temporary folder, as it is for the tests.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from spflow.meta import Scope
from spflow.modules.leaves import Normal
from spflow.zoo.einet import Einet
from spflow.zoo.rat import RatSPN

import pgmweave as pw
from harness import Figure, Row, seconds
from support.circuits import layered_circuit, random_cases, shared_ladder
from support.spflow import install_classic, log_likelihoods


def run(data: Path, quick: bool) -> Iterator[Row | Figure]:
    with tempfile.TemporaryDirectory() as folder:
        install_classic(folder)
        sys.path.append(folder)
        yield from against_is_valid(quick)
    yield from scaling(quick)
    yield from against_check_model(data, quick)
    yield from conversions(quick)


def tree_circuit(variables: int, depth: int) -> pw.Circuit:
    """A circuit without sharing, of LearnSPN's shape: sums of two products that halve the scope."""
    rng, builder = np.random.default_rng(0), pw.CircuitBuilder()
    scopes = np.arange(variables)
    for _ in range(depth):
        twins = rng.permuted(np.stack([scopes, scopes], axis=-2), axis=-1)
        scopes = twins.reshape(*twins.shape[:-1], 2, -1)
    tables = rng.dirichlet([1, 1], scopes.shape)
    nodes = builder.products(builder.leaves(pw.Categorical, scopes, tables))
    for _ in range(depth):
        products = builder.products(nodes)
        nodes = builder.sums(products, rng.dirichlet([1, 1], products.shape[:-1]))
    return builder.build(dict.fromkeys(range(variables), range(2)))


def against_is_valid(quick: bool) -> Iterator[Row]:
    from spn.algorithms.Validity import is_valid

    circuits = {"tree": tree_circuit(32, 4)}
    if not quick:
        circuits["larger tree"] = tree_circuit(640, 7)
        circuits["dense layers"] = layered_circuit(0, variables=400, channels=15)
    for name, circuit in circuits.items():
        root = pw.convert(circuit, "spflow-classic")
        case = f"{name}, {circuit.node_count:,} nodes, {circuit.edge_count:,} edges"
        verdict, theirs = is_valid(root)[0], seconds(partial(is_valid, root), budget=2)
        for job, model in [("a circuit", circuit), ("classic nodes, with conversion", root)]:
            gap = float(pw.validate(model).ok != verdict)
            ours = seconds(partial(pw.validate, model), budget=1)
            yield Row(f"Veri-SPN on {job}", case, ours, "is_valid", theirs, gap)
        ours = seconds(partial(pw.convert, circuit, "spflow-classic"))
        yield Row("To classic SPFlow", case, ours)


def with_stray_leaf(circuit: pw.Circuit) -> pw.Circuit:
    """The circuit, with its first leaf moved to another variable."""
    names = ["kinds", "child_starts", "children", "weights", "parameter_starts", "parameters"]
    variables = circuit.leaf_variables.copy()
    variables[0] = (variables[0] + 1) % len(circuit.variables)
    return pw.Circuit.from_arrays(
        dict(zip(circuit.variables, circuit.state_names, strict=True)),
        leaf_variables=variables,
        **{name: getattr(circuit, name) for name in names},
    )


def scaling(quick: bool) -> Iterator[Figure]:
    shapes = [
        *(("dense layers", partial(layered_circuit, 0, n, 16)) for n in (24, 220, 2200)),
        *(("tree", partial(tree_circuit, n, 7)) for n in (384, 7680, 78080)),
        ("chain with sharing", partial(shared_ladder, 50_000)),
    ]
    for name, build in shapes[:2] if quick else shapes:
        circuit = build()
        cells = {"Circuit": name, "Variables": f"{len(circuit.variables):,}"}
        cells["Edges"] = f"{circuit.edge_count:,}"
        for title, model, ok in [
            ("Sound", circuit, True),
            ("With one stray leaf", with_stray_leaf(circuit), False),
        ]:
            if pw.validate(model).ok != ok:
                raise AssertionError(f"wrong verdict on {name}: {title}")
            each = seconds(partial(pw.validate, model)) / circuit.edge_count
            cells[title] = f"{each * 1e9:.1f} ns"
        yield Figure("Veri-SPN, time per edge", cells)


def against_check_model(data: Path, quick: bool) -> Iterator[Row]:
    for name in ["asia", "alarm"] if quick else ["asia", "alarm", "pigs", "munin"]:
        model = pw.convert(pw.load(data / "networks" / f"{name}.bif.gz"), "pgmpy")
        gap = float(pw.validate(model).ok != model.check_model())
        ours, theirs = seconds(partial(pw.validate, model)), seconds(model.check_model)
        yield Row("Checking a pgmpy model", name, ours, "check_model", theirs, gap)


def conversions(quick: bool) -> Iterator[Row]:
    """The gap is between the log-likelihoods of the original and of the converted model."""
    torch.manual_seed(0)
    np.random.seed(0)
    for columns, depth in [(16, 2)] if quick else [(16, 2), (256, 5)]:
        leaves = [Normal(Scope(list(range(columns))), out_channels=10, num_repetitions=5)]
        for module in (Einet(leaves, 1, 10, 10, depth, 5), RatSPN(leaves, 1, 10, 5, depth)):
            circuit = pw.convert(module.double(), "circuit")
            rows = random_cases(circuit, 20)
            expected = log_likelihoods(module, rows)
            case = f"{type(module).__name__}, {circuit.edge_count:,} edges"
            gap = np.abs(pw.engine(circuit).score_samples(rows) - expected).max()
            ours = seconds(partial(pw.convert, module, "circuit"))
            yield Row("From SPFlow 1.1", case, ours, gap=gap)
            gap = np.abs(log_likelihoods(pw.convert(circuit, "spflow"), rows) - expected).max()
            yield Row(
                "To SPFlow 1.1", case, seconds(partial(pw.convert, circuit, "spflow")), gap=gap
            )
