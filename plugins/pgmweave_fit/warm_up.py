"""A small run of each kernel, for `pgmweave compile`."""

import numpy as np

from pgmweave_fit.fitting.sparse_gaps import scopes_of, spread_gaps
from pgmweave_fit.learning import learn_network
from pgmweave_fit.search.orders import MOST_FOR_EVERY_ORDER


def run() -> None:
    rows = np.random.default_rng(0).integers(2, size=(32, MOST_FOR_EVERY_ORDER + 1))
    network = learn_network(rows)
    scopes = scopes_of(network, np.arange(rows.shape[1]), network.parameters)
    spread_gaps(scopes, rows.astype(float), np.ones(32), 100.0)
