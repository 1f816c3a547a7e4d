import json
import math

import pandas as pd
import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave_learn import learn_spn, log_likelihood, pseudo_log_likelihood
from support.learning import mixed_frame, noisy_chain, same_circuit


@pytest.fixture(autouse=True)
def cars(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = mixed_frame(200).drop(columns="large").dropna(how="all").round(1)
    frame.to_csv("cars.csv", index=False)
    return frame


def run(line):
    return CliRunner().invoke(main, line.split())


def test_learn_and_score_agree_with_the_functions(cars):
    assert run("learn cars.csv -o cars.spn -m learnspn -O min-rows=80 --seed 2").exit_code == 0
    circuit = learn_spn(cars, "learnspn", seed=2, min_rows=80)
    assert same_circuit(pw.load("cars.spn"), circuit)
    scores = json.loads(run("score cars.spn cars.csv --pll --cll --json").stdout)
    assert scores["log_likelihood"] == pytest.approx(log_likelihood(circuit, cars))
    assert scores["pseudo_log_likelihood"] == pytest.approx(pseudo_log_likelihood(circuit, cars))
    assert scores["log_likelihood"] < scores["conditional_log_likelihood"] < 0


def test_a_file_of_numbers_needs_no_header():
    pd.DataFrame(noisy_chain(100)).to_csv("bits.csv.gz", header=False, index=False)
    run("learn bits.csv.gz --validation bits.csv.gz -O effort=0.01 --drop 5 -o bits.spn")
    assert pw.load("bits.spn").variables == (0, 1, 2, 3, 4)
    assert "rows: 100\nlog likelihood: -" in run("score bits.spn bits.csv.gz").stdout


def test_a_target_gives_a_classifier(cars):
    assert "has no 'colour'" in run("learn cars.csv --target colour -o cars.spn").stderr
    cars.dropna().to_csv("cars.csv", index=False)
    assert "% sure on average" in run("learn cars.csv --target colour -o cars.spn").stderr
    assert pw.engine(pw.load("cars.spn")).map({"weight": 1100}, ["colour"]) == {"colour": "blue"}


def test_a_quantity_is_no_target(cars):
    for weights in (cars["weight"], cars["weight"].round()):
        cars.assign(weight=weights).dropna().to_csv("cars.csv", index=False)
        assert "holds quantities" in run("learn cars.csv --target weight -o cars.spn").stderr


def test_many_numbered_classes_are_a_target(tmp_path):
    (tmp_path / "letters.csv").write_text(
        "a,letter\n" + "".join(f"{n % 2},{n % 26}\n" for n in range(156))
    )
    run("learn letters.csv --target letter -m learnspn -o letters.spn")
    assert len(pw.load("letters.spn").states("letter")) == 26


def test_states_that_differ_only_in_case_are_asked_about(tmp_path):
    (tmp_path / "genes.csv").write_text("gene,height\nAa,1.5\naa,1.7\n")
    assert "row 3, column 'gene': 'aa' is also" in run("learn genes.csv -o genes.spn").stderr
    run("learn genes.csv -o genes.spn --categorical gene")
    assert pw.load("genes.spn").states("gene") == ("Aa", "aa")


def test_an_identifier_column_is_not_learned(cars):
    cars.assign(plate=[f"car {row}" for row in cars.index]).to_csv("cars.csv", index=False)
    assert "pass --drop plate" in run("learn cars.csv -o cars.spn -m spn-b").stderr
    assert run("learn cars.csv -o cars.spn -m spn-b --drop plate").exit_code == 0
    cars.assign(**{"car id": cars.index.map("c{}".format)}).to_csv("cars.csv", index=False)
    assert "pass --drop 'car id'" in run("learn cars.csv -o cars.spn").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o cars.bif", "must end in .spn"),
        ("-o cars.csv", "is the data"),
        ("-o nowhere/cars.spn", "there is no folder"),
        ("-o cars.spn -O seed=1", "unknown option 'seed'"),
        ("-o cars.spn -O effort=much", "effort must be a number"),
        ("-o cars.spn --drop color", "'colour'"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(arguments, message, tmp_path):
    result = run(f"learn cars.csv {arguments}")
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["cars.csv"]


def test_validation_cells_are_states_as_the_data_s_are(tmp_path):
    (tmp_path / "train.csv").write_text("doors\n" + "2\n4\nmore\n" * 5)
    (tmp_path / "valid.csv").write_text("doors\n2\n?\n4\n")
    assert run("learn train.csv --validation valid.csv -O effort=0.01 -o doors.spn").exit_code == 0
    assert pw.load("doors.spn").states("doors") == ("2", "4", "more")


def test_score_reads_states_as_written_and_can_ignore_a_lookalike(tmp_path):
    states = {"grade": ["NA", "1", "01", "?"], "size": ["s", "l"]}
    circuit = pw.Product([pw.Categorical("grade", [0.1, 0.2, 0.3, 0.4]), pw.Indicator("size", "s")])
    pw.save(pw.Circuit(circuit, states), "grades.spn")
    (tmp_path / "grades.csv").write_text("grade,sizes\nNA,3\n01,3\n?,3\n")
    assert "looks like 'size'" in run("score grades.spn grades.csv").stderr
    scores = json.loads(run("score grades.spn grades.csv --keep sizes --json").stdout)
    assert scores["log_likelihood"] == pytest.approx(math.log(0.1 * 0.3 * 0.4) / 3)


def test_dates_and_weights_are_read_from_a_file(tmp_path):
    days = pd.date_range("2021-01-01", periods=90)
    frame = pd.DataFrame({"day": days, "late": days > "2021-03-01", "n": 1 + 9 * (days.day == 1)})
    frame.to_csv("days.csv", index=False)
    assert run("learn days.csv -m learnspn --weight n -o days.spn").exit_code == 0
    drawn = pw.engine(pw.load("days.spn")).sample(2000, seed=0)
    assert drawn.columns.tolist() == ["day", "late"]
    assert (drawn["day"].dt.day == 1).mean() == pytest.approx(30 / 117, abs=0.05)
    assert "log likelihood: -" in run("score days.spn days.csv --keep n").stdout
    (tmp_path / "days.csv").write_text(frame.to_csv(index=False).replace("02-28", "02-30"))
    assert "row 60, column 'day': '2021-02-30'" in run("learn days.csv -o days.spn").stderr
