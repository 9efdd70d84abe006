"""The shared objects of a work database, in components. A database gets only those that its tasks use."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from etlgen.plan.model import SqlPart
from etlgen.plan.roles import loader_sql
from etlgen.plan.shared_tables import SharedTable, tables_in, task_rows
from etlgen.quoting import sql_name

FRAMEWORK_VERSION = 2
DROPPED_PROCEDURES = [
    "ApplyLoad",
    "CommitLoad",
    "DropRejectedRows",
    "DropSettledRows",
    "FindRefusedRows",
    "ReadRejectLimit",
    "RecordOutcome",
    "RetryRefusedRows",
    "RunLoadStep",
    "SetRefusedRowsAside",
    "SplitUnfitValues",
    "TestLoadLimits",
    "WriteRows",
]
"""Version 1's procedures that an upgrade drops."""

Component = Literal[
    "tasks",
    "loads",
    "unfit values",
    "flow rejects",
    "targets",
    "refusals",
    "secrets",
    "binary",
    "lookups",
    "watermarks",
    "seen rows",
    "undo",
    "values",
    "load values",
    "restores",
    "inbound",
    "appended files",
    "replacing files",
    "exports",
    "outbound",
    "reject files",
]


class _Contents(NamedTuple):
    """Each is a list with spaces between. The last three name what packages or dynamic SQL need a right on."""

    templates: str
    calls: str = ""
    reads: str = ""
    fills: str = ""


# In the order of the script.
COMPONENTS: dict[Component, _Contents] = {
    "tasks": _Contents(
        "framework/version framework/tables framework/ownership framework/errors framework/removal",
        calls="ConfirmCommitted",
        reads="PendingEvent",
    ),
    "loads": _Contents(
        "framework/compatibility framework/markers framework/begin_load framework/operators "
        "load/framework/apply load/framework/limits load/framework/report",
        calls="MarkStaged ClearOutbox",
    ),
    "unfit values": _Contents("load/framework/unfit"),
    "flow rejects": _Contents("load/framework/flow_rejects", fills="FlowReject"),
    "targets": _Contents("load/framework/target"),
    "refusals": _Contents("load/framework/constraints load/framework/refusals"),
    "secrets": _Contents("load/framework/secrets"),
    "binary": _Contents("load/framework/binary"),
    "lookups": _Contents("load/framework/lookups", calls="MarkLookupRead"),
    "watermarks": _Contents("load/framework/watermark"),
    "seen rows": _Contents("load/framework/seen"),
    "undo": _Contents("load/framework/undo", fills="ReplacedRow"),
    "values": _Contents("parameters/tables", calls="FetchValue"),
    "load values": _Contents("parameters/operators"),
    "restores": _Contents("framework/restores", calls="CheckRestore"),
    "inbound": _Contents(
        "files/inbound_tables files/find files/hold files/repeats files/load files/move files/forget_file files/narrow",
        calls="BeginFiles NoteFiles ExpectFile CheckFile MarkFileStaged NextMove MarkMoved",
    ),
    "appended files": _Contents("files/earlier", calls="EarlierLength"),
    "replacing files": _Contents("files/choose", calls="ChooseFiles"),
    "exports": _Contents("files/pieces", reads="LinePieces"),
    "outbound": _Contents(
        "files/outbound_tables files/deliver files/forget_delivery",
        calls="NextDelivery RecordIntent MarkDelivered",
        reads="DeliveryLine",
    ),
    "reject files": _Contents("files/rejects", calls="NextRejects", reads="Outbox TaskState"),
}


def framework_sql(schema: str, used: Iterable[str] = COMPONENTS, roster: SqlPart | None = None) -> list[SqlPart]:
    """The parts of sql/<Connection>/framework.sql."""
    names = set(used)
    chosen = [contents for name, contents in COMPONENTS.items() if name in names]
    values: dict[str, object] = {
        "schema": sql_name(schema),
        "schema_name": schema,
        "version": FRAMEWORK_VERSION,
        "dropped": [f"{sql_name(schema)}.{name}" for name in DROPPED_PROCEDURES],
        "tables": [table.name for table in _tables(chosen)],
        "task_rows": task_rows(schema, _tables(COMPONENTS.values())),  # Other projects may have installed the rest.
    }
    templates = [*_templates(chosen), *(["framework/locks.sql.j2"] if "loads" in names else [])]
    rights = {kind: " ".join(getattr(each, kind) for each in chosen) for kind in ("calls", "reads", "fills")}
    parts = [*(SqlPart("", template, values) for template in templates), loader_sql(schema, **rights)]
    return [*parts, *([roster] if roster else []), SqlPart("", "framework/end.sql.j2", {})]


def _templates(components: Iterable[_Contents]) -> list[str]:
    return [f"{name}.sql.j2" for each in components for name in each.templates.split()]


def _tables(components: Iterable[_Contents]) -> list[SharedTable]:
    return [table for template in _templates(components) for table in tables_in(template)]
