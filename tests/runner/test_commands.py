"""`run` and `test` from their command lines, on the live engine."""

import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from lxml import etree

from etlgen.diagnostics import EtlgenError
from etlgen.monitor.app import create_app
from etlgen.monitor.guard import Guard
from etlgen.monitor.log import LiveLog
from etlgen.spec import load_project
from tests.engine import Database, sql_server_only
from tests.importer.helpers import etlgen
from tests.shared import ROOT

pytestmark = [pytest.mark.live, pytest.mark.usefixtures("scratch_server")]

WRONG = """\
run: LoadCustomers
given: {dbo.Customer: [{CustomerId: 1, CustomerName: Alder, CreditLimit: 5}, {CustomerId: 2, CustomerName: Birch}]}
cases:
  - case: wrong rows
    expect:
      counts: {inserted: 3}
      tables:
        dw.Customer:
          - {CustomerId: 1, Name: Alder, CreditLimit: 6}
          - {CustomerId: 9, Name: Nobody}
      rejects: [{key: 1}]
      log: no such words
  - {case: no failure, expect: {failure: anything}}
  - {case: a failure, add: {dbo.Customer: [{CustomerId: 3}]}}
  - {case: another failure, add: {dbo.Customer: [{CustomerId: 3}]}, expect: {failure: deadlock}}
  - {case: no table, given: {dbo.Custmer: []}}
  - {case: two tables, given: {Customer: []}}
  - {case: a rounded value, add: {dbo.Customer: [{CreditLimit: 1.005}]}}
  - {case: no column, expect: {tables: {dw.Customer: [{Nmae: Alder}]}}}
  - {case: nothing is left of those, expect: {counts: {read: 2, inserted: 2}}}
"""
DIFF = """\
wrong.test.yaml:9:13: error wrong-row: dw.Customer: CreditLimit is 5.00, not 6.
    - {CustomerId: 1, Name: Alder, CreditLimit: 6}
    + {CustomerId: 1, Name: Alder, CreditLimit: 5.00}
"""
APPEND = json.dumps(["-c", "import sys; print(1, file=open(sys.argv[1], 'a'))", r"D:\Out\made.txt"])
TRACES = f"""\
package: Traces
tasks:
  - {{task: Safe, connection: Warehouse, sql: INSERT dbo.Trace (Word) VALUES ('once')}}
  - {{task: Unsafe, program: 'PROGRAM', arguments: {APPEND}, folder: 'D:\\Out', rerun: true}}
"""
TRACE_CASES = r"""
run: Traces
setup:
  Warehouse: |
    CREATE TABLE dbo.Trace (Id int IDENTITY PRIMARY KEY, Word varchar(9), At datetime2(0) DEFAULT SYSUTCDATETIME());
    CREATE TABLE dbo.Note (TraceId int REFERENCES dbo.Trace (Id));
cases:
  - case: traces
    given: {dbo.Trace: [{Word: first}], dbo.Note: [{TraceId: 1}]}
    expect:
      tables: {dbo.Trace: [{Id: 1, Word: first}, {Id: 2, Word: once}], dbo.Note: [{TraceId: 1}]}
      folders: {'D:\Out': made.txt}
"""
TEMPORAL_SETUP = """
setup:
  Source: |
    CREATE TABLE dbo.Customer (
        CustomerId int PRIMARY KEY, CustomerName nvarchar(100), CreditLimit decimal(18,2),
        Since datetime2 GENERATED ALWAYS AS ROW START, Until datetime2 GENERATED ALWAYS AS ROW END,
        PERIOD FOR SYSTEM_TIME (Since, Until)
    ) WITH (SYSTEM_VERSIONING = ON);
"""
DIRTY = "Id,Day,Amount\n" + "".join(f"{n},2026-02-{n % 28 + 1:02},{n}.50\n" for n in range(1, 61))
DIRTY += "61,2026-02-31,1.00\n62,2026-02-01,ten\n"


@pytest.fixture
def project(tmp_path):
    assert etlgen("init", tmp_path / "specs").exit_code == 0
    return tmp_path / "specs"


