"""Tables of the formal graph."""

from proofloom.warehouse.schema import CORPUS, REVISION, Column, Table

DECLARATION_KINDS = (
    "theorem",
    "definition",
    "instance",
    "class",
    "structure",
    "inductive",
    "axiom",
    "opaque",
    "constructor",
)
#: The other names of declaration kinds, in dumps and in search filters.
KIND_ALIASES = {
    "lemma": "theorem",
    "thm": "theorem",
    "def": "definition",
    "inst": "instance",
    "struct": "structure",
    "ind": "inductive",
    "ctor": "constructor",
    "abbrev": "definition",
    "class inductive": "class",
}
EDGE_TYPES = ("extends", "field", "sig", "proof", "def", "docref", "origin")

DECLARATIONS = Table(
    "declarations",
    "The user-facing declarations of each Lean corpus or dump.",
    (
        Column(
            "id",
            "VARCHAR",
            "`corpus:name`, with `@module` added if the name is private or is declared twice",
        ),
        CORPUS,
        REVISION,
        Column("name", "VARCHAR", "The full name, without Lean's prefix for private names"),
        Column(
            "kind",
            "VARCHAR",
            "theorem, definition, instance, class, structure, inductive, axiom or opaque; in a "
            "dump, also constructor",
        ),
        Column("package", "VARCHAR", "The Lake package, or a dump's `project`"),
        Column("module", "VARCHAR", "The module that declares it"),
        Column("signature", "VARCHAR", "Its binders and type on one line, without its name"),
        Column("docstring", "VARCHAR", "Null if it has none"),
        Column("members", "VARCHAR[]", "The full names of its fields and constructors"),
        Column("members_text", "VARCHAR", "Their signatures and docstrings, if a dump gives them"),
        Column("line", "INTEGER", "Where it starts, docstring included, from 1; null in a dump"),
        Column("col", "INTEGER", "The column there, from 0, in code points"),
        Column("end_line", "INTEGER", "Where it ends"),
        Column("end_col", "INTEGER", "The column there"),
        Column("is_private", "BOOLEAN", "Declared `private`, or not exported by a `module` file"),
        Column("is_protected", "BOOLEAN", "Declared `protected`"),
        Column("is_deprecated", "BOOLEAN", "Marked `@[deprecated]`"),
        Column("is_anonymous_instance", "BOOLEAN", "An instance whose name Lean chose"),
        Column("is_tactic_object", "BOOLEAN", "Syntax, a macro, an elaborator or other meta code"),
        Column("uses_sorry", "BOOLEAN", "It depends on `sorry`, at any depth; null in a dump"),
        Column("type_hash", "VARCHAR", "Equal for types that differ only in variables' names"),
        Column("value_hash", "VARCHAR", "The same for its proof or value; null if it has none"),
        Column("slogan", "VARCHAR", "The tagline that it was imported with"),
    ),
    sort_key="id",
)

_SOURCE_COLUMN = Column("src_id", "VARCHAR", "The declaration that depends on the other")
_EDGE_COLUMNS = (
    Column("edge_type", "VARCHAR", ", ".join(EDGE_TYPES)),
    Column("role", "VARCHAR", "Of a `sig` edge: hypothesis, conclusion or both"),
    Column(
        "written",
        "BOOLEAN",
        "Of a `proof` or `def` edge: it appears in the source text, and was not found by a tactic",
    ),
)

FORMAL_REFERENCES = Table(
    "formal_references",
    "What each declaration refers to, by name, whether or not that library is registered.",
    (
        CORPUS,
        REVISION,
        _SOURCE_COLUMN,
        Column("dep_package", "VARCHAR", "The package that declares the target"),
        Column("dep_module", "VARCHAR", "Its module; null if the source does not import it"),
        Column("dep_name", "VARCHAR", "Its full name; if the module is null, a guess at that"),
        Column("mention", "VARCHAR", "The words in a docstring that such a guess stands for"),
        *_EDGE_COLUMNS,
    ),
)

# Endpoints are joined at query time, so no edge dangles and the result is independent of the order
# of corpus registration. A module resolves to the source's own corpus, else to the first corpus
# that has it in the same package, else to the first dump with no package. No join uses `corpus` as
# a separate key: DuckDB would then pair every declaration with every shard before filtering by
# name.
_RESOLVED_EDGES_QUERY = """
    WITH modules AS (
        SELECT concat_ws(' ', corpus, revision, package, module) AS key,
            list(corpus || ' ' || revision) OVER (PARTITION BY module) AS holders,
            list(lower(package)) OVER (PARTITION BY module) AS packages,
            row_number() OVER (PARTITION BY module, lower(package) ORDER BY corpus, revision) AS n
        FROM (SELECT DISTINCT corpus, revision, package, module FROM declarations)
    ),
    targets AS (
        SELECT d.id, d.corpus, d.revision, d.package, d.module, d.name, m.holders, m.packages, m.n
        FROM declarations d
        LEFT JOIN modules m ON m.key = concat_ws(' ', d.corpus, d.revision, d.package, d.module)
    ),
    names AS (
        SELECT id, concat_ws(' ', corpus, revision, unnest(members || [name])) AS key
        FROM declarations WHERE id = corpus || ':' || name
    )
    SELECT r.corpus, r.revision, r.src_id, d.id AS dep_id, r.edge_type, r.role, r.written
    FROM formal_references r JOIN targets d ON d.name = r.dep_name AND d.module = r.dep_module
    WHERE CASE
        WHEN d.corpus = r.corpus THEN d.revision = r.revision
        WHEN d.n > 1 OR list_contains(d.holders, r.corpus || ' ' || r.revision) THEN false
        WHEN d.package IS NULL THEN NOT list_contains(d.packages, lower(r.dep_package))
        ELSE lower(d.package) = lower(r.dep_package)
    END
    UNION ALL
    SELECT DISTINCT r.corpus, r.revision, r.src_id, arg_min(d.id, (-length(r.dep_name), d.id)),
        r.edge_type, r.role, r.written
    FROM formal_references r
    JOIN names d ON d.key = concat_ws(' ', r.corpus, r.revision, r.dep_name)
    WHERE r.mention IS NOT NULL
    GROUP BY r.corpus, r.revision, r.src_id, r.edge_type, r.role, r.written, r.mention
"""

FORMAL_EDGES = Table(
    "formal_edges",
    "Dependencies between registered declarations, within and across corpora.",
    (
        CORPUS,
        REVISION,
        _SOURCE_COLUMN,
        Column("dep_id", "VARCHAR", "The declaration that it depends on"),
        *_EDGE_COLUMNS,
    ),
    query=_RESOLVED_EDGES_QUERY,
)

TABLES: tuple[Table, ...] = (DECLARATIONS, FORMAL_REFERENCES, FORMAL_EDGES)
