"""Moves for arguments that became implicit or explicit, were reordered, or are incorrect."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.search.attempts import AttemptIterator, assign_rank_costs, build_attempt
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import remove_item, replace_node, replace_term

_TERM_ERROR_CLASSES = (
    "type_mismatch", "function_expected", "not_inferred", "missing_instance", "invalid_field",
    "bad_argument",
)  # fmt: skip
_PARTIAL_APPLICATION_KINDS = ("rwRule", "simpLemma", "apply")


def _iter_suspect_applications(
    context: FailureContext,
) -> Iterator[tuple[SyntaxNode, list[SyntaxNode], float]]:
    """Yield each suspect application, lemma or hypothesis, with its subterms and blame cost."""
    if context.error_class in ("no_goals", "unknown_name"):
        return
    is_missing_field = context.error_class == "invalid_field" and not context.match_error(
        "`Function[.]"
    )
    # If `simpa` reports a mismatch, its term has elaborated.
    is_term_error = context.error_class in _TERM_ERROR_CLASSES and not context.match_error(
        r"\A.*after simplification"
    )
    base_cost = 1 if is_term_error and not is_missing_field else 3
    mismatched_argument = context.mismatched_argument
    for node, blame_cost in context.iter_suspect_nodes("app", "ident", "proj"):
        parent = node.parent
        if node.kind == "app":
            is_elsewhere = mismatched_argument and mismatched_argument.parent is not node
            yield node, node.named_children, base_cost + blame_cost + 0.8 * bool(is_elsewhere)
        elif parent and parent.kind != "app" and not context.text.endswith(".", 0, node.start):
            _, constant = context.analysis.mentions.get(node.start, (0, None))
            is_lemma = constant is not None and constant.kind == "theorem"
            if is_lemma or context.get_source(node).partition(".")[0] in context.hypotheses:
                yield (
                    node,
                    [node],
                    base_cost + blame_cost + 1.5 * (parent.kind in ("simpLemma", "rwRule")),
                )


def adjust_argument_count(context: FailureContext) -> AttemptIterator:
    mismatched_argument = context.mismatched_argument
    for call, parts, cost in _iter_suspect_applications(context):
        head, *arguments = map(context.get_source, parts)
        get_count_cost = partial(_compute_count_cost, context, call, parts)
        fewer_reason = f"`{head}` takes fewer explicit arguments."
        more_reason = f"`{head}` takes more explicit arguments."
        options = [
            (0.8, [], fewer_reason),
            (0.4, [argument for argument in arguments if argument != "_"], fewer_reason),
        ]
        for index in range(len(arguments)):
            if len(arguments) > 1:
                yield build_attempt(
                    cost + 0.5 + get_count_cost(len(arguments) - 1),
                    remove_item(parts, index + 1),
                    reason=fewer_reason,
                )
            options.append((1.2, arguments[index:], fewer_reason))
            options.append((1.8, arguments[:index], fewer_reason))
        for index in range(len(arguments) + 1):
            is_mismatched = mismatched_argument in parts[index + 1 : index + 2]
            if is_mismatched:
                others = arguments[:index] + arguments[index + 1 :]
                options += [
                    (1 + rank_cost, [*others, term], f"`{head}` takes other explicit arguments.")
                    for rank_cost, term in [(0.3, "_"), *_list_proof_terms(context)]
                ]
            for hole_count in (1, 2, 3):
                options.append(
                    (
                        0.2 + 0.7 * hole_count - 0.6 * is_mismatched,
                        arguments[:index] + ["_"] * hole_count + arguments[index:],
                        more_reason,
                    )
                )
            expects_argument = index == len(arguments) and context.match_error(
                r"has type\n +(∀|.*→)"
            )
            attempt_cost = 1 if expects_argument or is_mismatched else 2.5
            options += [
                (
                    attempt_cost + rank_cost,
                    [*arguments[:index], proof_term, *arguments[index:]],
                    more_reason,
                )
                for rank_cost, proof_term in _list_proof_terms(context)
            ]
        options += [(1.5, [*arguments, ".."], more_reason), (1.7, [".."], "")]
        for extra_cost, new_arguments, reason in options:
            if new_arguments != arguments:
                yield build_attempt(
                    cost
                    + extra_cost
                    + (".." not in new_arguments) * get_count_cost(len(new_arguments)),
                    replace_term(call, " ".join([head, *new_arguments])),
                    reason=reason,
                )


def _compute_count_cost(
    context: FailureContext, call: SyntaxNode, parts: list[SyntaxNode], argument_count: int
) -> float:
    """Return the cost of passing `argument_count` arguments, given the head's explicit binders."""
    stop, constant = context.analysis.mentions.get(parts[0].start, (0, None))
    is_positional = all(part.kind not in ("namedArgument", "ellipsis") for part in parts)
    if not constant or stop != parts[0].stop or not is_positional:
        return 0
    surplus_count = argument_count - len(constant.binders)
    may_be_partial = call.parent is not None and call.parent.kind in _PARTIAL_APPLICATION_KINDS
    if surplus_count < 0:
        return 0 if may_be_partial else 1.2
    return 2.5 if surplus_count else -0.5


