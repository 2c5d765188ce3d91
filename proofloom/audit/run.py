"""Runs an audit: builds both graphs in a private home, and applies each check."""

from collections.abc import Collection
from pathlib import Path

from proofloom.audit.checks import check_labels, check_marks, check_uses, find_blockers
from proofloom.audit.duplicates import find_upstream_duplicates
from proofloom.audit.findings import Finding
from proofloom.audit.graphs import Blueprint, DeclarationGraph
from proofloom.audit.names import NameResolver, check_names
from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.lean_env.lake import build_modules, load_lake_project
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool
from proofloom.papers.add import add_papers
from proofloom.papers.latex import read_document
from proofloom.papers.latex.records import Statement
from proofloom.papers.months import FIRST_MONTH
from proofloom.papers.sources.locations import locate_papers
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.settings import Settings
from proofloom.settings.llm import LLMSettings
from proofloom.settings.papers import PapersSettings

DEFAULT_BLUEPRINT = Path("blueprint/src")


def audit_project(
    settings: Settings,
    directory: Path,
    blueprint_path: Path | None = None,
    ignored_kinds: Collection[str] = (),
) -> list[Finding]:
    """Return the findings on the Lake project in `directory`, except those of `ignored_kinds`."""
    blueprint_path = (blueprint_path or directory / DEFAULT_BLUEPRINT).resolve()
    statements = _read_blueprint(blueprint_path)
    project = load_lake_project(directory)
    scanner = ModuleScanner(project)
    modules = scanner.select_modules()
    # The cached graph can be fresh although the build was deleted, as by `lake clean`.
    build_modules(project, scanner.get_import_closure(module.name for module in modules))
    # The private home caches graphs and vectors between audits. It calls no LLM or outside service.
    home = Home(
        get_cache_directory("audits", digest_values(str(project.root), str(blueprint_path))),
        settings.model_copy(
            update={"storage": None, "llm": LLMSettings(), "papers": PapersSettings()}
        ),
    )
    add_lean(home, "project", str(project.root))
    _build_assets(home, "declarations", "formal_edges")
    with open_warehouse(home) as warehouse:
        graph = DeclarationGraph(warehouse)
    with LeanPool(project, settings.lean) as pool:
        resolver = NameResolver(pool, modules)
        tags = {name for s in statements for name in s.lean} - graph.declarations.keys()
        blueprint = Blueprint(statements, graph, resolver.select_existing(tags))
        needs_guesses = not all(blueprint.nodes.values())
        guesses = _guess_declarations(home, blueprint_path, blueprint) if needs_guesses else {}
        findings = [
            *check_names(blueprint, resolver, guesses),
            *check_marks(blueprint),
            *check_labels(blueprint),
            *check_uses(blueprint),
        ]
        if "upstream_duplicate" not in ignored_kinds:
            findings += find_upstream_duplicates(blueprint, pool, modules)
    findings += find_blockers(blueprint)
    return [finding for finding in findings if finding.kind not in ignored_kinds]


def _read_blueprint(path: Path) -> list[Statement]:
    if not path.exists():
        raise InvalidInputError(f"{path} does not exist. Name the blueprint with --blueprint.")
    locations = list(locate_papers(str(path)))
    if len(locations) != 1:
        raise InvalidInputError(
            f"{path} has {len(locations)} documents; expected 1. Pass one as --blueprint."
        )
    if not (statements := read_document(*locations[0].open()).statements):
        raise InvalidInputError(f"The blueprint {path} has no statements")
    return statements


def _build_assets(home: Home, *assets: str) -> None:
    if materialise(home, Selection(stages_named(assets))):
        raise ProofloomError(
            f"The audit could not build {', '.join(assets)}. See the errors above."
        )


def _guess_declarations(
    home: Home, blueprint_path: Path, blueprint: Blueprint
) -> dict[str, tuple[str, float]]:
    """Return the bridge's declaration and confidence for each untagged statement that has one."""
    [result] = add_papers(home, [blueprint_path], FIRST_MONTH)
    if result.reason:
        raise InvalidInputError(f"{blueprint_path}: {result.reason}")
    _build_assets(home, "bridge_edges")
    query = """
        SELECT position, name, confidence FROM bridge_edges
        JOIN statements s ON s.id = statement_id JOIN declarations d ON d.id = declaration_id
        WHERE confidence IS NOT NULL
    """
    labels = list(blueprint.statements)
    with open_warehouse(home) as warehouse:
        rows = warehouse.execute(query).fetchall()
    return {labels[position]: (name, confidence) for position, name, confidence in rows}
