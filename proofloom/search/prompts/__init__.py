"""The prompts of the search stages."""

from pathlib import Path

from proofloom.llm.prompt import PromptTemplate

TAGLINE, JUDGE, REWRITE = (
    PromptTemplate(Path(__file__).with_name(f"{name}.jinja"))
    for name in ("tagline", "judge", "rewrite")
)
