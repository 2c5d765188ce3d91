"""Base model pinning, against a loopback hub on which the publisher replaces the weights."""

import pytest
import torch
from safetensors.torch import load_file

from proofloom.ml.base_model import download_base_model, pin_base_model
from proofloom.ml.checkpoint_import import add_checkpoint
from proofloom.ml.models import load_model, load_tokenizer
from tests.support.hub import write_chat_model

MODEL = "owner/chat"


def assert_has_weights(model, directory):
    actual = model.get_output_embeddings().weight
    expected = load_file(directory / "model.safetensors")["lm_head.weight"]
    assert torch.equal(actual, expected.to(actual.dtype))


def test_base_model_without_safetensors_loads(hub, tmp_path):
    original = write_chat_model(tmp_path / "original", 0)
    converted = write_chat_model(tmp_path / "converted", 0)
    torch.save(load_file(converted / "model.safetensors"), converted / "pytorch_model.bin")
    (converted / "model.safetensors").unlink()
    directory = download_base_model(MODEL, hub.publish_commit(MODEL, converted))
    assert_has_weights(model := load_model(directory, "cpu"), original)
    assert not model.use_kernels


@pytest.mark.parametrize("max_shard_size", ["1GB", "20KB"])
def test_model_that_was_downloaded_by_name_loads_offline(
    hub, home, tmp_path, monkeypatch, max_shard_size
):
    original = write_chat_model(tmp_path / "original", 0)
    published = write_chat_model(tmp_path / "published", 0)
    (published / "model.safetensors").unlink()
    load_model(str(original), "cpu").save_pretrained(published, max_shard_size=max_shard_size)
    (published / "trainer_state.json").write_text("{}")
    commit = hub.publish_commit(MODEL, published)
    load_tokenizer(MODEL)
    load_model(MODEL, "cpu")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert pin_base_model(home.storage, MODEL) == commit
    assert_has_weights(load_model(download_base_model(MODEL, commit), "cpu"), original)


def test_added_hub_checkpoint_downloads_weights_on_load_at_pinned_commit(hub, home, tmp_path):
    weights = write_chat_model(tmp_path / "first", 0)
    (weights / "trained_on.json").write_text('["abc"]')
    commit = hub.publish_commit(MODEL, weights)
    checkpoint = add_checkpoint(home.storage, "added", MODEL)
    assert checkpoint.hub == (MODEL, commit)
    assert checkpoint.read_statement_hashes(home.storage) == ["abc"]
    assert not list((tmp_path / "first_machine").rglob("*.safetensors"))
    hub.publish_commit(MODEL, write_chat_model(tmp_path / "second", 1))
    assert_has_weights(checkpoint.load_repairer(home.storage)._engine._model, weights)
