import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave_dynamic import Tracker
from pgmweave_dynamic.running import passes
from support.dynamic import as_hmmlearn, coupled_chains, hidden_chain, random_dynamic

SEEDS = st.integers(0, 10**6)


def with_gaps(tracker, steps, seed, **options):
    """Draw a table in which each column is full, empty or partly empty."""
    frame, rng = tracker.sample(steps, seed, **options), np.random.default_rng(seed)
    for name in tracker.model.variables:
        frame[name] = frame[name].mask(rng.random(len(frame)) < rng.choice([0, 0.5, 1]))
    return frame


def unrolled_evidence(frame):
    rows = enumerate(frame.to_dict("records"))
    return {(name, step): it for step, row in rows for name, it in row.items() if not pd.isna(it)}


def posteriors(engine, frame, model, steps):
    asked = [(name, step) for step in steps for name in model.variables]
    found = engine.marginals(unrolled_evidence(frame), asked)
    return np.concatenate(list(found.values())).reshape(len(steps), -1)


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 4))
def test_every_query_agrees_with_the_unrolled_network(seed, steps):
    model = random_dynamic(seed)
    tracker, engine = Tracker(model), pw.engine(model.unroll(steps + 2))
    frame = with_gaps(tracker, steps, seed)
    evidence, stream = unrolled_evidence(frame), tracker.stream()
    smoothed = posteriors(engine, frame, model, range(steps + 2))
    assert tracker.smooth(frame).to_numpy() == pytest.approx(smoothed[:steps])
    assert tracker.forecast(frame, 2).to_numpy() == pytest.approx(smoothed[steps:])
    assert tracker.smooth(frame, "v0").to_numpy() == pytest.approx(
        tracker.smooth(frame)["v0"].to_numpy()
    )
    assert tracker.log_evidence(frame) == pytest.approx(engine.log_evidence(evidence))
    for step, filtered in enumerate(tracker.filter(frame).to_numpy()):
        assert filtered == pytest.approx(posteriors(engine, frame[: step + 1], model, [step])[0])
        found = stream.update(frame.iloc[step])
        assert np.concatenate(list(found.values())) == pytest.approx(filtered)
    assert stream.log_evidence == pytest.approx(engine.log_evidence(evidence))
    engine = pw.engine(model.unroll(steps))
    decoded, best = unrolled_evidence(tracker.decode(frame)), engine.map(evidence) | evidence
    assert decoded.items() >= evidence.items()
    assert engine.log_evidence(decoded) == pytest.approx(engine.log_evidence(best))


