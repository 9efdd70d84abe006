"""Compares specs with the tables that they read and write."""

import contextlib
from collections.abc import Iterator

from etlgen.diagnostics import Diagnostic, EtlgenError, Location
from etlgen.drift.loss import loss, written_loss
from etlgen.drift.own_columns import ALTER_IT, own_column_breaks
from etlgen.drift.parameters import with_samples
from etlgen.drift.procedures import procedure_result
from etlgen.spec import Specs
from etlgen.spec.base import TableName
from etlgen.spec.columns import Column
from etlgen.spec.endpoints import DatabaseSource, TableTarget
from etlgen.spec.lookups import Lookup
from etlgen.spec.mistakes import nearest
from etlgen.spec.package import LoadTask
from etlgen.sqltypes import SqlType
from etlgen.tables.live import Database
from etlgen.tables.model import Catalog, Table, TableColumn, shown


def connections_used(specs: Specs) -> dict[str, set[str]]:
    """The connections that loads read, under `source`, and those that they write or look up in, under `target`."""
    loads = [task for _, task in specs.loads()]
    sources = {each.connection for task in loads for each in task.sources if isinstance(each, DatabaseSource)}
    written = {task.target.connection for task in loads if isinstance(task.target, TableTarget)}
    return {
        "source": sources | {each.connection for task in loads for each in task.lookups if each.connection},
        "target": written | {task.target.connection for task in loads for each in task.lookups if not each.connection},
    }


def live_drift(specs: Specs, connections: list[str]) -> list[Diagnostic]:
    """A connection that cannot be reached is a finding, and the others are still compared."""
    found = []
    for name in connections:
        connection = specs.project.connections[name]
        try:
            with contextlib.closing(Database(connection, name)) as database:
                found += compare(specs, name, database.catalog(), database)
        except EtlgenError as error:
            report = Diagnostic.error if connection.is_sql_server else Diagnostic.warning
            found.append(report(connection.at(), "not-checked", f"{name} was not checked. {error}"))
    return sorted(set(found))


def compare(specs: Specs, connection: str, catalog: Catalog, database: Database | None = None) -> list[Diagnostic]:
    """Compare every load with what one connection holds. Queries can be compared only with a live database."""
    loads = (
        _Load(
            f"{each.package}, task {task.task}", with_samples(specs.project, each, task), connection, catalog, database
        )
        for each, task in specs.loads()
    )
    return sorted({finding for load in loads for finding in load.findings()})


