"""Comparison of the declarations in two revisions of a corpus."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Literal, NamedTuple

from rapidfuzz import distance

from proofloom.core.errors import InvalidInputError
from proofloom.warehouse.catalog import Catalog

Row = dict[str, Any]

#: Two declarations of equal type whose names have at least this similarity are a rename.
MIN_NAME_SIMILARITY = 0.6
#: Above this many pairs of equal type, names are not compared, since matches would be coincidental.
MAX_PAIRS = 10_000

# Lean hashes a numeral modulo 2^64, so longer ones are appended to `type_hash`. It hashes a private
# name with its module, so `private_modules` lists the modules of the type's private names.
_CHANGED_ROWS_QUERY = r"""
    WITH versions AS (
        SELECT * REPLACE (
            concat(type_hash, regexp_extract_all(signature, '\d{20,}')::VARCHAR) AS type_hash
        )
        FROM history.declarations WHERE corpus = $1 AND revision IN ($2, $3)
    ), changed AS (
        FROM (FROM versions WHERE revision = $2) ANTI JOIN (FROM versions WHERE revision = $3)
        USING (name, kind, module, type_hash, is_deprecated, is_private, members)
    ), private_targets AS (
        SELECT src_id AS id, list_sort(list(DISTINCT dep_module)) AS private_modules
        FROM history.formal_references
        SEMI JOIN (FROM versions WHERE revision = $2 AND is_private) AS target
            ON target.name = dep_name AND target.module = dep_module
        WHERE corpus = $1 AND revision = $2 AND edge_type = 'sig'
        GROUP BY src_id
    )
    SELECT id, name, kind, module, signature, type_hash, is_deprecated, is_private, members,
        value_hash, docstring, private_modules, line IS NULL AS is_from_dump
    FROM changed LEFT JOIN private_targets USING (id) ORDER BY id
