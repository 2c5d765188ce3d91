from pathlib import Path

import click

from proofloom.cli.output import json_option, print_json, print_table


@click.command("export")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["duckdb", "april", "theoremgraph"], case_sensitive=False),
    help="By default `duckdb` for a path that ends in .duckdb or .db, and `april` for any other.",
)
@click.option("--force", is_flag=True, help="Replace the files of an earlier export.")
@json_option
def export_views(path: Path, format_name: str | None, force: bool, as_json: bool) -> None:
    """Export the views to a DuckDB file, or to a directory in a paper's released layout.

    The layout `april` has the repair examples, and `theoremgraph` has the graph.
    """
    from proofloom.home import Home
    from proofloom.pipeline.catalog import open_warehouse
    from proofloom.pipeline.theoremgraph.export import EXPORT_FILE_NAMES, write_theoremgraph
    from proofloom.repair import april_layout
    from proofloom.warehouse.export import ExportFormat, export_warehouse, write_duckdb

    formats = {
        "duckdb": ExportFormat(write_duckdb),
        "april": ExportFormat(
            april_layout.write_april_layout,
            (*april_layout.FILE_PATHS.values(), april_layout.DATASET_CARD_NAME),
        ),
        "theoremgraph": ExportFormat(write_theoremgraph, EXPORT_FILE_NAMES),
    }
    default_format = "duckdb" if path.suffix.lower() in (".duckdb", ".db") else "april"
    with open_warehouse(Home.open()) as warehouse:
        row_counts = export_warehouse(
            warehouse, formats[format_name or default_format], path, force
        )
    if as_json:
        for part, rows in row_counts.items():
            print_json({"part": part, "rows": rows})
    else:
        print_table(("part", "rows"), row_counts.items())
