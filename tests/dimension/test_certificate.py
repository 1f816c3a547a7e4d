import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave_dimension import dimension, shatter
from support.networks import asia, random_network


def probability(parents, states, cpts, point):
    result = Fraction(1)
    for variable, its_parents in parents.items():
        row = 0
        for parent in its_parents:
            row = row * len(states[parent]) + states[parent].index(point[parent])
        entries = cpts[variable][row]
        assert min(entries) > 0
        assert sum(entries) == 1
        result *= entries[states[variable].index(point[variable])]
    return result


def assert_labelled(parents, states, certificate, labels):
    witness = certificate.witness(labels)
    for point, label in zip(certificate.points, labels, strict=True):
        p, q = (probability(parents, states, cpts, point) for cpts in (witness.p, witness.q))
        assert (p - q) * label > 0
    assert certificate.verify(labels, witness)


@pytest.mark.parametrize(
    ("counts", "edges"),
    [
        ("4", ""),
        ("33", ""),
        ("23", "01"),
        ("222", "02 12"),
        ("222", "01 12"),
        ("222", "10 02 12"),
        ("222", "01"),
        ("232", "01 12"),
        ("2222", "02 12"),
    ],
)
def test_every_labelling_occurs(counts, edges):
    states = {str(node): range(int(count)) for node, count in enumerate(counts)}
    graph = nx.empty_graph(states, nx.DiGraph)
    graph.add_edges_from(map(tuple, edges.split()))
    certificate = shatter(graph, states)
    assert len(certificate) == dimension(graph, states).lower
    for labels in product([1, -1], repeat=len(certificate)):
        assert_labelled(graph.pred, states, certificate, labels)


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0, 0.05, 0.5, 0.95, 1]))
def test_random_networks_and_labellings(seed, size, share):
    network = random_network(seed, size, odd_names=True)
    structure, certificate = pw.convert(network, "structure"), shatter(network)
    assert len({tuple(point.values()) for point in certificate}) == dimension(network).lower
    labels = np.where(np.random.default_rng(seed).random(len(certificate)) < share, 1, -1).tolist()
    assert_labelled(structure.parents, structure.states, certificate, labels)


def test_fractions_stay_small_on_deep_networks():
    ladder = nx.DiGraph((at, at + step) for at in range(150) for step in (1, 2))
    certificate = shatter(ladder, 2)
    labels = np.random.default_rng(0).choice([1, -1], len(certificate))
    witness = certificate.witness(labels)
    assert certificate.verify(labels, witness)
    assert max(row[0].denominator for table in witness.p.values() for row in table) < 10**9


def test_rounded_networks_classify_alike():
    certificate = shatter(asia())
    labels = [1, -1, -1] * 6 + [1]
    p, q = (pw.engine(its, "enumeration") for its in certificate.witness(labels).networks())
    gaps = [p.log_evidence(point) - q.log_evidence(point) for point in certificate]
    assert [math.copysign(1, gap) for gap in gaps] == labels


def test_rounding_never_turns_an_entry_into_zero():
    witness = shatter(asia()).witness([1] * 19)
    tiny = Fraction(1, 2**2000)
    with pytest.raises(pw.UnsupportedError, match="'smoke' has entries too small for a float"):
        replace(witness, p={**witness.p, "smoke": [[tiny, 1 - tiny]]}).networks()


def test_false_witnesses_are_rejected():
    certificate = shatter(asia())
    labels = [1] * 19
    witness = certificate.witness(labels)
    assert not certificate.verify([*labels[1:], -1], witness)
    doubled = [[2 * entry for entry in row] for row in witness.p["xray"]]
    assert not certificate.verify(labels, replace(witness, p={**witness.p, "xray": doubled}))


def test_mistakes_are_named():
    with pytest.raises(pw.QueryError, match="19 points, but 2 labels"):
        shatter(asia()).witness([1, -1])
    with pytest.raises(pw.QueryError, match="label 18 is 0"):
        shatter(asia()).witness([1] * 18 + [0])
    with pytest.raises(pw.TooLargeError, match="1,000,000 points"):
        shatter(asia(), 1000)


@given(st.integers(0, 10**6))
def test_verifying_labels_each_point_as_multiplying_out_any_two_distributions_does(seed):
    network, rng = random_network(seed), np.random.default_rng(seed)
    certificate = shatter(network)

    def table(variable):
        counts = rng.integers(1, 4, network.cpt(variable).shape).tolist()
        return [[Fraction(count, sum(row)) for count in row] for row in counts]

    def chance(cpts, point):
        codes = {name: network.encode(name, state) for name, state in point.items()}
        return math.prod(
            np.reshape(cpts[names[-1]], own.shape)[tuple(map(codes.get, names))]
            for names, own in network.factors
        )

    p, q = ({variable: table(variable) for variable in network.variables} for _ in "pq")
    labels = [1 if chance(p, point) >= chance(q, point) else -1 for point in certificate]
    assert certificate.verify(labels, replace(certificate.witness(labels), p=p, q=q))


@pytest.mark.parametrize("labels", [1, np.ones((19, 2))])
def test_labels_must_be_a_flat_list(labels):
    with pytest.raises(pw.QueryError, match="labels"):
        shatter(asia()).witness(labels)
