import logging
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from proofloom.cli.output import json_option, print_json
from proofloom.core.errors import ProofloomError

if TYPE_CHECKING:
    from proofloom.search.formalize.drafting import Formalization

logger = logging.getLogger(__name__)


@click.command("formalize")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--corpus", metavar="NAME", help="The Lean corpus to check the draft against.")
@click.option(
    "--import", "imports", metavar="MODULE", multiple=True, help="Import only these modules."
)
@click.option("--attempts", type=click.IntRange(1, 20), help="Maximum draft count: 3.")
@click.option("--retrieval/--no-retrieval", default=True, help="Show the model the library.")
@json_option
def draft_lean_statement(
    words: tuple[str, ...],
    corpus: str | None,
    imports: tuple[str, ...],
    attempts: int | None,
    retrieval: bool,
    as_json: bool,
) -> None:
    """Have an LLM state TEXT (prose or LaTeX) in Lean, type-check it, and judge it.

    Exits 1 if the draft does not type-check, or a configured judge does not find it faithful.
    """
    from proofloom.home import Home
    from proofloom.llm.client import open_llm
    from proofloom.search.engine import Engine
    from proofloom.search.formalize.checking import open_draft_checker
    from proofloom.search.formalize.context import retrieve_declarations, select_target_corpus
    from proofloom.search.formalize.drafting import Formalization, formalize_statements
    from proofloom.search.retrieval.query import validate_query

    text, home = validate_query(" ".join(words)), Home.open()
    overrides = {"corpus": corpus, "imports": imports, "attempts": attempts}
    settings = home.settings.formalize.model_copy(update={k: v for k, v in overrides.items() if v})
    matches = (
        retrieve_declarations(Engine(home, formality="formal"), settings, text) if retrieval else []
    )
    target_corpus = select_target_corpus(home.storage, settings, matches[: settings.context])

    if (llm := open_llm(home, "formalize")) is None:
        context_only = Formalization(text, matches[: settings.context])
        if as_json:
            print_json(_to_record(context_only) | {"type_checks": None})
        else:
            for result in context_only.context:
                click.echo(f"{result.kind} {result.name} {result.text}")
        raise ProofloomError("Drafting the statement needs an LLM. Set `llm.model` to name one.")

    with open_draft_checker(
        home.storage, home.settings.lean, target_corpus, settings.imports
    ) as checker:
        if unimported := [
            r for r in matches[: settings.context] if not checker.is_module_visible(r.source)
        ]:
            logger.warning(
                f"{len(unimported)} of the best matches, such as {unimported[0].name}, "
                f"cannot be used: the draft does not import {unimported[0].source}. "
                "See --corpus and --import."
            )
        judge = open_llm(home, "judge")
        [formalization] = formalize_statements([(text, matches)], checker, llm, judge, settings)
    if as_json:
        print_json(_to_record(formalization) | {"header": checker.header, "model": llm.model})
    else:
        click.echo(_render_lean_file(formalization, checker.header))
    if not formalization.type_checks or (judge and not formalization.faithful):
        click.get_current_context().exit(1)


def _to_record(formalization: "Formalization") -> dict[str, object]:
    context = [result._asdict() for result in formalization.context]
    return asdict(formalization) | {"context": context, "faithful": formalization.faithful}


def _render_lean_file(formalization: "Formalization", header: str) -> str:
    """Return the draft as a Lean file, with the check results as comments."""
    faithfulness = {True: "yes", False: f"no, {formalization.verdict}", None: "not judged"}[
        formalization.faithful
    ]
    results = (
        f"type-checks: {'yes' if formalization.type_checks else f'no. {formalization.error}'}",
        f"faithful: {faithfulness}. {formalization.reason or ''}".rstrip(". "),
        f"attempts: {formalization.attempts}; "
        f"tokens: {formalization.input_tokens:,} in, {formalization.output_tokens:,} out",
        f"context: {', '.join(result.name for result in formalization.context) or 'none'}",
    )
    comments = "\n".join(f"-- {line}" for line in "\n".join(results).splitlines())
    return f"{header}\n{formalization.lean}\n\n{comments}" if formalization.lean else comments
