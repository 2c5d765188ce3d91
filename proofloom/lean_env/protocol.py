"""The requests and responses of the Lean worker. `worker/Worker/Protocol.lean` declares the same.

Fields are snake_case here and camelCase in JSON. Offsets count the UTF-8 bytes of text with LF line
endings and no byte order mark. The structures that contain no such offset and are returned to
callers unchanged, such as `Verdict` and `Constant`, are defined in `records` and `analysis`.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast, get_args

from pydantic import ConfigDict, TypeAdapter, with_config
from pydantic.alias_generators import to_camel

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.analysis import Constant, LemmaMatch, LocalDeclaration, TrialKind
from proofloom.lean_env.records import AuditResult, Diagnostic, ProofForm, ProofKind, Verdict

ResponseT = TypeVar("ResponseT", bound="Message")


@with_config(ConfigDict(alias_generator=to_camel, extra="forbid"))
class Message:
    """The base of every request and response. Nested structures inherit its JSON configuration."""


class Request(Message, Generic[ResponseT]):
    """A request whose type argument is the type of its response."""

    op: ClassVar[str]

    def to_json(self) -> dict[str, Any]:
        request_type: type = type(self)
        return {"op": self.op, **_get_adapter(request_type).dump_python(self, by_alias=True)}

    def serialize_response(self, response: ResponseT) -> dict[str, Any]:
        """Return the JSON value that `parse_response` converts to `response`."""
        response_type: type = type(response)
        return dict(_get_adapter(response_type).dump_python(response, by_alias=True))

    def parse_response(self, response: dict[str, Any]) -> ResponseT:
        """Convert the decoded JSON `response` to this request's response type.

        Raise `LeanRequestError` if it is a `FailureResponse`.
        """
        if "failure" in response:
            raise LeanRequestError(FailureResponse(**response).failure)
        [response_type] = get_args(cast(Any, self).__orig_bases__[0])
        return cast(ResponseT, _get_adapter(response_type).validate_python(response))


@cache
def _get_adapter(message_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(message_type)


@dataclass
class ByteRange:
    start: int
    stop: int


@dataclass
class EmptyResponse(Message):
    pass


@dataclass
class FailureResponse(Message):
    """The response to any request whose handler throws an exception."""

    failure: str


# Opening a file


@dataclass
class BuildOption:
    name: str
    value: str


@dataclass
class OpenResponse(Message):
    needs_restart: bool
    """Whether the worker has already imported a different header."""
    import_error: str | None


@dataclass
class OpenRequest(Request[OpenResponse]):
    op = "open"
    text: str
    path: str
    module: str
    options: list[BuildOption]
    context_hash: str
    is_built: bool
    is_trusted: bool
    resume: bool
    """Whether to reuse the commands that `text` shares with the previously open file."""
    native_library: str | None = None
    """A shared library with the compiled code of some imports, which is loaded before them."""


@dataclass
class AdvanceRequest(Request[EmptyResponse]):
    """Elaborate the open file until a command starts after `offset`."""

    op = "advance"
    offset: int


# Listing and checking proofs


@dataclass
class TacticOutline:
    range: ByteRange
    head: str
    depth: int


@dataclass
class ReferenceOutline:
    range: ByteRange
    name: str


@dataclass
class ProofOutline:
    """A `records.Proof` with the worker's offsets."""

    name: str
    kind: ProofKind
    form: ProofForm
    range: ByteRange
    name_ranges: list[ByteRange]
    body_range: ByteRange
    current_namespace: str
    is_private: bool
    is_declared: bool
    statement_compiles: bool
    compiles: bool
    tactics: list[TacticOutline]
    references: list[ReferenceOutline]
    errors: tuple[Diagnostic, ...]
    heartbeats: int | None


@dataclass
class ProofsResponse(Message):
    proofs: list[ProofOutline]


@dataclass
class ProofsRequest(Request[ProofsResponse]):
    op = "proofs"
    include_non_theorems: bool


@dataclass
class TheoremQuery:
    start: int
    """The offset of the proof that uses the theorem `name`."""
    name: str
    is_field: bool
    """Whether the use is in field notation, so that a candidate must be in the same namespace."""


@dataclass
class TheoremCandidate:
    name: str
    spelling: str
    """The shortest identifier that resolves to it in the proof's scope."""


@dataclass
class TheoremDescription:
    name: str
    signature: str
    docstring: str | None


@dataclass
class SimilarTheoremsResponse(Message):
    candidates: list[list[TheoremCandidate]]
    """For each query, at most `max_count` theorems in scope, most similar first."""
    theorems: list[TheoremDescription]
    """The queried theorems and their candidates."""


@dataclass
class SimilarTheoremsRequest(Request[SimilarTheoremsResponse]):
    op = "similarTheorems"
    queries: list[TheoremQuery]
    max_count: int


