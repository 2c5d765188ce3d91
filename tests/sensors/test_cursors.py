"""Tests that the cursors stored by version 0.1.0 keep every field."""

import json
import math

import pytest

from proofloom.sensors.months import BackfillsCursor, MonthsCursor
from proofloom.sensors.releases import ReleasesCursor

TARGET = {
    "assets": ["bridge_edges"],
    "corpora": ["lib"],
    "months": [],
    "run_config": {"resources": {"lean": {"config": {"workers": 1}}}},
    "reached": True,
    "failed": ["2024-01"],
    "training_error": "No GPU",
    "planned_at": 1.5,
    "rests_until": math.inf,
}
RELEASES = {
    "corpus": "lib",
    "remote": "../remote",
    "seen": ["v1.9.0", "v1.10.0"],
    "waiting": ["v1.10.0"],
    "polled_at": 2.5,
    "fault": "Timeout",
    "followed": "run-id",
    "goal": TARGET,
}


@pytest.mark.parametrize(
    ("cursor_type", "stored"),
    [
        (ReleasesCursor, RELEASES),
        (MonthsCursor, {"months": ["2024-01"], "latest": "2024-02", "goal": TARGET}),
        (BackfillsCursor, {"looked_at": 3.5, "running": ["a"], "goals": {"b": TARGET}}),
    ],
)
def test_stored_cursor_round_trips_unchanged(cursor_type, stored):
    cursor = cursor_type.model_validate_json(json.dumps(stored))
    assert json.loads(cursor.model_dump_json()) == stored
