"""Learns edit rules from pairs of a broken and a repaired proof."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product
from typing import NamedTuple

from rapidfuzz.distance import Indel
from rapidfuzz.fuzz import token_sort_ratio
from rapidfuzz.utils import default_process

from proofloom.lean_env.brackets import compute_depth_change
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.search.edit_rules import (
    ANY_ITEM,
    EditRule,
    EditRuleIndex,
    RuleKind,
)
from proofloom.repair.search.lexing import (
    PART,
    TOKEN,
    WORD,
    find_first_name,
    get_base_name,
    split_name,
)
from proofloom.repair.search.list_order import find_lists

#: A longer change is specific to its proof.
MAX_RULE_TOKENS = 8
#: A longer hunk is a new proof, and aligning its tokens takes quadratic time.
MAX_HUNK_CHARACTERS = 2000
#: A list that gains more items was regenerated, as by `simp?`.
MAX_ADDED_ITEMS = 4
MIN_CONFIDENCE = 0.02

_BOUND_NAME = re.compile(rf"(?:[({{]|\b(?:have|let|replace) )({PART}) :")
_HYPOTHESIS_NAME = re.compile(r"this|i?h\w{0,2}[₀-₉\d']*|[^\W\d_A-Z][₀-₉\d']*")
#: Matches the text before the opening bracket of a lemma list.
_LIST_TACTIC = re.compile(r"\b(?:d?simp\w*|norm_num|field_simp|grind|e?rwa?)\b[^][\n;]*(?<= )\Z")


class RepairPair(NamedTuple):
    theorem: str
    """Identifies the theorem, so that several broken versions of it count once."""
    broken: str
    repaired: str


class _Change(NamedTuple):
    kind: RuleKind
    old_text: str
    new_text: str


def mine_edit_rules(pairs: Iterable[RepairPair]) -> list[EditRule]:
    """Return the rules that `pairs` support, sorted, whatever the order of `pairs`."""
    changes: dict[str, set[_Change]] = defaultdict(set)
    broken_texts: dict[str, list[str]] = defaultdict(list)
    for theorem, *texts in pairs:
        broken, repaired = map(mask_comments_and_literals, texts)
        broken_texts[theorem].append(broken)
        bound_names = set(_BOUND_NAME.findall(f"{broken}\n{repaired}"))
        changes[theorem].update(
            change
            for iter_changes in (_iter_replacements, _iter_list_changes)
            for change in iter_changes(broken, repaired)
            if not _mentions_local(change, bound_names)
        )
    supports = Counter(change for items in changes.values() for change in items)
    patterns = {change.old_text for change in supports if change.kind is RuleKind.REPLACE}
    index = EditRuleIndex([EditRule(RuleKind.REPLACE, text, "", 0, 0) for text in patterns])
    match_counts = Counter(
        pattern for texts in broken_texts.values() for pattern in _find_patterns(index, texts)
    )
    rules = (
        EditRule(*change, support, match_counts[change.kind is RuleKind.REPLACE, change.old_text])
        for change, support in supports.items()
    )
    return sorted(rule for rule in rules if rule.confidence >= MIN_CONFIDENCE)


def _mentions_local(change: _Change, bound_names: set[str]) -> bool:
    """Return whether `change` has the name of a variable, which means nothing in other proofs."""
    tokens = TOKEN.findall(f"{change.old_text} {change.new_text}")
    heads = (token.partition(".")[0] for token in tokens)
    return any(head in bound_names or _HYPOTHESIS_NAME.fullmatch(head) for head in heads)


def _find_patterns(index: EditRuleIndex, texts: Sequence[str]) -> set[tuple[bool, str]]:
    """Return each `old_text` in `texts`, after whether it is that of a `REPLACE` rule."""
    patterns = set()
    for text in texts:
        patterns |= {(True, rule.old_text) for rule, _, _ in index.find_replacements(text)}
        for items in _iter_lemma_lists(text):
            patterns |= {(False, name) for name in (ANY_ITEM, *items)}
    return patterns


def _iter_replacements(broken: str, repaired: str) -> Iterator[_Change]:
    old_lines, new_lines = ([line.strip() for line in t.split("\n")] for t in (broken, repaired))
    matcher = SequenceMatcher(None, old_lines, new_lines, autojunk=False)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        old, new = (
            "\n".join(old_lines[old_start:old_stop]),
            "\n".join(new_lines[new_start:new_stop]),
        )
        if tag == "replace" and max(len(old), len(new)) <= MAX_HUNK_CHARACTERS:
            yield from _iter_hunk_replacements(old, new)


def _iter_hunk_replacements(old: str, new: str) -> Iterator[_Change]:
    """Yield the changed token ranges. An insertion or deletion includes an adjacent token."""
    old_tokens, new_tokens = (list(TOKEN.finditer(text)) for text in (old, new))
    matcher = SequenceMatcher(
        None, [token[0] for token in old_tokens], [token[0] for token in new_tokens], autojunk=False
    )
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        margins = {"equal": [], "replace": [(0, 0)]}.get(tag, [(1, 0), (0, 1)])
        for left, right in margins:
            if min(old_start, new_start) < left or old_stop + right > len(old_tokens):
                continue
            old_text = _get_text(old_tokens[old_start - left : old_stop + right])
            new_text = _get_text(new_tokens[new_start - left : new_stop + right])
            if _is_reusable(old_text, new_text):
                yield _Change(RuleKind.REPLACE, *_strip_shared_components(old_text, new_text))


def _get_text(tokens: Sequence[re.Match[str]]) -> str:
    return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""


def _is_reusable(old_text: str, new_text: str) -> bool:
    """Return whether the replacement is short, keeps brackets balanced and leaves lists alone."""
    return (
        WORD.search(old_text) is not None
        and compute_depth_change(old_text) == compute_depth_change(new_text)
        and not any(
            not text or "\n" in text or "," in text or len(TOKEN.findall(text)) > MAX_RULE_TOKENS
            for text in (old_text, new_text)
        )
    )


def _strip_shared_components(old_text: str, new_text: str) -> tuple[str, str]:
    """Reduce a change of one name, such as `h.foo.1` to `h.bar.1`, to `foo` and `bar`."""
    if not (TOKEN.fullmatch(old_text) and TOKEN.fullmatch(new_text)):
        return old_text, new_text
    old_parts, new_parts = split_name(old_text), split_name(new_text)
    for end in (0, -1):
        while min(len(old_parts), len(new_parts)) > 1 and old_parts[end] == new_parts[end]:
            del old_parts[end], new_parts[end]
    return ".".join(old_parts), ".".join(new_parts)


def _iter_lemma_lists(code: str) -> Iterator[dict[str, str]]:
    """Yield the items of each lemma list in `code`, by their names."""
    for items in find_lists(code):
        opening = code.rfind("[", 0, items[0].start)
        if _LIST_TACTIC.search(code, max(opening - 60, 0), opening):
            texts = (" ".join(item.new.split()) for item in items)
            yield {name: text for text in texts if (name := get_base_name(text))}


def _iter_list_changes(broken: str, repaired: str) -> Iterator[_Change]:
    """Yield the changes from each changed list to the most similar of the new lists."""
    old_lists, new_lists = (list(_iter_lemma_lists(text)) for text in (broken, repaired))
    changed_lists = [items for items in new_lists if items not in old_lists]
    for old in (items for items in old_lists if items not in new_lists and changed_lists):
        new = max(changed_lists, key=lambda items: _compute_similarity(old, items))
        added = [item for name, item in new.items() if name not in old]
        if not _compute_similarity(old, new) or len(added) > MAX_ADDED_ITEMS:
            continue
        removed = [item for name, item in old.items() if name not in new]
        successors = _match_successors(removed, added)
        for item in removed:
            if successor := successors.get(item):
                names = _strip_shared_components(find_first_name(item), find_first_name(successor))
                yield _Change(RuleKind.REPLACE, *names)
            else:
                yield _Change(RuleKind.DROP_ITEM, get_base_name(item), "")
        for item in added:
            if TOKEN.fullmatch(item.removeprefix("←").strip()) and item not in successors.values():
                yield from (_Change(RuleKind.ADD_ITEM, name, item) for name in (ANY_ITEM, *old))


def _match_successors(removed: Sequence[str], added: Sequence[str]) -> dict[str, str]:
    """Pair removed with added items, each at most once, the most similar first."""
    successors: dict[str, str] = {}
    pairs = product(removed, added)
    for old, new in sorted(pairs, key=lambda p: -token_sort_ratio(*p, processor=default_process)):
        if old not in successors and new not in successors.values():
            successors[old] = new
    return successors


def _compute_similarity(old: dict[str, str], new: dict[str, str]) -> float:
    """Return the share of the tokens that two lists have in common, whatever their order."""
    old_tokens, new_tokens = (sorted(WORD.findall(" ".join(i.values()))) for i in (old, new))
    return Indel.normalized_similarity(old_tokens, new_tokens)
