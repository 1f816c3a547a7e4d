import math

import numpy as np
import pandas as pd
import pytest

import pgmweave as pw

COINS = pw.Network({"a": ["h", "t"], "b": ["h", "t"]}, cpts={"a": [0.5, 0.5], "b": [0.2, 0.8]})


class Rough(pw.Engine):
    errors = np.array([0.1, 0.2, 0.04, 0.03])

    def compute_marginals(self, findings, targets):
        return pw.Estimate(np.array([0.4, 0.6, 0.2, 0.8]), self.errors)

    def compute_joint(self, findings, targets):
        return pw.Estimate(np.array([0.2, 0.8]), np.array([0.05, 0.06]))

    def compute_map(self, findings, targets):
        return pw.BestFound([1] * len(targets), math.log(0.4), math.log(0.45), exact=False)


def test_stated_errors_reach_the_results():
    engine = Rough(COINS)
    assert engine.marginals().errors == {"a": 0.2, "b": 0.04}
    found = engine.marginals({"a": "h"}, ["a", "b"])
    assert (found.exact, found.errors) == (False, {"a": 0, "b": 0.04})
    joint = engine.joint(["a", "b"], {"a": "h"})
    assert (joint.exact, joint.error, joint.values.shape) == (False, 0.06, (2, 2))
    assert engine.predict_proba(pd.DataFrame({"a": ["h"]})).iloc[0].tolist() == [1, 0, 0.2, 0.8]


def test_frames_and_notebooks_show_the_errors():
    engine = Rough(COINS)
    assert engine.marginals().to_frame()["error"].tolist() == [0.2, 0.2, 0.04, 0.04]
    assert "40.0% ± 20.0%" in engine.marginals()._repr_html_()
    assert "80.0% ± 6.0%" in engine.joint(["b"])._repr_html_()
    assert "±" not in pw.engine(COINS).marginals()._repr_html_()


def test_a_search_gives_its_scores_without_another_query():
    engine = Rough(COINS)
    best = engine.map({"a": "h"}, likelihoods={"a": [2, 1]})
    assert (best, best.exact, best.searched) == ({"b": "t"}, False, True)
    assert np.exp([best.log_score, best.upper_bound]) == pytest.approx([0.8, 0.9])
    completed, logs = engine.compute_batch_map(np.array([[0, np.nan]]))
    assert (completed.tolist(), logs.tolist()) == ([[0, 1]], [math.log(0.4)])


def test_errors_in_another_layout_are_refused():
    engine = Rough(COINS)
    engine.errors = np.array([0.2, 0.04])
    with pytest.raises(pw.ContractError, match="an error for each value"):
        engine.marginals()
