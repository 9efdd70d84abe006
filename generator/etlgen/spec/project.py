"""The models of project.yaml."""
# ruff: noqa: RUF012 (pydantic copies a mutable default for each model)

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from etlgen.spec import values
from etlgen.spec.base import Model
from etlgen.spec.parameters import Parameter, ParameterName, Setting

if TYPE_CHECKING:
    from etlgen.spec.summary import Summary

Version = Literal[2017, 2019, 2022]


class Connection(Model):
    """A SQL Server database, or any OLE DB source. A password is never part of it."""

    server: values.Server | None = None
    """The SQL Server instance."""
    database: values.SqlName | None = None
    """The database on it."""
    user: values.SqlName | None = None
    """A SQL login, whose password arrives through a sensitive parameter. Without it, Windows sign-in is used."""
    version: Version | None = None
    """The release of SQL Server that the SQL must parse for. By default the project's `ssis_version`."""
    provider: Literal["MSOLEDBSQL", "MSOLEDBSQL19"] = "MSOLEDBSQL"
    """The OLE DB driver on the SSIS server."""
    encrypt: Literal["optional", "mandatory", "strict"] | None = None
    """Whether the connection must be encrypted. By default, as the driver decides."""
    trust_server_certificate: bool = False
    """Accept a certificate that cannot be verified."""
    code_page: values.CodePage = 1252
    """The code page of the database's char and varchar columns."""
    connection_string: values.ConnectionString | None = None
    """A whole OLE DB connection string, for a database that is not SQL Server."""

    @property
    def is_sql_server(self) -> bool:
        return self.connection_string is None

    @property
    def place(self) -> str:
        """The same for two connections that name one database in the same words."""
        return (self.connection_string or f"{self.server}/{self.database}").casefold()


class Logging(Model):
    """Where runs, errors and rejects are recorded."""

    connection: values.ConnectionName
    """The connection of the logging database."""
    schema_: values.SqlName = Field("etl", alias="schema")
    """The schema of everything that etlgen creates, in the logging database and beside the targets."""
    level: Literal["lean", "diagnostic", "timing"] = "lean"
    """What the SSIS log providers record: errors; also warnings and diagnostics; also progress and each step."""
    providers: list[Literal["event_log", "sql_server", "text_file"]] = ["event_log"]
    """Where SSIS's own log goes. With `sql_server`, a package cannot say why it failed when that database is down."""
    keep_days: Annotated[int, Field(ge=1, le=36500)] = 90
    """How long the purge keeps runs."""
    error_folder: values.Path = ""
    """The folder of error files and of the `text_file` log. By default `etlgen` in the account's temporary folder.

    The file goes there too if this folder cannot be written. `%VARIABLES%` are expanded. Give each project and
    environment its own.
    """


class Hint(Model):
    """Your own advice for an error."""

    when: values.Caption
    """Text that the error's message contains, or its code. Letter case does not count."""
    say: values.Prose
    """What the operator should do."""
    retry: bool = False
    """Whether a task with `retries` tries again after this error."""


class Due(Model):
    """When a package should have succeeded. The monitor shows it as late otherwise."""

    every_minutes: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """The longest time between two successful runs."""
    by: values.TimeOfDay | None = None
    """A time of day, HH:mm, in the project's `time_zone`."""
    days: list[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]] = []
    """The days on which `by` applies. By default every day."""
    within_hours: Annotated[int, Field(ge=1, le=168)] | None = None
    """How long before `by` a success counts for it. By default from midnight, and at least 8 hours.

    For a batch, from its `start` if that is earlier or the project has a `time_zone`. Set it for a Saturday run that is
    due on Monday, or if Agent's clock is in another zone.
    """


class Batch(Model):
    """A master package that runs other packages in the order of their `after`."""

    packages: list[values.Label] = ["*"]
    """Names or patterns of the packages to run."""
    parallel: Annotated[int, Field(ge=1, le=256)] = 4
    """How many run at once."""
    start: values.TimeOfDay | None = None
    """When its Agent job starts, on the server's clock. Without it the job has no schedule."""
    resume_hours: values.Hours = 12
    """As for a package."""
    due: Due | None = None
    """As for a package."""


class Adopted(Model):
    """A package that `etlgen adopt` has given logging. It is on the board without this, from its first run."""

    description: values.Prose = ""
    """What it is for."""
    owner: values.Label = ""
    """Who answers for it."""
    due: Due | None = None
    """When it should have succeeded."""
    dtexec: values.DtexecOptions = ""
    """The options with which dtexec runs it. With them, batches run it as they do any package."""
    program: values.Path = ""
    """The dtexec to use. By default the 64-bit one of `ssis_version`, where Setup puts it."""
    after: list[values.Label] = []
    """The packages that must succeed before its batch starts it."""


class Project(Model):
    """The project file."""

    spec_version: Literal[1] = 1
    """The version of the spec format."""
    project: values.FileName
    """The name of the SSIS project."""
    renamed_from: values.FileName | None = None
    """The name under which it was first deployed, whose state and history it keeps."""
    ssis_version: Version = 2022
    """The release of SSIS that runs the packages."""
    time_zone: values.TimeZone | None = None
    """The clock of deadlines, of the monitor's pages and of `{date}`, such as Europe/Berlin. By default UTC."""
    connections: dict[values.FileName, Connection]
    """The databases, by name."""
    logging: Logging
    """Where runs, errors and rejects are recorded."""
    parameters: dict[ParameterName, Parameter] = {}
    """[Values](parameters.md) that every package can use as `@Name`."""
    hints: list[Hint] = []
    """Your own advice for errors."""
    batches: dict[values.FileName, Batch] = {}
    """Master packages, by name. When there is none and a package has `after`, one named RunAll runs every package."""
    adopted: dict[values.Label, Adopted] = {}
    """Existing packages, by the name that `etlgen adopt` prints."""
    paths: dict[values.Path, values.Path] = {}
    """Folders to replace at the start of every path in the specs. An environment usually sets this."""
    retired: dict[values.FileName, list[values.TwoNames]] = {}
    """For each connection, each `Package` or `Package/Task` whose state there is to be dropped."""

    _packages: "Sequence[Summary]" = ()
    _settings: Sequence[Setting] = ()

    @property
    def settings(self) -> Sequence[Setting]:
        """The values that all environments give to parameters."""
        settings: Sequence[Setting] = self._private("_settings")
        return settings

    def value_of(self, name: str, parameter: Parameter, package: str = "") -> str:
        """A parameter's value in the environment that is built."""
        wanted = (package.casefold(), name.casefold())
        given = (each for each in self.settings if (each.package.casefold(), each.name.casefold()) == wanted)
        return next((each.value for each in given if each.is_chosen), parameter.default or "")

    @property
    def packages(self) -> "Sequence[Summary]":
        """Known once the packages have been checked against one another."""
        packages: Sequence[Summary] = self._private("_packages")
        return packages

    def file_of(self, part: Model) -> str:
        """The path of a part's file within the specs folder."""
        return Path(os.path.relpath(Path(part.at().path), Path(self.at().path).parent)).as_posix()

    def place_of(self, connection: str) -> str:
        """Empty for a name that is no connection's."""
        wanted = connection.casefold()
        return next((each.place for name, each in self.connections.items() if name.casefold() == wanted), "")
