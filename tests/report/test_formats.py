"""A page in each of its formats. Whatever a user names stays text."""

import base64
import io
import math
from xml.etree import ElementTree

import matplotlib
import pytest
from PIL import Image
from report.planted import HOSTILE, Parsed, hostile_study, line, study
from rich.console import Console

from gengap import InputError
from gengap.plot.numbers import number
from gengap.plot.scores import single_run
from gengap.plot.style import line_style
from gengap.report import gap_table
from gengap.report.document.blocks import Code, Entry, Figure, Finding, Fold, Note, Page, Table
from gengap.report.document.export import export_page
from gengap.report.document.html import render_page, write_page
from gengap.report.document.latex import escape, table_source
from gengap.report.parts.figures import interval_panel
from gengap.report.parts.tables import entry
from gengap.statistics import Estimate


def page_with(text):
    panel = interval_panel([single_run(text, {"state_gap_accuracy": 0.5})], "state_gap_accuracy", text)
    blocks = [
        text,
        Note(text),
        Code(text),
        Finding(text, text),
        Fold(text, [Table("../same name", text, [Entry(text)], [[Entry(text, text)]], text)]),
        Figure("same/name", text, [panel], text, [(text, line_style(0))]),
    ]
    return Page(text, text, blocks, text)


def printed(renderable):
    console = Console(file=io.StringIO(), width=80)
    console.print(renderable)
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "not measured"),
        (math.nan, "not measured"),
        (-1e-17, "0.000"),
        (3e-5, "0.00003"),
        (-0.25, "−0.250"),
        (12.34, "12.3"),
        (1234.5678, "1,235"),
        (1e8, "100,000,000"),
        (2e15, "2.0e15"),
        (math.inf, "∞"),
    ],
)
def test_numbers_read_plainly(value, text):
    assert number(value) == text


def test_an_interval_with_an_infinite_end_is_still_shown():
    assert str(entry(Estimate(2.0, 1.5, math.inf, 10))) == "2.00 [1.50, ∞]"


def test_a_hostile_name_adds_no_tag_and_leaves_its_picture_well_formed():
    plain, hostile = (Parsed(render_page(page_with(text))) for text in ("a name", HOSTILE))
    assert [(tag, list(attributes)) for tag, attributes in hostile.tags] == [
        (tag, list(attributes)) for tag, attributes in plain.tags
    ]
    assert hostile.text.count(HOSTILE) == plain.text.count("a name") > 10
    (source,) = [attributes["src"] for tag, attributes in hostile.tags if tag == "img"]
    assert ElementTree.fromstring(base64.b64decode(source.partition(",")[2])).tag.endswith("svg")


def test_a_page_points_at_nothing_outside_itself():
    html = render_page(page_with("name"))
    targets = [value for _, found in Parsed(html).tags for key, value in found.items() if key in ("src", "href")]
    assert all(target.startswith(("data:", "#")) for target in targets)
    assert not any(words in html for words in ("<script", "url(", "@import"))


def test_a_page_is_the_same_bytes_whatever_the_users_matplotlib_settings():
    first = render_page(page_with("name"))
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert render_page(page_with("name")) == first
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.slow
def test_exports_stay_in_their_folder_and_never_overwrite_each_other(tmp_path):
    written = export_page(page_with(HOSTILE), tmp_path)
    names = ["notes.tex", "same-name.tex", "same-name-2.pdf", "same-name-2.png", "same-name-2.tex"]
    assert written == [tmp_path / name for name in names]
    assert written[2].read_bytes().startswith(b"%PDF")
    with Image.open(written[3]) as image:
        assert image.width == 720


def test_latex_prints_its_special_characters():
    assert escape(r"50% a_b & \input{x} $^~#") == (
        r"50\% a\_b \& \textbackslash{}input\{x\} \$\textasciicircum{}\textasciitilde{}\#"
    )


def test_a_latex_row_cannot_start_with_an_option():
    source = table_source(Table("t", "T", [Entry("a"), Entry("b")], [[Entry("[x]"), Entry("−1", "[0, ∞]")]]), "t")
    assert r"{[}x]\end{tabular} & \begin{tabular}[t]{@{}r@{}}$-$1\\{[}0, $\infty$]\end{tabular} \\" in source


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write_page(Page("title", "", []), tmp_path / "file" / "page.html")


def test_the_terminal_table_has_gaps_and_intervals():
    text = printed(gap_table(study(line(task="four-rooms", train=1.0, test=0.75, states=0.5))))
    (row,) = [each for each in text.splitlines() if "dqn" in each]
    assert row.split() == ["dqn", "0.250", "0.500"]
    assert "[0.250, 0.250]" in text


def test_the_terminal_shows_hostile_names_without_obeying_them():
    text = printed(gap_table(hostile_study()))
    assert "[/bold]" in text
    assert "\x1b" not in text


def test_latex_keeps_a_double_hyphen_and_a_persian_name_as_they_are():
    assert escape("--lr 1–2 می\u200cرود") == "-{}-lr 1--2 می\u200cرود"


def test_a_tall_latex_table_goes_on_in_further_floats_and_loses_no_row():
    source = table_source(Table("t", "T", [Entry("a")], [[Entry(f"row{n}.", "detail")] for n in range(47)]), "t")
    assert [part.count("detail") for part in source.split(r"\begin{table}")[1:]] == [20, 20, 7]
    assert (source.count(r"\caption"), source.count(r"\label"), source.count("continued")) == (1, 1, 2)


def test_a_wide_latex_table_is_split_by_columns_and_never_shrunk():
    # The name takes 6 of 73 characters and each column 22, so three fit.
    row = [Entry("name"), *(Entry(f"{n}" * 20) for n in range(7))]
    source = table_source(Table("t", "T", [Entry("")] * 8, [row]), "t")
    floats = source.split(r"\begin{table}")[1:]
    assert [[n for n in range(7) if f"{n}" * 20 in part] for part in floats] == [[0, 1, 2], [3, 4, 5], [6]]
    assert all("name" in part for part in floats)
    assert "resizebox" not in source
