"""Export verified repairs as training examples, in the layout that `add examples` reads."""

import json
from collections.abc import Iterable
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.fix.anonymization import build_failed_proof, create_anonymizer
from proofloom.fix.records import Finding, Outcome
from proofloom.lean_env.records import Proof
from proofloom.repair.annotation_templates import build_explanation, build_fix_suggestion
from proofloom.repair.plausibility import find_unrelated_substitution

EXAMPLES_PATH = Path("train", "real_train.jsonl")


def export_examples(findings: Iterable[Finding], directory: Path) -> int:
    """Append the new unconditional theorem repairs to `directory`, and return their count."""
    lines = dict.fromkeys(
        json.dumps(
            _build_example(finding.file, finding.original, finding.proof), ensure_ascii=False
        ).encode()
        for finding in findings
        if finding.status is Outcome.REPAIRED
        and finding.proof
        and finding.original
        and finding.original.kind == "theorem"
        and not find_unrelated_substitution(finding.original.text, finding.proof)
    )
    try:
        (directory / EXAMPLES_PATH).parent.mkdir(parents=True, exist_ok=True)
        with (directory / EXAMPLES_PATH).open("a+b") as file:
            file.seek(0)
            existing_data = file.read()
            existing_lines = set(existing_data.splitlines())
            new_lines = [line + b"\n" for line in lines if line not in existing_lines]
            file.write(b"\n" * (existing_data[-1:] not in (b"", b"\n")) + b"".join(new_lines))
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write examples to {directory}: {error.strerror}"
        ) from error
    return len(new_lines)


def _build_example(path: str, broken: Proof, repair: str) -> dict[str, object]:
    failure = build_failed_proof(create_anonymizer(broken, repair), broken.text, broken.errors[0])
    return {
        "path": Path(path).name,
        "correct_proof": failure.correct,
        **failure.get_problem_columns(),
        "explanation": build_explanation(failure),
        "fix_suggestion": build_fix_suggestion(failure),
    }
