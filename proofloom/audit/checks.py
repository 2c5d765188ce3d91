"""The checks that compare a blueprint's marks and edges with the declarations' graph."""

from collections import Counter
from collections.abc import Iterator

from rapidfuzz import fuzz, process

from proofloom.audit.findings import Finding
from proofloom.audit.graphs import Blueprint, find_reachable
from proofloom.audit.names import MIN_NAME_SIMILARITY
from proofloom.search.index.fields import CONCEPT_KINDS

MAX_BLOCKER_COUNT = 5


def check_marks(blueprint: Blueprint) -> Iterator[Finding]:
    r"""Compare each `\leanok` with `sorry`. Only the mark in a theorem's proof claims a proof."""
    graph = blueprint.graph
    for label, statement in blueprint.statements.items():
        names = sorted(blueprint.nodes[label])
        origins = {name: origin for name in names if (origin := graph.find_sorry_origin(name))}
        is_definition = statement.kind in CONCEPT_KINDS
        if statement.is_proof_marked or (is_definition and statement.is_marked):
            for name, origin in origins.items():
                cause = "has a `sorry`" if origin == name else f"depends on the `sorry` in {origin}"
                message = f"It is marked \\leanok, but {name} {cause}."
                yield Finding("false_leanok", label, name, origin, message)
        if origins or blueprint.is_incomplete(label):
            continue
        unmarked = ["statement"] * (not statement.is_marked)
        unmarked += ["proof"] * (statement.is_proof_marked is False)
        if unmarked:
            message = f"It is finished in Lean, but lacks \\leanok in its {' and '.join(unmarked)}."
            yield Finding("missing_leanok", label, names[0], None, message)


def check_labels(blueprint: Blueprint) -> Iterator[Finding]:
    r"""Yield each value of `\uses` that names no statement, with the most similar label if any."""
    aliases = blueprint.labels_by_alias
    for label, statement in blueprint.statements.items():
        for unknown_label in (alias for alias in statement.uses if alias not in aliases):
            match = process.extractOne(
                unknown_label,
                [alias for alias, other in aliases.items() if other != label],
                scorer=fuzz.ratio,
                processor=str.lower,
                score_cutoff=MIN_NAME_SIMILARITY,
            )
            hint = f" It may be {match[0]}." if match else ""
            message = f"\\uses lists {unknown_label}, which is the label of no statement.{hint}"
            yield Finding("unknown_label", label, None, unknown_label, message)


def check_uses(blueprint: Blueprint) -> Iterator[Finding]:
    r"""Compare each `\uses` with the terms. An edge that other edges imply is never reported."""
    declared, actual, graph = blueprint.declared_uses, blueprint.actual_uses, blueprint.graph
    for label, nodes in blueprint.nodes.items():
        # The other statements' actual edges count, so that one missing edge is reported once.
        other_edges = blueprint.all_uses | {label: set[str]()}
        implied = declared[label] | find_reachable(
            declared[label] | actual[label], other_edges.__getitem__
        )
        covered_nodes = {node for other in implied for node in blueprint.nodes[other]} | nodes
        for other in sorted(actual[label] - implied):
            if used := sorted(
                blueprint.nodes[other] & blueprint.direct_dependencies[label] - covered_nodes
            ):
                message = f"Its Lean code uses {used[0]}, but \\uses lacks {other}."
                yield Finding("missing_uses", label, min(nodes), other, message)
        # The references of a dependency's declarations are unknown.
        if blueprint.is_incomplete(label) or not nodes <= graph.declarations.keys():
            continue
        possible_dependencies = graph.find_dependencies(nodes) | nodes | graph.rfl_theorems
        # An unfinished statement will use what it declares.
        unfinished = filter(blueprint.is_incomplete, find_reachable([label], actual.__getitem__))
        planned = find_reachable(unfinished, declared.__getitem__)
        for other in sorted(declared[label] - planned):
            other_nodes = blueprint.nodes[other]
            is_known = blueprint.is_fully_linked(other) and other_nodes <= graph.declarations.keys()
            if is_known and other_nodes.isdisjoint(possible_dependencies):
                message = f"\\uses lists {other}, but its Lean code never uses {min(other_nodes)}."
                yield Finding("surplus_uses", label, min(nodes), other, message)


def find_blockers(blueprint: Blueprint) -> Iterator[Finding]:
    """Yield the unproved statements that the most other statements depend on."""
    uses = blueprint.all_uses
    unproved = {
        label
        for label, statement in blueprint.statements.items()
        # Without declarations to check, the author's mark is the only evidence.
        if (
            blueprint.is_incomplete(label)
            if blueprint.is_fully_linked(label)
            else not statement.is_marked
        )
    }
    counts = Counter(
        blocker
        for label in uses
        for blocker in sorted(find_reachable([label], uses.__getitem__) & unproved - {label})
    )
    for label, count in counts.most_common(MAX_BLOCKER_COUNT):
        message = f"It is unproved, and blocks {count} other statement{'s' * (count != 1)}."
        yield Finding("blocker", label, min(blueprint.nodes[label], default=None), None, message)
