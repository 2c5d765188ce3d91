"""The migration rules. Each yields candidate edits of one command for one diagnostic."""

from proofloom.bump.migrations import (
    arguments,
    conversions,
    declarations,
    elaboration,
    expected_messages,
    lemmas,
    linters,
    names,
    options,
    patterns,
    redefinitions,
    syntax,
    termination,
    terms,
    variables,
)
from proofloom.bump.migrations.candidates import Rule

#: These follow a declared successor, so they also hold in a file with a missing import.
SUCCESSOR_RULES: tuple[Rule, ...] = (
    syntax.replace_big_operator_binder,
    syntax.replace_structure_assignment,
    syntax.move_structure_type,
    syntax.replace_deprecated_token,
    names.replace_deprecated_name,
    names.replace_removed_name,
    arguments.translate_deprecated_call,
    terms.replace_removed_call,
    terms.replace_deprecated_call,
)
#: These only respell or delete a name, so they also apply to a macro whose uses fail.
QUOTATION_RULES: tuple[Rule, ...] = (
    names.replace_deprecated_name,
    names.replace_removed_name,
    names.replace_undeclared_rename,
    declarations.remove_unknown_field,
)
#: These restore the type of a call, so they also apply to a definition whose uses fail.
RESULT_TYPE_RULES: tuple[Rule, ...] = (
    redefinitions.replace_redefined_name,
    conversions.restore_result_type,
    redefinitions.inline_redefined_call,
)
#: In order of preference.
RULES: tuple[Rule, ...] = (
    *SUCCESSOR_RULES,
    names.replace_undeclared_rename,
    terms.inline_removed_call,
    redefinitions.replace_redefined_name,
    arguments.translate_changed_call,
    elaboration.qualify_ambiguous_name,
    variables.bind_captured_variable,
    elaboration.replace_anonymous_constructor,
    patterns.match_on_former_field,
    elaboration.replace_infer_instance_as,
    elaboration.isolate_element_access,
    elaboration.annotate_string_predicate,
    elaboration.replace_no_confusion,
    elaboration.prove_unreachable_branch,
    lemmas.replace_swapped_name,
    lemmas.replace_mirrored_name,
    lemmas.replace_restated_name,
    syntax.parenthesize_nested_action,
    syntax.escape_new_keyword,
    syntax.remove_unknown_namespace,
    termination.distribute_termination_clauses,
    expected_messages.update_expected_messages,
    options.remove_unknown_option,
    declarations.delete_upstream_duplicate,
    declarations.add_noncomputable_modifier,
    declarations.demote_unusable_instance,
    declarations.demote_data_theorem,
    declarations.move_instance_binder,
    declarations.derive_field_instance,
    declarations.remove_unknown_field,
    conversions.restore_result_type,
    redefinitions.inline_redefined_call,
    conversions.convert_result,
    linters.remove_unused_argument,
    linters.replace_unnecessary_simpa,
    linters.add_advised_attribute,
    linters.replace_proposition_keyword,
    linters.apply_hint,
    options.set_advised_option,
    options.set_backward_option,
)
