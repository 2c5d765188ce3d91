"""The learned order of moves: a linear correction of each attempt's hand-set cost."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from proofloom.core.hashing import digest_bytes
from proofloom.repair.search.attempts import DeferredAttempts, EditAttempt
from proofloom.repair.search.failure_context import FailureContext

DEFAULT_WEIGHTS_PATH = Path(__file__).with_name("move_weights.json")
#: No correction exceeds this, so that every attempt is still reached in time.
MAX_CORRECTION = 3.0
_STEP_SEPARATOR = re.compile(r"<;>|[;\n]")
_STEP_KEYWORD = re.compile(r"[\s·(]*(?:(?:by|all_goals|try|:=) )*([a-z]\w*)( only| \+\w+)?( \[)?")
#: The moves whose edits are tactics. The names in other edits do not carry over between proofs.
_TACTIC_MOVES = frozenset((
    "close_goal", "new_goal", "close_term", "whole_proof", "other_tactic", "prepare", "settings",
))  # fmt: skip


class AttemptOutcome(NamedTuple):
    """One trial of a search, as training data."""

    features: tuple[str, ...]
    cost: float
    """The attempt's hand-set cost."""
    heartbeats: int
    reward: float
    """1 if the attempt is part of a repair, less if it only closed a goal, and otherwise 0."""


@dataclass(frozen=True)
class MoveRanker:
    weights: Mapping[str, float]
    """What each feature adds to an attempt's cost."""

    @classmethod
    def from_json(cls, data: bytes) -> "MoveRanker":
        return cls(json.loads(data))

    def to_json(self) -> bytes:
        return json.dumps(self.weights, ensure_ascii=False, indent=0, sort_keys=True).encode()

    @cached_property
    def order_id(self) -> str:
        return digest_bytes(self.to_json())

    def compute_correction(
        self, context: FailureContext, move: str, attempt: EditAttempt | DeferredAttempts
    ) -> float:
        if not self.weights:
            return 0
        features = extract_features(context, move, attempt)
        correction = sum(self.weights.get(feature, 0) for feature in features)
        return max(-MAX_CORRECTION, min(correction, MAX_CORRECTION))


#: Leaves every cost as it was set by hand.
NO_RANKER = MoveRanker({})


@cache
def load_default_move_ranker() -> MoveRanker:
    return MoveRanker.from_json(DEFAULT_WEIGHTS_PATH.read_bytes())


def extract_features(
    context: FailureContext, move: str, attempt: EditAttempt | DeferredAttempts
) -> tuple[str, ...]:
    """Return the properties of `attempt`, alone and paired with those of its failure."""
    properties = [f"move={move}"]
    if isinstance(attempt, EditAttempt):
        properties += _describe_edits(move, attempt)
    return tuple(
        f"{item}{condition}" for item in properties for condition in ("", *context.conditions)
    )


def _describe_edits(move: str, attempt: EditAttempt) -> list[str]:
    edit = attempt.edits[0]
    deleted_length = sum(item.stop - item.start for item in attempt.edits)
    size = "insert" if not deleted_length else "small" if deleted_length < 60 else "large"
    properties = [f"{move}:{size if edit.new else 'delete'}"]
    if move in _TACTIC_MOVES:
        steps = _STEP_SEPARATOR.split(edit.new)
        keywords = ["".join(m.groups("")) for m in map(_STEP_KEYWORD.match, steps) if m]
        # A step that starts with another word is a term, such as a lemma's name.
        keywords = [word if len(word) < 20 else "term" for word in keywords] or ["term"]
        properties.append(
            f"{'last' if move.startswith(('close', 'whole', 'new')) else move}={keywords[-1]}"
        )
        properties += (f"before={keyword}" for keyword in dict.fromkeys(keywords[:-1]))
    return properties
