"""Source and documentation URLs of a corpus's declarations."""

import re
from urllib.parse import quote

from proofloom.core.storage import Storage
from proofloom.corpora.manifest import read_manifest
from proofloom.warehouse.corpus_registry import find_revision

MATHLIB_DOCS_URL = "https://leanprover-community.github.io/mathlib4_docs"
DOCUMENTED_LIBRARIES = ("Mathlib", "Init", "Std", "Lean", "Batteries", "Aesop")
# Captures only the host and the repository path, because a remote URL may contain a password.
_HOSTED_REMOTE = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^/]*@)?(github\.com|gitlab\.com)[:/]([\w./-]+?)(?:\.git)?/?"
)


def get_repository_url(remote: str) -> str | None:
    """Return the web URL of `remote` if its host serves files at `/blob/COMMIT/PATH`, else None."""
    match = _HOSTED_REMOTE.fullmatch(remote)
    return f"https://{match[1]}/{match[2]}" if match else None


class SourceUrlResolver:
    def __init__(self, storage: Storage, revision_key: str) -> None:
        self.kind = find_revision(storage, revision_key).kind
        self._file_urls: dict[str, str] = {}
        if self.kind not in ("core", "lake"):
            return
        manifest = read_manifest(storage, revision_key)
        if manifest.origin.kind == "core":
            base_url = f"https://github.com/leanprover/lean4/blob/v{manifest.toolchain}/src"
        elif manifest.origin.kind == "git" and (
            repository_url := get_repository_url(manifest.origin.location)
        ):
            base_url = f"{repository_url}/blob/{manifest.origin.commit}"
        else:
            return
        for name, module in manifest.modules.items():
            if not module.path.startswith("."):
                self._file_urls[name] = f"{base_url}/{quote(module.path)}"

    def get_url(self, module: str, name: str | None = None, line: int | None = None) -> str | None:
        """Return the URL of `module` at its commit, or else of its public documentation.

        The documentation may describe a newer revision. The result is None if neither exists.
        """
        if file_url := self._file_urls.get(module):
            return f"{file_url}#L{line}" if line else file_url
        if module.partition(".")[0] in DOCUMENTED_LIBRARIES:
            docs_url = f"{MATHLIB_DOCS_URL}/{quote(module.replace('.', '/'))}.html"
            return f"{docs_url}#{quote(name)}" if name else docs_url
        return None
