"""Adds the rows with new keys, and updates those that have changed."""

from functools import cached_property

from etlgen.plan.load.layout import TableColumn
from etlgen.plan.load.modes.base import ModeTraits
from etlgen.plan.load.modes.deletes import Deleting
from etlgen.plan.load.modes.table import TableMode
from etlgen.plan.load.statement import Statement
from etlgen.plan.load.undo import Undo, undo_by_key
from etlgen.spec.package import LoadTask


class Upsert(TableMode):
    traits = ModeTraits("5%", 0, keeps_rows=True, updates_rows=True, if_stopped="The target is untouched.")

    @cached_property
    def deleting(self) -> Deleting:
        return Deleting(self)

    @staticmethod
    def identity_candidates(task: LoadTask) -> list[str]:
        return task.key

    def compared_columns(self) -> list[TableColumn]:
        return self.layout.stored

    def is_deleted(self) -> Statement | None:
        return self.deleting.is_deleted()

    def skip(self) -> list[Statement]:
        older = [self.say("duplicates.discard_older")] if self.layout.has_stored_versions else []
        return [*older, *self.deleting.skip()]

    def match(self) -> list[Statement]:
        return [self.say("modes/table.match_by_key", if_different="Update")]

    def limits(self) -> list[Statement]:
        return [self.say("common.test_limits"), *self.deleting.limits()]

    def write(self) -> list[Statement]:
        return [*self.deleting.write(), self.say("modes/upsert.write" if self.layout.updated else "modes/table.insert")]

    def undo(self) -> Undo:
        return undo_by_key(self.ctx, self.layout, self.layout.updated, self.is_deleted())

    def finish(self) -> list[Statement]:
        return self.deleting.finish()
