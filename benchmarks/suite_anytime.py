"""Error against time beside pyAgrum, marginals of wide problems, and the MPE beside toulbar2."""

import math
import time

import numpy as np
import pyagrum

import pgmweave as pw
from harness import Figure, Row
from peers import agrum_network
from support.anytime import diagnosis, gaps_and_errors, layered

PEERS = ("WeightedSampling", "ImportanceSampling", "GibbsSampling", "LoopyBeliefPropagation")


def run(data, quick):
    pw.engine(
        pw.Network({0: (0, 1)}, cpts={0: (0.5, 0.5)}), "anytime", try_exact=False, seconds=0.01
    ).marginals()
    for name in ("hepar2", "andes") if quick else ("alarm", "hepar2", "andes"):
        for seconds in (0.2, 1) if quick else (0.2, 1, 5):
            yield beside_pyagrum(name, pw.load(data / "networks" / f"{name}.bif.gz"), seconds)
    yield beside_pyagrum("random, with zeros", layered(90, 2, zeros=0.3), 1)
    problems = [*sorted(data.glob("uai/*.uai")), *sorted(data.glob("uai/wide/*.gz"))]
    for path in problems[-5::2] if quick else problems:
        for try_exact in (False,) if quick else (True, False):
            yield published(path, try_exact)
    yield from diagnoses([(20, 50)] if quick else [(20, 0), (20, 50), (20, 200), (60, 200)])
    for path in sorted(data.glob("uai/map/*.gz"))[:: 3 if quick else 1]:
        yield beside_toulbar2(path, 3 if quick else 20)


def beside_pyagrum(name, network, seconds):
    """A fifth of the leaves are observed. The exact engine is ruled out, and memory is short."""
    exact, inner = pw.engine(network), {at for scope in network.scopes for at in scope[:-1]}
    case = exact.sample(1, seed=0).iloc[0]
    leaves = [name for at, name in enumerate(network.variables) if at not in inner]
    evidence = {name: case[name] for name in leaves[::5]}
    truth, model = exact.marginals(evidence), agrum_network(network)

    def error(posterior):
        return float(np.mean([np.abs(posterior(name) - truth[name]).max() for name in truth]))

    def of_peer(algorithm):
        peer = getattr(pyagrum, algorithm)(model)
        peer.setEvidence({network.index(it): network.encode(it, x) for it, x in evidence.items()})
        peer.setEpsilon(1e-12)
        peer.setMinEpsilonRate(0)
        peer.setMaxIter(10**9)
        peer.setMaxTime(seconds)
        peer.makeInference()
        found = error(lambda name: peer.posterior(network.index(name)).toarray())
        return found if math.isfinite(found) else math.inf, algorithm

    engine = pw.engine(network, "anytime", seconds=seconds, max_memory="8MiB", try_exact=False)
    ours, (theirs, peer) = error(engine.marginals(evidence).get), min(map(of_peer, PEERS))
    job = "Mean largest error at equal time, beside pyAgrum's best approximation"
    return Row(job, f"{name}, {seconds} s", 1e6 * ours, peer, 1e6 * theirs, unit="millionths")


def uai(path):
    network, stem = pw.load(path), str(path).removesuffix(".gz")
    with open(f"{stem}.evid") as file:
        codes = list(map(int, file.read().split()))[1:]
    pairs = zip(codes[::2], codes[1::2], strict=True)
    return network, {network.variables[at]: network.decode(at, code) for at, code in pairs}, stem


def measured(engine, truth, *question):
    start = time.perf_counter()
    found = engine.marginals(*question)
    cells = {"Seconds": f"{time.perf_counter() - start:.1f}", "Exact": found.exact}
    gaps, errors = gaps_and_errors(found, truth or found)
    cells["Mean stated error"] = f"{errors.mean():.4f}"
    if truth:
        # Published answers have about six digits.
        cells |= {"Mean error": f"{gaps.mean():.4f}", "Largest": f"{gaps.max():.4f}"}
        cells["Covered"] = f"{(gaps <= errors + 1e-5).mean():.1%}"
    return cells


def published(path, try_exact):
    network, evidence, stem = uai(path)
    with open(f"{stem}.MAR") as file:
        numbers = iter(map(float, file.read().split()[2:]))
    truth = {name: [next(numbers) for _ in range(int(next(numbers)))] for name in network.variables}
    engine = pw.engine(network, "anytime", seconds=5, max_memory="8MiB", try_exact=try_exact)
    job = "Marginals in 5 s and 8 MiB" + ("" if try_exact else ", with the exact engine ruled out")
    return Figure(job, {"Input": path.name.split(".")[0], **measured(engine, truth, evidence)})


def diagnoses(cases):
    network = diagnosis(300, 1500, 10, 60)
    diseases = network.variables[:300]
    engine = pw.engine(network, "anytime", seconds=10, max_memory="8MiB", try_exact=False)
    for positive, negative in cases:
        evidence = {f"f{at}": "yes" if at < positive else "no" for at in range(positive + negative)}
        truth = pw.engine(network).marginals(evidence, diseases) if positive <= 20 else None
        cells = {"Findings": f"{positive} positive, {negative} negative"}
        job = "300 diseases in 10 s and 8 MiB, with the exact engine ruled out"
        yield Figure(job, cells | measured(engine, truth, evidence, diseases))


def beside_toulbar2(path, seconds):
    network, evidence, _ = uai(path)
    cells = {"Input": path.name.split(".")[0]}
    for name in ("anytime", "toulbar2"):
        start = time.perf_counter()
        best = pw.engine(network, name, seconds=seconds).map(evidence)
        proof = "proven" if best.exact else f"at most {best.upper_bound:.1f}"
        cells[name] = f"{best.log_score:.4f}, {proof}, {time.perf_counter() - start:.1f} s"
    return Figure(f"The MPE's log score in {seconds} s", cells)
