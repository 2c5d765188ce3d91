import json
import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.home import Home
from proofloom.llm.ledger import S3_LEDGER_KEY, SpendingCapError, read_spending
from proofloom.papers.add import add_papers
from proofloom.papers.arxiv.client import ArxivClient
from proofloom.papers.arxiv.oai import get_set_spec, harvest_records
from proofloom.papers.arxiv.s3 import BulkTar
from proofloom.papers.month_sources import collect_month_sources
from proofloom.papers.months import list_months_with_sources, resolve_metadata_path
from proofloom.settings.papers import PapersSettings
from tests.support.arxiv_server import build_arxiv_record, start_arxiv_server
from tests.support.cli import run_cli
from tests.support.papers import create_eprint, create_tar, materialize_assets, query_rows

JANUARY = "2024-01"
IDS = [f"2401.0000{number}" for number in range(1, 6)]


@pytest.fixture
def server(home, monkeypatch):
    with start_arxiv_server(monkeypatch) as server:
        yield server


@pytest.fixture
def home_factory(server, monkeypatch):
    def open_home(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"PROOFLOOM_PAPERS__{name.upper()}", str(value))
        return Home.open()

    return open_home


def list_requests(server, prefix):
    return [path for _, path, _ in server.requests if path.startswith(prefix)]


def collect_sources(home, month):
    settings = home.settings.papers
    metadata_path = resolve_metadata_path(settings, home.directory)
    return collect_month_sources(home.storage, settings, metadata_path, month)


def open_client(home):
    return ArxivClient(home.storage, home.settings.papers)


def list_usable_ids(home):
    return [
        source.paper_id for source in collect_sources(home, JANUARY).sources if not source.refusal
    ]


@pytest.mark.parametrize("is_added_first", [False, True])
@pytest.mark.parametrize("month", [None, "2024-02"])
def test_unreadable_copy_does_not_hide_download(
    server, home_factory, tmp_path, is_added_first, month
):
    server.records, server.eprints = [build_arxiv_record(IDS[0])], {IDS[0]: create_eprint()}
    home = home_factory(download="eprints")
    if not is_added_first:
        collect_sources(home, JANUARY)
    (pdf := tmp_path / f"{IDS[0]}.pdf").write_bytes(b"%PDF-1.4")
    assert [result.status for result in add_papers(home, [pdf], month)] == ["refused"]
    assert list_usable_ids(home) == [IDS[0]]


def test_numbered_version_does_not_replace_monthly_download(server, home_factory):
    server.records = [build_arxiv_record(IDS[0])]
    server.eprints = {IDS[0]: create_eprint(), f"{IDS[0]}v1": create_eprint(title="Draft")}
    home = home_factory(download="eprints")
    [download] = collect_sources(home, JANUARY).sources
    [result] = add_papers(home, [f"{IDS[0]}v1"])
    assert result.status == "refused" and "may be older" in result.reason
    assert collect_sources(home, JANUARY).sources[0].snapshot == download.snapshot


def test_default_settings_send_no_requests(server, home_factory):
    home = home_factory()
    assert list_months_with_sources(home.storage, home.settings.papers, [JANUARY]) == []
    assert collect_sources(home, JANUARY).sources == []
    assert server.requests == []


