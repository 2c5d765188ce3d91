import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from proofloom.ml import decoding
from proofloom.ml.attention import PACKABLE_MODEL_TYPES
from proofloom.ml.generation import TransformersEngine
from proofloom.ml.models import load_model, load_tokenizer
from proofloom.ml.prompt_lookup import propose_draft_tokens
from proofloom.ml.replies import StopRule
from proofloom.ml.self_test import TokenIdDecoder
from tests.support.tiny_models import create_tiny_model

DECODER = TokenIdDecoder()


def generate_unbatched(model, prompt, token_count):
    [output] = model.generate(torch.tensor([prompt]), max_new_tokens=token_count, do_sample=False)
    return output[len(prompt) :].tolist()


def test_batched_replies_of_real_model_equal_unbatched_replies(create_recipe):
    tokenizer = load_tokenizer(create_recipe().base_model)
    # In bfloat16, the batch shape can change the argmax of nearly equal logits.
    model = load_model(create_recipe().base_model, "cpu").float()
    texts = [
        "a b c d e f g h i j",
        "one, two, three, four, five, six",
        "We all know that the capital city of France is",
    ]
    prompts = dict(enumerate(map(tokenizer.encode, texts)))
    expected = [
        tokenizer.decode(generate_unbatched(model, prompt, 4 if key else 1))
        for key, prompt in prompts.items()
    ]
    stop_rule = StopRule(tokenizer, {tokenizer.eos_token_id}, 4, lambda key, text: key == 0)
    replies = dict(TransformersEngine(model).generate(prompts, stop_rule))
    assert [replies[key].finish_reason for key in prompts] == ["hopeless", "cut off", "cut off"]
    assert [replies[key].text for key in prompts] == expected


def test_draft_continues_earlier_occurrence_of_suffix():
    assert propose_draft_tokens([1, 2, 3, 4, 5, 6, 7, 9, 1, 2, 3]) == [4, 5, 6]
    assert propose_draft_tokens([1, 2, 3, 4, 5]) == propose_draft_tokens([1]) == []


@pytest.mark.parametrize("model_type", [*PACKABLE_MODEL_TYPES, "gemma2", "lfm2"])
def test_drafts_reduce_forward_passes_without_changing_replies(model_type):
    model, passes = create_tiny_model(model_type), []
    prompts = {key: torch.randint(4, [60 + key]).tolist() for key in range(7)}
    expected = {
        key: DECODER.decode(generate_unbatched(model, prompt, min(10 * key + 1, 60)))
        for key, prompt in prompts.items()
    }
    stop_rule = StopRule(DECODER, (), 60, lambda key, text: len(text) > 20 * key)
    with model.register_forward_hook(lambda *_: passes.append(1)):
        replies = dict(TransformersEngine(model).generate(prompts, stop_rule))
    assert {key: reply.text for key, reply in replies.items()} == expected
    assert (len(passes) < 60) == (model_type in PACKABLE_MODEL_TYPES)


@pytest.mark.parametrize(("cache_tokens", "pass_tokens"), [(1, 2048), (150, 16), (400, 2048)])
def test_small_cache_does_not_change_replies(monkeypatch, cache_tokens, pass_tokens):
    monkeypatch.setattr(decoding, "CPU_CACHE_TOKENS", cache_tokens)
    monkeypatch.setitem(decoding.PASS_TOKENS, "cpu", pass_tokens)
    model = create_tiny_model("qwen3").double()
    prompts = {key: torch.randint(4, [1 + 5 * key]).tolist() for key in range(9)}
    expected = {key: DECODER.decode(generate_unbatched(model, p, 30)) for key, p in prompts.items()}
    stop_rule = StopRule(DECODER, (), 30, lambda key, text: False)
    replies = dict(TransformersEngine(model).generate(prompts, stop_rule))
    assert {key: reply.text for key, reply in replies.items()} == expected


@pytest.mark.parametrize("model_type", ["qwen3", "lfm2"])
def test_empty_prompts_or_expired_deadline_yield_no_replies(model_type):
    engine = TransformersEngine(create_tiny_model(model_type))
    stop_rule, checks = StopRule(DECODER, (), 30, lambda key, text: False), iter([True, True])
    assert list(engine.generate({}, stop_rule)) == []
    assert list(engine.generate({0: [1, 2]}, stop_rule, lambda: next(checks, False))) == []


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12), st.integers(1, 12))
def test_stop_rule_ends_reply_at_first_stop_condition(token_ids, max_tokens):
    stop_rule = StopRule(DECODER, {0}, max_tokens, lambda key, text: "9" in text)
    reasons = {0: "finished", 9: "hopeless"}
    ends = [
        (count, reasons.get(token_id, "cut off"))
        for count, token_id in enumerate(token_ids, 1)
        if token_id in reasons or count == max_tokens
    ]
    reply = stop_rule.find_end(0, token_ids)
    assert (reply and (reply.token_count, reply.finish_reason)) == next(iter(ends), None)
