"""Lets many tests share one deployed project, each with empty registers, folders and history."""

import itertools
import os
import shutil

from tests.rehearsal import At

PROJECT = r"""
project: Files
connections:
  Log: {server: localhost, database: EtlLog}
  Dw: {server: localhost, database: Warehouse}
logging: {connection: Log, error_folder: 'D:\Errors'}
"""
INBOX, ARCHIVE, QUARANTINE, WORK = (rf"D:\Etl\{name}" for name in ("Inbox", "Archive", "Quarantine", "Work"))
COUNTS = ("Read", "Inserted", "Updated", "Unchanged", "Discarded", "Rejected")
_REGISTERS = ("InboundFile", "Delivery", "DeliveryLine", "SentKey", "Outbox")
_long_ago = itertools.count(1_600_000_000)


def inbox_of(package):
    """A build refuses packages that archive each other's files, so those of one project each have a folder."""
    return rf"{INBOX}\{package}"


class Night:
    def __init__(self, site, package, task, connection="Dw", reset="", inbox=INBOX):
        self.site, self.package, self.task, self.db, self.log = site, package, task, site.db[connection], site.log
        self._reset, self.inbox = reset, inbox
        self.start_over()

    def start_over(self):
        self.db.execute("".join(f"IF OBJECT_ID('etl.{each}') > 0 DELETE FROM etl.{each};" for each in _REGISTERS))
        self.db.execute("UPDATE etl.TaskState SET Phase = 'Idle';" + self._reset)
        self.log.execute("UPDATE etl.Task SET ProgressKind = NULL")  # or the empty registers would be a restore
        self.log.execute("UPDATE etl.TaskLog SET PendingIn = NULL WHERE PendingIn IS NOT NULL")
        for folder in self.site.disk.root.iterdir():
            shutil.rmtree(folder)
        self.site.folder(self.inbox)
        self.before = self.log.scalar("SELECT COALESCE(MAX(RunId), 0) FROM etl.PackageLog")
        self.next_night()

    def next_night(self):
        """The next run neither resumes nor follows an unfinished one."""
        self.log.execute(
            "UPDATE etl.PackageLog SET LoadStartedAt = '2020-01-01', StartedAt = '2020-01-01', "
            "EndedAt = CASE WHEN EndedAt IS NOT NULL THEN CAST('2020-01-01' AS datetime2) END"
        )

    def run(self, parameters=None, *, fresh=False, **options):
        """`parameters` are the task's own, without its name."""
        given = {f"{self.task}_{name}": value for name, value in ({"WorkFolder": WORK} | (parameters or {})).items()}
        return self.site.run(self.package, given | {"Fresh": fresh}, **options)

    def drop(self, name, content, folder=None):
        """Put down a file that has long been quiet."""
        path = self.site.folder(folder or self.inbox) / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (next(_long_ago),) * 2)
        return path

    def files(self, folder):
        return {path.name: path.read_bytes() for path in self.site.folder(folder).iterdir()}

    def names(self, folder):
        return sorted(self.files(folder))

    def counts(self, names=COUNTS):
        """What all runs of this test committed."""
        sums = ", ".join(f"COALESCE(SUM(Rows{name}), 0)" for name in names)
        return self.log.rows(f"SELECT {sums} FROM etl.TaskOutcome WHERE IsCommitted = 1 AND RunId > ?", [self.before])[
            0
        ]

    def events(self, kind, columns="Message"):
        sql = f"SELECT {columns} FROM etl.EventLog WHERE EventType = ? AND RunId > ? ORDER BY RecordNumber, EventId"
        rows = self.log.rows(sql, [kind, self.before])
        return rows if "," in columns else [row[0] for row in rows]

    def status(self):
        return self.log.scalar("SELECT TOP (1) Status FROM etl.PackageLog ORDER BY RunId DESC")


def moments(result, inside):
    """Each point in the steps under `inside` at which a run that went like this one can be cut off."""
    failed = {error.source for error in result.errors}
    for position, step in enumerate(result.steps):
        if inside in step:
            skip = result.steps[:position].count(step)
            if step not in failed:
                yield At(step, "after", skip=skip)
            if result.steps[position - 1] in failed or inside not in result.steps[position - 1]:
                yield At(step, "before", skip=skip)
            if step in result.data_flows:
                yield At(step, "midway", skip=skip)


def all_text(database):
    """Everything that a database's own tables hold."""
    tables = database.rows(
        "SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'etl' AND TABLE_TYPE = 'BASE TABLE'"
    )
    assert tables
    return repr([database.rows(f"SELECT * FROM etl.[{name}]") for (name,) in tables])
