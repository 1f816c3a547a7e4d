"""Evidence as people give it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import pgmweave as pw
from pgmweave.batch import encode_cases
from pgmweave.cli import main
from pgmweave.tables import read_table
from support.networks import asia


def lone(*states):
    return pw.Network({"x": states}, cpts={"x": np.full(len(states), 1 / len(states))})


@pytest.mark.parametrize(
    "states",
    [
        ("[-inf, 5)", "[5, 12)", "[12, inf)"),
        ("<5", "5-12", "12+"),
        ("-INFINITY to 5", "5 to 12", "12 to 20"),
        ("-3 - 5", "5 - 12", "≥12"),
        ("[0;5[", "[5;12[", "[12;20]"),
        tuple(pd.interval_range(-2, periods=3, freq=7, closed="left")),
    ],
)
def test_a_number_finds_its_interval(states):
    network, numbers, codes = lone(*states), [0, 4.9, 5, 11.5, 12], [0, 0, 1, 1, 2]
    assert [network.encode("x", number) for number in numbers] == codes
    for column in (numbers, list(map(str, numbers))):
        assert encode_cases(network, pd.DataFrame({"x": column}))[:, 0].tolist() == codes


def test_a_number_in_no_interval_or_in_two_is_an_error():
    for network in (lone("(0, 1]", "(1, 2]"), lone("<1", "<2")):
        with pytest.raises(pw.UnknownNameError):
            network.encode("x", 0)
        with pytest.raises(pw.UnknownNameError, match="row 1"):
            encode_cases(network, pd.DataFrame({"x": [None, 0]}))


def test_a_number_finds_the_state_that_spells_it_and_never_a_position():
    assert lone("1", "0").encode("x", 0) == 1
    assert lone("FALSE", "TRUE").encode("x", True) == 1
    with pytest.raises(pw.UnknownNameError):
        lone("no", "yes").encode("x", 0)


def test_one_of_and_between_on_states():
    engine = pw.engine(lone("<5", "5-12", "12-20", "20+"))
    assert_allclose(engine.marginals({"x": pw.OneOf(["<5", 25])})["x"], [0.5, 0, 0, 0.5])
    assert engine.probability(
        {"x": pw.Between(5, 20)}, {"x": pw.Between(12, None)}
    ) == pytest.approx(0.5)
    with pytest.raises(pw.QueryError, match="range from 7 up cuts through the state '5-12'"):
        engine.marginals({"x": pw.Between(7, None)})
    with pytest.raises(pw.ImpossibleEvidenceError):
        engine.marginals({"x": pw.OneOf([])})


def test_states_that_are_numbers_have_moments():
    engine = pw.engine(lone("6", "1", "2"))
    assert (engine.mean("x"), engine.variance("x")) == pytest.approx((3, 14 / 3))
    assert engine.quantile("x", [1 / 3, 0.5, 1]).tolist() == [1, 2, 6]


def test_the_best_states_know_their_probability():
    engine, evidence, weights = pw.engine(asia()), {"xray": "yes"}, {"lung": [3, 1]}
    best = engine.map(evidence, ["lung", "tub"], weights)
    joint = pw.engine(asia(), "enumeration").joint(["lung", "tub"], evidence, weights).values
    for each in (pickle.loads(pickle.dumps(best)), best):
        assert each.probability == pytest.approx(joint.max())
        assert each.upper_bound == pytest.approx(engine.log_evidence(evidence | best, weights))


def test_networks_impute_too():
    engine, rows = pw.engine(asia()), pd.DataFrame({"lung": ["yes"] * 20})
    assert set(engine.impute(rows)["xray"]) == {"yes"}
    assert set(engine.impute(rows, "draw", seed=0)["either"]) == {"yes"}


def test_the_command_takes_numbers_sets_and_titles(tmp_path):
    def output(*arguments):
        return CliRunner().invoke(main, ["query", str(tmp_path / "x.bif"), *arguments]).output

    pw.save(lone("<5", "5-12", ">=12"), tmp_path / "x.bif")
    assert "P(e) = 0.333333" in output("-e", "x=7.5") + output("-e", "x=>=12")
    assert "P(e) = 0.666667" in output("-e", "x=<5|5-12")
    assert "P(these states | e) = 0.5" in output("-e", "x>=5", "--map")
    titled = lone("a").with_annotations(pw.Annotations({"x": pw.Annotation("The age")}))
    with pytest.raises(pw.UnknownNameError, match="the title of 'x'"):
        titled.index("the age")


def test_measurements_for_intervals_are_read_in_their_file_s_style(tmp_path):
    (tmp_path / "x.csv").write_text("id;x\na;1,250\nb;7,5\n")
    table = read_table(tmp_path / "x.csv", ["x"])
    assert encode_cases(lone("<5", ">=5"), table)[:, 0].tolist() == [0, 1]


def test_named_states_use_the_levels_that_their_file_gave_them():
    levels = pw.Annotations({"x": pw.Annotation(intervals=("0 to 5", "5 to INFINITY"))})
    network = lone("0 to <5", ">= 5").with_annotations(levels)
    assert network.encode("x", 7) == 1
    assert encode_cases(network, pd.DataFrame({"x": [7, 1]}))[:, 0].tolist() == [1, 0]


@pytest.mark.parametrize("ends", [(5, 5), (9, 14), (None, 5)])
def test_a_range_that_takes_one_end_of_a_band_of_whole_numbers_cuts_it(ends):
    with pytest.raises(pw.QueryError, match="cuts through"):
        pw.engine(lone("0-4", "5-9", "10-14")).probability({"x": pw.Between(*ends)})


def test_imputing_keeps_measurements():
    filled = pw.engine(lone("<5", ">=5")).impute(pd.DataFrame({"x": [7.5, None]}))
    assert filled["x"].tolist() == ["7.5", "<5"]


def test_the_gaps_of_a_dask_frame_can_be_confirmed():
    import dask.dataframe as dd

    lazy = pw.confirm_gaps(dd.from_pandas(pd.DataFrame({"x": ["low", None]}), 1))
    assert_allclose(pw.engine(lone("None", "low")).score_samples(lazy).compute(), np.log([0.5, 1]))
