"""The circuit engine against sparc-pc and SPFlow 1.1, on one thread and the same circuits.

Rows are distinct, so that merging equal rows plays no part. Each peer gets the type of array that
it is quickest with. SPFlow's own layers run in its default float32; we always use float64.
"""

import logging
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import getitem
from pathlib import Path

import numpy as np
import sparc
import torch
from sparc._graph import _omp_set_num_threads
from sparc.io.serializer import CircuitSerializer
from spflow.meta import Scope
from spflow.modules.leaves import Binomial, Categorical, Normal
from spflow.zoo.einet import Einet
from spflow.zoo.rat import RatSPN

import pgmweave as pw
from harness import Figure, Row, seconds
from pgmweave_circuit import Passes, circuit_size
from pgmweave_learn import learn_spn
from support.circuits import deep_chain, layered_circuit, random_cases, shared_ladder


def run(data: Path, quick: bool) -> Iterator[Row | Figure]:
    logging.getLogger("pgmweave").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    _omp_set_num_threads(1)
    for name, circuit in circuits(data, quick):
        yield from against_peers(f"{name}, {circuit.edge_count:,} edges", circuit)
    yield from against_dense_layers(quick)
    yield from two_threads("random region graph", layered_circuit(0, variables=32, channels=8))
    yield from compiled_networks(data, quick)
    yield from extreme_shapes(10_000 if quick else 100_000)


def circuits(data: Path, quick: bool) -> Iterator[tuple[str, pw.Circuit]]:
    learned = [("nltcs", "learnspn"), ("plants", "spn-bt"), ("dna", "spn-b")]
    for name, method in learned[: 1 if quick else None]:
        table = np.loadtxt(data / "density" / f"{name}.train.csv.gz", int, delimiter=",")
        yield f"{name} by {method}", learn_spn(table, method)
    yield "random tree", random_tree(40, partial(random_categorical, 4))
    yield "random Gaussian tree", random_tree(40, random_gaussian)
    if not quick:
        yield "random region graph", layered_circuit(0, variables=32, channels=8)
        yield "alarm, compiled", pw.convert(pw.load(data / "networks" / "alarm.bif.gz"), "circuit")


def random_categorical(states: int, variable: int, rng: np.random.Generator) -> pw.Categorical:
    return pw.Categorical(variable, rng.dirichlet(np.ones(states)))


def random_gaussian(variable: int, rng: np.random.Generator) -> pw.Gaussian:
    return pw.Gaussian(variable, rng.normal(), rng.uniform(0.5, 2))


def random_tree(variables: int, leaf: Callable) -> pw.Circuit:
    """Sums of three products that halve the scope, down to single leaves."""
    rng = np.random.default_rng(0)

    def node(scope):
        if len(scope) == 1:
            return leaf(int(scope[0]), rng)
        splits = (np.array_split(rng.permutation(scope), 2) for _ in range(3))
        return pw.Sum([pw.Product(map(node, split)) for split in splits], rng.dirichlet([1] * 3))

    return pw.Circuit(node(np.arange(variables)))


def to_sparc(circuit: pw.Circuit):
    nodes = {}
    for node in circuit.nodes:
        if isinstance(node, pw.Sum):
            made = sparc.SumNode([nodes[child] for child in node.children], list(node.weights))
        elif isinstance(node, pw.Product):
            made = sparc.ProductNode([nodes[child] for child in node.children])
        elif isinstance(node, pw.Gaussian):
            made = sparc.GaussianInputNode(circuit.index(node.variable), node.mean, node.std)
        elif isinstance(node, pw.Indicator):
            states = circuit.states(node.variable)
            position = circuit.index(node.variable)
            made = sparc.IndicatorInputNode(position, states.index(node.state), len(states))
        else:
            made = sparc.CategoricalInputNode(circuit.index(node.variable), node.probabilities)
        nodes[node] = made
    return made


def distinct_cases(engine: pw.Engine, rows: int) -> np.ndarray:
    cases = engine.compute_sample(pw.Findings(engine.model), 8 * rows, np.random.default_rng(0))
    return np.random.default_rng(0).permutation(np.unique(cases, axis=0))[:rows].copy()


