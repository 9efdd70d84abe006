"""What a load does as an account that has only the shipped role."""

import pytest

from etlgen.plan.framework import framework_sql
from etlgen.render.jinja import render_sql
from tests.engine import SqlError, sql_server_only

pytestmark = pytest.mark.live


@sql_server_only("Babelfish shows every foreign key to every account")
def test_a_cascade_that_the_account_cannot_see_is_refused(new_database):
    db = new_database()
    db.run_script(render_sql(framework_sql("etl")))
    db.execute(
        "CREATE TABLE dbo.Parent (Id int PRIMARY KEY);"
        "CREATE TABLE dbo.Child (Id int REFERENCES dbo.Parent ON DELETE CASCADE);"
        "CREATE USER Loader WITHOUT LOGIN; ALTER ROLE etl_loader ADD MEMBER Loader;"
        "GRANT SELECT ON dbo.Parent TO etl_loader; GRANT EXECUTE ON etl.RefuseCascade TO Loader;"
    )

    with db.connect() as loader:
        loader.execute("EXECUTE AS USER = 'Loader'")
        with pytest.raises(SqlError, match="VIEW DEFINITION"):
            loader.execute("EXEC etl.RefuseCascade N'dbo.Parent'")
        db.execute("GRANT VIEW DEFINITION TO Loader")
        with pytest.raises(SqlError, match="would also delete or change rows of Child"):
            loader.execute("EXEC etl.RefuseCascade N'dbo.Parent'")


MASKED = """
FILE
target: {table: dw.T$, mode: upsert}
key: [Id]
columns: {Id: int not null, Note: varchar(9)}
lookups: [{lookup: Known, table: dw.D$, match: {Id: Id}, add: {Name: varchar(9)}}]
"""


@sql_server_only("Babelfish has no masked columns")
@pytest.mark.parametrize("column", ["dw.D$ ALTER COLUMN Name", "dw.T$ ALTER COLUMN Note"])
def test_an_account_that_gets_masks_loads_nothing(job, database, column):
    load = job(MASKED, "CREATE TABLE dw.D$ (Id int, Name varchar(9)); INSERT INTO dw.D$ VALUES (1, 'one'), (2, 'two')")
    load.run([("1", "a")])
    load.execute(f"ALTER TABLE {column} ADD MASKED WITH (FUNCTION = 'default()');")
    load.execute("CREATE USER Loader$ WITHOUT LOGIN; ALTER ROLE etl_loader ADD MEMBER Loader$;")
    load.stage([("2", "b")])
    with database.connect() as loader:
        loader.execute(load.own("EXECUTE AS USER = 'Loader$'"))
        apply = f"EXEC {load.load.apply} {load.run_id}, N'0', 0"
        with pytest.raises(SqlError, match="Grant it UNMASK"):
            loader.execute(apply)
        load.execute("GRANT UNMASK TO Loader$")
        loader.execute(apply)
    assert load.rows() == [(1, "a", "one"), (2, "b", "two")]


@sql_server_only("Babelfish has no ownership chaining")
def test_an_account_that_cannot_see_the_registers_undoes_nothing(job, database):
    load = job("FILE\ntarget: {table: dw.T$, mode: upsert, undo: true}\nkey: [Id]\ncolumns: {Id: int not null}")
    undo = f"EXEC etl.UndoLoad @Package = N'{load.package}', @Task = N'Rows', @RunId = {load.run([('1',)]).run}"
    load.execute("CREATE USER Operator$ WITHOUT LOGIN; GRANT EXECUTE ON SCHEMA::etl TO Operator$;")
    with database.connect() as operator:
        operator.execute(load.own("EXECUTE AS USER = 'Operator$'"))
        with pytest.raises(SqlError, match="VIEW DEFINITION"):
            operator.execute(undo)
        load.execute("GRANT VIEW DEFINITION ON SCHEMA::etl TO Operator$")
        operator.execute(undo)
    assert load.rows() == []
