import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave import plugin
from pgmweave.checking.enumeration import Enumeration
from pgmweave.testing import random_network
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chains.annealing import Annealer
from pgmweave_anytime.estimates import Pool
from pgmweave_anytime.problem import reduced
from pgmweave_anytime.queries.survey import Survey
from support import anytime as models
from support.anytime import approximate, gaps_and_errors
from support.networks import asia, random_evidence

CLIQUE = list(itertools.combinations(range(14), 2))
RARE = {f"f{at}": "yes" if at < 8 else "no" for at in range(14)}


@pytest.mark.parametrize(
    ("model", "evidence"),
    [
        (models.spin_glass(8, 4), {}),
        (models.two_modes(models.grid_edges(8)), {}),
        (models.two_modes(CLIQUE), {}),
        (models.colouring(models.grid_edges(6), 3), {0: 1}),
        (models.diagnosis(30, 16, 10, 16), RARE),
    ],
    ids=["frustrated", "two modes in a grid", "two modes in a clique", "zeros", "rare evidence"],
)
@pytest.mark.parametrize(("memory", "widest"), [("16KiB", 1), ("256KiB", 0.1)])
def test_errors_hold_the_truth(model, evidence, memory, widest):
    found = approximate(model, max_memory=memory).marginals(evidence)
    gaps, errors = gaps_and_errors(found, pw.engine(model).marginals(evidence))
    assert not found.exact
    assert (gaps <= errors).mean() >= 0.95
    assert errors.mean() < widest


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1, 4000, 200_000]))
def test_any_small_network(seed, markov, memory):
    model = random_network(seed, 10, markov=markov, max_parents=4)
    evidence, truth = random_evidence(model, seed), Enumeration(model)
    engine, total = approximate(model, 200, max_memory=memory), truth.log_evidence(evidence)
    lower, upper = engine.log_evidence_bounds(evidence)
    assert lower <= total <= upper
    if total > -math.inf:
        assert lower <= engine.log_evidence(evidence) <= upper
        gaps, errors = gaps_and_errors(engine.marginals(evidence), truth.marginals(evidence))
        # Over so many cases, one of the estimated errors may fall a little short.
        assert (gaps <= 1.5 * errors + 1e-12).all()


def test_a_query_that_fits_is_exact():
    engine, evidence = pw.engine(asia(), "anytime"), {"xray": "yes"}
    found, truth = engine.marginals(evidence), Enumeration(asia())
    gaps, errors = gaps_and_errors(found, truth.marginals(evidence))
    assert found.exact
    assert engine.map(evidence).exact
    assert engine.joint(["tub", "lung"], evidence).exact
    assert gaps.max() < 1e-12
    assert not errors.any()
    assert engine.log_evidence_bounds(evidence) == pytest.approx([truth.log_evidence(evidence)] * 2)


def test_a_hopeless_graph_is_answered_and_its_refusal_names_this_engine():
    # Given how many are in state 1, all assignments of this clique weigh the same.
    size, coupling, field = 80, 0.004, 0.2
    edges = list(itertools.combinations(range(size), 2))
    model = models.ising(edges, itertools.repeat(coupling), [field] * size)
    spins = np.arange(-size, size + 1, 2)
    weights = np.exp(field * spins + coupling * (spins**2 - size) / 2)
    weights *= [float(math.comb(size, ones)) for ones in range(size + 1)]
    with pytest.raises(pw.TooLargeError, match="anytime"):
        pw.engine(model, max_seconds=0.01).marginals()
    engine = approximate(model, 400, try_exact=True, max_memory="1MiB")
    found, truth = engine.marginals(), weights @ np.arange(size + 1) / size / weights.sum()
    assert all(abs(found[at][1] - truth) <= found.errors[at] < 0.05 for at in found)
    lower, upper = engine.log_evidence_bounds()
    assert -math.inf < lower < math.log(weights.sum()) < upper
    assert engine.log_evidence() == pytest.approx(math.log(weights.sum()), abs=0.1)


