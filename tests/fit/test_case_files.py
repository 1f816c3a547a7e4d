"""The case files of Netica, Hugin and GeNIe."""

import pandas as pd
import pytest

import pgmweave as pw
from pgmweave.tables import read_data
from pgmweave_fit import fit_network, learn_network
from pgmweave_fit.data import source

ARCS = [("rain", "wet")]
ROWS = [(3, "yes", "yes"), (1, "yes", None), (4, "no", "no"), (2, None, "no"), (1, "no", "yes")]
CLEAN = pd.DataFrame([row[1:] for row in ROWS for _ in range(row[0])], columns=["rain", "wet"])
STAMP = "// ~->[CASE-1]->~\n// File created by A, B, C on Jan 2, 2020\n\n"
FILES = {
    "tabs.cas": STAMP + "IDnum\tNumCases\train\twet\t\n"
    "1\t3\tyes\tyes\t\n2\t1\tyes\t*\t\n3\t4\tno\tno\t\n4\t2\t*\tno\t\n5\t1\tno\tyes\t\n",
    "aligned.cas": "// ~->[CASE-1]->~\nNumCases  rain  wet\n"
    " 3        yes   yes\n 1        yes   *\n 4        no    no \n 2   ?  no\n 1  no  yes\n",
    "mixed.cas": "idnum\t\tNUMCASES rain\twet\n"
    "1\t\t3 yes\tyes\n2 1\t\tyes\t*\n// a, b\n3\t4\tno  no\n4\t2\t\t*\tno\n5 1 no yes\n",
    "stamped.csv": STAMP + "numcases,rain,wet\n3,yes,yes\n1,yes,\n4,no,no\n2,*,no\n1,no,yes\n",
    "hugin.dat": '#,rain,wet\n3,"yes","yes"\n1,"yes",N/A\n4,"no","no"\n2,*,"no"\n1,"no","yes"\n',
    "genie.txt": CLEAN.to_csv(sep=" ", na_rep="*", index=False),
    "stars.csv": CLEAN.to_csv(na_rep="*", index=False),
}


def saved(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "fit",
    [
        lambda data: fit_network(ARCS, data),
        lambda data: fit_network(fit_network(ARCS, CLEAN), data),
        lambda data: learn_network(data, required=ARCS),
    ],
    ids=["graph", "network", "learn"],
)
def test_they_give_what_the_clean_table_gives(fit, name, tmp_path):
    found, expected = fit(saved(tmp_path, name, FILES[name])), fit(CLEAN)
    assert (found.variables, found.state_names) == (expected.variables, expected.state_names)
    assert found.report.cases == 11
    assert found.values == pytest.approx(expected.values, abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "x y \n" + "a  b\n" * 60,
        "x y \n" + " a b\n" * 60,
        "x\ty\n" + "a\tb\n" * 55 + "// so\n" + "a\tb\n" * 5,
    ],
)
def test_spaces_and_late_comments_shift_no_cell(text, tmp_path):
    assert read_data(saved(tmp_path, "a.cas", text)).to_numpy().tolist() == [["a", "b"]] * 60


def test_a_tabbed_file_may_have_empty_cells_and_spaces_in_them(tmp_path):
    frame = read_data(saved(tmp_path, "a.cas", "x\ty\nvery high\tb\n\tb\n"))
    assert frame.fillna("").to_numpy().tolist() == [["very high", "b"], ["", "b"]]


def test_only_a_first_column_holds_the_counts_of_hugin(tmp_path):
    assert fit_network(ARCS, saved(tmp_path, "a.dat", "rain,wet,#\nyes,no,7\n")).report.cases == 1


@pytest.mark.parametrize(("most", "readings"), [(10**6, 1), (10, 2)])
def test_a_graph_reads_a_small_file_once(most, readings, tmp_path, monkeypatch):
    path, read, calls = saved(tmp_path, "a.csv", FILES["stars.csv"]), source.read_chunks, []
    monkeypatch.setattr(source, "_MOST_HELD_BYTES", most)
    monkeypatch.setattr(source, "read_chunks", lambda *a, **k: calls.append(a) or read(*a, **k))
    assert fit_network(ARCS, path).values == pytest.approx(fit_network(ARCS, CLEAN).values)
    assert len(calls) == readings


def test_a_star_among_measurements_is_a_gap(tmp_path):
    path = saved(tmp_path, "a.csv", "x\n*\n" + "\n".join(str(at * 7 % 50 / 4) for at in range(50)))
    for network in (learn_network(path, bins=2), fit_network({"x": []}, path, bins=2)):
        assert network.states("x") == ("[-inf, 6.2)", "[6.2, inf)")


def test_a_star_among_ratings_is_a_state(tmp_path):
    path = saved(tmp_path, "a.csv", "stars,other\n*,a\n**,*\n***,b\n?,a\n")
    assert read_data(path).isna().sum().tolist() == [1, 1]
    for network in (learn_network(path), fit_network([("stars", "other")], path)):
        assert network.state_names == (("*", "**", "***"), ("a", "b"))
    assert learn_network(path, states={"other": ["a", "b", "*"]}).report.cases == 4


def test_counts_yield_to_what_is_asked_for(tmp_path):
    path = saved(tmp_path, "a.cas", FILES["tabs.cas"])
    assert fit_network(ARCS, path, keep=["NumCases"]).report.cases == 5
    assert fit_network(ARCS, path, weights="IDnum").report.cases == 15
    assert fit_network([*ARCS, ("NumCases", "wet")], path).report.cases == 5
    assert "NumCases" in learn_network(read_data(path)).variables
    assert learn_network(path, drop=["NumCases"]).report.cases == 5
    assert fit_network(ARCS, saved(tmp_path, "numbered.csv", FILES["hugin.dat"])).report.cases == 5


@pytest.mark.parametrize(
    ("count", "message"),
    [("2.5", "row 2: 'NumCases' must be a whole"), ("-1", "row 2: a weight"), ("1e18", "cases")],
)
def test_counts_that_no_graph_can_be_learned_from(count, message, tmp_path):
    with pytest.raises(pw.PgmweaveError, match=message):
        learn_network(saved(tmp_path, "a.cas", f"NumCases\tx\n{count}\ta\n1\tb\n"))


def test_total_between_other_rows_is_a_state(tmp_path):
    path = saved(tmp_path, "a.csv", "block\nmild\nTOTAL\nmild\nsevere\n")
    assert learn_network(path).states("block") == ("TOTAL", "mild", "severe")
