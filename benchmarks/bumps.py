"""Benchmark `proofloom bump` on old commits of Lake projects, put on the default toolchain.

    python -m benchmarks.bumps run CASES.json CLONES MATHLIB OUTPUT [NAME]...
    python -m benchmarks.bumps report OUTPUT --sample 50

CASES.json is a list of objects with the fields of `BumpCase`. CLONES holds each one's repository,
and Lean's, as `OWNER+NAME/repo`. MATHLIB is a built checkout for the default toolchain. Each case
is built with plain `lake build` three times: as it is, after replacing deprecated names alone, and
after `proofloom bump --write`.
"""

import json
import re
import shutil
from collections import Counter
from difflib import SequenceMatcher
from graphlib import TopologicalSorter
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import click

from benchmarks.bump_cases import (
    BumpCase,
    commit_old_version,
    find_clone,
    list_modules,
    read_cases,
    read_included_files,
    read_lean_files,
    select_files,
    write_files,
    write_project,
)
from benchmarks.commands import PROOFLOOM, run_timed
from proofloom.bump.imports import list_imports
from proofloom.fix.commands import split_commands
from proofloom.fix.records import Outcome
from proofloom.lean_env.lake import run_lake
from proofloom.lean_env.module_names import join_module_name, split_name
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.lean_env.toolchain import get_default_toolchain

_DEPRECATION = re.compile(r"^warning: (.+?\.lean):(\d+):(\d+): (.*deprecated.*)", re.M)
_SUCCESSOR = re.compile(r"`(\S+)` has been deprecated: Use `(\S+)` instead")
#: The explanation of a migration that answers a warning, as opposed to an expired deprecation.
_ANSWERS_WARNING = re.compile(r"(?:was|is|been) deprecated(?! at commit)")
_DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


class BuildResult(NamedTuple):
    module_count: int
    """The number of modules that build."""
    log: str


def build_project(root: Path, paths: list[str]) -> BuildResult:
    process = run_lake(get_default_toolchain(), root, "build", "--no-ansi")
    log = process.stdout + process.stderr
    graph = {
        module: [
            join_module_name(split_name(name)) for name in list_imports((root / path).read_text())
        ]
        for module, path in zip(list_modules(paths), paths, strict=True)
    }
    failed = set(re.findall(r"^- ([\w.]+)", log.partition("logged failures:")[2], re.M))
    for module in TopologicalSorter(graph).static_order():
        olean = root / ".lake/build/lib/lean" / f"{module.replace('.', '/')}.olean"
        if module in graph and not (olean.exists() and failed.isdisjoint(graph[module])):
            failed.add(module)
    return BuildResult(len(graph.keys() - failed), log)


def copy_project(source: Path, destination: Path) -> Path:
    shutil.rmtree(destination, ignore_errors=True)
    return shutil.copytree(source, destination)


def replace_deprecated_names(root: Path, log: str) -> bool:
    """Apply each deprecation warning of `log` as text, and return whether a file changed."""
    has_changed = False
    warnings = {
        (path, int(line), int(column), text)
        for path, line, column, text in _DEPRECATION.findall(log)
    }
    for path, line, column, text in sorted(warnings, reverse=True):
        if not (names := _SUCCESSOR.match(text)):
            continue
        lines = (root / path).read_text().split("\n")
        old, new = names[1].split("."), names[2].split(".")
        for start in range(len(old)):
            if lines[line - 1].startswith(written := ".".join(old[start:]), column):
                successor = new[start:] if old[:start] == new[:start] else new
                prefix, suffix = lines[line - 1][:column], lines[line - 1][column + len(written) :]
                lines[line - 1], has_changed = prefix + ".".join(successor) + suffix, True
                break
        (root / path).write_text("\n".join(lines))
    return has_changed


def count_hunks(old: str, new: str) -> int:
    matcher = SequenceMatcher(None, old.splitlines(), new.splitlines(), autojunk=False)
    return sum(tag != "equal" for tag, *_ in matcher.get_opcodes())


def count_sorries(text: str) -> int:
    return len(re.findall(r"\b(?:sorry|admit)\b", mask_comments_and_literals(text)))


def list_edits(events: list[dict[str, Any]], files: dict[str, str]) -> list[dict[str, Any]]:
    """Return the migrations and the proof repairs among `events`. `files` has the old texts."""
    edits = [event for event in events if event["type"] == "migration"]
    for event in (event for event in events if event.get("repaired")):
        commands = split_commands(files[event["file"]])
        before = next((c.text for c in commands if c.name and c.name == event["name"]), "")
        edits.append(event | {"before": before, "after": event["proof"], "kind": "proof"})
    return edits


def run_bump(root: Path, options: list[str]) -> tuple[list[dict[str, Any]], bool, float]:
    """Return the events of `proofloom bump`, whether it reported success, and its CPU seconds."""
    result, cpu_seconds, _ = run_timed([PROOFLOOM, "bump", "--write", "--json", *options], root)
    events = [json.loads(line) for line in result.stdout.split("\n") if line]
    if result.returncode and not events:
        raise click.ClickException(f"`bump` failed in {root}: {result.stderr}")
    return events, not result.returncode, cpu_seconds


