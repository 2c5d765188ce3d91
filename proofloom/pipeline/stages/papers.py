"""The stages of the informal graph: papers, statements, and edges within and between papers."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.papers.months import compute_month_fingerprint, resolve_metadata_path
from proofloom.pipeline.stage import Asset, Check, Stage
from proofloom.pipeline.stages.sources import PAPER_SOURCES

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext

GROUP = "informal_graph"


def _build_papers(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.papers import build_papers

    build_papers(context)


def _build_statements(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.papers import build_statements

    build_statements(context)


def _build_informal_edges(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.papers import build_informal_edges

    build_informal_edges(context)


def _build_cross_paper_edges(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.papers import build_cross_paper_edges

    build_cross_paper_edges(context)


def _build_edge_quality(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.papers import build_edge_quality

    build_edge_quality(context)


def _compute_sources_fingerprint(home: Home, month: str) -> object:
    settings = home.settings.papers
    metadata_path = resolve_metadata_path(settings, home.directory)
    return compute_month_fingerprint(home.storage, settings, metadata_path, month)


def _compute_notation_fingerprint(home: Home, month: str) -> object:
    if model := home.settings.llm.get_model("notation"):
        from proofloom.papers.prompts import NOTATION

        return model, NOTATION.version
    return None


def _compute_judge_fingerprint(home: Home, partition: str) -> object:
    if model := home.settings.llm.get_model("judge"):
        from proofloom.papers.prompts import EDGE_JUDGE

        return model, EDGE_JUDGE.version, home.settings.papers.judged_edges, home.settings.seed
    return None


def _create_uniqueness_check(table: str, column: str) -> Check:
    query = f"SELECT {column} FROM {table} GROUP BY ALL HAVING count(*) > 1"
    return Check("unique_ids", f"No two rows have the same `{column}`.", query)


_NO_SELF_LOOPS_CHECK = Check(
    "no_loops", "No statement depends on itself.", "FROM informal_edges WHERE src_id = dep_id"
)
_PAPERS = Asset(
    "papers",
    "The papers of a month, added, downloaded or imported, with their metadata.",
    (_create_uniqueness_check("papers", "paper_id"),),
)
_STATEMENTS = Asset(
    "statements",
    "The theorems, lemmas and definitions of papers, with their printed numbers and proofs.",
    (_create_uniqueness_check("statements", "id"),),
)
_CITATIONS = Asset("citations", "The citations of each statement, not yet resolved to a paper.")
_INFORMAL_EDGES = Asset(
    "informal_edges",
    "Dependencies between the statements of one paper, from references, prose and notation.",
    (_NO_SELF_LOOPS_CHECK,),
)
_CROSS_PAPER_EDGES = Asset(
    "cross_paper_edges",
    "Citations between papers, each resolved to a paper or, with a locator, to a statement.",
    (_NO_SELF_LOOPS_CHECK,),
)
_EDGE_QUALITY = Asset(
    "edge_quality",
    "The precision and recall of each extractor of dependencies in papers, against blueprints and "
    "by an LLM judge if one is set.",
)

STAGES: tuple[Stage, ...] = (
    Stage(
        (_PAPERS,),
        GROUP,
        _build_papers,
        "3",
        fingerprint=_compute_sources_fingerprint,
        source=PAPER_SOURCES,
        resources=("arxiv",),
    ),
    Stage((_STATEMENTS, _CITATIONS), GROUP, _build_statements, "5", dependencies=("papers",)),
    Stage(
        (_INFORMAL_EDGES,),
        GROUP,
        _build_informal_edges,
        "4",
        dependencies=("statements",),
        fingerprint=_compute_notation_fingerprint,
        resources=("llm",),
    ),
    Stage(
        (_CROSS_PAPER_EDGES,),
        GROUP,
        _build_cross_paper_edges,
        "3",
        dependencies=("papers", "statements", "citations"),
    ),
    Stage(
        (_EDGE_QUALITY,),
        GROUP,
        _build_edge_quality,
        "1",
        dependencies=("statements", "informal_edges", "cross_paper_edges"),
        fingerprint=_compute_judge_fingerprint,
        resources=("llm",),
    ),
)
