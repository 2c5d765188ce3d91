r"""Assigns each `\label` to its statement, or to an equation, item or float inside it."""

import re

from proofloom.papers.latex.environments import (
    MATH_ENVIRONMENTS,
    MAX_SCOPE_SEARCH_DEPTH,
    EnvironmentHandler,
)
from proofloom.papers.latex.outline import Block
from proofloom.papers.latex.stream import find_group_end
from proofloom.papers.latex.targets import TargetCollector, find_open_display

_MAX_OUTPUT_PARTS = 200
_FLOAT = re.compile(r"(?:wrap|sideways|long|SC)?(figure|table|algorithm)")
_LABEL_ALIASES = ("thlabel", "zlabel", "zclabel", "ltx@label", "vlabel")


class LabelHandler:
    def __init__(self, environments: EnvironmentHandler) -> None:
        self.tex = environments.tex
        self.environments = environments
        self.targets = TargetCollector(environments)
        self.tex.install_commands({"label": self._handle_label, "caption": self._handle_caption})
        self.tex.install_commands({"captionof": self._handle_captionof})
        self.tex.install_commands(dict.fromkeys(_LABEL_ALIASES, self._handle_label), False)

    def _handle_caption(self) -> None:
        self.tex.emit_command("caption")
        names = [scope.name.rstrip("*") for scope in self.environments.scopes[-3:]]
        names = [name for name in names if name not in ("minipage", "center")]
        if names and (match := _FLOAT.fullmatch(names[-1])) and self.tex.input.peek() != "*":
            self.environments.counters.step_counter(match[1])

    def _handle_captionof(self) -> None:
        is_starred = self.tex.input.consume_char("*")
        float_type = self.tex.read_expanded_argument()
        self.tex.output.append(f"\\captionof{'*' * is_starred}{{{float_type}}}")
        if not is_starred:
            self.environments.counters.step_counter(float_type)

    def _handle_label(self) -> None:
        self.tex.input.read_optional()
        label, block = self.tex.read_expanded_argument(), self.environments.outline.current_block
        if block and label:
            block.labels.append(label)
            if (
                block.role == "statement"
                and block.label is None
                and not self._is_inner_label(block)
            ):
                block.label = label
                return
        self.targets.record_label(label)
        self.tex.output.append(f"\\label{{{label}}}")

    def _is_inner_label(self, block: Block) -> bool:
        for scope in reversed(self.environments.scopes[-MAX_SCOPE_SEARCH_DEPTH:]):
            if scope.start <= block.start:
                break
            if scope.name.rstrip("*") in MATH_ENVIRONMENTS:
                return True
            if scope.name not in ("itemize", "description"):
                content = self._get_output_since(scope.start)
                if r"\item" in content or r"\caption" in content:
                    return True
        content = self._get_output_since(block.start)
        _, command, argument = content.rpartition("\\footnote{")
        is_in_footnote = bool(command) and find_group_end("{" + argument, 0) is None
        return is_in_footnote or find_open_display(content) is not None

    def _get_output_since(self, start: int) -> str:
        """Return the output from index `start`, limited to the last `_MAX_OUTPUT_PARTS` parts."""
        output = self.tex.output
        text = "".join(output[max(start, len(output) - _MAX_OUTPUT_PARTS) :])
        self.tex.input.charge_budget(len(text) // 8)
        return text
