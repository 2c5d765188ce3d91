"""The `proofloom` command. Command modules defer heavy imports, which keeps start-up fast."""

from typing import Any

import click

from proofloom.cli.commands.add_attempts import register_attempts
from proofloom.cli.commands.add_checkpoint import register_checkpoint
from proofloom.cli.commands.add_declarations import register_declarations
from proofloom.cli.commands.add_examples import register_examples
from proofloom.cli.commands.add_lean import register_lean_corpus
from proofloom.cli.commands.add_papers import register_papers
from proofloom.cli.commands.add_theoremgraph import register_theoremgraph
from proofloom.cli.commands.audit import audit_blueprint
from proofloom.cli.commands.bump import bump_project
from proofloom.cli.commands.check_server import start_check_server
from proofloom.cli.commands.checkpoint import manage_checkpoints
from proofloom.cli.commands.demo import run_demo
from proofloom.cli.commands.deps import show_dependencies
from proofloom.cli.commands.diff import show_revision_diff
from proofloom.cli.commands.doctor import check_environment
from proofloom.cli.commands.export import export_views
from proofloom.cli.commands.fix import fix_proofs
from proofloom.cli.commands.formalize import draft_lean_statement
from proofloom.cli.commands.mcp import serve_mcp
from proofloom.cli.commands.model import manage_models
from proofloom.cli.commands.parse import parse_papers
from proofloom.cli.commands.prune import prune_home
from proofloom.cli.commands.remove import remove_input
from proofloom.cli.commands.run import run_assets
from proofloom.cli.commands.search import search_graph
from proofloom.cli.commands.serve import start_server
from proofloom.cli.commands.sql import query_views
from proofloom.cli.commands.status import show_status
from proofloom.cli.commands.trace import show_lineage
from proofloom.cli.commands.ui import start_ui
from proofloom.cli.commands.verify import verify_candidate
from proofloom.cli.commands.worker import start_worker
from proofloom.core.errors import ProofloomError, translate_disk_full_errors
from proofloom.core.garbage_collection import reduce_gc_frequency
from proofloom.core.terminal import configure_logging


class ErrorReportingGroup(click.Group):
    """A command group that prints a `ProofloomError` as a message and exits with its code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with translate_disk_full_errors():
                return super().invoke(ctx)
        except ProofloomError as error:
            click.echo(f"proofloom: {error}", err=True)
            ctx.exit(error.exit_code)


@click.group(
    "add",
    commands=[
        register_attempts,
        register_checkpoint,
        register_declarations,
        register_examples,
        register_lean_corpus,
        register_papers,
        register_theoremgraph,
    ],
)
def add_input() -> None:
    """Register an input: a Lean corpus, proof attempts, papers, declarations or a checkpoint."""


@click.group(
    cls=ErrorReportingGroup,
    commands=[
        add_input,
        audit_blueprint,
        bump_project,
        start_check_server,
        manage_checkpoints,
        run_demo,
        show_dependencies,
        show_revision_diff,
        check_environment,
        export_views,
        fix_proofs,
        draft_lean_statement,
        serve_mcp,
        manage_models,
        parse_papers,
        prune_home,
        remove_input,
        run_assets,
        search_graph,
        start_server,
        query_views,
        show_status,
        show_lineage,
        start_ui,
        verify_candidate,
        start_worker,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
def main() -> None:
    """Repair Lean proofs, and search one graph of formal and informal mathematics."""
    reduce_gc_frequency()
    configure_logging()
