import click

from proofloom.cli.output import json_option, print_json, print_table


@click.command("demo")
@json_option
def run_demo(as_json: bool) -> None:
    """Materialise the whole graph on a small slice, and print a summary."""
    from proofloom.cli.demo.inputs import register_demo
    from proofloom.cli.demo.summary import summarize_demo
    from proofloom.cli.materialization import materialize_through_dagster
    from proofloom.home import Home
    from proofloom.pipeline.catalog import open_warehouse
    from proofloom.warehouse.tables import TABLES

    home = Home.open()
    selection, training_run = register_demo(home)
    materialize_through_dagster(home, selection)
    with open_warehouse(home) as warehouse:
        counts = {
            name: warehouse.execute(f"SELECT count(*) FROM {name}").fetchall()[0][0]
            for name in TABLES
        }
        if as_json:
            for name, count in counts.items():
                print_json({"view": name, "rows": count})
        else:
            click.echo(f"\nThe views of {home.directory}:\n")
            print_table(("view", "rows"), counts.items())
            for part in summarize_demo(warehouse, training_run):
                click.echo(f"\n{part}")
