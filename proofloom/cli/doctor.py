"""The environment checks of `proofloom doctor`."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

from proofloom.core.errors import DamagedDataError, EnvironmentSetupError, ProofloomError
from proofloom.core.machine import count_usable_cores
from proofloom.home import Home
from proofloom.lean_env.self_test import run_self_test
from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.lean_env.worker_build import build_worker
from proofloom.llm.provider import Provider
from proofloom.pipeline.materialise import upgrade_old_records
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection
from proofloom.warehouse.integrity import format_damage


class CheckResult(NamedTuple):
    value: str | None
    problem: str | None = None


def run_checks() -> dict[str, CheckResult]:
    """Run every check, and return the results by name.

    Installs Lean and builds the worker if they are missing. No LLM is called.
    """
    checks: dict[str, Callable[[], object]] = {
        "home": lambda: Home.open().directory,
        "storage": _check_storage,
        "data": _check_data,
        "cores": count_usable_cores,
        "lean": lambda: get_default_toolchain().lean,
        "lean_version": lambda: get_default_toolchain().version,
        "worker": _check_worker,
        "llm": _check_llm_keys,
        "gpu": _check_gpu,
        "elan": lambda: shutil.which("elan"),
        "git": lambda: shutil.which("git"),
    }
    return {name: _run_check(check) for name, check in checks.items()}


def _run_check(check: Callable[[], object]) -> CheckResult:
    try:
        value = check()
    except (ProofloomError, OSError) as error:
        return CheckResult(None, str(error))
    return CheckResult(None if value is None else str(value))


def _check_storage() -> object:
    storage = Home.open().storage
    storage.check_writable()
    return storage.url


def _check_data() -> object:
    plan = Plan(Home.open(), Selection())
    if upgrade_old_records(plan):
        plan = Plan(plan.catalog.home, Selection())
    if plan.damage:
        raise DamagedDataError(format_damage(plan.damage))
    return f"{len(plan.stored_partitions):,} partitions match their records"


def _check_worker() -> object:
    toolchain = get_default_toolchain()
    run_self_test(toolchain)
    return build_worker(toolchain)


def _check_gpu() -> object:
    from proofloom.ml.device import restrict_to_one_gpu, select_device

    restrict_to_one_gpu()
    if select_device() == "cpu":
        return None
    from proofloom.ml.self_test import check_gpu

    return check_gpu()


def _check_llm_keys() -> object:
    all_settings = Home.open().settings
    settings = all_settings.llm
    names = settings.model, *settings.models.values(), *all_settings.evaluation.models
    models = sorted(set(filter(None, names)))
    for model in models:
        if missing_keys := Provider(model, settings).find_missing_keys():
            raise EnvironmentSetupError(
                f"{model} needs {', '.join(missing_keys)} in the environment"
            )
    return ", ".join(models) or None
