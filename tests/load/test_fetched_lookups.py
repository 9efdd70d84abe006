"""Lookups on another connection, through their generated packages."""

import os

import pytest

from tests.rehearsal.crashes import CrashTest, crashes_in
from tests.rehearsal.snapshot import reused
from tests.restart.projects import PROJECT, events, package, ran, specs

pytestmark = pytest.mark.live

ERP = """
CREATE TABLE dbo.Sale (Id int, Sku varchar(5), At datetime2(0));
CREATE TABLE dbo.Price
    (Sku nvarchar(200), Cents bigint, Label nvarchar(200), Live bit, Since datetime2(3), Until datetime2(3));
INSERT INTO dbo.Price VALUES
    ('A', 10, 'saw', 1, '2026-01-01', '2026-02-01T00:00:00.500'),
    ('A', 11, 'saw', 1, '2026-02-01T00:00:00.500', '9999-12-31T23:59:59.999'),
    ('A', 99, 'draft', 0, '2026-01-01', NULL),
    ('B', 5000000000, 'file', 1, '2026-01-01', NULL),
    ('C', 30, REPLICATE('c', 150), 1, '2026-01-01', NULL),
    ('A' + SPACE(100) + 'x', 40, 'other', 1, '2026-01-01', NULL);
INSERT INTO dbo.Sale VALUES (1, 'A', '2026-02-01'), (2, 'A', '2026-02-02');
"""
LOOKUP = """\
  lookups:
    - lookup: Price
      connection: Erp
      table: dbo.Price
      filter: Live = 1
      match: {Sku: Sku}
      as_of: {column: At, valid_from: Since, valid_to: Until}
      add: {Cents: int, Label: nvarchar(9)}
"""
COLUMNS = "  key: [Id]\n  columns: {Id: int not null, Sku: varchar(5), At: datetime2(0) not null}\n"
SALES = f"""\
- task: Sales
  source: {{table: dbo.Sale}}
  target: {{table: dw.Sale, mode: upsert}}
  limits: {{max_rejected: 9}}
{COLUMNS}"""
PRICED = [(1, 10), (2, 11)]


def night_of(site, task=SALES + LOOKUP):
    return site(specs(package("Night", task)), setup={"Erp": ERP})


@pytest.fixture(scope="module")
def deployed(module_site):
    secret = SALES + LOOKUP.replace("Cents: int", "Cents: {type: int, sensitive: true}")
    marked = SALES + LOOKUP + "  watermark: {column: At, overlap: 0}\n"
    tasks = {"Secret": secret, "Marked": marked}
    others = [
        package(name, task.replace("Sales", name).replace("dw.Sale", f"dw.{name}")) for name, task in tasks.items()
    ]
    return module_site(specs(package("Night", SALES + LOOKUP), *others), setup={"Erp": ERP})


@pytest.fixture
def night(deployed):
    yield from reused(deployed)


def cents(night, table="Sale"):
    return night.db["Dw"].rows(f"SELECT Id, Cents FROM dw.{table} ORDER BY Id")


def kept(night):
    """The number of rows in each table that receives a lookup's."""
    dw = night.db["Dw"]
    names = dw.rows("SELECT name FROM sys.tables WHERE name LIKE 'lookup[0-9]%'")
    return [dw.scalar(f"SELECT COUNT(*) FROM etl.{name}") for (name,) in names]


def test_values_are_read_exactly_and_held_rows_load_once_mended(night):
    erp = night.db["Erp"]
    erp.execute("INSERT INTO dbo.Sale VALUES (3, 'B', '2026-01-05'), (4, 'C', '2026-01-05'), (5, 'D', '2026-01-05')")
    result = night.run("Marked")
    assert result.succeeded, result.messages
    assert (cents(night, "Marked"), kept(night)) == (PRICED, [0, 0, 0])
    rejects = night.log.rows("SELECT RowKey, RuleName, LEFT(ColumnValue, 10) FROM etl.Reject ORDER BY 1")
    assert rejects == [("3", "Type", "5000000000"), ("4", "Length", "c" * 10), ("5", "Price", "D, 2026-01")]

    erp.execute("UPDATE dbo.Price SET Cents = 20 WHERE Sku = 'B'")
    assert night.run("Marked").succeeded
    assert (cents(night, "Marked"), len(events(night, "Rejected"))) == ([*PRICED, (3, 20)], 3)


def test_a_datetime_finds_the_version_that_starts_at_it(site):
    """Only SQL Server can fail this: Babelfish keeps a datetime as whole milliseconds."""
    setup = """
    CREATE TABLE dbo.Sale (Id int, Sku varchar(5), At datetime);
    CREATE TABLE dbo.Price (Sku varchar(5), Cents int, Label varchar(9), Live bit, Since datetime, Until datetime);
    INSERT INTO dbo.Price VALUES
        ('A', 10, 'saw', 1, '2026-01-01T00:00:00.003', '2026-02-01T00:00:00.007'),
        ('A', 11, 'saw', 1, '2026-02-01T00:00:00.007', NULL);
    INSERT INTO dbo.Sale VALUES (1, 'A', '2026-01-01T00:00:00.003'), (2, 'A', '2026-02-01T00:00:00.007');
    """
    night = site(specs(package("Night", SALES.replace("datetime2(0)", "datetime") + LOOKUP)), setup={"Erp": setup})
    assert night.run("Night").succeeded and cents(night) == PRICED


