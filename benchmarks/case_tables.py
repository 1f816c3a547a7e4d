"""Tables of cases drawn from a network."""

import numpy as np
import pandas as pd

import pgmweave as pw
from pgmweave.batch.decoding import decode_cases
from pgmweave.checking.cases import forward_rows


def gappy_table(
    network: pw.Network, rows: int, seed: int = 0, observed: float = 0.2
) -> pd.DataFrame:
    """Return cases as text, as `read_csv` would, with a random share of the cells observed."""
    rng = np.random.default_rng(seed)
    codes = forward_rows(network, rows, rng).astype(np.float64)
    codes[rng.random(codes.shape) >= observed] = np.nan
    return pw.confirm_gaps(decode_cases(network, codes).astype("string"))
