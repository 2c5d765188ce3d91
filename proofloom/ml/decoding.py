"""Greedy decoding with continuous batching, no padding, and drafts copied from the prompt.

Each request holds one range of a key-value cache, and a waiting request takes a range as soon as it
is free. A forward pass reads new prompts and checks each running request's draft.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch

from proofloom.ml.attention import KeyValueCache, SequenceLayout
from proofloom.ml.memory import USABLE_FRACTION, get_free_bytes
from proofloom.ml.packing import copy_to_device, create_layout_tensor
from proofloom.ml.prompt_lookup import propose_draft_tokens
from proofloom.ml.replies import Reply, StopRule

#: No further prompt or draft joins a forward pass that has this many tokens.
PASS_TOKENS = {"cpu": 2048, "cuda": 8192}
CPU_CACHE_TOKENS = 16_384


@dataclass
class Request:
    key: int
    token_ids: list[int]
    """The prompt and the reply so far."""
    prompt_length: int
    max_length: int
    cache_start: int = 0
    cache_size: int = 0
    cached_count: int = 0

    def reset_cache(self) -> "Request":
        """Reserve twice the current length and return `self`. Few replies reach `max_length`."""
        self.cached_count, self.cache_size = 0, min(2 * len(self.token_ids), self.max_length)
        return self


def decode_packed(
    model: Any, prompts: Mapping[int, list[int]], stop_rule: StopRule, in_time: Callable[[], bool]
) -> Iterator[tuple[int, Reply]]:
    """Yield each prompt's key with its reply. The model needs `enable_packed_attention`."""
    requests = [
        Request(key, list(prompt), len(prompt), len(prompt) + stop_rule.max_tokens).reset_cache()
        for key, prompt in prompts.items()
    ]
    # In descending size, each request fits the range that any earlier one frees.
    waiting = deque(sorted(requests, key=lambda request: -request.cache_size))
    running: list[Request] = []
    cache = _allocate_cache(model, requests)
    pass_tokens = PASS_TOKENS[model.device.type]
    while (waiting or running) and in_time():
        drafts = _collect_drafts(running, pass_tokens // 2)
        spare_tokens = pass_tokens - len(running) - sum(map(len, drafts.values()))
        batch = _admit_requests(running, waiting, cache.shape[2], spare_tokens)
        predictions = _predict_tokens(model, cache, batch, drafts)
        running = []
        for request in batch:
            checked_count = len(request.token_ids) - request.prompt_length
            _accept_tokens(request, drafts.get(request.key, []), predictions)
            reply_ids = request.token_ids[request.prompt_length :]
            if reply := stop_rule.find_end(request.key, reply_ids, checked_count):
                yield request.key, reply
            elif len(request.token_ids) > request.cache_size:
                waiting.append(request.reset_cache())
            else:
                running.append(request)


def _allocate_cache(model: Any, requests: list[Request]) -> torch.Tensor:
    config = model.config
    head_size = getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads
    layer_count, head_count = config.num_hidden_layers, config.num_key_value_heads
    token_count = CPU_CACHE_TOKENS
    if model.device.type == "cuda":
        logit_bytes = PASS_TOKENS["cuda"] * config.vocab_size * model.dtype.itemsize
        token_bytes = layer_count * 2 * head_count * head_size * model.dtype.itemsize
        token_count = int(USABLE_FRACTION * get_free_bytes() - logit_bytes) // token_bytes
    max_lengths = [request.max_length for request in requests]
    token_count = max([min(token_count, sum(max_lengths)), *max_lengths])
    shape = layer_count, 2, token_count, head_count, head_size
    return torch.empty(shape, dtype=model.dtype, device=model.device)


def _collect_drafts(running: list[Request], token_budget: int) -> dict[int, list[int]]:
    drafts = {}
    for request in running:
        limit = min(request.cache_size - len(request.token_ids), token_budget)
        drafts[request.key] = propose_draft_tokens(request.token_ids)[:limit]
        token_budget -= len(drafts[request.key])
    return drafts


def _admit_requests(
    running: list[Request], waiting: deque[Request], capacity: int, token_budget: int
) -> list[Request]:
    """Return `running` and the first of `waiting` that fit between them, in cache order."""
    batch, start = [], 0
    for successor in (*running, None):
        end = successor.cache_start if successor else capacity
        while waiting and token_budget > 0 and start + waiting[0].cache_size <= end:
            request = waiting.popleft()
            request.cache_start = start
            batch.append(request)
            start += request.cache_size
            token_budget -= len(request.token_ids)
        if successor:
            batch.append(successor)
            start = successor.cache_start + successor.cache_size
    return batch


def _predict_tokens(
    model: Any, cache: torch.Tensor, batch: list[Request], drafts: Mapping[int, list[int]]
) -> Iterator[int]:
    """Return the greedy token after each request's last token, and after each of its draft."""
    token_ids: list[int] = []
    positions: list[int] = []
    write_indices: list[int] = []
    logit_indices: list[int] = []
    query_lengths, key_lengths = [], []
    for request in batch:
        draft_ids = drafts.get(request.key, [])
        start, end = request.cached_count, len(request.token_ids) + len(draft_ids)
        token_ids += request.token_ids[start:] + draft_ids
        positions += range(start, end)
        write_indices += range(request.cache_start + start, request.cache_start + end)
        logit_indices += range(len(token_ids) - len(draft_ids) - 1, len(token_ids))
        query_lengths.append(end - start)
        key_lengths.append(end)
    device = model.device
    layout = SequenceLayout(
        create_layout_tensor([0, *accumulate(query_lengths)], device),
        max(query_lengths),
        create_layout_tensor([*(r.cache_start for r in batch), cache.shape[2]], device),
        max(key_lengths),
        create_layout_tensor(key_lengths, device),
    )
    with torch.inference_mode():
        output = model(
            input_ids=copy_to_device([token_ids], device),
            position_ids=copy_to_device([positions], device),
            logits_to_keep=copy_to_device(logit_indices, device),
            layout=layout,
            key_value_cache=KeyValueCache(cache, copy_to_device(write_indices, device)),
            use_cache=False,
        )
    predicted_ids: list[int] = output.logits[0].argmax(-1).tolist()
    return iter(predicted_ids)


def _accept_tokens(request: Request, draft_ids: list[int], predictions: Iterator[int]) -> None:
    """Consume the request's predictions, and append them up to the first that rejects its draft."""
    predicted_ids = [next(predictions) for _ in range(len(draft_ids) + 1)]
    for predicted_id, draft_id in zip(predicted_ids, [*draft_ids, None], strict=True):
        request.token_ids.append(predicted_id)
        if predicted_id != draft_id:
            break
    request.cached_count = len(request.token_ids) - 1
