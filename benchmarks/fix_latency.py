"""Compares the time of `proofloom fix` with that of a `lake build` that reports the same error.

    python -m benchmarks.fix_latency MATHLIB

MATHLIB is a built checkout. Each case is a new project with a path dependency on it. It holds a
copy of one random built module, and a root module that imports the copy. The project is built, and
then one random proof is broken.
"""

import json
import os
import re
import statistics
import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from random import Random

import click

from benchmarks.commands import PROOFLOOM, run_timed
from proofloom.lean_env.toolchain import Toolchain, resolve_toolchain

#: The edits that break a proof, as a pattern and its replacement.
BREAKAGES = {
    "renamed lemma": (r"(?<=exact )([a-z]\w+)_([a-z]+)(?=[ \n])", r"\2_\1"),
    "renamed rewrite rule": (r"(?<=rw \[)([a-z]\w+)_([a-z]+)(?=[],])", r"\2_\1"),
    "reversed rewrite": (r"(?<=rw \[)← ", ""),
    "renamed simp lemma": (r"(?<=simp only \[)([a-z]\w+)_([a-z]+)(?=[],])", r"\2_\1"),
}


def write_project(root: Path, mathlib: Path, text: str) -> None:
    manifest = json.loads((mathlib / "lake-manifest.json").read_text())
    directories = {
        entry["name"]: (mathlib / manifest["packagesDir"] / entry["name"], entry["configFile"])
        for entry in manifest["packages"]
    }
    packages = [
        {
            "type": "path",
            "name": name,
            "dir": str(directory),
            "configFile": file,
            "inherited": name != "mathlib",
        }
        for name, (directory, file) in {
            "mathlib": (mathlib, "lakefile.lean"),
            **directories,
        }.items()
    ]
    (root / "Sample").mkdir(parents=True)
    (root / "lake-manifest.json").write_text(
        json.dumps(manifest | {"name": "sample", "packages": packages})
    )
    (root / "lean-toolchain").write_text((mathlib / "lean-toolchain").read_text())
    (root / "lakefile.toml").write_text(
        'name = "sample"\ndefaultTargets = ["Sample"]\n'
        "[leanOptions]\nautoImplicit = false\nmaxSynthPendingDepth = 3\n"
        "weak.linter.mathlibStandardSet = true\n"
        f'[[require]]\nname = "mathlib"\npath = "{mathlib}"\n[[lean_lib]]\nname = "Sample"\n'
    )
    (root / "Sample.lean").write_text("import Sample.Copy\n")
    (root / "Sample/Copy.lean").write_text(text)


def iter_cases(mathlib: Path, seed: int) -> Iterator[tuple[str, str, str, str]]:
    """Yield a module's path, the kind of breakage, and its intact and broken texts."""
    build = mathlib / ".lake/build/lib/lean"
    paths = sorted(file.relative_to(build).with_suffix(".lean") for file in build.rglob("*.olean"))
    random, kinds = Random(seed), deque(BREAKAGES)
    kinds.rotate(-seed)
    for path in random.sample(paths, len(paths)):
        text, (pattern, replacement) = (mathlib / path).read_text(), BREAKAGES[kinds[0]]
        if "Tactic" not in path.parts and (matches := list(re.finditer(pattern, text))):
            match = random.choice(matches)
            broken = text[: match.start()] + match.expand(replacement) + text[match.end() :]
            yield str(path), kinds[0], text, broken
            kinds.rotate(-1)


def measure_case(root: Path, toolchain: Toolchain, broken: str) -> dict[str, object] | None:
    """Return the times on the project in `root`, or None unless `broken` has exactly one error."""
    build, lake_environment = [str(toolchain.lake), "build"], toolchain.get_environment()
    if run_timed(build, root, lake_environment)[0].returncode:
        return None
    (root / "Sample/Copy.lean").write_text(broken)
    result, lake_cpu, lake_wall = run_timed(build, root, lake_environment)
    if result.stdout.count("\nerror: Sample/") not in (1, 2):
        return None
    command = [PROOFLOOM, "fix", ".", "--json"]
    # The search budget is wall time, so the default would cut a search short on a busy machine.
    command.append("--seconds=600")
    environment = os.environ | {"PROOFLOOM_HOME": str(root.with_name("home"))}
    result, fix_cpu, fix_wall = run_timed(command, root, environment)
    findings = [json.loads(line) for line in result.stdout.splitlines()]
    if not findings:
        raise click.ClickException(f"`fix` reported no error in {root}: {result.stderr}")
    return {
        "statuses": [finding["status"] for finding in findings],
        "search_wall_share": round(sum(finding["seconds"] for finding in findings) / fix_wall, 2),
        "lake_cpu": round(lake_cpu, 2),
        "fix_cpu": round(fix_cpu, 2),
        "cpu_ratio": round(fix_cpu / lake_cpu, 2),
        "wall_ratio": round(fix_wall / lake_wall, 2),
    }


@click.command(help=__doc__)
@click.argument("mathlib", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--cases", "case_count", default=8)
@click.option("--seed", default=0)
def main(mathlib: Path, case_count: int, seed: int) -> None:
    toolchain, rows = resolve_toolchain(mathlib), []
    for path, kind, text, broken in iter_cases(mathlib, seed):
        with tempfile.TemporaryDirectory() as directory:
            write_project(root := Path(directory, "sample"), mathlib, text)
            if row := measure_case(root, toolchain, broken):
                rows.append(row)
                click.echo(json.dumps({"module": path, "breakage": kind} | row))
        if len(rows) == case_count:
            break
    for key in ("cpu_ratio", "wall_ratio"):
        ratios = [float(str(row[key])) for row in rows]
        click.echo(f"{key}: median {statistics.median(ratios):.2f}, {min(ratios)} to {max(ratios)}")


if __name__ == "__main__":
    main()
