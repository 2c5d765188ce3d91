"""Finds the equation, list item or section that each label outside a statement's heading names."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from proofloom.papers.latex.environments import (
    MAX_SCOPE_SEARCH_DEPTH,
    EnvironmentHandler,
    EnvironmentScope,
)
from proofloom.papers.latex.lists import ItemFormat, is_list, is_numbered_list, parse_item_format
from proofloom.papers.latex.records import LabelTarget, Statement
from proofloom.papers.latex.text import LABEL_NAME_PATTERN, normalize_text, strip_markup
from proofloom.papers.latex.vocabulary import (
    NUMBERED_ROW_ENVIRONMENTS,
    SINGLE_NUMBER_ENVIRONMENTS,
)

#: Each citing statement stores a copy of a target, so both limits bound the size of a row.
MAX_TARGET_LENGTH, MAX_TARGETS_PER_STATEMENT = 4000, 100
_MAX_DISPLAY_PARTS = 200

_EQUATION_ENVIRONMENTS = SINGLE_NUMBER_ENVIRONMENTS | NUMBERED_ROW_ENVIRONMENTS
_BRACED = r"\{(?:[^{}]|\{[^{}]*\}){0,200}+\}"
_LABEL = rf"\\label\{{(?P<label>{LABEL_NAME_PATTERN})\}}"
_LIST_TOKEN = re.compile(
    rf"{_LABEL}|\\(?:(?P<edge>begin|end)\{{(?P<name>[^{{}}]*)\}}|item\b)"
    rf"(?:\s*\[(?P<option>(?:[^{{\]]|{_BRACED}){{0,200}}+)\])?"
)
# A search for the literal `ref` is several times faster than one for `REFERENCE`.
_REFERENCE_ARGUMENT = re.compile(
    rf"ref(?:\*?\s*\{{({LABEL_NAME_PATTERN})\}}|(?<=hyperref)\s*\[([^\][]*)\])"
)
_DISPLAY_DELIMITER = re.compile(r"\\[\\\[\]$]|\$\$")


@dataclass(slots=True)
class _OpenList:
    item_format: ItemFormat | None
    """None for a list without numbers."""
    item_count: int = 0
    number: str | None = None
    """What a reference to the current item prints."""


class TargetCollector:
    def __init__(self, environments: EnvironmentHandler) -> None:
        self.tex = environments.tex
        self.environments = environments
        self.outline = environments.outline
        self._targets: dict[str, LabelTarget] = {}
        self._watched_scopes: set[EnvironmentScope] = set()
        self._display_label_indices: dict[str, int] = {}

    def record_label(self, label: str) -> None:
        """Record the target of `label`, which is about to be written to the output."""
        if section := self.outline.get_adjacent_section():
            self._targets[label] = LabelTarget(label, "section", section.number)
            return
        if self.tex.output is not self.outline.output:
            return
        block = self.outline.current_block
        scopes = [
            scope
            for scope in self.environments.scopes[-MAX_SCOPE_SEARCH_DEPTH:]
            if block is None or scope.start > block.start
        ]
        lists = [scope for scope in scopes if is_list(scope.name)]
        if equations := [s for s in scopes if s.name.rstrip("*") in _EQUATION_ENVIRONMENTS]:
            self._call_on_close(equations[0], self._record_equation)
        elif scopes and scopes[-1].name == "subequations":
            number = strip_markup(self.tex.expand_text(r"\theparentequation"))
            self._targets[label] = LabelTarget(label, "equation", number or None)
        else:
            self._display_label_indices[label] = len(self.tex.output)
            if lists:
                self._call_on_close(lists[0], self._record_items)

    def _call_on_close(self, scope: EnvironmentScope, record: Callable[[str, str], None]) -> None:
        """Call `record` with the name and content of `scope`, before its counters are stepped."""
        if scope in self._watched_scopes or not (finish_scope := scope.on_close):
            return
        self._watched_scopes.add(scope)

        def close_scope(is_closed: bool) -> None:
            content = "".join(self.outline.output[scope.start :])
            self.tex.input.charge_budget(len(content))
            record(scope.name, normalize_text(content))
            finish_scope(is_closed)

        scope.on_close = close_scope

    def _record_equation(self, name: str, content: str) -> None:
        counters = self.environments.counters
        counter = counters["equation"]
        initial_value = counter.value
        latex = f"\\begin{{{name}}}{content}\\end{{{name}}}"
        labels: list[str] = []
        for row_labels, tag, is_numbered in self.environments.equations.iter_rows(name, content):
            # amsmath moves the label of an unnumbered row to the next numbered one.
            labels += row_labels
            if is_numbered:
                counter.value += 1
                tag = counters.format_counter("equation") if labels else ""
            if tag is not None:
                self._add_equation(labels, strip_markup(tag) or None, latex)
                labels = []
        self._add_equation(labels, None, latex)
        counter.value = initial_value

    def _add_equation(self, labels: list[str], number: str | None, latex: str) -> None:
        for label in labels:
            self._targets[label] = LabelTarget(label, "equation", number, _limit_length(latex))

    def _record_items(self, name: str, content: str) -> None:
        text = f"\\begin{{{name}}}{content}\\end{{{name}}}"
        open_lists: list[_OpenList] = []
        environment_names = [""]
        labels: list[str] = []
        item_start = 0
        for token in _LIST_TOKEN.finditer(text):
            name = token["name"] or ""
            if token["label"] is not None:
                labels += [token["label"]] * is_list(environment_names[-1])
                continue
            if not name or is_list(name):
                number = open_lists[-1].number if open_lists else None
                latex = _limit_length(text[item_start : token.start()].strip())
                self._targets |= {
                    label: LabelTarget(label, "item", number, latex) for label in labels if number
                }
                labels, item_start = [], token.end()
            if token["edge"] == "begin":
                environment_names.append(name)
                if is_list(name):
                    depth = sum(bool(outer.item_format) for outer in open_lists[-4:])
                    item_format = parse_item_format(token["option"] or "", depth, is_reference=True)
                    open_lists.append(_OpenList(item_format if is_numbered_list(name) else None))
            elif token["edge"] == "end" and len(environment_names) > 1:
                if is_list(environment_names.pop()):
                    open_lists.pop()
            elif not name and is_list(environment_names[-1]):
                self._start_item(open_lists, token["option"])

    def _start_item(self, open_lists: list[_OpenList], marker: str | None) -> None:
        current = open_lists[-1]
        item_format, index = current.item_format, current.item_count
        current.item_count += marker is None
        if marker is not None or item_format is None:
            number = marker or ""
        elif item_format.is_default:
            outer_number = open_lists[-2].number if len(open_lists) > 1 else None
            number = (outer_number or "")[:50] + item_format.format_counter(index)
        elif item_format.is_reference or "enumitem" in self.environments.includes.packages:
            number = item_format.format_marker(index)
        else:
            number = item_format.format_counter(index)
        current.number = strip_markup(number).rstrip(".:") or None

    def _find_target(self, label: str) -> LabelTarget | None:
        r"""Return the target of `label`. An equation in `\[..\]` is extracted on first use."""
        if (index := self._display_label_indices.pop(label, None)) is not None:
            output = self.outline.output
            before = "".join(output[max(0, index - _MAX_DISPLAY_PARTS) : index])
            after = "".join(output[index : index + _MAX_DISPLAY_PARTS])
            start = find_open_display(before[-MAX_TARGET_LENGTH:].rpartition("\n\n")[2])
            end = re.search(r"(?<!\\)\\\]|\$\$", after[:MAX_TARGET_LENGTH])
            if start and end:
                content = start.string[start.end() :] + after[: end.start()]
                self._record_equation("equation*", normalize_text(content))
        return self._targets.get(label)

    def attach_targets(self, statements: list[Statement]) -> None:
        """Give each of `statements` the targets of the labels that it defines or references."""
        statement_labels = {statement.label for statement in statements}
        for statement in statements:
            own_labels = dict.fromkeys(statement.labels + statement.proof_labels)
            text = f"{statement.note or ''} {statement.body} {statement.proof or ''}"
            for label in dict.fromkeys([*_iter_referenced_labels(text), *own_labels]):
                if len(statement.targets) == MAX_TARGETS_PER_STATEMENT:
                    break
                if label not in statement_labels and (target := self._find_target(label)):
                    is_own = label in own_labels
                    statement.targets.append(replace(target, latex=None) if is_own else target)


def find_open_display(text: str) -> re.Match[str] | None:
    r"""Return the `\[` or `$$` of the displayed formula that is open at the end of `text`."""
    opener = None
    for delimiter in _DISPLAY_DELIMITER.finditer(text):
        if delimiter[0] in (r"\[", r"\]", "$$"):
            is_opening = delimiter[0] == r"\[" or (delimiter[0] == "$$" and opener is None)
            opener = delimiter if is_opening else None
    return opener


def _iter_referenced_labels(text: str) -> Iterator[str]:
    for reference in _REFERENCE_ARGUMENT.finditer(text):
        yield from map(str.strip, (reference[1] or reference[2] or "").split(","))


def _limit_length(latex: str) -> str | None:
    return latex if len(latex) <= MAX_TARGET_LENGTH else None
