"""The configuration that determines a text's vector. Vectors of different keys are never mixed."""

from pathlib import Path
from typing import Literal, NamedTuple

from proofloom.core.hashing import digest_values
from proofloom.core.model_pins import find_cached_commit, read_pins
from proofloom.core.storage import Storage
from proofloom.settings import Settings

Role = Literal["query", "document"]

PROFILE_DEFAULTS = {
    "cpu": ("sentence-transformers/all-MiniLM-L6-v2", 128),
    "gpu": ("Qwen/Qwen3-Embedding-8B", 1024),
}
#: Increment when a change to the int8 graph changes its vectors.
QUANTIZATION_VERSION = 2
#: The `Instruct:` and `Query:` labels are the format that Qwen3-Embedding was trained on.
QWEN_QUERY_INSTRUCTION = (
    "Instruct: Find the theorem or definition that has the same mathematical content as this "
    "query, which may be prose, LaTeX or Lean\nQuery:"
)
QWEN_DOCUMENT_INSTRUCTION = (
    "Encode this theorem or definition by its mathematical content, whatever its notation.\n"
)


class EmbeddingConfig(NamedTuple):
    """An embedder and its options.

    Shards store the fields by position: append new ones, with defaults.
    """

    model: str
    quantise: bool
    max_tokens: int
    files_digest: str | None = None
    """For a model in a local directory, a digest of its file names, sizes and modification times.
    """
    commit: str | None = None
    """The hub commit to load. None for a directory, and for a model that has no pin yet."""
    is_updated: bool = False
    """Whether `commit` differs from the model's initial commit in this home."""
    query_instruction: str | None = None
    """The prefix of each query. None selects the model's own prompt, as it does for documents."""
    document_instruction: str | None = None

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """The fields that identify the vectors. Defaults are omitted, to keep stored keys valid."""
        optional_fields = {
            "commit": self.commit if self.is_updated else None,
            "query_instruction": self.query_instruction,
            "document_instruction": self.document_instruction,
        }
        return *self[:4], *(item for item in optional_fields.items() if item[1] is not None)

    @property
    def key(self) -> str:
        return (
            digest_values(self.fingerprint, QUANTIZATION_VERSION)
            if self.quantise
            else digest_values(self.fingerprint)
        )

    @property
    def cache_key(self) -> str:
        """The key of the vector cache. A new query instruction changes no document's vector."""
        return self._replace(query_instruction=None).key

    def get_instruction(self, role: Role) -> str | None:
        return self.query_instruction if role == "query" else self.document_instruction


def get_embedding_config(settings: Settings, storage: Storage) -> EmbeddingConfig:
    """Return the configuration that `settings` and the pins in `storage` select, offline."""
    search = settings.search
    model, max_tokens = PROFILE_DEFAULTS[settings.profile]
    model, files_digest = search.embedder or model, None
    query_instruction, document_instruction = search.query_instruction, search.document_instruction
    if "qwen3-embedding" in model.lower():
        if query_instruction is None:
            query_instruction = QWEN_QUERY_INSTRUCTION
        if document_instruction is None:
            document_instruction = QWEN_DOCUMENT_INSTRUCTION
        # The model's default document prompt is empty, so `""` and None share cached vectors.
        document_instruction = document_instruction or None
    if (directory := Path(model).expanduser()).is_dir():
        stats = (
            (file.name, file.stat()) for file in sorted(directory.rglob("*")) if file.is_file()
        )
        files_digest = digest_values(
            [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
        )
        model = str(directory.resolve())
    quantise = settings.profile == "cpu" if search.quantise is None else search.quantise
    pin = read_pins(storage).get(model)
    return EmbeddingConfig(
        model,
        quantise,
        search.max_tokens or max_tokens,
        files_digest,
        commit=pin.commit if pin else None,
        is_updated=bool(pin and pin.is_updated),
        query_instruction=query_instruction,
        document_instruction=document_instruction,
    )


def resolve_commit(storage: Storage, config: EmbeddingConfig) -> EmbeddingConfig:
    """Return `config` with a missing commit filled in, without writing or downloading anything."""
    if config.commit or config.files_digest:
        return config
    if pin := read_pins(storage).get(config.model):
        return config._replace(commit=pin.initial_commit)
    cached = find_cached_commit(config.model)
    return config._replace(commit=cached[1]) if cached else config
