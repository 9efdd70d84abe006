"""The Script Task and the Script Component, which run the package's own binaries."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING, Any

from etlgen.catalog import signed
from etlgen.executor.errors import SsisError
from etlgen.executor.flow_parts import Buffers, Component, Rows
from etlgen.executor.script_calls import ScriptCalls, value_for_script
from etlgen.executor.script_host import Column, Script, Sensitive, borrowed_host
from etlgen.executor.strict_xml import Node
from etlgen.executor.values import Row

if TYPE_CHECKING:
    from etlgen.executor.flow import Flow
    from etlgen.executor.frames import Frame


_ROW_ERRORS = {
    signed(code): text + "\r\n"
    for codes, text in {
        (
            0xC0209072,
            0xC0209077,
        ): "The data value cannot be converted for reasons other than sign mismatch or data overflow.",
        (0xC0209073, 0xC0209078): "The data was truncated.",
        (0xC0209075, 0xC020907A): "Conversion failed because the data value overflowed the specified type.",
        (0xC0209080,): "The data was truncated.",
        (0xC020907F,): "The data value cannot be converted for reasons other than sign mismatch or data overflow.",
        (0xC020907B,): "No status is available.",
        (0xC020907D,): "The data value violates integrity constraints.",
    }.items()
    for code in codes
}


def _script(frame: Frame, binary: bytes) -> Script:
    return Script(binary, frame.execution.package.release, frame.run.culture)


class ScriptTask:
    def __init__(self, node: Node) -> None:
        project = node.one("ObjectData", "ScriptProject")
        project.ignore("VSTAMajorVersion", "VSTAMinorVersion")
        project.choice("Language", ["CSharp"])
        project.skip("ProjectItem")
        binary = project.one("BinaryItem")
        binary.choice("Name", [project.get("Name") + ".dll"])
        self.binary = base64.b64decode(binary.text)
        self.reads, self.writes = (
            [name for name in project.get(kind, "").split(",") if name]
            for kind in ("ReadOnlyVariables", "ReadWriteVariables")
        )
        self.properties: dict[str, str] = {}

    def validate(self, frame: Frame) -> None:
        for name in self.reads + self.writes:
            frame.scope.find(name)

    def run(self, frame: Frame) -> dict[str, Any]:
        disk, result = frame.run.disk, frame.run.result
        given = {}
        for name in self.reads + self.writes:
            variable = frame.scope.find(name)
            value = disk.to_local(value_for_script(variable))
            given[name] = Sensitive(value) if variable.sensitive else value
        faults = "\n".join("\t".join([text, *fault]) for text, fault in frame.run.connection_faults.copy().items())
        script, calls = _script(frame, self.binary), ScriptCalls(frame)
        with borrowed_host() as host:
            ran = host.run_task(script, given, self.writes, serve=calls, environment={"OLE_DB_FAULTS": faults})
        result.warnings += map(disk.to_windows, ran.warnings)
        result.windows_events += ran.windows_events
        written = {name: disk.to_windows(ran.variables[name]) for name in self.writes}
        if ran.succeeded:
            return written
        for name, value in written.items():
            frame.scope.find(name).set(value)
        errors = [(code, disk.to_windows(text)) for code, text in ran.errors]
        raise SsisError(6, "The script returned a failure result.", earlier=errors)


class ScriptComponent(Component):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        properties = self.properties
        properties.ignore("MetadataChecksum140")
        properties.text("UserComponentTypeName", ["Microsoft.ScriptComponentHost"])
        properties.text("ScriptLanguage", ["CSharp"])
        properties.text("ReadOnlyVariables", [""])
        properties.text("ReadWriteVariables", [""])
        self._array("SourceCode")
        self._array("BreakpointCollection")
        name, binary = self._array("BinaryCode")
        if name != properties.text("VSTAProjectName") + ".dll":
            raise node.refuse(f"how a project finds the binary {name}")
        self.binary = base64.b64decode(binary)

    def _array(self, name: str) -> list[str]:
        item = self.properties.node(name)
        item.ignore("isArray", "state")
        holder = item.one("arrayElements")
        elements = holder.all("arrayElement")
        holder.choice("arrayElementCount", [str(len(elements))])
        for element in elements:
            element.ignore("dataType")
        return [element.text for element in elements]

    def run(self, flow: Flow, rows: Rows) -> Buffers:
        added: list[Row] = []
        if rows.values:
            positions = rows.positions(self.input.columns)
            inputs, outputs = (
                [Column(c.name, c.type.name, c.type.length, c.type.code_page) for c in port.columns]
                for port in (self.input, self.output)
            )
            script, cells = _script(flow.frame, self.binary), ([row[at] for at in positions] for row in rows.values)
            with borrowed_host() as host:
                added = host.run_component(
                    script, inputs, outputs, cells, descriptions=_ROW_ERRORS, paths=flow.identifications
                )
        values = [row + more for row, more in zip(rows.values, added, strict=True)]
        return Rows(rows.columns + self.output.columns, values), None
