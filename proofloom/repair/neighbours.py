"""The nearest neighbours of the theorems that a module's proofs use.

Lean retrieves a few candidates for each use from everything in the proof's scope, imports included.
Only those are embedded, so no library needs an index.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from proofloom.core.hashing import digest_values
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.llm.client import LLMClient
from proofloom.repair.edits import Theorem
from proofloom.repair.mutations.theorem import Neighbour, SwapSite
from proofloom.repair.proofs import StoredProof
from proofloom.search.adapters import FORMAL
from proofloom.search.batches import iter_batches
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.embedding.rows import BATCH_SIZE, list_texts
from proofloom.search.taglines import generate_taglines

#: The candidates that Lean retrieves for each use. Each distinct one is embedded.
CANDIDATE_COUNT = 20


def find_swap_sites(
    pool: LeanPool, module: Module, proofs: Sequence[StoredProof], source: bytes | None = None
) -> list[SwapSite]:
    """Return each use of a theorem in `proofs`, with candidates in the order of Lean's retrieval.

    `source` replaces the bytes of the module's file.
    """
    uses = [
        (proof, use, is_field)
        for proof in proofs
        for references, is_field in ((proof.uses, False), (proof.fields, True))
        for use in references
    ]
    queries = list(dict.fromkeys((proof.span, use.name, is_field) for proof, use, is_field in uses))
    response = pool.find_similar_theorems(module, queries, CANDIDATE_COUNT, source=source)
    theorems = {
        item.name: Theorem(item.name, item.signature, item.docstring) for item in response.theorems
    }
    neighbours = {
        query: [
            Neighbour(theorems[candidate.name], candidate.spelling)
            for candidate in candidates
            if candidate.name in theorems
        ]
        for query, candidates in zip(queries, response.candidates, strict=True)
    }
    return [
        SwapSite(
            proof.proof_id,
            use,
            is_field,
            theorems[use.name],
            neighbours[proof.span, use.name, is_field],
            "similar_name",
        )
        for proof, use, is_field in uses
        if use.name in theorems
    ]


def rank_by_embedding(sites: Sequence[SwapSite], embedder: CachedEmbedder) -> list[SwapSite]:
    """Return `sites` with their neighbours sorted by descending cosine similarity.

    The embedded text is that of `formal_embeddings`, so the two stages share cached vectors.
    """
    theorems = {site.theorem for site in sites if site.neighbours}
    theorems.update(neighbour.theorem for site in sites for neighbour in site.neighbours)
    vectors: dict[Theorem, Vectors] = {}
    for batch in iter_batches(sorted(theorems, key=lambda theorem: theorem[:2]), BATCH_SIZE):
        rows = (
            {"name": item.name, "text": item.signature, "method": "signature"} for item in batch
        )
        texts = [
            list_texts(row, FORMAL, ["signature"], embedder.config)["signature"] for row in rows
        ]
        vectors.update(zip(batch, embedder.embed_texts(texts), strict=True))

    def rank_neighbours(site: SwapSite) -> list[Neighbour]:
        def compute_similarity(neighbour: Neighbour) -> float:
            products = vectors[site.theorem] * vectors[neighbour.theorem]
            return round(float(products.sum(dtype=np.float64)), 6)

        return sorted(site.neighbours, key=compute_similarity, reverse=True)

    return [site._replace(neighbours=rank_neighbours(site), method="embedding") for site in sites]


def generate_theorem_taglines(
    llm: LLMClient | None, theorems: Iterable[Theorem], reject: Callable[[str, str], None]
) -> dict[Theorem, str]:
    """Return the tagline of each of `theorems`, by the methods of `formal_taglines`."""
    theorems_by_id = {f"{item.name}:{digest_values(item)[:8]}": item for item in theorems}
    subjects = [
        FORMAL.build_subject({"id": key, "kind": "theorem", "module": None, **theorem._asdict()})
        for key, theorem in theorems_by_id.items()
    ]
    return {
        theorems_by_id[tagline.id]: tagline.tagline
        for tagline in generate_taglines(llm, subjects, reject)
    }
