"""Tests the Markdown summary and the annotations for GitHub."""

from dataclasses import replace

from markdown_it import MarkdownIt

from proofloom.bump.github import format_markdown, iter_annotations
from proofloom.bump.records import BumpReport, Notice
from proofloom.fix.records import Finding, Outcome, Report


def test_project_text_stays_text_in_github_output():
    text = "<b>@user</b> `x` ```\n::error::100%"
    finding = Finding("a,b.lean", "x`y", Outcome.OUTSIDE, text, error=text)
    report = BumpReport(Report([finding]), notices=[Notice("A.lean", 1, text)])
    html = MarkdownIt().render(format_markdown(report))
    assert "<b>" not in html
    assert html.count("<li>") == 2
    annotation, _ = iter_annotations(report)
    assert annotation.startswith("::error file=a%2Cb.lean,line=1,")
    assert annotation.endswith("```%0A::error::100%25")
    long_summary = format_markdown(replace(report, notices=report.notices * 5000))
    assert len(long_summary) < 65_536
