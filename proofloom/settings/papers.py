"""The `[papers]` settings."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import NonNegativeFloat, NonNegativeInt, StringConstraints, model_validator

from proofloom.core.settings_section import SettingsSection

ARXIV_MIN_INTERVAL_SECONDS = 3.0

Category = Annotated[str, StringConstraints(pattern=r"^[a-z]+(-[a-z]+)?(\.[A-Za-z-]+)?$")]


class PapersSettings(SettingsSection):
    download: Literal["off", "eprints", "s3"] = "off"
    """How to download a month's sources, in addition to `add papers`: `eprints` requests each paper
    separately, and `s3` downloads arXiv's bulk tars, for which **Amazon bills your account**.
    """
    s3_spending_cap: NonNegativeFloat = 5.0
    """The total US dollars that this home may spend on bulk tars, estimated at $0.09 per GB."""
    metadata_file: Path | None = None
    """The Kaggle snapshot of arXiv's metadata, optionally compressed; relative to the home."""
    harvest: bool = False
    """Harvest metadata from OAI-PMH. Implied by `download` if `metadata_file` is unset."""
    categories: tuple[Category, ...] = ("math",)
    """The archives (`math`) or categories (`cs.LO`) to keep from bulk tars and downloads, if
    metadata is available. An empty list keeps all papers.
    """
    workers: NonNegativeInt = 0
    """The number of processes that parse papers. 0 means one per core."""
    judged_edges: NonNegativeInt = 100
    """The number of edges per extractor that the LLM judges for `edge_quality`."""
    eprint_url: str = "https://export.arxiv.org/src"
    """The base URL for single-paper source downloads."""
    oai_url: str = "https://oaipmh.arxiv.org/oai"
    """The OAI-PMH endpoint."""
    s3_url: str | None = None
    """The endpoint of a mirror of the `arxiv` bucket."""
    request_interval: NonNegativeFloat = ARXIV_MIN_INTERVAL_SECONDS
    """The minimum seconds between requests, across all runs. Values below 3 require a mirror."""

    @model_validator(mode="after")
    def _validate_request_interval(self) -> Self:
        hosts = (f".{urlsplit(url).hostname}" for url in (self.eprint_url, self.oai_url))
        if self.request_interval < ARXIV_MIN_INTERVAL_SECONDS and any(
            host.endswith(".arxiv.org") for host in hosts
        ):
            raise ValueError(
                f"request_interval={self.request_interval:g} is below 3: "
                "arXiv allows one request every 3 seconds"
            )
        return self

    @property
    def is_harvest_enabled(self) -> bool:
        return self.harvest or (self.download != "off" and self.metadata_file is None)
