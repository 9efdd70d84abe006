"""Inbound files through generated packages: order, the register, the folders and restarts."""

import csv
import io
import random

import pytest

from tests.files.nights import ARCHIVE, INBOX, PROJECT, QUARANTINE, WORK, Night, all_text, inbox_of, moments
from tests.rehearsal import At, both_readings

pytestmark = pytest.mark.live

SOUTH, REJECTS = r"D:\Etl\South", r"D:\Etl\Rejects"
FOLDERS = f"archive: '{ARCHIVE}', quarantine: '{QUARANTINE}'"
USUAL = rf"{{file: '{INBOX}\*.csv', encoding: utf-8, {FOLDERS}}}"


def package(name, source=USUAL, mode="append", more="", columns="{Id: int not null, Name: nvarchar(20)}"):
    return f"""
package: {name}
tasks:
  - task: T
    source: {source.replace(INBOX, inbox_of(name))}
    target: {{connection: Dw, table: dbo.{name}, mode: {mode}, origin_column: Origin}}
    columns: {columns}
    {more}
"""


PACKAGES = {
    "Add": {
        "source": USUAL.replace("utf-8", "utf-8, same_content: skip, same_name: load"),
        "more": rf"limits: {{max_rejected: 1}}{chr(10)}    reject_file: '{REJECTS}\r_{{run}}.csv'",
    },
    "Swap": {"mode": "replace", "source": USUAL.replace("utf-8", "utf-8, several_files: parts, same_content: skip")},
    "Stay": {
        "source": rf"{{file: '{INBOX}\*.csv', encoding: utf-8, order: modified}}",
        "mode": "upsert",
        "columns": "{Id: int not null, Twice: {type: int, derive: Id * 2}, Name: nvarchar(max)}",
        "more": "key: [Id]\n    retries: {attempts: 2, delay_seconds: 0}",
    },
    "Two": {
        "source": rf"""
      - {{file: '{INBOX}\*.csv', encoding: utf-8, origin: North, several_files: parts, {FOLDERS}}}
      - {{file: '{SOUTH}\*.txt', encoding: windows-1252, delimiter: tab, skip_rows: 1, origin: South,
         if_missing: warn}}""",
        "mode": "replace",
    },
    "Fixed": {
        "source": rf"{{file: '{INBOX}\*.txt', encoding: utf-16, header: false, if_missing: ignore}}",
        "columns": """
      Id: {type: int not null, width: 3}
      Pin: {type: varchar(6), width: 6, sensitive: true}
      Price: {type: "decimal(9,2)", width: 9, format: "#.##0,00"}
      Name: {type: nvarchar(5), width: 5}""",
        "more": "limits: {max_rejected: 5}",
    },
}


@pytest.fixture(scope="module")
def deployed(module_site):
    specs = {f"{name}.yaml": package(name, **parts) for name, parts in PACKAGES.items()}
    return module_site({"project.yaml": PROJECT} | specs)


@pytest.fixture
def begin(deployed):
    return lambda name: Night(deployed, name, "T", reset=f"DELETE FROM dbo.[{name}];", inbox=inbox_of(name))


def text(*rows):
    return "Id,Name\n" + "".join(f"{row}\n" for row in rows)


def target(night, columns="Id, Name"):
    return night.db.rows(f"SELECT {columns} FROM dbo.[{night.package}] ORDER BY Id, Origin")


def succeeds(result):
    assert result.succeeded, result.messages
    return result


def test_each_file_is_its_own_load_and_the_first_bad_one_holds_up_the_rest(begin):
    night = begin("Add")
    for name, content in {"1.csv": text("1,a"), "2.csv": "Wrong\n", "10.csv": text("3,c"), "4.csvx": ""}.items():
        night.drop(name, content)
    assert "The file 2.csv is refused." in night.run().messages
    assert target(night, "Id, Origin") == [(1, "1.csv")]
    assert [night.names(each) for each in (ARCHIVE, QUARANTINE, night.inbox)] == [
        ["1.csv"],
        ["2.csv"],
        ["10.csv", "4.csvx"],
    ]

    assert "2.csv was refused in run" in night.run().messages
    night.drop("2_corrected.csv", text("2,b"))
    succeeds(night.run())
    assert night.counts() == (3, 3, 0, 0, 0, 0)


