"""Resolution of a user-supplied name to a declaration."""

from typing import Any

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.warehouse.views import Warehouse

MAX_SUGGESTIONS = 5


def find_declaration(warehouse: Warehouse, name: str, corpus: str | None = None) -> dict[str, Any]:
    """Return the declaration whose id or full name is `name`, or the type with that member."""
    select = """
        SELECT id, name, kind, module, corpus, is_private FROM declarations
        WHERE ($2::VARCHAR IS NULL OR corpus = $2) AND {} ORDER BY id
    """
    for condition in ("(id = $1 OR name = $1)", "list_contains(members, $1)"):
        matches = list(warehouse.rows(select.format(condition), name, corpus))
        matches = (
            [row for row in matches if row["id"] == name]
            or [row for row in matches if not row["is_private"]]
            or matches
        )
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = ", ".join(row["id"] for row in matches[:20])
            raise InvalidInputError(
                f"{len(matches)} declarations are named {name}. Specify an id: {ids}"
            )
    raise _build_not_found_error(warehouse, name, corpus)


def _build_not_found_error(warehouse: Warehouse, name: str, corpus: str | None) -> ProofloomError:
    from rapidfuzz import distance, process

    query = "SELECT DISTINCT name FROM declarations WHERE $1::VARCHAR IS NULL OR corpus = $1"
    names = sorted(row[0] for row in warehouse.execute(query, corpus).fetchall())
    if not names:
        scope = f" in a corpus named {corpus}" if corpus else ""
        return InvalidInputError(
            f"There are no declarations{scope}. `proofloom add lean` or `proofloom add "
            "declarations` registers some, and `proofloom run declarations` loads them."
        )
    query_name = name.rpartition(":")[2].lower()[:500]
    lowercase_names = [candidate.lower() for candidate in names]
    # Compare suffixes, since omitted namespaces are as common as typos.
    suffixes = [
        ".".join(candidate.split(".")[-query_name.count(".") - 1 :])
        for candidate in lowercase_names
    ]
    scorer = distance.OSA.normalized_similarity
    matches = process.extract(query_name, suffixes, scorer=scorer, score_cutoff=0.6, limit=None)
    matches.sort(key=lambda match: (-match[1], len(names[match[2]])))
    suggestions = [names[index] for _, _, index in matches[:MAX_SUGGESTIONS]]
    hint = f" Did you mean {', '.join(suggestions)}?" if suggestions else ""
    return ProofloomError(f"No declaration is named {name}.{hint}")
