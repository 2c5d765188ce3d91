"""HTML rendering of Lean code, docstrings and proof diffs."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from proofloom.serve.signatures import split_binder_texts
from proofloom.serve.web.formulas import render_formula

#: A longer signature has its conclusion on a separate line.
MAX_SINGLE_LINE_LENGTH = 55
#: A token-level diff takes time quadratic in the token count.
MAX_DIFF_TOKENS = 2000

_LEXER = get_lexer_by_name("lean4", ensurenl=False, stripnl=False)
_FORMATTER = HtmlFormatter(nowrap=True)
_MARKDOWN = MarkdownIt("js-default").disable("image")
_MARKDOWN.use(
    dollarmath_plugin,
    allow_labels=False,
    allow_space=False,
    double_inline=True,
    renderer=lambda latex, options: str(render_formula(latex, options["display_mode"])),
)


def highlight_lean(code: str) -> Markup:
    return Markup(highlight(code, _LEXER, _FORMATTER).removesuffix("\n"))


def render_signature(text: str) -> Markup:
    """Return the signature `text` as HTML that wraps between binders and dims implicit ones."""
    binders, conclusion = split_binder_texts(text)
    if binders:
        binders[-1] += " :"
    format_binder = Markup('<span class="binder {}">{}</span> ').format
    binders_html = Markup().join(
        format_binder("inferred" * (b[0] in "[{⦃"), highlight_lean(b)) for b in binders
    )
    is_multiline = bool(binders) and len(text) > MAX_SINGLE_LINE_LENGTH
    return binders_html + Markup('<span class="{}">{}</span>').format(
        "conclusion" * is_multiline, highlight_lean(conclusion)
    )


def insert_word_breaks(name: str) -> Markup:
    return Markup("<wbr>").join(re.split(r"(?<=[._])", name))


def render_markdown(text: str) -> Markup:
    """Render `text` as HTML, with raw HTML escaped and images disabled."""
    return Markup(_MARKDOWN.render(text))


class DiffLine(NamedTuple):
    change: str
    """`same`, `removed` or `added`."""
    number: int | None
    """The line number in the incorrect proof."""
    html: Markup


def diff_proofs(incorrect_proof: str, correct_proof: str) -> Iterator[DiffLine]:
    """Yield the lines of a diff from `incorrect_proof` to `correct_proof`, with tokens marked."""
    old_lines, new_lines = incorrect_proof.splitlines(), correct_proof.splitlines()
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old_lines, new_lines
    ).get_opcodes():
        if change == "equal":
            yield from (
                DiffLine("same", n + 1, highlight_lean(old_lines[n]))
                for n in range(old_start, old_end)
            )
            continue
        old_tokens, new_tokens = (
            re.findall(r"\w+|\W", "\n".join(part))
            for part in (old_lines[old_start:old_end], new_lines[new_start:new_end])
        )
        is_comparable = max(len(old_tokens), len(new_tokens)) <= MAX_DIFF_TOKENS
        blocks = (
            SequenceMatcher(None, old_tokens, new_tokens).get_matching_blocks()
            if is_comparable
            else []
        )
        removed = _mark_changed_tokens(old_tokens, [(m.a, m.size) for m in blocks], "del")[
            : old_end - old_start
        ]
        yield from (DiffLine("removed", n, html) for n, html in enumerate(removed, old_start + 1))
        added = _mark_changed_tokens(new_tokens, [(m.b, m.size) for m in blocks], "ins")[
            : new_end - new_start
        ]
        yield from (DiffLine("added", None, html) for html in added)


def _mark_changed_tokens(
    tokens: Sequence[str], matching_blocks: list[tuple[int, int]], tag: str
) -> list[Markup]:
    """Return `tokens` as HTML lines, with those outside `matching_blocks` wrapped in `tag`."""
    unchanged_indices = {
        index for start, size in matching_blocks for index in range(start, start + size)
    }
    html = "".join(
        escape(token)
        if index in unchanged_indices or token == "\n"
        else f"<{tag}>{escape(token)}</{tag}>"
        for index, token in enumerate(tokens)
    )
    return [Markup(line) for line in html.replace(f"</{tag}><{tag}>", "").split("\n")]
