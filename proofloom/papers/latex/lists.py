"""Numbers the items of an `enumerate` environment from its options."""

import re
from dataclasses import dataclass

from proofloom.papers.latex.counters import format_number
from proofloom.papers.latex.text import parse_options

_STYLES = {"1": "arabic", "a": "alph", "A": "Alph", "i": "roman", "I": "Roman"}
_DEFAULT_LABELS = ("1", "a", "i", "A")
#: In a short label such as `(H1)`, commands, words and braced letters are not counters.
_LABEL_TOKEN = re.compile(r"\\[A-Za-z]+|[A-Za-z]{2,}|(?<![A-Za-z])\{[A-Za-z]\}|([1aAiI])")
_FLAG_OPTIONS = {"resume", "resume*", "nosep", "noitemsep", "nolistsep", "wide", "widest"}
_MAX_LABEL_LENGTH = 100

_LIST_ENVIRONMENT = re.compile(r"enum|item|desc|list")


def is_list(environment: str) -> bool:
    """Return whether `environment` is named like a list, such as `itemize` or `compactenum`."""
    return bool(_LIST_ENVIRONMENT.search(environment))


def is_numbered_list(environment: str) -> bool:
    return "enum" in environment


@dataclass(frozen=True, slots=True)
class ItemFormat:
    """The marker of an item: `prefix`, its number in `style`, and `suffix`."""

    style: str
    """One of `1aAiI`, as in the `type` attribute of an HTML list."""
    prefix: str = ""
    suffix: str = ""
    start: int = 1
    is_default: bool = False
    is_reference: bool = False
    """Whether it comes from the option `ref`."""

    def format_counter(self, index: int) -> str:
        """Return the counter of the item at the zero-based `index`."""
        return format_number(_STYLES[self.style], self.start + index)

    def format_marker(self, index: int) -> str:
        """Return the marker of the item at the zero-based `index`, as LaTeX."""
        return self.prefix + self.format_counter(index) + self.suffix


def find_label(options: dict[str, str]) -> str:
    """Return the option `label`, else a short label such as `(a)`, else an empty string."""
    first_key = next(iter(options), "")
    is_short_label = (
        first_key not in _FLAG_OPTIONS
        and not options.get(first_key)
        and any(_LABEL_TOKEN.findall(first_key))
    )
    return options.get("label", first_key if is_short_label else "")


def parse_item_format(options: str, depth: int, is_reference: bool = False) -> ItemFormat:
    r"""Return the format of a list with the expanded `options`, inside `depth` numbered lists.

    Expansion has replaced a counter command such as `\roman*` with its first value. If
    `is_reference`, the option `ref` takes precedence over the label.
    """
    values = parse_options(options)
    reference = values.get("ref") if is_reference else None
    label = (reference or find_label(values))[:_MAX_LABEL_LENGTH]
    start = int(values["start"]) if re.fullmatch(r"[0-9]{1,4}", values.get("start", "")) else 1
    if counters := [token for token in _LABEL_TOKEN.finditer(label) if token[1]]:
        counter = counters[-1]
        prefix, suffix = label[: counter.start()], label[counter.end() :]
        return ItemFormat(counter[1], prefix, suffix, start, is_reference=bool(reference))
    return ItemFormat(_DEFAULT_LABELS[min(depth, 3)], start=start, is_default=True)
