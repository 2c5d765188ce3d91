"""Chat formats. Each is a module that implements `ReplyFormat`, with two Jinja templates."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from proofloom.core.hashing import digest_values
from proofloom.llm.prompt import PromptTemplate
from proofloom.ml.formats import brief, edit, whole
from proofloom.ml.problem import Problem, Proposal, Repair
from proofloom.settings.training import FormatName

EXPLANATION_TOKENS = 256
_EXPLANATION_HEADER = re.compile(r"\s*Explanation:(.*)\n+Fix:(.*)\n")
_FREE_FORM_EXPLANATION = re.compile(
    r"(?:[\s*#]*Explanation[*:]+)?(.*?)(?:^[*# ]*Fix\b|^```|\Z)", re.S | re.M
)


class ReplyFormat(Protocol):
    REPLY_TOKENS: int

    def format_reply(self, problem: Problem, proof: str) -> str:
        """Return the reply that transforms `problem` into `proof`."""

    def parse_reply(self, problem: Problem, reply: str) -> str:
        """Return the proof that `reply` encodes, or raise `ValueError`."""

    def should_abort(self, problem: Problem, prefix: str) -> bool:
        """Return True only if no reply that starts with `prefix` can be parsed."""


FORMATS: dict[FormatName, ReplyFormat] = {"brief": brief, "edit": edit, "whole": whole}


@cache
def _load_template(file: Path) -> PromptTemplate:
    return PromptTemplate(file)


@dataclass(frozen=True)
class ChatFormat:
    format: FormatName
    explanations: bool = False
    templates: Path | None = None
    """A directory whose `system.jinja` and `user.jinja` override the format's templates."""

    @property
    def _templates_by_role(self) -> dict[str, PromptTemplate]:
        path_prefix = (
            f"{self.templates}/" if self.templates else Path(__file__).with_name(f"{self.format}.")
        )
        return {
            role: _load_template(Path(f"{path_prefix}{role}.jinja")) for role in ("system", "user")
        }

    @property
    def version(self) -> str:
        return digest_values([template.version for template in self._templates_by_role.values()])

    @property
    def reply_tokens(self) -> int:
        return FORMATS[self.format].REPLY_TOKENS + EXPLANATION_TOKENS * self.explanations

    def render_prompt(self, problem: Problem) -> list[dict[str, str]]:
        values = {"problem": problem, "explanations": self.explanations}
        texts = {role: t.render(**values).strip() for role, t in self._templates_by_role.items()}
        return [{"role": role, "content": text} for role, text in texts.items() if text]

    def format_reply(self, problem: Problem, repair: Repair) -> str:
        """Return the training target for `repair`, or raise `ValueError` if it has none."""
        body = FORMATS[self.format].format_reply(problem, repair.proof)
        if not self.explanations:
            return body
        explanation, fix = (" ".join(text.split()) for text in (repair.explanation, repair.fix))
        if not explanation:
            raise ValueError("it has no explanation")
        return f"Explanation: {explanation}\nFix: {fix}\n{body}"

    def parse_reply(self, problem: Problem, reply: str) -> Repair:
        """Return the repair in `reply`, or raise `ValueError` if it contains none."""
        parse_reply = FORMATS[self.format].parse_reply
        if self.explanations and (header := _EXPLANATION_HEADER.match(reply)):
            proof = parse_reply(problem, reply[header.end() :])
            return Repair(proof, header[1].strip(), header[2].strip())
        return Repair(parse_reply(problem, reply))

    def parse_proposal(
        self, problem: Problem, reply: str, tokens: int | None = None, failure: str = ""
    ) -> Proposal:
        """Convert `reply` to a `Proposal`. A non-empty `failure` says why it is incomplete."""
        try:
            repair = None if failure else self.parse_reply(problem, reply)
        except ValueError as error:
            repair, failure = None, str(error)
        return Proposal(reply, tokens, repair, failure or None, self._extract_explanation(reply))

    def _extract_explanation(self, reply: str) -> str:
        """Return the text before any fix or code block in `reply`, even if it is malformed."""
        match = (
            _FREE_FORM_EXPLANATION.match(reply.rpartition("</think>")[2])
            if self.explanations
            else None
        )
        return match[1].strip() if match else ""

    def should_abort(self, problem: Problem, prefix: str) -> bool:
        """Return True only if no reply that starts with `prefix` can be parsed."""
        if self.explanations:
            if not (header := _EXPLANATION_HEADER.match(prefix)):
                return False
            prefix = prefix[header.end() :]
        return FORMATS[self.format].should_abort(problem, prefix)


#: The chat format for litellm models, and the template that adds another model's explanation.
LLM_CHAT_FORMAT = ChatFormat("whole")
EXPLANATION_PROMPT = PromptTemplate(Path(__file__).with_name("explained.jinja"))
