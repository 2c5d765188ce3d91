from pathlib import Path
from typing import get_args

import click

from proofloom.audit.findings import FindingKind
from proofloom.cli.output import json_option, print_json
from proofloom.core.formatting import format_count


@click.command("audit")
@click.argument("project", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--blueprint",
    type=click.Path(exists=True, path_type=Path),
    help="Its directory or main .tex file. Default: PROJECT/blueprint/src.",
)
@click.option(
    "--ignore",
    "ignored_kinds",
    type=click.Choice(get_args(FindingKind), case_sensitive=False),
    multiple=True,
    help="A kind of finding to omit. Repeatable.",
)
@json_option
def audit_blueprint(
    project: Path, blueprint: Path | None, ignored_kinds: tuple[str, ...], as_json: bool
) -> None:
    """Compare the Lake project PROJECT with its blueprint, and exit 1 if they disagree.

    It needs no `add`, and changes neither the project's sources nor the home.
    """
    from proofloom.audit.run import audit_project
    from proofloom.home import Home

    findings = audit_project(Home.open().settings, project, blueprint, ignored_kinds)
    for finding in findings:
        if as_json:
            print_json(finding._asdict())
        else:
            click.echo(": ".join(filter(None, (finding.kind, finding.label, finding.message))))
    fault_count = sum(finding.is_fault for finding in findings)
    click.echo(f"{format_count(fault_count, 'fault')} found.", err=True)
    if fault_count:
        raise click.exceptions.Exit(1)
