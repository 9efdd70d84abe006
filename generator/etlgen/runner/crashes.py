"""Stops a package at each of its steps, runs it again, and compares all that it leaves with an undisturbed run."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from etlgen.executor.errors import NeverReached
from etlgen.executor.faults import At
from etlgen.executor.readings import READINGS, Readings
from etlgen.executor.run import Result
from etlgen.executor.session import Rowset
from etlgen.executor.values import Row
from etlgen.quoting import sql_name
from etlgen.runner.snapshot import Deployed, Snapshot
from etlgen.spec.cases import COUNTS

_COUNTS = ", ".join(f"Rows{count.title()}" for count in COUNTS)
_LOG_QUERIES = {
    "accounting": f"SELECT Package, Task, {_COUNTS} FROM {{etl}}.LoadAccounting",
    "row events": (
        "SELECT Package, Task, EventType, Origin, RecordNumber, RowKey, ColumnName, ColumnValue, FailedRules, Message, "
        "RowData FROM {etl}.RowEvent"
    ),
    "last runs": (
        "SELECT Package, Status FROM {etl}.RunHistory "
        "WHERE RunId IN (SELECT MAX(RunId) FROM {etl}.PackageLog GROUP BY PackageId)"
    ),
    "open runs": "SELECT RunId FROM {etl}.RunHistory WHERE Status = 'Running'",
}
# The columns of etlgen's own tables that must agree. Those of the staging tables are compared by their number.
_OWN_COLUMNS: dict[str, list[str]] = {
    "taskstate": ["TaskKey", "Phase", "Watermark"],
    "inboundfile": ["FileName", "FileState", "ContentHash", "Records"],
    "delivery": ["DeliveryState", "Records", "SequenceNumber"],
    "sentkey": ["KeyHash"],
    **{table: [] for table in ("outbox", "eventinbox", "flowreject", "deliveryline", "undolog")},
}
_ANY_CLOCK = timedelta(hours=27)
"""How far the server's time can be from ours."""


class Blow(Protocol):
    def strike(self, run: Callable[..., Result]) -> Result:
        """Make the run that goes wrong."""


@dataclass(frozen=True)
class Crash:
    kind: str  # fail or kill
    at: At
    earlier: At | None = None  # a failure that leads to the step

    def strike(self, run: Callable[..., Result]) -> Result:
        failures = [self.earlier] if self.earlier else []
        return run(fail=[*failures, self.at]) if self.kind == "fail" else run(fail=failures, kill=self.at)

    def __str__(self) -> str:
        return f"{self.kind} {self.at.when} {self.at.step} #{self.at.skip + 1}" + (
            f" after {self.earlier.step} failed" if self.earlier else ""
        )


def crashes_in(
    result: Result, *, start: int = 0, earlier: At | None = None, kill_after: bool = False
) -> Iterator[Crash]:
    """Each way to stop a run that went like this one, from the step at position `start`.

    A kill after a step leaves what a kill before the next one does, unless a checkpoint or a commit comes between.
    """
    for position, step in list(enumerate(result.steps))[start:]:
        moments = [("fail", "before"), ("fail", "after"), ("kill", "before")]
        if kill_after or position == len(result.steps) - 1:
            moments.append(("kill", "after"))
        if step in result.data_flows:
            moments += [("fail", "midway"), ("kill", "midway")]
        has_failed = any(error.source == step for error in result.errors)
        for kind, when in moments:
            if when == "before" or not has_failed:
                yield Crash(kind, At(step, when, skip=result.steps[:position].count(step)), earlier)


