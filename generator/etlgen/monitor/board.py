"""The board: one tile for each package, worst first."""

import uuid
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from etlgen.diagnostics import EtlgenError
from etlgen.monitor.batch import read_members
from etlgen.monitor.causes import REMEDIES, cause
from etlgen.monitor.error_files import ErrorFile
from etlgen.monitor.log import Log, Row, server_time
from etlgen.monitor.words import ALIVE, LOOKS, Look, ago, duration, listed, local
from etlgen.report import counted

_STATUS = """
SELECT PackageId, Package, Owner, IsBatch, State, Severity, IsRed, RunId, RunStatus, StartedAt, EndedAt, UsualSeconds,
    LastSuccessAt, DueAt, BlockedInRunId, BlockedInBatch, RunningTask, RowsRead, RowsRejected, FirstCause
FROM {etl}.CurrentStatus
WHERE Project = ?
"""
_WITHOUT_A_RUN = ("Late", "NeverStarted", "NotLogged", "NotRunYet")


@dataclass(frozen=True)
class Tile:
    row: Row
    """The package's row in the view CurrentStatus."""
    when: str
    detail: str
    waits_for: list[str]
    """For a blocked package, the ones that must succeed first."""
    error_file: str = ""
    """Of a run that could not reach the log."""

    @property
    def look(self) -> Look:
        return LOOKS[self.row["State"]]

    @property
    def is_red(self) -> bool:
        return bool(self.row["IsRed"])

    @property
    def remedy(self) -> str:
        is_running_late = self.row["State"] == "Late" and self.row["RunStatus"] in ALIVE
        return REMEDIES.get("RunningLong" if is_running_late else self.row["State"], "")

    @property
    def run_id(self) -> int | None:
        """The run that explains the tile, if any does."""
        state = self.row["State"]
        return None if state in _WITHOUT_A_RUN else self.row["BlockedInRunId" if state == "Blocked" else "RunId"]


@dataclass(frozen=True)
class Board:
    now: datetime
    tiles: list[Tile]

    @property
    def red(self) -> list[Tile]:
        return [tile for tile in self.tiles if tile.is_red]

    @property
    def headline(self) -> str:
        if not self.red:
            return "Nothing needs attention"
        return f"{len(self.red):,} of {counted(len(self.tiles), 'package')} need{'s' * (len(self.red) == 1)} attention"

    def sections(self, search: str) -> dict[str, list[Tile]]:
        """The tiles whose name, owner or state holds each word of the search."""
        sections: dict[str, list[Tile]] = {"attention": [], "blocked": [], "running": [], "rest": []}
        for tile in self.tiles:
            row = tile.row
            text = f"{row['Package']} {row['Owner'] or ''} {row['State']} {tile.look.label}".casefold()
            if all(word in text for word in search.casefold().split()):
                red = "blocked" if row["State"] == "Blocked" else "attention"
                sections[red if tile.is_red else "running" if row["RunStatus"] in ALIVE else "rest"].append(tile)
        return {name: tiles for name, tiles in sections.items() if tiles}


class NoPackages(EtlgenError):
    """The log answers, but knows nothing of the project. A wrong log looks the same, so it is no healthy state."""


def read_board(log: Log) -> Board:
    board = _read(log, _STATUS, [log.project])
    if not board.tiles:
        raise NoPackages(
            f"The log holds no package of the project {log.project}. An adopted package shows once it has run, "
            "and one that is built from a spec after `etlgen deploy`."
        )
    return board


def read_tile(log: Log, package_id: int) -> Tile | None:
    """None for a retired package."""
    return next(iter(_read(log, f"{_STATUS} AND PackageId = ?", [log.project, package_id]).tiles), None)


