"""The prompts of `formalize`."""

from pathlib import Path

from proofloom.llm.prompt import PromptTemplate

DRAFT, RETRY, JUDGE = (
    PromptTemplate(Path(__file__).with_name(f"{name}.jinja"))
    for name in ("draft", "retry", "judge")
)
