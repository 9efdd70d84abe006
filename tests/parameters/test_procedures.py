"""Loads whose source is a procedure."""

import datetime
import uuid
from decimal import Decimal

import pytest

from tests.engine import sql_server_only
from tests.rehearsal import At
from tests.rehearsal.snapshot import reused
from tests.restart.projects import specs
from tests.sessions import BabelfishSession

pytestmark = pytest.mark.live

GUID = "6F9619FF-8B86-D011-B42D-00C04FC964FF"
SETUP = {
    "Erp": f"""
CREATE TABLE dbo.City (Id int, Name nvarchar(100), Area decimal(12, 4), Country char(2), ChangedAt datetime2(3));
INSERT INTO dbo.City VALUES (1, N'Łódź', 293.25, 'PL', '2026-01-01'), (2, N'Bonn', 141.06, 'DE', '2026-01-02');
GO
CREATE PROCEDURE dbo.[Get Cities] @LastCutoff datetime2(7), @NewCutoff datetime2(7), @Country char(2) = NULL
AS
BEGIN
    CREATE TABLE #Change ([City ID] int, Name nvarchar(100), Area decimal(12, 4), [Valid From] datetime2(3));
    INSERT INTO #Change SELECT Id, Name, Area, ChangedAt FROM dbo.City
    WHERE ChangedAt > @LastCutoff AND ChangedAt <= @NewCutoff AND Country = COALESCE(@Country, Country);
    SELECT [City ID], Name, Area, [Valid From] FROM #Change;
    DROP TABLE #Change;
END;
GO
CREATE PROCEDURE dbo.GetIds @After int, @UpTo int AS
IF @UpTo = 13 RAISERROR('Not today.', 16, 1);
SELECT Id, Name FROM dbo.City WHERE Id > @After AND Id <= @UpTo;
RETURN CASE WHEN @UpTo = 14 THEN 3 ELSE 0 END;
GO
CREATE PROCEDURE dbo.GetTypes @Rate decimal(5, 1), @Day date, @Nothing int AS
SELECT
    CAST(1 AS bit), CAST(9223372036854775807 AS bigint), CAST(1.2345 AS money), CAST(0.1 AS float),
    CAST('2026-02-03T04:05:06.007' AS datetime), @Day, CAST('{GUID}' AS uniqueidentifier), 0x0102, @Rate, @Nothing;
"""
}


def cities(name, bounds="", arguments="{}"):
    return f"""
package: {name}
parameters:
  Country: {{type: varchar(3), default: DE}}
  Cutoff: {{type: datetime2(0), default: '2026-01-01 12:00:00'}}
tasks:
  - task: Cities
    source: {{procedure: "dbo.[Get Cities]", arguments: {arguments}}}
    target: {{table: dw.{name}, mode: upsert}}
    key: [Id]
    watermark: {{column: ChangedAt, low: LastCutoff, high: NewCutoff, overlap: 0{bounds}}}
    limits: {{max_rejected: 5}}
    columns:
      Id: {{type: int not null, from: City ID}}
      Name: {{type: nvarchar(6), sensitive: true}}
      Area: decimal(6,2)
      ChangedAt: {{type: datetime2(0) not null, from: Valid From, write: false}}
"""


IDS = """
package: Ids
tasks:
  - task: Ids
    source: {procedure: dbo.GetIds}
    target: {table: dw.Ids, mode: append}
    key: [Id]
    watermark: {column: Id, low: After, high: UpTo, up_to: SELECT MAX(Id) FROM dbo.City, overlap: 0}
    columns: {Id: int not null, Name: nvarchar(50)}
"""
COUNTING = (
    IDS.replace("Ids\n", "Counting\n")
    .replace("dw.Ids", "dw.Counting")
    .replace("GetIds", "GetIds, check_return_code: false")
)
TYPES = """
package: Types
parameters: {Rate: {type: 'decimal(5,2)', default: 1.5}}
tasks:
  - task: Types
    source: {procedure: dbo.GetTypes, arguments: {Rate: '@Rate', Day: 2026-02-03, Nothing: null}}
    target: {table: dw.Types, mode: replace}
    columns: {A: bit, B: bigint, C: money, D: float, E: datetime, F: date, G: uniqueidentifier, H: varbinary(2),
      I: 'decimal(5,1)', J: int}
"""
NAMES = """
package: Names
tasks:
  - task: Names
    source: {procedure: dbo.GetNames}
    target: {table: dw.Names, mode: replace}
    columns: {Id: int, First: varchar(9), Surname: {type: varchar(9), from: Last}}
"""


@pytest.fixture(scope="module")
def deployed(module_site):
    chosen = cities("Chosen", ", up_to: '@Cutoff'", "{Country: '@Country'}")
    return module_site(specs(cities("Cities"), chosen, IDS, COUNTING, TYPES, NAMES), SETUP)


@pytest.fixture
def night(deployed):
    yield from reused(deployed)


def counts(site):
    return site.log.rows("SELECT RowsRead, RowsInserted, RowsUpdated, RowsRejected FROM etl.TaskLog ORDER BY RunId")


def ids(site, table):
    return [number for (number,) in site.db["Dw"].rows(f"SELECT Id FROM dw.{table} ORDER BY Id")]


def test_each_night_asks_for_what_changed_since_the_last(night):
    assert night.run("Cities").succeeded
    night.db["Erp"].execute("UPDATE dbo.City SET Area = 1, ChangedAt = '2026-07-01' WHERE Id = 2")
    night.db["Dw"].execute("EXEC etl.ResetWatermark N'Cities', N'Cities', N'2026-06-01'")
    assert night.run("Cities").succeeded
    assert night.run("Cities").succeeded

    assert counts(night) == [(2, 2, 0, 0), (1, 0, 1, 0), (0, 0, 0, 0)]
    assert night.db["Dw"].rows("SELECT * FROM dw.Cities ORDER BY Id") == [
        (1, "Łódź", Decimal("293.25")),
        (2, "Bonn", 1),
    ]
    assert night.db["Erp"].scalar("SELECT COUNT(*) FROM sys.objects WHERE SCHEMA_NAME(schema_id) = 'etl'") == 0


