"""The pages, in Chromium."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.monitor.night import CAUSE, ERROR_FILE, FORMULA, HINT, MARKUP
from tests.monitor.pages import PHONE, cells, follow, keys, sheet_rows, tile
from tests.shared import ROOT

BOARD = [
    ("Failed", "LoadInvoices"),
    ("Failed", "Nightly batch"),
    ("Abandoned", "FetchPrices"),
    ("Late", "SendRefunds"),
    ("Never started", "LoadBudget"),
    ("Not started by its batch", "LoadLedger"),
    ("Running longer than usual", "LoadWellReadings"),
    ("Running", "LoadStock"),
    ("Succeeded with rejects", "LoadOrders"),
    ("Succeeded", "LoadCustomers"),
    ("Succeeded", "LoadRegions"),
    ("Not run yet", "CloseMonth"),
]


@pytest.fixture
def board(page, server):
    page.clock.install()
    page.goto(server.url)
    return page


def test_the_board_puts_the_worst_first_and_says_each_state_in_words(board):
    states, names = (board.locator(f".tile {part}").all_inner_texts() for part in (".badge", "h3"))
    assert list(zip(states, names, strict=True)) == BOARD
    assert board.title() == "6 of 12 packages need attention · Warehouse"
    assert tile(board, "LoadInvoices").locator(".detail").inner_text() == CAUSE
    expect(tile(board, "FetchPrices")).to_contain_text("its process was killed")
    expect(tile(board, "LoadLedger")).to_contain_text("Waits for LoadInvoices, which did not succeed in Nightly.")
    expect(tile(board, "SendRefunds")).to_contain_text("due 2 h")
    expect(tile(board, "LoadWellReadings")).to_contain_text("In the task Rows. Usually takes 12 min")
    expect(tile(board, "LoadOrders")).to_contain_text("12,480 rows read, 57 rejected.")
    if os.environ.get("ETLGEN_RECORD"):
        board.screenshot(path=ROOT / "docs" / "board.png", full_page=True)


def test_the_board_is_searched_by_name_owner_and_state_also_after_a_refresh(board):
    for search, names in ("finance LATE", ["SendRefunds"]), ("stock", ["LoadStock"]), ("nothing", []):
        board.get_by_label("Search").fill(search)
        follow(board, "button", "Search")
        refresh(board)
        assert board.locator(".tile h3").all_inner_texts() == names
        expect(board.locator("h1")).to_have_text("6 of 12 packages need attention")


def refresh(board, change=lambda text: text):
    """Let the board fetch its page again, and wait until it shows that."""

    def answer(route):
        route.fulfill(content_type="text/html", body=change(route.fetch().text()).replace("As of", "Fresh as of"))

    board.route(board.url, answer, times=1)
    board.clock.fast_forward(16_000)
    expect(board.locator("#as-of")).to_contain_text("Fresh")


def test_a_refresh_keeps_what_is_selected_typed_and_closed_but_shows_what_changed(board):
    board.locator("#running summary").click()
    board.get_by_label("Search").fill("half typ")
    tile(board, "FetchPrices").locator(".detail").select_text()
    selected = board.evaluate("getSelection().toString()")

    first_tile = re.compile(r"<li .*?</li>", re.DOTALL)
    refresh(board, lambda text: first_tile.sub("", text, 1).replace("tile card good", "tile card bad"))

    assert "killed" in selected and board.evaluate("getSelection().toString()") == selected
    expect(board.get_by_label("Search")).to_have_value("half typ")
    expect(tile(board, "LoadStock")).to_be_hidden()
    assert board.locator(".tile h3").all_text_contents() == [name for _, name in BOARD[1:]]
    assert board.locator(".tile.good").count() == 0


def test_no_green_is_left_when_the_log_goes_down(board, log):
    log.is_down = True
    board.clock.fast_forward(16_000)
    expect(board.get_by_role("alert")).to_contain_text("Cannot connect to Log")
    assert board.locator(".good, .tile").count() == 0
    assert board.title().startswith("The log cannot be read")
    log.is_down = False
    board.clock.fast_forward(16_000)
    expect(board.locator(".tile")).to_have_count(12)


def test_no_green_is_left_when_the_monitor_goes_down(board, server):
    server.shutdown()
    board.clock.fast_forward(16_000)
    expect(board.get_by_role("alert")).to_contain_text("The monitor cannot be reached")
    assert board.locator(".good, .tile").count() == 0


def test_the_board_is_still_refreshed_after_the_clock_was_put_back(board, log):
    log.is_down = True
    board.clock.set_system_time("2001-01-01")
    board.clock.run_for(2_000)
    expect(board.get_by_role("alert")).to_contain_text("Cannot connect to Log")


def test_a_proxys_error_page_counts_as_no_monitor(board, server):
    board.route(f"{server.url}/", lambda route: route.fulfill(status=502, body="<main>Bad gateway</main>"))
    board.clock.fast_forward(16_000)
    expect(board.get_by_role("alert")).to_contain_text("The monitor cannot be reached")


def test_the_board_loses_its_colour_while_an_answer_is_overdue(board, server):
    unanswered = []
    board.route(f"{server.url}/", lambda route: unanswered.append(route))
    board.clock.run_for(28_000)
    expect(board.locator("main")).to_have_css("filter", "grayscale(1)")
    board.clock.run_for(60_000)
    expect(board.get_by_role("alert")).to_contain_text("The monitor cannot be reached")
    for route in unanswered:
        route.abort()


def test_a_failed_run_says_why_and_what_a_restart_will_do(board):
    tile(board, "LoadInvoices").click()
    cause = board.locator("#cause")
    expect(cause.locator(".lead")).to_have_text(CAUSE)
    for text in HINT, ERROR_FILE, "What happened", "What to do", "0xC002F210", "Lines, Read upper bound":
        expect(cause).to_contain_text(text)
    expect(board.locator("#restart")).to_contain_text("resumes the cycle")
    assert board.locator("#restart dl > *").all_inner_texts() == ["Skips", "Headers", "Runs", "Lines, Totals"]
    assert cells(board, "#accounting tr")[1:] == [
        ["Headers\nErp: Headers → Dw: Headers", "8,204", "2,734", "0", "5,470", "0", "0"],
        ["Lines\nErp: Lines → Dw: Lines", *"––––––"],
    ]
    first, second = (bar.bounding_box() for bar in board.locator("#timeline rect").all())
    assert second["x"] == pytest.approx(first["x"] + first["width"], abs=15)
    assert first["width"] / second["width"] == pytest.approx(5 / 2, rel=0.2)
    expect(board.locator("#timeline")).to_contain_text("2 attempts")
    expect(board.locator("#errors")).to_contain_text(MARKUP)
    expect(board.locator("#events")).to_contain_text("Login timeout expired")


def test_a_blocked_package_leads_to_its_batch_and_on_to_the_cause(board):
    tile(board, "LoadLedger").click()
    expect(board.locator("#cause")).to_contain_text("LoadInvoices did not succeed")
    assert cells(board, "#waiting tr") == [["LoadLedger", "Not started", "Waits for LoadInvoices."]]
    assert cells(board, "#to-fix tr") == [["LoadInvoices", "Failed", f"{CAUSE} It holds up 1 package."]]
    board.locator("#to-fix").get_by_role("link", name="LoadInvoices").click()
    expect(board.locator("main")).to_contain_text("Part of Nightly")


@pytest.mark.parametrize(
    ("package", "text"),
    [
        ("FetchPrices", "Stops at Notify"),
        ("FetchPrices", "Find out in the Windows event log"),
        ("SendRefunds", "It had to succeed by"),
        ("SendRefunds", "Check that SQL Server Agent is running"),
        ("LoadWellReadings", "Look for blocking"),
        ("CloseMonth", "it failed before it could log"),
        ("LoadStock", "A start now is refused"),
        ("LoadBudget", "It had to succeed by"),
    ],
)
def test_other_tiles_lead_to_what_matters(board, package, text):
    tile(board, package).click()
    expect(board.locator("main")).to_contain_text(text, use_inner_text=True)


def test_the_green_run_of_a_late_package_says_that_it_is_late(board):
    tile(board, "SendRefunds").click()
    board.locator("#runs").get_by_role("link").click()
    expect(board.locator("#timeline")).to_contain_text("Succeeded")
    expect(board.locator("#standing.bad")).to_contain_text("It had to succeed by")


@pytest.fixture
def rejects(page, server):
    page.goto(f"{server.url}/rejects")
    return page


def test_rejects_are_grouped_by_reason_and_paged(rejects):
    assert [row[:5] for row in cells(rejects, "#reasons tr")[1:]] == [
        ["KnownCustomer", "Customer", "LoadOrders Orders", "Order desk", "50"],
        ["ValidPostcode", "Postcode", "LoadOrders Orders", "Order desk", "4"],
        ["PositiveQuantity", "Quantity", "LoadOrders Orders", "Order desk", "2"],
    ]
    first = keys(rejects)
    follow(rejects, "link", "Next")
    assert sorted(first + keys(rejects)) == [str(key) for key in range(1001, 1058) if key != 1052]
    follow(rejects, "link", "Previous")
    assert keys(rejects) == first


def test_a_reject_shows_its_value_and_row_as_text(rejects):
    rejects.get_by_role("link", name="ValidPostcode").click()
    expect(rejects.locator(".reject")).to_have_count(4)
    assert [row[1:4] for row in cells(rejects, ".reject")] == [
        ["1057", "Postcode", "Łódź;\n1"],
        ["1056", "Postcode", MARKUP],
        ["1055", "Postcode", FORMULA],
        ["1054", "Postcode", "00123"],
    ]
    row = rejects.locator(".reject").nth(1)
    row.get_by_text("The whole row").click()
    assert row.locator("dl > *").all_inner_texts() == ["OrderId", "1056", "Postcode", MARKUP]
    assert rejects.locator("img").count() == 0


def test_rejects_are_filtered(rejects):
    def show(heading, **choices):
        for name, value in choices.items():
            field = rejects.locator(f".filters [name={name}]")
            field.fill(value) if name in ("since", "until", "key", "file") else field.select_option(value)
        rejects.get_by_role("button", name="Show").click()
        expect(rejects.locator("h1")).to_have_text(heading)

    show("2 open rejected rows", owner="Order desk", package="LoadOrders", rule="PositiveQuantity")
    show("1 accepted rejected row", state="Accepted")
    expect(rejects.locator(".reject")).to_contain_text("A free sample")
    show("3 rejected rows", state="All")
    show("1 rejected row", key="1053", file="ORDERS.csv")
    show("0 rejected rows", file="other.csv")
    show("0 rejected rows", key="", file="", since="2020-01-01", until="2020-12-31")
    expect(rejects.locator("#days")).to_have_text("from 2020-01-01 to 2020-12-31")


def test_the_export_holds_every_page(rejects):
    with rejects.expect_download() as download:
        rejects.get_by_role("link", name="Export for Excel").click()
    assert re.fullmatch(r"rejected-[\d-]+\.xlsx", download.value.suggested_filename)
    with download.value.path().open("rb") as file:
        values = {row["Key"]: row["Value"] for row in sheet_rows(file)}
    assert len(values) == 56
    assert [values[key] for key in ("1051", "1054", "1055", "1057")] == ["-3", "00123", FORMULA, "Łódź;\n1"]


@pytest.mark.parametrize("task", ["", "Orders"])
def test_trends_mark_the_unusual_nights(page, server, task):
    page.goto(f"{server.url}/trends")
    for name, value in ("package", "LoadOrders"), ("task", task):
        page.locator(f"[name={name}]").select_option(value)
        with page.expect_navigation():
            page.get_by_role("button", name="Show").click()
    charts = page.locator(".chart")
    assert [caption.split(" usually")[0] for caption in charts.locator("figcaption").all_inner_texts()] == [
        "Duration",
        "Rows read",
        "Reject rate",
    ]
    assert [chart.locator("a").count() for chart in charts.all()] == [14] * 3
    slow, thin = page.locator(".unusual title").all_text_contents()
    assert ": 31 min" in slow and ": 900, unusual" in thin
    heights = [mark.bounding_box()["y"] for mark in charts.first.locator("circle, path").all()]
    assert heights.index(min(heights)) == 4
    assert [row[-1] for row in cells(page, "#runs tr")[1:] if row[-1]] == ["rows read", "duration"]


def test_the_pages_fit_a_phone_and_ask_nothing_of_other_servers(page, server):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size(PHONE)
    page.goto(server.url)
    runs = [tile(page, name).get_attribute("href") for name in ("LoadInvoices", "Nightly", "FetchPrices")]
    for path in "/", *runs, "/rejects", "/trends?package=LoadOrders":
        page.goto(server.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        assert page.locator(".scroll").evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth)"), path
    assert all(url.startswith(server.url) for url in asked)
