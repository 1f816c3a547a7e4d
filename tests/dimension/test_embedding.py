import pickle
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import pgmweave as pw
from pgmweave_dimension import NetworkEmbedding, dimension
from support.networks import asia, random_network

seeds = st.integers(0, 10**6)


def every_case(network):
    return pd.DataFrame(product(*network.state_names), columns=network.variables)


def log_joint(network, like):
    joint = pw.engine(network, "enumeration").joint(like.variables)
    order = [list(map(network.states(its).index, like.states(its))) for its in like.variables]
    return np.log(np.asarray(joint)[np.ix_(*order)]).ravel()


def reordered(network, seed):
    """Other CPTs on the same graph, with variables, states and parents in reverse."""
    rng = np.random.default_rng(seed)
    states = {name: network.states(name)[::-1] for name in network.variables[::-1]}
    cpts = {its: rng.dirichlet([2] * len(states[its]), len(network.cpt(its))) for its in states}
    return pw.Network(states, {name: network.parents(name)[::-1] for name in states}, cpts)


@given(seeds)
@example(127005)
def test_columns_are_a_basis_of_the_family_indicators(seed):
    network = random_network(seed, 5)
    cases = every_case(network)
    features = NetworkEmbedding(network).fit_transform(cases).toarray()
    # The table of a variable with one state is all ones, whatever its parents.
    families = [family if cpt.shape[-1] > 1 else family[-1:] for family, cpt in network.factors]
    cells = [cases[list(family)].sum(axis=1) for family in families]
    indicators = np.hstack([pd.get_dummies(its, dtype=float) for its in cells])
    ranks = map(np.linalg.matrix_rank, (features, indicators, np.hstack([features, indicators])))
    assert set(ranks) == {features.shape[1]} == {dimension(network).rank}


@given(seeds)
def test_weights_give_the_log_ratio(seed):
    p = random_network(seed, 6, zeros=0)
    q = reordered(p, seed)
    embedding = NetworkEmbedding(p).fit()
    features = embedding.transform(every_case(p))
    expected = log_joint(p, p) - log_joint(q, p)
    np.testing.assert_allclose(features @ embedding.weights(p, q), expected, atol=1e-11)
    np.testing.assert_allclose(features @ embedding.weights(q), log_joint(q, p), atol=1e-11)


def test_a_max_margin_classifier_learns_a_networks_labels():
    p, q = reordered(asia(), 1), reordered(asia(), 2)
    cases, labels = every_case(p), log_joint(p, p) >= log_joint(q, p)
    pipeline = make_pipeline(NetworkEmbedding(asia()), LinearSVC(C=1e6, fit_intercept=False))
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(cases, labels)))
    assert 0 < labels.mean() < 1
    assert fitted.score(cases, labels) == 1


def test_states_come_from_the_data_and_name_the_columns():
    cases = pd.DataFrame({"B": ["y", "x", "z"], "A": [1, 0, 0]})
    embedding = NetworkEmbedding(nx.DiGraph([("A", "B")])).fit(cases)
    names = embedding.get_feature_names_out()
    active = [names[row.indices].tolist() for row in embedding.transform(cases)]
    assert active == [["1", "A=1", "A=1 & B=y", "B=y"], ["1"], ["1", "B=z"]]
    assert embedding.transform(cases[:0]).shape == (0, 6)


def test_arrays_hold_state_positions():
    embedding = NetworkEmbedding(asia()).fit()
    codes = np.array(list(product([0, 1], repeat=8)))
    assert (embedding.transform(codes) != embedding.transform(every_case(asia()))).nnz == 0


def test_arrays_take_the_columns_that_fit_saw():
    cases = pd.DataFrame({"B": [0, 1, 1], "label": [7, 8, 9], "A": [1, 0, 1]})
    embedding = NetworkEmbedding(nx.DiGraph([("A", "B")])).fit(cases)
    assert (embedding.transform(cases.to_numpy()) != embedding.transform(cases)).nnz == 0
    with pytest.raises(pw.QueryError, match="array with 3 columns"):
        embedding.transform(cases[["A", "B"]].to_numpy())


def test_arrays_may_hold_state_names_and_supply_the_states():
    cases = every_case(asia())
    named, expected = (NetworkEmbedding(asia()).fit_transform(its) for its in (cases.values, cases))
    assert (named != expected).nnz == 0
    numbered = NetworkEmbedding(nx.DiGraph([(1, 0)])).fit(np.array([[5, 0], [7, 1], [9, 1]]))
    assert numbered.states_ == {0: (5, 7, 9), 1: (0, 1)}


def test_fit_reads_headings_and_gaps_as_transform_does():
    cases = pd.DataFrame({" a": ["x", "", "y"], "b": ["?", "u", "v"]})
    embedding = NetworkEmbedding(nx.DiGraph([("A", "B")])).fit(cases)
    assert embedding.states_ == {"A": ("x", "y"), "B": ("u", "v")}
    assert embedding.transform(cases[2:]).sum() == 4


def test_a_star_is_a_state_beside_two_stars_and_otherwise_a_gap():
    cases = pd.DataFrame({"a": ["*", "**", "*"], "b": ["*", "u", "v"]})
    embedding = NetworkEmbedding(nx.DiGraph([("a", "b")])).fit(cases)
    assert embedding.states_ == {"a": ("**", "*"), "b": ("u", "v")}


def test_bad_cases_are_named():
    cases = every_case(asia())[5:9]
    with pytest.raises(NotFittedError):
        NetworkEmbedding(asia()).transform(cases)
    embedding = NetworkEmbedding(asia()).fit()
    with pytest.raises(pw.QueryError, match="row 5 has no state for 'tub'"):
        embedding.transform(cases.drop(columns="tub"))
    with pytest.raises(pw.UnknownNameError, match="'maybe'"):
        embedding.transform(cases.assign(tub="maybe"))


def test_unfit_networks_are_named():
    with pytest.raises(pw.ModelError, match="'either' has a zero"):
        NetworkEmbedding(asia()).fit().weights(asia())
    edgeless = nx.empty_graph(asia().variables, nx.DiGraph)
    with pytest.raises(pw.ModelError, match="has the states"):
        NetworkEmbedding(edgeless, 2).fit().weights(asia())
    with pytest.raises(pw.ModelError, match="lies within no family"):
        NetworkEmbedding(edgeless).fit(every_case(asia())).weights(asia())


def test_sizes_are_checked_first():
    with pytest.raises(pw.TooLargeError, match="columns"):
        NetworkEmbedding(nx.DiGraph((parent, 0) for parent in range(1, 50)), 2).fit()
    with pytest.raises(pw.TooLargeError, match="256 rows"):
        NetworkEmbedding(asia(), max_memory="20kB").fit_transform(every_case(asia()))
