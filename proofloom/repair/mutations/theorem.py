"""Theorem swaps, which replace one use of a theorem by a nearest neighbour that is in scope."""

import re
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from proofloom.lean_env.syntax import split_signature
from proofloom.repair.edits import Edit, Mutation, Theorem
from proofloom.repair.proofs import ConstantReference, StoredProof

NEIGHBOUR_COUNT = 5
#: The start of an argument, on the line of the function.
_ARGUMENT = re.compile(r" +(?!(?:at|with|using|then|else)\b)[\w(⟨]")
_RELATION = re.compile(r" [=≠<>≤≥↔∣∈⊆] ")


class Neighbour(NamedTuple):
    theorem: Theorem
    spelling: str
    """Its shortest name in the scope of the proof."""


class SwapSite(NamedTuple):
    proof_id: str
    use: ConstantReference
    is_field: bool
    """Whether the use is in field notation (`h.symm`)."""
    theorem: Theorem
    neighbours: Sequence[Neighbour]
    """Sorted by descending similarity, as measured by `method`."""
    method: str


class _Shape(NamedTuple):
    arguments: tuple[bool, ...]
    """For each group of explicit binders, whether its type is a relation."""
    is_rewrite_rule: bool


def generate_theorem_swaps(
    proof: StoredProof, random: Random, sites: Sequence[SwapSite]
) -> Iterator[Mutation]:
    """Yield theorem swaps, round-robin over `sites`."""
    shuffled = random.sample(sites, len(sites))
    choices = [_select_neighbours(proof, site) for site in shuffled]
    for neighbours in choices:
        random.shuffle(neighbours)
    for round_index in range(NEIGHBOUR_COUNT):
        for site, neighbours in zip(shuffled, choices, strict=True):
            if round_index < len(neighbours):
                yield _build_swap(proof, site, neighbours[round_index])


def build_swap_columns(mutation: Mutation, taglines: Mapping[Theorem, str]) -> dict[str, str]:
    """Return the `mutants` columns that describe the theorems that `mutation` swaps, if any."""
    return {
        f"{side}_{column}": value
        for side, theorem in zip(("correct", "incorrect"), mutation.swapped_theorems, strict=False)
        for column, value in (
            ("name", theorem.name),
            ("formal", theorem.signature),
            ("informal", taglines[theorem]),
        )
    }


def _select_neighbours(proof: StoredProof, site: SwapSite) -> list[Neighbour]:
    """Return the nearest neighbours that can be written in the position of `site`."""
    is_projected = proof.text.startswith(".", site.use.stop)
    is_applied = _ARGUMENT.match(proof.text, site.use.stop)
    is_in_list = proof.text[site.use.stop : site.use.stop + 1] in (",", "]")
    expected = _get_shape(site.theorem)

    def fits_position(shape: _Shape) -> bool:
        if is_applied:
            return shape.arguments == expected.arguments
        # A projection such as `.mp` on a partially applied theorem would be an unknown name.
        if is_projected:
            return len(shape.arguments) <= len(expected.arguments)
        return not (is_in_list and expected.is_rewrite_rule) or shape.is_rewrite_rule

    return [
        neighbour
        for neighbour in site.neighbours
        # The proof's own name would be elaborated as a recursive call.
        if neighbour.theorem.name.rpartition(".")[2] != proof.name.rpartition(".")[2]
        if neighbour.theorem.signature != site.theorem.signature
        if fits_position(_get_shape(neighbour.theorem))
    ][:NEIGHBOUR_COUNT]


def _get_shape(theorem: Theorem) -> _Shape:
    binders, conclusion, _ = split_signature(theorem.signature) or ([], "", 0)
    arguments = tuple(bool(_RELATION.search(item.type)) for item in binders if item.is_explicit)
    return _Shape(arguments, " = " in conclusion or " ↔ " in conclusion)


def _build_swap(proof: StoredProof, site: SwapSite, neighbour: Neighbour) -> Mutation:
    use, name, spelling = site.use, neighbour.theorem.name, neighbour.spelling
    source_text = proof.text[use.start : use.stop]
    if site.is_field:
        spelling = name.rpartition(".")[2]
    elif source_text == use.name and "." in source_text and name.endswith(f".{spelling}"):
        # Keep the original's full qualification, so that the spelling does not reveal the edit.
        spelling = name
    edit = Edit(use.start, use.stop, spelling, "theorem")
    return Mutation(
        "theorem", site.method, (edit,), swapped_theorems=(site.theorem, neighbour.theorem)
    )
