"""An append with no key loads each row once, whatever becomes of its target and its mark."""

import os
import random
from collections import Counter

import pytest

pytestmark = pytest.mark.live

TASK = """
source: {table: dw.S$}
target: {table: dw.T$, mode: append, undo: true}
columns: {Id: int, N: int, Changed: int not null}
watermark: {column: Changed, overlap: 5}
rules: [{rule: Known, column: N, expect: "EXISTS (SELECT 1 FROM dw.K$ AS k WHERE k.N = r.N)"}]
limits: {max_rejected: 9}
"""
CORRECTING = TASK.replace('r.N)"', "r.N)\", otherwise: correct, value: '0'")
TABLES = "CREATE TABLE dw.S$ (Id int, N int, Changed int); CREATE TABLE dw.K$ (N int); INSERT INTO dw.K$ VALUES (1)"


def night(load, *changes):
    """Change the tables, where bare values are new rows of the source, and run."""
    for change in changes:
        load.execute(f"INSERT INTO dw.S$ VALUES {change}" if change.startswith("(") else change)
    outcome = load.run()
    assert outcome.error is None
    return outcome


def ids(load):
    return [number for (number,) in load.rows("SELECT Id FROM dw.T$ ORDER BY Id")]


def taken(load):
    """What a reader gets who then empties the table."""
    found = ids(load)
    load.execute("DELETE FROM dw.T$")
    return found


def reset(to="NULL"):
    return f"EXEC etl.ResetWatermark @Package = N'$', @Task = N'Rows', @To = {to}"


def test_an_undo_brings_back_its_own_rows_and_none_that_were_taken_before(job):
    load = job(TASK, TABLES)
    night(load, "(1, 1, 10), (2, 7, 20), (3, 1, 20), (4, 1, 30), (5, 1, 40)")
    assert taken(load) == [1, 3, 4, 5]
    late = night(load, "(6, 1, 50)", "INSERT INTO dw.K$ VALUES (7)")
    assert ids(load) == [2, 6]
    night(load, "(7, 1, 60)")
    load.undo(late.run)
    assert night(load).of("Warning") == []
    assert taken(load) == [2, 6, 7]
    assert (night(load).counts, ids(load)) == ({"read": 1, "unchanged": 1}, [])


def test_after_an_undo_a_row_is_known_though_it_is_no_longer_corrected(job):
    load = job(CORRECTING, TABLES)
    night(load, "(1, 7, 10)")
    load.undo(night(load, "(2, 1, 20)").run)
    night(load, "INSERT INTO dw.K$ VALUES (7)")
    assert load.rows() == [(1, 0, 10), (2, 1, 20)]


@pytest.mark.parametrize(("mode", "key"), [("append", ""), ("upsert", "key: [Changed]")])
def test_undoing_an_earlier_run_too_does_not_move_the_mark_past_a_held_row(job, mode, key):
    load = job(TASK.replace("append", mode) + key, TABLES)
    night(load, "(1, 7, 10), (2, 1, 30)")
    earlier = night(load, "(3, 1, 40)")
    load.undo(night(load, "INSERT INTO dw.K$ VALUES (7)").run)
    load.undo(earlier.run)
    night(load)
    assert ids(load) == [1, 2, 3]


def test_after_a_reset_a_row_that_is_no_longer_corrected_stops_the_load_until_it_is_read_anew(job):
    load = job(CORRECTING.replace("overlap: 5", "overlap: 0"), TABLES)
    night(load, "(1, 1, 5), (2, 7, 10), (3, 1, 20)")
    assert night(load, reset(), "(4, 7, 10)").counts["inserted"] == 1
    load.execute(f"INSERT INTO dw.K$ VALUES (7); {reset()}")
    error = load.run().error
    assert "Add a key, or delete the rows from that mark on" in error and "from 10 on" in error and "@To = 9." in error
    night(load, "DELETE FROM dw.T$ WHERE Changed >= 10", reset(9))
    assert load.rows() == [(1, 1, 5), (2, 7, 10), (3, 1, 20), (4, 7, 10)]