@pytest.mark.parametrize("way", ["fresh", "forget", "next night"])
def test_a_refused_file_can_be_given_up(begin, way):
    night = begin("Add")
    night.drop("1.csv", "")
    night.drop("2.csv", text("2,b"))
    assert not night.run().succeeded
    if way == "forget":
        night.db.execute("EXEC etl.ForgetFile @Package = N'Add', @Task = N'T', @FileName = N'1.csv'")
    if way == "next night":
        night.next_night()
    succeeds(night.run(fresh=way == "fresh"))
    assert target(night) == [(2, "b")]


def test_a_forgotten_file_loads_again(begin):
    night = begin("Add")
    for _ in range(2):
        night.drop("1.csv", text("1,a"))
        succeeds(night.run())
        night.db.execute("EXEC etl.ForgetFile @Package = N'Add', @Task = N'T', @FileName = N'1.csv'")
    assert target(night) == [(1, "a")] * 2


def test_no_file_fails_and_so_does_a_file_without_records(begin):
    night = begin("Add")
    assert rf"No new file matches {night.inbox}\*.csv." in night.run().messages
    night.drop("1.csv", text())
    assert not night.run().succeeded
    assert night.names(QUARANTINE) == ["1.csv"]


def test_a_fault_that_is_not_the_files_leaves_it_in_the_inbox_and_its_rows_staged(begin):
    night = begin("Add")
    night.drop("1.csv", text("1,a"))
    assert not night.run(fail="Apply").succeeded
    assert (night.names(night.inbox), night.names(WORK)) == (["1.csv"], [])
    night.next_night()
    assert not succeeds(night.run()).ran("Prepare file")
    assert (target(night), night.names(ARCHIVE)) == ([(1, "a")], ["1.csv"])


def test_an_apply_that_committed_nothing_is_noticed(begin):
    night = begin("Add")
    night.drop("1.csv", text("1,a"))
    result = night.run(pause={"Apply": lambda: night.db.execute("UPDATE etl.TaskState SET Phase = 'Stopped'")})
    assert (result.succeeded, result.ran("Apply"), night.names(night.inbox)) == (False, 1, ["1.csv"])


def test_a_new_file_under_the_name_of_one_that_was_not_archived_is_loaded(begin):
    night = begin("Add")
    night.drop("1.csv", text("1,a"))
    night.run(kill=At("Apply", "after"))
    night.drop("1.csv", text("2,b"))
    succeeds(night.run())
    assert (target(night), night.files(ARCHIVE)) == ([(1, "a"), (2, "b")], {"1.csv": text("2,b").encode()})


def test_a_row_that_the_flow_loses_fails_the_task(begin):
    night = begin("Add")
    night.drop("1.csv", text("1,a", "2,b"))

    def cut():
        (work,) = night.site.folder(WORK).iterdir()
        work.write_bytes(work.read_bytes()[:-2])

    assert "another number of records" in night.run(pause={"Data Flow": cut}).messages
    assert (target(night), night.names(night.inbox)) == ([], ["1.csv"])


def test_files_that_stay_are_loaded_once_in_order_and_never_pass_for_tonights(begin):
    night = begin("Stay")
    for number in range(60, 0, -1):
        night.drop(
            f"a_file_with_a_rather_long_name_{number}.csv", text(f"1,old {number}" if number > 1 else "1,newest")
        )
    succeeds(night.run())
    assert target(night) == [(1, "newest")]

    warnings = night.events("Warning")
    second = night.run()
    assert "No new file matches" in second.messages
    assert (second.ran("Prepare file"), night.events("Warning"), len(night.names(night.inbox))) == (0, warnings, 60)


@both_readings
def test_a_file_that_is_still_being_written_is_retried(begin, readings):
    night = begin("Stay")
    night.drop("1.csv", text("1,a"))
    succeeds(night.run(pause={"Prepare file": lambda: night.drop("1.csv", text("1,a", "2,b"))}, readings=readings))
    assert target(night) == [(1, "a"), (2, "b")]
    assert any("still being written" in message for message in night.events("Retry"))


def test_a_large_value_loads_whole_beside_a_derived_column(begin):
    night = begin("Stay")
    night.drop("1.csv", text("4," + "é" * 70_000))
    succeeds(night.run())
    assert target(night, "Twice, Name") == [(8, "é" * 70_000)]


def test_a_refused_file_that_stays_is_tried_again(begin):
    night = begin("Stay")
    night.drop("1.csv", text("x,a"))
    assert not night.run().succeeded
    assert night.run().ran("Prepare file") == 1
    night.drop("1.csv", text("1,a"))
    succeeds(night.run())


