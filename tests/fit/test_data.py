"""The tables that fitting takes, the states that they show, and `pgmweave fit`."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.cli import main
from pgmweave.tables import write_table
from pgmweave_fit import fit_network, learn_network
from pgmweave_fit.data import source
from pgmweave_fit.data.intervals import equal_shares, interval_states
from pgmweave_fit.fitting import counting
from support.fitting import draw, table
from support.networks import asia

GRAPH = {name: asia().parents(name) for name in asia().variables}


def states_of(cells, **options):
    return learn_network(pd.DataFrame({"x": cells}), "chow-liu", **options).states("x")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["fit", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


@pytest.mark.parametrize("model", [asia(), GRAPH], ids=["network", "graph"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "dask", "polars", "pieces"])
def test_every_kind_of_table_gives_the_same(model, kind, tmp_path, monkeypatch):
    frame = table(asia(), 300, 0.1).astype("string").assign(n=np.arange(300) % 3)
    options = {"weights": "n", "max_iterations": 3}
    expected, data = fit_network(model, frame, **options), frame
    if kind == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
    elif kind == "polars":
        data = pytest.importorskip("polars").from_pandas(frame)
    elif kind == "pieces":
        monkeypatch.setattr(source, "_CELLS_AT_ONCE", 80)
        monkeypatch.setattr(counting, "ALWAYS_AVAILABLE", 100)
    else:
        write_table(frame, data := tmp_path / f"cases.{kind}")
    fitted = fit_network(model, data, **options)
    assert fitted.state_names == expected.state_names
    assert fitted.values == pytest.approx(expected.values)


def test_a_pgmpy_model_may_have_all_its_tables_or_none():
    from pgmpy.models import DiscreteBayesianNetwork

    whole, data = pw.convert(asia(), "pgmpy"), table(asia(), 100, 0.1)
    for model, ours in ((whole, asia()), (DiscreteBayesianNetwork(whole.edges), GRAPH)):
        assert fit_network(model, data).report.log_likelihood == pytest.approx(
            fit_network(ours, data).report.log_likelihood
        )


def test_an_array_holds_a_graphs_states_with_or_without_the_hidden_column():
    cases = draw(asia(), 50)[:, 1:3] * 5
    for array in (cases, np.c_[np.full(50, np.nan), cases]):
        fitted = fit_network([("h", "a"), ("h", "b")], array, hidden={"h": ["p", "q"]}, restarts=1)
        assert (fitted.states("h"), fitted.states("b")) == (("p", "q"), (0, 5))


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        (["b", "a", None, "NA", "?", "None"], ("None", "a", "b")),
        (["EU", "NA"], ("EU", "NA")),
        (["10", "9", "9.0"], ("9", "10")),
        (["2", "4", "more"], ("2", "4", "more")),
        ([2.0, np.nan, 1.0], (1, 2)),
        ([True, False, None], (False, True)),
        ([0.5, 1.5] * 3, (0.5, 1.5)),
        (pd.Categorical(["low"], ["low", "high"]), ("low", "high")),
        ([*range(1, 13)] * 2, tuple(range(1, 13))),
        ([*range(30)] * 2, ("[-inf, 10)", "[10, 20)", "[20, inf)")),
        ([0] * 90 + [*range(11, 31)], ("[-inf, 10)", "[10, 21)", "[21, inf)")),
        (
            [0] * 400 + [*range(10, 20)] * 10 + [60] * 900 + [72],
            ("[-inf, 10)", "[10, 60)", "[60, inf)"),
        ),
        (["Aa", "aa"], ("Aa", "aa")),
        ([1.25, 1.57, 3.14], ("[-inf, 1.5)", "[1.5, 3)", "[3, inf)")),
    ],
)
def test_columns_show_their_states(cells, states):
    found = states_of(cells)
    assert (found, list(map(type, found))) == (states, list(map(type, states)))


def test_states_and_bins_can_be_given():
    assert states_of([1, 2, 3], bins={"x": [2.5]}) == ("[-inf, 2.5)", "[2.5, inf)")
    assert len(states_of(np.linspace(0, 1, 999), bins=7)) == 7
    assert states_of([*range(30)], states={"x": range(40)}) == tuple(range(40))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, unique=True))
def test_every_interval_holds_some_of_the_numbers(numbers):
    values = np.unique(numbers)
    cuts = equal_shares(values, np.ones(len(values)), 4)
    assert np.bincount(np.searchsorted(cuts, values, "right"), minlength=len(cuts) + 1).all()
    model = pw.Model("bayesian", {"x": interval_states(cuts)})
    assert [model.encode("x", it) for it in values] == np.searchsorted(
        cuts, values, "right"
    ).tolist()


def test_raw_numbers_are_evidence_after_saving(tmp_path):
    x = np.random.default_rng(0).normal(size=2000)
    data = pd.DataFrame({"x": x, "sign": np.where(x > 0, "up", "down")})
    network = learn_network(data)
    assert pw.engine(network).marginals()["x"] == pytest.approx(0.2, abs=0.01)
    for suffix in ("xdsl", "net"):
        pw.save(network, path := tmp_path / f"model.{suffix}")
        assert pw.engine(pw.load(path)).marginals({"x": 99.5})["sign"][1] > 0.99


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"P{it}" for it in range(30)], "row 0: the column 'x' looks like an identifier"),
        (pd.Categorical([f"P{it}" for it in range(30)]), "row 0: .* looks like an identifier"),
        (["a", "b", "a "], "row 2: the column 'x' has 'a ' beside 'a'"),
        (range(100, 400, 7), "row 0: the column 'x' looks like an identifier"),
        (range(100, 130), "row 0: the column 'x' looks like an identifier"),
        ([*np.linspace(0, 1, 30), "high"], "row 30: the column 'x' holds measurements, but 'high'"),
        ([*np.linspace(0, 1, 300), np.inf], "row 300: .* inf is not a finite number"),
        (pd.to_datetime(["2020-01-01"]), "row 0: the column 'x' holds times"),
        ([[1], [2]], "not single values"),
    ],
)
def test_doubtful_columns_are_named_with_a_row(cells, message):
    with pytest.raises(pw.QueryError, match=message):
        states_of(cells)


def test_measurements_are_read_in_the_files_own_style(tmp_path):
    rows = (f"{it}.{it:03},5;{'ab'[it > 15]}" for it in range(1, 31))
    (path := tmp_path / "sums.csv").write_text("\n".join(["x;y", *rows]))
    for network in (fit_network([("x", "y")], path), learn_network(path)):
        assert network.states("x") == ("[-inf, 11000)", "[11000, 21000)", "[21000, inf)")
        assert network.report.cases == 30


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pw.save(asia(), "asia.bif")
    cases = table(asia(), 500, 0.1)
    write_table(cases.assign(patient=[f"P{it}" for it in range(500)]), "cases.csv")
    return cases


def test_the_command_fits_a_model(folder):
    text = run("asia.bif", "cases.csv", "-o", "out.net", "--confidence", 50, "--fixed", "SMOKE")
    expected, found = fit_network(asia(), folder, confidence=50, fixed="smoke"), pw.load("out.net")
    assert found.values == pytest.approx(expected.values)
    assert found.annotations["asia"].experience == pytest.approx([550])
    assert "Columns that are not variables: patient" in text


def test_the_command_says_when_the_format_loses_the_experience(folder):
    options = "asia.bif", "cases.csv", "--experience", "-o"
    assert "cannot hold them: experience counts" in run(*options, "out.xdsl")
    assert "cannot hold them: experience counts" in run(*options, "out.bif")
    assert "Not kept" not in run(*options, "out.net")


def test_the_command_takes_a_graph(folder, tmp_path):
    (tmp_path / "graph.csv").write_text("node,class,parents\nh,,\nxray,,h\ndysp,,h\n")
    options = "cases.csv", "--hidden", "h=ill,well", "--restarts", 1, "--max-iterations", 5, "-o"
    run("graph.csv", *options, "a.bif")
    run("--arc", "h", "xray", "--arc", "h", "dysp", *options, "b.bif")
    assert pw.load("a.bif").states("h") == ("ill", "well")
    assert (tmp_path / "a.bif").read_text() == (tmp_path / "b.bif").read_text()


def test_the_command_learns_a_graph(folder, tmp_path):
    options = (
        "-m",
        "hill-climbing",
        "--require",
        "asia",
        "tub",
        "--tier",
        "smoke",
        "--tier",
        "lung,bronc",
    )
    text = run("cases.csv", "-o", "out.xdsl", "--drop", "patient", "--picture", "out.svg", *options)
    assert "asia tub given" in text
    assert "smoke" in pw.load("out.xdsl").parents("bronc")
    assert "smoke" in (tmp_path / "out.svg").read_text()


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, "cases.csv", "cases.csv: row 2: the column 'patient' looks like an identifier"),
        (
            "smoke\nyes\nyse\n",
            "asia.bif bad.csv",
            "bad.csv: row 3, column 'smoke': unknown state 'yse'",
        ),
        ("smoek,tub\nyes,no\n", "asia.bif bad.csv", "'smoek' is not a variable, but looks like"),
        ("smoek,tub\nyes,no\n", "bad.csv --arc smoke tub", "'smoek' is not a variable, but looks"),
        ("a,b\nyes,x\nYes,y\n", "bad.csv", "row 3: the column 'a' has 'Yes' beside 'yes'"),
        ("a,b\nyes,x\nyes.,y\n", "bad.csv", "row 3: the column 'a' has 'yes.' beside 'yes'"),
        ("a,b\nx,1\nTotal,1\n", "bad.csv --arc a b", "row 3: the column 'a' has 'Total' once"),
        ("a\n" + "".join(f"{it % 25} mm\n" for it in range(50)), "bad.csv", "has a unit"),
        ("a,b\n", "bad.csv --arc a b", "no cases"),
        ("smoke,tub\n", "asia.bif bad.csv", "no cases"),
        (None, "cases.csv -o cases.csv", "is the data"),
        (None, "cases.csv -o out.spn", "cannot be written as"),
        (None, "cases.csv --picture out.gif", "not .gif"),
    ],
)
def test_the_command_names_the_cause(folder, tmp_path, content, arguments, message):
    (tmp_path / "bad.csv").write_text(content or "")
    assert message in run("-o", "out.bif", *arguments.split(), status=2)
    assert not (tmp_path / "out.bif").exists()


def test_options_of_the_other_job_are_refused(folder):
    assert "--fixed needs a MODEL" in run("cases.csv", "-o", "a.bif", "--fixed", "tub", status=2)
    assert "takes no MODEL" in run("asia.bif", "cases.csv", "-o", "a.bif", "-m", "tan", status=2)
