import pytest

from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.llm_retry import invalidate_failed_steps
from proofloom.pipeline.selection import Selection, stages_named
from tests.support.cli import run_cli
from tests.support.llm_servers import Response
from tests.support.papers import materialize_assets, query_rows, write_paper

BODY = r"""
\begin{lemma}Every walrus is bounded.\end{lemma}
\begin{lemma}Every chain has a supremum.\end{lemma}
"""


@pytest.fixture
def taglines_builder(home, scripted_llm, tmp_path, monkeypatch):
    """A function that builds two statements' taglines, one of which gets `fault` as its reply."""

    def build_taglines_with_fault(fault):
        monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"notation": ""}')
        monkeypatch.setenv("PROOFLOOM_LLM__RETRIES", "0")
        scripted_llm.reply = lambda prompt: fault if "walrus" in prompt else "A fact."
        add_papers(home, [write_paper(tmp_path / "paper", BODY)], "2024-01")
        materialize_assets(Home.open(), "informal_taglines")

    return build_taglines_with_fault


def test_run_retries_only_failed_items(taglines_builder, home, scripted_llm):
    taglines_builder(Response(status=500))
    scripted_llm.prompts.clear()
    scripted_llm.reply = lambda prompt: "A bound."
    result = run_cli("run", "informal_taglines", "--retry-llm")
    assert "Retrying 1 failed LLM items" in result.stderr
    assert ["walrus" in prompt for prompt in scripted_llm.prompts] == [True]
    assert query_rows(home, "SELECT tagline FROM taglines ORDER BY 1") == [
        ("A bound.",),
        ("A fact.",),
    ]
    assert query_rows(home, "FROM rejects") == []
    assert invalidate_failed_steps(Home.open(), Selection(stages_named(["all"]))) == 0


@pytest.mark.parametrize(
    "fault", [Response(""), Response("?"), Response("A", "length"), Response(status=400)]
)
def test_each_failure_kind_is_retried_within_the_selection(taglines_builder, fault):
    taglines_builder(fault)
    stages = stages_named(["informal_taglines"])
    assert invalidate_failed_steps(Home.open(), Selection(stages, months=["2024-02"])) == 0
    assert invalidate_failed_steps(Home.open(), Selection(stages)) == 1
