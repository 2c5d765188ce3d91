"""Declaration of the `real_breakages` stage, which reads earlier revisions and git history."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Stage

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _build_real_breakages(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.repair_data import build_real_breakages

    build_real_breakages(context)


def _fingerprint_earlier_texts(home: Home, partition: str) -> object:
    from proofloom.corpora.sources import read_earlier_texts

    return read_earlier_texts(home.storage, partition)


STAGES: tuple[Stage, ...] = (
    Stage(
        (
            Asset(
                "real_breakages",
                "Proofs from a library's history that fail in its newer revision, with the "
                "maintainers' fixes.",
            ),
        ),
        "repair_data",
        _build_real_breakages,
        version="3",
        dependencies=("proofs",),
        fingerprint=_fingerprint_earlier_texts,
        resources=("lean",),
    ),
)
