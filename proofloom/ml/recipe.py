"""Training recipes: the `[training]` settings, with unset values filled from named defaults."""

from typing import get_args

from pydantic import BaseModel, ConfigDict

from proofloom.core.errors import InvalidInputError
from proofloom.core.settings_section import Profile
from proofloom.ml.base_model import resolve_model_name
from proofloom.ml.device import require_device
from proofloom.ml.formats import ChatFormat
from proofloom.settings import Settings
from proofloom.settings.training import (
    Device,
    ExampleKind,
    FormatName,
    RecipeName,
    TrainingSettings,
)

RECIPES: dict[RecipeName, dict[str, object]] = {
    "cpu": {
        "base_model": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "device": "cpu",
        "format": "brief",
        "explanations": False,
        "max_steps": 100,
        "batch_size": 4,
        "learning_rate": 1e-3,
        "lora_rank": 16,
        "lora_dropout": 0.0,
        "lora_layers": 15,
        "max_tokens": 512,
        "val_examples": 32,
        "val_every": 50,
        "test_examples": 300,
    },
    "gpu": {
        "base_model": "Qwen/Qwen3-4B-Instruct-2507",
        "device": "cuda",
        "format": "whole",
        "explanations": True,
        "max_steps": 15_000,
        "batch_size": 8,
        "learning_rate": 1e-4,
        "lora_rank": 32,
        "lora_dropout": 0.1,
        "max_tokens": 2048,
        "val_examples": 1000,
        "val_every": 250,
        "test_examples": 2000,
    },
}
RECIPES["gpu-fast"] = RECIPES["gpu"] | {
    "format": "edit",
    "explanations": False,
    "max_steps": 4000,
    "batch_size": 16,
    "learning_rate": 2e-4,
    "lora_dropout": 0.0,
}


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int
    base_model: str
    device: Device
    gpus: int = 1
    format: FormatName
    lemmas: int = 0
    explanations: bool
    kinds: tuple[ExampleKind, ...] = get_args(ExampleKind)
    real_share: float = 0.1
    max_steps: int
    max_epochs: float
    batch_size: int
    learning_rate: float
    lora_rank: int
    lora_dropout: float
    lora_layers: int | None = None
    max_tokens: int
    val_examples: int
    val_every: int
    patience: int
    test_examples: int
    max_prompt_tokens: int
    max_reply_tokens: int | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> "Recipe":
        return cls.from_section(settings.training, settings.profile, settings.seed)

    @classmethod
    def from_section(cls, training: TrainingSettings, profile: Profile, seed: int) -> "Recipe":
        overrides = training.model_dump(exclude_none=True, exclude={"recipe"})
        values = RECIPES[training.recipe or profile] | overrides | {"seed": seed}
        values["base_model"] = resolve_model_name(str(values["base_model"]))
        return cls.model_validate(values | ({"lemmas": 0} if values["format"] == "whole" else {}))

    def check_hardware(self) -> None:
        """Raise an error if this machine cannot train the recipe."""
        if self.batch_size % self.gpus:
            raise InvalidInputError(
                f"training.batch_size={self.batch_size} is not divisible by "
                f"training.gpus={self.gpus}"
            )
        require_device(self.device, self.gpus)

    @property
    def chat(self) -> ChatFormat:
        return ChatFormat(self.format, self.explanations)
