"""Checks that this machine can train, before a training run's inputs are built."""

from proofloom.pipeline.planner import Plan


def check_training_environment(plan: Plan) -> None:
    """Raise if an unfinished step of `plan` needs a GPU or an engine that this machine lacks."""
    stage_names = {
        step.stage.name for step in plan.unfinished_steps if "torch" in step.stage.resources
    }
    if not (plan.training_run and stage_names):
        return
    from proofloom.ml.recipe import Recipe

    settings = plan.training_run.apply_settings(plan.catalog.home).settings
    recipe = Recipe.from_settings(settings)
    recipe.check_hardware()
    if "evaluations" in stage_names and settings.evaluation.engine == "vllm":
        from proofloom.ml.vllm_engine import check_vllm

        check_vllm(recipe)
