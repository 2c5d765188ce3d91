import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.papers.arxiv.ids import ArxivId, find_arxiv_id, get_arxiv_month, parse_arxiv_id
from proofloom.papers.sources.archive import unpack_archive
from proofloom.papers.sources.directory import PaperDirectory
from proofloom.papers.sources.limits import MAX_FILE_COUNT, MAX_TEXT_BYTES, InvalidSourceError
from proofloom.papers.sources.locations import locate_papers
from tests.support.papers import create_eprint, create_tar

FILES = {"main.tex": b"\\input{parts/a}", "parts/a.tex": b"text"}


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def create_tar_header(name, size=0, kind=tarfile.REGTYPE, link=""):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.linkname = size, kind, link
    return info.tobuf(tarfile.GNU_FORMAT)


def unpack_bytes(data):
    return unpack_archive(io.BytesIO(data))


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_tar_yields_only_text_files_for_each_compression(compress):
    assert (
        unpack_bytes(compress(create_tar(FILES | {"figure.pdf": b"%PDF", "blob": b"\0\1"})))
        == FILES
    )


def test_zip_root_directory_and_macos_metadata_are_removed():
    files = {f"My paper/{name}": data for name, data in FILES.items()}
    assert unpack_bytes(create_zip(files | {"__MACOSX/My paper/._main.tex": b"x"})) == FILES


def test_single_gzipped_file_becomes_main_tex():
    assert unpack_bytes(gzip.compress(b"\\documentclass{a}")) == {"main.tex": b"\\documentclass{a}"}


def test_symlinks_outside_archive_are_ignored():
    links = create_tar_header("in.tex", 0, tarfile.SYMTYPE, "parts/a.tex")
    links += create_tar_header("out.tex", 0, tarfile.SYMTYPE, "../outside.tex")
    assert unpack_bytes(links + create_tar(FILES)) == FILES | {"in.tex": b"text"}


INVALID_ARCHIVES = {
    "PDF only": lambda: gzip.compress(b"%PDF-1.4"),
    "withdrawn": lambda: gzip.compress(b"%auto-ignore\n"),
    "empty": lambda: b"",
    "no LaTeX": lambda: create_tar({"paper.pdf": b"%PDF"}),
    "truncated": lambda: create_eprint()[:-6],
    "no end marker": lambda: create_tar(FILES)[:1024],
    "CRC": lambda: create_eprint()[:-8] + bytes(8),
    "'../a.tex' leaves": lambda: create_tar({"../a.tex": b"x"}),
    "'/a.tex' leaves": lambda: create_zip({"/a.tex": b"x"}),
    "leaves the paper's": lambda: create_zip({"x\\..\\..\\a.tex": b"x"}),
    "unpacks to over": lambda: gzip.compress(create_tar_header("figure.png", 2**40)),
    "MB of text": lambda: gzip.compress(create_tar_header("name", 2**29, tarfile.GNUTYPE_LONGNAME)),
    "too large": lambda: gzip.compress(b"a" * 2**20) * (MAX_TEXT_BYTES // 2**20 + 1),
    "files": lambda: create_tar_header("a.png") * (MAX_FILE_COUNT + 1),
}


@pytest.mark.parametrize("reason", INVALID_ARCHIVES)
def test_invalid_archive_raises_error_with_reason(reason):
    with pytest.raises(InvalidSourceError, match=reason):
        unpack_bytes(INVALID_ARCHIVES[reason]())


@given(
    st.sampled_from([create_tar(FILES), gzip.compress(create_tar(FILES)), create_zip(FILES)]),
    st.data(),
)
def test_corrupt_archive_unpacks_or_raises_invalid_source_error(archive, data):
    offset = data.draw(st.integers(0, min(len(archive), 2048)))
    corrupted = archive[:offset] + data.draw(st.binary(max_size=4)) + archive[offset + 2 :]
    try:
        assert unpack_bytes(corrupted)
    except InvalidSourceError as error:
        assert str(error)


def test_paper_directory_excludes_hidden_and_external_files(tmp_path):
    (tmp_path / "secret.tex").write_text("secret")
    paper = tmp_path / "paper"
    (paper / ".git").mkdir(parents=True)
    (paper / ".git" / "old.tex").write_text("old")
    (paper / "main.tex").write_text("text")
    (paper / "alias.tex").symlink_to("main.tex")
    (paper / "out.tex").symlink_to(tmp_path / "secret.tex")
    (paper / "loop.tex").symlink_to("loop.tex")
    (paper / "up").symlink_to(tmp_path)
    directory = PaperDirectory(paper)
    assert dict(directory) == {"alias.tex": b"text", "main.tex": b"text"}
    assert directory.get("../secret.tex") is None


def test_locate_papers_distinguishes_bulk_tar_from_paper_archive(tmp_path):
    members = {"0611/math0611800.gz": create_eprint(), "0611/hep-th0611001.pdf": b"%PDF"}
    (tmp_path / "bulk.tar").write_bytes(create_tar(members))
    (tmp_path / "cut.tar").write_bytes(create_tar(members)[:1100])
    (tmp_path / "My Notes.tar").write_bytes(create_tar(FILES))
    assert [location.name for location in locate_papers(tmp_path / "bulk.tar")] == [
        "math/0611800",
        "hep-th/0611001",
    ]
    assert [location.name for location in locate_papers(tmp_path / "My Notes.tar")] == ["My-Notes"]
    first, truncated = locate_papers(tmp_path / "cut.tar")
    assert list(first.open()[0]) == ["paper.tex"]
    assert "truncated" in truncated.refusal


@pytest.mark.parametrize(
    ("text", "expected", "month"),
    [
        ("2307.00073", ArxivId("2307.00073"), "2023-07"),
        ("arXiv-0704.0001v12", ArxivId("0704.0001", "v12"), "2007-04"),
        ("https://arxiv.org/pdf/2307.00073v2.pdf", ArxivId("2307.00073", "v2"), "2023-07"),
        ("math.CA/0611800v2", ArxivId("math/0611800", "v2"), "2006-11"),
        ("alg-geom9202001", ArxivId("alg-geom/9202001"), "1992-02"),
    ],
)
def test_parse_arxiv_id_returns_id_version_and_month(text, expected, month):
    assert parse_arxiv_id(text) == expected
    assert get_arxiv_month(expected.id) == month


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (r"preprint, \texttt{arXiv:2307.00073v2 [math.AG]}", "2307.00073"),
        ("ArXiv e-prints, abs/1504.02827", "1504.02827"),
        (r"\url{http://arxiv.org/abs/math-ph/0203001}", "math-ph/0203001"),
        ("math.AG/0611800", "math/0611800"),
        ("doi:10.1145/1206.1234", None),
        ("arXiv:2313.00001", None),
    ],
)
def test_find_arxiv_id_extracts_id_from_bibliography_entry(entry, expected):
    assert find_arxiv_id(entry) == expected
