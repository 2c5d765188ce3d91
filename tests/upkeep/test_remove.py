import json

import pytest

from proofloom.home import Home
from proofloom.ml.checkpoint_import import add_checkpoint
from proofloom.ml.checkpoints import get_default_checkpoint, list_checkpoints
from proofloom.ml.promotion import set_default_checkpoint
from proofloom.papers.add import add_papers
from proofloom.pipeline.theoremgraph.add import add_theoremgraph
from proofloom.pipeline.upkeep.prune import prune_storage
from proofloom.search.engine import Engine
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import Revision, register_revision
from tests.repair.test_april import FILES, write_jsonl_files
from tests.search.library import add_library, add_paper, run_cli
from tests.support.arxiv_server import build_arxiv_record, start_arxiv_server
from tests.support.papers import create_eprint, materialize_assets, query_rows, write_paper
from tests.theoremgraph.test_layout import write_release


def run_remove(home, *arguments, exit_code=0, **options):
    result = run_cli(home, "remove", *arguments, **options)
    assert result.exit_code == exit_code, result.output
    return result


def count_rows(home, view):
    return query_rows(home, f"SELECT count(*) FROM {view}")[0][0]


def test_nothing_is_removed_before_confirmation(format_1_home):
    entries = set(format_1_home.storage.list_entries())
    listed = run_remove(format_1_home, "corpus", "tiny", "--dry-run", "--json").stdout.splitlines()
    assert json.loads(listed[0]) == {"kind": "corpus", "name": "tiny", "detail": "revisions: 2"}
    for answer in ("n\n", ""):
        assert (
            "mutants"
            in run_remove(format_1_home, "corpus", "tiny", exit_code=1, input=answer).stdout
        )
    assert set(format_1_home.storage.list_entries()) == entries


@pytest.mark.parametrize("kind", ["paper", "corpus", "examples", "checkpoint"])
def test_unknown_name_exits_2(home, kind):
    assert "'../absent'" in run_remove(home, kind, "../absent", "--yes", exit_code=2).stderr


def test_removed_paper_has_no_rows_and_can_be_added_again(home, tmp_path):
    papers = [write_paper(tmp_path / name) for name in ("notes", "2401.00001v3", "kept")]
    add_papers(home, papers, "2024-02")
    materialize_assets(home, "statements")
    result = run_remove(home, "paper", "notes", "arXiv:2401.00001", input="y\n")
    assert "`proofloom run papers statements`" in result.stderr
    materialize_assets(home, "statements")
    assert query_rows(home, "SELECT DISTINCT paper_id FROM statements") == [("kept",)]
    older = write_paper(tmp_path / "2401.00001v1", title="First version")
    assert [added.status for added in add_papers(home, [papers[0], older])] == ["added"] * 2
    materialize_assets(home, "papers")
    assert count_rows(home, "papers") == 3


def test_removed_paper_is_not_downloaded_again(home, monkeypatch):
    paper_ids = ["2401.00001", "2401.00002"]
    monkeypatch.setenv("PROOFLOOM_PAPERS__DOWNLOAD", "eprints")
    with start_arxiv_server(monkeypatch) as server:
        server.records = [build_arxiv_record(paper_id) for paper_id in paper_ids]
        server.eprints = dict.fromkeys(paper_ids, create_eprint())
        materialize_assets(Home.open(), "papers", months=["2024-01"])
        run_remove(home, "paper", paper_ids[0], "--yes")
        materialize_assets(Home.open(), "papers", months=["2024-01"])
    assert query_rows(home, "SELECT paper_id FROM papers") == [(paper_ids[1],)]


def test_imported_papers_are_removed(home, tmp_path):
    add_theoremgraph(home, "release", write_release(tmp_path / "release"))
    materialize_assets(home, "statements")
    reject_count = count_rows(home, "rejects")
    run_remove(home, "paper", "2401.00001", "plan", "--yes")
    materialize_assets(home, "statements")
    assert query_rows(home, "SELECT DISTINCT paper_id FROM statements") == [("math/0611800",)]
    assert count_rows(home, "rejects") == reject_count


