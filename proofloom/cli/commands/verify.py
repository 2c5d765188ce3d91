from pathlib import Path
from textwrap import indent

import click

from proofloom.cli.output import json_option, print_json
from proofloom.core.errors import InvalidInputError, LeanRequestError

LEAN_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("verify")
@click.argument("original", type=LEAN_FILE)
@click.argument("candidate", type=LEAN_FILE)
@json_option
def verify_candidate(original: Path, candidate: Path, as_json: bool) -> None:
    """Exit 0 only if CANDIDATE soundly proves every theorem of ORIGINAL and fills every `sorry`.

    ORIGINAL is trusted, and its proofs may be broken or `sorry`. CANDIDATE is checked in its place,
    and may add helpers. A value that fills a data hole is printed, for you to judge.
    """
    from proofloom.home import Home
    from proofloom.lean_env.locate import locate
    from proofloom.lean_env.pool import LeanPool
    from proofloom.lean_env.source import SourceText

    settings = Home.open().settings.lean
    try:
        text = SourceText(candidate.read_bytes(), str(candidate))
        project, module = locate(original)
        with LeanPool(project, settings) as pool:
            verdicts = pool.verify_candidate(module, text)
    except (LeanRequestError, OSError) as error:
        raise InvalidInputError(str(error)) from error
    if not verdicts:
        raise InvalidInputError(f"{original} has no theorem to prove and no `sorry` to fill")
    for name, verdict in verdicts:
        reason = verdict.reason
        if diagnostic := verdict.diagnostic:
            reason = f"{candidate}:{diagnostic.line}:{diagnostic.column}: {diagnostic.error}"
        if as_json:
            print_json(
                {
                    "name": name,
                    "accepted": verdict.accepted,
                    "status": verdict.status,
                    "reason": reason,
                    "value": verdict.value,
                }
            )
        else:
            click.echo(f"{name}: {verdict.status}{reason and ': '}{reason}")
            if verdict.value is not None:
                click.echo(indent(f"{name} := {verdict.value}", "  "))
    if not all(verdict.accepted for _, verdict in verdicts):
        raise click.exceptions.Exit(1)
