import logging

import click

from proofloom.cli.output import json_option, print_json

logger = logging.getLogger(__name__)


@click.command("run")
@click.argument("assets", nargs=-1, required=True, metavar="ASSET...")
@click.option("--corpus", "corpora", multiple=True, metavar="NAME", help="Only this corpus.")
@click.option("--from", "first_month", metavar="YYYY-MM", help="The first arXiv month.")
@click.option("--to", "last_month", metavar="YYYY-MM", help="The last arXiv month.")
@click.option("--retry-llm", is_flag=True, help="Also retry the items that an LLM failed on.")
@json_option
def run_assets(
    assets: tuple[str, ...],
    corpora: tuple[str, ...],
    first_month: str | None,
    last_month: str | None,
    retry_llm: bool,
    as_json: bool,
) -> None:
    """Materialise assets, and their missing, stale or damaged upstream assets.

    An ASSET is a name from `proofloom status`, a view, `search` or `all`.
    """
    from proofloom.cli.materialization import materialize_through_dagster
    from proofloom.corpora.add import refresh_corpora
    from proofloom.home import Home
    from proofloom.papers.months import list_months_between
    from proofloom.pipeline.planner import Plan
    from proofloom.pipeline.selection import Selection, stages_named
    from proofloom.warehouse.asset_layouts import Scope

    selection = Selection(
        stages_named(assets), corpora, list_months_between(first_month, last_month)
    )
    home = Home.open()
    plan = Plan(home, selection)
    steps = plan.states
    # A project that no longer builds must not stop a run that reads only papers.
    if any(step.stage.scope is Scope.SHARD for step in steps):
        for revision in refresh_corpora(home, corpora):
            logger.info(f"{revision.corpus} changed, and is now at revision {revision.revision}")
    if retry_llm:
        from proofloom.pipeline.llm_retry import invalidate_failed_steps

        logger.info(f"Retrying {invalidate_failed_steps(home, selection)} failed LLM items.")
    batches = materialize_through_dagster(home, selection)
    if as_json:
        for batch in batches:
            print_json({"partition": batch.partition, "assets": batch.assets})
    if steps:
        logger.info("Done." if batches or plan.damage else "Up to date.")
    else:
        logger.info("Nothing to build from. See `proofloom add --help`.")
