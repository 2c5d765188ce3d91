"""A session that reserves one worker for repeated trials of one proof."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from proofloom.lean_env import protocol
from proofloom.lean_env.analysis import (
    Constant,
    FailureAnalysis,
    LeanWarning,
    LemmaMatch,
    Range,
    SyntaxNode,
    TrialResult,
)
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.records import VerdictStatus
from proofloom.lean_env.worker_slot import WorkerFile, WorkerSlot

#: The maximum number of index matches that Lean unifies with a goal.
MAX_LEMMA_MATCHES = 160
#: Maps each byte to 1 if it starts a UTF-8 code point, and to 0 otherwise.
_IS_LEADING_BYTE = bytes(byte & 0xC0 != 0x80 for byte in range(256))


class TrialRequest(NamedTuple):
    text: str
    """A whole declaration with LF line endings. It is always treated as untrusted."""
    max_heartbeats: int = 0
    """0 selects Lean's own limit."""


class ProofSession:
    """Runs trials of the declaration at Lean offset `start` of `file`.

    A request that exceeds `timeout` seconds, or crashes the worker, raises `WorkerTerminatedError`.
    """

    def __init__(self, slot: WorkerSlot, file: WorkerFile, start: int) -> None:
        self._slot = slot
        self._file = file
        self._start = start
        self.timeout: float | None = 60
        """None selects `lean.file_timeout`."""
        self.default_heartbeats = 0
        """The heartbeat limit of a request that has none. 0 selects Lean's own."""
        self.sorry_allowlist: list[str] | None = None
        """If not None, a trial may inherit `sorry` through the declarations that the file's own
        proof uses, and through those whose last name component is in this list."""
        self.spent_heartbeats = 0
        """The work of the trials, analyses and lemma matches so far."""
        self.cpu_seconds = 0.0
        """The worker's CPU time for all requests so far."""
        slot.open_file(file, through_offset=start)
        # A cached trial spends no heartbeats, so an earlier session would stretch a budget.
        slot.send_request(protocol.ResetTrialsRequest())

    def get_preceding_text(self) -> str:
        """Return the text of the file before the declaration."""
        return self._file.source.text.encode()[: self._start].decode()

    def _send_request(self, request: protocol.Request[protocol.ResponseT]) -> protocol.ResponseT:
        self._slot.open_file(self._file, through_offset=self._start)
        start_seconds = self._slot.get_cpu_seconds()
        try:
            response = self._slot.send_request(request, self.timeout)
        except WorkerTerminatedError as error:
            if error.status is VerdictStatus.TIMEOUT:
                self.cpu_seconds += self.timeout or 0
            raise
        self.cpu_seconds += self._slot.get_cpu_seconds() - start_seconds
        return response

    def _to_trial_input(self, request: TrialRequest) -> protocol.TrialInput:
        return protocol.TrialInput(request.text, request.max_heartbeats or self.default_heartbeats)

    def run_trials(
        self, requests: Sequence[TrialRequest], heartbeat_budget: int = 200_000
    ) -> list[TrialResult]:
        """Run `requests` in order, until one is accepted or `heartbeat_budget` is spent."""
        inputs = list(map(self._to_trial_input, requests))
        response = self._send_request(
            protocol.TrialsRequest(self._start, self.sorry_allowlist, inputs, heartbeat_budget)
        )
        self.spent_heartbeats += response.spent_heartbeats
        return [
            _to_trial_result(output, _create_offset_converter(request.text))
            for output, request in zip(response.trials, requests, strict=False)
        ]

    def analyze_failure(self, request: TrialRequest) -> FailureAnalysis:
        """Run `request`. If it has an error, also return its syntax tree and first failing goal."""
        response = self._send_request(
            protocol.AnalyzeRequest(
                self._start, self.sorry_allowlist, self._to_trial_input(request)
            )
        )
        self.spent_heartbeats += response.spent_heartbeats
        to_index = _create_offset_converter(request.text)
        trial, details = _to_trial_result(response.trial, to_index), response.details
        if details is None:
            return FailureAnalysis(trial)
        value_offset = None if details.value_offset is None else to_index(details.value_offset)
        if details.is_proof:
            editable = None if value_offset is None else Range(value_offset, len(request.text))
        else:
            editable = (
                _to_range(details.editable_range, to_index) if details.editable_range else None
            )
        return FailureAnalysis(
            trial=trial,
            diagnostic=details.diagnostic,
            value_offset=value_offset,
            tree=_build_tree(details.nodes, to_index),
            editable_range=editable,
            mentions={
                to_index(mention.range.start): (to_index(mention.range.stop), mention.constant)
                for mention in details.mentions
            },
            goal_head=details.goal_head,
            locals=details.locals,
            goal_constants=details.goal_constants,
            hypothesis_constants=details.hypothesis_constants,
            nested_definitions=details.nested_definitions,
        )

    def find_lemma_matches(
        self, request: TrialRequest, hypotheses: Sequence[str] = ()
    ) -> tuple[TrialResult, list[LemmaMatch]]:
        """Run `request`, and return its result and the lemmas that match the failing goal.

        If `hypotheses` is not empty, match those hypotheses of the goal instead.
        """
        response = self._send_request(
            protocol.MatchLemmasRequest(
                start=self._start,
                sorry_allowlist=self.sorry_allowlist,
                input=self._to_trial_input(request),
                hypotheses=list(hypotheses),
                max_count=MAX_LEMMA_MATCHES,
            )
        )
        self.spent_heartbeats += response.spent_heartbeats
        trial = _to_trial_result(response.trial, _create_offset_converter(request.text))
        return trial, response.lemma_matches

    def find_similar_constants(
        self, name: str, namespaces: Sequence[str], max_count: int
    ) -> list[Constant]:
        """Return the constants in scope whose last component is closest to `name`, best first."""
        request = protocol.SimilarConstantsRequest(self._start, name, list(namespaces), max_count)
        return self._send_request(request).constants

    def list_warnings(self, text: str) -> list[LeanWarning]:
        """Return the warnings of Lean and its linters on `text`, which a trial has accepted."""
        to_index = _create_offset_converter(text)
        return [
            LeanWarning(warning.message, _to_range(warning.range, to_index))
            for warning in self._send_request(protocol.WarningsRequest(self._start, text)).warnings
        ]

    def find_counterexample(self) -> list[str] | None:
        """Return assignments, such as `n := 0`, under which the statement evaluates to false."""
        return self._send_request(protocol.CounterexampleRequest(self._start)).assignments


