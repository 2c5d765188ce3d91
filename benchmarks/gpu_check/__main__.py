"""Compare the GPU code path with stock implementations, on randomly initialised models.

    python -m benchmarks.gpu_check [PART...] [--free-gib 23] [--config CONFIG.json] [--device cpu]

Nothing is downloaded. Each output line is a JSON object with the metrics of one arm of a part.
"""

import argparse
import json
import sys
from pathlib import Path

from proofloom.core.errors import ProofloomError
from proofloom.ml.device import require_device, restrict_to_one_gpu

PARTS = ("training", "agreement", "generation", "embedding", "resume")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--arms", nargs="+", help="Run only these arms of each part")
    parser.add_argument("--steps", type=int, default=40, help="Timed training steps")
    parser.add_argument("--tokens", type=int, default=500, help="Median example length in tokens")
    parser.add_argument("--prompts", type=int, default=256, help="Replies to generate")
    parser.add_argument("--texts", type=int, default=4096, help="Texts to embed")
    parser.add_argument("--config", type=Path, help="A config.json to use as the model shape")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--free-gib", type=float, help="GPU memory to leave free, in GiB")
    arguments = parser.parse_args()
    if unknown_parts := set(arguments.parts) - set(PARTS):
        parser.error(f"Unknown part {unknown_parts.pop()!r}; expected one of {PARTS}")
    restrict_to_one_gpu()
    try:
        require_device(arguments.device)
    except ProofloomError as error:
        sys.exit(str(error))

    from benchmarks.gpu_check import embedding, generation, resume, training
    from benchmarks.gpu_check.workload import Workload, limit_free_memory

    workload = Workload(
        device=arguments.device,
        config=json.loads(arguments.config.read_bytes()) if arguments.config else None,
        arms=arguments.arms,
        step_count=arguments.steps,
        median_length=arguments.tokens,
        prompt_count=arguments.prompts,
        text_count=arguments.texts,
    )
    benchmarks = {
        "training": training.compare_speed,
        "agreement": training.compare_losses,
        "generation": generation.compare_speed,
        "embedding": embedding.compare_speed,
        "resume": resume.check_resume,
    }
    with limit_free_memory(arguments.free_gib):
        for part in arguments.parts or PARTS:
            for metrics in benchmarks[part](workload):
                print(json.dumps({"part": part} | metrics), flush=True)


if __name__ == "__main__":
    main()
