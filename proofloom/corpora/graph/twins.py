"""Twins: declarations that an attribute or `alias` generates from another one, their origin.

Nothing here depends on the attribute's implementation. An attribute gives each declaration that it
generates a source range inside the attribute, as Lean's go-to-definition requires.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from proofloom.corpora.graph.usages import Constant, SourceLines, Usages
from proofloom.lean_env.brackets import find_matching_bracket
from proofloom.lean_env.protocol import ExtractedDeclaration, GraphTarget, SourceRange
from proofloom.lean_env.syntax import mask_comments_and_literals

_ALIAS_PREFIX = re.compile(r"(?<![\w.'])alias\s*(?:⟨[^⟩]*)?\Z")

#: A one-based line and a column in code points, as in declaration ranges.
SourcePosition = tuple[int, int]


class WrittenTargets(NamedTuple):
    """Indices of the targets that a declaration's source names, and of those that it may name."""

    certain: Collection[int] = ()
    uncertain: Collection[int] = ()


class _Node(NamedTuple):
    start: SourcePosition
    end: SourcePosition
    name_start: SourcePosition
    declaration: ExtractedDeclaration


def find_origins(
    declarations: Sequence[ExtractedDeclaration],
    targets: Sequence[GraphTarget],
    indices: Mapping[str, int],
    text: SourceLines,
    usages: Usages | None,
) -> Iterator[tuple[ExtractedDeclaration, int | Constant | None]]:
    """Yield each twin with its origin, which is an index into `targets` if it is among them.

    `indices` maps constants to those indices. An ambiguous origin is None. An alias precedes its
    own twins.
    """
    previous_line = 0
    for sources, twins in _group_by_command(declarations):
        for node in sources:
            named = _find_named_origins(node, previous_line, text, usages) if usages else []
            if len(named) == 1:
                yield node.declaration, indices.get(named[0].name, named[0])
            elif named:
                candidates = [indices[name] for _, name in named if name in indices]
                yield node.declaration, _find_used_target(node.declaration, candidates)
        for twin in twins:
            family = [node.declaration for node in (*sources, *twins) if node is not twin]
            origin = _find_used_target(twin.declaration, [node.target_index for node in family])
            if origin is None:
                source_indices = [node.declaration.target_index for node in sources]
                origin = _select_by_shape(twin.declaration, source_indices, targets)
            yield twin.declaration, origin
        # The next twin may belong to the same `attribute` command.
        if not named:
            previous_line = sources[0].end[0] - 1


def _group_by_command(
    declarations: Sequence[ExtractedDeclaration],
) -> Iterator[tuple[list[_Node], list[_Node]]]:
    """Yield the declarations that share a range, with those that lie in their modifiers."""
    nodes = [
        _Node(_get_start(node.range), _get_end(node.range), _get_start(node.selection_range), node)
        for node in declarations
        if node.range and node.selection_range
    ]
    nodes.sort(key=lambda node: (node.start, -node.end[0], -node.end[1], node.name_start))
    sources: list[_Node] = []
    twins: list[_Node] = []
    for node in nodes:
        if sources and (node.start, node.end) == (sources[0].start, sources[0].end):
            sources.append(node)
        elif sources and node.end <= sources[0].name_start:
            twins.append(node)
        else:
            if sources:
                yield sources, twins
            sources, twins = [node], []
    if sources:
        yield sources, twins


def _get_start(source_range: SourceRange) -> SourcePosition:
    return source_range.line, source_range.column


def _get_end(source_range: SourceRange) -> SourcePosition:
    return source_range.end_line, source_range.end_column


def _find_used_target(twin: ExtractedDeclaration, candidates: Sequence[int]) -> int | None:
    """Return the first of `candidates` that the statement of `twin` uses, or else its value."""
    for used in (twin.edges.conclusion, twin.edges.hypotheses, twin.edges.value):
        for candidate in candidates:
            if candidate in used:
                return candidate
    return None


def _select_by_shape(
    twin: ExtractedDeclaration, candidates: Sequence[int], targets: Sequence[GraphTarget]
) -> int | None:
    """Return the only candidate, or the only one whose type has the shape of the twin's."""
    if len(candidates) > 1:
        shape = targets[twin.target_index].shape_hash
        candidates = [index for index in candidates if targets[index].shape_hash == shape]
    return candidates[0] if len(candidates) == 1 else None


def _find_named_origins(
    node: _Node, previous_line: int, text: SourceLines, usages: Usages
) -> list[Constant]:
    """Return the operands of the `alias` or `attribute` command that declares `node`, if one does.

    The command starts after `previous_line`.
    """
    prefix = text.get_text(*node.start, *node.name_start)
    if "alias" in prefix and _ALIAS_PREFIX.search(mask_comments_and_literals(prefix)):
        return usages.find_outside_declarations(
            text.to_position(*node.name_start), text.to_position(*node.end)
        )[-1:]
    first_line = text.find_attribute_command(node.start[0], previous_line) if node.start[1] else 0
    if not first_line:
        return []
    code = mask_comments_and_literals(text.get_command(first_line, node.end[0]))
    stop = find_matching_bracket(code, code.find("[")) + 1
    if not 0 < stop <= len(code):
        return []
    start, end = (
        text.to_position(first_line + part.count("\n"), len(part.rpartition("\n")[2]))
        for part in (code[:stop], code)
    )
    is_in_brackets = text.to_position(*node.end) < start
    return usages.find_outside_declarations(start, end) if is_in_brackets else []


def translate_written_targets(
    twin: ExtractedDeclaration,
    origin: ExtractedDeclaration,
    origin_written: WrittenTargets,
    targets: Sequence[GraphTarget],
) -> WrittenTargets:
    """Return the targets of `twin` that correspond to those that its `origin` names.

    A translation replaces each constant of the value by one whose type has the same shape. The
    constants of one shape therefore correspond in the order of their first occurrence, unless the
    translation merged or split some.
    """
    by_shape: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, declaration in enumerate((origin, twin)):
        for index in declaration.edges.value:
            by_shape[targets[index].shape_hash][side].append(index)
    possibly_written = {*origin_written.certain, *origin_written.uncertain}
    certain: set[int] = set()
    uncertain: set[int] = set()
    is_complete = True
    for originals, translations in by_shape.values():
        if possibly_written.isdisjoint(originals):
            continue
        is_complete &= bool(translations)
        if len(originals) == len(translations):
            for original, translation in zip(originals, translations, strict=True):
                if original in possibly_written:
                    (certain if original in origin_written.certain else uncertain).add(translation)
        else:
            is_all_written = all(index in origin_written.certain for index in originals)
            (certain if is_all_written else uncertain).update(translations)
    if not is_complete:
        # A written constant has a translation of another shape, which only the twin has.
        uncertain.update(
            index
            for originals, translations in by_shape.values()
            if len(translations) > len(originals)
            for index in translations
            if index not in certain and index not in originals
        )
    return WrittenTargets(certain, uncertain)
