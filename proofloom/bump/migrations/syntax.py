"""Rules for notation, keywords and commands that Lean or Mathlib respelled or removed."""

import re
from collections.abc import Iterator
from itertools import combinations, islice

from proofloom.bump.claims import claim_is_identifier
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.nested_actions import EXPLANATION, iter_returning_actions
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import NAME
from proofloom.lean_env.syntax import NAME_PATTERN
from proofloom.repair.edits import Edit

#: The number of sets of keywords that are escaped together in one command, largest first.
MAX_KEYWORD_SETS = 7
_BIG_OPERATOR_BINDER = re.compile(r"[∑∏](?![ᶠ'])\s*(?:[\w']+|\([\w', ]+\)|⟨[\w', ]+⟩)\s+(in)\s")
_DEPRECATED_TOKEN = re.compile(
    r"(?:(?:syntax|parameter) )?[`'](?:[\w.]+\.)?(?P<old>[^`'\s]+)[`'](?: of \S+)? "
    r"(?:has been|is) deprecated\b.*?\b(?:[Uu]se|using) `(?P<new>[^`\n]+)` instead"
)
_UNEXPECTED_TOKEN = re.compile(r"unexpected token '(?:([a-z]\w*)|:=?)'")
_ASSIGNED_FIELD = re.compile(r"[{,\n]\s*([a-z]\w*) *:=")
_BINDER_END = re.compile(r"\s*(?::|←|=>|↦)")
_DECLARED_WORD = re.compile(r"(?:(?<=``)|\b(?=\w+\s*(?::|←|=>|↦)))[a-z]\w+")
_UNKNOWN_NAMESPACE = re.compile(rf"unknown namespace [`']({NAME_PATTERN})[`']")


def replace_big_operator_binder(context: RuleContext) -> Candidates:
    """Yield `∑ i ∈ s` for each `∑ i in s` of the command."""
    matches = list(_BIG_OPERATOR_BINDER.finditer(context.command.code))
    if any(match.start() <= context.diagnostic.start <= match.end() for match in matches):
        edits = tuple(Edit(*match.span(1), "∈") for match in matches)
        explanation = "Big operators bind with `∈` instead of `in`."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, edits, True)


def replace_deprecated_token(context: RuleContext) -> Candidates:
    """Yield the declared successor of a tactic, a keyword or a named argument."""
    command, (message, start, *_) = context.command, context.diagnostic
    # A deprecated constant has a colon after the verb, and `replace_deprecated_name` handles it.
    is_constant = message.startswith("`") and "has been deprecated:" in message
    if (match := _DEPRECATED_TOKEN.match(message)) and not is_constant:
        token = re.compile(rf"\(?\s*(#?{NAME_PATTERN})").match(command.code, start)
        if token and token[1] == match["old"]:
            explanation = f"`{token[1]}` was deprecated, and its successor is `{match['new']}`."
            edit = Edit(*token.span(1), match["new"])
            yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), True)


def replace_structure_assignment(context: RuleContext) -> Candidates:
    """Yield `where` for the `:=` of a structure, class or inductive type."""
    command, message = context.command, context.diagnostic.headline
    offset = command.value_offset
    if "... :=` has been deprecated" in message and offset and command.code[offset] == ":":
        edit = Edit(offset, offset + 2, "where")
        yield MigrationCandidate(MigrationKind.SYNTAX, message, (edit,), True)


def move_structure_type(context: RuleContext) -> Candidates:
    """Yield `structure S : Type extends P` for `structure S extends P : Type`."""
    command, (message, start, *_) = context.command, context.diagnostic
    if not message.startswith("The syntax is now `structure S : Type extends P`"):
        return
    header = command.code[: command.value_offset or command.end_offset].rstrip()
    clause, colon = re.search(r"\s+extends\b", header), header.rfind(":", 0, start + 1)
    if clause and colon > clause.end():
        insertion = Edit(clause.start(), clause.start(), f" {command.text[colon : len(header)]}")
        deletion = Edit(len(header[:colon].rstrip()), len(header), "")
        explanation = f"{context.diagnostic.headline}."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (insertion, deletion), True)


