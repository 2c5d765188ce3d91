"""Line and multi-line mutations by LLM infilling.

A segment is masked, and the model is prompted for the correct text. Its incorrect completions are
the mutants.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.repair import prompts
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.edits import TYPICAL_REJECTION_RATE, Edit, Mutation
from proofloom.repair.mutations.segments import Segment, matches_segment_kind
from proofloom.repair.proofs import StoredProof, convert_crlf_to_lf

MASK_TOKEN = "REDACTED"
#: The maximum number of completions that are sampled for one segment.
MAX_SAMPLES_PER_SEGMENT = 4
TEMPERATURE = 1.0
MAX_TOKENS = {"line": 128, "multi_line": 512}

_CODE_FENCE = re.compile(r"```[\w ]*\n(.*?)```", re.DOTALL)
_DECLARATION = re.compile(r"^\s*(?:theorem|lemma|example|import)\s", re.MULTILINE)


class InfillRequest(NamedTuple):
    proof: StoredProof
    segment: Segment
    sample_index: int

    @property
    def rejection_rate(self) -> float:
        return TYPICAL_REJECTION_RATE


def iter_infill_requests(
    proof: StoredProof, random: Random, segments: Sequence[Segment]
) -> Iterator[InfillRequest]:
    shuffled = random.sample(segments, len(segments))
    return (
        InfillRequest(proof, segment, sample_index)
        for sample_index in range(MAX_SAMPLES_PER_SEGMENT)
        for segment in shuffled
    )


def parse_reply(reply: str) -> str:
    reply = convert_crlf_to_lf(reply)
    fenced = _CODE_FENCE.findall(reply)
    code = textwrap.dedent(fenced[-1] if fenced else reply.strip("`\n")).strip()
    if not code or MASK_TOKEN in code or "```" in code or _DECLARATION.search(code):
        raise ValueError("the reply is not just the missing Lean text")
    return code


def run_infill_requests(
    llm: LLMClient, requests: Sequence[InfillRequest]
) -> Iterator[tuple[InfillRequest, Mutation | LLMFailure]]:
    """Yield each of `requests` with its mutation, or with a failure.

    A reply fails if its line count does not match the segment's kind (see `matches_segment_kind`).
    """
    batches = defaultdict(list)
    for request in requests:
        batches[request.segment.kind, request.sample_index].append(request)
    for (kind, sample_index), batch in batches.items():
        replies = llm.complete_prompts(
            [_render_prompt(request) for request in batch],
            parse_reply,
            max_tokens=MAX_TOKENS[kind],
            temperature=TEMPERATURE,
            sample_index=sample_index,
        )
        for request, reply in zip(batch, replies, strict=True):
            proof, segment, _ = request
            if isinstance(reply, LLMFailure):
                yield request, reply
            elif not matches_segment_kind(segment, proof.text, reply):
                yield (
                    request,
                    LLMFailure(f"The reply has the wrong number of lines for a {kind} edit"),
                )
            else:
                edit = segment.build_replacement(
                    proof.text, ProofAnonymizer(proof).restore_recursive_calls(reply)
                )
                yield request, Mutation(kind, f"llm:{llm.model}", (edit,))


def _render_prompt(request: InfillRequest) -> str:
    proof, segment, _ = request
    redacted = (
        ProofAnonymizer(proof)
        .anonymize_edited([Edit(segment.start, segment.stop, MASK_TOKEN)])
        .text
    )
    return prompts.REDACTED.render(proof=redacted, mark=MASK_TOKEN, one_line=segment.kind == "line")
