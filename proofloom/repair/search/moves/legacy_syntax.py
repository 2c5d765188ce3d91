"""Moves that translate Lean 3 syntax, and the custom tactic syntax of tutorials, to Lean 4."""

import re
from collections.abc import Iterator

from proofloom.lean_env.brackets import CLOSING_BRACKETS, compute_depth_change
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import AttemptIterator, build_attempt
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import get_column

_LEGACY_SYNTAX_REASON = "The proof used the syntax of Lean 3 or of a tutorial."
_REST = r"[^\n,;{}]*[^\s,;{}]"
#: Pairs of a pattern and its replacement template.
_RULES = (
    (r"(?<=:=)\s*begin\b", " by"),
    (r"\bbegin\b", "by"),
    (r",?\s*\bend\b(?!\w)", ""),
    (r"(?:λ|\bfun\b)\s*((?:[^\s,()=↦⟨]+\s*|\([^()]*\)\s*|⟨[^⟩]*⟩\s*)+?)(?:,| ->| →)", r"fun \1 =>"),
    (r"\b(rwa?|rewrite|erw) +(?![\[(+-])(" + _REST + r"?)(?= at |\s*[\n,;}]|\s*\Z)", r"\1 [\2]"),
    (r"\b(simp only|simp) +(?![\[(+-]|at\b|only\b)([\w.']+)", r"\1 [\2]"),
    (r"\b(?:refl|reflexivity)\b(?<![.\w]refl)", "rfl"),
    (r"\bsymmetry\b", "symm"),
    (r"\btriv\b", "trivial"),
    (r"\bdec_trivial\b", "(by decide)"),
    (r"\bby_contra(?:diction)? +(\w+)", r"apply Classical.byContradiction; intro \1"),
    (r"\b(?:use|existsi) +([^\n;{}]*[^\s,;{}])", r"refine ⟨\1, ?_⟩"),
    (r"\b(show [^\n]*?),\s*from\b", r"\1 from"),
    (r"\b(have [^\n]*?),\s*from\b", r"\1 :="),
    (r"\b(have [^\n]*?),\s*by\b", r"\1 := by"),
    (r"(?<![\w.])(nat|int|list|and|or|iff|eq|exists|false|true|bool|classical)\.", r"\1."),
)
_BINDERS = re.compile(r"[∀∃λΣΠ∑∏]|\b(?:fun|use|exists|existsi|match)\b|=>|↦|\bwith\b|[][(),⟨⟩\n]")


def _iter_rule_edits(context: FailureContext, pattern: str, template: str) -> Iterator[Edit]:
    code = mask_comments_and_literals(context.text)
    for match in re.compile(pattern).finditer(code, context.analysis.value_offset or 0):
        # A captured group may contain a string literal, so expand the match on the unmasked text.
        unmasked_match = re.compile(pattern).match(context.text, match.start())
        new = (
            unmasked_match if unmasked_match and unmasked_match.end() == match.end() else match
        ).expand(template)
        yield Edit(*match.span(), new.capitalize() if template == r"\1." else new)


def _iter_comma_edits(context: FailureContext) -> Iterator[Edit]:
    """Yield edits for the commas that separate tactics: those outside brackets and binders."""
    code, depth, pending_commas = mask_comments_and_literals(context.text), 0, 0
    for match in _BINDERS.finditer(code, context.analysis.value_offset or 0):
        token = match[0]
        depth += compute_depth_change(token)
        if depth or token in CLOSING_BRACKETS:
            continue
        if token == ",":
            ends_line = re.compile(r" *(\n|\}|\Z)").match(code, match.end())
            if not pending_commas or (
                ends_line and code[match.start() - 1] != " " and pending_commas > 9
            ):
                yield Edit(*match.span(), "" if ends_line else ";")
            pending_commas = max(pending_commas - 1, 0)
        elif token == "\n":
            pending_commas *= pending_commas < 9
        elif token in ("=>", "↦", "with"):
            pending_commas = max(pending_commas - 1, 0) if token != "with" else 0
        else:
            # These take any number of commas, up to the end of their line.
            pending_commas += 99 if token in ("use", "exists", "existsi", "match") else 1


def translate_legacy_syntax(context: FailureContext) -> AttemptIterator:
    """Yield one attempt for each translation rule, and one that applies all rules."""
    if context.error_class not in ("syntax", "unknown_name"):
        return
    code = mask_comments_and_literals(context.text)
    tactic_mode = re.search(r"\b(begin|by)\b", code[context.analysis.value_offset or 0 :])
    assume = r"intro \1" if tactic_mode else r"fun \1 =>"
    rules = [*_RULES, (r"\bassume +([^\n,]*[^\s,])" + ",?" * (not tactic_mode), assume)]
    groups = [list(_iter_rule_edits(context, *rule)) for rule in rules]
    groups = [group for group in (*groups, list(_iter_comma_edits(context))) if group]
    combined_edits: list[Edit] = []
    for group in groups:
        yield build_attempt(1.5, *group, reason=_LEGACY_SYNTAX_REASON)
        combined_edits += [edit for edit in group if not any(map(edit.overlaps, combined_edits))]
    yield build_attempt(0, *combined_edits, reason=_LEGACY_SYNTAX_REASON)


def translate_named_cases(context: FailureContext) -> AttemptIterator:
    """Yield translations of `induction n with d hd` and `cases h with a b` to Lean 4."""
    pattern = r"\b(induction|cases)'? +([^\n|]+?) with((?: +[\w']+)+)(?= *(?:[\n,;}]|\Z))"
    match = re.compile(pattern).search(
        mask_comments_and_literals(context.text), context.analysis.value_offset or 0
    )
    if not match or not context.is_malformed:
        return
    tactic, target, names = match[1], match[2], match[3].split()
    line_prefix = "\n" + " " * get_column(context.text, match.start())
    options = [(2.5, f"{tactic} {target}")]
    if tactic == "cases":
        options += [(1, f"rcases {target} with {' | '.join(names)}")]
        options += [(1, f"obtain ⟨{', '.join(names)}⟩ := {target}")]
    # The remaining text is either one line per case, or a sequence that solves the case goals in
    # order.
    lines = context.text[match.end() :].split(line_prefix)
    for empty, step in (("zero", "succ"), ("nil", "cons")):
        arms = f"{line_prefix}| {empty} => ", f"{line_prefix}| {step} {' '.join(names)} => "
        options.append((1.4, f"{tactic} {target} with{arms[0]}?_{arms[1]}?_"))
        if len(lines) == 3 and not lines[0] and not any("\n" in line for line in lines):
            cases = "".join(
                arm + line.lstrip("· ") for arm, line in zip(arms, lines[1:], strict=True)
            )
            edit = Edit(match.start(), len(context.text), f"{tactic} {target} with{cases}")
            yield build_attempt(0.8, edit, reason=_LEGACY_SYNTAX_REASON)
    for cost, new in options:
        yield build_attempt(cost, Edit(*match.span(), new), reason=_LEGACY_SYNTAX_REASON)
