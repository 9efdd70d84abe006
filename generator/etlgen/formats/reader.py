"""Reads text as a load does, for the values in specs and for `import` and `profile`."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache

from etlgen.formats import BitFormat, DateFormat, FormatText, NumberFormat, dates, limits, parse_format
from etlgen.formats.dates import Layout, Part
from etlgen.formats.numbers import MINUS, MOST_EXPONENT
from etlgen.sqltypes import SqlType, utf16_length

Reader = Callable[[str], str | None]
"""Gives a value in its plain form, with a decimal point or as ISO 8601, or None if it does not fit."""

GUID = "-".join(f"[0-9A-Fa-f]{{{digits}}}" for digits in limits.GUID_GROUPS)
_GUID = re.compile(rf"{GUID}|\{{{GUID}\}}")
_HEX = re.compile(r"(?:0[xX])?((?:[0-9A-Fa-f]{2})*)")
_MONTH_NUMBERS = {name[:3]: f"{number:02}" for number, name in enumerate(dates.MONTHS, 1)}
_EXAMPLES = {"date": "2026-02-19", "time": "18:30:00", "datetime": "2026-02-19 18:30:00"}


def is_null(text: str, column_type: SqlType) -> bool:
    """In all but text, spaces alone are NULL. No other white space is ignored."""
    return column_type.family != "text" and not text.strip(" ")


@cache
def reader(column_type: SqlType, text_format: FormatText | None = None) -> Reader:
    """It does not know a column's code page, and takes any text for xml and the spatial types."""
    length = limits.limited_length(column_type)
    if column_type.family in ("text", "other"):
        if not length:
            return str
        return lambda text: text if utf16_length(text.rstrip(" ")) <= length else None
    read = _trimmed_reader(column_type, text_format, length)
    return lambda text: read(trimmed) if (trimmed := text.strip(" ")) else None


def misfit(text: str, column_type: SqlType) -> str | None:
    """What the type needs that a value in a spec is not, such as `1 or 0`; None when it fits."""
    if reader(column_type)(text) is not None:
        return None
    family, length, decimals = column_type.family, limits.limited_length(column_type), limits.scale(column_type)
    if family in ("integer", "decimal"):
        kind = f"a number with at most {decimals} decimals" if decimals else "a whole number"
        return "{} from {} to {}".format(kind, *limits.number_range(column_type))
    if family in limits.TIMES:
        offset = "+01:00" * (column_type.name == "datetimeoffset")
        return f"a value that {column_type} holds exactly, written like {_EXAMPLES[family]}{offset}"
    return {
        "bit": "1 or 0",
        "float": "a number such as 12.50",
        "guid": "a GUID with its dashes",
        "text": f"at most {length} characters",
        "binary": "pairs of hex digits" + (f", for at most {length} bytes" if length else ""),
    }[family]


def _trimmed_reader(column_type: SqlType, text_format: FormatText | None, length: int | None) -> Reader:
    if column_type.family == "guid":
        return lambda text: text.strip("{}") if _GUID.fullmatch(text) else None
    if column_type.family == "binary":
        return lambda text: (
            text if (hexes := _HEX.fullmatch(text)) and not 0 < 2 * (length or 0) < len(hexes[1]) else None
        )
    match parse_format(text_format, column_type):
        case BitFormat() as form:
            words = {word.upper(): value for word, value in form.words.items()}
            return lambda text: words.get(text.upper())
        case NumberFormat() as form:
            return _number_reader(form, column_type)
        case DateFormat(layouts):
            return _date_reader(layouts, column_type)


