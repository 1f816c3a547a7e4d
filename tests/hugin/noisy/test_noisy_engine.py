"""Factored networks against sums over every assignment, and against closed forms."""

import itertools
import math
import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave_hugin.noisy import engine as noisy_engine
from pgmweave_hugin.noisy.diagnosis import Diagnosis
from pgmweave_hugin.noisy.lowering import lowered

SEEDS = st.integers(0, 10**6)


def rows(rng, count, width):
    table = rng.random((count, width)) * (rng.random((count, width)) > 0.25)
    table[np.arange(count), rng.integers(width, size=count)] += 0.1
    return table / table.sum(axis=1, keepdims=True)


def random_network(rng):
    states = {f"v{at}": list("abcd"[: rng.choice([1, 2, 2, 2, 3, 3, 4])]) for at in range(7)}
    names, parents, cpts = list(states), {}, {}
    for at, name in enumerate(names):
        parents[name] = [names[it] for it in rng.permutation(min(at, 4))[: rng.integers(4)]]
        sizes, width = [len(states[it]) for it in parents[name]], len(states[name])
        if at == 6 or rng.random() < 0.7:
            effects = [rows(rng, size, width) for size in sizes]
            cpts[name] = pw.NoisyMax(rows(rng, 1, width)[0], effects, rng.random() < 0.5)
        else:
            cpts[name] = rows(rng, math.prod(sizes), width)
    return pw.Network({names[at]: states[names[at]] for at in rng.permutation(7)}, parents, cpts)


def whole_joint(network, numbers):
    """Multiply out the definition: a sum over what the leak and each parent bring about."""
    operands = []
    for at, scope in enumerate(network.scopes):
        shape = network.cardinalities[list(scope)]
        table = numbers[slice(*network.parameter_starts[at : at + 2])]
        if node := network.noisy.get(network.variables[at]):
            leak, *effects = np.split(
                table.reshape(-1, shape[-1]), np.cumsum([1, *shape[:-1]])[:-1]
            )
            table = np.zeros(shape, numbers.dtype)
            for outcome in np.ndindex(*[shape[-1]] * len(scope)):
                term = leak[0, outcome[0]]
                for effect, state in zip(effects, outcome[1:], strict=True):
                    term = np.multiply.outer(term, effect[:, state])
                table[..., (min if node.descending else max)(outcome)] += term
        operands += [table.reshape(shape), list(scope)]
    return np.einsum(*operands, range(len(network.variables)))


def random_case(rng, network):
    evidence, likelihoods, weights = {}, {}, np.ones(())
    for name, states in zip(network.variables, network.state_names, strict=True):
        weight = np.ones(len(states))
        if rng.random() < 0.35:
            evidence[name] = states[rng.integers(len(states))]
            weight = 1.0 * (np.array(states) == evidence[name])
        if rng.random() < 0.15:
            likelihoods[name] = 3 * rows(rng, 1, len(states))[0]
            weight = weight * likelihoods[name]
        weights = np.multiply.outer(weights, weight)
    return evidence, likelihoods, weights


def engine_for(network, is_narrow, **options):
    engine = pw.engine(network, **options)
    engine._is_narrow = is_narrow
    return engine


def summed(joint, *axes):
    return np.einsum(joint, range(joint.ndim), axes)


