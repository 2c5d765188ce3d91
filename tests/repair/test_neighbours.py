import re
from dataclasses import replace
from random import Random

import pytest

from proofloom.repair.mutations.theorem import generate_theorem_swaps
from proofloom.repair.neighbours import CANDIDATE_COUNT, find_swap_sites, rank_by_embedding
from proofloom.repair.proofs import ConstantReference
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.config import get_embedding_config
from tests.repair.conftest import SAMPLE

SOURCE = """
theorem gcd_dvd_early (m n : Nat) : Nat.gcd m n ∣ m * n :=
  Nat.dvd_trans (Nat.gcd_dvd_left m n) ⟨n, rfl⟩

theorem gcd_dvd_alias (m n : Nat) : Nat.gcd m n ∣ m := Nat.gcd_dvd_left m n

@[deprecated gcd_dvd_early (since := "2020-01-01")]
theorem gcd_dvd_old (m : Nat) : Nat.gcd m m ∣ m := Nat.gcd_dvd_left m m

theorem subject (a : Nat) : Nat.gcd a 2 ∣ a := Nat.gcd_dvd_left a 2

theorem gcd_dvd_late (m : Nat) : Nat.gcd m 3 ∣ m := Nat.gcd_dvd_left m 3

theorem field (l m : List Nat) (p : l.Perm m) : m.length = l.length := p.length_eq.symm
"""


@pytest.fixture(scope="module")
def proofs(proof_parser):
    proofs = proof_parser(SOURCE)
    start = proofs["field"].text.index("length_eq")
    field_use = ConstantReference(start, start + 9, "List.Perm.length_eq")
    return proofs | {"field": replace(proofs["field"], fields=(field_use,))}


@pytest.fixture(scope="module")
def sites(proofs, lean_pool):
    names = {proof.proof_id: name for name, proof in proofs.items()}
    sites = find_swap_sites(lean_pool, SAMPLE, list(proofs.values()), SOURCE.encode())
    return {names[site.proof_id]: site for site in sites}


def list_names(site):
    return [neighbour.theorem.name for neighbour in site.neighbours]


def open_embedder(home):
    return CachedEmbedder(home.storage, get_embedding_config(home.settings, home.storage))


def test_candidates_are_imported_or_earlier_theorems_without_aliases(sites):
    names = list_names(sites["subject"])
    assert len(names) == CANDIDATE_COUNT
    assert {"Nat.gcd_dvd_right", "gcd_dvd_early"} <= set(names)
    excluded = ["gcd_dvd_late", "gcd_dvd_alias", "gcd_dvd_old", "subject", "Int.gcd_dvd_left"]
    assert set(excluded).isdisjoint(names)


def test_field_is_swapped_within_its_namespace(proofs, sites):
    swaps = list(generate_theorem_swaps(proofs["field"], Random(0), [sites["field"]]))
    assert len(swaps) == 5
    for swap in swaps:
        assert swap.swapped_theorems[1].name == f"List.Perm.{swap.edits[0].new}"


def test_swaps_are_the_five_nearest_candidates_by_embedding(proofs, sites, home):
    embedder = open_embedder(home)
    [site] = rank_by_embedding([sites["subject"]], embedder)
    assert embedder.embedded_count <= CANDIDATE_COUNT + 1
    assert list_names(site) != list_names(sites["subject"])
    swaps = list(generate_theorem_swaps(proofs["subject"], Random(0), [site]))
    # The use has arguments, so a theorem with a hypothesis does not fit its position.
    pattern = re.compile(r"(\{[^{}]*\} )*\([\w ]+ : \w+\) : ")
    fitting = [item.theorem for item in site.neighbours if pattern.match(item.theorem.signature)]
    assert 5 < len(fitting) < CANDIDATE_COUNT
    assert {swap.swapped_theorems[1] for swap in swaps} == set(fitting[:5])
    assert "Nat.gcd_dvd_right" in {swap.edits[0].new for swap in swaps}
    assert {swap.method for swap in swaps} == {"embedding"}
    assert sites["subject"].method == "similar_name"


def test_ranking_is_independent_of_the_cache(sites, home):
    all_sites = list(sites.values())
    [uncached] = rank_by_embedding([sites["subject"]], open_embedder(home))
    partly_cached = rank_by_embedding(all_sites, open_embedder(home))
    embedder = open_embedder(home)
    assert rank_by_embedding(all_sites, embedder) == partly_cached
    assert embedder.embedded_count == 0
    assert uncached in partly_cached
