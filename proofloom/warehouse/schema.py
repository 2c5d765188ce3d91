"""Table and column declarations, from which the Delta schemas, views and reference page derive."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """A DuckDB type, such as `VARCHAR`, `INTEGER`, `VARCHAR[]` or `FLOAT[]`."""
    description: str
    is_stored: bool = True
    """False if the view derives the value from the row's partition. Writers then omit it."""
    is_artefact_url: bool = False
    """True for an artefact's location, which the view rewrites to the current storage URL."""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    sort_key: str | None = None
    """The SQL `ORDER BY` list for each partition. Lookups by these columns are fast."""
    query: str | None = None
    """For a view with no stored rows, its SQL over other views."""
    lineage: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Maps column names to the `table.column` names of their sources. Both are space-separated."""

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.is_stored)

    def get_source_columns(self, column: str) -> list[tuple[str, str]]:
        """Return the (table, column) pairs from which `column` is computed."""
        source_lists = (
            sources for columns, sources in self.lineage.items() if column in columns.split()
        )
        parts = (name.partition(".") for sources in source_lists for name in sources.split())
        return list(dict.fromkeys((table, name) for table, _, name in parts))


# A shard that two revisions share is stored once, so these columns cannot be stored in its rows.
CORPUS = Column("corpus", "VARCHAR", "The corpus's registered name", is_stored=False)
REVISION = Column("revision", "VARCHAR", "The corpus revision", is_stored=False)
ASSET = Column("asset", "VARCHAR", "The asset that wrote the row", is_stored=False)
PARTITION = Column("partition", "VARCHAR", "That asset's partition", is_stored=False)
TRAINING_RUN = Column("training_run", "VARCHAR", "The training run", is_stored=False)
