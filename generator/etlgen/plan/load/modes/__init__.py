"""The ways of writing a table. To add one, subclass TableMode and name it here: the type check asks for the rest."""

from typing import assert_never

from etlgen.plan.load.modes.append import Append
from etlgen.plan.load.modes.base import Mode
from etlgen.plan.load.modes.groups import ReplaceGroups
from etlgen.plan.load.modes.history import History
from etlgen.plan.load.modes.replace import Replace, Unstaged
from etlgen.plan.load.modes.table import TableMode
from etlgen.plan.load.modes.upsert import Upsert
from etlgen.plan.load.sources.base import Source
from etlgen.plan.load.watermark import Mark
from etlgen.spec.endpoints import TableTarget


def table_mode(source: Source, mark: Mark | None) -> Mode:
    target = source.layout.target
    assert target
    return mode_class(target)(source, mark)


def mode_class(target: TableTarget) -> type[TableMode | Unstaged]:
    match target.mode:
        case "append":
            return Append
        case "upsert":
            return Upsert
        case "replace":
            return Replace if target.staging else Unstaged
        case "history":
            return History
        case "replace_groups":
            return ReplaceGroups
        case _:
            assert_never(target.mode)
