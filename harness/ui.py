"""Starts `proofloom ui` with its daemon, and drives it with a real browser."""

import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import dagster as dg
import httpx
import psutil
from playwright.sync_api import sync_playwright

from harness.ports import find_free_port, wait_for_url
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.sensors.months import TARGET_ASSETS

TIMEOUT_SECONDS = 1800
CHECKS_QUERY = """{ assetNodes { assetKey { path } assetChecksOrError { ... on AssetChecks {
    checks { name executionForLatestMaterialization { evaluation {
        success metadataEntries { label ... on IntMetadataEntry { intValue } }
} } } } } } }"""


@contextmanager
def start_ui(stop_signal=signal.SIGTERM):
    """Start the UI and yield its URL. On exit, assert that none of its processes survives."""
    port = find_free_port()
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, "-m", "proofloom", "ui", "--port", str(port)]) as ui:
        try:
            wait_for_url(f"{address}/server_info", ui)
            yield address
            descendants = psutil.Process(ui.pid).children(recursive=True)
        finally:
            ui.send_signal(stop_signal)
    assert ui.returncode == (0 if stop_signal is signal.SIGTERM else -stop_signal)
    wait_until(lambda: not any(map(is_alive, descendants)), timeout=30)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def open_browser_page(address, width=1600, height=1000, scale=1):
    """Yield a page on `address`. Close it early, because its polling loads the web server."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": width, "height": height}, device_scale_factor=scale, base_url=address
        )
        page.set_default_timeout(600_000)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        yield page


def launch_backfill(address, months):
    with open_browser_page(address) as page:
        page.goto("/locations/proofloom.definitions/jobs/arxiv_month")
        page.get_by_role("button", name="Materialize all").first.click()
        field = page.get_by_role("dialog").get_by_role("textbox").first
        field.fill(f"[{months[0]}...{months[-1]}]")
        field.press("Enter")
        page.get_by_text(f"{len(months)} partitions").first.wait_for()
        page.get_by_role("button", name="Launch backfill").click()
        page.get_by_role("dialog").wait_for(state="hidden")


def read_freshness_checks(address):
    """Return `passed` and the counts of each asset's `up_to_date`, or None if the UI shows none."""
    response = httpx.post(f"{address}/graphql", json={"query": CHECKS_QUERY}, timeout=600)
    results = {}
    for node in response.json()["data"]["assetNodes"]:
        for check in node["assetChecksOrError"]["checks"]:
            if check["name"] == "up_to_date":
                evaluation = (check["executionForLatestMaterialization"] or {}).get("evaluation")
                results[node["assetKey"]["path"][0]] = evaluation and {
                    "passed": evaluation["success"],
                    **{
                        entry["label"]: entry["intValue"] for entry in evaluation["metadataEntries"]
                    },
                }
    assert results
    return results


def is_backfill_complete(home, instance):
    bridged = instance.get_latest_materialization_event(dg.AssetKey("bridge_edges"))
    return bridged and not Plan(home, Selection(stages_named(TARGET_ASSETS))).unfinished_steps


def wait_until(condition, timeout=TIMEOUT_SECONDS):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition was not met within timeout={timeout} s"
        time.sleep(1)
    return value
