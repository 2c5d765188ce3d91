"""Locate a proof dataset's files, on disk or on the Hugging Face Hub, and read their rows."""

import gzip
import io
import json
import logging
import os
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError

logger = logging.getLogger(__name__)

#: In order of preference, for a Hub repository that has its rows in several formats.
SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".jsonl.gz", ".json", ".json.gz")
#: The files in which the `datasets` library describes a dataset.
METADATA_FILE_NAMES = ("dataset_dict.json", "dataset_info.json", "dataset_infos.json", "state.json")
#: An array or an indented object, neither of which starts a JSON Lines file of rows.
_DOCUMENT_START = re.compile(r"\s*(?:\[|\{[ \t]*\n)")


class RejectedRow(NamedTuple):
    """A row that yields no module. `reason` is stored, and hashed into a shard key."""

    item: str
    reason: str


class DatasetRow(NamedTuple):
    location: str
    columns: dict[str, Any]
    """Cell values, keyed by lower-case column name."""

    @property
    def file_suffix(self) -> str:
        """The element of `SUFFIXES` that ends its file's name, or an empty string."""
        file_name = self.location.rpartition(":")[0].lower()
        return next(filter(file_name.endswith, SUFFIXES), "")


def _group_data_files(names: list[str], source: str) -> list[list[str]]:
    """Return the data files among `names`, as one non-empty list for each of `SUFFIXES`."""
    candidates = sorted(
        name
        for name in names
        if not any(part.startswith(".") for part in name.split("/"))
        and name.rpartition("/")[2] not in METADATA_FILE_NAMES
    )
    groups = ([name for name in candidates if name.lower().endswith(s)] for s in SUFFIXES)
    if non_empty_groups := list(filter(None, groups)):
        return non_empty_groups
    raise InvalidInputError(f"{source} has no Parquet or JSON Lines file")


def list_local_files(path: Path) -> dict[str, Path]:
    """Return `path`, or the data files of all formats under it, by relative path."""
    if not path.is_dir():
        return {path.name: path}
    names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
    return {name: path / name for group in _group_data_files(names, str(path)) for name in group}


def download_hub_files(repository: str, revision: str | None) -> dict[str, Path]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import HfApi, errors

    try:
        hub = HfApi()
        info = hub.dataset_info(repository, revision=revision, timeout=60)
        siblings = [file.rfilename for file in info.siblings or []]
        names, *other_groups = _group_data_files(siblings, repository)
        if skipped_names := [name for group in other_groups for name in group]:
            logger.warning(
                f"Reading only files in the format of {names[0]}. To read {skipped_names[0]} too, "
                f"download {repository} and add its directory. Skipped files: {len(skipped_names)}"
            )
        download = partial(hub.hf_hub_download, repository, repo_type="dataset", revision=info.sha)
        return {name: Path(download(name)) for name in names}
    except InvalidInputError:
        raise
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, ValueError) as error:
        raise InvalidInputError(
            f"{repository} is neither a local file nor an accessible Hub dataset: {error}"
        ) from error
    except Exception as error:  # the Hub's and its HTTP client's errors have no common base
        raise EnvironmentSetupError(f"Could not download {repository}: {error}") from error


def read_rows(name: str, file: Path) -> Iterator[DatasetRow | RejectedRow]:
    try:
        with file.open("rb") as stream:
            magic_bytes = stream.read(4)
            stream.seek(0)
            if magic_bytes == b"PAR1":
                values = _iter_parquet_values(name, file)
            else:
                is_gzipped = magic_bytes.startswith(b"\x1f\x8b")
                values = _iter_json_values(
                    name, gzip.GzipFile(fileobj=stream) if is_gzipped else stream
                )
            yield from _convert_to_rows(values)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InvalidInputError(
            f"{name} cannot be read as Parquet or JSON Lines: {error}"
        ) from error


def _convert_to_rows(values: Iterator[tuple[str, object]]) -> Iterator[DatasetRow | RejectedRow]:
    for location, value in values:
        if isinstance(value, dict):
            yield DatasetRow(location, {key.strip().lower(): cell for key, cell in value.items()})
        elif isinstance(value, Exception):
            yield RejectedRow(location, f"It is not JSON: {value}")
        else:
            yield RejectedRow(location, "It is not a JSON object")


def _iter_parquet_values(name: str, file: Path) -> Iterator[tuple[str, object]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(file) as parquet:
            rows = (row for batch in parquet.iter_batches(1024) for row in batch.to_pylist())
            yield from ((f"{name}:{number}", row) for number, row in enumerate(rows, 1))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"{name} is a damaged Parquet file: {error}") from error


def _iter_json_values(
    name: str, data: io.BufferedReader | gzip.GzipFile
) -> Iterator[tuple[str, object]]:
    # A row with an undecodable byte is rejected later, when its text is encoded.
    encoding = json.detect_encoding(data.peek(4)[:4])
    with io.TextIOWrapper(data, encoding, errors="surrogateescape") as stream:
        is_document = _DOCUMENT_START.match(stream.read(256))
        stream.seek(0)
        if is_document and isinstance(document := _try_parse_json(stream.read()), list | dict):
            rows = document if isinstance(document, list) else [document]
            yield from ((f"{name}:{number}", row) for number, row in enumerate(rows, 1))
            return
        stream.seek(0)
        for number, line in enumerate(stream, 1):
            if line.strip():
                yield f"{name}:{number}", _try_parse_json(line.lstrip("\ufeff"))


def _try_parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return error
