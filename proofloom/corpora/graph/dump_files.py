"""The reader of declaration dumps: JSON Lines, optionally gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, StringConstraints, ValidationError

from proofloom.core.errors import InvalidInputError

#: Much longer than any real declaration; rejects a file without line breaks early.
MAX_LINE_LENGTH = 2**24

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class DumpMember(BaseModel):
    name: Name
    signature: str | None = None
    doc: str | None = None


class DumpEntry(BaseModel):
    """One line of a dump. Unknown fields are ignored."""

    name: Name
    kind: Name
    module: Name
    signature: str | None = None
    project: str | None = None
    doc: str | None = Field(None, validation_alias=AliasChoices("doc", "docstring"))
    deprecated: bool | None = None
    members: tuple[DumpMember, ...] | None = None
    extends: tuple[Name, ...] | None = None
    member_refs: tuple[Name, ...] | None = None
    sig_refs: tuple[Name, ...] | None = None
    doc_refs: tuple[Name, ...] | None = None


def read_dump_entries(file: Path) -> Iterator[DumpEntry]:
    line_number = 0
    try:
        with file.open("rb") as binary_file:
            stream = (
                gzip.GzipFile(fileobj=binary_file)
                if binary_file.peek(2).startswith(b"\x1f\x8b")
                else binary_file
            )
            text = io.TextIOWrapper(stream, "utf-8-sig")
            while line := text.readline(MAX_LINE_LENGTH):
                line_number += 1
                if len(line) == MAX_LINE_LENGTH:
                    raise InvalidInputError(
                        f"{file}, line {line_number}: longer than {MAX_LINE_LENGTH:,} characters"
                    )
                if not line.isspace():
                    yield DumpEntry.model_validate_json(line)
    except ValidationError as error:
        messages = (": ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:3])
        raise InvalidInputError(f"{file}, line {line_number}: {'; '.join(messages)}") from error
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{file} is not in UTF-8: {error.reason}") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(f"Cannot read {file}: {error}") from error
