"""From the columns of a DataFrame to state positions, a block of rows at a time.

Columns have few distinct cells. Compiled code reduces each cell to an integer key, for all columns
of one kind together, and Python interprets a cell only when its key is new. On a short table the
Python calls for each column are the whole cost, so they are kept few.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pgmweave.arrays import Floats, Ints, starts_of
from pgmweave.batch.kernels import Keys, add_keys, free_slots, look_up, match_keys
from pgmweave.batch.keys import floats, identity_keys, number_keys, text_keys
from pgmweave.batch.states import INVALID, States, Vocabulary

EVERY_ROW = slice(None)


class Places(NamedTuple):
    """Where codes go: those of column `i` fill `out[starts[i]:starts[i] + sizes[i]]`."""

    out: Floats
    starts: Ints
    sizes: Ints


# Writes the codes of some rows, with `INVALID` for a cell that its variable cannot take.
Encoder: TypeAlias = Callable[[slice, Places], None]


def column_arrays(frame: pd.DataFrame) -> list[Any]:
    """Return each column's own array, which must not be changed."""
    # Every public way makes a Series of each column, and takes twenty times as long.
    return list(frame._iter_column_arrays())


class Columns:
    """Encodes arrays of cells, each for the variable at its entry of `positions`."""

    def __init__(self, arrays: Sequence[Any], positions: Ints, vocabulary: Vocabulary) -> None:
        kinds: dict[object, list[int]] = defaultdict(list)
        is_numeric = vocabulary.is_numeric[positions].tolist()
        for number, cells in enumerate(arrays):
            kinds[type(cells), cells.dtype.type, is_numeric[number]].append(number)
        self._groups = []
        for numbers in kinds.values():
            alike, members = [arrays[number] for number in numbers], np.array(numbers)
            self._groups.append((members, _encoder(alike, positions[members], vocabulary)))

    def encode(self, rows: slice, places: Places) -> None:
        for members, encode in self._groups:
            encode(rows, Places(places.out, places.starts[members], places.sizes[members]))


def _encoder(columns: list[Any], positions: Ints, vocabulary: Vocabulary) -> Encoder:
    """Choose the quickest way to encode columns of one kind."""
    cells, states = columns[0], vocabulary.states[positions].tolist()
    if isinstance(cells, pd.Categorical):
        return _Categoricals(columns, positions, vocabulary)
    are_numbers = cells.dtype.kind in "biuf"
    if not states[0].names:
        return partial(_copy, columns) if are_numbers else partial(_by_distinct, columns, states)
    keyed = partial(_Keyed, states, vocabulary.salts[positions])
    lasting = vocabulary.key_tables.setdefault(cells.dtype.type, KeyTable(vocabulary.most_keys))
    if isinstance(cells, pd.arrays.ArrowExtensionArray) and cells.dtype.type is str:
        return keyed([column.__arrow_array__() for column in columns], text_keys, lasting)
    if are_numbers and all(each.differ_as_floats for each in states):
        return keyed(columns, number_keys, lasting)
    if isinstance(cells, np.ndarray | pd.arrays.StringArray) and cells.dtype.kind == "O":
        objects = list(map(np.asarray, columns))
        # An address means nothing once the frame is gone.
        passing = KeyTable(min(vocabulary.most_keys, sum(map(len, objects))))
        return keyed(objects, identity_keys, passing)
    return partial(_by_distinct, columns, states)


class KeyTable:
    """A hash table of the keys met so far, with the code of each.

    Threads share it without a lock: `contents` is replaced, never changed, and a key lost in a race
    is just met again.
    """

    def __init__(self, most_keys: int) -> None:
        self.most_keys = most_keys
        self.contents: tuple[Keys, Floats, int] | None = None

    def match(
        self, keys: Keys, salts: Keys, places: Places, interpret: Callable[[Ints], list[float]]
    ) -> bool:
        """Write the keys' codes, unless they are too many; `interpret` those of new cells."""
        if contents := self.contents:
            slots, codes, room = contents
            if match_keys(keys, salts, slots, codes, *places):
                return True
            slots, codes = slots.copy(), codes.copy()
        else:
            slots, room = free_slots(self.most_keys), self.most_keys
            codes = np.full(len(slots), INVALID)
        firsts, taken = np.empty((2, room), np.int64)
        count = add_keys(keys + np.repeat(salts, places.sizes), slots, firsts, taken)
        if count < 0:
            # A table that is full of one frame's odd spellings would slow every later frame.
            self.contents = None
            return False
        codes[taken[:count]] = interpret(firsts[:count])
        self.contents = slots, codes, room - count
        return match_keys(keys, salts, slots, codes, *places)


