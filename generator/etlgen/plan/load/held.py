"""The statements of a load with a watermark. The mark passes rejected rows, so those are held and checked again."""

from typing import NamedTuple

from etlgen.plan.context import digest
from etlgen.plan.load import values
from etlgen.plan.load.layout import Field
from etlgen.plan.load.lineage import read_for
from etlgen.plan.load.sources.base import Source
from etlgen.plan.load.statement import Statement, statement
from etlgen.plan.load.watermark import Mark
from etlgen.plan.state import reading_digest
from etlgen.spec.endpoints import DatabaseSource

_FORMING = {
    "sources": {"__all__": {"query", "arguments", "origin"}},
    "target": {"mode", "origin_column"},
    "columns": {"__all__": {"name", "type", "from_", "source_type", "format", "derive", "write"}},
    "lookups": {"__all__": {"connection", "table", "filter", "query", "match", "as_of", "add", "default"}},
    "key": True,
    "duplicates": True,
    "history": {"changed_at", "overwrite"},
    "deletes": {"mark"},
    "group": True,
}
"""The keys of a task that decide which rows it writes and what they hold, beside the rules that do."""


class Held(NamedTuple):
    """Each field names the place of its statements in Begin and Apply."""

    before_read: list[Statement]
    before_convert: list[Statement]
    after_convert: list[Statement]
    before_limits: list[Statement]
    after_write: list[Statement]
    table: str = ""


NOTHING_HELD = Held([], [], [], [], [])


class HeldVersions(NamedTuple):
    """What tells that a row is a held one's new version. The hashes are of a staged row `s`."""

    row_hash: str
    finds_mended: bool
    """Whether rows with other keys are candidates. A procedure is not asked for them, and seen.py serves no key."""
    key_hash: str
    rest_hash: str
    compared: list[Field]
    """Those in which a row that is already loaded equals the target's, even before anything is derived."""
    is_ordered: bool
    """Whether the target's mark shows which of two rows with one key came later."""


def held_name(source: Source) -> str:
    shape = source.stage.shape + reading_digest(source.task, source.ctx.parameters.types)
    return f"{source.ctx.own_name('Held')}_{digest(shape)[:8]}"


def hold_rejects(source: Source, mark: Mark, *, backfills: bool) -> Held:
    """`backfills` says that reading everything again would give older rows what a changed spec adds."""
    ctx, task, layout, stage = source.ctx, source.task, source.layout, source.stage
    name = held_name(source)
    held = ctx.shared(name)
    rules = [(r.column, r.expect, r.value, r.expression) for r in task.rules if r.otherwise in ("correct", "discard")]
    ctx.use(task.target.connection, "watermarks")
    ctx.add_sql(
        task.target.connection,
        "load/held.sql.j2",
        meaning=_meaning(source, mark),
        contents=digest(task.model_dump_json(include=_FORMING, exclude_defaults=True) + repr(rules)),  # type: ignore[arg-type]
        backfills=backfills,
        lists_rows=not (layout.key or layout.group),
        name=name,
        held=held,
        stage=stage,
        mark=mark,
    )
    staged = [(f"s.{column.name}", column.type) for column in stage.definitions]
    reject_hash = values.row_hash([*staged, ("reasons.Text", values.LONG_TEXT)])
    versions = _versions(source, mark, values.row_hash(staged), updates_rows=backfills)
    superseded = statement("watermark.drop_superseded", layout, stage=stage, mark=mark, versions=versions)
    return Held(
        [statement("watermark.stage_held_rows", layout, stage=stage, held=held, mark=mark)],
        [statement("watermark.count_held_rows", layout, stage=stage)],
        [statement("watermark.drop_superseded_groups", layout) if layout.group else superseded],
        [statement("watermark.find_known_rejects", layout, stage=stage, held=held, reject_hash=reject_hash)],
        [
            statement("watermark.move_mark", layout, mark=mark),
            statement("watermark.hold_rejects", layout, stage=stage, held=held, mark=mark),
        ],
        held,
    )


def _versions(source: Source, mark: Mark, row_hash: str, *, updates_rows: bool) -> HeldVersions:
    layout, read = source.layout, source.task.sources[0]
    key = read_for(layout, layout.key)
    rest = [field for field in layout.read if field not in key or field is mark.field]
    key_hash, rest_hash = (
        values.row_hash((f"s.{field.staged_name}", field.staged_type) for field in fields if field.staged_type)
        for fields in (key or [mark.field], rest)
    )
    return HeldVersions(
        row_hash,
        bool(layout.key) and isinstance(read, DatabaseSource) and not read.procedure,
        key_hash,
        rest_hash,
        [field for field in layout.compared if field.staged_type],
        updates_rows and mark.field.is_written,
    )


def _meaning(source: Source, mark: Mark) -> str:
    """A mark says nothing about another column, source table or target."""
    read = source.task.sources[0]
    assert isinstance(read, DatabaseSource)
    names = (
        mark.field.column.source_name,
        mark.type,
        read.connection,
        read.table or read.procedure,
        source.layout.table,
    )
    return digest(" ".join(map(str, names)).casefold())
