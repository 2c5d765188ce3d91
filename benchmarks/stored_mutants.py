"""Writes mutants of random modules to a file, for `checking_speed` and `agreement`.

    python -m benchmarks.stored_mutants MUTANTS.jsonl ROOT_MODULE... [--project PATH]

The modules are sampled from the project's own, already built, modules that a root module imports
and that declare a theorem. The mutations have their default settings, with no embedder and no LLM.
This module also compiles mutants with the `lean` executable, as a reference.
"""

import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import click

from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project, get_core_project
from proofloom.lean_env.records import Diagnostic, Span
from proofloom.lean_env.settings import LeanSettings
from proofloom.repair.extraction import extract_proof_rows
from proofloom.repair.mutants import Mutator, group_proofs
from proofloom.repair.proofs import StoredProof
from proofloom.settings.repair import RepairSettings

THEOREM_LINE = re.compile(r"^(@\[.*\] )?(protected |private )?(theorem|lemma) ", re.M)

project_option = click.option(
    "--project",
    "project_directory",
    type=click.Path(exists=True, path_type=Path),
    help="A built Lake project. By default, the toolchain's own library.",
)
jobs_option = click.option("--jobs", "job_count", default=1, help="Modules processed concurrently.")


@dataclass(frozen=True)
class Mutant:
    span: Span
    text: str


def load_project(directory: Path | None) -> Project:
    return load_lake_project(directory) if directory else get_core_project()


def generate_mutants(project: Project, module: Module, proof_count: int, seed: int) -> list[Mutant]:
    """Return the mutants of up to `proof_count` random proofs of `module`, in source order."""
    with LeanPool(project, LeanSettings(workers=1)) as pool:
        rows = list(extract_proof_rows(pool, "benchmark", [module], lambda item, reason: None))
        sample = Random(seed).sample(rows, min(proof_count, len(rows)))
        proofs = sorted(map(StoredProof.from_row, sample), key=lambda proof: proof.span)
        mutator = Mutator(pool, None, None, None, RepairSettings(), seed)
        mutants = list(mutator.generate_mutants(group_proofs([module], proofs)))
    spans = {proof.proof_id: proof.span for proof in proofs}
    mutants.sort(key=lambda row: (spans[row["proof_id"]], row["edits"][0]["start"]))
    return [Mutant(spans[row["proof_id"]], row["text"]) for row in mutants]


def read_mutants(file: Path, project: Project) -> list[tuple[Module, list[Mutant]]]:
    """Return each module of `file`, which `main` wrote, with its mutants."""
    mutants = defaultdict(list)
    for name, start, end, text in map(json.loads, file.read_bytes().splitlines()):
        mutants[name].append(Mutant(Span(start, end), text))
    modules = {module.name: module for module in ModuleScanner(project).get_import_closure(mutants)}
    return [(modules[name], module_mutants) for name, module_mutants in mutants.items()]


def get_lint_free_options(module: Module) -> dict[str, str]:
    """Return the options of `module` with its linters disabled. Linters report no errors."""
    options = {name: value for name, value in module.options.items() if "linter." not in name}
    return options | {"linter.all": "false"}


def compile_with_plain_lean(
    project: Project, module: Module, mutants: Iterable[Mutant], stop_byte: int
) -> dict[Span, Diagnostic | None]:
    """Return the first error that `lean` reports for each of `mutants`, one per proof.

    The file is truncated at `stop_byte`.
    """
    data = (project.root / module.path).read_bytes()
    text, cursor, start_positions = "", 0, {}
    for mutant in sorted(mutants, key=lambda mutant: mutant.span):
        text += data[cursor : mutant.span.start].decode()
        start_position = text.count("\n") + 1, len(text) - text.rfind("\n") - 1
        text, cursor = text + mutant.text, mutant.span.end
        start_positions[mutant.span] = start_position
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, module.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode() + data[cursor:stop_byte])
        options = [f"-D{name}={value}" for name, value in get_lint_free_options(module).items()]
        command = [
            str(project.toolchain.lean),
            "--json",
            "-DmaxErrors=0",
            "-R",
            directory,
            *options,
        ]
        search_path = os.pathsep.join(map(str, project.search_path))
        env = project.toolchain.get_environment() | {"LEAN_PATH": search_path}
        output = subprocess.run([*command, file], capture_output=True, check=False, env=env).stdout
    errors = [
        message
        for message in map(json.loads, output.splitlines())
        if message["severity"] == "error"
    ]
    diagnostics: dict[Span, Diagnostic | None] = dict.fromkeys(start_positions)
    for error in errors:
        line, column = error["pos"]["line"], error["pos"]["column"]
        # Only mutants can fail, so an error belongs to the last one that starts before it.
        span = max(
            (
                candidate
                for candidate in start_positions
                if start_positions[candidate] <= (line, column)
            ),
            default=None,
        )
        if not span:
            raise RuntimeError(f"{module.name} fails before its first mutant: {error['data']}")
        if not diagnostics[span]:
            start_line, indent = start_positions[span]
            column -= indent if line == start_line else 0
            diagnostics[span] = Diagnostic(error["data"], line - start_line + 1, column)
    return diagnostics


@click.command(help=__doc__)
@click.argument("mutants_file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("root_modules", nargs=-1, required=True)
@project_option
@click.option("--modules", "module_count", default=20)
@click.option("--proofs", "proof_count", default=25, help="Maximum proofs sampled per module.")
@click.option("--seed", default=0)
@jobs_option
def main(
    mutants_file: Path,
    root_modules: tuple[str, ...],
    project_directory: Path | None,
    module_count: int,
    proof_count: int,
    seed: int,
    job_count: int,
) -> None:
    project = load_project(project_directory)
    modules = [
        module
        for module in ModuleScanner(project).get_import_closure(root_modules)
        if module.package == project.package
        and THEOREM_LINE.search((project.root / module.path).read_text("utf-8"))
    ]
    modules.sort(key=lambda module: module.name)
    sample = Random(seed).sample(modules, min(module_count, len(modules)))
    with ThreadPoolExecutor(job_count) as executor, mutants_file.open("w") as output:
        results = executor.map(
            lambda module: generate_mutants(project, module, proof_count, seed), sample
        )
        for module, mutants in zip(sample, results, strict=True):
            click.echo(f"{len(mutants):5} mutants  {module.name}", err=True)
            for mutant in mutants:
                print(json.dumps([module.name, *mutant.span, mutant.text]), file=output)


if __name__ == "__main__":
    main()
