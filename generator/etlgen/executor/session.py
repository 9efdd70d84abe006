"""One session on SQL Server, and all that a run asks of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from etlgen.db.session import driver, message_of, printed_by
from etlgen.diagnostics import EtlgenError
from etlgen.executor.errors import Unsupported
from etlgen.executor.values import Row, Type
from etlgen.quoting import sql_name, sql_text
from etlgen.sqltypes import SqlType, catalog_type, parse_type, utf16_length
from etlgen.tsql import marker_offsets

if TYPE_CHECKING:
    from mssql_python import Connection, Cursor

_MOST_PARAMETERS = 500
_MOST_ERRORS = 20  # A broken connection gives one for every result that is asked for.
_FETCHED_AT_ONCE = 5000
_OUTPUT = "etlgen_output"
_LONGEST_TEXT, _LONGEST_BINARY = 4000, 8000


class ServerError(EtlgenError):
    """What the server or the driver said."""


class Argument(NamedTuple):
    """What a `?` stands for."""

    declaration: str
    value: Any = None
    is_output: bool = False


@dataclass
class Rowset:
    names: list[str]
    rows: list[Row]
    large: list[bool]
    """For each column, whether its type is (max)."""

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.names, row, strict=True)) for row in self.rows]


@dataclass
class Reply:
    """Everything that the server sent for one batch."""

    rowsets: list[Rowset] = field(default_factory=list)
    outputs: Row = ()
    errors: list[ServerError] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)

    def check(self) -> Self:
        if self.errors:
            raise self.errors[0]
        return self


@dataclass(frozen=True)
class RealColumn:
    """A column as the server has it, which need not be as the package remembers it."""

    name: str
    is_nullable: bool
    sql_type: SqlType

    @property
    def type(self) -> Type:
        return Type(**vars(self.sql_type.pipe_type(code_page=0)))

    def is_like(self, type_: Type) -> bool:
        return replace(type_, code_page=0) == self.type


class Database(Protocol):
    def open_session(self, *, is_retained: bool = False) -> Session:
        """A new session, which the caller closes. A retained one lasts for a whole package."""


class Session:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def close(self) -> None:
        self._connection.close()

    def send(self, sql: str, arguments: Sequence[Argument] = ()) -> Reply:
        """Run one batch to its end. Its errors are returned, and not raised."""
        text, values = bind(sql, arguments)
        # The driver has no output parameters, so they come back as a last rowset.
        outputs = [f"{_variable(at)} AS {_OUTPUT}" for at, argument in enumerate(arguments) if argument.is_output]
        reply = self._exchange(f"{text}\n;SELECT {', '.join(outputs)};" if outputs else text, values)
        if outputs and reply.rowsets and reply.rowsets[-1].names == [_OUTPUT] * len(outputs):
            reply.outputs = reply.rowsets.pop().rows[0]
        return reply

    def execute(self, sql: str, *values: Any) -> Reply:
        """Run one batch to its end, and raise its first error."""
        return self._exchange(sql, [_bound(value) for value in values]).check()

    def run_batch(self, sql: str) -> None:
        """Run one batch of a script."""
        self.execute(sql)

    def query(self, sql: str, *values: Any) -> Rowset:
        """The batch's last rowset."""
        rowsets = self.execute(sql, *values).rowsets
        if not rowsets:
            raise ServerError("The statement gives no rows: it must end with a SELECT.")
        return rowsets[-1]

    def scalar(self, sql: str, *values: Any) -> Any:
        rows = self.query(sql, *values).rows
        return rows[0][0] if rows else None

    def read(self, sql: str, arguments: Sequence[Argument]) -> Iterator[Rowset]:
        """The one rowset of a statement, in parts, of which the last is empty."""
        count = 0
        try:
            with closing(self._connection.cursor()) as cursor:
                _start(cursor, *bind(sql, arguments))
                while True:
                    if cursor.description:
                        count += 1
                        while count == 1 and (part := _rowset(cursor, cursor.fetchmany(_FETCHED_AT_ONCE))).rows:
                            yield part
                    if not cursor.nextset():
                        break
        except driver().Error as error:
            raise ServerError(message_of(error)) from None
        if count != 1:
            raise Unsupported(f"{count} rowsets came from {sql}")
        yield part

    def describe(self, sql: str, arguments: Sequence[Argument] = (), *, impatient: bool = False) -> list[RealColumn]:
        """The columns of a statement, found as SSIS finds them. An impatient session waits only briefly for a lock."""
        declared = ", ".join(f"{_variable(position)} {each.declaration}" for position, each in enumerate(arguments))
        call = f"SET LOCK_TIMEOUT {5000 if impatient else -1}; EXEC sys.sp_describe_first_result_set ?, ?;"
        columns = []
        for column in self.query(call, _with_variables(sql), declared or None).dicts():
            try:
                sql_type = parse_type(_declaration(column))
            except ValueError as error:
                raise Unsupported(f"Column {column['name']}: {error}") from None
            columns.append(RealColumn(column["name"], column["is_nullable"], sql_type))
        return columns

    def insert(self, table: str, columns: Sequence[RealColumn], rows: Sequence[Row]) -> list[ServerError]:
        """Insert all of the rows or none, with constraints checked and triggers fired, and return the errors."""
        into = f"INSERT INTO {table} ({', '.join(sql_name(column.name) for column in columns)})"
        values = [[_bound(value) for value in row] for row in rows]
        are_binary = [column.type.name in ("bytes", "image") for column in columns]
        if len(rows) == 1 or len(rows) * len(columns) <= _MOST_PARAMETERS:
            markers = ", ".join(f"CAST(? AS {column.sql_type})" for column in columns)
            sql = f"{into} VALUES {', '.join([f'({markers})'] * len(rows))};"
            return self._exchange(sql, [*itertools.chain(*values)], are_binary * len(rows)).errors

        # The driver inserts row by row, so they gather in a temporary table, from which one statement takes them.
        names = [f"c{number}" for number in range(len(columns))]
        carriers = [
            f"{name} {'varbinary' if is_binary else 'nvarchar'}(max) NULL"
            for name, is_binary in zip(names, are_binary, strict=True)
        ]
        casts = ", ".join(f"CAST({name} AS {column.sql_type})" for name, column in zip(names, columns, strict=True))
        one_row = f"INSERT INTO #batch ({', '.join(names)}) VALUES ({', '.join('?' * len(names))});"
        by_column = zip(zip(*values, strict=True), are_binary, strict=True)
        sizes = [_size(cells, is_binary, is_tight=True) for cells, is_binary in by_column]
        self.execute(f"CREATE TABLE #batch (Position int IDENTITY, {', '.join(carriers)});")
        try:
            if all(size for _, size, _ in sizes):
                with closing(self._connection.cursor()) as cursor:
                    cursor.setinputsizes([*sizes])
                    cursor.executemany(one_row, values)
            else:  # It binds no array of (max) values.
                for row in values:
                    self._exchange(one_row, row, are_binary).check()
            if self.scalar("SELECT COUNT(*) FROM #batch;") != len(rows):
                raise ServerError("The driver did not deliver every row.")
            return self._exchange(f"{into} SELECT {casts} FROM #batch ORDER BY Position;").errors
        except driver().Error as error:
            raise ServerError(message_of(error)) from None
        finally:
            self._exchange("DROP TABLE #batch;")

    def last_identity(self, table: str) -> int | None:
        """The value after which the table's next one comes, if it has an identity column."""
        last = "COALESCE(CAST(last_value AS bigint), CAST(seed_value AS bigint) - CAST(increment_value AS bigint))"
        found: int | None = self.scalar(
            f"SELECT {last} FROM sys.identity_columns WHERE object_id = OBJECT_ID(?);", table
        )
        return found

    def reseed(self, table: str, last: int) -> None:
        """For a table that has had rows."""
        self.execute(f"DBCC CHECKIDENT ({sql_text(table)}, RESEED, {last}) WITH NO_INFOMSGS;")

    def _exchange(self, sql: str, values: Sequence[str | bytes | None] = (), are_binary: Sequence[bool] = ()) -> Reply:
        reply, is_started = Reply(), False
        with closing(self._connection.cursor()) as cursor:
            while len(reply.errors) < _MOST_ERRORS:
                try:
                    if not is_started:
                        is_started = True
                        _start(cursor, sql, values, are_binary)
                    elif not cursor.nextset():
                        break
                    reply.messages += [text for text in printed_by(cursor) if text not in reply.messages]
                    if cursor.description:
                        reply.rowsets.append(_rowset(cursor, []))
                        reply.rowsets[-1].rows = list(map(tuple, cursor.fetchall()))
                except driver().Error as error:
                    if message_of(error) not in map(str, reply.errors):
                        reply.errors.append(ServerError(message_of(error)))
                    elif (error.sqlstate or "HY").startswith(("08", "HY", "24")):  # It would come for ever.
                        break
        return reply


