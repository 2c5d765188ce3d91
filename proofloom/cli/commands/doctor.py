import click

from proofloom.cli.output import json_option, print_json, print_table


@click.command("doctor")
@json_option
def check_environment(as_json: bool) -> None:
    """Check this machine's set-up, installing Lean if it is missing."""
    from proofloom.cli.doctor import run_checks

    results = run_checks()
    problems = {name: result.problem for name, result in results.items() if result.problem}
    if as_json:
        print_json({name: f.value for name, f in results.items()} | {"problems": problems})
    else:
        rows = (
            (name, "PROBLEM" if f.problem else "ok", f.problem or f.value or "none (optional)")
            for name, f in results.items()
        )
        print_table(("check", "result", "found"), rows)
    raise SystemExit(1 if problems else 0)
