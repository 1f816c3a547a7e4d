import subprocess
import sys
from types import SimpleNamespace

import pytest

import pgmweave as pw
from pgmweave.checking.enumeration import Enumeration
from support.networks import asia


def engine_spec(name="mine", **fields):
    defaults = {"factory": Enumeration, "kinds": ["bayesian"], "capabilities": pw.QUERIES}
    return pw.EngineSpec(name, "", **defaults | fields)


def plugin_with(function, hook="pgmweave_engines"):
    return SimpleNamespace(**{hook: pw.hookimpl(function)})


def format_plugin(suffixes):
    spec = pw.FormatSpec("mine", "", suffixes=suffixes, kinds=["bayesian"])
    return plugin_with(lambda: spec, "pgmweave_formats")


def fails_midway():
    yield engine_spec()
    raise RuntimeError("midway")


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (plugin_with(fails_midway), "RuntimeError: midway"),
        (plugin_with(lambda: sys.exit(3)), "SystemExit"),
        (plugin_with(lambda: [engine_spec()], "pgmweave_engine"), "unknown hook 'pgmweave_engine'"),
        (plugin_with(lambda extra: []), "extra"),
        (plugin_with(lambda: ["mine"]), "must give EngineSpec records"),
        (plugin_with(lambda: [engine_spec(), engine_spec("hugin")]), "already offered by 'hugin'"),
        (plugin_with(lambda: [engine_spec(kinds=None)]), "kinds of 'mine' must be a list"),
        (plugin_with(lambda: [engine_spec(kinds="bayesian")]), "kinds of 'mine' must be a list"),
        (plugin_with(lambda: [engine_spec(capabilities=["mpe"])]), "capabilities of 'mine'"),
        (format_plugin([".bif"]), "suffix '.bif' is already offered by 'formats'"),
        (format_plugin([".JBN"]), "suffixes of 'mine' must be a list"),
        (format_plugin(".jbn"), "suffixes of 'mine' must be a list"),
        (SimpleNamespace(), "implements no hook"),
    ],
)
def test_a_broken_plugin_costs_only_itself(plugin, cause):
    registry = pw.Registry.discover()
    assert cause in registry.register(plugin, "broken").error
    assert type(pw.engine(asia(), registry=registry)).__name__ == "HuginEngine"
    with pytest.raises(pw.UnknownNameError, match="plugin 'broken' failed to load"):
        pw.engine(asia(), "mine", registry=registry)
    assert registry.register(plugin_with(lambda: [engine_spec()]), "sound").ok


def test_an_entry_point_that_fails_to_import_is_reported(tmp_path, monkeypatch):
    info = tmp_path / "aardvark-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: aardvark\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pgmweave]\naardvark = no_such_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    (failed,) = (status for status in pw.plugins(registry=pw.Registry.discover()) if not status.ok)
    assert failed.name == "aardvark"
    assert "No module named 'no_such_module'" in failed.error


def test_only_an_exact_engine_becomes_the_default():
    registry = pw.Registry.discover()
    registry.register(plugin_with(lambda: engine_spec("rough", exact=False, priority=99)), "a")
    assert not isinstance(pw.engine(asia(), registry=registry), Enumeration)
    registry.register(plugin_with(lambda: engine_spec(priority=99)), "b")
    assert isinstance(pw.engine(asia(), registry=registry), Enumeration)


def test_no_engine_stands_in_for_another():
    with pytest.raises(pw.UnsupportedError, match="takes circuit models, not a bayesian"):
        pw.engine(asia(), "circuit")


def test_listing_plugins_imports_nothing_heavy():
    script = (
        "import sys, pgmweave, pgmweave.cli\n"
        "pgmweave.cli.main(['plugins'], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    loaded = set(
        subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    )
    assert "pgmweave_pgmpy.plugin" in loaded
    assert not loaded & {"pgmpy", "torch", "pandas", "sklearn", "numba", "networkx", "scipy"}


@pytest.mark.parametrize("address", ["no_such_module:factory", "math:factory"])
def test_a_factory_that_cannot_be_imported_is_named(address):
    with pytest.raises(pw.PgmweaveError, match=f"needs {address}, which failed to load"):
        pw.deferred(address)()


def test_an_approximate_engine_promises_no_bounds_that_it_does_not_know():
    registry = pw.Registry.discover()
    registry.register(plugin_with(lambda: engine_spec("rough", exact=False)), "a")
    bounds = pw.engine(asia(), "rough", registry=registry).log_evidence_bounds()
    assert bounds == (-float("inf"), float("inf"))


def test_a_deferred_factory_names_the_extra_that_it_lacks():
    assert pw.deferred("math:sqrt", extra="math")(4) == 2
    with pytest.raises(pw.MissingExtraError, match=r"pgmweave\[absent_extra\]"):
        pw.deferred("math:sqrt", extra="absent_extra")(4)
