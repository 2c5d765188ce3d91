"""Records the positions of statements, proofs and headings in the expanded output."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from proofloom.papers.latex import classes
from proofloom.papers.latex.counters import CounterHandler
from proofloom.papers.latex.engine import Command, TexEngine
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.records import Document
from proofloom.papers.latex.text import (
    LABEL,
    normalize_name,
    normalize_text,
    split_list,
    strip_markup,
)

Role = Literal["statement", "proof", "heading", "restatement"]

_SECTION_LEVELS = {
    "part": -1, "chapter": 0, "section": 1, "subsection": 2, "subsubsection": 3, "paragraph": 4,
    "subparagraph": 5,
}  # fmt: skip
_MAX_TITLE_LENGTH, _MAX_PARTS_AFTER_HEADING = 300, 20


class StopParsingError(Exception):
    r"""Raised to stop the engine at `\end{document}`, or after the requested front matter."""


@dataclass(eq=False, slots=True)
class Section:
    level: int
    number: str | None
    title: str = ""
    """The number and the heading, as LaTeX."""
    end: int | None = None
    """The output index after the heading, or None while the heading is being expanded."""


@dataclass(eq=False, slots=True)
class Block:
    """A range of the output: `start:end` without its markup, `outer_start:outer_end` with it."""

    role: Role
    outer_start: int
    parent: "Block | None" = None
    environment: str = ""
    heading: str = ""
    number: str | None = None
    note: str | None = None
    start: int = 0
    end: int | None = None
    outer_end: int = 0
    level: int = 0
    """The section level of a heading, or the nesting depth of any other block."""
    label: str | None = None
    labels: list[str] = field(default_factory=list)
    lean: list[str] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)
    proves: list[str] = field(default_factory=list)
    is_marked: bool = False
    original: "Block | None" = None
    """The statement that this block restates."""
    drop_reason: str | None = None
    section: tuple[Section, ...] = ()
    """The enclosing sections, outermost first."""
    uncertainty: str | None = None
    """Why `number` may be wrong."""
    has_counter: bool = False
    """Whether its typeset heading contains the value of a counter."""
    is_typed: bool = False
    """Whether it was found in prose by its typed-out heading."""
    is_number_computed: bool = False
    """Whether the number in a typed-out heading comes from a counter."""
    is_continuation: bool = False
    """Whether it adds to the statement that its number references."""


class Outline:
    """Collects blocks during expansion, and handles sectioning and blueprint commands."""

    def __init__(self, tex: TexEngine, counters: CounterHandler, document: Document) -> None:
        self.tex = tex
        self.input = tex.input
        self.counters = counters
        self.document = document
        self.output = tex.output
        self.blocks: list[Block] = []
        self.current_block: Block | None = None
        self._open_sections: tuple[Section, ...] = ()
        self.last_statement: Block | None = None
        self.last_section: Block | None = None
        r"""The heading of the latest `\section`."""
        self.front_matter_only = False
        """Whether to stop at the first section or statement after the title."""
        commands: dict[str, Command] = {
            name: partial(self._handle_section, name) for name in _SECTION_LEVELS
        }
        commands |= {
            name: partial(self._handle_blueprint_command, name)
            for name in ("lean", "uses", "proves")
        }
        commands |= dict.fromkeys(("leanok", "mathlibok"), self._mark_formalized)
        commands |= {"notready": lambda: None}
        commands |= {"@startsection": self._handle_startsection}
        tex.install_commands(commands)
        tex.install_commands({"discussion": self.input.read_required}, False)

    def _stop_after_front_matter(self) -> None:
        if self.front_matter_only and self.document.title:
            raise StopParsingError

    def open_block(self, role: Role, markup: str = "") -> Block:
        if role == "statement" and self.document.abstract:
            self._stop_after_front_matter()
        block = Block(role, len(self.output), self.current_block, section=self._open_sections)
        block.level = self.current_block.level + 1 if self.current_block else 0
        self.tex.output.append(markup)
        block.start = len(self.output)
        if self.tex.in_body and self.tex.output is self.output:
            self.blocks.append(block)
        self.current_block = block
        return block

    def close_block(self, block: Block, markup: str = "") -> None:
        block.end = len(self.output)
        self.tex.output.append(markup)
        block.outer_end = len(self.output)
        self.current_block = block.parent
        if block.role == "statement":
            self.last_statement = block

    def add_marker(self, role: Role, heading: str = "", level: int = 0) -> Block:
        """Add and return an empty block with `role`, `heading` and `level`."""
        block = self.open_block(role)
        self.close_block(block)
        block.heading, block.level = heading, level
        return block

    def _handle_startsection(self) -> None:
        name, level = (
            self.tex.read_expanded_argument(),
            self.counters.evaluate_expression(self.input.read_required()),
        )
        for _ in range(4):
            self.input.read_argument()
        self._handle_section(name, level)

    def _handle_section(self, name: str, level: int | None = None) -> None:
        tex = self.tex
        level = _SECTION_LEVELS[name] if level is None else level
        is_starred = self.input.consume_char("*")
        self.input.read_optional()
        if not tex.in_body or (title := self.input.read_argument()) is None:
            return
        if name == "chapter" and "thechapter" not in tex.meanings:
            tex.expand_text(classes.BOOK_CODE)
        is_unnumbered = (
            name == "chapter" and tex.meanings["if@mainmatter"] is tex.meanings["iffalse"]
        )
        section = Section(level, None)
        if not (is_starred or is_unnumbered) and level <= self.counters["secnumdepth"].value:
            self._stop_after_front_matter()
            self.counters.step_counter(name)
            section.number = strip_markup(self.counters.format_counter(name)) or None
        elif level >= 0 and "KOMAClassName" in tex.meanings:
            self.counters.reset_dependents(name)
        outer_sections = tuple(outer for outer in self._open_sections if outer.level < level)
        previous_sections, self._open_sections = self._open_sections, (*outer_sections, section)
        title = tex.expand_text(title)
        if level >= _SECTION_LEVELS["paragraph"] or (
            self.current_block and self.current_block.role == "proof"
        ):
            tex.output.append(f"\n\n\\textbf{{{title}}} ")
            self._open_sections = previous_sections
        else:
            marker = self.add_marker("heading", title, level)
            self.last_section = marker if name == "section" else self.last_section
            heading = LABEL.sub("", f"{section.number or ''} {title}")
            section.title = normalize_text(heading)[:_MAX_TITLE_LENGTH]
            section.end = len(self.output)

    def get_adjacent_section(self) -> Section | None:
        """Return the section whose heading is being expanded, or was followed by labels only."""
        section = self._open_sections[-1] if self._open_sections else None
        if section is None or section.end is None:
            return section
        if len(self.output) - section.end > _MAX_PARTS_AFTER_HEADING:
            return None
        text = "".join(part[:_MAX_TITLE_LENGTH] for part in self.output[section.end :])
        return None if LABEL.sub("", text).strip(" \t\n\0") else section

    def _mark_formalized(self) -> None:
        if self.current_block:
            self.current_block.is_marked = True

    def _handle_blueprint_command(self, name: str) -> None:
        # Outside blueprints, authors may define these names as unrelated macros.
        user_macro = self.tex.shadowed.get(name)
        in_blueprint = "leanok" in self.tex.shadowed
        if isinstance(user_macro, Macro) and (
            len(user_macro.parameters) != 1
            or (name == "lean" and "#1" in user_macro.body and not in_blueprint)
        ):
            self.tex.call_macro(name, user_macro)
        elif self.input.peek() != "{":
            self.tex.emit_command(name)
        else:
            argument = self.input.read_required()
            items = split_list(
                argument if name == "lean" else normalize_name(self.tex.expand_text(argument))
            )
            if self.current_block:
                getattr(self.current_block, name).extend(items)
            elif items and name != "lean" and self.tex.in_body:
                command = f"\\{name}{{{', '.join(items)}}}"
                self.tex.record_dropped(command, "it is outside any statement or proof")
