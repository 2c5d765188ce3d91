import click

from proofloom.cli.output import json_option, print_json
from proofloom.core.errors import InvalidInputError
from proofloom.warehouse.tables.graph import EDGE_TYPES


@click.command("deps")
@click.argument("name")
@click.option("--dependents", "--reverse", "-r", is_flag=True, help="What depends on NAME instead.")
@click.option(
    "--type",
    "--edge-type",
    "-t",
    "edge_types",
    multiple=True,
    type=click.Choice(EDGE_TYPES, case_sensitive=False),
    help="Follow only edges of this type. May be repeated.",
)
@click.option(
    "--depth", "-d", type=click.IntRange(min=1), default=1, help="Maximum edge count from NAME: 1."
)
@click.option("--written", is_flag=True, help="Omit implicit uses in proofs and values.")
@click.option("--corpus", metavar="NAME", help="Look for NAME only in this corpus.")
@click.option("--dot", "as_dot", is_flag=True, help="Print a graph for Graphviz.")
@json_option
def show_dependencies(
    name: str,
    dependents: bool,
    edge_types: tuple[str, ...],
    depth: int,
    written: bool,
    corpus: str | None,
    as_dot: bool,
    as_json: bool,
) -> None:
    """Show what a Lean declaration depends on, or what depends on it.

    NAME is a full name or an id. A field or constructor resolves to its type.
    """
    from proofloom.corpora.graph import rendering
    from proofloom.corpora.graph.lookup import find_declaration
    from proofloom.corpora.graph.traversal import traverse_graph
    from proofloom.home import Home
    from proofloom.pipeline.catalog import open_warehouse

    if as_dot and as_json:
        raise InvalidInputError("Choose one of --dot and --json")
    if not name.strip():
        raise InvalidInputError("The name is empty")
    with open_warehouse(Home.open()) as warehouse:
        root = find_declaration(warehouse, name.strip(), corpus)
        steps = traverse_graph(
            warehouse,
            root["id"],
            dependents=dependents,
            edge_types=edge_types or EDGE_TYPES,
            depth=depth,
            written=written,
        )
        if as_json:
            for record in rendering.iter_edge_records(steps, dependents):
                print_json(record)
        else:
            lines = (
                rendering.render_dot(root, steps, dependents)
                if as_dot
                else rendering.render_tree(root, steps)
            )
            click.echo("\n".join(lines))
