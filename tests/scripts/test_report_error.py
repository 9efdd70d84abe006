import re
from datetime import datetime
from pathlib import Path

import pytest

from etlgen.monitor.error_files import ErrorFolder
from etlgen.render.scripts import TARGETS, shipped_binary
from tests.scripthost import Sensitive, needs_mono, run_task

pytestmark = needs_mono

OLE_DB_ERROR = (
    "An OLE DB error has occurred. Error code: 0x80004005.\r\n"
    'An OLE DB record is available. Description: "Login timeout expired".\n'
    'An OLE DB record is available. Description: "Сервер не найден".\r\n'
)


def report(folder, description=OLE_DB_ERROR, *, code=-1071636471, hints="", version=2022, also=None, **options):
    variables = {
        "System::ErrorCode": code,
        "System::ErrorDescription": description,
        "System::SourceName": "Read Erp",
        "System::PackageName": "LoadOrders",
        "System::ExecutionInstanceGUID": "{6F1C0A52-0000-4000-8000-00000000000A}",
        "$Project::ErrorFolder": str(folder),
        "User::Hints": hints,
        "User::ErrorStandIn": "",
        "User::ErrorFile": "",
        "User::ErrorReason": "left by the last error",
    } | (also or {})
    writable = options.pop("writable", {"User::ErrorFile", "User::ErrorReason"})
    run = run_task(shipped_binary("ReportError", version), version, variables, writable, **options)
    assert run.succeeded
    return run


def path_of(run):
    return Path(run.variables["User::ErrorFile"])


def text_of(run):
    return path_of(run).read_text("utf-8-sig")


@pytest.mark.parametrize("package", ["Load Orders (EU)", "คำสั่งซื้อ", "बिक्री", "Area m²", "𠮷田", "Long" * 25])
def test_the_monitor_finds_the_file_of_a_package(tmp_path, package):
    run = report(tmp_path, also={"System::PackageName": package})
    found = ErrorFolder(str(tmp_path)).written_since({package: datetime.min})
    assert Path(found[package].path) == path_of(run)


@pytest.mark.parametrize("version", TARGETS)
def test_file_holds_every_error_of_the_failure_and_an_event_points_to_it(tmp_path, version):
    first = report(tmp_path / "new" / "folder", version=version)
    second = report(tmp_path / "new" / "folder", "Read Erp failed validation.", code=-1073450985, version=version)

    assert path_of(first) == path_of(second)
    assert path_of(first) == tmp_path / "new/folder/LoadOrders_6F1C0A52-0000-4000-8000-00000000000A.txt"
    parts = ["Package: LoadOrders", "Source: Read Erp", "0xC0202009 (-1071636471)", "Login timeout", "Сервер не найден"]
    assert re.search(".*".join(map(re.escape, [*parts, "0xC0047017", "failed validation"])), text_of(second), re.DOTALL)
    data = path_of(second).read_bytes()
    assert data.count(b"\xef\xbb\xbf") == data.count(b"Package:") == 1
    assert data.count(b"\n") == data.count(b"\r\n")
    [event] = first.windows_events
    assert event.source == "etlgen"
    assert f"Error file: {path_of(first)}" in event.message
    assert not first.warnings


@pytest.mark.parametrize(
    ("when", "matches"),
    [
        ("LOGIN TIMEOUT", True),
        ("сервер", True),
        ("-1071636471", True),
        ("3223330825", True),
        ("0xc0202009", True),
        ("0x80004005", True),
        ("0xC0202008", False),
        ("Login.timeout", False),
        ("", False),
    ],
)
def test_hints_match_by_text_or_code(tmp_path, when, matches):
    run = report(tmp_path, hints=f"deadlock\tNot this.\n{when}\tWait ten minutes.\r\n\n")
    assert re.findall("Hint: (.*)", text_of(run)) == ["Wait ten minutes."] * matches
    assert ("Wait ten minutes." in run.windows_events[0].message) == matches


def test_variables_in_the_folder_are_expanded(tmp_path):
    run = report("%ETL_HOME%/errors", environment={"ETL_HOME": str(tmp_path)})
    assert path_of(run).parent == tmp_path / "errors"


@pytest.mark.parametrize("folder", ["", "  "])
def test_no_folder_means_the_temporary_one(folder):
    run = report(folder)
    assert path_of(run).parent.name == "etlgen"
    assert "Login timeout" in text_of(run)
    assert not run.warnings


