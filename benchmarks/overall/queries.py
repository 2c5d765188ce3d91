"""Queries and file commands to time, through each interface that offers them."""

import shutil
from functools import partial
from urllib.parse import quote

import httpx

from benchmarks.overall.builds import Action, run_cli
from benchmarks.overall.inputs import BenchmarkInputs
from proofloom.corpora.graph.lookup import find_declaration
from proofloom.corpora.graph.traversal import traverse_graph
from proofloom.fix import fix
from proofloom.home import Home
from proofloom.lean_env.locate import locate
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.source import SourceText
from proofloom.lineage.trace import trace
from proofloom.papers.parsing import parse_paper
from proofloom.papers.pool import map_in_processes
from proofloom.papers.sources import locations
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.status import get_status
from proofloom.pipeline.theoremgraph.export import write_theoremgraph
from proofloom.pipeline.upkeep.prune import prune_storage
from proofloom.repair.april_layout import write_april_layout
from proofloom.search.engine import Engine
from proofloom.search.formalize.context import retrieve_declarations
from proofloom.warehouse.export import ExportFormat, export_warehouse, write_duckdb

JOIN = "SELECT kind, count(*) FROM mutants JOIN diagnostics USING (mutant_id) GROUP BY ALL"
WRITERS = {"duckdb": write_duckdb, "april": write_april_layout, "theoremgraph": write_theoremgraph}


def get_query_actions(
    home: Home, inputs: BenchmarkInputs, client: httpx.Client
) -> dict[str, dict[str, Action]]:
    def query_rows(query: str, *parameters: object) -> list[dict[str, object]]:
        with open_warehouse(home) as warehouse:
            return list(warehouse.rows(query, *parameters))

    def send_request(path: str, **parameters: str) -> None:
        client.get(path, params=parameters).raise_for_status()

    def get_read_actions(query: str, path: str) -> dict[str, Action]:
        return {
            "python": partial(query_rows, query),
            "command": get_cli_action("sql", query, "--json"),
            "http": partial(send_request, path),
        }

    def get_cli_action(*arguments: object, expected_exit_code: int = 0) -> Action:
        return partial(run_cli, home, *arguments, expected_exit_code=expected_exit_code)

    def run_searches(queries: list[str]) -> None:
        engine = Engine(home)
        assert all(engine.search(query, 10) for query in queries)

    def walk_hub_dependencies() -> None:
        with open_warehouse(home) as warehouse:
            assert list(traverse_graph(warehouse, find_declaration(warehouse, hub, None)["id"]))

    def parse_all_papers() -> None:
        papers = [paper for path in inputs.papers for paper in locations.locate_papers(str(path))]
        assert all(reading.paper for reading in map_in_processes(parse_paper, papers, 0))

    def verify_candidate() -> None:
        project, module = locate(broken)
        with LeanPool(project, home.settings.lean) as pool:
            verdicts = pool.verify_candidate(module, SourceText(right.read_bytes(), str(right)))
        assert all(verdict.accepted for _, verdict in verdicts)

    def repair_file() -> None:
        assert fix([broken], resume=False).ok

    def get_export_actions(name: str) -> dict[str, Action]:
        def export_in_process() -> None:
            shutil.rmtree(inputs / name, ignore_errors=True)
            (inputs / name).mkdir()
            with open_warehouse(home) as warehouse:
                export_warehouse(
                    warehouse, ExportFormat(WRITERS[name]), inputs / name / "out", False
                )

        target = inputs / f"{name}.out"
        return {
            "python": export_in_process,
            "command": get_cli_action("export", target, "--format", name, "--force"),
        }

    def find_most_frequent(column: str, view: str) -> str:
        query = f"SELECT {column} AS id FROM {view} GROUP BY ALL ORDER BY count(*) DESC, id LIMIT 1"
        return str(query_rows(query)[0]["id"])

    hub, paper = (
        find_most_frequent("src_id", "formal_edges"),
        find_most_frequent("paper_id", "statements"),
    )
    example = find_most_frequent("example_id", "repair_examples")
    first, right, broken = inputs.queries[0], inputs / "Right.lean", inputs / "Broken.lean"
    return {
        "one search": {
            "python": partial(run_searches, [first]),
            "command": get_cli_action("search", "--", first),
            "http": partial(send_request, "/graph/embedding", query=first),
        },
        "many searches": {
            "python": partial(run_searches, inputs.queries),
            "command": get_cli_action("search", "--queries", inputs / "queries.jsonl"),
            "http": lambda: [
                send_request("/graph/embedding", query=query) for query in inputs.queries
            ],
        },
        "dependencies": {
            "python": walk_hub_dependencies,
            "command": get_cli_action("deps", hub),
            "http": partial(send_request, f"/graph/statement/{quote(hub, safe='')}"),
        },
        "a paper": get_read_actions(
            f"FROM statements WHERE paper_id = '{paper}'", f"/graph/paper/{paper}"
        ),
        "bridge matches": get_read_actions(
            "FROM bridge_edges ORDER BY similarity DESC LIMIT 20", "/graph/bridge"
        ),
        "examples": get_read_actions("FROM repair_examples LIMIT 20", "/repair/examples"),
        "a join": {"python": partial(query_rows, JOIN), "command": get_cli_action("sql", JOIN)},
        "status": {"python": partial(get_status, home), "command": get_cli_action("status")},
        "nothing to run": {
            "python": partial(materialise, home, Selection(stages_named(["evaluations"]))),
            "command": get_cli_action("run", "evaluations"),
        },
        "trace": {
            "python": partial(trace, home, example),
            "command": get_cli_action("trace", example),
        },
        **{f"export {name}": get_export_actions(name) for name in WRITERS},
        "prune": {
            "python": lambda: list(prune_storage(home, 168)),
            "command": get_cli_action("prune"),
        },
        "parse": {"python": parse_all_papers, "command": get_cli_action("parse", *inputs.papers)},
        "verify": {"python": verify_candidate, "command": get_cli_action("verify", broken, right)},
        "fix": {"python": repair_file, "command": get_cli_action("fix", broken, "--no-resume")},
        "formalize's context": {
            "python": lambda: retrieve_declarations(
                Engine(home, formality="formal"), home.settings.formalize, first
            ),
            "command": get_cli_action("formalize", "--", first, expected_exit_code=1),
        },
    }
