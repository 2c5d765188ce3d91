"""Replacements of unknown names, which one repair passes on to the next."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.search.lexing import TOKEN

UNKNOWN_NAME_ERROR = (
    r"\A(?:unknown (?:identifier|constant)|invalid field.*does not contain) [`']([^`\s]+)[`']"
)
#: Excludes short names and plain words, which are usually hypotheses or tactics.
_LEMMA_NAME = re.compile(r"[^\W\d]\S+[._]\S+")


def find_unknown_lemma(error_message: str) -> str | None:
    """Return the name that `error_message` reports as unknown, unless it looks like a local."""
    match = re.search(UNKNOWN_NAME_ERROR, error_message, re.IGNORECASE)
    return match[1] if match and _LEMMA_NAME.fullmatch(match[1]) else None


def find_known_replacements(renames: Mapping[str, str], name: str) -> list[str]:
    """Return the replacements in `renames` of `name`, and then of its other spellings."""
    entries = sorted(dict(renames).items(), key=lambda entry: entry[0] != name)
    return [
        new_name
        for old_name, new_name in entries
        if f".{name}".endswith(f".{old_name}") or old_name.endswith(f".{name}")
    ]


def iter_renames(
    original: str, repaired: str, unknown_names: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield each of `unknown_names` that `repaired` replaces by another name, with that name."""
    old, new = (TOKEN.findall(mask_comments_and_literals(text)) for text in (original, repaired))
    for tag, old_start, _, new_start, _ in SequenceMatcher(None, old, new, False).get_opcodes():
        if tag != "replace":
            continue
        old_parts, new_parts = old[old_start].split("."), new[new_start].split(".")
        for name in filter(_LEMMA_NAME.fullmatch, unknown_names):
            *namespace, base_name = name.split(".")
            if base_name not in old_parts:
                continue
            stop = old_parts.index(base_name) + 1
            head = new_parts[: len(new_parts) - len(old_parts[stop:])]
            # In `h.foo`, the name that Lean looks up is in the namespace of the type of `h`.
            is_field = not f".{name}".endswith("." + ".".join(old_parts[:stop]))
            new_name = ".".join([*namespace, *head[-1:]] if is_field else head)
            if head and _LEMMA_NAME.fullmatch(new_name):
                yield name, new_name
