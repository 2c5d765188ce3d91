"""Conversion of module graphs to rows of `declarations` and `formal_references`."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from proofloom.core.garbage_collection import disable_garbage_collection
from proofloom.corpora.graph import format_declaration_id
from proofloom.corpora.graph.module_graph import LINK_COLUMNS, ModuleGraph, Target
from proofloom.warehouse.partition_writer import PartitionWriter


@disable_garbage_collection()
def write_graph_rows(
    corpus: str,
    graphs: Sequence[ModuleGraph],
    repeated_names: Collection[str],
    declarations: PartitionWriter,
    references: PartitionWriter,
) -> None:
    ids: list[str] = []
    targets: list[Target] = []
    links: list[tuple[int, int, int, int]] = []
    for graph in graphs:
        first_index = len(ids)
        for row in graph["declarations"]:
            is_ambiguous = row["is_private"] or row["name"] in repeated_names
            ids.append(
                format_declaration_id(corpus, row["name"], row["module"], is_ambiguous=is_ambiguous)
            )
            declarations.add_row({"id": ids[-1], **row})
        links += [
            (first_index + n, link_type, len(targets), len(endpoints))
            for n, link_type, endpoints in graph["links"]
        ]
        targets += graph["targets"]
        references.add_rows(
            {
                "src_id": ids[first_index + n],
                "dep_name": name,
                "mention": mention,
                "edge_type": "docref",
            }
            for n, mention, names in graph["guesses"]
            for name in names
        )
    if not links:
        return
    # There are about 30 edges per declaration, so they are built as arrays, not Python objects.
    table = np.array(links)
    sources, kinds, offsets = np.repeat(table[:, :3], table[:, 3], axis=0).T
    target_indices = chain.from_iterable(
        endpoints for graph in graphs for _, _, endpoints in graph["links"]
    )
    endpoints = np.fromiter(target_indices, int) + offsets
    columns = {"src_id": pa.array(ids).take(sources), "mention": pa.nulls(len(endpoints))}
    for names, rows, indices in (
        (("dep_package", "dep_module", "dep_name"), targets, endpoints),
        (("edge_type", "role", "written"), LINK_COLUMNS, kinds),
    ):
        for name, values in zip(names, zip(*rows, strict=True), strict=True):
            columns[name] = pa.array(values).take(indices)
    references.add_arrow(pa.table(columns))
