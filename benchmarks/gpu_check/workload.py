"""Model shapes, random models and inputs, timing and memory measurement for all parts."""

import gc
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from proofloom.ml.memory import get_free_bytes
from proofloom.ml.models import select_dtype
from proofloom.settings.training import Device

QWEN3_4B = {
    "model_type": "qwen3",
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151_936,
    "tie_word_embeddings": True,
}
QWEN3_8B = QWEN3_4B | {
    "hidden_size": 4096,
    "intermediate_size": 12_288,
    "tie_word_embeddings": False,
}
Metrics = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    device: Device
    config: dict[str, Any] | None = None
    arms: list[str] | None = None
    step_count: int = 40
    median_length: int = 500
    prompt_count: int = 256
    text_count: int = 4096

    def select_arms(self, arms: Mapping[str, Any]) -> dict[str, Any]:
        return {name: arm for name, arm in arms.items() if not self.arms or name in self.arms}

    def create_model(self, default_config: dict[str, Any], **overrides: Any) -> Any:
        """Return a model with seeded random weights, and reset the peak memory statistic."""
        gc.collect()
        if self.device == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        torch.manual_seed(0)
        config = AutoConfig.for_model(**(self.config or default_config) | overrides)
        with torch.device(self.device):
            return AutoModelForCausalLM.from_config(config, dtype=select_dtype(self.device)).eval()

    def read_clock(self) -> float:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def describe_device(self) -> Metrics:
        if self.device == "cpu":
            return {"device": "cpu"}
        peak_gib = round(torch.cuda.max_memory_allocated() / 2**30, 1)
        return {"device": torch.cuda.get_device_name(), "peak_gib": peak_gib}


def sample_lengths(count: int, median: int, maximum: int, sigma: float = 0.5) -> list[int]:
    """Return `count` seeded log-normal lengths, clipped to the range from 5 to `maximum`."""
    lengths = median * np.random.default_rng(0).lognormal(0, sigma, count)
    return list(map(int, lengths.clip(5, maximum)))


def create_tokenizer(vocabulary_size: int) -> Any:
    """Return a tokenizer in which token `n` is the word `n`, and token 0 is padding and EOS."""
    vocabulary = {"end": 0} | {str(n): n for n in range(1, vocabulary_size)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "end"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="end", pad_token="end")


@contextmanager
def limit_free_memory(free_gib: float | None) -> Iterator[None]:
    """Allocate all free GPU memory except `free_gib`, to emulate a smaller GPU.

    `peak_gib` then includes that allocation, whose size is printed.
    """
    if free_gib is None:
        yield
        return
    reserved = torch.empty(
        get_free_bytes() - int(free_gib * 2**30), dtype=torch.int8, device="cuda"
    )
    print(f'{{"occupied_gib": {reserved.nbytes / 2**30:.1f}}}')
    yield
