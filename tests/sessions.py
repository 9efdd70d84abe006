"""The executor's sessions in the tests: the product's own class and driver, with Babelfish's faults worked around."""

import re
import time

from pytds import tds_base

from etlgen.db.session import driver
from etlgen.executor.session import RealColumn, ServerError, Session, bind
from etlgen.sqltypes import parse_type
from tests.wire import OWN_SESSION, Wire, WirePool, dsn_for, wait_until_ended, without_texts

_GUID = re.compile(r"\{?([0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})\}?")
_RELEASE = "IF APPLOCK_MODE('public', ?, 'Session') <> 'NoLock' EXEC sp_releaseapplock ?, 'Session'"
_RETURN_CODE = re.compile(r"(INSERT INTO @Returned\s+EXEC )@Code = ")
_DESCRIPTION = re.compile(r"sys\.dm_exec_describe_first_result_set_for_object\(.*\), 0\)")
_SEQUENCE = (
    "FROM pg_catalog.pg_sequence AS s INNER JOIN pg_catalog.pg_depend AS d ON d.objid = s.seqrelid "
    "WHERE CAST(d.refobjid AS int) = OBJECT_ID(?)"
)
_TYPES = {
    **dict.fromkeys([tds_base.SYBINT1, tds_base.SYBINT2, tds_base.SYBINT4, tds_base.SYBINT8, tds_base.SYBINTN], "int"),
    **dict.fromkeys([tds_base.SYBREAL, tds_base.SYBFLT8, tds_base.SYBFLTN], "float"),
    **dict.fromkeys([tds_base.SYBBIT, tds_base.SYBBITN], "bit"),
    **dict.fromkeys([tds_base.SYBMONEY, tds_base.SYBMONEY4, tds_base.SYBMONEYN], "money"),
    **dict.fromkeys([tds_base.SYBDATETIME, tds_base.SYBDATETIME4, tds_base.SYBDATETIMN], "datetime"),
    **dict.fromkeys([tds_base.SYBDECIMAL, tds_base.SYBNUMERIC], "decimal({precision},{scale})"),
    **dict.fromkeys([tds_base.XSYBCHAR, tds_base.XSYBVARCHAR], "varchar({size})"),
    **dict.fromkeys([tds_base.XSYBNCHAR, tds_base.XSYBNVARCHAR], "nvarchar({size})"),
    **dict.fromkeys([tds_base.XSYBBINARY, tds_base.XSYBVARBINARY], "varbinary({size})"),
    **dict.fromkeys([tds_base.SYBNTEXT, tds_base.SYBMSXML], "nvarchar(max)"),
    tds_base.SYBTEXT: "varchar(max)",
    tds_base.SYBIMAGE: "varbinary(max)",
    tds_base.SYBMSDATE: "date",
    tds_base.SYBUNIQUE: "uniqueidentifier",
    tds_base.SYBMSTIME: "time({precision})",
    tds_base.SYBMSDATETIME2: "datetime2({precision})",
    tds_base.SYBMSDATETIMEOFFSET: "datetimeoffset({precision})",
}
_NARROWER = {("int", 1): "tinyint", ("int", 2): "smallint", ("int", 8): "bigint", ("float", 4): "real"}
_FIXED_SIZES = {tds_base.SYBINT1: 1, tds_base.SYBINT2: 2, tds_base.SYBINT8: 8, tds_base.SYBREAL: 4}


def _type_of(serializer):
    code = serializer.get_typeid()
    size = "max" if "Max" in type(serializer).__name__ else int(_FIXED_SIZES.get(code) or serializer.size or 0)
    name = _NARROWER.get((_TYPES[code], size), _TYPES[code])
    return parse_type(name.format(size=size, precision=serializer.precision, scale=serializer.scale))


def with_stand_ins(sql, code=0, names=()):
    """Babelfish's INSERT ... EXEC cannot take a return code, and it cannot name the columns of a procedure's result."""
    rows = ", ".join(f"({place}, N''{name}'')" for place, name in enumerate(names, start=1))
    described = f"(SELECT * FROM (VALUES {rows or '(0, CAST(NULL AS sysname))'}) AS x (column_ordinal, name))"
    return _DESCRIPTION.sub(described, _RETURN_CODE.sub(rf"SET @Code = {code}; \1", sql))


def connect(database):
    return driver().connect(dsn_for(database), autocommit=True, timeout=60)


