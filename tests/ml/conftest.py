import pytest

from proofloom.ml.recipe import Recipe
from proofloom.settings import Settings
from proofloom.settings.training import TrainingSettings


@pytest.fixture(scope="session")
def create_recipe():
    def build_recipe(profile="cpu", **training):
        return Recipe.from_settings(
            Settings(profile=profile, training=TrainingSettings(**training))
        )

    return build_recipe


@pytest.fixture(scope="session")
def create_example():
    def build_example(number, **overrides):
        proof = f"theorem lean_problem : {number} = {number} := by"
        return {
            "example_id": f"e{number}",
            "kind": "tactic",
            "incorrect_proof": f"{proof} intro",
            "correct_proof": f"{proof} rfl",
            "error": "no binders",
            "line": 1,
            "col": len(proof) + 1,
            "state_at_error": "",
            "explanation": "There is nothing to introduce.",
            "fix_suggestion": "Use rfl.",
        } | overrides

    return build_example
