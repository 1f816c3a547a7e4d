import pickle
import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pgmweave as pw
from pgmweave.cli import main
from support.formats import ANNOTATED, CASES, GARDEN, assert_same, load_text, round_trip, written

FORMATS = ["bif", "xmlbif", "net", "xdsl", "dne"]


def pond(format, **options):
    return pw.load(ANNOTATED / f"pond.{format}", **options)


def source(format):
    return (ANNOTATED / f"pond.{format}").read_text()


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("format", FORMATS)
def test_titles_comments_and_positions_cross_formats(format, target):
    found = round_trip(model := pond(format), target)
    assert_same(found, model, 1e-15)
    notes = pickle.loads(pickle.dumps(found)).annotations
    assert (notes.whole.title, notes.whole.comment) == ("The pond", "Two\nlines")
    assert (notes["Rain"].title, notes["Rain"].comment) == ("Spring rain", "From the gauge")
    assert notes["Rain"].position == pytest.approx((50, 30), abs=0.5)
    assert (notes["Frogs"].title, notes["Frogs"].position) == ("Frog count", (345, 220))
    if {format, target} <= {"net", "dne"}:
        assert (notes["Rain"].experience, notes["Frogs"].experience) == ((12,), (3, 9))


@pytest.mark.parametrize("names", ["ids", "titles"])
@pytest.mark.parametrize("format", FORMATS)
def test_saving_over_a_file_keeps_every_word(tmp_path, format, names):
    def words(text):
        text = re.sub(r"<\?xml.*|%  Rain=wet|// wet   dry", "", text)
        return Counter(word.removesuffix(".0") for word in re.findall(r"[\w.]+", text))

    (path := tmp_path / f"a.{format}").write_text(source(format))
    pw.save(pw.load(path, names="ids" if format in ("bif", "xmlbif") else names), path)
    assert not words(source(format)) - words(path.read_text())
    assert written(pw.load(path), format) == path.read_text()


def test_xdsl_keeps_every_element_in_its_place():
    def shape(element):
        text = " ".join((element.text or "").replace(".0", "").split())
        inner = list(map(shape, element))
        return (
            element.tag,
            element.attrib,
            text,
            sorted(inner, key=str) * (element.tag == "genie") or inner,
        )

    texts = source("xdsl"), written(pond("xdsl"), "xdsl")
    before, after = (shape(ElementTree.fromstring(text)) for text in texts)
    assert after == before


TEXTS = st.text(st.sampled_from([*"an \"'\\\n\t(){}|,;:=%#/*<&é雨"]), max_size=6)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=25)
@given(title=TEXTS.filter(bool), comment=TEXTS)
@example(title="]]></name>", comment='C:\\new\\\n"; } variable --> probability')
def test_annotations_stay_text(format, title, comment):
    note = pw.Annotation(title, comment)
    found = round_trip(GARDEN.with_annotations(pw.Annotations({"rain": note}, note)), format)
    assert_same(found, GARDEN)
    for back in (found.annotations["rain"], found.annotations.whole):
        assert (back.title, back.comment) == (title, comment)


@pytest.mark.parametrize("format", FORMATS)
def test_an_edited_annotation_replaces_the_old(format):
    model = pond(format)
    new = replace(model.annotations["Rain"], title="Drizzle", comment="", position=(70, 40))
    notes = pw.Annotations({**model.annotations, "Rain": new}, model.annotations.whole)
    found = round_trip(model.with_annotations(notes), format).annotations["Rain"]
    assert (found.title, found.comment, found.position) == ("Drizzle", "", (70, 40))


@pytest.mark.parametrize(
    ("format", "gone", "stays"),
    [
        ("dne", ["equation", "numcases = (3", "inputs", "link 1", "belief"], "numcases = 12"),
        ("net", ["model_data", "fading", "experience = (3"], "experience = 12"),
        ("xdsl", ["defcomment", "arccomment", "noisymax"], "Keep out"),
    ],
)
def test_an_intervention_drops_what_it_makes_untrue_and_says_so(caplog, format, gone, stays):
    text = written(pw.intervene(pond(format), {"Frogs": "few"}), format)
    assert [words for words in gone if words in text] == []
    assert stays in text
    assert "Frog count" in text
    assert re.search("'Frogs'.* dropped", caplog.text)


