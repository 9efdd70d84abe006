"""Whether every value of one type fits another."""

import math

from etlgen.formats.limits import DAY_RANGES, INTEGER_RANGES, MONEY_LIMITS
from etlgen.sqltypes import MAX, SqlType

_FRACTION_DIGITS = {"date": -2, "smalldatetime": -1, "datetime": 3}


def loss(source: SqlType, target: SqlType) -> str | None:
    """What can go wrong when values pass from one type to the other; None when nothing can."""
    families = {source.family, target.family}
    if families <= {"bit", "integer", "decimal"}:
        (low, high, scale), (least, most, kept) = _span(source), _span(target)
        return (
            "larger numbers do not fit"
            if low < least or high > most
            else "decimals do not fit"
            if scale > kept
            else None
        )
    if families == {"float"}:
        return "digits would be lost" if (source.name, target.name) == ("float", "real") else None
    if families in ({"text"}, {"binary"}):
        if source.name.startswith("n") and not target.name.startswith("n"):
            return "letters outside the code page do not fit"
        return "longer values do not fit" if _length(source) > _length(target) else None
    if families <= {"date", "datetime"} or families == {"time"}:
        if source.name == "datetimeoffset" != target.name:
            return "the offset would be lost"
        if DAY_RANGES.get(source.name, ()) < DAY_RANGES.get(target.name, ()):
            return "early dates do not fit"
        return "finer times do not fit" if _fineness(source) > _fineness(target) else None
    return None if source == target else "that is another kind of value"


def written_loss(column: SqlType, target: SqlType) -> str | None:
    """The same for a load's write. Its read takes a datetime to the millisecond, but this gets the stored value."""
    thirds = column.name == "datetime" != target.name
    return loss(column, target) or ("its thirds of ten milliseconds do not fit" if thirds else None)


def _span(number: SqlType) -> tuple[int, int, int]:
    """The least and the greatest whole part, and the decimals."""
    if number.name in INTEGER_RANGES:
        return INTEGER_RANGES[number.name][0], INTEGER_RANGES[number.name][-1], 0
    if number.name in MONEY_LIMITS:
        return -int(MONEY_LIMITS[number.name]), int(MONEY_LIMITS[number.name]), 4
    if number.name == "bit":
        return 0, 1, 0
    most = 10 ** ((number.precision or 0) - (number.scale or 0)) - 1
    return -most, most, number.scale or 0


def _length(sized: SqlType) -> float:
    return math.inf if sized.length in (None, MAX) else sized.length or 0


def _fineness(moment: SqlType) -> int:
    return _FRACTION_DIGITS.get(moment.name, moment.scale or 0)