@dataclass
class HeartbeatBudget:
    """A proof may use the larger of `floor` heartbeats and `factor` times the original's."""

    floor: int
    factor: int


@dataclass
class CheckResponse(Message):
    verdicts: list[Verdict]


@dataclass
class CheckRequest(Request[CheckResponse]):
    op = "check"
    start: int
    """The offset of the theorem that each of `texts` replaces."""
    texts: list[str]
    budget: HeartbeatBudget | None


# Auditing and verifying whole files


@dataclass
class AuditResponse(Message):
    declarations: list[AuditResult]


@dataclass
class AuditRequest(Request[AuditResponse]):
    op = "audit"
    with_goals: bool


@dataclass
class ClaimsResponse(Message):
    names: list[str]


@dataclass
class ClaimsRequest(Request[ClaimsResponse]):
    """Read the open file as the original for later `VerifyRequest`s."""

    op = "claims"


@dataclass
class ClaimVerdict:
    name: str
    verdict: Verdict


@dataclass
class VerifyResponse(Message):
    verdicts: list[ClaimVerdict]


@dataclass
class VerifyRequest(Request[VerifyResponse]):
    op = "verify"
    text: str


# Repair search. Offsets in these responses are relative to `TrialInput.text`.


@dataclass
class TrialInput:
    text: str
    max_heartbeats: int


@dataclass
class TrialOutput:
    """An `analysis.TrialResult` with the worker's offsets."""

    kind: TrialKind
    heartbeats: int
    spent_heartbeats: int
    error_range: ByteRange
    failing_range: ByteRange | None
    goal_count: int
    goal_hash: int
    goal_size: int
    reason: str
    sorry_dependencies: list[str]
    suggestions: tuple[str, ...]


@dataclass
class ResetTrialsRequest(Request[EmptyResponse]):
    """Discard the caches of earlier trials."""

    op = "resetTrials"


@dataclass
class TrialsResponse(Message):
    trials: list[TrialOutput]
    spent_heartbeats: int


@dataclass
class TrialsRequest(Request[TrialsResponse]):
    op = "trials"
    start: int
    """The offset of the declaration to repair."""
    sorry_allowlist: list[str] | None
    inputs: list[TrialInput]
    heartbeat_budget: int


@dataclass
class FlatSyntaxNode:
    """A syntax node in a pre-order list, so that the depth of the JSON is bounded."""

    kind: str
    start: int
    stop: int
    is_tactic: bool
    parent_index: int | None


@dataclass
class ConstantMention:
    range: ByteRange
    constant: Constant


@dataclass
class FailureDetails:
    diagnostic: Diagnostic | None
    is_proof: bool
    """Whether the declaration proves a proposition, so that its whole value is editable."""
    value_offset: int | None
    editable_range: ByteRange | None
    """The block around the error whose goals are all propositions."""
    nodes: list[FlatSyntaxNode]
    mentions: list[ConstantMention]
    goal_head: str
    locals: tuple[LocalDeclaration, ...]
    goal_constants: tuple[Constant, ...]
    hypothesis_constants: tuple[Constant, ...]
    nested_definitions: tuple[Constant, ...]


@dataclass
class AnalyzeResponse(Message):
    trial: TrialOutput
    details: FailureDetails | None
    spent_heartbeats: int
    """None if the input has no error."""


@dataclass
class AnalyzeRequest(Request[AnalyzeResponse]):
    op = "analyze"
    start: int
    sorry_allowlist: list[str] | None
    input: TrialInput


@dataclass
class MatchLemmasResponse(Message):
    trial: TrialOutput
    lemma_matches: list[LemmaMatch]
    spent_heartbeats: int


@dataclass
class MatchLemmasRequest(Request[MatchLemmasResponse]):
    op = "matchLemmas"
    start: int
    sorry_allowlist: list[str] | None
    input: TrialInput
    hypotheses: list[str]
    """The hypotheses to match. If it is empty, the goal is matched."""
    max_count: int


@dataclass
class SimilarConstantsResponse(Message):
    constants: list[Constant]


@dataclass
class SimilarConstantsRequest(Request[SimilarConstantsResponse]):
    op = "similarConstants"
    start: int
    name: str
    namespaces: list[str]
    max_count: int


@dataclass
class CounterexampleResponse(Message):
    assignments: list[str] | None


@dataclass
class CounterexampleRequest(Request[CounterexampleResponse]):
    op = "counterexample"
    start: int


@dataclass
class WarningOutput:
    message: str
    range: ByteRange


@dataclass
class WarningsResponse(Message):
    warnings: list[WarningOutput]


@dataclass
class WarningsRequest(Request[WarningsResponse]):
    """Elaborate `text` with the linters, in place of the declaration at `start`."""

    op = "warnings"
    start: int
    text: str


