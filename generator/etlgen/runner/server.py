"""The SQL Server on which scratch databases are made."""

import re
import socket
import time
from contextlib import closing
from dataclasses import dataclass, field

from etlgen.db.session import connect_to, driver, whereabouts
from etlgen.db.sign_in import odbc_string, override, parse_connection_string, variable_name, with_database
from etlgen.diagnostics import EtlgenError
from etlgen.executor.session import ServerError, Session
from etlgen.quoting import sql_name
from etlgen.spec.project import Connection, Project

SCRATCH = "Scratch"
"""The name under which the environment's variables give this server and its sign-in."""
_HOW_TO_NAME = f"Name it with --server, or put its ODBC connection string in {variable_name('DSN', SCRATCH)}."
_GET_A_SERVER = f"""\
A free SQL Server will do:
  On Windows, LocalDB, which comes with Visual Studio and SQL Server Express:
    --server "(localdb)\\MSSQLLocalDB"
  On Windows or Linux, the Developer edition: https://www.microsoft.com/sql-server/sql-server-downloads
  Anywhere, a container. Choose a password, and set ETLGEN_USER to sa and ETLGEN_PASSWORD to it:
    docker run -d -p 127.0.0.1:1433:1433 -e ACCEPT_EULA=Y -e MSSQL_SA_PASSWORD=... mcr.microsoft.com/mssql/server
For another server: {_HOW_TO_NAME}"""
_DROP_ATTEMPTS = 30


@dataclass(frozen=True)
class ServerDatabase:
    name: str
    place: str
    """Where it is, in words that hold no secret."""
    odbc: str = field(repr=False)

    def open_session(self, *, is_retained: bool = False) -> Session:
        return Session(connect_to(self.odbc, self.name, self.place))


def real_database(project: Project, name: str) -> ServerDatabase:
    connection = project.connections[name]
    return ServerDatabase(name, whereabouts(connection, name), odbc_string(connection, name))


class Server:
    def __init__(self, project: Project, named: str | None = None, remembered: str | None = None) -> None:
        """The named one, that of the environment's variable, the remembered one, or else the log's if it is local."""
        driver()
        named = named or (None if override(SCRATCH) else remembered)
        name = SCRATCH if named or override(SCRATCH) else project.logging.connection
        connection = Connection(server=named, database="master") if name == SCRATCH else project.connections[name]
        if named and override(SCRATCH):
            raise EtlgenError(f"Both --server and {variable_name('DSN', SCRATCH)} name a server. Keep one.")
        self.name = server_of(connection, name)
        if name != SCRATCH and not is_local(self.name):
            raise EtlgenError(
                f"The project's server, {self.name}, is not on this machine and may be in production, so nothing was "
                f"done. Scratch databases go only to a server that is meant for them. {_HOW_TO_NAME}"
            )
        if is_local(self.name):  # Its certificate is self-signed, and nothing leaves the machine.
            connection = connection.model_copy(update={"encrypt": "optional", "trust_server_certificate": True})
        self._odbc, self._sign_in = odbc_string(connection, name), name

    def check(self) -> None:
        try:
            self._master().close()
        except EtlgenError as error:
            raise EtlgenError(f"{error}\n{_GET_A_SERVER}") from None

    def database(self, name: str) -> ServerDatabase:
        return ServerDatabase(name, f"on {self.name}", with_database(self._odbc, name))

    def names_starting(self, prefix: str) -> list[str]:
        with closing(self._master()) as master:
            names: list[str] = [name for (name,) in master.query("SELECT name FROM sys.databases;").rows]
        return [name for name in names if name.casefold().startswith(prefix.casefold())]

    def create(self, name: str) -> None:
        try:
            with closing(self._master()) as master:
                master.execute(f"CREATE DATABASE {sql_name(name)};")
                # Only to spare the disk, so a server that refuses it does no harm.
                master.send(f"ALTER DATABASE {sql_name(name)} SET RECOVERY SIMPLE;")
        except ServerError as error:
            remedy = " The login needs the role dbcreator." if "permission" in str(error).lower() else ""
            raise EtlgenError(f"Cannot create a scratch database on {self.name}: {error}{remedy}") from None

    def drop(self, name: str) -> None:
        """A query window or the monitor may still be in it, and the server lets go of a session a moment late."""
        with closing(self._master()) as master:
            for _ in range(_DROP_ATTEMPTS):
                if not (errors := master.send(f"DROP DATABASE IF EXISTS {sql_name(name)};").errors):
                    return
                master.send(f"ALTER DATABASE {sql_name(name)} SET SINGLE_USER WITH ROLLBACK IMMEDIATE;")
                time.sleep(0.1)
        raise EtlgenError(f"Cannot drop the scratch database {name} on {self.name}: {errors[0]} Drop it by hand.")

    def _master(self) -> Session:
        return Session(connect_to(with_database(self._odbc, "master"), self._sign_in, f"the server {self.name}"))


def server_of(connection: Connection, name: str) -> str:
    whole = parse_connection_string(override(name) or "")
    return (
        whole.get("server") or whole.get("address") or whole.get("addr") or ("?" if whole else connection.server or "?")
    )


def is_local(server: str) -> bool:
    host = re.split(r"[\\,]", re.sub(r"^(?:tcp|np|lpc):", "", server.strip().lower()))[0].strip()
    return host in ("localhost", ".", "(local)", "(localdb)", "127.0.0.1", "::1", "[::1]", socket.gethostname().lower())