def race(job: str, case: str, ours: Callable, peer: str, theirs: Callable, same=True) -> Row:
    gap = np.abs(np.ravel(ours()) - np.ravel(theirs())).max() if same else np.nan
    return Row(job, case, seconds(ours, 0.15), peer, seconds(theirs, 0.15), gap)


def sparc_log_evidence(compiled, circuit: pw.Circuit, evidence: dict, dtype: np.dtype) -> float:
    """sparc-pc takes only arrays, so its user has to look the states up."""
    cells = map(evidence.__getitem__, circuit.variables)
    if dtype.kind == "i":
        cells = map(getitem, circuit.state_codes, cells)
    return compiled.log_likelihood(np.fromiter(cells, dtype))


def spflow_logs(module: torch.nn.Module, cases: torch.Tensor) -> np.ndarray:
    with torch.no_grad():
        return module.log_likelihood(cases).numpy()


def spflow_mpe(module: torch.nn.Module, cases: np.ndarray) -> torch.Tensor:
    with torch.no_grad():
        return module.sample_with_evidence(torch.tensor(cases), is_mpe=True)


def against_peers(case: str, circuit: pw.Circuit) -> Iterator[Row]:
    engine, root, module = pw.engine(circuit), to_sparc(circuit), pw.convert(circuit, "spflow")
    compiled = root.compile()
    cases = distinct_cases(engine, 2048)
    gaps = np.where(np.random.default_rng(0).random(cases.shape) < 0.2, np.nan, cases)
    whole = cases.astype(np.int32) if circuit.cardinalities.all() else cases
    score = partial(engine.score_samples, n_jobs=1)
    for job, rows in [("Batch likelihood", whole), ("Batch likelihood with gaps", gaps)]:
        theirs = partial(compiled.log_likelihood, rows)
        yield race(f"{job}, against sparc-pc", case, partial(score, rows), "sparc-pc", theirs)
    theirs = partial(spflow_logs, module, torch.from_numpy(cases))
    yield race("Batch likelihood, against SPFlow", case, partial(score, cases), "SPFlow", theirs)

    evidence = {name: circuit.decode(at, cases[0, at]) for name, at in circuit.positions.items()}
    for job, ours, theirs in [
        (
            "One row as a dict",
            partial(engine.log_evidence, evidence),
            partial(sparc_log_evidence, compiled, circuit, evidence, whole.dtype),
        ),
        (
            "One row as an array",
            partial(score, whole[:1]),
            partial(compiled.log_likelihood, whole[0]),
        ),
        (
            "A new engine's first row",
            lambda: pw.engine(circuit).score_samples(whole[:1]),
            lambda: root.compile().log_likelihood(whole[0]),
        ),
    ]:
        yield race(f"{job}, against sparc-pc", case, ours, "sparc-pc", theirs)
    if circuit.cardinalities.all():
        counts = partial(Passes(circuit).statistics, cases)
        theirs = partial(compiled.mean_log_likelihood_and_grad, whole[:128])
        row = race("Gradients, for one row of a batch", case, counts, "sparc-pc", theirs, False)
        yield replace(row, ours=row.ours / len(cases), theirs=row.theirs / 128)
    fill = partial(engine.predict, gaps[:256], n_jobs=1)
    yield race(
        "MPE of 256 rows", case, fill, "SPFlow", partial(spflow_mpe, module, gaps[:256]), False
    )
    draw = partial(compiled.sample, 10_000, 0)
    yield race("10,000 samples", case, partial(engine.sample, 10_000), "sparc-pc", draw, False)
    yield from files(case, circuit, root)


def files(case: str, circuit: pw.Circuit, sparc_root) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "circuit.spn"), Path(folder, "circuit.json")
        save = partial(CircuitSerializer.save, sparc_root, theirs, indent=None)
        yield race("Saving", case, partial(pw.save, circuit, ours), "sparc-pc", save, False)
        load = partial(CircuitSerializer.load, theirs)
        yield race("Loading", case, partial(pw.load, ours), "sparc-pc", load, False)


