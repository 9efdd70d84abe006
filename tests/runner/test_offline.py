"""What `run` and `test` refuse, and how they read cases and compare rows. No server is reached."""

import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from etlgen.diagnostics import DiagnosticsError, EtlgenError, Location
from etlgen.executor.disk import ScratchDisk
from etlgen.runner import server
from etlgen.runner.cases import find_cases
from etlgen.runner.diffs import is_equal, row_differences
from etlgen.runner.reach import Reach
from etlgen.runner.single import Request, SingleRun
from etlgen.runner.workspace import Workspace
from etlgen.spec import load_specs
from etlgen.spec.cases import TypedRow
from tests.importer.helpers import etlgen
from tests.scripthost import needs_host
from tests.shared import ROOT
from tests.spec.helpers import load, read

AT = Location("a.test.yaml")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    def unreachable(text, name, place):
        raise EtlgenError(f"Cannot connect to {name} ({place}): Login timeout expired")

    monkeypatch.setattr(server, "connect_to", unreachable)
    monkeypatch.delenv("ETLGEN_DSN_SCRATCH", raising=False)
    return shutil.copytree(ROOT / "specs", tmp_path / "specs", ignore=shutil.ignore_patterns("tests"))


def start(folder, package, env=None, **options):
    SingleRun(Request(folder, load_specs(folder, env), package, env, **options)).start(pytest.fail)


@needs_host
@pytest.mark.parametrize(
    ("package", "options", "words"),
    [
        ("LoadBudget", {}, r"load_budget.yaml:6:.*`Budget` is a hand-built data flow"),
        ("FetchPrices", {}, r"(?s)`Download` would download a file.*--allow-programs.*would start C:.Windows"),
        ("LoadOrder", {}, "Did you mean `LoadOrders`"),
        ("Nightly", {"env": "prod"}, "sql-ops, is not on this machine and may be in production"),
        ("SendRefunds", {"read": ["Erp"]}, "writes to Erp, so --read cannot"),
        ("LoadOrders", {"case": "x"}, "fits 0 cases"),
        ("LoadOrders", {}, r"(?s)Login timeout expired.*LocalDB.*Developer edition.*docker run"),
    ],
)
def test_a_run_is_refused_before_anything_is_made(folder, package, options, words):
    with pytest.raises(EtlgenError, match=words):
        start(folder, package, **options)
    assert not (folder / ".etlgen-run").exists()


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (["mine"], "mine is a folder.*`etlgen run PACKAGE mine`. PACKAGE is one of: .*LoadOrders.*Nightly"),
        (["mine", "loadorders"], r"`etlgen run LoadOrders mine`\.$"),
        (["mine/load_orders.yaml"], r"load_orders.yaml is a file.*`etlgen run LoadOrders mine`\.$"),
        (["Nightly", "mine", "--case", "x"], "fits 0 cases"),
    ],
)
@needs_host
def test_a_folder_or_a_spec_is_not_taken_for_a_package(folder, monkeypatch, typed, words):
    monkeypatch.chdir(folder.parent)
    shutil.copytree(folder, "mine")
    shutil.copytree(folder, "Nightly")  # A folder may have a package's name.
    with pytest.raises(EtlgenError, match=words):
        etlgen("run", *typed)


def test_two_machines_with_one_path_keep_their_own_scratch_databases(folder, monkeypatch):
    def name_on(machine):
        monkeypatch.setattr("socket.gethostname", lambda: machine)
        return Workspace(folder, load_specs(folder).project).database_name("Dw")

    assert name_on("a") == name_on("a") != name_on("b")


def test_real_data_never_loses_a_seventh_decimal(folder):
    spec = folder / "load_customers.yaml"
    spec.write_text(spec.read_text().replace("datetime2(3)", "datetime2"))
    with pytest.raises(DiagnosticsError, match="seventh decimal of Modified"):
        start(folder, "LoadCustomers", in_place=True)


def test_nor_does_a_column_that_a_file_load_fetches(folder):
    source = "source: {file: 'D:/a.csv', encoding: utf-8}, target: {table: dw.B, mode: replace}, columns: {N: int}"
    lookup = "{lookup: L, connection: Erp, table: dbo.L, match: {N: N}, add: {Seen: datetime2}}"
    (folder / "b.yaml").write_text(f"package: B\ntasks: [{{task: B, {source}, lookups: [{lookup}]}}]")
    with pytest.raises(DiagnosticsError, match="seventh decimal of Seen"):
        start(folder, "B", in_place=True)


