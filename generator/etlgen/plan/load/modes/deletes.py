"""The rows of an upsert or a history that the source no longer has."""

from etlgen.plan.load.modes.base import Mode
from etlgen.plan.load.statement import Statement
from etlgen.tsql.queries import without_comments

_SPARED = 1
"""In a small table, one row is already over the default's share."""


class Deleting:
    """Each method gives the statements for the mode's method of that name, or none if the spec has no `deletes`."""

    def __init__(self, mode: Mode, versions: object = None) -> None:
        """`versions` describes a history's columns to its template."""
        self.mode, self.deletes, self.versions = mode, mode.task.deletes, versions
        self.removes = bool(self.deletes and self.deletes.action == "remove")
        self.tables = {"returned": mode.ctx.own("Returned"), "removed": mode.ctx.own("Removed") if self.removes else ""}
        """Beside a watermark. The second tells a removed key from one that the target never had, as if discarded."""

    def _say(self, macro: str, **more: object) -> list[Statement]:
        if not self.deletes:
            return []
        where = without_comments(self.deletes.where or "")
        plan = {"action": self.deletes.action, "where": where, "versions": self.versions, "mark": self.mode.mark}
        return [self.mode.say(f"deletes.{macro}", plan=plan | self.tables, **more)]

    def skip(self) -> list[Statement]:
        if self.deletes and self.mode.mark:
            self.mode.ctx.add_sql(self.mode.connection, "load/deleted_keys.sql.j2", **self.tables)
        return self._say("find_gone")

    def limits(self) -> list[Statement]:
        return self._say("test_loss", spared=self.mode.limit_loss("10%", _SPARED)) if self.deletes else []

    def write(self) -> list[Statement]:
        return self._say("write")

    def is_deleted(self) -> Statement | None:
        return self._say("is_gone")[0] if self.removes else None

    def finish(self) -> list[Statement]:
        return self._say("finish")
