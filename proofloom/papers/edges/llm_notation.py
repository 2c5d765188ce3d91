"""Extracts notation edges from LLM-generated lists of what each statement defines and uses."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from pydantic import BaseModel, ConfigDict

from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.llm.reply import parse_json_reply
from proofloom.papers.edges.notation import find_nearest_definition
from proofloom.papers.edges.rules import ProposedEdge
from proofloom.papers.prompts import NOTATION
from proofloom.papers.rows import StatementRow

MAX_BODY_LENGTH = 4000

_FORMATTING = re.compile(r"\\(?:operatorname|mathrm|text\w*|emph)\b|\\[()]|[\s${}]")
_ARGUMENTS = re.compile(r"(?<=.)[(_].*")


class NotationReply(BaseModel):
    # The JSON schema, including its title, is part of the LLM cache key.
    model_config = ConfigDict(title="Listed")

    defines: list[str]
    uses: list[str]


def extract_llm_notation_edges(
    llm: LLMClient, statements: Sequence[StatementRow], reject: Callable[[str, str], None]
) -> list[ProposedEdge]:
    prompts = [
        NOTATION.render(
            kind=statement["kind"], note=statement["note"], body=statement["body"][:MAX_BODY_LENGTH]
        )
        for statement in statements
    ]
    answers = llm.complete_prompts(
        prompts, _parse_reply, max_tokens=400, schema=NotationReply.model_json_schema()
    )
    definitions: dict[str, list[int]] = defaultdict(list)
    edges = []
    for src, answer in enumerate(answers):
        if isinstance(answer, LLMFailure):
            reject(statements[src]["id"], f"no notation edges: {answer.reason}")
            continue
        for key in _iter_notation_keys(answer.defines):
            definitions[key].append(src)
        for key in _iter_notation_keys(answer.uses):
            if (dep := find_nearest_definition(definitions[key], src)) is not None:
                edges.append(ProposedEdge(src, dep, "llm_notation"))
    return edges


def _parse_reply(reply: str) -> NotationReply:
    return parse_json_reply(NotationReply, reply)


def _iter_notation_keys(items: list[str]) -> Iterator[str]:
    """Yield a normalised key for each of `items`. Symbols are case-sensitive and terms are not."""
    for item in items:
        is_term = len(item) > 3 and not re.search(r"[\\$^_(]", item)
        key = _ARGUMENTS.sub("", _FORMATTING.sub("", item))
        if key:
            yield key.casefold().removesuffix("s") if is_term else key