def _number_reader(form: NumberFormat, target: SqlType) -> Reader:
    is_float, group = target.family == "float", re.escape(form.folded_group)
    groups = (
        rf"[0-9]{{1,2}}(?:{group}[0-9]{{2}})*{group}[0-9]{{3}}"
        if form.has_lakhs
        else rf"[0-9]{{1,3}}(?:{group}[0-9]{{3}})+"
    )
    whole = rf"(?:(?!0{group}){groups}|[0-9]*)" if group else "[0-9]*"
    decimals = rf"(?:{re.escape(form.point)}[0-9]*)?" if form.allows_point(target) else r"(?:\.0)?" * form.is_default
    exponent = "(?:[eE][-+]?[0-9]{1,9})?" * (is_float or form.has_exponent)
    first = rf"(?={re.escape(form.point) + '?' if form.allows_point(target) else ''}[0-9])"
    has_form = re.compile(f"[-+]?{first}{whole}{decimals}{exponent}").fullmatch
    folds = str.maketrans(form.folds | {MINUS: "-"})
    unmarked = str.maketrans({form.point: "."} | ({form.folded_group: ""} if group else {}))
    signs = form.readable_signs() if form.has_affixes else []
    least, most = map(Decimal, ("0", "0") if is_float else limits.number_range(target))
    scale = limits.scale(target)

    def signed(text: str) -> str:
        for before, after, is_negative in signs:
            if text.startswith(before) and text[len(before) :].endswith(after):
                return "+-"[is_negative] + text[len(before) : len(text) - len(after)].strip(" ")
        return ""

    def read(text: str) -> str | None:
        text = text if form.is_default else text.translate(folds)
        text = signed(text) if signs else text
        if not has_form(text):
            return None
        text = text if form.is_default else text.translate(unmarked).removeprefix("+")
        if is_float:
            return text if abs(float(text)) <= limits.FLOAT_LIMITS[target.name] else None
        if form.is_implied:
            text = f"{Decimal(f'{text}E-{form.min_decimals}'):f}"
        elif form.has_exponent and (power := text.upper().partition("E")[2]):
            if abs(int(power)) > MOST_EXPONENT:
                return None
            text = f"{Decimal(text):f}"
        return text if len(text.partition(".")[2].rstrip("0")) <= scale and least <= Decimal(text) <= most else None

    return read


def _date_reader(layouts: tuple[Layout, ...], target: SqlType) -> Reader:
    patterns = []
    for parts in map(dates.for_reading, layouts):
        is_twelve_hour = any(part.field == "meridiem" for part in parts)
        pattern = "".join(_part_pattern(part, target, is_twelve_hour) for part in parts)
        patterns.append(re.compile(pattern, re.IGNORECASE).fullmatch)

    def read(text: str) -> str | None:
        for pattern in patterns:
            if found := pattern(text):
                return _iso(found.groupdict(""), target)
        return None

    return read


def _part_pattern(part: Part, target: SqlType, is_twelve_hour: bool) -> str:
    if part.field == "literal":
        return f"[{part.text} ]" if part.is_lax else re.escape(part.text)
    if part.field == "offset" and part.is_open:
        return f"(?: *(?P<offset>Z|{'|'.join(dates.OFFSETS)})){'?' * part.is_lax}"
    if part.field == "offset":
        pattern = dates.OFFSETS[0]
    elif part.field == "meridiem":
        pattern = "AM" if target.family == "date" else "[AP]M"
    elif part.is_month_name:
        pattern = "|".join([*(dates.MONTHS if part.text == "MMMM" else ()), *_MONTH_NUMBERS])
    else:
        first, *rest = dates.digit_patterns(part, target, is_twelve_hour)
        if part.is_open:
            later = "".join(f"(?:{digit}|(?![0-9]))" for digit in rest)
            return rf"(?:\.(?P<fraction>{first}{later}0*))?"
        pattern = first + "?" * (part.is_short and "0" in first) + "".join(rest)
    return f"(?P<{part.field}>{pattern})"


def _iso(fields: dict[str, str], target: SqlType) -> str | None:
    hour = int(fields.get("hour", 0))
    if meridiem := fields.get("meridiem"):
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (meridiem.upper() == "PM")
    fraction = f".{fields['fraction'][:7]}" if fields.get("fraction") else ""
    time = f"{hour:02}:{int(fields.get('minute', 0)):02}:{int(fields.get('second', 0)):02}{fraction}"
    if target.family == "time":
        return time if hour < 24 else None
    year, month = int(fields["year"]), fields["month"]
    if len(fields["year"]) == 2:
        year = dates.LAST_SHORT_YEAR - (dates.LAST_SHORT_YEAR - year) % 100
    date = f"{year:04}-{_MONTH_NUMBERS.get(month[:3].upper()) or month.strip().zfill(2)}-{int(fields['day']):02}"
    given = fields.get("offset", "").upper().removeprefix("Z").replace(":", "") or "+00"
    offset = f"{given[:3]}:{given[3:] or '00'}"
    keeps_offset = target.name == "datetimeoffset"
    first, last = limits.DAY_RANGES.get(target.name, ("", "9999-12-31"))
    if hour > 23 or not first <= date <= last or offset[1:] > (dates.MOST_OFFSET if keeps_offset else "00:00"):
        return None
    try:
        datetime.fromisoformat(f"{date} {time}{offset}").astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return date if target.family == "date" else f"{date} {time}{offset * keeps_offset}"
