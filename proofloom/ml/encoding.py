"""Tokenise training examples, with the loss masked to the reply."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proofloom.ml.models import tokenize_prompt, tokenize_reply
from proofloom.ml.problem import Problem, Repair
from proofloom.ml.recipe import Recipe

#: The label of a token that is excluded from the loss.
IGNORED_LABEL = -100

#: `input_ids` and `labels`, of equal length.
EncodedExample = dict[str, NDArray[np.int32]]


def encode_examples(
    examples: Iterable[Mapping[str, Any]],
    recipe: Recipe,
    tokenizer: Any,
    rejects: list[tuple[str, str]],
) -> Iterator[EncodedExample]:
    """Yield the token ids and labels of each of `examples`, which is never truncated.

    The id of an unusable or oversized example is appended to `rejects`, with the reason.
    """
    chat = recipe.chat
    for example in examples:
        problem = Problem.from_example(example)
        try:
            reply = tokenize_reply(
                tokenizer, chat.format_reply(problem, Repair.from_example(example))
            )
        except ValueError as error:
            rejects.append((example["example_id"], str(error)))
            continue
        prompt = tokenize_prompt(tokenizer, chat.render_prompt(problem))
        if (length := len(prompt) + len(reply)) > recipe.max_tokens:
            reason = f"it has {length} tokens, and training.max_tokens is {recipe.max_tokens}"
            rejects.append((example["example_id"], reason))
        else:
            labels = [IGNORED_LABEL] * len(prompt) + reply
            yield {
                "input_ids": np.array(prompt + reply, np.int32),
                "labels": np.array(labels, np.int32),
            }
