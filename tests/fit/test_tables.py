"""`fit_network` against enumeration and closed forms."""

import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.batch import decode_cases
from pgmweave_fit import fit_network
from pgmweave_fit.fitting import counting, em, families
from pgmweave_kb import load_structure
from support.fitting import draw, expected_counts, normalised, table
from support.networks import asia, random_network

PAIR = pw.Network(
    {"a": "xy", "b": "uv"}, {"b": ["a"]}, {"a": [0.25, 0.75], "b": [[0.5, 0.5], [0.1, 0.9]]}
)
CASES = pd.DataFrame({"a": [*"xxxy"], "b": [*"uuvv"]})


def arbitrary_cases(network, seed, rows=30):
    """Cases that may be impossible, with no gaps in some columns and nothing in others."""
    rng = np.random.default_rng(seed)
    cases = draw(network, rows, seed=seed)
    cases[::7] = rng.integers(network.cardinalities, size=cases[::7].shape)
    cases[rng.random(cases.shape) < rng.choice([0, 0, 0.3, 1], cases.shape[1])] = np.nan
    return cases, rng.uniform(0.5, 2, rows)


def check_steps(seed, steps):
    network = expected = random_network(seed, 6, odd_names=True)
    cases, weights = arbitrary_cases(network, seed)
    options = {"pseudocount": 0, "max_iterations": 1, "weights": weights}
    for _ in range(steps):
        counts, logs = expected_counts(expected, cases, weights)
        expected, possible = normalised(expected, counts), logs > -np.inf
        network = fit_network(network, pw.confirm_gaps(decode_cases(network, cases)), **options)
        after = expected_counts(expected, cases)[1]
        assert network.values == pytest.approx(expected.values, abs=1e-12)
        assert sorted(network.report.impossible) == np.flatnonzero(~possible).tolist()
        assert network.report.log_likelihoods == pytest.approx(
            [weights[possible] @ its[possible] for its in (logs, after)]
        )


@given(st.integers(0, 10**6))
def test_steps_are_those_of_enumeration(seed):
    check_steps(seed, 2)


