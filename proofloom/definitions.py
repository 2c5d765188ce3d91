"""The Dagster code location."""

import warnings
from collections.abc import Mapping

import dagster as dg

from proofloom.assets.jobs import build_asset_definitions
from proofloom.assets.releases import prepare_release
from proofloom.assets.training_requests import create_training_run
from proofloom.assets.update import update_all_assets
from proofloom.home import Home
from proofloom.resources.stage_resources import STAGE_RESOURCES
from proofloom.resources.warehouse import WarehouseResource
from proofloom.sensors.months import build_new_months, finish_backfills
from proofloom.sensors.registry import sync_registered_inputs
from proofloom.sensors.releases import build_new_releases
from proofloom.sensors.staleness import build_stale_assets
from proofloom.sensors.training import build_requested_training

# Dagster warns about a parameter that it passes itself when it binds resources to a sensor's job.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)


def build_definitions(home: Home, resources: Mapping[str, object] | None = None) -> dg.Definitions:
    """Return the assets, jobs, sensors and resources of `home`.

    Each of `resources` replaces the default resource with its key.
    """
    default_resources = {
        "warehouse": WarehouseResource(home=str(home.directory)),
        "pipes": dg.PipesSubprocessClient(),
        **STAGE_RESOURCES,
    }
    automation = dg.Definitions(
        jobs=[update_all_assets, prepare_release, create_training_run],
        sensors=[
            sync_registered_inputs,
            finish_backfills,
            build_new_months,
            build_new_releases,
            build_requested_training,
            build_stale_assets,
        ],
    )
    assets = build_asset_definitions({**default_resources, **(resources or {})})
    return dg.Definitions.merge(assets, automation)


@dg.definitions
def defs() -> dg.Definitions:
    """Return the definitions of the home that `PROOFLOOM_HOME` names.

    Stored runs refer to this function by name, so it must not be renamed.
    """
    return build_definitions(Home.open())
