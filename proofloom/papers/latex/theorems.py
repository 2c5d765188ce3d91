"""Handles the commands that declare theorem-like environments."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from proofloom.papers.latex.counters import CounterHandler
from proofloom.papers.latex.engine import Command, TexEngine
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.text import collapse_whitespace, parse_options, split_list

_NEWTHEOREM_COMMANDS = """
    newtheorem renewtheorem newframedtheorem newshadedtheorem newdefinition newproclaim newremark
    newmdtheoremenv mdtheorem
"""
_DEFAULT_STYLE = {"theoremstyle": "plain", "theoremnumbering": "arabic"}
_DECLARATION_NAME = re.compile(r"new[A-Za-z]*(?:[Tt]heorem|[Tt]hm)")


@dataclass(frozen=True, slots=True)
class TheoremDeclaration:
    """The heading and counter of a declared theorem-like environment."""

    environment: str
    heading: str
    """LaTeX code that is expanded at each use."""
    counter: str | None = None
    unique_within: str | None = None
    """For `numbered=unless unique`: the parent counter, or an empty string for the document."""


def _get_first_option(options: dict[str, str], *keys: str) -> str | None:
    return next((options[key] for key in keys if key in options), None)


class TheoremDeclarationHandler:
    """Parses theorem declarations, and passes each one to `register_theorem`."""

    def __init__(
        self,
        tex: TexEngine,
        counters: CounterHandler,
        packages: set[str],
        register_theorem: Callable[[TheoremDeclaration], None],
    ) -> None:
        self.tex = tex
        self.input = tex.input
        self.counters = counters
        self.packages = packages
        self.register_theorem = register_theorem
        self._style_options: dict[str, dict[str, str]] = {}
        tex.on_unknown_new = self._handle_unknown_declaration
        commands: dict[str, Command] = dict.fromkeys(
            _NEWTHEOREM_COMMANDS.split(), self._handle_newtheorem
        )
        commands |= {name: partial(self._set_style, name) for name in _DEFAULT_STYLE}
        commands |= {
            "newshadetheorem": partial(self._handle_newtheorem, counter_prefix="shade"),
            "spnewtheorem": self._handle_spnewtheorem,
            "declaretheorem": self._handle_declaretheorem,
            "newkeytheorem": self._handle_declaretheorem,
            "declaretheoremstyle": self._handle_declaretheoremstyle,
            "newsiamthm": self._handle_newsiamthm,
            "newsiamremark": self._handle_newsiamthm,
            "newproof": lambda: register_theorem(
                TheoremDeclaration(tex.read_expanded_argument(), self.input.read_required())
            ),
        }
        tex.install_commands(commands)

    def _set_style(self, key: str) -> None:
        self.tex.define_command("@" + key, Macro(self.tex.read_expanded_argument()))

    def _get_style(self, key: str) -> str:
        macro = self.tex.meanings.get("@" + key)
        return macro.body if isinstance(macro, Macro) else _DEFAULT_STYLE[key]

    def _handle_unknown_declaration(self, name: str) -> None:
        r"""Read an undefined command such as `\newfancytheorem` as `\newtheorem`."""
        if self.tex.in_body or not _DECLARATION_NAME.fullmatch(name):
            self.tex.emit_command(name)
        else:
            environment = self._handle_newtheorem()
            self.tex.uncertainty.flag_counter(environment, rf"\{name} is not defined")

    def _read_optional_name(self) -> str:
        return collapse_whitespace(self.tex.expand_text(self.input.read_optional() or ""))

    def _declare_theorem(
        self, theorem: TheoremDeclaration, shared_counter: str | None, parent_counter: str | None
    ) -> None:
        name = theorem.environment
        if theorem.counter and shared_counter:
            self.counters.alias_counter(name, shared_counter, "thmtools" in self.packages)
        elif theorem.counter:
            style = "\\" + self._get_style("theoremnumbering")
            self.counters.create_counter(name)
            self.counters.set_format(name, f"{style}{{{name}}}")
            if parent_counter:
                self.counters.nest_counter(name, parent_counter, style, r"\@thmcountersep")
            # A class may format the section number differently in theorem numbers.
            if f"@thm@the{parent_counter}" in self.tex.meanings and self.packages.isdisjoint(
                ("amsthm", "ntheorem")
            ):
                self.counters.set_format(name, rf"\@thm@the{parent_counter}.{style}{{{name}}}")
        if self.tex.depth > self.tex.min_depth:
            self.tex.flag_if_in_argument(name)
        self.register_theorem(theorem)

    def _handle_newtheorem(self, counter_prefix: str = "") -> str:
        """Declare a theorem, and return the name of its environment."""
        is_starred = self.input.consume_char("*")
        self.input.read_optional()
        name, shared_counter = self.tex.read_expanded_argument(), self._read_optional_name()
        heading, parent_counter = self.input.read_required(), self._read_optional_name()
        # LaTeX uses the shared counter directly; thmtools creates an alias per environment.
        counter = name if "thmtools" in self.packages else shared_counter or name
        is_unnumbered = "ntheorem" in self.packages and self._get_style("theoremstyle").startswith(
            ("nonumber", "empty")
        )
        theorem = TheoremDeclaration(
            name, heading, None if is_starred or is_unnumbered else counter
        )
        self._declare_theorem(theorem, shared_counter, parent_counter)
        if counter_prefix and not shared_counter:
            # shadethm prints a copy of the counter's format, made at the declaration.
            self.counters.alias_counter(counter_prefix + name, name, is_format_copied=True)
            self.register_theorem(replace(theorem, counter=counter_prefix + name))
        if "ntheorem" in self.packages:
            # ntheorem's starred form is also numbered, and only omitted from the theorem list.
            self.register_theorem(replace(theorem, environment=name + "*"))
        return name

    def _handle_spnewtheorem(self) -> None:
        self._handle_newtheorem()
        self.input.read_required(), self.input.read_required()

    def _handle_newsiamthm(self) -> None:
        name = self.tex.read_expanded_argument()
        self._declare_theorem(
            TheoremDeclaration(name, self.input.read_required(), "theorem"), "theorem", None
        )

    def _handle_declaretheoremstyle(self) -> None:
        options = parse_options(self.input.read_optional() or "")
        self._style_options[self.tex.read_expanded_argument()] = options

    def _handle_declaretheorem(self) -> None:
        options = parse_options(self.input.read_optional() or "")
        names = split_list(self.tex.read_expanded_argument())
        options |= parse_options(self.input.read_optional() or "")
        options = self._style_options.get(options.get("style", ""), {}) | options
        shared_counter = _get_first_option(
            options, "sibling", "numberlike", "sharenumber", "sharecounter"
        )
        parent_counter = _get_first_option(options, "numberwithin", "within", "parent")
        is_numbered = options.get("numbered") not in ("no", "false")
        is_conditional = options.get("numbered") == "unless unique"
        unique_within = (parent_counter or "") if is_conditional else None
        if is_conditional and shared_counter:
            self.tex.uncertainty.flag_counter(shared_counter, "`unless unique` shares a counter")
        for name in names:
            heading = (
                _get_first_option(options, "name", "title", "heading") or name[0].upper() + name[1:]
            )
            self._declare_theorem(
                TheoremDeclaration(name, heading, name if is_numbered else None, unique_within),
                shared_counter,
                parent_counter,
            )
