"""Bodies of the per-shard stages `failed_attempts` and `verified_repairs`."""

from collections import Counter

from proofloom.corpora.shards import open_shard, read_rejected_rows
from proofloom.fix.bulk.extraction import extract_attempt_rows
from proofloom.fix.verified_repairs import find_verified_repairs
from proofloom.pipeline.stage_context import StageContext
from proofloom.repair.canonical_statement import compute_canonical_hash
from proofloom.repair.proofs import StoredProof
from proofloom.repair.splits import assign_split
from proofloom.warehouse.corpus_registry import get_corpus_name
from proofloom.warehouse.tables.attempts import ATTEMPT_KIND

_ATTEMPTS_QUERY = f"""
    SELECT *, text AS incorrect_proof, '{ATTEMPT_KIND}' AS kind FROM failed_attempts
    WHERE split = 'train' ORDER BY module
"""
_BREAKAGES_QUERY = """
    SELECT *, 'real' AS kind FROM proofs JOIN real_breakages USING (proof_id, module, name)
    ORDER BY module, start_byte, old_revision
"""


def build_failed_attempts(context: StageContext) -> None:
    storage, settings = context.home.storage, context.settings
    project, modules = open_shard(storage, context.partition)
    corpus = get_corpus_name(context.partition)
    split_sizes: Counter[str] = Counter()
    with context.services.create_pool(project, settings.lean, storage) as pool:
        for row in extract_attempt_rows(pool, corpus, modules, settings.repair, context.reject):
            canonical_hash = compute_canonical_hash(StoredProof.from_row(row).statement)
            context.outputs["failed_attempts"].add_row(row | {"canonical_hash": canonical_hash})
            split_sizes[row["split"]] += 1
    for item, reason in read_rejected_rows(storage, context.partition):
        context.reject(item, reason)
    context.add_metadata("failed_attempts", **split_sizes)


def build_verified_repairs(context: StageContext) -> None:
    storage, settings = context.home.storage, context.settings
    failures = list(context.inputs.rows(_ATTEMPTS_QUERY)) + [
        row
        for row in context.inputs.rows(_BREAKAGES_QUERY)
        if assign_split(row["module"], settings.repair) == "train"
    ]
    if not failures:
        return
    project, modules = open_shard(storage, context.partition)
    with context.services.create_pool(project, settings.lean, storage) as pool:
        context.outputs["verified_repairs"].add_rows(
            find_verified_repairs(
                pool, modules, failures, settings.repair.failure_seconds, context.reject
            )
        )
    context.add_metadata("verified_repairs", searched=len(failures))
