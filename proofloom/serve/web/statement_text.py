"""Renders the LaTeX of one statement, with its references resolved within its paper."""

from collections.abc import Callable
from functools import cached_property

from markupsafe import Markup

from proofloom.papers.latex.text import LABEL
from proofloom.serve.responses import LabelTarget, Statement
from proofloom.serve.web.prose import render_prose
from proofloom.serve.web.references import ResolvedLabel
from proofloom.serve.web.urls import build_page_path


def _mark_if_uncertain(number: str | None, statement: Statement | None) -> str:
    """Return `number`, with a mark if the numbering at `statement` is uncertain."""
    is_uncertain = number and statement and statement.ref_uncertainty
    return f"{number}[?]" if is_uncertain else number or ""


class StatementTextRenderer:
    """Renders text of the paper `paper_id`, which is in the statement `statement_id` if given."""

    def __init__(
        self,
        find_statement: Callable[[str], Statement | None],
        paper_id: str,
        statement_id: str | None,
    ) -> None:
        self._find_statement = find_statement
        self._paper_id, self._statement_id = paper_id, statement_id
        self._cited_targets: dict[str, LabelTarget] = {}
        """The targets to quote, keyed by their LaTeX, which the rows of an equation share."""

    @cached_property
    def _statement(self) -> Statement | None:
        return self._find_statement(self._statement_id) if self._statement_id else None

    @cached_property
    def _targets(self) -> dict[str, LabelTarget]:
        statement = self._statement
        return {target.label: target for target in (statement and statement.targets) or ()}

    def _resolve_label(self, label: str) -> ResolvedLabel | None:
        if target := self._targets.get(label):
            owner_id = target.statement_id
            if target.latex and (target.kind == "equation" or not owner_id):
                self._cited_targets.setdefault(target.latex, target)
            is_elsewhere = owner_id and owner_id != self._statement_id
            url = build_page_path("statement", owner_id) if owner_id and is_elsewhere else ""
            return url, target.kind.title(), _mark_if_uncertain(target.number, self._statement)
        if statement := self._find_statement(f"{self._paper_id}@{label}"):
            url = build_page_path("statement", statement.statement_id)
            return url, statement.kind.title(), _mark_if_uncertain(statement.ref, statement)
        return None

    def render_inline(self, latex: str, with_links: bool = True) -> Markup:
        return render_prose(latex, self._resolve_label, with_links=with_links)

    def render_with_quotations(self, latex: str) -> Markup:
        """Return `latex` as HTML, followed by the equations and items that it cites."""
        html = self.render_inline(latex)
        quotations = [self._render_quotation(*item) for item in list(self._cited_targets.items())]
        if not quotations:
            return html
        template = Markup('<aside class="cited"><p class="heading">It refers to</p>{}</aside>')
        return html + template.format(Markup().join(quotations))

    def _render_quotation(self, latex: str, target: LabelTarget) -> Markup:
        latex = LABEL.sub(lambda label: label[0] * (label[1] in self._targets), latex)
        if target.kind == "item":
            template = Markup("<div><strong>{}</strong> {}</div>")
            return template.format(target.number, self.render_inline(latex))
        return self.render_inline(latex)
