import json

from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named


def build_graph(home):
    assert not materialise(home, Selection(stages_named(["declarations"])))


def query_rows(home, sql):
    with open_warehouse(home) as warehouse:
        return warehouse.execute(sql).fetchall()


def run_cli(home, *arguments, expected_exit_code=0):
    environment = {"PROOFLOOM_HOME": str(home.directory)}
    result = CliRunner().invoke(
        main, [*map(str, arguments)], env=environment, catch_exceptions=False
    )
    assert result.exit_code == expected_exit_code, result.output
    return result


def run_cli_json(home, *arguments):
    return [json.loads(line) for line in run_cli(home, *arguments, "--json").stdout.splitlines()]
