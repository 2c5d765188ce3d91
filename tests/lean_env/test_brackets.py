from hypothesis import given
from hypothesis import strategies as st

from proofloom.lean_env.brackets import (
    BRACKET_PAIRS,
    compute_depth_change,
    find_matching_bracket,
    iter_depths,
)

PAIRS = st.sampled_from(list(BRACKET_PAIRS.items()))
BALANCED_TEXTS = st.recursive(
    st.sampled_from(["", "a", ", ", "𝔸"]),
    lambda inner: st.builds(lambda pair, a, b: a.join(pair) + b, PAIRS, inner, inner),
    max_leaves=8,
)


@given(BALANCED_TEXTS, PAIRS, BALANCED_TEXTS, BALANCED_TEXTS)
def test_brackets_around_balanced_text_match_each_other(prefix, pair, content, suffix):
    code = prefix + content.join(pair) + suffix
    start, stop = len(prefix), len(prefix) + len(content) + 1
    assert find_matching_bracket(code, start) == stop
    assert find_matching_bracket(code, stop) == start
    assert (compute_depth_change(code[:stop]), compute_depth_change(code)) == (1, 0)


def test_unmatched_brackets_give_an_offset_outside_the_text():
    assert [find_matching_bracket(")a(", offset) for offset in range(3)] == [-1, 1, 3]
    assert list(iter_depths(")a⦃[")) == [-1, -1, 0, 1]
