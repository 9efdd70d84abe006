"""Files that repeat, extend or follow one another: each loads rightly, or waits for the key that settles it."""

import pytest

from tests.files.nights import ARCHIVE, PROJECT, QUARANTINE, Night, inbox_of
from tests.rehearsal import At

pytestmark = pytest.mark.live

PACKAGES = {  # mode, file, the source's other keys
    "Upsert": ("upsert", "*.csv", ""),
    "UpsertOne": ("upsert", "p.csv", ""),
    "UpsertLoad": ("upsert", "*.csv", "same_content: load"),
    "Append": ("append", "*.csv", ""),
    "AppendOne": ("append", "p.csv", ""),
    "AppendLoad": ("append", "*.csv", "same_content: load"),
    "AppendOneLoad": ("append", "p.csv", "same_content: load"),
    "AppendSkip": ("append", "*.csv", "same_content: skip, same_name: load"),
    "Deletes": ("upsert", "*.csv", ""),
    "DeletesEach": ("upsert", "*.csv", "several_files: versions"),
    "Whole": ("replace", "*.csv", ""),
    "Versions": ("replace", "*.csv", "several_files: versions, same_content: load"),
    "Parts": ("replace", "*.csv", "several_files: parts, parts: 2"),
    "PartsStay": ("replace", "*.csv", "several_files: parts"),
}


def package(name, mode, file, keys):
    folders = "" if name.endswith("Stay") else f"archive: '{ARCHIVE}', quarantine: '{QUARANTINE}', "
    return rf"""
package: {name}
tasks:
  - task: T
    source: {{file: '{inbox_of(name)}\{file}', encoding: utf-8, {folders}{keys}}}
    target: {{connection: Dw, table: dbo.{name}, mode: {mode}, undo: {name == "Append"}}}
    columns: {{Id: int not null, Price: int}}
    {"key: [Id]" * (mode == "upsert")}
    {"deletes: remove" * name.startswith("Deletes")}
    {"limits: {max_deleted: 9}" * name.startswith("Deletes")}
"""


@pytest.fixture(scope="module")
def deployed(module_site):
    return module_site({"project.yaml": PROJECT} | {f"{n}.yaml": package(n, *each) for n, each in PACKAGES.items()})


class Nights(Night):
    def __init__(self, site, package, **options):
        super().__init__(site, package, "T", inbox=inbox_of(package), **options)

    def __call__(self, **files):
        """Deliver files of some rows, and run. Gives the target's prices, or the messages of a failure."""
        self.next_night()
        for name, rows in files.items():
            self.drop(f"{name}.csv", "Id,Price\n" + str(rows).replace(" ", "\n"))
        result = self.run()
        return self.prices() if result.succeeded else result.messages

    def prices(self):
        return [price for (price,) in self.db.rows(f"SELECT Price FROM dbo.{self.package} ORDER BY Id, Price")]

    def forget(self, name):
        self.db.execute("EXEC etl.ForgetFile @Package = ?, @Task = N'T', @FileName = ?", [self.package, name])


@pytest.fixture
def begin(deployed):
    return lambda name: Nights(deployed, name, reset=f"DELETE FROM dbo.{name};")


def test_a_price_that_returns_waits_in_the_inbox(begin):
    night = begin("Upsert")
    messages = night(d1="1,10", d2="1,8", d3="1,10")
    assert "d3.csv has the same content as d1.csv" in messages
    assert "`same_content`" in messages
    assert (night.names(night.inbox), night.names(QUARANTINE), night.names(ARCHIVE)) == (
        ["d3.csv"],
        [],
        ["d1.csv", "d2.csv"],
    )
    assert "`same_content`" in night()
    night.forget("d1.csv")
    assert night() == [10]


def test_a_price_that_returns_under_the_same_name_waits_too(begin):
    night = begin("UpsertOne")
    assert [night(p="1,10"), night(p="1,8"), night(p="1,8")] == [[10], [8], [8]]
    assert "`same_content`" in night(p="1,10")


def test_a_price_returns_once_the_spec_says_so(begin):
    night = begin("UpsertLoad")
    assert night(d1="1,10", d2="1,8", d3="1,10") == [10]
    assert night(d2="1,8") == [10]


def test_the_same_file_and_the_latest_content_are_resends(begin):
    night = begin("Upsert")
    assert night(d1="1,10", d2="1,8", d3="1,8") == night(d1="1,10") == [8]
    assert [message.split()[2] for message in night.events("Warning")] == ["d3.csv", "d1.csv"]


def test_the_same_fee_on_a_second_day(begin):
    night = begin("Append")
    assert night(d1="1,5") == night(d1="1,5") == [5]
    assert "`same_content`" in night(d2="1,5")
    night = begin("AppendLoad")
    assert night(d1="1,5", d2="1,5") == night(d2="1,5") == [5, 5]
    night = begin("AppendOneLoad")
    assert [night(p="1,5"), night(p="1,5")] == [[5], [5, 5]]
    night = begin("AppendSkip")
    assert night(d1="1,5", d2="1,5") == [5]
    assert night(d1="1,6") == [5, 6]


