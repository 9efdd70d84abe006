"""Marks logged rows as fixed, accepted or open again: only rows that the reviewer saw, and as they then stood."""

import uuid
from dataclasses import dataclass, replace
from typing import NamedTuple

from etlgen.diagnostics import EtlgenError
from etlgen.monitor.log import BadRequest, Log
from etlgen.monitor.reject_filter import STATES, Conditions, Filter, where
from etlgen.monitor.rejects import PAGE_SIZE, all_ids
from etlgen.sqltypes import utf16_length

LONGEST_NOTE = 1000
LONGEST_NAME = 60

_REVIEW = """
EXEC {etl}.ReviewRejects @State = ?, @Note = ?, @Reviewer = ?, @EventIds = ?, @SeenMarkId = ?, @FormKey = ?
"""
_THIS_FORM = "FormKey = CAST(? AS uniqueidentifier)"


class Unfinished(EtlgenError):
    """The form is sound, and sending it again, perhaps with a name, completes it."""


class Seen(NamedTuple):
    """How far the log had come when a page was loaded."""

    event: int
    mark: int


@dataclass(frozen=True)
class Review:
    rows: Filter
    total: int
    """How many of them the reviewer saw."""
    seen: Seen
    state: str
    note: str
    reviewer: str

    @property
    def key(self) -> str:
        """The same for a form that is sent twice, which therefore marks once and gets the same answer."""
        return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(self)))


class Result(NamedTuple):
    marked: int
    left: int
    """Rows that someone else has marked since the page was loaded."""
    left_rows: tuple[int, ...]
    """The first of those."""


def read_seen(log: Log) -> Seen:
    """To be read before the rows of a page."""
    row = log.rows("read the log's position", "SELECT EventId, MarkId FROM {etl}.LogPosition")[0]
    return Seen(row["EventId"], row["MarkId"])


def save(log: Log, review: Review) -> Result:
    """Each batch is a transaction, so that packages never wait long for the log."""
    _check(review)
    saved = 0
    try:
        _check_rows(log, review)
        saved = _marked(log, review)
        for ids in all_ids(log, review.rows, _as_seen(review)):
            names = review.state, review.note, review.reviewer
            log.rows("save the marks", _REVIEW, [*names, ",".join(map(str, ids)), review.seen.mark, review.key])
            saved += len(ids)
        marked = _marked(log, review)
        left = max(review.total - marked, 0)
        return Result(marked, left, _marked_by_others(log, review) if left else ())
    except BadRequest:
        raise
    except EtlgenError as error:
        progress = f"{saved:,} of the {review.total:,} rows are marked" if saved else "No row is known to be marked"
        raise Unfinished(f"{progress}. Send it again to mark the rest: none is marked twice.\n{error}") from None


def _check(review: Review) -> None:
    if review.state not in STATES:
        raise BadRequest("A row can be marked as fixed, accepted or open.")
    if not review.total:
        raise BadRequest("No row was ticked, so nothing was changed.")
    if utf16_length(review.note) > LONGEST_NOTE:
        raise BadRequest(f"A note can have at most {LONGEST_NOTE:,} characters, so nothing was changed.")
    if not review.reviewer:
        raise Unfinished("A mark needs your name, so nothing is marked yet.")


def _check_rows(log: Log, review: Review) -> None:
    is_ticked = bool(review.rows.rows)
    sql, parameters = where(
        review.rows.of_groups(log) | review.rows.of_rows() | ({} if is_ticked else _as_seen(review))
    )
    total = log.rows("count the rows", f"SELECT COUNT(*) AS Total FROM {{etl}}.RowEvent WHERE {sql}", parameters)[0]
    if is_ticked and total["Total"] < review.total:
        raise BadRequest("Some of these rows were purged, or a later run has listed them again, so nothing was marked.")
    # While a package is logging its rejects, the counts on a page lag behind them.
    if total["Total"] > review.total:
        raise BadRequest("More rows were arriving while the page was loaded, so nothing was marked.")


def _as_seen(review: Review) -> Conditions:
    marked_since = f"SELECT EventId FROM {{etl}}.RejectHistory WHERE MarkId > {review.seen.mark}"
    arrived = {} if review.rows.rows else {f"EventId <= {review.seen.event}": None}
    return {**arrived, f"EventId NOT IN ({marked_since})": None}


def _marked(log: Log, review: Review) -> int:
    sql = f"SELECT COUNT(*) AS Total FROM {{etl}}.RejectHistory WHERE MarkId > {review.seen.mark} AND {_THIS_FORM}"
    total: int = log.rows("count the marks", sql, [review.key])[0]["Total"]
    return total


def _marked_by_others(log: Log, review: Review) -> tuple[int, ...]:
    since = f"SELECT EventId FROM {{etl}}.RejectHistory WHERE MarkId > {review.seen.mark}"
    others: Conditions = {f"EventId IN ({since})": None, f"EventId NOT IN ({since} AND {_THIS_FORM})": review.key}
    return tuple(next(all_ids(log, replace(review.rows, state="All"), others), [])[:PAGE_SIZE])