@dataclass
class CrashTest:
    site: Deployed
    package: str
    parameters: dict[str, Any] = field(default_factory=dict)
    volatile_columns: tuple[str, ...] = ()
    """Those of the targets that hold a run's number or time."""
    collected: str = ""
    """A folder that its reader empties between the two runs."""
    is_ignored: Callable[[Path], bool] = lambda _: False
    """Which files, such as those of errors, are no part of the result."""
    is_numbered: Callable[[Path], bool] = lambda _: False
    """Which files have the run's number in their name and on each line, as reject files do."""

    never_reached: list[Blow] | None = None
    """If given, it collects crashes whose step did not come again, as in a parallel batch. Otherwise they raise."""

    def __post_init__(self) -> None:
        self.snapshot = Snapshot(self.site)
        self._last_run = self._ask_log("SELECT COALESCE(MAX(RunId), 0) FROM {etl}.PackageLog")[0].rows[0][0]
        self.undisturbed = self.run()
        self._first_tables = self.snapshot.read()
        self.expected = self._outcome_and_restore({})

    def learn_volatile_columns(self) -> None:
        """Leave out the columns that hold the present time, or that differ between two undisturbed runs."""
        self.run()
        found, now = set(self.volatile_columns), datetime.now()
        for table, second in self.snapshot.read().items():
            for position, name in enumerate([] if self.snapshot.is_own(table) else second.names):
                values, others = (
                    Counter(row[position] for row in each.rows) for each in (self._first_tables[table], second)
                )
                times = (value.replace(tzinfo=None) for value in values if isinstance(value, datetime))
                if values != others or any(abs(time - now) < _ANY_CLOCK for time in times):
                    found.add(name)
        self.volatile_columns = tuple(found)
        self.expected = self._outcome_and_restore({})

    def run(self, **options: Any) -> Result:
        return self.site.run(self.package, self.parameters, **options)

    def faults(self, crashes: Iterable[Blow]) -> dict[str, list[str]]:
        """What went wrong, for each of the crashes at which something did. The readings take turns."""
        found = {}
        for crash, (name, readings) in zip(crashes, itertools.cycle(READINGS.items())):
            try:
                if problems := self.problems(crash, readings):
                    found[f"{crash} ({name})"] = problems
            except NeverReached:
                if self.never_reached is None:
                    raise
                self.never_reached.append(crash)
                self.snapshot.restore()
        return found

    def problems(self, crash: Blow, readings: Readings) -> list[str]:
        first = crash.strike(partial(self.run, readings=readings))
        taken = self._collect()
        # A run that the log knows to have succeeded is over, however it died. Another start would be the next cycle.
        is_over = self._status().startswith("Succeeded")
        last = first if is_over else self.run(readings=readings)
        problems = []
        if first.succeeded and not is_over:
            problems.append("the caller was told of a success that the log does not know")
        if not is_over and last.succeeded != self.undisturbed.succeeded:
            problems.append(f"the second run ended as {last}")
        outcome = self._outcome_and_restore(taken)
        for name in self.expected.keys() | outcome.keys():
            expected, actual = self.expected.get(name, Counter()), outcome.get(name, Counter())
            if expected != actual:
                problems.append(
                    f"{name}: lacks {list((expected - actual).elements())}, has {list((actual - expected).elements())}"
                )
        return problems

    def _ask_log(self, sql: str, *values: Any) -> list[Rowset]:
        with closing(self.site.log.open_session()) as session:
            return session.execute(sql.replace("{etl}", sql_name(self.site.schema)), *values).rowsets

    def _status(self) -> str:
        since = f"Package = ? AND RunId > {self._last_run}"
        sql = f"SELECT TOP (1) Status FROM {{etl}}.RunHistory WHERE {since} ORDER BY RunId DESC"
        return next((str(status) for (status,) in self._ask_log(sql, self.package)[0].rows), "")

    def _collect(self) -> dict[Path, bytes]:
        taken = {}
        for path in self.site.disk.path(self.collected).glob("*.csv") if self.collected else []:
            taken[path] = path.read_bytes()
            path.unlink()
        return taken

    def _outcome_and_restore(self, taken: Mapping[Path, bytes]) -> dict[str, Counter[Row]]:
        tables = self.snapshot.read()
        rowsets = self._ask_log(";".join(_LOG_QUERIES.values()))
        outcome = {name: rowset.rows for name, rowset in zip(_LOG_QUERIES, rowsets, strict=True)}
        for table, rowset in tables.items():
            name = table.name.lower()
            if not self.snapshot.is_own(table) and name != "sysssislog":
                columns = [column for column in rowset.names if column not in self.volatile_columns]
            elif name in _OWN_COLUMNS or name.startswith("stage_"):
                columns = _OWN_COLUMNS.get(name, [])
            else:
                continue
            rows = [tuple(row[column] for column in columns) for row in rowset.dicts()]
            outcome[f"{table.schema}.{table.name} in {table.connection}"] = rows
        files = (path for path in self.site.disk.root.rglob("*") if path.is_file() and not self.is_ignored(path))
        left = [(path, path.read_bytes()) for path in files]
        outcome["files"] = [self._without_run(path, content) for path, content in [*taken.items(), *left]]
        self.snapshot.restore(tables)
        return {name: Counter(rows) for name, rows in outcome.items()}

    def _without_run(self, path: Path, content: bytes) -> Row:
        name = path.relative_to(self.site.disk.root).as_posix()
        if self.is_numbered(path):
            return re.sub(r"\d+", "N", name), re.sub(rb'(?m)^"?\d+', b"N", content)
        return name, content
