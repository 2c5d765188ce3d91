"""Detection of repairs that replace a proof's steps by an automation tactic."""

from collections import Counter

from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.search.lexing import TOKEN, WORD

AUTOMATION_TACTICS = frozenset((
    "aesop", "bv_omega", "decide", "grind", "lia", "linarith", "nlinarith", "norm_num", "omega",
    "positivity", "simp", "simp_all", "solve_by_elim", "tauto",
))  # fmt: skip
#: Replacing one of these loses nothing that a reader could learn from.
_UNINFORMATIVE_WORDS = AUTOMATION_TACTICS | {"by", "rfl", "trivial", "skip", "done", "dsimp"}


def is_automation_fallback(original: str, repaired: str) -> bool:
    """Return whether `repaired` adds an automation tactic and drops a step of `original`."""
    old, new = (
        Counter(filter(WORD.match, TOKEN.findall(mask_comments_and_literals(text))))
        for text in (original, repaired)
    )
    return not AUTOMATION_TACTICS.isdisjoint(new - old) and bool(
        (old - new).keys() - _UNINFORMATIVE_WORDS
    )
