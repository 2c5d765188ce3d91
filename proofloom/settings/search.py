"""The `[search]` settings."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from proofloom.core.settings_section import SettingsSection

Representation = Literal["tagline", "signature"]


class SearchSettings(SettingsSection):
    embedder: str | None = None
    """A sentence-transformers model: a hub id or a directory. The default depends on `profile`."""
    quantise: bool | None = None
    """Run a BERT embedder with int8 weights on the CPU; a GPU, if present, still encodes large
    inputs. Otherwise sentence-transformers runs the model. On by default in the `cpu` profile.
    """
    max_tokens: int | None = Field(default=None, ge=8)
    """The embedder's input limit: by default 128 tokens, or 1,024 in the `gpu` profile.

    At 128 or fewer, signatures and docstrings are abridged.
    """
    query_instruction: str | None = None
    """The literal prefix of each query.

    The default is a mathematical instruction for Qwen3-Embedding, and the model's own prompt
    otherwise. `""` adds no prefix.
    """
    document_instruction: str | None = None
    """The prefix of each tagline and signature, with defaults as for `query_instruction`.

    Changing it invalidates all embeddings.
    """
    representations: frozenset[Representation] = frozenset({"tagline", "signature"})
    """The texts to embed: `tagline`, and `signature` (with the declaration's name).

    With both, a tagline derived from the signature is skipped. With neither, no model is loaded,
    search uses only terms, names and the graph, and the bridge has only author-tagged edges.
    """
    index_dimensions: PositiveInt = 512
    """The number of leading dimensions in a vector index. Hits are rescored with all dimensions."""
    bridge_floor: float | None = Field(default=None, ge=-1, le=1)
    """The minimum cosine of a pair for the judge. The default comes from `search_calibration`."""
    bridge_confidence: float = Field(default=0.5, ge=0, le=1)
    """The minimum `confidence` of a bridge edge that has no author's tag and no verdict."""
    min_judged_confidence: float = Field(default=0.01, ge=0, le=1)
    """The judge skips a pair with a lower `confidence`. 0 judges every nearest pair."""
    similar_floor: float = Field(default=0.95, ge=-1, le=1)
    """The minimum cosine of a pair in `similar_statements`."""
    benchmarks: tuple[Path, ...] = ()
    """Query files for `search_evaluation`, absolute or relative to the home.

    Each line has a `query`, the accepted names or ids in `gold`, and optionally `kind` and `style`.
    """
