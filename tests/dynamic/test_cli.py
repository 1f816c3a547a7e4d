import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave_dynamic import Tracker
from support.dynamic import coupled_chains

MODEL = coupled_chains(2)


@pytest.fixture
def track(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pw.save(MODEL, "model.net")

    def run(text, *options):
        (tmp_path / "steps.csv").write_text(text)
        result = CliRunner().invoke(
            main, ["track", "model.net", "steps.csv", "-o", "out.csv", *options]
        )
        return result.output if result.exit_code else pd.read_csv("out.csv", dtype={"id": str})

    return run


def test_an_empty_row_is_a_step(track):
    expected = Tracker(MODEL).smooth({"y0": ["a", None, "b"]})["x0", "a"].tolist()
    for text in ("y0\na\n\nb\n", "y0,y1\na,\n,\nb,\n", "day,y0\n1,a\n2,\n3,b\n"):
        assert track(text, "--smooth")["P(x0=a)"].tolist() == pytest.approx(expected)


def test_keys_are_copied_to_every_kind_of_answer(track):
    text = "id,y0\n07,a\n08,b\n07,b\n"
    assert track(text, "--by", "id", "--decode")["id"].tolist() == ["07", "08", "07"]
    ahead = track(text, "--by", "id", "--forecast", "1", "-v", "x1")
    assert ahead.iloc[:, :2].to_numpy().tolist() == [["07", 2], ["08", 1]]
    log = track(text, "--by", "id", "--score").set_index("id").loc["08", "log_probability"]
    assert math.exp(log) == pytest.approx(pw.engine(MODEL.first).marginals()["y0"][1])


def test_a_gap_is_no_state_called_none(track):
    states = {"x": ["None", "some"]}
    pw.save(
        pw.DynamicNetwork(states, {}, {"x": np.eye(2)}, {"x": ["x"]}, {"x": [0.5, 0.5]}),
        "model.net",
    )
    assert track("day,x\n1,some\n2,\n")["P(x=some)"].tolist() == [1, 1]


def test_mistakes_are_named(track):
    assert "row 3" in track("y0\na\nc\n")
    assert "ask one" in track("y0\na\n", "--smooth", "--decode")
    assert "one sequence" in track("id,y0\n1,a\n2,a\n", "--by", "id", "--plot", "a.svg")


def test_the_picture_averages_a_long_sequence():
    tracker = Tracker(MODEL)
    posteriors = tracker.smooth(tracker.sample(4001, 0)[["y0"]], ["x0"])
    chart = pw.plot(posteriors).diagram
    [(title, [(state, line), _])] = chart.panels
    assert (title, state, len(chart.x)) == ("x0", "a", 1334)
    assert line[-1] == pytest.approx(posteriors["x0", "a"][-2:].mean())


def test_rows_whose_dates_go_back_are_refused(track):
    text = "day,id,y0\n2024-01-02,p,a\n,p,a\n2024-01-01,q,b\n2024-01-03,p,a\n"
    assert "row 4: 'day' goes back in time" in track(text)
    assert len(track(text, "--by", "id")) == len(track(text, "--keep", "day")) == 4
    assert "row 6: 'day'" in track(text + "2023-12-31 23:00,q,a\n", "--by", "id")
    assert "'day'" in track("born,day,y0\n1990-05-05,2024-02,a\n1990-05-05,2024-01,a\n")
    assert len(track("due,day,y0\n2025-03-01,2024-01-01,a\n2025-02-01,2024-01-02,a\n")) == 2


def test_an_empty_note_is_printed_empty(track):
    track("note,y0\nlate,a\n,b\n")
    printed = CliRunner().invoke(main, ["track", "model.net", "steps.csv", "--decode"]).stdout
    assert [line.split()[0] for line in printed.splitlines()] == ["note", "late", "b"]


@pytest.mark.parametrize(
    "dating", [pd.DatetimeIndex, pd.DatetimeIndex.to_period, lambda it: it.date]
)
def test_a_tracker_refuses_them_too_in_a_column_or_the_index(dating):
    frame = pd.DataFrame({"day": dating(pd.date_range("2024-01-01", periods=3)), "y0": "a"})
    for dated in (frame, frame.set_index("day")):
        Tracker(MODEL).filter(dated)
        with pytest.raises(pw.QueryError, match="'day' goes back in time"):
            Tracker(MODEL).filter(dated[::-1])
