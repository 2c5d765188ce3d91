"""Search for one proof's repair, within a run's journal, deadline and known renames."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from proofloom.fix.journal import JournalEntry, SearchJournal
from proofloom.fix.premises import PremiseSource
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.records import Proof
from proofloom.repair.search.edit_rules import EditRuleIndex
from proofloom.repair.search.mend import check_repair, mend
from proofloom.repair.search.move_ranking import NO_RANKER, MoveRanker
from proofloom.repair.search.records import PremiseFinder, Proposer, RepairResult
from proofloom.repair.search.renames import find_unknown_lemma

#: The fraction of its time budget that a proof gets while an earlier proof, which it may depend on,
#: is still broken.
PRELIMINARY_TIME_FRACTION = 0.2
#: Given a repaired declaration and one of its warnings, yields versions that remove the warning.
RepairReviser = Callable[[str, str], Iterable[str]]


@dataclass(frozen=True)
class SearchOptions:
    seconds: float = 0
    """The time budget per proof. With 0, broken proofs are reported but not searched."""
    create_proposers: Callable[[Proof], Sequence[Proposer]] = lambda proof: ()
    journal: SearchJournal | None = None
    deadline: float = math.inf
    """The `time.monotonic` value at which every search stops."""
    renames: dict[str, str] = field(default_factory=dict)
    """The replacement to try first for each unknown name. Each repair adds those that it made."""
    move_ranker: MoveRanker = NO_RANKER
    premise_source: PremiseSource | None = None
    edit_rules: EditRuleIndex | None = None
    check_warnings: bool = True
    """Whether a repair that adds a warning is withheld as a proposal."""
    postponement_time: float = math.inf
    """The `time.monotonic` value from which searches wait until every file is migrated."""
    revise_repair: RepairReviser = lambda text, warning: ()


class SearchRequest(NamedTuple):
    source_file: SourceFile
    source: bytes
    proof: Proof
    stubs: Collection[str]
    context: str
    """A hash of the imports and of the statements before `proof`."""
    is_final: bool
    spent_seconds: float


class ProofSearcher:
    """Runs the searches of one workspace. It is thread-safe."""

    def __init__(self, pool: LeanPool, options: SearchOptions) -> None:
        self.options = options
        self._pool = pool
        self._locks_by_name: dict[str, threading.Lock] = {}
        self._deadline = min(options.deadline, options.postponement_time)

    @property
    def is_postponing(self) -> bool:
        return self._deadline < self.options.deadline and time.monotonic() >= self._deadline

    def end_postponement(self) -> None:
        self._deadline = self.options.deadline

    def find_repair(self, request: SearchRequest) -> tuple[RepairResult | None, bool]:
        """Return the result, and whether the journal supplied it.

        The result is None after the deadline, and if the search is postponed.
        """
        renames = self.options.renames
        names = {find_unknown_lemma(error.error) for error in request.proof.errors}
        with ExitStack() as locks:
            # Concurrent searches would each choose their own replacement for a name.
            for name in sorted(filter(None, names - renames.keys())):
                lock = self._locks_by_name.setdefault(name, threading.Lock())
                lock.acquire()
                if name in renames:
                    lock.release()
                else:
                    locks.callback(lock.release)
            result, is_resumed = self._resume_or_search(request)
            for old_name, new_name in result.renames if result else ():
                renames.setdefault(old_name, new_name)
        return result, is_resumed

    def _create_premise_finder(self, request: SearchRequest) -> PremiseFinder | None:
        if not (premise_source := self.options.premise_source):
            return None
        module, start = request.source_file.module, request.proof.span.start
        proofs = self._pool.proofs(module, source=request.source, through_offset=start)
        return premise_source.create_finder(module, [p for p in proofs if p.span.start < start])

    def _resume_or_search(self, request: SearchRequest) -> tuple[RepairResult | None, bool]:
        options, proof = self.options, request.proof
        module, path = request.source_file.module, request.source_file.target.path
        proposers = options.create_proposers(proof) if request.is_final else ()
        proposer_names = {proposer.name for proposer in proposers}
        if options.premise_source:
            proposer_names.add("the premise retriever")
        if options.edit_rules and options.journal:
            proposer_names.add(f"the edit rules {options.edit_rules.rules_id}")
        if options.move_ranker.weights:
            proposer_names.add(f"the order of moves {options.move_ranker.order_id}")
        min_seconds = options.seconds * PRELIMINARY_TIME_FRACTION
        time_budget = options.seconds if request.is_final else min_seconds
        if entry := options.journal and options.journal.read_entry(path, proof):
            result = replace(entry.result, seconds=0)
            if result.text is None:
                if entry.covers_search(request.context, time_budget, proposer_names):
                    return result, True
            else:
                is_current = entry.context == request.context or not options.check_warnings
                warnings = None if is_current else result.warnings
                rests_on = check_repair(
                    self._pool, module, proof, result.text, request.source, request.stubs, warnings
                )
                if rests_on is not None:
                    return replace(result, rests_on=rests_on), True
        if time.monotonic() >= self._deadline:
            return None, False
        seconds = max(time_budget - min_seconds * bool(request.spent_seconds), min_seconds)
        result = mend(
            self._pool,
            module,
            proof,
            source=request.source,
            seconds=seconds,
            deadline=self._deadline,
            stubs=request.stubs,
            proposers=proposers,
            renames=options.renames,
            check_warnings=options.check_warnings,
            move_ranker=options.move_ranker,
            find_premises=self._create_premise_finder(request),
            edit_rules=options.edit_rules,
        )
        is_complete = result.repaired or time.monotonic() < self._deadline
        if not is_complete and self.is_postponing:
            return None, False
        if options.journal and is_complete:
            entry = JournalEntry(result, request.context, time_budget, frozenset(proposer_names))
            options.journal.write_entry(path, proof, entry)
        return result, False
