"""The selection of stages, corpora and months to build."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from proofloom.core.errors import InvalidInputError
from proofloom.pipeline.stage import Stage
from proofloom.pipeline.stages import ASSETS, STAGE_BY_ASSET, STAGES
from proofloom.warehouse.tables import TABLES


@dataclass(frozen=True)
class Selection:
    stages: tuple[Stage, ...] = STAGES
    corpora: tuple[str, ...] = ()
    """Corpus names. An empty tuple selects all corpora."""
    months: list[str] | None = None
    """Months as `YYYY-MM`. None selects all months that have papers."""


def stages_named(names: Iterable[str]) -> tuple[Stage, ...]:
    """Return the stages that build `names`, each an asset, a view, `search` or `all`."""
    choices = {name: [STAGE_BY_ASSET[name]] for name in ASSETS}
    for asset in ASSETS.values():
        if asset.table and asset.table != asset.name:
            choices.setdefault(asset.table, []).append(STAGE_BY_ASSET[asset.name])
    choices["all"] = list(STAGES)
    choices["search"] = choices.get("search_index", [])
    stages: list[Stage] = []
    for name in names:
        if name.lower() not in choices:
            suggestions = [] if name in TABLES else get_close_matches(name.lower(), choices)
            hint = (
                f"Did you mean {' or '.join(suggestions)}?"
                if suggestions
                else ", ".join(sorted(choices))
            )
            raise InvalidInputError(
                f"No asset is named {name!r}. {'' if suggestions else 'Choose from: '}{hint}"
            )
        stages += choices[name.lower()]
    return tuple(dict.fromkeys(stages))


def include_upstream(stages: Iterable[Stage]) -> list[Stage]:
    """Return `stages` and every stage that they read, directly or not, upstream first."""
    included = set(stages)
    for stage in reversed(STAGES):
        if stage in included:
            included.update(STAGE_BY_ASSET[asset] for asset in stage.dependencies)
    return [stage for stage in STAGES if stage in included]


def include_downstream(stages: Iterable[Stage]) -> list[Stage]:
    """Return `stages` and every stage that reads them, directly or not, upstream first."""
    included = set(stages)
    for stage in STAGES:
        if any(STAGE_BY_ASSET[asset] in included for asset in stage.dependencies):
            included.add(stage)
    return [stage for stage in STAGES if stage in included]
