import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.batch.cases import encode_cases
from pgmweave.batch.decoding import decode_cases
from pgmweave.batch.encoding import columns
from support.networks import asia

GAP = np.nan
TEXT_DTYPES = [object, "category", "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string())]


def independent(states):
    cpts = {name: np.full(len(names), 1 / len(names)) for name, names in states.items()}
    return pw.Network(states, {}, cpts)


def codes_of(states, cells):
    return encode_cases(independent({"x": states}), pd.DataFrame({"x": cells}))[:, 0]


@pytest.mark.parametrize(
    ("states", "cells", "expected"),
    [
        (["a", "b"], pd.Categorical(["b", None, "a"], ["unused", "b", "a"]), [1, GAP, 0]),
        ([3, 1, 2], [1.0, GAP, 3.0], [1, GAP, 0]),
        ([3, 0], pd.array([0, None, 3], "Int8"), [1, GAP, 0]),
        ([3, 0], pd.array([0, None, 3], "int64[pyarrow]"), [1, GAP, 0]),
        (["2", "1"], [1.0, GAP, 2.0], [1, GAP, 0]),
        ([2, 1], ["1", "", " 2.0 "], [1, GAP, 0]),
        ([0.1, 0.2], np.array([0.2, GAP, 0.1], np.float32), [1, GAP, 0]),
        (["0.1", "0.2"], pd.array([0.2, None, 0.1], "float[pyarrow]"), [1, GAP, 0]),
        ([0.1, 0.2], pd.Categorical(np.array([0.2, GAP, 0.1], np.float32)), [1, GAP, 0]),
        ([2**60, 2**60 + 1], [2**60 + 1, 2**60], [1, 0]),
        ([True, False], [False, True], [1, 0]),
        ([True, False], [0.0, GAP, 1.0], [1, GAP, 0]),
        ([1, 0], pd.array([False, None, True]), [1, GAP, 0]),
        (["TRUE", "FALSE"], pd.read_csv(io.StringIO("x,y\nFALSE,1\n,1\nTRUE,1"))["x"], [1, GAP, 0]),
        ([True, False], ["false", "NA", "TRUE"], [1, GAP, 0]),
        (["None", "NA", "nan", "?"], ["None", "NA", "nan", "?", None], [0, 1, 2, 3, GAP]),
        (["a", "A"], ["A", "a"], [1, 0]),
        (["1", "01"], ["01", "1"], [1, 0]),
        (["", "a"], ["", None], [0, GAP]),
        (["é", "b"], ["E\u0301", pd.NA, pd.NaT], [0, GAP, GAP]),
        ([("t", 1), "b"], [("t", 1), "b"], [0, 1]),
        (["a"], [GAP, GAP], [GAP, GAP]),
        ([3, 0], pd.arrays.SparseArray([0, 3, 0]), [1, 0, 1]),
        ([3, 0], np.array([0, GAP, 3], np.float16), [1, GAP, 0]),
        ([3, 0], np.array([0, 3], ">i4"), [1, 0]),
        ([pd.Timestamp(9), pd.Timestamp(8)], np.array([8, "NaT", 9], "M8[ns]"), [1, GAP, 0]),
        ([pd.Period("2020"), "b"], pd.PeriodIndex(["2020", None], freq="Y"), [0, GAP]),
    ],
)
@pytest.mark.parametrize("repeats", [1, 200])
def test_cells_as_pandas_makes_them(states, cells, expected, repeats):
    repeated = pd.Series(cells).repeat(repeats)
    np.testing.assert_array_equal(codes_of(states, repeated), np.repeat(expected, repeats))


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize(
    ("states", "cells", "expected"),
    [
        (["a", "b"], pa.array(["b", None, "A ", "*"]), [1, GAP, 0, GAP]),
        (["a", "b"], pa.array(["b", None], pa.string_view()), [1, GAP]),
        (["a", "b"], pa.array(["b", None, "a"]).dictionary_encode(), [1, GAP, 0]),
        (["a", "b"], pa.array(["b", None, "a"]).dictionary_encode("encode"), [1, GAP, 0]),
        (["a", "b"], pa.nulls(1), [GAP]),
        ([2**60, 2**60 + 1], pa.array([2**60 + 1, None, 2**60]), [1, GAP, 0]),
        (["TRUE", "FALSE"], pa.array([False, None, True]), [1, GAP, 0]),
        ([0.1, 0.2], pa.array([0.2, None, GAP, 0.1], pa.float32()), [1, GAP, GAP, 0]),
        (["<5", "5+"], pa.array([7, None, 2]), [1, GAP, 0]),
        (["<5", "5+"], pa.array(["7,5", None, "2,5"]), [1, GAP, 0]),
        (["<5", "5+"], pa.array(["7", None, "<5"]).dictionary_encode(), [1, GAP, 0]),
        ([], pa.array([Decimal("1.5"), None]), [1.5, GAP]),
        ([], pa.array([True, False]), [1, 0]),
        ([], pa.array([3, None]), [3, GAP]),
    ],
)
def test_cells_as_arrow_and_polars_hold_them(states, cells, expected, repeats):
    model = pw.Model("bayesian", {"x": states, "y": states})
    column = pa.chunked_array([cells] * repeats)
    table = pa.table({"y": column, "other": [[1]] * len(column), "x": column})
    for given_table in (table, pl.from_arrow(table)):
        codes = encode_cases(model, given_table)
        np.testing.assert_array_equal(codes.T, [expected * repeats] * 2)


@pytest.mark.parametrize(
    ("states", "dtype"),
    [
        ([0.5, 2.0], ">f8"),
        ([0.5, 2.0], "Sparse[float]"),
        (pd.date_range("2020", periods=2), "M8[s]"),
        (pd.date_range("2020", periods=2, tz="UTC"), None),
        (pd.period_range("2020", periods=2, freq="M"), None),
        (pd.interval_range(0, 2), None),
        (["a", "b"], pd.ArrowDtype(pa.string_view())),
    ],
)
def test_rare_dtypes_have_only_their_distinct_cells_interpreted(states, dtype):
    cells = pd.Series([*states, None] * 100, dtype=dtype)
    model = pw.Model("bayesian", dict.fromkeys("xy", tuple(states)))
    frame = pd.DataFrame({"x": cells, "y": cells})
    np.testing.assert_array_equal(encode_cases(model, frame).T, [[0, 1, GAP] * 100] * 2)
    assert len(columns._factorized(columns.column_arrays(frame))[1]) <= 3


def test_a_column_of_runs():
    table = pa.table({"x": pc.run_end_encode(pa.array(["b", "b", None, "a"]))})
    codes = encode_cases(pw.Model("bayesian", {"x": ["a", "b"]}), table)
    np.testing.assert_array_equal(codes.ravel(), [1, 1, GAP, 0])


def test_each_chunk_may_have_its_own_dictionary():
    chunks = [pa.array(list(text) * 100).dictionary_encode() for text in ("ab", "ca")]
    table = pa.table({"x": pa.chunked_array(chunks), "y": pa.chunked_array(chunks[::-1])})
    codes = encode_cases(independent({"x": list("abc"), "y": list("abc")}), table)
    assert codes.tolist() == [[0, 2], [1, 0]] * 100 + [[2, 0], [0, 1]] * 100


@pytest.mark.parametrize("index", [range(2), range(5, 7), ["p", "q"]])
def test_an_arrow_table_keeps_the_index_that_pandas_gave_it(index):
    frame, engine = pd.DataFrame({"smoke": ["yes", "no"]}, index), pw.engine(asia())
    pd.testing.assert_series_equal(
        engine.score_samples(pa.table(frame)), engine.score_samples(frame)
    )
    with pytest.raises(pw.UnknownNameError, match=f"row {index[1]!r}, column 'smoke'"):
        engine.score_samples(pa.table(frame.assign(smoke=["yes", "maybe"])))


@given(st.data(), st.lists(st.text("abé 0", max_size=20), min_size=1, max_size=6, unique=True))
def test_text_in_any_storage_slicing_and_chunking(data, states):
    codes = data.draw(st.lists(st.integers(-1, len(states) - 1), min_size=1, max_size=30))
    start = data.draw(st.integers(0, len(codes) - 1))
    cells = pd.Series([None if code < 0 else states[code] for code in codes], dtype=object)
    expected = [GAP if code < 0 else code for code in codes[start:] + codes]
    for dtype in TEXT_DTYPES:
        typed = cells.astype(dtype)
        joined = pd.concat([typed[start:], typed], ignore_index=True)
        np.testing.assert_array_equal(codes_of(states, joined), expected)


@pytest.mark.parametrize("dtype", [*TEXT_DTYPES, float, "Int8"])
@pytest.mark.parametrize("rows", [0, 3])
def test_no_cells_or_only_gaps(dtype, rows):
    codes = codes_of(["a", "b"], pd.Series([None] * rows, dtype=dtype))
    np.testing.assert_array_equal(codes, [GAP] * rows)


def test_hundreds_of_spellings():
    cells = [" " * count + "ab"[count % 2] for count in range(300)]
    for dtype in TEXT_DTYPES:
        codes = codes_of(["a", "b"], pd.Series(cells, dtype=dtype))
        np.testing.assert_array_equal(codes, np.arange(300) % 2)


@pytest.mark.parametrize("dtype", [*TEXT_DTYPES, float])
def test_one_cell_is_another_state_in_each_column_and_later_frames_bring_new_cells(dtype):
    model = independent({"x": ["1", "2", "3"], "y": ["3", "1", "2"], "z": ["1", "2", "3"]})
    for cells, expected in [("1", [0, 1, 0]), ("2", [1, 2, 1]), ("3", [2, 0, 2])]:
        frame = pd.DataFrame({name: ["1", cells] for name in "zyx"}).astype(dtype)
        assert encode_cases(model, frame).tolist() == [[0, 1, 0], expected]


def test_hundreds_of_states_come_back():
    model = independent({"x": [f"s{k}" for k in range(300)], "y": range(128)})
    codes = np.column_stack([np.arange(300), np.arange(300) % 128])
    frame = decode_cases(model, codes)
    assert frame.iloc[255].tolist() == ["s255", 127]
    np.testing.assert_array_equal(encode_cases(model, frame), codes)


@pytest.mark.parametrize(
    ("states", "bad"),
    [
        (["yes", "no"], "maybe"),
        (["yes", "no"], "None"),
        (["yes", "no"], 1),
        (["yes", "no"], ["yes"]),
        (["a long state, one", "b"], "a long state, two"),
        (["ab", "AB"], "Ab"),
        ([1, 1000], "1,000"),
        ([0, 1], 0.5),
        ([0, 1], np.inf),
        ([0.1, 0.2], 0.100000001),
    ],
)
def test_a_bad_cell_is_named(states, bad):
    frame = pd.DataFrame({"x": [states[0]] * 3 + [bad]}, index=[10, 20, 30, 40])
    with pytest.raises(pw.UnknownNameError, match="row 40, column 'x': unknown state"):
        encode_cases(independent({"x": states}), frame)


def test_the_first_bad_cell_is_named_whichever_thread_meets_one():
    frame = pd.DataFrame({"xray": ["yes"] * 500, "smoke": "no"})
    frame.loc[300:, "smoke"] = "often"
    with pytest.raises(pw.UnknownNameError, match=r"row 300, column 'smoke'.*'often'.*'yes'"):
        pw.engine(asia(), "enumeration").score_samples(frame, n_jobs=4)


def test_headings_in_another_case_or_as_text():
    frame = pd.DataFrame({" SMOKE ": ["b"], "7": ["a"], "x": ["label"], "X": ["b"]})
    model = independent({"smoke": "ab", 7: "ab", "X": "ab"})
    assert encode_cases(model, frame).tolist() == [[1, 0, 1]]
    with pytest.raises(pw.QueryError, match="both stand for the variable 'smoke'"):
        encode_cases(model, frame.assign(Smoke="a"))


@pytest.mark.parametrize("heading", ["smok", "smoek", "Smoker", "smoking", "is_smoker"])
def test_a_mistyped_variable_is_not_ignored(heading):
    frame = pd.DataFrame({heading: ["yes", "no"], "xray": "no"})
    with pytest.raises(pw.UnknownNameError, match=f"{heading}.*looks like 'smoke'"):
        encode_cases(asia(), frame)
    assert np.isnan(encode_cases(asia(), frame, keep=[heading])).sum() == 14
    assert np.isnan(encode_cases(asia(), frame.assign(smoke="no"))).sum() == 12


def test_a_kept_column_is_not_evidence_unless_it_has_a_variable_s_own_name():
    model, frame = independent({"x": "ab", "y": "ab"}), pd.DataFrame({"X": ["b"], "y": "b"})
    np.testing.assert_array_equal(encode_cases(model, frame, keep=["X", "y"]), [[GAP, 1]])


def test_a_table_with_no_variable_is_refused():
    with pytest.raises(pw.UnknownNameError, match="no column is a variable"):
        encode_cases(asia(), pd.DataFrame({"id": [1]}))


def test_arrays_hold_numeric_states_or_else_positions():
    model = independent({"size": [5, 3], "colour": ["red", "green"]})
    np.testing.assert_array_equal(encode_cases(model, [[3, 1], [GAP, 0]]), [[1, 1], [GAP, 0]])
    filled = pw.engine(model, "enumeration").predict(np.array([[3, GAP], [GAP, 1]]))
    assert filled.tolist() == [[3, 0], [5, 1]]
    masked = np.ma.masked_equal([[3, 9], [9, 0]], 9)
    np.testing.assert_array_equal(encode_cases(model, masked), [[1, GAP], [GAP, 0]])
    by_name = independent({2: "abc", 0: "ab"})
    assert encode_cases(by_name, [[1, 99, 2]]).tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([[5, 0], [5, 2]], "row 1, column 1"),
        ([[5, -1]], "row 0, column 1"),
        ([[5, 0.5]], "row 0, column 1"),
        ([[0, 0]], "row 0, column 0"),
        ([[5, 0, 0]], "3 columns"),
        ([5, 0], "2-D array"),
        ([[5, 0], [5]], "2-D array"),
        ({"size": [5]}, "DataFrame"),
    ],
)
def test_bad_arrays(array, message):
    with pytest.raises(pw.PgmweaveError, match=message):
        encode_cases(independent({"size": [5, 3], "colour": "rg"}), array)


