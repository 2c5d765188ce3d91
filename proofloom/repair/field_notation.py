"""Resolution of constants written in field notation, such as `h.symm`.

Their full names depend on types, so the parser cannot resolve them. They are read from the module's
`.ilean` file, which the build writes.
"""

import json
import re
from functools import cache
from itertools import accumulate

from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.records import Span, TheoremReference

_PRIVATE = re.compile(r"\A_private\..*?\.0\.")


def read_field_uses(project: Project, module: Module) -> list[TheoremReference]:
    """Return the field-notation uses and unqualified recursive calls of `module`, in file order.

    The result is empty if `module` is not built or not trusted.
    """
    ilean_path = next(iter(project.find_build_artifacts(module.name, ".ilean")), None)
    if ilean_path is None or not module.trusted:
        return []
    lines = (project.root / module.path).read_bytes().split(b"\n")
    line_offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    # Columns in an `.ilean` file count UTF-16 code units.
    encode_line = cache(lambda row: lines[row].decode().encode("utf-16-le"))

    def to_byte_offset(row: int, column: int) -> int:
        return line_offsets[row] + len(encode_line(row)[: 2 * column].decode("utf-16-le").encode())

    uses = []
    for key, reference in json.loads(ilean_path.read_bytes())["references"].items():
        constant = json.loads(key).get("c", {}).get("n", "")
        name = _PRIVATE.sub("", constant)
        base_name = name.rpartition(".")[2]
        encoded_field, encoded_name = (
            f".{base_name}".encode("utf-16-le"),
            base_name.encode("utf-16-le"),
        )
        for _, start_column, row, end_column, *enclosing_declaration in (
            reference["usages"] if "." in name else ()
        ):
            line = encode_line(row)
            is_recursive_call = (
                enclosing_declaration == [constant]
                and line[2 * start_column : 2 * end_column] == encoded_name
            )
            if is_recursive_call or line[: 2 * end_column].endswith(encoded_field):
                end = to_byte_offset(row, end_column)
                uses.append(TheoremReference(Span(end - len(base_name.encode()), end), name))
    return sorted(uses)
