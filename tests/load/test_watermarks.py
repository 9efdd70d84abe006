"""The mark moves with the load, and no row is missed or doubled."""

from unittest.mock import ANY

import pytest

from tests.engine import sql_server_only

pytestmark = pytest.mark.live


def marked(job, sql_type, overlap="", target="mode: upsert", key="key: [Id]"):
    return job(
        f"""
        source: {{query: "SELECT Id, N, Changed FROM dw.S$ -- why?"}}
        target: {{table: dw.T$, {target}}}
        {key}
        columns: {{Id: int not null, N: int, Changed: {sql_type} not null}}
        watermark: {{column: Changed{overlap and ", overlap: " + overlap}}}
        rules: [{{rule: Positive, expect: N > 0}}]
        limits: {{max_rejected: 5}}
        """,
        f"CREATE TABLE dw.S$ (Id int, N int, Changed {sql_type})",
    )


def add(load, values):
    load.execute(f"INSERT INTO dw.S$ VALUES {values}")


def test_an_integer_mark_reads_only_what_is_new_and_never_goes_back(job):
    load = marked(job, "bigint", "0")
    assert (load.run().counts, load.state("Watermark")) == ({}, None)
    add(load, "(1, 1, -9223372036854775807), (2, 1, 20)")
    assert (load.run().counts, load.state("Watermark")) == ({"read": 2, "inserted": 2}, "20")
    add(load, "(3, 1, 21)")
    assert load.run().counts == {"read": 1, "inserted": 1}
    load.execute("DELETE FROM dw.S$")
    assert (load.run().of("Warning"), load.state("Watermark")) == ([], "21")
    add(load, "(4, 1, 1)")
    assert "ResetWatermark" in load.run().of("Warning")[0]["Message"]
    assert load.state("Watermark") == "21"


@pytest.mark.parametrize("sql_type", ["datetime", "datetime2(6)", "datetimeoffset(3)", "smalldatetime"])
def test_the_overlap_catches_a_late_commit(job, sql_type):
    load = marked(job, sql_type)
    add(load, "(1, 1, '2020-02-03T10:00:00'), (2, 1, '2020-02-03T12:00:00')")
    assert load.run().counts == {"read": 2, "inserted": 2}
    add(load, "(3, 1, '2020-02-03T11:45:00')")
    assert load.run().counts == {"read": 2, "inserted": 1, "unchanged": 1}
    assert load.state("Watermark").startswith("2020-02-03 12:00:00")


@pytest.mark.parametrize("sql_type", ["datetime", "datetime2(3)"])
def test_the_newest_row_of_a_datetime_column_is_read_whatever_its_millisecond(job, sql_type):
    """Only SQL Server can fail this: Babelfish keeps a datetime as whole milliseconds."""
    load = marked(job, sql_type)
    load.execute("DROP TABLE dw.S$; CREATE TABLE dw.S$ (Id int, N int, Changed datetime)")
    for number, fraction in enumerate(["003", "007", "010"], start=1):
        add(load, f"({number}, 1, '2020-02-03T10:00:00.{fraction}')")
        assert load.run().counts["inserted"] == 1


def test_a_date_mark_reads_its_day_and_the_one_before_again(job):
    load = marked(job, "date")
    add(load, "(1, 1, '0001-01-01')")
    assert load.run().counts == {"read": 1, "inserted": 1}
    add(load, "(2, 1, '2020-02-03')")
    load.run()
    add(load, "(3, 1, '2020-02-02')")
    assert load.run().counts == {"read": 2, "inserted": 1, "unchanged": 1}


def test_a_row_from_the_future_is_loaded_but_does_not_move_the_mark(job):
    load = marked(job, "datetime2(0)")
    add(load, "(1, 1, '2020-02-03'), (2, 1, '2999-01-01')")
    assert load.run().counts == {"read": 2, "inserted": 2}
    add(load, "(3, 1, '2020-03-01')")
    assert load.run().counts == {"read": 3, "inserted": 1, "unchanged": 2}


@pytest.mark.parametrize(
    ("sql_type", "marks"),
    [("int", "10 20 30 40"), ("datetime", "'2020-01-01' '2020-01-02T00:00:00.007' '2020-01-03' '2020-01-04'")],
)
def test_the_mark_passes_a_rejected_row_which_is_logged_once_and_closed_when_it_is_mended(job, sql_type, marks):
    load, marks = marked(job, sql_type, "0"), marks.split()
    add(load, "(1, 1, {}), (2, 0, {}), (3, 1, {})".format(*marks))
    first = load.run()
    assert first.counts == {"read": 3, "inserted": 2, "rejected": 1}
    quiet = load.run(MaxRejected="0")
    assert (quiet.error, quiet.rejects, quiet.of("Resolved")) == (None, {}, [])
    assert quiet.counts.get("read", 0) <= 1

    load.execute(f"UPDATE dw.S$ SET N = 5, Changed = {marks[3]} WHERE Id = 2")
    mended = load.run()
    assert (mended.counts["inserted"], load.rows("SELECT N FROM dw.T$ WHERE Id = 2")) == (1, [(5,)])
    assert mended.resolved == first.reject_keys
    assert load.run().of("Resolved") == []


