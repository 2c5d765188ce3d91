"""The `[llm]` settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from proofloom.core.errors import InvalidInputError
from proofloom.core.settings_section import SettingsSection

Purpose = Literal[
    "mutants", "annotations", "taglines", "notation", "judge", "query", "repair", "formalize"
]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ModelOptions(SettingsSection):
    """The settings that apply to one model only."""

    api_base: str | None = None
    api_key_variable: str | None = None
    price_per_million: tuple[Dollars, Dollars] | None = None
    reasoning_tokens: NonNegativeInt | None = None


class LLMSettings(SettingsSection):
    model: str | None = None
    """A litellm model name. With none, every stage uses its model-free method."""
    models: dict[Purpose, str] = Field(default_factory=dict)
    """Overrides `model` for one purpose: `mutants`, `annotations`, `taglines`, `notation`, `judge`,
    `query`, `repair` or `formalize`. An empty name disables the LLM for that purpose.
    """
    api_base: str | None = None
    """The URL of the OpenAI-compatible server of `model`, and of no other model."""
    spending_cap: NonNegativeFloat = 5.0
    """The limit on this home's total LLM spending, in US dollars."""
    price_per_million: tuple[Dollars, Dollars] | None = None
    """US dollars for a million input and output tokens of `model`, and of no other model. A higher
    price in litellm's list takes precedence. An unlisted model on loopback is free by default."""
    model_options: dict[str, ModelOptions] = Field(default_factory=dict)
    """`api_base`, `api_key_variable`, `price_per_million` and `reasoning_tokens`, by model name."""
    reasoning_tokens: NonNegativeInt = 8192
    """Tokens added to each stage's reply limit for a model that reasons."""
    concurrency: PositiveInt = 8
    """The maximum number of concurrent requests per run."""
    requests_per_minute: PositiveInt = 500
    """The rate limit of each run."""
    timeout: PositiveFloat = 120.0
    """Seconds to wait for one reply."""
    retries: NonNegativeInt = 4
    """The maximum number of retries after a rate limit, a timeout or a server error."""

    def get_model(self, purpose: Purpose) -> str | None:
        return self.models.get(purpose, self.model) or None

    def get_options(self, model: str) -> ModelOptions:
        """Return the entry of `model` in `model_options`.

        For the primary model, the top-level `api_base` and `price_per_million` override it.
        """
        options = self.model_options.get(model, ModelOptions())
        top_level = self.model_dump(include={"api_base", "price_per_million"}, exclude_none=True)
        primary_model = self._get_primary_model()
        if top_level and primary_model is None and not options.api_base:
            # Ignoring `api_base` would send prompts that are meant for that server to a provider.
            raise InvalidInputError(
                f"llm.{next(iter(top_level))} applies to llm.model, which is not set. Move it to "
                f"{format_options_table(model)}, or to the table of the model that it is for."
            )
        return options.model_copy(update=top_level) if model == primary_model else options

    def override_model(self, model: str | None, api_base: str | None) -> Self:
        """Return a copy of these settings with another `model` or `api_base`.

        Neither inherits the previous price or key, and a new model does not inherit the server.
        """
        primary_model = self._get_primary_model()
        model_options = dict(self.model_options)
        if primary_model:
            model_options[primary_model] = self.get_options(primary_model)
        if not (target_model := model or primary_model):
            return self.model_copy(update={"api_base": api_base}) if api_base else self
        options = model_options.get(target_model, ModelOptions())
        if api_base and api_base != options.api_base:
            new_server = {"api_base": api_base, "api_key_variable": None, "price_per_million": None}
            model_options[target_model] = options.model_copy(update=new_server)
        updates = {"model": model or self.model, "model_options": model_options}
        if primary_model or api_base:
            updates |= dict.fromkeys(("api_base", "price_per_million"))
        return self.model_copy(update=updates)

    def _get_primary_model(self) -> str | None:
        """Return `model`, or if it is unset, the only model in `models`."""
        names = set(filter(None, self.models.values()))
        return self.model or (names.pop() if len(names) == 1 else None)


def format_options_table(model: str) -> str:
    """Return the TOML header of the options of `model`, for error messages."""
    return f'[llm.model_options."{model}"]'
