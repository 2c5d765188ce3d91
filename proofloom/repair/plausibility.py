"""Tests of whether a verified repair makes sense, rather than compiling by accident.

A rewrite or a hint only has to succeed for later automation to close the goal, so a search can
satisfy it with a lemma that has nothing to do with the proof. A model must not learn from that.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from rapidfuzz import fuzz

from proofloom.lean_env.analysis import Range
from proofloom.lean_env.syntax import mask_comments_and_literals, split_list
from proofloom.repair.search.lexing import TOKEN, WORD

#: Two names with no common word are related if `fuzz.ratio` reaches this, as after a typo.
MIN_NAME_SIMILARITY = 60
_CONNECTIVES = frozenset(("of", "iff", "eq", "and", "or", "to"))
#: The bracket that opens the lemma list of a tactic.
_LEMMA_LIST = re.compile(
    r"(?<![\w.'])(?:e?rwa?|rewrite|nth_rw\s+\d+|simp_rw|d?simpa?|simp_all|field_simp|norm_num"
    r"|push_cast|n?linarith|grind|positivity)(?:\s+only)?\s*\["
)
_APPLIED_NAME = re.compile(rf"(?<![\w.'])(?:apply|refine)\s+({TOKEN.pattern})")


def find_unrelated_substitution(broken: str, repaired: str) -> str | None:
    """Describe a lemma of `repaired` that replaces an unrelated name of `broken`, or return None.

    Only lemma lists and `apply` are examined: the lemma of an `exact` proves the goal by itself.
    """
    old_tokens = TOKEN.findall(mask_comments_and_literals(broken))
    code = mask_comments_and_literals(repaired)
    new_tokens = list(TOKEN.finditer(code))
    ranges = [item for items in _iter_lemma_lists(code) for item in items]
    ranges += (Range(*match.span(1)) for match in _APPLIED_NAME.finditer(code))
    known_names = _list_names(broken)
    matcher = SequenceMatcher(None, old_tokens, [token[0] for token in new_tokens], autojunk=False)
    for _, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        old_names = list(filter(WORD.match, old_tokens[old_start:old_stop]))
        new_names = [token for token in new_tokens[new_start:new_stop] if WORD.match(token[0])]
        # A change that extends beyond a list replaces the step, and not just its lemma.
        if not old_names or not all(
            any(start <= token.start() < stop for start, stop in ranges) for token in new_names
        ):
            continue
        added = [token[0] for token in new_names if _is_new_name(token[0], known_names)]
        if added and not any(_are_related(old, new) for old in old_names for new in added):
            return f"It replaces `{old_names[0]}` by the unrelated `{added[0]}`"
    return None


def iter_ablations(broken: str, repaired: str) -> Iterator[tuple[str, str]]:
    """Yield each list item that `repaired` adds to `broken`, and `repaired` without that item.

    If Lean accepts the second text too, the item plays no part in the proof.
    """
    code, known_names = mask_comments_and_literals(repaired), _list_names(broken)
    for items in _iter_lemma_lists(code):
        texts = [repaired[start:stop] for start, stop in items]
        for index, (start, stop) in enumerate(items):
            if any(_is_new_name(name, known_names) for name in _list_names(code[start:stop])):
                others = ", ".join(texts[:index] + texts[index + 1 :])
                yield texts[index], repaired[: items[0].start] + others + repaired[items[-1].stop :]


def _iter_lemma_lists(code: str) -> Iterator[list[Range]]:
    return (split_list(code, match.end() - 1)[0] for match in _LEMMA_LIST.finditer(code))


def _list_names(text: str) -> set[str]:
    return set(filter(WORD.match, TOKEN.findall(mask_comments_and_literals(text))))


def _is_new_name(name: str, known_names: set[str]) -> bool:
    """Return whether `name` is neither in `known_names` nor a projection of one, like `h.symm`."""
    # A capitalised prefix, as in `Nat.add_comm`, is a namespace and not a hypothesis.
    root = name if name[0].isupper() else name.partition(".")[0]
    return root != "this" and known_names.isdisjoint((name, root))


def _are_related(old_name: str, new_name: str) -> bool:
    old, new = (name.rpartition(".")[2] for name in (old_name, new_name))
    old_words, new_words = (
        {word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name)} for name in (old, new)
    )
    return bool(old_words & new_words - _CONNECTIVES) or (
        fuzz.ratio(old, new) >= MIN_NAME_SIMILARITY
    )