@settings(max_examples=25)
@given(SEEDS)
def test_counts_are_the_slopes_of_the_weighted_log_evidence(seed):
    model = random_dynamic(seed)
    tracker, weights = Tracker(model), [2, 0.5, 1]
    frame = with_gaps(tracker, 3, seed, sequences=3)
    counts, logs = tracker.counts(frame, by="sequence", weights=weights)
    network, expected = model.unroll(3), np.zeros(len(counts))
    plan, starts = pw.engine(network).plan(), network.parameter_starts
    for (key, rows), weight in zip(frame.groupby("sequence"), weights, strict=True):
        gradient = plan.backward(unrolled_evidence(rows.drop(columns="sequence")))
        assert logs[key] == pytest.approx(gradient.log_evidence)
        first, *later = np.split(weight * gradient.counts, starts[[5, 10]])
        expected[model.first_parameters] += first
        expected[: len(later[0])] += sum(later)
    assert counts == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_blocks_checkpoints_and_logarithms_change_no_answer(seed, monkeypatch):
    tracker = Tracker(random_dynamic(seed))
    frame = with_gaps(tracker, 9, seed, sequences=2)

    def answers():
        counts, logs = tracker.counts(frame, by="sequence")
        best = tracker.log_evidence(tracker.decode(frame, by="sequence"), by="sequence")
        return np.hstack(
            [tracker.smooth(frame, by="sequence").to_numpy().ravel(), counts, logs, best]
        )

    whole = answers()
    monkeypatch.setattr(passes, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(passes, "ALWAYS_AVAILABLE", 0)
    monkeypatch.setattr(passes, "_BLOCK_ENTRIES", 0)
    assert answers() == pytest.approx(whole)
    monkeypatch.setattr(passes, "TINY", 0.05)
    assert answers() == pytest.approx(whole)


@pytest.mark.parametrize(("states", "symbols"), [(10, 10), (2, 3), (37, 5)])
def test_a_chain_agrees_with_hmmlearn(states, symbols):
    tracker = Tracker(hidden_chain(states, symbols))
    frame, peer = tracker.sample(700, 0, sequences=3)[["sequence", "y"]], as_hmmlearn(tracker.model)
    given = frame[["y"]].to_numpy(), [700] * 3
    found = tracker.smooth(frame, ["x"], by="sequence").to_numpy()
    np.testing.assert_allclose(found, peer.predict_proba(*given), atol=1e-12)
    assert tracker.log_evidence(frame, by="sequence").sum() == pytest.approx(peer.score(*given))
    best = tracker.log_evidence(tracker.decode(frame, by="sequence"), by="sequence").sum()
    assert best == pytest.approx(peer.decode(*given)[0], rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_a_chain_with_inputs_and_sensors_agrees_with_the_unrolled_network(seed):
    rng, sizes = np.random.default_rng(seed), {"u": 2, "y": 2, "x": 3, "z": 4}
    parents, previous = {"x": ["u"], "y": ["x"], "z": ["x", "u"]}, {"x": ["y", "x"], "y": ["y"]}

    def table(name, *groups):
        rows = math.prod(sizes[it] for group in groups for it in group.get(name, ()))
        return rng.dirichlet(np.ones(sizes[name]), rows)

    cpts = {name: table(name, previous, parents) for name in sizes}
    states, initial = (
        {it: range(sizes[it]) for it in sizes},
        {it: table(it, parents) for it in "xy"},
    )
    model = pw.DynamicNetwork(states, parents, cpts, previous, initial)
    tracker, engine = Tracker(model), pw.engine(model.unroll(30))
    frame = tracker.sample(30, seed).drop(columns="x")
    expected = posteriors(engine, frame, model, range(30))
    assert tracker.smooth(frame).to_numpy() == pytest.approx(expected)
    assert tracker.filter(frame).to_numpy()[-1] == pytest.approx(expected[-1])
    best = engine.map(unrolled_evidence(frame))
    assert tracker.decode(frame)["x"].tolist() == list(best.values())


def fixed_coin():
    cpts = {"coin": np.eye(2), "toss": [[0.9, 0.1, 0], [0.1, 0.8, 0.1]]}
    states = {"coin": ["p", "q"], "toss": ["heads", "tails", "edge"]}
    return pw.DynamicNetwork(
        states, {"toss": ["coin"]}, cpts, {"coin": ["coin"]}, {"coin": [0.5, 0.5]}
    )


def test_a_state_far_below_the_smallest_float_comes_back():
    tracker, tosses = Tracker(fixed_coin()), ["heads"] * 1000 + ["edge"]
    frame, stream = pd.DataFrame({"toss": tosses}), tracker.stream("coin")
    assert tracker.smooth(frame)["coin", "q"].tolist() == pytest.approx([1] * 1001)
    assert tracker.log_evidence(frame) == pytest.approx(math.log(0.5) + 1001 * math.log(0.1))
    assert [stream.update({"toss": it}) for it in tosses][-1]["coin"].tolist() == [0, 1]


def test_a_million_steps_do_not_underflow():
    tracker = Tracker(hidden_chain(2, 2))
    frame = tracker.sample(10**6, 0)[["y"]]
    expected = as_hmmlearn(tracker.model).score(frame.to_numpy())
    assert tracker.log_evidence(frame) == pytest.approx(expected, rel=1e-10)


def test_interleaved_sequences_keep_their_rows():
    tracker = Tracker(coupled_chains(3))
    frame = tracker.sample(4, 0, sequences=2).drop(columns="x1").iloc[[4, 0, 1, 5, 6, 2, 7, 3]]
    smoothed, ahead = (
        tracker.smooth(frame, by="sequence"),
        tracker.forecast(frame, 2, by="sequence"),
    )
    decoded = tracker.decode(frame, by="sequence")
    for key, rows in frame.groupby("sequence"):
        pd.testing.assert_frame_equal(smoothed.loc[rows.index], tracker.smooth(rows))
        pd.testing.assert_frame_equal(ahead.loc[key], tracker.forecast(rows, 2))
        pd.testing.assert_frame_equal(decoded.loc[rows.index], tracker.decode(rows))


def test_impossible_evidence_names_its_step_and_spares_the_rest():
    tracker = Tracker(fixed_coin())
    cells = {
        "id": list("abab"),
        "coin": ["q", "p", None, None],
        "toss": [None, None, "edge", "edge"],
    }
    frame = pd.DataFrame(cells, index=list("wxyz"))
    for query in (tracker.filter, tracker.smooth, tracker.decode, tracker.draw):
        with pytest.raises(pw.ImpossibleEvidenceError, match="step 1 of id=b, in row 'z'"):
            query(frame, by="id")
    counts, logs = tracker.counts(frame, by="id")
    assert logs.tolist() == pytest.approx([math.log(0.05), -math.inf])
    assert counts == pytest.approx(tracker.counts(frame[::2])[0])
    stream = tracker.stream()
    stream.update({"coin": "p", "toss": None})
    stream = pickle.loads(pickle.dumps(stream))
    with pytest.raises(pw.ImpossibleEvidenceError, match="step 1"):
        stream.update({"toss": "edge"})
    assert stream.update()["toss"] == pytest.approx([0.9, 0.1, 0])


def test_a_stream_takes_likelihoods_and_sets():
    stream = Tracker(fixed_coin()).stream()
    found = stream.update({"toss": pw.OneOf(["tails", "edge"])}, {"coin": [18, 2]})
    assert found["coin"] == pytest.approx([0.5, 0.5])
    assert stream.log_evidence == pytest.approx(math.log(1.8))


@pytest.mark.parametrize("seed", range(4))
def test_draws_follow_the_prior_and_the_posterior(seed):
    tracker, count = Tracker(random_dynamic(seed)), 3000
    frame = with_gaps(tracker, 3, seed)
    copies = frame.iloc[np.tile(range(3), count)]
    drawn = tracker.draw(copies.assign(key=np.arange(count).repeat(3)), seed, by="key")
    prior = tracker.sample(3, seed, sequences=count)
    for draws, exact in ((drawn, tracker.smooth(frame)), (prior, tracker.forecast(frame[:0], 3))):
        for name, state in exact:
            shares = (draws[name] == state).to_numpy().reshape(count, 3).mean(0)
            assert shares == pytest.approx(exact[name, state].to_numpy(), abs=0.04)


def test_only_hidden_chains_that_touch_share_a_belief():
    names = [f"x{it}" for it in range(60)]
    rows = dict.fromkeys(names, ((0.9, 0.1), (0.2, 0.8)))
    own, start = {it: [it] for it in names}, dict.fromkeys(names, (1, 0))
    apart = Tracker(pw.DynamicNetwork(dict.fromkeys(names, "ab"), {}, rows, own, start))
    assert apart.forecast([], 2)["x59", "b"].tolist() == pytest.approx([0, 0.1])
    wide = Tracker(coupled_chains(60))
    assert wide.log_evidence(wide.sample(5, 0)) < 0
    with pytest.raises(pw.TooLargeError, match="60 hidden variables"):
        wide.smooth([{"y0": "a"}])


def test_new_parameters_reuse_the_plans_and_survive_pickling():
    tracker, other = Tracker(hidden_chain(3, 3)), hidden_chain(3, 3, seed=1)
    sequences = tracker.sequences(tracker.sample(20, 0)[["y"]])
    tracker.log_evidence(sequences)
    changed = tracker.with_parameters(other.parameters)
    for its in (changed, pickle.loads(pickle.dumps(changed))):
        assert its.log_evidence(sequences) == pytest.approx(Tracker(other).log_evidence(sequences))


@pytest.mark.parametrize(
    ("frame", "by", "cause"),
    [
        ({"toss": ["heads", "haeds"]}, None, "row 1, column 'toss'"),
        ({"tosss": ["heads"]}, None, "looks like 'toss'"),
        ({"toss": ["heads"]}, "id", "unknown key column 'id'"),
        ({"toss": ["heads"]}, ["a", "b"], "unknown key column"),
        ({"toss": ["heads"], "id": [None]}, "id", "row 0 has no 'id'"),
    ],
)
def test_a_bad_table_is_refused_by_place(frame, by, cause):
    with pytest.raises(pw.PgmweaveError, match=cause):
        Tracker(fixed_coin()).filter(frame, by=by)


@settings(max_examples=40)
@given(SEEDS)
def test_sensors_that_are_not_asked_about_may_have_gaps(seed):
    model = random_dynamic(seed) if seed % 4 else hidden_chain(3, 4, seed)
    tracker, engine = Tracker(model), pw.engine(model.unroll(4))
    frame = with_gaps(tracker, 4, seed)
    for name in model.variables:
        if name not in model.carried:
            frame.loc[seed % 3, name] = None
    evidence = unrolled_evidence(frame)
    assert tracker.log_evidence(frame) == pytest.approx(engine.log_evidence(evidence))
    name = model.variables[0]
    expected = [engine.joint([(name, step)], evidence).values for step in range(4)]
    assert tracker.smooth(frame, [name]).to_numpy() == pytest.approx(np.array(expected))


def test_the_key_may_be_a_level_of_the_index():
    tracker = Tracker(hidden_chain())
    frame = tracker.sample(3, 0, sequences=2).drop(columns="x")
    indexed = frame.set_index("sequence", append=True)
    expected = [tracker.log_evidence(frame[["y"]][at : at + 3]) for at in (0, 3)]
    assert tracker.log_evidence(indexed, by="sequence").tolist() == pytest.approx(expected)
    assert tracker.decode(indexed, by="sequence").index.equals(indexed.index)
