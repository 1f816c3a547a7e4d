"""From state positions back to columns of state names."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pgmweave.base.arrays import Ints, Name
from pgmweave.batch.states import States, labels, vocabulary
from pgmweave.models.model import Model
from pgmweave.tables.times import in_dtype

# Columns as pandas keeps them: one extension array, or a NumPy array with a row for each column.
# With it come the columns' numbers in their frame.
Block: TypeAlias = tuple[Any, Ints]

# Columns are named in groups of about this many cells, which bounds the scratch memory.
_CELLS_AT_ONCE = 1 << 16


def decode_cases(model: Model, codes: ArrayLike) -> pd.DataFrame:
    """Turn state positions or values, shaped (rows, variables), into a DataFrame of states.

    Numbers and booleans get their own dtype, and other states a categorical. NaN stays a gap.
    """
    codes = np.asarray(codes)
    completed = Completed(model, len(codes))
    completed.store(slice(None), codes)
    blocks = completed.blocks(np.arange(codes.shape[1]), {}, gaps=completed.has_gaps())
    return frame_of_blocks(list(blocks), vocabulary(model).index.view(), pd.RangeIndex(len(codes)))


def frame_of_blocks(blocks: list[Block], names: pd.Index, index: pd.Index) -> pd.DataFrame:
    """As `frame_of`, at a fraction of its cost for each column from pandas 3 on."""
    with suppress(ImportError):
        from pandas.api.internals import create_dataframe_from_blocks

        return create_dataframe_from_blocks(list(map(_left_to_right, blocks)), index, names)
    columns: dict[int, Any] = {}
    for cells, numbers in blocks:
        columns.update(zip(numbers, cells if cells.ndim == 2 else [cells], strict=True))
    return frame_of([columns[number] for number in range(len(names))], names.tolist(), index)


def _left_to_right(block: Block) -> Block:
    """Sort a block's columns, since `pandas.concat` fails on a block that runs backwards."""
    cells, numbers = block
    if len(numbers) < 2 or (numbers[1:] > numbers[:-1]).all():
        return block
    order = np.argsort(numbers)
    return cells[order], numbers[order]


def frame_of(columns: Sequence[Any], names: Sequence[Name], index: pd.Index) -> pd.DataFrame:
    """Put arrays side by side without copying them; names may repeat or be tuples."""
    # pandas would look through a bare array of objects for a narrower dtype.
    numbered = {
        at: pd.Series(column, index, object, copy=False) if column.dtype == object else column
        for at, column in enumerate(columns)
    }
    frame = pd.DataFrame(numbered, index=index, copy=False)
    frame.columns = labels(names)
    return frame


