"""Handles the environments of `tcolorbox`, which take their titles and labels as options."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from proofloom.papers.latex import macros
from proofloom.papers.latex.blocks import BlockHandler
from proofloom.papers.latex.engine import Command
from proofloom.papers.latex.environments import EnvironmentScope
from proofloom.papers.latex.headings import parse_heading
from proofloom.papers.latex.kinds import find_kinds, infer_environment_kind
from proofloom.papers.latex.macros import ArgumentReader, Macro
from proofloom.papers.latex.text import format_command, parse_options, strip_markup
from proofloom.papers.latex.theorems import TheoremDeclaration

_MAX_STYLE_DEPTH = 4
# Maps each key to whether it applies its options when its argument is absent.
_VALUE_CONDITIONALS = {"IfValueT": False, "IfNoValueF": False, "IfNoValueT": True, "IfValueF": True}
_TITLE_KEYS = ("title", "adjusted title", "squeezed title", "frametitle")


@dataclass(frozen=True, slots=True)
class _Box:
    options: Macro
    """The option list, in which the environment's arguments are substituted."""
    counter: str | None


class BoxHandler:
    def __init__(self, blocks: BlockHandler) -> None:
        self.tex = blocks.tex
        self.input = blocks.input
        self.blocks = blocks
        self.counters = blocks.outline.counters
        self._styles: dict[str, Macro] = {}
        commands: dict[str, Command] = {"tcbset": self._handle_tcbset}
        for verb in ("new", "renew", "provide", "declare"):
            commands[f"{verb}tcolorbox"] = partial(self._declare_box, False)
            commands[f"{verb.title()}TColorBox"] = partial(self._declare_box, True)
            commands[f"{verb}tcbtheorem"] = self._declare_theorem
            commands[f"{verb.title()}TcbTheorem"] = self._declare_theorem
        commands["newmdenv"] = self._declare_frame
        self.tex.install_commands(commands)
        for name in ("tcolorbox", "mdframed"):
            self._register_box(name, "#1", macros.build_latex_parameters(1, ""), None)

    def _handle_tcbset(self) -> None:
        for key, value in parse_options(self.input.read_required()).items():
            if key.endswith("/.style"):
                style = Macro(value, macros.build_latex_parameters(1, None))
                self._styles[key.removesuffix("/.style")] = style

    def _parse_box_options(self, text: str, depth: int = 0) -> dict[str, str]:
        """Return the options in `text`, with each style replaced by its options."""
        self.input.charge_budget(len(text) + 40)
        options: dict[str, str] = {}
        for key, value in parse_options(text).items():
            if key in self._styles and depth < _MAX_STYLE_DEPTH:
                style_text = self._styles[key].substitute_arguments([value])
                options |= self._parse_box_options(style_text, depth + 1)
            elif key in _VALUE_CONDITIONALS and depth < _MAX_STYLE_DEPTH:
                argument, _, branch = value.partition("}{")
                if (argument == macros.NO_VALUE) == _VALUE_CONDITIONALS[key]:
                    options |= self._parse_box_options(branch, depth + 1)
            else:
                options[key] = value
        return options

    def _declare_counter(self, environment: str, options: dict[str, str]) -> str | None:
        """Create the counter that `options` give `environment`, and return its name, if any."""
        counter = "tcb@cnt@" + environment
        shared_counter = options.get("use counter") or options.get("use counter*")
        if "no counter" in options:
            return None
        if source := options.get("use counter from"):
            self.counters.alias_counter(counter, "tcb@cnt@" + source)
            return counter
        if shared_counter:
            self.counters.alias_counter(counter, shared_counter)
        elif "auto counter" in options:
            self.counters.create_counter(counter)
        else:
            return None
        owner = shared_counter or counter
        style = options.get("number format", r"\arabic")
        if parent := options.get("number within"):
            self.counters.nest_counter(owner, parent, style)
        elif "number format" in options:
            self.counters.set_format(owner, f"{style}{{{owner}}}")
        if code := options.get("number freestyle"):
            self.counters.set_format(
                owner, code.replace(r"\noexpand", "").replace(r"\tcbcounter", owner)
            )
        return counter

    def _declare_box(self, is_xparse: bool) -> None:
        options = parse_options(self.input.read_optional() or "")
        name = self.tex.read_expanded_argument()
        parameters = macros.read_parameters(self.input, is_xparse) or ()
        counter = self._declare_counter(name, options)
        self._register_box(name, self.input.read_required(), parameters, counter)

    def _declare_frame(self) -> None:
        options, name = self.input.read_optional() or "", self.tex.read_expanded_argument()
        self._register_box(name, options + ",#1", macros.build_latex_parameters(1, ""), None)

    def _register_box(
        self, name: str, options: str, parameters: Sequence[ArgumentReader], counter: str | None
    ) -> None:
        begin = partial(self._begin_box, _Box(Macro(options, parameters), counter))
        is_layout = not (counter or infer_environment_kind(name) or find_kinds(options))
        self.blocks.register_environment(name, begin, is_layout=is_layout)

    def _begin_box(self, box: _Box, scope: EnvironmentScope) -> None:
        tex = self.tex
        code = box.options.substitute_arguments(box.options.read_arguments(self.input))
        options = self._parse_box_options(code)
        if box.counter:
            self.counters.step_counter(box.counter)
            tex.define_command("thetcbcounter", Macro(format_command("the" + box.counter)))
            tex.define_command("tcbcounter", Macro(box.counter))
        if "step" in options:
            self.counters.step_counter(options["step"])
        tex.expand_text(options.get("phantom", "") + options.get("code", ""))
        title = tex.expand_text(next((options[key] for key in _TITLE_KEYS if key in options), ""))
        heading, kind = parse_heading(title), infer_environment_kind(scope.name)
        is_wrapper = self.input.is_next(r"\begin") and not (box.counter or title)
        if tex.output is not self.blocks.outline.output or not (
            (heading and heading.is_delimited) or (kind and not is_wrapper)
        ):
            tex.output.append(f"\n\n\\textbf{{{title}}} " if strip_markup(title) else "")
            return
        if not heading:
            number = self.counters.format_counter(box.counter) if box.counter else ""
            printed_number = number if strip_markup(number) in strip_markup(title) else ""
            title = f"{(kind or '').title()} {printed_number}: {title}"
        label = options.get("label") or options.get("phantomlabel")
        self.blocks.open_typeset_block(scope, title, label and tex.expand_text(label))

    def _declare_theorem(self) -> None:
        options = parse_options("auto counter," + (self.input.read_optional() or ""))
        name, heading = self.tex.read_expanded_argument(), self.input.read_required()
        style, prefix = self.input.read_required(), self.tex.read_expanded_argument()
        for theorem in (
            TheoremDeclaration(name, heading, self._declare_counter(name, options)),
            TheoremDeclaration(name + "*", heading),
        ):
            begin = partial(self._begin_theorem, theorem, style, prefix)
            self.blocks.register_environment(theorem.environment, begin)

    def _begin_theorem(
        self, theorem: TheoremDeclaration, style: str, prefix: str, scope: EnvironmentScope
    ) -> None:
        options = self._parse_box_options(f"{style},{self.input.read_optional() or ''}")
        note = self.input.read_required()
        key = "" if theorem.environment.endswith("*") else self.tex.read_expanded_argument()
        separator = options.get("label separator", ":") if prefix else ""
        labels = [key and prefix + separator + key, self.tex.expand_text(options.get("label", ""))]
        # Without a prefix, older releases of tcolorbox keep the separator.
        labels.append(f":{key}" if key and not prefix else "")
        self.blocks.open_declared_block(scope, theorem, note or None, list(filter(None, labels)))