def test_the_files_of_a_run_replace_the_target_together(begin):
    night = begin("Swap")

    def load(**files):
        for name, row in files.items():
            night.drop(f"{name}.csv", text(row))
        succeeds(night.run())
        return target(night)

    assert load(a="1,a", b="2,b", copy_of_b="2,b") == [(1, "a"), (2, "b")]
    assert load(a="1,a", b="2,changed") == [(1, "a"), (2, "changed")]
    assert load(a="1,a") == [(1, "a"), (2, "changed")]
    assert load(a="1,a", b="2,again") == [(1, "a"), (2, "again")]
    assert (night.counts(["Read"]), len(night.events("Warning"))) == ((6,), 2)


def test_a_replacement_waits_for_every_file_that_was_refused(begin):
    night = begin("Swap")
    for name, row in {"a": "1,a", "b": "x,b", "c": "x,c"}.items():
        night.drop(f"{name}.csv", text(row))
    assert not night.run().succeeded
    assert (night.names(night.inbox), night.names(QUARANTINE)) == (["a.csv"], ["b.csv", "c.csv"])
    for name, row in {"b": "2,b", "c": "3,c"}.items():
        assert "none has come in its place" in night.run().messages
        assert target(night) == []
        night.drop(f"{name}.csv", text(row))
    succeeds(night.run())
    assert target(night) == [(1, "a"), (2, "b"), (3, "c")]


@pytest.mark.parametrize("way", ["correct", "remove", "forget"])
def test_half_of_an_earlier_nights_replacement_is_never_loaded_by_itself(begin, way):
    night = begin("Swap")
    night.drop("mon_a.csv", text("1,mon"))
    night.drop("mon_b.csv", "Wrong\n")
    night.run()
    night.next_night()
    assert "files that came with it still wait" in night.run().messages

    night.drop("tue_b.csv", text("2,tue"))
    if way != "correct":
        night.drop("tue_a.csv", text("1,tue"))
        assert "files that came with it still wait" in night.run().messages
    if way == "remove":
        (night.site.folder(night.inbox) / "mon_a.csv").unlink()
    if way == "forget":
        night.db.execute("EXEC etl.ForgetFile @Package = N'Swap', @Task = N'T', @FileName = N'mon_b.csv'")
    succeeds(night.run())
    first = {"correct": [(1, "mon")], "remove": [(1, "tue")], "forget": [(1, "mon"), (1, "tue")]}
    assert target(night) == [*first[way], (2, "tue")]


def test_a_late_file_does_not_replace_what_its_own_load_committed(begin):
    night = begin("Swap")
    night.drop("a.csv", text("1,a"))
    night.run(kill=At("Apply", "after"))
    night.drop("b.csv", text("2,b"))
    succeeds(night.run())
    assert (target(night), night.names(night.inbox)) == ([(1, "a")], ["b.csv"])


def test_sources_keep_their_own_settings(begin):
    night = begin("Two")
    night.drop("n.csv", text("1,é"))
    night.drop("s.txt", "Title\nName\tId\n€\t2\n".encode("cp1252"), SOUTH)
    succeeds(night.run())
    assert target(night, "Id, Name, Origin") == [(1, "é", "North"), (2, "€", "South")]
    assert (night.names(ARCHIVE), night.names(SOUTH)) == (["n.csv"], ["s.txt"])

    night.drop("n.csv", text("3,c"))
    succeeds(night.run())
    (warning,) = night.events("Warning")
    assert warning.startswith(rf"No new file matches {SOUTH}\*.txt. s.txt is there, but run")


def test_of_files_with_one_label_only_the_faulty_one_is_quarantined(begin):
    night = begin("Two")
    night.site.folder(SOUTH)
    night.drop("good.csv", text("1,a"))
    night.drop("bad.csv", text("x,b"))
    assert not night.run().succeeded
    assert (night.names(night.inbox), night.names(QUARANTINE)) == (["good.csv"], ["bad.csv"])


def test_fixed_width_with_a_sensitive_column(begin):
    night = begin("Fixed")
    assert (succeeds(night.run()).ran("Apply"), night.events("Warning")) == (0, [])
    lines = ["  1ok     1.234,50Zoë", "  2               ", "  3SECRET      1.5", "  4  SECRET     1,00abcde"]
    night.drop("f.txt", "\r\n".join(lines).encode("utf-16"))
    succeeds(night.run())
    assert target(night, "Id, Pin, CAST(Price AS float), Name") == [(1, "ok", 1234.5, "Zoë"), (2, None, None, None)]
    assert night.events("Rejected", "RecordNumber") == [3, 4]
    assert "SECR" not in all_text(night.log) + all_text(night.db)


