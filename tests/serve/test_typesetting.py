"""Tests of rendering LaTeX, Lean and Markdown as HTML."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.serve.web import lean_text
from proofloom.serve.web.prose import render_excerpt, render_prose
from proofloom.serve.web.titles import format_title

COMMANDS = r"""
    $$ \[ \] \( \) \\ \item \item[ \emph{ \text{ \ref{ \cite[ \label{ \frac \left( \right)
    \begin{enumerate} \end{enumerate} \begin{align} \end{align} \begin{tikzcd} \unknown \href{
    \color{ \operatorname{ \mathrm{ \tag{ \begin{ \verb| \hspace{ ` ** ![a](b) [a](
    \url{ \xymatrix{ \ar[r] \ar[d]^ \ar@{ \end{tikzcd} \arrow[r," \begin{array}{c} \end{array}
    \underline{ \raisebox{ \intertext{ \left< \eqref{a} \begin{claim}[
"""
FRAGMENTS = [
    *"${}[]&^_~%\"'<> \nx+=,",
    *COMMANDS.split(),
    "<script>",
    '"><img src=x onerror=y>',
    "javascript:x)",
]
ALLOWED_TAGS = {
    "span",
    "div",
    "ol",
    "ul",
    "li",
    "em",
    "strong",
    "code",
    "br",
    "wbr",
    "details",
    "summary",
}
ALLOWED_TAGS |= {"pre", "p", "a", "del", "ins", "blockquote", "hr", "h1", "h2"}
ALLOWED_TAGS |= {"u", "svg", "path"}


class TagValidator(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open_tags = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        assert tag in ALLOWED_TAGS or re.fullmatch(r"m(?!eta|arquee)[a-z]+", tag)
        for name, value in attributes:
            assert not name.startswith(("on", "src"))
            assert name != "href" or not value.startswith("javascript")
        if tag not in ("br", "wbr", "hr"):
            self.open_tags.append(tag)

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag


def strip_tags(html):
    return re.sub("<[^>]*>", "", html)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_arbitrary_input_renders_balanced_html_with_allowed_tags(text):
    lines = [line.html for line in lean_text.diff_proofs(text, text[::2])]
    renderers = (
        render_prose,
        render_excerpt,
        lean_text.render_markdown,
        lean_text.render_signature,
        lean_text.insert_word_breaks,
    )
    for html in (*lines, *(render(text) for render in renderers)):
        assert TagValidator(html).open_tags == []
    assert "\n" not in format_title(text)


@pytest.mark.parametrize(
    ("latex", "expected_html"),
    [
        (r"Erd\H{o}s--R\'enyi, ``so''", "Erdős–Rényi, “so”"),
        (r"{\bf a} \emph{b}\label{c} 5\% % not this", "<strong>a</strong> <em>b</em> 5% "),
        (r"\begin{enumerate}[(i)]\item a\end{enumerate}", '<ol type="i"><li> a</li></ol>'),
        (r"\cite[Lemma~2]{key}", "[key, Lemma\u00a02]"),
        ("$x$.", '<span class="unbroken"><math><mi>x</mi></math>.</span>'),
        ("$x^$", '<code class="tex" title="Not typeset">x^</code>'),
    ],
)
def test_latex_text_renders_expected_html(latex, expected_html):
    assert render_prose(latex) == expected_html


def test_reference_renders_link_to_resolved_statement():
    html = render_prose(r"\cref{a, b} \ref{a}", {"a": ("/statement/p@a", "Lemma", "1.2")}.get)
    assert (strip_tags(html), html.count('href="/statement/p@a"')) == ("Lemma 1.2, b 1.2", 2)


def test_unsupported_latex_uses_fallback_rendering():
    assert r'title="Shown by name: \Hom"><math>' in render_prose(r"$\Hom(A, B)$")
    assert "<mi>x</mi>" in render_prose(r"\[ \text{if $x$ is} \]")
    assert "Diagram, in LaTeX" in render_prose(r"\[ \xymatrix{A \rtwocell & B} \]")
    assert "Not typeset" in render_prose(f"${'{' * 5000}x{'}' * 5000}$")


def test_long_formula_splits_only_after_top_level_operators():
    html = render_prose(r"$\frac{a + b + c + d + e}{2} \le f(a, b, c, d, e) + 1$")
    assert [strip_tags(segment) for segment in html.split("</math>")[:-1]] == [
        "a+b+c+d+e2≤",
        "f(a,b,c,d,e)+",
        "1",
    ]


def test_excerpt_ends_before_display_math_and_outside_inline_math():
    assert render_excerpt(r"We have \[ x \] always.") == "We have  …"
    assert strip_tags(render_excerpt(f"Let ${'x' * 300}$ be")) == "Let  …"


@pytest.mark.parametrize(
    ("latex", "expected_text"),
    [
        (r"\operatorname{\text{\ul{$\mathrm{Spec}$}}} A", "SpecA"),
        (r"\operatorname*{\mathrm{ess\,sup}}\limits_x f", "esssup_xf"),
        (r"\left< a, b \right> \big< c \big>", "⟨a,b⟩⟨c⟩"),
        (r"\text{\textnormal{$f$ inv.\@}}", "f inv."),
        (r"\mbox{\small \bf a \ensuremath{x_1} \'e}", "a x_1 é"),
        (r"\begin{alignat*}{2} a &= b \\[1ex] &= c \tag{by $x$} \end{alignat*}", "a=b=c(by x)"),
        (r"\begin{array}{c@{\quad}*{2}{r}} a & b & c \end{array}", "abc"),
        (r"\left(\begin{smallmatrix} a & b \end{smallmatrix}\right)", "(ab)"),
        (r"a \mathbin{\raisebox{1ex}{$\centerdot$}} \smash{b}\rule{0pt}{1em}", "a⬝b"),
        (r"\arraycolsep=2.5pt a =\discretionary{}{=}{} b \text{--}", "a=b–"),
        (r"\resizebox{5cm}{!}{\arraycolsep=2.5pt\( a \)}", "a"),
        (r"a \lhook\joinrel\relbar\joinrel\rightarrow \textcolor{mine}{b}", "a↪b"),
    ],
)
def test_formula_is_typeset_in_full(latex, expected_text):
    assert "title=" not in render_prose(f"${latex}$")
    assert format_title(f"${latex}$") == expected_text


@pytest.mark.parametrize(
    "latex",
    [r"$\trunc{X=\bP^n}{2}$", r"$\text{\trunc{X=\bP\^{}n}{2}}$", r"\trunc{X=\bP^n}{2}"],
)
def test_unknown_macro_keeps_its_arguments_apart(latex):
    assert re.fullmatch(r"\\trunc\{X=\(?\\bP.*n\}\{2\}", format_title(latex))


def test_array_with_printed_separator_is_shown_as_source():
    assert "Not typeset" in render_prose(r"$\begin{array}{r@{=}l} a & b \end{array}$")


@pytest.mark.parametrize(
    ("latex", "expected_urls", "expected_text"),
    [
        (r"\href{https://a.org/x\_y\#z}{the \emph{tag}}", ["https://a.org/x_y#z"], "the tag"),
        (r"\url{http://a.org/~b%20c}", ["http://a.org/~b%20c"], "http://a.org/~b%20c"),
        (r"\cite[{\href{mailto:a@b.org}{A}}]{k}", ["mailto:a@b.org"], "[k, A]"),
        (
            r'\href{https://a.org/"x}{\url{https://b.org}}',
            ["https://a.org/&#34;x"],
            "https://b.org",
        ),
        (r"\href{ JavaScript:alert(1)}{a} \href{//a.org}{b} \href{data:,https://}{c}", [], "a b c"),
    ],
)
def test_link_is_kept_only_with_safe_scheme(latex, expected_urls, expected_text):
    html = render_prose(latex)
    assert (re.findall('href="([^"]*)"', html), strip_tags(html)) == (expected_urls, expected_text)
    assert "href" not in render_prose(latex, with_links=False)


def test_references_and_rows_show_printed_numbers():
    targets = {"e": ("", "Equation", "2.1"), "i": ("/s", "Item", "b"), "s": ("", "Section", "3")}
    latex = r"\eqref{e} \ref{i} \cref{s} \begin{align} x \label{e} \\ y \eqref{e} \end{align}"
    assert strip_tags(render_prose(latex, targets.get)) == "(2.1) b §3 x(2.1)y(2.1)"


def test_label_with_braces_shows_its_printed_number():
    latex = r"\ref{L^{2}} $a \eqref{L^{2}}$ \begin{equation} x \label{L^{2}} \end{equation}"
    targets = {"L^{2}": ("", "Equation", "2.1")}
    assert strip_tags(render_prose(latex, targets.get)) == "2.1 a(2.1) x(2.1)"


def test_list_marker_with_text_is_written_out():
    latex = r"\begin{enumerate}[label=(H1), start=2]\item a\item[*] b\item c\end{enumerate}"
    assert strip_tags(render_prose(latex)).split() == ["(H2)", "a*", "b(H3)", "c"]
