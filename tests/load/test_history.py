"""Type 2 dimensions."""

import json
import os
import random
from datetime import date, datetime, time, timedelta
from itertools import pairwise

import pytest

pytestmark = pytest.mark.live

TASK = """
FILE
target: {table: dw.T$, mode: history, undo: true}
key: [Code]
history: {surrogate: Sk, changed_at: At, current: IsCurrent, overwrite: [Phone]%s}
columns: {Code: varchar(5) not null, City: varchar(5), Phone: varchar(5), At: {type: date not null, write: false}}
limits: {max_rejected: 9}
"""
SNAPSHOT = """
FILE
target: {table: dw.T$, mode: history, undo: true, run_column: Run}
key: [Code]
history: {surrogate: Sk, current: IsCurrent, overwrite: [Phone], unknown_member: true}
columns: {Code: varchar(5) not null, City: varchar(5) not null, Phone: varchar(5)}
limits: {max_rejected: 9}
"""
VERSIONS = (
    "SELECT Code, City, Phone, ValidFrom, ValidTo, IsCurrent FROM dw.T$ WHERE Sk > 0 ORDER BY Code, ValidFrom, Sk"
)


def day(number):
    return date(2026, 1, 1) + timedelta(number)


def change(code, city, phone, number):
    return code, city, phone, str(day(number))


def test_versions_late_versions_and_overwritten_values(job):
    load = job(TASK % "")
    first = load.run([change("a", "Kiel", "1", 31), change("a", "Bonn", "1", 0), change("a", "Kiel", "1", 40)])
    assert first.counts == {"read": 3, "inserted": 1, "updated": 1, "unchanged": 1}
    before = load.rows()
    second = load.run([change("a", "Hof", "1", 20), change("a", "Kiel", "2", 60)])
    assert second.counts == {"read": 2, "updated": 2}
    assert load.rows(VERSIONS) == [
        ("a", "Bonn", "2", day(0), day(20), False),
        ("a", "Hof", "2", day(20), day(31), False),
        ("a", "Kiel", "2", day(31), None, True),
    ]
    load.undo(second.run)
    assert load.rows() == before


def test_versions_that_start_at_a_datetime_are_known_again(job):
    """Only SQL Server can fail this: Babelfish keeps a datetime as whole milliseconds."""
    load = job(TASK.replace("type: date ", "type: datetime ") % "")
    first, second = ("a", "Bonn", "1", "2026-01-01T00:00:00.003"), ("a", "Kiel", "1", "2026-01-02T00:00:00.007")
    load.run([first, second])
    assert load.run([first, ("a", "Hof", *second[2:])]).counts == {"read": 2, "updated": 1, "unchanged": 1}
    assert load.run([("a", "Ulm", *second[2:])]).counts == {"read": 1, "updated": 1}
    assert [row[1] for row in load.rows(VERSIONS)] == ["Bonn", "Ulm"]


def test_surrogates_follow_the_source_and_then_the_time(job):
    load = job(TASK % "")
    load.run(
        [
            change("b", "Ulm", "1", 9),
            change("a", "Kiel", "1", 31),
            change("a", "Bonn", "1", 0),
            change("b", "Hof", "1", 2),
        ]
    )
    assert load.rows("SELECT Sk, City FROM dw.T$ ORDER BY Sk") == [(1, "Hof"), (2, "Ulm"), (3, "Bonn"), (4, "Kiel")]


def test_a_late_row_outlasts_no_later_one_that_changed_nothing(job):
    load = job(TASK % "")
    load.run([change("a", "Bonn", "1", 0), change("a", "Bonn", "2", 50)])
    assert load.run([change("a", "Hof", "9", 20)]).counts == {"read": 1, "updated": 1}
    assert [row[1:4] for row in load.rows(VERSIONS)] == [
        ("Bonn", "2", day(0)),
        ("Hof", "2", day(20)),
        ("Bonn", "2", day(50)),
    ]


def test_a_row_outlasts_no_later_one_that_confirmed_a_version_which_was_then_split(job):
    load = job(TASK % "")
    for number in (0, 50, 60):
        load.run([change("a", "Bonn", "1", number)])
    for city, number in (("Hof", 20), ("Kiel", 55)):
        load.run([change("a", city, "1", number)])
    starts = [("Bonn", 0), ("Hof", 20), ("Bonn", 50), ("Kiel", 55), ("Bonn", 60)]
    assert [(row[1], row[3]) for row in load.rows(VERSIONS)] == [(city, day(number)) for city, number in starts]


