"""The sensor that builds each new release of a library, from its tag to a promoted checkpoint."""

from time import time

import dagster as dg
from pydantic import BaseModel

from proofloom.assets.releases import (
    CORPUS_TAG,
    RELEASE_TAG,
    ReleaseConfig,
    prepare_release,
    register_release,
)
from proofloom.core.errors import EnvironmentSetupError
from proofloom.corpora import git
from proofloom.corpora.releases import get_watched_remote, select_newer_releases, sort_release_tags
from proofloom.home import Home
from proofloom.sensors.attempts import ACTIVE_RUN_STATUSES, ATTEMPT_TAG, AttemptHistory
from proofloom.sensors.build_target import BuildTarget, describe_next_attempt
from proofloom.sensors.ticks import TickResult, define_sensor

#: These depend on the graph, its index, mutants, real breakages and a checkpoint.
TARGET_ASSETS = ["evaluations", "promotions", "bridge_edges", "premise_retriever"]


class ReleasesCursor(BaseModel):
    corpus: str = ""
    remote: str = ""
    seen: list[str] | None = None
    """The release tags seen so far, or None before the first successful poll."""
    waiting: list[str] = []
    """The tags that are not registered yet, oldest first."""
    polled_at: float = 0
    fault: str = ""
    """The error message of the last poll, if it failed."""
    followed: str = ""
    """The id of the `release` run that `goal` was created for."""
    goal: BuildTarget | None = None

    def set_source(self, corpus: str, remote: str) -> None:
        """Set `corpus` and `remote`, and reset the cursor if either changed."""
        if (corpus, remote) != (self.corpus, self.remote):
            self.corpus, self.remote, self.polled_at = corpus, remote, 0
            self.seen, self.waiting, self.goal = None, [], None

    def poll_tags(self, interval_minutes: float) -> None:
        """Append the remote's new release tags to `waiting`, at most once in `interval_minutes`."""
        if time() < self.polled_at + 60 * interval_minutes:
            return
        self.polled_at, self.fault = time(), ""
        try:
            releases = sort_release_tags(git.list_remote_tags(self.remote))
        except EnvironmentSetupError as error:
            self.fault = str(error)
            return
        new_tags = [] if self.seen is None else select_newer_releases(releases, self.seen)
        self.waiting = [tag for tag in releases if tag in new_tags or tag in self.waiting]
        self.seen = sort_release_tags({*(self.seen or ()), *releases})


@define_sensor("new_releases", ReleasesCursor, prepare_release)
def build_new_releases(
    instance: dg.DagsterInstance, home: Home, cursor: ReleasesCursor
) -> TickResult:
    """Retrain on each new release of `releases.corpus`, which is Mathlib by default."""
    if instance.get_run_ids(
        dg.RunsFilter(job_name=prepare_release.name, statuses=ACTIVE_RUN_STATUSES), limit=1
    ):
        return "A release is being registered."
    cursor.set_source(home.settings.releases.corpus, get_watched_remote(home))
    cursor.poll_tags(home.settings.sensors.poll_minutes)
    _update_target(instance, home, cursor)
    if cursor.goal and (requests := cursor.goal.request_next_runs(instance, home)):
        return requests
    if cursor.goal and cursor.goal.is_in_progress:
        return str(cursor.goal)
    if result := _request_next_release(instance, home, cursor):
        return result
    if cursor.goal and not cursor.goal.reached:
        return str(cursor.goal)
    if cursor.fault:
        return f"{cursor.remote} did not respond, and will be polled again. {cursor.fault}"
    latest = cursor.seen[-1] if cursor.seen else "none"
    hint = "" if cursor.goal or not cursor.seen else " To build that one, launch the job `release`."
    return f"Waiting for a new release in {cursor.remote}. The latest is {latest}.{hint}"


def _update_target(instance: dg.DagsterInstance, home: Home, cursor: ReleasesCursor) -> None:
    """Set the cursor's target from the latest successful `release` run, whoever launched it."""
    successes = dg.RunsFilter(
        statuses=[dg.DagsterRunStatus.SUCCESS], tags={CORPUS_TAG: cursor.corpus}
    )
    for run in instance.get_runs(successes, limit=1):
        if run.run_id != cursor.followed:
            cursor.followed, cursor.goal = run.run_id, BuildTarget(assets=TARGET_ASSETS)
            if (tag := run.tags[RELEASE_TAG]) in cursor.waiting:
                del cursor.waiting[: cursor.waiting.index(tag) + 1]
    if cursor.goal:
        cursor.goal.corpora = [cursor.corpus, *home.settings.releases.also_train_on]


def _request_next_release(
    instance: dg.DagsterInstance, home: Home, cursor: ReleasesCursor
) -> TickResult:
    """Return a run request for the oldest waiting tag, a skip reason, or an empty list."""
    while cursor.waiting:
        tag = cursor.waiting[0]
        attempts = AttemptHistory.load(instance, cursor.remote, cursor.corpus, tag)
        attempt_time = attempts.get_next_attempt_time(home.settings.sensors.retry_minutes)
        if attempt_time <= time():
            request = dg.RunRequest(
                attempts.run_key,
                dg.RunConfig(ops={register_release.name: ReleaseConfig(tag=tag)}),
                tags={ATTEMPT_TAG: attempts.key, RELEASE_TAG: tag},
                job_name=prepare_release.name,
            )
            return [request]
        if len(cursor.waiting) == 1:
            return f"{tag} could not be registered. {describe_next_attempt(attempt_time)}"
        # A release that fails to build must not block later releases.
        del cursor.waiting[0]
    return []
