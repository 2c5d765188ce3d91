"""Selects the API key of a model's server, and removes keys from error messages."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from proofloom.settings.llm import ModelOptions

#: litellm's OpenAI client requires a key, which self-hosted servers rarely check.
PLACEHOLDER_KEY = "none"
#: A shorter value is a placeholder or a number, and replacing it would garble a message.
MIN_SECRET_LENGTH = 8
#: `get_llm_provider` returns no key for these: their clients find one later, and never OpenAI's.
_OWN_CLIENT_PROVIDERS = {"azure_ai", "cometapi", "together_ai"}
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


def is_loopback(api_base: str | None) -> bool:
    return urlsplit(api_base or "").hostname in ("localhost", "127.0.0.1", "::1")


def select_api_key(litellm: Any, model: str, options: ModelOptions) -> str | None:
    """Return the key for the server of `model`, or None if `litellm` may choose it.

    litellm sends OpenAI's key to any compatible server for which it finds no other.
    """
    if options.api_key_variable:
        return os.environ.get(options.api_key_variable, "").strip()
    _, provider, provider_key, api_base = litellm.get_llm_provider(model, api_base=options.api_base)
    is_openai_provider = provider.endswith("openai")
    is_compatible = provider in set(litellm.openai_compatible_providers) - _OWN_CLIENT_PROVIDERS
    if provider_key or not (is_openai_provider or is_compatible):
        return None
    if is_loopback(api_base):
        return None if os.environ.get("OPENAI_API_KEY") else PLACEHOLDER_KEY
    host = urlsplit(api_base or "").hostname
    is_openai = host.endswith(".openai.com") if host else is_openai_provider
    return None if is_openai else PLACEHOLDER_KEY


def redact_secrets(message: str, options: ModelOptions) -> str:
    """Return `message` without the environment's keys, or the password of `options.api_base`."""
    secrets = [
        value.strip()
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name) or name == options.api_key_variable
    ]
    secrets.append(urlsplit(options.api_base or "").password or "")
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            message = message.replace(secret, "[redacted]")
    return message
