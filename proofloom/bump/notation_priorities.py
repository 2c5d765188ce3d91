"""Raise the priority of a file's own notation, if a library now declares its token too."""

import re
from collections.abc import Sequence

from proofloom.bump.records import Migration, MigrationKind, list_line_migrations
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.lean_env.syntax import mask_comments
from proofloom.repair.edits import Edit, apply_edits

_NOTATION = re.compile(
    r"^ *(?:(?:scoped|local) +)?(?P<head>(?:infix[lr]?|prefix|postfix|notation)(?: *: *\w+)?)"
    r'(?: +[\w:]+)* +" *(?P<token>[^"\s]+) *"',
    re.M,
)
_OVERLOAD_ERROR = re.compile(r"Invalid pattern|Ambiguous term|overloaded, errors", re.I)


def _list_error_lines(diagnostics: Sequence[CompilerDiagnostic]) -> set[int | None]:
    return {item.line for item in diagnostics if item.is_error}


def migrate_notation_priorities(
    file: str,
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    compile_text: CompileText,
    raised_tokens: set[str],
) -> tuple[str, Sequence[CompilerDiagnostic], list[Migration]]:
    """Return `text` with the priorities raised, its diagnostics, and the migrations.

    A token's priority is raised if it occurs on the line of an overloading error, and only if that
    leaves fewer lines with errors and adds none. It is then added to `raised_tokens`. The project's
    later notations for such a token are raised too, because they would otherwise be hidden.
    """
    migrations, lines = [], text.split("\n")
    failing_code = " ".join(
        lines[item.line - 1]
        for item in diagnostics
        if item.line and item.line <= len(lines) and _OVERLOAD_ERROR.match(item.message)
    )
    edits_by_token, accepted_edits = dict[str, list[Edit]](), list[Edit]()
    for match in _NOTATION.finditer(mask_comments(text)):
        if (token := match["token"]) in raised_tokens or token in failing_code:
            edit = Edit(match.end("head"), match.end("head"), " (priority := high)")
            edits_by_token.setdefault(token, []).append(edit)
    for token, edits in edits_by_token.items():
        results = compile_text(apply_edits(text, accepted_edits + edits))
        before, after = _list_error_lines(diagnostics), _list_error_lines(results)
        if after < before or (token in raised_tokens and after == before):
            raised_tokens.add(token)
            explanation = f"`{token}` is now overloaded, so this notation takes priority."
            migrations += list_line_migrations(file, text, edits, MigrationKind.SYNTAX, explanation)
            accepted_edits, diagnostics = accepted_edits + edits, results
    return apply_edits(text, accepted_edits), diagnostics, migrations