@pytest.mark.parametrize("sql_type", ["int", "date"])
@pytest.mark.parametrize(("target", "key"), [("mode: upsert", "key: [Id]"), ("mode: append", "")])
def test_a_row_that_is_mended_under_its_old_mark_loads_too(job, target, key, sql_type):
    load = marked(job, sql_type, "0", target, key)
    marks = ("1", "2", "9") if sql_type == "int" else ("'2020-01-01'", "'2020-01-02'", "'2020-01-09'")
    add(load, "(1, 1, {}), (2, 0, {}), (3, 1, {})".format(*marks) + f", (4, 1, {marks[1]})" * bool(key))
    first = load.run()
    assert load.run().counts.get("read", 0) <= 1
    load.execute("UPDATE dw.S$ SET N = 5 WHERE Id = 2")
    mended = load.run()
    assert (mended.counts["inserted"], mended.resolved) == (1, first.reject_keys)
    assert load.run().counts.get("inserted") is None
    assert load.rows("SELECT N FROM dw.T$ ORDER BY Id") == [(1,), (5,), (1,), (1,)][: 4 if key else 3]


LATE = """
source: {table: dw.S$}
target: {table: dw.T$, mode: %s, undo: true}
%s
columns: {Id: int not null, N: int, Changed: int not null}
watermark: {column: Changed, overlap: %d}
lookups: [{lookup: Known, table: dw.D$, match: {N: N}}]
rules: [{rule: Small, expect: N < 2, otherwise: flag}, {rule: NotNine, expect: N <> 9}]
limits: {max_rejected: 5}
"""
LATE_TABLES = (
    "CREATE TABLE dw.S$ (Id int, N int, Changed int); CREATE TABLE dw.D$ (N int); INSERT INTO dw.D$ VALUES (1), (2)"
)


@pytest.mark.parametrize("overlap", [0, 100])
@pytest.mark.parametrize(("mode", "key"), [("upsert", "key: [Id]"), ("append", "")])
def test_a_held_row_loads_when_its_lookup_arrives(job, mode, key, overlap):
    load = job(LATE % (mode, key, overlap), LATE_TABLES)
    add(load, "(1, 2, 10), (2, 7, 20), (3, 9, 21), (4, 1, 30)")
    first = load.run()
    assert (first.rejects, len(first.of("Flagged"))) == (
        {"2": "Known", "3": "Known, NotNine"} if key else {None: ANY},
        1,
    )
    assert [event["EventType"] for event in load.run().events] == ["Outcome"]

    load.execute("INSERT INTO dw.D$ VALUES (7), (9)")
    late = load.run()
    assert (late.counts["inserted"], late.counts["rejected"]) == (1, 1)
    assert [event["FailedRules"] for event in late.of("Rejected")] == ["NotNine"]
    assert late.resolved == first.reject_keys
    assert [row[0] for row in load.rows()] == [1, 2, 4]

    load.undo(late.run)
    again = load.run()
    assert (again.rejects, [row[0] for row in load.rows()]) == ({}, [1, 2, 4])


def test_a_row_that_the_target_refuses_is_held_until_an_operator_gives_it_up(job):
    tables = (
        LATE_TABLES + "; CREATE TABLE dw.T$ (Id int PRIMARY KEY, N int CONSTRAINT CK_$ CHECK (N <> 2), Changed int)"
    )
    load = job(LATE % ("upsert", "key: [Id]", 0), tables)
    add(load, "(1, 2, 10), (2, 1, 20)")
    assert load.run().rejects.keys() == {"1"}
    assert load.run().counts == {}
    load.execute("EXEC etl.DiscardHeldRows @Package = N'$', @Task = N'Rows'; ALTER TABLE dw.T$ DROP CONSTRAINT CK_$")
    assert [event["EventType"] for event in load.run().events] == ["Outcome"]
    assert load.rows() == [(2, 1, 20)]


