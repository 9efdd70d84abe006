"""Adds the rows that the target lacks: by their key, by their values where a watermark reads them again, or all."""

from etlgen.plan.load.layout import TableColumn
from etlgen.plan.load.modes.base import ModeTraits
from etlgen.plan.load.modes.table import TableMode
from etlgen.plan.load.seen import plan_seen_rows
from etlgen.plan.load.sources.base import Source
from etlgen.plan.load.statement import Statement
from etlgen.plan.load.undo import Undo, undo_by_hash, undo_by_key
from etlgen.plan.load.watermark import Mark


class Append(TableMode):
    traits = ModeTraits("5%", 0, keeps_rows=True, updates_rows=False, if_stopped="The target is untouched.")

    def __init__(self, source: Source, mark: Mark | None) -> None:
        super().__init__(source, mark)
        self.seen = plan_seen_rows(source, mark) if mark and not self.layout.key else None

    def compared_columns(self) -> list[TableColumn]:
        is_read = self.layout.key or self.mark or any(rule.series for rule in self.task.rules)
        return self.layout.stored if is_read else []

    def is_deleted(self) -> None:
        return None

    def skip(self) -> list[Statement]:
        return [self.say("duplicates.discard_older")] if self.layout.key and self.layout.has_stored_versions else []

    def commit(self, known_rejects: list[Statement]) -> list[Statement]:
        return [*self._on_seen_rows("match_listed", "match_target", "settle"), *super().commit(known_rejects)]

    def match(self) -> list[Statement]:
        return [self.say("modes/table.match_by_key", if_different="Discard")] if self.layout.key else []

    def limits(self) -> list[Statement]:
        return [self.say("common.test_limits")]

    def write(self) -> list[Statement]:
        return [self.say("modes/table.insert")]

    def undo(self) -> Undo:
        if self.layout.key:
            return undo_by_key(self.ctx, self.layout, [], None)
        return undo_by_hash(self.ctx, self.layout, None)

    def finish(self) -> list[Statement]:
        return [self.say("modes/append.warn_of_changes")] if self.layout.key else self._on_seen_rows("remember")

    def _on_seen_rows(self, *macros: str) -> list[Statement]:
        return [self.say(f"seen.{macro}", seen=self.seen) for macro in macros if self.seen]
