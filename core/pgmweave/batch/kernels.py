"""The loops over cells. None branches on whether a cell is empty, since gaps fall at random."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgmweave.arrays import Floats, Ints
from pgmweave.jit import inline, kernel

Keys: TypeAlias = NDArray[np.uint64]

_FREE = np.uint64(2**64 - 1)
# Most of a table's room stays unused, so a second probe, a mispredicted branch, is rare.
_SLOTS_PER_KEY = 2
ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)


@inline
def _mix(state: Any, word: Any) -> Any:
    """Fold a word into a hash; for one `state`, distinct words give distinct hashes."""
    spread = state ^ word
    spread = (spread ^ (spread >> _HALF_WORD)) * ODD
    return spread ^ (spread >> _HALF_WORD)


@kernel
def look_up(
    indices: NDArray[np.int32], gaps: Ints, codes: Floats, out: Floats, starts: Ints, sizes: Ints
) -> None:
    """Write `codes[gaps[i] + index + 1]` for the `sizes[i]` indices of each column `i`."""
    done = 0
    for column in range(len(sizes)):
        first, start = gaps[column] + 1, starts[column]
        for row in range(sizes[column]):
            out[np.uint64(start + row)] = codes[np.uint64(first + indices[np.uint64(done + row)])]
        done += sizes[column]


@inline
def _slot_of(key: Any, slots: Keys) -> Any:
    """Return the slot that holds a key, or else the free one where it belongs."""
    last = np.uint64(len(slots) - 1)
    slot = _mix(ODD, key) & last
    while slots[slot] != key and slots[slot] != _FREE:
        slot = (slot + np.uint64(1)) & last
    return slot


def free_slots(keys: int) -> Keys:
    """Return an empty hash table with room for so many keys."""
    return np.full(1 << (_SLOTS_PER_KEY * keys).bit_length(), _FREE)


@kernel
def add_keys(keys: Keys, slots: Keys, firsts: Ints, places: Ints) -> int:
    """Put keys in a table, and count the new ones; -1 if there are more than `firsts` holds.

    `firsts` gets where each new key first comes in `keys`, and `places` its slot.
    """
    count = 0
    for at in range(len(keys)):
        slot = _slot_of(keys[at], slots)
        if slots[slot] != keys[at]:
            if count == len(firsts):
                return -1
            slots[slot], firsts[count], places[count] = keys[at], at, slot
            count += 1
    return count


@kernel
def match_keys(
    keys: Keys, salts: Keys, slots: Keys, codes: Floats, out: Floats, starts: Ints, sizes: Ints
) -> bool:
    """Write the codes of the `sizes[i]` keys of each column `i`; False if the table lacks one."""
    done = 0
    for column in range(len(sizes)):
        salt, start = salts[column], starts[column]
        for row in range(sizes[column]):
            key = keys[np.uint64(done + row)] + salt
            slot = _slot_of(key, slots)
            if slots[slot] != key:
                return False
            out[np.uint64(start + row)] = codes[slot]
        done += sizes[column]
    return True


@inline
def _word_at(words: Keys, start: int, count: int) -> Any:
    """Return `count` bytes, up to 8, without reading past the end of the text."""
    inside = min(start, len(words) - 1)
    shift = np.uint64(8 * (start - inside) & 63)
    return (words[np.uint64(inside)] >> shift) & _LOW_BYTES[np.uint64(count)]


@kernel
def hash_texts(words: Keys, offsets: Ints, validity: NDArray[np.uint8], first: int) -> Keys:
    """Return a 64-bit hash of each cell of an Arrow string array, and 0 for a null.

    `words[i]` holds the 8 bytes of text from byte `i`, and `first` is the array's offset in the
    bitmap `validity`, which is empty if there are no nulls.
    """
    keys = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(keys)):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        key = _mix(np.uint64(length + 1) * ODD, _word_at(words, start, min(length, 8)))
        for done in range(8, length, 8):
            key = _mix(key, _word_at(words, start + done, min(length - done, 8)))
        if len(validity):
            bit = first + row
            key *= np.uint64((validity[np.uint64(bit >> 3)] >> (bit & 7)) & 1)
        keys[row] = key
    return keys


@inline
def _is_invalid(cell: float, size: float) -> Any:
    no_state = (cell < 0) | (cell >= size) | (cell > np.floor(cell))
    return (abs(cell) == np.inf) | ((size > 0) & no_state)


@kernel
def first_invalid(cases: Floats, sizes: Floats) -> tuple[int, int]:
    """Return the row and column of the first cell that its variable cannot take, or (-1, -1)."""
    for row in range(len(cases)):
        # Counting first lets the usual case vectorise.
        invalid = 0
        for column in range(len(sizes)):
            invalid += _is_invalid(cases[row, column], sizes[column])
        for column in range(len(sizes) if invalid else 0):
            if _is_invalid(cases[row, column], sizes[column]):
                return row, column
    return -1, -1


@kernel
def group_rows(bits: Keys, groups: Ints, firsts: Ints) -> int:
    """Number the distinct rows of `bits`, which is shaped (variables, rows), and count them.

    `groups` gets each row's number, and `firsts` the first row with each number.
    """
    hashes = np.zeros(bits.shape[1], np.uint64)
    for variable in range(len(bits)):
        for row in range(len(hashes)):
            hashes[row] = _mix(hashes[row], bits[variable, row])
    size = 4
    while size < 4 * len(hashes):
        size *= 2
    # A slot holds a row plus one, so that 0 is free.
    slots, count = np.zeros(size, np.int64), 0
    for row in range(len(hashes)):
        slot = np.int64(hashes[row] >> _HALF_WORD) & (size - 1)
        while slots[slot] and not _same_rows(bits, hashes, slots[slot] - 1, row):
            slot = (slot + 1) & (size - 1)
        if slots[slot]:
            groups[row] = groups[slots[slot] - 1]
        else:
            slots[slot], groups[row], firsts[count] = row + 1, count, row
            count += 1
    return count


@inline
def _same_rows(bits: Keys, hashes: Keys, one: int, other: int) -> bool:
    if hashes[one] != hashes[other]:
        return False
    differences = 0
    for variable in range(len(bits)):
        differences += bits[variable, one] != bits[variable, other]
    return differences == 0
