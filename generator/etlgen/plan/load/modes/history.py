"""Keeps each version of a row: a type 2 dimension."""

from functools import cached_property

from etlgen.plan.load import values
from etlgen.plan.load.layout import Field, Layout, TableColumn, names
from etlgen.plan.load.modes.base import ModeTraits
from etlgen.plan.load.modes.deletes import Deleting
from etlgen.plan.load.modes.table import TableMode, define_target
from etlgen.plan.load.statement import Statement
from etlgen.plan.load.undo import Undo, undo_versions
from etlgen.plan.load.version_ends import FAR, exclusive_end, stored_end
from etlgen.plan.model import SqlPart
from etlgen.plan.stamps import digest
from etlgen.quoting import sql_name, sql_text
from etlgen.spec import changes
from etlgen.spec.package import LoadTask
from etlgen.sqltypes import SqlType

_PLACEHOLDERS = {"bit": "0", "binary": "0x", "date": "'19000101'", "datetime": "'19000101'", "time": "'00:00'"}


class Versions:
    """A history's columns, by what a change of each one means."""

    def __init__(self, layout: Layout, history: changes.History, confirmations: str) -> None:
        self.spec = history
        self.surrogate, self.valid_from = sql_name(history.surrogate), sql_name(history.valid_from)
        self.valid_to, self.current = sql_name(history.valid_to), history.current and sql_name(history.current)
        self.changed_at = layout[history.changed_at] if history.changed_at else None
        self.confirmations = confirmations if self.changed_at else ""
        """The table of the times at which a version was read again unchanged."""
        has_offset = self.changed_at and self.changed_at.type.name == "datetimeoffset"
        self.time = SqlType("datetimeoffset" if has_offset else "datetime2", scale=7)
        """The type in which times are worked on."""
        self.open_end = f"CAST({sql_text(history.open_end)} AS {self.time})" if history.open_end else ""
        self.far, self.end = FAR, exclusive_end(f"t.{self.valid_to}", history.end_gap)
        """The first moment at which a version `t` of the target no longer holds."""
        self.checks_gap = history.end_gap != changes.NO_GAP
        self.has_whole_days = (history.end_gap or "").endswith("day")
        self.yes, self.no = [sql_text(text) for text in history.current_values] or ["1", "0"]
        self.closes = bool(layout.task.deletes and layout.task.deletes.action == "close")

        timestamps = {history.changed_at, layout.task.watermark and layout.task.watermark.column}
        self.overwritten: list[Field] = []
        self.tracked: list[Field] = []
        for field in layout.compared:
            if field.key_position or field.column.name in history.overwrite or field is layout.delete_mark:
                self.overwritten.append(field)
            elif field.column.name not in timestamps:
                self.tracked.append(field)
        # An existing table may have wider types than a new one gets, and undo must lose nothing of them.
        self.own = [TableColumn(name, SqlType("datetimeoffset", scale=7)) for name in (self.valid_from, self.valid_to)]
        flag = SqlType("nvarchar", 400) if history.current_values else SqlType("bit")
        self.own += [TableColumn(self.current, flag)] if self.current else []

    def stored_end(self, exclusive: str) -> str:
        """What `valid_to` gets for a version that stops holding at this time, which is NULL if it still holds."""
        end = stored_end(exclusive, self.spec.end_gap)
        return f"COALESCE({end}, {self.open_end})" if self.open_end else end