class Completed:
    """Collects cases compactly, some rows at a time, and gives them back as columns."""

    def __init__(self, model: Model, rows: int) -> None:
        self._vocabulary, self._state_starts = vocabulary(model), model.state_starts
        self._is_numeric = self._vocabulary.is_numeric
        types = [
            model.column_types.get(name) for name in compress(model.variables, self._is_numeric)
        ]
        self._dtypes = {
            at: its.dtype
            for at, its in enumerate(types)
            if its and its.dtype not in ("", "float64")
        }
        named = model.column_types.items()
        self._state_dtypes = {
            model.positions[it]: its.dtype for it, its in named if not its.is_time
        }
        largest = int(model.cardinalities.max(initial=0))
        self._codes = np.zeros((len(model.variables), rows), np.min_scalar_type(-largest - 2))
        self._numbers = np.empty((np.count_nonzero(self._is_numeric), rows))

    def store(self, rows: slice, cases: NDArray[Any]) -> None:
        # fmax turns NaN into -1, which is pandas' code for a gap.
        if not len(self._numbers):
            np.fmax(cases.T, -1, out=self._codes[:, rows], casting="unsafe")
        elif len(self._numbers) == len(self._codes):
            self._numbers[:, rows] = cases.T
        else:
            self._numbers[:, rows] = cases.T[self._is_numeric]
            self._codes[~self._is_numeric, rows] = np.fmax(cases.T[~self._is_numeric], -1)

    def has_gaps(self) -> bool:
        """Say whether a discrete variable has a gap."""
        return bool(self._codes.min(initial=0) < 0)

    def blocks(self, columns: Ints, like: Mapping[int, Any], *, gaps: bool) -> Iterator[Block]:
        """Yield every variable's states, for the column whose number is in `columns`.

        Args:
            like: By position, dtypes to keep if they are for text, objects or categories.
            gaps: Asks for dtypes that can hold gaps, whether or not there are any.
        """
        yield from self._numeric_blocks(columns[self._is_numeric])
        texts: dict[object, list[int]] = defaultdict(list)
        numbers: dict[tuple[States, str], list[int]] = defaultdict(list)
        objects: list[int] = []
        for position, states in enumerate(self._vocabulary.states.tolist()):
            dtype = like.get(position)
            if not states.names:
                continue
            if isinstance(dtype, pd.StringDtype) and states.are_text:
                # The dtype's own hash takes longer than all the rest.
                texts[dtype.storage, dtype.na_value is pd.NA].append(position)
            elif states.are_numbers and not isinstance(dtype, pd.CategoricalDtype):
                numbers[states, self._state_dtypes.get(position, "")].append(position)
            elif states.categories is None or isinstance(dtype, np.dtypes.ObjectDType):
                objects.append(position)
            else:
                codes = self._codes[position]
                cells = pd.Categorical.from_codes(codes, dtype=states.categories, validate=False)
                yield cells, columns[position : position + 1]
        for alike in texts.values():
            names = self._vocabulary.state_texts(like[alike[0]])
            for group in self._groups(alike):
                yield from _split(names.take(self._entries(group).ravel()), columns[group])
        for (states, wanted), alike in numbers.items():
            values = states.index.to_numpy()
            values = in_dtype(values.astype(float), wanted).to_numpy() if wanted else values
            for group in self._groups(alike):
                if gaps:
                    cells = pd.array(values).take(self._codes[group].ravel(), allow_fill=True)
                    yield from _split(cells, columns[group])
                else:
                    yield values.take(self._codes[group]), columns[group]
        for group in self._groups(objects):
            yield self._vocabulary.state_objects.take(self._entries(group)), columns[group]

    def _numeric_blocks(self, columns: Ints) -> Iterator[Block]:
        for at, dtype in self._dtypes.items():
            cells = in_dtype(self._numbers[at], dtype)
            # pandas keeps these in two dimensions, and other extension arrays in one.
            if isinstance(cells.dtype, pd.DatetimeTZDtype):
                yield cells.array.reshape(1, -1), columns[at : at + 1]
            else:
                is_plain = isinstance(cells.dtype, np.dtype)
                yield (
                    cells.to_numpy(copy=True)[None] if is_plain else cells.array,
                    columns[at : at + 1],
                )
        plain = [at for at in range(len(columns)) if at not in self._dtypes]
        if plain:
            yield self._numbers[plain] if self._dtypes else self._numbers, columns[plain]

    def _groups(self, positions: list[int]) -> Iterator[Ints]:
        step = max(_CELLS_AT_ONCE // max(self._codes.shape[1], 1), 1)
        return (np.array(positions[at : at + step]) for at in range(0, len(positions), step))

    def _entries(self, positions: Ints) -> Ints:
        """Return where these variables' cells are in `Vocabulary.state_objects`."""
        firsts = self._state_starts[positions] + positions + 1
        return self._codes[positions] + firsts[:, None]


def _split(cells: Any, columns: Ints) -> Iterator[Block]:
    """Cut an extension array that holds one column after another into its columns."""
    rows = len(cells) // len(columns)
    for at, column in enumerate(columns[:, None]):
        yield cells[at * rows : (at + 1) * rows], column
