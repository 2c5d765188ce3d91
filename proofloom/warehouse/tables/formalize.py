"""The table of the formalisation stage."""

from proofloom.warehouse.schema import Column, Table

FORMALIZATIONS = Table(
    "formalizations",
    "Informal statements drafted in Lean by an LLM, once with retrieval and once without.",
    (
        Column("benchmark", "VARCHAR", "The file that the statement is from, or `papers`"),
        Column("item", "VARCHAR", "The statement's id"),
        Column("retrieval", "BOOLEAN", "The model was shown retrieved declarations"),
        Column("text", "VARCHAR", "The informal statement"),
        Column("context", "VARCHAR[]", "The ids of the declarations that it was shown"),
        Column("lean", "VARCHAR", "The last draft; null if no reply held one"),
        Column("type_checks", "BOOLEAN", "Lean accepts the draft as a statement"),
        Column("error", "VARCHAR", "Why it does not"),
        Column("faithful", "BOOLEAN", "The verdict is `exact`; null when unjudged"),
        Column("verdict", "VARCHAR", "`exact`, `inexact` or `wrong`, for a draft that type-checks"),
        Column("reason", "VARCHAR", "The judge's reason, or why it gave no verdict"),
        Column("attempts", "INTEGER", "Drafts asked for"),
        Column("input_tokens", "INTEGER", "Over those, as the provider counted when first asked"),
        Column("output_tokens", "INTEGER", "The same, for the replies"),
        Column("model", "VARCHAR", "The drafting model"),
        Column("judge", "VARCHAR", "The model that gave the verdict"),
        Column("corpus", "VARCHAR", "What it was checked against; null for Lean's own library"),
    ),
    sort_key="benchmark, item, retrieval",
    lineage={
        "item": "statements.id",
        "text lean type_checks faithful verdict": "statements.body",
        "context": "declarations.id",
        "lean": "declarations.signature taglines.tagline",
    },
)

TABLES: tuple[Table, ...] = (FORMALIZATIONS,)
