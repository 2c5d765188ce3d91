"""Compiles a paper with pdflatex, and reads the number of each label from its `.aux` files."""

import hashlib
import json
import re
import subprocess
import tempfile
from pathlib import Path

from proofloom.papers.latex.stream import find_group_end
from proofloom.papers.latex.text import strip_markup

TIMEOUT_SECONDS = 600
NEW_LABEL = re.compile(r"\\newlabel\{([^{}]*)\}\{(?=\{)")
# memoir adds the section's title to a number, and apxproof adds a link.
WRAPPER = re.compile(r"\\(?:\w*@?TitleReference\s*(\{.*?\})\{.*\}|axp@forward@link\s*\{[^{}]*\})")
# Features whose numbers depend on the `.aux` file of an earlier run.
MULTIPLE_RUNS = re.compile(rb"showonlyrefs|autonum|unless unique|continues\s*=|\{\\ref\{")


def run_pdflatex(files, main):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for path, content in files.items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content)
        command = ["pdflatex", "-draftmode", "-no-shell-escape", "-interaction=nonstopmode", main]
        for _ in range(2 if MULTIPLE_RUNS.search(files[main]) else 1):
            output = subprocess.run(
                command,
                cwd=directory,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            ).stdout.decode("latin-1")
        aux = "".join(path.read_text("latin-1") for path in directory.rglob("*.aux"))
    numbers = {
        match[1]: aux[match.end() : find_group_end(aux, match.end())]
        for match in NEW_LABEL.finditer(aux)
    }
    return {"numbers": numbers, "errors": re.findall(r"(?m)^! .*", output)}


def compile_paper(files, main, cache_directory):
    """Return the plain-text number of each label, and pdflatex's errors. Results are cached."""
    key = hashlib.sha256(repr((main, sorted(files.items()))).encode()).hexdigest()
    path = Path(cache_directory, f"{key}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run_pdflatex(files, main)))
    result = json.loads(path.read_text())
    numbers = {
        label: strip_markup(WRAPPER.sub(r"\1", text)).strip(" .")
        for label, text in result["numbers"].items()
    }
    return numbers, result["errors"]
