"""Compares the answers per CPU second of `check-server`, a warm REPL and Kimina Lean Server.

    python -m benchmarks.check_server ATTEMPTS.jsonl --repl PATH [--kimina PATH] [--project PATH]

Each row's Lean text is its `header`, `formal_statement` and `attempt`, joined. `--repl` is a built
checkout of leanprover-community/repl, driven as Kimina Lean Server drives it: the imports once,
then each body in that environment. `--kimina` is a checkout of that server, which runs the same
REPL; install its pinned `fastapi` and `starlette` into it with `pip install --no-deps --target`.
`proofloom check-server` is measured with and without `--first-error`.

The checkers run concurrently, each with one worker. The time is that of a checker's process tree,
and excludes loading the imports. An attempt on which any checker times out or crashes is excluded
for all of them, and counted.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import click
import httpx
import psutil

from benchmarks.checking_speed import get_descendant_cpu_seconds, start_repl
from benchmarks.stored_mutants import load_project, project_option
from harness.ports import find_free_port, wait_for_url
from proofloom.lean_env.project import Project

TIMEOUT_SECONDS = 120
IMPORT_LINES = re.compile(r"(?:[ \t]*(?:import [^\n]*)?\n)*")
#: Returns the REPL's response to a body, with lines counted from the top of the imports. Raises
#: `ChildProcessError` on a timeout or a crash.
CheckBody = Callable[[str], dict[str, Any]]
Checker = tuple[CheckBody, psutil.Process]
#: Kimina imports its database and cloud logging clients even if they are not configured, and needs
#: the `TypedDict` of Python 3.12 and the default event loop.
KIMINA_LAUNCHER = """
import runpy, sys, typing, typing_extensions
from unittest.mock import MagicMock
typing.TypedDict = typing_extensions.TypedDict
for name in ("prisma", "google.auth.exceptions", "google.cloud.logging",
             "google.cloud.logging.handlers"):
    sys.modules[name] = MagicMock()