def test_decoded_dtypes():
    model = independent({"n": [4, 2], "b": [True, False], "t": ["x", "y"], "odd": [None, "a"]})
    frame = decode_cases(model, [[1, 1, 1, 0]])
    assert list(map(str, frame.dtypes)) == ["int64", "bool", "category", "object"]
    assert frame.iloc[0].tolist() == [2, False, "y", None]
    assert decode_cases(model, [[GAP] * 4]).isna().all(axis=None)


@pytest.mark.filterwarnings("error")
def test_tuples_as_states_and_bytes_as_identifiers():
    states = {"bin": [(0, 1), (2,)], "bins": ["u", "v"]}
    engine = pw.engine(pw.Network(states, cpts=dict.fromkeys(states, (0.25, 0.75))))
    found = engine.predict_proba(pd.DataFrame({"bin": [None], "b_id_s": [b"\xff"]}))
    assert found.columns.tolist() == [(name, state) for name in states for state in states[name]]
    assert found["bins", "v"].tolist() == pytest.approx([0.75])


def test_categoricals_with_few_no_and_many_categories_side_by_side():
    model = independent({"x": "ab", "y": "ab", "z": [f"s{k}" for k in range(200)], "w": [5, 3]})
    columns = {
        "z": pd.Categorical(["s199", None], model.states("z")[::-1]),
        "y": pd.Categorical([None, None]),
        "w": pd.Categorical([3, 5]),
        "x": pd.Categorical([None, "b"], [*map(str, range(1000)), "b"]),
    }
    expected = [[GAP, GAP, 199, 1], [1, GAP, GAP, 0]]
    np.testing.assert_array_equal(encode_cases(model, pd.DataFrame(columns)), expected)


def test_a_list_is_named_among_many_distinct_objects():
    frame = pd.DataFrame({"x": pd.Series([*(" " * k + "a" for k in range(99)), [1]], dtype=object)})
    with pytest.raises(pw.UnknownNameError, match="row 99, column 'x'"):
        encode_cases(independent({"x": "ab"}), frame)
