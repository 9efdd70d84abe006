"""The board as a table for people, or as JSON for monitoring tools."""

import json
from datetime import datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text

from etlgen.error_text import plain_error
from etlgen.monitor.board import Board, Tile
from etlgen.monitor.words import shorten
from etlgen.report import printable

_STYLES = {"bad": "bold red", "busy": "cyan", "warn": "yellow", "good": "green", "quiet": "dim"}


def print_board(board: Board) -> None:
    table = Table("", "State", "Package", "When", "Detail", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for tile in board.tiles:
        style = _STYLES[tile.look.tone]
        cells = [
            Text(" ".join(printable(text).split()))
            for text in (tile.row["Package"], tile.when, shorten(tile.detail, 300))
        ]
        table.add_row(Text("!" if tile.is_red else "", style), Text(tile.look.label, style), *cells)
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000  # One line for each package, for grep and log files.
    console.print(table)
    console.print(Text(f"\n{board.headline}."))


def board_json(board: Board) -> str:
    return json.dumps([_record(tile) for tile in board.tiles], indent=2, default=_utc)


def _record(tile: Tile) -> dict[str, object]:
    row = tile.row
    return {
        "package": row["Package"],
        "state": row["State"],
        "red": tile.is_red,
        "detail": tile.detail,
        "owner": row["Owner"],
        "is_batch": bool(row["IsBatch"]),
        "run_id": row["RunId"],
        "blocked_in_run_id": row["BlockedInRunId"],
        "waits_for": tile.waits_for,
        "run_status": row["RunStatus"],
        "started_at": row["StartedAt"],
        "ended_at": row["EndedAt"],
        "due_at": row["DueAt"],
        "last_success_at": row["LastSuccessAt"],
        "usual_seconds": row["UsualSeconds"],
        "rows_read": row["RowsRead"],
        "rows_rejected": row["RowsRejected"],
        "first_cause": plain_error(row["FirstCause"]) or None,
    }


def _utc(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds") + "Z"