def _list_proof_terms(context: FailureContext) -> list[tuple[float, str]]:
    bounds = [
        f"{local.name}.2"
        for local in context.analysis.locals
        if local.name and local.head in ("Fin", "Subtype")
    ]
    proofs = [
        *context.hypotheses[:6],
        *bounds[-2:],
        "(by omega)",
        "(by simp)",
        "‹_›",
        "(by simp_all)",
    ]
    return [(cost, proof) for proof, cost in assign_rank_costs(proofs, 0)]


def replace_argument(context: FailureContext) -> AttemptIterator:
    start = context.analysis.trial.error.start
    for _, (_, *arguments), cost in _iter_suspect_applications(context):
        for first, other in combinations(arguments[:5], 2):
            swap = (
                replace_node(first, context.get_source(other)),
                replace_node(other, context.get_source(first)),
            )
            yield build_attempt(cost + 1.6, *swap, reason="The arguments were in the wrong order.")
        for argument in arguments:
            attempt_cost = cost + (1.2 if argument.start == start else 2.8)
            yield build_attempt(attempt_cost, replace_node(argument, "_"))
            if context.get_source(argument) != "_" and "\n" not in context.get_source(argument):
                for extra_cost, proof in _list_proof_terms(context):
                    yield build_attempt(
                        attempt_cost + 0.8 + extra_cost, replace_node(argument, proof)
                    )
    if context.error_class in (*_TERM_ERROR_CLASSES, "rewrite_failed", "apply_failed"):
        for node, blame_cost in context.iter_suspect_nodes("ident"):
            root, dot, fields = context.get_source(node).partition(".")
            if local := next(
                (local for local in context.analysis.locals if local.name == root), None
            ):
                alternatives = [other for other in reversed(context.analysis.locals) if other.name]
                alternatives = [other for other in alternatives if other.is_proof == local.is_proof]
                alternatives.sort(key=lambda other: other.head != local.head)
                for alternative, attempt_cost in assign_rank_costs(
                    alternatives[:8], 2.4 + blame_cost + (not local.is_proof)
                ):
                    yield build_attempt(
                        attempt_cost, replace_node(node, alternative.name + dot + fields)
                    )


def rename_named_argument(context: FailureContext) -> AttemptIterator:
    """Yield edits that delete or rename a named argument whose parameter no longer exists."""
    if not (match := context.match_error(r"\Ainvalid argument name [`'](\S+?)[`']")):
        return
    hinted_names = context.error_message.partition("\n")[2].replace("`", " ").split()
    for node, _ in context.iter_suspect_nodes("namedArgument"):
        if node.parent and context.get_source(node.named_children[0]) == match[1]:
            reason = f"No parameter is named `{match[1]}`."
            parts = node.parent.named_children
            yield build_attempt(1, remove_item(parts, parts.index(node)), reason=reason)
            for name in filter(str.isidentifier, dict.fromkeys(hinted_names)):
                yield build_attempt(1.5, replace_node(node.named_children[0], name), reason=reason)
