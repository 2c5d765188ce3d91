"""Load a base model and its tokenizer, and tokenise chats."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.settings.training import Device

logging.disable_progress_bar()


@contextmanager
def _translate_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise EnvironmentSetupError(f"The model {name} could not be loaded: {error}") from error


def load_tokenizer(name: str) -> Any:
    with _translate_load_errors(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise InvalidInputError(
            f"{name} has no chat template. Set training.base_model to a chat model."
        )
    return tokenizer


def select_dtype(device: Device) -> torch.dtype:
    # A CPU without these instructions emulates bfloat16, many times slower than float32.
    has_bfloat16 = device == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if has_bfloat16 else torch.float32


def load_model(name: str, device: Device) -> Any:
    dtype = select_dtype(device)
    with _translate_load_errors(name):
        # On a GPU, `use_kernels` would download unpinned native code from the hub.
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, trust_remote_code=False, use_kernels=False
        )
    return model.to(device)


def tokenize_prompt(tokenizer: Any, messages: list[dict[str, str]]) -> list[int]:
    """Return the token ids of `messages` up to the reply, for both training and generation."""
    text = tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    return list(tokenizer.encode(text, add_special_tokens=False, verbose=False))


def tokenize_reply(tokenizer: Any, reply: str) -> list[int]:
    tokens = tokenizer.encode(reply, add_special_tokens=False, verbose=False)
    return [*tokens, tokenizer.eos_token_id]
