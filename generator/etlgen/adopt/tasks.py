"""What the log is told of a package and its tasks, as the JSON that LogAdoptedEvent reads."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from etlgen.lint.dataflow import Component
from etlgen.lint.package import Executable, Package
from etlgen.lint.xmlfile import DTS, SQLTASK, is_true, local_name, to_int
from etlgen.sqltypes import utf16_length

LONGEST_BINDING = 4000
"""In UTF-16 units, for a string that an Execute SQL Task passes."""
_LONGEST_NAME, _LONGEST_PLACE = 128, 400
_NOT_SUPPORTED, _REQUIRED = "0", "2"
_FORCED_SUCCESS, _FORCED_FAILURE = "0", "1"
_PLACES = {
    "FileSystem": ("TaskSourcePath", "TaskDestinationPath"),
    "BulkInsert": ("SourceConnectionName", "DestinationTableName"),
}


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def fitted(name: str) -> str:
    """A name that fits the log and is still its own. The end of a path says most, so that is kept."""
    if utf16_length(name) <= _LONGEST_NAME:
        return name
    kept = name.encode("utf-16-le")[-2 * (_LONGEST_NAME - 10) :].decode("utf-16-le", "ignore")
    return f"{hashlib.sha256(name.encode()).hexdigest()[:7]}...{kept}"


def task_name(task: Executable) -> str:
    return fitted("/".join(each.name for each in reversed([*task.ancestors()][:-1])))


def task_id(task: Executable) -> str:
    return task.get("DTSID").upper()


def logged_tasks(container: Executable) -> Iterator[Executable]:
    """Disabled ones too, since a configuration can enable them. Those of handlers are left out.

    They come in order of name, as do components, so that a save which reorders the file changes nothing of ours.
    """
    for child in sorted(container.children, key=lambda each: each.name):
        if child.data is not None and task_id(child):
            yield child
        yield from logged_tasks(child)


def describe_package(package: Package, project: str, name: str) -> str:
    root = package.root
    entry: dict[str, object] = {"project": project, "name": name, "limit": _error_limit(root)}
    if (forced := root.get("ForceExecutionResult")) in (_FORCED_SUCCESS, _FORCED_FAILURE):
        entry["forced"] = int(forced == _FORCED_SUCCESS)
    if root.get("TransactionOption") == _REQUIRED:
        entry["transaction"] = 1
    return compact(entry)


def describe_tasks(tasks: list[Executable]) -> list[str]:
    """JSON arrays, each short enough to be passed."""
    positions = {task: position for position, task in enumerate(tasks, start=1)}
    arrays: list[list[str]] = []
    room = 0
    for task in tasks:
        entry = compact(_describe(task, positions))
        if utf16_length(entry) + 1 > room:
            arrays.append([])
            room = LONGEST_BINDING - 1
        arrays[-1].append(entry)
        room -= utf16_length(entry) + 1
    return [f"[{','.join(entries)}]" for entries in arrays]


def may_stop(handler: Executable) -> bool:
    """Whether an event may end at this handler. A script or an expression can set Propagate while it runs."""
    propagate = handler.variables.get("System::Propagate")
    if propagate is None:
        return False
    if not is_true(propagate.findtext(DTS + "VariableValue")) or is_true(propagate.get(DTS + "EvaluateAsExpression")):
        return True
    return "Propagate" in handler.package.assigned_names


def _describe(task: Executable, positions: dict[Executable, int]) -> dict[str, object]:
    source, target = _places(task)
    failing, transaction = _fail_with(task), _transaction(task)
    entry: dict[str, object] = {
        "id": task_id(task),
        "name": task_name(task),
        "at": positions[task],
        "kind": task.kind or "Task",
        "from": source[:_LONGEST_PLACE],
        "to": target[:_LONGEST_PLACE],
        "tolerant": int(_error_limit(task) != 1 or task.get("ForceExecutionResult") == _FORCED_SUCCESS),
        "fails": int(task.package.root in failing),
        "joins": int(transaction is not None),
    }
    # In a loop, the turns before this one have committed.
    if (
        transaction
        and transaction in failing
        and not any(a.kind.endswith("Loop") for a in [*transaction.ancestors()][1:])
    ):
        shared = [positions[each] for each in logged_tasks(transaction)]
        entry["undoes"] = shared and [shared[0], shared[-1]]
    return {key: value for key, value in entry.items() if value}


def _error_limit(executable: Executable) -> int:
    return to_int(executable.get("MaxErrorCount"), 1)


def _fail_with(task: Executable) -> list[Executable]:
    """The containers that fail whenever the task does."""
    failing, climbs = [task], True
    for child in task.ancestors():
        if not child.parent:
            break
        has_failed = child in failing
        climbs &= not any(handler.event == "OnError" and may_stop(handler) for handler in child.handlers)
        if has_failed and is_true(child.get("FailPackageOnFailure")):
            failing.append(task.package.root)
        by_count = climbs and _error_limit(child.parent) == 1
        if by_count or (has_failed and is_true(child.get("FailParentOnFailure"))):
            failing.append(child.parent)
    return failing


def _transaction(task: Executable) -> Executable | None:
    """The container that begins the transaction which a task joins."""
    owner = None
    for ancestor in task.ancestors():
        if ancestor.get("TransactionOption") == _NOT_SUPPORTED:
            break
        if ancestor.get("TransactionOption") == _REQUIRED:
            owner = ancestor
    return owner


def is_destination(component: Component) -> bool:
    return bool(component.inputs) and all(port.is_error for port in component.outputs)


def place_of(component: Component) -> str:
    """Its connection's name and its table. A connection string may hold a secret, and an expression may replace it."""
    references = [element.get("connectionManagerID", "") for element in component.connections]
    connection = next(filter(None, map(component.flow.package.find_connection, references)), None)
    uses_table = component.value("AccessMode") in (("", "0", "3") if component.inputs else ("", "0"))
    table = next(filter(None, map(component.value, ("OpenRowset", "TableOrViewName", "TableName"))), "")
    if not connection:
        return component.name
    return f"{connection.name}: {table}" if table and uses_table else connection.name


def _places(task: Executable) -> tuple[str, str]:
    data = task.data
    assert data is not None

    def named(reference: str) -> str:
        connection = task.package.find_connection(reference) if reference else None
        return connection.name if connection else "" if reference.startswith("{") else reference

    if task.flow:
        components = task.flow.components
        return _listed(c for c in components if not c.inputs), _listed(filter(is_destination, components))
    if task.kind == "ExecutePackage":
        return "", data.findtext("PackageName") or named(data.findtext("Connection") or "")
    if task.kind in _PLACES:
        values = {local_name(str(key)): str(value) for key, value in data.attrib.items()}
        source, target = (named(values.get(key, "")) for key in _PLACES[task.kind])
        return source, target
    return "", named(data.get(SQLTASK + "Connection", ""))


def _listed(components: Iterable[Component]) -> str:
    return ", ".join(sorted(set(map(place_of, components))))
