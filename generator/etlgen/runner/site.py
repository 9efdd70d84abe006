"""A built project with the databases and the disk on which its packages run."""

import getpass
import ntpath
import re
import socket
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from etlgen.build import build
from etlgen.build.database import database_scripts
from etlgen.diagnostics import DiagnosticsError, EtlgenError
from etlgen.executor.disk import Disk, RealDisk
from etlgen.executor.package import Project
from etlgen.executor.run import Result, Run
from etlgen.executor.script_host import check_host
from etlgen.executor.session import Database, ServerError, Session
from etlgen.executor.values import CannotConvert, convert
from etlgen.plan.connections import connection_parameters
from etlgen.plan.logging_db import NOT_SSIS
from etlgen.runner.reach import Reach
from etlgen.runner.stand_ins import stand_in_tables
from etlgen.spec import Specs
from etlgen.spec.endpoints import FileSource
from etlgen.spec.mistakes import Names, suggest
from etlgen.tsql import split_batches

SCRATCH_ERRORS = "C:\\etlgen\\Errors"
"""Stands for an error folder that has no place on the disk, such as the default one."""

Script = tuple[str, str, str]
"""A connection, the place from which the SQL comes, and the SQL."""


class Site:
    def __init__(self, specs: Specs, disk: Disk) -> None:
        self.specs, self.disk = specs, disk
        self.schema = specs.project.logging.schema_
        self.db: dict[str, Database] = {}
        """By connection. Those that name one database share it."""
        error_folder = Reach(specs, []).path(specs.project.logging.error_folder)
        self.error_folder = error_folder if disk.holds(error_folder) or isinstance(disk, RealDisk) else SCRATCH_ERRORS

    @property
    def log(self) -> Database:
        return self.db[self.specs.project.logging.connection]

    def places(self) -> dict[str, list[str]]:
        """The connections to SQL Server, grouped by database, each group under the name of its first."""
        groups: dict[str, list[str]] = {}
        for name, connection in self.specs.project.connections.items():
            if connection.is_sql_server:
                groups.setdefault(connection.place, []).append(name)
        return {names[0]: names for names in groups.values()}

    def refuse(
        self, reach: Reach, *, in_place: bool = False, allow_programs: bool = False, real: Collection[str] = ()
    ) -> None:
        if refusals := reach.refusals(self.disk, in_place=in_place, allow_programs=allow_programs, real=real):
            raise DiagnosticsError(refusals)
        check_host()

    def build(self, reach: Reach, folder: Path, output: Path, env: str | None) -> None:
        """Each package is also read, so that a part which the executor does not know stops it before it starts."""
        for warning in build(folder, output, env=env, force=True).warnings:
            if warning.code == "unknown-column":  # The server would say it too, but not where it was typed.
                print(warning, file=sys.stderr)
        self.project = Project(output / "ssis")
        for name in sorted(reach.names):
            self.project.package(name)

    def deploy(self, reach: Reach, setup: Iterable[Script] = (), *, leave_out: Iterable[str] = ()) -> None:
        """Run the setup, make the tables that are read and the folders, and deploy what these packages need."""
        scripts = [*setup, *((name, "a stand-in table", sql) for name, sql in stand_in_tables(self.specs, reach))]
        for name, files in database_scripts(self.specs).items():
            for path, text in files:
                package = re.fullmatch(r"package\.(.*)\.sql", path.rpartition("/")[2])
                if not package or package[1] in reach.names:
                    scripts.append((name, path, text))
        self.run_scripts(script for script in scripts if script[0] not in set(leave_out))
        for folder in reach.folders():
            self.disk.path(folder + "\\").mkdir(parents=True, exist_ok=True)

    def run_scripts(self, scripts: Iterable[Script]) -> None:
        for name, origin, text in scripts:
            with self.session(name) as session:
                for batch in split_batches(text):
                    try:
                        session.run_batch(batch.text)
                    except ServerError as error:
                        raise EtlgenError(f"{origin} failed on {name}, at its line {batch.line}: {error}") from None

    @contextmanager
    def session(self, connection: str | None = None) -> Iterator[Session]:
        """By default on the logging database."""
        if connection and connection not in self.db:
            raise EtlgenError(f"{connection} has no scratch database, so no SQL can be run there.")
        with closing((self.db[connection] if connection else self.log).open_session()) as session:
            yield session

    def parameters(self, packages: Iterable[str], given: Mapping[str, str]) -> dict[str, dict[str, Any]]:
        """For each package, the values of its own parameters and the project's, checked and under their full names."""
        given = {name.casefold(): value for name, value in given.items()}
        # etlgen signs in by itself, so a package's own passwords only have to be there.
        fixed = {"errorfolder": self.error_folder}
        for name, connection in self.specs.project.connections.items():
            if password := connection_parameters(name, connection, "").get("Password"):
                fixed[password.name.casefold()] = "unused"
        found: dict[str, dict[str, Any]] = {package: {} for package in packages}
        known = Names("parameter", [])
        for package, values in found.items():
            for definition in (*self.project.parameters, *self.project.package(package).parameters):
                name = definition.name.partition("::")[2]
                if name.endswith("_ConnectionString"):
                    continue
                known[name.casefold()] = name
                if (value := (fixed | given).get(name.casefold())) is not None:
                    try:
                        values[definition.name] = convert(value, definition.type)
                    except CannotConvert:
                        wanted = "true or false" if definition.type.name == "bool" else "a whole number"
                        raise EtlgenError(f"The parameter {name} takes {wanted}, and not `{value}`.") from None
                elif definition.required:
                    raise EtlgenError(f"{package} needs a value for its parameter {name}.")
        for typed in given.keys() - known.keys():
            raise EtlgenError(f"There is no parameter `{typed}` to set. {suggest(typed, known.values())}")
        return found

    def run(self, package: str, parameters: Mapping[str, Any] | None = None, **options: Any) -> Result:
        """`parameters` have been checked. The options are those of Run."""
        servers = {
            each.saved_address(): self.db[each.name] for each in self.project.connections if each.name in self.db
        }
        who: dict[str, Any] = {"machine": socket.gethostname(), "user": _user(), "server_execution_id": NOT_SSIS}
        return Run(self.project, servers, self.disk, user_rowsets=True, **who, **options).start(package, parameters)

    def inbox_of(self, reach: Reach, name: str) -> tuple[Path, FileSource] | None:
        """Where a file of this name, or with this whole path, must arrive to be read, and the source that reads it."""
        found = {}
        for source in reach.file_sources:
            folder, pattern = ntpath.split(reach.path(source.file))
            given = reach.path(name) if self.disk.holds(name) else ntpath.join(folder, name)
            if matches(ntpath.join(folder, pattern), given) and "{" not in given:
                found[self.disk.path(given)] = source
        if len(found) > 1:
            raise EtlgenError(f"Sources in several folders would read `{name}`. Give its whole path.")
        return next(iter(found.items()), None)


def matches(pattern: str, path: str) -> bool:
    """Whether a path fits one with wildcards and {placeholders}, in any letter case."""
    parts = re.split(r"(\*|\?|\{[^{}]*\})", pattern.replace("/", "\\"))
    parts[::2], parts[1::2] = map(re.escape, parts[::2]), ("." if part == "?" else ".*" for part in parts[1::2])
    return bool(re.fullmatch("".join(parts), path.replace("/", "\\"), re.IGNORECASE))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, ImportError, OSError):  # A container's user often has no name. Windows then looks for `pwd`.
        return ""
