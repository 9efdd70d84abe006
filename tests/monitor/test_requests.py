"""The guards, and requests that cannot be served."""

import pytest

from etlgen.diagnostics import EtlgenError
from etlgen.monitor.app import create_app
from etlgen.monitor.guard import Guard

PASSWORD = "correct horse ß"
FORM = {"token": "the token", "verdict": "Fixed", "all": "56", "seen": "9999,9999", "reviewer": "typed"}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8750", 200),
        ("127.0.0.1", 200),
        ("[::1]:8750", 200),
        ("other.example", 400),
        ("localhost.other.example:8750", 400),
        ("", 400),
    ],
)
def test_only_known_host_names_are_answered(client, host, status):
    response = client.get("/", environ_overrides={"HTTP_HOST": host})
    assert response.status_code == status
    assert ("Warehouse" in response.text) == (status == 200)


@pytest.mark.parametrize(
    ("host", "names"), [("0.0.0.0", []), ("::", []), ("etl01", []), ("127.0.0.1", ["etl.example"])]
)
def test_anything_but_loopback_needs_a_password(host, names):
    with pytest.raises(EtlgenError, match="needs a password"):
        Guard.for_address(host, names, "")
    with pytest.raises(EtlgenError, match="at least 12"):
        Guard.for_address(host, names, "short")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1", "[::1]"])
def test_loopback_needs_none(host):
    assert Guard.for_address(host, [], "").password == ""


def test_with_a_password_every_request_needs_it_and_reviews_carry_the_name(log):
    guard = Guard.for_address("127.0.0.1", ["https://ETL.example:8443/"], PASSWORD)
    client = create_app(log, guard).test_client()
    for path in "/", "/rejects.xlsx", "/metrics", "/static/board.js", "/nowhere":
        for auth in None, ("desk", "wrong"), ("desk", ""):
            response = client.get(path, auth=auth)
            assert (response.status_code, response.www_authenticate.type) == (401, "basic")
    signed_in = {"auth": ("desk", PASSWORD), "headers": {"Host": "etl.example"}}
    assert client.get("/", **signed_in).status_code == 200
    assert client.post("/rejects", data=FORM | {"token": guard.token}, **signed_in).status_code == 303
    assert {write[2] for write in log.writes} == {"desk"}


@pytest.mark.parametrize(
    ("form", "headers", "status"),
    [
        ({"token": ""}, {}, 403),
        ({"token": "anöther"}, {}, 403),
        ({}, {"Sec-Fetch-Site": "cross-site"}, 403),
        ({}, {"Sec-Fetch-Site": "same-site"}, 403),
        ({"verdict": "Deleted"}, {}, 400),
        ({"note": "😀" * 501}, {}, 400),
        ({"all": "55"}, {}, 400),
        ({"reviewer": " "}, {}, 400),
        ({"seen": "1"}, {}, 400),
        ({"all": None}, {}, 400),
        ({"all": None, "row": "1) OR (1=1"}, {}, 400),
        ({"all": None, "row": "999999"}, {}, 400),
    ],
)
def test_a_review_that_cannot_be_trusted_changes_nothing(client, log, form, headers, status):
    assert client.post("/rejects", data=FORM | form, headers=headers).status_code == status
    assert log.writes == []


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/runs/999999", 404, "has no run 999999"),
        ("/runs/99999999999", 404, "Not Found"),
        ("/trends?package=<b>", 404, "no package &lt;b&gt;"),
        ("/rejects?since=19/02/2026", 400, "19/02/2026 is not a date"),
        ("/rejects?until=0001-01-02", 400, "is not a date"),
        ("/rejects?since=2026-02-19&until=2026-02-01", 400, "is before the first"),
        ("/rejects?state=x'", 400, "does not exist"),
        ("/rejects?after=0,0", 200, "50 of 56 rows"),
        ("/rejects?after=7", 400, "damaged"),
        ("/rejects?run=last", 400, "last is not a whole number"),
        ("/rejects?run=999999999999", 200, "No row matches"),
        ("/trends?until=9999-12-31", 400, "is not a date"),
        ("/rejects?page=x&owner=O'Neill", 200, "No row matches"),
    ],
)
def test_a_wrong_address_gets_a_plain_answer(client, path, status, text):
    response = client.get(path)
    assert response.status_code == status
    assert text in response.text


@pytest.mark.parametrize("path", ["/", "/runs/1", "/rejects", "/rejects.xlsx?until=2026-02-19", "/trends"])
def test_every_page_says_when_the_log_is_down(client, log, path):
    log.is_down = True
    response = client.get(path)
    assert response.status_code == 503
    assert "Login timeout expired" in response.text
    assert response.headers["Cache-Control"] == "no-store"
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_scripts_are_served_as_scripts_whatever_the_registry_says(client, monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda name: ("text/plain", None))
    with client.get("/static/board.js") as response:
        assert response.mimetype == "text/javascript"


def test_a_log_without_the_projects_packages_is_not_called_unreadable(client, log, monkeypatch):
    rows = log.rows
    monkeypatch.setattr(
        log, "rows", lambda doing, sql, *more: [] if "CurrentStatus" in sql else rows(doing, sql, *more)
    )
    response = client.get("/")
    assert response.status_code == 503 and "An adopted package shows once it has run" in response.text
    assert "No package to show yet" in response.text and "cannot be read" not in response.text
