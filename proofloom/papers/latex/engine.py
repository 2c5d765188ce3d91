"""A partial TeX interpreter that expands macros and copies all other text to its output."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from proofloom.papers.latex.inlining import MacroInliner, skip_command
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.records import DroppedItem, NotLatex
from proofloom.papers.latex.stream import InputStream
from proofloom.papers.latex.text import (
    COMMAND,
    TOKEN_BOUNDARY,
    format_command,
    normalize_name,
)
from proofloom.papers.latex.uncertainty import ALL_COUNTERS, UncertaintyLog, find_enclosing_command
from proofloom.papers.latex.vocabulary import (
    BRANCHING_COMMAND,
    LOW_LEVEL_COMMANDS,
    OVERRIDABLE_COMMANDS,
    PRESERVED_COMMANDS,
    SECTIONING_COMMANDS,
    STRUCTURAL_COMMANDS,
)

Command = Callable[[], object]
Meaning = Macro | Command

_BRACE = re.compile(r"\\[\s\S]|([{}])")
#: Control symbols that print a character or a space, whatever the paper defines.
_LITERAL_SYMBOLS = "{},;$&%#_ "
MAX_DEPTH = 120
_MAX_NESTED_RUNS = 24
_MAX_MISMATCHES = 4
_ISOLATED_BUDGET_PER_CHARACTER = 30
_MAX_SEARCHED_PARTS, _MAX_SEARCHED_LENGTH = 300, 3000


@dataclass(frozen=True, slots=True)
class Primitive:
    r"""An uninterpreted command that `\let` has aliased. Calling it emits the original `text`."""

    engine: "TexEngine"
    text: str

    def __call__(self) -> None:
        self.engine.output.append(self.text + TOKEN_BOUNDARY)


class TexEngine:
    """The table of control sequences, its group scoping, and the expansion loop."""

    def __init__(self) -> None:
        self.input = InputStream()
        self.output: list[str] = []
        self.meanings: dict[str, Meaning] = {}
        self.shadowed: dict[str, Meaning | None] = {}
        """The paper's ignored redefinitions of protected commands."""
        self.on_unknown_if: Callable[[str], object] = self.emit_command
        self.on_unknown_new: Callable[[str], object] = self.emit_command
        self.uncertainty = UncertaintyLog()
        self.dropped: list[DroppedItem] = []
        self.runaway_count = 0
        self.in_body = False
        self.depth = 0
        self.min_depth = 0
        """The group depth of the innermost environment, which an unmatched `}` cannot close."""
        self._protected_names = {*PRESERVED_COMMANDS, *_LITERAL_SYMBOLS}
        self._save_stack: list[tuple[int, str, Meaning | None]] = []
        self._inliner = MacroInliner(self.meanings, self.is_expandable)
        self._nested_run_count = 0
        self._outermost_call = (("", -1), "", Macro(""))

    def install_commands(self, commands: Mapping[str, Command], protected: bool = True) -> None:
        """Register the built-in `commands`.

        If `protected`, most redefinitions of them are ignored.
        """
        self.meanings.update(commands)
        for name in commands if self._inliner.inlined_macros else ():
            self._inliner.invalidate(name)
        if protected:
            self._protected_names.update(commands)

    def define_command(self, name: str, meaning: Meaning | None, local: bool = True) -> None:
        previous_meaning = self.meanings.get(name)
        if name in self._protected_names and not self._is_redefinition_allowed(meaning, name):
            self.shadowed[name] = meaning
            if isinstance(meaning, Macro) and name in SECTIONING_COMMANDS:
                reason = rf"the redefinition of \{name} is not interpreted"
                self.uncertainty.flag_code(meaning.body, reason, ignored_counter=name)
            return
        if local and self.depth:
            self._save_stack.append((self.depth, name, previous_meaning))
        elif self._save_stack:
            # A global definition outlives the local ones that it replaces.
            self.input.charge_budget(len(self._save_stack))
            self._save_stack[:] = (entry for entry in self._save_stack if entry[1] != name)
        self._set_meaning(name, meaning)

    def _is_redefinition_allowed(self, meaning: Meaning | None, name: str) -> bool:
        """Return whether `meaning` wraps the protected command `name` or makes it a symbol."""
        previous_meaning = self.meanings.get(name)
        if isinstance(previous_meaning, Macro):
            return meaning is not None
        if not isinstance(meaning, Macro):
            return False
        if name in OVERRIDABLE_COMMANDS:
            return not meaning.parameters and "@" not in meaning.body
        return previous_meaning is not None and (
            meaning.command_names >= {"@startsection", "setcounter"}
            or any(
                self.meanings.get(used_name) is previous_meaning
                for used_name in meaning.command_names - {name}
            )
        )

    def _set_meaning(self, name: str, meaning: Meaning | None) -> None:
        self._inliner.invalidate(name)
        if meaning is None:
            self.meanings.pop(name, None)
        else:
            self.meanings[name] = meaning

    def close_groups(self, depth: int) -> None:
        """Close the groups deeper than `depth`, and undo their local definitions."""
        self.depth = depth
        while self._save_stack and self._save_stack[-1][0] > depth:
            self._set_meaning(*self._save_stack.pop()[1:])

    def discard_groups(self, depth: int) -> None:
        """Close the groups deeper than `depth`, but keep their local definitions."""
        self.depth = depth
        while self._save_stack and self._save_stack[-1][0] > depth:
            self._save_stack.pop()

    def emit_command(self, name: str) -> None:
        self.output.append(format_command(name) + TOKEN_BOUNDARY)

    def record_dropped(self, item: str, reason: str) -> None:
        self.dropped.append(DroppedItem(item, reason))

    def flag_if_in_argument(self, counter: str = ALL_COUNTERS) -> None:
        """Flag `counter` if the output ends inside an uninterpreted command's argument.

        Such a command may run its argument later, repeatedly or never.
        """
        output = "".join(self.output[-_MAX_SEARCHED_PARTS:])[-_MAX_SEARCHED_LENGTH:]
        self.input.charge_budget(len(output) // 8)
        if command := find_enclosing_command(output):
            self.uncertainty.flag_counter(counter, rf"\{command} is not interpreted")

    def expand_text(self, text: str, source: str = "") -> str:
        """Process `text` with a separate output buffer, and return the output."""
        if "\\" not in text or self._nested_run_count >= _MAX_NESTED_RUNS:
            self.input.charge_budget(len(text))
            return text
        output, self.output = self.output, []
        self._nested_run_count += 1
        self.process_text(text, source)
        self._nested_run_count -= 1
        output, self.output = self.output, output
        return "".join(output)

    def expand_isolated(self, text: str) -> str | None:
        """Return the expansion of `text`, or None if it exceeds a work budget of its own."""
        stream = self.input
        stack_depth, output, run_count = len(stream.stack), self.output, self._nested_run_count
        reserve = max(0, stream.work_budget - _ISOLATED_BUDGET_PER_CHARACTER * (len(text) + 5000))
        stream.work_budget -= reserve
        try:
            return self.expand_text(text)
        except NotLatex:
            while len(stream.stack) > stack_depth:
                stream.pop()
            self.output, self._nested_run_count = output, run_count
            return None
        finally:
            stream.work_budget += reserve

    def read_expanded_argument(self) -> str:
        """Read the next argument, and return it expanded and normalised as a name."""
        return normalize_name(self.expand_text(self.input.read_required()))

    def process_text(self, text: str, source: str) -> None:
        """Process `text`, which comes from the file `source`, and append the result to `output`."""
        stream, emit, get_meaning = self.input, self.output.append, self.meanings.get
        find_command, stack, save_stack = COMMAND.search, stream.stack, self._save_stack
        inlined_macros = self._inliner.inlined_macros
        stack_depth = len(stack)
        stream.push(text, source)
        while len(stack) > stack_depth:
            text = stream.text
            # The text before `start` is in the output, and its braces before `tracked_end` count.
            start = tracked_end = position = stream.position
            while match := find_command(text, position):
                position = match.end()
                if save_stack:
                    # A closing brace may restore the meaning of this command.
                    self._track_groups(text[tracked_end : match.start()])
                    tracked_end = position
                name = match[1]
                meaning = get_meaning(name)
                if meaning is None:
                    if name[0] not in "in\x01":
                        continue
                    if name[0] == "\x01":
                        name = name[1:-1]
                        meaning = get_meaning(name)
                    if meaning is None and not name.startswith(("if", "new")):
                        continue
                command_start = match.start()
                inlined_macro = None
                if type(meaning) is Macro:
                    if name not in inlined_macros:
                        self._inliner.inline_macro(name, meaning)
                    inlined_macro = inlined_macros[name]
                # Abbreviations need no input frame, and the search for commands can continue.
                if meaning is skip_command or (inlined_macro and not inlined_macro.parameters):
                    body = inlined_macro.substitute_arguments(()) if inlined_macro else ""
                    emit(f"{text[start:command_start]}{TOKEN_BOUNDARY}{body}{TOKEN_BOUNDARY}")
                    stream.expansion_budget -= len(body)
                    stream.charge_budget(len(body))
                    start = position
                    continue
                if tracked_end < command_start:
                    self._track_groups(text[tracked_end:command_start])
                emit(text[start:command_start] + TOKEN_BOUNDARY)
                stream.position = position
                if isinstance(meaning, Macro):
                    self.call_macro(name, meaning, inlined_macro)
                elif meaning is None:
                    (self.on_unknown_if if name[0] == "i" else self.on_unknown_new)(name)
                else:
                    meaning()
                break
            else:
                if tracked_end < len(text):
                    self._track_groups(text[tracked_end:])
                emit(text[start:] + TOKEN_BOUNDARY)
                stream.pop()

    def _track_groups(self, text: str) -> None:
        """Open and close the groups of `text`, which contains no interpreted command."""
        if "}" not in text and "{" not in text:
            return
        if not self._save_stack:
            # With no definition to undo, only the balance matters, and counting is much faster.
            balance = text.count("{") - text.count("}")
            if r"\{" in text or r"\}" in text:
                text = text.replace("\\\\", "")
                balance -= text.count(r"\{") - text.count(r"\}")
            if balance:
                self.depth = max(self.depth + balance, min(self.depth, self.min_depth))
            return
        for brace in _BRACE.findall(text):
            if brace == "{":
                self.depth += 1
            elif brace and self.depth > self.min_depth:
                self.close_groups(self.depth - 1)

    def call_macro(self, name: str, macro: Macro, inlined_macro: Macro | None = None) -> None:
        """Read the arguments of `macro`, and push its expansion onto the input.

        If they contain no command, write the expansion of `inlined_macro` to the output instead.
        """
        stream = self.input
        is_plain_call = macro.is_readable and not (macro.is_nonterminating or macro.mismatch_count)
        if not (is_plain_call or self.is_expandable(name, macro)):
            self.emit_command(name)
            return
        if not stream.source and self.detect_runaway():
            self.emit_command(name)
            return
        initial_budget = stream.work_budget
        arguments = macro.read_arguments(stream) if macro.parameters else []
        if len(arguments) < len(macro.parameters):
            macro.mismatch_count += stream.work_budget < initial_budget
            self.output.append(
                format_command(name)
                + TOKEN_BOUNDARY
                + "".join(f"{{{argument}}}" for argument in arguments)
            )
            return
        if inlined_macro and not (macro.body and "\\" in "".join(arguments)):
            text = inlined_macro.substitute_arguments(arguments)
            stream.expansion_budget -= len(text)
            stream.charge_budget(len(text))
            self.output.append(text + TOKEN_BOUNDARY)
            return
        stream.push(macro.substitute_arguments(arguments))
        if self._outermost_call[0] is not stream.origin:
            self._outermost_call = stream.origin, name, macro

    def detect_runaway(self) -> bool:
        """Return whether the current expansion exceeds its depth or size limit.

        If it does, mark the outermost macro as non-terminating.
        """
        is_within_depth = (
            len(self.input.stack) <= MAX_DEPTH and self._nested_run_count < _MAX_NESTED_RUNS
        )
        if is_within_depth and self.input.expansion_budget >= 0:
            return False
        self.runaway_count += 1
        origin, name, macro = self._outermost_call
        if origin is self.input.origin:
            self._mark_nonterminating(name, macro)
        return True

    def is_expandable(self, name: str, macro: Macro) -> bool:
        """Return whether to expand `macro`.

        Low-level typesetting macros are more readable by name.
        """
        if macro.is_readable is None:
            is_low_level, is_structural = self._classify_macro(name, macro, {}, (name,))
            macro.is_readable = is_structural or not is_low_level or name.startswith("the")
        is_usable = not macro.is_nonterminating and macro.mismatch_count < _MAX_MISMATCHES
        return is_usable and (macro.is_readable or not self.in_body)

    def _classify_macro(
        self, name: str, macro: Macro, seen: dict[str, tuple[bool, bool]], path: tuple[str, ...]
    ) -> tuple[bool, bool]:
        """Return whether `macro` contains low-level code, and whether it affects structure.

        `path` lists the calling macros since the last conditional or definition, to detect cycles.
        """
        names = macro.command_names
        self.input.charge_budget(10 * len(names))
        is_low_level = not names.isdisjoint(LOW_LEVEL_COMMANDS)
        is_structural = not names.isdisjoint(STRUCTURAL_COMMANDS)
        seen[name] = is_low_level, is_structural
        if any(map(BRANCHING_COMMAND.match, names)):
            path = ()
        for used_name in sorted(names):
            meaning = self.meanings.get(used_name)
            if used_name in path:
                self._mark_nonterminating(name, macro)
            elif isinstance(meaning, Macro) and (used_name in seen or len(seen) < MAX_DEPTH):
                classification = seen.get(used_name) or self._classify_macro(
                    used_name, meaning, seen, (*path, used_name)
                )
                is_low_level |= classification[0] and "@" in used_name
                is_structural |= classification[1]
            elif (
                meaning is None
                and "@" in used_name[:-1]
                and not used_name.startswith(("ar@", "xymatrix"))
                and not self._is_delimiter(used_name, names)
            ):
                is_low_level = True
        seen[name] = is_low_level, is_structural
        return seen[name]

    def _is_delimiter(self, name: str, macro_names: frozenset[str]) -> bool:
        """Return whether the command `name` ends an argument of one of `macro_names`."""
        self.input.charge_budget(len(macro_names))
        return any(
            isinstance(macro, Macro) and name in macro.delimiter_names
            for macro in map(self.meanings.get, macro_names)
        )

    def _mark_nonterminating(self, name: str, macro: Macro) -> None:
        if not macro.is_nonterminating:
            macro.is_nonterminating = True
            self.uncertainty.flag_code(macro.body, rf"\{name} is not expanded")
            if self.in_body:
                self.record_dropped(
                    "\\" + name, "the macro expands without end, so it is left as written"
                )
