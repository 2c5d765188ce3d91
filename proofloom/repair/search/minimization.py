"""Minimisation of a repair by reverting the changes that it does not need."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from rapidfuzz.distance import Levenshtein

from proofloom.lean_env.proof_session import TrialRequest
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.search.attempts import SEARCH_TACTIC_HEARTBEATS
from proofloom.repair.search.branches import Repair
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.lexing import TOKEN
from proofloom.repair.search.list_order import iter_reordered_texts

_TOKEN_WITH_WHITESPACE = re.compile(rf"\s*(?:{TOKEN.pattern})|\s+")
_ITEM = r"(?:[-↓]|← ?)?[\w.'?!]+"
#: A list item, with its comma or enclosing brackets.
_LIST_ITEM = re.compile(rf" \[({_ITEM})\]|(?<=\[)({_ITEM}),\s+|,\s+({_ITEM})(?=[],])")
#: Auxiliary tactics in a generated line, such as one after `;` or `<;>`, which may be redundant.
_AUXILIARY_TACTIC = re.compile(
    r"(?:;| <;>) (?:all_goals )?(?:omega|grind|simp_all|assumption)(?=\)|$)|intros; |all_goals "
    r"|^ *skip\n",
    re.MULTILINE,
)
#: These tactics close the goal, so a following `<;>` step never runs.
_UNREACHABLE_TACTIC = re.compile(
    r"\b(?:omega|grind|rfl|decide|assumption|exact [\w.' ]+?)( <;> .*)"
)
#: These steps succeed even without a goal, so restoring one would only add dead code.
_OPTIONAL_STEP = re.compile(r"(?:^|;)[ ·]*(?:all_goals|try|repeat'?)\s", re.MULTILINE)


def _iter_diff_hunks(old: str, new: str) -> Iterator[tuple[str, list[str], list[str], str]]:
    """Yield the prefix, old lines, new lines and suffix of each diff hunk of `old` and `new`."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for tag, old_start, old_stop, new_start, new_stop in SequenceMatcher(
        None, before, after, autojunk=False
    ).get_opcodes():
        if tag != "equal":
            yield (
                "".join(after[:new_start]),
                before[old_start:old_stop],
                after[new_start:new_stop],
                "".join(after[new_stop:]),
            )


def _iter_reverted_texts(old: str, new: str) -> Iterator[str]:
    """Yield `new` with one hunk, one token range or one token reverted to `old`."""
    for prefix, old_lines, new_lines, suffix in _iter_diff_hunks(old, new):
        yield prefix + "".join(old_lines) + suffix
        old_tokens, new_tokens = (
            _TOKEN_WITH_WHITESPACE.findall("".join(sequence)) for sequence in (old_lines, new_lines)
        )
        stripped_tokens = (
            [token.strip() for token in sequence] for sequence in (old_tokens, new_tokens)
        )
        for tag, old_start, old_stop, new_start, new_stop in Levenshtein.opcodes(
            *stripped_tokens
        ).as_list():
            if tag != "equal":
                yield "".join(
                    [
                        prefix,
                        *new_tokens[:new_start],
                        *old_tokens[old_start:old_stop],
                        *new_tokens[new_stop:],
                        suffix,
                    ]
                )
            if tag == "replace" and old_stop - old_start > 1:
                for index, token in enumerate(old_tokens[old_start:old_stop], new_start):
                    yield "".join(
                        [prefix, *new_tokens[:index], token, *new_tokens[index + 1 :], suffix]
                    )


def _iter_trimmed_texts(old: str, new: str) -> Iterator[str]:
    """Yield `new` with one added list item, auxiliary tactic or unreachable tactic deleted."""
    for prefix, old_lines, new_lines, suffix in _iter_diff_hunks(old, new):
        old_hunk, new_hunk = "".join(old_lines), "".join(new_lines)
        original_items = {item[item.lastindex or 0] for item in _LIST_ITEM.finditer(old_hunk)}
        code = mask_comments_and_literals(new_hunk)
        spans = [
            match.span()
            for match in _LIST_ITEM.finditer(code)
            if match[match.lastindex or 0] not in original_items
        ]
        spans += [
            match.span() for match in _AUXILIARY_TACTIC.finditer(code) if match[0] not in old_hunk
        ]
        spans += [
            match.span(1)
            for match in _UNREACHABLE_TACTIC.finditer(code)
            if match[0] not in old_hunk
        ]
        for start, stop in spans:
            yield prefix + new_hunk[:start] + new_hunk[stop:] + suffix


def minimize_repair(evaluator: CandidateEvaluator, original: str, repair: Repair) -> Repair:
    """Greedily revert parts of `repair` towards `original` while Lean accepts the result."""
    tried = {original, repair.text}
    while not evaluator.budget.is_spent:
        texts = dict.fromkeys(
            (
                *iter_reordered_texts(original, repair.text),
                *_iter_reverted_texts(original, repair.text),
                *_iter_trimmed_texts(original, repair.text),
            )
        )
        max_step_count = len(_OPTIONAL_STEP.findall(repair.text))
        candidates = [
            text
            for text in texts
            if text not in tried
            and evaluator.is_allowed(text)
            and len(_OPTIONAL_STEP.findall(text)) <= max_step_count
        ]
        if not candidates:
            break
        heartbeat_limit = 2 * repair.trial.heartbeats + 2 * SEARCH_TACTIC_HEARTBEATS
        trials = evaluator.evaluate_candidates(
            [TrialRequest(text, heartbeat_limit) for text in candidates],
            evaluator.budget.remaining_heartbeats,
        )
        tried.update(candidates[: len(trials)])
        if trials[-1].kind == "accepted":
            repair = repair._replace(text=candidates[len(trials) - 1], trial=trials[-1])
    return repair
