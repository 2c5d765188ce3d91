"""Encoder backends: int8 on onnxruntime, and sentence-transformers."""

import json
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol, get_args

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.files import write_atomically
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.machine import count_usable_cores, get_cache_directory
from proofloom.core.model_files import download_model, download_snapshot
from proofloom.search.batches import iter_batches
from proofloom.search.embedding.config import EmbeddingConfig, Role

Vectors = NDArray[np.float32]
#: Tokens per batch: enough to amortise reading the weights, and few enough to fit the CPU cache.
BATCH_TOKENS = 256
#: An unmeasured estimate of how many texts the CPU encodes in the time that torch takes to start.
MIN_GPU_TEXTS = 1024


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], role: Role = "document") -> Vectors:
        """Return a unit vector for each of the non-empty sequence `texts`."""

    def tokenize_text(self, text: str) -> list[str | None]:
        """Return the tokens of `text` without special tokens, and None for an unknown one."""


def normalize_vectors(vectors: NDArray[Any]) -> Vectors:
    floats = np.asarray(vectors, dtype=np.float32)
    units: Vectors = floats / np.linalg.norm(floats, axis=-1, keepdims=True).clip(1e-12)
    return units


class QuantizedOnnxEncoder:
    def __init__(self, directory: Path, metadata: dict[str, Any], config: EmbeddingConfig) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._metadata, self._config = metadata, config
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(config.max_tokens, metadata["max_tokens"]))
        options = onnxruntime.SessionOptions()
        # One thread per batch avoids synchronisation, and makes results independent of the core
        # count.
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(
            directory / "model.onnx", options, providers=["CPUExecutionProvider"]
        )

    def encode(self, texts: Sequence[str], role: Role = "document") -> Vectors:
        if (prompt := self._config.get_instruction(role)) is None:
            prompt = self._metadata["prompts"].get(role) or ""
        tokens = [self._tokenizer.encode(prompt + text).ids for text in texts]
        if len(texts) == 1:
            return normalize_vectors(self._encode_batch(tokens))
        order = sorted(range(len(texts)), key=lambda index: len(tokens[index]))
        groups = [
            batch
            for length, same_length in groupby((tokens[index] for index in order), len)
            for batch in iter_batches(same_length, max(BATCH_TOKENS // length, 1))
        ]
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            return normalize_vectors(
                np.concatenate(list(pool.map(self._encode_batch, groups)))[np.argsort(order)]
            )

    def tokenize_text(self, text: str) -> list[str | None]:
        tokens = self._tokenizer.encode(text, add_special_tokens=False).tokens
        # A Unigram model names no unknown token.
        unknown_token = getattr(self._tokenizer.model, "unk_token", None)
        return [None if token == unknown_token else token for token in tokens]

    def _encode_batch(self, tokens: list[list[int]]) -> Vectors:
        [states] = self._session.run(None, {"tokens": np.array(tokens, np.int32)})
        pooled: Vectors = (
            states[:, 0] if self._metadata["pooling"] == "cls" else states.mean(axis=1)
        )
        return pooled


class SentenceTransformerEncoder:
    def __init__(self, config: EmbeddingConfig) -> None:
        from sentence_transformers import SentenceTransformer

        # Only sentence-transformers resolves a name without an owner.
        if config.commit and "/" in config.model:
            directory = download_model(config.model, config.commit)
            config = config._replace(model=str(directory), commit=None)
        # On a GPU, `use_kernels` would download unpinned native code from the hub.
        options = {"use_kernels": False} | ({"dtype": "bfloat16"} if has_bfloat16_gpu() else {})
        self._config = config
        self._model = SentenceTransformer(
            config.model, revision=config.commit, model_kwargs=options
        )
        self._model.max_seq_length = min(config.max_tokens, self._model.max_seq_length)

    def encode(self, texts: Sequence[str], role: Role = "document") -> Vectors:
        from proofloom.search.embedding.token_batches import encode_by_token_count

        prompt = self._config.get_instruction(role)
        return normalize_vectors(encode_by_token_count(self._model, texts, role, prompt))

    def tokenize_text(self, text: str) -> list[str | None]:
        tokenizer = self._model.tokenizer
        return [
            None if token == tokenizer.unk_token else token for token in tokenizer.tokenize(text)
        ]


class GpuOffloadingEncoder:
    """An encoder that runs large inputs on the GPU, and the rest in int8 on the CPU."""

    def __init__(self, cpu_encoder: Encoder, config: EmbeddingConfig) -> None:
        self._cpu_encoder, self._config = cpu_encoder, config

    @cached_property
    def _bulk_encoder(self) -> Encoder:
        if not has_bfloat16_gpu():
            return self._cpu_encoder
        with _report_load_errors(self._config):
            return SentenceTransformerEncoder(self._config)

    def encode(self, texts: Sequence[str], role: Role = "document") -> Vectors:
        encoder = self._bulk_encoder if len(texts) >= MIN_GPU_TEXTS else self._cpu_encoder
        return encoder.encode(texts, role)

    def tokenize_text(self, text: str) -> list[str | None]:
        return self._cpu_encoder.tokenize_text(text)


def has_bfloat16_gpu() -> bool:
    import torch

    return bool(torch.cuda.is_available() and torch.cuda.is_bf16_supported(False))


@lru_cache(maxsize=1)
def open_encoder(config: EmbeddingConfig) -> Encoder:
    encoder = _load_encoder(config)
    for role in get_args(Role):
        # Distinct texts get equal vectors when truncation keeps only the instruction.
        if config.get_instruction(role) and np.allclose(*encoder.encode(["0", "1"], role)):
            raise InvalidInputError(
                f"search.{role}_instruction fills all the tokens that {config.model} reads "
                f"(search.max_tokens={config.max_tokens}). Shorten it, or raise that limit."
            )
    return encoder


def _load_encoder(config: EmbeddingConfig) -> Encoder:
    with _report_load_errors(config):
        if config.quantise:
            directory, metadata = _ensure_compiled_model(config)
            if metadata:
                encoder = QuantizedOnnxEncoder(directory, metadata, config)
                # Without an NVIDIA driver there is no GPU, so torch need not be imported.
                has_driver = shutil.which("nvidia-smi")
                return GpuOffloadingEncoder(encoder, config) if has_driver else encoder
        return SentenceTransformerEncoder(config)


@contextmanager
def _report_load_errors(config: EmbeddingConfig) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EnvironmentSetupError) as error:
        raise EnvironmentSetupError(
            f"The embedder {config.model} could not be loaded. Check search.embedder, and that "
            f"this machine can reach the model hub. {error}"
        ) from error


def _ensure_compiled_model(config: EmbeddingConfig) -> tuple[Path, dict[str, Any] | None]:
    """Return the compiled model's directory and metadata. Only the first call contacts the hub."""
    compiler_digest = digest_file(Path(__file__).with_name("bert.py"))
    directory = get_cache_directory(
        "embedders",
        digest_values(config.model, config.files_digest or config.commit, compiler_digest),
    )
    metadata_path = directory / "recipe.json"
    with FileLock(directory / "lock"):
        if not metadata_path.exists():
            from proofloom.search.embedding.bert import compile_bert

            with write_atomically(metadata_path) as temporary_path:
                compiled = compile_bert(partial(_fetch_model_file, config), directory)
                temporary_path.write_text(json.dumps(compiled))
    return directory, json.loads(metadata_path.read_text())


def _fetch_model_file(config: EmbeddingConfig, name: str) -> Path | None:
    from huggingface_hub.utils.tqdm import disable_progress_bars

    directory = Path(config.model)
    if not config.files_digest:
        # The hub's client warns if no file matches, and every model has `config.json`.
        with disable_progress_bars():
            directory = download_snapshot(config.model, config.commit, [name, "config.json"])
    return file if (file := directory / name).exists() else None
