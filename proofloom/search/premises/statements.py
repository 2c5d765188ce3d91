"""Splits a printed signature or goal into its conclusion, hypotheses, types and classes."""

import re
from dataclasses import dataclass, field

from proofloom.lean_env.syntax import split_signature
from proofloom.search.premises import notation
from proofloom.search.premises.terms import (
    APPLICATION,
    VARIABLE,
    Term,
    find_bound_names,
    parse_term,
)

#: Longer text is truncated. A goal keeps the start of its target and its last hypotheses.
MAX_CHARACTERS = 4000
_SORT = re.compile(r"\s*(?:Type|Sort|Prop)\b")
#: A line of a goal continues on the lines that are indented further than it.
_GOAL_ENTRY = re.compile(r"^( *)(\S.*(?:\n\1 +\S.*)*)", re.MULTILINE)


@dataclass
class Statement:
    conclusion: Term
    hypotheses: list[Term] = field(default_factory=list)
    types: list[Term] = field(default_factory=list)
    """The types of the variables that are not proofs, instances or types."""
    classes: list[Term] = field(default_factory=list)

    def add_binder(self, name: str, binder_type: Term, is_instance: bool = False) -> None:
        result = binder_type
        while result.head in (notation.FORALL, notation.ARROW) and result.arguments:
            result = result.arguments[-1]
        if is_instance or name.startswith("inst"):
            self.classes.append(result)
        elif result.head in notation.PROPOSITION_HEADS or name.startswith(("h", "H", "ih", "this")):
            self.hypotheses.append(binder_type)
        elif result.head not in ("Type", "Sort"):
            self.types.append(binder_type)

    def introduce_binders(self) -> None:
        """Move the leading quantifiers and implications of the conclusion into the context."""
        while self.conclusion.head in (notation.FORALL, notation.ARROW):
            if not self.conclusion.arguments:
                return
            *binders, self.conclusion = self.conclusion.arguments
            for binder in binders:
                self._add_quantified_binder(binder)

    def _add_quantified_binder(self, binder: Term) -> None:
        # Adjacent binders parse as an application, which appends each to the one before it.
        if binder.head == notation.ASCRIPTION and len(binder.arguments) >= 2:
            self.add_binder(binder.arguments[0].name, binder.arguments[1])
            for following in binder.arguments[2:]:
                self._add_quantified_binder(following)
        elif binder.head == "cons":
            self.classes += binder.arguments[:1]
            for following in binder.arguments[1:]:
                self._add_quantified_binder(following)
        elif binder.head not in (VARIABLE, APPLICATION):
            self.hypotheses.append(binder)


def parse_signature(signature: str) -> Statement:
    """Parse binders and a type, as in `(n : Nat) : n = n`, or a type alone."""
    signature = signature[:MAX_CHARACTERS]
    variables = find_bound_names(signature)
    parts = split_signature(signature)
    prefix = signature[: parts.colon_offset] if parts else ""
    # The colon of `∀ n : Nat, n = n` does not end a list of binders.
    if (
        parts is None
        or (prefix.strip() and not parts.binders)
        or prefix.lstrip()[:1] in tuple("∀∃")
    ):
        statement = Statement(parse_term(signature, variables))
    else:
        statement, start = Statement(parse_term(parts.conclusion, variables)), 0
        for binder in parts.binders:
            text, start = signature[start : binder.stop].strip(), binder.stop
            if not _SORT.match(binder.type):
                binder_type = parse_term(binder.type, variables)
                statement.add_binder(text[1:], binder_type, is_instance=text.endswith("]"))
    statement.introduce_binders()
    return statement


def parse_goal(state: str) -> Statement:
    """Parse the first goal of a printed `state`. Text with no `⊢` is parsed as a signature."""
    context, turnstile, rest = "\n".join(state.splitlines()).partition("⊢")
    if not turnstile:
        return parse_signature(state)
    target = re.split(r"\n\s*\n|\n\s*case |⊢", rest[:MAX_CHARACTERS], maxsplit=1)[0]
    context = context[-MAX_CHARACTERS:]
    entries = [re.split(r"\s:\s", text, maxsplit=1) for _, text in _GOAL_ENTRY.findall(context)]
    binders = [entry for entry in entries if len(entry) == 2]
    variables = find_bound_names(f"{context}\n{target}")
    variables.update(name for names, _ in binders for name in names.split())
    statement = Statement(parse_term(target, variables))
    for names, binder_type in binders:
        if not _SORT.match(binder_type):
            statement.add_binder(names, parse_term(binder_type, variables))
    statement.introduce_binders()
    return statement
