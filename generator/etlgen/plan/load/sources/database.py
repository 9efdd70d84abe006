"""Tables, queries and procedures as a source."""

from dataclasses import replace
from functools import cached_property

from etlgen.plan.flow import FlowColumn
from etlgen.plan.load import values
from etlgen.plan.load.folding import first_of
from etlgen.plan.load.layout import Field, TableColumn, is_wide
from etlgen.plan.load.sources import query
from etlgen.plan.load.sources.base import LONGEST_TEXT, Read, Source, SourceTraits, Stage
from etlgen.plan.load.sources.procedure import procedure_read
from etlgen.plan.load.statement import Statement, statement
from etlgen.plan.load.watermark import Mark
from etlgen.plan.stamps import is_starter
from etlgen.plan.state import define_task
from etlgen.quoting import sql_text
from etlgen.spec.columns import Column
from etlgen.spec.endpoints import DatabaseSource
from etlgen.spec.project import Connection
from etlgen.sqltypes import SqlType

_STAGED_AS = {"xml": values.LONG_TEXT, "hierarchyid": SqlType("varbinary", 892)}
_IN_A_CODE_PAGE = ("str", "text")
"""Every other type of a data flow holds all values of the type to which our query casts, so no row can fail there."""


class DatabaseRows(Source):
    traits = SourceTraits(min_rows=0, fields_may_shift=False, if_stopped="")

    @cached_property
    def _sources(self) -> list[tuple[DatabaseSource, Connection]]:
        connections = self.ctx.project.connections
        return [(each, connections[each.connection]) for each in self.task.sources if isinstance(each, DatabaseSource)]

    @cached_property
    def _is_sql_server(self) -> list[bool]:
        return [database.is_sql_server for _, database in self._sources]

    @cached_property
    def _is_wide(self) -> bool:
        return is_wide(self.task)

    def staged_type(self, column: Column) -> SqlType:
        given = column.source_type or column.type
        if given.family == "other":
            return _STAGED_AS.get(given.name, values.LONG_BINARY)
        if not all(self._is_sql_server):
            return (
                values.longer(values.modern(given), query.FOREIGN_SPARE) if not self._is_wide else values.modern(given)
            )
        code_page = self.ctx.project.connections[self.task.target.connection].code_page
        if given.family != "text" or (self._is_wide and all(db.code_page == code_page for _, db in self._sources)):
            return values.modern(given)
        length = values.limited_length(given)
        if length is None or length > LONGEST_TEXT:
            return values.LONG_TEXT
        return SqlType("nvarchar", min(length + query.SPARE, LONGEST_TEXT))

    def define_stage(self) -> Stage:
        columns, definitions = self._flow_columns(), self._staged_columns()
        if any(self._is_sql_server):
            columns.append(query.UNFIT)
            definitions.append(TableColumn(query.UNFIT.name, query.UNFIT_TYPE))
        shape = self._add_stage([f"{column.name} {column.type} NULL" for column in definitions])
        return Stage(self.ctx.own("Stage"), self.ctx.own("Stage"), columns, definitions, shape)

    def reads(self, mark: Mark | None) -> list[Read]:
        reads = [self._read(source, database, mark) for source, database in self._sources]
        if mark and self.task.deletes:
            source, database = self._sources[0]
            reads.append(query.key_read(self.layout, source, database.code_page))
        return [replace(read, redirects=self._redirects(read.connection, read.columns)) for read in reads]

    def _redirects(self, connection: str, columns: list[FlowColumn]) -> bool:
        is_cast = self.layout.is_staged and self.ctx.project.connections[connection].is_sql_server
        return not is_cast or any(column.type.name in _IN_A_CODE_PAGE for column in columns)

    @cached_property
    def _has_flow_rejects(self) -> bool:
        """A starter's saved package has the error outputs of the release that wrote it."""
        is_saved = bool(self.ctx.spec and is_starter(self.ctx.spec[0]))
        return is_saved or any(self._redirects(source.connection, self.stage.columns) for source, _ in self._sources)

    def _read(self, source: DatabaseSource, database: Connection, mark: Mark | None) -> Read:
        if source.procedure:
            return procedure_read(self.layout, source, database.code_page, mark, self.ctx.parameters)
        if database.is_sql_server:
            return query.cast_read(self.layout, source, database.code_page, mark)
        return query.foreign_read(self.layout, source, database.code_page)

    def origin(self) -> str:
        labels = []
        for number, (source, _) in enumerate(self._sources, start=1):
            unnamed = f"query {number}" if len(self._sources) > 1 else "query"
            default = f"{source.connection}: {'.'.join(source.table or source.procedure or [unnamed])}"
            labels.append((str(number), sql_text((source.origin or default)[:400])))
        return first_of(labels, "s.etl_SourceId") if len(labels) > 1 else labels[0][1]

    def is_value(self, field: Field, given: str) -> list[str]:
        return []

    def find_faults(self) -> list[Statement]:
        macros = []
        if query.UNFIT in self.stage.columns:
            self.ctx.use(self.task.target.connection, "unfit values")
            macros.append("find_unfit_values")
        macros += ["set_keys_aside"] * bool(self.task.watermark and self.task.deletes)
        if self._has_flow_rejects:
            self.ctx.use(self.task.target.connection, "flow rejects")
            macros.append("add_flow_rejects")
        return [statement(f"sources/database.{macro}", self.layout, stage=self.stage) for macro in macros]

    def empty(self) -> list[Statement]:
        staged = [statement("common.empty_stage", self.layout)] * self.layout.is_staged
        redirected = [statement("sources/database.clear_flow_rejects", self.layout, key=self.ctx.key)]
        return staged + redirected * self._has_flow_rejects

    def close(self) -> list[Statement]:
        return []


class UnstagedRows(DatabaseRows):
    """The data flow writes straight to the target."""

    def staged_type(self, column: Column) -> SqlType:
        return column.type

    def define_stage(self) -> Stage:
        define_task(self.ctx, self.task.target.connection)
        return Stage(self.layout.table, "", self._flow_columns(), [])

    def reads(self, mark: Mark | None) -> list[Read]:
        ((source, database),) = self._sources
        read = query.plain_read if database.is_sql_server else query.foreign_read
        return [replace(read(self.layout, source, database.code_page), redirects=True)]
