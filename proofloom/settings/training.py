"""The `[training]` and `[evaluation]` settings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from proofloom.core.settings_section import SettingsSection

ExampleKind = Literal["theorem", "tactic", "line", "multi_line", "real"]
FormatName = Literal["brief", "edit", "whole"]
Device = Literal["cpu", "cuda"]
RecipeName = Literal["cpu", "gpu", "gpu-fast"]
MAX_PROMPT_TOKENS = 4096


class TrainingSettings(SettingsSection):
    """Unset values come from the recipe."""

    # Excluded from a dump when unset, because dumps are hashed into the keys of stored runs.
    recipe: RecipeName | None = Field(default=None, exclude_if=lambda name: name is None)
    """`cpu`, `gpu` (APRIL's), or `gpu-fast` (edits, with candidate lemmas). The profile's name by
    default."""
    base_model: Annotated[str, Field(min_length=1)] | None = None
    """A chat model's id or directory.
    SmolLM2-135M-Instruct (cpu), Qwen3-4B-Instruct-2507 (gpu)."""
    device: Device | None = None
    """The recipe's by default. It computes in bfloat16, or in float32 on a CPU without bfloat16."""
    gpus: PositiveInt = 1
    """The GPUs of one machine that share each batch, through accelerate; with `cpu`, processes."""
    format: FormatName | None = None
    """The model writes the whole proof (`whole`; gpu), or only the change, from the whole proof
    (`edit`) or from the lines around the error (`brief`; cpu)."""
    lemmas: Annotated[int, Field(ge=0, le=20)] = 3
    """The maximum number of candidate lemmas in a `brief` or `edit` prompt."""
    explanations: bool | None = None
    """Whether the model explains the error before it repairs it. No (cpu), yes (gpu)."""
    kinds: Annotated[tuple[ExampleKind, ...], Field(min_length=1)] | None = None
    """The kinds of example to train on; all by default. Evaluation always covers every kind."""
    real_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The fraction of training examples that are real breakages, until those are exhausted."""
    max_steps: PositiveInt | None = None
    """The maximum number of optimiser steps. 100 (cpu), 15,000 (gpu)."""
    max_epochs: PositiveFloat = 3
    """The maximum number of epochs, which shortens the run on a small corpus."""
    batch_size: PositiveInt | None = None
    """Examples in one optimiser step. 4 (cpu), 8 (gpu)."""
    learning_rate: PositiveFloat | None = None
    """The peak of the cosine schedule. 1e-3 (cpu), 1e-4 (gpu)."""
    lora_rank: PositiveInt | None = None
    """The adapter's rank; alpha is twice this. 16 (cpu), 32 (gpu)."""
    lora_dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Dropout before the adapter. 0 (cpu), 0.1 (gpu)."""
    lora_layers: PositiveInt | None = None
    """Adapt only this many of the top layers, which makes a step cheaper. 15 (cpu), all (gpu)."""
    max_tokens: PositiveInt | None = None
    """A longer example, prompt and reply together, is not trained on. 512 (cpu), 2,048 (gpu)."""
    val_examples: NonNegativeInt | None = None
    """The maximum number of validation examples. 32 (cpu), 1,000 (gpu)."""
    val_every: PositiveInt | None = None
    """Steps between validations, and between resumable checkpoints. 50 (cpu), 250 (gpu)."""
    patience: PositiveInt = 5
    """Early stopping: the number of consecutive validations without a new lowest loss."""
    test_examples: PositiveInt | None = None
    """The maximum number of held-out mutants to evaluate, and likewise of real breakages and of
    attempts. 300 (cpu), 2,000 (gpu)."""
    max_prompt_tokens: PositiveInt = MAX_PROMPT_TOKENS
    """In evaluation, an example with a longer prompt counts as attempted and not repaired."""
    max_reply_tokens: PositiveInt | None = None
    """A longer reply is truncated, and fails. 64 (`brief`), 128 (`edit`), 2,048 (`whole`); 256
    more with explanations."""

    @field_validator("kinds")
    @classmethod
    def _normalize_kinds(
        cls, kinds: tuple[ExampleKind, ...] | None
    ) -> tuple[ExampleKind, ...] | None:
        # The order of `kinds` must not affect the key of the training run.
        return kinds and tuple(sorted(set(kinds)))


class EvaluationSettings(SettingsSection):
    """Changing these settings does not trigger retraining."""

    models: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """litellm models to score on the same held-out examples. If the run's model explains, each
    also repairs from those explanations. `llm.model_options` gives their servers and prices."""
    max_reply_tokens: PositiveInt = 4096
    """The token limit of such a model's reply, including reasoning. A longer reply fails."""
    # Excluded from a dump at its default, because dumps are hashed into stored fingerprints.
    engine: Literal["builtin", "vllm"] = Field(
        default="builtin", exclude_if=lambda name: name == "builtin"
    )
    """The generation engine of the asset `evaluations`. `vllm` needs a GPU and the extra `vllm`."""
