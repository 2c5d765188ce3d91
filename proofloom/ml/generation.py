"""Greedy generation with a transformers model."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel

from proofloom.core.errors import EnvironmentSetupError
from proofloom.ml.attention import enable_packed_attention
from proofloom.ml.decoding import decode_packed
from proofloom.ml.replies import Reply, StopRule

#: Prompts in one padded batch.
PADDED_BATCH_SIZE = {"cpu": 8, "cuda": 32}


class TransformersEngine:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.eos_token_id = model.generation_config.eos_token_id

    def load_adapter(self, adapter: Path) -> None:
        # Merged into bfloat16 weights, much of an adapter would be rounded away. It computes in
        # the precision that it was trained in: bfloat16 on a GPU, and float32 on a CPU.
        on_cpu = self._model.device.type == "cpu"
        try:
            adapted = PeftModel.from_pretrained(
                self._model, str(adapter), autocast_adapter_dtype=on_cpu
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise EnvironmentSetupError(
                f"The adapter {adapter} could not be loaded: {error}"
            ) from error
        self._model = adapted.get_base_model()

    def generate(
        self,
        prompts: Mapping[int, list[int]],
        stop_rule: StopRule,
        in_time: Callable[[], bool] = lambda: True,
    ) -> Iterator[tuple[int, Reply]]:
        decode = decode_packed if enable_packed_attention(self._model) else decode_padded
        return decode(self._model, prompts, stop_rule, in_time)


def decode_padded(
    model: Any, prompts: Mapping[int, list[int]], stop_rule: StopRule, in_time: Callable[[], bool]
) -> Iterator[tuple[int, Reply]]:
    """Decode with `model.generate`, which supports every architecture."""
    keys = sorted(prompts, key=lambda key: len(prompts[key]))
    batch_size = PADDED_BATCH_SIZE[model.device.type]
    for start in range(0, len(keys), batch_size):
        if in_time():
            batch = {key: prompts[key] for key in keys[start : start + batch_size]}
            yield from _decode_batch(model, batch, stop_rule, in_time).items()


def _decode_batch(
    model: Any, prompts: dict[int, list[int]], stop_rule: StopRule, in_time: Callable[[], bool]
) -> dict[int, Reply]:
    width = max(map(len, prompts.values()))
    rows = [[-1] * (width - len(prompt)) + prompt for prompt in prompts.values()]
    padded = torch.tensor(rows, device=model.device)
    replies: dict[int, Reply] = {}

    def find_finished_rows(input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> torch.Tensor:
        for key, ids in zip(prompts, input_ids[:, width:].tolist(), strict=True):
            if key not in replies and (reply := stop_rule.find_end(key, ids, len(ids) - 1)):
                replies[key] = reply
        expired = not in_time()
        return torch.tensor([expired or key in replies for key in prompts], device=model.device)

    model.generate(
        padded.clamp(min=0),
        attention_mask=(padded >= 0).long(),
        max_new_tokens=stop_rule.max_tokens,
        stopping_criteria=[find_finished_rows],
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        pad_token_id=0,
    )
    return replies