@pytest.mark.parametrize(("name", "second"), [("Append", "p"), ("Append", "retry"), ("AppendOne", "p")])
def test_an_upload_that_is_completed_does_not_double_its_start(begin, name, second):
    night = begin(name)
    assert night(p="1,1 2,2 3,3") == [1, 2, 3]
    assert f"{second}.csv starts with all of p.csv" in night(**{second: "1,1 2,2 3,33 4,4"})
    night.db.execute(f"DELETE FROM dbo.{name}")
    night.forget("p.csv")
    assert night() == [1, 2, 33, 4]


def test_other_content_under_a_name_is_new_only_where_names_are_used_again(begin):
    night = begin("Append")
    night(p="1,1")
    assert "`same_name: load`" in night(p="1,2")
    night = begin("AppendOne")
    assert [night(p="1,1"), night(p="1,2")] == [[1], [1, 2]]


def test_a_file_that_was_undone_is_no_resend(begin):
    night = begin("Append")
    night(p="1,1")
    run = night.db.scalar("SELECT RunId FROM etl.InboundFile")
    night.db.execute("EXEC etl.UndoLoad @Package = N'Append', @Task = N'T', @RunId = ?", [run])
    assert (night.prices(), night(p="1,1")) == ([], [1])


def test_two_snapshots_wait_for_the_spec(begin):
    night = begin("Whole")
    assert "Set `several_files`" in night(mon="1,1", tue="1,2")
    assert (night.prices(), night.names(night.inbox)) == ([], ["mon.csv", "tue.csv"])
    (night.site.folder(night.inbox) / "mon.csv").unlink()
    assert [night(), night(wed="1,2"), night(thu="1,3"), night(tue="1,2")] == [[2], [2], [3], [3]]
    assert "fri.csv has the same content as tue.csv" in night(fri="1,2")
    night.forget("tue.csv")
    assert night() == [2]


@pytest.mark.parametrize("crash", [None, "Choose files", "Mark staged", "Apply"])
def test_only_the_last_version_is_loaded(begin, crash):
    night = begin("Versions")
    for name, row in {"d9": "x,1", "d10": "1,2"}.items():
        night.drop(f"{name}.csv", f"Id,Price\n{row}")
    if crash:
        night.run(kill=At(crash, "after"))
    assert (night.run().succeeded, night.prices()) == (True, [2])
    assert night.events("Warning").count("The file d9.csv is not loaded, since d10.csv is a later version.") == 1
    assert night.names(ARCHIVE) == ["d10.csv", "d9.csv"]
    assert [night(d11="1,3"), night(d12="1,2")] == [[3], [2]]


def test_the_last_version_by_name_must_be_the_latest_unless_the_order_is_said(begin):
    night = begin("Versions")
    assert "wed.csv is the last by name, but thu.csv was written later" in night(wed="1,1", thu="1,2")
    assert (night.prices(), night.names(ARCHIVE)) == ([], [])


def test_files_do_not_delete_one_anothers_rows_until_the_spec_says(begin):
    assert "Set `several_files`" in begin("Deletes")(a="1,1", b="2,2")
    assert begin("DeletesEach")(a="1,1", b="2,2") == [2]


def test_parts_load_only_in_their_number(begin):
    night = begin("Parts")
    assert "`parts` is 2, but the folder has 1" in night(a="1,1")
    assert night(b="2,2") == [1, 2]
    assert "`same_content`" in night(a="1,1", b="1,1")
    assert night(b="2,3") == [1, 3]
    assert "the folder has 4" in night(a="1,4", b="2,4", c="1,5", d="2,5")


def test_a_part_that_stayed_is_not_left_out(begin):
    night = begin("PartsStay")
    night(a="1,1", b="2,2")
    assert "a.csv is still that of run" in night(b="2,3")
    night.forget("a.csv")
    assert night() == [1, 3]
    assert night(c="1,4", d="2,5") == [4, 5]


def test_a_file_that_is_there_but_loaded_is_named(begin):
    night = begin("PartsStay")
    night(a="1,1")
    messages = night()
    assert "a.csv is there, but run" in messages
    assert "call ForgetFile" in messages
    (night.site.folder(night.inbox) / "a.csv").unlink()
    assert "a.csv" not in night()


RELEASED = """
ALTER TABLE etl.InboundFile DROP COLUMN ContentLength;
ALTER TABLE etl.InboundFile DROP COLUMN Sheet;
ALTER TABLE etl.InboundFile DROP COLUMN SeenRunId;
ALTER TABLE etl.InboundFile DROP CONSTRAINT CK_InboundFile_State;
ALTER TABLE etl.InboundFile ADD CONSTRAINT CK_InboundFile_State CHECK (
    FileState IN ('Waiting', 'Unlisted', 'Staged', 'Loaded', 'Resend', 'Refused', 'Forgotten')
);
"""


def test_a_register_of_version_1_keeps_its_files_and_a_doubled_table_recovers(site):
    specs = {"project.yaml": PROJECT, "p.yaml": package("P", "replace", "*.csv", "several_files: parts")}
    night = Nights(site(specs), "P")
    assert night(mon="1,1", tue="1,2") == [1, 2]
    night.db.execute(RELEASED)
    before = night.db.rows("SELECT * FROM etl.InboundFile ORDER BY FileId")
    night.site.rebuild({"p.yaml": package("P", "replace", "*.csv", "several_files: versions")})
    assert night.db.rows("SELECT * FROM etl.InboundFile ORDER BY FileId") == [
        (*row, None, None, None) for row in before
    ]
    assert night(wed="1,2") == [2]