def test_an_unusable_folder_gives_way_to_the_temporary_one(tmp_path):
    (tmp_path / "file").touch()
    run = report(tmp_path / "file" / "errors")
    assert path_of(run).parent.name == "etlgen"
    assert "Login timeout" in text_of(run)
    assert "Could not write the error file" in run.warnings[0]


def test_with_no_file_at_all_the_event_holds_the_error(tmp_path):
    run = report(tmp_path, also={"System::ExecutionInstanceGUID": "no/such/folder"})
    assert run.variables["User::ErrorFile"] == ""
    assert re.search("No error file could be written.*Login timeout", run.windows_events[0].message, re.DOTALL)


def test_an_unregistered_source_gives_way_to_that_of_dotnet(tmp_path):
    run = report(tmp_path, refused_sources=["etlgen"])
    assert [event.source for event in run.windows_events] == [".NET Runtime"]


def test_with_no_event_log_the_file_is_still_written(tmp_path):
    run = report(tmp_path, refused_sources=["etlgen", ".NET Runtime"])
    assert "Login timeout" in text_of(run)
    assert "Could not raise a Windows event" in run.warnings[0]


def test_a_long_error_is_whole_in_the_file_and_cut_in_the_event(tmp_path):
    description = "\U0001f600" * 30_000 + "end"
    run = report(tmp_path, description)
    assert description in text_of(run)
    assert len(run.windows_events[0].message.encode("utf-16-le")) < 31_839


def test_a_package_name_cannot_leave_the_folder(tmp_path):
    run = report(tmp_path, also={"System::PackageName": '../a\\b:*?"<' + "x" * 300})
    assert path_of(run).parent == tmp_path
    assert re.fullmatch(r"[\w-]{1,100}\.txt", path_of(run).name)


def test_a_read_only_variable_does_not_fail_the_handler(tmp_path):
    run = report(tmp_path, writable=set())
    assert "ReadWriteVariables" in run.warnings[0]
    assert len(run.windows_events) == len(list(tmp_path.iterdir())) == 1


def test_handlers_at_the_same_time_lose_and_mix_nothing(tmp_path):
    description = "<" + "x" * 200_000 + ">"
    run = report(tmp_path, description, copies=8)
    assert path_of(run).parent == tmp_path
    assert re.findall("<.*?>", text_of(run), re.DOTALL) == [description] * 8
    assert text_of(run).count("Package:") == 1


CONNECTIONS = {
    "User::Connections": "Connection\t$Project::A\nErp\t$Project::A\nErp (EU)\t$Project::B\t$Project::B_Password",
    "$Project::A": "Data Source=a;",
    "$Project::B": "Data Source=b;User ID=u",
    "$Project::B_Password": Sensitive("se;cret"),
}
WITH_PASSWORD = 'Data Source=b;User ID=u;Password="se;cret"'


@pytest.mark.parametrize("quoted", ['"Erp (EU)"', "\u00ab\u00a0Erp (EU)\u00a0\u00bb"])
@pytest.mark.parametrize(
    ("code", "message", "is_refused"),
    [
        ("80040E4D", "Login failed for user 'u'.", True),
        ("80040E4D", "Cannot open database Erp requested by the login.", False),
        ("80004005", "SSL Provider: The certificate chain was issued by an authority that is not trusted.", False),
        ("80131509", "The 'MSOLEDBSQL.1' provider is not registered on the local machine.", False),
    ],
)
def test_a_failed_connection_is_opened_again_for_its_reason(tmp_path, quoted, code, message, is_refused):
    run = report(
        tmp_path,
        f"Failed to acquire connection {quoted}. Connection may not be configured correctly.",
        code=0xC00291EC - 2**32,
        hints=f"{message}\tAsk the DBA.",
        also=CONNECTIONS,
        environment={"OLE_DB_FAULTS": f"{WITH_PASSWORD}\t{code}\t{message}"},
    )
    reason = run.variables["User::ErrorReason"]
    assert reason.endswith(message) and ("refused the sign-in" in reason) == is_refused
    assert all(part in text_of(run) for part in (quoted, reason, "Hint: Ask the DBA."))
    assert "cret" not in text_of(run) + run.windows_events[0].message


def test_a_connection_that_opens_again_is_said_to_and_other_errors_get_no_reason(tmp_path):
    run = report(tmp_path, 'Failed to acquire connection "Erp".', code=0xC00291EC - 2**32, also=CONNECTIONS)
    assert run.variables["User::ErrorReason"] == " A moment later it opened."
    assert report(tmp_path, '"Erp" failed.', also=CONNECTIONS).variables["User::ErrorReason"] == ""
