"""Remove a checkpoint from the registry, or detach it from its training run."""

from proofloom.core.storage import Storage
from proofloom.ml.checkpoints import (
    ADDED_CHECKPOINTS_KEY,
    Checkpoint,
    PromotionState,
    list_added_checkpoints,
)
from proofloom.ml.promotion import copy_to_models, update_promotion_state


def predict_default(storage: Storage, removed_id: str) -> Checkpoint | None:
    """Return the default of `fix` once the checkpoint `removed_id` is removed."""
    state = PromotionState.read(storage)
    _remove_from_promotion_state(state, removed_id)
    return state.default


def list_exclusive_keys(storage: Storage, checkpoint_id: str) -> list[str]:
    """Return the keys under `models/` that this checkpoint uses and no other does."""
    registered = [
        c for c in (*PromotionState.read(storage).defaults, *list_added_checkpoints(storage)) if c
    ]
    checkpoint_keys: set[str] = set()
    other_keys: set[str] = set()
    for checkpoint in registered:
        keys = checkpoint_keys if checkpoint.checkpoint_id == checkpoint_id else other_keys
        keys.update(filter(None, (checkpoint.key, checkpoint.templates)))
    return sorted(checkpoint_keys - other_keys)


def unregister_checkpoint(storage: Storage, checkpoint_id: str) -> None:
    """Delete `checkpoint_id` from the defaults, the promotion results and the added checkpoints."""
    keys = list_exclusive_keys(storage, checkpoint_id)
    update_promotion_state(
        storage, lambda state: _remove_from_promotion_state(state, checkpoint_id)
    )
    storage.update_json(
        ADDED_CHECKPOINTS_KEY,
        lambda added: [c for c in added or [] if c["checkpoint_id"] != checkpoint_id],
    )
    for key in keys:
        storage.delete(key)


def detach_checkpoint(storage: Storage, checkpoint: Checkpoint) -> None:
    """Register a trained checkpoint as an added one, so that it outlives its training run."""
    item = copy_to_models(storage, checkpoint).model_dump(mode="json")
    storage.update_json(
        ADDED_CHECKPOINTS_KEY,
        lambda added: [
            *(c for c in added or [] if c["checkpoint_id"] != checkpoint.checkpoint_id),
            item,
        ],
    )


def _remove_from_promotion_state(state: PromotionState, checkpoint_id: str) -> None:
    state.defaults = [c for c in state.defaults if not c or c.checkpoint_id != checkpoint_id]
    state.contests.pop(checkpoint_id, None)
