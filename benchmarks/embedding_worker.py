"""Measure one encoder backend in a fresh process, for `benchmarks.embedding`.

Each backend imports its own libraries, so that start-up time includes them.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

Encode = Callable[[list[str]], np.ndarray]

QUERY_COUNT = 100
#: sentence-transformers pads each batch, so it is measured at each size and the fastest counts.
BATCH_SIZES = (8, 32)
QUANTIZED_FILE = "onnx/model_quantized.onnx"


def load_proofloom(model: str, max_tokens: int) -> list[Encode]:
    from proofloom.search.embedding.config import EmbeddingConfig
    from proofloom.search.embedding.encoders import open_encoder

    return [open_encoder(EmbeddingConfig(model, True, max_tokens)).encode]


def load_sentence_transformer(model: str, max_tokens: int, **options: object) -> list[Encode]:
    import torch
    from sentence_transformers import SentenceTransformer

    # Spinning threads would count as CPU time.
    torch.set_num_threads(1)
    encoder = SentenceTransformer(model, device="cpu", **options)
    encoder.max_seq_length = max_tokens
    return [
        partial(encoder.encode, batch_size=size, normalize_embeddings=True) for size in BATCH_SIZES
    ]


def load_onnx_backend(model: str, max_tokens: int) -> list[Encode]:
    from onnxruntime import SessionOptions

    session_options = SessionOptions()
    session_options.intra_op_num_threads = 1
    model_kwargs = {"file_name": QUANTIZED_FILE, "session_options": session_options}
    return load_sentence_transformer(model, max_tokens, backend="onnx", model_kwargs=model_kwargs)


def export_quantized_model(model: str, instruction_set: str, directory: str) -> None:
    """Save `model` in `directory`, with sentence-transformers' dynamic int8 quantisation."""
    from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

    encoder = SentenceTransformer(model, device="cpu", backend="onnx")
    encoder.save_pretrained(directory)
    export_dynamic_quantized_onnx_model(
        encoder, instruction_set, directory, file_suffix="quantized"
    )


LOADERS = {
    "float": load_sentence_transformer,
    "onnx": load_onnx_backend,
    "proofloom": load_proofloom,
}


def measure_call(encode: Encode, texts: list[str]) -> tuple[float, np.ndarray]:
    start = time.process_time()
    vectors = encode(texts)
    return time.process_time() - start, vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=LOADERS)
    parser.add_argument("model")
    parser.add_argument("max_tokens", type=int)
    parser.add_argument("texts", type=Path, help="a JSON list of strings")
    parser.add_argument("output", type=Path, help="the .npz file to write")
    arguments = parser.parse_args()
    texts = json.loads(arguments.texts.read_bytes())
    encoders = LOADERS[arguments.backend](arguments.model, arguments.max_tokens)
    encoders[0](texts[:1])
    startup_seconds = time.process_time()
    seconds, vectors = min((measure_call(e, texts) for e in encoders), key=lambda run: run[0])
    queries = [measure_call(encoders[0], [text]) for text in texts[:QUERY_COUNT]]
    np.savez(
        arguments.output,
        startup_seconds=startup_seconds,
        texts_per_second=len(texts) / seconds,
        query_milliseconds=1000 * np.median([query_seconds for query_seconds, _ in queries]),
        vectors=vectors,
        unbatched_vectors=np.concatenate([vector for _, vector in queries]),
    )


if __name__ == "__main__":
    main()
