"""The settings, data, loss and pass@1 of the newest checkpoints, side by side."""

import json
from typing import Any

from proofloom.warehouse.catalog import Catalog

MAX_COMPARED_CHECKPOINTS = 6
#: Other settings are listed only if they differ between the compared checkpoints.
PRINCIPAL_SETTINGS = ("base_model", "format", "explanations", "max_steps", "learning_rate")
_COLUMN_LABELS = {
    "lean_version": "Lean version",
    "train_examples": "training examples",
    "val_examples": "validation examples",
    "steps": "steps",
    "val_loss": "validation loss",
}
_SCORES_QUERY = """
    SELECT training_run, kind, tuned.repaired, tuned.attempted, base.repaired AS base_repaired
    FROM evaluations AS tuned
    JOIN checkpoints USING (training_run, checkpoint_id)
    LEFT JOIN (
        SELECT training_run, kind, model AS base_model, repaired FROM evaluations
        WHERE protocol = 'single_shot' AND checkpoint_id IS NULL
    ) AS base USING (training_run, kind, base_model)
    WHERE tuned.protocol = 'single_shot' AND tuned.attempted > 0 ORDER BY kind
"""


def compare_checkpoints(catalog: Catalog) -> dict[str, dict[str, str]]:
    """Return the value of each label for each of the newest training runs with a checkpoint.

    The result maps a label, such as "validation loss", to its text by training run, newest first.
    """
    with catalog.open_views() as warehouse:
        rows = {row["training_run"]: row for row in warehouse.rows("FROM checkpoints")}
        scores = list(warehouse.rows(_SCORES_QUERY))
    keys = [key for key in reversed(catalog.training_runs) if key in rows]
    keys = keys[:MAX_COMPARED_CHECKPOINTS]
    recipes = {key: json.loads(rows[key]["settings"]) for key in keys}
    table = {
        "checkpoint": {key: rows[key]["checkpoint_id"][:12] for key in keys},
        "data version": {key: rows[key]["data_version"][:12] for key in keys},
        "corpora": {key: ", ".join(catalog.training_runs[key].revisions) for key in keys},
    }
    for name in dict.fromkeys(name for recipe in recipes.values() for name in recipe):
        values = {key: _format_value(recipes[key].get(name)) for key in keys}
        if name in PRINCIPAL_SETTINGS or len(set(values.values())) > 1:
            table[name] = values
    for column, label in _COLUMN_LABELS.items():
        table[label] = {key: _format_value(rows[key][column]) for key in keys}
    for score in (score for score in scores if score["training_run"] in keys):
        values = table.setdefault(f"pass@1, {score['kind']}", dict.fromkeys(keys, ""))
        values[score["training_run"]] = _format_score(score)
    return table if keys else {}


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else str(value)


def _format_score(score: dict[str, Any]) -> str:
    attempted, base_repaired = score["attempted"], score["base_repaired"]
    text = f"{score['repaired'] / attempted:.1%} of {attempted:,}"
    return text if base_repaired is None else f"{text} (base {base_repaired / attempted:.1%})"
