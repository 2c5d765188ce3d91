"""Declarations of the search and bridge stages. Their bodies are imported when they run."""

from functools import partial
from typing import TYPE_CHECKING

from proofloom.core.hashing import digest_file
from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Check, Stage
from proofloom.search.calibration.parameters import REFERENCE_CALIBRATION, is_reference_embedder
from proofloom.search.embedding.config import EmbeddingConfig, get_embedding_config
from proofloom.search.row import Formality

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext

#: Increment when a change to the glossary or to `search/text` alters a tagline or an embedded text.
#: If it alters only index terms, increment the versions of the index stages instead.
VOCABULARY_VERSION = "2"
#: Increment when a cached reply gives another tagline or verdict. Rows without an LLM stay fresh.
REPLY_PARSER_VERSION = "2"

UNIQUE_TAGLINE_CHECK = Check(
    "one_tagline_each",
    "No id has an empty tagline, or two.",
    "SELECT id FROM taglines GROUP BY id HAVING count(*) > 1 OR min(length(tagline)) = 0",
)
UNIT_NORM_CHECK = Check(
    "unit_vectors",
    "Every vector has length 1.",
    "SELECT id FROM embeddings WHERE abs(list_dot_product(vector, vector) - 1) > 0.001",
)


def _build_taglines(context: "StageContext", formality: Formality) -> None:
    from proofloom.pipeline.stages.bodies.search import build_taglines

    build_taglines(context, formality)


def _build_embeddings(context: "StageContext", formality: Formality) -> None:
    from proofloom.pipeline.stages.bodies.search import build_embeddings

    build_embeddings(context, formality)


def _build_index_shard(context: "StageContext", formality: Formality) -> None:
    from proofloom.pipeline.stages.bodies.search import build_index_shard

    build_index_shard(context, formality)


