"""Template annotations, which state only what Lean's message and the known edit establish.

The sentences in this module are training data: rewording them changes the rows.
"""

import re
from collections import Counter
from itertools import chain, count

from proofloom.lean_env.syntax import IDENTIFIER_PATTERN
from proofloom.repair.failures import Change, FailedProof

#: Longer types and goals are not quoted; the example includes the error message anyway.
MAX_QUOTE_LENGTH = 160

_INDENTED = r"\n((?:  .*\n?)+)"
_GOAL = re.compile(r"^⊢\s(.*(?:\n  .*)*)", re.MULTILINE)
#: `?_`, `?m.12`, `?u.3`, `?n` or `?case.name`, but not the `?` of `head?` or `l[i]?`.
_METAVARIABLE = re.compile(
    rf"(?<![\w'])\?(?:[mu]\.\d+|{IDENTIFIER_PATTERN}(?:\.{IDENTIFIER_PATTERN})*(?:✝[⁰¹²³⁴-⁹]*)?)"
)
#: Triples of an error class, a pattern for its message, and a template for the captured groups.
_DETAILED_TEMPLATES = (
    (
        "type_mismatch",
        rf"has type{_INDENTED}(?:of sort .*?)?but is expected to have type{_INDENTED}",
        "Lean finds a term of type {} where it needs {}",
    ),
    (
        "rewrite_failed",
        rf"(?:occurrence|instance) of the pattern(?: in the target expression)?{_INDENTED}",
        "the rewrite looks for {}, which does not occur in its target",
    ),
    (
        "apply_failed",
        rf"could not unify .*{_INDENTED}with(?: the goal)?{_INDENTED}",
        "{} does not unify with the goal {}",
    ),
    ("unknown_name", r"[`'](.+)[`']", "nothing named {} is in scope"),
    ("function_expected", rf"at{_INDENTED}", "{} is given more arguments than it takes"),
    ("missing_instance", rf"\A[Ff]ailed.*{_INDENTED}", "Lean finds no instance of {}"),
    ("unsolved_goals", _GOAL, "the goal {} is left unproved"),
    ("no_progress", r"\A[`']?(\w+)[`']? made", "{} finds nothing to simplify"),
)
_GENERIC_DESCRIPTIONS = {
    "syntax": "the text does not parse",
    "invalid_field": "the field or projection does not apply to that term",
    "type_mismatch": "a term does not have the type that is needed",
    "function_expected": "a term is given more arguments than it takes",
    "unsolved_goals": "a goal is left unproved",
    "no_goals": "a tactic runs after its goal is already closed",
    "not_inferred": "Lean cannot infer an argument",
    "termination": "Lean cannot show that the recursion ends",
    "recursion_depth": "Lean reaches its recursion limit",
}
#: The cause of each of the prover mistakes, given the quoted wrong text and its line.
_MISTAKE_CAUSES = {
    "wrong_constant": "The `have` at line {line} has the wrong number, {wrong}.",
    "dropped_hint": "{wrong} at line {line} is missing a hint that the proof needs.",
    "extra_step": "{wrong} at line {line} is one step too many.",
    "wrong_cast": "{wrong} at line {line} lacks the cast that the proof needs.",
}


def build_explanation(failure: FailedProof) -> str:
    lines = {_narrow_change(change).line for change in failure.changes}
    location = "" if lines == {failure.line} else f" (line {failure.line})"
    description = describe_error(failure.error, failure.error_class, failure.state)
    return f"{_describe_cause(failure)} As a result, {description}{location}."


def build_fix_suggestion(failure: FailedProof) -> str:
    return "\n".join(_describe_fix(failure, _narrow_change(change)) for change in failure.changes)


def _narrow_change(change: Change) -> Change:
    """Return `change`, without the correct line that precedes an extra step."""
    if change.kind != "extra_step":
        return change
    return Change(change.kind, change.line + 1, change.wrong.partition("\n")[2].strip(), "")


def _describe_cause(failure: FailedProof) -> str:
    first, *other_changes = changes = list(map(_narrow_change, failure.changes))
    if other_changes:
        # Only the first error is recorded, so there is no evidence that every change is wrong.
        *leading, last = (
            f"{_quote_code(_get_first_line(change.wrong))} (line {change.line})"
            for change in changes
        )
        return f"At least one of {', '.join(leading)} and {last} does not fit its place."
    if first.kind == "theorem":
        signature_clause = _describe_signature(failure.swap_columns.get("incorrect_formal"))
        return (
            f"Line {first.line} uses {_quote_code(first.wrong)}{signature_clause}, "
            "and that is the wrong fact."
        )
    if first.kind in _MISTAKE_CAUSES:
        return _MISTAKE_CAUSES[first.kind].format(wrong=_quote_code(first.wrong), line=first.line)
    if first.kind == "tactic":
        return f"{_quote_code(first.wrong)} is the wrong tactic at line {first.line}."
    if "\n" in first.wrong or first.kind == "multi_line":
        return f"The steps from line {first.line} on do not prove what remains."
    if first.kind == "real":
        return f"Line {first.line} no longer works with what the file now imports and declares."
    return f"{_quote_code(first.wrong)} is the wrong step at line {first.line}."


