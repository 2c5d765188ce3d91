"""The text of references, and the resolution of their labels."""

from collections.abc import Callable

#: A label's target: its page's URL, its kind and its printed number. Each may be empty.
ResolvedLabel = tuple[str, str, str]
#: Maps a label to its target, or to None if the target is unknown.
LabelResolver = Callable[[str], ResolvedLabel | None]

#: How a reference that prints the kind formats a number, if not as `Lemma 1`.
_NAMED_FORMATS = {"Equation": "Eq.\u00a0({})", "Section": "§{}"}


def get_label_text(label: str, target: ResolvedLabel | None) -> str:
    """Return the printed number of `target`, or `label` if it has none."""
    return (target and target[2]) or label


def format_reference(command: str, label: str, target: ResolvedLabel | None) -> str:
    r"""Return the text that `\command{label}` prints, given the label's `target`."""
    text = get_label_text(label, target)
    if command == "eqref":
        return f"({text})"
    if target is None:
        return label
    _, kind, number = target
    if command in ("ref", "labelcref") and (number or kind in _NAMED_FORMATS):
        return text
    if kind in _NAMED_FORMATS:
        return _NAMED_FORMATS[kind].format(text)
    return f"{kind} {number}".strip()
