"""What reports say, at the edges of size and of sense, in Python and on the command line."""

import json
import math

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

import pgmweave as pw
from pgmweave import Categorical, Circuit, Gaussian, Indicator, Product, Sum
from pgmweave.cli import main
from pgmweave_validity import count_induced_trees, require_distribution
from pgmweave_validity.suspects import suspect_variables
from support.networks import asia

x, not_x, y = Indicator("x", 1), Indicator("x", 0), Indicator("y", 1)


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (Sum([x, not_x], [1.5, -0.5]), "negative weight -0.5"),
        (Sum([x, not_x], [1, math.nan]), "NaN"),
        (Sum([x, not_x], [0.5, 0.4]), "sum to 0.9"),
        (Sum([x, not_x], [math.inf, 0]), "sum to inf"),
        (Categorical("x", [0.5, 0.6]), "'x' has the parameters [0.5, 0.6]"),
        (pw.Histogram("x", range(11), [0.09] * 10), "they sum to 0.9"),
        (Categorical("x", [-1, 2]), "non-negative"),
        (Gaussian("x", 0, 0), "std > 0"),
        (Gaussian("x", math.nan, 1), "finite mean"),
    ],
)
def test_bad_parameters(root, cause):
    circuit = Circuit(Product([y, root]))
    for validator in ("parameters", "veri-spn", None):
        (finding,) = pw.validate(circuit, validator).findings
        assert circuit.nodes[finding.node] is root
        assert cause in finding.cause
    assert pw.validate(circuit, parameters=False).ok
    with pytest.raises(pw.ModelError) as caught:
        require_distribution(circuit)
    assert caught.value.findings == (finding,)


def test_weights_rounded_to_float32_pass():
    assert pw.validate(Circuit(Sum([x, x, not_x], np.float32([1 / 3] * 3)))).ok


def test_consistency_is_not_enough_for_an_engine():
    square = Circuit(Product([x, x], label="square"))
    assert require_distribution(square, consistency=True).overlaps[0].node == "square"
    with pytest.raises(pw.ModelError, match=r"\(square\) is not decomposable.*'x'"):
        require_distribution(square)


def test_a_discrete_variable_needs_a_leaf_but_a_spare_column_does_not():
    builder = pw.CircuitBuilder()
    builder.leaves(Categorical, 0, [0.5, 0.5])
    unused, spare = (builder.build({"x": "ab", "y": states}) for states in ("ab", ""))
    for validator in ("veri-spn", "brute-force"):
        assert pw.validate(unused, validator).findings[0].variables == ("y",)
        assert pw.validate(spare, validator).ok


def chain(length, stray=None):
    """A hidden Markov chain with two states and a variable per step, which doubles its trees."""
    leaves = np.arange(2 * length).reshape(length, 2)
    variables = leaves.ravel() // 2
    if stray is not None:
        variables[2 * stray] = 0
    # Each step adds two products and two sums; the first step's leaves serve as its sums.
    firsts = 2 * length + 4 * np.arange(length - 1)[:, None]
    below = np.vstack([leaves[:1], firsts[:-1] + np.array([2, 3])])
    products = np.stack([below, leaves[1:]], axis=-1).reshape(-1, 4)
    children = np.hstack([products, firsts + np.array([0, 1, 0, 1])]).ravel()
    is_leaf = np.arange(6 * length - 4) < 2 * length
    return Circuit.from_arrays(
        dict.fromkeys(range(length), (0, 1)),
        kinds=np.r_[
            [Indicator.kind] * 2 * length, [Product.kind, Product.kind, 0, 0] * (length - 1)
        ],
        child_starts=np.r_[0, np.cumsum(2 * ~is_leaf)],
        children=children,
        weights=np.full(len(children), 0.5),
        leaf_variables=np.r_[variables, [-1] * (4 * length - 4)],
        parameter_starts=np.r_[0, np.cumsum(is_leaf)],
        parameters=leaves.ravel() % 2,
    )


def test_a_deep_chain_with_heavy_sharing():
    circuit = chain(50_000)
    assert pw.validate(circuit).ok
    assert pw.validate(circuit, "induce-spn", draws=3).miss_bound == 1
    assert count_induced_trees(circuit) == 2**49_999


def test_one_stray_leaf_in_a_deep_chain_is_found():
    circuit = chain(3000, stray=2500)
    report = pw.validate(circuit)
    assert [finding.variables for finding in report.findings] == [(2500,), (2500,), (0,)]
    assert report.summary == "not certified: 2 incomplete sums, 1 non-decomposable product"
    assert "more nodes" in repr(pw.validate(circuit, "induce-spn").witness)


def test_only_the_faulty_variables_are_searched():
    assert suspect_variables(chain(3000)).tolist() == []
    assert suspect_variables(chain(3000, stray=2500)).tolist() == [0, 2500]


def test_a_variable_that_is_repeated_2_to_the_64_times_more_is_still_found():
    squared = x
    for _ in range(64):
        squared = Product([squared, squared])
    report = pw.validate(Product([squared, x, y, y]), consistency=False)
    assert report.findings[-1].variables == ("x", "y")
    assert "65 non-decomposable products" in report.summary


def test_findings_are_capped_but_all_counted():
    node = Indicator(0, 0)
    for variable in range(1, 200):
        node = Sum([node, Indicator(variable, 0)], [0.5, 0.5])
    report = pw.validate(Circuit(node), max_findings=100)
    assert [len(finding.variables) for finding in report.findings] == list(range(2, 102))
    assert "199 incomplete sums" in report.summary


