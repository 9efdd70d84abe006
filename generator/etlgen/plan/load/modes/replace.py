"""Puts the rows that were read in the place of all the target's."""

from etlgen.plan.load.layout import TableColumn
from etlgen.plan.load.modes.base import Mode, ModeTraits
from etlgen.plan.load.modes.table import TableMode, define_target
from etlgen.plan.load.statement import Statement
from etlgen.plan.load.undo import Undo, undo_by_hash
from etlgen.spec.package import LoadTask

_SMALL_TABLE = 19


def _limit_loss(mode: Mode) -> int:
    """A source that has shrunk to under a tenth was probably cut, unless the spec allows even an empty one."""
    return mode.limit_loss("100%" if mode.task.limits.min_rows == 0 else "90%", _SMALL_TABLE)


class Replace(TableMode):
    traits = ModeTraits("0", 1, keeps_rows=False, updates_rows=False, if_stopped="The target is untouched.")

    def compared_columns(self) -> list[TableColumn]:
        return []

    def is_deleted(self) -> Statement:
        return self.say("modes/replace.is_replaced")

    def skip(self) -> list[Statement]:
        return []

    def match(self) -> list[Statement]:
        return []

    def limits(self) -> list[Statement]:
        return [
            self.say("common.test_limits", replaces=True),
            self.say("modes/replace.test_loss", spared=_limit_loss(self)),
        ]

    def write(self) -> list[Statement]:
        return [self.say("modes/replace.clear"), self.say("modes/table.insert")]

    def undo(self) -> Undo:
        return undo_by_hash(self.ctx, self.layout, self.is_deleted(), is_whole=True)

    def finish(self) -> list[Statement]:
        return []


class Unstaged(Mode):
    """The package empties the target, and its data flow fills it. What is left for Apply is to count."""

    traits = ModeTraits("0", 1, keeps_rows=False, updates_rows=False, if_stopped="The target is partly loaded.")

    @staticmethod
    def identity_candidates(task: LoadTask) -> list[str]:
        return []

    def prepare(self) -> list[Statement]:
        self.ctx.use(self.connection, "targets")
        define_target(self.ctx, self.layout)
        procedure, spared = self.ctx.own("Empty"), _limit_loss(self)
        self.ctx.add_sql(
            self.connection, "load/empty_target.sql.j2", procedure=procedure, load=self.layout, spared=spared
        )
        return []

    def skip(self) -> list[Statement]:
        return []

    def commit(self, known_rejects: list[Statement]) -> list[Statement]:
        return [
            self.say("modes/unstaged.count"),
            self.say("common.test_limits", replaces=True),
            self.say("common.begin_transaction"),
        ]

    def finish(self) -> list[Statement]:
        return []
