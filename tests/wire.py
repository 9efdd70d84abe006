"""Physical connections to the engine, and a pool of them.

Babelfish parses each new form of statement slowly, once in each connection: a package's first run in a new one takes
seconds and its next takes milliseconds. So a connection that holds no state is shared.
"""

import os
import re
import threading
import time
from dataclasses import dataclass

import pytds
from pytds import tds_base

from etlgen.db.sign_in import parse_connection_string, with_database

DSN_VARIABLE = "ETLGEN_TEST_DSN"

_MARKER = re.compile(r"""'(?:[^']|'')*'|\[(?:[^\]]|\]\])*\]|"[^"]*"|--[^\n]*|/\*.*?\*/|(\?)""", re.DOTALL)
RESET_OPTIONS = "SET NOEXEC OFF; SET NOCOUNT OFF; SET XACT_ABORT OFF;"
_LOGIN_TIME = "CONVERT(varchar(23), CAST(login_time AS datetime), 126)"
OWN_SESSION = f"SELECT session_id, {_LOGIN_TIME} FROM sys.dm_exec_sessions WHERE session_id = @@SPID"
_DONE = (tds_base.TDS_DONE_TOKEN, tds_base.TDS_DONEPROC_TOKEN, tds_base.TDS_DONEINPROC_TOKEN)
_ROW = (tds_base.TDS_ROW_TOKEN, tds_base.TDS_NBC_ROW_TOKEN)


def name_markers(sql):
    """The statement with each `?` marker turned into @P1, @P2..., and their number."""
    count = 0

    def replace(match):
        nonlocal count
        if not match[1]:
            return match[0]
        count += 1
        return f"@P{count}"

    return _MARKER.sub(replace, sql), count


def without_texts(sql):
    """The statement without its strings, quoted names and comments."""
    return _MARKER.sub("x", sql)


def dsn_for(database):
    return with_database(os.environ[DSN_VARIABLE], database)


@dataclass
class Rowset:
    columns: list  # of pytds Column
    rows: list  # of tuples

    def dicts(self):
        names = [column.column_name for column in self.columns]
        return [dict(zip(names, row, strict=True)) for row in self.rows]


@dataclass
class Reply:
    """Everything that the server sent for one request."""

    rowsets: list
    outputs: list
    errors: list
    messages: list

    def check(self):
        if self.errors:
            raise self.errors[0]
        return self


class Wire:
    def __init__(self, database):
        self.requests = 0
        self.database = database
        self.may_be_locking = False
        self.open()
        # A session's first table variable changes Babelfish's search path. It then plans again the foreign keys' checks
        # that it has cached, as T-SQL this time, and misses their tables. So that comes before any check.
        self.spid, version = (
            self.send("DECLARE @First TABLE (N int); SELECT @@SPID, @@VERSION").check().rowsets[0].rows[0]
        )
        self.is_babelfish = "Babelfish" in version
        self.session = None if self.is_babelfish else self.send(OWN_SESSION).check().rowsets[0].rows[0]

    def open(self):
        settings = parse_connection_string(os.environ[DSN_VARIABLE])
        host, _, port = settings["server"].removeprefix("tcp:").partition(",")
        self.connection = pytds.connect(
            dsn=host,
            port=int(port) if port else None,
            database=self.database,
            user=settings.get("uid"),
            password=settings.get("pwd"),
            autocommit=True,
            timeout=600,
            login_timeout=60,
            blocksize=32767,
            disable_connect_retry=True,
        )

    def send(self, sql, params=()):
        self.requests += 1
        session = self.connection._tds_socket.main_session
        if not params:
            session.submit_plain_query(sql)
            return _read_reply(session)
        sql, count = name_markers(sql)
        if count != len(params):
            raise ValueError(f"{count} markers but {len(params)} parameters in: {sql}")
        values = [session.make_param(f"@P{number}", value) for number, value in enumerate(params, 1)]
        declared = ",".join(
            f"{value.name} {value.type.get_declaration()}" + " OUTPUT" * bool(value.flags & tds_base.fByRefValue)
            for value in values
        )
        head = [session.make_param("", sql), session.make_param("", declared)]
        session.submit_rpc(tds_base.SP_EXECUTESQL, head + values)
        return _read_reply(session)

    def use(self, database):
        """Move to a database. False if the server has ended this connection."""
        try:
            self.send("SELECT 1" if database == self.database else f"USE [{database}]").check()
        except (OSError, pytds.InterfaceError):
            return False
        self.database = database
        return True

    def reset(self):
        """End what a session left open. False if that was not all."""
        return self.is_free(f"{RESET_OPTIONS} IF @@TRANCOUNT > 0 ROLLBACK;")

    def is_free(self, first=""):
        """Whether it holds no transaction and no application lock. The database's own lock is the one that is left.

        The failed cast empties the error stack, which a refused lock fills until the server crashes.
        """
        reply = self.send(
            f"{first} SELECT @@TRANCOUNT, COUNT(*), TRY_CAST(CAST(COUNT(*) AS varchar(9)) AS uniqueidentifier) "
            f"FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = {self.spid}"
        )
        return not reply.errors and reply.rowsets[0].rows[0][:2] == (0, 1)


def wait_until_ended(spid, login_time):
    """SQL Server lets go of a session's locks a moment after its connection closes, and reuses its number at once."""
    watcher = Wire("master")
    with watcher.connection:
        sql = f"SELECT {_LOGIN_TIME} FROM sys.dm_exec_sessions WHERE session_id = {spid} AND session_id <> @@SPID"
        while watcher.send(sql).check().rowsets[0].rows == [(login_time,)]:
            time.sleep(0.01)


def _read_reply(session):
    """Read token by token, because a cursor drops the errors and outputs that follow a rowset."""
    rowsets, session.output_params = [], {}
    session.begin_response()
    while session.state != tds_base.TDS_IDLE:
        token = session.get_token_id()
        try:
            session.process_token(token)
        except pytds.Error:
            if token not in _DONE:
                raise
        if token in _ROW:
            rowsets[-1].rows.append(tuple(session.row))
        elif token == tds_base.TDS7_RESULT_TOKEN:
            rowsets.append(Rowset(session.res_info.columns, []))
    return Reply(
        rowsets,
        [column.value for column in session.output_params.values()],
        [tds_base._create_exception_by_message(m) for m in session.messages if m["priv_msg_type"]],
        [m["message"] for m in session.messages if not m["priv_msg_type"]],
    )


# Babelfish keeps every plan that a connection has made, and walks them all for each temporary table.
_MOST_REQUESTS = 2000


class WirePool:
    def __init__(self, kind=Wire):
        self._kind = kind
        self._idle = []
        self._lock = threading.Lock()

    def take(self, database, *, for_long=False):
        """The idle connection that has seen the most statements. One who keeps it `for_long` gets the next."""
        while True:
            with self._lock:
                if len(self._idle) <= for_long:
                    break
                self._idle.sort(key=lambda wire: -wire.requests)
                wire = self._idle.pop(int(for_long))
            try:
                if wire.use(database):
                    return wire
            except pytds.DatabaseError:
                self.keep(wire)
                raise
        return self._kind(database)

    def keep(self, wire):
        if wire.requests > _MOST_REQUESTS:
            wire.connection.close()
            return
        with self._lock:
            self._idle.append(wire)

    def leave(self, database):
        with self._lock:
            self._idle = [wire for wire in self._idle if wire.database != database or wire.use("master")]

    def close(self):
        while self._idle:
            self._idle.pop().connection.close()


wires = WirePool()
