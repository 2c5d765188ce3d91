"""The declarations of all tables."""

from proofloom.warehouse.schema import ASSET, PARTITION, Column, Table
from proofloom.warehouse.tables import (
    attempts,
    breakages,
    formalize,
    graph,
    papers,
    proofs,
    repair,
    search,
    training,
)

REJECTS = Table(
    "rejects",
    "Items that a stage could not process. The rest of their partition was built.",
    (
        ASSET,
        PARTITION,
        Column("item", "VARCHAR", "The module, proof, paper or other item"),
        Column("reason", "VARCHAR", "The reason for the rejection"),
    ),
    sort_key="item, reason",
)

TABLES: dict[str, Table] = {
    table.name: table
    for area in (proofs, breakages, attempts, repair, training, graph, papers, search, formalize)
    for table in area.TABLES
} | {REJECTS.name: REJECTS}
