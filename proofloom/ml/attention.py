"""Causal attention over sequences that are concatenated in one row, with no padding.

Training and generation both use it, as a transformers attention implementation.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface

IMPLEMENTATION = "proofloom_packed"
#: Architectures in which tokens interact only through plain causal or sliding-window attention.
#: A recurrent state or a convolution would carry one sequence into the next.
PACKABLE_MODEL_TYPES = (
    "gemma3_text",
    "granite",
    "llama",
    "mistral",
    "olmo2",
    "qwen2",
    "qwen3",
    "smollm3",
)


class SequenceLayout(NamedTuple):
    """Where each sequence's queries and keys are. Offsets have one more entry than sequences.

    Tensors on a GPU select FlashAttention. Tensors on the CPU select one call per sequence.
    """

    query_offsets: torch.Tensor
    max_query_length: int
    key_offsets: torch.Tensor
    max_key_length: int
    key_lengths: torch.Tensor | None = None
    """With a cache, in which a sequence may end before the next offset."""


class KeyValueCache(NamedTuple):
    states: torch.Tensor
    """Indexed by layer, key or value, token, head and dimension."""
    write_indices: torch.Tensor
    """The token index in `states` of each token of this forward pass."""


def enable_packed_attention(model: Any) -> bool:
    """Switch `model` to `compute_attention` if it supports that, and return whether it does.

    Every forward pass then needs a `layout`.
    """
    config = model.config
    supported = (
        config.model_type in PACKABLE_MODEL_TYPES
        # These rescale every position by the longest sequence in the forward pass.
        and config.rope_parameters.get("rope_type") not in ("dynamic", "longrope")
        and not config.attention_dropout
    )
    if supported:
        model.set_attn_implementation(IMPLEMENTATION)
    return bool(supported)


def compute_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    layout: SequenceLayout,
    scaling: float,
    sliding_window: int | None = None,
    key_value_cache: KeyValueCache | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    """Attend within each sequence of `layout`, whose queries are its last tokens."""
    query, key, value = (states.squeeze(0).transpose(0, 1) for states in (query, key, value))
    if key_value_cache is not None:
        keys, values = key_value_cache.states[module.layer_idx]
        key = keys.index_copy_(0, key_value_cache.write_indices, key)
        value = values.index_copy_(0, key_value_cache.write_indices, value)
    attend = _attend_with_flash if layout.query_offsets.is_cuda else _attend_sequentially
    return attend(query, key, value, layout, scaling, sliding_window).unsqueeze(0), None


def _attend_with_flash(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layout: SequenceLayout,
    scale: float,
    window: int | None,
) -> torch.Tensor:
    # `torch.nn.attention.varlen` wraps this operator, but in torch 2.11 it passes on neither
    # grouped heads nor `seqused_k`.
    return torch.ops.aten._flash_attention_forward(
        # Autocast does not cover the operator, and a norm may have returned float32.
        query.to(value.dtype),
        key.to(value.dtype),
        value,
        layout.query_offsets,
        layout.key_offsets,
        layout.max_query_length,
        layout.max_key_length,
        dropout_p=0.0,
        is_causal=True,
        return_debug_mask=False,
        scale=scale,
        window_size_left=window - 1 if window else None,
        window_size_right=0 if window else None,
        seqused_k=layout.key_lengths,
    )[0]


def _attend_sequentially(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    layout: SequenceLayout,
    scale: float,
    window: int | None,
) -> torch.Tensor:
    query, key, value = (states.transpose(0, 1).unsqueeze(0) for states in (query, key, value))
    key_lengths = layout.key_offsets.diff() if layout.key_lengths is None else layout.key_lengths
    outputs = []
    for (start, end), key_start, key_length in zip(
        pairwise(layout.query_offsets.tolist()),
        layout.key_offsets[:-1].tolist(),
        key_lengths.tolist(),
        strict=True,
    ):
        cached_count, mask = key_length - (end - start), None
        if window or (cached_count and end - start > 1):
            mask = torch.ones(end - start, key_length, dtype=torch.bool, device=query.device)
            mask = mask.tril(cached_count)
            mask = mask.triu(cached_count - window + 1) if window else mask
        outputs.append(
            torch.nn.functional.scaled_dot_product_attention(
                query[:, :, start:end],
                key.narrow(2, key_start, key_length),
                value.narrow(2, key_start, key_length),
                attn_mask=mask,
                is_causal=mask is None and not cached_count,
                scale=scale,
                enable_gqa=True,
            )
        )
    return torch.cat(outputs, dim=2).squeeze(0).transpose(0, 1)


AttentionInterface.register(IMPLEMENTATION, compute_attention)