def test_another_provider_is_refused_by_name(folder):
    project = folder / "project.yaml"
    project.write_text(
        project.read_text().replace(
            "connections:\n", "connections:\n  Ora: {connection_string: Provider=OraOLEDB.Oracle.1}\n", 1
        )
    )
    task = "source: {connection: Ora, table: A.B}, target: {table: dw.B, mode: replace}, columns: {N: int}"
    (folder / "b.yaml").write_text(f"package: B\ntasks: [{{task: B, {task}}}]")
    with pytest.raises(DiagnosticsError, match="uses `Ora`, and etlgen itself reaches only SQL Server"):
        start(folder, "B")


@pytest.mark.parametrize(
    ("sql", "outside"),
    [
        ("DELETE FROM Erp.dbo.Period", "Erp.dbo.Period"),
        ("UPDATE [Erp]..Period SET IsOpen = 0", "[Erp]..Period"),
        ("EXEC live.Erp.dbo.Shut", "live.Erp.dbo.Shut"),
        ("EXEC xp_cmdshell 'dir'", "xp_cmdshell"),
        ("EXEC [xp_cmdshell] 'dir'", "[xp_cmdshell]"),
        ("DROP TABLE IF EXISTS dbo.A, Erp.dbo.Period", "Erp.dbo.Period"),
        ("DELETE TOP (5) Erp.dbo.Period", "Erp.dbo.Period"),
        ("DECLARE @r int; EXEC @r = Erp.dbo.Shut", "Erp.dbo.Shut"),
        ("ALTER DATABASE Erp SET READ_ONLY", "ALTER DATABASE"),
        ("ALTER DATABASE CURRENT SET RECOVERY SIMPLE; UPDATE dbo.Period SET [Use] = 1", None),
        ("UPDATE dbo.Period SET IsOpen = dbo.Period.IsOpen, Note = 'FROM a.b.c' OPTION (USE HINT ('x'))", None),
    ],
)
def test_sql_that_leaves_its_scratch_database_is_refused(folder, sql, outside):
    (folder / "b.yaml").write_text(f"package: B\ntasks:\n  - task: B\n    connection: Dw\n    sql: |\n      {sql}")
    reach, disk = Reach(load_specs(folder), ["B"]), ScratchDisk(folder)
    assert [each.message.split("`")[1] for each in reach.refusals(disk)] == [outside] * bool(outside)
    assert reach.refusals(disk, in_place=True) == []


@pytest.mark.parametrize(
    ("keys", "is_of_source"),
    [
        ({"source": "{connection: Erp, query: SELECT * FROM Erp.dbo.T}"}, True),
        ({"lookups": "{lookup: L, query: SELECT t.Id FROM Erp.dbo.T AS t, match: {Id: Id}}"}, False),
        ({"rules": "{rule: R, expect: EXISTS (SELECT 1 FROM Erp.dbo.T)}"}, False),
    ],
)
def test_a_load_reads_no_real_rows_unasked(tmp_path, keys, is_of_source):
    reach, disk = Reach(read(tmp_path, load(**keys)), ["Items"]), ScratchDisk(tmp_path)
    assert [each.message.split("`")[1] for each in reach.refusals(disk)] == ["Erp.dbo.T"]
    assert bool(reach.refusals(disk, real=["Erp"])) != is_of_source


@pytest.mark.parametrize(
    "path",
    [r"D:\Etl\a.csv", "D:/Etl/a.csv", r"D:\..\..\a.csv", r"\\files\etl\a.csv", r"\\?\D:\a.csv", "/srv/../../a.csv"],
)
def test_no_path_leads_out_of_the_scratch_folder(tmp_path, path):
    disk = ScratchDisk(tmp_path / "disk")
    assert disk.path(path).resolve().is_relative_to(disk.root)
    assert disk.path(disk.to_windows(str(disk.path(path)))) == disk.path(path)


