"""A model's price, from litellm's list and from the settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from proofloom.core.errors import EnvironmentSetupError
from proofloom.settings.llm import ModelOptions, format_options_table

#: Providers add system text to a prompt, such as the tool definition that carries a JSON Schema.
PROMPT_OVERHEAD_TOKENS = 1024

_LONG_CONTEXT = r"(_above_\d+k_tokens)?"
_INPUT_RATE = re.compile(f"(input_cost_per_token|cache_creation_input_token_cost){_LONG_CONTEXT}")
_OUTPUT_RATE = re.compile(f"output_cost_per_(reasoning_)?token{_LONG_CONTEXT}")
_REGIONAL_MULTIPLIER = re.compile(r"regional_\w*uplift_multiplier\w*")


@dataclass(frozen=True)
class Price:
    """US dollars for one input token, one output token and one request."""

    input_token: float = 0
    output_token: float = 0
    request: float = 0

    def compute_cost(self, input_tokens: int, output_tokens: int) -> float:
        return self.request + self.input_token * input_tokens + self.output_token * output_tokens


def resolve_prices(
    model: str, entry: Mapping[str, Any], options: ModelOptions, *, is_self_hosted: bool
) -> tuple[Price, Price]:
    """Return the base price of `model`, and the highest price that any of its tiers has.

    `entry` is the model's entry in litellm's list, or empty. `options.price_per_million` never
    lowers a listed price. Raise `EnvironmentSetupError` if a hosted model's price is unknown.
    """
    tiers = [entry, *entry.get("tiered_pricing", ()), *entry.get("scheduled_pricing", ())]
    base_tier = next((tier for tier in tiers if tier.get("output_cost_per_token")), {})
    # The list has 0 for free models, but also for routers and for prices that it does not know.
    if not base_tier and not is_self_hosted:
        _require_configured_price(model, entry, options)
    input_rate, output_rate = (rate / 1e6 for rate in options.price_per_million or (0, 0))
    request_fee = _get_request_fee(model, entry)
    base_price = Price(
        max(input_rate, base_tier.get("input_cost_per_token", 0)),
        max(output_rate, base_tier.get("output_cost_per_token", 0)),
        request_fee,
    )
    multiplier = max(1, _find_max_value(tiers, _REGIONAL_MULTIPLIER))
    max_input_rate = multiplier * _find_max_value(tiers, _INPUT_RATE)
    max_price = Price(
        max(input_rate, max_input_rate),
        max(output_rate, multiplier * _find_max_value(tiers, _OUTPUT_RATE)),
        request_fee + max_input_rate * PROMPT_OVERHEAD_TOKENS,
    )
    return base_price, max_price


def _require_configured_price(model: str, entry: Mapping[str, Any], options: ModelOptions) -> None:
    if options.price_per_million is None:
        raise EnvironmentSetupError(
            f"litellm has no price for {model}, so llm.spending_cap cannot be enforced. Set "
            f"price_per_million = [INPUT, OUTPUT] under {format_options_table(model)}."
        )
    is_listed_as_free = entry.get("input_cost_per_token") == entry.get("output_cost_per_token") == 0
    if not (options.price_per_million[1] or options.api_base or is_listed_as_free):
        raise EnvironmentSetupError(
            f"price_per_million is {list(options.price_per_million)} for the hosted model {model}, "
            "so llm.spending_cap cannot be enforced. Set its price, or the api_base of a "
            f"free server, under {format_options_table(model)}."
        )


def _get_request_fee(model: str, entry: Mapping[str, Any]) -> float:
    fee: float = entry.get("input_cost_per_request", 0)
    # Other models list a search fee too, but search only when a request asks them to.
    if entry.get("litellm_provider") == "perplexity" or "search" in model:
        fee += max(entry.get("search_context_cost_per_query", {}).values(), default=0)
    return fee


def _find_max_value(tiers: list[Mapping[str, Any]], key_pattern: re.Pattern[str]) -> float:
    values = (value for tier in tiers for key, value in tier.items() if key_pattern.fullmatch(key))
    return max(filter(None, values), default=0)
