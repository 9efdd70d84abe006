"""An existing target: its constraints, triggers, identity column and real types."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from etlgen.render.jinja import render_sql
from tests.engine import is_babelfish, sql_server_only
from tests.load.kit import Broken

pytestmark = pytest.mark.live

TASK = """
FILE
target: {table: dw.T$, mode: %s}
key: [Id]
columns:
  Id: {type: int not null, sensitive: false}
  N: {type: int, sensitive: false}
  Code: {type: varchar(20), sensitive: %s}
limits: {max_rejected: 10}
"""
UPSERT, REPLACE, SECRET = TASK % ("upsert", "false"), TASK % ("replace", "false"), TASK % ("upsert", "true")
TABLE = "CREATE TABLE dw.T$ (Id int PRIMARY KEY, N int %s, Code varchar(20) %s)\nGO\n"
CHECKED = TABLE % ("CONSTRAINT CK_$ CHECK (N > 0)", "CONSTRAINT UQ_$ UNIQUE")
TRIGGER = TABLE % ("", "") + "CREATE TRIGGER dw.Guard$ ON dw.T$ AFTER INSERT, UPDATE AS BEGIN %s END"
IBAN = "DE89370400440532"


def rows(count, **changed):
    return [changed.get(f"r{n}", (str(n), "1", f"c{n}")) for n in range(1, count + 1)]


@pytest.mark.parametrize("task", [UPSERT, REPLACE], ids=["upsert", "replace"])
def test_a_refused_row_is_rejected_alone(job, task):
    load = job(task, CHECKED + "INSERT INTO dw.T$ VALUES (7, 5, 'old'), (8, 5, 'older')")
    outcome = load.run(rows(60, r1=("1", "0", "a"), r7=("7", "-1", "b"), r30=("30", "x", "d"), r60=("60", "1", "c2")))
    assert outcome.error is None
    check, unique = load.own("ck_$").lower(), load.own("uq_$").lower()
    assert {key: rule.lower() for key, rule in outcome.rejects.items()} == {
        "1": check,
        "7": check,
        "30": "type",
        "60": unique,
    }
    first = outcome.of("Rejected")[0]
    assert (first["ErrorCode"], first["RecordNumber"], json.loads(first["RowData"])["N"]) == (547, 1, "0")
    assert check in first["Message"].lower()
    if task == UPSERT:
        assert outcome.counts == {"read": 60, "inserted": 55, "updated": 1, "rejected": 4}
        assert load.rows("SELECT N FROM dw.T$ WHERE Id IN (7, 8) ORDER BY Id") == [(5,), (1,)]
    else:
        assert outcome.counts == {"read": 60, "inserted": 56, "deleted": 2, "rejected": 4}


def test_refused_rows_count_against_the_limit_before_the_commit(job):
    load = job(REPLACE, CHECKED + "INSERT INTO dw.T$ VALUES (7, 5, 'old')")
    outcome = load.run(rows(9, r2=("2", "0", "a"), r5=("5", "x", "b")), MaxRejected="1")
    assert "2 of 9" in outcome.error
    assert outcome.rejects.keys() == {"2", "5"}
    assert load.rows() == [(7, 5, "old")]


def test_a_row_is_not_refused_because_its_parent_comes_later(job):
    load = job(UPSERT, TABLE % ("REFERENCES dw.T$ (Id)", ""))
    outcome = load.run([("1", "2", "a"), ("2", "4", "b"), ("3", "99", "c"), ("4", None, "d"), ("5", "3", "e")])
    assert outcome.error is None
    assert outcome.rejects.keys() == {"3", "5"}
    assert [row[0] for row in load.rows()] == [1, 2, 4]


@pytest.mark.parametrize("orphans", [[], [("7", "99", "x")]], ids=["alone", "beside an orphan"])
def test_an_updated_row_may_refer_to_a_new_one(job, orphans):
    old = [(1, None, "a"), (2, None, "b")]
    setup = TABLE % ("REFERENCES dw.T$ (Id)", "") + "INSERT INTO dw.T$ VALUES (1, NULL, 'a'), (2, NULL, 'b')"
    load = job(UPSERT.replace("upsert", "upsert, undo: true"), setup)
    outcome = load.run([("1", "4", "a"), *orphans, ("3", None, "c"), ("2", "3", "b"), ("4", "5", "d"), ("5", "1", "e")])
    assert outcome.error is None
    assert outcome.rejects.keys() == {row[0] for row in orphans}
    assert (outcome.counts["inserted"], outcome.counts["updated"]) == (3, 2)
    assert load.rows("SELECT Id, N FROM dw.T$ ORDER BY Id") == [(1, 4), (2, 3), (3, None), (4, 5), (5, 1)]
    load.undo(outcome.run)
    assert load.rows() == old


@pytest.mark.parametrize("seed", range(6))
def test_a_hierarchy_loads_in_any_order_but_for_its_orphans(job, seed):
    shuffled = random.Random(seed)
    parents = {n: shuffled.randrange(1, n) if n > 1 else None for n in range(1, 16)}
    old = ", ".join(f"({n}, NULL, 'c{n}')" for n in shuffled.sample(sorted(parents), 6))
    load = job(UPSERT, TABLE % ("REFERENCES dw.T$ (Id)", "UNIQUE") + f"INSERT INTO dw.T$ VALUES {old}")
    records = [(str(n), parent and str(parent), f"c{n}") for n, parent in (parents | {20: 99, 21: 20}).items()]
    shuffled.shuffle(records)
    assert load.run(records).rejects.keys() == {"20", "21"}
    assert dict(load.rows("SELECT Id, N FROM dw.T$")) == parents


def test_a_row_may_take_the_unique_value_that_a_later_one_gives_up(job):
    load = job(UPSERT.replace("upsert", "upsert, undo: true"), CHECKED + "INSERT INTO dw.T$ VALUES (9, 1, 'taken')")
    outcome = load.run([("1", "1", "taken"), ("2", "0", "b"), ("3", "1", "c"), ("9", "1", "moved")])
    assert outcome.counts == {"read": 4, "inserted": 2, "updated": 1, "rejected": 1}
    load.undo(outcome.run)
    assert load.rows() == [(9, 1, "taken")]


@pytest.mark.parametrize("task", [UPSERT, REPLACE], ids=["upsert", "replace"])
@pytest.mark.parametrize(
    ("parents", "refused"),
    [
        ({1: 4, 2: -1, 3: None, 4: 1, 5: 4}, {2}),
        ({1: 3, 2: 99, 3: 5, 4: None, 5: 1}, {2}),
        ({1: 6, 2: 98, 3: 7, 4: 99, 5: 4, 6: 1, 7: 3}, {2, 4, 5}),
    ],
    ids=["a pair and its child", "three beside an orphan", "pairs among orphans"],
)
def test_rows_that_refer_to_each_other_load_beside_refused_ones(job, task, parents, refused):
    load = job(task, TABLE % ("CHECK (N > 0) REFERENCES dw.T$ (Id)", ""))
    outcome = load.run([(str(n), parent and str(parent), "c") for n, parent in parents.items()])
    assert outcome.error is None
    assert set(map(int, outcome.rejects)) == refused
    assert dict(load.rows("SELECT Id, N FROM dw.T$")) == {n: parents[n] for n in parents.keys() - refused}


@sql_server_only("Babelfish tests a unique index after each row, and not after the statement")
def test_rows_swap_unique_values_beside_a_refused_one(job):
    load = job(UPSERT, CHECKED + "INSERT INTO dw.T$ VALUES (1, 1, 'a'), (3, 1, 'b')")
    outcome = load.run([("1", "1", "b"), ("2", "0", "c"), ("3", "1", "a")])
    assert outcome.counts == {"read": 3, "updated": 2, "rejected": 1}
    assert load.rows() == [(1, 1, "b"), (3, 1, "a")]


def test_a_long_chain_falls_with_its_orphan_and_nothing_is_tried_row_by_row(job):
    log = "CREATE SEQUENCE dw.Q$ START WITH 1\nGO\n" + TABLE % ("REFERENCES dw.T$ (Id)", "UNIQUE")
    log += "CREATE TRIGGER dw.Count$ ON dw.T$ AFTER INSERT AS BEGIN DECLARE @N int = NEXT VALUE FOR dw.Q$; END"
    load = job(UPSERT, log)
    chain = [(str(n), str(n + 1), f"c{n}") for n in range(1, 201)]
    outcome = load.run([*chain, ("300", None, "a"), ("301", "300", "a"), ("302", "301", "b")], MaxRejected="100%")
    assert outcome.counts == {"read": 203, "inserted": 1, "rejected": 202}
    assert load.rows("SELECT NEXT VALUE FOR dw.Q$") == [(2,)]


def test_a_unique_value_stays_with_the_row_that_has_it(job):
    load = job(UPSERT, CHECKED + "INSERT INTO dw.T$ VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c'), (4, 1, 'd')")
    outcome = load.run([("1", "2", "b"), ("2", "2", "b"), ("3", "0", "e"), ("5", "1", "c"), ("6", "1", "d")])
    assert outcome.rejects.keys() == {"1", "3", "5", "6"}
    assert load.rows() == [(1, 1, "a"), (2, 2, "b"), (3, 1, "c"), (4, 1, "d")]


def test_a_constraint_on_a_column_that_the_spec_lacks_is_probed(job):
    table = "CREATE TABLE dw.T$ (Id int PRIMARY KEY, N int NOT NULL, Code varchar(20), "
    table += "Most int DEFAULT 5, Site int DEFAULT 1, "
    load = job(UPSERT, table + "CONSTRAINT CK_$ CHECK (N <= Most), CONSTRAINT UQ_$ UNIQUE (Site, Code))")
    outcome = load.run(rows(9, r2=("2", "6", "x"), r4=("4", None, "y"), r8=("8", "1", "c1")))
    assert {key: rule.lower()[:2] for key, rule in outcome.rejects.items()} == {"2": "ck", "4": "ta", "8": "uq"}


def test_past_its_bound_the_search_fails_with_advice(job):
    load = job(UPSERT, TRIGGER % "IF EXISTS (SELECT 1 FROM inserted WHERE N = 1) THROW 50001, N'No ones.', 1;")
    outcome = load.run(rows(2100), MaxRejected="100%")
    assert "Add a rule that rejects" in outcome.error
    assert (load.rows(), load.state("Phase")) == ([], "Staged")


@pytest.mark.parametrize(
    "refusal",
    [
        "THROW 50001, N'No nines.', 1;",
        "THROW 51000, N'No nines.', 1;",
        "THROW 5000000, N'No nines.', 1;",
        "RAISERROR (N'No nines.', 16, 1); ROLLBACK;",
    ],
)
def test_a_trigger_refuses_rows_one_by_one(job, refusal):
    load = job(UPSERT, TRIGGER % f"IF EXISTS (SELECT 1 FROM inserted WHERE N = 9) BEGIN {refusal} END")
    outcome = load.run(rows(20, r3=("3", "9", "a"), r4=("4", "9", "b")))
    assert outcome.error is None
    assert outcome.counts == {"read": 20, "inserted": 18, "rejected": 2}
    assert [event["Message"] for event in outcome.of("Rejected")] == ["No nines."] * 2


def test_what_a_trigger_writes_while_rows_are_tried_is_rolled_back(job):
    audit = "CREATE TRIGGER dw.Audit$ ON dw.T$ AFTER INSERT AS INSERT INTO dw.A$ SELECT Id FROM inserted"
    load = job(UPSERT, CHECKED + "CREATE TABLE dw.A$ (Id int)\nGO\n" + audit)
    assert load.run(rows(5, r3=("3", "0", "a"))).counts == {"read": 5, "inserted": 4, "rejected": 1}
    assert load.rows("SELECT Id FROM dw.A$ ORDER BY Id") == [(1,), (2,), (4,), (5,)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("THROW 50001, N'Closed for maintenance.', 1;", "Closed for maintenance."),
        ("DECLARE @N int; SELECT @N = 1 / (N - 1) FROM inserted;", "zero"),
    ],
)
def test_a_fault_that_is_not_the_rows_fails_the_load_and_keeps_the_stage(job, body, message):
    load = job(UPSERT, TRIGGER % body)
    outcome = load.run(rows(3))
    assert message in outcome.error
    assert (outcome.events, load.state("Phase")) == ([], "Staged")
    load.execute("DROP TRIGGER dw.Guard$")
    assert load.apply().counts == {"read": 3, "inserted": 3}


def test_a_deadlock_is_passed_on_and_rejects_nothing(job, database):
    gates = "".join(f"CREATE TABLE dw.{name}$ (N int); INSERT INTO dw.{name}$ VALUES (0);" for name in "ABC")
    load = job(UPSERT, f"{gates}\nGO\n" + TRIGGER % " ".join(f"UPDATE dw.{name}$ SET N = 1;" for name in "ABC"))
    load.stage(rows(3))
    with database.connect() as rival, database.connect() as gate, ThreadPoolExecutor() as threads:
        if not is_babelfish():
            rival.execute("SET DEADLOCK_PRIORITY HIGH")
        rival.execute(load.own("BEGIN TRANSACTION; UPDATE dw.C$ SET N = 2;"))
        gate.execute(load.own("BEGIN TRANSACTION; UPDATE dw.B$ SET N = 2;"))
        applying = threads.submit(load.apply)
        time.sleep(4)  # The load now holds A and waits for B.
        waiting = threads.submit(rival.execute, load.own("UPDATE dw.A$ SET N = 2; ROLLBACK;"))
        time.sleep(2)  # The load must be the one that closes the circle.
        gate.execute("ROLLBACK")
        outcome = applying.result()
        waiting.result()
    assert "deadlock" in outcome.error
    assert (outcome.events, load.state("Phase")) == ([], "Staged")
    assert load.apply().counts == {"read": 3, "inserted": 3}


def test_replace_never_reaches_into_other_tables(job):
    child = "INSERT INTO dw.T$ (Id) VALUES (1); CREATE TABLE dw.C$ (Id int REFERENCES dw.T$ (Id) %s)\nGO\n"
    for action, message in (("ON DELETE CASCADE", "would also delete"), ("", "constraint")):
        load = job(REPLACE, TABLE % ("", "") + child % action + "INSERT INTO dw.C$ VALUES (1)")
        outcome = load.run(rows(2))
        assert message in outcome.error
        assert (outcome.events, load.rows("SELECT Id FROM dw.C$")) == ([], [(1,)])


@pytest.mark.parametrize("columns", ["Id int IDENTITY PRIMARY KEY", "Id int PRIMARY KEY, Own int IDENTITY"])
def test_an_identity_column_takes_the_values_of_the_spec_if_that_names_it(job, columns):
    load = job(UPSERT, f"CREATE TABLE dw.T$ ({columns}, N int CHECK (N > 0), Code varchar(20))")
    assert load.run([("50", "1", "a"), ("60", "0", "b")]).counts == {"read": 2, "inserted": 1, "rejected": 1}
    assert load.run([("50", "2", "a")]).counts == {"read": 1, "updated": 1}
    assert load.rows("SELECT Id, N FROM dw.T$") == [(50, 2)]


@pytest.mark.parametrize(
    ("spec", "real", "is_refused"),
    [
        ("decimal(9,4)", "decimal(9,2)", True),
        ("nvarchar(5)", "varchar(5)", True),
        ("datetime2(3)", "datetime", True),
        ("datetime2(0)", "date", True),
        ("float", "real", True),
        ("varchar(9)", "decimal(9,2)", True),
        ("varchar(10)", "date", True),
        ("int", "varchar(2)", True),
        ("int", "datetime", True),
        ("bigint", "float", True),
        ("time(0)", "datetime2(0)", True),
        ("datetime", "datetime2(3)", True),
        ("datetime", "datetime2(7)", True),
        ("varchar(5)", "char(5)", True),
        ("varbinary(5)", "binary(5)", True),
        ("int", "float", False),
        ("int", "decimal(12,2)", False),
        ("char(5)", "nvarchar(5)", False),
        ("decimal(9,2)", "money", False),
        ("varchar(5)", "nvarchar(9)", False),
        ("date", "datetime", False),
    ],
)
def test_a_target_that_would_round_is_refused(job, spec, real, is_refused):
    task = f'source: {{table: dw.S$}}\ntarget: {{table: dw.T$, mode: append, snapshot: true}}\ncolumns: {{C: "{spec}"}}'
    error = job(task, f"CREATE TABLE dw.S$ (C {spec}); CREATE TABLE dw.T$ (C {real})").run().error
    assert "cannot hold exactly" in error if is_refused else error is None


def test_a_value_too_long_for_the_real_column_is_rejected(job):
    load = job(UPSERT, "CREATE TABLE dw.T$ (Id int, N tinyint, Code varchar(3))")
    assert load.run([("1", "1", "abcd"), ("2", "1", "abc")]).rejects == {"1": "Target"}


@sql_server_only("Babelfish has no UTF-8 collations")
def test_text_with_too_many_bytes_for_a_utf8_column_is_rejected_alone(job):
    load = job(UPSERT, TABLE % ("", "COLLATE Latin1_General_100_CI_AS_SC_UTF8"))
    assert load.run([("1", "1", "é" * 11), ("2", "1", "é" * 10)]).rejects.keys() == {"1"}


def test_sensitive_values_are_masked_everywhere(job):
    load = job(
        """
        FILE
        target: {table: dw.T$, mode: upsert}
        key: [Code]
        columns:
          Id: {type: int not null, sensitive: false}
          N: {type: int, sensitive: false}
          Code: {type: varchar(20) not null, sensitive: true}
          Short: {type: varchar(9), derive: "LEFT(Code, 8 + N)"}
        lookups: [{lookup: Bank, table: dw.B$, match: {N: N, Code: Code}, otherwise: flag}]
        rules: [{rule: Upper, column: Code, expect: "Code NOT LIKE '%x'"}]
        limits: {max_rejected: 10}
        """,
        """
        CREATE TABLE dw.B$ (N int, Code varchar(20));
        CREATE TABLE dw.T$ (Id int, N int, Code varchar(20), Short varchar(9), CONSTRAINT UQ_$ UNIQUE (Id, Short))
        GO
        CREATE TRIGGER dw.Guard$ ON dw.T$ AFTER INSERT AS BEGIN
            DECLARE @Text nvarchar(99);
            SELECT @Text = MAX(CASE Id WHEN 7 THEN Code WHEN 8 THEN LEFT(Code, 6) END) FROM inserted;
            SET @Text = @Text + N' is blocked.';
            IF @Text IS NOT NULL THROW 50001, @Text, 1;
        END
        """,
    )
    outcome = load.run(
        [
            *(
                ("1", "0", IBAN),
                ("1", "0", IBAN + "1"),
                ("3", "0", IBAN * 2),
                ("4", "0", IBAN + "x"),
                ("5", "5", IBAN + "5"),
            ),
            *(Broken(("6", IBAN, None), raw=f"6,{IBAN}"), ("7", "0", IBAN + "7"), ("8", "0", IBAN + "8")),
        ]
    )
    assert outcome.error is None
    assert outcome.counts == {"read": 8, "inserted": 1, "rejected": 7, "flagged": 1}
    assert "DE89" not in repr(outcome).upper()
    rejects = {event["RecordNumber"]: event for event in outcome.of("Rejected")}
    assert rejects[2]["RuleName"].lower() == load.own("uq_$").lower()
    assert json.loads(rejects[4]["RowData"]) == {"Id": "4", "N": "0", "Code": "***"}
    assert all("error 50001" in rejects[n]["Message"] and "withheld" in rejects[n]["Message"] for n in (7, 8))


def test_a_triggers_message_is_shown_only_if_it_is_fixed_text(job):
    body = """
        IF EXISTS (SELECT 1 FROM inserted WHERE N = 9) THROW 51000, N'It''s a nine.', 1;
        DECLARE @Text nvarchar(99) = (SELECT MAX(Code) + N' may not change.' FROM deleted);
        IF @Text IS NOT NULL THROW 51000, @Text, 1;
    """
    load = job(SECRET, TRIGGER % body + f"\nGO\nINSERT INTO dw.T$ VALUES (1, 1, '{IBAN}')")
    outcome = load.run([("1", "1", "GB11"), ("2", "9", "GB22"), ("3", "1", "GB33")])
    assert outcome.counts == {"read": 3, "inserted": 1, "rejected": 2}
    assert "DE89" not in repr(outcome)
    assert outcome.of("Rejected")[1]["Message"] == "It's a nine."


@pytest.mark.parametrize(
    ("number", "message", "kept"),
    [
        (2627, "Violation of UNIQUE KEY constraint 'U'. The duplicate key value is (1, DE8(9)).", "value is (***)."),
        (2628, "Data would be truncated in table 'T', column 'C'. Truncated value: 'DE8'.", "column 'C'. Truncated"),
        (2628, "Daten würden in Spalte 'C' abgeschnitten. Abgeschnittener Wert: 'DE8'.", "withheld"),
        (547, 'The INSERT statement conflicted with the CHECK constraint "C".', 'constraint "C".'),
    ],
)
def test_the_value_is_cut_from_a_message_of_sql_server(database, number, message, kept):
    masked = database.scalar("SELECT etl.MaskMessage(?, ?)", [number, message])
    assert kept in masked
    assert "DE8" not in masked


@pytest.mark.parametrize(
    "value", ["70400", pytest.param(IBAN, marks=sql_server_only("Babelfish cannot catch a failed conversion of text"))]
)
def test_a_failing_rule_does_not_quote_a_sensitive_value(job, value):
    rule = "rules: [{rule: Small, expect: CAST(CAST(Code AS int) AS tinyint) > 0}]"
    error = job(SECRET + rule).run([("1", "1", value)]).error
    assert error.startswith("Rule Small failed with error ")
    assert "withheld" in error
    assert value not in error


@pytest.mark.parametrize("inserted", ["0", "2", "NULL"])
def test_counts_that_do_not_add_up_are_refused(job, inserted):
    load = job("FILE\ntarget: {table: dw.T$, mode: append}\ncolumns: {Id: int}")
    load.database.run_script(
        render_sql(load.ctx.plan.sql).replace("@Inserted = ROWCOUNT_BIG()", f"@Inserted = {inserted}")
    )
    assert "do not equal" in load.run([("1",)]).error
    assert (load.rows(), load.state("Phase")) == ([], "Staged")


def test_rows_that_the_data_flow_redirected_are_counted_and_masked(job, monkeypatch):
    monkeypatch.setattr("etlgen.plan.load.layout._MOST_WIDENED_COLUMNS", 1)  # So that a varchar is read as one.
    source = "CREATE TABLE dw.S$ (Id int, N int, Code varchar(20)); INSERT INTO dw.S$ VALUES (1, 1, 'a')"
    load = job(SECRET.replace("FILE", "source: {table: dw.S$}"), source)
    load.stage()
    load.execute(
        "INSERT INTO etl.FlowReject (TaskKey, RunId, SourceId, ErrorCode, Description, ColumnName, RowJson) "
        "VALUES (?, ?, 1, -5, N'Overflow.', N'N', ?)",
        [load.ctx.key, load.run_id, json.dumps({"Id": 4, "N": "9e99", "Code": IBAN})],
    )
    outcome = load.apply()
    assert outcome.error is None
    assert outcome.counts == {"read": 2, "inserted": 1, "rejected": 1}
    (reject,) = outcome.of("Rejected")
    assert [reject[name] for name in ("RowKey", "ColumnName", "ColumnValue", "ErrorCode")] == ["4", "N", "9e99", -5]
    assert json.loads(reject["RowData"]) == {"Id": "4", "N": "9e99", "Code": "***"}


@pytest.mark.parametrize(
    ("source", "columns", "record"),
    [
        ("FILE", "Copy: {type: varchar(9), from: Card}", ("1", IBAN, IBAN)),
        ("FILE", "Copy: {type: varchar(9), from: Card, sensitive: false}", ("1", IBAN, IBAN)),
        ("FILE", "Copy: tinyint", ("1", " John", IBAN[2:])),
        ("source: {table: dw.S$}", "Copy: {type: varchar(9), from: Card}", None),
    ],
    ids=["a copy", "a copy that says otherwise", "shifted fields", "a copy from a database"],
)
def test_a_sensitive_value_does_not_show_in_another_column(job, source, columns, record):
    load = job(
        f"{source}\ntarget: {{table: dw.T$, mode: upsert}}\nkey: [Id]\nlimits: {{max_rejected: 1}}\n"
        f"columns: {{Id: int not null, Card: {{type: varchar(20), sensitive: true}}, {columns}}}",
        f"CREATE TABLE dw.S$ (Id int, Card varchar(20)); INSERT INTO dw.S$ VALUES (1, '{IBAN}')",
    )
    outcome = load.run(record and [record])
    assert [event["ColumnName"] for event in outcome.of("Rejected")] == ["Copy"]
    assert IBAN[4:9] not in repr(outcome.events)


def test_a_replace_that_would_lose_nine_tenths_of_a_table_stops(job):
    load = job(REPLACE)
    load.run(rows(19))
    assert load.run(rows(1)).error is None
    load.run(rows(100))
    assert "would lose 97 of its 100 rows, and max_deleted is 90 percent" in load.run(rows(3)).error
    assert len(load.rows()) == 100
    assert load.run(rows(3), MaxDeleted="100%").counts == {"read": 3, "inserted": 3, "deleted": 100}


def test_a_source_that_gave_masks_stops_the_load(job):
    task = "source: {table: dw.S$}\ntarget: {table: dw.T$, mode: upsert}\nkey: [Id]\ncolumns: {Id: int not null}"
    load = job(task, "CREATE TABLE dw.S$ (Id int); INSERT INTO dw.S$ VALUES (1)")
    load.stage()
    load.execute(f"UPDATE {load.load.stage} SET Id = 0, etl_Unfit = N'xxxx'")
    assert "UNMASK" in load.apply().error
    assert (load.rows(), load.state("Phase")) == ([], "Stopped")
