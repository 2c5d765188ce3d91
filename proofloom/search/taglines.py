"""Tagline generation with a chain of prompts that add progressively more context."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.search.prompts import TAGLINE

NEEDS_CONTEXT_REPLY = "NEED MORE CONTEXT"
LAST_STAGE = 4
MAX_SENTENCES = 4
#: The maximum characters of the subject, and of each context passage, in a prompt.
MAX_PASSAGE_LENGTH = 4000
#: A description of a statement does not start with an apology, or with what its author cannot do.
_REFUSAL = re.compile(
    r"\W*(?:unfortunately\W+)?(?:sorry[,.!]|as an AI\b"
    r"|I(?:['’]m| am)? (?:sorry|afraid|apologi[sz]e|unable|not able|can(?:not|['’]t)|won['’]t"
    r"|do(?: not|n['’]t))\b)",
    re.IGNORECASE,
)


class Tagline(NamedTuple):
    id: str
    tagline: str
    method: str
    stage: int | None = None


class TaglineSubject(NamedTuple):
    fallback: Tagline
    """The model-free tagline."""
    noun: str
    text: str
    local_context: dict[str, str | None]
    """The passages that stage 2 adds, keyed by heading."""
    extended_context: dict[str, str | None]
    """The passages that stage 3 adds, keyed by heading."""
    skips_llm: bool = False
    """True if the subject has an imported tagline or no text."""

    def render_prompt(self, stage: int) -> str:
        parts = (self.local_context, self.extended_context)[: stage - 1]
        return TAGLINE.render(
            noun=self.noun,
            text=self.text[:MAX_PASSAGE_LENGTH],
            context=[
                f"{k}:\n{v[:MAX_PASSAGE_LENGTH]}" for part in parts for k, v in part.items() if v
            ],
            forced=stage == LAST_STAGE,
            lacking=NEEDS_CONTEXT_REPLY,
        )


def generate_taglines(
    llm: LLMClient | None, subjects: Sequence[TaglineSubject], reject: Callable[[str, str], None]
) -> Iterator[Tagline]:
    """Yield one tagline per subject. If `llm` fails, call `reject` and yield the fallback."""
    if llm is None:
        yield from (subject.fallback for subject in subjects)
        return
    yield from (subject.fallback for subject in subjects if subject.skips_llm)
    pending = {subject.fallback.id: subject for subject in subjects if not subject.skips_llm}
    for stage in range(1, LAST_STAGE + 1):
        # Skip a stage whose prompt equals the previous stage's.
        submitted = [
            s
            for s in pending.values()
            if stage == 1 or s.render_prompt(stage) != s.render_prompt(stage - 1)
        ]
        parse = parse_sentences if stage == LAST_STAGE else _parse_sentences_or_context_request
        replies = llm.complete_prompts(
            [subject.render_prompt(stage) for subject in submitted], parse, max_tokens=320
        )
        for subject, reply in zip(submitted, replies, strict=True):
            if reply == NEEDS_CONTEXT_REPLY:
                continue
            del pending[subject.fallback.id]
            if isinstance(reply, LLMFailure):
                reject(subject.fallback.id, f"It keeps its model-free tagline. {reply.reason}")
                yield subject.fallback
            else:
                yield Tagline(subject.fallback.id, reply, f"llm:{llm.model}", stage)


def parse_sentences(reply: str) -> str:
    text = " ".join(reply.split())
    if not re.search(r"\w", text) or NEEDS_CONTEXT_REPLY in text.upper():
        raise ValueError("the reply describes nothing")
    if _REFUSAL.match(text):
        raise ValueError(f"the reply is a refusal: {text[:200]!r}")
    return " ".join(re.split(r"(?<=[.!?]) (?=[A-Z])", text)[:MAX_SENTENCES])


def _parse_sentences_or_context_request(reply: str) -> str:
    return (
        NEEDS_CONTEXT_REPLY
        if NEEDS_CONTEXT_REPLY in " ".join(reply.upper().split())
        else parse_sentences(reply)
    )