def test_request_interval_below_arxiv_minimum_is_rejected(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_PAPERS__REQUEST_INTERVAL", "1")
    with pytest.raises(InvalidInputError, match="every 3 seconds"):
        Home.open()


def test_arxiv_ids_are_downloaded_with_metadata(server, home_factory):
    server.records = [build_arxiv_record("math/0611800", "math.CA")]
    server.eprints = {"math/0611800v2": create_eprint(), IDS[0]: create_eprint()}
    home = home_factory()
    arguments = ["arXiv:math.CA/0611800v2", "2401.09999", f"https://arxiv.org/abs/{IDS[0]}"]
    assert [result.status for result in add_papers(home, arguments)] == ["added", "added", "failed"]
    materialize_assets(home, "papers")
    assert query_rows(home, "SELECT paper_id, month, title, categories FROM papers ORDER BY 1") == [
        (IDS[0], JANUARY, "Fixed points of monotone maps", []),
        ("math/0611800", "2006-11", "The paper math/0611800", ["math.CA"]),
    ]


@pytest.mark.parametrize("fault", ["cut", "corrupt", (503, {"Retry-After": "0"})])
def test_failed_transfer_is_retried(server, home_factory, fault):
    server.eprints, server.faults = {IDS[0]: create_eprint()}, {1: fault}
    assert add_papers(home_factory(), IDS[:1])[0].status == "added"
    assert len(list_requests(server, "/src")) == 2


def test_retry_after_header_delays_next_request(server, home_factory):
    server.faults = {1: (503, {"Retry-After": "1"}), 3: (429, {"Retry-After": "7200"})}
    home = home_factory()
    with open_client(home) as client:
        assert client.get(f"{home.settings.papers.eprint_url}/{IDS[0]}")[0] == 404
        with pytest.raises(EnvironmentSetupError, match="Run again in 120 min"):
            client.get(f"{home.settings.papers.eprint_url}/{IDS[0]}")
    assert server.requests[1][0] - server.requests[0][0] >= 1
    assert len(server.requests) == 3


def test_rate_limit_applies_across_processes(server, home_factory):
    home_factory(request_interval=0.2)
    server.eprints = dict.fromkeys(IDS, create_eprint())
    command = [sys.executable, "-m", "proofloom", "add", "papers"]
    processes = [subprocess.Popen([*command, *ids]) for ids in (IDS[:2], IDS[2:4])]
    assert [process.wait() for process in processes] == [0, 0]
    timestamps = [timestamp for timestamp, _, _ in server.requests]
    assert len(timestamps) == 8
    assert min(later - earlier for earlier, later in pairwise(timestamps)) >= 0.2
    assert list_usable_ids(Home.open()) == IDS[:4]


def test_eprint_download_resumes_and_rejects_missing_sources(server, home_factory):
    server.records = [
        *map(build_arxiv_record, IDS),
        build_arxiv_record("2401.00009", "hep-th"),
        build_arxiv_record("2402.00001"),
    ]
    server.eprints = {IDS[0]: create_eprint(), IDS[1]: b"%PDF-1.5", IDS[2]: b"%auto-ignore"}
    server.eprints[IDS[4]] = create_eprint()
    server.faults = dict.fromkeys(range(5, 10), (503, {}))
    home = home_factory(download="eprints")
    with pytest.raises(EnvironmentSetupError, match="HTTP 503"):
        materialize_assets(home, "papers", months=[JANUARY])
    materialize_assets(home, "papers", months=[JANUARY])
    assert query_rows(home, "SELECT paper_id, authors FROM papers ORDER BY 1") == [
        (IDS[0], ["Ann Sample"]),
        (IDS[4], ["Ann Sample"]),
    ]
    reasons = dict(query_rows(home, "SELECT item, reason FROM rejects"))
    assert reasons.keys() == set(IDS[1:4])
    assert "PDF" in reasons[IDS[1]] and "withdrawn" in reasons[IDS[2]] and "404" in reasons[IDS[3]]
    assert list_requests(server, "/src").count(f"/src/{IDS[0]}") == 1
    assert len(list_requests(server, "/oai")) == 3


def test_consecutive_download_failures_abort_the_run(server, home_factory):
    server.records = list(map(build_arxiv_record, IDS))
    with pytest.raises(EnvironmentSetupError, match="5 consecutive downloads failed"):
        collect_sources(home_factory(download="eprints"), JANUARY)


@pytest.mark.parametrize("is_token_expired", [False, True])
def test_interrupted_harvest_resumes(server, home_factory, is_token_expired):
    server.records, server.faults = list(map(build_arxiv_record, IDS)), {2: (500, {})}
    with open_client(home_factory()) as client:
        with pytest.raises(EnvironmentSetupError):
            harvest_records(client, JANUARY)
        if is_token_expired:
            server.tokens.clear()
        assert sorted(harvest_records(client, JANUARY)) == IDS
    assert len(server.requests) == (6 if is_token_expired else 4)


def test_earlier_month_harvests_only_uncached_dates(server, home_factory):
    server.records = [
        build_arxiv_record("2311.00001", update_date="2023-11-02"),
        build_arxiv_record("2311.00002"),
    ]
    with open_client(home_factory()) as client:
        assert harvest_records(client, JANUARY) == {}
        assert sorted(harvest_records(client, "2023-11")) == ["2311.00001", "2311.00002"]
        assert harvest_records(client, "2023-12") == {}
    assert len(server.requests) == 2
    assert "from=2023-10-25&until=2023-12-25" in server.requests[1][1]


def test_categories_map_to_oai_set_specs():
    set_specs = map(get_set_spec, ["math", "math.NA", "math-ph", "nlin.SI"])
    assert list(set_specs) == ["math", "math:math:NA", "physics:math-ph", "physics:nlin:SI"]


@pytest.fixture
def bucket_server(server):
    server.records = [
        build_arxiv_record(IDS[0]),
        build_arxiv_record(IDS[1], "hep-th"),
        build_arxiv_record(IDS[2], "cs.LO math.LO"),
    ]
    members = {f"2401/{arxiv_id}.gz": create_eprint() for arxiv_id in IDS[:3]}
    server.tars = {
        "src/arXiv_src_2401_001.tar": create_tar(
            members | {f"2401/{IDS[3]}.pdf": os.urandom(3 << 20)}
        ),
        "src/arXiv_src_2402_001.tar": create_tar({"2402/2402.00001.gz": create_eprint()}),
    }
    return server


def test_bulk_tar_download_resumes_and_is_cached(bucket_server, home_factory):
    bucket_server.faults = {3: "cut"}
    home = home_factory(download="s3")
    assert collect_sources(home, JANUARY).filtered_count == 2
    bucket_server.records.append(build_arxiv_record(IDS[4]))
    home.storage.delete("papers/oai")
    assert list_usable_ids(home) == [IDS[0], IDS[2]]
    ranges = [
        headers["Range"] for _, path, headers in bucket_server.requests if path.endswith(".tar")
    ]
    assert len(ranges) == 2
    assert ranges[0] == "bytes=0-" and int(ranges[1][6:-1]) >= 1 << 20
    assert not list(home.directory.rglob("*.tar"))


def test_downloaded_papers_persist_when_download_is_disabled(bucket_server, home_factory):
    sources = collect_sources(home_factory(download="s3"), JANUARY).sources
    request_count = len(bucket_server.requests)
    assert len(sources) == 2
    assert collect_sources(home_factory(download="off"), JANUARY).sources == sources
    assert collect_sources(home_factory(download="eprints"), JANUARY).sources == sources
    assert len(bucket_server.requests) == request_count


def test_missing_sources_are_requested_only_once(server, home_factory):
    ids = [f"2401.{number:05}" for number in range(1, 13)]
    server.records, server.eprints = (
        list(map(build_arxiv_record, ids)),
        dict.fromkeys(ids[1::2], create_eprint()),
    )
    home = home_factory(download="eprints")
    assert list_usable_ids(home) == list_usable_ids(home) == ids[1::2]
    assert len(list_requests(server, "/src")) == 12


def test_bulk_tar_with_checksum_mismatch_is_discarded(bucket_server, home_factory):
    bucket_server.faults = {3: "corrupt"}
    home = home_factory(download="s3")
    with pytest.raises(EnvironmentSetupError, match="checksum"):
        collect_sources(home, JANUARY)
    assert list_usable_ids(home) == [IDS[0], IDS[2]]


def test_category_filter_skips_explicitly_added_papers(server, home_factory, tmp_path):
    records = [
        build_arxiv_record(IDS[0]),
        build_arxiv_record(IDS[1], "hep-th"),
        build_arxiv_record(IDS[2], "math-ph"),
    ]
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("snapshot.json", "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)))
    (tmp_path / "bulk.tar").write_bytes(
        create_tar({f"2401/{name}.gz": create_eprint() for name in IDS[:4]})
    )
    (tmp_path / f"{IDS[2]}.tar.gz").write_bytes(create_eprint())
    home = home_factory(metadata_file=tmp_path / "archive.zip")
    add_papers(home, [tmp_path / f"{IDS[2]}.tar.gz", tmp_path / "bulk.tar"])
    materialize_assets(home, "papers")
    assert query_rows(home, "SELECT paper_id, abstract FROM papers ORDER BY 1") == [
        (IDS[0], "We prove $a < b$."),
        (IDS[2], "We prove $a < b$."),
    ]
    assert query_rows(home, "SELECT item FROM rejects") == [(IDS[3],)]
    assert list_usable_ids(home_factory(categories='["hep-th"]')) == IDS[1:3]
    assert server.requests == []


def test_corrupt_kaggle_snapshot_error_includes_line_number(home_factory, tmp_path):
    (tmp_path / "snapshot.json").write_text(json.dumps(build_arxiv_record(IDS[0])) + '\n{"id": "24')
    with pytest.raises(InvalidInputError, match="line 2"):
        collect_sources(
            home_factory(metadata_file=tmp_path / "snapshot.json", download="eprints"), JANUARY
        )


def test_eprint_redirect_is_followed_at_most_once(server, home_factory):
    assert PapersSettings().eprint_url == "https://export.arxiv.org/src"
    server.records, server.eprints = (
        list(map(build_arxiv_record, IDS)),
        dict.fromkeys(IDS, create_eprint()),
    )
    old_url = f"http://127.0.0.1:{server.server_port}/e-print"
    assert list_usable_ids(home_factory(download="eprints", eprint_url=old_url)) == IDS
    assert (len(list_requests(server, "/e-print")), len(list_requests(server, "/src"))) == (
        1,
        len(IDS),
    )


def list_tar_requests(server):
    return [
        path.rpartition("/")[2]
        for path in list_requests(server, "/arxiv/")
        if path.endswith(".tar")
    ]


def get_s3_dollars(home):
    return read_spending(home.storage, S3_LEDGER_KEY)["s3://arxiv"]["dollars"]


@pytest.fixture
def split_bucket_server(server):
    """A bucket server with one tar per January paper."""
    server.records = list(map(build_arxiv_record, IDS))
    server.tars = {
        f"src/arXiv_src_2401_00{index}.tar": create_tar({f"2401/{arxiv_id}.gz": create_eprint()})
        for index, arxiv_id in enumerate(IDS, start=1)
    }
    return server


def test_only_tars_that_contain_a_missing_paper_are_downloaded(split_bucket_server, home_factory):
    split_bucket_server.records = [build_arxiv_record(IDS[2]), build_arxiv_record("2401.09999")]
    assert list_usable_ids(home_factory(download="s3")) == [IDS[2]]
    assert list_tar_requests(split_bucket_server) == ["arXiv_src_2401_003.tar"]


@pytest.mark.parametrize(
    ("first_item", "last_item", "arxiv_id", "expected"),
    [
        ("astro-ph0001001", "quant-ph0001119", "math/0001001", True),
        ("astro-ph0001001", "hep-th0001119", "math/0001001", False),
        ("math-ph0001001", "nlin0001001", "math/0001001", True),
        ("hep-th0001001", "math-ph0001001", "math/0001001", True),
        ("2401.00002", "2401.00004", "2401.00004", True),
        ("2401.00002", "2401.00004", "2401.00001", False),
        ("", "", "2401.00001", True),
    ],
)
def test_covers_id_matches_manifest_range(first_item, last_item, arxiv_id, expected):
    assert BulkTar("", "", 0, "", first_item, last_item).covers_id(arxiv_id) is expected


def test_month_above_default_s3_cap_downloads_nothing(split_bucket_server, home_factory):
    split_bucket_server.listed_sizes = dict.fromkeys(split_bucket_server.tars, 20 * 10**9)
    home_factory(download="s3")
    result = run_cli("run", "papers", "--from", JANUARY, "--to", JANUARY, expected_exit_code=1)
    message = " ".join(result.stderr.split())
    assert "5 tars of 2024-01 (100.00 GB) could cost $9.0000" in message
    assert "papers.s3_spending_cap" in message
    assert list_tar_requests(split_bucket_server) == []
    assert "s3://arxiv: 1 calls, $0.00" in run_cli("status").stdout
    assert list_usable_ids(home_factory(s3_spending_cap=10)) == IDS


def test_zero_s3_cap_sends_no_request(bucket_server, home_factory):
    with pytest.raises(SpendingCapError):
        collect_sources(home_factory(download="s3", s3_spending_cap=0), JANUARY)
    assert list_requests(bucket_server, "/arxiv/") == []


@pytest.fixture
def expensive_transfer(monkeypatch):
    """A price of $1 per MB, so that the default cap allows one download of the 3 MB tar."""
    monkeypatch.setattr("proofloom.papers.arxiv.s3.DOLLARS_PER_BYTE", 1e-6)
    monkeypatch.setattr("proofloom.papers.arxiv.s3.MANIFEST_RESERVED_BYTES", 1000)


@pytest.mark.usefixtures("expensive_transfer")
def test_repeated_download_counts_against_s3_cap(bucket_server, home_factory):
    bucket_server.faults = {3: "corrupt"}
    home = home_factory(download="s3")
    with pytest.raises(EnvironmentSetupError, match="checksum"):
        collect_sources(home, JANUARY)
    with pytest.raises(SpendingCapError):
        collect_sources(home, JANUARY)
    assert len(list_tar_requests(bucket_server)) == 1
    assert 3.1 < get_s3_dollars(home) < 3.3


@pytest.mark.usefixtures("expensive_transfer")
def test_denied_request_is_refunded_and_understated_size_is_charged(bucket_server, home_factory):
    bucket_server.faults = {3: (403, {})}
    bucket_server.listed_sizes = dict.fromkeys(bucket_server.tars, 10**6)
    home = home_factory(download="s3", s3_spending_cap=2)
    with pytest.raises(EnvironmentSetupError, match="credentials"):
        collect_sources(home, JANUARY)
    assert get_s3_dollars(home) < 0.01
    with pytest.raises(SpendingCapError):
        collect_sources(home, JANUARY)
    assert get_s3_dollars(home) <= 2


@pytest.mark.usefixtures("expensive_transfer")
def test_concurrent_months_share_the_s3_cap(bucket_server, home_factory):
    bucket_server.records.append(build_arxiv_record("2402.00001"))
    bucket_server.tars["src/arXiv_src_2402_001.tar"] = create_tar(
        {"2402/2402.00001.pdf": bytes(3 << 20)}
    )
    home = home_factory(download="s3", workers=1)
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(collect_sources, home, month) for month in (JANUARY, "2024-02")]
    assert {type(future.exception()) for future in futures} == {type(None), SpendingCapError}
    assert len(list_tar_requests(bucket_server)) == 1
