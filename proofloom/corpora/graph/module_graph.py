"""The graph of one module: the worker's output, combined with information from the source file."""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple, TypedDict

from proofloom.corpora.graph.twins import WrittenTargets, find_origins, translate_written_targets
from proofloom.corpora.graph.usages import Constant, Position, SourceLines, Usages
from proofloom.lean_env.protocol import ExtractedDeclaration, ExtractedModule

#: (package, module, name). The first two are None for a name that is missing from a dump.
Target = tuple[str | None, str | None, str]


class LinkType(IntEnum):
    EXTENDS, FIELD, DOCREF = 0, 1, 2
    HYPOTHESIS, CONCLUSION, BOTH, SIG = 3, 4, 5, 6
    PROOF, PROOF_WRITTEN, PROOF_UNKNOWN = 7, 8, 9
    DEF, DEF_WRITTEN, DEF_UNKNOWN = 10, 11, 12
    ORIGIN = 13


#: The values of `edge_type`, `role` and `written`, indexed by `LinkType`.
LINK_COLUMNS: tuple[tuple[str, str | None, bool | None], ...] = (
    *((edge_type, None, None) for edge_type in ("extends", "field", "docref")),
    *(("sig", role, None) for role in ("hypothesis", "conclusion", "both", None)),
    *((kind, None, written) for kind in ("proof", "def") for written in (False, True, None)),
    ("origin", None, None),
)


class ModuleGraph(TypedDict):
    """A module's nodes and edges. It contains no corpus name, so any revision can reuse it."""

    declarations: list[dict[str, Any]]
    """Rows of `declarations`, without `id`."""
    targets: list[Target]
    links: list[tuple[int, int, list[int]]]
    """Tuples of a declaration index, a `LinkType` and indices into `targets`."""
    guesses: list[tuple[int, str, list[str]]]
    """Tuples of a declaration index, an unresolved name in its docstring, and candidate full names.
    """


class ShardGraph(NamedTuple):
    modules: list[ModuleGraph]
    rejects: list[tuple[str, str]]
    repeated_names: frozenset[str]
    """The names that more than one module of the revision declares."""
    extracted_module_count: int = 0
    """The number of modules that Lean extracted, including other shards of the batch."""


def build_module_graph(
    extracted: ExtractedModule,
    text: SourceLines,
    usages: Usages | None,
    get_package: Callable[[str], str],
) -> ModuleGraph:
    targets: list[Target] = [
        (get_package(target.module), target.module, target.name) for target in extracted.targets
    ]
    constants = [target.private_name or target.name for target in extracted.targets]
    indices = {name: index for index, name in enumerate(constants)}
    indices |= {alias.name: alias.target_index for alias in extracted.aliases}
    graph = ModuleGraph(declarations=[], targets=targets, links=[], guesses=[])
    nodes = {node.target_index: node for node in extracted.declarations}
    written = {
        index: _find_written_targets(
            node, usages.by_declaration.get(constants[index]), indices, text
        )
        if usages
        else WrittenTargets(uncertain=node.edges.value)
        for index, node in nodes.items()
    }
    origins: dict[int, int | None] = {}
    for twin, origin in find_origins(
        extracted.declarations, extracted.targets, indices, text, usages
    ):
        if isinstance(origin, Constant):
            targets.append((get_package(origin.module), origin.module, origin.user_name))
            origin = len(targets) - 1
        origins[twin.target_index] = origin
        edges = twin.edges
        if origin is not None and origin in (*edges.conclusion, *edges.hypotheses, *edges.value):
            written[twin.target_index] = WrittenTargets({origin})
        elif origin is not None and origin in nodes:
            written[twin.target_index] = translate_written_targets(
                twin, nodes[origin], written[origin], extracted.targets
            )
        else:
            written[twin.target_index] = WrittenTargets(uncertain=edges.value)
    for node_index, node in enumerate(extracted.declarations):
        graph["declarations"].append(_build_row(node, targets[node.target_index], text))
        graph["links"] += [
            (node_index, link_type, target_indices)
            for link_type, target_indices in _iter_links(
                node, written[node.target_index], origins.get(node.target_index)
            )
            if target_indices
        ]
        graph["guesses"] += [
            (node_index, reference.word, reference.candidates)
            for reference in node.unresolved_references
        ]
    return graph


