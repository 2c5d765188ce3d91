"""The job that clones a release, installs its toolchain, and builds it and the Lean worker."""

import dagster as dg
from pydantic import Field

from proofloom.assets.partitions import sync_partitions
from proofloom.core.errors import ProofloomError
from proofloom.resources.instance import tag_run_with_process
from proofloom.resources.run_logging import forward_logs
from proofloom.resources.warehouse import WarehouseResource

RELEASE_TAG = "proofloom/release"
CORPUS_TAG = "proofloom/corpus"


class ReleaseConfig(dg.Config):
    tag: str = Field(default="", description="The release tag. The default is the latest.")


@dg.op
def register_release(
    context: dg.OpExecutionContext, config: ReleaseConfig, warehouse: WarehouseResource
) -> None:
    """Build the release and the Lean worker for its toolchain, and register its partitions."""
    from proofloom.corpora.add import refresh_corpora
    from proofloom.corpora.manifest import read_manifest
    from proofloom.corpora.releases import add_release
    from proofloom.corpora.shards import open_project
    from proofloom.lean_env.self_test import ensure_self_test_passed

    tag_run_with_process(context.instance, context.run)
    home = warehouse.open_home()
    try:
        with forward_logs(context.log):
            tag, revision = add_release(home, config.tag)
            origin = read_manifest(home.storage, revision.key).origin
            toolchain = open_project(origin).toolchain
            # Fail once here, instead of once in every shard.
            ensure_self_test_passed(toolchain)
            if other_corpora := home.settings.releases.also_train_on:
                refresh_corpora(home, other_corpora)
    except ProofloomError as error:
        raise dg.Failure(str(error)) from error
    sync_partitions(home, context.instance)
    context.instance.add_run_tags(context.run_id, {RELEASE_TAG: tag, CORPUS_TAG: revision.corpus})
    context.log.info(
        f"{revision.key} is commit {origin.commit}, on Lean {toolchain.version}. "
        f"Shards: {len(revision.shards)}"
    )


@dg.job(name="release", tags={"dagster/priority": "1"})
def prepare_release() -> None:
    """Register a release of `releases.corpus`. The sensor `new_releases` then builds it."""
    register_release()