"""


class Change(NamedTuple):
    change: Literal["added", "removed", "renamed", "restated", "modified"]
    old: Row | None
    new: Row | None


def diff_revisions(
    catalog: Catalog, corpus: str, old: str | None = None, new: str | None = None
) -> list[Change]:
    """Return the changes in `corpus` from revision `old` to `new`, by default the last two."""
    old, new = _resolve_revisions(catalog, corpus, old, new)
    with catalog.open_views() as warehouse:
        old_rows, new_rows = (
            list(warehouse.rows(_CHANGED_ROWS_QUERY, corpus, *pair))
            for pair in ((old, new), (new, old))
        )
    return sorted(
        compare_declarations(old_rows, new_rows),
        key=lambda change: (change.change, (change.new or change.old or {})["id"]),
    )


def _resolve_revisions(
    catalog: Catalog, corpus: str, old: str | None, new: str | None
) -> tuple[str, str]:
    if corpus not in catalog.corpora:
        registered = ", ".join(catalog.corpora) or "-"
        raise InvalidInputError(f"No corpus is named {corpus!r}. Registered: {registered}")
    materialized = catalog.get_built_partitions("declarations")
    history = catalog.corpora[corpus]
    names = [revision.revision for revision in history if materialized.issuperset(revision.shards)]
    available = f"Revisions of {corpus} with declarations: {', '.join(names) or 'none'}."

    def resolve_prefix(prefix: str) -> str:
        matches = (
            [prefix] if prefix in names else [name for name in names if name.startswith(prefix)]
        )
        if len(matches) != 1:
            hint = "`proofloom run declarations` builds the newest."
            raise InvalidInputError(
                f"Revision prefix {prefix!r} matches {len(matches)} revisions of corpus "
                f"{corpus!r}; expected 1. {available} {hint}"
            )
        return matches[0]

    new = resolve_prefix(history[-1].revision if new is None else new)
    if old is None and new == names[0]:
        raise InvalidInputError(f"No earlier revision exists to compare {new} with. {available}")
    return names[names.index(new) - 1] if old is None else resolve_prefix(old), new


def compare_declarations(old_rows: list[Row], new_rows: list[Row]) -> Iterator[Change]:
    """Yield the changes from `old_rows` to `new_rows`, which may omit unchanged declarations."""
    removed, added = {r["id"]: r for r in old_rows}, {r["id"]: r for r in new_rows}

    def group_by_key(
        key: Callable[[Row], Hashable | None],
    ) -> Iterator[tuple[list[Row], list[Row]]]:
        groups: dict[Hashable, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
        for side, rows in enumerate((removed, added)):
            for row in rows.values():
                if (value := key(row)) is not None:
                    groups[value][side].append(row)
        return (group for group in groups.values() if all(group))

    # A rename often keeps the old name as a deprecated alias.
    deprecated: dict[str, Row] = {}
    for key in (lambda row: (row["name"], row["module"]), lambda row: row["name"]):
        for old_group, new_group in group_by_key(key):
            for old, new in zip(old_group, new_group, strict=False):
                del removed[old["id"]], added[new["id"]]
                if not _have_same_type(old, new):
                    yield Change("restated", old, new)
                    continue
                if any(old[column] != new[column] for column in ("is_private", "members")):
                    yield Change("modified", old, new)
                if new["is_deprecated"] and not old["is_deprecated"]:
                    deprecated[old["id"]] = old
    removed |= deprecated
    for key in (
        lambda row: (row["kind"], row["type_hash"]),
        lambda row: (row["kind"], row["signature"]) if row["private_modules"] else None,
    ):
        for old_group, new_group in group_by_key(key):
            for old, new in _match_renames(old_group, new_group):
                del removed[old["id"]], added[new["id"]]
                yield Change("renamed", old, new)
    yield from (
        Change("removed", row, None) for key, row in removed.items() if key not in deprecated
    )
    yield from (Change("added", None, row) for row in added.values())


def _have_same_type(old: Row, new: Row) -> bool:
    """Return whether the kinds and types are equal, by signature if the hashes are incomparable."""
    if old["kind"] != new["kind"]:
        return False
    if old["type_hash"] == new["type_hash"]:
        return True
    are_comparable = all(old[name] == new[name] for name in ("private_modules", "is_from_dump"))
    return not are_comparable and bool(old["signature"]) and old["signature"] == new["signature"]


def _match_renames(old_rows: list[Row], new_rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Yield the renamed pairs among declarations of equal type.

    Equal types suffice for theorems. Definitions also need an equal value or docstring, or a
    similar name.
    """
    unmatched_old, unmatched_new = (
        {entry["id"]: entry for entry in old_rows},
        {entry["id"]: entry for entry in new_rows},
    )
    if len(old_rows) * len(new_rows) > MAX_PAIRS:
        by_value = {new["value_hash"]: new for new in new_rows if new["value_hash"]}
        candidates = [
            (row, by_value[row["value_hash"]]) for row in old_rows if row["value_hash"] in by_value
        ]
    else:
        candidates = [(old, new) for old in old_rows for new in new_rows]
    for old, new in sorted(candidates, key=lambda pair: _compute_similarity(*pair), reverse=True):
        same_value, same_docstring, similarity = _compute_similarity(old, new)
        is_same = _have_same_type(old, new) and (
            old["kind"] == "theorem"
            or same_value
            or same_docstring
            or similarity >= MIN_NAME_SIMILARITY
        )
        if is_same and old["id"] in unmatched_old and new["id"] in unmatched_new:
            yield unmatched_old.pop(old["id"]), unmatched_new.pop(new["id"])


def _compute_similarity(old: Row, new: Row) -> tuple[bool, bool, float]:
    same_value, same_docstring = (
        bool(old[column]) and old[column] == new[column] for column in ("value_hash", "docstring")
    )
    short_names = (row["name"].rpartition(".")[2] for row in (old, new))
    return same_value, same_docstring, distance.Indel.normalized_similarity(*short_names)
