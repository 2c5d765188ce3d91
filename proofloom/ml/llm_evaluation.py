"""Request repair attempts from a litellm model, with or without another model's explanation."""

from collections.abc import Mapping, Sequence

from proofloom.llm.client import LLMClient, LLMFailure, Messages, TokenUsage
from proofloom.ml.evaluation import Attempt, build_attempts
from proofloom.ml.formats import EXPLANATION_PROMPT, LLM_CHAT_FORMAT
from proofloom.ml.lemmas.scopes import Example
from proofloom.ml.problem import Problem, Proposal

_NO_EXPLANATION = Proposal(None, None, failure="the first model gave no explanation")


def request_attempts(
    client: LLMClient, examples: Sequence[Example], max_tokens: int
) -> list[Attempt]:
    problems = list(map(Problem.from_example, examples))
    prompts = list(map(LLM_CHAT_FORMAT.render_prompt, problems))
    return build_attempts(examples, _request_proposals(client, problems, prompts, max_tokens))


def request_explained_attempts(
    client: LLMClient,
    examples: Sequence[Example],
    explanations: Mapping[str, str | None],
    max_tokens: int,
) -> list[Attempt]:
    """Return an attempt at each of `examples`, prompted with another model's explanation.

    `explanations` is keyed by `example_id`. An example without one counts as a failure.
    """
    problems, prompts = {}, []
    for index, example in enumerate(examples):
        if explanation := explanations[example["example_id"]]:
            problems[index] = Problem.from_example(example)
            prompts.append(_render_explained_prompt(problems[index], explanation))
    responses = _request_proposals(client, list(problems.values()), prompts, max_tokens)
    proposal_by_index = dict(zip(problems, responses, strict=True))
    proposals = [proposal_by_index.get(index, _NO_EXPLANATION) for index in range(len(examples))]
    return [
        row | {"explanation": explanations[row["example_id"]]}
        for row in build_attempts(examples, proposals)
    ]


def _render_explained_prompt(problem: Problem, explanation: str) -> Messages:
    system, user = LLM_CHAT_FORMAT.render_prompt(problem)
    text = EXPLANATION_PROMPT.render(failure=user["content"], explanation=explanation)
    return [system, user | {"content": text}]


def _request_proposals(
    client: LLMClient, problems: Sequence[Problem], prompts: list[Messages], max_tokens: int
) -> list[Proposal]:
    usages: list[TokenUsage] = []
    # `str` accepts any reply. The client would retry one that its parser rejected.
    replies = client.complete_prompts(
        prompts, str, max_tokens=max_tokens, includes_reasoning=True, token_usages=usages
    )
    return [
        Proposal(None, None, failure=reply.reason)
        if isinstance(reply, LLMFailure)
        else LLM_CHAT_FORMAT.parse_proposal(problem, reply, usage.output_tokens)
        for problem, reply, usage in zip(problems, replies, usages, strict=True)
    ]