def describe_error(error: str, error_class: str, state: str) -> str:
    """Return a clause that describes `error`. `state` has the goals before the failing step."""
    return _replace_metavariables(_build_error_clause(error, error_class, state), error + state)


def _build_error_clause(error: str, error_class: str, state: str) -> str:
    for template_class, pattern, template in _DETAILED_TEMPLATES:
        match = template_class == error_class and re.search(pattern, error)
        if match and all(map(_is_quotable, match.groups())):
            return template.format(*map(_quote_code, match.groups()))
    if error_class in _GENERIC_DESCRIPTIONS:
        return _GENERIC_DESCRIPTIONS[error_class]
    report = f'Lean reports "{_summarize_message(error)}"'
    # A step such as `rwa` or `rintro` changes the goal before it fails, so only the goal in `error`
    # is known to be the one on which it fails.
    error_goal = _GOAL.search(error)
    goal = error_goal or _GOAL.search(state)
    if not goal or not _is_quotable(goal[1]):
        return report
    relation = "on" if error_goal else "in a step that starts from"
    return f"{report} {relation} the goal {_quote_code(goal[1])}"


def _replace_metavariables(clause: str, context: str) -> str:
    """Return `clause` with `_` for each metavariable, or a name absent from `context` if it recurs.

    A pattern such as `gcd ?n ?n` would match more terms as `gcd _ _`.
    """
    occurrence_counts = Counter(_METAVARIABLE.findall(clause))
    repeated = [
        metavariable
        for metavariable, occurrence_count in occurrence_counts.items()
        if occurrence_count > 1 and not re.fullmatch(r"\?(_|u\.\d+)", metavariable)
    ]
    used_names = set(re.findall(r"[A-Za-z][A-Za-z0-9]*", _METAVARIABLE.sub("", context)))
    candidates = chain("xyzwuvst", (f"x{number}" for number in count(1)))
    names = dict(
        zip(repeated, (name for name in candidates if name not in used_names), strict=False)
    )
    clause = _METAVARIABLE.sub(lambda match: names.get(match[0], "_"), clause)
    if not names:
        return clause
    *leading, last = map(_quote_code, names.values())
    subject = f"{', '.join(leading)} and {last} are" if leading else f"{last} is"
    return f"{clause}, where {subject} undetermined"


def _summarize_message(error: str) -> str:
    """Return the first sentence of `error`, or its first clause if the sentence is too long."""
    match = re.match(r".*(?:\n  .*(?:\n[a-z].*)?)*", error)
    first_sentence = " ".join(match[0].split()) if match else error
    is_complete = _is_quotable(first_sentence) and not _get_first_line(error).endswith(":")
    return (first_sentence if is_complete else _get_first_line(error).partition(": ")[0]).rstrip(
        ":. "
    )


def _describe_fix(failure: FailedProof, change: Change) -> str:
    if change.kind == "extra_step":
        return f"Remove {_quote_code(change.wrong)} at line {change.line}."
    if "\n" in change.wrong + change.right:
        last_line = change.line + change.wrong.count("\n")
        location = (
            f"lines {change.line} to {last_line}"
            if last_line > change.line
            else f"line {last_line}"
        )
        if "\n" not in change.right:
            return f"Replace {location} with {_quote_code(change.right)}."
        indentation = re.search(rf"(?m)^( *).*{re.escape(change.right)}", failure.correct)
        return f"Replace {location} with:\n{indentation[1] if indentation else ''}{change.right}"
    has_signature = change.kind == "theorem" and len(failure.changes) == 1
    signature_clause = (
        _describe_signature(failure.swap_columns.get("correct_formal")) if has_signature else ""
    )
    quoted_incorrect, quoted_correct = _quote_code(change.wrong), _quote_code(change.right)
    return (
        f"At line {change.line}, "
        f"replace {quoted_incorrect} with {quoted_correct}{signature_clause}."
    )


def _describe_signature(signature: str | None) -> str:
    if signature is None or not _is_quotable(signature):
        return ""
    return f", which states {_quote_code(signature.removeprefix(':'))}"


def _get_first_line(text: str) -> str:
    return text.partition("\n")[0]


def _is_quotable(text: str) -> bool:
    return len(" ".join(text.split())) <= MAX_QUOTE_LENGTH


def _quote_code(code: str) -> str:
    return f"`{' '.join(code.split())}`"