class _Keyed:
    """Encodes columns through a table of their cells' keys, for as long as those are few."""

    def __init__(
        self,
        states: list[States],
        salts: Keys,
        columns: list[Any],
        keys_of: Callable[[Sequence[Any]], Keys],
        table: KeyTable,
    ) -> None:
        self.states, self.salts, self.columns = states, salts, columns
        self.keys_of, self.table, self.has_few_keys = keys_of, table, True

    def __call__(self, rows: slice, places: Places) -> None:
        if not places.sizes.any():
            return
        parts = _sliced(self.columns, rows)
        self.has_few_keys = self.has_few_keys and self.table.match(
            self.keys_of(parts), self.salts, places, partial(self._interpret, parts, places.sizes)
        )
        if not self.has_few_keys:
            if self.keys_of is text_keys:
                parts = list(map(pd.arrays.ArrowExtensionArray, parts))
            _by_distinct(parts, self.states, EVERY_ROW, places)

    def _interpret(self, parts: list[Any], sizes: Ints, cells: Ints) -> list[float]:
        """Return the codes of the cells with these numbers, counted through all the parts."""
        starts = starts_of(sizes)
        columns = np.searchsorted(starts, cells, side="right") - 1
        rows, columns = (cells - starts[columns]).tolist(), columns.tolist()
        found = [parts[column][row] for column, row in zip(columns, rows, strict=True)]
        if self.keys_of is text_keys:
            found = [cell.as_py() for cell in found]
        return list(map(States.code, map(self.states.__getitem__, columns), found))


class _Categoricals:
    """Encodes the columns' categories as if they were cells, and then looks each cell up."""

    def __init__(self, columns: list[Any], positions: Ints, vocabulary: Vocabulary) -> None:
        self.indices = [column.codes for column in columns]
        categories = list(map(_categories, columns))
        sizes = np.fromiter(map(len, categories), np.int64, len(categories))
        # A NaN comes before each column's categories, for pandas' index -1.
        gaps = starts_of(sizes + 1)
        self.codes, self.gaps = np.full(gaps[-1], np.nan), gaps[:-1]
        places = Places(self.codes, self.gaps + 1, sizes)
        Columns(categories, positions, vocabulary).encode(EVERY_ROW, places)

    def __call__(self, rows: slice, places: Places) -> None:
        indices = np.concatenate(_sliced(self.indices, rows), dtype=np.int32)
        look_up(indices, self.gaps, self.codes, *places)


def _categories(column: pd.Categorical) -> Any:
    """Return the categories as `column_arrays` would, were they a column."""
    cells = column.dtype.categories.to_flat_index().array
    return np.asarray(cells) if type(cells) is pd.arrays.NumpyExtensionArray else cells


def _sliced(columns: list[Any], rows: slice) -> list[Any]:
    return columns if rows == EVERY_ROW else [column[rows] for column in columns]


def _copy(columns: list[Any], rows: slice, places: Places) -> None:
    for numbers, start in zip(_sliced(columns, rows), places.starts.tolist(), strict=True):
        places.out[start : start + len(numbers)] = floats(numbers)


def _by_distinct(columns: list[Any], states: list[States], rows: slice, places: Places) -> None:
    for cells, each, start in zip(_sliced(columns, rows), states, places.starts, strict=True):
        try:
            indices, distinct = pd.factorize(cells)
        except TypeError:
            # A cell such as a list has no hash.
            indices, distinct = np.arange(len(cells)), cells
        places.out[start : start + len(cells)] = each.codes(distinct.tolist())[indices + 1]