def test_unchanged_rows_are_counted_once_and_confirmed_though_the_write_is_repeated(job):
    load = job(TASK % f"{NAMES}, open_end: 9999-12-31, sequence: dw.Q$", EXISTING % "")
    load.run([change("b", "Ulm", "1", 0), change("c", "Ulm", "1", 0)])
    rows = [
        change("a", "Hof", "1", 9),
        change("b", "Ulm", "1", 9),
        change("c", "Ulm", "1", 9),
        change("c", "bad", "1", 10),
    ]
    assert load.run(rows).counts == {"read": 4, "updated": 1, "unchanged": 2, "rejected": 1}
    load.run([change("b", "Kiel", "1", 5), change("c", "Kiel", "1", 5)])
    assert load.rows("SELECT City FROM dw.T$ WHERE IsCurrent = 1 ORDER BY Code") == [("Hof",), ("Ulm",), ("Ulm",)]


def test_the_flag_of_a_row_in_the_overlap_is_logged_once(job):
    task = TASK.replace("FILE", "source: {table: dw.S$}\nwatermark: {column: At}") % ""
    source = """
CREATE TABLE dw.S$ (Code varchar(5), City varchar(5), Phone varchar(5), At date);
INSERT INTO dw.S$ VALUES ('a', 'Ulm', '1', '20260101')"""
    load = job(task + "rules: [{rule: North, expect: City = 'Kiel', otherwise: flag}]", source)
    assert load.run().counts == {"read": 1, "inserted": 1, "flagged": 1}
    assert load.run().counts == {"read": 1, "unchanged": 1}


def test_two_rows_for_one_moment_are_rejected_and_a_new_value_for_a_stored_moment_mends_it(job):
    load = job(TASK % "")
    assert (
        len(load.run([change("a", "Bonn", "1", 0), change("b", "x", "1", 0), change("b", "y", "1", 0)]).of("Rejected"))
        == 2
    )
    assert load.run([change("a", "Bern", "1", 0)]).counts == {"read": 1, "updated": 1}
    assert load.rows("SELECT Sk, City FROM dw.T$") == [(1, "Bern")]


def expected_versions(changes):
    """From all changes that were ever read: a version for each run of one city, all with the latest phone."""
    versions = []
    for code in sorted({code for code, _ in changes}):
        days = sorted(number for its, number in changes if its == code)
        cities = [changes[code, number][0] for number in days]
        starts = [
            (n, city) for n, city, before in zip(days, cities, [object(), *cities], strict=False) if city != before
        ]
        ends = [day(number) for number, _ in starts[1:]] + [None]
        phone = changes[code, days[-1]][1]
        versions += [(code, city, phone, day(n), end, not end) for (n, city), end in zip(starts, ends, strict=True)]
    return versions


@pytest.mark.parametrize("seed", range(int(os.environ.get("ETLGEN_TEST_SEEDS", "3"))))
def test_changes_in_any_order_give_the_history_of_all_of_them(job, seed):
    load, numbers, known, surrogates = job(TASK % ""), random.Random(seed), {}, {}
    truth = {(code, n): (numbers.choice(["x", "y", None]), numbers.choice("12")) for code in "abc" for n in range(9)}
    for _ in range(6):
        read = {moment: truth[moment] for moment in numbers.sample(sorted(truth), 6)}
        before = load.rows()
        outcome = load.run([change(code, *values, n) for (code, n), values in read.items()])
        assert outcome.error is None
        if numbers.random() < 0.25:
            load.undo(outcome.run)
            assert sorted(load.rows(), key=str) == sorted(before, key=str)
            continue
        known |= read
        assert load.rows(VERSIONS) == expected_versions(known)
        now = {sk: (code, city) for sk, code, city in load.rows("SELECT Sk, Code, City FROM dw.T$")}
        assert surrogates.items() <= now.items()
        surrogates = now
    again = load.run([change(code, *values, n) for (code, n), values in known.items()])
    assert again.counts == {"read": len(known), "unchanged": len(known)}