def databases(prefix):
    with Database("master") as master:
        return {name for (name,) in master.rows("SELECT name FROM sys.databases") if name.startswith(prefix)}


def test_the_cases_of_init_pass_and_wrong_ones_say_where(project, tmp_path):
    (project / "wrong.test.yaml").write_text(WRONG)
    done = etlgen("test", project, "--junit", tmp_path / "results" / "junit.xml")
    assert (done.exit_code, "11 cases: 3 passed, 8 failed" in done.stdout) == (1, True), done.stdout
    assert DIFF in done.stdout and "+ {CustomerId: 2, Name: Birch" in done.stdout
    assert re.findall(r"wrong\.test\.yaml:(\d+):\d+: error ([\w-]+)", done.stdout) == [
        *[("6", "wrong-count"), ("9", "wrong-row"), ("10", "missing-row"), ("8", "extra-row")],
        *[("11", "missing-row"), ("12", "wrong-log"), ("13", "no-failure"), ("14", "run-failed")],
        *[("15", "wrong-failure"), ("16", "unknown-table"), ("17", "ambiguous-table"), ("18", "bad-value")],
        ("19", "unknown-column"),
    ]
    report = etree.parse(tmp_path / "results" / "junit.xml").getroot()
    assert [report.get(name) for name in ("tests", "failures", "errors")] == ["11", "4", "4"]
    assert DIFF in report.findtext("testsuite[@name='wrong']/testcase[@name='wrong rows']/failure")


@sql_server_only("Babelfish has no temporal tables")
def test_each_case_starts_afresh_on_a_temporal_table(project):
    cases = project / "load_customers.test.yaml"
    cases.write_text(cases.read_text() + TEMPORAL_SETUP)
    done = etlgen("test", project)
    assert "2 cases: 2 passed" in done.stdout, done.stdout


def test_crashes_find_the_one_step_that_is_not_safe_to_repeat(project):
    (project / "python.exe").symlink_to(sys.executable)
    (project / "traces.yaml").write_text(TRACES.replace("PROGRAM", str(project / "python.exe")))
    (project / "traces.test.yaml").write_text(TRACE_CASES)
    with pytest.raises(EtlgenError, match="--allow-programs"):
        etlgen("test", project, "-k", "traces")
    done = etlgen("test", project, "--crash", "-k", "traces", "--allow-programs")
    assert re.search(r"FAIL +traces.test.yaml: traces \(.*, \d\d crashes\)", done.stdout), done.stdout
    found = re.findall(r"error ([\w-]+): .* Traces.Work.(\w+).*\n +(\w+): ", done.stdout)
    assert found and set(found) == {("not-restartable", "Unsafe", "files")}, done.stdout
    assert (done.exit_code, done.stdout.count(": error ")) == (1, len(found)), done.stdout


def test_ctrl_c_leaves_no_database(project):
    script = """
import os, signal
from etlgen.runner.server import Server
from etlgen.runner.site import Site
from tests.deploy.babelfish_cli import main, workarounds
[each.start() for each in workarounds()]
create = Server.create
Server.create = lambda server, name: (create(server, name), print(name, flush=True))
Site.deploy = lambda *_: os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
main()"""
    done = subprocess.run([sys.executable, "-c", script, "test", project], cwd=ROOT, capture_output=True, text=True)
    made = set(done.stdout.split())
    assert (len(made), made & databases("etlgen_test_"), done.returncode) == (3, set(), 128 + signal.SIGINT), done
    assert "Traceback" not in done.stderr


