"""From the columns of a DataFrame to state positions, a block of rows at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from pgmweave.base.arrays import Floats, Ints
from pgmweave.batch.states import States
from pgmweave.tables.times import seconds_of

#: Writes the codes of some rows by variable, with `INVALID` for a cell that it cannot take.
Encoder: TypeAlias = Callable[[slice, Floats], object]

# To interpret so many cells takes no longer than to find the equal ones.
_FEW_CELLS = 256


def column_arrays(frame: pd.DataFrame) -> list[Any]:
    """Return each column's own array, which must not be changed."""
    bare = frame.copy(deep=False)
    # pandas would copy the one, and look up the other, for each column.
    bare.attrs, bare.columns = {}, pd.RangeIndex(frame.shape[1])
    return [it.values if isinstance(it.dtype, np.dtype) else it.array for _, it in bare.items()]


def encoders(columns: Mapping[int, Any], states: Sequence[States]) -> Iterator[Encoder]:
    """Yield what encodes these arrays of cells, which are keyed by their variables' positions."""
    alike: dict[tuple[Any, States], list[int]] = defaultdict(list)
    for position, cells in columns.items():
        if isinstance(cells, pd.Categorical):
            codes = states[position].codes(_listed(cells.dtype.categories.array))
            yield partial(_look_up, position, cells.codes, codes)
        elif (
            not (states[position].names or states[position].time_dtype)
            and cells.dtype.kind in "biuf"
        ):
            yield partial(_copy, position, cells, np.asarray)
        elif cells.dtype.kind in "iuf" and states[position].intervals:
            yield partial(_copy, position, cells, states[position].holding)
        elif states[position].time_dtype and _has_one_meaning(cells, states[position].time_dtype):
            yield partial(_copy, position, seconds_of(cells), np.asarray)
        else:
            # The hash of a pandas dtype is slow.
            kind = cells.dtype if isinstance(cells, np.ndarray) else cells.dtype.name
            alike[(type(cells), kind), states[position]].append(position)
    for (_, shared), positions in alike.items():
        yield partial(_by_distinct, positions, [columns[at] for at in positions], shared)


def _look_up(position: int, indices: Ints, codes: Floats, rows: slice, out: Floats) -> None:
    codes.take(indices[rows], out=out[position], mode="wrap")


def _has_one_meaning(cells: Any, time_dtype: str) -> bool:
    """Say whether these are times that need no zone from their variable."""
    return cells.dtype.kind in "Mm" and ("," in str(cells.dtype) or "," not in time_dtype)


def _copy(
    position: int, cells: Any, coded: Callable[[Any], Floats], rows: slice, out: Floats
) -> None:
    part = cells[rows]
    is_plain = isinstance(part, np.ndarray)
    out[position] = coded(part if is_plain else part.to_numpy(np.float64, na_value=np.nan))


def _by_distinct(
    positions: list[int], columns: list[Any], states: States, rows: slice, out: Floats
) -> None:
    """Columns have few distinct cells, and only those are interpreted."""
    is_whole = rows.stop - rows.start == len(columns[0])
    indices, distinct = _factorized(columns if is_whole else [cells[rows] for cells in columns])
    codes = states.codes(distinct)
    for position, its in zip(positions, indices.reshape(len(positions), -1), strict=True):
        codes.take(its, out=out[position], mode="wrap")


def _factorized(parts: list[Any]) -> tuple[Ints, list[Any]]:
    """Return where each cell of these columns is among the distinct ones, or -1, and those."""
    if (count := len(parts) * len(parts[0])) <= _FEW_CELLS:
        return np.arange(count), [cell for part in parts for cell in _listed(part)]
    # Arrow hashes twice as fast as pandas, but not every type.
    with suppress(pa.ArrowException):
        if isinstance(parts[0], pd.arrays.ArrowExtensionArray):
            chunks = [chunk for part in parts for chunk in part.__arrow_array__().chunks]
            return _dictionary(pa.concat_arrays(chunks))
        if parts[0].dtype.kind in "biuf":
            return _dictionary(pa.concat_arrays([pa.array(part) for part in parts]))
    if parts[0].dtype != object and not isinstance(parts[0].dtype, pd.StringDtype):
        # As objects, each of these cells would be a new one.
        with suppress(TypeError, NotImplementedError, pa.ArrowException):
            indices, distinct = pd.concat(map(pd.Series, parts), ignore_index=True).factorize()
            return indices, distinct.tolist()
    cells = np.concatenate([_objects(part) for part in parts])
    # Equal cells are mostly one object, and addresses are much quicker to compare.
    indices, addresses = _dictionary(pa.array(np.frombuffer(cells.tobytes(), np.intp)))
    places = np.empty(len(addresses), np.intp)
    places[indices] = np.arange(len(indices))
    if len(places) > _FEW_CELLS:
        # A cell such as a list has no hash.
        with suppress(TypeError):
            equal, distinct = pd.factorize(cells[places])
            return equal[indices], distinct.tolist()
    return indices, cells[places].tolist()


def _dictionary(cells: Any) -> tuple[Ints, list[Any]]:
    encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode("encode")
    indices = encoded.indices
    indices = indices.cast(pa.int64()).fill_null(-1) if indices.null_count else indices
    return indices.to_numpy(), encoded.dictionary.to_pylist()


def _listed(cells: Any) -> list[Any]:
    is_arrow = isinstance(cells, pd.arrays.ArrowExtensionArray)
    listed: list[Any] = (
        cells.__arrow_array__().to_pylist() if is_arrow else _objects(cells).tolist()
    )
    return listed


def _objects(cells: Any) -> Any:
    # NumPy would turn its times into integers.
    return np.asarray(pd.array(cells) if cells.dtype.kind in "Mm" else cells, object)