@pytest.mark.parametrize("deletes", ["close", "remove", "{mark: Gone}"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ETLGEN_TEST_SEEDS", "1"))))
def test_snapshots_with_deletes_agree_with_a_list_of_versions(job, deletes, seed):
    load, numbers = job(SNAPSHOT.replace("9}", "9, max_deleted: 100%}") + f"deletes: {deletes}"), random.Random(seed)
    model, present = {}, set()  # Each key has its cities, with None where it was closed, and its phone.
    for _ in range(7):
        source = {code: (numbers.choice("xy"), numbers.choice("12")) for code in numbers.sample("abcde", 3)}
        bad = numbers.choice("abcdez")
        before = load.rows()
        outcome = load.run(
            [(code, "too long" if code == bad else city, phone) for code, (city, phone) in source.items()]
        )
        assert outcome.counts.get("deleted", 0) == len(present - source.keys())
        if numbers.random() < 0.25:
            load.undo(outcome.run)
            assert sorted(load.rows(), key=str) == sorted(before, key=str)
            continue
        for code in present - source.keys():
            model[code][0] += [None] * (deletes == "close")
            model = {key: value for key, value in model.items() if key != code or deletes != "remove"}
        present &= source.keys()
        for code in source.keys() - {bad}:
            cities = model.get(code, [[]])[0]
            model[code] = [cities + [source[code][0]] * (cities[-1:] != [source[code][0]]), source[code][1]]
            present.add(code)

        rows = load.rows(VERSIONS)
        assert [(*row[:3], row[5]) for row in rows] == [
            (code, city, phone, place == len(cities))
            for code, (cities, phone) in sorted(model.items())
            for place, city in enumerate(cities, start=1)
            if city
        ]
        assert all(a[4] <= b[3] if deletes == "close" else a[4] == b[3] for a, b in pairwise(rows) if a[0] == b[0])
        if "Gone" in deletes:
            assert {code for (code,) in load.rows("SELECT Code FROM dw.T$ WHERE Gone = 1")} == model.keys() - present
    assert load.rows("SELECT Code, City, ValidTo FROM dw.T$ WHERE Sk = 0") == [("?", "?", None)]


def test_a_closed_key_that_returns_unchanged_holds_again(job):
    load = job(TASK % "" + "deletes: close")
    both = [change("a", "Bonn", "1", 0), change("b", "Ulm", "1", 0)]
    load.run(both)
    before = load.rows()
    assert load.run(both[:1]).counts == {"read": 1, "unchanged": 1, "deleted": 1}
    assert [row[5] for row in load.rows(VERSIONS)] == [True, False]
    assert load.run(both).counts == {"read": 2, "unchanged": 1, "updated": 1}
    assert load.rows() == before


EXISTING = """
CREATE SEQUENCE dw.Q$ START WITH 7
GO
CREATE TABLE dw.T$ (
    Sk int NOT NULL %s PRIMARY KEY, Code varchar(5) NOT NULL, City varchar(5) CONSTRAINT CK_$ CHECK (City <> 'bad'),
    Phone varchar(5), [Valid From] datetime NOT NULL, [Valid To] datetime NOT NULL, IsCurrent bit, Note varchar(5)
);
CREATE UNIQUE INDEX UQ_$ ON dw.T$ (Code) WHERE IsCurrent = 1;
INSERT INTO dw.T$ VALUES (0, 'a', '?', NULL, '19000101', '99991231', 0, NULL),
    (3, 'a', 'Bonn', '1', '20250101', '99991231', 1, 'old')
"""
NAMES = ", valid_from: Valid From, valid_to: Valid To"


@pytest.mark.parametrize(("default", "key"), [("DEFAULT (NEXT VALUE FOR dw.Q$)", ""), ("", ", sequence: dw.Q$")])
def test_an_existing_dimension_keeps_its_names_its_open_end_and_its_numbering(job, default, key):
    load = job(TASK % f"{NAMES}, open_end: 9999-12-31{key}", EXISTING % default)
    outcome = load.run([change("a", "Hof", "1", 0), change("a", "bad", "1", 5)])
    assert outcome.counts == {"read": 2, "updated": 1, "rejected": 1}
    assert [(row[2], *row[4:]) for row in load.rows()] == [
        ("?", datetime(1900, 1, 1), datetime(9999, 12, 31), False, None),
        ("Bonn", datetime(2025, 1, 1), datetime(2026, 1, 1), False, "old"),
        ("Hof", datetime(2026, 1, 1), datetime(9999, 12, 31), True, None),
    ]


def test_an_open_end_that_the_spec_does_not_know_stops_the_load(job):
    assert "open_end" in job(TASK % NAMES, EXISTING % "").run([change("a", "Hof", "1", 0)]).error


def test_an_open_end_must_be_the_very_moment_that_the_spec_names(job):
    load = job(TASK % f"{NAMES}, open_end: 9999-12-31 23:59:59", EXISTING % "")
    assert "ends on 9999-12-31 00:00:00" in load.run([change("a", "Hof", "1", 0)]).error


def test_a_start_in_the_far_future_rejects_its_row_and_blocks_no_later_load(job):
    load = job(TASK % "")
    first = load.run([change("a", "Bonn", "1", 0), ("a", "Hof", "2", "2206-01-01")])
    assert [event["Message"] for event in first.of("Rejected")] == ["At must lie before 2070 to start a version."]
    assert load.run([change("a", "Kiel", "1", 5)]).counts == {"read": 1, "updated": 1}


def dimension(*versions, time="date", flag="bit"):
    """An existing table, whose versions are given as SQL for City, Phone, ValidFrom, ValidTo and IsCurrent."""
    return (
        "CREATE TABLE dw.T$ (Sk int IDENTITY PRIMARY KEY, Code varchar(5), City varchar(5), Phone varchar(5), "
        f"ValidFrom {time}, ValidTo {time}, IsCurrent {flag}, Run int);"
    ) + "".join(f"INSERT INTO dw.T$ VALUES ('a', {version}, 0);" for version in versions)


@pytest.mark.parametrize(
    ("table", "remedy"),
    [(dimension(time="date NOT NULL"), "an open_end"), (dimension().replace("IDENTITY PRIMARY KEY", ""), "a sequence")],
    ids=["no NULL end", "no numbering"],
)
def test_a_table_that_can_take_no_version_stops_the_load_and_rejects_no_row(job, table, remedy):
    outcome = job(TASK % "", table).run([change("a", "Hof", "1", 0)])
    assert (f"Give history {remedy}" in outcome.error, outcome.of("Rejected")) == (True, [])


def test_a_version_never_gets_the_number_of_an_unknown_member(job):
    load = job(TASK % "", dimension().replace("IDENTITY", "IDENTITY (0, 1)"))
    assert "Start the numbering at 1" in load.run([change("a", "Hof", "1", 0)]).error
    assert load.rows() == []


def test_a_version_with_no_start_has_always_held(job):
    load = job(TASK % "", dimension("'Ulm', '1', NULL, NULL, 1"))
    assert load.run([change("a", "Ulm", "1", 3)]).counts == {"read": 1, "unchanged": 1}
    for city, number in (("Hof", 5), ("Kiel", 1)):
        assert load.run([change("a", city, "1", number)]).counts == {"read": 1, "updated": 1}
    assert [(row[1], *row[3:5]) for row in load.rows(VERSIONS)] == [
        ("Ulm", None, day(1)),
        ("Kiel", day(1), day(3)),
        ("Ulm", day(3), day(5)),
        ("Hof", day(5), None),
    ]


def test_versions_of_no_length_are_overwritten_and_one_of_two_with_the_same_start_is_ended(job):
    twin = "'Bonn', '1', '20260101', NULL, 1"
    load = job(TASK % "", dimension("'Ulm', '0', '20260101', '20260101', 0", twin, twin))
    before = load.rows()
    outcome = load.run([change("a", "Bonn", "1", 0)])
    assert outcome.counts == {"read": 1, "updated": 1}
    assert [row[1:] for row in load.rows(VERSIONS)] == [
        ("Ulm", "1", day(0), day(0), False),
        ("Bonn", "1", day(0), day(0), False),
        ("Bonn", "1", day(0), None, True),
    ]
    assert load.run([change("a", "Bonn", "1", 0)]).counts == {"read": 1, "unchanged": 1}
    load.undo(outcome.run + 1)
    load.undo(outcome.run)
    assert load.rows() == before


@pytest.mark.parametrize(
    ("time", "end", "gap", "last"),
    [
        ("date", "20260110", "1 day", day(19)),
        ("datetime2(0)", "2026-01-10T23:59:59", "1 second", datetime(2026, 1, 20, 23, 59, 59)),
        ("datetime", "2026-01-10T23:59:59.997", "3 milliseconds", datetime(2026, 1, 20, 23, 59, 59, 997000)),
    ],
)
def test_versions_that_end_before_the_next_begins_go_on_so(job, time, end, gap, last):
    versions = f"'Ulm', '1', '20260101', '{end}', 0", "'Bonn', '1', '20260111', NULL, 1"
    load, rows = (
        job(TASK % "", dimension(*versions, time=time)),
        [change("a", "Ulm", "1", 9), change("a", "Hof", "1", 20)],
    )
    before = load.rows()
    assert "Give history that end_gap" in load.run(rows).error
    load.deploy(TASK % f", end_gap: {gap}")
    outcome = load.run(rows)
    assert outcome.counts == {"read": 2, "unchanged": 1, "updated": 1}
    assert [(row[1], row[4]) for row in load.rows(VERSIONS)] == [("Ulm", before[0][5]), ("Bonn", last), ("Hof", None)]
    load.undo(outcome.run)
    assert load.rows() == before


def test_a_dimension_of_whole_days_with_words_for_its_flag(job):
    task = SNAPSHOT.replace(", unknown_member: true", ", end_gap: 1 day%s") + "deletes: close"
    load = job(task % "", dimension("'Ulm', '1', '20200101', NULL, 'Y'", time="datetime", flag="char(1)"))
    assert "current_values" in load.run([("a", "Hof", "1")]).error
    load.deploy(task % ", current_values: [Y, N]")
    load.run([("a", "Hof", "1")])
    before = load.rows()
    today = before[1][4]
    assert [row[5:7] for row in before] == [(today - timedelta(1), "N"), (None, "Y")] and today.time() == time()
    closing = load.run([("b", "Hof", "1")])
    assert load.rows()[1][5:7] == (today - timedelta(1), "N")
    load.undo(closing.run)
    assert load.rows() == before


def test_a_stored_start_keeps_its_offset(job):
    load = job(TASK % "", dimension("'Ulm', '1', '2025-01-01 09:00 +05:00', NULL, 1", time="datetimeoffset(0)"))
    before = load.rows()
    outcome = load.run([change("a", "Hof", "1", 0)])
    assert load.rows()[0][4] == before[0][4]
    load.undo(outcome.run)
    assert load.rows() == before


def test_a_column_that_moves_to_overwrite_reaches_the_older_versions(job):
    load = job(SNAPSHOT.replace("overwrite: [Phone], ", ""))
    for phone in "12":
        load.run([("a", "Bonn", phone)])
    load.deploy(SNAPSHOT)
    assert load.run([("a", "Bonn", "2")]).counts == {"read": 1, "updated": 1}
    assert [row[2] for row in load.rows(VERSIONS)] == ["2", "2"]
    assert load.run([("a", "Bonn", "2")]).counts == {"read": 1, "unchanged": 1}


def test_a_marked_key_that_returns_with_an_older_row_is_not_deleted(job):
    load = job(TASK % "" + "deletes: {mark: Gone}")
    load.run([change("a", "Bonn", "1", 0), change("a", "Hof", "1", 9)])
    load.run([change("b", "Ulm", "1", 0)])
    assert load.run([change("a", "Bonn", "1", 0), change("b", "Ulm", "1", 0)]).counts["updated"] == 1
    assert load.rows("SELECT DISTINCT Gone FROM dw.T$") == [(False,)]


def test_a_key_that_has_moved_out_of_the_sources_part_is_not_deleted(job):
    load = job(TASK % "" + "deletes: {action: remove, where: City = 'Bonn'}")
    load.run([change(*row) for row in (("a", "Bonn", "1", 0), ("a", "Hof", "1", 9), ("b", "Bonn", "1", 0))])
    assert load.run([change("c", "Bonn", "1", 0)]).counts["deleted"] == 1
    assert [row[0] for row in load.rows(VERSIONS)] == ["a", "a", "c"]


def test_a_trigger_refuses_one_version_and_its_secret_is_not_shown(job):
    trigger = """
GO
CREATE TRIGGER dw.G$ ON dw.T$ AFTER INSERT AS
BEGIN
    DECLARE @Text nvarchar(99) = (SELECT TOP (1) N'No ' + City FROM inserted WHERE City = 'Xen');
    IF @Text IS NOT NULL THROW 50001, @Text, 1;
END"""
    task = (TASK % "").replace("City: varchar(5)", "City: {type: varchar(5), sensitive: true}")
    load = job(task, dimension("'Ulm', '1', '20260101', NULL, 1") + trigger)
    outcome = load.run([change("a", "Hof", "1", 3), change("a", "Xen", "1", 5), change("b", "Xen", "1", 5)])
    assert outcome.counts == {"read": 3, "updated": 1, "rejected": 2}
    assert "Xen" not in str(outcome.events)
    assert [(row[1], row[4]) for row in load.rows(VERSIONS)] == [("Ulm", day(3)), ("Hof", None)]


REFUSING = """
GO
CREATE TRIGGER dw.G$ ON dw.T$ AFTER INSERT, UPDATE AS
IF EXISTS (SELECT 1 FROM inserted WHERE Phone = 'bad' OR City = 'Xen') THROW 50001, 'No.', 1;"""


@pytest.mark.parametrize(
    ("code", "rows", "refused", "versions"),
    [
        ("a", ["Hof 2 3", "Kiel 3 4", "Bonn bad 5"], ["Bonn"], ["Ulm 3", "Hof 3", "Kiel 3"]),
        ("a", ["Bonn bad 6", "Hof bad 5", "Ulm 2 3"], ["Bonn", "Hof"], ["Ulm 2"]),
        ("a", ["Xen 2 3", "Kiel 3 4", "Bonn bad 5"], ["Xen", "Bonn"], ["Ulm 3", "Kiel 3"]),
        ("b", ["Hof 1 3", "Kiel 1 4", "Kiel bad 5"], ["Kiel"], ["Hof 1", "Kiel 1"]),
        ("b", [*(f"C{n} 1 {n}" for n in range(25)), "Kiel bad 40"], ["Kiel"], [f"C{n} 1" for n in range(25)]),
        ("a", ["Xen 1 0", "Hof 1 3"], ["Xen"], ["Ulm 1", "Hof 1"]),
    ],
    ids=["latest", "latest two", "and a version", "no version of its own", "many", "a correction"],
)
def test_a_trigger_that_refuses_one_rows_value_leaves_the_other_rows_of_its_key(job, code, rows, refused, versions):
    load = job(TASK % "", dimension("'Ulm', '1', '20260101', NULL, 1") + REFUSING)
    changes = [change(code, city, phone, int(number)) for city, phone, number in map(str.split, rows)]
    outcome = load.run(changes, MaxRejected=str(len(refused)))
    assert outcome.error is None
    assert [json.loads(event["RowData"])["City"] for event in outcome.of("Rejected")] == refused
    assert [f"{row[1]} {row[2]}" for row in load.rows(VERSIONS) if row[0] == code] == versions


def test_the_row_whose_overwriting_value_is_refused_is_the_only_one_held(job):
    source = "CREATE TABLE dw.S$ (Code varchar(5), City varchar(5), Phone varchar(5), At date);"
    task = TASK.replace("FILE", "source: {table: dw.S$}\nwatermark: {column: At}") % ""
    load = job(task, source + dimension() + REFUSING)
    load.execute("INSERT INTO dw.S$ VALUES ('a', 'Hof', '1', '20260101'), ('a', 'Hof', 'bad', '20260102')")
    assert load.run().counts == {"read": 2, "inserted": 1, "rejected": 1}
    assert load.run().counts == {"read": 1, "unchanged": 1}


def test_a_lookup_finds_a_version_on_its_last_day(job):
    task = """
FILE
target: {table: dw.F$, mode: replace}
columns: {Code: varchar(5), At: date}
lookups:
  - {lookup: L, table: dw.T$, match: {Code: Code}, add: {City: varchar(5)}, otherwise: default,
     as_of: {column: At, valid_from: ValidFrom, valid_to: ValidTo%s}}
"""
    versions = "'Ulm', '1', '20260101', '20260101', 0", "'Bonn', '1', '20260102', '20260103', 0"
    load = job(task % "", dimension(*versions, "'Hof', '1', '20260104', '99991231', 1"))
    facts = [("a", str(day(number))) for number in range(4)]
    assert "Give as_of that end_gap" in load.run(facts).error
    for gap, cities in (("1 day", ["Ulm", "Bonn", "Bonn", "Hof"]), ("none", [None, "Bonn", None, "Hof"])):
        load.deploy(task % f", end_gap: {gap}")
        load.run(facts)
        assert [city for (city,) in load.rows("SELECT City FROM dw.F$ ORDER BY At")] == cities


def test_a_procedures_row_with_the_time_of_a_held_one_neither_replaces_it_nor_is_dropped(job):
    source = """
CREATE TABLE dw.S$ (Code varchar(5), City varchar(9), Phone varchar(5), At date);
INSERT INTO dw.S$ VALUES ('a', 'too long', '1', '20260101')
GO
CREATE PROCEDURE dw.Get$ @After date AS SELECT * FROM dw.S$"""
    load = job(TASK.replace("FILE", "source: {procedure: dw.Get$}\nwatermark: {column: At, low: After}") % "", source)
    assert load.run().counts == {"read": 1, "rejected": 1}
    for codes in ("b", "cd"):
        rows = ", ".join(f"('{code}', 'Ulm', '1', '20260101')" for code in codes)
        load.execute(f"DELETE FROM dw.S$; INSERT INTO dw.S$ VALUES {rows}")
        outcome = load.run()
        assert (outcome.counts, outcome.resolved) == ({"read": len(codes), "inserted": len(codes)}, set())


@pytest.mark.parametrize("changed_at", ["", ", changed_at: At"])
def test_an_older_revision_neither_follows_nor_corrects_a_newer_one(job, changed_at):
    load = job(
        f"""
        FILE
        target: {{table: dw.T$, mode: history}}
        key: [Code]
        history: {{surrogate: Sk{changed_at}}}
        duplicates: {{keep_first_by: Revision desc}}
        columns: {{Code: varchar(5) not null, Revision: int, At: {{type: date not null, write: false}}}}
        """
    )
    load.run([("a", "5", "2026-01-01"), ("b", "5", "2026-01-01")])
    outcome = load.run([("a", "4", "2026-01-01"), ("b", "6", "2026-01-01")])
    assert outcome.counts == {"read": 2, "updated": 1, "discarded": 1}
    assert load.rows("SELECT Code, Revision FROM dw.T$ WHERE ValidTo IS NULL ORDER BY 1") == [("a", 5), ("b", 6)]
    late = load.run([("a", "4", "2025-01-01")])
    assert late.counts == {"read": 1, "updated" if changed_at else "discarded": 1}


def test_a_held_version_is_not_taken_for_another_keys_row_of_its_day(job):
    load = job(
        """
        source: {table: dw.S$}
        target: {table: dw.T$, mode: history}
        key: [Code]
        history: {surrogate: Sk, changed_at: At}
        watermark: {column: At, overlap: 0}
        columns: {Code: varchar(5) not null, City: varchar(5), At: {type: date not null, write: false}}
        lookups: [{lookup: City, table: dw.C$, match: {City: City}}]
        limits: {max_rejected: 9}
        """,
        """
        CREATE TABLE dw.C$ (City varchar(5)); INSERT INTO dw.C$ VALUES ('Bonn');
        CREATE TABLE dw.S$ (Code varchar(5), City varchar(5), At date);
        INSERT INTO dw.S$ VALUES ('a', 'Kiel', '2026-01-01'), ('b', 'Bonn', '2026-01-01');
        """,
    )
    assert load.run().rejects == {"a": "City"}
    load.execute("UPDATE dw.S$ SET City = 'Bonn', At = '2026-02-01' WHERE Code = 'a'")
    assert not load.run().resolved
    load.execute("INSERT INTO dw.C$ VALUES ('Kiel')")
    assert load.run().resolved
    assert load.rows("SELECT City FROM dw.T$ WHERE Code = 'a' ORDER BY ValidFrom") == [("Kiel",), ("Bonn",)]