def parenthesize_nested_action(context: RuleContext) -> Candidates:
    """Yield parentheses around a nested action whose `return` now causes an error."""
    for action in iter_returning_actions(context.command) if context.diagnostic.is_error else ():
        if action.start <= context.diagnostic.start < action.stop:
            yield MigrationCandidate(MigrationKind.SYNTAX, EXPLANATION, action.edits, True)


def _iter_keyword_suspects(context: RuleContext) -> Iterator[str]:
    """Yield the words that may cause a parse error by being keywords, most likely first."""
    code, (message, start, *_) = context.command.code, context.diagnostic
    if not (token := _UNEXPECTED_TOKEN.match(message)):
        return
    # Lean parses a modifier such as `meta`, and reports the token after it.
    yield from [token[1]] if token[1] else re.findall(r"(\w+)\s*\Z", code[: start + 1].rstrip(":"))
    # After an error in a nested structure instance, Lean reports the outermost field.
    if "'}'" in message[token.end() :]:
        yield from _ASSIGNED_FIELD.findall(code, start)


def _list_escapes(context: RuleContext, word: str) -> list[Edit]:
    """Return the edits that escape `word`, if it is a keyword that the command uses as a name."""
    code, head, claims = context.command.code, context.command.head, context.claims
    # A name literal with a single backtick may be a keyword.
    pattern = re.compile(rf"(?:(?<=``)|(?<![\w.'«`])){re.escape(word)}(?![\w'!?])")
    matches = list(pattern.finditer(code, head.end("keyword"))) if head else []
    is_name = any(
        code.endswith("``", 0, match.start()) or _BINDER_END.match(code, match.end())
        for match in matches
    )
    claim = claim_is_identifier(word)
    if is_name and not claims.is_confirmed(claim) and claims.is_refuted(claim):
        return [Edit(*match.span(), f"«{word}»") for match in matches]
    return []


def _iter_keyword_sets(context: RuleContext, word: str) -> Iterator[tuple[str, ...]]:
    """Yield `word` alone, and then with the later keywords, which Lean's parser did not reach.

    Some of those, such as the `have` in `have : p`, may be meant as keywords.
    """
    yield (word,)
    if context.has_rejected_candidates:
        later = _DECLARED_WORD.findall(context.command.code, context.diagnostic.start)
        others = [w for w in dict.fromkeys(later) if w != word and _list_escapes(context, w)]
        subsets = (s for size in range(len(others), 0, -1) for s in combinations(others, size))
        yield from ((word, *subset) for subset in islice(subsets, MAX_KEYWORD_SETS))


def escape_new_keyword(context: RuleContext) -> Candidates:
    """Yield `«name»` for the variables, fields and quoted constants that have become keywords."""
    for word in dict.fromkeys(_iter_keyword_suspects(context)):
        for words in _iter_keyword_sets(context, word) if _list_escapes(context, word) else ():
            edits = tuple(edit for item in words for edit in _list_escapes(context, item))
            explanation = " ".join(
                f"`{item}` is now a keyword, so the identifier is escaped." for item in words
            )
            yield MigrationCandidate(
                MigrationKind.SYNTAX, explanation, edits, True, must_parse=True
            )


def remove_unknown_namespace(context: RuleContext) -> Candidates:
    """Yield the `open` command without a namespace that no longer exists."""
    command, start = context.command, context.diagnostic.start
    if not (unknown := _UNKNOWN_NAMESPACE.match(context.diagnostic.message)):
        return
    if command.keyword != "open" or unknown[1] in context.knowledge.project_names:
        return
    names = [m for m in NAME.finditer(command.code) if m[0] not in ("open", "scoped")]
    for match in names:
        if match[0] == unknown[1] and match.end() >= start:
            space_start = len(command.code[: match.start()].rstrip())
            edit = Edit(space_start, match.end(), "") if names[1:] else command.build_deletion()
            explanation = f"The namespace `{unknown[1]}` is unknown."
            # A statement would silently bind a name that the namespace used to provide.
            preserves_meaning = not context.allows_auto_bound
            yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), preserves_meaning)
