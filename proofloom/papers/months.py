"""Month partitions: date arithmetic, the months that have sources, and their fingerprints."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.papers.imported import list_month_imports, map_ids_to_imported_months, read_imports
from proofloom.papers.registry import PaperRegistry
from proofloom.settings.papers import PapersSettings

FIRST_MONTH = "1991-08"
#: arXiv updates its bulk tars about monthly, so a month is complete this long after its start.
COMPLETION_DELAY = timedelta(days=75)


def list_months_with_sources(
    storage: Storage, settings: PapersSettings, requested_months: list[str] | None
) -> list[str]:
    """Return the `requested_months` that may have papers.

    If `requested_months` is None, return all months with registered or imported papers.
    """
    registered_months = set(PaperRegistry(storage).listing_digests).union(*read_imports(storage))
    if requested_months is None:
        return sorted(registered_months)
    if settings.download != "off":
        return list(requested_months)
    return [month for month in requested_months if month in registered_months]


def list_former_months(storage: Storage, months: Collection[str]) -> list[str]:
    """Return the other months that may still have rows of a paper that now belongs to `months`."""
    registry = PaperRegistry(storage)
    left_months, imported_months = registry.get_former_months(), map_ids_to_imported_months(storage)
    former_months: set[str] = set()
    for paper_id in {*left_months, *imported_months}:
        import_months = imported_months.get(paper_id, [])
        if (registry.get_month(paper_id) or next(iter(import_months), None)) in months:
            former_months.update(left_months.get(paper_id, ()), import_months)
    return sorted(former_months.difference(months))


def compute_month_fingerprint(
    storage: Storage, settings: PapersSettings, metadata_path: Path | None, month: str
) -> object:
    """Return the values that determine the sources of `month`, for staleness checks."""
    registry = PaperRegistry(storage)
    parts: list[object] = [
        registry.listing_digests.get(month),
        *list_month_imports(storage, registry, month),
    ]
    if settings.download != "off" or storage.exists(get_downloads_key(month)):
        parts += [settings.download, registry.list_excluded_ids(month)]
    if settings.is_harvest_enabled:
        parts += ["harvest", sorted(settings.categories)]
    elif metadata_path:
        parts += [get_file_version(metadata_path), sorted(settings.categories)]
    if settings.is_harvest_enabled or settings.download != "off":
        parts.append(min(get_utc_date(), get_completion_date(month)).isoformat())
    return parts


def get_downloads_key(month: str) -> str:
    return f"papers/downloaded/{month}.json"


def get_eprint_key(arxiv_id: str) -> str:
    return f"papers/eprints/{arxiv_id}.json"


def needs_first_download(home: Home, month: str) -> bool:
    """Return whether building `papers` would download `month` from arXiv for the first time."""
    is_enabled = home.settings.papers.download != "off"
    return is_enabled and not home.storage.exists(get_downloads_key(month))


def get_utc_date() -> date:
    return datetime.now(UTC).date()


def get_first_day(month: str) -> date:
    return date.fromisoformat(f"{month}-01")


def get_completion_date(month: str) -> date:
    """Return the date after which arXiv adds no more papers to `month`."""
    return get_first_day(month) + COMPLETION_DELAY


def resolve_metadata_path(settings: PapersSettings, home_directory: Path) -> Path | None:
    """Return `settings.metadata_file` resolved against `home_directory`, or None if unset."""
    return settings.metadata_file and home_directory / settings.metadata_file.expanduser()


def get_file_version(path: Path) -> tuple[int, int]:
    """Return the size and modification time of `path`, which is too large to hash."""
    try:
        stat_result = path.stat()
    except OSError as error:
        raise InvalidInputError(
            f"papers.metadata_file: {path} cannot be read: {error.strerror}"
        ) from error
    return stat_result.st_size, stat_result.st_mtime_ns


def get_current_month() -> str:
    return f"{datetime.now(UTC):%Y-%m}"


def validate_month(month: str) -> str:
    if not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", month):
        raise InvalidInputError(f"Invalid month {month!r}; expected the format YYYY-MM")
    if not FIRST_MONTH <= month <= get_current_month():
        raise InvalidInputError(
            f"{month} is outside arXiv's months, {FIRST_MONTH} to {get_current_month()}"
        )
    return month


def list_months_between(first: str | None, last: str | None) -> list[str] | None:
    """Return the months from `first` to `last` inclusive, or None if both bounds are None."""
    if first is None and last is None:
        return None
    first, last = validate_month(first or FIRST_MONTH), validate_month(last or get_current_month())
    if first > last:
        raise InvalidInputError(f"The first month, {first}, is after the last, {last}")
    years = range(int(first[:4]), int(last[:4]) + 1)
    months = (f"{year}-{month:02}" for year in years for month in range(1, 13))
    return [month for month in months if first <= month <= last]
