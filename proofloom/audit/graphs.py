"""The two dependency graphs that an audit compares."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from proofloom.papers.latex.records import Statement
from proofloom.warehouse.views import Warehouse

SORRY_AXIOM = "sorryAx"


def find_reachable(starts: Iterable[str], get_targets: Callable[[str], Iterable[str]]) -> set[str]:
    """Return the nodes at the end of one or more edges from `starts`."""
    reached: set[str] = set()
    pending = list(starts)
    while pending:
        targets = set(get_targets(pending.pop())) - reached
        reached |= targets
        pending += targets
    return reached


class DeclarationGraph:
    """The project's declarations by name, with their references to any declaration."""

    def __init__(self, warehouse: Warehouse) -> None:
        # A public declaration replaces a private one of the same name.
        rows = warehouse.rows("FROM declarations ORDER BY is_private DESC, id")
        self.declarations = {row["name"]: row for row in rows}
        self._owners = {
            member: name
            for name, row in self.declarations.items()
            for member in row["members"] or ()
        }
        self.references: dict[str, set[str]] = defaultdict(set)
        self.signature_references: dict[str, set[str]] = defaultdict(set)
        query = """
            SELECT name, dep_name, edge_type = 'sig'
            FROM formal_references JOIN declarations ON id = src_id WHERE edge_type <> 'docref'
        """
        for name, dependency, is_signature in warehouse.execute(query).fetchall():
            self.references[name].add(dependency)
            if is_signature:
                self.signature_references[name].add(dependency)
        query = """
            SELECT name FROM formal_references JOIN declarations ON id = src_id
            WHERE edge_type = 'proof' AND written GROUP BY name HAVING bool_and(dep_name = 'rfl')
        """
        self.rfl_theorems = {row["name"] for row in warehouse.rows(query)}
        """The theorems proved by `rfl`, which `simp` applies without a reference in its proof."""

    def get_node(self, name: str) -> str:
        """Return `name`, or the type that it is a field or constructor of."""
        return name if name in self.declarations else self._owners.get(name, name)

    def find_dependencies(self, names: Iterable[str], boundary: Collection[str] = ()) -> set[str]:
        """Return all that `names` depend on, without following the references of `boundary`."""
        starts = set(names)
        return find_reachable(
            starts, lambda n: self.references.get(n, ()) if n in starts or n not in boundary else ()
        )

    def find_sorry_origin(self, name: str) -> str | None:
        """Return the declaration whose `sorry` `name` depends on, preferring `name` itself."""
        if not self.declarations.get(name, {}).get("uses_sorry"):
            return None
        candidates = (name, *sorted(self.find_dependencies([name])))
        return next((c for c in candidates if SORRY_AXIOM in self.references.get(c, ())), name)


class Blueprint:
    """The statements by label, joined to `graph`. `upstream_names` exist in a dependency."""

    def __init__(
        self,
        statements: Sequence[Statement],
        graph: DeclarationGraph,
        upstream_names: Collection[str],
    ) -> None:
        self.graph = graph
        self.statements: dict[str, Statement] = {}
        for position, statement in enumerate(statements):
            label = statement.label or f"{statement.name} {statement.ref or ''}".strip()
            key = f"{label} (statement {position + 1})" if label in self.statements else label
            self.statements[key] = statement
        # Some blueprints have no labels, and name declarations in `\uses`.
        labels = {name: key for key, s in reversed(self.statements.items()) for name in s.lean}
        labels |= {alias: key for key, s in self.statements.items() for alias in s.proof_labels}
        labels |= {alias: key for key, s in self.statements.items() for alias in s.labels}
        self.labels_by_alias = labels
        """The statement of each value that `\\uses` may list."""
        self.declared_uses = {
            key: {labels[alias] for alias in statement.uses if alias in labels} - {key}
            for key, statement in self.statements.items()
        }
        self.missing_names = {
            key: [
                name
                for name in statement.lean
                if graph.get_node(name) not in graph.declarations and name not in upstream_names
            ]
            for key, statement in self.statements.items()
        }
        self.nodes = {
            key: {graph.get_node(name) for name in s.lean if name not in self.missing_names[key]}
            for key, s in self.statements.items()
        }
        """The declarations that each statement's `\\lean` names."""
        self.labels_by_node: dict[str, set[str]] = defaultdict(set)
        for key, nodes in self.nodes.items():
            for node in nodes:
                self.labels_by_node[node].add(key)

    def is_fully_linked(self, label: str) -> bool:
        return bool(self.nodes[label]) and not self.missing_names[label]

    @cached_property
    def direct_dependencies(self) -> dict[str, set[str]]:
        """What each statement's declarations use, directly or through unlisted helpers."""
        listed = self.labels_by_node.keys()
        return {key: self.graph.find_dependencies(n, listed) - n for key, n in self.nodes.items()}

    @cached_property
    def actual_uses(self) -> dict[str, set[str]]:
        """The statements among `direct_dependencies`."""
        return {
            key: {label for name in names for label in self.labels_by_node.get(name, ())} - {key}
            for key, names in self.direct_dependencies.items()
        }

    @cached_property
    def all_uses(self) -> dict[str, set[str]]:
        return {key: edges | self.actual_uses[key] for key, edges in self.declared_uses.items()}

    def is_incomplete(self, label: str) -> bool:
        """Return whether the statement's own declarations or helpers are missing or have a gap."""
        if not self.is_fully_linked(label):
            return True
        own_names = self.nodes[label] | (
            self.direct_dependencies[label] - self.labels_by_node.keys()
        )
        kinds = {self.graph.declarations.get(name, {}).get("kind") for name in own_names}
        return SORRY_AXIOM in own_names or "axiom" in kinds
