"""A consistent, read-only version of the lookup tables."""

from pathlib import Path

from pydantic import BaseModel

from proofloom.core.errors import DamagedDataError
from proofloom.core.hashing import digest_values
from proofloom.home import Home
from proofloom.serve.lookup.key_value_table import KeyValueTable
from proofloom.serve.source_urls import SourceUrlResolver

MANIFEST_FILE_NAME = "listing.json"


class LookupManifest(BaseModel):
    """The files of one version of the lookup tables. Replacing this file publishes new data."""

    tables: dict[str, list[str]]
    """The segment file names, by lookup table."""
    corpora: dict[str, str]
    """The revision of each corpus that has declarations."""
    index: str | None
    """The version of the search index."""

    def get_paths(self, directory: Path, table_name: str) -> tuple[Path, list[Path]]:
        """Return the index path and the segment paths of `table_name` in `directory`."""
        names = self.tables[table_name]
        return directory / f"{table_name}-{digest_values(names)}.npy", [
            directory / name for name in names
        ]


def get_lookup_directory(home: Home) -> Path:
    # An environment variable can change a home's storage URL.
    return home.directory / "lookup" / digest_values(home.settings.storage)


def read_lookup_manifest(home: Home) -> LookupManifest:
    return LookupManifest.model_validate_json(
        (get_lookup_directory(home) / MANIFEST_FILE_NAME).read_bytes()
    )


class Snapshot:
    def __init__(self, home: Home, manifest: LookupManifest) -> None:
        self.home, self.manifest = home, manifest
        self.url_resolvers = {
            name: SourceUrlResolver(home.storage, f"{name}.{revision}")
            for name, revision in manifest.corpora.items()
        }
        directory = get_lookup_directory(home)
        try:
            self._tables = {
                name: KeyValueTable(*manifest.get_paths(directory, name))
                for name in manifest.tables
            }
        except (ValueError, EOFError) as error:
            raise DamagedDataError(
                f"A lookup table in {directory} is damaged. Delete that directory, and the server "
                f"rebuilds it. {error}"
            ) from error

    def __getitem__(self, table_name: str) -> KeyValueTable:
        return self._tables[table_name]
