import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.checking.enumeration import Enumeration
from pgmweave.testing import random_network
from pgmweave_anytime.chains.particles import Particles
from pgmweave_anytime.estimates import Pool
from pgmweave_anytime.problem import reduced
from support.anytime import approximate, gaps_and_errors, layered
from support.networks import asia, random_evidence

WIDE = layered(300, 3, zeros=0.4)


def test_a_few_findings_deep_in_a_wide_network_agree_with_rejection():
    cases = pw.engine(WIDE).sample(40_000, seed=0).astype(int)
    evidence = {at: int(cases[at].mode()[0]) for at in (290, 299)}
    kept = cases[(cases[list(evidence)] == pd.Series(evidence)).all(axis=1)]
    engine = approximate(WIDE, 300, max_memory="4MiB")
    found = engine.marginals(evidence)
    truth = {at: np.bincount(kept[at], minlength=3) / len(kept) for at in found}
    gaps, errors = gaps_and_errors(found, truth)
    assert (gaps <= errors + 1.5 / len(kept) ** 0.5).all()
    assert errors.mean() < 0.1
    assert engine.log_evidence(evidence) == pytest.approx(math.log(len(kept) / 40_000), abs=0.06)
    assert engine.log_evidence_bounds(evidence)[0] > -math.inf


def test_zeros_cannot_keep_the_mpe_from_a_first_answer():
    model = layered(600, 3, zeros=0.9)
    best = approximate(model, 3).map()
    assert best.log_score == pytest.approx(pw.engine(model).log_evidence(best))
    assert -math.inf < best.log_score <= best.upper_bound <= 1e-9


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_even_a_few_particles_are_unbiased(seed):
    model, rng = random_network(seed, 10, max_parents=3), np.random.default_rng(seed)
    evidence, last = random_evidence(model, seed), model.variables[-1]
    likelihoods = {last: rng.random(len(model.states(last))) * 1e200}
    if (truth := Enumeration(model).log_evidence(evidence, likelihoods)) > -math.inf:
        findings, pool = pw.Findings(model, evidence, likelihoods), Pool()
        particles = Particles(reduced(model, findings, range(10)), findings, 1e6, rng)
        for _ in range(300):
            pool.add(*particles.run(8, 1)[:2])
        assert abs(pool.log_total + findings.log_weight - truth) <= pool.log_total_error + 1e-9


def test_particles_find_a_cause_that_its_prior_would_never_draw():
    cpts = {"cause": [1 - 1e-9, 1e-9], "alarm": [[1 - 1e-10, 1e-10], [0, 1]]}
    model = pw.Network(dict.fromkeys(cpts, (0, 1)), {"alarm": ["cause"]}, cpts)
    findings = pw.Findings(model, {"alarm": 1})
    particles = Particles(reduced(model, findings, [0, 1]), findings, 1e6, np.random.default_rng(0))
    assert particles.run(10_000, 1).marginals[1] == pytest.approx(1 / 1.1, abs=0.03)


def test_runs_that_agree_are_trusted_only_as_far_as_their_draws():
    pool = Pool()
    for _ in range(30):
        pool.add(0.0, np.array([0.3, 0.7]), draws=1)
    assert pool.estimate().errors.min() > 0.1


def test_a_rare_middle_state_of_a_noisy_node_is_not_called_impossible():
    node = pw.NoisyMax([0.5, 1e-20, 0.5], [[[1, 0, 0], [0.5, 0, 0.5]]])
    model = pw.Network({"a": (0, 1), "x": range(3)}, {"x": ["a"]}, {"a": [0.5, 0.5], "x": node})
    bounds = approximate(model, 20).log_evidence_bounds({"x": 1})
    assert bounds == pytest.approx([math.log(0.75e-20)] * 2)


def test_an_event_states_its_error():
    question = {"tub": "no", "smoke": pw.OneOf(["yes"])}, {"xray": "yes"}, {"dysp": [4, 1]}
    truth, found = Enumeration(asia()).probability(*question), approximate(asia(), 200)
    assert abs((chance := found.probability(*question)) - truth) <= chance.error < 0.1
    exact = pw.engine(asia(), "anytime").probability(*question)
    assert (exact, exact.error) == (pytest.approx(truth), 0)


def test_a_table_spends_the_time_once_a_row_and_only_if_it_must(monkeypatch):
    frame = pd.DataFrame({"xray": ["yes", "no"]})
    truth, engine = pw.engine(asia()), pw.engine(asia(), "anytime")
    monkeypatch.setattr(type(engine), "_new_total", None)
    rough = approximate(asia(), 100).predict_proba(frame, n_jobs=1)
    assert np.allclose(rough, truth.predict_proba(frame), atol=0.05)
    for single in ("compute_marginals", "compute_map"):
        monkeypatch.setattr(type(engine), single, None)
    for query in ("predict_proba", "predict", "score_samples"):
        assert getattr(engine, query)(frame).equals(getattr(truth, query)(frame))
