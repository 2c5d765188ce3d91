from decimal import Decimal

import click

from proofloom.cli.output import json_option, print_json, print_table
from proofloom.core.errors import InvalidInputError


@click.command("sql")
@click.argument("query")
@json_option
def query_views(query: str, as_json: bool) -> None:
    """Query the views with DuckDB's SQL. `SHOW TABLES` lists them."""
    import duckdb

    from proofloom.home import Home
    from proofloom.pipeline.catalog import open_warehouse

    with open_warehouse(Home.open()) as warehouse:
        try:
            if as_json:
                for row in warehouse.rows(query):
                    print_json(_convert_value(row))
            else:
                cursor = warehouse.execute(query)
                print_table([column[0] for column in cursor.description], cursor.fetchall())
        except duckdb.Error as error:
            raise InvalidInputError(str(error)) from error


def _convert_value(value: object) -> object:
    """Return `value` with each `DECIMAL` as a number, and each key of a `MAP` as a string."""
    if isinstance(value, dict):
        return {str(key): _convert_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_value(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value
