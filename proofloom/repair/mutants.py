"""Generation of `mutants` rows for groups of proofs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from random import Random
from typing import Any

from proofloom.core.errors import LeanRequestError
from proofloom.core.hashing import digest_values
from proofloom.core.progress import track_progress
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.repair.edits import Mutation, Theorem, apply_edits
from proofloom.repair.mutations.llm_infill import (
    InfillRequest,
    iter_infill_requests,
    run_infill_requests,
)
from proofloom.repair.mutations.mistakes import MISTAKES, generate_mistakes
from proofloom.repair.mutations.redundancy import correct_for_redundancy
from proofloom.repair.mutations.segments import (
    Segment,
    find_line_segments,
    find_short_suffix_segments,
)
from proofloom.repair.mutations.similar_proofs import SimilarProofIndex
from proofloom.repair.mutations.tactic import generate_tactic_swaps
from proofloom.repair.mutations.theorem import SwapSite, build_swap_columns, generate_theorem_swaps
from proofloom.repair.neighbours import (
    find_swap_sites,
    generate_theorem_taglines,
    rank_by_embedding,
)
from proofloom.repair.proofs import StoredProof, convert_crlf_to_lf
from proofloom.repair.sampling import (
    MutationGenerator,
    SampledMutation,
    combine_mutations,
    interleave_items,
    sample_mutations,
)
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.settings.repair import MutationKind, RepairSettings

#: Proofs that share snippets, tactics and shortfalls: a module, or dataset rows with equal imports.
ProofGroup = list[tuple[Module, list[StoredProof]]]


def group_proofs(modules: Iterable[Module], proofs: Iterable[StoredProof]) -> list[ProofGroup]:
    proofs_by_module = defaultdict(list)
    for proof in proofs:
        proofs_by_module[proof.module].append(proof)
    groups: dict[object, ProofGroup] = defaultdict(list)
    for module in modules:
        if module_proofs := proofs_by_module.pop(module.name, None):
            # A dataset row is too small to supply snippets, so it joins a group.
            key = module.name if module.trusted else frozenset(module.imports)
            groups[key].append((module, module_proofs))
    return list(groups.values())


@dataclass
class Mutator:
    pool: LeanPool
    embedder: CachedEmbedder | None
    """Without one, neighbours keep the order of Lean's retrieval."""
    llm: LLMClient | None
    tagline_llm: LLMClient | None
    settings: RepairSettings
    seed: int
    rejects: list[tuple[str, str]] = field(default_factory=list)
    """The item and the reason of each failure to generate a mutant or a tagline."""

    def generate_mutants(self, groups: Sequence[ProofGroup]) -> Iterator[dict[str, Any]]:
        """Yield the `mutants` rows for the proofs in `groups`."""
        module_sites = self.pool.map(
            lambda job: self._find_swap_sites(*job), (job for group in groups for job in group)
        )
        # Collect all groups first, so that LLM requests run concurrently even if a group is small.
        sampled: list[SampledMutation] = []
        module_count = sum(map(len, groups))
        for group in track_progress(groups, "Mutating modules", module_count, len):
            sites = [site for sites in islice(module_sites, len(group)) for site in sites]
            if self.embedder:
                sites = rank_by_embedding(sites, self.embedder)
            sampled += self._sample_group(group, sites)
        mutations: dict[str, list[Mutation]] = defaultdict(list)
        theorems: list[Theorem] = []
        for proof, mutation in self._resolve_infill_requests(sampled):
            mutations[proof.proof_id].append(mutation)
            theorems += mutation.swapped_theorems
        taglines = generate_theorem_taglines(
            self.tagline_llm, theorems, lambda item, reason: self.rejects.append((item, reason))
        )
        for proof in {proof.proof_id: proof for proof, _ in sampled}.values():
            yield from self._build_rows(proof, mutations[proof.proof_id], taglines)

    def _find_swap_sites(self, module: Module, proofs: list[StoredProof]) -> list[SwapSite]:
        if not self.settings.mix.get("theorem"):
            return []
        try:
            return find_swap_sites(self.pool, module, proofs)
        except LeanRequestError as failure:
            self.rejects.append((module.name, f"No theorem swaps: {failure}"))
            return []

    def _sample_group(self, group: ProofGroup, sites: Sequence[SwapSite]) -> list[SampledMutation]:
        all_proofs = [proof for _, proofs in group for proof in proofs]
        keywords = {tactic.head for proof in all_proofs for tactic in proof.tactics}
        similar_proofs = SimilarProofIndex(all_proofs, keywords)
        theorem_offsets = {
            module.name: {proof.name: proof.span.start for proof in proofs}
            for module, proofs in group
        }
        sites_by_proof = defaultdict(list)
        for site in sites:
            sites_by_proof[site.proof_id].append(site)

        def replace_segments(
            proof: StoredProof, random: Random, segments: Sequence[Segment]
        ) -> Iterator[Mutation | InfillRequest]:
            if self.llm:
                return iter_infill_requests(proof, random, segments)
            offsets = theorem_offsets[proof.module]
            return similar_proofs.generate_mutations(proof, random, segments, offsets)

        def mutate_lines(proof: StoredProof, random: Random) -> Iterator[Mutation | InfillRequest]:
            streams = [replace_segments(proof, random, find_line_segments(proof))]
            streams += [generate_mistakes(method, proof, random, keywords) for method in MISTAKES]
            return interleave_items(random.sample(streams, len(streams)))

        generators: dict[MutationKind, MutationGenerator] = {
            "theorem": lambda proof, random: generate_theorem_swaps(
                proof, random, sites_by_proof[proof.proof_id]
            ),
            "tactic": lambda proof, random: generate_tactic_swaps(proof, random, keywords),
            "line": mutate_lines,
            "multi_line": lambda proof, random: replace_segments(
                proof, random, find_short_suffix_segments(proof)
            ),
        }
        # The kinds share a filter, so that a text that two of them produce counts only once.
        filters = {proof.proof_id: _build_duplicate_filter(proof) for proof in all_proofs}

        is_library = group[0][0].trusted

        def add_filters(generate: MutationGenerator) -> MutationGenerator:
            def generate_filtered(
                proof: StoredProof, random: Random
            ) -> Iterator[Mutation | InfillRequest]:
                items = filter(filters[proof.proof_id], generate(proof, random))
                return items if is_library else correct_for_redundancy(proof, items)

            return generate_filtered

        return sample_mutations(
            [proofs for _, proofs in group],
            {kind: add_filters(generate) for kind, generate in generators.items()},
            self.settings,
            self.seed,
        )

    def _resolve_infill_requests(
        self, sampled: Sequence[SampledMutation]
    ) -> Iterator[tuple[StoredProof, Mutation]]:
        yield from ((proof, item) for proof, item in sampled if isinstance(item, Mutation))
        if self.llm:
            requests = [item for _, item in sampled if isinstance(item, InfillRequest)]
            for request, result in run_infill_requests(self.llm, requests):
                if isinstance(result, LLMFailure):
                    self.rejects.append((request.proof.proof_id, result.reason))
                else:
                    yield request.proof, result

    def _build_rows(
        self, proof: StoredProof, mutations: list[Mutation], taglines: Mapping[Theorem, str]
    ) -> Iterator[dict[str, Any]]:
        mutations = list(filter(_build_duplicate_filter(proof), mutations))
        if (max_count := self.settings.mutations_per_mutant) > 1:
            combined = combine_mutations(mutations, max_count, Random(f"{self.seed} {proof.seed}"))
            mutations = list(filter(_build_duplicate_filter(proof), combined))
        for mutation in mutations:
            text = apply_edits(proof.text, mutation.edits)
            yield {
                "mutant_id": digest_values(proof.proof_id, convert_crlf_to_lf(text)),
                "proof_id": proof.proof_id,
                "kind": mutation.kind,
                "method": mutation.method,
                "text": text,
                "edits": [edit._asdict() for edit in mutation.edits],
                **build_swap_columns(mutation, taglines),
            }


def _build_duplicate_filter(proof: StoredProof) -> Callable[[Mutation | InfillRequest], bool]:
    """Return a stateful predicate that rejects repeated mutant texts and the text of `proof`.

    Whitespace is ignored in the comparison.
    """
    seen = {" ".join(proof.text.split())}

    def is_new_mutant(item: Mutation | InfillRequest) -> bool:
        if isinstance(item, InfillRequest):
            return True
        previous_count = len(seen)
        seen.add(" ".join(apply_edits(proof.text, item.edits).split()))
        return len(seen) > previous_count

    return is_new_mutant