def test_a_reset_doubles_no_row_that_is_rejected_or_missing_that_night(job):
    load = job(TASK, TABLES)
    night(load, "INSERT INTO dw.K$ VALUES (7)", "(1, 7, 10), (2, 1, 20), (3, 1, 30)")
    night(load, reset(), "DELETE FROM dw.K$ WHERE N = 7", "DELETE FROM dw.S$ WHERE Id = 3")
    night(load, "INSERT INTO dw.K$ VALUES (7)", "(3, 1, 30), (4, 1, 40)")
    assert ids(load) == [1, 2, 3, 4]


@pytest.mark.parametrize("gone", ["K", "S"])
def test_a_row_is_sent_once_though_it_is_rejected_or_missing_for_a_night(job, gone):
    load = job(TASK, TABLES)
    night(load, "(1, 1, 10)")
    assert taken(load) == [1]
    assert night(load, f"SELECT * INTO dw.Aside$ FROM dw.{gone}$; DELETE FROM dw.{gone}$").rejects == {}
    night(load, f"INSERT INTO dw.{gone}$ SELECT * FROM dw.Aside$", "(2, 1, 10)")
    assert ids(load) == [2]


@pytest.mark.parametrize(
    ("change", "sent"),
    [
        ("UPDATE dw.S$ SET N = 1 WHERE Id = 2", [2]),
        ("DELETE FROM dw.S$ WHERE Id = 2", []),
        ("DELETE FROM dw.S$ WHERE Id = 2; UPDATE dw.S$ SET Id = 11 WHERE Id = 1", []),
    ],
)
def test_a_held_row_is_told_from_the_loaded_and_discarded_rows_of_its_mark(job, change, sent):
    discarding = TASK.replace("rules: [", "rules: [{rule: Real, expect: Id < 99, otherwise: discard}, ")
    load = job(discarding.replace(", undo: true", ""), TABLES)
    first = night(load, "(1, 1, 10), (2, 7, 10), (3, 1, 30)" + ", (99, 1, 10)" * bool(sent))
    assert taken(load) == [1, 3]
    assert night(load).counts == {"read": 1, "unchanged": 1}
    assert night(load, change).resolved == (first.reject_keys if sent else set())
    night(load)
    assert ids(load) == sent
    assert load.rows(f"SELECT Mark FROM etl.SeenRow WHERE TaskId = {load.state('TaskId')} ORDER BY Mark") == (
        [("30",)] if sent else [("10",), ("30",)]
    )


def test_a_mended_row_is_found_beside_a_late_one(job):
    load = job(TASK, TABLES)
    first = night(load, "(1, 1, 10), (2, 7, 10)")
    assert night(load, "UPDATE dw.S$ SET N = 1", "(3, 1, 10)").resolved == first.reject_keys
    night(load, "INSERT INTO dw.K$ VALUES (7)")
    assert ids(load) == [1, 2, 3]


def test_a_wider_overlap_sends_no_row_again(job):
    load = job(TASK.replace(", undo: true", ""), TABLES)
    night(load, "(1, 1, 10), (2, 1, 20)")
    assert taken(load) == [1, 2]
    load.deploy(load.task.replace("overlap: 5", "overlap: 15"))
    assert "Call ResetWatermark" in night(load, "(3, 1, 40)").of("Warning")[0]["Message"]
    assert night(load, "(4, 1, 27)").of("Warning") == []
    assert ids(load) == [3, 4]


@pytest.mark.parametrize("is_emptied", [False, True])
def test_a_renamed_source_is_read_again_only_if_the_target_shows_what_is_loaded(job, is_emptied):
    load = job(TASK.replace("undo: true", "origin_column: Origin"), TABLES)
    night(load, "(1, 1, 10), (2, 1, 20)")
    load.execute("SELECT * INTO dw.New$ FROM dw.S$; INSERT INTO dw.New$ VALUES (3, 1, 30)")
    load.deploy(load.task.replace("dw.S$", "dw.New$"))
    if is_emptied:
        taken(load)
        assert "dropped the watermark 20" in load.run().error
        load.execute(reset(25))
    night(load)
    assert ids(load) == ([3] if is_emptied else [1, 2, 3])


def test_rows_that_were_loaded_under_a_key_in_between_are_not_doubled(job):
    load = job(TASK.replace("Id: int", "Id: int not null"), TABLES)
    night(load, "(1, 1, 10)")
    load.deploy(load.task + "key: [Id]")
    night(load, "(2, 1, 12)")
    load.deploy(load.task.replace("key: [Id]", ""))
    night(load, "(3, 1, 13)")
    assert ids(load) == [1, 2, 3]


