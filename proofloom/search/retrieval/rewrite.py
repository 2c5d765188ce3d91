"""Query expansion with an LLM-generated docstring of the expected result."""

import logging
from collections.abc import Sequence

from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.search.prompts import REWRITE
from proofloom.search.retrieval.query import MAX_QUERY_LENGTH
from proofloom.search.taglines import parse_sentences

logger = logging.getLogger(__name__)


def rewrite_queries(llm: LLMClient, queries: Sequence[str]) -> list[str]:
    """Append a generated docstring to each of `queries`. A failed call leaves it unchanged."""
    replies = llm.complete_prompts(
        [REWRITE.render(query=query) for query in queries], parse_sentences, max_tokens=160
    )
    rewritten = []
    for query, reply in zip(queries, replies, strict=True):
        if isinstance(reply, LLMFailure):
            logger.warning("Searching for %r without rewriting. %s", query, reply.reason)
        rewritten.append(
            query if isinstance(reply, LLMFailure) else f"{query}\n{reply}"[:MAX_QUERY_LENGTH]
        )
    return rewritten
