"""The prompt templates for notation extraction and edge judging."""

from pathlib import Path

from proofloom.llm.prompt import PromptTemplate

NOTATION = PromptTemplate(Path(__file__).with_name("notation.jinja"))
EDGE_JUDGE = PromptTemplate(Path(__file__).with_name("edge_judge.jinja"))