class SqlServerSession(Session):
    def __init__(self, database):
        super().__init__(connect(database))
        self._session = self.query(OWN_SESSION).rows[0]

    def close(self):
        """Returns once the server has let go of the session's locks."""
        super().close()
        wait_until_ended(*self._session)


class DriverWire(Wire):
    """A pooled connection of the product's driver."""

    def open(self):
        self.connection = connect(self.database)

    def send(self, sql, params=()):
        self.requests += 1
        return Session(self.connection)._exchange(sql, params)

    def use(self, database):
        if database != self.database and self.send(f"USE [{database}]").errors:
            self.connection.close()
            return False
        self.database = database
        return True


driver_wires = WirePool(DriverWire)


class BabelfishSession(Session):
    """Borrows a warm connection, and gives it back if it holds no state."""

    disconnects = False
    """Whether a session that holds a run's lock ends by losing its connection, which is slow."""
    return_code = 0
    result_names = ()
    """Stand in for what a source's procedure returns, and for the server's description of its result."""

    def __init__(self, database, *, is_retained):
        self._database, self._is_retained = database, is_retained
        self._wire = driver_wires.take(database.name, for_long=is_retained)
        self._executions, self._has_lasting_state, self._needs_reset, self._in_transaction = set(), False, False, False
        super().__init__(self._wire.connection)

    def send(self, sql, arguments=()):
        self._has_lasting_state |= self._database.leaves_state(sql)
        if self._is_retained:
            self._executions |= {found[1] for each in arguments if (found := _GUID.fullmatch(str(each.value)))}
        return super().send(sql, arguments)

    def read(self, sql, arguments):
        return super().read(with_stand_ins(sql, self.return_code, self.result_names), arguments)

    def run_batch(self, sql):
        self._needs_reset = True
        super().run_batch(self._database._for_babelfish(sql))

    def _exchange(self, sql, *values):
        self._wire.requests += 1
        self._in_transaction |= sql == "BEGIN TRANSACTION"
        self._needs_reset |= bool(re.search(r"(?i)\bEXEC|TRAN|applock|\bSET\b", without_texts(sql)))
        reply = super()._exchange(sql, *values)
        self._needs_reset |= bool(reply.errors)
        return reply

    def describe(self, sql, arguments=(), *, impatient=False):
        """Babelfish describes only a plain SELECT, and slowly, so the statement is run for one row."""
        impatient |= self._in_transaction  # The other connection may meet this one's locks.
        with self._database.connect() as other, other.tidy():
            other.execute(f"SET LOCK_TIMEOUT {5000 if impatient else -1}; SET ROWCOUNT 1")
            reply = other.send(*bind(with_stand_ins(sql, self.return_code, self.result_names), arguments))
            other.execute("SET ROWCOUNT 0; SET LOCK_TIMEOUT -1")
        if reply.errors:
            raise ServerError(reply.errors[0].text)
        return [
            RealColumn(each.column_name, bool(each.flags & each.fNullable), _type_of(each.serializer))
            for each in reply.rowsets[0].columns
        ]

    def last_identity(self, table):
        """Babelfish's sys.identity_columns is slow, wrong before a first row, and fails beside any DROP DATABASE."""
        return self.scalar(
            f"SELECT COALESCE(pg_catalog.pg_sequence_last_value(s.seqrelid), s.seqstart - 1) {_SEQUENCE}", table
        )

    def reseed(self, table, last):
        """DBCC CHECKIDENT can crash Babelfish."""
        start = self.scalar(f"SELECT s.seqstart {_SEQUENCE}", table)
        values = f"{max(last, start)}, CAST('{str(last >= start).lower()}' AS pg_catalog.bool)"
        self.execute(f"SELECT pg_catalog.setval(s.seqrelid, {values}) {_SEQUENCE}", table)

    def close(self):
        """Returns once the server has let go of the session's locks."""
        wire = self._wire
        for name in () if self.disconnects else (f"etlgen run {guid}" for guid in self._executions):
            for spelling in (name, name.lower()):
                wire.send(_RELEASE, [spelling] * 2)
        if not self._has_lasting_state and (not self._needs_reset or wire.reset()):
            driver_wires.keep(wire)
            return
        super().close()
        with type(self._database)("master") as master:
            while master.scalar("SELECT COUNT(*) FROM pg_catalog.pg_locks WHERE pid = ?", [wire.spid]):
                time.sleep(0.01)
