"""Rendering of a graph traversal as a text tree, JSON records or DOT."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from proofloom.corpora.graph.traversal import TraversalStep


def _format_label(step: TraversalStep) -> str:
    return ", ".join(
        f"{kind} (written)" if is_written else kind for kind, is_written in step.edges.items()
    )


def render_tree(root: Mapping[str, Any], steps: Iterable[TraversalStep]) -> Iterator[str]:
    """Yield the lines of a tree in which each declaration is expanded once, at its least depth."""
    children: dict[str | None, list[TraversalStep]] = defaultdict(list)
    for step in steps:
        children[step.parent_id].append(step)
    yield f"{root['name']}  {root['kind']} in {root['module']}"
    # Iterative, because dependency chains exceed Python's recursion limit.
    stack: list[tuple[TraversalStep, str, bool]] = []

    def push_children(node: str | None, indent: str) -> None:
        child_steps = reversed(children.pop(node))
        stack.extend((step, indent, index == 0) for index, step in enumerate(child_steps))

    expanded = set(children)
    if children:
        push_children(root["id"], "")
    while stack:
        step, indent, is_last = stack.pop()
        expands_here = step.id in children and children[step.id][0].depth == step.depth + 1
        suffix = "" if step.id else "  [not registered]"
        if step.id in expanded and not expands_here:
            suffix = "  [shown elsewhere]"
        yield f"{indent}{'└── ' if is_last else '├── '}{step.name}  {_format_label(step)}{suffix}"
        if expands_here:
            push_children(step.id, indent + ("    " if is_last else "│   "))


def iter_edge_records(steps: Iterable[TraversalStep], dependents: bool) -> Iterator[dict[str, Any]]:
    """Yield a record per edge. `id`, `name`, `kind` and `module` describe the neighbour."""
    for step in steps:
        source, target = (step.id, step.parent_id) if dependents else (step.parent_id, step.id)
        neighbour = {"id": step.id, "name": step.name, "kind": step.kind, "module": step.module}
        for edge_type, written in step.edges.items():
            edge = {"src_id": source, "dep_id": target, "edge_type": edge_type, "written": written}
            yield edge | neighbour | {"depth": step.depth}


def _quote_id(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def render_dot(
    root: Mapping[str, Any], steps: Iterable[TraversalStep], dependents: bool
) -> Iterator[str]:
    """Yield the lines of a DOT graph whose edges point from a declaration to its dependencies."""
    yield "digraph dependencies {"
    yield "  rankdir=LR; node [shape=box];"
    yield f"  {_quote_id(root['id'])} [label={_quote_id(root['name'])}, style=bold];"
    emitted_nodes = {root["id"]}
    for step in steps:
        node = step.id or f"{step.name}@{step.module or ''}"
        if node not in emitted_nodes:
            emitted_nodes.add(node)
            style = "" if step.id else ", style=dashed"
            yield f"  {_quote_id(node)} [label={_quote_id(step.name)}{style}];"
        source, target = (node, step.parent_id) if dependents else (step.parent_id, node)
        label = _quote_id(_format_label(step))
        yield f"  {_quote_id(source)} -> {_quote_id(target)} [label={label}];"
    yield "}"
