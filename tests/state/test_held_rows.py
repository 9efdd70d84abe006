"""The rejected rows that a watermark has passed, when the spec changes."""

import pytest

from tests.state.projects import PROJECT, column, edited, succeed

pytestmark = pytest.mark.live

LOAD = """package: Load
tasks:
  - task: Names
    source: {connection: Erp, query: 'SELECT Id, Name FROM dbo.Person'}
    target: {connection: Dw, table: dw.Person, mode: append}
    watermark: {column: Id, overlap: 0}
    columns: {Id: int not null, Name: nvarchar(3)}
    limits: {max_rejected: 100%}
"""
SETUP = {
    "Erp": """
        CREATE TABLE dbo.Person (Id int, Name nvarchar(20));
        INSERT INTO dbo.Person
        VALUES (1, N'Ann'), (2, N'Bertram'), (3, N'Gone soon'), (4, N'Far too long'), (5, N'Eve');
    """,
    "Dw": "CREATE SCHEMA dw;\nGO\nCREATE TABLE dw.Person (Id int NOT NULL, Name nvarchar(20));",
}


def test_a_widened_column_loads_the_rows_that_were_too_long_for_it(site):
    shop = site({"project.yaml": PROJECT, "load.yaml": LOAD}, SETUP)
    many = ", ".join(f"({number}, N'Longer')" for number in range(101, 201))
    shop.db["Erp"].execute(f"INSERT INTO dbo.Person VALUES {many}")
    succeed(shop, "Load")
    shop.db["Erp"].execute("DELETE FROM dbo.Person WHERE Id = 3")

    shop.rebuild(edited(shop, "load.yaml", "nvarchar(3)", "nvarchar(9)"))
    succeed(shop, "Load", "Load", "Load")

    assert column(shop, "dw.Person") == [1, 2, 5, *range(101, 201)]
    still_open = shop.log.rows("SELECT ColumnValue FROM etl.Reject WHERE State = 'Open' ORDER BY ColumnValue")
    assert still_open == [("Far too long",), ("Gone soon",)]
    assert shop.log.scalar("SELECT COUNT(*) FROM etl.EventLog WHERE Message LIKE N'%again 1 rejected%@To = 2.'") == 1
