"""The notation of packages that papers load without bundling, as equivalent LaTeX code."""

#: The commands of `complexity` that print their own name.
_COMPLEXITY_NAMES = """
    AC ACC AH AL AM AP APX BH BPE BPL BPP BPSPACE BPTIME BQP BQTIME CFL CH CSL CVP CZK DCFL DET DP
    DSPACE DTIME DTISP E EE EEXP EH ELEMENTARY EPTAS EQP ESPACE EXP EXPSPACE FBQP FewP FNL FNP FO
    FP FPRAS FPT FPTAS GapL GapP GI IP L LIN LOGCFL MA MaxSAT MaxSNP MIP MOD Mod NC NE NEXP NISZK
    NL NLIN NP NPC NPI NPO NPSPACE NSPACE NTIME P PAC PCP PH PL PLS PostBQP PP PPA PPAD PPP
    PromiseBPP PromiseBQP PromiseP PSPACE PTAS PZK QAC QAM QCMA QIP QMA QMIP QNC QP QSZK R RE REG
    RL RNC RP S SAC SAT SBP SC SIZE SL SNP SPACE SPARSE SPP SUBEXP SZK TALLY TC TFNP UL UP VNP VP W
    XP ZPP ZPTIME coAM coMA coNE coNEXP coNL coNP coRE coRP coUP poly polylog qpoly
    FOLL polyL
"""
_COMPLEXITY_CODE = (
    r"""
\def\ComplexityFont#1{\ensuremath{\mathsf{#1}}}
\let\class\ComplexityFont\let\lang\ComplexityFont\let\func\ComplexityFont
\def\newclass#1#2{\gdef#1{\ComplexityFont{#2}}}
\let\newlang\newclass\let\newfunc\newclass
\let\renewclass\newclass\let\renewlang\newclass\let\renewfunc\newclass
\def\co#1{\ComplexityFont{co}#1}\def\parity{\oplus}\def\Ppoly{\ComplexityFont{P/poly}}
"""
    + "".join(
        rf"\providecommand\{name}{{\ComplexityFont{{{name}}}}}"
        for name in _COMPLEXITY_NAMES.split()
    )
    + r"\InputIfFileExists{mycomplexity.sty}{}{}"
)

_PHYSICS_CODE = r"""
\NewDocumentCommand\abs{sm}{\left\lvert#2\right\rvert}
\NewDocumentCommand\norm{sm}{\left\lVert#2\right\rVert}
\NewDocumentCommand\order{sm}{\mathcal{O}\left(#2\right)}
\NewDocumentCommand\pqty{sm}{\left(#2\right)}\NewDocumentCommand\bqty{sm}{\left[#2\right]}
\NewDocumentCommand\comm{smm}{\left[#2,#3\right]}\let\commutator\comm
\NewDocumentCommand\acomm{smm}{\left\{#2,#3\right\}}\let\anticommutator\acomm
\NewDocumentCommand\vb{sm}{\mathbf{#2}}\NewDocumentCommand\vu{sm}{\hat{\mathbf{#2}}}
\def\cross{\times}\let\crossproduct\cross\let\cp\cross\def\vdot{\cdot}\let\dotproduct\vdot
\def\grad{\nabla}\def\curl{\nabla\times}\def\laplacian{\nabla^2}
\def\tr{\operatorname{tr}}\def\Tr{\operatorname{Tr}}\def\rank{\operatorname{rank}}
\NewDocumentCommand\dd{o}{\mathrm{d}\IfValueT{#1}{^{#1}}}
\NewDocumentCommand\braket{smg}{\left\langle#2\middle|\IfValueTF{#3}{#3}{#2}\right\rangle}
\NewDocumentCommand\ketbra{smg}{\lvert#2\rangle\langle\IfValueTF{#3}{#3}{#2}\rvert}
\NewDocumentCommand\expval{smg}{\langle\IfValueTF{#3}{#3\vert#2\vert#3}{#2}\rangle}
\NewDocumentCommand\mel{smmm}{\langle#2\vert#3\vert#4\rangle}
\let\ip\braket\let\innerproduct\braket\let\op\ketbra\let\dyad\ketbra\let\ev\expval
\NewDocumentCommand\dv{somg}{\frac
  {\mathrm{d}\IfValueT{#2}{^{#2}}\IfValueT{#4}{#3}}
  {\mathrm{d}\IfValueTF{#4}{#4}{#3}\IfValueT{#2}{^{#2}}}}
\NewDocumentCommand\pdv{somgg}{\IfValueTF{#5}{\frac{\partial^2#3}{\partial#4\partial#5}}{\frac
  {\partial\IfValueT{#2}{^{#2}}\IfValueT{#4}{#3}}
  {\partial\IfValueTF{#4}{#4}{#3}\IfValueT{#2}{^{#2}}}}}
"""

#: The check marks and circled numbers of Zapf Dingbats, by the position of each run's first one.
_DINGBATS = {51: "✓✔✕✖✗✘", 172: "①②③④⑤⑥⑦⑧⑨⑩❶❷❸❹❺❻❼❽❾❿➀➁➂➃➄➅➆➇➈➉➊➋➌➍➎➏➐➑➒➓"}
_PIFONT_CODE = r"""
\let\@ding\ding\def\ding#1{\@ifundefined{@ding#1}{\@ding{#1}}{\text{\@nameuse{@ding#1}}}}
""" + "".join(
    rf"\@namedef{{@ding{position}}}{{{symbol}}}"
    for start, symbols in _DINGBATS.items()
    for position, symbol in enumerate(symbols, start)
)

NOTATION_PACKAGES = {
    "complexity": _COMPLEXITY_CODE,
    "physics": _PHYSICS_CODE,
    "pifont": _PIFONT_CODE,
}