def _find_written_targets(
    node: ExtractedDeclaration,
    positions: dict[str, Position] | None,
    indices: dict[str, int],
    text: SourceLines,
) -> WrittenTargets:
    """Return the targets among the constants in `positions` that occur after the statement."""
    if not positions:
        return WrittenTargets()
    start = (0, 0)
    if node.range and (name_range := node.selection_range):
        start = text.find_body_start(
            name_range.end_line, name_range.end_column, node.range.end_line, node.range.end_column
        )
    names = (name for name, position in positions.items() if position >= start)
    return WrittenTargets({indices[name] for name in names if name in indices})


def _iter_links(
    node: ExtractedDeclaration, written: WrittenTargets, origin: int | None
) -> Iterator[tuple[int, list[int]]]:
    edges = node.edges
    yield LinkType.EXTENDS, edges.parents
    yield LinkType.FIELD, edges.fields
    yield LinkType.DOCREF, edges.docstring
    hypotheses, conclusion = set(edges.hypotheses), set(edges.conclusion)
    yield LinkType.HYPOTHESIS, list(hypotheses - conclusion)
    yield LinkType.CONCLUSION, list(conclusion - hypotheses)
    yield LinkType.BOTH, list(hypotheses & conclusion)
    yield LinkType.ORIGIN, [] if origin is None else [origin]
    value = set(edges.value)
    link_types = (
        (LinkType.PROOF, LinkType.PROOF_WRITTEN, LinkType.PROOF_UNKNOWN)
        if "proof" in node.flags
        else (LinkType.DEF, LinkType.DEF_WRITTEN, LinkType.DEF_UNKNOWN)
    )
    groups = value.difference(*written), *(value.intersection(group) for group in written)
    yield from zip(link_types, map(list, groups), strict=True)


def _build_row(node: ExtractedDeclaration, target: Target, text: SourceLines) -> dict[str, Any]:
    package, module, name = target
    kind, flags, full_range, name_range = node.kind, node.flags, node.range, node.selection_range
    is_anonymous = False
    if full_range and name_range:
        name_end = name_range.end_line, name_range.end_column
        # The name range of an anonymous instance is the keyword, or the class after `deriving`.
        source_name = text.get_text(name_range.line, name_range.column, *name_end).rpartition(".")[
            2
        ]
        short_name = name.rpartition(".")[2]
        # The compiled module does not record that a definition is a `local instance`.
        if kind == "definition" and _is_local_instance(
            text.get_text(full_range.line, full_range.column, *name_end)
        ):
            kind = "instance"
        is_anonymous = (
            kind == "instance" and short_name.startswith("inst") and source_name != short_name
        )
    return {
        "name": name,
        "kind": kind,
        "package": package,
        "module": module,
        "signature": node.signature,
        "docstring": (node.docstring or "").strip() or None,
        "members": node.members,
        "line": full_range and full_range.line,
        "col": full_range and full_range.column,
        "end_line": full_range and full_range.end_line,
        "end_col": full_range and full_range.end_column,
        "is_private": "private" in flags,
        "is_protected": "protected" in flags,
        "is_deprecated": "deprecated" in flags,
        "is_anonymous_instance": is_anonymous,
        "is_tactic_object": "tactic" in flags,
        "uses_sorry": "sorry" in flags,
        "type_hash": f"{node.type_hash:08x}",
        "value_hash": None if node.value_hash is None else f"{node.value_hash:08x}",
    }


def _is_local_instance(source_prefix: str) -> bool:
    return bool(re.search(r"\blocal\s+instance(\s+\(priority[^)]*\))?(\s+\S+)?\Z", source_prefix))
