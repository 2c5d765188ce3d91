import torch
from transformers import AutoConfig, AutoModelForCausalLM

TINY_CONFIG = {
    # With so few tokens every suffix has occurred before, so drafts are both right and wrong.
    "vocab_size": 4,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.2,
    "tie_word_embeddings": False,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
ARCHITECTURE_OPTIONS = {
    "mistral": {"sliding_window": 8},
    "gemma3_text": {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]},
    "granite": {"logits_scaling": 2.0, "attention_multiplier": 0.5},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def create_tiny_model(model_type, **changes):
    torch.manual_seed(0)
    options = TINY_CONFIG | ARCHITECTURE_OPTIONS.get(model_type, {}) | changes
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **options)).eval()