@pytest.mark.parametrize(
    ("old", "new"), [("undo: true", "origin_column: Shop"), ("N: int,", "N: int, Shop: {type: int, derive: '2'},")]
)
def test_an_equal_row_from_another_load_is_not_taken_for_its_own(job, old, new):
    shop = "nvarchar(400)" if "origin" in new else "int"
    other = f"; CREATE TABLE dw.T$ (Id int, N int, Changed int, Shop {shop}); INSERT INTO dw.T$ VALUES (1, 1, 10, '1')"
    load = job(TASK.replace(old, new), TABLES + other)
    night(load, "(1, 1, 10)")
    night(load, reset())
    assert ids(load) == [1, 1]


@pytest.mark.parametrize("is_reset", [False, True])
def test_rows_that_differ_only_in_a_column_that_is_not_written_are_told_apart(job, is_reset):
    columns = "Code: {type: int, from: Id, write: false}, Id: {type: int, derive: Code}"
    load = job(TASK.replace("Id: int", columns), TABLES)
    night(load, "(2, 1, 10)")
    night(load, "DELETE FROM dw.S$", "(1, 1, 10), (2, 1, 10), (3, 1, 10)", *[reset()] * is_reset)
    assert ids(load) == [1, 2, 3]


def test_a_row_whose_missing_mark_is_corrected_is_sent_once(job):
    rule = "{rule: Dated, column: Changed, expect: Changed IS NOT NULL, otherwise: correct, value: '1'}, "
    load = job(TASK.replace("rules: [", f"rules: [{rule}").replace(", undo: true", ""), TABLES)
    night(load, "(1, 1, NULL), (2, 1, 20)")
    assert taken(load) == [1, 2]
    night(load, "(3, 1, 30)")
    night(load)
    assert ids(load) == [3]


MARKS = {  # the overlap that spans one step, and the value of step n
    "int": (2, "{}"),
    "date": (86400, "DATEADD(DAY, {}, CAST('20200101' AS date))"),
    "datetimeoffset(3)": (60, "DATEADD(MINUTE, {}, CAST('2020-01-01T00:00:00.007+02:00' AS datetimeoffset(3)))"),
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("ETLGEN_TEST_SEEDS", "1"))))
@pytest.mark.parametrize("sql_type", MARKS)
def test_whatever_happens_each_row_is_sent_once(job, sql_type, seed):
    dice, (overlap, value) = random.Random(f"{sql_type}{seed}"), MARKS[sql_type]
    task = TASK.replace("int not null", f"{sql_type} not null").replace("overlap: 5", f"overlap: {overlap}")
    task = task.replace("undo: true", "undo: true, undo_runs: 3, run_column: Run").replace("ted: 9", "ted: 99")
    load = job(task, TABLES.replace("Changed int", f"Changed {sql_type}"))
    step, sent, undoable = 1, [], []
    for _ in range(12):
        step += dice.choice([0, 1, 3])
        rows = [f"({dice.randrange(2)}, {dice.randrange(1, 4)}, {value.format(step - late)})" for late in (0, 0, 1)]
        known = f"DELETE FROM dw.K$ WHERE N > 1; INSERT INTO dw.K$ VALUES ({dice.randrange(2, 5)})"
        undoable = [*undoable, night(load, ", ".join(rows), known).run]
        event = dice.choice(["take", "undo", "undo", "reset", "none"])
        if event == "take":
            sent, undoable = sent + load.rows("SELECT Id, N, Changed FROM dw.T$"), []
            load.execute("DELETE FROM dw.T$")
        elif event == "reset" and not sent:
            load.execute(reset())
        elif event == "undo":
            listed = {run for (run,) in load.rows("SELECT RunId FROM etl.UndoLog")}
            for run in dice.sample(runs := sorted(listed & set(undoable)), min(len(runs), dice.randint(1, 2))):
                load.undo(run)
    night(load, "INSERT INTO dw.K$ VALUES (2), (3)")
    assert Counter(sent + load.rows("SELECT Id, N, Changed FROM dw.T$")) == Counter(load.rows("SELECT * FROM dw.S$"))