class _Load:
    def __init__(
        self, title: str, task: LoadTask, connection: str, catalog: Catalog, database: Database | None
    ) -> None:
        self.title, self.task, self.connection, self.catalog, self.database = title, task, connection, catalog, database

    def breaks(self, at: Location, code: str, change: str, hint: str) -> Diagnostic:
        return Diagnostic.error(at, code, f"{change} This breaks {self.title}.", hint)

    def findings(self) -> Iterator[Diagnostic]:
        for source in self.task.sources:
            if isinstance(source, DatabaseSource) and source.connection == self.connection:
                yield from self.source(source)
        target = self.task.target
        if target.connection == self.connection and isinstance(target, TableTarget):
            yield from self.target(target)
        for lookup in self.task.lookups:
            if (lookup.connection or target.connection) == self.connection:
                yield from self.lookup(lookup)

    def table(self, name: TableName, at: Location, hint: str) -> Table | Diagnostic:
        table = self.catalog.find(name)
        if table is None:
            near = nearest(shown(name), (shown(other.name) for other in self.catalog.tables.values()))
            change = f"{self.connection} has no table {shown(name)}, or the account cannot see it."
            return self.breaks(at, "missing-table", change, f"{hint} The nearest name is {near}." if near else hint)
        if table.obstacle:
            return Diagnostic.warning(
                at, "not-checked", f"{shown(name)} was not checked for {self.title}. {table.obstacle}"
            )
        return table

    def query(self, source: DatabaseSource | Lookup, noun: str = "query") -> Table | Diagnostic:
        at = source.at("query")
        if self.database is None:
            return Diagnostic.warning(
                at, "not-checked", f"The {noun} of {self.title} can be checked only against a database."
            )
        try:
            return self.database.describe(source.query or "", f"The {noun} fails")
        except EtlgenError as error:
            return self.breaks(at, "broken-query", f"{str(error).rstrip('.')}.", f"Change the {noun}.")

    def missing(self, table: Table, name: str, at: Location, used: list[str], hint: str) -> Diagnostic:
        taken = {each.casefold() for each in used}
        near = nearest(name, (each.name for each in table.columns if each.name.casefold() not in taken))
        hint = f"Was it renamed to {near}? {hint}" if near else hint
        return self.breaks(at, "missing-column", f"{self.place(table)} has no column {name}.", hint)

    def place(self, table: Table) -> str:
        return f"{shown(table.name)} on {self.connection}" if table.name.schema else f"The query on {self.connection}"

    def source(self, source: DatabaseSource) -> Iterator[Diagnostic]:
        if source.procedure:
            table = procedure_result(self.task, source, self.database, self.breaks)
        elif source.table:
            table = self.table(source.table, source.at("table"), "Change the spec.")
        else:
            table = self.query(source)
        if isinstance(table, Diagnostic):
            yield table
            return
        columns = [column for column in self.task.columns if not column.derive]
        yield from self.read(table, columns)
        read = {column.source_name.casefold() for column in columns}
        unread = [each.name for each in table.columns if each.name.rstrip().casefold() not in read and each.known_type]
        if unread and source.table:
            message = f"{self.place(table)} has columns that {self.title} does not read: {', '.join(unread)}."
            yield Diagnostic.warning(self.task.at("columns"), "unread-column", message)
        # A history takes several rows of a key, one for each time. No source keeps a derived key unique.
        names = [*self.task.key, *filter(None, [self.task.history and self.task.history.changed_at])]
        key = [column.source_name for column in columns if column.name in names]
        if key and len(key) == len(names) and table.keys and not self.task.duplicates and not _is_unique(table, key):
            message = f"{self.place(table)} does not keep {', '.join(key)} unique, so {self.title} may reject rows."
            yield Diagnostic.warning(self.task.at("key"), "changed-key", message, "Change `key`, or add `duplicates`.")

    def read(self, table: Table, columns: list[Column]) -> Iterator[Diagnostic]:
        """Compare the columns that are read from a source or a lookup's table."""
        place = self.place(table)
        for column in columns:
            actual = table.column(column.source_name)
            if actual is None:
                used = [each.source_name for each in columns]
                hint = "If it was renamed, give its new name as `from`. If it was dropped, take it out of the spec."
                yield self.missing(table, column.source_name, column.at(), used, hint)
                continue
            expected, subject = column.source_type or column.type, f"{actual.name} of {place}"
            hint = "Change `type`. To have values that do not fit rejected, keep it and give `source_type`."
            yield from self.types(column.at("type"), subject, actual, expected, hint, is_written=False)
            if actual.nullable and not (column.nullable or column.source_type or table.is_view or actual.is_generated):
                change = f"{subject} may be NULL, but the spec says `not null`."
                yield self.breaks(column.at("type"), "changed-nullability", change, hint)

    def types(
        self, at: Location, subject: str, actual: TableColumn, ours: SqlType, hint: str, *, is_written: bool
    ) -> Iterator[Diagnostic]:
        theirs = actual.known_type
        if not actual.declared:
            yield Diagnostic.warning(at, "not-checked", f"{subject} is computed, and a script does not give its type.")
        elif theirs != ours and (is_written or not theirs or actual.widened(theirs) != ours):
            change = f"{subject} is {theirs or actual.declared}, but the spec says {ours}"
            lost: str | None = "it cannot be carried"
            if theirs:
                lost = written_loss(ours, theirs) if is_written else loss(theirs, ours)
            if lost:
                yield self.breaks(at, "changed-type", f"{change}: {lost}.", hint)
            else:
                yield Diagnostic.warning(at, "changed-type", f"{change}. Every value of {self.title} still fits.")

    def target(self, target: TableTarget) -> Iterator[Diagnostic]:
        table = self.table(target.table, target.at("table"), "`etlgen deploy` creates a missing target.")
        if isinstance(table, Diagnostic):
            yield table
            return
        columns = self.task.written_columns
        written = dict(self.task.written_names)
        hint, surrogate = ALTER_IT, self.task.history and self.task.history.surrogate
        identity = self.written_identity(target, table)
        for name, at in written.items():
            actual = table.column(name)
            if actual is None:
                yield self.missing(table, name, at, list(written), hint)
            elif (actual.is_generated or actual.is_rowversion) and name not in (surrogate, identity):
                change = f"{name} of {self.place(table)} is set by the server, so it cannot be written."
                yield self.breaks(at, "generated-column", change, hint)
        for column in columns:
            if (actual := table.column(column.name)) and (not actual.is_generated or column.name == identity):
                subject = f"{actual.name} of {self.place(table)}"
                yield from self.types(column.at("type"), subject, actual, column.type, hint, is_written=True)
                if column.nullable and not actual.nullable:
                    change = f"{subject} refuses NULL, which the spec allows."
                    yield self.breaks(column.at("type"), "changed-nullability", change, hint)
        yield from (self.breaks(*each) for each in own_column_breaks(self.task, table, self.place(table)))
        yield from self.changes(target)
        folded = {name.casefold() for name in written}
        unwritten = {column.name.casefold() for column in self.task.all_columns if not column.write}
        for actual in table.columns:
            is_filled = actual.nullable or actual.has_default or actual.is_generated or actual.is_rowversion
            if not is_filled and actual.name.casefold() not in folded:
                change = f"{actual.name} of {self.place(table)} needs a value, and the spec gives none."
                remedy = "Remove its `write: false`" if actual.name.casefold() in unwritten else "Add it to the spec"
                yield self.breaks(target.at("table"), "unfilled-column", change, f"{remedy}, or give it a default.")

    def written_identity(self, target: TableTarget, table: Table) -> str | None:
        """The identity column that the load can write."""
        if not any(column.is_identity for column in table.columns):
            return None
        from etlgen.plan.load.modes import mode_class  # With it comes the planner, a seventh of a short run.

        names = mode_class(target).identity_candidates(self.task)
        return next((name for name in names if (actual := table.column(name)) and actual.is_identity), None)

    def changes(self, target: TableTarget) -> Iterator[Diagnostic]:
        """What a history and deletes name besides the target's columns."""
        history, deletes = self.task.history, self.task.deletes
        if history and history.sequence and self.database and not self.database.has_object(history.sequence):
            change = f"{self.connection} has no sequence {shown(history.sequence)}, or the account cannot see it."
            yield self.breaks(history.at("sequence"), "missing-table", change, "Create it, or change `sequence`.")
        if deletes and deletes.where:
            yield from self.condition(f"{target.table} AS t", deletes.where, deletes.at("where"), "condition")

    def lookup(self, lookup: Lookup) -> Iterator[Diagnostic]:
        hint = "Create it, or change the lookup."
        table = self.table(lookup.table, lookup.at("table"), hint) if lookup.table else self.query(lookup)
        if isinstance(table, Diagnostic):
            yield table
            return
        for key, names in (("match", list(lookup.match.values())), ("as_of", lookup.bounds)):
            for name in names:
                if not table.column(name):
                    yield self.missing(table, name, lookup.at(key), lookup.reference_columns, f"Change `{key}`.")
        if lookup.as_of:
            yield from self.bounds(table, lookup, lookup.as_of.column)
        if lookup.filter:
            yield from self.condition(f"{lookup.table} AS l", lookup.filter, lookup.at("filter"), "filter")
        yield from self.read(table, lookup.add)

    def bounds(self, table: Table, lookup: Lookup, time: str) -> Iterator[Diagnostic]:
        ours = next(column.type for column in self.task.all_columns if column.name == time)
        comparable = ("integer", "decimal") if ours.family == "integer" else ("date", "datetime")
        for actual in filter(None, map(table.column, lookup.bounds)):
            if (theirs := actual.known_type) and theirs.family not in comparable:
                change = (
                    f"{actual.name} of {self.place(table)} is {theirs}, and is compared with {time}, which is {ours}."
                )
                yield self.breaks(lookup.at("as_of"), "changed-type", change, "Convert it in a `query`.")

    def condition(self, table: str, condition: str, at: Location, noun: str) -> Iterator[Diagnostic]:
        query = f"SELECT 1 AS One FROM {table} WHERE {condition}\n"
        rows = self.query(DatabaseSource.from_checked({"query": query}, {"query": at}), noun)
        if isinstance(rows, Diagnostic):
            yield rows


def _is_unique(table: Table, columns: list[str]) -> bool:
    folded = {name.casefold() for name in columns}
    return any({name.rstrip().casefold() for name in key.columns} <= folded for key in table.keys)