@dataclass
class CommandOutline:
    """A `records.Command` with the worker's offsets."""

    range: ByteRange
    is_parsed: bool
    declared_names: tuple[str, ...]
    dependencies: tuple[str, ...]
    unresolved_names: tuple[str, ...]
    section_variables: tuple[str, ...]


@dataclass
class CommandsResponse(Message):
    commands: list[CommandOutline]


@dataclass
class CommandsRequest(Request[CommandsResponse]):
    op = "commands"


# Parsing revisions of a module


@dataclass
class ParsedTheorem:
    name: str
    start: int
    command_start: int
    """The offset of the command after any `open … in` or `set_option … in`."""
    name_stop: int
    stop: int
    statement_hash: int
    """Both hashes cover tokens only, so whitespace and comments do not affect them."""
    proof_hash: int
    has_sorry: bool
    is_parsed: bool


@dataclass
class ParseTheoremsResponse(Message):
    theorems_by_text: list[list[ParsedTheorem]]


@dataclass
class ParseTheoremsRequest(Request[ParseTheoremsResponse]):
    """Find the theorems in each of `texts`, parsing them with the notation of `module`."""

    op = "parseTheorems"
    module: str
    texts: list[str]


# Graph extraction


@dataclass
class DuplicateNamesResponse(Message):
    names: list[str]


@dataclass
class DuplicateNamesRequest(Request[DuplicateNamesResponse]):
    """Find the public names that more than one of `modules` declares."""

    op = "duplicateNames"
    modules: list[str]


@dataclass
class ExtractGraphRequest(Request[EmptyResponse]):
    """Write the `ExtractedModule` of `modules[n]` to `output_directory/n.json`."""

    op = "extractGraph"
    modules: list[str]
    output_directory: str
    thread_count: int


@dataclass
class SourceRange:
    """A range whose lines count from 1, and whose columns count code points from 0."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass
class DeclarationEdges:
    """The dependencies of a declaration, as indices into `ExtractedModule.targets`."""

    parents: list[int]
    fields: list[int]
    hypotheses: list[int]
    conclusion: list[int]
    value: list[int]
    docstring: list[int]


@dataclass
class UnresolvedReference:
    """A name in a docstring that the module cannot resolve. A later module may declare it."""

    word: str
    candidates: list[str]
    """The full names that `word` could denote."""


@dataclass
class ExtractedDeclaration:
    target_index: int
    """The declaration's own index in `ExtractedModule.targets`."""
    kind: str
    signature: str | None
    docstring: str | None
    members: list[str]
    range: SourceRange | None
    selection_range: SourceRange | None
    """The range of the name. It is None exactly when `range` is."""
    flags: list[Literal["private", "protected", "deprecated", "tactic", "sorry", "proof"]]
    type_hash: int
    value_hash: int | None
    unresolved_references: list[UnresolvedReference]
    edges: DeclarationEdges


@dataclass
class GraphTarget:
    module: str
    name: str
    shape_hash: int
    """A hash of its type that does not change if constants are renamed or arguments reordered."""
    private_name: str | None = None
    """The name in Lean's environment, if the declaration is private."""


@dataclass
class TargetAlias:
    """A generated constant that the source may name, and the index of the target that owns it."""

    name: str
    target_index: int


@dataclass
class ExtractedModule(Message):
    declarations: list[ExtractedDeclaration]
    targets: list[GraphTarget]
    aliases: list[TargetAlias]

    @classmethod
    def from_json(cls, data: bytes) -> "ExtractedModule":
        return cast(ExtractedModule, _get_adapter(ExtractedModule).validate_json(data))


# Checking a snippet.


@dataclass
class SnippetMessage:
    severity: Literal["info", "warning", "error"]
    line: int
    column: int
    end_line: int | None
    end_column: int | None
    text: str


@dataclass
class SorryGoal:
    range: SourceRange
    goal: str


@dataclass
class SnippetRefusal:
    """A violation of the rules for untrusted text."""

    range: SourceRange
    reason: str


@dataclass
class SnippetResponse(Message):
    messages: list[SnippetMessage]
    sorries: list[SorryGoal]
    refusal: SnippetRefusal | None
    declarations: list[AuditResult]
    """Empty if there is an error or a refusal."""
    is_near_heartbeat_limit: bool
    """Whether there is no error, but might be without the shared caches and the native library."""


@dataclass
class PrepareSnippetsRequest(Request[EmptyResponse]):
    """Set up the state that the snippets of this worker share. A file must be open."""

    op = "prepareSnippets"


@dataclass
class SnippetRequest(Request[SnippetResponse]):
    """Elaborate and audit the open file, which must not have been advanced."""

    op = "snippet"
    stop_at_first_error: bool
    shares_caches: bool = True
    """Whether to use the caches that the worker's snippets share."""
