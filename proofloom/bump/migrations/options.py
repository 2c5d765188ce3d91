"""Rules for options: those that were removed, are advised, or restore an earlier behaviour."""

import re
from collections.abc import Sequence

from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import Command
from proofloom.repair.edits import Edit

#: The number of `backward` options that are tried because the libraries themselves set them most.
COMMON_OPTION_COUNT = 2
_UNKNOWN_OPTION = re.compile(r"[Uu]nknown option [`']([\w.]+)[`']")
#: Other advice disables a check, as `allowUnsafeReducibility` does, or only prints diagnostics.
_ADVISED_OPTION = re.compile(r"`set_option (compiler\.[\w.]+ \w+) in`")
_EXPORT = re.compile(r"\bexport +(\w+)")
#: No `backward` option restores a name or a syntax.
_UNRELATED_ERROR = re.compile(
    r"unknown |unexpected |expected |invalid field|.* has (?:already|not) been ", re.I
)


def remove_unknown_option(context: RuleContext) -> Candidates:
    """Yield the removal of a `set_option` whose option no longer exists."""
    command = context.command
    if not (unknown := _UNKNOWN_OPTION.search(context.diagnostic.headline)):
        return
    if match := re.search(rf"set_option {re.escape(unknown[1])} \S+( +in\s+)?", command.code):
        # A masked docstring looks like white space, so the end comes from the unmasked text.
        rest = command.text[match.start(1) :].lstrip().removeprefix("in").lstrip()
        stop = len(command.text) - len(rest)
        edit = Edit(match.start(), stop, "") if match[1] else command.build_deletion()
        explanation = f"The option `{unknown[1]}` no longer exists."
        yield MigrationCandidate(MigrationKind.OPTION, explanation, (edit,), True)


def _build_option_edit(command: Command, settings: Sequence[str]) -> Edit:
    """Return the edit that applies each of `settings`, a name with a value, to `command`."""
    offset = len(command.indentation)
    lines = (f"set_option {setting} in\n{command.indentation}" for setting in settings)
    return Edit(offset, offset, "".join(lines))


def set_advised_option(context: RuleContext) -> Candidates:
    """Yield the code generation option that an error advises for its declaration."""
    command, advice = context.command, _ADVISED_OPTION.search(context.diagnostic.message)
    if not advice or not context.diagnostic.is_error or advice[1] in command.code:
        return
    explanation = f"Lean advises `set_option {advice[1]}`, which affects only compiled code."
    # An option can change the calling convention, on which both sides of a symbol must agree.
    shared_symbols = context.knowledge.extern_symbols.intersection(_EXPORT.findall(command.code))
    for symbol in shared_symbols:
        explanation += f' The declaration with `@[extern "{symbol}"]` needs it too.'
    edit = _build_option_edit(command, [advice[1]])
    yield MigrationCandidate(MigrationKind.OPTION, explanation, (edit,), not shared_symbols, True)


def set_backward_option(context: RuleContext) -> Candidates:
    """Yield the `backward` options that may restore the elaboration of a failing declaration.

    An option such as `backward.do.legacy` is relevant if the declaration has the keyword `do`.
    The most common options are also tried together.
    """
    command = context.command
    if not context.is_first_error or _UNRELATED_ERROR.match(context.diagnostic.message):
        return
    if not (command.name or command.keyword in ("instance", "example", "mutual")):
        return
    use_counts = context.knowledge.sources.backward_options
    ranked = sorted(use_counts, key=lambda setting: -use_counts[setting])
    by_keyword: dict[str, str] = {}
    for setting in ranked:
        if command.mentions(keyword := re.split(r"[. ]", setting)[1]):
            by_keyword.setdefault(keyword, setting)
    common = [setting for setting in ranked if use_counts[setting]][:COMMON_OPTION_COUNT]
    singles = dict.fromkeys([*common[:1], *by_keyword.values(), *common])
    groups = dict.fromkeys([*((setting,) for setting in singles), tuple(common)])
    for settings in filter(None, groups):
        if not any(setting in command.code for setting in settings):
            listed = " with ".join(f"`{setting}`" for setting in settings)
            explanation = f"{listed} restores the behaviour of an earlier Lean."
            edit = _build_option_edit(command, settings)
            yield MigrationCandidate(MigrationKind.OPTION, explanation, (edit,), True, True)
