"""The bounds of an incremental read, and the move of its mark. Marks travel and are kept as text."""

from dataclasses import dataclass

from etlgen.plan.load.folding import block, case
from etlgen.plan.load.layout import Field, Layout

_DEFAULT_SECONDS = 900
_DEFAULT_VALUES = 1000
_DIGITS = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"
_MARKER = "CAST(? AS nvarchar(40))"
_LEAST_INTEGER = str(-(2**63))


@dataclass(frozen=True)
class Mark:
    """A watermark on an integer."""

    field: Field
    overlap: int

    @property
    def type(self) -> str:
        return "bigint"

    @property
    def least(self) -> str:
        """The text that stands for "from the start", and for the upper bound of an empty source."""
        return _LEAST_INTEGER

    def value(self, text: str) -> str:
        return f"CAST({text} AS {self.type})"

    def of(self, alias: str) -> str:
        """A row's value of the column, as a mark."""
        return f"CAST({alias}.{self.field.name} AS {self.type})"

    def text(self, value: str) -> str:
        return f"CAST({value} AS nvarchar(40))"

    def just_below(self, value: str) -> str:
        return f"CASE WHEN {value} > {self.least} THEN {value} - 1 END"

    def low(self, watermark: str) -> str:
        """The text of the first value to read."""
        return self.or_least(
            self.text(f"TRY_CAST(CAST({self.value(watermark)} AS decimal(20, 0)) + {1 - self.overlap} AS bigint)")
        )

    def high(self, column: str) -> tuple[str, str]:
        """The select list and the filter of the query for the upper bound."""
        return self.or_least(self.text(self.value(f"MAX({column})"))), f"{column} IS NOT NULL"

    def window(self, column: str) -> str:
        """The rows to read, with a marker for each bound. A NULL is read so that it is rejected, not missed."""
        return block(f"{column} IS NULL OR (", f"{column} >= {self._bound()}\nAND {self._is_within(column)}", ")")

    def is_held(self, column: str) -> str:
        """The rows below the lower bound whose mark is in a list of up to a hundred, each 40 characters wide.

        The markers take the list, the bound and the list again. Any release of SQL Server can run this.
        """
        item = self._bound("NULLIF(RTRIM(SUBSTRING(CAST(? AS nvarchar(4000)), 1 + 40 * (10 * a.n + b.n), 40)), N'')")
        marks = f"SELECT CAST({item} AS {self.field.type})\nFROM {_DIGITS} AS a (n)\nCROSS JOIN {_DIGITS} AS b (n)"
        return block(f"LEN(CAST(? AS nvarchar(4000))) > 0 AND {column} < {self._bound()} AND {column} IN (", marks, ")")

    def _is_within(self, column: str) -> str:
        return f"{column} <= {self._bound()}"

    def _bound(self, text: str = _MARKER) -> str:
        return self.value(text)

    def or_least(self, text: str) -> str:
        return f"CAST(COALESCE({text}, N'{self.least}') AS nvarchar(40))"


class VersionMark(Mark):
    """A rowversion, kept as a number. The read stops short of every open transaction, so it needs no overlap."""

    @property
    def least(self) -> str:
        return "0"

    def value(self, text: str) -> str:
        from_hex = f"CAST(CONVERT(binary(8), {text}, 1) AS bigint)"
        return f"CASE WHEN {text} LIKE N'0x%' THEN {from_hex} ELSE CAST({text} AS bigint) END"

    def high(self, column: str) -> tuple[str, str]:
        return self.text("CAST(MIN_ACTIVE_ROWVERSION() AS bigint) - 1"), ""

    def _bound(self, text: str = _MARKER) -> str:
        return f"CAST(CAST({text} AS bigint) AS binary(8))"


class TimeMark(Mark):
    """A row from the future is read every time but never moves the mark, or all rows until then would be missed."""

    @property
    def type(self) -> str:
        return self.field.type.name if self.field.type.name in ("date", "datetimeoffset") else "datetime2"

    @property
    def least(self) -> str:
        return "0001-01-01"

    def text(self, value: str) -> str:
        return f"CONVERT(nvarchar(40), {value}, 121)"

    def just_below(self, value: str) -> str:
        return self._earlier(value, "MILLISECOND", 1)

    def low(self, watermark: str) -> str:
        return self.or_least(self.text(self._earlier(watermark, "SECOND", self.overlap)))

    def high(self, column: str) -> tuple[str, str]:
        return super().high(column)[0], f"{column} <= {self.now()}"

    def _is_within(self, column: str) -> str:
        """Uncast, a datetime's .003 counts as .00333... without end, which lies above the bound that was made of it."""
        return block("(", f"{super()._is_within(self.value(column))}\nOR {column} > {self.now()}", ")")

    def now(self) -> str:
        """The column may hold local time or UTC. The earlier clock is safe for both."""
        if self.type == "datetimeoffset":
            return "SYSDATETIMEOFFSET()"
        return "CASE WHEN SYSDATETIME() < SYSUTCDATETIME() THEN SYSDATETIME() ELSE SYSUTCDATETIME() END"

    def _earlier(self, value: str, unit: str, amount: int) -> str:
        """NULL for the first centuries, where going back could overflow."""
        moment = f"CAST({value} AS {'datetime2' if self.type == 'date' else self.type})"
        return case([f"YEAR({moment}) > 100"], self.value(f"DATEADD({unit}, -{amount}, {moment})"))


def plan_mark(layout: Layout) -> Mark | None:
    watermark = layout.task.watermark
    if watermark is None:
        return None
    field, overlap = layout[watermark.column], watermark.overlap
    if field.type.family == "binary":
        return VersionMark(field, 0)
    if field.type.family == "integer":
        return Mark(field, _DEFAULT_VALUES if overlap is None else overlap)
    return TimeMark(field, _DEFAULT_SECONDS if overlap is None else overlap)
