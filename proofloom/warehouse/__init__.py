"""Table schemas, atomic writes, the catalog of materialised partitions, and DuckDB views."""
