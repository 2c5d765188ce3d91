"""The split of a corpus's modules, and the goals that Lean prints for the held-out ones."""

import hashlib
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from proofloom.corpora.manifest import Manifest
from proofloom.corpora.shards import open_project

SCRIPT = Path(__file__).with_name("CollectGoals.lean")


class Goal(NamedTuple):
    module: str
    kind: str
    """`theorem` for the first goal of a proof, `tactic` for the goal before one tactic."""
    line: int
    """The first line of the theorem."""
    state: str
    plain_state: str
    """The state without notation, as LeanHammer sends it."""
    answers: list[str]
    selectors: dict[str, list[str]]
    """The results of Lean's own selectors. Empty if the goal is not in their sample."""


def hash_module(module: str) -> int:
    return int(hashlib.sha256(module.encode()).hexdigest(), 16)


def get_split(module: str) -> str:
    """Return `test` for a tenth of all module names, `development` for another, else `train`."""
    return {0: "test", 1: "development"}.get(hash_module(module) % 10, "train")


def collect_goals(manifest: Manifest, name: str, output_file: Path, interval: int) -> None:
    """Elaborate the module `name`, and run Lean's selectors on one goal in `interval`."""
    project, module = open_project(manifest.origin), manifest.modules[name]
    options = [f"{key}={value}" for key, value in module.options.items() if "linter" not in key]
    arguments = [str(project.root / module.path), name, str(output_file), str(interval), *options]
    search_path = {"LEAN_PATH": os.pathsep.join(map(str, project.search_path))}
    subprocess.run(
        [project.toolchain.lean, "--threads=1", "--run", SCRIPT, *arguments],
        env=project.toolchain.get_environment() | search_path,
        check=True,
    )


def read_goals(file: Path) -> tuple[set[str], list[Goal]]:
    """Return the theorems that a module's imports make visible in Lean, and its goals."""
    with file.open() as lines:
        visible_names, *rows = map(json.loads, lines)
    return set(visible_names), [Goal(module=file.stem, **row) for row in rows]
