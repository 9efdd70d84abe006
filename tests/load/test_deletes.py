"""Rows that have left the source, and groups that are replaced whole."""

import pytest

from tests.load.kit import Broken

pytestmark = pytest.mark.live

TASK = """
%s
target: {table: dw.T$, mode: upsert, undo: true}
key: [Id]
columns: {Id: int not null, N: int, Changed: int not null}
rules: [{rule: Positive, expect: N > 0}]
limits: {max_rejected: 5}
deletes: %s
"""
MARKED = "source: {table: dw.S$}\nwatermark: {column: Changed, overlap: 0}"
SOURCE = "CREATE TABLE dw.S$ (Id int, N int, Changed int); INSERT INTO dw.S$ VALUES (1, 1, 10), (2, 1, 20), (3, 1, 30)"
ACTIONS = pytest.mark.parametrize("action", ["{mark: Gone}", "remove"])


def records(*ids):
    return [(str(n), "1", "1") for n in ids]


def live(load):
    return [n for (n,) in load.rows(f"SELECT Id FROM dw.T$ {'WHERE Gone = 0' * ('Gone' in load.task)} ORDER BY Id")]


@ACTIONS
def test_a_row_goes_is_undone_and_returns(job, action):
    table = "CREATE TABLE dw.T$ (Id int PRIMARY KEY, N int, Changed int, Gone bit, Own int IDENTITY)"
    load = job(TASK % ("FILE", action), table)
    load.run(records(1, 2, 3))
    before = load.rows()
    outcome = load.run([*records(1, 4), ("2", "0", "1")])
    assert (outcome.counts, live(load)) == (
        {"read": 3, "inserted": 1, "unchanged": 1, "rejected": 1, "deleted": 1},
        [1, 2, 4],
    )
    load.undo(outcome.run)
    assert load.rows() == before
    load.run(records(1, 2))
    assert load.run(records(1, 2)).counts == {"read": 2, "unchanged": 2}
    load.run(records(1, 2, 3))
    assert live(load) == [1, 2, 3]


@ACTIONS
def test_a_partial_source_deletes_nothing(job, action):
    load = job(TASK % ("FILE", action))
    load.run(records(*range(30)))
    assert "would lose 4 of its 30 rows" in load.run(records(*range(26))).error
    for unreadable in (("x", "1", "1"), Broken(("1", None, None))):
        outcome = load.run([*records(*range(28)), unreadable])
        assert "2 rows seem to have left" in outcome.of("Warning")[0]["Message"]
    assert len(live(load)) == 30
    assert load.run(records(*range(27))).counts["deleted"] == 3


def test_only_the_rows_that_the_source_stands_for_are_deleted(job):
    load = job(TASK % ("FILE", "{action: remove, where: Id < 10}"))
    load.run(records(1, 2, 11))
    assert (load.run(records(1)).counts["deleted"], live(load)) == (1, [1, 11])


@ACTIONS
def test_deletes_beside_a_watermark(job, action):
    load = job(TASK % (MARKED, action), SOURCE + ", (4, 0, 5)")
    first = load.run()
    assert first.counts == {"read": 4, "inserted": 3, "rejected": 1}
    load.execute("DELETE FROM dw.S$ WHERE Id IN (2, 4); INSERT INTO dw.S$ VALUES (5, 1, 50)")
    second = load.run()
    assert (second.counts, live(load)) == ({"read": 1, "inserted": 1, "deleted": 1}, [1, 3, 5])
    assert second.resolved == first.reject_keys

    load.execute("INSERT INTO dw.S$ VALUES (2, 7, 20)")
    assert "The next run reads them" in load.run().of("Warning")[0]["Message"]
    load.run()
    assert (live(load), load.run().events[:-1]) == ([1, 2, 3, 5], [])
    load.execute("DELETE FROM dw.S$")
    assert "max_deleted" in load.run().error


def test_a_discarded_row_below_the_watermark_is_not_taken_for_one_that_returned(job):
    task = (TASK % (MARKED, "remove")).replace("N > 0", "N > 0, otherwise: discard")
    load = job(task, SOURCE + ", (4, 0, 5)")
    load.run()
    assert (load.run().of("Warning"), load.run().counts) == ([], {})


