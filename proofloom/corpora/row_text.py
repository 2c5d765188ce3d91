"""Assemble a dataset row's Lean file from its header, statement and proof.

The cells are fragments that Lean cannot parse until they are joined, so these functions scan them
with comments and literals masked.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from proofloom.lean_env.syntax import find_statement_end, mask_comments, mask_comments_and_literals

#: A fence ends its line, with an optional language, or else starts it and precedes other text.
_FENCE = re.compile(r"(?<!`)`{3,}+[ \t]*+(?P<language>\w*+)[ \t]*+$|^`{3,}+", re.MULTILINE)
#: `lemma` is a keyword only in some libraries, and elsewhere a valid name for a hypothesis.
_DECLARATION = re.compile(
    r"(?<![\w.'«])(?:theorem|example)(?![\w'.»])"
    r"|(?:^|\]|\b(?:in|private|protected|nonrec)\b)[ \t]*+lemma\s",
    re.MULTILINE,
)
_PLACEHOLDER_PROOF = re.compile(
    r"(?::=(?:\s*+by)?(?:\s*+(?:sorry|admit))?|\bsorry)(?:\s++end(?:[ \t]++\S++)?)*+\Z"
)
_IMPORT_COMMAND = re.compile(
    r"\s*+((?:module|prelude)(?!\S)"
    r"|(?:public\s++)?(?:meta\s++)?import\s++(?:all\s++)?(?:«[^»\n]*+»|\S)++)"
)
#: Common tactics that cannot start a term. A proof with none of them is checked in both forms.
_TACTIC_LINE = re.compile(
    r"^(?:·|(?:aesop|all_goals|apply|assumption|by_cases|cases|constructor|decide|exact|field_simp"
    r"|grind|induction|interval_cases|intros?|n?linarith|norm_num|obtain|omega|positivity|rcases"
    r"|refine|ring|ring_nf|rintro|rwa?|simpa?|simp_all|subst|unfold|use)(?![\w'.]))",
    re.MULTILINE,
)
#: Common tactics, with those that can also be terms.
_STEP_LINE = re.compile(
    rf"{_TACTIC_LINE.pattern}|(?:by_contra|calc|contradiction|exact_mod_cast|gcongr|have|rfl|try"
    r"|linear_combination|native_decide|norm_cast|push_cast|suffices|tauto|trivial)(?![\w'.])"
)
#: A line whose tactic block or term continues on the next line, if that is indented further.
_OPEN_LINE = re.compile(
    r"\A\s*+[·.]|(?:=>|:=|\b(?:by|exact|all_goals|any_goals|repeat'?|try|first))\s*+\Z"
)
#: An unindented line, with the indented lines and pattern arms that follow it.
_COMMAND = re.compile(r"^[^\s|].*+(?:\n(?:[ \t|].*+)?$)*+", re.MULTILINE)
_DECLARED_NAME = re.compile(
    r"\b(?:theorem|lemma|def|abbrev|structure|inductive|class|opaque|axiom)\s++([^\s:({\[]++)"
)
_ENDS_WITH_BY = re.compile(r"^\S.*\bby[ \t]*+$", re.MULTILINE)


def strip_code_fences(text: str) -> str:
    """Return the last Lean code block of the Markdown `text`, or `text` if it has no code fence.

    A fence inside a Lean comment or string does not count, and the last block need not be closed.
    """
    if "```" not in text or (
        has_declaration(text) and "```" not in mask_comments_and_literals(text)
    ):
        return text
    # Literals are not masked, because the prose around a block can have an unpaired quote.
    fences = list(_FENCE.finditer(mask_comments(text)))
    # A completion of a prompt that opened the block starts with code, and may end with prose.
    completion = text[: fences[0].start()] if fences else text
    start = mask_comments(completion).lstrip("\n")
    is_code = start.strip() and (start.startswith("  ") or _TACTIC_LINE.match(start))
    if fences and is_code and not fences[0]["language"]:
        return completion
    blocks: list[tuple[str, str]] = [
        (
            (opening["language"] or "").lower(),
            text[opening.end() : closing.start() if closing else None],
        )
        for opening, closing in zip_longest(fences[::2], fences[1::2])
    ]
    for languages in (("lean", "lean4"), ("",)):
        for language, code in reversed(blocks):
            if language in languages and code.strip():
                return code.strip("\n")
    return completion


def has_declaration(text: str) -> bool:
    return bool(_DECLARATION.search(mask_comments_and_literals(text)))


def lacks_statement(header: str, text: str) -> bool:
    """Return whether `text` is a tactic sequence for which no theorem is declared."""
    is_declared = has_declaration(header) or has_declaration(text)
    return not is_declared and _is_tactic_sequence(mask_comments_and_literals(text))


def join_statement_and_proof(statement: str, proof: str) -> tuple[str, str | None]:
    """Return the declaration with `statement` and `proof`, and its term form if that is possible.

    `statement` may end in a placeholder such as `:= by sorry`. A `proof` that does not start with
    `:=`, `by`, `|` or `where` is read as a tactic sequence. Unless it evidently is one, the second
    result reads it as a term.
    """
    statement, proof = remove_placeholder_proof(statement), _align_first_line(proof)
    proof_code = mask_comments_and_literals(proof)
    if assignment := re.match(r"\s*+:=", proof_code):
        return f"{statement} := {proof[assignment.end() :].strip()}", None
    if re.match(r"\s*+by\b", proof_code):
        return f"{statement} := {proof.strip()}", None
    body = textwrap.indent(textwrap.dedent(proof).strip("\n"), "  ")
    if re.match(r"\s*+(\|\s|where\b)", proof_code):
        return f"{statement}\n{body}", None
    term_form = None if _is_tactic_sequence(proof_code) else f"{statement} :=\n{body}"
    return f"{statement} := by\n{body}", term_form


def _align_first_line(proof: str) -> str:
    """Return `proof` with the indentation that its first tactic lost to `strip` or to a prompt."""
    first_line, *lines = mask_comments_and_literals(proof).split("\n")
    lines = [line for line in lines if line.strip()]
    columns = [len(line) - len(line.lstrip(" ")) for line in lines]
    if not first_line.strip() or first_line.startswith("  ") or (column := min(columns or [0])) < 2:
        return proof
    is_nested = columns[0] == column and _OPEN_LINE.search(first_line)
    if is_nested or not any(_STEP_LINE.match(line[column:]) for line in lines):
        return proof
    return " " * column + proof.lstrip(" ")


def prepend_missing_preamble(statement: str, text: str) -> str:
    """Return `text` after each command that precedes the theorem of `statement` and that it lacks.

    `text` has its own copy of that theorem. A declaration of the same name counts as present.
    """
    keywords = list(_DECLARATION.finditer(mask_comments_and_literals(statement)))
    preamble_end = statement.rfind("\n", 0, keywords[-1].end() - 1) + 1 if keywords else 0
    present = {key for key, _ in _iter_commands(text)}
    missing = (code for key, code in _iter_commands(statement[:preamble_end]) if key not in present)
    return prepend_header("\n".join(missing), text)


def _iter_commands(text: str) -> Iterator[tuple[str, str]]:
    """Yield the declared name, or else the words, of each command of `text`, and its code."""
    for command in _COMMAND.findall(textwrap.dedent(mask_comments(text))):
        name = _DECLARED_NAME.search(command)
        yield name[1] if name else " ".join(command.split()), command.rstrip()


def remove_placeholder_proof(statement: str) -> str:
    """Return `statement` without a trailing `:=`, `:= by`, `:= by sorry` or the like."""
    code = mask_comments_and_literals(statement).rstrip()
    if placeholder := _PLACEHOLDER_PROOF.search(code):
        code = code[: placeholder.start()].rstrip()
    return statement[: len(code)]


def _is_tactic_sequence(masked_proof: str) -> bool:
    code = textwrap.dedent(masked_proof)
    tactic = _TACTIC_LINE.search(code)
    return bool(tactic and not _ENDS_WITH_BY.search(code, 0, tactic.start()))


def prepend_header(header: str, text: str) -> str:
    """Return `text` after `header`, with the imports of both first, as Lean requires.

    The commands of `header` are not repeated if `text` starts with them.
    """
    header, text = header.strip(), text.strip("\n").rstrip()
    if not header or (text.startswith(header) and not text[len(header) :][:1].strip()):
        return text
    header_imports, header_commands = _split_imports(header)
    text_imports, text_commands = _split_imports(text)
    header_words, text_words = (
        mask_comments(commands).split() for commands in (header_commands, text_commands)
    )
    is_repeated = bool(header_words) and text_words[: len(header_words)] == header_words
    if not is_repeated and (not text_imports or (not header_words and "import" in text_imports[0])):
        return f"{header}\n\n{text}"
    imports = sorted(
        dict.fromkeys([*header_imports, *text_imports]),
        key=lambda command: (command != "module", command != "prelude"),
    )
    parts = "\n".join(imports), "" if is_repeated else header_commands, text_commands
    return "\n\n".join(filter(None, parts))


def _split_imports(text: str) -> tuple[list[str], str]:
    """Return the `module`, `prelude` and `import` commands of `text`, and the text after them."""
    code, offset, commands = mask_comments(text), 0, []
    while match := _IMPORT_COMMAND.match(code, offset):
        commands.append(" ".join(match[1].split()))
        offset = match.end()
    return commands, text[offset:].strip("\n")


def discard_last_proof(text: str, tactic: str = "skip") -> str | None:
    """Return `text` up to the statement of its last theorem, with `tactic` as its proof."""
    keywords = list(_DECLARATION.finditer(mask_comments_and_literals(text)))
    if not keywords or (length := find_statement_end(text[keywords[-1].end() :])) is None:
        return None
    return f"{text[: keywords[-1].end() + length]}:= by\n  {tactic}\n"