class History(TableMode):
    traits = ModeTraits("5%", 0, keeps_rows=True, updates_rows=True, if_stopped="The target is untouched.")

    @cached_property
    def versions(self) -> Versions:
        assert self.task.history
        name = f"{self.ctx.own_name('Confirmed')}_{digest(self.layout.table.casefold())[:8]}"
        return Versions(self.layout, self.task.history, self.ctx.shared(name))

    @cached_property
    def deleting(self) -> Deleting:
        return Deleting(self, self.versions)

    def _step(self, name: str) -> Statement:
        return self.say(f"modes/history/{name}", v=self.versions)

    def _if_values_spread(self, macro: str) -> list[Statement]:
        """For a load that can bring several rows of a key, of which one overwrites the others."""
        return [self._step(f"refusals.{macro}")] if self.versions.changed_at and self.versions.spec.overwrite else []

    @staticmethod
    def identity_candidates(task: LoadTask) -> list[str]:
        return []

    def define(self) -> None:
        layout, v = self.layout, self.versions
        types = {sql_name(name): sql_type for name, sql_type, _ in self.task.own_columns}
        numbering = f"DEFAULT (NEXT VALUE FOR {v.spec.sequence})" if v.spec.sequence else "IDENTITY (1, 1)"
        more = [
            f"{v.surrogate} {types[v.surrogate]} NOT NULL {numbering}",
            f"{v.valid_from} {types[v.valid_from]} NOT NULL",
            f"{v.valid_to} {types[v.valid_to]} {'NOT NULL' if v.open_end else 'NULL'}",
            *([f"{v.current} {types[v.current]} NOT NULL"] if v.current else []),
            f"UNIQUE ({names(layout.key)}, {v.valid_from}, {v.surrogate})",
        ]
        define_target(self.ctx, layout, more=more, key=v.surrogate)
        if v.spec.unknown_member:
            row = {f.name: _placeholder(f) for f in layout.fields if f.is_written and not f.column.nullable}
            member: dict[str, object] = {"table": layout.table, "v": v, "row": row}
            self.ctx.plan.targets.append(SqlPart(self.connection, "load/unknown_member.sql.j2", member))
        if v.confirmations:
            self.ctx.add_sql(self.connection, "load/confirmations.sql.j2", v=v)

    def prepare(self) -> list[Statement]:
        ends = [self._step("checks.define_ends")] if self.versions.changed_at else []
        return [*ends, *super().prepare(), self._step("checks.prepare"), *self._if_values_spread("prepare")]

    def compared_columns(self) -> list[TableColumn]:
        return [*self.layout.stored, *self.versions.own]

    def is_deleted(self) -> Statement | None:
        return self.deleting.is_deleted()

    def skip(self) -> list[Statement]:
        layout, v = self.layout, self.versions
        statements = [self._step("checks.reject_far_starts")] if v.changed_at else []
        # Only its tracked columns still say which revision a past version was.
        if layout.has_stored_versions and (not v.changed_at or all(field in v.tracked for field, _ in layout.versions)):
            statements.append(self.say("duplicates.discard_older", v=v))
        return [*statements, *self.deleting.skip()]

    def match(self) -> list[Statement]:
        return [
            *self._if_values_spread("retry_earlier_rows"),
            self._step("versions.find_changed_keys"),
            self._step("versions.lay_out_versions"),
            self._step("versions.choose_actions"),
        ]

    def limits(self) -> list[Statement]:
        return [self.say("common.test_limits"), *self._if_values_spread("search_further"), *self.deleting.limits()]

    def write(self) -> list[Statement]:
        return [*self.deleting.write(), self._step("write.write")]

    def undo(self) -> Undo:
        v = self.versions
        surrogate = TableColumn(v.surrogate, SqlType("bigint"), is_key=True)
        touched = self._step("write.list_touched"), self._step("write.list_added")
        return undo_versions(self.ctx, self.layout, surrogate, v.own, touched, self.is_deleted(), v.confirmations)

    def finish(self) -> list[Statement]:
        confirming = [self._step("write.confirm")] if self.versions.confirmations else []
        return [self._step("checks.refuse_reserved"), *confirming, *self.deleting.finish()]


def _placeholder(field: Field) -> str:
    """What the unknown member has where a value is needed. Its key should be one that no source gives."""
    family, length = field.type.family, values.limited_length(field.type)
    if family == "text":
        return "N'?'" if field.key_position or (length and length < len("Unknown")) else "N'Unknown'"
    if family == "guid":
        return "'00000000-0000-0000-0000-000000000000'"
    is_signed = field.type.name != "tinyint"
    return _PLACEHOLDERS.get(family) or (
        "N''" if family == "other" else "-1" if field.key_position and is_signed else "0"
    )
