"""The effects of common packages on numbers and visible text, as equivalent LaTeX code."""

from collections.abc import Callable, Mapping

# An `appendices` environment continues the letters of the previous one.
_APPENDIX_CODE = r"""
\newcounter{@mainpart}\newcounter{@appendixpart}
\def\@toplevel{\@ifundefined{chapter}{section}{chapter}}
\def\@useletters#1{\setcounter{#1}{\value{@appendixpart}}\@namedef{the#1}{\Alph{#1}}}
\def\appendices{\setcounter{@mainpart}{\value{\@toplevel}}
  \@ifundefined{chapter}{\setcounter{subsection}{0}\@useletters{section}}
    {\setcounter{section}{0}\@useletters{chapter}}}
\def\endappendices{\setcounter{@appendixpart}{\value{\@toplevel}}
  \setcounter{\@toplevel}{\value{@mainpart}}}
\def\setthesection{\thechapter.\Alph{section}}\def\setthesubsection{\thesection.\Alph{subsection}}
\def\subappendices{\@ifundefined{chapter}
  {\setcounter{subsection}{0}\def\thesubsection{\setthesubsection}}
  {\setcounter{section}{0}\def\thesection{\setthesection}}}
"""
_APPTOOLS_CODE = r"""
\newif\ifappendix\def\IfAppendix{\ifbool{appendix}}
\def\@appendixcode{}\def\AtAppendix{\gappto\@appendixcode}
\gpreto\appendix{\appendixtrue\@appendixcode}
"""
_NTHEOREM_STANDARD_NAMES = """
    theorem satz proposition lemma korollar corollary example beispiel bemerkung anmerkung remark
    definition
"""
_THMBOX_CODE = r"""
\newtheorem*{example}{Example}
\NewDocumentCommand\newboxtheorem{o}{\newtheorem}
"""
# Revision markup yields the revised text, even where the PDF also shows what was deleted.
_CHANGES_COMMANDS = {
    "added": "{om}{#2}",
    "deleted": "{om}{}",
    "replaced": "{omm}{#2}",
    "highlight": "{om}{#2}",
    "comment": "{om}{}",
}
_TRACKCHANGES_CODE = r"""
\NewDocumentCommand\add{om}{#2}\NewDocumentCommand\remove{om}{}\NewDocumentCommand\change{omm}{#3}
\NewDocumentCommand\note{om}{}\NewDocumentCommand\annote{omm}{#2}
"""
_EASY_REVIEW_CODE = r"""
\def\add#1{#1}\def\remove#1{}\def\replace#1#2{#2}\def\substitute#1#2{#2}\def\alert#1{#1}
\def\highlight#1{#1}\def\comment#1#2{#1}
"""
# latexdiff's own definitions use `\providecommand`, so these take precedence.
_ULEM_CODE = r"\def\sout#1{}\def\xout#1{}\def\DIFdel#1{}\def\DIFadd#1{#1}"


def _build_ntheorem_code(options: Mapping[str, str]) -> str:
    names = _NTHEOREM_STANDARD_NAMES.split() if "standard" in options else []
    return "".join(
        rf"\newtheorem{{{name}}}{{{name.title()}}}\newtheorem{{{name.title()}}}{{{name.title()}}}"
        for name in names
    )


def _build_changes_code(options: Mapping[str, str]) -> str:
    prefixes = {"always": ["ch"], "ifneeded": ["", "ch"]}.get(
        options.get("commandnameprefix", ""), [""]
    )
    return "".join(
        rf"\{'New' if name == 'comment' else 'Provide'}DocumentCommand\{prefix}{name}{definition}"
        for name, definition in _CHANGES_COMMANDS.items()
        for prefix in prefixes
    )


_CODE_BUILDERS: dict[str, Callable[[Mapping[str, str]], str]] = {
    "appendix": lambda _: _APPENDIX_CODE,
    "apptools": lambda _: _APPTOOLS_CODE,
    "apxproof": lambda _: r"\RequirePackage{amsthm}",
    "autonum": lambda _: (
        r"\mathtoolsset{showonlyrefs}\def\[{\begin{equation}}\def\]{\end{equation}}"
    ),
    "changes": _build_changes_code,
    "easyReview": lambda _: _EASY_REVIEW_CODE,
    "ntheorem": _build_ntheorem_code,
    "proof-at-the-end": lambda _: r"\RequirePackage{thmtools}",
    "soul": lambda _: r"\def\st#1{}\def\textst#1{}",
    "soulutf8": lambda _: r"\RequirePackage{soul}",
    "thm-restate": lambda _: r"\RequirePackage{thmtools}",
    "thmbox": lambda _: _THMBOX_CODE,
    "trackchanges": lambda _: _TRACKCHANGES_CODE,
    "ulem": lambda _: _ULEM_CODE,
}


def get_package_code(name: str, options: Mapping[str, str]) -> str:
    """Return the LaTeX code that emulates package `name` with `options`. It may be empty."""
    return _CODE_BUILDERS[name](options) if name in _CODE_BUILDERS else ""
