"""Batching by token count for sentence-transformers models."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from proofloom.search.embedding.config import Role

#: The maximum number of tokens per batch, including padding.
GPU_BATCH_TOKENS = 16_384
CPU_BATCH_TOKENS = 2048
#: A batch ends where a text has less than this share of the tokens of its first.
MIN_LENGTH_RATIO = 0.8


def split_by_length(lengths: Sequence[int], token_budget: int) -> Iterator[list[int]]:
    """Yield batches of indices into `lengths`, longest first, with little padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            width = lengths[batch[0]]
            padded_count = width * (len(batch) + 1)
            # Padding a small batch costs less than another forward pass.
            is_wasteful = lengths[index] < MIN_LENGTH_RATIO * width
            if padded_count > (token_budget // 8 if is_wasteful else token_budget):
                yield batch
                batch = []
        batch.append(index)
    if batch:
        yield batch


def encode_by_token_count(
    model: Any, texts: Sequence[str], role: Role = "document", prompt: str | None = None
) -> NDArray[np.float32]:
    """Return the vectors of `texts`. With no `prompt`, the model uses its own for `role`."""
    batches = [list(range(len(texts)))]
    # A static embedding model has a bare tokenizer, and pads nothing.
    if len(texts) > 1 and callable(model.tokenizer):
        prompted = [(prompt or "") + text for text in texts]
        encoded = model.tokenizer(prompted, truncation=True, max_length=model.max_seq_length)
        token_budget = GPU_BATCH_TOKENS if model.device.type == "cuda" else CPU_BATCH_TOKENS
        batches = list(split_by_length(list(map(len, encoded["input_ids"])), token_budget))
    encode = model.encode_query if role == "query" else model.encode_document
    # Vectors stay on the device, so that the next batch is tokenised while this one is computed.
    vectors = [
        encode(
            [texts[index] for index in batch],
            prompt=prompt,
            batch_size=len(batch),
            convert_to_tensor=True,
            show_progress_bar=False,
        )
        for batch in batches
    ]
    ordered: NDArray[np.float32] = torch.cat(vectors).float().cpu().numpy()
    return ordered[np.argsort(np.concatenate(batches))]
