"""Registry of repair moves, each a function from a failure context to edit attempts.

The keys are the labels that `RepairResult.moves` reports. Their order breaks ties in cost.
"""

from collections.abc import Callable

from proofloom.repair.search.attempts import AttemptIterator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.moves import (
    arguments,
    binders,
    cases,
    closing,
    closing_terms,
    compatibility,
    conversions,
    learned_rules,
    legacy_syntax,
    premises,
    rewriting,
    simp_sets,
    tactics,
    termination,
    terms,
    typos,
    unknown_names,
    wrong_names,
)

Move = Callable[[FailureContext], AttemptIterator]

#: The moves for a text with a syntax error.
SYNTAX_MOVES: dict[str, Move] = {
    "learned_rule": learned_rules.apply_learned_rules,
    "translate": legacy_syntax.translate_legacy_syntax,
    "named_cases": legacy_syntax.translate_named_cases,
    "unknown_tactic": typos.replace_unknown_tactic,
    "indentation": typos.indent_proof,
    "punctuation": typos.fix_punctuation,
    "missing_keyword": typos.insert_missing_by,
    "whole_proof": closing.replace_whole_proof,
}

MOVES: dict[str, Move] = {
    "learned_rule": learned_rules.apply_learned_rules,
    "unknown_name": unknown_names.replace_unknown_name,
    "drop_definition": unknown_names.drop_unknown_definition,
    "drop_eliminator": unknown_names.drop_unknown_eliminator,
    "swallowed_name": unknown_names.replace_suppressed_unknown_name,
    "indexing": unknown_names.replace_getter_with_indexing,
    "deprecated_name": wrong_names.replace_deprecated_name,
    "neighbour_lemma": wrong_names.replace_with_similar_lemma,
    "shadowed_name": wrong_names.qualify_shadowed_name,
    "structure_field": unknown_names.rename_structure_field,
    "unnamed_hypothesis": unknown_names.introduce_hypothesis_name,
    "arity": arguments.adjust_argument_count,
    "other_argument": arguments.replace_argument,
    "argument_name": arguments.rename_named_argument,
    "binder_count": binders.adjust_binder_count,
    "tuple_size": binders.adjust_tuple_size,
    "pattern_size": binders.adjust_pattern_size,
    "shifted_names": binders.shift_bound_names,
    "other_side": terms.swap_components,
    "bare_rfl": terms.parenthesize_rfl,
    "adapt_term": terms.adapt_term,
    "conversion": conversions.convert_term,
    "direction": rewriting.reverse_rewrite_direction,
    "drop_rule": rewriting.drop_rule,
    "other_rule": rewriting.replace_or_add_rule,
    "drop_lemma": simp_sets.drop_lemma,
    "split_simp": simp_sets.split_looping_simp,
    "add_simproc": simp_sets.add_simproc,
    "add_lemma": simp_sets.add_lemma,
    "settings": simp_sets.change_simp_configuration,
    "surplus": tactics.remove_redundant_tactic,
    "other_tactic": tactics.substitute_tactic,
    "extensionality": tactics.limit_ext_depth,
    "other_goals": tactics.adjust_tactic_targets,
    "prepare": tactics.insert_preparatory_tactic,
    "older_behaviour": compatibility.set_compatibility_option,
    "unfolding": compatibility.unfold_more_definitions,
    "congruence_depth": compatibility.change_congruence_depth,
    "deprecated_tactic": compatibility.expand_deprecated_shorthand,
    "missing_case": cases.add_missing_case,
    "surplus_case": cases.remove_redundant_case,
    "case_names": cases.fix_case_names,
    "termination": termination.add_decreasing_by,
    "termination_by": termination.unbind_measure_parameters,
    "close_goal": closing.close_goal,
    "new_goal": closing.close_new_goal,
    "close_term": closing_terms.replace_proof_term,
    "new_argument": closing_terms.prove_new_argument,
    "whole_proof": closing.replace_whole_proof,
    "premise": premises.use_premises,
    "translate": legacy_syntax.translate_legacy_syntax,
    "named_cases": legacy_syntax.translate_named_cases,
    "missing_keyword": typos.insert_missing_by,
}
