"""Size training's micro-batches from the GPU's free memory."""

from typing import Any, NamedTuple

import numpy as np
import torch

from proofloom.core.errors import EnvironmentSetupError
from proofloom.ml.layers import checkpoint_layers
from proofloom.ml.packing import compute_loss_sum

#: Token counts of the two measured passes. They are prime, because torch.compile ties a dynamic
#: size to any dimension of the model that equals it.
PROBE_LENGTHS = (509, 1021)
#: The rest of the free memory covers fragmentation, and the buffers of multi-GPU training.
USABLE_FRACTION = 0.85


class MemoryPlan(NamedTuple):
    token_budget: int
    """The most tokens in one forward pass."""
    activation_checkpointing: bool = False


def get_free_bytes() -> int:
    """Return the GPU memory that this process can still allocate."""
    torch.cuda.empty_cache()
    return int(torch.cuda.mem_get_info()[0])


def plan_memory(model: Any, max_example_length: int) -> MemoryPlan:
    """Measure `model`, and enable activation checkpointing only if one example needs it."""
    for checkpointing in (False, True):
        if checkpointing:
            checkpoint_layers(model)
        if (token_budget := measure_token_budget(model)) >= max_example_length:
            return MemoryPlan(token_budget, checkpointing)
    raise EnvironmentSetupError(
        f"The GPU's free memory holds {token_budget} tokens with activation checkpointing, and the "
        f"longest example has {max_example_length}. Lower training.max_tokens, choose a smaller "
        "training.base_model, or stop other processes on the GPU."
    )


def measure_token_budget(model: Any) -> int:
    """Extrapolate from two passes in which every token is a reply token, the costliest case."""
    short, long = PROBE_LENGTHS
    model.train()
    try:
        with torch.random.fork_rng([model.device]):
            # The first pass compiles the kernels and allocates the gradients.
            _, short_peak, long_peak = (_measure_peak(model, n) for n in (long, short, long))
        adamw_bytes = 2 * sum(p.nbytes for p in model.parameters() if p.requires_grad)
        spare_bytes = USABLE_FRACTION * get_free_bytes() - adamw_bytes - long_peak
    except torch.OutOfMemoryError:
        return 0
    finally:
        model.zero_grad()
    return max(long + int(spare_bytes * (long - short) / max(long_peak - short_peak, 1)), 0)


def _measure_peak(model: Any, length: int) -> int:
    token_ids = np.zeros(length, np.int32)
    torch.cuda.reset_peak_memory_stats()
    allocated = torch.cuda.memory_allocated()
    compute_loss_sum(model, [{"input_ids": token_ids, "labels": token_ids}]).backward()
    return int(torch.cuda.max_memory_allocated() - allocated)
