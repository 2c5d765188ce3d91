import logging
from typing import TYPE_CHECKING, BinaryIO

import click

from proofloom.cli.output import json_option, print_json, print_table
from proofloom.core.errors import InvalidInputError, ProofloomError

if TYPE_CHECKING:
    from proofloom.home import Home
    from proofloom.search.engine import SearchResult
    from proofloom.search.premises.goal_search import GoalSearch

logger = logging.getLogger(__name__)

MAX_TEXT_LENGTH = 300


@click.command("search")
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option(
    "--queries",
    "file",
    type=click.File("rb"),
    help='Answer each {"query": …} line of this file (- for standard input), in JSON Lines.',
)
@click.option("--limit", default=10, show_default=True, help="Results for each query.")
@click.option("--corpus", "corpora", multiple=True, help="Only this corpus. Repeatable.")
@click.option(
    "--formality",
    type=click.Choice(["formal", "informal", "both"], case_sensitive=False),
    default="both",
    help="Only Lean declarations, or only the statements of papers.",
)
@click.option("--kind", "kinds", multiple=True, help="Only this kind, such as lemma. Repeatable.")
@click.option("--premises", is_flag=True, help="Look for the lemmas that would prove the query.")
@click.option(
    "--import",
    "imports",
    multiple=True,
    metavar="MODULE",
    help="With --premises: only theorems that importing MODULE provides. Repeatable.",
)
@click.option(
    "--at",
    "position",
    metavar="MODULE:LINE",
    help="With --premises: only theorems in scope at this line of a registered module.",
)
@click.option("--rewrite", is_flag=True, help="Have the LLM restate the query as a docstring too.")
@json_option
def search_graph(
    words: tuple[str, ...],
    file: BinaryIO | None,
    limit: int,
    corpora: tuple[str, ...],
    formality: str,
    kinds: tuple[str, ...],
    premises: bool,
    imports: tuple[str, ...],
    position: str | None,
    rewrite: bool,
    as_json: bool,
) -> None:
    """Find declarations and statements, from prose, LaTeX, Lean or a name."""
    from proofloom.home import Home
    from proofloom.search.engine import Engine
    from proofloom.search.retrieval.query import validate_query
    from proofloom.search.retrieval.query_file import parse_query_file

    if bool(words) == bool(file):
        raise InvalidInputError("Pass either QUERY or --queries FILE")
    if file:
        queries = [line["query"] for line in parse_query_file(file.read(), "The file of queries")]
    else:
        queries = [validate_query(" ".join(words))]
    home, side = Home.open(), None if formality == "both" else formality
    has_scope = bool(imports) or position is not None
    accepts_goals = premises and not (kinds or rewrite or side == "informal")
    if has_scope and (not accepts_goals or (imports and position is not None)):
        raise InvalidInputError(
            "--import and --at need --premises, and cannot be combined with each other, --kind, "
            "--rewrite or --formality informal"
        )
    goals = {query for query in queries if accepts_goals and (has_scope or "⊢" in query)}
    goal_search = _open_goal_search(home, imports, position, corpora) if goals else None
    engines: dict[str, Engine | GoalSearch] = (
        dict.fromkeys(goals, goal_search) if goal_search else {}
    )
    if other_queries := set(queries) - engines.keys():
        engine = Engine(
            home,
            corpora=corpora,
            formality=side,
            kinds=kinds,
            premises=premises,
        )
        engines |= dict.fromkeys(other_queries, engine)
        if engine.excluded_partitions:
            logger.warning(
                "Skipped indexes built with another embedder: "
                f"{', '.join(engine.excluded_partitions)}. "
                "`proofloom run search` rebuilds them."
            )
    search_texts = queries
    if rewrite:
        from proofloom.llm.client import open_llm
        from proofloom.search.retrieval.rewrite import rewrite_queries

        if not (llm := open_llm(home, "query")):
            raise InvalidInputError("--rewrite requires an LLM. Set llm.model or llm.models.query.")
        search_texts = rewrite_queries(llm, queries)
    for query, text in zip(queries, search_texts, strict=True):
        results = engines[query].search(text, limit)
        if as_json or file:
            print_json({"query": query, "results": [result._asdict() for result in results]})
        elif results:
            print_table(("name", "kind", "source", "says"), map(_format_result_row, results))
        else:
            logger.info("Nothing was found.")


def _open_goal_search(
    home: "Home", imports: tuple[str, ...], position: str | None, corpora: tuple[str, ...]
) -> "GoalSearch | None":
    """Return None if `home` has no premise retriever and the search index can answer instead."""
    from proofloom.search.premises.goal_search import GoalSearch
    from proofloom.search.premises.retriever import MISSING_RETRIEVER_MESSAGE, load_retriever

    if retriever := load_retriever(home):
        return GoalSearch(retriever, imports, position, corpora)
    if imports or position is not None:
        raise ProofloomError(MISSING_RETRIEVER_MESSAGE)
    logger.info(f"Using the search index. {MISSING_RETRIEVER_MESSAGE}")
    return None


def _format_result_row(result: "SearchResult") -> tuple[str, ...]:
    text = result.text if result.formality == "formal" else result.tagline
    truncated = text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
    name = f"{result.name} [number uncertain]" if result.ref_uncertainty else result.name
    return name, result.kind, result.source, truncated
