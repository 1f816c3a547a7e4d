import itertools
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave.pictures import BarChart, Box, Diagram, LineChart, Link, Picture
from pgmweave.pictures.layout import lay_out
from support.circuits import survey
from support.networks import asia


def texts_of(svg):
    return [tag.text for tag in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_pictures_need_no_program_on_the_path(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    for name, start in [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")]:
        picture = pw.plot(survey(), tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert picture._repr_svg_() == (tmp_path / "a.svg").read_text()
    assert not capfd.readouterr().err


def test_names_stay_text():
    names = ['<script>"a"</script>', r"$\frac{1}{$", "雨 & дождь", "a -> b; }"]
    network = pw.Network(dict.fromkeys(names, ("\0",)), cpts=dict.fromkeys(names, (1,)))
    assert {*names, r"\x00"} <= set(texts_of(pw.plot(network).render("svg")))


@pytest.mark.parametrize("layered", [True, False])
def test_boxes_never_overlap(layered):
    sizes = [(40 + 13 * at, 20 + 7 * (at % 4)) for at in range(12)]
    links = [Link(at // 3, at) for at in range(1, 10)]
    centres = lay_out(Diagram([Box()] * 12, links, layered=layered), sizes).centres
    for one, other in itertools.combinations(range(12), 2):
        gaps = [abs(a - b) for a, b in zip(centres[one], centres[other], strict=True)]
        assert any(2 * gaps[axis] >= sizes[one][axis] + sizes[other][axis] for axis in (0, 1))


def test_a_wide_fan_is_turned_sideways():
    fan = Diagram([Box()] * 31, [Link(0, at) for at in range(1, 31)])
    width, height = lay_out(fan, [(100, 30)] * 31).size
    assert width < height


def test_limits_and_wrong_suffixes_are_refused(tmp_path):
    with pytest.raises(pw.TooLargeError, match="naming variables"):
        Picture(Diagram([Box()] * 2501))
    with pytest.raises(pw.FileFormatError, match=r"\.svg, \.png or \.pdf"):
        pw.plot(asia(), tmp_path / "a.bmp", bars=False)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(pw.MissingExtraError, match=r"pgmweave\[plot\]"):
        pw.plot(asia(), bars=False)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (["-e", "xray=yes", "-e", "smoke=yes"], "64.6%"),
        (["-e", "xray=yes", "smoke=yes"], "64.6%"),
        (["-e", "xray=yes", "--no-bars"], "= yes"),
        (["-e", "xray=yes", "--priors", "--rearrange"], "(5.5%)"),
        (["-e", "xray=yes", "smoke=yes", "--engine", "enumeration"], "64.6%"),
        (["--view", "junction-tree"], "largest clique"),
        (["--view", "hyper"], "complex part"),
        (["--view", "circuit", "--max-edges", "9"], "+"),
    ],
)
def test_plot_command(tmp_path, monkeypatch, options, shown):
    monkeypatch.chdir(tmp_path)
    pw.save(asia(), "asia.bif")
    result = CliRunner().invoke(main, ["plot", "asia.bif", "-o", "a.svg", *options])
    assert result.exit_code == 0, result.output
    assert shown in texts_of((tmp_path / "a.svg").read_bytes())


def test_saved_positions_keep_their_order_and_are_spread_out():
    places = [(0, 0), (30, 0), (0, 30), (30, 30), (15, 60), (15, 60)]
    boxes = [Box(position=place) for place in places]
    centres = lay_out(Diagram(boxes, [Link(2, 0), Link(0, 1)]), [(120, 50)] * 6).centres
    assert centres[0][0] < centres[1][0]
    assert centres[0][1] == pytest.approx(centres[1][1], abs=1)
    assert centres[0][1] > centres[2][1] > centres[4][1]
    for (x, y), (other_x, other_y) in itertools.combinations(centres, 2):
        assert abs(x - other_x) >= 120 or abs(y - other_y) >= 50


def test_links_may_be_dashed_or_have_no_arrow():
    boxes = [Box("a", shape="box"), Box("b", shape="diamond"), Box("c")]
    diagram = Diagram(boxes, [Link(0, 1, dashed=True), Link(0, 2, undirected=True)], arrows=True)
    assert [bool(route.tip) for route in lay_out(diagram, [(40, 20)] * 3).routes] == [True, False]
    assert Picture(diagram).render().count(b"stroke-dasharray") == 1


def test_names_stay_text_in_charts():
    a, b, c, d = names = ["<b>&", r"$\frac{1}{$", "_hidden", "$x$"]
    bars = BarChart([(a, [0.1, 0.7]), (b, [0.5, 0.6])], 0.4, axis=d, legend=[c, b])
    lines = LineChart([0, 1], [(b, [(c, [0.1, 0.2]), (d, [0.9, 0.8])])], caption=[a])
    for chart in (bars, lines):
        assert set(names) <= set(texts_of(Picture(chart).render()))


def test_layouts_on_top_of_each_other_are_dropped():
    places = [(x + shift, y) for x in (0, 200) for y in (0, 200) for shift in (0, 3)]
    links = [Link(at, at + 1) for at in range(7)]
    layout = lay_out(Diagram([Box(position=place) for place in places], links), [(120, 50)] * 8)
    assert max(layout.size) < 1000


def test_an_argument_that_is_no_path_is_named():
    coin = pw.Network({"coin": [0, 1]}, cpts={"coin": [0.5, 0.5]})
    with pytest.raises(pw.OptionError, match="path is needed here, not a Network"):
        pw.save("coin.bif", coin)
    with pytest.raises(pw.OptionError, match="path is needed here, not a dict"):
        pw.plot(coin, {"coin": 0})
