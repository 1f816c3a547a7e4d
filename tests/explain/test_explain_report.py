from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

import pgmweave as pw
from pgmweave.cli import main
from pgmweave_explain import explain
from support.networks import asia

EVIDENCE = {"xray": "yes", "dysp": "no"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def run(tmp_path, *arguments, model=None, name="model.bif"):
    pw.save(model or asia(), tmp_path / name)
    return CliRunner().invoke(main, ["explain", str(tmp_path / name), *arguments])


def test_the_command_prints_all_four_and_writes_the_same_page(tmp_path):
    report = tmp_path / "report.html"
    options = ["--cost", "bronc=2", "--goal", "0.5", "-o", str(report)]
    result = run(tmp_path, "-e", "xray=yes", "dysp=no", "--target", "lung=yes", *options)
    assert result.exit_code == 0, result.output
    page, answer = Page(report.read_text("utf-8")), pw.engine(asia()).marginals(EVIDENCE)["lung"][0]
    for text in (result.output, page.text):
        assert f"P(lung=yes) = {answer:.1%}" in text
        for words in ("Without", "Bits per cost", "as 1, but", "P(lung=yes | smoke=yes)", "50.0%"):
            assert words in text
    assert page.tags.count("svg") == 2
    assert "(5.5%)" in page.text
    assert not {"src", "href"} & page.attributes


def test_rows_and_k_are_separate(tmp_path):
    output = run(tmp_path, "-t", "lung=yes", "-e", "xray=yes", "--rows", "2", "-k", "4").output
    assert output.count("as 1, but") == 3
    assert len(output.partition("Derivative")[2].splitlines()) == 1 + 2


def test_names_stay_text():
    a, b, c = names = ["<script>a</script>", "</title><img src=x>", "{body}&lt;$x$"]
    cpts = {a: [0.3, 0.7], b: [[0.9, 0.1], [0.2, 0.8]], c: [[0.6, 0.4], [0.1, 0.9]]}
    network = pw.Network({name: ["<i>", "</svg>"] for name in names}, {b: [a], c: [a]}, cpts)
    found = explain(network, a, "<i>", {b: "</svg>"}, goal=0.2)
    for page in map(Page, (found.html(), found._repr_html_(), found.next_tests._repr_html_())):
        assert not {"script", "img", "i"} & set(page.tags)
        assert a in page.text
        assert c in page.text


def test_every_result_is_drawn():
    found = explain(asia(), "lung", "yes", EVIDENCE)
    tornado = pw.plot(found.sensitivity, rows=3, share=0.2).diagram
    top = found.sensitivity.to_frame(0.2).iloc[0]
    assert (len(tornado.rows), tornado.baseline) == (3, found.sensitivity.posterior)
    assert tornado.rows[0] == (top["entry"], [top["lowered"], top["raised"]])
    assert pw.plot(found.next_tests).diagram.rows[0][1] == [found.next_tests["bits"].max()]
    bars = dict(pw.plot(found.impacts).diagram.rows)
    assert bars["xray=yes"] == list(found.impacts.loc["xray", ["without", "alone"]])
    assert pw.plot(found.explanations).diagram.rows[0][1] == [found.explanations[0].probability]
    assert all(box.before for box in pw.plot(found).diagram.boxes)


def test_a_markov_network_gets_all_but_sensitivity(tmp_path):
    model = pw.Network({0: (0, 1), 1: (0, 1)}, factors=[([0, 1], [[3, 1], [1, 1]])])
    result = run(tmp_path, "-t", "0=0", model=model, name="model.uai")
    assert result.exit_code == 0, result.output
    assert "66.7%" in result.output
    assert "No sensitivity" in result.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-t", "lung"], "states of lung are yes, no"),
        (["-t", "lung=yes|no"], "one state"),
        (["-t", "lung=yes", "-o", "model.bif"], ".html"),
        (["-t", "lung=yes", "--cost", "xray"], "VAR=NUMBER"),
        (["-t", "lung=yes", "-e", "tub=yes", "xray=no", "either=no"], "tub=yes, either=no"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, words):
    result = run(tmp_path, *arguments)
    assert result.exit_code
    assert words in result.output


def test_a_circuit_with_numbers_is_explained_by_its_discrete_variables():
    days = [
        pw.Product(
            [pw.Indicator("sky", sky), pw.Gaussian("heat", heat, 3), pw.Bernoulli("wind", windy)]
        )
        for sky, heat, windy in [(0, 25, 0.2), (1, 15, 0.6)]
    ]
    best = explain(pw.Circuit(pw.Sum(days, [0.7, 0.3])), "sky", 1, {"wind": 1}).explanations
    assert best == [{"sky": 1}, {"sky": 0}]
    assert best[0].probability == pytest.approx(0.18 / 0.32)
    assert "of 1 variable." in best.summary().text()


def test_a_page_is_not_saved_under_another_suffix(tmp_path):
    with pytest.raises(pw.FileFormatError, match="html"):
        explain(asia(), "lung", "yes").save(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())
