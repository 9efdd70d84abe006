"""One run: its tasks, files, counts and errors."""

from dataclasses import dataclass
from datetime import datetime

from etlgen.monitor.batch import Members, read_members
from etlgen.monitor.board import Tile, read_tile
from etlgen.monitor.causes import REMEDIES, cause, connection_in
from etlgen.monitor.log import Log, NotFound, Row, server_time
from etlgen.monitor.restart import ADOPTED, Restart, read_restart
from etlgen.monitor.words import LOOKS, SUCCEEDED

_MOST_EVENTS = 200
MAY_BE_CUT = _MOST_EVENTS - 1
"""A list this long may have more. That of the errors has lost the first cause."""
_FILE_REFUSED = 51302

_RUN = "SELECT * FROM {etl}.RunHistory WHERE RunId = ? AND Project = ?"
_TASKS = "SELECT * FROM {etl}.RunAccounting WHERE RunId = ? ORDER BY StartedAt, Position"
_FILES = "SELECT * FROM {etl}.RunOutcome WHERE RunId = ? AND Origin IS NOT NULL ORDER BY OutcomeId"
_COMPONENTS = "SELECT * FROM {etl}.ComponentAccounting WHERE RunId = ? AND Component <> N'' ORDER BY Task, Component"
_ERRORS = f"SELECT TOP ({_MOST_EVENTS}) * FROM {{etl}}.RunError WHERE RunId = ? ORDER BY Position"
_EVENTS = f"""
SELECT TOP ({_MOST_EVENTS}) * FROM {{etl}}.RunEvent
WHERE RunId = ? AND EventType IN ('Info', 'Warning', 'Retry')
ORDER BY EventId
"""
_REFUSALS = f"""
SELECT DISTINCT Task, Origin FROM {{etl}}.RunEvent
WHERE RunId = ? AND EventType = 'Warning' AND ErrorCode = {_FILE_REFUSED}
ORDER BY Task, Origin
"""
_CYCLE = "LoadId = CAST(? AS uniqueidentifier)"
_ATTEMPTS = f"SELECT TOP (50) RunId, Status FROM {{etl}}.RunHistory WHERE {_CYCLE} ORDER BY RunId DESC"
_CYCLE_COUNTS = f"SELECT * FROM {{etl}}.LoadAccounting WHERE {_CYCLE} ORDER BY Position"
_MASTER = f"SELECT TOP (1) RunId, Package FROM {{etl}}.RunHistory WHERE {_CYCLE} AND RunId < ? ORDER BY RunId DESC"


@dataclass(frozen=True)
class RunReport:
    now: datetime
    run: Row
    tile: Tile | None
    """How the package stands now."""
    tasks: list[Row]
    files: list[Row]
    """The counts of each file, or of each source that has an `origin`."""
    components: list[Row]
    """The counts of each source and destination of an adopted package."""
    refused_files: list[str]
    members: Members | None
    cause: Row | None
    other_errors: list[Row]
    events: list[Row]
    attempts: list[Row]
    """The runs of the cycle, if there are several."""
    cycle_counts: list[Row]
    master: Row | None
    restart: Restart | None

    @property
    def lead(self) -> str:
        """The first cause in plain words, or nothing for a run that has none."""
        status = self.run["Status"]
        if self.cause:
            return cause(status, self.cause["Message"])
        return cause(status, None) if LOOKS[status].tone == "bad" else ""

    @property
    def failed_connection(self) -> Row | None:
        """The error that names it, with the name as Connection. A data flow gives it only after the driver's reason."""
        for error in [self.cause, *self.other_errors] if self.cause else []:
            if self.cause and error["Task"] == self.cause["Task"] and (name := connection_in(error["Message"])):
                return error | {"Connection": name}
        return None

    @property
    def hint(self) -> str:
        return next((error["Hint"] for error in (self.cause, self.failed_connection) if error and error["Hint"]), "")

    @property
    def is_adopted(self) -> bool:
        return bool(self.run["Stamp"] == ADOPTED)

    @property
    def remedy(self) -> str:
        if self.is_adopted and self.run["Status"] == "Abandoned":
            return "Find out why the process ended, and what it left half done, before you start it again."
        if self.members and self.members.to_fix and self.run["Status"] == "Failed":
            return "Open each package to fix, and do what its page says. Then start this batch again."
        remedy = (self.cause and self.cause["Remedy"]) or REMEDIES.get(self.run["Status"], "")
        return f"{remedy} See first what a restart needs." if self.restart and self.restart.needs else remedy

    @property
    def loaded_files(self) -> list[str]:
        return list(dict.fromkeys(row["Origin"] for row in self.files if row["IsCommitted"]))

    @property
    def counted_tasks(self) -> list[Row]:
        return [task for task in self.tasks if task["Kind"] in ("Load", "Starter", "DataFlow")]


def read_run(log: Log, run_id: int) -> RunReport:
    found = log.rows("read the run", _RUN, [run_id, log.project])
    if not found:
        raise NotFound(f"The project {log.project} has no run {run_id}. It may have been purged.")
    run = found[0]
    errors = log.rows("read the run's errors", _ERRORS, [run_id])
    has_succeeded = run["Status"] in SUCCEEDED
    has_cause = bool(errors) and not has_succeeded and run["Status"] != "Running"
    cycle = [str(run["LoadId"])]
    attempts = log.rows("read the cycle's runs", _ATTEMPTS, cycle)[::-1] if run["LoadId"] else []
    masters = log.rows("read the batch", _MASTER, [str(run["BatchId"]), run_id]) if run["BatchId"] else []
    refusals = [] if has_succeeded else log.rows("read the refused files", _REFUSALS, [run_id])
    members = read_members(log, run_id)
    return RunReport(
        now=server_time(log),
        run=run,
        tile=read_tile(log, run["PackageId"]),
        tasks=log.rows("read the run's tasks", _TASKS, [run_id]),
        files=log.rows("read the run's files", _FILES, [run_id]),
        components=log.rows("read the components", _COMPONENTS, [run_id]) if run["Stamp"] == ADOPTED else [],
        refused_files=[event["Origin"] for event in refusals],
        members=members if members.by_name else None,
        cause=errors[0] if has_cause else None,
        other_errors=errors[1:] if has_cause else errors,
        events=log.rows("read the run's events", _EVENTS, [run_id]),
        attempts=attempts if len(attempts) > 1 else [],
        cycle_counts=log.rows("read the cycle's counts", _CYCLE_COUNTS, cycle) if len(attempts) > 1 else [],
        master=masters[0] if masters else None,
        restart=None if has_succeeded else read_restart(log, run, refusals),
    )


def shown_counts(rows: list[Row]) -> list[str]:
    """The counts that always balance, and the rarer ones if any row has them."""
    rare = [
        name for name in ("NotLoaded", "Flagged", "Corrected", "Deleted") if any(r.get(f"Rows{name}") for r in rows)
    ]
    return ["Read", "Inserted", "Updated", "Unchanged", "Discarded", "Rejected", *rare]
