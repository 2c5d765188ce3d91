"""Search for repairs of real failures, and keep those that are fit to train on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Candidate
from proofloom.repair.plausibility import find_unrelated_substitution, iter_ablations
from proofloom.repair.proofs import StoredProof
from proofloom.repair.search.mend import mend
from proofloom.warehouse.tables.attempts import VERIFIED_REPAIRS

Row = Mapping[str, Any]


def find_verified_repairs(
    pool: LeanPool,
    modules: Sequence[Module],
    failures: Sequence[Row],
    seconds: float,
    reject: Callable[[str, str], None],
) -> Iterator[Row]:
    """Yield each of `failures` that is repaired within `seconds`, as a row of `verified_repairs`.

    A failure has the columns of `proofs`, `incorrect_proof` and the error's columns. `reject`
    receives each other failure, and the reason.
    """
    modules_by_name = {module.name: module for module in modules}

    def repair_failure(failure: Row) -> Row | str:
        try:
            return _repair_failure(pool, modules_by_name[failure["module"]], failure, seconds)
        except LeanRequestError as error:
            return str(error)

    results = track_progress(pool.map(repair_failure, failures), "Repairing", len(failures))
    for failure, result in zip(failures, results, strict=True):
        if isinstance(result, str):
            reject(f"{failure['module']}:{failure['name']}", result)
        else:
            yield result


def _repair_failure(pool: LeanPool, module: Module, failure: Row, seconds: float) -> Row | str:
    proof, broken = StoredProof.from_row(failure), failure["incorrect_proof"]
    result = mend(pool, module, proof, text=broken, seconds=seconds)
    if result.text is None:
        return f"Not repaired: {result.explanation}"
    if defect := find_repair_defect(pool, module, Candidate(proof.span, result.text), broken):
        return f"The repair is not kept. {defect}."
    columns = {column.name: failure.get(column.name) for column in VERIFIED_REPAIRS.stored_columns}
    return columns | {"correct_proof": result.text, "uses_automation": result.uses_automation}


def find_repair_defect(
    pool: LeanPool, module: Module, repair: Candidate, broken: str
) -> str | None:
    """Return why `repair` of the declaration `broken` is unfit for training, or None."""
    if repair.text == broken:
        return "It changes nothing"
    if substitution := find_unrelated_substitution(broken, repair.text):
        return substitution
    ablations = list(iter_ablations(broken, repair.text))
    verdict, *ablation_verdicts = pool.check(
        module, [repair, *(Candidate(repair.span, text) for _, text in ablations)]
    )
    if not verdict.accepted:
        return f"Its verdict is {verdict.status}"
    for (item, _), ablation_verdict in zip(ablations, ablation_verdicts, strict=True):
        if ablation_verdict.accepted:
            return f"It adds `{item}`, which the proof does not need"
    return None
