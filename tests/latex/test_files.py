import codecs
import unicodedata

import pytest

from proofloom.papers.latex import read_document
from proofloom.papers.latex.records import NotLatex

LEMMA = r"\begin{lemma}Found\end{lemma}"


@pytest.mark.parametrize(
    "command",
    [
        r"\input{parts/one}",
        r"\input parts/one.tex ",
        r"\input{./Parts/ONE.tex}",
        r'\input{"parts/one"}',
        r"\include{parts/one}",
        r"\def\dir{parts}\input{\dir/one}",
        r"\import{parts/}{outer}",
        r"\subimport{parts}{nested}",
        r"\subfile{parts/whole}",
        r"\InputIfFileExists{absent}{}{\input{parts/one}}",
        rf"\begin{{filecontents*}}{{made.tex}}{LEMMA}\end{{filecontents*}}\input{{made}}",
    ],
)
def test_each_include_command_reads_the_file_once(document_factory, command):
    files = {
        "parts/one.tex": LEMMA + "\n\\endinput\n" + LEMMA,
        "parts/outer.tex": r"\input{one}",
        "parts/nested.tex": r"\subimport{./}{one}",
        "parts/whole.tex": r"\documentclass[../paper]{subfiles}\begin{document}"
        rf"{LEMMA}\end{{document}}",
    }
    document = document_factory(command + r"\begin{lemma}Last\end{lemma}", files=files)
    assert [(statement.ref, statement.body) for statement in document.statements] == [
        ("1", "Found"),
        ("2", "Last"),
    ]
    assert (document.main, document.dropped) == ("paper.tex", [])


@pytest.mark.parametrize(
    ("extra_files", "expected_main"),
    [
        ({}, "long.tex"),
        ({"short.bbl": ""}, "short.tex"),
        ({"00README.XXX": "short.tex toplevelfile\n"}, "short.tex"),
        (
            {"00README.json": '{"sources":[{"filename":"short.tex","usage":"toplevel"}]}'},
            "short.tex",
        ),
        ({"00README.json": "[broken"}, "long.tex"),
        ({"root.tex": r"\def\final{}\input{long}"}, "root.tex"),
        ({"notes.tex": "%\\documentclass{article}\\begin{document}\n" + "x" * 999}, "long.tex"),
    ],
)
def test_main_file_is_detected_among_several_documents(source_factory, extra_files, expected_main):
    files = {
        "short.tex": source_factory("a"),
        "long.tex": source_factory("a" * 50),
        "response.tex": source_factory("a" * 500),
        "figure.tex": r"\documentclass{standalone}\begin{document}" + "a" * 500,
    }
    assert (
        read_document({path: text.encode() for path, text in (files | extra_files).items()}).main
        == expected_main
    )


def test_latex_209_subfile_and_fragment_parse_as_main_file(source_factory):
    latex_209 = rf"\documentstyle[12pt,own]{{article}}\begin{{document}}{LEMMA}\end{{document}}"
    subfile = rf"\documentclass[main]{{subfiles}}\begin{{document}}{LEMMA}\end{{document}}"
    documents = [
        read_document({"old": latex_209.encode(), "own.sty": rb"\newtheorem{lemma}{Lemma}"}),
        read_document(
            {"part.tex": subfile.encode(), "main.tex": source_factory("").encode()}, "part.tex"
        ),
        read_document({"chapter.tex": LEMMA.encode()}),
    ]
    assert [[statement.ref for statement in document.statements] for document in documents] == [
        ["1"],
        ["1"],
        [None],
    ]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \t\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("latin-1"),
        lambda text: text.encode("utf-16"),
        lambda text: unicodedata.normalize("NFD", text).encode(),
    ],
)
def test_encoding_and_line_endings_do_not_change_result(source_factory, encode):
    text = source_factory("\\begin{lemma}[Poincaré] % why\nÉté\nà\n\nNoël\n\\end{lemma}")
    assert read_document({"a.tex": encode(text)}) == read_document({"a.tex": text.encode()})


def test_inputenc_encoding_applies_to_included_files(source_factory):
    main = source_factory(r"\input{b}", r"\usepackage[koi8-r]{inputenc}")
    files = {"a.tex": main.encode(), "b.tex": LEMMA.replace("Found", "Лемма").encode("koi8_r")}
    assert read_document(files).statements[0].body == "Лемма"


@pytest.mark.parametrize("main", [None, "a.tex"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (rb"\magnification=1200 Only prose.\par\bye", "plain TeX"),
        (b"%PDF-1.5\n\xff\xd8\x00", "no file holds"),
        (b"", "no file holds"),
    ],
)
def test_non_latex_input_raises_not_latex(data, cause, main):
    with pytest.raises(NotLatex, match=cause):
        read_document({"a.tex": data}, main)


@pytest.mark.parametrize(
    "command",
    [
        r"\input{\directory /one}",
        r"\input \directory/one ",
        r"\makeatletter\@ifpackagelater{xr}{2019/09/27}{\input{parts/one}}{\input{parts/one}}",
    ],
)
def test_computed_include_reads_file_once(document_factory, command):
    files = {"parts/one.tex": r"\begin{lemma}L\end{lemma}"}
    document = document_factory(command, r"\usepackage{xr}\def\directory{parts}", files)
    assert ([statement.body for statement in document.statements], document.dropped) == (["L"], [])


@pytest.mark.parametrize(
    "line",
    [
        rf"\endinput {LEMMA}",
        rf"{LEMMA}\endinput % comment",
        rf"\iftrue\stop\fi{LEMMA}\stop%",
        rf"\iftrue\expandafter\endinput\fi {LEMMA}",
        f"\\@firstofone{{%\n\\endinput\n{LEMMA}}}%",
    ],
)
@pytest.mark.parametrize("prefix", ["", "% comment\n\\begin{document}"])
def test_endinput_ends_the_file_after_its_line(document_factory, prefix, line):
    files = {"part.tex": f"{prefix}{line}\n{LEMMA}%\n{LEMMA}"}
    document = document_factory(
        r"\input{part}\begin{lemma}Last\end{lemma}", r"\def\stop{\endinput}", files
    )
    assert [statement.body for statement in document.statements] == ["Found", "Last"]