def _read(log: Log, sql: str, parameters: list[object]) -> Board:
    rows = log.rows("read the board", sql, parameters)
    if any(row["State"] in ("Abandoned", "Blocked") for row in rows):
        # A run that ends between the reading of its row and the test of its lock looks dead, but only once.
        rows = log.rows("read the board", sql, parameters)
    now, files = server_time(log), _unlogged(log, rows)
    batches = {run_id: read_members(log, run_id) for run_id in {row["BlockedInRunId"] for row in rows} - {None}}
    tiles = []
    for row in rows:
        member = batches[row["BlockedInRunId"]].by_name.get(row["Package"]) if row["BlockedInRunId"] else None
        waits_for = member.held_by if member else []
        tile = Tile(row, _when(row, now), _detail(row, waits_for, now, log.zone), waits_for)
        tiles.append(_failed_unlogged(tile, files[row["Package"]], now) if row["Package"] in files else tile)
    tiles.sort(key=lambda tile: (tile.row["Severity"], tile.row["IsBatch"], tile.row["Package"].casefold()))
    return Board(now, tiles)


def _unlogged(log: Log, rows: list[Row]) -> dict[str, ErrorFile]:
    """The error files of executions that came after their package's latest run, and that the log does not know."""
    ended = {
        row["Package"]: row["EndedAt"] or row["StartedAt"] or datetime.min
        for row in rows
        if row["RunStatus"] not in ALIVE
    }
    if not (files := log.error_folder.written_since(ended)):
        return {}
    executions = ", ".join(f"'{file.execution}'" for file in files.values())
    sql = f"SELECT ExecutionId FROM {{etl}}.RunHistory WHERE ExecutionId IN ({executions})"
    known = {uuid.UUID(str(row["ExecutionId"])) for row in log.rows("look for the runs of error files", sql)}
    return {package: file for package, file in files.items() if file.execution not in known}


def _failed_unlogged(tile: Tile, file: ErrorFile, now: datetime) -> Tile:
    row = tile.row | {"State": "NotLogged", "Severity": 1, "IsRed": 1, "FirstCause": file.message}
    detail = cause("NotLogged", file.message)
    return replace(tile, row=row, when=ago(file.written_at, now), detail=detail, waits_for=[], error_file=file.path)


def _when(row: Row, now: datetime) -> str:
    if row["State"] in ("Late", "NeverStarted"):
        return f"due {ago(row['DueAt'], now)}"
    if row["RunId"] is None or row["BlockedInRunId"]:
        return ""
    if row["EndedAt"] is None:
        return f"started {ago(row['StartedAt'], now)}"
    return f"{ago(row['EndedAt'], now)}, took {duration((row['EndedAt'] - row['StartedAt']).total_seconds())}"


def _detail(row: Row, waits_for: list[str], now: datetime, zone: tzinfo) -> str:
    state = row["State"]
    if state in ("Failed", "NotLogged", "Stopped", "Stopping", "Abandoned"):
        return cause(state, row["FirstCause"])
    if state == "Blocked" and waits_for:
        return f"Waits for {listed(waits_for)}, which did not succeed in {row['BlockedInBatch']}."
    sentences = []
    if state == "Blocked":
        sentences.append(f"{row['BlockedInBatch']} ended before its turn came.")
    elif row["IsRed"]:
        sentences.append(f"It had to succeed by {local(row['DueAt'], zone):%H:%M %Z on %a %d %b}.")
    if row["RunStatus"] in ALIVE:
        sentences += [
            "It is still running." if row["IsRed"] else "",
            f"In the task {row['RunningTask']}." if row["RunningTask"] else "",
            f"Usually takes {duration(row['UsualSeconds'])}." if row["UsualSeconds"] else "",
        ]
    elif row["IsRed"]:
        success = row["LastSuccessAt"]
        sentences.append(f"Last succeeded {ago(success, now)}." if success else "It has never succeeded.")
    elif row["RowsRead"] is not None:
        rejected = f", {row['RowsRejected']:,} rejected" if row["RowsRejected"] else ""
        sentences.append(f"{counted(row['RowsRead'], 'row')} read{rejected}.")
    return " ".join(filter(None, sentences))
