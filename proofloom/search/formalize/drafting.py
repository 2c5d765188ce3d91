"""The drafting loop: generate, type-check, retry with the error message, and judge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from proofloom.lean_env.syntax import replace_comments
from proofloom.llm.client import LLMClient, LLMFailure, Messages, TokenUsage
from proofloom.search.bridge.edges import parse_verdict
from proofloom.search.engine import SearchResult
from proofloom.search.formalize.checking import CheckResult, DraftChecker
from proofloom.search.formalize.prompts import DRAFT, JUDGE, RETRY
from proofloom.settings.formalize import FormalizeSettings

_CODE_BLOCK = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)
_IMPORT_LINE = re.compile(r"^import [^\n]*", re.MULTILINE)


@dataclass
class Formalization:
    text: str
    context: list[SearchResult] = field(default_factory=list)
    lean: str | None = None
    """The last draft."""
    type_checks: bool = False
    error: str | None = None
    """The reason why the last draft does not type-check."""
    verdict: str | None = None
    """`exact`, `inexact` or `wrong`. None without a judge, or if the draft does not type-check."""
    reason: str | None = None
    attempts: int = 0
    input_tokens: int = 0
    """The prompt tokens of all drafts, excluding the judge's."""
    output_tokens: int = 0

    @property
    def faithful(self) -> bool | None:
        return None if self.verdict is None else self.verdict == "exact"


def formalize_statements(
    tasks: Sequence[tuple[str, Sequence[SearchResult]]],
    checker: DraftChecker,
    llm: LLMClient,
    judge: LLMClient | None,
    settings: FormalizeSettings,
) -> list[Formalization]:
    """Return a formalisation for each of `tasks`, a pair of a statement and its search results."""
    results = [
        Formalization(text, _select_context(retrieved, checker, settings))
        for text, retrieved in tasks
    ]
    imports = checker.module.imports
    pending = [
        (
            r,
            _split_messages(
                DRAFT.render(text=r.text, context=r.context, imports=imports), example_count=1
            ),
        )
        for r in results
    ]
    for _ in range(settings.attempts):
        token_counts: list[TokenUsage] = []
        prompts = [messages for _, messages in pending]
        drafts = llm.complete_prompts(
            prompts, parse_draft, max_tokens=settings.max_tokens, token_usages=token_counts
        )
        check_results = checker.pool.map(lambda draft: _check_reply(checker, draft), drafts)
        submitted, pending = pending, []
        for (result, messages), check, tokens in zip(
            submitted, check_results, token_counts, strict=True
        ):
            result.attempts += 1
            result.input_tokens += tokens.input_tokens
            result.output_tokens += tokens.output_tokens
            if isinstance(check, LLMFailure):
                # `--retry-llm` finds the row by this reason.
                result.error = "\n".join(filter(None, (result.error, check.reason)))
                continue
            result.lean, result.error = check
            result.type_checks = check.error is None
            if check.error:
                draft_message = {"role": "assistant", "content": f"```lean\n{check.lean}\n```"}
                error_message = {"role": "user", "content": RETRY.render(error=check.error)}
                pending.append((result, [*messages, draft_message, error_message]))
    if judge:
        _judge_drafts(judge, [result for result in results if result.type_checks])
    return results


def parse_draft(reply: str) -> str:
    """Return the last code block of `reply`, without comments, imports or blank lines."""
    blocks = _CODE_BLOCK.findall(reply.replace("\r\n", "\n"))
    # Comments are stripped so that the judge cannot read the informal statement in a docstring.
    code = _IMPORT_LINE.sub("", replace_comments(blocks[-1] if blocks else reply, ""))
    lean = "\n".join(line.rstrip() for line in code.split("\n") if line.strip()).strip()
    if not lean:
        raise ValueError("it holds no Lean")
    # Encoding raises ValueError for a lone surrogate, which marks the reply as malformed.
    return lean.encode().decode()


def _select_context(
    retrieved: Sequence[SearchResult], checker: DraftChecker, settings: FormalizeSettings
) -> list[SearchResult]:
    # Two corpora may contain the same declaration.
    by_name = {
        result.name: result for result in retrieved if checker.is_module_visible(result.source)
    }
    return list(by_name.values())[: settings.context]


def _check_reply(checker: DraftChecker, draft: str | LLMFailure) -> CheckResult | LLMFailure:
    return draft if isinstance(draft, LLMFailure) else checker.check_draft(draft)


def _judge_drafts(judge: LLMClient, results: Sequence[Formalization]) -> None:
    prompts = [
        _split_messages(JUDGE.render(text=r.text, lean=r.lean), example_count=2) for r in results
    ]
    replies = judge.complete_prompts(prompts, parse_verdict, max_tokens=128)
    for result, reply in zip(results, replies, strict=True):
        result.verdict, result.reason = (
            (None, reply.reason) if isinstance(reply, LLMFailure) else reply
        )


def _split_messages(prompt: str, example_count: int) -> Messages:
    turns = prompt.split("\n---\n", maxsplit=2 * example_count)
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]
