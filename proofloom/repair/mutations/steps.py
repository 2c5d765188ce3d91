"""The context of each tactic of a proof: its goal, its position in its block and its local names.

The tactic ranges come from Lean's parser. Goals and names are read from the text, so they are
approximate: they select plausible mutations, and Lean judges the result.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from proofloom.lean_env.analysis import Range
from proofloom.lean_env.syntax import (
    find_statement_end,
    mask_comments_and_literals,
    split_signature,
)
from proofloom.repair.proofs import StoredProof, TacticRange

#: A name that is not a field or a later component of a qualified name.
IDENTIFIER = re.compile(r"(?<![\w'.])[^\W\d][\w']*")
#: The names that by convention denote hypotheses, and other variables.
HYPOTHESIS_NAME = re.compile(r"(?!have$)i?h[\w']*|this")
_VARIABLE_NAME = re.compile(r"[^\W\dℕℤℚℝℂπ_][\d₀-₉']*|[a-z]s[\d₀-₉']*")
_TYPED_BINDER = re.compile(r"[({⦃]([\w' ]+?) ?: ")
_BINDING_TACTIC = re.compile(
    r"\b(?:have|let|obtain|r?intro|fun|with|suffices)\b([^:\n=]*)|\|([^|\n]*)=>"
)
#: The heads of the tactics that catch the errors of those nested in them, or may not run them.
_GUARDS = frozenset(("try", "first", "repeat", "repeat'", "any_goals", "all_goals"))
#: The symbols that classify a hypothesis, in order of precedence.
_CONNECTIVES = "∀∃↔→∨∧∣≡=<>≤≥≠"


@dataclass(frozen=True)
class Step:
    code: str
    """The proof's text, with comments and literals masked."""
    tactic: TacticRange
    parent: "Step | None"
    """The innermost tactic that contains this one."""
    theorem_conclusion: str

    @cached_property
    def claim(self) -> Range | None:
        """The range of the proposition that a `have` states."""
        text = self.code[self.tactic.start : self.tactic.stop].removeprefix("have")
        stop = find_statement_end(text) if self.tactic.head == "have" else None
        if stop is None or not (parts := split_signature(text[:stop])):
            return None
        start = self.tactic.start + len("have") + text.index(parts.conclusion, parts.colon_offset)
        return Range(start, start + len(parts.conclusion))

    @cached_property
    def goal(self) -> str:
        """The proposition that the enclosing `have` or theorem states."""
        if not self.parent:
            return self.theorem_conclusion
        claim = self.parent.claim
        return self.code[claim.start : claim.stop] if claim else self.parent.goal

    @cached_property
    def is_guarded(self) -> bool:
        """Whether it may not run, or its failure may be ignored: as after `try` or `<;>`."""
        if not (parent := self.parent):
            return False
        follows_combinator = not parent.tactic.head and parent.tactic.start < self.tactic.start
        return parent.tactic.head in _GUARDS or follows_combinator or parent.is_guarded


@lru_cache(maxsize=256)
def list_steps(proof: StoredProof) -> list[Step]:
    """Return a `Step` for each tactic of `proof`, in source order."""
    code = mask_comments_and_literals(proof.text)
    parts = split_signature(proof.statement)
    steps: list[Step] = []
    for tactic in proof.tactics:
        parent = steps[-1] if steps else None
        while parent and parent.tactic.stop < tactic.stop:
            parent = parent.parent
        steps.append(Step(code, tactic, parent, parts.conclusion if parts else ""))
    return steps


def ends_block(proof: StoredProof, start: int, stop: int) -> bool:
    """Return whether the tactics at `start:stop` end their block, and so close its goal."""
    code = mask_comments_and_literals(proof.text)
    following = re.compile(r"\s*").match(code, stop, proof.body_stop)
    if not following or following.end() == proof.body_stop:
        return True
    column = start - code.rfind("\n", 0, start) - 1
    is_continued = code.startswith(("<;>", ";"), following.end())
    return not is_continued and len(following[0].rpartition("\n")[2]) < column


def is_local_name(name: str) -> bool:
    """Return whether `name` by convention denotes a variable or a hypothesis."""
    return bool(_VARIABLE_NAME.fullmatch(name) or HYPOTHESIS_NAME.fullmatch(name))


@lru_cache(maxsize=1024)
def find_local_names(proof: StoredProof, offset: int) -> dict[str, str | None]:
    """Return the sort of each variable and hypothesis in scope at `offset`, oldest first.

    A variable's sort is its type, and a hypothesis's its main connective. None means unknown.
    """
    code = mask_comments_and_literals(proof.text)
    signature = code[proof.own_names[0][1] : proof.body_start]
    names: dict[str, str | None] = {}
    # A variable of the enclosing section is recognised by its name.
    for name in IDENTIFIER.findall(signature):
        if _VARIABLE_NAME.fullmatch(name) and not re.search(rf"[∀∃∑∏] *\(?{name}\b", signature):
            names[name] = None
    parts = split_signature(signature)
    start = 0
    for binder in parts.binders if parts else ():
        if match := _TYPED_BINDER.search(signature, start, binder.stop):
            names |= {name: _classify_type(name, binder.type) for name in match[1].split()}
        start = binder.stop
    for step in list_steps(proof):
        is_in_open_block = not step.parent or step.parent.tactic.stop > offset
        if step.tactic.start < offset and is_in_open_block:
            names |= _iter_bound_names(step, offset)
    return names


def _iter_bound_names(step: Step, offset: int) -> Iterator[tuple[str, str | None]]:
    code, (start, stop, head) = step.code, step.tactic
    if head == "have" and stop > offset:
        return
    # The nested steps bind their own names.
    matches = _BINDING_TACTIC.findall(re.split(r"\bby\b|:=|·", code[start : min(stop, offset)])[0])
    names = IDENTIFIER.findall(" ".join(map("".join, matches)))
    if step.claim:
        name = names[0] if names else "this"
        yield name, _classify_type("h", code[step.claim.start : step.claim.stop])
    else:
        yield from ((name, None) for name in names or ["this"] * (head == "have"))


def _classify_type(name: str, type_text: str) -> str:
    if not HYPOTHESIS_NAME.fullmatch(name):
        return " ".join(type_text.split())
    connective = next((symbol for symbol in _CONNECTIVES if symbol in type_text), "")
    return f"hypothesis {'<' if connective in set('>≤≥') else connective}"
