"""The stage that measures the effect of retrieval on formalisation."""

from typing import TYPE_CHECKING

from proofloom.core.hashing import digest_file
from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Stage

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _evaluate_formalization(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.formalize import evaluate_formalization

    evaluate_formalization(context)


def _get_fingerprint(home: Home, partition: str) -> object:
    settings = home.settings
    if not (model := settings.llm.get_model("formalize")):
        return None
    from proofloom.search.formalize.prompts import DRAFT, JUDGE, RETRY

    files = (home.directory / file.expanduser() for file in settings.formalize.benchmarks)
    return (
        [model, settings.llm.get_model("judge"), settings.seed],
        [prompt.version for prompt in (DRAFT, RETRY, JUDGE)],
        settings.formalize.model_dump(mode="json"),
        [file.is_file() and digest_file(file) for file in files],
    )


_FORMALIZATIONS = Asset(
    "formalizations",
    "How often an LLM's Lean statements type-check and are faithful, and at how many tokens, with "
    "retrieval and without. Empty with no LLM.",
)

STAGES: tuple[Stage, ...] = (
    Stage(
        (_FORMALIZATIONS,),
        "search",
        _evaluate_formalization,
        version="2",
        dependencies=("search_index", "statements"),
        fingerprint=_get_fingerprint,
        resources=("llm", "lean", "embedder"),
    ),
)
