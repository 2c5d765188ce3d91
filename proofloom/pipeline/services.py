"""The factories through which a stage obtains Lean, an LLM, an embedder and arXiv's papers.

Under Dagster, each is a method of a resource. The defaults defer their imports, because most stages
use only one of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.lean_env.settings import LeanSettings
from proofloom.papers.months import resolve_metadata_path
from proofloom.search.embedding.config import EmbeddingConfig, Role

if TYPE_CHECKING:
    from proofloom.lean_env.pool import LeanPool, PoolFactory
    from proofloom.lean_env.project import Project
    from proofloom.llm.client import LLMClient
    from proofloom.papers.month_sources import MonthSources
    from proofloom.search.embedding.cache import CachedEmbedder, EmbedderFactory


def create_pool(project: "Project", settings: LeanSettings, cache: Storage | None) -> "LeanPool":
    from proofloom.lean_env.pool import LeanPool

    return LeanPool(project, settings, cache)


def create_llm_client(home: Home, model: str) -> "LLMClient":
    from proofloom.llm.client import LLMClient

    return LLMClient(home, model)


def create_embedder(storage: Storage, config: EmbeddingConfig, role: Role) -> "CachedEmbedder":
    from proofloom.search.embedding.cache import CachedEmbedder

    return CachedEmbedder(storage, config, role)


def fetch_month_sources(home: Home, month: str) -> "MonthSources":
    from proofloom.papers.month_sources import collect_month_sources

    settings = home.settings.papers
    metadata_path = resolve_metadata_path(settings, home.directory)
    return collect_month_sources(home.storage, settings, metadata_path, month)


@dataclass(frozen=True)
class Services:
    create_pool: "PoolFactory" = create_pool
    create_llm_client: Callable[[Home, str], "LLMClient"] = create_llm_client
    create_embedder: "EmbedderFactory" = create_embedder
    fetch_month_sources: Callable[[Home, str], "MonthSources"] = fetch_month_sources
