"""Export of `repair_examples` in the directory layout of APRIL's release."""

import json
from pathlib import Path

from proofloom.core.errors import ProofloomError
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.tables.repair import APRIL_COLUMNS, ERROR_TYPES, SPLITS
from proofloom.warehouse.views import Warehouse

DATASET_CARD_NAME = "README.md"
FILE_PATHS = {
    (split, code): f"{split}/{code}_{split}.jsonl"
    for split in SPLITS
    for code in ERROR_TYPES.values()
}


def write_april_layout(warehouse: Warehouse, output_directory: Path) -> dict[str, int]:
    """Write the JSON Lines files and the dataset card, and return the row count of each file."""
    query = "SELECT split, error_type, count(*) FROM repair_examples GROUP BY ALL ORDER BY ALL"
    row_counts = {(split, code): rows for split, code, rows in warehouse.execute(query).fetchall()}
    if not row_counts:
        raise ProofloomError(
            "repair_examples has no rows. Create them with `proofloom run repair_examples`."
        )
    columns = ", ".join(f'"{column.name}"' for column in APRIL_COLUMNS)
    for split, code in row_counts:
        path = output_directory / FILE_PATHS[split, code]
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = f"SELECT {columns} FROM repair_examples WHERE split = ? AND error_type = ?"
        copy_statement = (
            f"COPY ({rows} ORDER BY example_id) TO {quote_literal(str(path))} (FORMAT json)"
        )
        warehouse.execute(copy_statement, split, code)
    splits = [
        split for split in SPLITS if any(split == counted_split for counted_split, _ in row_counts)
    ]
    (output_directory / DATASET_CARD_NAME).write_text(
        _render_dataset_card(splits), encoding="utf-8"
    )
    return {FILE_PATHS[key]: rows for key, rows in row_counts.items()}


def _render_dataset_card(splits: list[str]) -> str:
    """Return the dataset card for `splits`.

    It declares the column types, because `datasets` would otherwise infer a null type from a file
    in which a column is all null.
    """
    features = [
        {"name": column.name, "dtype": "int64" if column.type == "INTEGER" else "string"}
        for column in APRIL_COLUMNS
    ]
    data_files = [
        {
            "split": "validation" if split_name == "val" else split_name,
            "path": f"{split_name}/*.jsonl",
        }
        for split_name in splits
    ]
    configs = [{"config_name": "default", "data_files": data_files}]
    column_table = "".join(
        f"| `{column_spec.name}` | {column_spec.description} |\n" for column_spec in APRIL_COLUMNS
    )
    return (
        f"---\nconfigs: {json.dumps(configs)}\n"
        f"dataset_info: {json.dumps({'features': features})}\n---\n\n"
        "# Lean proof repair examples\n\n"
        "Made by Proofloom, in the layout of APRIL (arXiv 2602.02990). "
        "The proofs keep the licence of their source.\n\n"
        f"| Column | Holds |\n| --- | --- |\n{column_table}"
    )
