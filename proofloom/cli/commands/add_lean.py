import logging
from typing import TYPE_CHECKING, Any

import click

from proofloom.cli.dataset_options import add_dataset_options
from proofloom.cli.output import json_option, print_json
from proofloom.core.formatting import format_count

if TYPE_CHECKING:
    from proofloom.home import Home
    from proofloom.warehouse.corpus_registry import Revision

logger = logging.getLogger(__name__)


@click.command("lean")
@click.argument("name")
@click.argument("source")
@click.option(
    "--modules", "prefixes", multiple=True, metavar="PREFIX", help="Only modules with this prefix."
)
@click.option("--revision", metavar="REF", help="A branch, tag or commit, in git or on the Hub.")
@click.option(
    "--history",
    type=click.IntRange(0, 10**9),
    default=0,
    metavar="N",
    help="Look for real breakages in the last N commits.",
)
@click.option("--project", metavar="CORPUS", help="Check the dataset SOURCE against CORPUS.")
@add_dataset_options
@json_option
def register_lean_corpus(name: str, source: str, as_json: bool, **options: Any) -> None:
    """Register a Lean corpus, or a new revision of one.

    SOURCE is `core` (the toolchain's Init and Std), or a Lake project's directory or git URL.

    With --project it is a proof dataset: a JSON Lines or Parquet file, a directory of them, a
    Hugging Face id, or one of herald, lean-workbook, lean-workbook-steps and numinamath-lean.
    """
    from proofloom.corpora.add import add_lean
    from proofloom.home import Home

    home = Home.open()
    report_revision(home, add_lean(home, name, source, **options), as_json)


def report_revision(home: "Home", revision: "Revision", as_json: bool) -> None:
    """Print the size of the newly registered `revision`, and log its first rejected row."""
    from proofloom.corpora.manifest import read_manifest
    from proofloom.corpora.shards import get_proof_table, read_rejected_rows

    name = revision.corpus
    module_count, shard_count = (
        len(read_manifest(home.storage, revision.key).modules),
        len(revision.shards),
    )
    rejected_rows = read_rejected_rows(home.storage, revision.shards[-1])
    if rejected_rows:
        item, reason = rejected_rows[0]
        logger.info(f"Rejected rows: {len(rejected_rows):,}. The first is {item}: {reason}")
        asset = get_proof_table(revision)
        logger.info(f"`proofloom run {asset}` lists them all in the view `rejects`.")
    if as_json:
        counts = {"modules": module_count, "shards": shard_count, "rejected": len(rejected_rows)}
        print_json({"corpus": name, "revision": revision.revision, **counts})
    else:
        unit = "row" if revision.index else "module"
        size = f"{format_count(module_count, unit)} in {format_count(shard_count, 'shard')}"
        click.echo(f"{name} is at revision {revision.revision}: {size}")
