"""The order of moves that `fix` uses: the last one that won its comparison."""

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.repair.search.move_ranking import NO_RANKER, MoveRanker, load_default_move_ranker

DEFAULT_ORDER_KEY = "default_move_order"


def get_builtin_order(home: Home) -> MoveRanker:
    """Return the shipped order if `repair.learned_order` is true, and else the hand-set one."""
    return load_default_move_ranker() if home.settings.repair.learned_order else NO_RANKER


def read_promoted_order(storage: Storage) -> MoveRanker:
    stored = storage.read_json(DEFAULT_ORDER_KEY)
    return MoveRanker(stored["weights"]) if stored else NO_RANKER


def read_default_order(home: Home) -> MoveRanker:
    """Return the promoted order unless `repair.learned_order` is false, or else a built-in one."""
    is_enabled = home.settings.repair.learned_order is not False
    promoted = read_promoted_order(home.storage) if is_enabled else NO_RANKER
    return promoted if promoted.weights else get_builtin_order(home)


def write_default_order(storage: Storage, ranker: MoveRanker) -> None:
    storage.write_json(DEFAULT_ORDER_KEY, {"weights": ranker.weights})