def test_removed_corpus_is_excluded_from_search_immediately(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")
    home = Home.open()
    for name in ("lib", "lib2"):
        add_library(home, name)
    add_paper(home)
    materialize_assets(home, "search")
    run_remove(home, "corpus", "lib", "--yes")
    results = Engine(home, formality="formal").search("gcd commutative")
    assert {result.id.partition(":")[0] for result in results} == {"lib2"}
    assert query_rows(home, "SELECT DISTINCT corpus FROM history.declarations") == [("lib2",)]
    list(prune_storage(home, 0))
    assert [key for key in home.storage.list_sizes("") if "lib." in key] == []


def test_removed_corpus_keeps_its_checkpoint(format_1_home):
    [checkpoint] = list_checkpoints(format_1_home.storage)
    run_remove(format_1_home, "corpus", "tiny", "--yes")
    for view in ("history.proofs", "history.repair_examples", "evaluations"):
        assert count_rows(format_1_home, view) == 0
    assert count_rows(format_1_home, "papers") == 2
    [kept] = list_checkpoints(format_1_home.storage)
    assert kept.checkpoint_id == checkpoint.checkpoint_id
    assert format_1_home.storage.exists(f"{kept.key}/adapter_model.safetensors")
    for arguments in (["status"], ["trace", kept.checkpoint_id]):
        assert run_cli(format_1_home, *arguments).exit_code == 0
    assert Catalog(format_1_home).find_damage() == []


def test_corpus_that_a_dataset_uses_is_not_removed(format_1_home):
    index = Catalog(format_1_home).corpora["tiny"][-1].key
    dataset = Revision(corpus="rows", revision="r", kind="dataset", shards=(), index=index)
    register_revision(format_1_home.storage, dataset)
    assert "tiny: rows" in run_remove(format_1_home, "corpus", "tiny", "--yes", exit_code=2).stderr


def test_removed_examples_are_excluded_from_training_data(home, tmp_path):
    for name in ("first", "second"):
        run_cli(home, "add", "examples", name, write_jsonl_files(tmp_path / name, FILES))
    materialize_assets(home, "repair_examples")
    assert "remove examples" in run_remove(home, "corpus", "first", "--yes", exit_code=2).stderr
    run_remove(home, "examples", "first", "--yes")
    assert count_rows(home, "history.repair_examples") == 0
    materialize_assets(home, "repair_examples")
    assert query_rows(home, "SELECT DISTINCT corpus FROM repair_examples") == [("second",)]


def test_removing_default_checkpoint_restores_previous_default(format_1_home):
    storage = format_1_home.storage
    [trained] = list_checkpoints(storage)
    # The same weights with another chat format are another checkpoint with the same files.
    directory = str(storage.fetch(trained.key))
    added = [
        add_checkpoint(format_1_home.storage, f, directory, format=f) for f in ("edit", "whole")
    ]
    for checkpoint in (added[0], trained):
        set_default_checkpoint(storage, checkpoint)
    result = run_remove(format_1_home, "checkpoint", trained.checkpoint_id[:8], "--yes")
    assert "`fix` will use edit" in result.stderr
    assert get_default_checkpoint(format_1_home.storage).name == "edit"
    assert count_rows(format_1_home, "checkpoints") == count_rows(format_1_home, "evaluations") == 0
    assert storage.list_relative_keys("artefacts/checkpoints") == []
    run_remove(format_1_home, "checkpoint", "edit", "--yes")
    assert get_default_checkpoint(format_1_home.storage) is None
    assert storage.exists(f"{added[1].key}/adapter_model.safetensors")
    run_remove(format_1_home, "checkpoint", "whole", "--yes")
    assert list_checkpoints(storage) == storage.list_relative_keys("models") == []


def test_unrecoverable_earlier_revision_is_reported_and_can_be_discarded(format_1_home, capsys):
    [shard] = Catalog(format_1_home).corpora["tiny"][0].shards
    format_1_home.storage.delete(f"tables/proofs/asset=proofs/partition={shard}")
    materialize_assets(format_1_home, "proofs")
    assert "proofloom remove damaged" in capsys.readouterr().err
    assert count_rows(format_1_home, "proofs") == 5
    assert shard in run_cli(format_1_home, "sql", "FROM history.proofs").stderr
    assert shard in run_remove(format_1_home, "damaged", "--yes").stdout
    assert count_rows(format_1_home, "history.proofs") == 5
