from hypothesis import given
from hypothesis import strategies as st

from proofloom.lean_env.leading_commands import strip_header
from proofloom.repair.preamble import split_reply

SCOPE_COMMANDS = ["open Nat", "open scoped Real\n  Topology", "set_option maxHeartbeats 0"]
COMMANDS = ["import Mathlib", "public import Std.Data", *SCOPE_COMMANDS]
SEPARATORS = ["\n", "\n\n", "\n-- open in theorem\n", "\n/- a /- nested -/\nimport B -/\n"]
DECLARATIONS = [
    "theorem lean_problem : True := by\n  open Nat in trivial",
    "  lemma lean_problem : True := trivial",
    "/-- Text.\nimport A -/\n@[simp] theorem lean_problem : True := trivial",
    "open Nat in\ntheorem lean_problem : True := trivial",
    "set_option maxRecDepth 99 in theorem lean_problem : True := trivial",
]


@given(
    st.lists(st.tuples(st.sampled_from(SEPARATORS), st.sampled_from(COMMANDS)), min_size=1),
    st.sampled_from(DECLARATIONS),
)
def test_preamble_is_separated_from_declaration(commands, declaration):
    header = "".join(separator + command for separator, command in commands) + "\n\n"
    assert strip_header(header + declaration) == (declaration, header.count("\n"))
    scope_commands, remainder = split_reply((header + declaration).replace("\n", "\r\n"))
    assert scope_commands == [command for _, command in commands if command in SCOPE_COMMANDS]
    assert remainder.strip() == declaration.strip()


@given(st.lists(st.sampled_from(["open", "import", "end", "in", " ", "\n", "/-", "-/", '"', "é"])))
def test_stripping_header_returns_suffix_of_any_text(tokens):
    text = "".join(tokens)
    remainder, line_count = strip_header(text)
    assert text.endswith(remainder)
    assert text.removesuffix(remainder).count("\n") == line_count
    assert split_reply(text)[1] in text
