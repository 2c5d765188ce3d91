"""The body of the stage `checkpoints`."""

import json
from statistics import mode

from proofloom.core.errors import ProofloomError
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.markdown import Markdown
from proofloom.core.storage import Storage
from proofloom.corpora.manifest import read_manifest
from proofloom.ml.base_model import download_base_model, pin_base_model, record_base_model
from proofloom.ml.checkpoints import TRAINED_ON_FILE
from proofloom.ml.job import TrainingResult
from proofloom.ml.job_runner import open_job, run_job
from proofloom.ml.lemmas.scopes import ScopeLoader
from proofloom.ml.model_card import CheckpointMetadata, render_loss_markdown, write_model_card
from proofloom.ml.recipe import Recipe
from proofloom.ml.retriever_promotion import get_retriever_version, is_retriever_enabled
from proofloom.ml.sampling import STATEMENT_HASH_COLUMNS, sample_examples, select_training_examples
from proofloom.pipeline.stage_context import StageContext
from proofloom.pipeline.stages.bodies.model_evaluation import report_warning
from proofloom.warehouse.corpus_registry import find_revision
from proofloom.warehouse.materialization_records import read_record
from proofloom.warehouse.training_runs import get_training_run


def build_checkpoints(context: StageContext, stage_fingerprint: object) -> None:
    """Train and publish the adapter of the training run `context.partition`.

    An unfinished job is resumed only if `stage_fingerprint` and the versions of the data and the
    retriever are unchanged.
    """
    recipe, storage = Recipe.from_settings(context.settings), context.home.storage
    if not list(sample_examples(context.inputs, recipe, "train", 1)):
        raise ProofloomError(
            "There is nothing to train on: the train split has no example of training.kinds "
            f"({', '.join(recipe.kinds)}). Add more modules or kinds, or lower "
            "repair.val_share and repair.test_share."
        )
    record = read_record(storage, "repair_examples", context.partition)
    data_version = record.version if record else ""
    revisions = get_training_run(storage, context.partition).revisions
    base_commit = pin_base_model(storage, recipe.base_model)
    base_directory = download_base_model(recipe.base_model, base_commit)
    counts = {"train": recipe.max_steps * recipe.batch_size, "val": recipe.val_examples}
    # The stage's fingerprint omits the retriever, so that a promotion retrains no finished run.
    uses_retriever = recipe.lemmas > 0 and is_retriever_enabled(context.home)
    retriever_version = get_retriever_version(storage) if uses_retriever else None
    scope_loader = ScopeLoader(context.home, uses_retriever, revisions)
    splits = {
        split: select_training_examples(context.inputs, recipe, scope_loader, split, count)
        for split, count in counts.items()
    }
    versions = (data_version, retriever_version) if uses_retriever else (data_version,)
    input_digest = digest_values(stage_fingerprint, *versions)
    with open_job(storage, context.partition, input_digest) as job:
        job.write_inputs(recipe.model_copy(update={"base_model": base_directory}), **splits)
        result = run_job(job, context.launch_process)
        adapter = job.adapter_directory
        record_base_model(adapter, recipe.base_model, base_commit)
        hashes = {e[name] for e in job.iter_examples("train") for name in STATEMENT_HASH_COLUMNS}
        (adapter / TRAINED_ON_FILE).write_text(json.dumps(sorted(filter(None, hashes))))
        metadata = CheckpointMetadata(
            checkpoint_id=digest_file(adapter / "adapter_model.safetensors"),
            data_version=data_version,
            revisions=list(revisions),
            lean_version=_format_lean_versions(storage, revisions),
            recipe=recipe,
            base_commit=base_commit,
            retriever_version=retriever_version,
        )
        write_model_card(adapter, metadata, result)
        path = storage.get_url(context.publish_artefact("checkpoints", adapter))
    _write_outputs(context, metadata, result, path)
    if result.train_examples < min(counts["train"], len(result.rejects)):
        warning = (
            f"Only {result.train_examples} training examples were usable. `rejects` lists the "
            f"{len(result.rejects)} that were not, most often because "
            f"{mode(reason for _, reason in result.rejects)}."
        )
        report_warning(context, "checkpoints", warning)


def _format_lean_versions(storage: Storage, revision_keys: tuple[str, ...]) -> str | None:
    # Imported examples have no shards, and do not record a Lean version.
    keys = [key for key in revision_keys if find_revision(storage, key).shards]
    return ", ".join(sorted({read_manifest(storage, key).toolchain for key in keys})) or None


def _write_outputs(
    context: StageContext, metadata: CheckpointMetadata, result: TrainingResult, path: str
) -> None:
    for example_id, reason in result.rejects:
        context.reject(example_id, f"not trained on: {reason}")
    metrics = result.model_dump(include={"val_loss", "steps", "train_examples", "val_examples"})
    context.outputs["checkpoints"].add_row(
        metadata.model_dump(include={"checkpoint_id", "data_version", "lean_version"})
        | metadata.recipe.model_dump(include={"base_model", "format", "explanations"})
        | metrics
        | {"path": path, "settings": metadata.recipe.model_dump_json()}
    )
    context.add_metadata(
        "checkpoints",
        **{name: value for name, value in metrics.items() if value is not None},
        loss=Markdown(render_loss_markdown(result)),
        tokens_per_second=round(result.tokens_per_second),
        resumed_from_step=result.resumed_from,
    )
