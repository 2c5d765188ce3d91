r"""Writes the style and first number that a list inherits into its own options.

A statement is displayed without its paper, so `\setlist`, `\labelenumi` and `resume` must be
resolved while parsing.
"""

import re
from dataclasses import dataclass

from proofloom.papers.latex.counters import CounterHandler
from proofloom.papers.latex.lists import find_label, is_numbered_list
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.text import (
    TOKEN_BOUNDARY,
    normalize_text,
    parse_options,
    split_list,
)

_LEVELS = ("i", "ii", "iii", "iv")
_DEFAULT_STYLES = ("arabic", "alph", "roman", "Alph")
_STARRED_COUNTER = re.compile(r"\\(arabic|[Aa]lph|[Rr]oman)[\s\0]*\*")
_LABEL_KEYS = ("label", "label*", "ref")
_MAX_KEY_LENGTH = 200


@dataclass(slots=True)
class _NumberedList:
    name: str
    level: int
    """The number of numbered lists that enclose it."""
    options: dict[str, str]
    """Its own options, and those that `resume*` restores."""
    written_options: str
    """Its own options, expanded."""
    styles: dict[str, str]
    """The options in effect, from all sources."""
    output: list[str]
    index: int
    """The index of its options in `output`."""
    label_code: str = ""
    has_item: bool = False

    @property
    def counter(self) -> str:
        return "enum" + _LEVELS[min(self.level, 3)]