def test_from_a_dirty_file_to_its_rejects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ETLGEN_DSN_LOG", "")  # --scratch sets it.
    (tmp_path / "orders.csv").write_text(DIRTY)
    (tmp_path / "next day.txt").write_text(DIRTY.replace("1.00", "2.00"))
    assert etlgen("import", "orders.csv").exit_code == 0
    try:
        done = etlgen("run", "LoadOrders", "--file", "orders.csv")
        assert done.exit_code == 0, done.output
        assert re.search(r"Orders +62 +60 +0 +0 +0 +2 +Succeeded", done.stdout), done.stdout
        assert re.search(r"61 .*Day +2026-02-31 .*real date.*\n62 .*Amount +ten ", done.stdout)
        assert (tmp_path / "orders.csv").read_text() == DIRTY

        task = re.search(r"LoadOrders, (\w+): Apply", done.stdout)[1]
        done = etlgen("run", "LoadOrders", "--keep", "--file", "next day.txt", "--set", f"{task}_MaxRejected=1")
        assert done.exit_code == 1
        assert re.search(r"First cause: \w+: .*2 of 62, and max_rejected is 1\.", done.stdout), done.stdout
        assert "Executing the query" not in done.stdout

        log, warehouse = re.findall(r"etlgen_run_\w+", done.stdout)
        with Database(warehouse) as target, Database(log) as runs:
            assert target.scalar("SELECT COUNT(*) FROM dbo.Orders") == 60
            assert runs.rows("SELECT ServerExecutionId FROM etl.RunHistory") == [(-1,), (-1,)]
        assert "LoadOrders" in etlgen("status", "--scratch").stdout
        with closing(LiveLog(load_project(tmp_path / "specs"))) as live:
            assert "Not run by SSIS" in create_app(live, Guard()).test_client().get("/runs/1").text
    finally:
        assert etlgen("clean").exit_code == 0
    assert not {log.lower(), warehouse.lower()} & set(map(str.lower, databases("etlgen_run_")))
    assert not (tmp_path / "specs" / ".etlgen-run").exists()


def test_real_databases_are_used_only_when_asked_for(site, project, monkeypatch):
    table = "CREATE TABLE dbo.Customer (CustomerId int, CustomerName nvarchar(50), CreditLimit money)"
    real = site(project, {"Source": f"{table}; INSERT dbo.Customer VALUES (1, N'Real', 5)"})
    for name, database in real.db.items():
        monkeypatch.setenv(f"ETLGEN_DSN_{name.upper()}", database.dsn)

    def state():
        return real.db["Warehouse"].rows("SELECT Name FROM dw.Customer"), real.log.rows(
            "SELECT Status FROM etl.RunHistory"
        )

    try:
        done = etlgen("run", "LoadCustomers", project, "--read", "Source")
        assert re.search(r"Customers +1 +1 ", done.stdout), done.output
    finally:
        etlgen("clean", project)
    with pytest.raises(EtlgenError, match="Nothing was run"):
        etlgen("run", "LoadCustomers", project, "--in-place")
    assert state() == ([], [])
    assert etlgen("run", "LoadCustomers", project, "--in-place", "--yes").exit_code == 0
    assert state() == ([("Real",)], [("Succeeded",)])


def test_a_sent_file_is_compared_with_a_saved_one_whose_encoding_is_checked(tmp_path):
    specs = shutil.copytree(ROOT / "specs", tmp_path / "specs", ignore=shutil.ignore_patterns("tests"))
    text = "RefundId,Payee,Iban,Amount\r\n1,Café,XX00,4.00\r\nT,1,4.00\r\n"
    (specs / "marked.csv").write_bytes(text.encode("utf-16"))
    (specs / "ansi.csv").write_bytes(text.encode("cp1252").replace(b"Caf", b"Caf\x81"))
    (specs / "sent.test.yaml").write_text(
        "run: SendRefunds\n"
        "given: {dbo.ApprovedRefund: [{RefundId: 1, Payee: Café, Iban: XX00, Amount: 4}]}\n"
        "cases:\n"
        "  - {case: marked, expect: {sent: {'*.csv': {from: marked.csv}}}}\n"
        "  - {case: ansi, expect: {sent: {'*.csv': {from: ansi.csv}}}}\n",
        encoding="utf-8",
    )
    output = etlgen("test", specs).output
    assert re.search(r"^ok +sent.test.yaml: marked", output, re.MULTILINE), output
    assert re.search(r"ansi.csv:2:1: error bad-encoding: .* byte 0x81", output), output