def test_a_new_table_is_written_and_not_the_old_statement():
    model = pond("dne")
    changed = model.with_parameters([0.3, 0.7, 0.5, 0.5, 0.1, 0.9, 0.2, 0.8, 0.6, 0.4])
    assert_same(round_trip(changed.with_annotations(model.annotations), "dne"), changed)
    assert "DETERMIN" not in written(changed, "dne")


def test_saving_over_the_source_is_refused_if_it_would_lose_anything(tmp_path):
    model = load_text(tmp_path, "a.xdsl", source("xdsl"))
    with pytest.raises(pw.UnsupportedError, match=r"would lose .*colours.*name a new file"):
        pw.save(model, tmp_path / "a.xdsl", "net")
    assert (tmp_path / "a.xdsl").read_text() == source("xdsl")


def test_convert_says_what_is_not_kept(tmp_path):
    def convert(name, *options):
        arguments = ["convert", str(ANNOTATED / "pond.xdsl"), str(tmp_path / name), *options]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result.output

    said = convert("a.net")
    for words in ("colours", "text boxes", "submodels", "saved cases", "state labels", "noisy-MAX"):
        assert words in said
    assert "titles" not in said
    assert "titles; comments; positions" in convert("a.uai")
    assert "Not kept" not in convert("a.xdsl")
    convert("a.bif", "--names", "titles")
    assert pw.load(tmp_path / "a.bif").variables == ("Spring rain", "Pond", "Frog count")


def test_titles_become_names_and_shared_ones_are_told_apart(tmp_path):
    model = pw.load(CASES / "genie_titles.xdsl", names="titles")
    assert model.parents("Frog count") == ("Spring rain",)
    assert model.annotations["Spring rain"].comment == "From the gauge"
    for title, names in [("Spring rain", ("Spring rain (Node1)", "Spring rain (Node2)")),
                         ("", ("Spring rain", "Node2"))]:  # fmt: skip
        text = (CASES / "genie_titles.xdsl").read_text().replace("Frog count", title)
        (tmp_path / "a.xdsl").write_text(text)
        assert pw.load(tmp_path / "a.xdsl", names="titles").variables == names
    with pytest.raises(pw.UnknownNameError, match="'titles'"):
        pw.load(tmp_path / "a.xdsl", names="title")


@pytest.mark.parametrize("format", ["bif", "net", "dne"])
def test_bytes_of_another_encoding_in_a_title_are_given_back(tmp_path, format):
    data = source(format).replace("Spring rain", "Blød regn").encode("cp1252")
    model, path = load_text(tmp_path, f"a.{format}", data), tmp_path / f"a.{format}"
    assert model.annotations["Rain"].title == "Bl\ufffdd regn"
    pw.save(model, path)
    assert "Blød regn" in pw.load(path, encoding="cp1252", names="titles").variables
    with pytest.raises(pw.FileFormatError, match=r"line \d+: .*encoding="):
        pw.load(path, names="titles")


@pytest.mark.parametrize("encoding", ["utf-16", "shift_jis"])
@pytest.mark.parametrize("format", FORMATS)
def test_the_named_encoding_is_used(tmp_path, format, encoding):
    (path := tmp_path / f"a.{format}").write_text(source(format).replace("dry", "雨"), encoding)
    assert pw.load(path, encoding=encoding).states("Rain") == ("wet", "雨")
    # XML's own byte-order mark names UTF-16.
    if (format, encoding) != ("xmlbif", "utf-16"):
        with pytest.raises(pw.FileFormatError, match=r"line \d+: .*encoding"):
            pw.load(path)
    with pytest.raises(pw.FileFormatError, match=r"line \d+: not ascii text"):
        pw.load(path, encoding="ascii")
    with pytest.raises(pw.FileFormatError, match="the encoding 'klingon'"):
        pw.load(path, encoding="klingon")


def test_deep_annotations_are_refused_when_the_file_is_read(tmp_path):
    text = source("xdsl").replace("<barchart", "<a>" * 5000 + "</a>" * 5000 + "<barchart")
    with pytest.raises(pw.FileFormatError, match="nested more than 200"):
        load_text(tmp_path, "a.xdsl", text)


