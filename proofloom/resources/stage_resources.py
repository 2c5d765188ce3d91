"""Dagster resources that supply the Lean pool, the LLM client, the embedder and arXiv's papers.

Each reads its configuration from the home's settings. A field that is set on the launchpad
overrides its setting for one run. To replace what a resource supplies, override its factory method
in a subclass.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import dagster as dg
from pydantic import Field, ValidationError

from proofloom.core.errors import InvalidInputError
from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.lean_env.settings import LeanSettings
from proofloom.pipeline import services
from proofloom.pipeline.services import Services
from proofloom.search.embedding.config import EmbeddingConfig, Role

if TYPE_CHECKING:
    from proofloom.lean_env.pool import LeanPool
    from proofloom.lean_env.project import Project
    from proofloom.llm.client import LLMClient
    from proofloom.papers.month_sources import MonthSources
    from proofloom.search.embedding.cache import CachedEmbedder


def override_settings(home: Home, section: str, values: Mapping[str, Any]) -> Home:
    """Return a copy of `home` whose settings `section` has `values`, after validating them."""
    current_section = getattr(home.settings, section)
    try:
        new_section = current_section.model_validate(current_section.model_dump() | dict(values))
    except ValidationError as error:
        messages = (
            f"Invalid value {item['input']!r} for {section}.{item['loc'][0]}. {item['msg']}."
            if item["loc"]
            else f"Invalid settings in [{section}]. {item['msg']}."
            for item in error.errors()
        )
        raise InvalidInputError(" ".join(messages)) from None
    return replace(home, settings=home.settings.model_copy(update={section: new_section}))


class StageResource(dg.ConfigurableResource["StageResource"]):
    section: ClassVar[str]
    factory_name: ClassVar[str]
    """The field of `Services` that the method with the same name supplies."""

    def apply_overrides(self, home: Home) -> Home:
        """Return a copy of `home` whose settings `section` has this resource's non-null fields."""
        # A subclass may add fields that are not settings.
        names = set(type(getattr(home.settings, self.section)).model_fields)
        return override_settings(
            home, self.section, self.model_dump(include=names, exclude_none=True)
        )

    def bind_factory(self, stage_services: Services) -> Services:
        """Return a copy of `stage_services` that calls this resource's factory method."""
        return replace(stage_services, **{self.factory_name: getattr(self, self.factory_name)})


class LeanPoolResource(StageResource):
    """Lean workers that check proofs and read declarations."""

    section = "lean"
    factory_name = "create_pool"
    workers: int | None = Field(default=None, description="Lean processes in this run.")

    def create_pool(
        self, project: "Project", settings: LeanSettings, cache: Storage | None
    ) -> "LeanPool":
        return services.create_pool(project, settings, cache)


class LLMResource(StageResource):
    """The LLM, through litellm."""

    section = "llm"
    factory_name = "create_llm_client"
    model: str | None = Field(default=None, description="A litellm model name.")
    api_base: str | None = Field(default=None, description="An OpenAI-compatible server's address.")

    def apply_overrides(self, home: Home) -> Home:
        settings = home.settings.llm.override_model(self.model, self.api_base)
        return replace(home, settings=home.settings.model_copy(update={self.section: settings}))

    def create_llm_client(self, home: Home, model: str) -> "LLMClient":
        return services.create_llm_client(home, model)


class EmbedderResource(StageResource):
    """The text embedding model, behind the home's cache of vectors."""

    section = "search"
    factory_name = "create_embedder"
    embedder: str | None = Field(default=None, description="A sentence-transformers model.")

    def create_embedder(
        self, storage: Storage, config: EmbeddingConfig, role: Role
    ) -> "CachedEmbedder":
        return services.create_embedder(storage, config, role)


class ArxivResource(StageResource):
    """The sources of a month's papers: those that are registered, and downloads from arXiv."""

    section = "papers"
    factory_name = "fetch_month_sources"
    download: str | None = Field(
        default=None, description="off, eprints, or s3 (a requester-pays bucket)."
    )

    def fetch_month_sources(self, home: Home, month: str) -> "MonthSources":
        return services.fetch_month_sources(home, month)


STAGE_RESOURCES: dict[str, StageResource] = {
    "lean": LeanPoolResource(),
    "llm": LLMResource(),
    "embedder": EmbedderResource(),
    "arxiv": ArxivResource(),
}


def extract_overrides(run_config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of `run_config` that overrides settings, which is valid for every job."""
    resources = {
        name: config
        for name, config in (run_config.get("resources") or {}).items()
        if name in STAGE_RESOURCES
    }
    return {"resources": resources} if resources else {}


def apply_run_overrides(
    instance: dg.DagsterInstance, home: Home, overrides: Mapping[str, Any]
) -> Home:
    """Return a copy of `home` with the resource configuration in `overrides` applied.

    Raise `InvalidInputError` if Dagster's schema or the settings refuse a value.
    """
    if not (configs := overrides.get("resources")):
        return home
    try:
        with dg.build_resources(STAGE_RESOURCES, instance, configs) as resources:
            for name in configs:
                home = getattr(resources, name).apply_overrides(home)
    except dg.DagsterInvalidConfigError as error:
        raise InvalidInputError(" ".join(item.message for item in error.errors)) from None
    return home
