"""A local model that proposes repairs: a base model, with or without an adapter."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from proofloom.core.progress import track_progress
from proofloom.ml.device import require_device, select_device
from proofloom.ml.formats import ChatFormat
from proofloom.ml.generation import TransformersEngine
from proofloom.ml.models import load_model, load_tokenizer, tokenize_prompt
from proofloom.ml.problem import Problem, Proposal
from proofloom.ml.replies import GenerationEngine, Reply, StopRule, get_eos_token_ids
from proofloom.settings.training import MAX_PROMPT_TOKENS, Device

_FAILURE_BY_FINISH_REASON = {
    "cut off": "the reply was cut off at {} tokens",
    "hopeless": "the reply was stopped, since no ending could make it a repair",
}


class Repairer:
    def __init__(
        self,
        model: str,
        chat: ChatFormat,
        device: Device | None = None,
        max_reply_tokens: int | None = None,
        engine: GenerationEngine | None = None,
    ) -> None:
        require_device(device := device or select_device())
        self._chat = chat
        self._reply_tokens = max_reply_tokens or chat.reply_tokens
        self._tokenizer = load_tokenizer(model)
        self._engine = engine or TransformersEngine(load_model(model, device))

    def load_adapter(self, adapter: Path) -> None:
        """Apply the PEFT adapter in the directory `adapter` to all later proposals."""
        self._engine.load_adapter(adapter)

    def propose_repairs(
        self,
        problems: Sequence[Problem],
        max_prompt_tokens: int = MAX_PROMPT_TOKENS,
        deadline: float = math.inf,
    ) -> list[Proposal]:
        """Return one greedy proposal for each of `problems`, in order.

        `deadline` is a `time.monotonic` value.
        """
        proposals = [Proposal(None, 0, failure="the time ran out")] * len(problems)
        prompts = {}
        for index, problem in enumerate(problems):
            prompt = tokenize_prompt(self._tokenizer, self._chat.render_prompt(problem))
            if len(prompt) <= max_prompt_tokens:
                prompts[index] = prompt
            else:
                failure = (
                    f"the prompt has {len(prompt)} tokens, and the limit is {max_prompt_tokens}"
                )
                proposals[index] = Proposal(None, 0, failure=failure)
        stop_rule = StopRule(
            self._tokenizer,
            get_eos_token_ids(self._tokenizer, self._engine.eos_token_id),
            self._reply_tokens,
            lambda index, prefix: self._chat.should_abort(problems[index], prefix),
        )
        replies = self._engine.generate(prompts, stop_rule, lambda: time.monotonic() < deadline)
        for index, reply in track_progress(replies, "Repairing", len(prompts)):
            proposals[index] = self._parse_reply(problems[index], reply)
        return proposals

    def _parse_reply(self, problem: Problem, reply: Reply) -> Proposal:
        failure = _FAILURE_BY_FINISH_REASON.get(reply.finish_reason, "").format(reply.token_count)
        return self._chat.parse_proposal(problem, reply.text, reply.token_count, failure)
