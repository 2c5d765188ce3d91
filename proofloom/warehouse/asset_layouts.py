"""The partition scope, corpus kinds and table of each asset.

The catalog needs only these facts, so it does not depend on the stages that build the assets.
"""

from enum import Enum
from typing import NamedTuple

from proofloom.warehouse.corpus_registry import CorpusKind


class Scope(Enum):
    """The unit of data in one partition of an asset."""

    SHARD = "shard"
    REVISION = "revision"
    TRAINING = "training run"
    MONTH = "month"
    GLOBAL = "whole graph"


class AssetLayout(NamedTuple):
    scope: Scope
    corpus_kinds: tuple[CorpusKind, ...]
    """The kinds of corpus that have partitions of a shard or revision asset."""
    table: str | None
    """The table of its rows. None for an asset that has only files, such as an index."""
    stage: str
    """The first asset of its stage, under which the stage's rejects are stored."""


WITH_DECLARATIONS: tuple[CorpusKind, ...] = ("core", "lake", "declarations")
WITH_PROOFS: tuple[CorpusKind, ...] = ("core", "lake", "dataset")
WITH_HISTORY: tuple[CorpusKind, ...] = ("core", "lake")

#: One row per stage: its scope, its corpus kinds, and the table of each of its assets.
_STAGE_LAYOUTS: list[tuple[Scope, tuple[CorpusKind, ...], dict[str, str | None]]] = [
    (
        Scope.SHARD,
        WITH_DECLARATIONS,
        {"declarations": "declarations", "formal_edges": "formal_references"},
    ),
    (Scope.MONTH, (), {"papers": "papers"}),
    (Scope.MONTH, (), {"statements": "statements", "citations": "citations"}),
    (Scope.MONTH, (), {"informal_edges": "informal_edges"}),
    (Scope.GLOBAL, (), {"cross_paper_edges": "informal_edges"}),
    (Scope.GLOBAL, (), {"edge_quality": "edge_quality"}),
    (Scope.SHARD, WITH_DECLARATIONS, {"formal_taglines": "taglines"}),
    (Scope.SHARD, WITH_DECLARATIONS, {"formal_embeddings": "embeddings"}),
    (Scope.REVISION, WITH_DECLARATIONS, {"corpus_index": None}),
    (Scope.MONTH, (), {"informal_taglines": "taglines"}),
    (Scope.MONTH, (), {"informal_embeddings": "embeddings"}),
    (Scope.MONTH, (), {"month_index": None}),
    (Scope.GLOBAL, (), {"search_calibration": "search_calibration"}),
    (Scope.GLOBAL, (), {"search_index": None}),
    (Scope.GLOBAL, (), {"bridge_edges": "bridge_edges"}),
    (Scope.GLOBAL, (), {"bridge_evaluation": None}),
    (Scope.GLOBAL, (), {"similar_statements": "similar_statements"}),
    (Scope.GLOBAL, (), {"search_evaluation": None}),
    (Scope.GLOBAL, (), {"premise_retriever": None}),
    (Scope.GLOBAL, (), {"formalizations": "formalizations"}),
    (Scope.SHARD, WITH_PROOFS, {"proofs": "proofs"}),
    (Scope.SHARD, WITH_PROOFS, {"mutants": "mutants"}),
    (Scope.SHARD, WITH_PROOFS, {"diagnostics": "diagnostics"}),
    (Scope.SHARD, WITH_PROOFS, {"annotations": "annotations"}),
    (Scope.SHARD, WITH_HISTORY, {"real_breakages": "real_breakages"}),
    (Scope.SHARD, ("attempts",), {"failed_attempts": "failed_attempts"}),
    (Scope.SHARD, (*WITH_HISTORY, "attempts"), {"verified_repairs": "verified_repairs"}),
    (Scope.TRAINING, (), {"repair_examples": "repair_examples"}),
    (Scope.TRAINING, (), {"edit_rules": "edit_rules"}),
    (Scope.TRAINING, (), {"rule_promotions": "promotions"}),
    (Scope.TRAINING, (), {"move_weights": "move_weights"}),
    (Scope.TRAINING, (), {"order_promotions": "promotions"}),
    (Scope.TRAINING, (), {"retriever_promotions": "promotions"}),
    (Scope.TRAINING, (), {"checkpoints": "checkpoints"}),
    (Scope.TRAINING, (), {"evaluations": "evaluations", "attempts": "attempts"}),
    (Scope.TRAINING, (), {"promotions": "promotions"}),
    (Scope.TRAINING, (), {"other_evaluations": "evaluations", "other_attempts": "attempts"}),
    (
        Scope.TRAINING,
        (),
        {"explained_evaluations": "evaluations", "explained_attempts": "attempts"},
    ),
    (Scope.TRAINING, (), {"search_evaluations": "evaluations", "search_attempts": "attempts"}),
    (Scope.TRAINING, (), {"gain_evaluations": "evaluations", "gain_attempts": "attempts"}),
]

ASSET_LAYOUTS = {
    asset: AssetLayout(scope, corpus_kinds, table, stage=next(iter(tables)))
    for scope, corpus_kinds, tables in _STAGE_LAYOUTS
    for asset, table in tables.items()
}