def _create_offset_converter(text: str) -> Callable[[int], int]:
    """Return a function from UTF-8 offsets to indices of `text`.

    It clamps to the end of `text`, because an error may be located in the next command.
    """
    data = text.encode()
    if len(data) == len(text):
        return lambda offset: min(offset, len(text))
    indices = [0, *accumulate(data.translate(_IS_LEADING_BYTE))]
    return lambda offset: indices[min(offset, len(data))]


def _to_range(byte_range: protocol.ByteRange, to_index: Callable[[int], int]) -> Range:
    return Range(to_index(byte_range.start), to_index(byte_range.stop))


def _to_trial_result(output: protocol.TrialOutput, to_index: Callable[[int], int]) -> TrialResult:
    return TrialResult(
        kind=output.kind,
        heartbeats=output.heartbeats,
        spent_heartbeats=output.spent_heartbeats,
        error=_to_range(output.error_range, to_index),
        failing_range=_to_range(output.failing_range, to_index) if output.failing_range else None,
        goal_count=output.goal_count,
        goal_hash=output.goal_hash,
        goal_size=output.goal_size,
        reason=output.reason,
        sorry_dependencies=tuple(sorted(set(output.sorry_dependencies))),
        suggestions=output.suggestions,
    )


def _build_tree(
    flat_nodes: Sequence[protocol.FlatSyntaxNode], to_index: Callable[[int], int]
) -> SyntaxNode | None:
    """Link the pre-order `flat_nodes` into a tree, and return its root."""
    nodes: list[SyntaxNode] = []
    for flat in flat_nodes:
        parent = None if flat.parent_index is None else nodes[flat.parent_index]
        node = SyntaxNode(
            flat.kind, to_index(flat.start), to_index(flat.stop), flat.is_tactic, parent
        )
        nodes.append(node)
        if parent:
            parent.children.append(node)
    return nodes[0] if nodes else None
