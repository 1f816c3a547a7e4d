import json

import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave_anytime import AnytimeEngine
from support.anytime import approximate, spin_glass

MODEL = spin_glass(9, 2)


@pytest.fixture
def query(tmp_path, monkeypatch):
    """Run the command, and check that it spends the engine's time only once."""
    pw.save(MODEL, path := tmp_path / "glass.uai")
    budgets, rest = [], AnytimeEngine._rest
    monkeypatch.setattr(AnytimeEngine, "_rest", lambda *given: budgets.append(1) or rest(*given))
    monkeypatch.setattr(
        "pgmweave.cli.query.chosen_engine", lambda it, *_: approximate(it, 40, max_memory="16KiB")
    )

    def run(*options):
        budgets.clear()
        result = CliRunner().invoke(main, ["query", str(path), *options], catch_exceptions=False)
        assert (result.exit_code, budgets) == (0, [1]), result.output
        return json.loads(result.stdout) if "--json" in options else result.stdout

    run.exact = pw.engine(pw.load(path))
    return run


def test_an_estimate_of_the_evidence_comes_with_its_bounds(query):
    lower, upper = query("--bounds", "--json")["log_evidence_bounds"]
    assert lower < query.exact.log_evidence() < upper
    assert "That is an estimate" in query("--bounds")


def test_an_event_comes_with_its_error(query):
    name = query.exact.model.variables[0]
    state = query.exact.model.states(name)[0]
    found = query("--event", f"{name}={state}", "--json")
    assert abs(found["probability"] - query.exact.probability({name: state})) <= found["error"]
    assert "log_evidence" not in found
    assert "±" in query("--event", f"{name}={state}")


def test_a_search_prints_no_estimate_as_if_it_were_exact(query):
    found = query("--map", "--json")
    assert set(found) == {"map", "exact", "log_score", "upper_bound"}
    assert found["log_score"] - 1e-9 <= query.exact.map().log_score <= found["upper_bound"]
