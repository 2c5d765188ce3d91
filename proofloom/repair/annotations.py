"""Annotation of failed proofs, by an LLM or from templates over the diagnostic and the edit."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from pydantic import BaseModel, ConfigDict, Field

from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.llm.reply import parse_json_reply
from proofloom.repair.annotation_templates import build_explanation, build_fix_suggestion
from proofloom.repair.failures import FailedProof
from proofloom.repair.prompts import ANNOTATION

ANNOTATION_BATCH_SIZE = 512


class Annotation(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    explanation: str = Field(min_length=1)
    fix_suggestion: str = Field(min_length=1)


def parse_reply(reply: str) -> Annotation:
    return parse_json_reply(Annotation, reply)


def build_template_annotation(failure: FailedProof) -> Annotation:
    return Annotation(
        explanation=build_explanation(failure), fix_suggestion=build_fix_suggestion(failure)
    )


def annotate_failures(
    llm: LLMClient | None,
    failures: Iterator[tuple[str, FailedProof]],
    reject: Callable[[str, str], None],
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the id and the annotation columns of each of `failures`.

    Templates are used if `llm` is None. `reject` receives each id for which `llm` fails.
    """
    while batch := dict(islice(failures, ANNOTATION_BATCH_SIZE)):
        for item, result in zip(batch, _annotate_batch(llm, list(batch.values())), strict=True):
            if isinstance(result, LLMFailure):
                reject(item, result.reason)
            else:
                yield item, result.model_dump()


def _annotate_batch(
    llm: LLMClient | None, failures: Sequence[FailedProof]
) -> Sequence[Annotation | LLMFailure]:
    if llm is None:
        return [build_template_annotation(failure) for failure in failures]
    prompts = [ANNOTATION.render(failure=failure) for failure in failures]
    return llm.complete_prompts(prompts, parse_reply, schema=Annotation.model_json_schema())
