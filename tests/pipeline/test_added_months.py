"""Whole-graph assets read only the months that changed, and append the rows that those add."""

import shutil
from dataclasses import replace

import pytest

from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline import stage_context
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse.materialization_records import read_record, write_record
from proofloom.warehouse.views import Warehouse
from tests.support.papers import materialize_assets, query_rows, write_paper

ASSET = "cross_paper_edges"
STAGE = STAGE_BY_ASSET[ASSET]
EDGES = "SELECT src_id, dep_id FROM informal_edges WHERE NOT starts_with(src_id, dep_paper_id)"
EXPECTED_EDGES = [
    ("2302.00001@b", "2301.00001@a"),
    ("2302.00001@b", "2304.00001@a"),
    ("2304.00001@b", "2301.00001@a"),
]


def add_month(home, month_number, *cited_month_numbers):
    """Add a paper that uses its own first lemma, and that of each cited month's paper."""
    citations = "".join(rf"\cite[Lemma 1.1]{{k{n}}}" for n in cited_month_numbers)
    body = (
        r"\begin{lemma}\label{a} Every bounded chain has a supremum. \end{lemma}"
        rf"\begin{{lemma}}\label{{b}}\uses{{a}} It follows from {citations}. \end{{lemma}}"
    )
    entries = "".join(f"@misc{{k{n}, eprint = {{230{n}.00001}}}}" for n in cited_month_numbers)
    directory = home.directory / f"230{month_number}.00001"
    write_paper(directory, body + r"\bibliography{r}", files={"r.bib": entries})
    add_papers(home, [directory])
    materialize_assets(home, "citations")


def get_files(home):
    return read_record(home.storage, ASSET, "all").table_files["informal_edges"].keys()


@pytest.fixture(scope="module")
def extended_template(tmp_path_factory):
    home = Home.open(tmp_path_factory.mktemp("extended"))
    add_month(home, 1)
    add_month(home, 2, 1, 4)
    add_month(home, 3)
    materialize_assets(home, "edge_quality")
    add_month(home, 4, 1)
    return home


@pytest.fixture
def extended_home(extended_template, tmp_path):
    """A home whose whole-graph assets cover three of its four months."""
    return Home.open(shutil.copytree(extended_template.directory, tmp_path / "copy"))


def test_appended_edges_have_the_version_of_a_full_build(extended_home):
    old_files = get_files(extended_home)
    [appended] = build_partition(extended_home, STAGE, "all").values()
    appended_files = get_files(extended_home)
    assert old_files < appended_files
    assert sorted(query_rows(extended_home, EDGES)) == EXPECTED_EDGES
    # The rebuild of a fresh partition replaces its files.
    [rebuilt] = build_partition(extended_home, STAGE, "all").values()
    assert appended_files.isdisjoint(get_files(extended_home))
    assert rebuilt.record._replace(table_files=None) == appended.record._replace(table_files=None)


@pytest.mark.parametrize("cause", ["interrupted", "no_digests", "damage", "version", "file_count"])
def test_stored_edges_are_replaced_if_they_cannot_be_kept(extended_home, monkeypatch, cause):
    storage, stage, [old_file] = extended_home.storage, STAGE, get_files(extended_home)
    record = read_record(storage, ASSET, "all")
    match cause:
        case "interrupted":
            write_record(storage, ASSET, "all", record._replace(inputs=None))
        case "no_digests":
            stored = record._asdict()
            del stored["month_digests"], stored["content_hash"]
            storage.write_json(f"receipts/{ASSET}/all", stored)
        case "damage":
            storage.write(old_file, storage.read(old_file)[:-1])
        case "version":
            stage = replace(STAGE, version="next")
        case "file_count":
            monkeypatch.setattr(stage_context, "MAX_PARTITION_FILES", 1)
    build_partition(extended_home, stage, "all")
    assert old_file not in get_files(extended_home)
    assert sorted(query_rows(extended_home, EDGES)) == EXPECTED_EDGES


def test_update_reads_no_unrelated_month(extended_home, monkeypatch):
    read_months, query_partitions = set(), Warehouse.query_partitions

    def record_months(warehouse, query, partitions_by_table, *parameters):
        read_months.update(*partitions_by_table.values())
        return query_partitions(warehouse, query, partitions_by_table, *parameters)

    monkeypatch.setattr(Warehouse, "query_partitions", record_months)
    materialize_assets(extended_home, "edge_quality")
    assert read_months == {"2023-01", "2023-02", "2023-04"}
    assert query_rows(extended_home, "SELECT DISTINCT expected FROM edge_quality") == [(4,)]


def test_later_plan_checks_only_damaged_and_changed_partitions(extended_home):
    storage, selection = extended_home.storage, Selection(stages_named(["papers"]))
    records = {m: read_record(storage, "papers", m) for m in ("2023-01", "2023-02", "2023-03")}
    files = [file for record in records.values() for file in record.table_files["papers"]]
    storage.delete(files[0])
    previous = Plan(extended_home, selection)
    for file in files[1:]:
        storage.delete(file)
    write_record(storage, "papers", "2023-02", records["2023-02"]._replace(version="changed"))
    plan = Plan(extended_home, selection, previous=previous)
    assert [damage.partition for damage in plan.damage] == ["2023-01", "2023-02"]
    assert [damage.partition for damage in Plan(extended_home, selection).damage] == list(records)
