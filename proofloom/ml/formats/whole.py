"""The `whole` format, from APRIL: the reply is the complete declaration in a code block."""

import re

from proofloom.ml.problem import Problem

REPLY_TOKENS = 2048
_CODE_BLOCK = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n?\1[ \t\r]*$", re.DOTALL | re.MULTILINE)


def format_reply(problem: Problem, proof: str) -> str:
    # The fence must be longer than any code fence in the declaration's docstring.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", proof))])
    return f"{fence}lean\n{proof.strip()}\n{fence}"


def parse_reply(problem: Problem, reply: str) -> str:
    # A reasoning model may quote the failing proof before its answer, so the last block counts.
    blocks = [block[2].strip() for block in _CODE_BLOCK.finditer(reply.strip())]
    if not blocks or not blocks[-1]:
        raise ValueError("the reply holds no code block")
    return blocks[-1]


def should_abort(problem: Problem, prefix: str) -> bool:
    return False
