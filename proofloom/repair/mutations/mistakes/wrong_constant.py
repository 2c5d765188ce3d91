"""A miscalculated numeral or sign on the right-hand side of a `have`."""

import re
from collections.abc import Collection

from proofloom.repair.edits import Edit
from proofloom.repair.mutations.steps import Step
from proofloom.repair.proofs import StoredProof

_RELATION = re.compile(r" [=<>≤≥≡] ")
#: A positive operand that is not an exponent, a modulus, an argument or a part of a decimal.
_NUMERAL = re.compile(r"(?<=[=<>≤≥≡+*/-]) ?\(*-?([1-9][0-9]{0,17})(?![\w.])")


def list_edits(proof: StoredProof, step: Step, known_keywords: Collection[str]) -> list[Edit]:
    if not step.claim or not (relations := list(_RELATION.finditer(step.code, *step.claim))):
        return []
    edits = []
    for match in _NUMERAL.finditer(step.code, relations[-1].start(), step.claim.stop):
        value = int(match[1])
        # A weaker bound is still true, and the rest of the proof may not need the stronger one.
        offsets = [-1] if relations[-1][0] in (" < ", " ≤ ") else [1]
        offsets = [-1, 1] if relations[-1][0] in (" = ", " ≡ ") else offsets
        edits += [Edit(*match.span(1), str(value + offset)) for offset in offsets if value + offset]
        # A sign error.
        if step.code[: match.start(1)].endswith(("= -", "= (-")):
            edits.append(Edit(match.start(1) - 1, match.end(1), match[1]))
        elif step.code[: match.start(1)].endswith((" + ", " - ")):
            sign_offset = match.start(1) - 2
            sign = "-" if step.code[sign_offset] == "+" else "+"
            edits.append(Edit(sign_offset, match.end(1), f"{sign} {match[1]}"))
    return edits
