"""Real breakages: earlier proofs of a theorem that fail where its current proof compiles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.core.storage import Storage
from proofloom.corpora.sources import EarlierText, fetch_source_file
from proofloom.lean_env.module_names import split_name
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.protocol import ParsedTheorem, ParseTheoremsRequest
from proofloom.lean_env.records import Candidate, Span, VerdictStatus
from proofloom.lean_env.source import SourceText
from proofloom.repair.diagnostics import build_diagnostic_columns
from proofloom.repair.section_variables import ScopeItem, SectionVariables

Row = Mapping[str, Any]


class OldProof(NamedTuple):
    current_row: Row
    """The theorem's row of `proofs` in the current revision."""
    revision: str
    text: str


@dataclass
class BreakageResults:
    rows: list[Row] = field(default_factory=list)
    rejects: list[tuple[str, str]] = field(default_factory=list)
    checked_count: int = 0


def iter_module_breakages(
    pool: LeanPool,
    storage: Storage,
    modules: Sequence[Module],
    proofs: Mapping[str, Sequence[Row]],
    earlier_texts: Mapping[str, Sequence[EarlierText]],
) -> Iterator[BreakageResults]:
    """Yield the breakages of each of `modules` that has both `proofs` and `earlier_texts`."""

    def check_module(module: Module) -> BreakageResults:
        name = module.name
        try:
            return find_breakages(pool, storage, module, proofs[name], earlier_texts[name])
        except LeanRequestError as error:
            return BreakageResults(rejects=[(name, str(error))])

    changed_names = earlier_texts.keys() & proofs.keys()
    changed = [module for module in modules if module.name in changed_names]
    yield from track_progress(pool.map(check_module, changed), "Checking modules", len(changed))


def find_breakages(
    pool: LeanPool,
    storage: Storage,
    module: Module,
    proofs: Sequence[Row],
    earlier_texts: Sequence[EarlierText],
) -> BreakageResults:
    """Check each distinct proof in `earlier_texts` in place of its current version in `proofs`."""
    results = BreakageResults()
    current = SourceText(fetch_source_file(storage, module.digest).read_bytes(), module.path)
    excerpts = _extract_excerpts(current, proofs)
    texts = {}
    for text in earlier_texts:
        try:
            source = SourceText(fetch_source_file(storage, text.digest).read_bytes(), module.path)
        except LeanRequestError as failure:
            results.rejects.append((f"{module.name}@{text.revision}", str(failure)))
            continue
        # Lean parses only the texts that may have another proof of one of the theorems.
        delimited_text = f"\0{source.text}\0"
        if any(name in source.text and excerpt not in delimited_text for name, excerpt in excerpts):
            texts[text] = source.text
    if not texts:
        return results
    old_proofs = list(_iter_old_proofs(pool, module, proofs, current.text, texts, results))
    spans = (
        Span(proof.current_row["start_byte"], proof.current_row["end_byte"]) for proof in old_proofs
    )
    candidates = [
        Candidate(span, proof.text) for span, proof in zip(spans, old_proofs, strict=True)
    ]
    for proof, verdict in zip(old_proofs, pool.check(module, candidates), strict=True):
        name = proof.current_row["name"]
        if verdict.diagnostic:
            results.rows.append(
                {
                    "proof_id": proof.current_row["proof_id"],
                    "module": module.name,
                    "name": name,
                    "old_revision": proof.revision,
                    "incorrect_proof": proof.text,
                    "correct_proof": proof.current_row["text"],
                    **build_diagnostic_columns(proof.text, verdict.diagnostic),
                }
            )
        elif verdict.status is not VerdictStatus.ACCEPTED:
            item = f"{module.name}:{name}@{proof.revision}"
            results.rejects.append((item, f"{verdict.status}: {verdict.reason}"))
    results.checked_count = len(old_proofs)
    return results


def _extract_excerpts(source: SourceText, proofs: Sequence[Row]) -> list[tuple[str, str]]:
    """Return the last name component of each of `proofs`, and its text with the adjacent lines.

    An old version may extend the current text, with a wrapper before it or a tactic after it. Null
    characters mark the start and the end of the file.
    """
    data, excerpts = f"\0{source.text}\0".encode(), []
    for proof in proofs:
        start, end = (source.to_lean_offset(proof[key]) + 1 for key in ("start_byte", "end_byte"))
        previous_lines, next_text = data[:start].rstrip(), data[end:].lstrip()
        start = previous_lines.rfind(b"\n") + 1
        end = len(data) - len(next_text.partition(b"\n")[2])
        excerpts.append((split_name(proof["name"])[-1], data[start:end].decode()))
    return excerpts


def _iter_old_proofs(
    pool: LeanPool,
    module: Module,
    proofs: Sequence[Row],
    current_text: str,
    texts: Mapping[EarlierText, str],
    results: BreakageResults,
) -> Iterator[OldProof]:
    request = ParseTheoremsRequest(module.name, [current_text, *texts.values()])
    current_theorems, *theorems_by_text = pool.send_request(request).theorems_by_text
    rows = {proof["name"]: proof for proof in proofs}
    current_by_name = {
        theorem.name: theorem for theorem in current_theorems if theorem.name in rows
    }
    seen = {(name, theorem.proof_hash) for name, theorem in current_by_name.items()}
    current_bytes, current_variables = current_text.encode(), SectionVariables(current_text)
    for (earlier, text), old_theorems in zip(texts.items(), theorems_by_text, strict=True):
        old_bytes, old_variables = text.encode(), SectionVariables(text)
        for old in old_theorems:
            name, current = old.name, current_by_name.get(old.name)
            if current is None or current.statement_hash != old.statement_hash:
                continue
            if old.has_sorry or (name, old.proof_hash) in seen:
                continue
            both_versions = (
                old_bytes[old.name_stop : old.stop]
                + b"\n"
                + current_bytes[current.name_stop : current.stop]
            ).decode()
            if _select_variables(old_variables, old_bytes, old, both_versions) != _select_variables(
                current_variables, current_bytes, current, both_versions
            ):
                continue
            seen.add((name, old.proof_hash))
            if not old.is_parsed:
                item = f"{module.name}:{name}@{earlier.revision}"
                results.rejects.append((item, "It no longer parses, so its end is not known"))
                continue
            # Use the current docstring and attributes, so that the two versions differ only in the
            # proof.
            header = current_bytes[current.command_start : current.name_stop]
            wrappers = old_bytes[old.start : old.command_start]
            declaration = wrappers + header + old_bytes[old.name_stop : old.stop]
            yield OldProof(rows[name], earlier.revision, declaration.decode())


def _select_variables(
    variables: SectionVariables, data: bytes, theorem: ParsedTheorem, declaration: str
) -> list[ScopeItem]:
    """Return the section variables of `theorem`, whose offsets count the bytes of `data`."""
    start, command_start = (
        len(data[:offset].decode()) for offset in (theorem.start, theorem.command_start)
    )
    return variables.select_items(start, command_start, declaration)
