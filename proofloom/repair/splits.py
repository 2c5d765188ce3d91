"""Deterministic assignment of examples to the train, validation and test splits."""

from proofloom.core.hashing import DIGEST_LENGTH, digest_values
from proofloom.lean_env.syntax import mask_comments
from proofloom.settings.repair import RepairSettings


def assign_split(key: str, settings: RepairSettings) -> str:
    """Return the split for `key`: a library's module name, or a dataset statement's hash."""
    return _select_split(key, settings.val_share, settings.test_share)


def assign_attempt_split(statement: str, settings: RepairSettings) -> str:
    """Return the split of the attempts at `statement`, whatever its comments and whitespace."""
    key = "".join(mask_comments(statement).split())
    return _select_split(key, settings.attempt_val_share, settings.attempt_test_share)


def _select_split(key: str, val_share: float, test_share: float) -> str:
    quantile = int(digest_values("split", key), 16) / 16**DIGEST_LENGTH
    # The two splits take opposite ends of [0, 1), so changing one share does not affect the other.
    if quantile < test_share:
        return "test"
    return "val" if quantile >= 1 - val_share else "train"
