"""Test `VllmEngine` against a mock of vLLM, which needs a GPU."""

import os
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.ml.replies import Reply, StopRule
from proofloom.ml.self_test import TokenIdDecoder
from proofloom.ml.vllm_engine import VllmEngine, check_vllm


def test_vllm_without_a_gpu_recipe_or_the_package_names_the_cause(create_recipe, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(InvalidInputError, match="they are 'cpu' and 16"):
        check_vllm(create_recipe())
    with pytest.raises(EnvironmentSetupError, match="needs the package vllm"):
        check_vllm(create_recipe("gpu"))


def test_vllm_gets_greedy_requests_and_its_replies_follow_the_stop_rule(
    create_recipe, monkeypatch, tmp_path
):
    vllm = Mock(__spec__=ModuleSpec("vllm", None), SamplingParams=dict)
    monkeypatch.setitem(sys.modules, "vllm", vllm)
    monkeypatch.setitem(sys.modules, "vllm.lora.request", Mock(LoRARequest=lambda *row: row))
    monkeypatch.setattr(os, "environ", {})
    generate = vllm.LLM.return_value.generate
    generate.return_value = [
        SimpleNamespace(outputs=[SimpleNamespace(token_ids=token_ids)])
        for token_ids in ([1, 0], [1, 9, 2], [1, 2, 3])
    ]
    engine = VllmEngine("model", create_recipe("gpu", lora_rank=24))
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1"
    assert vllm.LLM.call_args.kwargs["max_lora_rank"] == 32
    engine.load_adapter(tmp_path)
    stop_rule = StopRule(TokenIdDecoder(), {0}, 3, lambda key, text: "9" in text)
    assert list(engine.generate({7: [5], 3: [6], 4: [8]}, stop_rule, lambda: True)) == [
        (7, Reply("1 0", 2, "finished")),
        (3, Reply("1 9", 2, "hopeless")),
        (4, Reply("1 2 3", 3, "cut off")),
    ]
    assert generate.call_args.args[1]["temperature"] == 0
    assert generate.call_args.kwargs["lora_request"] == (str(tmp_path), 1, str(tmp_path))
