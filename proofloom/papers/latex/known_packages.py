"""The packages and files whose effect on statement numbers is emulated, or known to be none."""

import re
from functools import cache
from pathlib import Path

from proofloom.papers.latex.vocabulary import STANDARD_PACKAGES, parse_word_set

_EMULATED_PACKAGES = parse_word_set("""
    amsgen apptools autonum changes docmute easyReview empheq filecontents import letltxmacro minted
    proof-at-the-end remreset shadethm shortvrb soul soulutf8 standalone theoremref thmbox
    trackchanges ulem version versions xpatch zref zref-clever zref-user
""")
_UNRELATED_PACKAGES = parse_word_set("""
    a4 a4wide a5comb abraces abstract academicons accents accsupp acro acronym addlines adjustbox ae
    aecompl aeguill afterpage algcompatible algorithmicx algpseudocodex alltt alphabeta alphalph
    amsbsy amscd amsopn amsppt amssym amstex amstext amsxtra animate anyfontsize anysize apacite
    array arydshln asymptote atbegshi attachfile authoraftertitle autobreak avant babelbib
    background backref balance baskervald bbding bbm bbm-macros bbold beton bibentry bibunits
    bigdelim bigfoot bigints bigstrut blindtext blkarray bm boldline bookman bookmark booktabs
    boxedminipage braids braket breakcites breakurl calc calligra calrsfs cancel capt-of ccaption
    ccfonts ccicons cellspace centernot chancery changebar changepage chapterbib charter chemfig
    chngpage circledsteps circuitikz CJK CJKutf8 cmap cmbright cmll cmupint cochineal collcell
    colonequals colordvi colortbl commath complexity contour courier cprotect crop csquotes
    csvsimple ctable ctex curves cuted cyracc dashbox dashrule datetime datetime2 dblfloatfix
    dcolumn dcpic delarray derivative diagbox diagxy diffcoeff dirtree dirtytalk doi doublespace
    draft draftwatermark dsfont dutchcal dynkin-diagrams ebgaramond ebproof eepic ellipsis emptypage
    endnotes english epic epigraph epsf epsfig epstopdf eqparbox esint eso-pic esvect etex etoc
    eucal eufrak euler eulervm eurosym euscript everypage expl3 exscale extarrows extpfeil
    extramarks extsizes faktor fancybox fancyheadings fbb feynmf feynmp fge fix-cm fixltx2e fixmath
    fixme flafter fleqn floatflt floatrow flushend fmtcount fncychap fontawesome fontawesome5
    fontenc fontspec footmisc footnote footnotebackref forest fourier fouriernc fp framed francais
    french frenchb fullpage fvextra gensymb german gillius glossaries glossaries-extra
    glyphtounicode graphbox graphpap grffile halloweenmath harpoon harvard harvmac helvet hhline
    hologo hvfloat hypcap hypernat hyperxmp hyphenat ifluatex ifpdf ifplatform ifsym iftex ifxetex
    imakeidx inconsolata indentfirst inputenc interval isomath kantlipsum kbordermatrix kotex
    kpfonts kvoptions lastpage latexsym layout leftidx leftindex leqno lettrine libertine libertinus
    lipsum listingsutf8 lmodern longtable lscape ltablex ltxtable luatex85 makecell makeidx manfnt
    marginnote marvosym mathabx mathalfa mathalpha mathastext mathbbol mathcommand mathcomp
    mathdesign mathdots mathpazo mathptm mathptmx mathrsfs mathtext mdwlist mdwmath mdwtab media9
    metalogo mflogo mhchem minitoc mleftright mlmodern MnSymbol morefloats moresize moreverb mssymb
    multicol multido multirow mwe nag nameref nccmath needspace newcent newfloat newlfont
    newunicodechar ngerman nicefrac nicematrix nomencl nopageno notoccite nowidow numprint
    old-arrows oldgerm orcidlink overpic palatino paralist parskip pb-diagram pbox pdflscape
    pdfpages pdfsync perpage physics pict2e pictexwd picture pifont pinlabel placeins polski
    polyglossia polynom postpictex prepictex prettyref psfrag pslatex pxfonts qcircuit quantikz
    quiver quoting ragged2e realboxes refcheck refcount relsize rotating rotfloat rsfso russian
    sansmath savesym scalefnt scalerel scrextend scrhack scrlayer-scrpage sectsty selinput setspace
    shadow showframe showkeys showlabels shuffle sidecap silence simplewick siunitx skull slashbox
    slashed smartdiagram snapshot sparklines stackengine stackrel stfloats stix stix2 stmaryrd
    subdepth supertabular svg syntonly systeme t1enc tablefootnote tabls tabto tabu tabularray
    tabularx tabulary tensor textcase textcomp textgreek textpos tgheros tgpagella tgtermes
    threeparttable thumbpdf times tipa titlepage titleps titletoc titling tocbibind tocloft totcount
    transparent trimclip turnstile twocolumn twoopt twoside txfonts type1cm type1ec typearea ucs
    underscore undertilde unicode-math units upgreek upquote upref utopia varioref varwidth vmargin
    wasysym wrapfig xargs xcite xeCJK xfp xfrac xifthen xltabular xltxtra xstring xtab xunicode xurl
    yfonts yhmath young zi4
""")
_UNRELATED_FAMILY = re.compile(
    r"(?:tikz|tkz-|pgf|pst-|newtx|newpx|xy|boondox|BOONDOX|biblatex-|babel-)[\w-]*|1[0-2]pt"
)
_EQUATION_PACKAGES = parse_word_set("""
    breqn cases eqnarray subeqn subeqnarray IEEEtrantools mathenv eqnlines
""")


def is_known_package(name: str) -> bool:
    return is_reviewed_package(name) or name in _load_neutral_packages()


@cache
def _load_neutral_packages() -> frozenset[str]:
    """Return the packages in whose sources `scan_packages` found no code that affects numbers."""
    return parse_word_set(Path(__file__).with_name("neutral_packages.txt").read_text("utf-8"))


def is_reviewed_package(name: str) -> bool:
    return bool(
        name in STANDARD_PACKAGES
        or name in _UNRELATED_PACKAGES
        or name in _EMULATED_PACKAGES
        or _UNRELATED_FAMILY.fullmatch(name)
    )


def changes_only_equations(name: str) -> bool:
    """Return whether package `name` has numbered displays of its own, and no other numbering."""
    return name in _EQUATION_PACKAGES
