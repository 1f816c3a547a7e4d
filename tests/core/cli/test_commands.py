"""`query`, `info`, `crosscheck`, `plugins` and the shell around them."""

import json
import math
import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from support.circuits import survey
from support.networks import asia
from support.wrong_engines import GivesNaN, spec_of

ASIA = Path(__file__).parents[3] / "examples" / "asia.bif"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status == 2 else result.stdout


def answer(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status))


@pytest.fixture
def install():
    """Add a plugin to the installed ones, for one test."""

    def add(**hooks):
        marked = {hook: pw.hookimpl(function) for hook, function in hooks.items()}
        pw.installed().register(SimpleNamespace(**marked), "extra")

    yield add
    pw.installed.cache_clear()


def test_query_as_json():
    found = answer("query", ASIA, "--evidence", "smoke=yes", "xray=yes")
    engine, evidence = pw.engine(asia(), "enumeration"), {"smoke": "yes", "xray": "yes"}
    assert list(found) == ["marginals", "log_evidence"]
    assert found["log_evidence"] == pytest.approx(engine.log_evidence(evidence))
    assert found["marginals"] == {
        variable: pytest.approx(dict(zip(("yes", "no"), posterior, strict=True)))
        for variable, posterior in engine.marginals(evidence).items()
    }


def test_query_as_a_table_with_names_as_people_type_them():
    assert run("query", ASIA, "-e", "Lung = YES", "-v", "xray").splitlines() == [
        "Variable  State  Probability",
        "xray      yes    0.980000     " + "█" * 23 + "▌",
        "          no     0.020000     ▌",
        "",
        f"P(e) = 0.055, ln P(e) = {math.log(0.055):.6g}",
    ]


def test_several_variables_after_one_option_are_explained():
    assert "give each its own -v" in run("query", ASIA, "-v", "lung", "tub", status=2)


def test_likelihoods_multiply():
    found = answer("query", ASIA, "-l", "smoke=2,1", "-l", "smoke=2, 1", "-v", "smoke")
    assert found["marginals"] == {"smoke": pytest.approx({"yes": 0.8, "no": 0.2})}


def test_most_probable_states():
    found = answer("query", ASIA, "-e", "xray=yes", "--map")
    assert found["map"] == pw.engine(asia(), "enumeration").map({"xray": "yes"})


def test_a_circuit(tmp_path):
    pw.save(survey(), path := tmp_path / "survey.spn")
    found = answer("query", path, "x1=1", "x2=1")
    assert found == {"marginals": {}, "log_evidence": pytest.approx(math.log(0.168))}
    assert answer("info", path)["nodes"] == survey().node_count


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "lung=yes", "-e", "either=no"], "the evidence is impossible"),
        (["-e", "lnug=yes"], "choose from 'lung'"),
        (["-e", "lung=maybe"], "unknown state 'maybe' of 'lung'"),
        (["-e", "lung"], "VAR=STATE"),
        (["-e", "lung=yes", "-e", "lung=no"], "given as both"),
        (["-l", "lung=1,x"], "2 finite, non-negative weights"),
        (["--engine", "huggin"], "choose from 'hugin'"),
        (["--max-memory", "lots"], "not a size"),
    ],
)
def test_bad_queries_get_a_message(arguments, message):
    assert message in run("query", ASIA, *arguments, status=2)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ("", "'a' has no CPT"),
        ("probability (a) { table 0.5, 0.2; }", "sums to 0.7"),
        ("probability (a | a) { (x) 1, 0; (y) 0, 1; }", "cycle"),
    ],
)
@pytest.mark.parametrize("command", ["query", "info", "crosscheck"])
def test_bad_models_get_a_message(command, blocks, message, tmp_path):
    path = tmp_path / "bad.bif"
    path.write_text("network n {}\nvariable a { type discrete [2] {x, y}; }\n" + blocks)
    assert message in run(command, path, status=2)


def test_a_tree_too_large_is_sized_but_not_allocated(tmp_path):
    factors = [(pair, np.eye(2) + 1) for pair in combinations(range(50), 2)]
    pw.save(
        pw.Network(dict.fromkeys(range(50), (0, 1)), factors=factors), path := tmp_path / "k.uai"
    )
    assert "PiB" in run("info", path)
    message = run("query", path, status=2)
    assert "of memory" in message
    assert "50 variables" in message


def test_info():
    facts = answer("info", ASIA, "--variables")
    assert (facts["variables"], facts["arcs"], facts["table_entries"]) == (8, 8, 36)
    assert facts["states"]["dysp"] == ["yes", "no"]
    assert "Largest clique  3 variables" in run("info", ASIA)


def test_crosscheck_passes_and_fails(install):
    assert "hugin: ok" in run("crosscheck", ASIA, "--cases", 2)
    install(pgmweave_engines=lambda: spec_of(GivesNaN))
    report = answer("crosscheck", ASIA, "--cases", 2, "--engine", "wrong", status=1)
    assert report["findings"] == ["wrong's marginals gives NaN"]


def test_broken_plugins_and_unknown_commands_get_a_message(install):
    install(pgmweave_commands=lambda: pw.CommandSpec("mine", "", command="no_such_module:mine"))
    install(pgmweave_engines=lambda: 1 / 0)
    assert "Plugin extra failed to load: ZeroDivisionError" in run("plugins")
    assert "the command 'mine' failed to load" in run("mine", status=2)
    assert "'query'" in run("qeury", status=2)


def test_query_imports_nothing_that_it_can_do_without():
    script = (
        "import sys, pgmweave.cli\n"
        f"pgmweave.cli.main(['query', {str(ASIA)!r}], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    loaded = set(output.splitlines()[-1].split())
    assert "pgmweave_hugin.engine" in loaded
    assert not loaded & {"pgmpy", "pandas", "networkx", "sklearn", "scipy.stats"}


def test_compilation_is_announced_on_stderr(tmp_path):
    command = [sys.executable, "-m", "pgmweave", "compile"]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(command, env=cold, stderr=subprocess.PIPE, text=True) as process:
        notice = process.stderr.readline()
        process.kill()
    assert "Compiling" in notice


def test_plugins_gives_each_offer_one_whole_line():
    lines = [" ".join(line.split()) for line in run("plugins").splitlines()]
    offers = [(plugin.name, it) for plugin in pw.plugins() for it in plugin.offers]
    for line, (name, offer) in zip(lines[1:], offers, strict=True):
        assert line.startswith(name)
        assert line.endswith(f"{offer.name} {offer.summary}")


@pytest.mark.parametrize(
    ("option", "first", "second"),
    [
        ("--do", "lung=yes", "bronc=no"),
        ("--event", "lung=yes", "bronc=no"),
        ("-l", "dysp=4,1", "xray=1,3"),
    ],
)
def test_a_bare_pair_continues_the_option_before_it(option, first, second, tmp_path):
    expected = answer("query", ASIA, option, first, option, second, "-e", "tub=no")
    model = tmp_path / "run=1.bif"
    model.write_bytes(ASIA.read_bytes())
    assert answer("query", option, first, second, model, "tub=no") == expected
    joined = option + "=" * option.startswith("--") + first
    assert answer("query", ASIA, joined, second, "--engine", "hugin", "tub=no") == expected
