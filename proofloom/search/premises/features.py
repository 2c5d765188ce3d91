"""Represents a statement as one set of hashed features for each `Field`."""

import re
from array import array
from collections.abc import Iterable
from enum import IntEnum
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

from proofloom.search.premises.notation import POSITIONAL_HEADS
from proofloom.search.premises.statements import Statement
from proofloom.search.premises.terms import VARIABLE, Term

FEATURE_COUNT = 2**20
_NAME_WORD = re.compile(r"[^_'₀]+")


class Field(IntEnum):
    SYMBOLS = 0
    """The constants of the conclusion."""
    PATHS = 1
    """Its chains of two or three nested constants."""
    SHAPES = 2
    """Its subterms, with all variables made equal."""
    ROOT = 3
    """The chains that start at its root, which `apply` must match."""
    LEFT = 4
    """The constants and chains of its left side, which `rw` must match."""
    RIGHT = 5
    SIDES = 6
    """The shapes of its two sides."""
    HYPOTHESES = 7
    TYPES = 8
    """The constants in the variables' types, and namespaces."""
    CLASSES = 9
    NAME = 10
    """The words of the last component of the theorem's name."""


FIELD_COUNT = len(Field)
#: The sorted feature indices of each `Field`.
Features = tuple[list[int], ...]


class _TermFeatures:
    def __init__(self, terms: Iterable[Term], namespaces: set[str]) -> None:
        self.symbols: set[str] = set()
        self.paths: set[str] = set()
        self.shapes: set[str] = set()
        self.root_shapes: set[str] = set()
        for term in terms:
            self._add_term(term, namespaces)

    def _add_term(self, root: Term, namespaces: set[str]) -> None:
        # A chain of left-associative operators is deep, so the traversal does not recurse.
        nodes = [(root, "", "")]
        for term, parent, grandparent in nodes:
            head = term.head
            if head == VARIABLE:
                continue
            self.symbols.add(head)
            if term.name and head not in POSITIONAL_HEADS:
                namespaces.update(term.name.split("."))
            if parent:
                self.paths.add(parent + head)
                if grandparent:
                    self.paths.add(grandparent + parent + head)
            for index, argument in enumerate(term.arguments):
                nodes.append((argument, _format_step(head, index), parent))
        shapes: dict[int, str] = {}
        for term, _, _ in reversed(nodes):
            shape = term.head
            if arguments := term.arguments:
                self.shapes.add(f"{shape}({' '.join([argument.head for argument in arguments])})")
                shape = f"{shape}({' '.join([shapes[id(argument)] for argument in arguments])})"
                self.shapes.add(shape)
            shapes[id(term)] = shape
        self.root_shapes.add(shapes[id(root)])


def _format_step(head: str, argument_index: int) -> str:
    return f"{head} {argument_index} " if head in POSITIONAL_HEADS else f"{head} "


def _list_root_paths(root: Term) -> list[str]:
    paths = [f"⊢{root.head}"]
    for index, child in enumerate(root.arguments):
        if child.head != VARIABLE:
            path = f"⊢{_format_step(root.head, index)}"
            paths.append(path + child.head)
            paths += (
                path + _format_step(child.head, child_index) + grandchild.head
                for child_index, grandchild in enumerate(child.arguments)
                if grandchild.head != VARIABLE
            )
    return paths


def hash_text(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _hash_features(texts: Iterable[str], prefix: str = "") -> list[int]:
    return sorted({hash_text(prefix + text) % FEATURE_COUNT for text in texts})


def extract_features(statement: Statement, name: str = "") -> Features:
    """Return the features of the theorem `name`, or of a goal if `name` is empty."""
    *namespace, base_name = name.split(".")
    namespaces, root = set(namespace), statement.conclusion
    conclusion = _TermFeatures([root], namespaces)
    left = right = conclusion
    if root.head in POSITIONAL_HEADS and len(root.arguments) == 2:
        left, right = (_TermFeatures([side], namespaces) for side in root.arguments)
    hypotheses = _TermFeatures(statement.hypotheses, namespaces)
    types = _TermFeatures(statement.types, namespaces)
    return (
        _hash_features(conclusion.symbols),
        _hash_features(conclusion.paths),
        _hash_features(conclusion.shapes),
        _hash_features(_list_root_paths(root)),
        _hash_features(left.symbols | left.paths),
        _hash_features(right.symbols | right.paths),
        _hash_features((left.root_shapes | right.root_shapes) - {VARIABLE}),
        _hash_features(hypotheses.symbols | hypotheses.paths | hypotheses.root_shapes),
        _hash_features(types.symbols | namespaces, "type "),
        _hash_features((term.head for term in statement.classes), "class "),
        _hash_features(_NAME_WORD.findall(base_name), "word "),
    )


def build_field_matrix(statements: Iterable[Features]) -> csr_array:
    """Return the binary matrix whose row `i * FIELD_COUNT + f` is field `f` of statement `i`."""
    indices, offsets = array("i"), array("i", [0])
    for features in statements:
        for field_indices in features:
            indices.extend(field_indices)
            offsets.append(len(indices))
    return csr_array(
        (np.ones(len(indices), bool), np.array(indices, np.int32), np.array(offsets, np.int32)),
        shape=(len(offsets) - 1, FEATURE_COUNT),
    )