def test_the_mark_stays_when_the_load_fails_or_the_data_flow_lost_a_row(job, monkeypatch):
    monkeypatch.setattr("etlgen.plan.load.layout._MOST_WIDENED_COLUMNS", 1)  # So that a varchar is read as one.
    load = marked(job, "int", "0")
    load.deploy(load.task.replace("N: int", "N: {type: int, source_type: varchar(9)}"))
    add(load, "(1, 1, 10), (2, 0, 20), (3, 1, NULL)")
    assert load.run(MaxRejected="0").error
    assert load.state("Watermark") is None
    load.stage()
    load.execute("INSERT INTO etl.FlowReject (TaskKey, RunId, SourceId) VALUES (?, ?, 1)", [load.ctx.key, load.run_id])
    assert load.apply().rejects == {"2": "Positive", "3": "NotNull", None: "Source"}
    assert load.state("Watermark") is None
    assert (load.run().rejects, load.state("Watermark")) == ({}, "20")


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        ("N: int,", "N: int, More: {type: int, derive: N + 1},", [(1, 2), (2, 3)]),
        ("N: int,", "N: int, More: {type: int, from: Id},", [(1, 1), (2, 2)]),
        ("SELECT Id, N,", "SELECT Id, N * 10 AS N,", [(10, None), (20, None)]),
        ("N > 0}", "N > 1, column: N, otherwise: correct, value: '7'}", [(7, None), (2, None)]),
    ],
)
def test_a_change_to_what_an_upsert_writes_reaches_the_older_rows(job, old, new, rows):
    load = marked(job, "int", "0")
    add(load, "(1, 1, 10), (2, 2, 20)")
    load.run()
    load.execute("ALTER TABLE dw.T$ ADD More int")
    load.deploy(load.task.replace(old, new))
    assert load.run().counts["read"] == 2
    assert load.rows("SELECT N, More FROM dw.T$ ORDER BY Id") == rows
    load.deploy(load.task)
    assert load.run().counts == {}


KEYLESS_CHANGES = [
    ("N: int,", "N: int, More: {type: int, from: Id},"),
    ("N > 0}", "N > 1, column: N, otherwise: correct, value: '7'}"),
    ("SELECT Id, N,", "SELECT Id, N * 10 AS N,"),
]


@pytest.mark.parametrize(("old", "new"), KEYLESS_CHANGES)
def test_an_append_with_no_key_does_not_double_its_overlap_when_the_spec_changes(job, old, new):
    load = marked(job, "int", target="mode: append", key="")
    add(load, "(1, 1, 10), (1, 1, 10), (2, 2, 11)")
    load.run()
    load.execute("ALTER TABLE dw.T$ ADD More int")
    load.deploy(load.task.replace(old, new))
    add(load, "(3, 3, 9), (4, 4, 12)")
    assert load.run().counts == {"read": 5, "inserted": 2, "unchanged": 3}
    add(load, "(5, 5, 10)")
    assert load.run().counts == {"read": 6, "inserted": 1, "unchanged": 5}


@pytest.mark.parametrize("is_reset", [False, True])
def test_rows_that_a_changed_spec_cannot_tell_apart_stop_the_load_until_they_are_read_anew(job, is_reset):
    load = marked(job, "int", target="mode: append", key="")
    add(load, "(1, 1, 10), (2, 1, 11)")
    load.run()
    load.deploy(load.task.replace(*KEYLESS_CHANGES[2]))
    reset = "EXEC etl.ResetWatermark @Package = N'$', @Task = N'Rows', @To = N'10'"
    load.execute(reset) if is_reset else add(load, "(3, 1, 10)")
    assert "which rows from 10 on" in load.run().error
    assert len(load.rows()) == 2
    load.execute(f"DELETE FROM dw.T$ WHERE Changed >= 10; {reset}")
    load.run()
    assert [row[:2] for row in load.rows()] == [(1, 10), (2, 10), (3, 10)][: 2 if is_reset else 3]


@pytest.mark.parametrize("overlap", ["0", ""])
def test_an_append_with_no_key_sends_a_row_once_to_a_table_that_is_emptied(job, overlap):
    load = marked(job, "datetime", overlap, "mode: append", key="")
    add(load, "(1, 1, '2020-01-01'), (2, 1, '2020-01-02T00:00:00.007')")
    load.run()
    for _ in range(2):
        load.execute("DELETE FROM dw.T$")
        assert load.run().counts == {"read": 1, "unchanged": 1}
    load.execute("EXEC etl.ResetWatermark @Package = N'$', @Task = N'Rows'")
    assert load.run().counts == {"read": 2, "inserted": 2}


def test_an_append_with_no_key_compares_as_a_multiset(job):
    load = marked(job, "int", target="mode: append, run_column: Run", key="")
    add(load, "(1, 1, 10), (1, 1, 10), (2, NULL, 11)")
    assert load.run().counts == {"read": 3, "inserted": 3}
    add(load, "(1, 1, 10), (3, 1, 9), (4, 1, 12)")
    assert load.run().counts == {"read": 6, "inserted": 3, "unchanged": 3}
    assert load.rows("SELECT Id FROM dw.T$ ORDER BY Id") == [(1,), (1,), (1,), (2,), (3,), (4,)]


