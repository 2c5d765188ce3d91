"""Sample the training examples and the held-out examples of a training run.

An `example_id` is a hash, so the first examples in id order are an unbiased sample.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from proofloom.ml.lemmas.scopes import Example, ScopeLoader
from proofloom.ml.problem import Problem, Repair
from proofloom.ml.recipe import Recipe
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.failures import build_breakage_failure
from proofloom.repair.proofs import StoredProof
from proofloom.warehouse.tables.attempts import ATTEMPT_KIND
from proofloom.warehouse.tables.repair import SPLITS
from proofloom.warehouse.views import Warehouse

#: The number of examples that are read per required example, because some are unusable.
OVERSAMPLING_FACTOR = 10
#: An upper bound on the tokens that a chat template adds to the messages.
CHAT_TEMPLATE_TOKENS = 32

#: The hashes that a checkpoint records for its training examples. An older one lacks the first.
STATEMENT_HASH_COLUMNS = ("canonical_hash", "statement_hash")

_IS_HELD_OUT = "split = $1" + "".join(
    f" AND {column} NOT IN (SELECT unnest($2::VARCHAR[]))" for column in STATEMENT_HASH_COLUMNS
)
# An imported example has no shard, and so no file in which Lean could check a repair.
_HELD_OUT_QUERY = f"""
    FROM repair_examples WHERE {_IS_HELD_OUT} AND shard IS NOT NULL AND (kind = 'real') = $4
    ORDER BY example_id LIMIT $3
"""
# The text of an attempt's statement selects its split, so its problem can also be in a later one.
_ATTEMPTS_QUERY = f"""
    SELECT DISTINCT ON (example_id) * FROM history.failed_attempts
    ANTI JOIN (
        FROM (
            SELECT canonical_hash, split FROM failed_attempts
            UNION SELECT canonical_hash, split FROM repair_examples
        ) WHERE list_position({list(SPLITS)}, split) > list_position({list(SPLITS)}, $1)
    ) USING (canonical_hash)
    WHERE {_IS_HELD_OUT}
    ORDER BY example_id, proof_id LIMIT $3
"""


def select_training_examples(
    warehouse: Warehouse, recipe: Recipe, scope_loader: ScopeLoader, split: str, count: int
) -> Iterator[Example]:
    """Yield examples of `split`, with candidate lemmas, until `count` of them are usable.

    An example is usable if the format of `recipe` supports it and it fits `recipe.max_tokens`.
    """
    usable_count = 0
    examples = sample_examples(warehouse, recipe, split, OVERSAMPLING_FACTOR * count)
    for example in scope_loader.attach_lemmas(examples, recipe.lemmas):
        yield example
        with suppress(ValueError):
            problem = Problem.from_example(example)
            texts = [message["content"] for message in recipe.chat.render_prompt(problem)]
            texts.append(recipe.chat.format_reply(problem, Repair.from_example(example)))
            # Only the training process loads the tokenizer. The byte count bounds the token count.
            usable_count += len("".join(texts).encode()) + CHAT_TEMPLATE_TOKENS <= recipe.max_tokens
        if usable_count == count:
            return


def sample_examples(
    warehouse: Warehouse, recipe: Recipe, split: str, max_count: int
) -> Iterator[Example]:
    """Yield at most `max_count` examples of `split` whose kind is in `recipe.kinds`.

    Real breakages are interleaved at the rate `recipe.real_share` until they are exhausted.
    """
    query = f"""
        WITH sampled AS (
            SELECT example_id, row_number() OVER (PARTITION BY kind = 'real' ORDER BY example_id)
                / if(kind = 'real', $1, 1 - $1) AS sort_key
            FROM repair_examples WHERE split = $2 AND list_contains($3, kind)
            ORDER BY sort_key, example_id LIMIT {max_count}
        )
        SELECT * EXCLUDE (sort_key) FROM repair_examples JOIN sampled USING (example_id)
        ORDER BY sort_key, example_id
    """
    return warehouse.rows(query, recipe.real_share, split, list(recipe.kinds))


def select_held_out_examples(
    warehouse: Warehouse, split: str, max_count: int, excluded_hashes: Sequence[str] = ()
) -> list[Example]:
    """Return at most `max_count` each of the mutants, real breakages and attempts of `split`.

    Every kind is included. An example with a statement hash in `excluded_hashes` is not.
    """
    mutants = warehouse.rows(_HELD_OUT_QUERY, split, excluded_hashes, max_count, False)
    return [*mutants, *select_real_failures(warehouse, split, max_count, excluded_hashes)]


def select_real_failures(
    warehouse: Warehouse, split: str, max_count: int, excluded_hashes: Sequence[str] = ()
) -> list[Example]:
    """Return the examples of `select_held_out_examples` that are not mutants."""
    parameters = split, excluded_hashes, max_count
    breakages = list(warehouse.rows(_HELD_OUT_QUERY, *parameters, True))
    return breakages + list(map(_convert_attempt, warehouse.rows(_ATTEMPTS_QUERY, *parameters)))


def _convert_attempt(row: Example) -> Example:
    """Return `row` of `failed_attempts` as an anonymised example, which has no correct proof."""
    anonymizer = ProofAnonymizer(StoredProof.from_row(row))
    failure = build_breakage_failure(anonymizer, row | {"incorrect_proof": row["text"]})
    identity = ("example_id", *STATEMENT_HASH_COLUMNS, "proof_id", "module", "name")
    return {name: row[name] for name in identity} | {
        "kind": ATTEMPT_KIND,
        "shard": row["partition"],
        **failure.get_problem_columns(),
    }
