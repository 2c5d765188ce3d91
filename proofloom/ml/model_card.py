"""Write a checkpoint's model card, metadata file and loss plot."""

import base64
from pathlib import Path

from pydantic import BaseModel

from proofloom.llm.prompt import PromptTemplate
from proofloom.ml.checkpoints import METADATA_FILE
from proofloom.ml.job import TrainingResult
from proofloom.ml.problem import SAMPLE_PROBLEM
from proofloom.ml.recipe import Recipe

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


class CheckpointMetadata(BaseModel):
    """The provenance of a checkpoint, stored in its adapter directory."""

    checkpoint_id: str
    data_version: str
    revisions: list[str]
    lean_version: str | None
    recipe: Recipe
    base_commit: str | None = None
    """The hub commit of the base model. None for a directory."""
    retriever_version: str | None = None
    """The data version of the premise retriever that supplied candidate lemmas, if one did."""


def write_model_card(adapter: Path, metadata: CheckpointMetadata, result: TrainingResult) -> None:
    card = PromptTemplate(TEMPLATE_DIRECTORY / "card.md.jinja").render(
        record=metadata, trained=result, prompt=metadata.recipe.chat.render_prompt(SAMPLE_PROBLEM)
    )
    (adapter / "README.md").write_text(f"{card}\n", "utf-8")
    (adapter / METADATA_FILE).write_text(metadata.model_dump_json(indent=2), "utf-8")
    (adapter / "loss.svg").write_text(render_loss_plot(result), "utf-8")


def render_loss_plot(result: TrainingResult) -> str:
    curves = {"training": result.train_curve, "validation": result.val_curve}
    max_loss = max((loss for curve in curves.values() for _, loss in curve), default=0) or 1
    return PromptTemplate(TEMPLATE_DIRECTORY / "loss.svg.jinja").render(
        curves=curves, top=max_loss, steps=result.steps
    )


def render_loss_markdown(result: TrainingResult) -> str:
    data = base64.b64encode(render_loss_plot(result).encode()).decode()
    return f"![Loss by step](data:image/svg+xml;base64,{data})"
