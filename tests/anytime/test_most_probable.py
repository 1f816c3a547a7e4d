import itertools
import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.checking.enumeration import Enumeration
from pgmweave.testing import random_network
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chains import gibbs
from pgmweave_anytime.chains.annealing import Annealer
from pgmweave_anytime.problem import reduced
from support import anytime as models
from support.anytime import approximate
from support.networks import random_evidence


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1, 4000, 10**6]))
def test_the_score_is_right_and_the_bound_holds(seed, markov, memory):
    model = random_network(seed, 10, markov=markov, max_parents=4)
    evidence, truth = random_evidence(model, seed), Enumeration(model)
    if truth.log_evidence(evidence) > -math.inf:
        found = approximate(model, 60, max_memory=memory).map(evidence)
        best = truth.map(evidence).log_score
        assert found.log_score == pytest.approx(truth.log_evidence(evidence | found))
        assert found.upper_bound >= best - 1e-9
        assert found.exact or memory < 10**6
        assert not found.exact or found.log_score == pytest.approx(best)


def test_too_little_memory_gives_a_good_answer_that_claims_no_proof():
    model = models.spin_glass(12, 2)
    found, best = approximate(model, 100, max_memory="16KiB").map(), pw.engine(model).map()
    assert not found.exact
    assert best.log_score - 3 < found.log_score <= best.log_score + 1e-9 < found.upper_bound


def test_toulbar2_proves_what_our_own_search_does_not(monkeypatch):
    def idle(*_):
        return itertools.repeat(None)

    monkeypatch.setattr("pgmweave_anytime.queries.most_probable._improvements", idle)
    model = models.colouring(models.grid_edges(6), 4)
    found = pw.engine(model, "anytime", seconds=600, try_exact=False).map({0: 0})
    assert found.exact
    assert found.log_score == pytest.approx(pw.engine(model).map({0: 0}).log_score)


def test_the_exact_engine_gets_a_longer_try_beside_toulbar2():
    model = models.spin_glass(6, 2)
    engine = pw.engine(model, "anytime", seconds=600)
    engine._quick = pw.engine(model, max_seconds=1e-9)
    found, best = engine.map({0: 1}), pw.engine(model).map({0: 1})
    assert found == best
    assert found.exact
    assert found.upper_bound == found.log_score == pytest.approx(best.log_score)


def test_it_does_without_toulbar2(monkeypatch):
    monkeypatch.setitem(sys.modules, "pytoulbar2", None)
    model = models.spin_glass(4, 2)
    assert approximate(model, use_toulbar2=True).map() == pw.engine(model).map()
    with pytest.raises(pw.MissingExtraError, match=r"pgmweave\[toulbar2\]"):
        pw.engine(model, "toulbar2")


def test_marginal_map_is_never_called_exact():
    model, asked = models.spin_glass(6, 1), [0, 9, 14, 21, 35]
    found, best = approximate(model).map({3: 1}, asked), pw.engine(model).map({3: 1}, asked)
    assert not found.exact
    assert found == best
    assert found.log_score == pytest.approx(best.log_score)
    assert found.upper_bound > found.log_score


def test_an_mpe_with_wide_noisy_nodes_is_over_the_users_variables():
    model, evidence = models.diagnosis(13, 6, 11, 13), {"f0": "yes", "f1": "yes", "f2": "no"}
    found, best = approximate(model, 200).map(evidence), Enumeration(model).map(evidence)
    assert found == best
    assert found.log_score == pytest.approx(best.log_score)
    assert found.log_score <= found.upper_bound < 0


def test_cooling_ends_when_time_is_up(monkeypatch):
    model = models.diagnosis(60, 300, 30, 40)
    problem = reduced(model, pw.Findings(model), range(360))
    annealer, sweeps = Annealer(problem, np.random.default_rng(0)), []
    monkeypatch.setattr(gibbs, "anneal", lambda *given: sweeps.extend(given[2]))
    annealer.cool(np.zeros(360, int), 0.1, 16, Budget(0, 1e6))
    assert 1 < len(sweeps) < 5