def test_a_restart_sees_the_mended_reference_and_leftover_rows_a_fresh_one(night):
    erp = night.db["Erp"]
    erp.execute("UPDATE dbo.Price SET Live = 1")
    assert "in dbo.Price on Erp after its filter, two versions of Sku A hold" in str(night.run("Night").messages)
    erp.execute("DELETE FROM dbo.Price WHERE Cents = 99")
    result = night.run("Night")
    assert result.succeeded and not ran(result, "\\Data Flow") and cents(night) == PRICED

    erp.execute("INSERT INTO dbo.Sale VALUES (3, 'E', '2026-03-01')")
    assert night.run("Night", kill="Mark lookup 1").killed
    erp.execute("DELETE FROM dbo.Sale WHERE Id = 3; INSERT INTO dbo.Price VALUES ('E', 50, 'new', 1, NULL, NULL)")
    result = night.run("Night", {"Fresh": True})
    assert result.succeeded, result.messages
    assert cents(night) == [*PRICED, (3, 50)]


def test_a_changed_spec_leaves_no_table_behind(site):
    night = night_of(site)
    assert night.run("Night", kill="Apply").killed
    assert kept(night) == [5]
    night.rebuild({"0.yaml": package("Night", SALES + LOOKUP.replace(", Label: nvarchar(9)", ""))})
    assert kept(night) == [0]
    assert night.run("Night").succeeded and cents(night) == PRICED
    night.rebuild({"0.yaml": package("Night", SALES)})
    assert night.db["Dw"].rows("SELECT name FROM sys.objects WHERE name LIKE 'lookup%sales%'") == []


def test_apply_refuses_a_table_that_lost_rows_or_holds_masks(night):
    dw = night.db["Dw"]
    table = "etl." + dw.scalar("SELECT name FROM sys.tables WHERE name LIKE 'lookup[0-9]%sales%'")
    assert night.run("Night", kill="Apply").killed
    run = dw.scalar("SELECT OwnerRunId FROM etl.TaskState WHERE Task = 'Sales'")
    apply = "EXEC etl." + dw.scalar("SELECT name FROM sys.procedures WHERE name LIKE 'apply%sales%'")
    apply += f" @RunId = {run}, @MaxRejected = N'0', @MinRows = 0"
    for change, message in [
        (f"UPDATE {table} SET etl_Unfit = N'xxxx'", "dbo.Price on Erp after its filter has a masked column"),
        (f"DELETE FROM {table} WHERE etl_Row = 1", "Lookup Price has not been read in full"),
    ]:
        dw.execute(change)
        with pytest.raises(Exception, match=message):
            dw.execute(apply)
    assert cents(night) == []


def test_a_sensitive_value_that_does_not_fit_stays_out_of_the_log(night):
    night.db["Erp"].execute("INSERT INTO dbo.Sale VALUES (3, 'B', '2026-01-05')")
    assert night.run("Secret").succeeded
    assert night.log.rows("SELECT ColumnName, ColumnValue FROM etl.Reject") == [("Cents", "***")]
    assert "5000000000" not in repr(night.log.rows("SELECT * FROM etl.RowEvent"))


def test_files_in_and_out(site):
    inbound = (
        "- task: In\n  source: {file: 'D:\\In\\*.csv', encoding: utf-8}\n  target: {table: dw.Sale, mode: upsert}\n"
    )
    outbound = (
        "- task: Out\n  source: {connection: Dw, table: dw.Sale}\n"
        "  target: {file: 'D:\\Out\\{sequence}.csv', encoding: utf-8, send: new}\n"
    )
    night = night_of(site, inbound + COLUMNS + LOOKUP + outbound + COLUMNS + LOOKUP)
    for number in (1, 2):
        path = night.folder(r"D:\In") / f"{number}.csv"
        path.write_text(f"Id,Sku,At\n{number},A,2026-02-0{number}T00:00:00\n")
        os.utime(path, (1_600_000_000,) * 2)
    night.folder(r"D:\Out")
    result = night.run("Night")
    assert result.succeeded, result.messages
    assert (cents(night), kept(night)) == (PRICED, [0, 0])
    (sent,) = night.folder(r"D:\Out").iterdir()
    assert [line.split(",")[3:] for line in sent.read_text().splitlines()[1:]] == [["10", "saw"], ["11", "saw"]]


def test_another_product_gets_its_query_as_typed(site):
    other = (
        "  Old: {connection_string: 'Provider=Other.1;Data Source=old;Initial Catalog=Old;User ID=reader;'}\nlogging"
    )
    lookup = """\
  lookups:
    - lookup: Price
      connection: Old
      query: SELECT Sku, Cents FROM dbo.Cost
      match: {Sku: Sku}
      add: {Cents: int}
"""
    old = "CREATE TABLE dbo.Cost (Sku varchar(5), Cents int); INSERT INTO dbo.Cost VALUES ('A', 7)"
    files = {"project.yaml": PROJECT.replace("logging", other), "0.yaml": package("Night", SALES + lookup)}
    night = site(files, setup={"Erp": ERP, "Old": old})
    result = night.run("Night", {"Old_Password": "secret"})
    assert result.succeeded, result.messages
    assert cents(night) == [(1, 7), (2, 7)]


def test_a_crash_while_it_is_read_changes_nothing(night):
    test = CrashTest(night, "Night")
    crashes = [each for each in crashes_in(test.undisturbed) if "\\Lookups" in each.at.step]
    assert len(crashes) > 10
    if not os.environ.get("ETLGEN_ALL_CRASHES"):
        crashes = [each for each in crashes if each.at.when == "midway" or "Mark" in each.at.step][:4]
    assert test.faults(crashes) == {}
