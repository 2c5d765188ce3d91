"""Tests of the web page, in a browser whose network access is limited to the server."""

import re

import pytest
from playwright.sync_api import expect

from harness.ui import open_browser_page
from tests.support.served import ARXIV_ID, EQ_DEPENDENT_COUNT, MARKUP

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser_tab(server):
    with open_browser_page(server) as page:
        yield page


@pytest.fixture
def page(browser_tab):
    """Yield the browser page, and fail on any load error, CSP violation or dialog."""
    errors = []
    listeners = {
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
        "dialog": lambda dialog: errors.append(dialog.shutdown()),
    }
    for event, listener in listeners.items():
        browser_tab.on(event, listener)
    browser_tab.set_viewport_size({"width": 1280, "height": 900})
    yield browser_tab
    for event, listener in listeners.items():
        browser_tab.remove_listener(event, listener)
    assert errors == []


def test_links_navigate_from_search_to_statement_dependency_and_counterpart(page):
    page.goto("/")
    page.get_by_role("searchbox").fill("being coprime is symmetric")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("link", name="Nat.Coprime.symm")).to_be_visible()
    page.get_by_role("link", name="Theorem 1.3 (Symmetry)").click()

    heading = page.get_by_role("heading", level=1)
    expect(heading).to_have_text("Theorem 1.3 (Symmetry)")
    top, bottom = (part.bounding_box() for part in page.locator("mfrac").first.locator("mi").all())
    assert top["y"] + top["height"] <= bottom["y"]
    assert page.evaluate("document.fonts.load('1em Formulas').then(faces => faces.length)") == 1
    arxiv = page.get_by_role("link", name="Read on arXiv")
    expect(arxiv).to_have_attribute("href", f"https://arxiv.org/abs/{ARXIV_ID}")

    page.get_by_role("list", name="Uses").get_by_role("link", name="Lemma 1.2").click()
    expect(heading).to_have_text("Lemma 1.2")
    best = page.get_by_role("region", name="In Lean").get_by_role("article").first
    expect(best).to_contain_text(
        re.compile(r"named by the author\s*judged exact\s+similarity 0\.\d\d")
    )
    best.get_by_role("link", name="Nat.gcd_comm").click()
    expect(heading).to_have_text("Nat.gcd_comm")
    expect(page.locator(".subject pre")).to_have_text("(m n : ℕ) : m.gcd n = n.gcd m")
    expect(page.get_by_role("region", name="In the literature")).to_contain_text("Lemma 1.2")


def test_edge_filters_and_offsets_are_stored_in_url(page):
    dependents = page.get_by_role("list", name="Used by").get_by_role("link")
    page.goto("/statement/Nat.gcd")
    expect(dependents).to_have_count(3)
    page.locator(".chip", has_text="in the docstring").click()
    expect(dependents).to_have_count(1)
    assert page.url.endswith("/statement/Nat.gcd?edge_types=docref#graph")
    page.goto("/statement/Eq")
    first_page = dependents.all_inner_texts()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".used_by .pager")).to_contain_text(f"13–24 of {EQ_DEPENDENT_COUNT + 2}")
    page.reload()
    assert len({*first_page, *dependents.all_inner_texts()}) == 24


def test_keyboard_shortcuts_search_and_open_result(page):
    page.goto("/bridge")
    page.keyboard.press("/")
    page.keyboard.type("Nat.gcd_dvd_left\n")
    page.wait_for_url("/search?query=Nat.gcd_dvd_left")
    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Nat.gcd_dvd_left")


def test_repair_page_shows_diff_error_goal_and_explanation(page):
    page.goto("/repairs")
    page.get_by_role("link", name="theorem 22").click()
    page.get_by_label("Filter the examples").fill("n + 7 =")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article")).to_have_count(1)
    page.get_by_role("article").get_by_role("link").click()
    expect(page.locator(".panel.error")).to_have_text("Tactic `rw` failed")
    assert page.locator("del, ins").all_inner_texts() == ["mul_comm", "add_comm"]
    for text in ("⊢ n + 7 = 7 + n", "The goal is about the order of a sum."):
        expect(page.get_by_role("main")).to_contain_text(text)


