"""Check that an attempt which is a whole file has the statement of its row.

An equal text is not enough: a definition, an instance or a `variable` can change its meaning.
"""

from collections.abc import Iterable, Iterator

from proofloom.core.errors import LeanRequestError
from proofloom.corpora.dataset_files import RejectedRow
from proofloom.corpora.layouts import DatasetEntry
from proofloom.corpora.row_checks import apply_lean_check
from proofloom.corpora.row_text import discard_last_proof, prepend_header, remove_placeholder_proof
from proofloom.lean_env.leading_commands import strip_header
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.source import SourceText
from proofloom.lean_env.syntax import mask_comments

#: The worker gives this reason only after it has found that the statements are equal.
_SORRY_REASON = "it depends on `sorry`"


def find_statement_refusal(
    pool: LeanPool, module: Module, statement: str, source: bytes, *, is_stubbed: bool = False
) -> str | None:
    """Return the reason why `source` does not prove `statement`, or None if it does.

    With `is_stubbed`, the last proof of `source` is `sorry`, and must be that of `statement`.
    """
    original = _build_original(statement, source.decode()).encode(errors="surrogatepass")
    # This applies the syntax policy, because `verify_candidate` trusts the original.
    theorem_names = [proof.name for proof in pool.proofs(module, source=original)]
    candidate = SourceText(source, module.path)
    for name, verdict in pool.verify_candidate(module, candidate, source=original):
        if is_stubbed and verdict.diagnostic:
            return f"line {verdict.diagnostic.line}, outside its last proof: {verdict.cause}"
        if is_stubbed and verdict.accepted and name in theorem_names[-1:]:
            return f"{name}: it is not the last theorem"
        if not (verdict.accepted or (is_stubbed and verdict.reason.startswith(_SORRY_REASON))):
            return f"{name}: {verdict.cause}"
    return None


def reject_changed_statements(
    project: Project, settings: LeanSettings, entries: Iterable[DatasetEntry | RejectedRow]
) -> Iterator[DatasetEntry | RejectedRow]:
    """Yield `entries`, with a rejection for each whose last theorem is not its row's statement."""
    return apply_lean_check(
        project, settings, entries, _may_change_statement, _check_statement, "Checking statements"
    )


def _build_original(statement: str, text: str) -> str:
    # A row may leave the imports and `open` commands of its statement to its attempt.
    header = text.removesuffix(strip_header(text)[0])
    return prepend_header(header, f"{remove_placeholder_proof(statement)} := by\n  sorry")


def _stub_last_proof(entry: DatasetEntry) -> str:
    text = entry.text.decode()
    return discard_last_proof(text, "sorry") or text


def _may_change_statement(entry: DatasetEntry) -> bool:
    """Return whether the code before the last proof differs from the row's, blank lines aside."""
    if not entry.statement:
        return False
    text = _stub_last_proof(entry)
    lines, original_lines = (
        [line.rstrip() for line in mask_comments(code).split("\n") if line.strip()]
        for code in (text, _build_original(entry.statement, text))
    )
    return lines != original_lines


def _check_statement(
    pool: LeanPool, entry: DatasetEntry, module: Module
) -> DatasetEntry | RejectedRow:
    source = _stub_last_proof(entry).encode()
    try:
        refusal = find_statement_refusal(pool, module, entry.statement, source, is_stubbed=True)
    except LeanRequestError as error:
        refusal = str(error).removeprefix(f"{module.path}: ")
    if refusal:
        return RejectedRow(entry.location, f"It fails the comparison with its statement: {refusal}")
    return entry
