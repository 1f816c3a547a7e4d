"""With nothing in the cache, small queries run on the same kernels, interpreted."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import pgmweave as pw
from pgmweave.testing import random_network
from support import shapes
from support.networks import random_evidence

TESTS = Path(__file__).parents[2]


def answers():
    models = [random_network(seed, 8, markov=seed % 3 == 0) for seed in range(12)]
    found = []
    for seed, model in enumerate([*models, shapes.chain(3, 20), shapes.grid(3, 6)]):
        engine = pw.engine(model, strategy=("auto", "per-query")[seed % 2])
        evidence, asked = random_evidence(model, seed, 0.2), model.variables[:2]
        rare = {model.variables[-1]: np.geomspace(1e-250, 1, model.cardinalities[-1])}
        found.append([max(engine.log_evidence(evidence, rare), -1e9)])
        if found[-1] > [-1e9]:
            found += [*engine.marginals(evidence, None, rare).values()]
            found += [engine.joint(asked, evidence).values.ravel()]
            for best in (engine.map(evidence), engine.map(evidence, asked)):
                found.append([model.encode(*item) for item in best.items()])
            rng, findings = np.random.default_rng(0), pw.Findings(model, evidence)
            found.append(engine.compute_sample(findings, 5, rng).ravel())
            found.append(engine.plan().backward(evidence).derivatives)
    engine = pw.engine(pw.load(TESTS.parent / "examples" / "asia.bif"))
    cases = engine.sample(12, seed=0)[["smoke", "xray", "dysp"]]
    found += [engine.score_samples(cases), engine.predict_proba(cases).to_numpy().ravel()]
    found.append((engine.predict(cases) == "yes").to_numpy().ravel())
    return np.concatenate(found).tolist()


def in_a_new_process(code, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(TESTS)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return json.loads(done.stdout)


def test_interpreted_answers_are_the_compiled_ones(tmp_path):
    code = """
import json, sys
from pgmweave.jit import interpreter
from core.jit.test_interpreter import answers

interpreter._BUDGET.seconds = 1e9
print(json.dumps([answers(), "numba" in sys.modules]))
"""
    found, used_numba = in_a_new_process(code, tmp_path)
    assert not used_numba
    np.testing.assert_allclose(found, answers(), rtol=1e-12, atol=1e-300)


def test_a_job_that_is_too_slow_begins_again_compiled(tmp_path):
    code = """
import json
import numpy as np
from pgmweave.jit import inline, interpreted_at_first, interpreter, kernel

@inline
def one():
    return 1

@kernel
def count(totals, steps):
    for _ in range(steps):
        totals[0] += one()

attempts = []

@interpreted_at_first
def job(steps):
    attempts.append(steps)
    count(totals := np.zeros(1, int), steps)
    return int(totals[0])

interpreter._BUDGET.seconds = 0.5
print(json.dumps([job(10), job(10**10), attempts]))
"""
    assert in_a_new_process(code, tmp_path) == [10, 10**10, [10, 10**10, 10**10]]


def test_a_small_command_loads_no_numba_though_its_kernels_are_stored():
    pw.engine(pw.load(asia := TESTS.parent / "examples" / "asia.bif")).marginals({"xray": "yes"})
    code = f"""
import sys
from pgmweave.cli import main
from pgmweave.jit import interpreter

interpreter._SECONDS_BEFORE_LOADING = 60
main(["query", {str(asia)!r}, "--evidence", "xray=yes"], standalone_mode=False)
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
