"""No interface accepts `sorry` or an axiom in any form of declaration."""

import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from proofloom.fix import fix
from tests.support.cli import run_cli_json
from tests.support.declaration_forms import (
    AXIOM,
    FORMS,
    INVALID_PROOFS,
    SCOPES,
    VALID_PROOF,
    render_declaration,
    render_form,
)

CHOICES = st.tuples(st.sampled_from(INVALID_PROOFS), st.sampled_from(list(SCOPES)))
#: A stored tactic names the axiom only when it runs, so the axiom's own declaration is refused.
UNEVALUATED_AXIOM = ("default tactic", "assumed")


def render_file(choices):
    """Return a file with each form in its own namespace, and the form at each line."""
    text, forms_by_line = AXIOM * any(proof == "assumed" for proof, _ in choices.values()), {}
    for index, (form, (proof, scope)) in enumerate(choices.items()):
        block = (
            f"namespace Form{index}\n{render_declaration(form, proof, scope)}\nend Form{index}\n"
        )
        first_line = text.count("\n") + 1
        forms_by_line |= dict.fromkeys(range(first_line, first_line + block.count("\n")), form)
        text += block
    return text, forms_by_line


def run_verify(directory, original, candidate, exit_code):
    paths = directory / "Original.lean", directory / "Candidate.lean"
    for path, text in zip(paths, (original, candidate), strict=True):
        path.write_text(text)
    return run_cli_json("verify", *paths, expected_exit_code=exit_code)


def test_valid_proof_is_accepted_in_every_form(call_tool):
    text, _ = render_file(dict.fromkeys(FORMS, (VALID_PROOF, "none")))
    reply = call_tool("check_proof", text)
    assert (reply["ok"], reply.get("faults", [])) == (True, [])


# Hypothesis starts with the first choice for every form, which is a plain `sorry`.
@settings(max_examples=2, phases=[Phase.generate])
@given(st.tuples(*[CHOICES] * len(FORMS)))
def test_invalid_proof_is_refused_in_every_form(call_tool, tmp_path_factory, drawn):
    choices = dict(zip(FORMS, drawn, strict=True))
    text, forms_by_line = render_file(choices)
    expected = {form for form in FORMS if (form, choices[form][0]) != UNEVALUATED_AXIOM}

    reply = call_tool("check_proof", text)
    assert reply["ok"] is False
    assert {fault["status"] for fault in reply["faults"]} == {"refused"}
    assert {forms_by_line.get(fault["line"]) for fault in reply["faults"]} - {None} == expected

    probe = "theorem probe : True := trivial\n"
    rows = run_verify(tmp_path_factory.mktemp("verify"), probe, text + probe, exit_code=1)
    names = " ".join(row["name"] for row in rows if row["status"] == "refused")
    refused = {list(FORMS)[int(index)] for index in re.findall(r"Form(\d+)\.", names)}
    refused |= {forms_by_line[int(line)] for line in re.findall(r"at line (\d+)", names)}
    assert refused == expected


@pytest.mark.operations
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=2, phases=[Phase.generate])
@given(data=st.data())
def test_single_form_is_refused_by_every_interface(call_tool, tmp_path_factory, form, data):
    # Hypothesis draws the same indexes for each form, so the choices are rotated by form.
    offset = list(FORMS).index(form)
    proof = INVALID_PROOFS[(offset + data.draw(st.integers(0, 4))) % len(INVALID_PROOFS)]
    scope = list(SCOPES)[(offset // len(SCOPES) + data.draw(st.integers(0, 4))) % len(SCOPES)]
    text, directory = render_form(form, proof, scope), tmp_path_factory.mktemp("form")
    original = render_form(form, "sorry", scope) + "theorem probe : True := trivial\n"

    assert call_tool("check_proof", text)["ok"] is False
    assert call_tool("repair_proof", text)["ok"] is False
    run_verify(directory, original, text + "theorem probe : True := trivial\n", exit_code=1)
    report = fix(directory / "Candidate.lean")
    assert (report.unproved or not report.ok) and not report.changes


@pytest.mark.operations
def test_verify_accepts_filled_proof_hole_in_every_form(tmp_path):
    original, _ = render_file(dict.fromkeys(FORMS, ("sorry", "none")))
    candidate, _ = render_file(dict.fromkeys(FORMS, (VALID_PROOF, "none")))
    rows = run_verify(tmp_path, original, candidate, exit_code=0)
    assert len(rows) >= len(FORMS) - 1
    assert all(row["value"] is None for row in rows)
