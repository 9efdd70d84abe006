"""Comparing specs with a script."""

import json

import pytest

from etlgen.drift.loss import loss, written_loss
from etlgen.sqltypes import parse_type
from tests.importer.helpers import etlgen
from tests.spec.helpers import load, write

ITEM = "CREATE TABLE {}.Item (Id int PRIMARY KEY, Name nvarchar(5), Price decimal(9,2), Changed datetime2 NOT NULL)"
SCRIPTS = {"Erp": ITEM.format("dbo"), "Dw": ITEM.format("dw") + " CREATE TABLE dw.Kind (Code nvarchar(5))"}


def drift(tmp_path, connection, old="", new="", *options, **keys):
    assert old in SCRIPTS[connection]
    (tmp_path / "now.sql").write_text(SCRIPTS[connection].replace(old, new, 1))
    specs = write(tmp_path / "specs", load(lookups="{lookup: Kind, table: dw.Kind, match: {Name: Code}}", **keys))
    result = etlgen(
        "drift", specs, "--script", tmp_path / "now.sql", "--connection", connection, "--format=json", *options
    )
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize("connection", SCRIPTS)
def test_no_change_no_finding(tmp_path, connection):
    assert drift(tmp_path, connection, "", "", "--strict") == (0, [])


@pytest.mark.parametrize(
    ("connection", "old", "new", "expected"),
    [
        ("Erp", "dbo.Item", "dbo.Items", "The nearest name is dbo.Items"),
        ("Erp", "Name ", "Names ", "Was it renamed to Names?"),
        ("Erp", "nvarchar(5)", "nvarchar(6)", "Name of dbo.Item on Erp is nvarchar(6), but the spec says nvarchar(5)"),
        ("Erp", "(9,2)", "(9,3)", "decimals do not fit"),
        ("Erp", "Id int", "Id bigint", "larger numbers"),
        ("Erp", "Id int", "Id varchar(9)", "another kind of value"),
        ("Erp", "datetime2", "datetimeoffset", "the offset would be lost"),
        ("Erp", "nvarchar(5)", "sql_variant", "cannot be carried"),
        ("Erp", " NOT NULL", "", "Changed of dbo.Item on Erp may be NULL"),
        ("Dw", "nvarchar(5)", "varchar(5)", "outside the code page"),
        ("Dw", "datetime2", "datetime", "early dates"),
        ("Dw", "Price decimal(9,2), ", "", "has no column Price"),
        ("Dw", "(9,2)", "(9,2) NOT NULL", "refuses NULL"),
        ("Dw", "Id int", "Id smallint IDENTITY", "larger numbers"),
        ("Dw", "Changed datetime2", "Changed int IDENTITY", "set by the server"),
        ("Dw", "datetime2", "datetime2 GENERATED ALWAYS AS ROW START", "set by the server"),
        ("Dw", "Name", "Site int NOT NULL, Name", "Site of dw.Item on Dw needs a value"),
        ("Dw", "Code", "Kode", "dw.Kind on Dw has no column Code"),
    ],
)
def test_changes_that_break_a_load(tmp_path, connection, old, new, expected):
    code, found = drift(tmp_path, connection, old, new)
    (error,) = (each for each in found if each["severity"] == "error")
    assert code == 1
    assert expected in f"{error['message']} {error['hint']}"
    assert "This breaks Items, task Items." in error["message"]


@pytest.mark.parametrize(
    ("connection", "old", "new", "codes"),
    [
        ("Erp", "Name", "Site int, Name", ["unread-column"]),
        ("Erp", "Id int", "Id smallint", ["changed-type"]),
        ("Erp", "PRIMARY KEY,", ", PRIMARY KEY (Id, Changed),", ["changed-key"]),
        ("Dw", "nvarchar(5)", "nvarchar(max)", ["changed-type"]),
        ("Dw", "Name", "Site int NOT NULL DEFAULT 1, Name", []),
        ("Dw", "Id int", "Id int IDENTITY", []),
    ],
)
def test_changes_that_break_nothing(tmp_path, connection, old, new, codes):
    code, found = drift(tmp_path, connection, old, new)
    assert (code, [each["code"] for each in found]) == (0, codes)
    assert drift(tmp_path, connection, old, new, "--strict")[0] == len(codes)


@pytest.mark.parametrize(("staging", "codes"), [("true", []), ("false", ["generated-column"])])
def test_only_a_staged_load_writes_an_identity(tmp_path, staging, codes):
    target = f"{{connection: Dw, table: dw.Item, mode: replace, staging: {staging}}}"
    (tmp_path / "now.sql").write_text(SCRIPTS["Dw"].replace("Id int", "Id int IDENTITY"))
    specs = write(tmp_path / "specs", load(target=target, key=None))
    result = etlgen("drift", specs, "--script", tmp_path / "now.sql", "--connection", "Dw", "--format=json")
    assert [each["code"] for each in json.loads(result.stdout)] == codes


def test_source_type_says_that_the_source_is_known_to_be_looser(tmp_path):
    columns = "{Id: int not null, Name: {type: nvarchar(2) not null, source_type: nvarchar(5)}}"
    assert drift(tmp_path, "Erp", columns=columns)[0] == 0


def test_a_query_is_not_passed_as_checked(tmp_path):
    _, (found,) = drift(tmp_path, "Erp", source="{connection: Erp, query: SELECT * FROM Item}")
    assert found["code"] == "not-checked"


@pytest.mark.parametrize("target", ["datetime2(3)", "datetime2(7)", "datetimeoffset(7)"])
def test_a_datetime_can_be_read_as_a_finer_type_but_not_written_to_one(target):
    types = parse_type("datetime"), parse_type(target)
    assert loss(*types) is None and "thirds" in written_loss(*types)
