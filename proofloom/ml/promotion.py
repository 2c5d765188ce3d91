"""Change the default checkpoint: by promotion, manually, or by reverting the last change."""

from collections.abc import Callable, Sequence

from proofloom.core.errors import ProofloomError
from proofloom.core.storage import Storage
from proofloom.ml.checkpoints import (
    PROMOTION_STATE_KEY,
    Checkpoint,
    PromotionResult,
    PromotionState,
)
from proofloom.ml.gains import PairedOutcome, compute_gain

#: Runs the search with a checkpoint, and with a rival or else with none, on the real failures of
#: the validation split whose statement hashes are not in the list.
CheckpointEvaluator = Callable[[Checkpoint, Checkpoint | None, list[str]], list[PairedOutcome]]


def promote_if_better(
    storage: Storage, candidate: Checkpoint, evaluate: CheckpointEvaluator
) -> PromotionResult:
    """Make `candidate` the default if the search repairs more with it than with the default.

    With no default, its rival is the search with no model. Each checkpoint is compared once, so a
    rerun does not repeat a promotion that the user reverted.
    """
    while candidate.checkpoint_id not in (state := PromotionState.read(storage)).contests:
        rival = state.default
        result = _compare_checkpoints(storage, candidate, rival, evaluate)
        if not result.attempted:
            return result
        _record_result(
            storage,
            result,
            rival,
            copy_to_models(storage, candidate) if result.promoted else None,
        )
    return state.contests[candidate.checkpoint_id]


def set_default_checkpoint(storage: Storage, checkpoint: Checkpoint | None) -> None:
    stored_checkpoint = checkpoint and copy_to_models(storage, checkpoint)

    def push_default(state: PromotionState) -> None:
        if state.default != stored_checkpoint:
            state.defaults.append(stored_checkpoint)

    update_promotion_state(storage, push_default)


def revert_default_checkpoint(storage: Storage) -> None:
    def pop_default(state: PromotionState) -> None:
        if not state.defaults:
            raise ProofloomError(
                "The default checkpoint was never changed, so there is nothing to undo"
            )
        state.defaults.pop()

    update_promotion_state(storage, pop_default)


def _compare_checkpoints(
    storage: Storage, candidate: Checkpoint, rival: Checkpoint | None, evaluate: CheckpointEvaluator
) -> PromotionResult:
    trained_hashes = sorted(
        {h for c in (candidate, rival) if c for h in c.read_statement_hashes(storage)}
    )
    outcomes = evaluate(candidate, rival, trained_hashes)
    return build_promotion_result(
        candidate.checkpoint_id, rival.checkpoint_id if rival else None, outcomes
    )


def build_promotion_result(
    candidate_id: str, rival_id: str | None, outcomes: Sequence[PairedOutcome]
) -> PromotionResult:
    repaired = sum(outcome.repaired for outcome in outcomes)
    rival_repaired = sum(outcome.rival_repaired for outcome in outcomes)
    return PromotionResult(
        checkpoint_id=candidate_id,
        rival_id=rival_id,
        attempted=len(outcomes),
        repaired=repaired,
        rival_repaired=rival_repaired,
        promoted=repaired > rival_repaired and rival_id != candidate_id,
        **compute_gain(outcomes),
    )


def _record_result(
    storage: Storage, result: PromotionResult, rival: Checkpoint | None, promoted: Checkpoint | None
) -> None:
    def apply_result(state: PromotionState) -> None:
        # If the default changed concurrently, the caller repeats the comparison.
        if state.default == rival:
            state.contests[result.checkpoint_id] = result
            state.defaults += [promoted] if promoted else []

    update_promotion_state(storage, apply_result)


def copy_to_models(storage: Storage, checkpoint: Checkpoint) -> Checkpoint:
    """Copy the files of `checkpoint` under `models/`, and return it with the new key.

    A training run's files are replaced when it is trained again.
    """
    if checkpoint.key is None or checkpoint.key.startswith("models/"):
        return checkpoint
    key = f"models/{checkpoint.key.rpartition('/')[2]}"
    storage.write_directory(key, storage.fetch(checkpoint.key))
    return checkpoint.model_copy(update={"key": key})


def update_promotion_state(storage: Storage, mutate: Callable[[PromotionState], None]) -> None:
    def update_stored_state(stored: object) -> object:
        state = PromotionState.model_validate(stored or {})
        mutate(state)
        return state.model_dump(mode="json")

    storage.update_json(PROMOTION_STATE_KEY, update_stored_state)