@pytest.mark.parametrize("name", ["localhost", r"(localdb)\MSSQLLocalDB", "tcp:127.0.0.1,1433", r".\SQLEXPRESS"])
def test_a_local_server_is_told_from_another(name):
    assert server.is_local(name) and not server.is_local("localhost.corp.example")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("setup:\n  Erp: |\n    -- Tables\n    USE [Erp]\ncases: [{case: a, run: Nightly}]", ":4:5: .*`USE`"),
        ("cases: [{case: a, run: Nightly, then: [{sql: {Dw: DELETE Erp.dbo.T}}]}]", "`Erp.dbo.T`, this SQL would"),
        (
            "cases: [{case: a, run: Nightly, expect: {queries: "
            "[{connection: Dw, query: SELECT * FROM Erp..T, rows: []}]}}]",
            "`Erp..T`",
        ),
        ("cases: [{case: a}]", "Nothing says what this case runs"),
        ("cases: [{case: a, run: LoadOrder}]", "Did you mean `LoadOrders`"),
        ("cases: [{case: a, run: Nightly, expect: {reject: []}}]", "Did you mean `rejects`"),
        ("cases: [{case: a, run: Nightly, expect: {rejects: [{colum: A}]}}]", "Did you mean `column`"),
        ("cases: [{case: a, run: Nightly, expect: {counts: {insert: 1}}}]", "Did you mean `inserted`"),
        ("cases:\n- case: a\n  run: Nightly\n  expect:\n    rejects:\n", "would check nothing"),
        ("cases: [{case: a, run: Nightly}, {case: A, run: Nightly}]", "repeats `a`"),
        ("cases: [{case: a, run: Nightly, files: {a.csv: {from: b.csv}}}]", "There is no file"),
        ("cases: [{case: a, run: Nightly, given: {T: rows.csv}}]", "There are no rows here"),
        ("cases: [{case: a, run: Nightly, sql: DELETE dw.Customer}]", "such as `ConnectionName: ...`"),
        (
            "cases:\n- case: a\n  run: Nightly\n  given:\n    T: |\n      A,B\n      1,2\n      3\n",
            r":8:7: .* 1 fields",
        ),
    ],
)
def test_a_mistake_in_a_case_is_named(folder, text, words):
    (folder / "a.test.yaml").write_text(text)
    with pytest.raises(DiagnosticsError, match=words):
        find_cases(folder, load_specs(folder))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rows_may_come_from_a_file_as_windows_saves_it(folder, encoding):
    (folder / "rows.csv").write_text('A, B\r\n "x,ü", \r\n  \r\n', encoding, newline="")
    (folder / "a.test.yaml").write_text("cases: [{case: a, run: Nightly, given: {T: {from: rows.csv}}}]", encoding)
    [found] = find_cases(folder, load_specs(folder))
    assert [row.cells for row in found.case.given["T"]] == [{"A": "x,ü", "B": None}]


def test_a_query_may_be_expected_to_give_no_rows(folder):
    case = "cases:\n- case: a\n  run: Nightly\n  expect:\n    queries:\n    - connection: Dw\n      query: SELECT 1\n"
    (folder / "a.test.yaml").write_text(case + "      rows: []")
    [found] = find_cases(folder, load_specs(folder))
    assert found.case.expect.queries[0].rows == []
    (folder / "a.test.yaml").write_text(case + "      rows:")
    with pytest.raises(DiagnosticsError, match="`rows` is missing"):
        find_cases(folder, load_specs(folder))


def test_cases_are_chosen_by_name_file_or_package():
    def listed(*words):
        done = etlgen("test", ROOT / "specs", "--list", *(part for each in words for part in ("-k", each)))
        return done.exit_code, done.stdout.count(".test.yaml:")

    assert [listed(), listed("iban"), listed("SendRefunds"), listed("well_", "test file")] == [
        (0, n) for n in (5, 1, 2, 2)
    ]
    assert listed("iban", "no such case") == (2, 0)


@pytest.mark.parametrize(
    ("typed", "same", "other"),
    [
        ("1.5", Decimal("1.50"), Decimal("1.51")),
        ("1", True, False),
        ("0.1", 0.10000000149011612, 0.1001),
        ("12345678.9", 12345678.9, 12345679.1),
        ("0.3", 0.1 + 0.2, 0.30000001),
        (
            "2026-02-03 12:00+01:00",
            datetime.fromisoformat("2026-02-03 12:00+01:00"),
            datetime(2026, 2, 3, 11, tzinfo=UTC),
        ),
        ("2026-02-03", datetime(2026, 2, 3), datetime(2026, 2, 3, 0, 0, 1)),
        ("2026-02-03", date(2026, 2, 3), date(2026, 3, 2)),
        ("0x0A", b"\n", b"\n\0"),
        ("007", "007", "7"),
        ("a", "a", "A"),
        ("a", "a", "a "),
        ("", "", None),
        (None, None, ""),
    ],
)
def test_a_value_is_compared_as_its_kind(typed, same, other):
    assert is_equal(typed, same) and not is_equal(typed, other)


def test_rows_pair_up_in_any_order_and_each_only_once():
    def codes(expected, actual):
        return [each.code for each in row_differences("T", AT, [TypedRow(AT, cells) for cells in expected], actual)]

    rows = [{"A": 1, "B": 1}, {"A": 1, "B": 2}]
    assert codes([{"A": "1"}, {"A": "1", "B": "1"}], rows) == []
    assert codes([{"A": "1"}], rows) == ["extra-row"]
    assert codes([{"A": "1"}] * 3, rows) == ["missing-row"]
    assert codes([{"A": "1", "B": "1"}, {"A": "1", "B": "3"}], rows) == ["wrong-row"]


def test_a_connection_string_in_the_servers_place_is_not_shown():
    done = etlgen("test", ROOT / "specs", "--server", "Server=db;PWD=hunter2")
    assert done.exit_code == 2 and "ETLGEN_DSN_SCRATCH" in done.output and "hunter2" not in done.output
