"""Compile a model's decoder layers, or recompute their activations, one layer at a time."""

from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint
from transformers import GradientCheckpointingLayer


def compile_layers(model: Any) -> None:
    """Compile each decoder layer of `model`. The layers share one graph for any token count."""
    layers = _get_layers(model)
    if any(parameter.requires_grad for parameter in layers[0].parameters()):
        # Otherwise the first layer alone has an input without gradient, and needs its own graph.
        model.get_input_embeddings().register_forward_hook(
            lambda module, inputs, output: output.requires_grad_(torch.is_grad_enabled())
        )
    for layer in layers:
        layer.forward = torch.compile(layer.forward, dynamic=True)


def checkpoint_layers(model: Any) -> None:
    """Keep only each layer's input, and recompute the rest in the backward pass.

    transformers' own checkpointing is inside the compiled `forward`, where it breaks the graph.
    """
    for layer in _get_layers(model):
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


def _get_layers(model: Any) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]
