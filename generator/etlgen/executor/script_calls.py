"""What a running script asks of SSIS and of a database."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from etlgen.executor.errors import SsisError
from etlgen.executor.script_host import Handle, Int64, RefusedCallError
from etlgen.executor.session import Argument
from etlgen.executor.values import I8
from etlgen.sqltypes import utf16_length

if TYPE_CHECKING:
    from etlgen.executor.frames import Frame
    from etlgen.executor.variables import Variable

_DECLARATIONS = {str: "nvarchar(4000)", int: "int", Int64: "bigint"}


def value_for_script(variable: Variable) -> Any:
    return Int64(variable.value) if variable.type == I8 else variable.value


class ScriptCalls:
    """The host names one of these methods. An exception of SSIS or the server becomes one in the script."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._run = frame, frame.run

    def __call__(self, name: str, *values: Any) -> Any:
        try:
            return getattr(self, name)(*values)
        except SsisError as error:
            raise RefusedCallError(error.events[0][1]) from error

    def contains(self, name: str) -> bool:
        return any(variable.name == name for variable in self._frame.scope.visible())

    def is_sensitive(self, name: str) -> bool:
        """The first thing that is asked of a variable. SSIS may report a missing one, whatever the script catches."""
        try:
            return self._frame.scope.find(name).sensitive
        except SsisError as error:
            self._frame.raise_error(error)
            raise

    def read(self, name: str) -> Any:
        return value_for_script(self._frame.scope.find(name))

    def write(self, name: str, value: Any) -> None:
        self._frame.scope.find(name).set(value)

    def connection_string(self, name: str) -> str:
        return self._frame.execution.connection(name).connection_string()

    def execute(self, connection: Handle, connection_string: str, sql: str, *values: Any) -> Any:
        """Returns the first value of the result. The session begins with its first command."""
        self._run.check_alive()
        sessions = self._run.sessions
        if connection not in sessions.of_scripts:
            sessions.of_scripts[connection] = sessions.connect(self._run, connection_string, is_retained=True)
        if any(isinstance(value, str) and utf16_length(value) > 4000 for value in values):
            raise RefusedCallError("A text is too long to be bound safely.")
        reply = sessions.of_scripts[connection].send(sql, [Argument(_DECLARATIONS[type(v)], v) for v in values])
        if reply.errors:
            raise RefusedCallError(str(reply.errors[0]))
        return next((row[0] for rowset in reply.rowsets[:1] for row in rowset.rows), None)

    def close(self, connection: Handle) -> None:
        if session := self._run.sessions.of_scripts.pop(connection, None):
            self._run.sessions.release(session)
