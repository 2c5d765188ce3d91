"""A generated reply, the rule that ends it, and the interface of a generation engine."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol


class Reply(NamedTuple):
    text: str
    token_count: int
    finish_reason: Literal["finished", "hopeless", "cut off"]


@dataclass(frozen=True)
class StopRule:
    tokenizer: Any
    eos_token_ids: Collection[int]
    max_tokens: int
    should_abort: Callable[[int, str], bool]
    """Takes a prompt's key and a prefix of its reply. True if no continuation can be a repair."""

    def find_end(self, key: int, token_ids: Sequence[int], checked_count: int = 0) -> Reply | None:
        """Return the shortest prefix of `token_ids` that ends the reply, if there is one.

        The first `checked_count` tokens are known not to end it.
        """
        counts = range(checked_count + 1, min(len(token_ids), self.max_tokens) + 1)
        last = next((n for n in counts if token_ids[n - 1] in self.eos_token_ids), counts[-1])
        # Decoding is the costly part, so the longest prefix is tried before the shorter ones.
        if not (reply := self._check_prefix(key, token_ids[:last])):
            return None
        if not self.should_abort(key, reply.text):
            return reply
        earlier = (self._check_prefix(key, token_ids[:n]) for n in range(counts.start, last))
        return next(filter(None, earlier), reply)

    def _check_prefix(self, key: int, token_ids: Sequence[int]) -> Reply | None:
        text = self.tokenizer.decode(
            token_ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        if token_ids[-1] in self.eos_token_ids:
            return Reply(text, len(token_ids), "finished")
        if self.should_abort(key, text):
            return Reply(text, len(token_ids), "hopeless")
        return Reply(text, len(token_ids), "cut off") if len(token_ids) == self.max_tokens else None


class GenerationEngine(Protocol):
    eos_token_id: int | list[int] | None
    """The end-of-sequence token ids in the model's generation config."""

    def load_adapter(self, adapter: Path) -> None:
        """Apply the PEFT adapter in this directory to every later reply."""

    def generate(
        self, prompts: Mapping[int, list[int]], stop_rule: StopRule, in_time: Callable[[], bool]
    ) -> Iterator[tuple[int, Reply]]:
        """Yield each prompt's key with its greedy reply, until `in_time` returns false."""


def get_eos_token_ids(tokenizer: Any, configured: int | list[int] | None) -> set[int]:
    """Return the tokenizer's end token, and those `configured` in the generation config."""
    token_ids = configured if isinstance(configured, list) else [configured]
    return {token_id for token_id in (tokenizer.eos_token_id, *token_ids) if token_id is not None}
