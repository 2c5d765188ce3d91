import click

from proofloom.resources.queues import CPU_QUEUE, QUEUES


@click.command("worker")
@click.option(
    "--queue",
    "queues",
    type=click.Choice(QUEUES),
    multiple=True,
    default=[CPU_QUEUE],
    show_default=True,
    help="The queue to consume. Repeat the option for both.",
)
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="The number of concurrent runs. Each uses every core.",
)
def start_worker(queues: tuple[str, ...], runs: int) -> None:
    """Execute the runs that `proofloom ui` launches on another machine.

    It needs the settings `storage`, `cluster.postgres` and `cluster.redis`. Ctrl-C stops it
    once its runs have ended.
    """
    from proofloom.core.errors import InvalidInputError
    from proofloom.home import Home
    from proofloom.resources.instance import open_instance

    home = Home.open()
    if not home.settings.cluster.redis:
        raise InvalidInputError(
            "A worker needs the settings storage, cluster.postgres and cluster.redis"
        )
    with open_instance(home) as instance:
        # `open_instance` has already verified that Celery is installed.
        from proofloom.resources.dagster_internals.worker import run_worker

        run_worker(home, instance, queues, runs)
