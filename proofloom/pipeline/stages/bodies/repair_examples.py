"""Body of the `repair_examples` stage: collect all examples, then drop duplicates and leaks."""

import logging

from proofloom.core.markdown import render_markdown_table
from proofloom.core.progress import track_progress
from proofloom.llm.client import LLMClient
from proofloom.pipeline.stage_context import StageContext
from proofloom.repair.example_import import get_rejects_key, iter_imported_examples
from proofloom.repair.examples import (
    classify_examples,
    count_strata,
    iter_retained_batches,
    list_leaked_items,
)
from proofloom.repair.shard_examples import iter_shard_examples
from proofloom.warehouse.corpus_registry import find_revision
from proofloom.warehouse.engine import connect_duckdb
from proofloom.warehouse.partition_writer import PartitionWriter
from proofloom.warehouse.tables.repair import REPAIR_EXAMPLES, SPLITS
from proofloom.warehouse.training_runs import get_training_run

logger = logging.getLogger(__name__)

_HELD_OUT_QUERY = "SELECT DISTINCT canonical_hash FROM failed_attempts WHERE split <> 'train'"


def build_examples(context: StageContext) -> None:
    llm = context.open_llm("annotations")
    parquet_path = context.scratch_directory / "unfiltered.parquet"
    with connect_duckdb() as connection:
        writer = PartitionWriter(REPAIR_EXAMPLES, parquet_path, connection)
        _collect_examples(context, llm, writer)
        writer.close()
        held_out_hashes = [row["canonical_hash"] for row in context.inputs.rows(_HELD_OUT_QUERY)]
        status_counts = classify_examples(connection, parquet_path, held_out_hashes)
        for batch in iter_retained_batches(connection, parquet_path):
            context.outputs[REPAIR_EXAMPLES.name].add_arrow(batch)
        leaked_items = list_leaked_items(connection)
        strata = count_strata(connection)
    for item in leaked_items:
        context.reject(
            item,
            "Its theorem is also in a split that a model sees earlier, or in a held-out attempt",
        )
    split_sizes = {
        split: sum(row[2 + index] for row in strata) for index, split in enumerate(SPLITS)
    }
    if strata and (empty_splits := [split for split, size in split_sizes.items() if not size]):
        logger.warning(
            f"repair_examples has no rows in split {' or '.join(empty_splits)}: "
            "add more modules or theorems."
        )
    context.add_metadata(
        REPAIR_EXAMPLES.name,
        **split_sizes,
        **(llm.get_usage() if llm else {}),
        duplicates=status_counts.get("duplicate", 0),
        strata=render_markdown_table(("source", "proof's lines", *SPLITS), strata),
    )


def _collect_examples(
    context: StageContext, llm: LLMClient | None, writer: PartitionWriter
) -> None:
    """Write the imported and generated examples of the training run's revisions to `writer`."""
    storage, settings = context.home.storage, context.settings.repair
    for key in get_training_run(storage, context.partition).revisions:
        revision = find_revision(storage, key)
        if revision.kind == "examples":
            writer.add_rows(iter_imported_examples(storage, revision))
            for item, reason in storage.read_json(get_rejects_key(revision)):
                context.reject(item, reason)
        for shard in track_progress(revision.shards, "Collecting shards", len(revision.shards)):
            writer.add_rows(
                iter_shard_examples(context.inputs, revision, shard, settings, llm, context.reject)
            )
