"""The formal graph's stage."""

from itertools import pairwise
from typing import TYPE_CHECKING

from proofloom.corpora.graph import FORMAT_VERSION
from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Check, Stage
from proofloom.pipeline.stages.sources import LEAN_SOURCES
from proofloom.warehouse.corpus_registry import get_corpus_name, list_revisions

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _build_formal_graph(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.graph import build_formal_graph

    build_formal_graph(context)


def _fingerprint_reappearances(home: Home, shard: str) -> list[str] | None:
    """Return the revisions in which `shard` reappeared after an absence, or None if none.

    Its ids are qualified against the other modules of the revision that built it. Rebuilding it
    when it reappears ensures that, of any two shards, one was built with the other present.
    """
    history = list_revisions(home.storage, get_corpus_name(shard))
    appearances = [
        revision.key
        for previous, revision in pairwise([None, *history])
        if revision and shard in revision.shards and not (previous and shard in previous.shards)
    ]
    return appearances[1:] or None


STAGES = (
    Stage(
        assets=(
            Asset(
                "declarations",
                "Lean declarations, with their signatures, docstrings and source ranges.",
                checks=(
                    Check(
                        "unique_ids",
                        "No two declarations share an id.",
                        "SELECT id FROM declarations GROUP BY id HAVING count(*) > 1",
                    ),
                ),
            ),
            Asset(
                "formal_edges",
                "Dependencies between Lean declarations, through parents, fields, signatures, "
                "proofs, values and docstrings.",
            ),
        ),
        group="formal_graph",
        build=_build_formal_graph,
        version=FORMAT_VERSION,
        fingerprint=_fingerprint_reappearances,
        source=LEAN_SOURCES,
        resources=("lean",),
    ),
)
