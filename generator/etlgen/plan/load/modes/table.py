"""What the modes that write staged rows to a table share: the target's checks, and the search for refused rows."""

from abc import abstractmethod

from etlgen.plan.context import TaskContext
from etlgen.plan.load.layout import Layout, TableColumn
from etlgen.plan.load.modes.base import Mode
from etlgen.plan.load.statement import Statement
from etlgen.plan.load.undo import Undo
from etlgen.plan.model import SqlPart
from etlgen.plan.roles import loader_name
from etlgen.quoting import sql_name
from etlgen.spec.package import LoadTask
from etlgen.sqltypes import LONGEST_CLUSTERED_KEY

_GRANTS = {
    "SELECT": "A load compares the table's definition with its spec, which takes a permission on the table.",
    "INSERT": "An unstaged load writes to the table itself.",
}


class TableMode(Mode):
    @abstractmethod
    def compared_columns(self) -> list[TableColumn]:
        """The target's columns that it reads."""

    @abstractmethod
    def is_deleted(self) -> Statement | None:
        """The condition on which the write deletes a row `t` of the target, if it ever does."""

    @abstractmethod
    def match(self) -> list[Statement]:
        """Give an action to each row that is not simply inserted. This runs again after a refusal."""

    @abstractmethod
    def limits(self) -> list[Statement]: ...

    @abstractmethod
    def write(self) -> list[Statement]:
        """The body of the procedure in write.sql.j2."""

    @abstractmethod
    def undo(self) -> Undo: ...

    @staticmethod
    def identity_candidates(task: LoadTask) -> list[str]:
        """The columns that it can write even if they are an identity, which can be inserted but not updated."""
        return [column.name for column in task.written_columns]

    def define(self) -> None:
        define_target(self.ctx, self.layout)

    def prepare(self) -> list[Statement]:
        self.ctx.use(self.connection, "targets", "refusals")
        self.define()
        read = [column.name for column in self.compared_columns()]
        return [
            self.say("modes/table.check_target", deletes_rows=bool(self.is_deleted())),
            *([self.say("common.refuse_masks", table=self.layout.table, columns=read)] if read else []),
            self.say("common.define_rows"),
        ]

    def commit(self, known_rejects: list[Statement]) -> list[Statement]:
        assert self.layout.target
        before, after = self.undo() if self.layout.target.undo else ([], [])
        procedure = self.ctx.own("Write")
        self.ctx.add_sql(self.connection, "load/write.sql.j2", procedure=procedure, statements=self.write())
        return [
            self.say(
                "modes/table.write_until_accepted",
                procedure=procedure,
                judging=[*self.match(), *known_rejects, *self.limits()],
                before=before,
                after=after,
                is_deleted=self.is_deleted(),
            )
        ]


def define_target(ctx: TaskContext, layout: Layout, *, more: list[str] | None = None, key: str = "") -> None:
    """Add the table to targets.sql. `more` defines columns of the mode's own, and `key` takes the spec's place."""
    target = layout.target
    assert target
    fields = [field for field in layout.fields if field.is_written]
    columns = [f"{f.name} {f.column.type} {'NULL' if f.column.nullable else 'NOT NULL'}" for f in fields]
    columns += [*(f"{column.name} {column.type} NULL" for column in layout.audit), *(more or [])]
    is_long = not key and sum(field.type.most_bytes for field in layout.key) > LONGEST_CLUSTERED_KEY
    if key := key or ", ".join(field.name for field in layout.key):
        kind = " NONCLUSTERED" if is_long else ""
        columns.append(f"CONSTRAINT {sql_name(f'PK_{target.table.name}'[:128])} PRIMARY KEY{kind} ({key})")
    definition: dict[str, object] = {"table": layout.table, "schema_name": target.table.schema, "columns": columns}
    ctx.plan.targets.append(SqlPart(target.connection, "load/target.sql.j2", definition))
    for right in ["SELECT"] if target.staging else _GRANTS:
        grant = {"table": layout.table, "role": loader_name(ctx.schema), "right": right, "why": _GRANTS[right]}
        ctx.plan.targets.append(SqlPart(target.connection, "load/grant.sql.j2", dict(grant)))
