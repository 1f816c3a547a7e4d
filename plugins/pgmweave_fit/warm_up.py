"""A small run of each kernel, for `pgmweave compile`."""

import numpy as np

from pgmweave_fit.learning import learn_network
from pgmweave_fit.search.orders import MOST_FOR_EVERY_ORDER


def run() -> None:
    rows = np.random.default_rng(0).integers(2, size=(32, MOST_FOR_EVERY_ORDER + 1))
    learn_network(np.where(np.eye(*rows.shape), np.nan, rows), effort=0.1)
