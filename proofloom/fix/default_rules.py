"""The edit rules that `fix` uses: the last set that won its comparison."""

from collections.abc import Sequence

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.repair.search.edit_rules import EditRule

DEFAULT_RULES_KEY = "default_edit_rules"


def read_promoted_rules(storage: Storage) -> list[EditRule]:
    stored = storage.read_json(DEFAULT_RULES_KEY)
    return [EditRule(**fields) for fields in stored["rules"]] if stored else []


def read_default_rules(home: Home) -> list[EditRule]:
    """Return the promoted rules, or none if `repair.use_edit_rules` is false."""
    return read_promoted_rules(home.storage) if home.settings.repair.use_edit_rules else []


def write_default_rules(storage: Storage, rules: Sequence[EditRule]) -> None:
    storage.write_json(DEFAULT_RULES_KEY, {"rules": [rule._asdict() for rule in rules]})
