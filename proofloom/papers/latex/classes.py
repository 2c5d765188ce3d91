"""The numbering rules of common document classes, expressed as equivalent LaTeX code."""

import re
from collections.abc import Callable, Collection

KERNEL_CODE = r"""
\newcounter{part}\newcounter{section}\newcounter{subsection}\newcounter{subsubsection}
\newcounter{paragraph}\newcounter{equation}\newcounter{figure}\newcounter{table}
\numberwithin{subsection}{section}\numberwithin{subsubsection}{subsection}
\numberwithin{paragraph}{subsubsection}\def\thepart{\Roman{part}}\setcounter{secnumdepth}{3}
\newif\if@mainmatter\@mainmattertrue
\def\frontmatter{\@mainmatterfalse}\def\mainmatter{\@mainmattertrue}\let\backmatter\frontmatter
\def\appendix{\setcounter{section}{0}\setcounter{subsection}{0}\gdef\thesection{\Alph{section}}}
\def\appendices{\appendix}\def\endappendices{}\def\appendixname{Appendix}\def\proofname{Proof}
\newenvironment{subappendices}
  {\setcounter{section}{0}\def\thesection{\thechapter.\Alph{section}}}{}
\def\texorpdfstring#1#2{#1}\def\@firstofone#1{#1}\def\@firstoftwo#1#2{#1}\def\@secondoftwo#1#2{#2}
\def\@thmcountersep{.}\def\@thmcounter#1{\arabic{#1}}
\def\space{ }\def\setsecnumdepth#1{\setcounter{secnumdepth}{\csname @level@#1\endcsname}}
\def\@level@section{1}\def\@level@subsection{2}\def\@level@subsubsection{3}\def\@level@all{9}
"""

BOOK_CODE = r"""
\newcounter{chapter}\numberwithin{section}{chapter}\numberwithin{equation}{chapter}
\setcounter{secnumdepth}{2}
\def\appendix{\setcounter{chapter}{0}\setcounter{section}{0}\gdef\thechapter{\Alph{chapter}}}
"""

_AMSBOOK_CODE = r"""
\counterwithout{equation}{chapter}\def\thesection{\arabic{section}}\setcounter{secnumdepth}{3}
"""
_ELSEVIER_CODE = r"""
\def\appendix{\setcounter{section}{0}\setcounter{subsection}{0}\setcounter{equation}{0}
  \@addtoreset{equation}{section}
  \gdef\thesection{\appendixname~\Alph{section}}
  \gdef\theequation{\Alph{section}.\arabic{equation}}}
"""
_KOMA_CODE = r"\def\KOMAClassName{scr}"
_ROMAN_SECTIONS_CODE = r"\def\thesection{\Roman{section}}"
_SPRINGER_ENVIRONMENTS = """
    case conjecture corollary definition example exercise lemma note problem property proposition
    question solution remark
"""
_LIPICS_ENVIRONMENTS = """
    lemma corollary proposition exercise definition conjecture observation example note remark claim
"""
_LMCS_ENVIRONMENTS = """
    cor:Corollary lem:Lemma prop:Proposition asm:Assumption defi:Definition rem:Remark rems:Remarks
    exa:Example exas:Examples conv:Convention conj:Conjecture prob:Problem oprob:Problem
    algo:Algorithm obs:Observation qu:Question fact:Fact clm:Claim nota:Notation thmC:Theorem
    lemC:Lemma propC:Proposition defiC:Definition
"""
_EJP_ENVIRONMENTS = """
    assumption assumptions claim condition conjecture corollary definition definitions example
    exercise fact facts heuristics hypothesis hypotheses lemma notation notations problem
    proposition question remark
"""


def _declare_theorems(
    environments: str, within: str = "", counter: str = "theorem", use_aliases: bool = False
) -> str:
    """Return LaTeX that declares the theorem `counter`, and `environments` numbered with it."""
    code = rf"\newtheorem{{{counter}}}{{Theorem}}" + (f"[{within}]" if within else "")
    for entry in environments.split():
        environment, _, name = entry.partition(":")
        code += rf"\newaliascnt{{{environment}}}{{{counter}}}" * use_aliases
        shared_counter = environment if use_aliases else counter
        code += rf"\newtheorem{{{environment}}}[{shared_counter}]{{{name or environment.title()}}}"
    return code


