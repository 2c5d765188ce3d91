"""The calibrated parameters that search and the bridge read. This module has no heavy imports."""

from typing import TYPE_CHECKING, NamedTuple

from proofloom.search.embedding.config import EmbeddingConfig

if TYPE_CHECKING:
    from proofloom.search.embedding.encoders import Vectors

#: The embedder that `retrieval/weights.toml` and the default `bridge_floor` were fitted for.
REFERENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class Calibration(NamedTuple):
    """Embedder-specific parameters. The defaults are those of `REFERENCE_MODEL`."""

    cosine_scale: float = 1.0
    """With `cosine_offset`, maps a query's cosines to the range of the reference model's."""
    cosine_offset: float = 0.0
    dense_weights: dict[str, list[float]] | None = None
    """Replaces the `dense` table of `weights.toml`."""
    bridge_floor: float = 0.6

    def rescale_cosines(self, cosines: "Vectors") -> "Vectors":
        return self.cosine_scale * cosines + self.cosine_offset


REFERENCE_CALIBRATION = Calibration()


def is_reference_embedder(config: EmbeddingConfig) -> bool:
    """Return whether `config` has the model, commit and prompts of the default calibration."""
    has_instruction = config.query_instruction or config.document_instruction
    return config.model == REFERENCE_MODEL and not config.is_updated and not has_instruction
