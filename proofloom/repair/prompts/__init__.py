"""Prompt templates for LLM mutations and annotations."""

from pathlib import Path

from proofloom.llm.prompt import PromptTemplate

REDACTED = PromptTemplate(Path(__file__).with_name("redacted.jinja"))
ANNOTATION = PromptTemplate(Path(__file__).with_name("annotation.jinja"))