@pytest.mark.parametrize("lookups", [0, 10**5])
@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_a_network_too_wide_for_one_plan_gives_the_same(lookups, seed):
    """No case or every case is spread over their gaps; the others get a plan each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(families, "_MOST_SHARED_WORK", -2)
        patch.setattr(families, "_WORK_PER_LOOKUP", -2 / lookups if lookups else 1)
        check_steps(seed, 1)


def test_long_runs_of_gaps_and_opposed_evidence_need_no_plan(monkeypatch):
    monkeypatch.setattr(families, "_MOST_SHARED_WORK", -2)
    monkeypatch.setattr(families, "_WORK_PER_LOOKUP", -2 / 10**5)
    monkeypatch.delattr(families, "_one_by_one")
    parents = {at: [min(at - 1, 99)] for at in range(1, 500)}
    cpts = {0: [0.5, 0.5], **dict.fromkeys(parents, ((0.999, 0.001), (0.001, 0.999)))}
    network = pw.Network(dict.fromkeys(range(500), (0, 1)), parents, cpts)
    case = np.repeat([np.nan, 0, 1], [100, 200, 200])
    fitted = fit_network(network, case[None], max_iterations=1)
    assert fitted.report.log_likelihoods[0] == pytest.approx(200 * np.log(0.999 * 0.001))
    assert fitted.cpt(100)[:, 0] == pytest.approx([2 / 3] * 2)


def test_gaps_have_an_order_where_no_tree_can_be_measured():
    rng, size = np.random.default_rng(0), 600
    parents = {at: rng.choice(at, 4, replace=False).tolist() for at in range(4, size)}
    cpts = {at: np.full(2 ** (1 + len(parents.get(at, ()))), 0.5) for at in range(size)}
    cases = np.where(np.arange(size) % 20 == np.arange(20)[:, None], np.nan, 0)
    network = pw.Network(dict.fromkeys(range(size), (0, 1)), parents, cpts)
    fitted = fit_network(network, cases, max_iterations=1)
    assert fitted.report.log_likelihoods[0] == pytest.approx(19 * size * np.log(0.5))


def test_a_wide_network_needs_no_junction_tree():
    rng, size = np.random.default_rng(0), 120
    parents = {at: rng.choice(at, 4, replace=False).tolist() for at in range(4, size)}
    cpts = {at: rng.dirichlet([1, 1], 2 ** len(parents.get(at, ()))) for at in range(size)}
    network = pw.Network(dict.fromkeys(range(size), (0, 1)), parents, cpts)
    cases = rng.integers(2, size=(20, size)).astype(float)
    cases[np.arange(size) % 20, np.arange(size)] = np.nan
    engine = pw.engine(network)
    expected = sum(
        engine.log_evidence({at: int(code) for at, code in enumerate(case) if code == code})
        for case in cases
    )
    fitted = fit_network(network, cases, max_iterations=1)
    assert fitted.report.log_likelihoods[0] == pytest.approx(expected)


def noisy_network(descending):
    flip = slice(None, None, -1 if descending else 1)
    effects = [[[1, 0, 0], [0.3, 0.5, 0.2]], [[1, 0, 0], [0.6, 0.1, 0.3], [0.1, 0.2, 0.7]]]
    node = pw.NoisyMax(
        [0.9, 0.07, 0.03][flip], [np.array(it)[:, flip] for it in effects], descending
    )
    states = {"a": "ny", "b": "012", "y": "lmh"}
    return pw.Network(states, {"y": ["a", "b"]}, {"a": [0.6, 0.4], "b": [0.5, 0.3, 0.2], "y": node})


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("descending", [False, True])
def test_a_noisy_max_step_is_that_of_its_hidden_causes(descending, gaps):
    network = noisy_network(descending)
    node, cases = network.noisy["y"], draw(network, 200, gaps)
    winner = (np.min if descending else np.max)(np.indices((3, 3, 3)), axis=0)
    cpts = {"a": network.cpt("a"), "b": network.cpt("b"), "leak": node.leak}
    cpts |= {"of a": node.effects[0], "of b": node.effects[1], "y": np.eye(3)[winner]}
    states = {name: range(2 if name == "a" else 3) for name in cpts}
    parents = {"of a": ["a"], "of b": ["b"], "y": ["leak", "of a", "of b"]}
    causes = pw.Network(states, parents, cpts)
    counts, _ = expected_counts(causes, np.insert(cases, [2, 2, 2], np.nan, axis=1))
    fitted = fit_network(network, decode_cases(network, cases), pseudocount=0, max_iterations=1)
    assert fitted.noisy["y"].descending == descending
    assert fitted.parameters == pytest.approx(normalised(causes, counts).values[:23])


def test_a_noisy_or_with_forty_parents_is_fitted_unexpanded():
    rng = np.random.default_rng(0)
    causes, strengths = rng.random((3000, 40)) < 0.05, rng.uniform(0.2, 0.9, 40)
    effect = rng.random(3000) > 0.95 * np.where(causes, 1 - strengths, 1).prod(axis=1)
    cpts = dict.fromkeys(range(40), (0.5, 0.5))
    cpts[40] = pw.NoisyMax([0.5, 0.5], [[[1, 0], [0.5, 0.5]]] * 40)
    start = pw.Network(dict.fromkeys(cpts, (0, 1)), {40: range(40)}, cpts)
    fitted = fit_network(start, np.c_[causes, effect].astype(int), tolerance=1e-4).noisy[40]
    assert np.abs([its[1, 1] for its in fitted.effects] - strengths).mean() < 0.07
    assert all(its[0].tolist() == [1, 0] for its in fitted.effects)


def test_noisy_nodes_of_a_class_share_an_effect_for_each_class_of_parent():
    def node(count):
        return pw.NoisyMax([0.9, 0.1], [[[1, 0], [0.5, 0.5]]] * count)

    class Classed(pw.Network):
        classes = (("a", "fault"), ("b", "fault"), ("x", "alarm"), ("y", "alarm"))

    cpts = {"a": [0.5, 0.5], "b": [0.5, 0.5], "x": node(1), "y": node(2)}
    network = Classed(dict.fromkeys(cpts, (0, 1)), {"x": ["a"], "y": ["a", "b"]}, cpts)
    fitted = fit_network(network, table(network, 100), shared=["alarm"])
    x, y = fitted.noisy["x"], fitted.noisy["y"]
    assert (y.rows == x.rows[[0, 1, 2, 1, 2]]).all()
    assert x.effects[0][1, 1] != 0.5
    assert (fitted.cpt("a") != fitted.cpt("b")).all()


def test_em_climbs_to_a_fixed_point_and_drops_no_row():
    cases = draw(asia(), 500, gaps=0.3)
    graph = pw.Structure.from_network(asia())
    graph = pw.Structure(graph.parents, graph.states)
    fitted = fit_network(graph, decode_cases(asia(), cases), pseudocount=0)
    report = fitted.report
    assert (report.converged, report.cases, report.impossible) == (True, 500, [])
    assert np.diff(report.log_likelihoods).min() > -1e-9
    counts, logs = expected_counts(fitted, cases)
    assert report.log_likelihood == pytest.approx(logs.sum())
    assert expected_counts(normalised(fitted, counts), cases)[1].sum() < logs.sum() + 1e-4
    assert not fit_network(graph, cases, max_iterations=2).report.converged


@pytest.mark.parametrize(
    "graph",
    [
        [("a", "b")],
        [("a", "b"), ["a", "b"]],
        {("a", "b")},
        zip("a", "b", strict=True),
        {"b": ["a"]},
        {"a": None, "b": "a"},
        nx.DiGraph([("a", "b")]),
        nx.DiGraph([("a", "b")]).edges,
        PAIR,
    ],
    ids=type,
)
def test_complete_data_is_counted(graph):
    fitted = fit_network(graph, CASES, pseudocount=1)
    assert fitted.cpt("b") == pytest.approx(np.array([[3 / 5, 2 / 5], [1 / 3, 2 / 3]]))
    assert (fitted.report.iterations, fitted.report.converged) == (1, True)
    assert fit_network(fitted, CASES).cpt("b")[1] == pytest.approx([0.25, 0.75])


def test_zeros_stay_and_the_cases_they_rule_out_are_reported(caplog):
    network = PAIR.with_parameters([0.5, 0.5, 1, 0, 0.5, 0.5])
    fitted = fit_network(network, CASES.set_axis([*"pqrs"]))
    assert fitted.cpt("b").tolist() == [[1, 0], [0.25, 0.75]]
    assert fitted.cpt("a")[0] == pytest.approx([2.5 / 4, 1.5 / 4])
    assert fitted.report.impossible == ["r"]
    assert "left out: r" in caplog.text
    with pytest.raises(pw.ImpossibleEvidenceError, match="every case"):
        fit_network(network, CASES.iloc[[2]])


def test_confidence_in_last_months_fit_pools_the_months():
    old, new = table(PAIR, 200, seed=1), table(PAIR, 50, seed=2)
    updated = fit_network(fit_network(PAIR, old, pseudocount=0), new, confidence=200)
    pooled = fit_network(PAIR, pd.concat([old, new]), pseudocount=0)
    assert updated.values == pytest.approx(pooled.values)
    assert updated.annotations["a"].experience == pytest.approx([250])


def test_experience_is_used_and_updated_and_other_annotations_stay():
    notes = {"b": pw.Annotation("B", "why", (1, 2), (10, 0)), "a": pw.Annotation("A")}
    network = PAIR.with_annotations(pw.Annotations(notes, pw.Annotation("whole")))
    fitted = fit_network(network, CASES)
    assert fitted.cpt("b") == pytest.approx(np.array([[7 / 13, 6 / 13], [0.25, 0.75]]))
    assert fitted.annotations["b"] == pw.Annotation("B", "why", (1, 2), (13, 2))
    assert (fitted.annotations["a"], fitted.annotations.whole.title) == (notes["a"], "whole")
    assert fit_network(network, CASES, fixed="b").annotations["b"] == notes["b"]
    assert fit_network(network, CASES, confidence=0).cpt("b")[0, 0] == pytest.approx(2.5 / 4)


def test_updating_by_experience_is_fitting_to_all():
    old, new = table(asia(), 80, seed=1), table(asia(), 50, seed=2)
    updated = fit_network(fit_network(asia(), old, experience=True), new)
    assert updated.values == pytest.approx(fit_network(asia(), pd.concat([old, new])).values)


def test_fixed_tables_and_those_that_no_case_bears_on_stay():
    fitted = fit_network(asia(), table(asia(), 100, 0.2).drop(columns="xray"), fixed=["smoke"])
    same = [name for name in asia().variables if (fitted.cpt(name) == asia().cpt(name)).all()]
    assert same == ["smoke", "either", "xray"]


@pytest.mark.parametrize("weights", ["n", [2, 0, 1, 3], pd.Series([3, 1, 0, 2], [3, 2, 1, 0])])
def test_weights_repeat_rows(weights):
    fitted = fit_network(PAIR, CASES.assign(n=[2, 0, 1, 3]), weights=weights)
    assert fitted.values == pytest.approx(fit_network(PAIR, CASES.iloc[[0, 0, 2, 3, 3, 3]]).values)


def latent_classes():
    items = [f"q{number}" for number in range(6)]
    rows = np.random.default_rng(0).permuted(np.tile([0.1, 0.9, 0.85], (6, 1)), axis=1)
    cpts = {name: np.c_[its, 1 - its] for name, its in zip(items, rows, strict=True)}
    states = {"skill": range(3), **dict.fromkeys(items, ("no", "yes"))}
    return pw.Network(states, dict.fromkeys(items, ("skill",)), {"skill": [0.2, 0.3, 0.5], **cpts})


def test_hidden_variables_get_seeded_restarts():
    truth = latent_classes()
    data = table(truth, 2000).drop(columns="skill")
    graph = {name: truth.parents(name) for name in truth.variables}
    fitted, again = (fit_network(graph, data, hidden={"skill": 3}, restarts=3) for _ in "12")
    assert fitted.report.log_likelihood > pw.engine(truth).score_samples(data).sum()
    assert np.sort(fitted.cpt("skill")[0]) == pytest.approx([0.2, 0.3, 0.5], abs=0.06)
    assert (fitted.values == again.values).all()
    assert fitted.report.unobserved == ("skill",)


@pytest.mark.parametrize("pseudocount", [0, None])
def test_extrapolation_gets_further_in_fewer_passes(pseudocount, monkeypatch):
    truth, passes, counts = asia(), [], counting.Counter.counts
    cases = draw(truth, 1000, gaps=0.7)
    monkeypatch.setattr(
        counting.Counter, "counts", lambda *them, back: passes.append(1) or counts(*them, back)
    )
    options = {"pseudocount": pseudocount, "fixed": ["smoke"], "tolerance": 1e-9}
    quick, used = fit_network(truth, cases, **options), len(passes)
    monkeypatch.setattr(em, "_PLAIN_STEPS", 10**6)
    plain = fit_network(truth, cases, **options)
    assert 2 * used < plain.report.iterations
    assert quick.report.converged
    assert quick.values == pytest.approx(plain.values, abs=0.02)
    assert quick.report.log_likelihood == pytest.approx(expected_counts(quick, cases)[1].sum())
    assert ((quick.values == 0) == (truth.values == 0)).all()
    assert (quick.cpt("smoke") == truth.cpt("smoke")).all()


def test_given_tables_keep_the_meaning_of_hidden_states_unless_they_say_nothing():
    truth = latent_classes()
    data = table(truth, 2000).drop(columns="skill")
    fitted = fit_network(truth, data)
    assert fitted.values == pytest.approx(truth.values, abs=0.08)
    restarted = fit_network(truth, data, hidden={"skill": 3}, restarts=3)
    assert restarted.values == pytest.approx(fitted.values, abs=1e-3)
    blank = truth.with_parameters([1 / 3] * 3 + [0.5] * 36)
    assert fit_network(blank, data, restarts=3).report.log_likelihood == pytest.approx(
        fitted.report.log_likelihood, abs=0.5
    )


@pytest.mark.parametrize("shared", [True, ["alarm"], [["b", "c"]], ["b", "c"]])
def test_shared_tables_pool_their_cases_by_state_name(shared):
    graph = nx.DiGraph([("a", "b"), ("a", "c")])
    graph.add_node("b", states="uv", **{"class": "alarm"})
    graph.add_node("c", states="vu", **{"class": "alarm"})
    fitted = fit_network(graph, CASES.assign(c=[*"uuuu"]), shared=shared, pseudocount=1)
    assert fitted.cpt("b") == pytest.approx(np.array([[6 / 8, 2 / 8], [0.5, 0.5]]))
    assert (fitted.cpt("c") == fitted.cpt("b")[:, ::-1]).all()
    assert fitted.classes == {"b": "alarm", "c": "alarm"}


def test_the_report_names_thin_rows_and_travels_with_the_network(tmp_path):
    fitted = pickle.loads(pickle.dumps(fit_network(PAIR, CASES.assign(id=1), weights=[3] * 4)))
    assert fitted.report.thin_rows.to_dict("records") == [
        {"variable": "b", "row": 1, "given": {"a": "y"}, "cases": 3}
    ]
    assert "under 5 cases: b (1)\nColumns that are not variables: id" in repr(fitted.report)
    pw.save(fitted, tmp_path / "fitted.xdsl")
    assert pw.load(tmp_path / "fitted.xdsl").values == pytest.approx(fitted.values)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (PAIR, {"pseudocount": -1}, "pseudocount must be a number from 0"),
        (PAIR, {"confidence": "high"}, "confidence must be a number from 0"),
        (PAIR, {"confidence": {"c": 1}}, "unknown variable 'c'"),
        (PAIR, {"fixed": ["c"]}, "unknown variable 'c'"),
        (PAIR, {"hidden": {"c": 2}}, "unknown variable 'c' in hidden"),
        (PAIR, {"hidden": {"a": 3}}, "hidden differs from the model"),
        (PAIR, {"hidden": {"a": 2}}, "'a' is not hidden"),
        (PAIR, {"weights": [1, 2]}, "more rows than the 2 weights"),
        (PAIR, {"weights": [1] * 5}, "5 weights for 4 rows"),
        (PAIR, {"weights": [1, -1, 1, 1]}, "row 1: a weight must be"),
        (PAIR, {"weights": [0] * 4}, "no cases"),
        (PAIR, {"weights": "n"}, "unknown column 'n'"),
        (PAIR, {"shared": True}, "no classes"),
        (PAIR, {"shared": [["a", "b"]]}, "cannot share"),
        (PAIR, {"by": "a"}, "needs a dynamic network"),
        ([("a", "b")], {"confidence": 5}, "comes without them"),
        ([("a", "b")], {"fixed": "a"}, "comes without a table"),
        ([("h", "b")], {}, "--hidden h=2"),
        ([("a", "b"), ("b", "a")], {}, "cycle"),
        (random_network(0, markov=True), {}, "not a markov model"),
    ],
)
def test_bad_arguments_are_named(model, options, message):
    with pytest.raises(pw.PgmweaveError, match=message):
        fit_network(model, CASES, **options)


def test_a_knowledge_bases_network_is_updated_by_class():
    folder = Path(__file__).parents[2] / "examples" / "pump-station"
    structure = load_structure(folder / "structure.csv")
    pump = pw.generate_cpts(structure, knowledge=folder / "knowledge.csv")
    data = pw.engine(pump).sample(200, seed=0)
    fitted = fit_network(pump, data, shared=True, pseudocount=0)
    causes = [it for it, its in pump.classes.items() if its == "cause"]
    share = (data[causes].astype(str) == pump.states(causes[0])[0]).to_numpy().mean()
    assert len(causes) > 1
    assert [fitted.cpt(name)[0, 0] for name in causes] == pytest.approx([share] * len(causes))
    assert fit_network(pump, data, confidence=1e12).values == pytest.approx(pump.values, abs=1e-6)
