"""Compare Proofloom's int8 encoder with sentence-transformers' float and int8 ONNX backends.

    python -m benchmarks.embedding PAIRS.jsonl [MODEL]... [--onnx-packages DIRECTORY]

Each line of PAIRS has a `query` in LaTeX and the Lean `signature` that it should retrieve. Every
round runs each backend in a fresh process, and all times are CPU times.

The ONNX backend needs optimum-onnx, which requires transformers < 4.58 and so cannot be installed
beside Proofloom. Install it into a separate DIRECTORY:

    pip install --target DIRECTORY --no-deps optimum-onnx==0.1.0 optimum==2.1.0
        sentence-transformers==5.7.0 transformers==4.57.6 tokenizers==0.22.2 huggingface-hub==0.36.2
        datasets==4.4.1
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from proofloom.search.embedding.config import PROFILE_DEFAULTS, EmbeddingConfig
from proofloom.search.embedding.encoders import open_encoder
from proofloom.search.text.descriptions import format_signature
from proofloom.search.text.words import latex_to_text

WORKER = "benchmarks.embedding_worker"
EXPORT_SCRIPT = f"import sys, {WORKER} as worker; worker.export_quantized_model(*sys.argv[1:])"
DEFAULT_MODEL, MAX_TOKENS = PROFILE_DEFAULTS["cpu"]

Measurement = dict[str, np.ndarray]


def run_python(*arguments: object, packages: Path | None = None) -> None:
    """Run Python with `arguments`, with the directory `packages` first on its import path."""
    paths = filter(None, (packages, os.environ.get("PYTHONPATH")))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True)


def measure_backends(
    model: str, texts: list[str], arguments: argparse.Namespace, directory: Path
) -> dict[str, list[Measurement]]:
    """Return each backend's measurement in every round. Compilation and export are not timed."""
    texts_path, output_path = directory / "texts.json", directory / "measurement.npz"
    texts_path.write_text(json.dumps(texts))
    open_encoder(EmbeddingConfig(model, True, MAX_TOKENS))
    backends: dict[str, tuple[object, Path | None]] = {"proofloom": (model, None)}
    if not arguments.no_stock:
        backends["float"] = model, None
    if packages := arguments.onnx_packages:
        exported = directory / "exported"
        run_python("-c", EXPORT_SCRIPT, model, arguments.isa, exported, packages=packages)
        backends["onnx"] = exported, packages
    measurements: dict[str, list[Measurement]] = {backend: [] for backend in backends}
    for _ in range(arguments.rounds):
        for backend, (source, packages) in backends.items():
            worker_arguments = backend, source, MAX_TOKENS, texts_path, output_path
            run_python("-m", WORKER, *worker_arguments, packages=packages)
            with np.load(output_path) as arrays:
                measurements[backend].append(dict(arrays))
    return measurements


def print_results(backend: str, rounds: list[Measurement], reference: np.ndarray | None) -> None:
    """Print the timings and accuracy of `backend`. `reference` has the float model's vectors."""
    print(f"  {backend}")
    for metric in ("texts_per_second", "query_milliseconds", "startup_seconds"):
        values = [measurement[metric] for measurement in rounds]
        print(f"    {metric}: {np.median(values):.1f} ({min(values):.1f} to {max(values):.1f})")
    vectors, unbatched = rounds[0]["vectors"], rounds[0]["unbatched_vectors"]
    queries, signatures = np.split(vectors, 2)
    scores = queries @ signatures.T
    ranks = (scores > scores.diagonal()[:, None]).sum(axis=1)
    print(f"    Hit@1 {np.mean(ranks < 1):.3f}, Hit@10 {np.mean(ranks < 10):.3f}")
    for label, other in (("unbatched", unbatched), ("float", reference)):
        if other is not None:
            cosines = (vectors[: len(other)] * other).sum(axis=1)
            print(f"    cosine with {label}: mean {cosines.mean():.4f}, min {cosines.min():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("models", nargs="*", default=[DEFAULT_MODEL])
    parser.add_argument("--no-stock", action="store_true", help="skip the float backend")
    parser.add_argument("--onnx-packages", type=Path, help="measure the ONNX backend from here")
    parser.add_argument("--isa", default="avx512_vnni", help="its target: avx2, avx512 or arm64")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    pairs = [json.loads(line) for line in arguments.pairs.read_bytes().splitlines()]
    texts = [latex_to_text(pair["query"]) for pair in pairs]
    texts += [format_signature("", pair["signature"]) for pair in pairs]
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as directory:
            measurements = measure_backends(model, texts, arguments, Path(directory))
        reference = measurements["float"][0]["vectors"] if "float" in measurements else None
        print(f"{model}: medians of {arguments.rounds} rounds, with ranges")
        for backend, rounds in measurements.items():
            print_results(backend, rounds, reference)


if __name__ == "__main__":
    main()
