"""Edit rules: the replacements and changes of lemma lists that repaired other proofs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from proofloom.core.hashing import digest_values
from proofloom.repair.search.lexing import PART

#: Unlike `TOKEN`, it splits a name at its dots, so that `h.foo` and `Nat.foo` both contain `foo`.
COMPONENT = re.compile(rf"{PART}|\d+|\S")
#: The `old_text` of an `ADD_ITEM` rule that applies to every lemma list.
ANY_ITEM = ""


class RuleKind(StrEnum):
    REPLACE = "replace"
    """Replaces the tokens of `old_text` by `new_text`."""
    DROP_ITEM = "drop_item"
    """Deletes the item of a lemma list that has the name `old_text`."""
    ADD_ITEM = "add_item"
    """Appends `new_text` to a lemma list that has an item with the name `old_text`."""


class EditRule(NamedTuple):
    kind: str
    old_text: str
    new_text: str
    support: int
    """The number of theorems whose repair made this edit."""
    match_count: int
    """The number of theorems whose broken proof contained `old_text`."""

    @property
    def confidence(self) -> float:
        """The smoothed probability that a broken proof with `old_text` needs this edit."""
        return self.support / (self.match_count + 1)


class EditRuleIndex:
    """Finds the rules that match a text, in time that does not grow with the number of rules."""

    def __init__(self, rules: Collection[EditRule]) -> None:
        self._rules = rules
        self._item_rules: dict[tuple[str, str], list[EditRule]] = defaultdict(list)
        self._replacements: dict[tuple[str, ...], list[EditRule]] = defaultdict(list)
        for rule in sorted(rules, key=lambda rule: (-rule.confidence, rule)):
            if rule.kind == RuleKind.REPLACE:
                self._replacements[tuple(COMPONENT.findall(rule.old_text))].append(rule)
            else:
                self._item_rules[rule.kind, rule.old_text].append(rule)
        self._max_length = max(map(len, self._replacements), default=0)

    @cached_property
    def rules_id(self) -> str:
        return digest_values(sorted(self._rules))

    def get_item_rules(self, kind: RuleKind, item_name: str) -> list[EditRule]:
        """Return the rules of `kind` for a list item, the most confident first."""
        return self._item_rules.get((kind, item_name), [])

    def find_replacements(self, code: str) -> Iterator[tuple[EditRule, int, int]]:
        """Yield each `REPLACE` rule that matches `code`, with the range of each match."""
        matches = list(COMPONENT.finditer(code))
        tokens = tuple(match[0] for match in matches)
        for start in range(len(tokens)):
            for stop in range(start + 1, min(start + self._max_length, len(tokens)) + 1):
                for rule in self._replacements.get(tokens[start:stop], ()):
                    yield rule, matches[start].start(), matches[stop - 1].end()
