"""Finds the missing, stale and damaged steps of a selection, and batches the runnable ones."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from proofloom.core.errors import InvalidInputError
from proofloom.core.storage import cache_json_reads
from proofloom.home import Home
from proofloom.papers.months import (
    list_former_months,
    list_months_with_sources,
    needs_first_download,
)
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.selection import Selection, include_upstream
from proofloom.pipeline.stage import GLOBAL_PARTITION, Stage
from proofloom.pipeline.stages import STAGE_BY_ASSET, STAGES
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog, get_partition_keys
from proofloom.warehouse.corpus_registry import Revision, get_corpus_name
from proofloom.warehouse.integrity import PartitionKey
from proofloom.warehouse.materialization_records import MaterializationRecord
from proofloom.warehouse.training_runs import TrainingRun


class StepState(StrEnum):
    FRESH = "fresh"
    STALE = "stale"
    """Built, but its inputs or those of an upstream step have changed since."""
    MISSING = "missing"
    DAMAGED = "damaged"
    """Built, but its stored files differ from its materialisation records."""


class Step(NamedTuple):
    stage: Stage
    partition: str


@dataclass(frozen=True)
class Batch:
    """Stages of one partition, in dependency order, that one run can build."""

    partition: str
    stages: tuple[Stage, ...]

    @property
    def scope(self) -> Scope:
        return self.stages[0].scope

    @property
    def assets(self) -> list[str]:
        return [asset.name for stage in self.stages for asset in stage.assets]

    @property
    def steps(self) -> list[Step]:
        return [Step(stage, self.partition) for stage in self.stages]


def find_skip_reason(catalog: Catalog, stage: Stage, partition: str) -> str | None:
    """Return why no plan contains `partition` of `stage`, or None if it has something to build."""
    home = catalog.home
    if stage.scope is Scope.MONTH:
        is_built = partition in catalog.get_built_partitions("papers")
        if not (
            is_built or list_months_with_sources(home.storage, home.settings.papers, [partition])
        ):
            return f"{partition} has no papers."
    elif stage.scope in (Scope.SHARD, Scope.REVISION):
        revision = catalog.revisions.get(partition)
        if revision and revision.kind not in stage.corpus_kinds:
            return f"{stage.name} does not apply to {revision.corpus}, of kind {revision.kind}."
    return None


class Plan:
    """The state of each step that `selection` requires, in dependency order.

    The steps in `assume_fresh` are treated as fresh regardless of their inputs, and the
    steps of `edited_shards` as stale. A partition that `previous` found undamaged is checked again
    only if its record has changed.
    """

    def __init__(
        self,
        home: Home,
        selection: Selection,
        assume_fresh: Container[Step] = (),
        edited_shards: Container[str] = (),
        previous: "Plan | None" = None,
    ) -> None:
        self._assume_fresh, self._edited_shards = assume_fresh, edited_shards
        self.catalog = Catalog(home)
        self.resolver = InputResolver(self.catalog, STAGE_BY_ASSET)
        self._revisions = self._select_newest_revisions(selection.corpora)
        self._months = self._select_months(selection.months)
        self._former_months = [] if selection.months is None else self._select_former_months()
        """The unselected months that a selected paper has left. Their built steps are planned."""
        self.training_run = self._create_training_run()
        self.stored_partitions = list(self._list_stored_partitions(selection))
        """The selection's built partitions, including earlier revisions and training runs."""
        records = {key: self.catalog.get_record(*key) for key in self.stored_partitions}
        verified = previous._verified_records if previous else {}
        self.damage = self.catalog.integrity.find_damage(
            [key for key, record in records.items() if verified.get(key) != record]
        )
        for damage in self.damage:
            records.pop(damage[:2], None)
        self._verified_records: dict[PartitionKey, MaterializationRecord | None] = records
        sorted_damage = sorted(
            self.damage, key=lambda item: STAGES.index(STAGE_BY_ASSET[item.asset])
        )
        self.damaged_steps = dict.fromkeys(
            Step(STAGE_BY_ASSET[damage.asset], damage.partition) for damage in sorted_damage
        )
        """The steps of `damage`, upstream first."""
        self.states: dict[Step, StepState] = {}
        self._blockers: dict[Step, list[Step]] = {}
        # Every month's fingerprint reads the same registries, whose size grows with the months.
        with cache_json_reads():
            for stage in selection.stages:
                for step in self.list_steps(stage):
                    self._resolve_state(step)
            # A former month may have built an upstream stage, and not the selected one.
            for stage in include_upstream(selection.stages):
                for month in self._list_former_months(stage):
                    self._resolve_state(Step(stage, month))

    @property
    def unfinished_steps(self) -> list[Step]:
        return list(self._blockers)

    def get_ready_batches(self, excluded: Container[Step] = ()) -> list[Batch]:
        """Return the batches that can be launched now, without the steps in `excluded`.

        Create a new plan after they finish.
        """
        batches: dict[tuple[Scope, str], list[Step]] = defaultdict(list)
        for step, blockers in self._blockers.items():
            batch = batches[step.stage.scope, step.partition]
            # A run that embeds on a GPU worker must not also check the mutants there.
            needs_own_run = (
                self.catalog.home.settings.profile == "gpu"
                and "lean" in step.stage.resources
                and any("embedder" in other.stage.resources for other in blockers)
            )
            is_ready = not needs_own_run and all(other in batch for other in blockers)
            if is_ready and step not in excluded:
                batch.append(step)
        return [
            Batch(partition, tuple(step.stage for step in steps))
            for (_, partition), steps in batches.items()
            if steps
        ]

    def _list_stored_partitions(self, selection: Selection) -> Iterator[PartitionKey]:
        corpora, months = {revision.corpus for revision in self._revisions}, set(self._months)
        indexed_corpora = {get_corpus_name(r.index) for r in self._revisions if r.index}

        def is_selected(scope: Scope, partition: str) -> bool:
            match scope:
                case Scope.SHARD | Scope.REVISION:
                    return get_corpus_name(partition) in corpora | indexed_corpora
                case Scope.TRAINING:
                    revisions = self.catalog.training_runs[partition].revisions
                    return corpora.issuperset(map(get_corpus_name, revisions))
                case _:
                    return scope is Scope.GLOBAL or partition in months

        for stage in include_upstream(selection.stages):
            for asset in stage.assets:
                keys = dict.fromkeys(
                    ref.partition for ref in self.catalog.list_all_partitions(asset.name)
                )
                yield from ((asset.name, key) for key in keys if is_selected(stage.scope, key))

    def _select_newest_revisions(self, names: tuple[str, ...]) -> list[Revision]:
        corpora = self.catalog.corpora
        for name in names:
            if name not in corpora:
                raise InvalidInputError(
                    f"No corpus is named {name!r}. Registered: {', '.join(corpora) or '-'}"
                )
        return [corpora[name][-1] for name in dict.fromkeys(names or corpora)]

    def _select_months(self, months: list[str] | None) -> list[str]:
        # A built month stays selected, so its rows are deleted when its last paper is removed.
        monthly_assets = (stage.name for stage in STAGES if stage.scope is Scope.MONTH)
        built_months = {
            month for asset in monthly_assets for month in self.catalog.get_built_partitions(asset)
        }
        selected_months = built_months if months is None else built_months.intersection(months)
        home = self.catalog.home
        source_months = list_months_with_sources(home.storage, home.settings.papers, months)
        return sorted(selected_months.union(source_months))

    def _select_former_months(self) -> list[str]:
        home = self.catalog.home
        months = list_former_months(home.storage, set(self._months))
        # Only an explicit selection may start the download of a whole month.
        return [month for month in months if not needs_first_download(home, month)]

    def _list_former_months(self, stage: Stage) -> list[str]:
        """Return the former months for which the monthly `stage` is built."""
        if stage.scope is not Scope.MONTH:
            return []
        get_built_partitions = self.catalog.get_built_partitions
        return [month for month in self._former_months if month in get_built_partitions(stage.name)]

    def _create_training_run(self) -> TrainingRun | None:
        revisions = [r for r in self._revisions if r.kind != "declarations"]
        if not revisions:
            return None
        run = TrainingRun.from_revisions(self.catalog.home, revisions)
        # The run is added only to this plan's catalog, so planning writes nothing to storage.
        return self.catalog.training_runs.setdefault(run.key, run)

    def list_steps(self, stage: Stage) -> list[Step]:
        """Return the steps of `stage` for the selected corpora and months."""
        match stage.scope:
            case Scope.SHARD | Scope.REVISION:
                keys = [key for r in self._revisions for key in get_partition_keys(stage.name, r)]
            case Scope.TRAINING:
                keys = [self.training_run.key] if self.training_run else []
            case Scope.MONTH:
                keys = sorted([*self._months, *self._list_former_months(stage)])
            case Scope.GLOBAL:
                keys = [GLOBAL_PARTITION]
        return [Step(stage, key) for key in keys]

    def _iter_upstream_steps(self, step: Step) -> Iterator[Step]:
        if step.stage.scope is Scope.GLOBAL:
            # A global stage reads all built partitions, so it waits only for selected ones.
            for asset in step.stage.dependencies:
                yield from self.list_steps(STAGE_BY_ASSET[asset])
        else:
            for asset, partition, *_ in self.resolver.list_upstream_partitions(*step):
                yield Step(STAGE_BY_ASSET[asset], partition)

    def _resolve_state(self, step: Step) -> StepState:
        if step not in self.states:
            blockers = [
                s
                for s in self._iter_upstream_steps(step)
                if self._resolve_state(s) is not StepState.FRESH
            ]
            if step in self._assume_fresh:
                self.states[step] = StepState.FRESH
            elif step in self.damaged_steps:
                self.states[step] = StepState.DAMAGED
                self._blockers[step] = blockers
            elif not (blockers or step.partition in self._edited_shards) and self.resolver.is_fresh(
                *step
            ):
                self.states[step] = StepState.FRESH
            else:
                is_built = step.partition in self.catalog.get_built_partitions(step.stage.name)
                self.states[step] = StepState.STALE if is_built else StepState.MISSING
                self._blockers[step] = blockers
        return self.states[step]
