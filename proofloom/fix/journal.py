"""The results of finished searches, which a later run reuses instead of searching again."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.storage import Storage
from proofloom.lean_env.records import Proof
from proofloom.repair import search
from proofloom.repair.search.records import RepairResult

#: An entry is deleted this long after it was written.
MAX_AGE_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class JournalEntry:
    result: RepairResult
    context: str
    """A hash of everything outside the proof that decides whether a repair exists."""
    time_budget: float
    proposer_names: frozenset[str]

    def covers_search(self, context: str, time_budget: float, proposer_names: set[str]) -> bool:
        """Return whether a search with these inputs would repeat the recorded one."""
        return (
            context == self.context
            and time_budget <= self.time_budget
            and proposer_names <= self.proposer_names
        )


class SearchJournal:
    """Stores one entry for each broken text. It is thread-safe, and each write is atomic."""

    def __init__(self, directory: Path, reuses_entries: bool) -> None:
        self._storage = Storage(str(directory))
        self._reuses_entries = reuses_entries
        self._adapter = TypeAdapter(JournalEntry)
        for file in directory.glob("*.json"):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > MAX_AGE_SECONDS:
                    file.unlink()

    def read_entry(self, file: Path, proof: Proof) -> JournalEntry | None:
        if self._reuses_entries and (data := self._storage.read(_get_key(file, proof))):
            # A damaged entry only costs a search.
            with suppress(ValidationError):
                return self._adapter.validate_json(data)
        return None

    def write_entry(self, file: Path, proof: Proof, entry: JournalEntry) -> None:
        self._storage.write(_get_key(file, proof), self._adapter.dump_json(entry))


@cache
def _get_search_version() -> str:
    """Return a hash of the search's source, so that an upgrade does not replay old results."""
    return digest_values(sorted(map(digest_file, Path(search.__file__).parent.rglob("*.py"))))


def _get_key(file: Path, proof: Proof) -> str:
    return f"{digest_values(_get_search_version(), str(file), proof.name, proof.text)}.json"
