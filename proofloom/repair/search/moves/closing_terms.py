"""Moves that prove a failing term, or a missing argument, with the tactics that close a goal."""

from functools import partial

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import AttemptIterator, assign_rank_costs
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import parenthesize_term, replace_tactic, replace_term
from proofloom.repair.search.moves.closing import defer_site

_TERM_KINDS = ("app", "ident", "proj", "paren", "anonymousCtor", "fun", "subst", "pipeProj", "calc")


def _replace_term_with_tactic(node: SyntaxNode, tactic: str) -> Edit:
    if node.parent and node.parent.kind == "exact":
        return replace_tactic(node.parent, tactic)
    return replace_term(node, _convert_to_term(tactic))


def _convert_to_term(tactic: str) -> str:
    term = tactic.removeprefix("exact ")
    return term if term != tactic and "; " not in term else f"by {tactic}"


def replace_proof_term(context: FailureContext) -> AttemptIterator:
    """Yield attempts that replace the failing term by a proof of its expected type."""
    terms = []
    for node in (
        context.error_node.iter_ancestors()
        if context.error_node and not context.unsolved_block
        else ()
    ):
        if node.is_tactic:
            break
        parent = node.parent
        is_head = parent and parent.kind in ("app", "proj") and parent.start == node.start
        is_rule = parent and parent.kind in (
            "rwRule",
            "simpLemma",
            "simpErase",
            "paren",
            "unfold",
            "delta",
        )
        if (
            (node.kind in _TERM_KINDS or node.kind.startswith("term"))
            and not is_head
            and not is_rule
        ):
            terms.append(node)
    for node, cost in assign_rank_costs(terms, 2.4 + context.is_malformed):
        yield defer_site(context, partial(_replace_term_with_tactic, node), cost)


def prove_new_argument(context: FailureContext) -> AttemptIterator:
    """Yield attempts that prove the premise that an applied lemma or constructor has gained."""
    if context.error_class != "type_mismatch":
        return
    for call, blame_cost in context.iter_suspect_nodes("app"):
        head, *arguments = call.named_children
        stop, constant = context.analysis.mentions.get(head.start, (0, None))
        if constant and stop == head.stop and len(constant.binders) == len(arguments) + 1:
            for part in call.named_children:
                build_edit = partial(_insert_argument_after, part)
                yield defer_site(context, build_edit, 1.8 + blame_cost)


def _insert_argument_after(node: SyntaxNode, tactic: str) -> Edit:
    return Edit(node.stop, node.stop, f" {parenthesize_term(_convert_to_term(tactic))}")