def test_links_navigate_from_paper_list_to_section_and_back_to_statement(page):
    page.goto("/")
    page.get_by_role("link", name="Papers", exact=True).click()
    page.get_by_label("Filter the papers").fill("NOTE")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article")).to_have_count(1)
    page.get_by_role("link", name="Notes").click()
    expect(page.locator(".cited")).to_have_text(re.compile(r"\|s\|=n\(1\)$"))
    expect(page.get_by_role("article").first).to_contain_text("equal length (1).")
    page.get_by_role("navigation", name="Contents").get_by_role("link", name="3 Divisors").click()
    page.locator("#selected").get_by_role("link", name="Corollary").click()
    expect(page).to_have_title(re.compile(r"Corollary [\d.]+ · Notes · Proofloom"))

    page.goto("/statement/Table.row_99")
    page.locator(".subject").get_by_role("link", name="Table").click()
    expect(page.locator("#selected h2")).to_have_text("Table.row_99")
    expect(page.locator("#selected")).to_be_in_viewport()
    page.get_by_role("link", name="Previous").click()
    expect(page.locator(".pager")).to_contain_text("51–100 of")


def test_next_search_keeps_filters_from_url(page):
    filters = "n_results=5&types=lemma&types=def&authors=Ada&authors=Bo&paper_filter=24"
    page.goto(f"/search?{filters}")
    page.get_by_role("searchbox").fill("$n^2$")
    page.keyboard.press("Enter")
    expect(page).to_have_title("n^2 · Proofloom")
    assert set(filters.split("&")) <= set(page.url.split("&"))


def test_invalid_year_keeps_search_form(client):
    response = client.get("/search?query=gcd&authors=Ada&year_min=soon")
    assert response.status_code == 422
    for text in ('value="gcd"', 'value="Ada"', 'value="soon"', "“From year” must be a year"):
        assert text in response.text


def test_repair_filters_count_matching_examples_and_collapse_on_phone(page):
    page.goto("/repairs?split=test")
    expect(page.locator(".chip")).to_have_text(
        ["tactic 3", "test 3", "train 22", "tactic failed 3"]
    )
    expect(page.locator(".chip").first).to_be_visible()
    page.set_viewport_size({"width": 340, "height": 600})
    expect(page.locator(".chip").first).to_be_hidden()
    expect(page.get_by_role("article").first).to_be_in_viewport(ratio=0.5)


def test_unknown_api_path_returns_json(get_json):
    assert get_json("/graph/none", 404) == {"detail": "Not Found"}


def test_html_in_statements_and_queries_is_escaped(page):
    page.goto(f"/statement/{ARXIV_ID}@rem:markup")
    expect(page.locator(".subject")).to_contain_text(MARKUP)
    page.get_by_role("searchbox").fill(f'">{MARKUP}')
    page.keyboard.press("Enter")
    page.wait_for_url("/search?*")
    expect(page.get_by_role("searchbox")).to_have_value(f'">{MARKUP}')
    expect(page.locator("script")).to_have_count(1)


def test_pages_do_not_overflow_narrow_viewport(page):
    page.set_viewport_size({"width": 340, "height": 700})
    paths = ("/", "/search?query=gcd&types=lemma", "/statement/Eq", f"/paper/{ARXIV_ID}")
    for path in (*paths, "/bridge", "/repairs", "/papers"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, path


@pytest.mark.parametrize(
    ("path", "status", "expected_text"),
    [
        ("/statement/none", 404, "No statement has the id"),
        ("/statment/Eq", 404, "No page has the address"),
        ("/repairs/none", 404, "No repair example"),
        ("/search?query=a&year_min=soon", 422, "year_min"),
        ("/statement/Eq?edge_types=none", 422, "edge_types"),
        ("/bridge?offset=-1", 422, "offset"),
        ("/search?query=+&types=", 200, "Describe a statement"),
        ("/paper/lib:Table?offset=9999", 200, "No statements are on this page"),
    ],
)
def test_invalid_url_returns_html_page_with_reason(client, path, status, expected_text):
    response = client.get(path)
    assert (response.status_code, expected_text in response.text) == (status, True)
    assert response.headers["Content-Type"].startswith("text/html")
