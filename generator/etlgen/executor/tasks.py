"""The small tasks."""

from __future__ import annotations

import re
import shutil
import subprocess
from typing import TYPE_CHECKING, Any

from etlgen.executor.errors import SsisError
from etlgen.executor.expression_syntax import parse
from etlgen.executor.expressions import Binder, evaluate
from etlgen.executor.strict_xml import Node

if TYPE_CHECKING:
    from etlgen.executor.frames import Frame
    from etlgen.executor.package import Package


class ExpressionTask:
    def __init__(self, node: Node) -> None:
        self.expression = node.one("ObjectData", "ExpressionTask").get("Expression")
        self.properties: dict[str, str] = {}

    def validate(self, frame: Frame) -> None:
        Binder(self.expression, frame.scope).bind(parse(self.expression))

    def run(self, frame: Frame) -> dict[str, Any]:
        evaluate(self.expression, frame.scope)
        return {}


class ExecutePackage:
    def __init__(self, node: Node) -> None:
        data = node.one("ObjectData", "ExecutePackageTask")
        if data.one("UseProjectReference").text != "True":
            raise data.refuse("a child that is no project reference")
        self.properties = {"PackageName": data.one("PackageName").text}
        self.assignments = {
            item.one("ParameterName").text: item.one("BindedVariableOrParameterName").text
            for item in data.all("ParameterAssignment")
        }

    def _child(self, frame: Frame) -> Package:
        name = frame.properties()["PackageName"]
        if not name.endswith(".dtsx") or not (frame.run.project.folder / name).is_file():
            raise SsisError(0xC0220044, f'Failed to locate the specified package "{name}" in the project.')
        return frame.run.project.package(name.removesuffix(".dtsx"))

    def validate(self, frame: Frame) -> None:
        parameters = {parameter.name: parameter for parameter in self._child(frame).parameters}
        for name, source in self.assignments.items():
            variable, parameter = frame.scope.find(source), parameters.get(f"$Package::{name}")
            if parameter is None or parameter.type != variable.type or variable.sensitive > parameter.sensitive:
                raise SsisError(0xC0220045, f'The child has no parameter "{name}" that can take "{source}".')

    def run(self, frame: Frame) -> dict[str, Any]:
        values = {f"$Package::{name}": frame.scope.find(source).value for name, source in self.assignments.items()}
        if not frame.run.execute(self._child(frame), values, caller=frame):
            frame.forced_failure = True
        return {}


def split_command_line(text: str) -> list[str]:
    """The arguments that a Windows program's C runtime makes of a command line."""
    words: list[str] = []
    is_quoted, is_new = False, True
    for slashes, quote, other in re.findall(r'(\\*)(")|(.)', text, re.DOTALL):
        if other in (" ", "\t") and not is_quoted:
            is_new = True
            continue
        if is_new:
            words.append("")
        is_new, is_escaped = False, len(slashes) % 2
        words[-1] += other + slashes[: len(slashes) // 2] + quote * is_escaped
        is_quoted ^= bool(quote) and not is_escaped
    return words


def _program(frame: Frame, name: str) -> str:
    """Programs are the machine's own, unless the disk has one in that place."""
    return shutil.which(frame.run.disk.to_local(name)) or name


class ExecuteProcess:
    """Runs the program for real."""

    def __init__(self, node: Node) -> None:
        data = node.one("ObjectData", "ExecuteProcessData")
        data.ignore("WindowStyle", "TerminateAfterTimeout")
        self.properties = {name: data.get(name, "") for name in ("Executable", "Arguments", "WorkingDirectory")}
        self.needs_full_name = data.flag("RequireFullFileName", True)
        self.properties["TimeOut"] = data.get("TimeOut", "0")

    def validate(self, frame: Frame) -> None:
        name = frame.properties()["Executable"]
        if self.needs_full_name and not shutil.which(_program(frame, name)):
            raise SsisError(0xC0029154, f'File/Process "{name}" does not exist in directory.')

    def run(self, frame: Frame) -> dict[str, Any]:
        name, arguments, folder, timeout = frame.properties().values()
        local = frame.run.disk.to_local
        call = f'In Executing "{name}" "{arguments}" at "{folder}"'
        try:
            code = subprocess.run(
                [_program(frame, name), *map(local, split_command_line(arguments))],
                cwd=local(folder) or frame.run.disk.root,
                timeout=int(timeout) or None,
                stdin=subprocess.DEVNULL,  # Its question could not be seen, and a server has nobody to answer.
                stdout=subprocess.DEVNULL,  # A pipe would be waited for while anything that the program started lives.
                stderr=subprocess.DEVNULL,
            ).returncode
        except subprocess.TimeoutExpired as error:
            raise SsisError(0xC0029152, "The process timed out.") from error
        except OSError as error:
            raise SsisError(0xC002F304, f"{call}, an error occurred: {error.strerror}.") from error
        if code:
            raise SsisError(0xC0029151, f'{call}, The process exit code was "{code}" while the expected was "0".')
        return {}
