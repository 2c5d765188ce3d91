"""Opens and closes statement and proof blocks, for declared, wrapped and custom environments."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from proofloom.papers.latex.engine import TexEngine
from proofloom.papers.latex.environments import (
    COMMAND_SCOPE_SUFFIX,
    MATH_ENVIRONMENTS,
    EnvironmentHandler,
    EnvironmentScope,
)
from proofloom.papers.latex.headings import find_title, parse_heading
from proofloom.papers.latex.kinds import PROOF, find_kinds, infer_environment_kind, infer_kind
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.outline import Block, Outline
from proofloom.papers.latex.text import LABEL, format_command, parse_options, strip_markup
from proofloom.papers.latex.theorems import TheoremDeclaration
from proofloom.papers.latex.vocabulary import LIST_ENVIRONMENTS

_KEYED_NOTE = re.compile(r"(?:^|,)\s*(?:name|note|label|restate|continues)\s*=")
_BEGIN_ENVIRONMENT = re.compile(r"\\begin\s*\{([^{}]*)\}")
_PROOF_ARGUMENT = re.compile(r"\{(Proof(?:[^{}]|\{[^{}]*\}){0,200})\}")
_TRAILING_NOTE = re.compile(r"[(\[]([^()\[\]]*)[)\]][\s\0.:}\]]*$")
_ARGUMENT = re.compile(r"\{(?!\s*\\(?:it|em|rm|sl|bf|label)\b)")
_UNCLOSED_LOCATOR = re.compile(r"\\cite[a-z]*\[[^\][]*$")
_LAST_COMMAND = re.compile(r"\\([A-Za-z@]++)\s*+$")
_HIDING_CODE = re.compile(
    r"[\s\0]*(?:(?:\\expandafter)?\\comment|\\@withbody\{(?:[\s\0]*|\\@discard.*)\})[\s\0]*"
)
_ITEM = re.compile(r"\\item\s*\[(.*)\]", re.S)

PROOF_DECLARATION = TheoremDeclaration(PROOF, r"\proofname")


@dataclass(frozen=True, slots=True)
class TheoremCommand:
    r"""The meaning of a command like `\lemma`, which wrappers use instead of `\begin{lemma}`."""

    blocks: "BlockHandler"
    environment: str
    begin: Callable[[EnvironmentScope], object]
    heading: str | None
    is_layout: bool
    """Whether it is a frame, which is a statement only if its arguments give it such a title."""

    def __call__(self) -> None:
        blocks = self.blocks
        if blocks.tex.in_body and blocks.input.peek() != "}":
            blocks.outline.counters.read_counters.clear()
            self._insert_end_command()
            self.begin(blocks.environments.enter_scope(self.environment + COMMAND_SCOPE_SUFFIX))

    def _insert_end_command(self) -> None:
        r"""Make the brace end the statement in `{\lemma ...}`, which has no `\endlemma`."""
        stream, output = self.blocks.input, self.blocks.tex.output
        if stream.source and output and output[-1].rstrip(" \n\0").endswith("{"):
            start = stream.position
            if (body := stream.read_until("}")) is not None:
                stream.charge_budget(len(body))
                end_command = format_command("end" + self.environment)
                if end_command in body:
                    stream.position = start
                else:
                    stream.position -= 1
                    stream.push(body + end_command, stream.source)


class BlockHandler:
    def __init__(self, tex: TexEngine, outline: Outline, environments: EnvironmentHandler) -> None:
        self.tex = tex
        self.input = tex.input
        self.outline = outline
        self.environments = environments
        self._restatable_blocks: dict[str, Block] = {}
        self._pending_restatable_name: str | None = None
        self._first_blocks: dict[tuple[str, str], tuple[Block, str | None]] = {}
        environments.try_begin_block = self._try_begin_block
        commands = {"proof": self._handle_proof, "endproof": lambda: tex.emit_command("qed")}
        tex.install_commands(commands, protected=False)

    def register_theorem(self, theorem: TheoremDeclaration) -> None:
        begin = partial(self.begin_block, theorem=theorem)
        self.register_environment(theorem.environment, begin, theorem.heading)

    def register_environment(
        self,
        name: str,
        begin: Callable[[EnvironmentScope], object],
        heading: str | None = None,
        is_layout: bool = False,
    ) -> None:
        """Define the environment `name`, whose arguments `begin` reads to open its block."""
        command = TheoremCommand(self, name, begin, heading, is_layout)
        self.tex.define_command(name, command, local=False)
        self.tex.define_command(
            "end" + name,
            partial(self.environments.end_environment, name + COMMAND_SCOPE_SUFFIX),
            local=False,
        )

    def _try_begin_block(self, scope: EnvironmentScope) -> bool:
        """Open a block if `scope` is a statement or proof, and return whether it was handled."""
        name, meanings = scope.name, self.tex.meanings
        meaning = meanings.get(name)
        self.outline.counters.read_counters.clear()
        if isinstance(meaning, TheoremCommand):
            meaning.begin(scope)
        elif name.rstrip("*") == "restatable":
            self._begin_restatable(scope)
        elif name != PROOF and isinstance(meaning, Macro) and "end" + name in meanings:
            return not self._is_block_wrapper(meaning, set()) and self._try_begin_custom_block(
                scope
            )
        elif name == PROOF:
            if isinstance(meaning, Macro) and _HIDING_CODE.fullmatch(meaning.body):
                return False
            self.begin_block(scope, PROOF_DECLARATION)
        elif isinstance(unstarred := meanings.get(name.rstrip("*")), TheoremCommand):
            self.begin_block(scope, TheoremDeclaration(name, unstarred.heading or ""))
        elif kind := infer_environment_kind(name):
            self._begin_undeclared_block(scope, kind)
        else:
            return False
        return True

    def _begin_undeclared_block(self, scope: EnvironmentScope, kind: str) -> None:
        """Open an unnumbered block for `scope`, whose definition is missing or unexpandable."""
        arguments: list[str] = []
        while len(arguments) < 2 and _ARGUMENT.match(self.input.text, self.input.position):
            arguments.append(self.input.read_required())
        if kind == PROOF:
            del arguments[1:]
        self.begin_block(scope, TheoremDeclaration(scope.name, kind.title()), *arguments)
        if kind != PROOF and (block := self.outline.current_block):
            block.uncertainty = f"the definition of {scope.name} is missing or not interpreted"

    def _is_block_wrapper(self, macro: Macro, seen: set[str]) -> bool:
        """Return whether `macro` directly or indirectly opens a statement, proof or comment."""
        environment_names = set(_BEGIN_ENVIRONMENT.findall(macro.body))
        if macro.command_names & {
            "comment",
            "verbatim",
            "csname",
            "@withbody",
            "collect@body",
            "Collect@Body",
        } or any(
            infer_environment_kind(name) or name[:1] in "#\\" or "restatable" in name
            for name in environment_names
        ):
            return True
        for name in sorted((macro.command_names | environment_names) - seen):
            seen.add(name)
            meaning = self.tex.meanings.get(name)
            if (isinstance(meaning, TheoremCommand) and not meaning.is_layout) or (
                isinstance(meaning, Macro)
                and len(seen) < 100
                and self._is_block_wrapper(meaning, seen)
            ):
                return True
        return False

    def _try_begin_custom_block(self, scope: EnvironmentScope) -> bool:
        r"""Handle an environment that typesets its own heading, like `\textbf{Theorem 1.}`.

        Return whether `scope` was handled.
        """
        tex, environments = self.tex, self.environments
        kind = infer_environment_kind(scope.name)
        code = environments.read_opening_code(scope)
        if code is None:
            if kind:
                self._begin_undeclared_block(scope, kind)
            return kind is not None
        code = self._expand_trailing_macro(code)
        if not (
            kind or find_kinds(strip_markup(code[:500])) or "proof" in code or "stepcounter" in code
        ):
            self.input.push(code)
            return True
        scope_count = len(environments.scopes)
        expanded_code = tex.expand_text(code)
        heading = item[1] if (item := _ITEM.search(expanded_code[:1000])) else expanded_code
        heading = find_title(heading)
        kinds = find_kinds(" ".join(strip_markup(heading).split()[:4]))
        opened_scopes = environments.scopes[scope_count:]
        if not kinds and (
            not kind
            or any(
                inner_scope.name.rstrip("*") in MATH_ENVIRONMENTS | LIST_ENVIRONMENTS
                for inner_scope in opened_scopes
            )
        ):
            tex.output.append(expanded_code)
            for opened_scope in opened_scopes:
                opened_scope.start = len(tex.output)
            return True
        # Scopes opened by the opening code, such as lists, are layout and end with the block.
        del environments.scopes[scope_count:]
        scope.closing_code = None
        note = self.input.read_optional()
        if kind == PROOF or (kinds and kinds[0] == PROOF):
            self._open_proof(scope, f"{heading} {tex.expand_text(note or '')}")
            return True
        block = self._open_titled_statement(scope, heading, note, kind or "")
        self._add_labels(block, LABEL.findall(expanded_code))
        return True

    def open_typeset_block(
        self,
        scope: EnvironmentScope,
        title: str,
        label: str | None = None,
        default_kind: str = "",
    ) -> None:
        """Open the statement or proof that has the expanded `title`, such as "Lemma 2 (Hall)"."""
        if find_kinds(strip_markup(title))[:1] == (PROOF,) or (
            default_kind == "demo" and not parse_heading(title)
        ):
            self._open_proof(scope, title)
        else:
            block = self._open_titled_statement(scope, title, None, default_kind)
            self._add_labels(block, [label] if label else LABEL.findall(title))

    def _open_titled_statement(
        self, scope: EnvironmentScope, title: str, note: str | None, default_kind: str
    ) -> Block:
        heading = parse_heading(title)
        if heading and (heading.number or heading.is_delimited):
            block = self._open_statement(scope, heading.name, heading.number, note)
            block.note = block.note or heading.note
        else:
            if note is None and (note_match := _TRAILING_NOTE.search(title[:1000])):
                title, note = title[: note_match.start()], note_match[1]
            title = title if strip_markup(title) else default_kind.title()
            block = self._open_statement(scope, title, None, note)
        block.has_counter = bool(self.outline.counters.read_counters)
        return block

    def _add_labels(self, block: Block, labels: list[str]) -> None:
        if labels:
            block.label = labels[0]
            block.labels += labels

    def _expand_trailing_macro(self, code: str) -> str:
        """Return `code` with its trailing macro expanded, using arguments from the input."""
        trailing_command = _LAST_COMMAND.search(code[-100:])
        macro = self.tex.meanings.get(trailing_command[1]) if trailing_command else None
        if trailing_command and isinstance(macro, Macro) and macro.parameters:
            arguments = macro.read_arguments(self.input)
            return code.removesuffix(trailing_command[0]) + macro.substitute_arguments(arguments)
        return code

    def _read_note(self) -> str | None:
        note = self.input.read_optional()
        if note and _UNCLOSED_LOCATOR.search(note):
            # TeX ends `[\cite[Lemma 2]{key}]` at the first `]`; read on to the intended one.
            note += "]" + (self.input.read_until("]") or "")
        return note

    def begin_block(
        self,
        scope: EnvironmentScope,
        theorem: TheoremDeclaration,
        note: str | None = None,
        label: str | None = None,
    ) -> None:
        """Read the optional argument of the declared `theorem`, and open its block."""
        note, options = note or self._read_note(), {}
        if note and _KEYED_NOTE.search(note):
            options = parse_options(note)
            note = options.get("name") or options.get("note")
            note = note or next((key for key, value in options.items() if not value), None)
            label, self._pending_restatable_name = options.get("label"), options.get("restate")
            if self._pending_restatable_name:
                self.tex.define_command(
                    self._pending_restatable_name,
                    partial(self._handle_restatement, self._pending_restatable_name, None),
                    False,
                )
        labels = [label] if label else []
        if continued_label := options.get("continues"):
            heading, number = self.tex.expand_text(theorem.heading), rf"\ref{{{continued_label}}}"
            block = self._open_statement(scope, heading, number, note)
            block.is_continuation = True
            self._add_labels(block, labels)
        else:
            self.open_declared_block(scope, theorem, note, labels)

    def open_declared_block(
        self,
        scope: EnvironmentScope,
        theorem: TheoremDeclaration,
        note: str | None,
        labels: list[str],
    ) -> None:
        tex, counters = self.tex, self.outline.counters
        heading = tex.expand_text(theorem.heading)
        if scope.name == PROOF or infer_kind(strip_markup(heading), theorem.environment) == PROOF:
            self._open_proof(scope, heading if note is None else tex.expand_text(note))
            return
        number = None
        if theorem.counter:
            counters.step_counter(theorem.counter)
            number = counters.format_counter(theorem.counter)
        block = self._open_statement(scope, heading, number, note)
        self._add_labels(block, labels)
        if theorem.unique_within is not None:
            # The first one gets its number only when a second one appears.
            parent_number = theorem.unique_within and counters.format_counter(theorem.unique_within)
            key = theorem.environment, parent_number
            first_block, first_number = self._first_blocks.setdefault(key, (block, number))
            first_block.number = None if first_block is block else first_number

    def _open_statement(
        self, scope: EnvironmentScope, heading: str, number: str | None, note: str | None
    ) -> Block:
        environment = scope.name.removesuffix(COMMAND_SCOPE_SUFFIX)
        if any(outer.depth > outer.outer_min_depth for outer in self.environments.scopes[-3:]):
            self.tex.flag_if_in_argument()
        block = self.outline.open_block("statement", f"\\begin{{{environment}}}")
        block.uncertainty = self.outline.counters.find_uncertainty()
        block.environment, block.heading, block.number = environment, heading, number
        self._bind_scope(scope, block)
        block.note = note and self.tex.expand_text(note)
        if self._pending_restatable_name:
            (
                self._restatable_blocks[self._pending_restatable_name],
                self._pending_restatable_name,
            ) = block, None
        return block

    def _open_proof(self, scope: EnvironmentScope, heading: str) -> None:
        block = self.outline.open_block("proof", r"\begin{proof}")
        block.environment, block.heading = PROOF, heading
        self._bind_scope(scope, block)

    def _bind_scope(self, scope: EnvironmentScope, block: Block) -> None:
        scope.start = block.start
        scope.on_close = partial(self._finish_block, block, self.tex.runaway_count)

    def _finish_block(self, block: Block, initial_runaway_count: int, is_closed: bool) -> None:
        if not is_closed:
            self.outline.current_block = block.parent
            return
        self.outline.close_block(block, f"\\end{{{block.environment}}}")
        if self.tex.runaway_count > initial_runaway_count:
            block.drop_reason = "a macro in it expands without end"

    def _handle_proof(self) -> None:
        r"""Rewrite `\proof` as an inline proof heading, since `\endproof` is optional."""
        argument_match = self.input.consume_pattern(_PROOF_ARGUMENT)
        heading = (
            argument_match[1] if argument_match else self.input.read_optional() or r"\proofname"
        )
        if PROOF not in find_kinds(strip_markup(self.tex.expand_text(heading))):
            heading = "Proof " + heading
        self.input.push(f"\n\n\\textit{{{heading}}} ")

    def _begin_restatable(self, scope: EnvironmentScope) -> None:
        note, environment, name = (
            self.input.read_optional(),
            self.tex.read_expanded_argument(),
            self.tex.read_expanded_argument(),
        )
        body = self.environments.read_raw_body(scope.name) or ""
        self.environments.end_environment(scope.name)
        opening = f"\\begin{{{environment}}}" + ("" if note is None else f"[{note}]")
        code = f"{opening}{body}\\end{{{environment}}}"
        self.tex.define_command(name, partial(self._handle_restatement, name, code), local=False)
        self.input.push(format_command(name) + ("*" if scope.name.endswith("*") else r"\relax"))

    def _handle_restatement(self, name: str, code: str | None) -> None:
        if self.input.consume_char("*") or code is None:
            self.outline.add_marker("restatement").original = self._restatable_blocks.get(name)
        elif not self.tex.detect_runaway():
            self._pending_restatable_name = name
            self.input.push(code)
