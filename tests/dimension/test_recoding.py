from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave_dimension import dimension, recode
from support.networks import random_network


def uniform(counts, parents=None):
    parents = parents or {}
    shapes = {name: [counts[at] for at in (*parents.get(name, ()), name)] for name in counts}
    cpts = {name: np.full(shape, 1 / shape[-1]) for name, shape in shapes.items()}
    return pw.Network({name: range(count) for name, count in counts.items()}, parents, cpts)


@given(st.integers(0, 10**6), st.booleans())
def test_the_distribution_is_kept(seed, odd_names):
    network = random_network(seed, 5, odd_names=odd_names)
    recoding = recode(network)
    bits = recoding.network.variables
    assert set(recoding.network.state_names) <= {(0, 1)}
    before = np.asarray(pw.engine(network, "enumeration").joint(network.variables))
    after = np.asarray(pw.engine(recoding.network, "enumeration").joint(bits))
    for states, expected in zip(product(*network.state_names), before.flat, strict=True):
        assignment = dict(zip(network.variables, states, strict=True))
        encoded = recoding.encode(assignment)
        assert after[tuple(encoded[bit] for bit in bits)] == pytest.approx(expected, abs=1e-14)
        assert recoding.decode(encoded) == assignment


def test_four_valued_networks_keep_their_dimension():
    network = uniform(dict.fromkeys("ABCD", 4), {"C": "AB", "D": "C"})
    recoding = recode(network)
    assert recoding.network.parents("D_1") == ("C_0", "C_1", "D_0")
    assert recoding.encode({"A": 2}) == {"A_0": 1, "A_1": 0}
    assert dimension(recoding.network) == dimension(network)


def test_bit_names_never_clash():
    recoding = recode(uniform({"A": 4, "A_1": 2, 1: 3, "1": 3}))
    assert recoding.bits == {
        "A": ("A__0", "A__1"),
        "A_1": ("A_1",),
        1: ("1_0", "1_1"),
        "1": ("1__0", "1__1"),
    }


def test_mistakes_are_named():
    recoding = recode(uniform({"A": 3}))
    with pytest.raises(pw.QueryError, match="also needs the bit 'A_1'"):
        recoding.decode({"A_0": 1})
    with pytest.raises(pw.QueryError, match="bits 11 stand for no state of 'A'"):
        recoding.decode({"A_0": 1, "A_1": 1})
    with pytest.raises(pw.TooLargeError, match="Boolean network"):
        recode(uniform({"A": 300}), max_memory="1kB")
    with pytest.raises(pw.UnsupportedError, match="Markov"):
        recode(random_network(0, markov=True))


def test_an_assignment_must_be_a_dict():
    recoding = recode(random_network(0))
    for translate in (recoding.encode, recoding.decode):
        with pytest.raises(pw.QueryError, match="must be a dict"):
            translate([0, 1])
