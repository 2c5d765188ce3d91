"""Runs the Python examples of the manual, and checks its links and API paths."""

import pkgutil
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

ROOT = Path(__file__).parent.parent
PARSER = MarkdownIt("commonmark").enable("table").use(anchors_plugin, max_level=6)
TOKENS_BY_PAGE = {
    page: PARSER.parse(page.read_text(encoding="utf-8"))
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
EXAMPLES = [
    pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
    for page, tokens in TOKENS_BY_PAGE.items()
    for token in tokens
    if token.type == "fence" and token.info == "python"
]
#: The user's files that the examples name.
INPUT_FILES = {
    "Gcd.lean": "theorem swap (a b : Nat) : a.gcd b = b.gcd a := by rw [Nat.lcm_comm]\n",
    "Demo.lean": "theorem le_sum (a b : Nat) : a ≤ a + b := by omega\n",
}


@pytest.mark.parametrize("source", EXAMPLES)
def test_python_example_runs(source, home, tmp_path, monkeypatch, capsys):
    for name, text in INPUT_FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(source, {"__name__": "__main__"})
    assert bool(capsys.readouterr().out.strip()) == ("print(" in source)


def test_api_reference_paths_resolve_to_definitions():
    page = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    paths = [f"proofloom.{path}" for path in re.findall(r"^\| `([\w.]+)` \|", page, re.MULTILINE)]
    assert len(paths) > 10
    for path in paths:
        module, _, name = path.rpartition(".")
        assert pkgutil.resolve_name(f"{module}:{name}").__module__ == module


def test_relative_links_resolve_to_files_and_headings():
    anchors_by_page = {
        page: {token.attrs["id"] for token in tokens if token.type == "heading_open"}
        for page, tokens in TOKENS_BY_PAGE.items()
    }
    broken_links = []
    for page, tokens in TOKENS_BY_PAGE.items():
        for child in (child for token in tokens for child in token.children or ()):
            link = child.attrs.get("href") or child.attrs.get("src")
            if link and "://" not in link:
                path, _, anchor = link.partition("#")
                target = (page.parent / path).resolve() if path else page
                if not target.exists() or (anchor and anchor not in anchors_by_page[target]):
                    broken_links.append(f"{page.name}: {link}")
    assert broken_links == []