def test_a_witness_may_be_larger_than_its_circuit():
    node = Sum([Indicator(variable, 0) for variable in range(30)], [1 / 30] * 30)
    for _ in range(300):
        node = Product([node])
    circuit = Circuit(Product([node] * 40))
    witness = pw.validate(circuit, "induce-spn").witness
    assert len(witness.nodes) > circuit.node_count
    assert len(witness.repeated) == 1


def test_brute_force_does_not_underflow():
    node = Categorical("x", [0.5, 0.5])
    for _ in range(4):
        node = Sum([node], [1e-300])
    assert pw.validate(Circuit(node), "brute-force").ok
    assert not pw.validate(Circuit(Product([node, node])), "brute-force").ok


def test_brute_force_says_what_it_cannot_check():
    with pytest.raises(pw.UnsupportedError, match="numeric variable 'z'"):
        pw.validate(Circuit(Gaussian("z", 0, 1)), "brute-force")
    with pytest.raises(pw.TooLargeError, match="evidences"):
        pw.validate(chain(40), "brute-force")
    report = pw.validate(Circuit(Sum([x, not_x], [2, -1])), "brute-force")
    assert "not checked" in report.summary
    assert not report.ok


@pytest.mark.parametrize("options", [{"draws": 0}, {"draws": 2.5}, {"seed": -1}])
def test_bad_options(options):
    with pytest.raises(pw.QueryError, match=next(iter(options))):
        pw.validate(Circuit(x), "induce-spn", **options)


def test_all_problems_of_a_pgmpy_model_are_listed_at_once():
    model = DiscreteBayesianNetwork([("a", "b"), ("b", "c"), ("a", "d"), ("a", "e")])
    model.add_cpds(
        TabularCPD("a", 2, [[0.5], [0.7]]),
        TabularCPD("b", 2, [[0.5] * 3] * 2, ["a"], [3]),
        TabularCPD("d", 2, [[0.5], [0.5]]),
        TabularCPD("e", 2, [[0.5, 0.5]] * 2, ["a"], [2]),
    )
    model.get_cpds("e").values[0, 1] = np.nan
    nx.DiGraph.add_edge(model, "c", "f")
    nx.DiGraph.add_edge(model, "f", "c")
    report = pw.validate(model)
    assert {finding.node for finding in report.findings} >= set("abcdef")
    assert "cycle" in repr(report)


def test_sound_networks_pass():
    assert pw.validate(asia()).ok
    assert pw.validate(pw.convert(asia(), "pgmpy"), "network").ok


@pytest.mark.parametrize(("second", "ok"), [([1, 2], True), ([0, 2], False)])
def test_markov_factors_that_contradict_each_other(second, ok):
    network = pw.Network({"a": "01"}, factors=[(["a"], [3, 0]), (["a"], second)])
    assert pw.validate(network).ok == ok


def run(*arguments):
    return CliRunner().invoke(main, ["validate", *map(str, arguments)])


def test_the_command_on_circuits(tmp_path):
    good, bad = tmp_path / "good.spn", tmp_path / "bad.spn"
    pw.save(Circuit(Sum([x, not_x], [0.5, 0.5])), good)
    pw.save(Circuit(Sum([x, y], [0.5, 0.5], label="top")), bad)
    assert run(good).exit_code == 0
    for validator in ("veri-spn", "induce-spn", "brute-force"):
        result = run(bad, "-v", validator)
        assert result.exit_code == 1
        assert "(top)" in result.output
    assert "indicator leaf" in run(bad, "-v", "induce-spn", "--seed", 3).output
    assert "7 trees passed" in run(good, "-v", "induce-spn", "--draws", 7).output
    (finding,) = json.loads(run(bad, "--json").stdout)["findings"]
    assert (finding["node"], finding["variables"]) == ("top", ["x", "y"])
    assert run(good, "--draws", 7).exit_code == 2
    assert run(good, "-v", "network").exit_code == 2


def test_the_command_on_networks(tmp_path):
    path = tmp_path / "model.bif"
    variables = "".join(f"variable {name} {{ type discrete [2] {{ t, f }}; }}\n" for name in "ab")
    tables = "probability (a) { table 0.5, A; }\nprobability (b) { table 0.5, A; }"
    path.write_text(f"network n {{ }}\n{variables}{tables}".replace("A", "0.5"))
    assert run(path).exit_code == 0
    path.write_text(f"network n {{ }}\n{variables}{tables}".replace("A", "0.9"))
    result = run(path)
    assert result.exit_code == 1
    assert result.output.count("sums to 1.4") == 2
    assert run(path, "-v", "netwrk").exit_code == 2
    path.write_text("not a model")
    assert run(path).exit_code == 2


@pytest.mark.parametrize("count", [50, 2000])
def test_small_errors_in_totals_may_not_add_up(count):
    chain = pw.Bernoulli("x", 0.3)
    for _ in range(count):
        chain = pw.Sum([chain, chain], [0.5, 0.500009])
    product = pw.Product([pw.Categorical(at, [0.5, 0.499991]) for at in range(count)])
    for root, power in [(chain, "10^0.00782"), (product, "10^-0.00782")]:
        causes = [finding.cause for finding in pw.validate(root).findings]
        assert [power in cause for cause in causes] == [True] * (count > 50)


def test_more_draws_than_a_kernel_can_count_are_refused():
    with pytest.raises(pw.QueryError, match="at most"):
        pw.validate(pw.Bernoulli("x", 0.5), "induce-spn", draws=2**64)