def prepare_case(case: BumpCase, clones: Path, mathlib: Path, output: Path) -> dict[str, Any]:
    """Build `case` as it is and with deprecated names replaced, unless `output` has the result."""
    root = output / f"{case.name}-original"
    record = root / "baseline.json"
    if not record.exists():
        files = select_files(case, clones, mathlib)
        write_project(case, files, root, mathlib)
        write_files(root, read_included_files(case, clones, files))
        before = baseline = build_project(root, list(files))
        baseline_root = copy_project(root, output / f"{case.name}-deprecations")
        if replace_deprecated_names(baseline_root, before.log):
            baseline = build_project(baseline_root, list(files))
        builds = {"before": before._asdict(), "baseline": baseline._asdict()}
        record.write_text(json.dumps({"files": files, **builds}))
    return dict(json.loads(record.read_text()))


def run_case(
    case: BumpCase, clones: Path, mathlib: Path, output: Path, options: list[str]
) -> dict[str, Any]:
    prepared = prepare_case(case, clones, mathlib, output)
    files, before, baseline = prepared["files"], prepared["before"], prepared["baseline"]
    root = copy_project(output / f"{case.name}-original", output / case.name)
    commit_old_version(case, clones, root)
    history = find_clone(clones, "leanprover/lean4")
    events, is_ok, cpu_seconds = run_bump(root, [f"--history={history}", *options])
    findings, proposals, notices = (
        [event for event in events if event["type"] == kind]
        for kind in ("finding", "proposal", "notice")
    )
    edits = list_edits(events, files)
    after = build_project(root, list(files))
    texts = {path: (root / path).read_text() for path in files}
    later_files = read_lean_files(find_clone(clones, case.repository), case.later_commit)
    later_texts = {path.partition("/")[2] or path: text for path, text in later_files.items()}
    # A stub hides a warning from `bump`, and a failed import hides it from Lake.
    warning_counts = Counter(root / path for path, *_ in _DEPRECATION.findall(after.log)) | Counter(
        root / notice["file"] for notice in notices if "deprecated" in notice["message"]
    )
    return {
        "case": case.name,
        "split": case.split,
        "modules": len(files),
        "built_before": before["module_count"],
        "built_baseline": baseline["module_count"],
        "built_after": after.module_count,
        "reported_ok": is_ok,
        "edits_applied": len(edits),
        "edits_left": sum(f["status"] in (Outcome.UNREPAIRED, Outcome.OUTSIDE) for f in findings),
        "follow_on_errors": sum(f["status"] == Outcome.BLOCKED for f in findings),
        "proposals": len(proposals) + sum(bool(finding["proposal"]) for finding in findings),
        "maintainer_hunks": sum(
            count_hunks(text, later_texts.get(path.partition("/")[2] or path, text))
            for path, text in files.items()
        ),
        "deprecations_removed": sum(
            bool(_ANSWERS_WARNING.search(edit["explanation"]))
            for edit in edits
            if edit["kind"] != "proof"
        ),
        "deprecations_left": sum(warning_counts.values()),
        "sorries_added": sum(count_sorries(texts[p]) - count_sorries(files[p]) for p in files),
        "cpu_seconds": round(cpu_seconds),
        "edits": edits,
        "findings": findings,
        "unapplied": proposals + notices,
    }


@click.group()
def main() -> None:
    """Benchmark `proofloom bump`."""


@main.command("run")
@click.argument("cases_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("clones", type=_DIRECTORY)
@click.argument("mathlib", type=_DIRECTORY)
@click.argument("output", type=_DIRECTORY)
@click.argument("names", nargs=-1)
@click.option("--seconds", default=40.0, help="The search budget per proof.")
@click.option("--time-limit", default=3600.0, help="The time limit per case, in seconds.")
def run_cases(
    cases_file: Path,
    clones: Path,
    mathlib: Path,
    output: Path,
    names: tuple[str, ...],
    seconds: float,
    time_limit: float,
) -> None:
    """Run the cases NAMES, or all, and write each result to OUTPUT."""
    cases = {case.name: case for case in read_cases(cases_file)}
    options = [f"--seconds={seconds}", f"--time-limit={time_limit}", "--no-resume"]
    for name in names or cases:
        result = run_case(cases[name], clones, mathlib, output, options)
        (output / f"{name}.json").write_text(json.dumps(result, ensure_ascii=False))
        click.echo({key: value for key, value in result.items() if not isinstance(value, list)})


@main.command("report")
@click.argument("output", type=_DIRECTORY)
@click.option("--sample", default=0, help="Also print this many random edits, for labelling.")
def print_report(output: Path, sample: int) -> None:
    """Print the results in OUTPUT as a Markdown table."""
    results = [json.loads(path.read_text()) for path in sorted(output.glob("*.json"))]
    columns = [key for key, value in results[0].items() if not isinstance(value, list)]
    totals = {key: sum(result[key] for result in results) for key in columns[2:]}
    for row in (dict(zip(columns, columns, strict=True)), *results, totals):
        click.echo(f"| {' | '.join(str(row.get(key, '')) for key in columns)} |")
    edits = [edit for result in results for edit in result["edits"]]
    for edit in Random(0).sample(edits, min(sample, len(edits))):
        click.echo(json.dumps(edit, ensure_ascii=False))


if __name__ == "__main__":
    main()
