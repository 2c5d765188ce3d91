"""A transformers `Trainer` whose steps run as padding-free micro-batches."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from transformers import Trainer

from proofloom.ml.attention import enable_packed_attention
from proofloom.ml.device import has_fused_kernels
from proofloom.ml.encoding import EncodedExample
from proofloom.ml.layers import compile_layers
from proofloom.ml.memory import MemoryPlan, plan_memory
from proofloom.ml.packing import compute_loss_sum, count_reply_tokens, split_by_token_budget

#: Tokens in one forward pass on a CPU. More only use more memory.
CPU_TOKEN_BUDGET = 512


@dataclass(frozen=True)
class HostBatch:
    """One process's examples of a step. accelerate moves only tensors to the GPU."""

    examples: Sequence[EncodedExample]


class PackedTrainer(Trainer):  # type: ignore[misc]
    """A trainer whose step loss is the mean over reply tokens, independent of micro-batching."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(data_collator=lambda rows: {"batch": HostBatch(rows)}, **arguments)
        model = self.model.get_base_model()
        packable = enable_packed_attention(model)
        plan = MemoryPlan(CPU_TOKEN_BUDGET)
        if model.device.type == "cuda":
            if packable and has_fused_kernels("cuda"):
                compile_layers(model)
            examples = (*self.train_dataset, *(self.eval_dataset or ()))
            plan = plan_memory(model, max(len(example["input_ids"]) for example in examples))
        self.memory_plan = plan if packable else plan._replace(token_budget=0)

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        if not self.model.training:
            model.train()
        examples = inputs["batch"].examples
        # Gradients are averaged over the processes, so the divisor is too.
        reply_token_count = self.accelerator.reduce(
            torch.full((), float(count_reply_tokens(examples)), device=self.args.device), "mean"
        )
        groups = split_by_token_budget(examples, self.memory_plan.token_budget)
        losses = []
        for group in groups:
            with nullcontext() if group is groups[-1] else self.accelerator.no_sync(model):
                loss = compute_loss_sum(model, group) / reply_token_count
                self.accelerator.backward(loss)
            losses.append(loss.detach())
        return sum(losses)

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        examples = inputs["batch"].examples
        groups = split_by_token_budget(examples, self.memory_plan.token_budget)
        with torch.no_grad():
            loss = sum(compute_loss_sum(model, group) for group in groups)
        return loss / count_reply_tokens(examples), None, None
