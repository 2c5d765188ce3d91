"""Sets of standard command, environment and package names, grouped by how they are parsed."""

import re


def parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_REFERENCE_COMMANDS = parse_word_set("""
    ref eqref cref Cref autoref Autoref vref pageref nameref hyperref labelcref zcref thref cite
    citep citet citealp citealt citeauthor citeyear cites parencite textcite autocite footcite
    bibitem bib
""")

PRESERVED_COMMANDS = _REFERENCE_COMMANDS | parse_word_set(r"""
    maketitle tableofcontents listoffigures listoftables item footnote thanks date and par
    emph textbf textit textsc textrm texttt textsf textup text bf it em sc sl rm tt sf mbox hbox
    mathbb mathcal mathrm mathbf mathfrak mathsf mathit operatorname frac sqrt left right qed url
    href tag nonumber notag noindent newblock small footnotesize scriptsize tiny normalsize large
    Large LARGE huge Huge hspace vspace newline includegraphics LaTeX TeX \
    ead email inits inst fnms snm orcid thanksref fnref corref tnoteref IEEEauthorblockA
""")
"""Commands that are emitted unchanged even if the paper or its class redefines them."""

OVERRIDABLE_COMMANDS = parse_word_set(
    "part empty value number string import outer long sl sc tt sf rm it em date tag"
)
r"""Standard names that authors redefine as symbols, as in `\def\sl{\mathfrak{sl}}`."""

SECTIONING_COMMANDS = parse_word_set("chapter section subsection subsubsection")

STRUCTURAL_COMMANDS = _REFERENCE_COMMANDS | parse_word_set("""
    begin end label input include section subsection subsubsection chapter appendix newtheorem
    thlabel setcounter stepcounter refstepcounter addtocounter @startsection thesection arabic Alph
""")

LOW_LEVEL_COMMANDS = parse_word_set("""
    futurelet catcode mathcode lccode uccode setbox sbox ooalign ialign halign mathpalette
    afterassignment aftergroup fontdimen wd ht dp dimen ifdim pdfliteral loop foreach
    pgfkeys pgfmathsetmacro pgfmathparse tikz scantokens
""")

BRANCHING_COMMAND = re.compile(
    r"@?if(?!f$)|If|.*def$|let$|.*command$|.*cmd$|noexpand|string|.*dblarg"
)
"""Matches commands after which a macro's use of its own name may not be infinite recursion."""

VERBATIM_ENVIRONMENTS = parse_word_set("""
    verbatim verbatim* Verbatim Verbatim* BVerbatim LVerbatim lstlisting minted spverbatim
    tcblisting sageblock sageverbatim pyverbatim
""")

HIDDEN_ENVIRONMENTS = parse_word_set("comment CCSXML luacode luacode* sagesilent pycode asy asydef")

LIST_ENVIRONMENTS = parse_word_set("enumerate itemize description")
SINGLE_NUMBER_ENVIRONMENTS = parse_word_set("equation multline dmath")
NUMBERED_ROW_ENVIRONMENTS = parse_word_set(
    "align eqnarray gather flalign alignat xalignat IEEEeqnarray empheq"
)

STANDARD_PACKAGES = parse_word_set("""
    algorithm algorithm2e algorithmic algorithmicx algpseudocode aliascnt amsfonts amsmath amsppt
    amsrefs amssymb amstex amsthm appendix apptools apxproof authblk autonum babel biblatex
    blueprint bussproofs caption changes chngcntr cite cleveref color comment diagrams enumerate
    enumitem environ epsf epsfig etoolbox fancyhdr fancyvrb float geometry graphics graphicx
    hyperref ifthen keyval lineno listings mathpartir mathtools mdframed microtype natbib ntheorem
    pictex proof proof-at-the-end prooftree pstricks shadethm soul subcaption subfig subfigure
    subfiles tcolorbox theorem theoremref thm-restate thmtools tikz tikz-cd titlesec todonotes ulem
    url verbatim version versions xcolor xkeyval xparse xr xr-hyper xspace xy xypic youngtab
    ytableau
""")
"""Packages that are emulated or irrelevant to structure, so bundled copies are not loaded."""
