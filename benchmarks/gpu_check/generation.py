"""Compare Proofloom's decoder with transformers' `generate` and its continuous batching.

Random weights would repeat one token, which inflates the draft acceptance rate. The output layer
is therefore set so that token `n` predicts `n - 1`, down to the EOS token 0, while every layer
still runs. A prompt's last token determines its reply, part of which the prompt contains.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from peft import get_peft_model
from transformers import GenerationConfig

from benchmarks.gpu_check.workload import (
    QWEN3_4B,
    Metrics,
    Workload,
    create_tokenizer,
    sample_lengths,
)
from benchmarks.stock_recipe import create_lora_config
from proofloom.ml.generation import TransformersEngine
from proofloom.ml.replies import StopRule

MAX_REPLY_TOKENS = 2304
#: The fraction of a reply that is absent from its prompt, like the explanation in APRIL's format.
NOVEL_FRACTION = 0.4
STOCK_BATCH_SIZE = 64


def create_countdown_model(workload: Workload) -> Any:
    """Return a model that predicts `n - 1` after `n`, with an unmerged adapter as in evaluation."""
    model = workload.create_model(QWEN3_4B, tie_word_embeddings=False, eos_token_id=0)
    with torch.no_grad():
        embeddings = model.get_input_embeddings().weight
        model.get_output_embeddings().weight.copy_(embeddings.roll(-1, 0))
        embeddings.mul_(2**12)
    lora = create_lora_config(dropout=0.0)
    return get_peft_model(model, lora, autocast_adapter_dtype=False).get_base_model().eval()


def create_prompts(
    workload: Workload, vocabulary_size: int, novel_fraction: float
) -> list[list[int]]:
    """Return prompts of random tokens, each with a suffix of its reply in which one token differs.

    The suffix omits the first `novel_fraction` of the reply.
    """
    random, prompts = np.random.default_rng(0), []
    for length in sample_lengths(workload.prompt_count, workload.median_length, 2048):
        reply_length = 2 * length // 5
        prompt = random.integers(vocabulary_size // 2, vocabulary_size, length - reply_length)
        if copied_count := int(reply_length * (1 - novel_fraction)):
            copied_ids = np.arange(copied_count, 0, -1)
            copied_ids[random.integers(copied_count)] = vocabulary_size - 1
            prompt[:copied_count] = copied_ids
        prompts.append([*prompt[:-1].tolist(), reply_length])
    return prompts


def generate_with_proofloom(model: Any, tokenizer: Any, prompts: list[list[int]]) -> list[str]:
    stop_rule = StopRule(tokenizer, {0}, MAX_REPLY_TOKENS, lambda key, text: False)
    replies = dict(TransformersEngine(model).generate(dict(enumerate(prompts)), stop_rule))
    return [replies[index].text for index in range(len(prompts))]


def generate_with_static_batching(
    model: Any, tokenizer: Any, prompts: list[list[int]]
) -> list[str]:
    """Run `model.generate` on batches sorted by prompt length, and so by reply length too."""
    order, replies = sorted(range(len(prompts)), key=lambda index: len(prompts[index])), {}
    for start in range(0, len(order), STOCK_BATCH_SIZE):
        indices = order[start : start + STOCK_BATCH_SIZE]
        rows = {"input_ids": [prompts[index] for index in indices]}
        inputs = tokenizer.pad(rows, padding_side="left", return_tensors="pt").to(model.device)
        outputs = model.generate(**inputs, generation_config=_create_generation_config())
        texts = tokenizer.batch_decode(
            outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        replies.update(zip(indices, texts, strict=True))
    return [replies[index] for index in range(len(prompts))]


def generate_with_continuous_batching(
    model: Any, tokenizer: Any, prompts: list[list[int]]
) -> list[str]:
    outputs = model.generate_batch(prompts, _create_generation_config())
    replies = {tuple(output.prompt_ids): output.generated_tokens for output in outputs.values()}
    return [
        tokenizer.decode(replies[tuple(prompt)], skip_special_tokens=True) for prompt in prompts
    ]


def _create_generation_config() -> Any:
    return GenerationConfig(
        max_new_tokens=MAX_REPLY_TOKENS, do_sample=False, eos_token_id=0, pad_token_id=0
    )


ARMS = {
    "ours": (generate_with_proofloom, NOVEL_FRACTION),
    "ours-nothing-to-copy": (generate_with_proofloom, 1.0),
    "stock": (generate_with_static_batching, NOVEL_FRACTION),
    "continuous-batching": (generate_with_continuous_batching, NOVEL_FRACTION),
}


def compare_speed(workload: Workload) -> Iterator[Metrics]:
    for arm, (generate, novel_fraction) in workload.select_arms(ARMS).items():
        model = create_countdown_model(workload)
        tokenizer = create_tokenizer(model.config.vocab_size)
        prompts = create_prompts(workload, model.config.vocab_size, novel_fraction)
        model(torch.tensor(prompts[:1], device=model.device))
        start_time = workload.read_clock()
        replies = generate(model, tokenizer, prompts)
        seconds = workload.read_clock() - start_time
        expected = [" ".join(map(str, range(prompt[-1] - 1, 0, -1))) for prompt in prompts]
        del model
        yield {
            "arm": arm,
            "prompts": len(prompts),
            "correct_replies": sum(map(str.__eq__, replies, expected)),
            "seconds": round(seconds, 1),
            "reply_tokens_per_second": round(sum(prompt[-1] for prompt in prompts) / seconds),
            **workload.describe_device(),
        }
