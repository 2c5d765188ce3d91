from collections import Counter
from dataclasses import replace

import pytest

from proofloom.lean_env.records import Span
from proofloom.repair.edits import Mutation
from proofloom.repair.proofs import StoredProof
from proofloom.repair.sampling import sample_mutations
from proofloom.settings.repair import APRIL_SHARES, RepairSettings

PROOF = StoredProof("", "", "", Span(0, 0), "", "tactic", 0, 0, (), (), (), ())
PROOFS = [replace(PROOF, name=f"t{index}") for index in range(600)]


def build_generators(get_count, rejection_rate=0.95):
    """Return generators of `get_count(kind, proof)` mutations, each with a random `method`."""
    return {
        kind: lambda proof, random, kind=kind: (
            Mutation(kind, str(random.random()), (), rejection_rate)
            for _ in range(get_count(kind, proof))
        )
        for kind in APRIL_SHARES
    }


def sample_kinds(modules, generators, **settings):
    sampled = sample_mutations(modules, generators, RepairSettings(**settings), 0)
    return Counter(mutation.kind for _, mutation in sampled)


def test_mix_matches_shares_for_single_proof_modules():
    counts = sample_kinds([[proof] for proof in PROOFS], build_generators(lambda *_: 99))
    shares = {kind: count / counts.total() for kind, count in counts.items()}
    assert shares == pytest.approx(APRIL_SHARES, abs=0.01)
    assert counts.total() * 0.95 == pytest.approx(7.5 * len(PROOFS), rel=0.02)


def test_low_rejection_rate_is_compensated():
    counts = sample_kinds([PROOFS[:100]], build_generators(lambda *_: 99, rejection_rate=0.5))
    assert counts.total() == pytest.approx(1500, abs=8)


def test_quota_is_filled_from_other_proofs_independent_of_order():
    proofs, settings = PROOFS[:6], RepairSettings()
    generators = build_generators(lambda kind, proof: 99 * (proof.name != "t0"))
    assert sample_kinds([proofs], generators) == sample_kinds(
        [proofs], build_generators(lambda *_: 99)
    )
    sampled = sample_mutations([proofs], generators, settings, 0)
    assert sampled == sample_mutations([proofs[::-1]], generators, settings, 0)
    assert sampled != sample_mutations([proofs], generators, settings, 1)


def test_shortfall_goes_to_other_kinds_but_not_to_omitted_ones():
    generators = build_generators(lambda kind, proof: 99 * (kind != "theorem"))
    mix = {"theorem": 0.8, "tactic": 0.1, "line": 0.1, "multi_line": 0}
    counts = sample_kinds([[proof] for proof in PROOFS[:100]], generators, mix=mix)
    assert counts.keys() == {"tactic", "line"}
    assert counts.total() * 0.95 == pytest.approx(750, rel=0.03)


def test_shortfall_goes_to_other_modules_up_to_the_limit_per_proof():
    generators = build_generators(lambda kind, proof: 99 * (proof.name == "t0"))
    modules = [[proof] for proof in PROOFS]
    assert sample_kinds(modules[:2], generators).total() == pytest.approx(16, abs=2)
    assert sample_kinds(modules, generators) == dict.fromkeys(APRIL_SHARES, 23)