def _build_springer_code(options: Collection[str], use_aliases: bool = False) -> str:
    within = "section" if "envcountsect" in options else "chapter" * ("envcountchap" in options)
    code = r"\newtheorem*{claim}{Claim}"
    if "nospthms" in options:
        return ""
    if not within:
        # These classes then print theorem 1 of section 2 as "21".
        code += r"\def\@thmcountersep{}"
    names = ["theorem"]
    if "envcountsame" in options:
        code += _declare_theorems(_SPRINGER_ENVIRONMENTS, within, use_aliases=use_aliases)
    else:
        names += _SPRINGER_ENVIRONMENTS.split()
        parent = f"[{within}]" if within else ""
        code += "".join(rf"\newtheorem{{{name}}}{{{name.title()}}}{parent}" for name in names)
    if "envcountreset" in options:
        code += "".join(rf"\@addtoreset{{{name}}}{{section}}" for name in names)
    return code


def _build_revtex_code(options: Collection[str]) -> str:
    code = r"""\def\thesubsection{\Alph{subsection}}\def\thesubsubsection{\arabic{subsubsection}}
        \def\@eqnprefix{}\def\theequation{\@eqnprefix\arabic{equation}}
        \g@addto@macro\appendix{\def\thesubsection{\arabic{subsection}}
        \@addtoreset{equation}{section}\def\@eqnprefix{\thesection}}"""
    if "eqsecnum" in options:
        code += r"\@addtoreset{equation}{section}\def\@eqnprefix{\arabic{section}.}"
    return _ROMAN_SECTIONS_CODE + code


def _build_ieee_code(options: Collection[str]) -> str:
    code = r"""\def\@thm@thesection{\arabic{section}}
        \def\appendices{\setcounter{section}{0}\setcounter{subsection}{0}
        \gdef\thesection{\Alph{section}}\gdef\@thm@thesection{\Alph{section}}}
        \renewcommand\appendix[1][]{\setcounter{section}{0}\stepcounter{section}
        \gdef\thesection{A}\gdef\@thm@thesection{A}\gdef\thesubsection{\Alph{subsection}}}"""
    if "compsoc" in options:
        return code
    return code + _ROMAN_SECTIONS_CODE + r"\def\thesubsection{\thesection-\Alph{subsection}}"


_CODE_BUILDERS: dict[str, Callable[[Collection[str]], str]] = {
    r"(ext)?article|ctexart|amsart|amsproc|smfart|beamer|subfiles": lambda _: "",
    r"(ext)?(book|report)|ctexbook|ctexrep": lambda _: BOOK_CODE,
    r"scrartcl": lambda _: _KOMA_CODE,
    r"scrbook|scrreprt": lambda _: BOOK_CODE + _KOMA_CODE,
    r"memoir": lambda _: BOOK_CODE + r"\setcounter{secnumdepth}{1}",
    r"amsbook|smfbook|memo-l": lambda _: BOOK_CODE + _AMSBOOK_CODE,
    r"gsm-l|surv-l": lambda _: BOOK_CODE,
    r"llncs": lambda options: (
        _build_springer_code(options, use_aliases=True) + r"\setcounter{secnumdepth}{2}"
    ),
    r"svjour\d?|svproc": _build_springer_code,
    r"svmono": lambda options: BOOK_CODE + _build_springer_code(options),
    r"svmult": _build_springer_code,
    r"siam(art|online|ltex)\w*": lambda _: (
        _declare_theorems("lemma corollary proposition definition", "section")
        + r"\numberwithin{equation}{section}"
    ),
    r"acmart": lambda _: _declare_theorems(
        "conjecture proposition lemma corollary example definition", "section"
    ),
    r"(lipics|oasics|tgdk)[\w-]*": lambda options: _declare_theorems(
        _LIPICS_ENVIRONMENTS, "section" if "numberwithinsect" in options else ""
    ),
    r"lmcs": lambda _: _declare_theorems(_LMCS_ENVIRONMENTS, "section", counter="thm"),
    r"ejpecp": lambda _: (
        _declare_theorems(_EJP_ENVIRONMENTS, "section") + r"\numberwithin{equation}{section}"
    ),
    r"jmlr|colt\d+": lambda _: (
        _declare_theorems("lemma proposition remark corollary definition conjecture axiom")
        + r"\newtheorem{example}{Example}"
    ),
    r"elsarticle": lambda _: _ELSEVIER_CODE,
    r"ieeetran|ieeeconf": _build_ieee_code,
    r"revtex[\d-]*": _build_revtex_code,
}


def get_class_code(name: str, options: Collection[str]) -> str | None:
    """Return the LaTeX code that emulates class `name` with `options`, or None if it is unknown."""
    for pattern, build_code in _CODE_BUILDERS.items():
        if re.fullmatch(pattern, name.lower()):
            return build_code(options)
    return None
