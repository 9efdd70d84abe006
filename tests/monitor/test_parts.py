"""Unusual runs, causes, and the board in a terminal, as JSON and as metrics."""

import json
import re
from dataclasses import replace
from datetime import UTC, date, datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from prometheus_client.parser import text_string_to_metric_families

from etlgen.error_text import plain_error
from etlgen.monitor import charts, words
from etlgen.monitor.board import read_board
from etlgen.monitor.terminal import board_json, print_board
from etlgen.monitor.trends import MEASURES, Series, read_trends
from tests.monitor.night import CAUSE


def runs(seconds, **changes):
    rows = [
        {"RunId": number, "Status": "Succeeded", "Seconds": value, "StartedAt": datetime(2026, 2, 1 + number)}
        for number, value in enumerate(seconds)
    ]
    rows[-1] |= changes
    return rows


@pytest.mark.parametrize(
    ("rows", "unusual"),
    [
        (runs([600, 620, 580, 610, 590, 3000, 60]), [3000, 60]),
        (runs([600, 620, 580, 610, 3000]), []),
        (runs([600] * 8 + [700]), []),
        (runs([1, 1, 1, 1, 1, 1, 8]), []),
        (runs([100, 900, 300, 700, 500, 200, 1000]), []),
        (runs([600] * 8 + [20], PreviousRunId=7), []),
        (runs([600] * 8 + [20], Status="Failed"), []),
    ],
)
def test_which_runs_are_unusual(rows, unusual):
    assert [point.value for point in Series.of(MEASURES[0], rows).points if point.is_unusual] == unusual


def test_a_task_of_a_resumed_run_is_not_judged():
    rows = runs([600] * 8 + [20], PreviousRunId=7)
    answers = {
        "KnownPackage": [{"PackageId": 1, "Package": "Load"}],
        "RunHistory": [{"PreviousRunId": None} | row for row in reversed(rows)],
        "RunAccounting": [
            row | {"Task": "Rows", "RowsRead": 5, "RowsRejected": None} for row in runs([600] * 8 + [20])
        ],
    }
    log = SimpleNamespace(project="Sales", rows=lambda name, sql, _=(): answers[re.search(r"{etl}\.(\w+)", sql)[1]])
    trends = read_trends(log, "Load", "Rows")
    assert (trends.series[0].median, trends.unusual(8)) == (600, [])


@pytest.mark.parametrize("seconds", [[0], [0.004, 0.3], [59, 61], [3, 4_000_000]])
def test_a_chart_holds_its_marks(seconds):
    chart = charts.chart(Series.of(MEASURES[0], runs([*seconds, None], Status="Abandoned")), UTC)
    assert len(chart.marks) == len(seconds) + 1
    assert all(0 <= mark.x <= 100 and 0 <= mark.y <= 100 for mark in chart.marks)
    assert 2 <= len({tick.label for tick in chart.grid}) == len(chart.grid) <= 5


PREAMBLE = "SSIS Error Code DTS_E_OLEDBERROR.  An OLE DB error has occurred. Error code: 0x80004005."
GUESS = " Connection may not be configured correctly or you may not have the right permissions on this connection."
RECORD = '\r\nAn OLE DB record is available.  Source: "A Driver"  Hresult: 0x80040E14  Description: "{}".'.format


@pytest.mark.parametrize(
    ("logged", "shown"),
    [
        (PREAMBLE + RECORD("Login timeout expired") + "\r\n", "Login timeout expired"),
        (PREAMBLE + RECORD("It has ended.") + RECORD('It breaks "FK".'), 'It breaks "FK". It has ended.'),
        (f"A did not succeed in run 3. {PREAMBLE}{RECORD('No table.')}", "A did not succeed in run 3. No table."),
        ("The provider is missing." + RECORD("Class not registered"), "The provider is missing. Class not registered"),
        (PREAMBLE + RECORD("A message that was cut off")[:-9], "A message that was"),
        (PREAMBLE, PREAMBLE),
        (f'No connection "Dw".{GUESS} The driver says: No.', 'No connection "Dw". The driver says: No.'),
    ],
)
def test_a_cause_is_shown_in_the_drivers_own_words(logged, shown):
    assert plain_error(logged) == shown


def test_durations():
    seconds = 0, 0.25, 5, 59.6, 61, 754, 3600, 7380, 90_000
    texts = "0 s", "0.2 s", "5 s", "1 min", "1 min 1 s", "12 min", "1 h", "2 h 3 min", "1 d 1 h"
    assert tuple(map(words.duration, seconds)) == texts


def test_times_and_days_follow_daylight_saving():
    berlin = ZoneInfo("Europe/Berlin")
    shown = [words.moment(datetime(2026, 3, 29, hour, 30), berlin) for hour in (0, 1)]
    assert shown == ["2026-03-29 01:30:00", "2026-03-29 03:30:00"]
    assert [words.end_of(date(2026, 3, day), berlin).hour for day in (28, 29)] == [22, 21]


def test_the_board_in_a_terminal(log, capsys):
    board = read_board(log)
    board.tiles[1] = replace(board.tiles[1], detail="[red]a\x1b[2J\r\nb")
    print_board(board)
    lines = capsys.readouterr().out.splitlines()
    assert re.fullmatch(rf"! +Failed +LoadInvoices +2\d min ago, took 7 min.* {re.escape(CAUSE)} *", lines[1])
    assert lines[2].rstrip().endswith("[red]a [2J b")
    assert re.match(" +Succeeded with rejects +LoadOrders", lines[9])
    assert lines[-1] == "6 of 12 packages need attention."


def test_the_board_as_json(log):
    records = json.loads(board_json(read_board(log)))
    assert [record["red"] for record in records] == [True] * 6 + [False] * 6
    first = records[0]
    assert (first["package"], first["state"], first["first_cause"]) == ("LoadInvoices", "Failed", CAUSE)
    assert datetime.fromisoformat(first["ended_at"]).utcoffset().seconds == 0
    assert [record["waits_for"] for record in records if record["state"] == "Blocked"] == [["LoadInvoices"]]


def test_the_board_as_metrics_of_which_only_one_is_left_when_the_log_is_down(client, log):
    def scrape():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {
            (each.name.removeprefix("etlgen_"), each.labels.get("package"), each.labels.get("state")): each.value
            for family in families
            for each in family.samples
        }

    values = scrape()
    assert values["log_up", None, None] == values["package_state", "FetchPrices", "Abandoned"] == 1
    assert sum(value for key, value in values.items() if key[0] == "package_red") == 6
    assert {key[1] for key, value in values.items() if key[0] == "package_late" and value} == {
        "SendRefunds",
        "LoadBudget",
    }
    assert [values[f"package_{name}", "LoadOrders", None] for name in ("rows_rejected", "open_rejects")] == [57, 56]
    success = next(tile.row["LastSuccessAt"] for tile in read_board(log).tiles if tile.row["Package"] == "LoadOrders")
    assert (
        values["package_last_success_timestamp_seconds", "LoadOrders", None] == success.replace(tzinfo=UTC).timestamp()
    )
    log.is_down = True
    assert scrape() == {("log_up", None, None): 0}
