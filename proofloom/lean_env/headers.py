"""Reads the imports of source files with Lean's own header parser."""

import codecs
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.storage import Storage
from proofloom.lean_env.module_names import join_module_name, split_name
from proofloom.lean_env.toolchain import Toolchain


def parse_headers(toolchain: Toolchain, files: Sequence[Path]) -> list[tuple[str, ...]]:
    """Return the imports of each of `files`.

    A file whose header Lean cannot parse gets no imports; its error is reported when it is
    compiled.
    """
    if not files:
        return []
    with tempfile.TemporaryDirectory() as temporary_directory:
        paths = (
            _strip_byte_order_mark(file, Path(temporary_directory, str(index)))
            for index, file in enumerate(files)
        )
        result = subprocess.run(
            [toolchain.lean, "--deps-json", "--stdin"],
            input=b"".join(bytes(file) + b"\n" for file in paths),
            capture_output=True,
            env=toolchain.get_environment(),
            check=False,
        )
    if result.returncode:
        raise EnvironmentSetupError(
            f"{toolchain.lean} failed: {result.stderr.decode(errors='replace')}"
        )
    headers = []
    for entry in json.loads(result.stdout)["imports"]:
        # Versions before the module system have no `result` around the list.
        imports = (entry.get("result") or entry).get("imports") or []
        names = (join_module_name(split_name(item["module"])) for item in imports)
        headers.append(tuple(dict.fromkeys(names)))
    return headers


def _strip_byte_order_mark(file: Path, copy_path: Path) -> Path:
    """Return `file`, or `copy_path` after writing `file` there without its byte order mark.

    Lean's header parser stops at a byte order mark, whereas the worker skips it.
    """
    with file.open("rb") as stream:
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            return file
        copy_path.write_bytes(stream.read())
    return copy_path


def get_cached_headers(
    toolchain: Toolchain, group: str, files: dict[str, Path]
) -> dict[str, Sequence[str]]:
    """Return the imports of `files`, which are keyed by content digest.

    Only the files that are not in the cache entry for `group` are parsed.
    """
    imports_by_digest = read_cached_headers(toolchain, group)
    if uncached := {
        file_digest: file
        for file_digest, file in files.items()
        if file_digest not in imports_by_digest
    }:
        imports_by_digest |= zip(
            uncached, parse_headers(toolchain, list(uncached.values())), strict=True
        )
        _open_cache().write_json(
            digest_values(toolchain.version, group),
            {file_digest: imports_by_digest[file_digest] for file_digest in files},
        )
    return imports_by_digest


def read_cached_headers(toolchain: Toolchain, group: str) -> dict[str, Sequence[str]]:
    """Return the cached imports of the files of `group`, by content digest."""
    return _open_cache().read_json(digest_values(toolchain.version, group)) or {}


def _open_cache() -> Storage:
    return Storage(str(get_cache_directory("headers")))
