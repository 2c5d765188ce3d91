"""The local machine's CPU count and cache directory."""

from pathlib import Path

import platformdirs
import psutil


def count_usable_cores() -> int:
    """Return the number of CPU cores in this process's affinity mask, or else on the machine."""
    process = psutil.Process()
    affinity_count = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else None
    return int(affinity_count or psutil.cpu_count() or 1)


def get_cache_directory(*parts: str) -> Path:
    """Create and return the subdirectory `parts` of the user's cache, which all homes share.

    It holds only data that can be downloaded or built again, such as toolchains.
    """
    directory = platformdirs.user_cache_path("proofloom").joinpath(*parts)
    directory.mkdir(parents=True, exist_ok=True)
    return directory
