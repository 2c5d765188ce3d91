r"""The result types of the LaTeX parser.

All text is LaTeX with comments removed and user macros expanded, so a reference or citation made
through a macro appears as the underlying `\ref` or `\cite`.
"""

from dataclasses import dataclass, field
from typing import Literal

from proofloom.core.errors import InvalidInputError


class NotLatex(InvalidInputError):
    """The files contain no readable LaTeX document. The message gives the reason."""


@dataclass(frozen=True, slots=True)
class LabelTarget:
    """The equation, list item or section that a label names."""

    label: str
    kind: Literal["equation", "item", "section"]
    number: str | None
    r"""What `\ref` prints, or None if that is unknown."""
    latex: str | None = None
    """The equation's environment or the item's text, unless it is in the citing statement."""


@dataclass(slots=True)
class Statement:
    """One theorem-like environment."""

    environment: str
    kind: str
    """The lower-case English kind, in any source language: `theorem`, `lemma`, ..."""
    name: str
    """The heading as printed: `Théorème`, `Main Theorem`."""
    ref: str | None
    """The printed number."""
    ref_uncertainty: str | None = None
    """Why `ref` may differ from the printed number, or None."""
    body: str = ""
    note: str | None = None
    label: str | None = None
    labels: list[str] = field(default_factory=list)
    """`label`, then every other label in the body: its equations and items."""
    proof: str | None = None
    proof_labels: list[str] = field(default_factory=list)
    """Labels in the proof, except those of statements nested there."""
    before: str = ""
    """The preceding prose, back to the previous statement, proof or heading."""
    after: str = ""
    """The prose after the statement, or after its proof if that follows immediately."""
    lean: list[str] = field(default_factory=list)
    r"""The declaration names in blueprint `\lean` commands, which are removed from the text."""
    uses: list[str] = field(default_factory=list)
    r"""The labels in blueprint `\uses` commands, which are removed from the body and proof."""
    is_marked: bool = False
    r"""Whether the body has a blueprint's `\leanok` or `\mathlibok`."""
    is_proof_marked: bool | None = None
    """The same for the proof. None if there is no proof environment."""
    section: list[str] = field(default_factory=list)
    """The enclosing headings, outermost first, each with its number: `2.1 Paths`."""
    targets: list[LabelTarget] = field(default_factory=list)
    """The targets of the labels that it defines or references, except statements."""


@dataclass(frozen=True, slots=True)
class DroppedItem:
    """A statement, proof, macro or file that the parser skipped, with the reason."""

    item: str
    reason: str


@dataclass(slots=True)
class Bibliography:
    """The sources of a paper's bibliography entries."""

    bbl: str | None = None
    """The path of the `.bbl` file that matches the main file."""
    bibs: list[str] = field(default_factory=list)
    """The paths of the existing `.bib` files that the paper references."""
    generated: dict[str, str] = field(default_factory=dict)
    """The text of each of those files that the paper writes with `filecontents`, by path."""
    inline: list[str] = field(default_factory=list)
    """The contents of each `thebibliography` or `biblist` environment, with macros expanded."""


@dataclass(frozen=True, slots=True)
class ExternalDocument:
    """`\\externaldocument[prefix]{name}`: labels with that prefix belong to that document."""

    prefix: str
    name: str


@dataclass(slots=True)
class Document:
    """The parsed contents of one paper."""

    main: str
    title: str | None = None
    authors: list[str] = field(default_factory=list)
    abstract: str | None = None
    statements: list[Statement] = field(default_factory=list)
    """Sorted by start position."""
    bibliography: Bibliography = field(default_factory=Bibliography)
    externals: list[ExternalDocument] = field(default_factory=list)
    dropped: list[DroppedItem] = field(default_factory=list)