def bind(sql: str, arguments: Sequence[Argument]) -> tuple[str, list[str | bytes | None]]:
    """A batch in which each `?` is a variable of its argument's type, and the values that the batch takes."""
    if not arguments:
        return sql, []
    declared = [
        f"{_variable(position)} {argument.declaration}" + ("" if argument.is_output else " = ?")
        for position, argument in enumerate(arguments)
    ]
    values = [_bound(argument.value) for argument in arguments if not argument.is_output]
    return f"DECLARE {', '.join(declared)}; {_with_variables(sql)}", values


def _variable(position: int) -> str:
    return f"@Marker{position + 1}"


def _with_variables(sql: str) -> str:
    for position, offset in reversed(list(enumerate(marker_offsets(sql)))):
        sql = sql[:offset] + _variable(position) + sql[offset + 1 :]
    return sql


def _declaration(column: dict[str, Any]) -> str:
    """The type of a row of sp_describe_first_result_set, from its numbers."""
    name = (column["system_type_name"] or "a CLR type").partition("(")[0]
    return catalog_type(name, column["max_length"], column["precision"], column["scale"])


def _bound(value: Any) -> str | bytes | None:
    """Values travel as text that every language setting reads alike, so the driver guesses no type and rounds none."""
    if value is None or isinstance(value, str | bytes):
        return value
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds" if value.microsecond % 1000 else "milliseconds")
    if isinstance(value, Decimal):
        return format(value, "f")
    return str(int(value) if isinstance(value, bool) else value)


