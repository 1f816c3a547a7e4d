"""Finding the names most like a heading, without comparing it with each in turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np

from pgmweave.arrays import Bools, Name
from pgmweave.tables.spelling import fold

_LEAST_LIKENESS = 0.5
_LONGEST_HEADING = 100
_ANSWERS_REMEMBERED = 1024


class Lookalikes:
    """Ranks names by `difflib`'s ratio, which the characters that two texts share bound."""

    def __init__(self, names: Sequence[Name]) -> None:
        self._names = list(map(fold, names))
        self._lengths = np.array(list(map(len, self._names)))
        self._counts = defaultdict[str, np.ndarray](lambda: np.zeros(len(names), np.int32))
        for position, name in enumerate(self._names):
            for character, count in Counter(name).items():
                self._counts[character][position] = count
        # Each chunk of a file, and each partition, brings the same headings again.
        self._remembered = lru_cache(_ANSWERS_REMEMBERED)(self._search)

    def nearest(self, heading: Name, among: Bools, most: int) -> list[tuple[float, int]]:
        """Return the likeness and position of up to `most` of the chosen names, best first."""
        return self._remembered(fold(heading)[:_LONGEST_HEADING], among.tobytes(), most)

    def _search(self, text: str, chosen: bytes, most: int) -> list[tuple[float, int]]:
        among, shared = np.frombuffer(chosen, bool), np.zeros(len(chosen), np.int32)
        for character, count in Counter(text).items():
            if character in self._counts:
                shared += np.minimum(self._counts[character], count)
        bounds = 2 * shared / np.maximum(self._lengths + len(text), 1)
        hopeful = np.flatnonzero(among & (bounds >= _LEAST_LIKENESS))
        found: list[tuple[float, int]] = []
        for position in hopeful[np.argsort(-bounds[hopeful], kind="stable")].tolist():
            if len(found) == most and bounds[position] <= found[-1][0]:
                break
            likeness = SequenceMatcher(None, self._names[position], text).ratio()
            if likeness >= _LEAST_LIKENESS:
                found = sorted([*found, (likeness, position)], reverse=True)[:most]
        return found
