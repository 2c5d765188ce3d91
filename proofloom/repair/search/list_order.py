"""Restoration of the original order in the lemma lists that a repair has edited."""

from collections.abc import Iterator
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from proofloom.lean_env.brackets import CLOSING_BRACKETS, OPENING_BRACKETS
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit, apply_edits


def find_lists(text: str) -> list[list[Edit]]:
    """Return the items of each list in square brackets, each as an edit that changes nothing."""
    code = mask_comments_and_literals(text)
    lists: list[list[Edit]] = []
    open_brackets: list[list[int]] = []
    for offset, character in enumerate(code):
        if character in OPENING_BRACKETS:
            open_brackets.append([offset])
        elif character == "," and open_brackets:
            open_brackets[-1].append(offset)
        elif character in CLOSING_BRACKETS and open_brackets:
            separators = [*open_brackets.pop(), offset]
            items = []
            for start, stop in pairwise(separators):
                content = code[start + 1 : stop]
                item_start = stop - len(content.lstrip())
                item_stop = item_start + len(content.strip())
                items.append(Edit(item_start, item_stop, text[item_start:item_stop]))
            lists += [items] * (character == "]")
    return lists


def iter_reordered_texts(original: str, repaired: str) -> Iterator[str]:
    """Yield `repaired` with one list in the order of `original`.

    An added item takes the position of a removed one, if there is one.
    """
    old_lists = [[item.new for item in items] for items in find_lists(original)]
    for items in find_lists(repaired):
        names = [item.new for item in items]
        if not old_lists or names in old_lists:
            continue
        old_names = max(old_lists, key=lambda old: (len({*old} & {*names}), -len(old)))
        added = [name for name in names if name not in old_names]
        ordered = []
        for name in dict.fromkeys(old_names):
            ordered += [name] * names.count(name) or [added.pop(0) for _ in added[:1]]
        ordered += added
        if Levenshtein.distance(old_names, ordered) < Levenshtein.distance(old_names, names):
            pairs = zip(items, ordered, strict=True)
            yield apply_edits(repaired, (item._replace(new=name) for item, name in pairs))
