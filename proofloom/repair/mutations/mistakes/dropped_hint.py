"""A fact that is missing from the bracketed list of an automation tactic."""

import re
from collections.abc import Collection

from proofloom.lean_env.syntax import split_list
from proofloom.repair.edits import Edit
from proofloom.repair.mutations.steps import HYPOTHESIS_NAME, Step
from proofloom.repair.proofs import StoredProof

_HINTED_TACTIC = re.compile(
    r"(?P<head>n?linarith|norm_num|field_simp|simp|simp_all|simpa|grind)(?P<only> only)? *(?=\[)"
)
#: In a longer list of `linarith` or `nlinarith`, nearly every single hint is redundant.
MAX_ARITHMETIC_HINTS = 3


def list_edits(proof: StoredProof, step: Step, known_keywords: Collection[str]) -> list[Edit]:
    start, stop, head = step.tactic
    text = proof.text[start:stop]
    match = _HINTED_TACTIC.match(text)
    if not match or match["head"] != head or text != step.code[start:stop]:
        return []
    ranges, list_stop = split_list(text, match.end())
    hints = [text[item.start : item.stop] for item in ranges]
    indices = list(range(len(hints)))
    new_texts = []
    if head.endswith("linarith") and not match["only"]:
        # These tactics use every hypothesis, whether it is listed or not.
        indices = [index for index in indices if not HYPOTHESIS_NAME.fullmatch(hints[index])]
        if len(indices) > 1:
            new_texts.append(head)
        if len(indices) > MAX_ARITHMETIC_HINTS:
            indices = []
    for index in indices:
        if len(hints) == 1:
            new_texts.append(head + text[list_stop:])
        elif index:
            new_texts.append(text[: ranges[index - 1].stop] + text[ranges[index].stop :])
        else:
            new_texts.append(text[: ranges[0].start] + text[ranges[1].start :])
    return [Edit(start, stop, new_text) for new_text in new_texts]
