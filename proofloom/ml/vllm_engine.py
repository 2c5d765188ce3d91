"""Greedy generation with vLLM, which is the optional extra `proofloom[vllm]`."""

import os
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.ml.recipe import Recipe
from proofloom.ml.replies import Reply, StopRule

#: The values that vLLM accepts for `max_lora_rank`.
LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)


def check_vllm(recipe: Recipe) -> None:
    """Raise unless vLLM can evaluate a model of `recipe` on this machine."""
    if recipe.device != "cuda" or recipe.lora_rank > LORA_RANKS[-1]:
        raise InvalidInputError(
            'evaluation.engine = "vllm" needs training.device = "cuda" and training.lora_rank <= '
            f"{LORA_RANKS[-1]}; they are {recipe.device!r} and {recipe.lora_rank}."
        )
    if find_spec("vllm") is None:
        raise EnvironmentSetupError(
            'evaluation.engine = "vllm" needs the package vllm. Install the extra `vllm`, or unset '
            "evaluation.engine."
        )


class VllmEngine:
    def __init__(self, model: str, recipe: Recipe) -> None:
        check_vllm(recipe)
        # By default vLLM sends usage statistics, and logs to standard output.
        os.environ.update(VLLM_NO_USAGE_STATS="1", VLLM_LOGGING_STREAM="ext://sys.stderr")
        from vllm import LLM

        self._llm = LLM(
            model,
            dtype="bfloat16",
            max_model_len=recipe.max_prompt_tokens
            + (recipe.max_reply_tokens or recipe.chat.reply_tokens),
            enable_lora=True,
            max_lora_rank=next(rank for rank in LORA_RANKS if rank >= recipe.lora_rank),
        )
        self._adapter: Any = None
        self.eos_token_id = self._llm.model_config.try_get_generation_config().get("eos_token_id")

    def load_adapter(self, adapter: Path) -> None:
        from vllm.lora.request import LoRARequest

        # vLLM caches adapters by id.
        adapter_id = self._adapter.lora_int_id + 1 if self._adapter else 1
        self._adapter = LoRARequest(str(adapter), adapter_id, str(adapter))

    def generate(
        self, prompts: Mapping[int, list[int]], stop_rule: StopRule, in_time: Callable[[], bool]
    ) -> Iterator[tuple[int, Reply]]:
        """Generate every reply to its end, and apply `stop_rule` afterwards."""
        from vllm import SamplingParams

        if not prompts or not in_time():
            return
        outputs = self._llm.generate(
            [{"prompt_token_ids": prompt} for prompt in prompts.values()],
            SamplingParams(
                temperature=0,
                max_tokens=stop_rule.max_tokens,
                stop_token_ids=sorted(stop_rule.eos_token_ids),
                detokenize=False,
            ),
            lora_request=self._adapter,
            use_tqdm=False,
        )
        for key, output in zip(prompts, outputs, strict=True):
            [completion] = output.outputs
            if not (reply := stop_rule.find_end(key, list(completion.token_ids))):
                raise EnvironmentSetupError(
                    f"vLLM ended a reply after {len(completion.token_ids)} tokens with "
                    f"finish_reason={completion.finish_reason!r}, before any end token."
                )
            yield key, reply
