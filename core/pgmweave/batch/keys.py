"""Cells reduced to 64-bit keys, for many columns of one kind in a few calls.

Each function returns the keys of one column after those of another. Equal keys are equal cells.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pgmweave.arrays import frozen
from pgmweave.batch.kernels import Keys, hash_texts

_NO_NULLS = frozen(np.empty(0, np.uint8))
_TEXT = pa.large_string()


def floats(numbers: Any) -> Any:
    """Return a column of numbers as a NumPy array, with NaN for a gap."""
    if isinstance(numbers, np.ndarray):
        return numbers
    return numbers.to_numpy(np.float64, na_value=np.nan)


def number_keys(columns: Sequence[Any]) -> Keys:
    return np.concatenate(list(map(floats, columns)), dtype=np.float64).view(np.uint64)


def identity_keys(columns: Sequence[Any]) -> Keys:
    """Return the objects' addresses: readers and `take` use one object for all equal cells."""
    addresses = bytearray().join([objects.tobytes() for objects in columns])
    return np.frombuffer(addresses, np.uintp).astype(np.uint64, copy=False)


def text_keys(columns: Sequence[Any]) -> Keys:
    """Return hashes of the cells of Arrow's chunked arrays, which must hold at least one."""
    wide = [column if column.type == _TEXT else column.cast(_TEXT) for column in columns]
    cells = pa.concat_arrays(
        [column.chunk(number) for column in wide for number in range(column.num_chunks)]
    )
    validity, offsets, text = cells.buffers()
    text = text if len(text) > 8 else text.to_pybytes().ljust(16)
    # A word starts at every byte.
    words = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    return hash_texts(
        frozen(words),
        frozen(np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)),
        _NO_NULLS if validity is None else frozen(np.frombuffer(validity, np.uint8)),
        cells.offset,
    )
