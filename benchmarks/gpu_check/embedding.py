"""Compare batching by token count with stock sentence-transformers on Qwen3-Embedding-8B."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.gpu_check.workload import (
    QWEN3_8B,
    Metrics,
    Workload,
    create_tokenizer,
    sample_lengths,
)
from proofloom.search.batches import iter_batches
from proofloom.search.embedding.encoders import normalize_vectors
from proofloom.search.embedding.token_batches import encode_by_token_count

MEDIAN_LENGTH = 60
MAX_TOKENS = 1024
#: Texts in one call of the encoder, as in the pipeline.
CHUNK_SIZE = 2048


def create_embedder(workload: Workload) -> Any:
    """Return a `SentenceTransformer` with random weights.

    It loads a one-layer model and then substitutes the full one, which avoids writing 15 GB.
    """
    with tempfile.TemporaryDirectory() as directory:
        placeholder = workload.create_model(QWEN3_8B, num_hidden_layers=1).model
        placeholder.save_pretrained(directory)
        create_tokenizer(placeholder.config.vocab_size).save_pretrained(directory)
        embedder = SentenceTransformer(
            directory, device=workload.device, model_kwargs={"use_kernels": False}
        )
    del placeholder
    embedder[0].model = workload.create_model(QWEN3_8B).model
    embedder.max_seq_length = MAX_TOKENS
    return embedder


def create_texts(count: int, vocabulary_size: int) -> list[str]:
    """Return `count` texts that vary in characters per token, as prose and Lean notation do."""
    random = np.random.default_rng(0)
    return [
        " ".join(map(str, random.integers(1, min(10**digits, vocabulary_size), length)))
        for length, digits in zip(
            sample_lengths(count, MEDIAN_LENGTH, MAX_TOKENS, sigma=0.6),
            random.integers(2, 4, count),
            strict=True,
        )
    ]


ARMS = {"stock": lambda embedder, texts: embedder.encode(texts), "ours": encode_by_token_count}


def compare_speed(workload: Workload) -> Iterator[Metrics]:
    """Yield each arm's throughput, with `CHUNK_SIZE` texts per call, in bfloat16 on a GPU."""
    embedder = create_embedder(workload)
    texts = create_texts(workload.text_count, len(embedder.tokenizer))
    reference = None
    for arm, encode in workload.select_arms(ARMS).items():
        encode(embedder, texts[:64])
        start_time = workload.read_clock()
        chunk_vectors = [encode(embedder, chunk) for chunk in iter_batches(texts, CHUNK_SIZE)]
        seconds = workload.read_clock() - start_time
        vectors = normalize_vectors(np.concatenate(chunk_vectors))
        reference = vectors if reference is None else reference
        yield {
            "arm": arm,
            "texts_per_second": round(len(texts) / seconds),
            "min_cosine_with_first_arm": round(float((vectors * reference).sum(1).min()), 4),
            **workload.describe_device(),
        }
