"""The `brief` format: `edit` replies, to a prompt with only the proof's lines near the error."""

import re

from proofloom.ml.formats import edit
from proofloom.ml.formats.edit import parse_reply, should_abort
from proofloom.ml.problem import Problem

__all__ = ["REPLY_TOKENS", "format_reply", "parse_reply", "should_abort"]

REPLY_TOKENS = 64
MAX_REPLY_CHARACTERS = 120
_THEOREM_NAME = re.compile(r"(?!simp_|by_|norm_|rename_i)[^\W\d].*\w[_.]\w.*")


def format_reply(problem: Problem, proof: str) -> str:
    """Return the edit that transforms `problem` into `proof`, if the prompt supports it.

    Any other edit raises `ValueError`, because training on it would teach hallucinated names.
    """
    reply = edit.format_reply(problem, proof)
    names = (name for candidate in problem.lemmas for name in (candidate.old, candidate.new))
    prompt_text = "\n".join((problem.window, *names))
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise ValueError(f"its edit is longer than {MAX_REPLY_CHARACTERS} characters")
    if any(sign == "-" and text not in prompt_text for sign, text in edit.parse_hunks(reply)):
        raise ValueError("it changes a line that the prompt does not show")
    prompt_tokens = set(edit.TOKEN.findall(prompt_text))
    if any(
        _THEOREM_NAME.fullmatch(token) for token in set(edit.TOKEN.findall(reply)) - prompt_tokens
    ):
        raise ValueError("it needs a name that the prompt does not show")
    return reply