def test_undo_takes_the_mark_back_in_whatever_order(job):
    load = marked(job, "int", "0", "mode: upsert, undo: true")
    runs = []
    for row in (1, 2, 3):
        add(load, f"({row}, 1, {row}0)")
        runs.append(load.run().run)
    load.undo(runs[1])
    load.undo(runs[2])
    assert load.state("Watermark") == "10"
    assert load.run().counts == {"read": 2, "inserted": 2}


def test_a_mark_survives_a_deployment_unless_its_column_changes(job):
    load = marked(job, "int", "0")
    add(load, "(1, 1, 500)")
    load.run()
    load.deploy(load.task.replace("N > 0", "N > -1"))
    assert load.state("Watermark") == "500"
    load.deploy(load.task.replace("column: Changed", "column: Id").replace("Changed: int not null", "Changed: int"))
    add(load, "(2, 1, 501)")
    assert load.run().counts == {"read": 2, "inserted": 1, "unchanged": 1}


def test_a_rowversion_mark_is_kept_as_a_number(job):
    load = marked(job, "binary(8)")
    (read,) = load.load.reads
    object.__setattr__(
        read, "high_sql", load.own("SELECT CAST(MAX(CAST(Changed AS bigint)) AS nvarchar(40)) FROM dw.S$")
    )
    add(load, "(1, 1, 0x00000000000000FF), (2, 0, 0x0000000000000100), (3, 1, 0x0000000000000101)")
    outcome = load.run()
    assert outcome.error is None
    assert load.state("Watermark") == "257"
    assert load.run().counts == {}


@sql_server_only("Babelfish has no rowversion")
def test_a_rowversion_stops_short_of_an_open_transaction(job, database):
    load = marked(job, "rowversion")
    load.execute("CREATE INDEX IX_Changed ON dw.S$ (Changed) INCLUDE (Id, N); INSERT INTO dw.S$ (Id, N) VALUES (1, 1)")
    with database.connect() as other:
        other.execute(load.own("BEGIN TRANSACTION; INSERT INTO dw.S$ (Id, N) VALUES (2, 1);"))
        load.execute("INSERT INTO dw.S$ (Id, N) VALUES (3, 1)")
        high = database.scalar(load.load.reads[0].high_sql)
        other.execute("COMMIT")
    assert load.rows(f"SELECT Id FROM dw.S$ WHERE CAST(Changed AS bigint) <= {high}") == [(1,)]
    assert load.run().counts == {"read": 3, "inserted": 3}
    assert load.run().counts == {}


@pytest.mark.parametrize("new", ["N > 1, otherwise: discard", "N > 1, otherwise: flag"])
def test_rows_that_a_rule_no_longer_discards_are_loaded(job, new):
    load = marked(job, "int", "0")
    load.deploy(load.task.replace("N > 0", "N > 5, otherwise: discard"))
    add(load, "(1, 2, 10), (2, 9, 20)")
    assert load.run().counts["discarded"] == 1
    load.deploy(load.task.replace("N > 5, otherwise: discard", new))
    load.run()
    assert load.rows() == [(1, 2, 10), (2, 9, 20)]


def test_an_append_that_becomes_an_upsert_takes_the_changes_that_it_discarded(job):
    load = marked(job, "int", "0", "mode: append")
    add(load, "(1, 1, 10)")
    load.run()
    load.execute("UPDATE dw.S$ SET N = 2, Changed = 20")
    assert load.run().counts == {"read": 1, "discarded": 1}
    load.deploy(load.task.replace("append", "upsert"))
    load.run()
    assert load.rows() == [(1, 2, 20)]


@pytest.mark.parametrize("expect", ["EXISTS (SELECT 1 FROM dw.K$ AS k WHERE k.N = r.N)", "Known IS NOT NULL"])
def test_an_append_with_no_key_knows_a_row_that_is_no_longer_corrected(job, expect):
    load = job(
        f"""
        source: {{table: dw.S$}}
        target: {{table: dw.T$, mode: append}}
        columns: {{Id: int, N: int, Changed: int not null}}
        watermark: {{column: Changed}}
        lookups:
          - {{lookup: K, table: dw.K$, match: {{Id: N}}, add: {{Known: {{type: int, from: N}}}}, otherwise: flag}}
        rules: [{{rule: Usual, column: N, expect: "{expect}", otherwise: correct, value: '0'}}]
        """,
        "CREATE TABLE dw.S$ (Id int, N int, Changed int); CREATE TABLE dw.K$ (N int)",
    )
    add(load, "(7, 7, 10)")
    load.run()
    load.execute("INSERT INTO dw.K$ VALUES (7)")
    add(load, "(8, 7, 10)")
    assert load.run().counts["inserted"] == 1
    assert load.rows("SELECT Id FROM dw.T$ ORDER BY Id") == [(7,), (8,)]
