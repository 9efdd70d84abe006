"""The tests' own connections."""

from contextlib import closing

import pytest

from tests.sessions import DriverWire
from tests.wire import Wire

pytestmark = pytest.mark.live


@pytest.mark.parametrize("kind", [Wire, DriverWire])
def test_foreign_keys_are_checked_after_a_connections_first_table_variable(new_database, kind):
    database = new_database()
    database.execute(
        "CREATE TABLE dbo.Parent (Id int PRIMARY KEY); CREATE TABLE dbo.Child (Id int REFERENCES dbo.Parent)"
    )
    work = "INSERT dbo.Parent VALUES (1); INSERT dbo.Child VALUES (1); DELETE FROM dbo.Child; DELETE FROM dbo.Parent;"
    wire = kind(database.name)
    with closing(wire.connection):
        assert [wire.send(sql).errors for sql in (work, "DECLARE @Rows TABLE (N int);", work)] == [[], [], []]
