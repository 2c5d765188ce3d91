"""Stage declarations. A stage is one computation that writes one or more assets per partition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from proofloom.home import Home
from proofloom.warehouse.asset_layouts import ASSET_LAYOUTS, Scope
from proofloom.warehouse.corpus_registry import CorpusKind

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext
    from proofloom.warehouse.catalog import Catalog


#: The key of a global stage's only partition.
GLOBAL_PARTITION = "all"

#: Named values, such as a commit, by partition.
SourceDetails = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    query: str
    """SQL that selects the invalid rows among the stage's new rows.

    Any result blocks the commit.
    """


@dataclass(frozen=True)
class Asset:
    name: str
    description: str
    checks: tuple[Check, ...] = ()

    @property
    def table(self) -> str | None:
        """The table that stores its rows.

        None for an asset that has only files, such as an index.
        """
        return ASSET_LAYOUTS[self.name].table


@dataclass(frozen=True)
class Source:
    name: str
    description: str
    describe_partitions: Callable[["Catalog", list[str]], SourceDetails]
    """Returns what is registered for the given partitions, which the UI shows."""


@dataclass(frozen=True, eq=False)
class Stage:
    assets: tuple[Asset, ...]
    group: str
    build: Callable[["StageContext"], None]
    version: str
    """Increment it when a code change alters the output."""
    dependencies: tuple[str, ...] = ()
    """The assets that it reads. `StageContext` exposes their matching partitions and no others."""
    fingerprint: Callable[[Home, str], object] = lambda home, partition: None
    """Returns the other inputs of a partition: settings, prompt versions and registered files."""
    source: Source | None = None
    """The registered input, for a stage that has no `dependencies`."""
    resources: tuple[Literal["lean", "llm", "embedder", "arxiv", "torch"], ...] = ()

    @property
    def name(self) -> str:
        return self.assets[0].name

    @property
    def scope(self) -> Scope:
        return ASSET_LAYOUTS[self.name].scope

    @property
    def corpus_kinds(self) -> tuple[CorpusKind, ...]:
        """The kinds of corpus that a shard or revision stage applies to."""
        return ASSET_LAYOUTS[self.name].corpus_kinds
