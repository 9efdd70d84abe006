"""What all data flow components share: columns, ports, properties and rows."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from etlgen.catalog import signed
from etlgen.executor.errors import SsisError, Unsupported
from etlgen.executor.strict_xml import BOOLEANS, Node
from etlgen.executor.values import ANSI, NAMES, UNICODE, Row, Type

if TYPE_CHECKING:
    from etlgen.executor.connections import Connection
    from etlgen.executor.flow import Flow
    from etlgen.executor.frames import Frame


_DISPOSITIONS = {None: False, "NotUsed": False, "FailComponent": False, "RedirectRow": True}


@dataclass
class Rows:
    """One buffer on one path."""

    columns: list[Column]
    values: list[Row]

    def positions(self, columns: Iterable[Column]) -> list[int]:
        lineages = [column.lineage for column in self.columns]
        return [lineages.index(column.lineage) for column in columns]


Buffers = tuple[Rows | None, Rows | None]
"""Those of a component's output and of its error output."""


class Properties:
    """Custom properties. One that nothing asks for stops the run."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._items = {item.get("name"): item for item in node.all("properties", "property")}

    def node(self, name: str) -> Node:
        if name not in self._items:
            raise self._node.refuse(f"what to do without the property {name}")
        item = self._items[name]
        item.ignore("dataType", "description", "typeConverter", "UITypeEditor", "expressionType", "containsID")
        return item

    def text(self, name: str, allowed: Container[str] | None = None) -> str:
        item = self.node(name)
        if allowed is not None and item.text not in allowed:
            raise item.refuse(f"{name}={item.text!r}")
        return item.text

    def flag(self, name: str) -> bool:
        return BOOLEANS[self.text(name, BOOLEANS)]

    def ignore(self, *names: str) -> None:
        for name in set(names) & set(self._items):
            self.node(name)


class Column:
    """An input, output or external column."""

    def __init__(self, node: Node) -> None:
        node.ignore("description", "errorOrTruncationOperation")
        self.ref = node.get("refId")
        self.lineage = node.get("lineageId", "")
        self.external = node.get("externalMetadataColumnId", "")
        self.special = node.choice("specialFlags", {None: None, "1": "code", "2": "column"})
        self.redirects_errors = node.choice("errorRowDisposition", _DISPOSITIONS)
        self.redirects_truncation = node.choice("truncationRowDisposition", _DISPOSITIONS)
        self.properties = Properties(node)
        names = ["name", "dataType", "length", "precision", "scale", "codePage"]
        if node.tag == "inputColumn":
            names = [f"cached{name.capitalize()}".replace("Datatype", "DataType") for name in names]
        self.name = node.get(names[0])
        self.type = Type(node.choice(names[1], NAMES), *(node.number(name) for name in names[2:]))


class Port:
    """An input or an output."""

    def __init__(self, node: Node) -> None:
        node.ignore("name", "description", "hasSideEffects", "exclusionGroup", "errorOrTruncationOperation")
        node.ignore("deleteOutputOnPathDetached")
        self.is_dangling = node.flag("dangling")
        self.properties = Properties(node)
        self.ref = node.get("refId")
        self.is_error = node.flag("isErrorOut")
        self.synchronous_input = node.find("synchronousInputId")
        self.redirects_errors = node.choice("errorRowDisposition", _DISPOSITIONS)
        self.columns = [Column(child) for child in node.all(f"{node.tag}Columns", f"{node.tag}Column")]
        for holder in node.all("externalMetadataColumns"):
            holder.ignore("isUsed")
        externals = map(Column, node.all("externalMetadataColumns", "externalMetadataColumn"))
        self.externals = {column.ref: column for column in externals}

    def external_of(self, column: Column) -> Column:
        if column.external not in self.externals:
            raise SsisError(0xC0047043, f'The external metadata column of "{column.name}" is not valid.')
        external = self.externals[column.external]
        check_same_kind_of_text(column.name, column.type, external.type)
        return external


def check_same_kind_of_text(name: str, first: Type, second: Type) -> None:
    if (first.name in UNICODE and second.name in ANSI) or (first.name in ANSI and second.name in UNICODE):
        raise SsisError(
            0xC02020F6, f'Column "{name}" cannot convert between unicode and non-unicode string data types.'
        )


class Component:
    """A source has `read`, and any other component `run`. What must last from buffer to buffer is kept by the flow."""

    has_many_outputs = is_asynchronous = False

    def __init__(self, node: Node) -> None:
        node.ignore("description", "contactInfo", "version", "usesDispositions", "localeId")
        self.ref, self.name = node.get("refId"), node.get("name")
        self.validates_metadata = node.flag("validateExternalMetadata", True)
        self.properties = Properties(node)
        self.connection_id = ""
        if connection := node.optional("connections", "connection"):
            connection.ignore("refId", "description", "name", "connectionManagerID")
            self.connection_id = connection.get("connectionManagerRefId").partition("[")[2][:-1]
            if connection.get("connectionManagerID").endswith(":external"):
                self.connection_id = connection.get("connectionManagerID").removesuffix(":external")
        self.inputs = [port for port in map(Port, node.all("inputs", "input")) if not port.is_dangling]
        if len(self.inputs) > 1:
            raise node.refuse("what to do with several inputs")
        outputs = [Port(child) for child in node.all("outputs", "output")]
        self._output = next((port for port in outputs if not port.is_error), None)
        self._error_output = next((port for port in outputs if port.is_error), None)
        self.outputs = outputs if self.has_many_outputs else list(filter(None, [self._output, self._error_output]))
        if len(outputs) > len(self.outputs):
            raise node.refuse("what to do with so many outputs")
        shared = self.input.ref if self.inputs and not self.is_asynchronous else None
        if any(port.synchronous_input != shared for port in outputs):
            raise node.refuse("an output that is not synchronous with the input")

    @property
    def input(self) -> Port:
        return self._needed(next(iter(self.inputs), None), "an input")

    @property
    def output(self) -> Port:
        return self._needed(self._output, "an output")

    @property
    def error_output(self) -> Port:
        return self._needed(self._error_output, "an error output")

    def _needed(self, port: Port | None, what: str) -> Port:
        if port is None:
            raise Unsupported(f"etlgen does not know what {self.name} does without {what}")
        return port

    def validate(self, frame: Frame) -> None:
        pass

    def read(self, flow: Flow) -> Iterator[Buffers]:
        """A source's buffers, of which there is at least one."""
        raise Unsupported(f"etlgen does not know what {self.name} does without an input")

    def run(self, flow: Flow, rows: Rows) -> Buffers:
        """What one buffer gives on the output and on the error output."""
        raise Unsupported(f"etlgen does not know what {self.name} does with an input")

    def produce(self, flow: Flow, rows: Rows) -> dict[str, Rows]:
        return self.by_output(self.run(flow, rows))

    def by_output(self, buffers: Buffers) -> dict[str, Rows]:
        """The buffer of each output, by its refId."""
        pairs = zip((self._output, self._error_output), buffers, strict=True)
        return {port.ref: produced or Rows(port.columns, []) for port, produced in pairs if port}

    def connection(self, frame: Frame) -> Connection:
        return frame.execution.connection(self.connection_id)

    def error_values(self, code: int, column_id: int, by_name: dict[str, Any] | None = None) -> Row:
        """One row's values for the error output's own columns."""
        special = {"code": signed(code), "column": column_id}
        return tuple(
            special[c.special] if c.special else (by_name or {}).get(c.name) for c in self.error_output.columns
        )
