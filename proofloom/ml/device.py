"""Select and check the compute device, before anything is downloaded or loaded."""

import os

from proofloom.core.errors import EnvironmentSetupError
from proofloom.settings.training import Device


def require_device(device: Device, gpus: int = 1) -> None:
    if device == "cpu":
        return
    import torch

    if not (gpu_count := torch.cuda.device_count()):
        raise EnvironmentSetupError(
            f"This training run asks for a GPU, and torch {torch.__version__} finds none here. "
            'Run it on a machine with CUDA, or set training.recipe = "cpu" and leave '
            "training.device unset."
        )
    if gpu_count < gpus:
        raise EnvironmentSetupError(
            f"training.gpus is {gpus}, and this machine shows only {gpu_count}"
        )


def select_device() -> Device:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def has_fused_kernels(device_type: str) -> bool:
    """Return whether FlashAttention and compiled kernels are used.

    They need Ampere or a later GPU, and are opt-in because they have not been run on one.
    """
    import torch

    requested = device_type == "cuda" and os.environ.get("PROOFLOOM_FUSED_KERNELS") == "1"
    return requested and bool(torch.cuda.get_device_capability() >= (8, 0))


def restrict_to_one_gpu() -> None:
    """Limit `CUDA_VISIBLE_DEVICES` to one GPU. Call this before torch initialises CUDA.

    A `Trainer` that detects several GPUs would use `DataParallel`.
    """
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
