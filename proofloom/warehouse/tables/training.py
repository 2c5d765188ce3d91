"""Tables of the training stages. Their views list every training run."""

from proofloom.warehouse.schema import TRAINING_RUN, Column, Table

CHECKPOINTS = Table(
    "checkpoints",
    "The LoRA adapter of each training run.",
    (
        Column("checkpoint_id", "VARCHAR", "A hash of the adapter's weights"),
        TRAINING_RUN,
        Column("base_model", "VARCHAR", "The model that it adapts"),
        Column(
            "path",
            "VARCHAR",
            "Its directory, which `peft` loads directly, or its S3 URL",
            is_artefact_url=True,
        ),
        Column("val_loss", "DOUBLE", "Its loss per reply token; null with no validation examples"),
        Column("format", "VARCHAR", "Its chat format: `brief`, `edit` or `whole`"),
        Column("explanations", "BOOLEAN", "Whether it explains before it repairs"),
        Column("steps", "INTEGER", "The optimiser steps that were run"),
        Column("train_examples", "INTEGER", "The distinct examples that it was trained on"),
        Column("val_examples", "INTEGER", "The examples that `val_loss` was taken on"),
        Column("data_version", "VARCHAR", "The data version of the run's `repair_examples`"),
        Column("lean_version", "VARCHAR", "The Lean versions of its corpora"),
        Column("settings", "VARCHAR", "Its recipe, with every default filled in, as JSON"),
    ),
    lineage={
        "checkpoint_id val_loss": (
            "repair_examples.incorrect_proof repair_examples.error repair_examples.state_at_error "
            "repair_examples.correct_proof repair_examples.explanation"
        ),
        "train_examples val_examples": "repair_examples.split",
    },
)

_EVALUATED_MODEL_COLUMNS = (
    TRAINING_RUN,
    Column("model", "VARCHAR", "The base model or litellm model, or `search`, which uses none"),
    Column("checkpoint_id", "VARCHAR", "The checkpoint that repaired or explained, if any"),
    Column(
        "protocol",
        "VARCHAR",
        "`single_shot`: one greedy reply; `from_explanation`: one reply, given the explanation of "
        "the checkpoint or else of the base model; `search`: the search of `fix`, with nothing "
        "trained; `search_with` and `search_without`: that search with and without `learned_part`",
    ),
    Column(
        "learned_part",
        "VARCHAR",
        "For `search_with` and `search_without`: `move_order`, `edit_rules`, `retriever`, "
        "`checkpoint` or `all`",
    ),
)
_GAIN_INTERVAL_COLUMNS = (
    Column("gain_low", "DOUBLE", "The lower end of its paired 95% interval"),
    Column("gain_high", "DOUBLE", "The upper end of that interval"),
)

EVALUATIONS = Table(
    "evaluations",
    "How many held-out examples each model repairs, by kind.",
    (
        *_EVALUATED_MODEL_COLUMNS,
        Column(
            "kind",
            "VARCHAR",
            "A kind of mutation, or `all` for their total; `real` for real breakages, "
            "`attempt`, or `all_real` for the total of those two",
        ),
        Column("attempted", "INTEGER", "The examples, which are the same for all models of a run"),
        Column("repaired", "INTEGER", "Those whose repair Lean accepts"),
        Column("pass_rate", "DOUBLE", "pass@1, from 0 to 1; null if none was attempted"),
        Column("ci_low", "DOUBLE", "The lower end of its 95% Wilson interval"),
        Column("ci_high", "DOUBLE", "The upper end"),
        Column("gain", "DOUBLE", "For `search_with`, `pass_rate` minus that of `search_without`"),
        *_GAIN_INTERVAL_COLUMNS,
    ),
    sort_key="checkpoint_id NULLS FIRST, kind",
    lineage={
        "checkpoint_id": "checkpoints.checkpoint_id",
        "kind": "repair_examples.kind",
        "attempted": "repair_examples.split failed_attempts.split",
        "repaired pass_rate ci_low ci_high": (
            "checkpoints.checkpoint_id repair_examples.incorrect_proof"
        ),
    },
)

