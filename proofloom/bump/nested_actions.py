"""Keep the meaning of a `return` in a nested action, as in `f (← do return 1)`.

Lean used to parse a term after the arrow. Since 4.32 it parses a `do` element, in which `return`
leaves the enclosing block, often with no error. Parentheses restore the earlier parse.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from proofloom.bump.libraries import to_git_argument
from proofloom.bump.records import Migration, MigrationKind, get_changed_lines
from proofloom.corpora.git import query_git
from proofloom.fix.commands import Command, split_commands
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.fix.records import Finding, Outcome
from proofloom.lean_env.brackets import iter_depths
from proofloom.repair.edits import Edit, apply_edits

FIRST_MINOR_VERSION = 32
FIRST_NIGHTLY_DATE = "2026-06-01"
EXPLANATION = "After `←`, `return` now leaves the whole `do` block, except in a term."
#: An arrow after a pattern is a bind instead, which has always been followed by a `do` element.
_NESTED_ACTION = re.compile(
    r"(?:(\()|<\||\$|:=|\breturn)\s*(?:←|<-)\s*(?=(?:match|do|if|try|return)\b)"
)
_LINE_START = re.compile(r"\n( *)(?:(\||else\b|catch\b|finally\b)|\S)")


class NestedAction(NamedTuple):
    command: Command
    start: int
    stop: int

    @property
    def edits(self) -> tuple[Edit, Edit]:
        return Edit(self.start, self.start, "("), Edit(self.stop, self.stop, ")")


def _find_action_end(code: str, start: int, is_bracketed: bool) -> int:
    """Return the end of the action at offset `start`."""
    line = code[code.rfind("\n", 0, start) + 1 :]
    margin = len(line) - len(line.lstrip(" "))
    stops = (
        match.start()
        for match in _LINE_START.finditer(code, start)
        if not is_bracketed and len(match[1]) < margin + (not match[2])
    )
    stop = next(stops, len(code))
    for offset, depth in enumerate(iter_depths(code[start:stop]), start):
        if depth < 0:
            return len(code[:offset].rstrip())
    return len(code[:stop].rstrip())


def iter_returning_actions(command: Command) -> Iterator[NestedAction]:
    """Yield each nested action of `command` that is a `do` element and contains a `return`."""
    for match in _NESTED_ACTION.finditer(command.code):
        stop = _find_action_end(command.code, match.end(), is_bracketed=bool(match[1]))
        if re.search(r"(?<![\w.'])return(?![\w'])", command.code[match.end() : stop]):
            yield NestedAction(command, match.end(), stop)


def _iter_file_actions(text: str) -> Iterator[NestedAction]:
    """Yield the returning actions of the file `text`, with offsets into it."""
    offset = 0
    for command in split_commands(text) if _NESTED_ACTION.search(text) else ():
        for _, start, stop in iter_returning_actions(command):
            yield NestedAction(command, offset + start, offset + stop)
        offset += len(command.text)


def parses_do_element(toolchain: str) -> bool | None:
    """Return whether `toolchain` has the new parser, or None if its name does not show that."""
    if release := re.search(r"\bv?4\.(\d+)\.\d", toolchain):
        return int(release[1]) >= FIRST_MINOR_VERSION
    nightly = re.search(r"\d{4}-\d\d-\d\d", toolchain)
    return nightly[0] > FIRST_NIGHTLY_DATE if nightly else None


def _is_written_for_do_element(path: Path, root: Path, line: str) -> bool | None:
    """Return whether `line` of `path` was committed with the new parser, or None if unknown."""
    arguments = (
        "log",
        "--follow",
        "-1",
        "--format=%H %P",
        to_git_argument(f"-S{line}"),
        "--",
        str(path),
    )
    commit, *parents = query_git(root, *arguments).split() or [""]
    toolchain = query_git(root, "show", f"{commit}:./lean-toolchain") if commit else ""
    # The first commit of a shallow clone stands for all earlier ones.
    is_cut_off = not parents and "true" in query_git(root, "rev-parse", "--is-shallow-repository")
    is_new = parses_do_element(toolchain)
    return None if is_new and is_cut_off else is_new


class NestedActionResult(NamedTuple):
    text: str
    diagnostics: Sequence[CompilerDiagnostic]
    migrations: list[Migration]
    undecided_names: set[str | None]
    """The declarations with an action that may have been written for the earlier parser."""


def migrate_nested_actions(
    file: str,
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    compile_text: CompileText,
    path: Path,
    root: Path,
) -> NestedActionResult:
    """Parenthesize the actions that were committed to `path` under an earlier `lean-toolchain`.

    `root` is the directory of the user's project, and `file` labels the migrations.
    """
    lines, old_actions, undecided_names = text.split("\n"), [], set()
    for action in _iter_file_actions(text):
        line = lines[text.count("\n", 0, action.start)].strip()
        if (is_new := _is_written_for_do_element(path, root, line)) is False:
            old_actions.append(action)
        if not is_new:
            undecided_names.add(action.command.name)
    edited = apply_edits(text, [edit for action in old_actions for edit in action.edits])
    results = compile_text(edited) if old_actions else diagnostics
    if sum(item.is_error for item in results) > sum(item.is_error for item in diagnostics):
        return NestedActionResult(text, diagnostics, [], undecided_names)
    migrations = []
    for action in old_actions:
        index, before, after = get_changed_lines(text, action.edits)
        name, kind = action.command.name, MigrationKind.SYNTAX
        migrations.append(Migration(file, index + 1, name, kind, EXPLANATION, before, after))
    return NestedActionResult(edited, results, migrations, undecided_names)


def iter_undecided_findings(
    file: str, text: str, undecided_names: Collection[str | None]
) -> Iterator[Finding]:
    """Yield a finding for each returning action that remains in one of `undecided_names`."""
    explanation = (
        f"Since Lean 4.{FIRST_MINOR_VERSION}, a `return` after this `←` leaves the whole `do` "
        "block, and the git history does not show that it was written for that. For the earlier "
        "meaning, put the action in parentheses. For the new one, bind it with `let x ← …`."
    )
    for command, start, _ in _iter_file_actions(text) if undecided_names else ():
        if command.name in undecided_names:
            line = text.count("\n", 0, start) + 1
            yield Finding(file, command.name, Outcome.OUTSIDE, explanation, line)
