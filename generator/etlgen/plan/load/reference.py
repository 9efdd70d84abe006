"""Where a lookup's reference rows are: in the target's database, or in a table beside it that a data flow fills."""

from dataclasses import dataclass, field, replace

from etlgen.plan.context import TaskContext
from etlgen.plan.flow import FlowColumn
from etlgen.plan.load import values
from etlgen.plan.load.folding import block, case
from etlgen.plan.load.layout import Layout
from etlgen.plan.load.sources import query
from etlgen.plan.load.sources.base import Read
from etlgen.plan.load.sources.database import DatabaseRows
from etlgen.plan.load.statement import Statement, statement
from etlgen.plan.stamps import digest
from etlgen.quoting import sql_name
from etlgen.spec.base import TableName
from etlgen.spec.columns import Column
from etlgen.spec.endpoints import DatabaseSource, TableTarget
from etlgen.spec.lookups import Lookup
from etlgen.spec.package import LoadTask
from etlgen.sqltypes import SqlType, parse_type
from etlgen.tsql.queries import Query, split_query, without_comments


@dataclass(frozen=True)
class Fetch:
    """The read of a lookup on another connection."""

    number: int
    read: Read
    name: str
    """The bare name of the table that it fills."""
    columns: list[FlowColumn]


@dataclass(frozen=True)
class Reference:
    name: str
    """As messages call it."""
    rows: Query
    """Its body is a table or a derived table, which is given the alias `l`."""
    keys: list[str]
    bounds: list[str]
    added: list[str]
    conditions: list[str]
    checks: list[Statement] = field(default_factory=list)
    unread: dict[int, str] = field(default_factory=dict)
    """By the position of an added column: the text of a value that did not fit on its way here, or NULL."""
    fetch: Fetch | None = None
    has_milliseconds: bool = False
    """Whether a datetime among its bounds has become the millisecond that people see, as it does in our own reads."""

    @property
    def columns(self) -> list[str]:
        return [*self.keys, *self.bounds, *self.added]


def plan_references(ctx: TaskContext, layout: Layout) -> list[Reference]:
    """Add the tables and procedures that lookups on other connections need, and drop those of an earlier spec."""
    connection = layout.task.target.connection
    references = [
        _fetched(ctx, layout, lookup, number) if lookup.connection else _local(lookup)
        for number, lookup in enumerate(layout.task.lookups, start=1)
    ]
    tables = [each.fetch.name for each in references if each.fetch]
    procedures = [ctx.own_name("LookupBegin"), ctx.own_name("LookupEmpty")] if tables else []
    if tables:
        ctx.use(connection, "lookups")
    if layout.is_staged:
        ctx.add_sql(
            connection,
            "load/fetched.sql.j2",
            kept=" ".join([*tables, *procedures]),
            tables=[ctx.shared(name) for name in tables],
            begin=ctx.own("LookupBegin"),
            empty=ctx.own("LookupEmpty"),
        )
    return references


def _local(lookup: Lookup) -> Reference:
    rows = Query("", str(lookup.table), "")
    if lookup.query:
        rows = split_query(lookup.query)
        rows = rows._replace(body=block("(", rows.body, ")"))
    conditions = [f"({without_comments(lookup.filter)})"] if lookup.filter else []
    return _reference(lookup, rows, [sql_name(name) for name in lookup.reference_columns], conditions)


def _reference(lookup: Lookup, rows: Query, names: list[str], conditions: list[str]) -> Reference:
    columns = [f"l.{name}" for name in names]
    first_bound, first_added = len(lookup.match), len(lookup.match) + len(lookup.bounds)
    name = ".".join(lookup.table) if lookup.table else "the lookup's query"
    name += f" on {lookup.connection}" * bool(lookup.connection) + " after its filter" * bool(lookup.filter)
    return Reference(
        name, rows, columns[:first_bound], columns[first_bound:first_added], columns[first_added:], conditions
    )


class _FetchedRows(DatabaseRows):
    """The reference rows as the source of a load of their own, so that they are read as carefully."""

    def _add_stage(self, definitions: list[str]) -> str:
        return digest(repr(definitions))