PIECES = [*'(){}<>|,;="\\%\n ', "/*", "//", "-1", "1e999", "nan", "\udcff", "@imposs", "_id"]


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=60)
@given(random=st.randoms(use_true_random=True))
def test_whatever_is_read_can_be_written_and_read_again(format, random):
    tokens = re.findall(r"[\w.]+|\s+|.", source(format))
    for _ in range(random.randint(1, 2)):
        at, other = random.randrange(len(tokens)), random.randrange(len(tokens))
        new = random.choice([[], [random.choice(PIECES)], tokens[other : other + 9]])
        tokens[at : at + random.choice([0, 1, 5])] = new
    spec = pw.installed().get(pw.FormatSpec, format)
    try:
        model = spec.read("".join(tokens).encode(errors="surrogateescape"))
    except pw.PgmweaveError as error:
        model = str(error)
    if isinstance(model, str):
        assert re.search(r"line \d+: ", model)
    else:
        for target in (format, random.choice(FORMATS)):
            assert_same(round_trip(model, target), model, 1e-14)


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [
        ('"\\FF\\FE\\1C a\\00\\1D \\n\\\n\t\\00b\\00"', "“a”\nb"),
        (r'"Caf\E9 \93a\94 C:\\DATA"', "Café “a” C:\\DATA"),
    ],
)
def test_netica_escapes_letters_outside_ascii(tmp_path, spelt, meant):
    model = load_text(tmp_path, "a.dne", source("dne").replace('"Spring rain"', spelt))
    assert model.annotations["Rain"].title == meant
    assert spelt in written(model, "dne")
    text = written(round_trip(model, "xdsl"), "dne")
    assert text.isascii()
    assert load_text(tmp_path, "b.dne", text).annotations["Rain"].title == meant


@pytest.mark.parametrize(
    ("titles", "states"),
    [(', "a, b", "c"', ("0", "a, b", "c")), ('"a", "", "a"', ("0", "1", "2"))],
)
def test_a_netica_state_without_a_title_keeps_its_place(tmp_path, titles, states):
    text = f"bnet a {{ node x {{ statetitles = ({titles}); probs = (0.1, 0.2); }}; }};"
    model = load_text(tmp_path, "a.dne", text)
    for found in (model, round_trip(model, "dne")):
        assert found.states("x") == states
        assert found.cpt("x")[0] == pytest.approx([0.1, 0.2, 0.7])


def test_genie_intervals_let_a_number_find_a_named_state(tmp_path):
    text = """<smile><nodes><cpt id="x"><state id="lo"/><state id="hi"/>
        <intervals>-inf 5 9</intervals><probabilities>.3 .7</probabilities></cpt></nodes></smile>"""
    model = round_trip(load_text(tmp_path, "a.xdsl", text), "xdsl")
    assert model.interval_names("x") == ("-inf to 5", "5 to 9")


@pytest.mark.parametrize(
    ("format", "tag"),
    [("xmlbif", it) for it in ("BIF", "NETWORK", "DEFINITION")]
    + [("xdsl", it) for it in ("nodes", "extensions")],
)
def test_unknown_xml_attributes_are_kept(tmp_path, format, tag):
    text = source(format).replace(f"<{tag}", f'<{tag} by="A &amp; B"', 1)
    saved = written(load_text(tmp_path, f"a.{format}", text), format)
    assert re.search(f'<{tag}[^>]* by="A &amp; B"', saved)


def test_hugin_weights_and_positions_stay_as_they_were_typed(tmp_path):
    text = """node a { states = ("x" "y"); label = "A"; position = (5 70); }
        node b { states = ("x" "y"); position = (9 20); } node note { states = ("x"); }
        potential (a) { data = (10 30); } potential (b) { data = (.5 .5); } potential (note) { }"""
    model = load_text(tmp_path, "a.net", text)
    saved = written(model, "net")
    assert re.findall(r"position = \((.*)\)", saved) == ["5 70", "9 20"]
    assert "(10.0 30.0)" in saved
    changed = model.with_parameters([0.6, 0.4, 0.5, 0.5, 1])
    assert_same(round_trip(changed, "net"), changed)


@pytest.mark.parametrize("format", [*FORMATS, "uai"])
def test_saving_says_what_is_not_kept(format, tmp_path, caplog):
    plain = pw.Network({"x": ["a", "b"]}, {}, {"x": [0.5, 0.5]})
    counted = plain.with_annotations(pw.Annotations({"x": pw.Annotation(experience=(9.0,))}))
    pw.save(plain, path := tmp_path / f"a.{format}")
    assert not caplog.records
    pw.save(counted, path)
    is_lost = pw.load(path).annotations["x"].experience is None
    assert ["experience counts" in message for message in caplog.messages] == [True] * is_lost
