"""Padding-free micro-batches, and their loss on reply tokens."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from proofloom.ml.attention import IMPLEMENTATION, SequenceLayout
from proofloom.ml.device import has_fused_kernels
from proofloom.ml.encoding import IGNORED_LABEL, EncodedExample


def copy_to_device(
    values: ArrayLike, device: torch.device, dtype: torch.dtype = torch.int64
) -> torch.Tensor:
    """Copy integers to `device`, without waiting for the work that is queued there."""
    tensor = torch.as_tensor(np.asarray(values)).to(dtype)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def create_layout_tensor(values: ArrayLike, device: torch.device) -> torch.Tensor:
    """Return a field of a `SequenceLayout`, on the device that selects the attention kernel."""
    layout_device = device if has_fused_kernels(device.type) else torch.device("cpu")
    return copy_to_device(values, layout_device, torch.int32)


def split_by_token_budget(
    examples: Sequence[EncodedExample], token_budget: int
) -> list[list[EncodedExample]]:
    """Group `examples` by first-fit decreasing. One that exceeds `token_budget` stays alone."""
    groups: list[list[EncodedExample]] = []
    for example in sorted(examples, key=lambda example: -len(example["input_ids"])):
        for group in groups:
            if count_tokens([*group, example]) <= token_budget:
                group.append(example)
                break
        else:
            groups.append([example])
    return groups


def count_tokens(examples: Sequence[EncodedExample]) -> int:
    return sum(len(example["input_ids"]) for example in examples)


def count_reply_tokens(examples: Sequence[EncodedExample]) -> int:
    return sum(int((example["labels"][1:] != IGNORED_LABEL).sum()) for example in examples)


def compute_loss_sum(model: Any, examples: Sequence[EncodedExample]) -> torch.Tensor:
    """Return the summed cross-entropy of the reply tokens of `examples`, from one forward pass.

    Several examples need `enable_packed_attention`. Indices are computed on the host, so that
    nothing waits for the GPU.
    """
    unwrapped = getattr(model, "module", model)
    device = unwrapped.device
    lengths = [len(example["input_ids"]) for example in examples]
    targets = np.concatenate([np.r_[example["labels"][1:], IGNORED_LABEL] for example in examples])
    reply_indices = np.flatnonzero(targets != IGNORED_LABEL)
    token_ids = np.concatenate([example["input_ids"] for example in examples])
    inputs: dict[str, Any] = {
        "input_ids": copy_to_device([token_ids], device),
        "logits_to_keep": copy_to_device(reply_indices, device),
    }
    if unwrapped.config._attn_implementation == IMPLEMENTATION:
        offsets = create_layout_tensor(np.cumsum([0, *lengths]), device)
        positions = np.concatenate([np.arange(length) for length in lengths])
        inputs["position_ids"] = copy_to_device([positions], device)
        inputs["layout"] = SequenceLayout(offsets, max(lengths), offsets, max(lengths))
    with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
        logits = model(**inputs, use_cache=False).logits.squeeze(0)
    fused = has_fused_kernels(device.type)
    loss_function = _compile_cross_entropy() if fused else _sum_cross_entropy
    return loss_function(logits, copy_to_device(targets[reply_indices], device))


def _sum_cross_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(logits.float(), targets, reduction="sum")


@cache
def _compile_cross_entropy() -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
    """Return the compiled loss function, whose kernels keep no float32 copy of the logits."""
    compiled: Callable[..., torch.Tensor] = torch.compile(_sum_cross_entropy, dynamic=True)
    return compiled
