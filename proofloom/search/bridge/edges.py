"""The rows of `bridge_edges`: matched pairs, their dependencies and the judge's verdict."""

import re
from collections.abc import Callable, Iterator, Mapping

from proofloom.core.progress import track_progress
from proofloom.llm.client import LLMClient, LLMFailure, Messages
from proofloom.search.batches import iter_batches
from proofloom.search.bridge.pairs import BridgePair, EntryRef
from proofloom.search.prompts import JUDGE
from proofloom.search.row import Row

JUDGE_BATCH_SIZE = 512
FEW_SHOT_COUNT = 3
#: Limits for each endpoint in the judge's prompt: characters of text, and dependencies.
MAX_TEXT_LENGTH, MAX_DEPENDENCIES = 3000, 8

#: The word must stand alone: `Exact equality fails` and `exact, inexact or wrong` are no verdicts.
_VERDICT = re.compile(
    r"""\W*(?:(?:the\ )?verdict(?:\ is)?\W*)?(exact|inexact|wrong)(?:\ match)?
    (?=[ *_"'`\])]*(?:[.:,;!(—–\r\n]|-\s|\Z)|\W+(?:because|since)\b)
    (?!\W+(?:no|exact|inexact|wrong)(?:[.,:;!]|\ or\b|\Z))
    [\s*_"'`\]).:,;!—–-]*""",
    re.IGNORECASE | re.VERBOSE,
)


def build_bridge_edges(
    confidences: Mapping[BridgePair, float | None],
    judge: LLMClient | None,
    reject: Callable[[str, str], None],
) -> Iterator[tuple[BridgePair, Row]]:
    """Yield each pair of `confidences` with its row. None marks an author's link.

    The likeliest pairs come first, so that a spending cap cuts off the least likely. A failed
    `judge` call is passed to `reject`.
    """
    pairs = sorted(confidences, key=lambda p: -1 if (c := confidences[p]) is None else -c)
    batches = iter_batches(pairs, JUDGE_BATCH_SIZE)
    for batch in track_progress(batches, "Linking pairs", len(pairs), len):
        endpoints = [
            (_read_endpoint(pair.declaration), _read_endpoint(pair.statement)) for pair in batch
        ]
        edges: list[Row] = [
            {
                "declaration_id": declaration["id"],
                "statement_id": statement["id"],
                "similarity": pair.compute_similarity(),
                "method": "author" if confidences[pair] is None else "embedding",
                "confidence": confidences[pair],
                "declaration_context": declaration["parents"],
                "statement_context": statement["parents"],
            }
            for pair, (declaration, statement) in zip(batch, endpoints, strict=True)
        ]
        if judge:
            # A prompt depends only on its pair, so existing pairs hit the LLM cache.
            prompts = [_build_judge_messages(formal, informal) for formal, informal in endpoints]
            replies = judge.complete_prompts(prompts, parse_verdict, max_tokens=96)
            for edge, reply in zip(edges, replies, strict=True):
                if isinstance(reply, LLMFailure):
                    item = f"{edge['declaration_id']} {edge['statement_id']}"
                    reject(item, f"The pair stays unjudged. {reply.reason}")
                else:
                    edge.update(verdict=reply[0], reason=reply[1], judge=judge.model)
        yield from zip(batch, edges, strict=True)


def _build_judge_messages(declaration: Row, statement: Row) -> Messages:
    """Render the judge's prompt. Its examples are chat turns, which small models follow better."""
    text = JUDGE.render(declaration=declaration, statement=statement)
    turns = text.split("\n---\n", maxsplit=2 * FEW_SHOT_COUNT)
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]


def parse_verdict(reply: str) -> tuple[str, str]:
    if not (match := _VERDICT.match(reply)):
        raise ValueError("the reply does not begin with exact, inexact or wrong")
    return match[1].lower(), " ".join(reply[match.end() :].split())


def _read_endpoint(endpoint: EntryRef) -> Row:
    entries = endpoint.shard.entries
    entry: Row = entries.slice(endpoint.row, 1).to_pylist()[0]
    ids, names, taglines = (
        [entries[column][row].as_py() for row in entry["parents"]]
        for column in ("id", "name", "tagline")
    )
    context = [f"{name}: {tagline}" for name, tagline in zip(names, taglines, strict=True)]
    return entry | {
        "text": entry["text"][:MAX_TEXT_LENGTH],
        "parents": ids,
        "context": context[:MAX_DEPENDENCIES],
    }
