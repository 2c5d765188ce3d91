"""Parses a paper's LaTeX files into statements, with their printed numbers and proofs."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from proofloom.core.garbage_collection import disable_garbage_collection
from proofloom.papers.latex.blocks import BlockHandler
from proofloom.papers.latex.boxes import BoxHandler
from proofloom.papers.latex.classes import KERNEL_CODE
from proofloom.papers.latex.conditionals import ConditionalHandler
from proofloom.papers.latex.counters import CounterHandler
from proofloom.papers.latex.deferral import ApxproofHandler, ProofAtTheEndHandler
from proofloom.papers.latex.definitions import DefinitionHandler
from proofloom.papers.latex.engine import TexEngine
from proofloom.papers.latex.environments import EnvironmentHandler
from proofloom.papers.latex.equations import EquationNumbering
from proofloom.papers.latex.expansion import ExpansionHandler
from proofloom.papers.latex.files import PaperFiles
from proofloom.papers.latex.front_matter import FrontMatterHandler
from proofloom.papers.latex.includes import IncludeHandler
from proofloom.papers.latex.labels import LabelHandler
from proofloom.papers.latex.main_file import (
    find_main_file,
    is_amstex,
    is_plain_tex,
    list_included_sources,
)
from proofloom.papers.latex.notation import NotationHandler
from proofloom.papers.latex.outline import Outline, StopParsingError
from proofloom.papers.latex.plain_tex import PlainTexHandler
from proofloom.papers.latex.records import Document, NotLatex
from proofloom.papers.latex.statements import assemble_statements
from proofloom.papers.latex.theorems import TheoremDeclarationHandler
from proofloom.papers.latex.uncertainty import ALL_COUNTERS


@disable_garbage_collection()
def read_document(
    files: Mapping[str, bytes], main: str | None = None, front_matter: bool = False
) -> Document:
    """Parse the paper in `files`, which maps relative POSIX paths to contents.

    If `main` is None, the main file is detected. Only the required files are accessed, so the
    mapping may be lazy. If `front_matter` is true, parsing stops after the title, authors and
    abstract. Raise `NotLatex` if `files` contains no readable LaTeX document.
    """
    if main is not None and main not in files:
        raise NotLatex(f"the main file {main} is not among the paper's files")
    paper_files = PaperFiles(files)
    main = find_main_file(paper_files, main)
    # A first pass that finds no `\begin{document}` indicates a fragment, such as a chapter.
    document = _parse_document(paper_files, main, front_matter, in_body=False)
    return (
        document or _parse_document(paper_files, main, front_matter, in_body=True) or Document(main)
    )


def _parse_document(
    paper_files: PaperFiles,
    main: str,
    front_matter: bool,
    in_body: bool,
    referenced_labels: Collection[str] | None = None,
) -> Document | None:
    document = Document(main)
    tex = TexEngine()
    DefinitionHandler(tex)
    ExpansionHandler(tex)
    NotationHandler(tex)
    counters = CounterHandler(tex)
    includes = IncludeHandler(tex, ConditionalHandler(tex, counters), paper_files, document)
    outline = Outline(tex, counters, document)
    FrontMatterHandler(tex, document)
    equations = EquationNumbering(counters, includes.packages, referenced_labels)
    environments = EnvironmentHandler(tex, outline, includes, equations)
    labels = LabelHandler(environments)
    blocks = BlockHandler(tex, outline, environments)
    TheoremDeclarationHandler(tex, counters, includes.packages, blocks.register_theorem)
    BoxHandler(blocks)
    plain_tex = PlainTexHandler(blocks)
    includes.package_handlers |= {
        "mathtools": equations.load_mathtools,
        "apxproof": partial(ApxproofHandler, blocks),
        "proof-at-the-end": partial(ProofAtTheEndHandler, blocks),
    }
    tex.expand_text(KERNEL_CODE)
    source = includes.load_source(main)
    sources = list_included_sources(paper_files, main) if in_body else []
    if any(map(is_plain_tex, sources)):
        includes.is_plain_tex = True
        plain_tex.enable_plain_tex()
        if any(map(is_amstex, sources)):
            plain_tex.enable_amstex()
    # Whether plain TeX is readable depends on its statements, so it is always read in full.
    outline.front_matter_only = front_matter = front_matter and not includes.is_plain_tex
    tex.in_body = in_body
    if in_body:
        outline.add_marker("heading")
    with suppress(StopParsingError):
        tex.process_text(source, main)
    if not tex.in_body:
        return None
    if front_matter:
        return document
    if equations.has_unreferenced_rows and referenced_labels is None:
        # As in LaTeX, a second pass knows which equations are referenced later.
        referenced_labels = equations.find_referenced_labels("".join(outline.output))
        return _parse_document(paper_files, main, front_matter, in_body, referenced_labels)
    document.statements, dropped = assemble_statements(
        outline.blocks, outline.output, tex.uncertainty.reasons.get(ALL_COUNTERS)
    )
    if includes.is_plain_tex and not document.statements:
        raise NotLatex("not LaTeX: the source is plain TeX or AMS-TeX, and has no statement")
    labels.targets.attach_targets(document.statements)
    document.dropped = list(dict.fromkeys(tex.dropped)) + dropped
    return document
