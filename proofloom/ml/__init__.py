"""Repair models: chat format, LoRA training, generation and evaluation."""

import os

# huggingface_hub reads this variable once, at import time.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Token counts vary between forward passes, which fragments fixed-size GPU memory segments.
os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