def _size(cells: Sequence[Any], is_binary: bool, *, is_tight: bool = False) -> tuple[int, int, int]:
    """The ODBC type and size for these values. For many rows it is tight, since each row gets a buffer of that size."""
    most = _LONGEST_BINARY if is_binary else _LONGEST_TEXT
    longest = max(map(len if is_binary else utf16_length, filter(None, cells)), default=1)
    size = 0 if longest > most else longest if is_tight else most
    return driver().SQL_VARBINARY if is_binary else driver().SQL_WVARCHAR, size, 0


def _start(cursor: Cursor, sql: str, values: Sequence[str | bytes | None], are_binary: Sequence[bool] = ()) -> None:
    if not values:
        cursor.execute(sql, use_prepare=False)
        return
    are_binary = are_binary or [isinstance(value, bytes) for value in values]
    cursor.setinputsizes([_size([value], is_binary) for value, is_binary in zip(values, are_binary, strict=True)])
    cursor.execute(sql, list(values))


def _rowset(cursor: Cursor, rows: list[Any]) -> Rowset:
    described = cursor.description or []
    large = [column[1] in (str, bytes) and not 0 < (column[3] or 0) <= _LONGEST_BINARY for column in described]
    return Rowset([column[0] for column in described], list(map(tuple, rows)), large)