@pytest.mark.parametrize("is_narrow", [True, False])
@settings(max_examples=30)
@given(SEEDS)
def test_queries_agree_with_enumeration(is_narrow, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    order = list(rng.permutation(network.variables)) if seed % 3 == 0 else None
    engine, names = engine_for(network, is_narrow, order=order), network.variables
    evidence, likelihoods, weights = random_case(rng, network)
    joint = whole_joint(network, network.parameters) * weights
    assert math.exp(engine.log_evidence(evidence, likelihoods)) == pytest.approx(joint.sum(), 1e-12)
    if not joint.sum():
        with pytest.raises(pw.ImpossibleEvidenceError, match="v"):
            engine.marginals(evidence, likelihoods=likelihoods)
        return
    joint /= joint.sum()
    for asked in (None, names[:2]):
        for name, found in engine.marginals(evidence, asked, likelihoods).items():
            assert found == pytest.approx(summed(joint, names.index(name)), abs=1e-12)
    three = [names[4], names[0], names[2]]
    assert np.allclose(engine.joint(three, evidence, likelihoods), summed(joint, 4, 0, 2), 0, 1e-12)
    for asked, table in ((names, joint), (three, summed(joint, 4, 0, 2))):
        best = engine.map(evidence, asked, likelihoods)
        place = tuple(network.encode(name, best[name]) for name in asked)
        assert table[place] == pytest.approx(table.max(), 1e-12)
    draws = engine.compute_sample(pw.Findings(network, evidence, likelihoods), 4000, rng)
    seen = np.zeros(joint.shape)
    np.add.at(seen, tuple(draws.T), 1 / len(draws))
    assert not seen[joint == 0].any()
    assert abs(seen - joint).max() < 0.04


@pytest.mark.parametrize("is_narrow", [True, False])
@given(SEEDS)
def test_a_plan_differentiates_any_numbers(is_narrow, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    evidence, likelihoods, weights = random_case(rng, network)
    size = len(network.parameters)
    numbers = 2 * rng.random(size) * (rng.random(size) > 0.08)
    plan = engine_for(network, is_narrow).plan(dict(list(evidence.items())[:1]))
    gradient = plan.with_values(numbers).backward(evidence, likelihoods, 2.0)
    direction = rng.random(size)
    # A complex step gives a directional derivative to rounding error.
    total = (whole_joint(network, numbers + 1e-30j * direction) * weights).sum()
    if total.real < 1e-40:
        assert gradient.log_evidence == -math.inf
        assert not gradient.derivatives.any()
        return
    assert gradient.log_evidence == pytest.approx(math.log(total.real), abs=1e-12)
    assert gradient.derivatives @ direction == pytest.approx(2e30 * total.imag / total.real, 1e-10)
    assert np.array_equal(gradient.counts, gradient.derivatives * numbers)


@pytest.mark.parametrize("is_narrow", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_tables_of_cases_agree_with_the_expanded_network(is_narrow, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    engine = engine_for(network, is_narrow)
    dense = pw.engine(
        pw.Network(
            dict(zip(network.variables, network.state_names, strict=True)), factors=network.factors
        )
    )
    frame = engine.sample(20, seed=seed).mask(rng.random((20, 7)) < 0.5)
    logs = dense.score_samples(frame)
    assert np.allclose(engine.score_samples(frame), logs)
    assert np.allclose(engine.predict_proba(frame), dense.predict_proba(frame))
    assert np.allclose(*(dense.score_samples(it.predict(frame)) for it in (engine, dense)))
    plan, weights = engine.plan(), rng.random(20)
    gradient = plan.backward(frame, row_weights=weights)
    assert np.allclose([gradient.log_evidence, plan.forward(frame)], [logs, logs])
    apart = [plan.backward(row.dropna().to_dict()).derivatives for _, row in frame.iterrows()]
    assert np.allclose(gradient.derivatives, weights @ np.array(apart))


def diagnosis(diseases, findings, fewest, most, seed=0):
    rng = np.random.default_rng(seed)
    parents = {
        f"f{at}": [f"d{it}" for it in rng.permutation(diseases)[: rng.integers(fewest, most + 1)]]
        for at in range(findings)
    }
    cpts = {f"d{at}": [1 - p, p] for at, p in enumerate(rng.uniform(0.001, 0.05, diseases))}
    for name, causes in parents.items():
        effects = [[[1, 0], [1 - p, p]] for p in rng.uniform(0.02, 0.8, len(causes))]
        cpts[name] = pw.NoisyMax([0.999, 0.001], effects)
    return pw.Network(dict.fromkeys(cpts, ("no", "yes")), parents, cpts)


def quickscore(network, positive, negative):
    """Return P(e) by Heckerman's signed sum, with digits enough to survive its cancellation."""
    total = 0
    with localcontext(prec=60):
        for chosen in itertools.product([0, 1], repeat=len(positive)):
            term, spared = Decimal((-1) ** sum(chosen)), {}
            for name in [*negative, *itertools.compress(positive, chosen)]:
                node = network.noisy[name]
                term *= Decimal(node.leak[0])
                for cause, chance in zip(network.parents(name), node.rows[2::2, 0], strict=True):
                    spared[cause] = spared.get(cause, 1) * Decimal(chance)
            for cause, chance in spared.items():
                term *= 1 - Decimal(network.cpt(cause)[0, 1]) * (1 - chance)
            total += term
    return total


def test_a_diagnosis_network_is_never_expanded():
    network = pickle.loads(pickle.dumps(diagnosis(70, 60, 30, 70)))
    engine = pickle.loads(pickle.dumps(pw.engine(network, max_memory="64MiB")))
    positive, negative = [f"f{at}" for at in range(5)], [f"f{at}" for at in range(5, 45)]
    evidence = dict.fromkeys(positive, "yes") | dict.fromkeys(negative, "no")
    total = quickscore(network, positive, negative)
    assert engine.log_evidence(evidence) == pytest.approx(float(total.ln()), abs=1e-10)
    assert engine.plan(evidence).forward() == pytest.approx(float(total.ln()), abs=1e-10)
    posteriors = engine.marginals(evidence)
    expected = quickscore(network, positive, [*negative, "f50"]) / total
    assert posteriors["f50"][0] == pytest.approx(float(expected), abs=1e-11)
    assert (engine.sample(5, evidence)[positive] == "yes").all(axis=None)
    assert "kept factored" in engine.describe()["Noisy-MAX nodes"]
    assert pw.validate(network)
    counts = engine.plan(evidence, ["d0"]).backward().counts
    assert counts[:2] == pytest.approx(posteriors["d0"])
    assert "values" not in vars(network)
    with pytest.raises(pw.TooLargeError, match="the CPT of 'f0'"):
        network.cpt("f0")


def test_negative_findings_do_not_underflow():
    findings = {f"f{at}": pw.NoisyMax([1, 0], [[[1, 0], [1e-9, 1 - 1e-9]]]) for at in range(100)}
    cpts = {"d": [0.5, 0.5], "sure": pw.NoisyMax([1, 0], [np.eye(2)])} | findings
    network = pw.Network(dict.fromkeys(cpts, (0, 1)), dict.fromkeys([*findings, "sure"], "d"), cpts)
    evidence = dict.fromkeys(findings, 0) | {"sure": 1}
    log = engine_for(network, False).log_evidence(evidence)
    assert log == pytest.approx(math.log(0.5) + 100 * math.log(1e-9))


def test_a_node_with_many_parents_has_a_small_tree():
    network = diagnosis(100, 1, 100, 100)
    engine, plain = pw.engine(network), lowered(network)
    assert len(engine.tree.largest_clique) == 3
    assert plain.variables[:101] == network.variables
    assert not plain.noisy
    expected = float(quickscore(network, ["f0"], []).ln())
    assert pw.engine(plain).log_evidence({"f0": "yes"}) == pytest.approx(expected)
    assert engine.clique_marginals({"f0": "yes"})[1] == pytest.approx(expected)
    assert set(engine.plan().order) <= set(plain.variables)


def test_mistakes_are_named():
    network = diagnosis(4, 2, 2, 3)
    with pytest.raises(pw.UnknownOptionError, match="max_memory"):
        pw.engine(network, max_memry=1)
    plan = noisy_engine.hugin_engine(network).plan({"f0": "yes"})
    with pytest.raises(pw.QueryError, match="made for f0=yes"):
        plan.forward({"f0": "no"})
    with pytest.raises(pw.QueryError, match="parameters"):
        plan.with_values([1.0])


@settings(max_examples=20)
@given(SEEDS)
def test_the_search_for_causes_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    counts = dict(enumerate(rng.integers(2, 4, 10).tolist()))
    parents = {at: rng.permutation(6)[: rng.integers(1, 5)].tolist() for at in range(6, 10)}
    cpts = {at: rows(rng, 1, counts[at]) for at in range(6)}
    for at, its in parents.items():
        effects = [rows(rng, counts[it], counts[at]) for it in its]
        cpts[at] = pw.NoisyMax(rows(rng, 1, counts[at])[0], effects, at % 2)
    network = pw.Network({at: range(count) for at, count in counts.items()}, parents, cpts)
    evidence = {6: counts[6] - 1, 7: 0, 8: counts[8] - 1, 9: counts[9] - 1, 0: 1}
    findings, targets = pw.Findings(network, evidence, {1: rng.random(counts[1])}), [1, 2, 3, 4, 5]
    problem = Diagnosis.of(findings, pw.engine(network)._lowering(findings, targets), targets, None)
    try:
        joint = pw.engine(network, "enumeration").compute_joint(findings, targets)
    except pw.ImpossibleEvidenceError:
        with pytest.raises(pw.ImpossibleEvidenceError):
            next(problem.ranked(targets, None))
    else:
        joint = joint.reshape([counts[at] for at in targets])
        found = [joint[tuple(it)] for it in itertools.islice(problem.ranked(targets, None), 4)]
        assert found == pytest.approx(np.sort(joint[joint > 0])[::-1][:4])


def test_the_most_probable_of_many_causes():
    network = diagnosis(60, 3, 60, 60)
    engine, causes = pw.engine(network), network.variables[:60]
    evidence = dict.fromkeys(["f0", "f1"], "yes")
    odds = np.array([network.cpt(it)[0, 1] / network.cpt(it)[0, 0] for it in causes])
    spared = [
        network.noisy[name].rows[2::2, 0][list(map(network.parents(name).index, causes))]
        for name in evidence
    ]
    # Each cause costs at least 19 times, and one already explains much.
    sets = [list(it) for size in range(3) for it in itertools.combinations(range(60), size)]
    best = max(
        sets, key=lambda it: odds[it].prod() * math.prod(1 - 0.999 * q[it].prod() for q in spared)
    )
    found = engine.map(evidence, causes)
    assert [at for at, name in enumerate(causes) if found[name] == "yes"] == best
    whole = engine.map(evidence)
    tried = [engine.map(evidence | {"f2": state}) | {"f2": state} for state in ("no", "yes")]
    assert whole == max(tried, key=lambda it: engine.log_evidence(evidence | it))


def test_hopeless_queries_are_refused_at_once():
    engine = pw.engine(diagnosis(60, 200, 40, 60), max_seconds=0.05)
    with pytest.raises(pw.TooLargeError, match="the parents of 'f0'"):
        engine.map()
    with pytest.raises(pw.TooLargeError, match="no junction tree holds"):
        pw.engine(diagnosis(100, 200, 40, 60)).clique_marginals()
    with pytest.raises(pw.TooLargeError, match="188 unobserved noisy nodes"):
        engine.marginals({f"f{at}": "yes" for at in range(12)})


def test_many_unobserved_findings_agree_with_each_alone():
    engine = engine_for(diagnosis(30, 14, 5, 20), is_narrow=False)
    evidence = {"f0": "yes", "f1": "yes", "f2": "no", "d0": "yes", "d1": "no"}
    likelihoods = {"d1": [0.5, 2], "d2": [0, 1], "d3": [4, 1], "f3": [1, 3]}
    for name, found in engine.marginals(evidence, likelihoods=likelihoods).items():
        assert found == pytest.approx(engine.marginals(evidence, [name], likelihoods)[name])


def test_a_rare_middle_level_keeps_its_digits_in_the_whole_table():
    gate = pw.NoisyMax([0.5, 1e-20, 0.5], [[[1, 0, 0], [0.5, 0, 0.5]]])
    network = pw.Network({"a": [0, 1], "x": [0, 1, 2]}, {"x": ["a"]}, {"a": [0.5, 0.5], "x": gate})
    np.testing.assert_allclose(network.cpt("x")[:, 1], [1e-20, 5e-21], rtol=1e-14)
    assert pw.engine(network).map({"x": 1})["a"] == 0


@settings(max_examples=20)
@given(SEEDS)
def test_an_answer_does_not_depend_on_the_query_before(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    engine = engine_for(network, False)
    for evidence, likelihoods, _ in [random_case(rng, network) for _ in range(3)]:
        for weights in (likelihoods, None):
            fresh = engine_for(network, False).log_evidence(evidence, weights)
            assert engine.log_evidence(evidence, weights) == fresh
            for name in network.variables[:3] * (fresh > -math.inf):
                expected = engine_for(network, False).marginals(evidence, [name], weights)[name]
                assert (engine.marginals(evidence, [name], weights)[name] == expected).all()
                assert engine.log_evidence(evidence, weights) == fresh
