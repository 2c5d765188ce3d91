"""The stage body for `formalizations`."""

from proofloom.core.markdown import render_markdown_table
from proofloom.pipeline.stage_context import StageContext
from proofloom.search.engine import Engine
from proofloom.search.formalize.checking import open_draft_checker
from proofloom.search.formalize.context import retrieve_declarations, select_target_corpus
from proofloom.search.formalize.evaluation import (
    SUMMARY_HEADER,
    EvaluationItem,
    formalize_both_arms,
    sample_benchmark_items,
    sample_paper_items,
    summarize_arms,
)

ASSET = "formalizations"


def evaluate_formalization(context: StageContext) -> None:
    home, settings = context.home, context.settings.formalize
    llm, judge = context.open_llm("formalize"), context.open_llm("judge")
    if llm is None:
        context.add_metadata(ASSET, skipped="No LLM is set.")
        return
    if not (items := _sample_items(context)):
        reason = "There are no papers, and `formalize.benchmarks` is empty."
        context.add_metadata(ASSET, skipped=reason)
        return
    engine = Engine(home, formality="formal")
    retrieved = [retrieve_declarations(engine, settings, i.text, i.excluded) for i in items]
    all_results = (result for results in retrieved for result in results)
    corpus = select_target_corpus(home.storage, settings, all_results)
    shared_columns = {"model": llm.model, "corpus": corpus and corpus.corpus}
    with open_draft_checker(
        home.storage, home.settings.lean, corpus, settings.imports, context.services.create_pool
    ) as checker:
        rows = list(formalize_both_arms(items, retrieved, checker, llm, judge, settings))
    context.outputs[ASSET].add_rows(row | shared_columns for row in rows)
    summary = render_markdown_table(SUMMARY_HEADER, summarize_arms(rows))
    context.add_metadata(ASSET, scores=summary, **llm.get_usage())


def _sample_items(context: StageContext) -> list[EvaluationItem]:
    settings, seed = context.settings.formalize, context.settings.seed
    if not settings.benchmarks:
        return sample_paper_items(context.inputs, settings.sample, seed)
    paths = (context.home.directory / file.expanduser() for file in settings.benchmarks)
    return [item for path in paths for item in sample_benchmark_items(path, settings.sample, seed)]
