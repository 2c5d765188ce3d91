"""Inputs that are registered during a run."""

from itertools import count

from proofloom.papers.add import add_papers
from proofloom.pipeline.materialise import (
    MAX_LAUNCHES_PER_STEP,
    build_batch_in_process,
    materialise,
)
from proofloom.pipeline.selection import Selection, stages_named
from tests.support.papers import query_rows, write_paper

SELECTION = Selection(stages_named(["cross_paper_edges"]))


def test_paper_added_during_a_run_is_built_by_that_run(home, tmp_path):
    add_papers(home, [write_paper(tmp_path / "first")], "2020-01")
    additions = {"2020-01": ("second", "2020-01"), "all": ("third", "2020-02")}

    def build_and_add(home, batch):
        build_batch_in_process(home, batch)
        if addition := additions.pop(batch.partition, None):
            add_papers(home, [write_paper(tmp_path / addition[0])], addition[1])

    assert materialise(home, SELECTION, build_and_add) == []
    assert query_rows(home, "SELECT count(DISTINCT paper_id) FROM statements") == [(3,)]


def test_run_ends_when_inputs_keep_changing(home, tmp_path, capsys):
    add_papers(home, [write_paper(tmp_path / "first")], "2020-01")
    numbers, partitions = count(), []

    def build_and_add(home, batch):
        build_batch_in_process(home, batch)
        partitions.append(batch.partition)
        add_papers(home, [write_paper(tmp_path / f"paper{next(numbers)}")], "2020-01")

    assert materialise(home, SELECTION, build_and_add) == []
    assert partitions == [*["2020-01"] * MAX_LAUNCHES_PER_STEP, "all"]
    assert "Inputs kept changing" in capsys.readouterr().err


def test_failed_step_is_launched_once(home, tmp_path):
    add_papers(home, [write_paper(tmp_path / "first")], "2020-01")
    batches = []
    unfinished = materialise(home, SELECTION, lambda home, batch: batches.append(batch))
    assert len(batches) == 1
    assert [step.stage.name for step in unfinished] == ["papers", "statements", "cross_paper_edges"]
