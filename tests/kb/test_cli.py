import shutil

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pgmpy.inference import VariableElimination

import pgmweave as pw
from pgmweave.cli import main
from pgmweave_kb import KnowledgeBase, load_structure
from support.knowledge import PUMP_STATION, assert_same_knowledge

STATES = "--states fault=present,absent --states symptom=none,mild,strong --states alarm=on,off"


@pytest.fixture
def kb(tmp_path, monkeypatch):
    shutil.copytree(PUMP_STATION, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(main, ["kb", *line.split()], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def test_the_example_is_its_template_filled_in(kb):
    kb(f"template structure.csv -o blank.csv {STATES} --rule symptom=noisy-max")
    blank, filled = pd.read_csv("blank.csv"), pd.read_csv("knowledge.csv")
    assert blank.pop("probability").isna().all()
    pd.testing.assert_frame_equal(blank, filled.drop(columns="probability"))


@pytest.mark.parametrize("suffix", ["xlsx", "yaml", "json"])
def test_a_blank_template_reads_as_every_table_missing(kb, suffix):
    options = "--direction parent-given-child --rule alarm=noisy-or"
    assert "8 tables" in kb(f"template structure.csv -o blank.{suffix} {options}")
    assert "lacks 8 tables" in kb(f"build structure.csv blank.{suffix}", 2)


def test_a_template_extends_what_is_known(kb):
    with open("structure.csv", "a") as structure:
        structure.write("dust_alarm,alarm,dusty_room,\n")
    assert "1 table to" in kb("template structure.csv -o more.csv --knowledge knowledge.csv")
    assert (
        KnowledgeBase.load("more.csv").tables.keys()
        == KnowledgeBase.load("knowledge.csv").tables.keys()
    )
    assert "'cause' -> 'alarm' is missing" in kb("build structure.csv more.csv", 2)


def test_no_command_overwrites_answers_unasked(kb):
    before = KnowledgeBase.load("knowledge.csv")
    assert "--force" in kb("template structure.csv -o knowledge.csv", 2)
    assert "--force" in kb("estimate structure.csv structure.csv -o knowledge.csv", 2)
    assert "one of the inputs" in kb("build structure.csv knowledge.csv -o knowledge.csv", 2)
    assert_same_knowledge(KnowledgeBase.load("knowledge.csv"), before)


def test_from_the_table_to_faults_ranked_as_pgmpy_ranks_them(kb):
    output = kb("build structure.csv knowledge.csv -o pump.bif")
    assert "38 nodes" in output
    assert "Contradictions" in output
    model = pw.convert(pw.load("pump.bif"), "pgmpy")
    assert model.check_model()
    assert_allclose(model.get_cpds("gritty_water").values, [0.3, 0.7])
    lines = kb("rank structure.csv knowledge.csv fault present -e flow_alarm=on -e dripping=mild")
    assert "Numbers that gave way" in lines
    ranked = [line.split() for line in lines.splitlines() if line[0].isdigit()]
    ranking = {node: float(posterior) for posterior, node in ranked}
    assert len(ranking) == 12
    assert list(ranking.values()) == sorted(ranking.values(), reverse=True)
    evidence = {"flow_alarm": "on", "dripping": "mild"}
    for node, posterior in ranking.items():
        expected = VariableElimination(model).query([node], evidence, show_progress=False)
        assert posterior == pytest.approx(expected.values[0], rel=1e-3)


def test_estimate_then_build(kb):
    network = pw.generate_cpts(load_structure("structure.csv"), knowledge="knowledge.csv")
    pw.engine(network).sample(2000).to_csv("cases.csv", index=False)
    kb(f"estimate structure.csv cases.csv -o learnt.yaml {STATES} --states cause=yes,no")
    assert_allclose(KnowledgeBase.load("learnt.yaml").priors["cause"], [0.15, 0.85], atol=0.02)
    assert "38 nodes" in kb("build structure.csv learnt.yaml")


def test_rank_takes_evidence_and_limits_as_query_does(kb):
    rank = "rank structure.csv knowledge.csv fault present -e flow_alarm=on"
    assert kb(f"{rank} dripping=mild") == kb(f"{rank} -e dripping=mild") != kb(rank)
    assert "max_seconds" in kb(f"{rank} --max-seconds -1", status=2)
