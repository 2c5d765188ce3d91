"""The stage body for `declarations` and `formal_edges`."""

from proofloom.corpora.graph.dumps import load_dump_shard
from proofloom.corpora.graph.extraction import extract_shard_graph
from proofloom.corpora.graph.rows import write_graph_rows
from proofloom.pipeline.stage_context import StageContext
from proofloom.warehouse.corpus_registry import find_revision


def build_formal_graph(context: StageContext) -> None:
    storage = context.home.storage
    revision = find_revision(storage, context.partition)
    if revision.kind == "declarations":
        shard = load_dump_shard(storage, context.partition)
    else:
        shard = extract_shard_graph(
            storage, context.settings.lean, context.partition, context.services.create_pool
        )
        context.add_metadata("declarations", modules_extracted=shard.extracted_module_count)
    for item, reason in shard.rejects:
        context.reject(item, reason)
    outputs = context.outputs["declarations"], context.outputs["formal_edges"]
    write_graph_rows(revision.corpus, shard.modules, shard.repeated_names, *outputs)