sys.modules["uvloop"] = None
runpy.run_module("server", run_name="__main__")
"""


class Attempt(NamedTuple):
    imports: str
    body: str
    id: str


class Answer(NamedTuple):
    cpu_seconds: float
    response: dict[str, Any]

    def get_errors(self) -> list[tuple[Any, Any]]:
        messages = self.response.get("messages", ())
        return [(m["pos"], m.get("endPos")) for m in messages if m["severity"] == "error"]

    def get_error_texts(self) -> list[str]:
        messages = self.response.get("messages", ())
        return [m["data"].strip() for m in messages if m["severity"] == "error"]

    def get_status(self) -> str:
        return "error" if self.get_errors() else "sorry" if "sorries" in self.response else "valid"


def read_attempts(file: Path) -> Iterator[Attempt]:
    for line in filter(str.strip, file.read_text("utf-8-sig").split("\n")):
        row = json.loads(line)
        text = row["header"] + row["formal_statement"] + row["attempt"]
        imports = IMPORT_LINES.match(text)[0]
        yield Attempt(imports, text.removeprefix(imports), row["id"])


@contextmanager
def open_repl(project: Project, checkout: Path, imports: str) -> Iterator[Checker]:
    with start_repl(project, checkout, TIMEOUT_SECONDS) as (send_request, process):
        env = send_request(cmd=imports)["env"]
        # The blank lines stand for the line offset that Kimina adds.
        padding = "\n" * imports.count("\n")
        yield lambda body: send_request(cmd=padding + body.removesuffix("\n"), env=env), process


@contextmanager
def connect_to_server(
    process: subprocess.Popen[bytes], port: int, imports: str
) -> Iterator[Checker]:
    """Yield a checker for the server `process`, and terminate it on exit."""
    with process, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None) as client:

        def check_body(body: str) -> dict[str, Any]:
            snippets = [{"id": "attempt", "code": imports + body}]
            request = {"snippets": snippets, "timeout": TIMEOUT_SECONDS}
            response = client.post("/api/check", json=request)
            if response.is_error:
                raise ChildProcessError(response.text)
            [result] = response.json()["results"]
            if "error" in result:
                raise ChildProcessError(result["error"])
            return dict(result["response"])

        try:
            wait_for_url(f"http://127.0.0.1:{port}/health", process)
            yield check_body, psutil.Process(process.pid)
        finally:
            process.terminate()


def open_server(options: list[str], imports: str) -> AbstractContextManager[Checker]:
    port = find_free_port()
    command = [sys.executable, "-m", "proofloom", "check-server", "--workers=1", f"--port={port}"]
    return connect_to_server(subprocess.Popen([*command, *options]), port, imports)


def open_kimina(
    project: Project, repl_checkout: Path, checkout: Path, imports: str
) -> AbstractContextManager[Checker]:
    port = find_free_port()
    settings = {
        "HOST": "127.0.0.1",
        "PORT": port,
        "LOG_LEVEL": "ERROR",
        "MAX_REPLS": 1,
        # This limits the address space, which Lean reserves far beyond what it uses.
        "MAX_REPL_MEM": "256G",
        "PROJECT_DIR": project.root,
        "REPL_PATH": repl_checkout.resolve() / ".lake/build/bin/repl",
    }
    env = project.toolchain.get_environment()
    env |= {f"LEAN_SERVER_{name}": str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", KIMINA_LAUNCHER]
    process = subprocess.Popen(command, cwd=checkout, env=env, stdout=subprocess.DEVNULL)
    return connect_to_server(process, port, imports)


def get_cpu_seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2])) + get_descendant_cpu_seconds(process)


def time_checker(
    open_checker: Callable[[str], AbstractContextManager[Checker]], attempts: list[Attempt]
) -> dict[Attempt, Answer]:
    """Return the answer to each of `attempts` that neither times out nor crashes."""
    answers = {}
    by_imports = sorted(attempts, key=lambda attempt: attempt.imports)
    for imports, group in groupby(by_imports, lambda attempt: attempt.imports):
        pending = list(group)
        while pending:
            with open_checker(imports) as (check_body, process):
                check_body("theorem warm_up : True := by simp")
                try:
                    while pending:
                        attempt = pending.pop()
                        start = get_cpu_seconds(process)
                        response = check_body(attempt.body)
                        answers[attempt] = Answer(get_cpu_seconds(process) - start, response)
                except ChildProcessError as error:
                    click.echo(f"{attempt.id}: {error}", err=True)
    return answers


@click.command(help=__doc__)
@click.argument("attempts_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--repl", "checkout", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--kimina", "kimina_checkout", type=click.Path(exists=True, path_type=Path))
@project_option
@click.option("--sample", "sample_size", default=200, help="Maximum number of attempts.")
@click.option("--seed", default=0)
def main(
    attempts_file: Path,
    checkout: Path,
    kimina_checkout: Path | None,
    project_directory: Path | None,
    sample_size: int,
    seed: int,
) -> None:
    attempts = list(read_attempts(attempts_file))
    attempts = Random(seed).sample(attempts, min(sample_size, len(attempts)))
    project = load_project(project_directory)
    options = [f"--project={project_directory}"] if project_directory else []
    checkers = {
        "repl": partial(open_repl, project, checkout),
        "check-server": partial(open_server, options),
        "check-server --first-error": partial(open_server, [*options, "--first-error"]),
    }
    if kimina_checkout:
        checkers["kimina"] = partial(open_kimina, project, checkout, kimina_checkout)
    with ThreadPoolExecutor(len(checkers)) as executor:
        timings = executor.map(partial(time_checker, attempts=attempts), checkers.values())
        answers = dict(zip(checkers, timings, strict=True))
    common = [item for item in attempts if all(item in results for results in answers.values())]
    if not common:
        raise click.ClickException("No attempt was answered by every checker")
    click.echo(f"{len(common)} of {len(attempts)} attempts were answered by every checker")
    baseline = sum(answers["repl"][attempt].cpu_seconds for attempt in common)
    for name, results in answers.items():
        cpu_seconds = sum(results[attempt].cpu_seconds for attempt in common)
        agreement: Counter[str] = Counter()
        for attempt in common:
            actual, expected = results[attempt], answers["repl"][attempt]
            comparisons = {
                "status": actual.get_status() == expected.get_status(),
                "first error's range": actual.get_errors()[:1] == expected.get_errors()[:1],
                "all errors' ranges": actual.get_errors() == expected.get_errors(),
                "all errors' texts": actual.get_error_texts() == expected.get_error_texts(),
            }
            agreement.update({aspect: int(is_equal) for aspect, is_equal in comparisons.items()})
            if not (comparisons["status"] and comparisons["first error's range"]):
                click.echo(f"{name} differs from the REPL on {attempt.id}", err=True)
        click.echo(
            f"{name:28}{len(common) / cpu_seconds:7.2f} per CPU s {baseline / cpu_seconds:5.2f}x "
            f"{len(attempts) - len(results)} unanswered  "
            f"equal to the REPL's: {dict(agreement)}"
        )


if __name__ == "__main__":
    main()