def dense_modules(quick: bool) -> Iterator[tuple[str, torch.nn.Module]]:
    torch.manual_seed(0)

    def leaves(family, variables, channels, repetitions, **options):
        scope = Scope(list(range(variables)))
        return [family(scope, out_channels=channels, num_repetitions=repetitions, **options)]

    yield "Einet, 8 channels", Einet(leaves(Normal, 64, 8, 4), 1, 8, 8, 4, 4, "einsum")
    yield "RatSPN, 8 channels", RatSPN(leaves(Normal, 64, 8, 4), 1, 8, 4, 3, outer_product=True)
    if quick:
        return
    yield "Einet, 32 channels", Einet(leaves(Normal, 64, 32, 2), 1, 32, 32, 3, 2, "einsum")
    yield "Einet, 64 channels", Einet(leaves(Normal, 64, 64, 1), 1, 64, 64, 3, 1, "einsum")
    yield "Einet, linsum", Einet(leaves(Normal, 256, 16, 4), 1, 16, 16, 5, 4, "linsum")
    pixels = leaves(Binomial, 784, 10, 2, total_count=torch.tensor(255))
    yield "Einet, binomial pixels", Einet(pixels, 1, 10, 10, 3, 2, "einsum")
    yield "RatSPN, categorical", RatSPN(leaves(Categorical, 100, 16, 4, K=4), 1, 16, 4, 3)


def against_dense_layers(quick: bool) -> Iterator[Row]:
    for name, module in dense_modules(quick):
        engine = pw.engine(module)
        case, cases = f"{name}, {engine.model.edge_count:,} edges", distinct_cases(engine, 512)
        for job, rows in [("SPFlow's dense layers", cases), ("Dense layers, one row", cases[:1])]:
            theirs = partial(spflow_logs, module, torch.tensor(rows, dtype=torch.float32))
            yield race(job, case, partial(engine.score_samples, rows, n_jobs=1), "SPFlow", theirs)


def two_threads(case: str, circuit: pw.Circuit) -> Iterator[Row]:
    engine, cases = pw.engine(circuit), random_cases(circuit, 50_000)
    for query in (engine.score_samples, engine.predict_proba):
        two, one = (partial(query, cases, n_jobs=jobs) for jobs in (2, 1))
        yield race("A second thread", f"{query.__name__}, {case}", two, "one thread", one)


def milliseconds(call: Callable) -> str:
    call()
    return f"{1e3 * seconds(call, 0.1):,.2f}"


def compiled_networks(data: Path, quick: bool) -> Iterator[Figure]:
    for name in ["alarm", "insurance", "hailfinder", "pigs", "water"][: 2 if quick else None]:
        network = pw.load(data / "networks" / f"{name}.bif.gz")
        circuit = pw.convert(network, "circuit")
        engine, reference = pw.engine(circuit), pw.engine(network)
        evidence = reference.sample(1).iloc[0, ::5].to_dict()
        ours, theirs = engine.marginals(evidence), reference.marginals(evidence)
        cells = {
            "Network": name,
            "Estimated edges": f"{circuit_size(network).edges:,}",
            "Edges": f"{circuit.edge_count:,}",
            "Compile, ms": milliseconds(partial(pw.convert, network, "circuit")),
            "Marginals, ms": milliseconds(partial(engine.marginals, evidence)),
            "Largest gap": f"{max(np.abs(ours[it] - theirs[it]).max() for it in ours):.0e}",
        }
        yield Figure("Networks compiled to circuits", cells)


def extreme_shapes(depth: int) -> Iterator[Figure]:
    for name, circuit in [("chain", deep_chain(depth)), ("ladder", shared_ladder(depth // 2))]:
        engine, cases = pw.engine(circuit), random_cases(circuit, 16)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "circuit.spn")
            calls = {
                "Engine": partial(pw.engine, circuit),
                "16 rows": partial(engine.score_samples, cases, n_jobs=1),
                "Marginals": engine.marginals,
                "MPE": engine.map,
                "Save": partial(pw.save, circuit, path),
                "Load": partial(pw.load, path),
            }
            cells = {f"{job}, ms": milliseconds(call) for job, call in calls.items()}
        yield Figure(f"Circuits {depth:,} deep", {"Shape": name, **cells})