@pytest.mark.parametrize("mark", [20, 40])
@pytest.mark.parametrize("action", ["{mark: Gone}", "remove", "close"])
def test_a_deleted_key_that_returns_and_is_discarded_is_read_once(job, action, mark):
    task = (TASK % (MARKED, action)).replace("N > 0", "N > 0, otherwise: discard")
    load = job(task.replace("upsert", "history") + "history: {surrogate: Sk}" if action == "close" else task, SOURCE)
    load.run()
    load.execute("DELETE FROM dw.S$ WHERE Id = 2")
    assert load.run().counts == {"deleted": 1}
    load.execute(f"INSERT INTO dw.S$ VALUES (2, 0, {mark})")
    nights = [load.run() for _ in range(4)]
    assert [sum(len(night.of("Warning")) for night in nights), load.state("Watermark")] == [
        mark < 30,
        str(max(mark, 30)),
    ]
    assert sum(night.counts.get("discarded", 0) for night in nights) == 1

    load.execute("DELETE FROM dw.S$ WHERE Id = 2")
    load.run()
    load.execute("INSERT INTO dw.S$ VALUES (2, 7, 20)")
    load.run(), load.run()
    assert load.rows("SELECT Id FROM dw.T$ WHERE N = 7") == [(2,)]


GROUPS = """
%s
target: {table: dw.T$, mode: replace_groups, undo: true}
group: [Invoice]
columns: {Invoice: int not null, N: int, Changed: int not null}
rules: [{rule: Positive, expect: N > 0}, {rule: Real, expect: N <> 99, otherwise: discard}]
limits: {max_rejected: 9}
"""
LINES = "SELECT Invoice, N FROM dw.T$ ORDER BY 1, 2"


def lines(*pairs):
    return [(str(invoice), str(n), "1") for invoice, n in pairs]


def test_a_group_is_replaced_whole_or_not_at_all(job):
    table = "CREATE TABLE dw.T$ (Own int IDENTITY, Invoice int, N int CONSTRAINT CK_$ CHECK (N <> 13), Changed int)"
    load = job(GROUPS % "FILE", table)
    load.run(lines((1, 1), (1, 2), (2, 1), (3, 1), (4, 1), (5, 1)))
    before = load.rows()
    outcome = load.run(lines((1, 3), (2, 5), (2, 0), (3, 13), (3, 2), (4, 99)))
    assert outcome.counts == {"read": 6, "inserted": 1, "discarded": 1, "rejected": 4, "deleted": 3}
    assert [event["RuleName"][:2].lower() for event in outcome.of("Rejected")] == ["gr", "po", "ck", "gr"]
    assert load.rows(LINES) == [(1, 3), (2, 1), (3, 1), (5, 1)]
    load.undo(outcome.run)
    assert load.rows() == before
    assert "does not show its group" in load.run(lines((1, 3), ("x", 1))).error


def test_a_watermark_brings_all_rows_of_a_changed_group(job):
    source = (
        "CREATE TABLE dw.S$ (Invoice int, N int, Changed int); INSERT INTO dw.S$ VALUES (1, 1, 1), (1, 2, 2), (2, 1, 3)"
    )
    load = job(GROUPS % MARKED, source)
    load.run()
    load.execute("UPDATE dw.S$ SET N = 0, Changed = 9 WHERE N = 2")
    failed = load.run()
    assert (failed.counts, load.run().counts) == ({"read": 2, "rejected": 2}, {})
    load.execute("UPDATE dw.S$ SET N = 5 WHERE N = 0")
    mended = load.run()
    assert (mended.counts, mended.resolved) == ({"read": 2, "inserted": 2, "deleted": 2}, failed.reject_keys)
    assert load.rows(LINES) == [(1, 1), (1, 5), (2, 1)]


