"""Opens connections, and turns the driver's errors into plain ones."""

import contextlib
import functools
import re
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from etlgen.db.sign_in import odbc_string, override, variable_name
from etlgen.diagnostics import EtlgenError
from etlgen.spec.project import Connection

if TYPE_CHECKING:
    import mssql_python

_LOGIN_SECONDS = 15
_DRIVER_PREFIX = re.compile(
    r"^Executing parameters: (?=\[)|\[(?:Microsoft|ODBC Driver \d+ for SQL Server|SQL Server)\]"
)


@functools.cache
def driver() -> ModuleType:
    try:
        import mssql_python
    except ModuleNotFoundError:
        raise EtlgenError('This command needs the database driver. Install it with: pip install "etlgen[db]"') from None
    except (ImportError, OSError) as error:
        raise EtlgenError(f"The database driver, mssql-python, could not be loaded: {error}") from None
    mssql_python.pooling(enabled=False)  # A pooled session would keep its locks and settings after it is closed.
    return mssql_python


def connect(connection: Connection, name: str) -> "mssql_python.Connection":
    """An open connection in autocommit mode. The caller closes it."""
    driver()
    return connect_to(odbc_string(connection, name), name, whereabouts(connection, name))


def connect_to(text: str, name: str, place: str) -> "mssql_python.Connection":
    """The same for an ODBC connection string. `name` and `place` are for messages."""
    try:
        session: mssql_python.Connection = driver().connect(text, autocommit=True, timeout=_LOGIN_SECONDS)
    except (driver().ConnectionStringParseError, ValueError):
        # The parser quotes what it could not read, which may be part of a password.
        raise EtlgenError(
            f"The connection string for {name} cannot be read. {variable_name('DSN', name)} takes ODBC keywords, as in "
            "Server=host;Database=name;UID=login;PWD={password}, and no Driver."
        ) from None
    except (driver().Error, RuntimeError) as error:
        reason = message_of(error)
        if "certificate" in reason.lower() and not override(name):
            reason += " Install a certificate that this machine trusts, or set trust_server_certificate."
        if "TCP Provider" in reason:  # Outside Windows, only a number follows.
            reason = f"{reason.rstrip('.')}. Check the server's name and port, and that it is running."
        if "cannot open database" in reason.lower():
            reason += " Check that the database exists, and that the account is a user in it."
        if "encryption not supported" in reason.lower():
            reason += f" To connect without it, set {'Encrypt=no' if override(name) else '`encrypt: optional`'}."
        raise EtlgenError(f"Cannot connect to {name} ({place}): {reason}") from None
    return session


def whereabouts(connection: Connection, name: str) -> str:
    """Where a connection leads, in words that hold no secret."""
    if override(name):
        return f"as set in {variable_name('DSN', name)}"
    return f"database {connection.database} on {connection.server}"


@contextlib.contextmanager
def failures(doing: str) -> Iterator[None]:
    """Raise the driver's errors as EtlgenError: `doing`, a colon and the server's message."""
    try:
        yield
    except driver().Error as error:
        raise EtlgenError(f"{doing}: {message_of(error)}") from None


def rows(session: "mssql_python.Connection", doing: str, sql: str, *parameters: str) -> Iterator[Any]:
    """The rows of one query, fetched as they are needed. `doing` is as for `failures`."""
    with failures(doing), contextlib.closing(session.cursor()) as cursor:
        cursor.execute(sql, *parameters)
        while stretch := cursor.fetchmany(5000):
            yield from stretch


def run_batch(session: "mssql_python.Connection", sql: str) -> list[str]:
    """Run a batch to its end, since an error after its first result shows only then. Gives what it printed."""
    printed: dict[str, None] = {}
    with contextlib.closing(session.cursor()) as cursor:
        cursor.execute(sql)
        while True:
            printed |= dict.fromkeys(printed_by(cursor))
            if not cursor.nextset():
                return list(printed)


def printed_by(cursor: "mssql_python.Cursor") -> list[str]:
    return [_DRIVER_PREFIX.sub("", text) for _, text in cursor.messages]


def message_of(error: Exception) -> str:
    return _DRIVER_PREFIX.sub("", getattr(error, "ddbc_error", "") or str(error)).strip()
