"""Quotas for each mutation kind, and seeded sampling of mutations to fill them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, repeat
from math import ceil
from random import Random
from typing import NamedTuple, TypeVar

from proofloom.repair.edits import TYPICAL_REJECTION_RATE, Edit, Mutation
from proofloom.repair.mutations.llm_infill import InfillRequest
from proofloom.repair.proofs import StoredProof
from proofloom.settings.repair import MutationKind, RepairSettings

Item = TypeVar("Item")
MutationGenerator = Callable[[StoredProof, Random], Iterator[Mutation | InfillRequest]]
SampledMutation = tuple[StoredProof, Mutation | InfillRequest]

#: One proof supplies at most this multiple of `mutants_per_proof` mutations of one kind.
MAX_QUOTA_MULTIPLE = 3


class _MutationStream(NamedTuple):
    """The mutations of one kind of one proof that have not been sampled yet."""

    items: Iterator[SampledMutation]
    sort_key: float
    rounding_offset: float


def sample_mutations(
    modules: Sequence[Sequence[StoredProof]],
    generators: Mapping[MutationKind, MutationGenerator],
    settings: RepairSettings,
    seed: int,
) -> list[SampledMutation]:
    """Sample mutations of which Lean is expected to reject `mutants_per_proof` per proof.

    Each of `modules` fills its quota of each kind. A shortfall goes to that module's other kinds,
    and then to the other modules. A generator receives a random generator seeded by the proof.
    """
    shares = {kind: share for kind in generators if (share := settings.mix.get(kind))}
    max_count = ceil(MAX_QUOTA_MULTIPLE * settings.mutants_per_proof)
    sampled: list[SampledMutation] = []

    def open_stream(kind: MutationKind, proof: StoredProof) -> _MutationStream:
        random = Random(f"{seed} {kind} {proof.seed}")
        sort_key, rounding_offset = random.random(), random.random()
        items = zip(repeat(proof), islice(generators[kind](proof, random), max_count))
        return _MutationStream(items, sort_key, rounding_offset)

    def fill_quota(quota: float, streams: Iterable[_MutationStream]) -> float:
        """Sample from `streams` round-robin, and return the part of `quota` that they lack."""
        schedule = sorted(streams, key=lambda stream: stream.sort_key)
        items = interleave_items(stream.items for stream in schedule)
        # Stochastic rounding preserves the expected shares even if a module has only one proof.
        while schedule and quota > schedule[0].rounding_offset * TYPICAL_REJECTION_RATE:
            if (item := next(items, None)) is None:
                return quota
            sampled.append(item)
            quota -= item[1].rejection_rate
        return 0

    all_streams, total_shortfall = [], 0.0
    for proofs in modules:
        module_streams, shortfall = [], 0.0
        for kind, share in shares.items():
            streams = [open_stream(kind, proof) for proof in proofs]
            quota = settings.mutants_per_proof * len(proofs) * share / sum(shares.values())
            shortfall += fill_quota(quota, streams)
            module_streams += streams
        total_shortfall += fill_quota(shortfall, module_streams)
        all_streams += module_streams
    fill_quota(total_shortfall, all_streams)
    return sampled


def interleave_items(iterators: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """Lazily yield one item of each of `iterators` in turn, until all are exhausted."""
    pending = deque(iterators)
    while pending:
        iterator = pending.popleft()
        for item in islice(iterator, 1):
            pending.append(iterator)
            yield item


def combine_mutations(
    mutations: Sequence[Mutation], max_count: int, random: Random
) -> Iterator[Mutation]:
    """Yield each of one proof's `mutations` merged with up to `max_count - 1` disjoint others."""
    for first in mutations:
        parts = [first]
        edits: list[Edit] = list(first.edits)
        for other in random.sample(mutations, len(mutations)):
            if len(parts) < max_count and not any(
                new_edit.overlaps(existing_edit)
                for new_edit in other.edits
                for existing_edit in edits
            ):
                parts.append(other)
                edits += other.edits
        method = "+".join(part.method for part in parts)
        yield replace(first, method=method, edits=tuple(sorted(edits)))
