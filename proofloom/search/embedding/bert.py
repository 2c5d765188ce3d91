"""A compiler from sentence-transformers BERT models to onnxruntime's fused int8 operators.

The graph is built from the weights rather than traced, so it needs no torch and is independent of
the transformers version. Its input is a batch of unpadded, equal-length texts. Activations are
quantised per token, so a text's vector does not depend on the rest of its batch.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

CONTRIB_DOMAIN = "com.microsoft"
# Without VNNI, x86 sums pairs of products in 16 bits, which full-range int8 weights overflow.
MAX_QUANTIZED_WEIGHT = 63
POOLING_MODES = {"mean": "mean", "mean_tokens": "mean", "cls": "cls", "cls_token": "cls"}


class BertGraphBuilder:
    def __init__(self, weights: dict[str, NDArray[Any]], epsilon: float) -> None:
        self.weights = {name.removeprefix("bert."): array for name, array in weights.items()}
        self.epsilon = epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.quantization_constants = [
            self.add_constant(np.array(*v)) for v in ((1, np.float32), (128, np.uint8))
        ]

    def add_constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def get_weights(self, *names: str) -> NDArray[np.float32]:
        return np.concatenate([self.weights[name] for name in names]).astype(np.float32)

    def add_node(
        self, operator: str, *inputs: str, domain: str = CONTRIB_DOMAIN, **attributes: object
    ) -> str:
        name = f"node{len(self.nodes)}"
        outputs = [name, "mask"] if operator == "EmbedLayerNormalization" else [name]
        self.nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return name

    def add_quantization(self, source: str) -> tuple[str, str]:
        """Quantise `source` per token. Return the uint8 tensor (zero point 128) and its scales."""
        add_standard_node = partial(self.add_node, domain="")
        max_magnitude = add_standard_node("ReduceMax", add_standard_node("Abs", source), axes=[-1])
        token_scale = add_standard_node(
            "Div", max_magnitude, self.add_constant(np.array(127, np.float32))
        )
        return add_standard_node(
            "QuantizeLinear",
            add_standard_node("Div", source, token_scale),
            *self.quantization_constants,
        ), token_scale

    def add_linear(self, source: tuple[str, str], name: str) -> str:
        matrix = self.get_weights(f"{name}.weight").T
        scale = np.abs(matrix).max(axis=0).clip(1e-12) / MAX_QUANTIZED_WEIGHT
        weights = self.add_constant(np.rint(matrix / scale).astype(np.int8))
        (values, token_scale), (unit_scale, zero_point) = source, self.quantization_constants
        product = self.add_node(
            "MatMulIntegerToFloat",
            values,
            weights,
            unit_scale,
            self.add_constant(scale),
            zero_point,
        )
        bias = self.add_constant(self.get_weights(f"{name}.bias"))
        return self.add_node(
            "Add", self.add_node("Mul", product, token_scale, domain=""), bias, domain=""
        )

    def add_norm_constants(self, name: str) -> list[str]:
        parts = ("weight", "bias")
        return [self.add_constant(self.get_weights(f"{name}.LayerNorm.{part}")) for part in parts]

    def add_residual_block(self, source: str, residual: str, name: str) -> str:
        # Add and LayerNormalization are vectorised; the fused SkipLayerNormalization is not.
        dense = self.add_linear(self.add_quantization(source), f"{name}.dense")
        added = self.add_node("Add", dense, residual, domain="")
        inputs = (added, *self.add_norm_constants(name))
        return self.add_node("LayerNormalization", *inputs, domain="", epsilon=self.epsilon)

    def add_embeddings(self) -> str:
        words, positions, types = (
            self.get_weights(f"embeddings.{kind}_embeddings.weight")
            for kind in ("word", "position", "token_type")
        )
        tables = (self.add_constant(words), self.add_constant(positions + types[0]))
        inputs = ("tokens", "", *tables, "", *self.add_norm_constants("embeddings"))
        return self.add_node("EmbedLayerNormalization", *inputs, epsilon=self.epsilon)

    def add_encoder_layer(self, source: str, name: str, head_count: int) -> str:
        parts, quantized = ("query", "key", "value"), self.add_quantization(source)
        projected = [self.add_linear(quantized, f"{name}.attention.self.{part}") for part in parts]
        attended = self.add_node("MultiHeadAttention", *projected, num_heads=head_count)
        attention_output = self.add_residual_block(attended, source, f"{name}.attention.output")
        intermediate = self.add_node(
            "Gelu",
            self.add_linear(self.add_quantization(attention_output), f"{name}.intermediate.dense"),
        )
        return self.add_residual_block(intermediate, attention_output, f"{name}.output")


def compile_bert(
    fetch_file: Callable[[str], Path | None], output_directory: Path
) -> dict[str, Any] | None:
    """Write the ONNX graph and tokenizer to `output_directory`, and return the inference metadata.

    Return None if the architecture is unsupported. `fetch_file` returns the path of a model file,
    or None if the model has no such file.
    """

    def read_json(name: str) -> Any:
        file = fetch_file(name)
        return json.loads(file.read_bytes()) if file else {}

    config, pooling = (
        read_json("config.json"),
        _get_pooling_mode(read_json("1_Pooling/config.json")),
    )
    modules = {module["type"].rpartition(".")[2] for module in read_json("modules.json")}
    positions = config.get("position_embedding_type", "absolute")
    if (
        (config.get("model_type"), config.get("hidden_act"), positions)
        != ("bert", "gelu", "absolute")
        or modules - {"Normalize"} != {"Transformer", "Pooling"}
        or not pooling
        or not (tokenizer := fetch_file("tokenizer.json"))
        or not (weights := fetch_file("model.safetensors"))
    ):
        return None
    builder = BertGraphBuilder(load_file(weights), config["layer_norm_eps"])
    hidden = builder.add_embeddings()
    for layer_index in range(config["num_hidden_layers"]):
        hidden = builder.add_encoder_layer(
            hidden, f"encoder.layer.{layer_index}", config["num_attention_heads"]
        )
    graph_io = (
        [helper.make_tensor_value_info("tokens", TensorProto.INT32, ["texts", "length"])],
        [helper.make_tensor_value_info(hidden, TensorProto.FLOAT, None)],
    )
    model = helper.make_model(
        helper.make_graph(builder.nodes, "bert", *graph_io, builder.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB_DOMAIN, 1)],
        ir_version=8,
    )
    (output_directory / "model.onnx").write_bytes(model.SerializeToString())
    (output_directory / "tokenizer.json").write_bytes(tokenizer.read_bytes())
    trained_length = read_json("sentence_bert_config.json").get("max_seq_length")
    return {
        "pooling": pooling,
        "max_tokens": trained_length or config["max_position_embeddings"],
        "prompts": read_json("config_sentence_transformers.json").get("prompts") or {},
    }


def _get_pooling_mode(config: dict[str, Any]) -> str | None:
    """Return the pooling mode in `config`, or None if it is unsupported."""
    prefix = "pooling_mode_"
    enabled_modes = [
        key.removeprefix(prefix) for key in config if key.startswith(prefix) and config[key]
    ]
    mode = str(config.get("pooling_mode") or "+".join(enabled_modes))
    return POOLING_MODES.get(mode) if config.get("include_prompt", True) else None
