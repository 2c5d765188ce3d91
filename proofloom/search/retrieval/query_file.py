"""The parser of query files: JSON Lines with a `query` field."""

import json
from pathlib import Path
from typing import Any

from proofloom.core.errors import InvalidInputError
from proofloom.search.retrieval.query import validate_query


def read_query_file(path: Path) -> list[dict[str, Any]]:
    try:
        return parse_query_file(path.read_bytes(), str(path))
    except OSError as error:
        raise InvalidInputError(f"Cannot read the benchmark {path}: {error.strerror}") from error


def parse_query_file(data: bytes, source: str) -> list[dict[str, Any]]:
    """Parse and validate every line of `data`. `source` names the file in error messages."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{source} is not in UTF-8: {error}") from error
    records = []
    for line_number, line in enumerate(
        text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1
    ):
        try:
            if line.strip():
                records.append(_validate_record(json.loads(line)))
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(
                f"{source}, line {line_number}, is not JSON: {error}"
            ) from error
        except InvalidInputError as error:
            raise InvalidInputError(f"{source}, line {line_number}: {error}") from error
    return records


def _validate_record(record: object) -> dict[str, Any]:
    if not isinstance(record, dict) or not isinstance(record.get("query"), str):
        raise InvalidInputError('Expected an object of the form {"query": "…"}')
    validate_query(record["query"])
    return record
