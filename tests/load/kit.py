"""Runs one load's SQL with no package around it: the test plays the data flow, and reads the outbox."""

import itertools
import json
import textwrap
import uuid
from dataclasses import dataclass

from pytds import Binary

from etlgen.plan.context import TaskContext
from etlgen.plan.framework import framework_sql
from etlgen.plan.load import plan_load
from etlgen.plan.model import PackagePlan
from etlgen.quoting import sql_name
from etlgen.render.jinja import render_sql, render_statements
from etlgen.spec import load_specs
from tests.engine import SqlError, is_babelfish
from tests.sessions import with_stand_ins

PROJECT = """
project: Loads
connections:
  Log: {server: localhost, database: EtlLog}
  Dw: {server: localhost, database: Warehouse}
  Other: {connection_string: Provider=OraOLEDB.Oracle;Data Source=other}
logging: {connection: Log}
defaults:
  source: {connection: Dw}
  target: {connection: Dw}
"""
FILE = r"source: {file: 'D:\In\*.csv', encoding: utf-8}"

_run_ids = itertools.count(1)
_packages = itertools.count(1)


def plan(folder, task, package="Load"):
    """The context and the Load of a task, which is given as the YAML of its keys."""
    folder.mkdir(exist_ok=True)
    body = textwrap.indent(textwrap.dedent(task).replace("FILE", FILE), "    ")
    (folder / "project.yaml").write_text(PROJECT, encoding="utf-8")
    (folder / "load.yaml").write_text(f"package: {package}\ntasks:\n  - task: Rows\n{body}", encoding="utf-8")
    specs = load_specs(folder)
    spec = specs.packages[0], specs.packages[0].tasks[0]
    ctx = TaskContext(specs.project, PackagePlan(name=package, project="Loads", stamp="0"), "Rows", "0", spec=spec)
    return ctx, plan_load(ctx, spec[1])


def deploy_framework(database):
    database.run_script(render_sql(framework_sql("etl")))


