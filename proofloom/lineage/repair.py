"""Traces checkpoints and examples to their Lean source files and commits."""

from collections import defaultdict
from typing import Any

from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.shards import get_proof_table
from proofloom.corpora.sources import fetch_source_file
from proofloom.lineage.nodes import LineageNode, query_first_row, trace_revision
from proofloom.ml.checkpoints import METADATA_FILE, Checkpoint, get_default_checkpoint
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import Revision
from proofloom.warehouse.tables.attempts import ATTEMPT_KIND
from proofloom.warehouse.views import Warehouse

Row = dict[str, Any]

_EXAMPLE_COUNTS_QUERY = """
    SELECT corpus, split, kind, count(*) AS count FROM history.repair_examples
    WHERE training_run = ? GROUP BY ALL ORDER BY ALL
"""
_SCORES_QUERY = """
    SELECT training_run, protocol, model, kind, repaired, attempted FROM evaluations
    WHERE checkpoint_id = ? AND kind IN ('all', 'real', 'attempt') AND attempted > 0
        AND learned_part IS NULL ORDER BY ALL
"""


def trace_checkpoint(catalog: Catalog, warehouse: Warehouse, checkpoint: Checkpoint) -> LineageNode:
    storage, default = catalog.home.storage, get_default_checkpoint(catalog.home.storage)
    attributes = checkpoint.model_dump(include={"model", "format", "explanations"})
    attributes["default"] = bool(default and default.checkpoint_id == checkpoint.checkpoint_id)
    attributes |= _read_scores(catalog, warehouse, checkpoint)
    node = LineageNode("checkpoint", checkpoint.checkpoint_id, attributes)
    run = catalog.training_runs.get(checkpoint.name)
    if not run:
        hub = checkpoint.hub and "@".join(checkpoint.hub)
        node.attributes |= {"added_as": checkpoint.name, "hub": hub}
        return node

    version = storage.read_json(f"{checkpoint.key}/{METADATA_FILE}")["data_version"]
    record = catalog.get_record("repair_examples", run.key)
    # If the examples were rebuilt, their counts no longer describe the training data.
    is_unchanged = bool(record and record.version == version)
    counts = list(warehouse.rows(_EXAMPLE_COUNTS_QUERY, run.key)) if is_unchanged else []
    settings = run.training.model_dump(mode="json", exclude_defaults=True) or None
    attributes = {"profile": run.profile, "seed": run.seed, "settings": settings}
    attributes |= {"data_version": version, "examples_changed_since": not is_unchanged or None}
    node.sources.append(LineageNode("training_run", run.key, attributes))
    for revision in (catalog.revisions[key] for key in run.revisions):
        splits: dict[str, dict[str, int]] = {}
        for row in counts:
            if row["corpus"] == revision.corpus:
                splits.setdefault(row["split"], {})[row["kind"]] = row["count"]
        source = trace_revision(storage, revision)
        node.sources[0].sources.append(LineageNode("examples", revision.corpus, splits, [source]))
    return node


def _read_scores(catalog: Catalog, warehouse: Warehouse, checkpoint: Checkpoint) -> Row:
    """Return the scores of `checkpoint` in its own training run, or else in the newest with any.

    Each run has its own test set, so the scores of several runs are never mixed.
    """
    scores_by_run: dict[str, dict[str, str]] = defaultdict(dict)
    for row in warehouse.rows(_SCORES_QUERY, checkpoint.checkpoint_id):
        # In the protocol `from_explanation`, another model writes the repair.
        writer = "" if row["model"] == checkpoint.model else f" by {row['model']}"
        label = f"{row['protocol']} {row['kind']}{writer}"
        scores_by_run[row["training_run"]][label] = f"{row['repaired']}/{row['attempted']}"
    for key in (checkpoint.name, *reversed(catalog.training_runs)):
        if key in scores_by_run:
            return {"repaired": scores_by_run[key], "scored_in": key}
    return {}


