import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import pgmweave as pw
from pgmweave.checking.enumeration import Enumeration
from pgmweave.testing import random_network
from pgmweave_toulbar2 import Search
from support.anytime import colouring, spin_glass


def endless():
    model = spin_glass(30, 5)
    return [2] * 900, [(scope, np.log(table)) for scope, table in model.factors], 600


def test_threads_get_their_own_proofs_and_nothing_is_printed(capfd):
    model = random_network(5, 10, max_parents=4)
    engine, name = pw.engine(model, "toulbar2"), max(model.variables, key=model.states)
    cases = [{name: state} for state in model.states(name)]
    cases = [case for case in cases if Enumeration(model).log_evidence(case) > -math.inf]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(engine.map, cases))
    for case, found in zip(cases, answers, strict=True):
        assert found.exact
        assert found.log_score == pytest.approx(Enumeration(model).map(case).log_score, abs=1e-12)
        assert found.log_score <= found.upper_bound < found.log_score + 2e-7 * 10
    assert len(answers) > 1
    assert capfd.readouterr() == ("", "")


def test_impossibility_is_proven():
    with pytest.raises(pw.ImpossibleEvidenceError):
        pw.engine(colouring(list(itertools.combinations(range(4), 2)), 3), "toulbar2").map()


def test_marginal_map_is_declined():
    with pytest.raises(pw.UnsupportedError, match="anytime"):
        pw.engine(spin_glass(2, 1), "toulbar2").map(variables=[0])


def test_at_the_deadline_it_reports_the_best_so_far():
    with Search(*endless()) as search:
        worker = psutil.Process(search._process.pid)

        def stop_after_some_work():
            if not search.is_done and search._end and worker.cpu_times().user > 0.8:
                search._end = 0

        outcome = search.finish(stop_after_some_work)
    assert not outcome.is_proven
    assert len(outcome.states) == 900
    assert outcome.upper_bound < math.inf


def test_ctrl_c_leaves_no_process():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Search(*endless()) as search:
        search.finish(interrupt)
    assert not psutil.pid_exists(search._process.pid)


def test_a_crash_costs_only_the_answer():
    with Search(*endless()) as search:
        search._process.kill()
        outcome = search.finish()
    assert outcome[:3] == (None, math.inf, False)
    assert "toulbar2 ended" in outcome.failure


@pytest.mark.parametrize(("limits", "name"), [((1e-9,), "seconds"), ((600, -1e9), "max_memory")])
def test_a_limit_met_before_any_answer_is_named(limits, name):
    with Search(*endless()[:2], *limits) as search:
        assert search.finish().failure == f"allow more {name}"
