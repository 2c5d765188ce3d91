"""The learned parts of the repair search, which an evaluation switches on and off."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from proofloom.fix.default_order import read_default_order
from proofloom.fix.default_rules import read_default_rules
from proofloom.fix.premises import PremiseSource
from proofloom.fix.proposers import CheckpointProposer
from proofloom.home import Home
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Proof
from proofloom.ml.checkpoints import Checkpoint
from proofloom.ml.retriever_promotion import get_retriever_version, is_retriever_enabled
from proofloom.repair.search.edit_rules import EditRule, EditRuleIndex
from proofloom.repair.search.move_ranking import MoveRanker
from proofloom.repair.search.records import Proposer

#: Keyword arguments of `mend`.
SearchArguments = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class LearnedPart:
    name: str
    """Its value in the column `learned_part`."""
    part_id: str
    """Identifies its content, as the column `checkpoint_id` of `promotions`."""
    build_arguments: Callable[[Module, Sequence[Proof]], SearchArguments]
    """Returns the arguments that switch it on, for the last of a module's first proofs."""


#: The learned parts that a search uses. A part overrides an earlier one of the same name.
Configuration = tuple[LearnedPart, ...]


def create_order_parts(ranker: MoveRanker) -> Configuration:
    """Return the part that orders moves by `ranker`, or no part if it has no weights."""
    part = LearnedPart("move_order", ranker.order_id, lambda *_: {"move_ranker": ranker})
    return (part,) if ranker.weights else ()


def create_rule_parts(rules: Sequence[EditRule]) -> Configuration:
    """Return the part that applies `rules`, or no part if there are none."""
    index = EditRuleIndex(rules)
    part = LearnedPart("edit_rules", index.rules_id, lambda *_: {"edit_rules": index})
    return (part,) if rules else ()


def create_retriever_parts(home: Home) -> Configuration:
    """Return the part that uses the retriever of `home`, or no part if it has none."""
    source, version = PremiseSource(home), get_retriever_version(home.storage)

    def build_arguments(module: Module, proofs: Sequence[Proof]) -> SearchArguments:
        return {"find_premises": source.create_finder(module, proofs[:-1])}

    return (LearnedPart("retriever", version, build_arguments),) if version else ()


def load_default_parts(home: Home) -> Configuration:
    """Return the parts that `fix` uses in `home`, except its checkpoint."""
    return (
        *create_order_parts(read_default_order(home)),
        *create_rule_parts(read_default_rules(home)),
        *(create_retriever_parts(home) if is_retriever_enabled(home) else ()),
    )


def load_checkpoint_part(home: Home, checkpoint: Checkpoint) -> LearnedPart:
    """Load `checkpoint` now, so that no search's budget pays for it."""
    proposer = CheckpointProposer(home, checkpoint)
    proposer.load_model()

    def build_arguments(module: Module, proofs: Sequence[Proof]) -> SearchArguments:
        propose_repairs = partial(proposer.propose_repairs, proofs[-1])
        return {"proposers": [Proposer(proposer.name, propose_repairs)]}

    return LearnedPart("checkpoint", checkpoint.checkpoint_id, build_arguments)


def build_search_arguments(
    parts: Configuration, module: Module, proofs: Sequence[Proof]
) -> SearchArguments:
    """Return the arguments with which `mend` uses `parts` and no other on the last of `proofs`."""
    arguments: dict[str, Any] = {}
    for part in parts:
        arguments |= part.build_arguments(module, proofs)
    return arguments
