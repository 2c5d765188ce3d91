"""The home directory: one user's settings, and the storage that they configure."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from proofloom.core.errors import InvalidInputError
from proofloom.core.storage import Storage
from proofloom.settings import Settings, load_settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Home:
    directory: Path
    settings: Settings

    @classmethod
    def open(cls, directory: Path | str | None = None) -> "Home":
        """Open the home at `directory` (default: `PROOFLOOM_HOME`, or the user data directory)."""
        configured = directory or os.environ.get("PROOFLOOM_HOME")
        path = Path(configured or platformdirs.user_data_path("proofloom")).expanduser().resolve()
        if path.exists() and not path.is_dir():
            raise InvalidInputError(f"The home {path} is not a directory")
        path.mkdir(parents=True, exist_ok=True)
        return cls(path, load_settings(path))

    @cached_property
    def storage(self) -> Storage:
        url = self.settings.storage or "storage"
        location = url if "://" in url else str(self.directory / Path(url).expanduser())
        storage = Storage(location, self.settings.s3, self.directory / "copies")
        format_info = storage.read_json("format.json")
        if format_info is None:
            if storage.is_remote:
                storage.check_writable()
            storage.write_json("format.json", {"version": FORMAT_VERSION})
        elif format_info["version"] > FORMAT_VERSION:
            raise InvalidInputError(
                f"{storage.url} has format {format_info['version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Proofloom."
            )
        return storage