def test_the_reject_file_keeps_formulas_as_text(begin):
    night = begin("Add")
    night.drop("1.csv", text("1,a"))
    succeeds(night.run())
    assert night.names(REJECTS) == []

    night.drop("2.csv", text('"=1+""é""\n;",b', "-1.5,c", "@x,d"))
    run = night.run().variables["User::RunId"]
    ((name, content),) = night.files(REJECTS).items()
    assert (name, content[:3]) == (f"r_{run}.csv", b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [row["Value"] for row in rows] == ['\'=1+"é"\n;', "-1.5", "'@x"]
    assert [(row["Run"], row["Origin"], row["Record"]) for row in rows] == [(str(run), "2.csv", n) for n in "123"]
    assert [(row["Reason"], row["Row"]) for row in rows] == night.events("Rejected", "Message, RowData")


SCENES = {
    "append": ("Add", {"1.csv": text("1,a", "x,b"), "2.csv": text("1,a", "x,b"), "3.csv": text("3,c")}),
    "replace": ("Swap", {"1.csv": text("1,a"), "2.csv": text("2,b"), "3.csv": text("2,b")}),
    "stopped": ("Add", {"1.csv": text("x,a", "y,b"), "2.csv": text("2,b")}),
    "refused": ("Swap", {"1.csv": text("1,a"), "2.csv": "Wrong\n"}),
}


@pytest.mark.parametrize("fault", ["kill", "fail"])
@pytest.mark.parametrize("scene", SCENES)
def test_a_crash_at_any_step_ends_as_an_undisturbed_run(begin, scene, fault):
    name, files = SCENES[scene]
    night = begin(name)

    def run(**options):
        night.start_over()
        for file, content in files.items():
            night.drop(file, content)
        return night.run(**options)

    def outcome(result):
        folders = [night.files(each) for each in (night.inbox, ARCHIVE, QUARANTINE, WORK)]
        rejects = night.events("Rejected", "Origin, RecordNumber"), len(night.names(REJECTS))
        resends = sum("is a resend" in message for message in night.events("Warning"))
        return result.succeeded, target(night), night.counts(), folders, rejects, resends

    undisturbed = run()
    expected = outcome(undisturbed)
    points = list(moments(undisturbed, "\\T\\"))
    assert len(points) > 15
    for point in points:
        run(**{fault: point})
        assert outcome(night.run()) == expected, point


def test_a_file_so_wide_that_its_fields_share_columns(site):
    names = [f"C{number}" for number in range(305)]
    columns = "{" + ", ".join(f"{name}: {{type: smallint, null_if: NA}}" for name in names) + "}"
    specs = {"project.yaml": PROJECT, "w.yaml": package("Wide", columns=columns, more="limits: {max_rejected: 1}")}
    night = Night(site(specs), "Wide", "T", inbox=inbox_of("Wide"))
    row = [None if number % 7 == 0 else number for number in range(305)]
    good = ",".join(str(value or "") for value in row).replace(",,", ",NA,", 9)
    night.drop("w.csv", "\n".join([",".join(names), good, good.replace(",304", ",x")]))
    succeeds(night.run())
    assert night.db.rows(f"SELECT {', '.join(names)} FROM dbo.Wide") == [tuple(row)]
    assert night.events("Rejected", "ColumnName, ColumnValue") == [("C304", "x")]


def test_a_hundred_faults_in_a_hundred_thousand_rows(begin):
    night = begin("Add")
    faults = ["x,a", "{}", "{},a,b", ",a", "{}," + "n" * 21, '{},"a"b', "{}.5,a", "99999999999,a", "{}," + "n" * 5000]
    planted = dict(zip(sorted(random.Random(1).sample(range(1, 100_001), 100)), faults * 12, strict=False))
    night.drop("big.csv", text(*(planted.get(n, '{0},"é\n{0}"').format(n) for n in range(1, 100_001))))
    succeeds(night.run({"MaxRejected": "100"}))
    assert night.counts() == (100_000, 99_900, 0, 0, 0, 100)
    assert night.events("Rejected", "RecordNumber") == list(planted)
    assert target(night) == [(n, f"é\n{n}") for n in range(1, 100_001) if n not in planted]
