import itertools
import math
import tracemalloc

import pytest

import pgmweave as pw
from pgmweave.jit.kernels import Kernel
from pgmweave_anytime.buckets import lattice, messages
from pgmweave_anytime.chains import forward, gibbs, particles
from pgmweave_anytime.engine import warm_up
from support import anytime as models
from support.anytime import approximate
from support.networks import asia


def pigeons(count):
    """So many variables must all differ, and there is one state too few."""
    return models.colouring(list(itertools.combinations(range(count), 2)), count - 1)


def test_bounds_tighten_with_memory_until_they_meet():
    model, gaps = models.spin_glass(9, 2), []
    truth = pw.engine(model).log_evidence()
    for memory in ("8KiB", "64KiB", "4MiB"):
        lower, upper = approximate(model, max_memory=memory).log_evidence_bounds()
        assert lower <= truth <= upper
        gaps.append(upper - lower)
    assert gaps[0] > gaps[1] > 1e-6 > gaps[2]


def test_bounds_tighten_with_time():
    model = models.spin_glass(16, 2)
    (low, high), (lower, upper) = (
        approximate(model, looks, max_memory="256KiB").log_evidence_bounds() for looks in (3, 100)
    )
    assert low < lower < upper < high


def test_likelihoods_on_observed_variables_count():
    case = {"xray": "yes"}, {"xray": [3, 1], "dysp": [4, 1]}
    engine, exact = approximate(asia(), 50), pw.engine(asia())
    assert engine.log_evidence_bounds(*case) == pytest.approx([exact.log_evidence(*case)] * 2)
    for variables in (None, ["dysp", "tub"]):
        found, truth = (each.map(case[0], variables, case[1]) for each in (engine, exact))
        assert (found.log_score, found.probability) == pytest.approx(
            (truth.log_score, truth.probability)
        )


def test_impossibility_is_reported_when_it_is_proven():
    engine = approximate(pigeons(5), 100)
    assert engine.log_evidence() == -math.inf
    assert engine.log_evidence_bounds() == (-math.inf, -math.inf)
    for query in (engine.marginals, engine.map):
        with pytest.raises(pw.ImpossibleEvidenceError):
            query()


def test_and_not_before():
    engine = approximate(pigeons(12), 30, max_memory="16KiB")
    lower, upper = engine.log_evidence_bounds()
    assert lower == -math.inf < upper
    for query in (engine.marginals, engine.map, engine.log_evidence):
        with pytest.raises(pw.TooLargeError, match=r"no state that is consistent .* in time"):
            query()


@pytest.mark.parametrize("query", ["marginals", "log_evidence", "map"])
def test_memory_stays_within_the_limit(query):
    engine = approximate(models.spin_glass(18, 2), 60, max_memory="4MiB")
    approximate(asia(), 5).marginals()
    tracemalloc.start()
    getattr(engine, query)()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 2 << 20 < peak < 4 << 20


def test_warming_up_leaves_no_kernel_to_compile_within_the_budget(monkeypatch):
    kernels = {
        each
        for module in (lattice, messages, forward, gibbs, particles)
        for each in vars(module).values()
        if isinstance(each, Kernel)
    }
    called, call = set(), Kernel.__call__
    monkeypatch.setattr(Kernel, "__call__", lambda it, *given: called.add(it) or call(it, *given))
    warm_up.__wrapped__()
    assert kernels <= called