def _calibrate_search(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.search import calibrate_search

    calibrate_search(context)


def _build_search_index(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.search import build_search_index

    build_search_index(context)


def _evaluate_search(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.search import evaluate_search

    evaluate_search(context)


def _build_bridge(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.bridge import build_bridge

    build_bridge(context)


def _evaluate_bridge(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.bridge import evaluate_bridge

    evaluate_bridge(context)


def _link_similar_statements(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.bridge import link_similar_statements

    link_similar_statements(context)


def _get_config(home: Home) -> EmbeddingConfig:
    return get_embedding_config(home.settings, home.storage)


def get_tagline_settings(home: Home, partition: str) -> object:
    if not (model := home.settings.llm.get_model("taglines")):
        return VOCABULARY_VERSION
    from proofloom.search.prompts import TAGLINE

    return VOCABULARY_VERSION, model, TAGLINE.version, REPLY_PARSER_VERSION


def get_embedding_settings(home: Home, partition: str) -> object:
    representations = sorted(home.settings.search.representations)
    return representations and (VOCABULARY_VERSION, representations, _get_config(home).fingerprint)


def _get_index_settings(home: Home, partition: str) -> object:
    return VOCABULARY_VERSION, home.settings.search.index_dimensions


def _get_tier_settings(home: Home, partition: str) -> object:
    # A month has no vector index, so its version does not cover `index_dimensions`.
    return _get_config(home).fingerprint, home.settings.search.index_dimensions


def _get_calibration_settings(home: Home, partition: str) -> object:
    return (
        VOCABULARY_VERSION,
        sorted(home.settings.search.representations),
        _get_config(home).fingerprint,
    )


def _get_fixed_threshold(home: Home) -> float | None:
    """Return the bridge threshold, or None if fitted: the version of `search_index` covers that."""
    configured = home.settings.search.bridge_floor
    is_shipped = configured is None and is_reference_embedder(_get_config(home))
    return REFERENCE_CALIBRATION.bridge_floor if is_shipped else configured


def _get_bridge_settings(home: Home, partition: str) -> object:
    thresholds = _get_fixed_threshold(home), home.settings.search.bridge_confidence
    if not (model := home.settings.llm.get_model("judge")):
        return thresholds
    from proofloom.search.prompts import JUDGE

    min_confidence = home.settings.search.min_judged_confidence
    return thresholds, min_confidence, model, JUDGE.version, REPLY_PARSER_VERSION


def _digest_benchmarks(home: Home, partition: str) -> object:
    files = (home.directory / file.expanduser() for file in home.settings.search.benchmarks)
    return [(file.name, file.is_file() and digest_file(file)) for file in files]


def _define_tagline_stage(formality: Formality, noun: str, dependencies: tuple[str, ...]) -> Stage:
    description = f"A plain-language summary of each {noun}, from an LLM or its own text."
    return Stage(
        (Asset(f"{formality}_taglines", description, (UNIQUE_TAGLINE_CHECK,)),),
        "search",
        partial(_build_taglines, formality=formality),
        version="1",
        dependencies=dependencies,
        fingerprint=get_tagline_settings,
        resources=("llm",),
    )


def _define_embedding_stage(formality: Formality, description: str, source: str) -> Stage:
    return Stage(
        (Asset(f"{formality}_embeddings", description, (UNIT_NORM_CHECK,)),),
        "search",
        partial(_build_embeddings, formality=formality),
        version="4",
        dependencies=(source, f"{formality}_taglines"),
        fingerprint=get_embedding_settings,
        resources=("embedder",),
    )


def _define_index_stage(name: str, scope: str, formality: Formality, source: str) -> Stage:
    return Stage(
        (Asset(name, f"The search index of {scope}: vectors, terms and dependencies."),),
        "search",
        partial(_build_index_shard, formality=formality),
        version="4" if formality == "formal" else "7",
        dependencies=(
            *([] if formality == "formal" else ["papers"]),
            source,
            f"{formality}_edges",
            f"{formality}_taglines",
            f"{formality}_embeddings",
        ),
        fingerprint=_get_index_settings,
    )


STAGES: tuple[Stage, ...] = (
    _define_tagline_stage("formal", "declaration", ("declarations", "formal_edges")),
    _define_embedding_stage(
        "formal",
        "Vectors of each declaration's tagline, and of its name and signature.",
        "declarations",
    ),
    _define_index_stage("corpus_index", "a corpus revision", "formal", "declarations"),
    _define_tagline_stage("informal", "statement", ("papers", "statements", "informal_edges")),
    _define_embedding_stage("informal", "A vector of each statement's tagline.", "statements"),
    _define_index_stage("month_index", "a month of papers", "informal", "statements"),
    Stage(
        (
            Asset(
                "search_calibration",
                "The weights of the embedder's cosines in a search, and the bridge threshold, "
                "fitted to the indexed declarations and statements.",
            ),
        ),
        "search",
        _calibrate_search,
        version="1",
        dependencies=(
            "corpus_index",
            "month_index",
            "declarations",
            "formal_edges",
            "formal_taglines",
            "statements",
        ),
        fingerprint=_get_calibration_settings,
        resources=("embedder",),
    ),
    Stage(
        (
            Asset(
                "search_index",
                "The list of corpus and month indexes that a search reads, with their calibration.",
            ),
        ),
        "search",
        _build_search_index,
        version="2",
        dependencies=("corpus_index", "month_index", "search_calibration"),
        fingerprint=_get_tier_settings,
    ),
    Stage(
        (
            Asset(
                "bridge_edges",
                "Links from each Lean declaration to its nearest statement in a paper, and to "
                "those that a blueprint names, judged if an LLM is set.",
            ),
        ),
        "search",
        _build_bridge,
        version="2",
        dependencies=("search_index", "statements", "declarations"),
        fingerprint=_get_bridge_settings,
        resources=("llm",),
    ),
    Stage(
        (
            Asset(
                "bridge_evaluation",
                "Hit@1 and Hit@10 of the links between Lean and papers, on the pairs that "
                "blueprints' authors named.",
            ),
        ),
        "search",
        _evaluate_bridge,
        version="2",
        dependencies=("search_index", "statements", "declarations"),
        fingerprint=lambda home, partition: _get_fixed_threshold(home),
    ),
    Stage(
        (
            Asset(
                "similar_statements",
                "Statements of different papers that are nearly the same.",
            ),
        ),
        "search",
        _link_similar_statements,
        version="2",
        dependencies=("search_index",),
        fingerprint=lambda home, partition: home.settings.search.similar_floor,
    ),
    Stage(
        (
            Asset(
                "search_evaluation",
                "Recall@10 and nDCG@10 of search on `search.benchmarks`, by kind and style, "
                "with each component switched off in turn.",
            ),
        ),
        "search",
        _evaluate_search,
        version="3",
        dependencies=("search_index",),
        fingerprint=_digest_benchmarks,
        resources=("embedder",),
    ),
)
