"""Moves for case alternatives that are missing, redundant or misnamed."""

import re

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import AttemptIterator, assign_rank_costs, build_attempt
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import get_column, is_first_on_line, replace_node

_ARM_KINDS = ("inductionAlt", "matchAlt")


def _find_arms(node: SyntaxNode) -> list[SyntaxNode]:
    """Return the arms of the first case split inside `node`."""
    first = next((inner for inner in node.iter_subtree() if inner.kind in _ARM_KINDS), None)
    return (
        [arm for arm in first.parent.named_children if arm.kind in _ARM_KINDS]
        if first and first.parent
        else []
    )


def add_missing_case(context: FailureContext) -> AttemptIterator:
    """Yield an edit that appends the missing arm.

    Its proof is `rfl`, which later moves replace if it fails.
    """
    if match := context.match_error(r"\Aalternative [`'](\S+)[`'] has not been provided"):
        patterns, split = [match[1]], context.failing_tactic
    elif context.match_error(r"\Amissing cases"):
        patterns = [line for line in context.error_message.split("\n")[1:] if line.strip()][:1]
        ancestors = context.error_node.iter_ancestors() if context.error_node else ()
        split = next((node for node in ancestors if _find_arms(node)), None)
    else:
        return
    if not split or not (arms := _find_arms(split)):
        return
    last = arms[-1]
    separator = (
        "\n" + " " * get_column(context.text, last.start)
        if is_first_on_line(context.text, last)
        else " "
    )
    proof = "rfl" if split.is_tactic else "by rfl"
    for pattern in patterns:
        pattern = re.sub(r"^\(([^(),]*)\)$", r"\1", pattern)
        edit = Edit(last.stop, last.stop, f"{separator}| {pattern} => {proof}")
        yield build_attempt(0, edit, reason=f"The case `{pattern}` was missing.")


def remove_redundant_case(context: FailureContext) -> AttemptIterator:
    pattern = r"\A(invalid alternative name|redundant alt|unused alt|duplicate alt|.* not needed)"
    if not context.error_node or not context.match_error(pattern):
        return
    if (
        arm := next(
            (node for node in context.error_node.iter_ancestors() if node.kind in _ARM_KINDS), None
        )
    ) and arm.parent:
        start = len(context.text[: arm.start].rstrip())
        cost = 1.5 if context.match_error("invalid") else 0
        yield build_attempt(cost, Edit(start, arm.stop, ""), reason="One case does not arise.")


def fix_case_names(context: FailureContext) -> AttemptIterator:
    """Yield edits to the tag of a case, or to the names that it binds for constructor fields."""
    ancestors = list(context.error_node.iter_ancestors()) if context.error_node else []
    arm = next((node for node in ancestors if node.kind == "inductionAlt"), None)
    if match := context.match_error(r"\A(?:invalid alternative name|case tag) [`'](\S+?)[`']"):
        enclosing_node = (
            arm if arm and context.match_error(r"\Ainvalid") else context.failing_tactic
        )
        goal = context.analysis.diagnostic.goal if context.analysis.diagnostic else ""
        tags = re.findall(r"(?m)^case (\S+)", goal) + re.findall(
            r"`([\w.']+)`", context.error_message
        )
        reason = f"No case is named `{match[1]}`."
        for node in enclosing_node.iter_subtree() if enclosing_node else ():
            if node.kind == "ident" and context.get_source(node) == match[1]:
                for tag, cost in assign_rank_costs(dict.fromkeys(tags), 0.5):
                    yield build_attempt(cost, replace_node(node, tag), reason=reason)
                break
    elif context.match_error(r"\Atoo many (variable )?names") and (
        enclosing_node := arm or context.failing_tactic
    ):
        header = enclosing_node.named_children[0] if arm else enclosing_node
        binders = [node for node in header.iter_subtree() if node.kind in ("ident", "hole")]
        names = binders[bool(arm) :][:8]
        for name, cost in assign_rank_costs(reversed(names), 0.5):
            edit = Edit(name.start - 1, name.stop, "")
            yield build_attempt(cost, edit, reason="The case has fewer fields than it named.")
    elif arm and context.error_class in (
        "unknown_name",
        "type_mismatch",
        "function_expected",
        "rewrite_failed",
    ):
        # An added or removed constructor field shifts the names of all following fields.
        for name in [node for node in arm.named_children[0].iter_subtree() if node.kind == "ident"][
            1:
        ]:
            yield build_attempt(3.8, Edit(name.start, name.start, "_ "))
        if match := context.match_error(r"\Aunknown identifier [`']([\w']+)"):
            end = arm.named_children[0].stop
            for hole_count, cost in assign_rank_costs(range(3), 1 if len(match[1]) <= 4 else 4):
                yield build_attempt(cost, Edit(end, end, " _" * hole_count + f" {match[1]}"))
    if arm and (split := next((node for node in ancestors if node.kind == "induction"), None)):
        yield from _generalize_induction(context, split)


def _generalize_induction(context: FailureContext, induction: SyntaxNode) -> AttemptIterator:
    header = [node for node in induction.named_children if node.kind != "inductionAlts"]
    header_text = context.text[induction.start : header[-1].stop]
    names = [
        variable.name
        for variable in context.analysis.locals
        if variable.name and variable.in_goal and not variable.is_proof
    ]
    preceding_text = context.text[: induction.start]
    names = [
        variable
        for variable in names
        if variable not in header_text.split()
        and re.search(rf"\b{re.escape(variable)}\b", preceding_text)
    ]
    keyword = "" if "generalizing" in header_text else " generalizing"
    for name, cost in assign_rank_costs(reversed(names), 4.5):
        edit = Edit(header[-1].stop, header[-1].stop, f"{keyword} {name}")
        yield build_attempt(cost, edit, reason=f"The induction must hold for every `{name}`.")