class ListStyleHandler:
    def __init__(self, counters: CounterHandler) -> None:
        self.tex = tex = counters.tex
        self.input = tex.input
        self.counters = counters
        self.standard_names: dict[str, str] = {}
        r"""Maps each environment of `\newlist` to the one that it copies, such as `enumerate`."""
        self._open_lists: list[_NumberedList | None] = []
        """The enclosing lists, with None for one that has no numbers."""
        self._numbered_lists: list[_NumberedList] = []
        tex.install_commands(
            {
                "item": self._handle_item,
                "setlist": lambda: self._handle_setlist([]),
                "setenumerate": lambda: self._handle_setlist(["enumerate"]),
                "newlist": self._handle_newlist,
            }
        )

    def _handle_setlist(self, names: list[str]) -> None:
        is_additive = self.input.consume_char("*")
        selectors = split_list(self.input.read_optional() or "")
        options = self.input.read_required()
        names = names or [name for name in selectors if not name.isdigit()] or [""]
        levels = [level.lstrip("0") for level in selectors if level.isdigit()] or [""]
        self.input.charge_budget(len(names) * len(levels) * (len(options) + 40))
        for key in (f"@list@{name}@{level}" for name in names for level in levels):
            previous_options = self._get_stored_text(key) if is_additive else ""
            self.tex.define_command(key, Macro(f"{previous_options},{options}"))

    def _handle_newlist(self) -> None:
        name, kind, _ = (self.tex.read_expanded_argument() for _ in range(3))
        self.standard_names[name] = kind.rstrip("*")

    def _get_stored_text(self, key: str) -> str:
        """Return the text that `key` holds. It is stored as a macro, so that groups scope it."""
        macro = self.tex.meanings.get(key)
        self.input.charge_budget(len(macro.body) if isinstance(macro, Macro) else 0)
        return macro.body if isinstance(macro, Macro) else ""

    def begin_list(self, name: str) -> None:
        r"""Read the options of the list `name`, whose `\begin` was just written to the output."""
        if not is_numbered_list(self.standard_names.get(name, name)):
            self._open_lists.append(None)
            return
        # `read_optional` would remove the braces of `[{[a]}]`.
        text = (self.input.consume_char("[") and self.input.read_until("]")) or ""
        options = _parse_list_options(text)
        resumed_name = options.get("resume") or options.get("resume*") or name
        if "resume*" in options:
            stored_options = self._get_stored_text(f"@list@options@{resumed_name}")
            options = _parse_list_options(stored_options) | options
        level = len(self._numbered_lists)
        depth = str(1 + sum(outer.name == name for outer in self._numbered_lists[-6:]))
        styles: dict[str, str] = {}
        for key in ("@", f"@{depth}", f"{name}@", f"{name}@{depth}"):
            if "@list@" + key in self.tex.meanings:
                styles |= _parse_list_options(self._get_stored_text("@list@" + key))
        styles |= options
        written_options, output = self.tex.expand_text(text), self.tex.output
        current = _NumberedList(name, level, options, written_options, styles, output, len(output))
        output.append(f"[{written_options}]" if text else "")
        self._open_lists.append(current)
        self._numbered_lists.append(current)
        self.counters[current.counter].value = self._get_initial_value(styles, resumed_name)

    def _get_initial_value(self, styles: dict[str, str], resumed_name: str) -> int:
        if "start" in styles:
            return self.counters.evaluate_expression(styles["start"] or "1") - 1
        if "resume" in styles or "resume*" in styles:
            return self.counters.evaluate_expression(
                self._get_stored_text(f"@list@count@{resumed_name}")
            )
        return 0

    def _handle_item(self) -> None:
        has_marker = self.input.peek() == "["
        self.tex.output.append(r"\item" if has_marker else r"\item" + TOKEN_BOUNDARY)
        if current := self._open_lists and self._open_lists[-1]:
            if not current.has_item:
                # The style and the counter may be set between `\begin` and the first item.
                self._write_options(current)
                current.has_item = True
            self.counters[current.counter].value += not has_marker

    def end_list(self) -> None:
        """Close the innermost list, after its group, and store what `resume` restores."""
        if not (self._open_lists and (current := self._open_lists.pop())):
            return
        self._numbered_lists.pop()
        options, define = current.options, self.tex.define_command
        count = Macro(str(self.counters[current.counter].value))
        keys = Macro(",".join(f"{key}={{{options[key]}}}" for key in _LABEL_KEYS if key in options))
        # As in enumitem, a series and `resume*` are global, and a plain list ends with its group.
        if series := options.get("series") or options.get("resume") or options.get("resume*"):
            define(f"@list@count@{series}", count, local=False)
        if "series" in options:
            define(f"@list@options@{series}", keys, local=False)
        define(f"@list@count@{current.name}", count, local=options.get("resume*") != "")
        define(f"@list@options@{current.name}", keys)

    def _write_options(self, current: _NumberedList) -> None:
        """Write the options of `current`, followed by the inherited ones that they lack."""
        parts = [current.written_options]
        codes = self._find_label_codes(current)
        current.label_code = codes.get("label", "")
        written_keys = _parse_list_options(current.written_options)
        for key, code in codes.items():
            if key not in written_keys:
                parts.append(f"{key}={{{self._expand_first_label(current, code)}}}")
        value = self.counters[current.counter].value
        if value and str(value + 1) != written_keys.get("start"):
            parts.append(f"start={value + 1}")
        text = ",".join(filter(None, parts))
        current.output[current.index] = f"[{text}]" if text else ""

    def _find_label_codes(self, current: _NumberedList) -> dict[str, str]:
        """Return the code of the keys `label` and `ref`, where it is not LaTeX's default."""
        counter = current.counter
        codes = {
            key: _STARRED_COUNTER.sub(rf"\\\1{{{counter}}}", current.styles[key])
            for key in _LABEL_KEYS
            if key in current.styles
        }
        if "label*" in codes:
            outer_lists = self._numbered_lists[-2:-1]
            prefix = "".join(outer.label_code or rf"\the{outer.counter}." for outer in outer_lists)
            codes["label"] = prefix[:_MAX_KEY_LENGTH] + codes.pop("label*")
        meanings = self.tex.meanings
        if "label" not in codes and ("label" + counter in meanings or "the" + counter in meanings):
            label = "label" if "label" + counter in meanings else "the"
            # LaTeX prefixes a reference with the numbers of the enclosing items.
            lists = self._numbered_lists[-4:]
            reference = "{}".join(rf"\the{item.counter}" for item in lists)
            return {"label": f"\\{label}{counter}", "ref": reference} | codes
        return codes

    def _expand_first_label(self, current: _NumberedList, code: str) -> str:
        """Return `code` expanded for item 1, which is how an option's counter is recognised."""
        tex, counter = self.tex, self.counters[current.counter]
        value, counter.value = counter.value, 1
        depth = tex.depth
        tex.depth += 1
        for level, style in zip(_LEVELS, _DEFAULT_STYLES, strict=True):
            if f"theenum{level}" not in tex.meanings:
                tex.define_command(f"theenum{level}", Macro(rf"\{style}{{enum{level}}}"))
        for outer in self._numbered_lists[-4:-1]:
            if "label" in outer.styles and r"\theenum" not in outer.label_code:
                tex.define_command("the" + outer.counter, Macro(outer.label_code))
        text = normalize_text(tex.expand_text(code + TOKEN_BOUNDARY))
        tex.close_groups(depth)
        counter.value = value
        return text


def _parse_list_options(text: str) -> dict[str, str]:
    """Parse the options in `text`, with a short label such as `(a)` as the key `label`."""
    if not text:
        return {}
    options = parse_options(text)
    return options | {"label": label} if (label := find_label(options)) else options
