import json

import numpy as np
import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave_decision import solve
from support.diagrams import wildcatter


@pytest.fixture
def run(tmp_path):
    pw.save(wildcatter(), tmp_path / "oil.xdsl")
    return lambda name, *rest: CliRunner().invoke(main, [name, str(tmp_path / "oil.xdsl"), *rest])


def test_decide_prints_the_situations_that_can_arise(run):
    lines = [" ".join(it.split()) for it in run("decide", "--value-of", "OIL").output.splitlines()]
    assert {"Expected utility: 22.5", "yes closed 0.24 yes 77.5 -10", "oil 32.5"} <= set(lines)
    assert not any(line.startswith("no closed") for line in lines)


def test_decide_gives_json(run):
    answer = json.loads(run("decide", "-e", "test=no", "--distribution", "--json").output)
    assert [it["choose"] for its in answer["decisions"].values() for it in its] == ["no", "yes"]
    shares = {it["utility"]: it["probability"] for it in answer["distribution"]}
    assert shares == pytest.approx({-70: 0.5, 50: 0.3, 200: 0.2})


def test_query_follows_the_best_policies(run):
    answer = json.loads(run("query", "--json").output)
    assert answer["marginals"]["drill"]["yes"] == pytest.approx(0.59)


def test_the_picture_has_the_usual_shapes_and_the_numbers():
    picture = pw.plot(solve(wildcatter())).diagram
    boxes = {box.title: box for box in picture.boxes}
    assert [box.shape for box in picture.boxes] == [*["card"] * 2, *["box"] * 2, *["diamond"] * 2]
    assert (boxes["cost"].lines, boxes["profit"].lines) == (["-10"], ["32.5"])
    assert [picture.boxes[link.target].title for link in picture.links if link.dashed] == ["drill"]


def test_long_policies_are_cut_in_print_and_whole_in_json(tmp_path, monkeypatch):
    monkeypatch.setattr("pgmweave_decision.cli._BLOCK_ROWS", 16)
    rng, known = np.random.default_rng(0), list("abcdef")
    cpts = {name: rng.dirichlet([3, 3]) for name in known}
    worth = rng.random([2] * 7)
    states = {name: ["no", "yes"] for name in [*known, "act"]}
    parents = {"act": known, "gain": [*known, "act"]}
    diagram = pw.InfluenceDiagram(
        states, parents, cpts, decisions=["act"], utilities={"gain": worth}
    )
    pw.save(diagram, path := str(tmp_path / "long.xdsl"))
    listed = json.loads(CliRunner().invoke(main, ["decide", path, "--json"]).output)["decisions"][
        "act"
    ]
    assert len({str(it["given"]) for it in listed}) == len(listed) == 64
    for it in listed:
        codes = tuple(int(it["given"][name] == "yes") for name in known)
        assert list(it["utilities"].values()) == pytest.approx(worth[codes])
        assert it["probability"] == pytest.approx(
            np.prod([cpts[n][c] for n, c in zip(known, codes, strict=True)])
        )
    *lines, last = CliRunner().invoke(main, ["decide", path]).output.splitlines()[4:]
    likeliest = sorted(listed, key=lambda it: -it["probability"])[:50]
    assert [line.split()[:6] for line in lines] == [list(it["given"].values()) for it in likeliest]
    assert "of 64 situations" in last