def test_a_value_that_would_be_cut_or_rounded_rejects_its_row_and_stays_masked(night):
    night.db["Erp"].execute(
        "INSERT INTO dbo.City VALUES (3, N'Saarbrücken', 1, 'DE', '2026-01-03'), "
        "(4, N'Ulm', 1.001, 'DE', '2026-01-03'), "
        "(5, N'Hof', 1, 'DE', '2026-01-03 00:00:00.4'), (6, N'Kiel', 99999, 'DE', '2026-01-03')"
    )

    assert night.run("Cities").succeeded
    assert ids(night, "Cities") == [1, 2]
    rejects = night.log.query("SELECT * FROM etl.Reject ORDER BY RowKey")
    assert [each["ColumnName"] for each in rejects] == ["Name", "Area", "ChangedAt", "Area"]
    assert "Saarbr" not in str(rejects) and rejects[1]["ColumnValue"].startswith("1.001")


def test_an_error_that_the_procedure_survives_fails_the_load_and_leaves_the_mark(night):
    night.db["Erp"].execute("INSERT INTO dbo.City (Id) VALUES (13)")

    assert "Not today" in night.run("Ids").messages
    assert (ids(night, "Ids"), night.db["Dw"].scalar("SELECT MAX(Watermark) FROM etl.TaskState")) == ([], None)


def test_a_return_code_fails_the_load_unless_the_spec_says_that_it_means_none(night, monkeypatch):
    night.db["Erp"].execute("INSERT INTO dbo.City (Id) VALUES (14)")
    monkeypatch.setattr(BabelfishSession, "return_code", 3)

    assert "returned 3, so its rows may be incomplete" in night.run("Ids").messages
    assert (ids(night, "Ids"), night.db["Dw"].scalar("SELECT MAX(Watermark) FROM etl.TaskState")) == ([], None)
    assert night.run("Counting").succeeded
    assert ids(night, "Counting") == [1, 2, 14]


@pytest.mark.parametrize(
    ("names", "error"),
    [
        (["Id", "Last", "First"], "returns First as column 3, and the spec has it as column 2"),
        (["Id", "LAST", "Given"], "returns Last as column 2, and the spec has it as column 3"),
        (["Number", "first", "First"], None),
    ],
)
def test_columns_that_have_changed_places_fail_the_load(night, monkeypatch, names, error):
    items = ", ".join(f"{value} AS [{name}]" for value, name in zip(["1", "'a'", "'b'"], names, strict=True))
    night.db["Erp"].run_script(f"CREATE OR ALTER PROCEDURE dbo.GetNames AS SELECT {items};")
    monkeypatch.setattr(BabelfishSession, "result_names", names)

    result = night.run("Names")
    assert error in result.messages if error else result.succeeded
    assert night.db["Dw"].rows("SELECT * FROM dw.Names") == ([] if error else [(1, "a", "b")])


def test_masks_are_not_loaded(night):
    night.db["Erp"].execute("UPDATE dbo.City SET Name = N'xxxx'")

    assert "UNMASK" in night.run("Cities").messages


def test_the_upper_bound_can_be_given_and_the_mark_never_passes_the_clock(night):
    night.run("Chosen")
    assert ids(night, "Chosen") == []

    assert night.run("Chosen", {"Cutoff": "2999-01-01 00:00:00"}).succeeded
    assert ids(night, "Chosen") == [2]
    assert "2026" < night.db["Dw"].scalar("SELECT Watermark FROM etl.TaskState WHERE Package = 'Chosen'") < "2999"


def test_a_number_as_mark_misses_no_row_across_a_crash(night):
    night.run("Ids", kill=At("Apply"))
    night.db["Erp"].execute("INSERT INTO dbo.City (Id) VALUES (3)")

    assert not night.run("Ids").ran("Data Flow")
    assert night.run("Ids").succeeded
    assert (ids(night, "Ids"), counts(night)[-1]) == ([1, 2, 3], (1, 1, 0, 0))


def test_each_type_arrives_exactly(night):
    assert night.run("Types").succeeded

    at = datetime.datetime(2026, 2, 3, 4, 5, 6, 7000)
    assert night.db["Dw"].rows("SELECT * FROM dw.Types") == [
        (True, 2**63 - 1, Decimal("1.2345"), 0.1, at, at.date(), uuid.UUID(GUID), b"\1\2", Decimal("1.5"), None)
    ]


@pytest.mark.parametrize(("name", "values"), [("Chosen", {"Country": "DEU"}), ("Types", {"Rate": "1.55"})])
def test_an_argument_is_not_cut_or_rounded(night, name, values):
    assert "would cut or round its value" in night.run(name, values).messages


@sql_server_only("Babelfish has no geography without an extension")
def test_a_geography_arrives(site):
    point = "geography::Point(52.5, 13.4, 4326)"
    spec = """
package: Places
tasks:
  - {task: Get, source: {procedure: dbo.Places}, target: {table: dw.Place, mode: replace}, columns: {At: geography}}"""
    night = site(specs(spec), {"Erp": f"CREATE PROCEDURE dbo.Places AS SELECT {point} AS At;"})

    assert night.run("Places").succeeded
    assert night.db["Dw"].scalar(f"SELECT At.STEquals({point}) FROM dw.Place")