def insert(database, table, columns, rows):
    rows = list(rows)
    size = max(1, min(500, 2000 // len(columns)))
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        markers = ", ".join(f"({', '.join('NULL' if value is None else '?' for value in row)})" for row in batch)
        values = [Binary(v) if isinstance(v, bytes) else v for row in batch for v in row if v is not None]
        database.execute(f"INSERT INTO {table} ({', '.join(map(sql_name, columns))}) VALUES {markers}", values)


@dataclass
class Broken:
    """A file's record that has the wrong number of fields."""

    fields: tuple
    fault: str = "The record has too few fields."
    raw: str = "raw"


@dataclass
class Outcome:
    run: int
    error: str | None
    events: list
    reject_keys: frozenset = frozenset()

    def of(self, kind):
        return [event for event in self.events if event["EventType"] == kind]

    @property
    def counts(self):
        """The counts that are not 0."""
        assert self.of("Outcome"), self.error
        (event,) = self.of("Outcome")
        return {name: count for name, count in json.loads(event["RowData"]).items() if count and name != "committed"}

    @property
    def resolved(self):
        """The `reject_keys` of earlier runs that this one closed."""
        return {event["RowKey"].lower() for event in self.of("Resolved")}

    @property
    def rejects(self):
        """The failed rules of each rejected row, by its key."""
        assert self.of("Outcome"), self.error
        return {event["RowKey"]: event["FailedRules"] for event in self.of("Rejected")}


class Job:
    """A deployed load. In its YAML and in all SQL given to it, `$` is a suffix that makes a table's name its own."""

    def __init__(self, database, folder, task, setup=""):
        self.database, self.folder = database, folder
        self.package = f"P{next(_packages)}"
        database.run_script(self.own(setup))
        self.deploy(task)

    def own(self, text):
        return text.replace("$", self.package)

    def deploy(self, task):
        self.task = task
        self.ctx, self.load = plan(self.folder, self.own(task), self.package)
        self.database.execute(  # in place of the list of tasks that ends a project's framework.sql
            f"IF NOT EXISTS (SELECT 1 FROM etl.TaskState WHERE TaskKey = '{self.ctx.key}') "
            "INSERT INTO etl.TaskState (TaskKey, Project, Package, Task, Stamp) "
            f"VALUES ('{self.ctx.key}', N'Loads', N'{self.package}', N'Rows', '')"
        )
        self.database.run_script(render_sql(self.ctx.plan.sql + self.ctx.plan.targets))
        self.limits = {each.name.removeprefix("Rows_"): each.value for each in self.ctx.plan.parameters}

    def execute(self, sql, params=()):
        return self.database.execute(self.own(sql), params)

    def rows(self, sql="SELECT * FROM dw.T$ ORDER BY 1"):
        return self.database.rows(self.own(sql))

    def state(self, column):
        return self.database.scalar(f"SELECT {column} FROM etl.TaskState WHERE TaskKey = '{self.ctx.key}'")

    def run(self, records=None, **limits):
        """Load the records of a file, or without any read the task's sources."""
        self.stage(records)
        return self.apply(**limits)

    def stage(self, records=None):
        self.begin()
        count, high = 0, ""
        if records is not None:
            names = ["etl_RunId", "etl_SourceId", "etl_Record", "etl_Fault", "etl_Raw"]
            rows = [
                (self.run_id, 1, number, *((r.fault, r.raw, *r.fields) if isinstance(r, Broken) else (None, None, *r)))
                for number, r in enumerate(records, 1)
            ]
            insert(self.database, self.load.stage, names + [each.name for each in self.load.stage_columns], rows)
            count = len(rows)
        for number, read in enumerate(self.load.reads, 1):
            bounds = {}
            if read.high_sql:
                high = self.database.scalar(read.high_sql)
                low = f"DECLARE @Watermark nvarchar(40) = NULLIF(?, N''); SELECT {self.load.low_sql};"
                bounds = {
                    "low": self.database.scalar(low, [self.state("Watermark") or ""]),
                    "high": high,
                    "held": self.held,
                }
            sql = with_stand_ins(read.sql) if is_babelfish() else read.sql
            rows = self.database.rows(sql, [bounds[marker] for marker in read.markers])
            names = ["etl_RunId", "etl_SourceId", *(each.name for each in read.columns)]
            insert(self.database, self.load.stage, names, [(self.run_id, number, *row) for row in rows])
            count += len(rows)
        self.mark_staged(count, high)

    def begin(self):
        self.run_id = next(_run_ids)
        self.held = self.database.scalar(
            f"DECLARE @Held nvarchar(4000), @Phase varchar(10), @RunId int = {self.run_id}, "
            f"@TaskKey uniqueidentifier = '{self.ctx.key}'; "
            f"EXEC etl.ClaimTask '{self.ctx.key}', '0', {self.run_id}, N'{uuid.uuid4()}', @Phase OUTPUT; "
            f"EXEC etl.StartReading '{self.ctx.key}', {self.run_id}; {render_statements(self.load.before_read)} "
            "SELECT @Held;"
        )

    def mark_staged(self, count, high=""):
        self.database.execute(f"EXEC etl.MarkStaged '{self.ctx.key}', {self.run_id}, {count}, N'{high}'")

    def apply(self, **limits):
        limits, error = self.limits | limits, None
        try:
            arguments = [self.run_id, *(limits[name] for name in self.load.arguments)]
            reply = self.database.execute(f"EXEC {self.load.apply} {', '.join('?' * len(arguments))}", arguments)
            assert not reply.rowsets
        except SqlError as failure:
            error = failure.text
        assert self.database.scalar("SELECT @@TRANCOUNT") == 0
        keys = self.database.rows("SELECT EventKey FROM etl.Outbox WHERE EventType = 'Rejected'")
        return Outcome(self.run_id, error, self.take_events(), {str(key) for (key,) in keys})

    def take_events(self):
        events = self.database.query(
            "SELECT EventType, Origin, RecordNumber, RowKey, ColumnName, ColumnValue, RuleName, FailedRules, "
            "ErrorCode, Message, RowData FROM etl.Outbox ORDER BY OutboxId"
        )
        self.database.execute("DELETE FROM etl.Outbox")
        return events

    def undo(self, run):
        self.database.execute(f"EXEC etl.UndoLoad @Package = N'{self.package}', @Task = N'Rows', @RunId = {run}")
