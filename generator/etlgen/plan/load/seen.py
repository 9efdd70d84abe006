"""How an append with no key knows a row that its watermark reads again.

It lists a hash of each loaded row for as long as a run can meet it: in the overlap, at the mark of a held row, and as
far back as an undo can go. So the target may be emptied or edited. Only where there is no list, as on a first run or
after ResetWatermark, does the target say what is loaded.
"""

import re
from typing import NamedTuple

from etlgen.plan.load import values
from etlgen.plan.load.held import held_name
from etlgen.plan.load.layout import Field, distinct
from etlgen.plan.load.lineage import read_for
from etlgen.plan.load.sources.base import Source
from etlgen.plan.load.sources.query import UNFIT, UNFIT_TYPE
from etlgen.plan.load.watermark import Mark
from etlgen.quoting import sql_name
from etlgen.tsql.lexer import STRING

_LITERAL = re.compile(rf"\s*(N?{STRING}|-?\d+)\s*")


class SeenRows(NamedTuple):
    mark: Mark
    stage: str
    held: str
    row_hash: str
    """Of a staged row `s`. Unlike a correction or a lookup, it is the same on any night."""
    compared: list[Field]
    """A row that equals the target's in these is loaded."""
    unaltered: list[Field]
    """Those that are written as they were read. A row that equals the target's only in these may be."""
    signature: list[str]
    """The columns that tell this load's rows in the target from another's."""


def plan_seen_rows(source: Source, mark: Mark) -> SeenRows:
    layout = source.layout
    source.ctx.use(source.task.target.connection, "seen rows")
    written = [field for field in layout.fields if field.is_written]
    telling = read_for(layout, written)
    corrected = {rule.column for rule in layout.task.rules if rule.otherwise == "correct"}
    uncorrected = [field for field in written if field.column.name not in corrected]
    unaltered = [field for field in uncorrected if field.staged_type]
    staged = [(f"s.{field.staged_name}", field.staged_type) for field in telling if field.staged_type]
    origin = layout.target and layout.target.origin_column
    return SeenRows(
        mark,
        source.stage.table,
        source.ctx.shared(held_name(source)),
        values.row_hash([*staged, (f"s.{UNFIT.name}", UNFIT_TYPE)]),
        unaltered if unaltered == telling else layout.steady,
        distinct([mark.field, *unaltered]),
        [field.name for field in uncorrected if _LITERAL.fullmatch(field.column.derive or "")]
        + ([sql_name(origin)] if origin else []),
    )
