"""Prompt-lookup drafts for speculative decoding. A repair mostly copies its prompt."""

from collections.abc import Sequence

#: The suffix lengths to match, which are also the draft lengths.
SUFFIX_LENGTHS = (24, 12, 6, 3)


def propose_draft_tokens(tokens: Sequence[int]) -> list[int]:
    """Return the tokens after the first earlier occurrence of the longest matching suffix.

    The draft has at most as many tokens as that suffix of `tokens`.
    """
    text = "".join(map(chr, tokens))
    for length in SUFFIX_LENGTHS:
        if (start := text.find(text[-length:], 0, -1)) >= 0:
            return list(tokens[start + length : start + 2 * length])
    return []
