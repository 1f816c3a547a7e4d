"""Densities made of straight segments: histograms, and piecewise linear leaves."""

import numpy as np

from pgmweave.arrays import Floats
from pgmweave.jit import kernel


def interpolate(
    x: Floats, points: Floats, lefts: Floats, rights: Floats, *, closed: bool
) -> Floats:
    """Return the leaves' heights at `x`, which is shaped (rows, leaves); 0 outside their points.

    Args:
        points, lefts, rights: Where each leaf's segments meet, and their heights at each end.
        closed: Whether the last point is inside.
    """
    heights = np.array(x.T, order="C")
    _interpolate(points.copy(), lefts.copy(), rights.copy(), closed, heights)
    return heights.T


@kernel
def _interpolate(
    points: Floats, lefts: Floats, rights: Floats, closed: bool, cells: Floats
) -> None:
    """Replace each of the `cells`, shaped (leaves, rows), by the height there."""
    for leaf in range(len(cells)):
        low, high = points[leaf, 0], points[leaf, -1]
        for row in range(cells.shape[1]):
            x, segment, options = cells[leaf, row], 0, lefts.shape[1]
            # Halving this way has no branch to mispredict.
            while options > 1:
                half = options >> 1
                segment += half * (points[leaf, segment + half] <= x)
                options -= half
            start, end = points[leaf, segment], points[leaf, segment + 1]
            # Each part is exactly 0 at the other's end, so a height of 0 stays impossible.
            parts = (end - x) * lefts[leaf, segment] + (x - start) * rights[leaf, segment]
            is_inside = (low <= x) & ((x < high) | (closed & (x == high)))
            cells[leaf, row] = parts / (end - start) if is_inside else 0.0
