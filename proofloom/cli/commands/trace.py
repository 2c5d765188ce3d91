import click

from proofloom.cli.output import json_option, print_json


@click.command("trace")
@click.argument("name")
@click.argument("other_end", required=False)
@json_option
def show_lineage(name: str, other_end: str | None, as_json: bool) -> None:
    """Follow a checkpoint, an example or a bridge edge back to its sources.

    NAME is a checkpoint (its id, its name or `default`), an example's id, or one end of a bridge
    edge: a declaration or a statement's id. With one end, its 20 closest edges are shown.
    """
    from proofloom.home import Home
    from proofloom.lineage.trace import trace

    for root in trace(Home.open(), name, other_end):
        for depth, node in root.iter_preorder():
            if as_json:
                print_json(
                    {"depth": depth, "type": node.type, "id": node.id, **node.non_empty_attributes}
                )
                continue
            indent = "    " * depth
            click.secho(
                f"{indent}{node.type.replace('_', ' ')} {_format_value(node.id)}", bold=True
            )
            for fact, value in node.non_empty_attributes.items():
                click.echo(f"{indent}  {fact.replace('_', ' ')}: {_format_value(value)}")


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_format_value(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    # Remove control characters, so that a title cannot inject terminal escape sequences.
    return "".join(filter(str.isprintable, text))