@pytest.mark.parametrize(("more", "kept"), [("", [(1, 1), (1, 5)]), (", whole_groups: true", [(1, 5)])])
def test_a_procedure_is_asked_for_the_rest_of_a_changed_group(job, more, kept):
    source = """
CREATE TABLE dw.S$ (Invoice int, N int, Changed int); INSERT INTO dw.S$ VALUES (1, 1, 1), (1, 2, 2), (2, 1, 3)
GO
CREATE PROCEDURE dw.Get$ @After int, @UpTo int AS SELECT * FROM dw.S$ WHERE Changed > @After AND Changed <= @UpTo"""
    bounds = f"column: Changed, overlap: 0, low: After, high: UpTo, up_to: SELECT MAX(Changed) FROM dw.S${more}"
    load = job(GROUPS % f"source: {{procedure: dw.Get$}}\nwatermark: {{{bounds}}}", source)
    load.run()
    load.execute("UPDATE dw.S$ SET N = 5, Changed = 9 WHERE N = 2")
    assert load.run().counts == {"read": len(kept), "inserted": len(kept), "deleted": 2}
    assert (load.rows(LINES), load.run().counts) == ([*kept, (2, 1)], {})


@pytest.mark.parametrize(
    "year",
    [
        ", Year: {type: int not null, derive: YEAR(Day)}}",
        """, Code: {type: int, derive: 1 + 1}}
lookups:
  - {lookup: Day, table: dw.D$, match: {Day: Day}, add: {Year: int not null}}""",
    ],
)
def test_a_group_that_is_derived_or_looked_up_is_replaced(job, year):
    task = "FILE\ntarget: {table: dw.T$, mode: replace_groups}\ngroup: [Year]\ncolumns: {Day: date not null"
    days = "('2025-12-31', 2025), ('2026-01-01', 2026), ('2026-01-02', 2026)"
    load = job(task + year, f"CREATE TABLE dw.D$ (Day date, Year int); INSERT INTO dw.D$ VALUES {days}")
    load.run([("2025-12-31",), ("2026-01-01",)])
    assert load.run([("2026-01-02",)]).counts == {"read": 1, "inserted": 1, "deleted": 1}
    assert load.rows("SELECT Year, DAY(Day) FROM dw.T$ ORDER BY 1") == [(2025, 31), (2026, 2)]


@ACTIONS
def test_a_deleted_row_returns_whatever_its_revision(job, action):
    load = job(TASK % ("FILE", action) + "duplicates: {keep_first_by: N desc}")
    load.run([("1", "5", "1"), ("2", "5", "1")])
    load.run([("2", "5", "1")])
    assert load.run(records(1, 2)).counts["discarded"] == 1
    assert [row[:2] + tuple(filter(None, row[3:])) for row in load.rows()] == [(1, 1), (2, 5)]


UPSERT = f"""
{MARKED}
target: {{table: dw.T$, mode: upsert}}
key: [Id]
columns: {{Id: int not null, N: int not null, Changed: int not null}}
"""
DELETING = UPSERT + "deletes: remove\nlimits: {max_deleted: 100%}"
BY_GROUP = UPSERT.replace("upsert", "replace_groups") + "group: [N]"


@pytest.mark.parametrize(("old", "new"), [(UPSERT, DELETING), (DELETING, UPSERT), (UPSERT, BY_GROUP)], ids=range(3))
def test_changes_that_were_staged_without_their_keys_or_groups_are_read_again(job, old, new):
    load = job(old, SOURCE)
    load.run()
    load.execute("UPDATE dw.S$ SET Changed = 40 WHERE Id = 3")
    load.stage()
    load.deploy(new)
    assert not load.apply().of("Outcome")
    assert not load.run().error
    assert load.rows() == [(1, 1, 10), (2, 1, 20), (3, 1, 40)]


def test_a_new_mark_for_deletes_reaches_the_older_rows(job):
    load = job(UPSERT, SOURCE)
    load.run()
    load.execute("ALTER TABLE dw.T$ ADD Gone bit")
    load.deploy(UPSERT + "deletes: {mark: Gone}")
    load.run()
    assert load.rows("SELECT Id FROM dw.T$ WHERE Gone = 0 ORDER BY Id") == [(1,), (2,), (3,)]
