"""The stage that trains the premise retriever."""

from typing import TYPE_CHECKING

from proofloom.pipeline.stage import Asset, Stage

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _build_premise_retriever(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.premises import build_premise_retriever

    build_premise_retriever(context)


_PREMISE_RETRIEVER = Asset(
    "premise_retriever",
    "A model that ranks the theorems in scope for a goal, trained on the theorems that each proof "
    "of the Lean corpora names.",
)

STAGES: tuple[Stage, ...] = (
    Stage(
        (_PREMISE_RETRIEVER,),
        "search",
        _build_premise_retriever,
        version="2",
        dependencies=("declarations", "formal_edges"),
    ),
)
