"""The Execute SQL Task on OLE DB."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from etlgen.executor.errors import SsisError, Unsupported
from etlgen.executor.session import Argument, Reply
from etlgen.executor.strict_xml import Node
from etlgen.sqltypes import utf16_length
from etlgen.tsql import marker_offsets, split_batches

if TYPE_CHECKING:
    from etlgen.executor.frames import Frame
    from etlgen.executor.variables import Scope


_BINDING_TYPES = {  # code: the variable's type, and the parameter's
    "2": ("i2", "smallint"),
    "3": ("i4", "int"),
    "5": ("r8", "float"),
    "7": ("date", "datetime"),
    "11": ("bool", "bit"),
    "20": ("i8", "bigint"),
    "130": ("wstr", "nvarchar"),
}
_LONGEST_STRING = 4000


class _Binding:
    def __init__(self, node: Node) -> None:
        self.position = node.get("ParameterName")
        self.variable = node.get("DtsVariableName")
        self.is_output = node.choice("ParameterDirection", {"Input": False, "Output": True})
        self.variable_type, self.declaration = node.choice("DataType", _BINDING_TYPES)
        self.size = node.number("ParameterSize", -1)
        if self.declaration == "nvarchar" and self.is_output and self.size <= 0:
            raise node.refuse("how long a string output without a size may be")

    def argument(self, scope: Scope) -> Argument:
        variable = scope.find(self.variable)
        is_converted = self.is_output and (variable.type.name, self.variable_type) == ("bool", "i4")
        if variable.type.name != self.variable_type and not is_converted:
            raise Unsupported(f"{self.variable} is {variable.type} but is bound as {self.declaration}")
        if self.declaration != "nvarchar":
            return Argument(self.declaration, variable.value, self.is_output)
        if self.is_output:
            return Argument(f"nvarchar({min(self.size, _LONGEST_STRING)})", is_output=True)
        if utf16_length(variable.value) > (self.size if self.size > 0 else _LONGEST_STRING):
            raise Unsupported(f"{self.variable} is too long to be bound safely: {len(variable.value)} characters")
        return Argument(f"nvarchar({_LONGEST_STRING})", variable.value)


class ExecuteSql:
    def __init__(self, node: Node) -> None:
        data = node.one("ObjectData", "SqlTaskData")
        data.ignore("TimeOut", "CodePage")
        self.connection = data.get("Connection")
        self.properties = {"SqlStatementSource": data.get("SqlStatementSource")}
        self.single_row = data.choice("ResultType", {None: False, "ResultSetType_SingleRow": True})
        self.results = {item.get("ResultName"): item.get("DtsVariableName") for item in data.all("ResultBinding")}
        self.bindings = [_Binding(item) for item in data.all("ParameterBinding")]
        if [binding.position for binding in self.bindings] != list(map(str, range(len(self.bindings)))):
            raise data.refuse("parameter names other than 0, 1, 2... in that order")
        if bool(self.results) != self.single_row:
            raise data.refuse("result bindings that disagree with the result type")

    def validate(self, frame: Frame) -> None:
        frame.execution.connection(self.connection)
        for name in [*self.results.values(), *(binding.variable for binding in self.bindings)]:
            frame.scope.find(name)

    def run(self, frame: Frame) -> dict[str, Any]:
        sql = frame.properties()["SqlStatementSource"]
        connection = frame.execution.connection(self.connection)
        if len(marker_offsets(sql)) != len(self.bindings):
            raise _failed(sql, "No value given for one or more required parameters.")
        arguments = [binding.argument(frame.scope) for binding in self.bindings]
        try:
            with connection.session(frame) as session:
                for batch in [sql] if arguments else [batch.text for batch in split_batches(sql)]:
                    reply = session.send(batch, arguments)
                    if reply.errors:
                        break
        except SsisError as error:
            raise SsisError(
                0xC00291EC,
                f'Failed to acquire connection "{connection.name}". Connection may not be configured correctly or '
                "you may not have the right permissions on this connection.",
            ) from error
        if frame.run.user_rowsets and reply.rowsets and not self.single_row:
            if reply.errors:
                return {}
            reply.rowsets.clear()
        # A task that never got its single row fails whether or not SSIS sees the error.
        if reply.errors and reply.rowsets and (not self.single_row or reply.rowsets[0].rows):
            raise Unsupported(f"SSIS may miss an error that follows a rowset: {reply.errors[0]} in {sql}")
        if reply.errors:
            # SSIS is known to report a PRINT or a warning in place of the error that came with it.
            raise _failed(sql, "\r\n".join(reply.messages or map(str, reply.errors)))
        if len(reply.rowsets) > self.single_row:
            raise Unsupported(f"the task does not expect the rowsets that it got from {sql}")
        outputs = [binding.variable for binding in self.bindings if binding.is_output]
        return dict(zip(outputs, reply.outputs, strict=True)) | self._result(sql, reply)

    def _result(self, sql: str, reply: Reply) -> dict[str, Any]:
        if not self.single_row:
            return {}
        if not reply.rowsets or not reply.rowsets[0].rows:
            raise SsisError(0xC00291E1, "Single Row result set is specified, but no rows were returned.")
        rowset = reply.rowsets[0]
        names = rowset.names
        values = {}
        for name, variable in self.results.items():
            position = int(name) if name.isdigit() else names.index(name) if name in names else len(names)
            if position >= len(names):
                raise _failed(sql, f'Unable to find column "{name}" in the result set.')
            if rowset.large[position]:
                raise Unsupported(f"a (max) result does not arrive as a string: column {name} of {sql}")
            values[variable] = rowset.rows[0][position]
        return values


def _failed(sql: str, cause: str) -> SsisError:
    return SsisError(
        0xC002F210,
        f'Executing the query "{sql[:50] + "..." * (len(sql) > 50)}" failed with the following error: "{cause}". '
        'Possible failure reasons: Problems with the query, "ResultSet" property not set correctly, parameters not '
        "set correctly, or connection not established correctly.",
    )
