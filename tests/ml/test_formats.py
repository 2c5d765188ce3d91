import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from proofloom.ml.formats import ChatFormat
from proofloom.ml.problem import Problem, Repair

EDIT = ChatFormat("edit")
CHATS = [
    ChatFormat(name, explanations) for name in ("edit", "whole") for explanations in (False, True)
]
PROOF = """theorem lean_problem (a b : Nat) : a + b = b + a ∧ a * b = b * a := by
  constructor
  · rw [Nat.mul_comm]
  · rw [Nat.mul_comm]"""

pieces = st.sampled_from(
    ["rw", "simp", "h", "h'", "Nat.add", ".", " ", "  ", "\n", "\n\n", "[", "]", "-", "+", "- ",
     "`", "```", "\n```\n", "𝔽", "⟨", "\t", "\r", "Fix:", "Explanation:"]
)  # fmt: skip
texts = st.lists(pieces | st.text(max_size=2), min_size=1, max_size=30).map("".join)


@st.composite
def generate_repair_cases(draw):
    broken = draw(texts)
    correct = broken
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(correct)))
        end = draw(st.integers(start, min(start + 8, len(correct))))
        correct = correct[:start] + draw(pieces | st.just("")) + correct[end:]
    assume(broken.strip() and correct.strip() and broken.strip() != correct.strip())
    line, col = draw(st.integers(1, 5)), draw(st.integers(0, 20))
    return Problem(broken, draw(texts), line, col, draw(texts)), correct


@pytest.mark.parametrize("chat", CHATS, ids=str)
@given(generate_repair_cases())
def test_formatted_reply_round_trips_and_is_never_aborted(chat, case):
    problem, correct = case
    reply = chat.format_reply(problem, Repair(correct, "It is\nwrong.", "Repair it."))
    reasons = ("It is wrong.", "Repair it.") if chat.explanations else ()
    assert chat.parse_reply(problem, reply) == Repair(correct.strip(), *reasons)
    assert not any(chat.should_abort(problem, reply[:end]) for end in range(len(reply) + 1))
    assert problem.proof.strip() in chat.render_prompt(problem)[-1]["content"]


@pytest.mark.parametrize("chat", CHATS, ids=str)
@given(texts, st.sampled_from(["", "- ", "```diff\n- ", "Explanation: a\nFix: b\n- "]), texts)
def test_parsable_reply_has_no_aborted_prefix(chat, proof, opening, rest):
    problem, reply = Problem(proof, "error"), opening + rest
    try:
        chat.parse_reply(problem, reply)
    except ValueError:
        return
    assert not any(chat.should_abort(problem, reply[:end]) for end in range(len(reply) + 1))


def test_edit_at_error_position_has_no_context():
    correct = PROOF.replace("mul_comm", "add_comm", 1)
    assert (
        EDIT.format_reply(Problem(PROOF, "", 3, 8), Repair(correct))
        == "- Nat.mul_comm\n+ Nat.add_comm"
    )


def test_edit_applies_to_occurrence_nearest_to_error():
    lines = EDIT.parse_reply(Problem(PROOF, "", 4, 8), "- rw\n+ simp").proof.splitlines()
    assert lines[2:] == ["  · rw [Nat.mul_comm]", "  · simp [Nat.mul_comm]"]


def test_deletion_includes_preceding_word():
    broken = Problem(PROOF.replace("rw", "simp only", 1), "", 3, 4)
    assert (
        EDIT.format_reply(broken, Repair(PROOF.replace("rw", "simp", 1))) == "- simp only\n+ simp"
    )


@pytest.mark.parametrize(
    "reply",
    ["Explanation: Wrong.\nFix: Repair.", "**Explanation:**\nWrong.\n\n**Fix:** x", "Wrong.\n```"],
)
def test_explanation_is_extracted_from_reply_without_repair(reply):
    proposal = ChatFormat("whole", True).parse_proposal(Problem(PROOF, ""), reply)
    assert (proposal.repair, proposal.explanation) == (None, "Wrong.")


def test_multiple_edits_apply_in_order():
    correct = PROOF.replace("constructor", "split").replace("rw", "simp", 1)
    assert (
        EDIT.parse_reply(Problem(PROOF, "", 2, 2), "- constructor\n+ split\n- rw\n+ simp").proof
        == correct
    )


@pytest.mark.parametrize(
    "reply", ["", "Sure!", "- rw", "+ rw", "- omega\n+ rw", "- mul_comm\n+ add_comm", "-\n+ rw"]
)
def test_malformed_or_partial_token_edit_raises(reply):
    with pytest.raises(ValueError):
        EDIT.parse_reply(Problem(PROOF, ""), reply)


@pytest.mark.parametrize("prefix", ["The", "+", "- omega", "```lean\ntheorem"])
def test_invalid_edit_prefix_aborts_generation(prefix):
    assert EDIT.should_abort(Problem(PROOF, ""), prefix)


def test_whole_format_parses_last_code_block():
    reply = "It was\n```lean4\nbad\n```\nso try\n```lean4\ngood\n```\nDone."
    assert ChatFormat("whole").parse_reply(Problem(PROOF, ""), reply).proof == "good"


def test_missing_explanation_raises_if_format_requires_one():
    with pytest.raises(ValueError, match="no explanation"):
        ChatFormat("whole", True).format_reply(Problem(PROOF, ""), Repair("other"))


def test_crlf_and_lf_give_equal_problems():
    row = {"incorrect_proof": PROOF, "error": "e", "line": 3, "col": 4, "state_at_error": None}
    assert Problem.from_example(
        row | {"incorrect_proof": PROOF.replace("\n", "\r\n")}
    ) == Problem.from_example(row)
