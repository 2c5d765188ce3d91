"""Taglines, embeddings, the index, retrieval and the bridge."""

import os

# onnxruntime and huggingface_hub send telemetry by default, and read these variables on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
