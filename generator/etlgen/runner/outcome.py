"""What the log says of the runs that began after a given moment."""

from dataclasses import dataclass
from typing import Any

from etlgen.error_text import plain_error
from etlgen.executor.run import Result
from etlgen.quoting import sql_name
from etlgen.runner.site import Site
from etlgen.spec.cases import COUNTS, EVENT_COLUMNS

Record = dict[str, Any]


@dataclass
class Outcome:
    """Made before the packages start, and asked after they have ended."""

    site: Site

    def __post_init__(self) -> None:
        self._before = 0
        self._before = self._ask("SELECT COALESCE(MAX(RunId), 0) AS Last FROM {etl}.PackageLog")[0]["Last"]

    def _ask(self, sql: str) -> list[Record]:
        # A real log has other runs too.
        ours = f"RunId IN (SELECT RunId FROM {{etl}}.PackageLog WHERE RunId > {self._before} AND ServerExecutionId < 0)"
        with self.site.session() as session:
            return session.query(sql.replace("{ours}", ours).replace("{etl}", sql_name(self.site.schema))).dicts()

    def runs(self) -> list[Record]:
        return self._ask("SELECT RunId, Package, Status FROM {etl}.RunHistory WHERE {ours} ORDER BY RunId")

    def accounting(self) -> list[Record]:
        """A row for each load."""
        counts = ", ".join(f"Rows{count.title()} AS [{count}]" for count in COUNTS)
        return self._ask(
            f"SELECT Package AS package, Task AS task, Status AS status, {counts} FROM {{etl}}.RunAccounting "
            "WHERE {ours} AND Kind = 'Load' ORDER BY RunId, Position"
        )

    def row_events(self, kind: str, most: int | None = None) -> list[Record]:
        """`kind` is Rejected, Flagged or Corrected."""
        columns = ", ".join(f"{column} AS [{name}]" for name, column in EVENT_COLUMNS.items())
        return self._ask(
            f"SELECT {'' if most is None else f'TOP ({most}) '}{columns} FROM {{etl}}.RowEvent "
            f"WHERE {{ours}} AND EventType = '{kind}' ORDER BY RunId, Task, Origin, RecordNumber, EventId"
        )

    def notes(self) -> list[str]:
        kinds = "EventType IN ('Info', 'Warning', 'Retry')"
        found = self._ask(f"SELECT Task, Message FROM {{etl}}.RunEvent WHERE {{ours}} AND {kinds} ORDER BY EventId")
        return [": ".join(filter(None, [each["Task"], each["Message"]])) for each in found]

    def causes(self, result: Result) -> list[Record]:
        """Why the run failed, the first cause first. Where the log knows nothing, SSIS's own errors."""
        logged = self._ask(
            "SELECT Package, Task, Message, Hint, Remedy FROM {etl}.RunError WHERE {ours} ORDER BY IsFollowOn, EventId"
        )
        return logged or [{"Task": error.source, "Message": error.description} for error in result.errors]


def cause_text(cause: Record) -> str:
    return ": ".join(filter(None, [cause.get("Task") or cause.get("Package"), plain_error(cause["Message"])]))