ATTEMPTS = Table(
    "attempts",
    "Each reply that `evaluations` counts, with its verdict.",
    (
        *_EVALUATED_MODEL_COLUMNS,
        Column("example_id", "VARCHAR", "The example, in `repair_examples` or `failed_attempts`"),
        Column("kind", "VARCHAR", "The example's kind"),
        Column("reply", "VARCHAR", "What the model wrote; null if the prompt was too long"),
        Column("reply_tokens", "INTEGER", "Its length"),
        Column("proof", "VARCHAR", "The declaration parsed from the reply, if there is one"),
        Column("explanation", "VARCHAR", "The model's explanation, if it gave one"),
        Column("repaired", "BOOLEAN", "Whether Lean accepts `proof` under the strict verdict"),
        Column("reason", "VARCHAR", "The reason for the rejection"),
    ),
    sort_key="example_id, checkpoint_id",
    lineage={
        "checkpoint_id": "checkpoints.checkpoint_id",
        "example_id": "repair_examples.example_id failed_attempts.example_id",
        "kind": "repair_examples.kind",
        "reply reply_tokens proof explanation repaired reason": (
            "checkpoints.checkpoint_id repair_examples.incorrect_proof repair_examples.error"
        ),
    },
)

PROMOTIONS = Table(
    "promotions",
    "The comparison of each learned part with the default of `fix`.",
    (
        TRAINING_RUN,
        Column(
            "checkpoint_id",
            "VARCHAR",
            "The run's checkpoint, one that was added, the retriever's data version, or a hash of "
            "the edit rules or of the move weights",
        ),
        Column(
            "learned_part",
            "VARCHAR",
            "`checkpoint`, `retriever`, `edit_rules` or `move_order`; null from earlier releases",
        ),
        Column("rival_id", "VARCHAR", "The default at that time; null if there was none"),
        Column(
            "attempted",
            "INTEGER",
            "The real failures of the validation split that neither was trained on",
        ),
        Column("repaired", "INTEGER", "Those that the search repaired with the checkpoint"),
        Column(
            "rival_repaired", "INTEGER", "Those that it repaired with the default, or with no model"
        ),
        Column("promoted", "BOOLEAN", "Whether it became the default, which may be undone since"),
        Column(
            "gain",
            "DOUBLE",
            "The difference of the two pass rates. Null if there was no real failure, or if "
            "an earlier release compared single replies to mutants",
        ),
        *_GAIN_INTERVAL_COLUMNS,
    ),
    sort_key="checkpoint_id",
    lineage={
        "checkpoint_id": "checkpoints.checkpoint_id",
        "attempted": "repair_examples.split repair_examples.canonical_hash",
        "repaired rival_repaired promoted": (
            "checkpoints.checkpoint_id repair_examples.incorrect_proof repair_examples.error"
        ),
    },
)

EDIT_RULES = Table(
    "edit_rules",
    "An edit that repaired real failures of the train split, which the search can try on others.",
    (
        TRAINING_RUN,
        Column("kind", "VARCHAR", "`replace`, or for a lemma list `drop_item` or `add_item`"),
        Column(
            "old_text",
            "VARCHAR",
            "The tokens to replace, or the name of an item of the list; empty for any list",
        ),
        Column("new_text", "VARCHAR", "The replacement, or the item to add"),
        Column("support", "INTEGER", "The theorems whose repair made this edit"),
        Column("match_count", "INTEGER", "The theorems whose broken proof contained `old_text`"),
    ),
    sort_key="old_text, kind, new_text",
    lineage={
        "kind old_text new_text support match_count": (
            "repair_examples.incorrect_proof repair_examples.correct_proof"
        ),
    },
)

MOVE_WEIGHTS = Table(
    "move_weights",
    "A term of the linear model that corrects the hand-set cost of each attempt of the search.",
    (
        TRAINING_RUN,
        Column("feature", "VARCHAR", "A move or a tactic, alone or with a property of the failure"),
        Column("weight", "DOUBLE", "What it adds to the cost. A cheaper attempt is tried earlier"),
    ),
    sort_key="feature",
    lineage={"feature weight": "repair_examples.incorrect_proof failed_attempts.text"},
)

TABLES: tuple[Table, ...] = (
    CHECKPOINTS,
    EVALUATIONS,
    ATTEMPTS,
    PROMOTIONS,
    EDIT_RULES,
    MOVE_WEIGHTS,
)
