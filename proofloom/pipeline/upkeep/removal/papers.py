"""Removal of papers that were added, downloaded or imported."""

from collections.abc import Iterable

from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.papers.arxiv.ids import normalize_paper_id
from proofloom.papers.registry import PaperRegistry, edit_paper_registry
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.upkeep.removal.plan import RemovalItem, RemovalPlan, describe_next_run
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog


def plan_paper_removal(home: Home, names: Iterable[str]) -> RemovalPlan:
    """Return a plan to unregister the papers in `names`. arXiv ids are normalised first."""
    paper_ids = list(dict.fromkeys(map(normalize_paper_id, names)))
    registry = PaperRegistry(home.storage)
    query = "SELECT paper_id, month, title FROM papers WHERE list_contains(?, paper_id)"
    with open_warehouse(home) as warehouse:
        rows = {row["paper_id"]: row for row in warehouse.rows(query, paper_ids)}
    items = []
    for paper_id in paper_ids:
        row = rows.get(paper_id, {})
        if not (row or registry.find_source(paper_id)):
            raise InvalidInputError(
                f"No paper has the id {paper_id!r}. The view `papers` lists the ids."
            )
        details = registry.get_month(paper_id) or row.get("month"), row.get("title")
        items.append(RemovalItem("paper", paper_id, ", ".join(filter(None, details))))

    def execute_removal() -> None:
        with edit_paper_registry(home.storage) as latest:
            for paper_id in paper_ids:
                latest.remove_paper(paper_id)

    notes = describe_next_run(Catalog(home), [STAGE_BY_ASSET["papers"]], Scope.MONTH, Scope.GLOBAL)
    return RemovalPlan(items, notes, execute_removal)
