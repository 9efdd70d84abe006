"""A held row whose key is mended in the source, under its old mark."""

import pytest

pytestmark = pytest.mark.live

TASK = """
source: {table: dw.S$}
target: {table: dw.T$, mode: upsert}
key: [Id]
columns: {Id: int not null, N: int, Changed: int not null}
watermark: {column: Changed, overlap: 0}
rules: [{rule: Real, expect: Id < 99 AND N > 0}]
limits: {max_rejected: 9}
"""
SOURCE = "CREATE TABLE dw.S$ (Id int, N int, Changed int); INSERT INTO dw.S$ VALUES (1, 1, 10), (3, 1, 30), "
ROWS = "SELECT Id, N FROM dw.T$ ORDER BY Id, N"
UNWRITTEN = TASK.replace("Changed: int not null", "Changed: {type: int not null, write: false}")
AT = "At: {type: date not null, derive: \"DATEADD(DAY, Changed, CAST('20260101' AS date))\", write: false}"
HISTORY = TASK.replace("upsert", "history").replace("Changed: int not null", f"Changed: int not null, {AT}")
HISTORY += "history: {surrogate: Sk, changed_at: At}"


@pytest.mark.parametrize(
    ("task", "rows", "mend", "loaded"),
    [
        (TASK, "(NULL, 5, 20)", "Id = 1", [(1, 5), (3, 1)]),
        (TASK, "(99, 0, 20)", "Id = 1, N = 5", [(1, 5), (3, 1)]),
        (TASK, "(99, 5, 20)", "Id = 3", [(1, 1), (3, 1)]),
        (TASK, "(99, 5, 20), (4, 5, 20)", "Id = 1", [(1, 5), (3, 1), (4, 5)]),
        (TASK, "(99, 5, 20), (4, 5, 20)", "Id = 2", [(1, 1), (2, 5), (3, 1), (4, 5)]),
        (UNWRITTEN, "(99, 5, 20)", "Id = 1", [(1, 5), (3, 1)]),
        (TASK.replace("upsert", "append"), "(99, 5, 20)", "Id = 1", [(1, 1), (3, 1)]),
        (HISTORY, "(99, 5, 20)", "Id = 3", [(1, 1), (3, 1), (3, 5)]),
        (TASK + "deletes: remove", "(99, 5, 20), (4, 6, 20)", "Id = 1", [(1, 5), (3, 1), (4, 6)]),
    ],
    ids=["older", "twice wrong", "newer", "beside another", "new", "unwritten mark", "append", "history", "deletes"],
)
def test_its_reject_is_closed_and_the_latest_row_of_the_key_holds(job, task, rows, mend, loaded):
    load = job(task, SOURCE + rows)
    first = load.run()
    assert load.run().counts == {}
    load.execute(f"UPDATE dw.S$ SET {mend} WHERE COALESCE(Id, 99) = 99")
    assert (load.run().resolved, load.rows(ROWS)) == (first.reject_keys, loaded)
    assert len(first.reject_keys) == 1 and load.run().counts == {}


def test_one_that_now_clashes_with_a_row_of_its_mark_is_a_duplicate(job):
    load = job(TASK, SOURCE + "(99, 5, 20), (4, 6, 20)")
    first = load.run()
    load.execute("UPDATE dw.S$ SET Id = 4 WHERE Id = 99")
    outcome = load.run()
    assert (outcome.resolved, outcome.rejects) == (first.reject_keys, {"4": "DuplicateKey"})
    assert load.rows(ROWS) == [(1, 1), (3, 1), (4, 6)]


@pytest.mark.parametrize("task", [TASK, UNWRITTEN], ids=["written", "unwritten"])
def test_a_loaded_row_with_its_mark_and_values_is_not_taken_for_it(job, task):
    load = job(task, SOURCE + "(99, 5, 20), (4, 5, 20)")
    load.run()
    load.execute("DELETE FROM dw.S$ WHERE Id = 99")
    assert [event["EventType"] for event in load.run().events] == ["Outcome"]
