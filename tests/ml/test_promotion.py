import json

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.ml.checkpoint_import import add_checkpoint
from proofloom.ml.checkpoints import find_checkpoint, get_default_checkpoint
from proofloom.ml.gains import PairedOutcome
from proofloom.ml.promotion import (
    promote_if_better,
    revert_default_checkpoint,
    set_default_checkpoint,
)

STATEMENTS = "abcde"


def invoke_cli(*arguments, expected_exit_code=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"])
    assert result.exit_code == expected_exit_code, result.output
    return (
        result.stderr
        if expected_exit_code
        else [json.loads(line) for line in result.stdout.splitlines()]
    )


@pytest.fixture
def create_adapter(tmp_path):
    def write_adapter(name, **files):
        directory = tmp_path / name
        directory.mkdir()
        (directory / "adapter_model.safetensors").write_text(name)
        for stem, value in ({"adapter_config": {"base_model_name_or_path": "a/b"}} | files).items():
            (directory / f"{stem}.json").write_text(json.dumps(value))
        return directory

    return write_adapter


@pytest.fixture
def register_checkpoint(home, create_adapter):
    """A factory for a checkpoint whose name lists the statements that it repairs."""
    return lambda name, trained_on="": add_checkpoint(
        home.storage, name, str(create_adapter(name, trained_on=[*trained_on]))
    )


def evaluate_by_name(checkpoint, rival, excluded_hashes):
    """The search alone repairs the statement `d`."""
    return [
        PairedOutcome(key, key in f"{checkpoint.name}d", key in f"{rival.name if rival else ''}d")
        for key in STATEMENTS
        if key not in excluded_hashes
    ]


def test_checkpoint_is_promoted_only_if_it_repairs_more(home, register_checkpoint):
    outcomes = [
        promote_if_better(home.storage, register_checkpoint(n), evaluate_by_name).promoted
        for n in ("x", "d", "a", "b", "bc")
    ]
    assert outcomes == [False, False, True, False, True]
    assert get_default_checkpoint(home.storage).name == "bc"


def test_training_statements_of_both_checkpoints_are_excluded(home, register_checkpoint):
    set_default_checkpoint(home.storage, register_checkpoint("ab", trained_on="ab"))
    result = promote_if_better(
        home.storage, register_checkpoint("ce", trained_on="c"), evaluate_by_name
    )
    assert (result.attempted, result.repaired, result.rival_repaired) == (2, 2, 1)
    assert result.gain_low < 0 < result.gain == 0.5 < result.gain_high


def test_reverted_promotion_is_not_repeated(home, register_checkpoint):
    first, second = register_checkpoint("a"), register_checkpoint("ab")
    for checkpoint in (first, second):
        promote_if_better(home.storage, checkpoint, evaluate_by_name)
    revert_default_checkpoint(home.storage)
    promote_if_better(home.storage, second, evaluate_by_name)
    assert get_default_checkpoint(home.storage) == first


def test_stored_comparison_on_mutants_opens_and_is_not_repeated(home, register_checkpoint):
    checkpoint = register_checkpoint("a")
    counts = {"attempted": 9, "repaired": 2, "rival_repaired": 0}
    stored = {"checkpoint_id": checkpoint.checkpoint_id, "rival_id": None, "promoted": True}
    state = {
        "defaults": [checkpoint.model_dump()],
        "contests": {checkpoint.checkpoint_id: stored | counts},
    }
    home.storage.write_json("default_checkpoint", state)
    result = promote_if_better(home.storage, checkpoint, pytest.fail)
    assert (result.attempted, result.promoted, result.gain) == (9, True, None)
    assert get_default_checkpoint(home.storage) == checkpoint


def test_concurrent_default_change_repeats_comparison(home, register_checkpoint):
    best = register_checkpoint("abc")

    def change_default_and_evaluate(checkpoint, rival, excluded_hashes):
        set_default_checkpoint(home.storage, best)
        return evaluate_by_name(checkpoint, rival, excluded_hashes)

    result = promote_if_better(home.storage, register_checkpoint("a"), change_default_and_evaluate)
    assert (result.rival_id, result.promoted) == (best.checkpoint_id, False)


def test_cli_sets_lists_and_reverts_default(home, create_adapter):
    [mine] = invoke_cli("add", "checkpoint", "mine", create_adapter("mine"), "--explanations")
    assert (mine["model"], mine["format"], mine["explanations"]) == ("a/b", "whole", True)
    assert invoke_cli("checkpoint", "use", mine["checkpoint_id"][:4])[0]["name"] == "mine"
    assert invoke_cli("checkpoint", "use", "none")[0]["name"] is None
    assert invoke_cli("checkpoint", "undo")[0]["name"] == "mine"
    assert [(row["name"], row["default"]) for row in invoke_cli("checkpoint", "list")] == [
        ("mine", True)
    ]
    invoke_cli("checkpoint", "undo")
    assert "nothing to undo" in invoke_cli("checkpoint", "undo", expected_exit_code=1)
    assert "No checkpoint matches" in invoke_cli("checkpoint", "use", "other", expected_exit_code=2)


def test_name_resolves_to_latest_added_checkpoint(home, create_adapter):
    set_default_checkpoint(
        home.storage, add_checkpoint(home.storage, "mine", str(create_adapter("old")))
    )
    recipe = {"format": "edit", "lemmas": 2}
    add_checkpoint(home.storage, "mine", str(create_adapter("new", proofloom={"recipe": recipe})))
    assert find_checkpoint(home.storage, "mine").model_dump(include=set(recipe)) == recipe
    assert get_default_checkpoint(home.storage).format == "whole"


def test_invalid_model_or_prompt_exits_with_code_2(home, create_adapter, tmp_path):
    def get_error_output(*arguments):
        return invoke_cli("add", "checkpoint", "x", *arguments, expected_exit_code=2)

    assert "neither a model directory" in get_error_output(tmp_path / "missing")
    assert "so it is not a model" in get_error_output(tmp_path)
    assert "--base-model" in get_error_output(create_adapter("nameless", adapter_config={"r": 1}))
    for files, message in (
        ({"adapter_config": [1]}, "adapter_config.json is invalid"),
        ({"adapter_config": {"base_model_name_or_path": "/missing"}}, "neither a directory"),
        ({"proofloom": {"recipe": {"format": "other"}}}, "recipe: format: Input should be"),
        ({"trained_on": {"a": 1}}, "trained_on.json is invalid"),
    ):
        assert message in get_error_output(create_adapter(message, **files))
    directory, prompt = create_adapter("good"), tmp_path / "user.jinja"
    for text, message in (("{{ proof }}", "undefined"), ("Fix it.", "does not show the proof")):
        prompt.write_text(text)
        assert message in get_error_output(directory, "--user", prompt)
    (directory / "adapter_model.safetensors").rename(directory / "adapter_model.bin")
    assert "no .safetensors" in get_error_output(directory)
    assert invoke_cli("checkpoint", "list") == []
