"""Bodies of the per-shard repair stages: from `proofs` to `annotations`, and `real_breakages`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

from proofloom.core.machine import count_usable_cores
from proofloom.core.progress import track_progress
from proofloom.corpora.shards import open_shard, read_rejected_rows
from proofloom.corpora.sources import read_earlier_texts
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Project
from proofloom.pipeline.stage_context import StageContext
from proofloom.repair.annotations import annotate_failures
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.breakages import iter_module_breakages
from proofloom.repair.checking import check_mutants
from proofloom.repair.diagnostics import build_diagnostic_columns
from proofloom.repair.extraction import extract_proof_rows
from proofloom.repair.failures import build_mutant_failure
from proofloom.repair.proofs import StoredProof
from proofloom.search.embedding.config import get_embedding_config
from proofloom.warehouse.corpus_registry import get_corpus_name


def build_proofs(context: StageContext) -> None:
    from proofloom.repair.neighbours import find_swap_sites

    project, modules = open_shard(context.home.storage, context.partition)
    corpus = get_corpus_name(context.partition)
    with _create_pool(context, project) as pool:
        # Opening a file costs more than its swap sites, so they are cached now for `mutants`.
        has_swaps = context.settings.repair.mix.get("theorem")
        prefetch = partial(find_swap_sites, pool) if has_swaps else None
        for row in extract_proof_rows(pool, corpus, modules, context.reject, prefetch):
            context.outputs["proofs"].add_row(row)
    for item, reason in read_rejected_rows(context.home.storage, context.partition):
        context.reject(item, reason)
    context.add_metadata("proofs", modules=len(modules))


def build_mutants(context: StageContext) -> None:
    # Deferred because these import numpy and the embedder, which no other body here needs.
    from proofloom.repair.mutants import Mutator, group_proofs

    settings, storage = context.settings, context.home.storage
    project, modules = open_shard(storage, context.partition)
    proofs = map(
        StoredProof.from_row, context.inputs.rows("FROM proofs ORDER BY module, start_byte")
    )
    groups = group_proofs(modules, proofs)
    embedder = None
    if settings.search.representations:
        config = get_embedding_config(settings, storage)
        embedder = context.services.create_embedder(storage, config, "document")
    llm, tagline_llm = context.open_llm("mutants"), context.open_llm("taglines")
    kind_counts: Counter[str] = Counter()
    with _create_pool(context, project) as pool:
        mutator = Mutator(pool, embedder, llm, tagline_llm, settings.repair, settings.seed)
        for row in mutator.generate_mutants(groups):
            kind_counts[row["kind"]] += 1
            context.outputs["mutants"].add_row(row)
    for item, reason in mutator.rejects:
        context.reject(item, reason)
    usage: Counter[str] = Counter()
    for client in filter(None, (llm, tagline_llm)):
        usage.update(client.get_usage())
    embedded_count = embedder.embedded_count if embedder else 0
    context.add_metadata(
        "mutants", kinds=dict(kind_counts), texts_not_in_cache=embedded_count, **usage
    )


def build_diagnostics(context: StageContext) -> None:
    project, modules = open_shard(context.home.storage, context.partition)
    query = """
        SELECT module, start_byte, end_byte, mutant_id, kind, m.text
        FROM mutants AS m JOIN proofs USING (proof_id)
        ORDER BY module, start_byte, m.edits[1].start, mutant_id
    """
    by_module = _group_by_module(context.inputs.rows(query))
    mutants = [(module, by_module[module.name]) for module in modules if module.name in by_module]
    worker_count = context.settings.lean.workers or count_usable_cores()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with _create_pool(context, project) as pool:
        for row, verdict in check_mutants(pool, mutants, worker_count):
            counts["verdicts"][verdict.status.value] += 1
            if verdict.diagnostic:
                columns = build_diagnostic_columns(row["text"], verdict.diagnostic)
                context.outputs["diagnostics"].add_row({"mutant_id": row["mutant_id"], **columns})
                counts["kinds"][row["kind"]] += 1
                counts["error_classes"][columns["error_class"]] += 1
            elif not verdict.accepted:
                context.reject(row["mutant_id"], f"{verdict.status}: {verdict.reason}")
    histograms = {name: dict(counter.most_common()) for name, counter in counts.items()}
    context.add_metadata("diagnostics", accepted=counts["verdicts"]["accepted"], **histograms)


def build_annotations(context: StageContext) -> None:
    anonymizers = {
        row["proof_id"]: ProofAnonymizer(StoredProof.from_row(row))
        for row in context.inputs.rows("FROM proofs")
    }
    rows = context.inputs.rows("FROM mutants JOIN diagnostics USING (mutant_id) ORDER BY mutant_id")
    failures = (
        (row["mutant_id"], build_mutant_failure(anonymizers[row["proof_id"]], row)) for row in rows
    )
    llm = context.open_llm("annotations")
    method = f"llm:{llm.model}" if llm else "template"
    writer = context.outputs["annotations"]
    annotations = annotate_failures(llm, failures, context.reject)
    total = context.count_rows("FROM diagnostics")
    for mutant_id, annotation in track_progress(annotations, "Explaining mutants", total):
        writer.add_row({"mutant_id": mutant_id, "method": method, **annotation})
    context.add_metadata("annotations", **(llm.get_usage() if llm else {}))


def build_real_breakages(context: StageContext) -> None:
    storage = context.home.storage
    earlier_texts = read_earlier_texts(storage, context.partition)
    if not earlier_texts:
        return
    query = "SELECT proof_id, module, name, start_byte, end_byte, text FROM proofs"
    proofs = _group_by_module(context.inputs.rows(query))
    project, modules = open_shard(context.home.storage, context.partition)
    checked_count = 0
    with _create_pool(context, project) as pool:
        for results in iter_module_breakages(pool, storage, modules, proofs, earlier_texts):
            context.outputs["real_breakages"].add_rows(results.rows)
            checked_count += results.checked_count
            for item, reason in results.rejects:
                context.reject(item, reason)
    context.add_metadata("real_breakages", earlier_proofs=checked_count)


def _create_pool(context: StageContext, project: Project) -> LeanPool:
    return context.services.create_pool(project, context.settings.lean, context.home.storage)


def _group_by_module(rows: Iterable[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    rows_by_module: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        rows_by_module.setdefault(row["module"], []).append(row)
    return rows_by_module