def _fetched(ctx: TaskContext, layout: Layout, lookup: Lookup, number: int) -> Reference:
    is_sql_server = ctx.project.connections[lookup.connection].is_sql_server
    source = _FetchedRows(ctx, _as_load(layout, lookup, is_sql_server=is_sql_server))
    stage, (read,) = source.stage, source.reads(None)
    name = f"{ctx.own_name(f'Lookup{number}')}_{stage.shape[:8]}"
    table, definitions = ctx.shared(name), [f"{column.name} {column.type} NULL" for column in stage.definitions]
    ctx.add_sql(layout.task.target.connection, "load/stage.sql.j2", stage=table, columns=definitions)

    names = [each.staged_name for each in source.layout.read]
    reference = _reference(lookup, Query("", table, ""), names, ["l.etl_RunId = @RunId"])
    faults = [_Fault(place) for place in range(1, len(names) + 1)] if is_sql_server else []
    first_bound, first_added = len(reference.keys), len(reference.keys) + len(reference.bounds)
    check = statement(
        "lookups.check_fetched",
        layout,
        lookup=lookup,
        number=number,
        table=table,
        name=reference.name,
        is_cast=is_sql_server,
        bad_bounds=[f"{fault.place} > 0" for fault in faults[first_bound:first_added]],
    )
    return replace(
        reference,
        # A value that our column cannot hold matches no row.
        conditions=[*reference.conditions, *(f"{fault.place} = 0" for fault in faults[:first_bound])],
        checks=[check],
        unread={
            layout[c.name].position: fault.text for c, fault in zip(lookup.add, faults[first_added:], strict=False)
        },
        fetch=Fetch(number, read, name, stage.columns),
        has_milliseconds=is_sql_server,
    )


class _Fault:
    """A column's entry in the list of what did not fit in the reference's own query."""

    def __init__(self, position: int) -> None:
        listed = f"COALESCE(l.{query.UNFIT.name}, N'') {values.BINARY}"
        self.place = f"CHARINDEX(NCHAR(31) + N'{position}=', {listed})"
        rest = f"SUBSTRING({listed}, {self.place} + {len(str(position)) + 2}, 200)"
        text = f"LEFT({rest}, CHARINDEX(NCHAR(31), {rest} + NCHAR(31)) - 1)"
        self.text = f"{case([f'{self.place} > 0'], text)} COLLATE DATABASE_DEFAULT"


def _as_load(layout: Layout, lookup: Lookup, *, is_sql_server: bool) -> LoadTask:
    """Each reference column is read in the type of the column that it meets or fills."""
    likes = [(each.type, each.sensitive) for each in layout.named(lookup.match)]
    if lookup.as_of:
        time = layout[lookup.as_of.column].type
        likes += [(_finest(time) if is_sql_server else time, False)] * len(lookup.bounds)
    likes += [(column.type, layout[column.name].sensitive) for column in lookup.add]
    columns = [
        Column.from_checked({"name": f"Column{place}", "from_": name, "type": sql_type, "sensitive": is_secret}, {})
        for place, (name, (sql_type, is_secret)) in enumerate(zip(lookup.reference_columns, likes, strict=True), 1)
    ]
    rows: dict[str, object] = {"table": lookup.table, "query": lookup.query}
    if lookup.filter:
        rows = {"query": f"SELECT * FROM {lookup.table} AS l\nWHERE {without_comments(lookup.filter)}"}
    target = {"connection": layout.task.target.connection, "table": TableName("", ""), "mode": "replace"}
    parts = {
        "task": layout.task.task,
        "sources": [DatabaseSource.from_checked({"connection": lookup.connection, **rows}, {})],
        "target": TableTarget.from_checked(target, {}),
        "columns": columns,
    }
    return LoadTask.from_checked(parts, {})


def _finest(time: SqlType) -> SqlType:
    """A version's bounds may have more digits than the row's time, or lie beyond its range."""
    if time.family == "integer":
        return SqlType("bigint")
    return parse_type("datetimeoffset(7)" if time.name == "datetimeoffset" else "datetime2(7)")