@pytest.mark.parametrize("descending", [False, True])
def test_graded_noisy_nodes_in_layers(descending):
    rng = np.random.default_rng(1)
    causes = list("abcdef")
    parents = {"x": causes, "y": [*causes[1:], "x"], "z": [*causes[:5], "y"], "w": causes}
    cpts = {name: rng.dirichlet([2] * 3) for name in causes}
    lean = [0.3, 0.5, 5][:: 1 if descending else -1]
    for name, its in parents.items():
        effects = [rng.dirichlet(lean, 3) for _ in its]
        cpts[name] = pw.NoisyMax(rng.dirichlet(lean), effects, descending)
    model, evidence = pw.Network(dict.fromkeys(cpts, range(3)), parents, cpts), {"y": 1, "a": 2}
    expanded = pw.Network(
        dict.fromkeys(cpts, range(3)), parents, {it: model.cpt(it) for it in cpts}
    )
    truth, engine = Enumeration(expanded), approximate(model)
    total = truth.log_evidence(evidence)
    assert Enumeration(model).log_evidence(evidence) == pytest.approx(total, abs=1e-12)
    gaps, errors = gaps_and_errors(engine.marginals(evidence), truth.marginals(evidence))
    assert (gaps <= errors).all()
    assert errors.max() < 0.05
    assert engine.log_evidence_bounds(evidence) == pytest.approx([total, total])
    assert engine.map(evidence).log_score == pytest.approx(truth.map(evidence).log_score)

    problem = reduced(model, pw.Findings(model, evidence), range(len(cpts)))
    annealer, pool = Annealer(problem, rng), Pool()
    assert problem.noisy
    for _ in range(300):
        pool.add(*annealer.run(16, 1)[:2])
    assert abs(pool.log_total - total) < pool.log_total_error < 0.1


def test_a_joint_states_its_error():
    model = models.spin_glass(6, 1)
    found = approximate(model, max_memory="512KiB").joint([7, 0, 8], {0: 1})
    gap = np.abs(found.values - pw.engine(model).joint([7, 0, 8], {0: 1}).values).max()
    assert not found.exact
    assert gap <= found.error < 0.05


def test_a_mode_that_one_sampler_misses_widens_the_errors():
    model = models.two_modes(CLIQUE, seed=3)
    found = approximate(model, max_memory=1).marginals()
    gaps, errors = gaps_and_errors(found, Enumeration(model).marginals())
    assert (gaps <= errors).all()


def test_one_dominant_run_tells_nothing():
    pool = Pool()
    for log_weight, chance in [(0, 0.2), (-30, 0.21), (-40, 0.19)]:
        pool.add(log_weight, np.array([chance, 1 - chance]))
    assert pool.estimate().errors == pytest.approx([0.8, 0.8])


def test_it_passes_crosscheck_when_it_approximates():
    def factory(model, **options):
        return approximate(model, 40, **options)

    spec = pw.EngineSpec(
        "approximate", "", factory=factory, kinds=["markov"], capabilities=pw.QUERIES, exact=False
    )
    registry = pw.Registry()
    registry.register(plugin, "core")
    report = pw.crosscheck(random_network(1, markov=True), [spec], 5, registry=registry)
    assert report.ok, report
    assert report.engines["approximate"].covered


@pytest.mark.parametrize("options", [{"seconds": 0}, {"seconds": "5"}, {"seed": "x"}, {"secs": 1}])
def test_bad_options(options):
    with pytest.raises(pw.PgmweaveError, match="se"):
        pw.engine(asia(), "anytime", **options)


def test_a_stuck_sampler_cannot_widen_what_the_bounds_confirm():
    model = models.spin_glass(4, 1)
    findings, budget = pw.Findings(model), Budget(1, 1e6, lambda: 0.0)
    survey = Survey(reduced(model, findings, range(16)), findings, budget, np.random.default_rng(0))
    truth = pw.engine(model).log_evidence()
    for sampler, chance, wobble in zip(survey._samplers, (0.2, 0.9), (1e-4, 0.1), strict=True):
        for sign in (1, -1) * 50:
            off = sign * wobble
            sampler.pool.add(truth + off, np.array([chance + off / 9, 1 - chance - off / 9]), 1000)
    assert survey.posterior().errors.max() < 0.01
    survey.upper += 5
    assert survey.posterior().errors.min() > 0.6


def test_draws_are_declined_in_this_engines_own_terms():
    with pytest.raises(pw.TooLargeError, match="could state no error"):
        pw.engine(models.spin_glass(30, 1), "anytime", seconds=0.01).sample(1)
