"""Assembly of one shard's repair examples from its annotated mutants and real failures."""

from collections.abc import Callable, Iterator
from typing import Any

from proofloom.corpora.shards import get_proof_table
from proofloom.llm.client import LLMClient
from proofloom.repair.annotations import annotate_failures
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.examples import build_example
from proofloom.repair.failures import FailedProof, build_breakage_failure, build_mutant_failure
from proofloom.repair.proofs import StoredProof
from proofloom.settings.repair import RepairSettings
from proofloom.warehouse.corpus_registry import Revision
from proofloom.warehouse.views import Warehouse

_MUTANTS_QUERY = """
    FROM (SELECT * EXCLUDE (text) FROM history.mutants WHERE "partition" = $1)
    JOIN (FROM history.diagnostics WHERE "partition" = $1) USING (mutant_id)
    JOIN (FROM history.annotations WHERE "partition" = $1) USING (mutant_id)
"""
_REPAIRS_QUERY = """
    FROM history.verified_repairs WHERE "partition" = ? ORDER BY module, name, incorrect_proof
"""


def iter_shard_examples(
    warehouse: Warehouse,
    revision: Revision,
    shard: str,
    settings: RepairSettings,
    llm: LLMClient | None,
    reject: Callable[[str, str], None],
) -> Iterator[dict[str, Any]]:
    """Yield the `repair_examples` rows of `shard`, before deduplication.

    Real breakages and verified repairs have no stored annotation, so they are annotated here.
    `reject` receives each one for which `llm` fails.
    """
    anonymizers, paths = {}, {}
    table = get_proof_table(revision)
    for row in warehouse.rows(f'FROM history.{table} WHERE "partition" = ?', shard):
        anonymizers[row["proof_id"]] = ProofAnonymizer(StoredProof.from_row(row))
        paths[row["proof_id"]] = row["path"]
    split_by_module = not revision.index

    def build_row(row: dict[str, Any], failure: FailedProof) -> dict[str, Any]:
        proof_id = row["proof_id"]
        row |= {"corpus": revision.corpus, "shard": shard, "path": paths[proof_id]}
        return build_example(anonymizers[proof_id], failure, row, split_by_module, settings)

    for row in warehouse.rows(_MUTANTS_QUERY, shard):
        yield build_row(row, build_mutant_failure(anonymizers[row["proof_id"]], row))
    breakages = {
        f"{row['module']}:{row['name']}@{row['old_revision']}": row
        for row in warehouse.rows('FROM history.real_breakages WHERE "partition" = ?', shard)
    }
    failures = {
        item: build_breakage_failure(anonymizers[row["proof_id"]], row)
        for item, row in breakages.items()
    }
    repairs = {
        f"{row['module']}:{row['name']}@repair{index}": row
        for index, row in enumerate(warehouse.rows(_REPAIRS_QUERY, shard))
    }
    for item, row in repairs.items():
        anonymizer = anonymizers[row["proof_id"]]
        failures[item] = build_breakage_failure(anonymizer, row, row["correct_proof"])
    rows = breakages | repairs
    for item, annotation in annotate_failures(llm, iter(failures.items()), reject):
        row = rows[item] | annotation | {"kind": "real", "mutant_id": None}
        # An attempt's split has its own shares, and only the train split has verified repairs.
        yield build_row(row, failures[item]) | ({"split": "train"} if item in repairs else {})
