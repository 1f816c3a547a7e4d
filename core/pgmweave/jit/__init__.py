"""The one way hot loops are compiled. numba is imported only when machine code is needed."""

from pgmweave.jit.interpreter import interpreted_at_first, record, stop_interpreting
from pgmweave.jit.kernels import awaits_compiling, inline, kernel, leaf, leaf_kernel, subkernel

__all__ = [
    "awaits_compiling",
    "inline",
    "interpreted_at_first",
    "kernel",
    "leaf",
    "leaf_kernel",
    "record",
    "stop_interpreting",
    "subkernel",
]
