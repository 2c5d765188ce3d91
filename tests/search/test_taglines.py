from types import SimpleNamespace

import pytest

from proofloom.home import Home
from proofloom.llm.client import open_llm
from proofloom.search.adapters import INFORMAL
from proofloom.search.taglines import NEEDS_CONTEXT_REPLY, generate_taglines, parse_sentences
from tests.search.library import materialize_assets, query_rows


def test_method_column_records_source_without_llm(indexed_home):
    counts = query_rows(
        indexed_home, "SELECT method, stage, count(*) FROM taglines GROUP BY ALL ORDER BY ALL"
    )
    assert counts == [("docstring", None, 4), ("signature", None, 7), ("statement", None, 2)]


@pytest.mark.parametrize(
    "reply", ["I'm sorry, but no.", "I can’t help.", "Sorry, that is unclear."]
)
def test_refusal_is_not_a_tagline(reply):
    with pytest.raises(ValueError, match="refusal"):
        parse_sentences(reply)


@pytest.mark.parametrize("reply", ["I is an ideal.", "A prime cannot be 1.", "Sorry is an axiom."])
def test_description_that_resembles_a_refusal_is_kept(reply):
    assert parse_sentences(reply) == reply


def test_prompt_stage_advances_until_llm_returns_tagline(writable_home, scripted_llm, monkeypatch):
    def generate_reply(prompt):
        subject = prompt.rpartition(":\n")[2]
        if "sleep" in subject:
            return ""
        has_context = (
            "mul_comm" in subject
            or ("gcd_comm" in subject and "-- The greatest common divisor." in prompt)
            or ("gcd(m" in subject and "the same divisors" in prompt)
            or ("a step" in subject and "The paper:\nDivisors" in prompt)
            or "best guess" in prompt
        )
        return "One. Two. Three. Four. Five." if has_context else f"{NEEDS_CONTEXT_REPLY}."

    monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"notation": ""}')
    monkeypatch.setenv("PROOFLOOM_LLM__RETRIES", "0")
    scripted_llm.reply = generate_reply
    materialize_assets(writable_home, "taglines")
    taglines = {
        id: rest
        for id, *rest in query_rows(
            writable_home, "SELECT id, stage, method, tagline FROM taglines"
        )
    }
    assert taglines["lib:Nat.mul_comm"] == [1, "llm:openai/scripted", "One. Two. Three. Four."]
    escalated_ids = ("lib:Nat.gcd_comm", "divisors@comm", "divisors@chain", "lib:Nat.add_comm")
    assert [taglines[id][0] for id in escalated_ids] == [2, 2, 3, 4]
    assert taglines["lib:IO.sleep"][:2] == [None, "docstring"]
    assert ("lib:IO.sleep",) in query_rows(writable_home, "SELECT item FROM rejects")


def test_real_llm_receives_each_prompt_stage(home, real_llm):
    llm, sent_prompts, rejects = open_llm(Home.open(), "taglines"), [], {}
    # The model repeats itself on the two longest prompts, so any limit truncates those replies.
    token_limits = [96, 96, 4, 4]

    def complete_prompts(prompts, parse, max_tokens):
        """Send one prompt to the model, which rarely requests context, and escalate the rest."""
        sent_prompts.append(prompts[0])
        return [
            *llm.complete_prompts(prompts[:1], parse, max_tokens=token_limits.pop(0)),
            *[NEEDS_CONTEXT_REPLY] * len(prompts[1:]),
        ]

    row = {"kind": "lemma", "note": None, "body": "The sum of two even numbers is even."}
    context = {"proof": "Take out the factor two.", "abstract": "On even numbers."}
    subjects = [INFORMAL.build_subject(row | context | {"id": name}) for name in "abcd"]
    model = SimpleNamespace(complete_prompts=complete_prompts, model=llm.model)
    taglines = list(generate_taglines(model, subjects, rejects.__setitem__))
    # A truncated reply must be rejected.
    assert [(t.method, t.stage) for t in taglines] == [
        ("statement", None) if name in rejects else (f"llm:{llm.model}", stage)
        for stage, name in enumerate("abcd", 1)
    ]
    assert len(rejects) < len(taglines)
    assert all("cut off" in reason for reason in rejects.values())
    assert all("even" in tagline.tagline for tagline in taglines)
    assert len(set(sent_prompts)) == 4