def trace_example(catalog: Catalog, warehouse: Warehouse, example_id: str) -> LineageNode | None:
    """Return the lineage of `example_id` in the newest training run that contains it, or None."""
    query = "FROM history.repair_examples WHERE example_id = ?"
    rows_by_run = {row["training_run"]: row for row in warehouse.rows(query, example_id)}
    runs = [key for key in catalog.training_runs if key in rows_by_run]
    if not runs:
        return _trace_attempt(catalog, warehouse, example_id)
    row = rows_by_run[runs[-1]]
    revisions = (catalog.revisions[key] for key in catalog.training_runs[runs[-1]].revisions)
    revision = next(r for r in revisions if r.corpus == row["corpus"])
    attributes = {name: row[name] for name in ("kind", "split", "error_class")} | {"runs": runs}
    if not row["shard"]:
        attributes |= {"source": row["source"], "path": row["path"]}
        return LineageNode(
            "example", example_id, attributes, [trace_revision(catalog.home.storage, revision)]
        )

    def query_shard_row(view: str, key: str, columns: str) -> Row:
        query = f'SELECT {columns} FROM history.{view} WHERE "partition" = ? AND {key} = ?'
        return query_first_row(warehouse, query, row["shard"], row[key])

    position = query_shard_row(get_proof_table(revision), "proof_id", "start_byte")
    proof = _trace_proof(catalog, revision, row | position)
    if row["mutant_id"]:
        attributes |= query_shard_row("annotations", "mutant_id", "method AS explained_by")
        mutant_attributes = query_shard_row(
            "mutants", "mutant_id", "method, correct_name, incorrect_name"
        )
        failure = LineageNode("mutant", row["mutant_id"], mutant_attributes, [proof])
    elif revision.kind == "attempts":
        failure = LineageNode("verified_repair", row["name"], {}, [proof])
    else:
        failure = _trace_real_failure(warehouse, row, proof)
    return LineageNode("example", example_id, attributes, [failure])


def _trace_attempt(catalog: Catalog, warehouse: Warehouse, example_id: str) -> LineageNode | None:
    """Return the lineage of a failed attempt, which is evaluated but is in no `repair_examples`."""
    query = "FROM history.failed_attempts WHERE example_id = ? ORDER BY proof_id"
    if not (row := query_first_row(warehouse, query, example_id)):
        return None
    attributes = {"kind": ATTEMPT_KIND} | {name: row[name] for name in ("split", "error_class")}
    source = _trace_proof(catalog, catalog.revisions[row["partition"]], row)
    return LineageNode("example", example_id, attributes, [source])


def _trace_proof(catalog: Catalog, revision: Revision, example: Row) -> LineageNode:
    storage = catalog.home.storage
    attributes = {name: example[name] for name in ("name", "module", "path")}
    if "start_byte" in example:
        module = read_manifest(storage, revision.key).modules[example["module"]]
        text = fetch_source_file(storage, module.digest).read_bytes()
        attributes["line"] = text.count(b"\n", 0, example["start_byte"]) + 1
    return LineageNode(
        "attempt" if revision.kind == "attempts" else "proof",
        example["proof_id"],
        attributes,
        [trace_revision(storage, revision)],
    )


def _trace_real_failure(warehouse: Warehouse, example: Row, source: LineageNode) -> LineageNode:
    """Return the real breakage or the verified repair from which `example` was made.

    A theorem can have several old proofs, and an example stores only the anonymised text.
    """
    from proofloom.repair.anonymization import ProofAnonymizer
    from proofloom.repair.failures import build_breakage_failure
    from proofloom.repair.proofs import StoredProof

    where = 'WHERE "partition" = ? AND proof_id = ?'
    keys = example["shard"], example["proof_id"]
    node_type, old_revision = "real_breakage", None
    if proof := query_first_row(warehouse, f"FROM history.proofs {where}", *keys):
        anonymizer = ProofAnonymizer(StoredProof.from_row(proof))
        if anonymizer.correct_proof.text != example["correct_proof"]:
            node_type = "verified_repair"
        for breakage in list(warehouse.rows(f"FROM history.real_breakages {where}", *keys)):
            if build_breakage_failure(anonymizer, breakage).incorrect == example["incorrect_proof"]:
                old_revision = old_revision or str(breakage["old_revision"])
    return LineageNode(node_type, example["name"], {"old_revision": old_revision}, [source])
