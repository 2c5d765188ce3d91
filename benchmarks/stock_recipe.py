"""APRIL's hyperparameters in a stock `SFTTrainer`, which the training benchmarks compare with."""

from pathlib import Path
from typing import Any

from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback
from trl import SFTConfig, SFTTrainer

BATCH_SIZE = 8
PROJECTIONS = ("q", "k", "v", "o", "gate", "up", "down")


def create_lora_config(dropout: float) -> Any:
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=32,
        lora_alpha=64,
        lora_dropout=dropout,
        target_modules=[f"{name}_proj" for name in PROJECTIONS],
    )


def create_stock_trainer(
    model: Any,
    tokenizer: Any,
    rows: list[dict[str, Any]],
    output_directory: Path,
    dropout: float = 0.1,
    **overrides: Any,
) -> Any:
    """Return a one-epoch trainer with APRIL's hyperparameters, trl's defaults and `overrides`."""
    arguments = {
        "output_dir": str(output_directory),
        "num_train_epochs": 1,
        "per_device_train_batch_size": BATCH_SIZE,
        "learning_rate": 1e-4,
        "lr_scheduler_type": "cosine",
        "warmup_steps": len(rows) // BATCH_SIZE // 10,
        "weight_decay": 0.01,
        "max_grad_norm": 1.0,
        "max_length": 2048,
        "save_strategy": "no",
        "logging_steps": 1,
        "disable_tqdm": True,
        "report_to": "none",
    }
    trainer = SFTTrainer(
        model=model,
        args=SFTConfig(**arguments | overrides),
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        peft_config=create_lora_config(dropout),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer
