import click

from proofloom.cli.output import json_option, print_json, print_table


@click.command("status")
@json_option
def show_status(as_json: bool) -> None:
    """Show each asset's fresh, stale, missing and damaged partitions."""
    from proofloom.home import Home
    from proofloom.llm.ledger import S3_LEDGER_KEY, read_spending
    from proofloom.pipeline.status import STATUS_COLUMNS, create_status_plan, summarize_plan
    from proofloom.warehouse.integrity import format_damage

    home = Home.open()
    plan = create_status_plan(home)
    rows = summarize_plan(plan)
    if as_json:
        for row in rows:
            print_json(row)
        return
    print_table(STATUS_COLUMNS, [[row[name] for name in STATUS_COLUMNS] for row in rows])
    if plan.damage:
        click.echo(f"\n{format_damage(plan.damage)}")
    click.echo(f"\nHome: {home.directory}")
    for model, usage in (
        read_spending(home.storage) | read_spending(home.storage, S3_LEDGER_KEY)
    ).items():
        click.echo(f"{model}: {usage.get('calls', 0):.0f} calls, ${usage['dollars']:.2f}")
