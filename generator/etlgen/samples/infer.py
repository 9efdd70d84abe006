"""Proposes a type and a format for a column of text, and knows when the values leave two readings open."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from etlgen.formats import listed
from etlgen.formats.limits import INTEGER_RANGES
from etlgen.formats.reader import GUID
from etlgen.samples.cells import NUMBER, Cell, Moment
from etlgen.samples.date_readings import DATE_NAME, date_readings
from etlgen.samples.number_readings import MAY_BE_NUMBER, number_readings
from etlgen.samples.values import Reading, Values
from etlgen.sqltypes import MAX, SqlType, utf16_length

TEXT = Reading(SqlType("nvarchar", MAX))
CONVENTIONS = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "point": "with a decimal point",
    "comma": "with a decimal comma",
}

_SHARE_OF_MISFITS = 0.2
_MOST_SLIPS, _SHARE_OF_SLIPS = 3, 0.05
_SERIAL_DAYS = (20_000, 60_000)
"""1954 to 2064, as a spreadsheet counts days."""
_OTHER_KINDS = [
    (re.compile(rf" *\{{?{GUID}\}}? *"), [Reading(SqlType("uniqueidentifier"))]),
    (
        re.compile(r"(?i) *(?:true|false|y|n|yes|no) *"),
        [Reading(SqlType("bit"), words) for words in ("true/false", "Y/N", "yes/no")],
    ),
]
"""No value fits a reading without matching its pattern, which is far quicker to try."""
_CODE = re.compile(r"\s*(?:[-(]?0[0-9]|\+[0-9]{7,}\s*$|[0-9]+[eE][0-9]+\s*$|[0-9]{20})")
"""What looks like a number, but would lose something as one: 007, +4930123456, 12E4 or a long id."""
_DATE_MARKS = re.compile("[/:]|[.-].*[.-]")


@dataclass
class Proposal:
    values: Values
    reading: Reading = TEXT
    rivals: list[Reading] = field(default_factory=list)
    """Readings that fit equally well and disagree, or one that would merge two values. The column then stays text."""

    def settle(self, conventions: set[str]) -> None:
        chosen = [rival for rival in self.rivals if rival.convention in conventions]
        if len(chosen) == 1:
            self.reading, self.rivals = chosen[0], []

    def is_mixed(self) -> bool:
        """Whether the misfits are too many to be slips. With its type, a load would refuse the sample itself."""
        values = self.values
        misfits = sum(values.counts[text] for text in values.misfits(self.reading))
        return misfits > max(_MOST_SLIPS, _SHARE_OF_SLIPS * (values.nulls + values.counts.total()))

    def plain_values(self) -> list[str]:
        return list(filter(None, self.values.read(self.reading).values()))

    def may_be_date_serials(self) -> bool:
        if self.reading.type != NUMBER or not DATE_NAME.search(self.values.name):
            return False
        return all(_SERIAL_DAYS[0] <= Decimal(plain) <= _SERIAL_DAYS[1] for plain in self.plain_values())


def propose(columns: list[Values], conventions: set[str], ask: Callable[[Proposal], str | None]) -> list[Proposal]:
    """Doubt is settled by the user's conventions, then by those that other columns prove, then by asking."""
    proposals = [_propose(values) for values in columns]
    proven = {each.reading.convention for each in proposals if _proves_its_convention(each)}
    for proposal in proposals:
        proposal.settle(conventions)
        proposal.settle(proven if proposal.rivals[1:] else set())
        if proposal.rivals and (answer := ask(proposal)):
            conventions = conventions | {answer}
            proposal.settle({answer})
    return proposals


def _proves_its_convention(proposal: Proposal) -> bool:
    """A whole number says nothing of the point, nor an ISO date of how other dates are ordered."""
    if proposal.reading.type == NUMBER:
        plain = proposal.values.read(proposal.reading)
        return "." in "".join(filter(None, map(plain.get, proposal.values.texts())))
    return not any(text.startswith("yyyy") for text in listed(proposal.reading.format or "yyyy"))


def _propose(values: Values) -> Proposal:
    """Take the reading with the fewest misfits. Each is given up as soon as it has more than the best so far."""
    filled = values.rows_where(str.strip)
    fewest = _SHARE_OF_MISFITS * filled
    best: dict[str, Reading] = {}
    for reading in _likely_readings(values, filled - fewest):
        first = next(iter(best.values()), reading)
        is_rival = reading.convention not in best and reading.convention and reading.type.family == first.type.family
        if values.read(reading, fewest if is_rival or not best else fewest - 1):
            misfits = sum(values.counts[text] for text in values.misfits(reading))
            best = {} if misfits < fewest else best
            fewest = misfits
            best.setdefault(reading.convention, reading)
            if reading.type == NUMBER and not misfits and not re.search("[.,]", "".join(values.texts())):
                break
    first, *others = best.values() or [TEXT]
    plain = values.read(first)
    if first != TEXT and {type(text) for text, value in plain.items() if value is not None} == {Moment}:
        return Proposal(values, Reading(first.type))  # Any format fits a workbook's dates, so they speak for none.
    if others and any(plain.get(text) and (first.type != NUMBER or re.search("[.,]", text)) for text in values.texts()):
        return Proposal(values, rivals=[first, *others])
    return Proposal(values, rivals=[first]) if merged_pair(values, first) else Proposal(values, first)


def merged_pair(values: Values, reading: Reading) -> tuple[str, str] | None:
    """Two texts such as 1.1 and 1.10, which as versions or sections differ, and as numbers do not."""
    if reading.type != NUMBER or reading.format or "." not in "".join(values.counts):
        return None
    longer = (text for text in values.counts if text.endswith("0") and not isinstance(text, Cell))
    pairs = ((text.rstrip("0"), text) for text in longer)
    return next((pair for pair in pairs if pair[0] in values.counts and re.search(r"\.\d", pair[0])), None)


def _likely_readings(values: Values, least_rows: float) -> Iterator[Reading]:
    yield from date_readings(values)
    codes = (text for text in filter(_CODE.match, values.counts) if not _DATE_MARKS.search(text.strip(), 1))
    if (values.are_digits() or values.has_rows(MAY_BE_NUMBER.fullmatch, least_rows)) and not any(codes):
        yield from number_readings(values)
    for pattern, readings in _OTHER_KINDS:
        if values.has_rows(pattern.fullmatch, least_rows):
            yield from readings


def narrowest(reading: Reading, values: list[str]) -> SqlType:
    """The smallest type of a reading's kind that holds these plain values."""
    family = reading.type.family
    if not values:
        return reading.type
    if family == "text":
        prefix = "" if all(map(str.isascii, values)) else "n"
        lengths = set(map(utf16_length if prefix else len, values))
        is_fixed = len(lengths) == 1 and 0 < max(lengths) <= 10
        length = MAX if max(lengths) > 4000 else max(*lengths, 1)
        return SqlType(f"{prefix}{'char' if is_fixed else 'varchar'}", length)
    if family not in ("integer", "decimal"):
        return reading.type
    decimals = [len(value.partition(".")[2]) for value in values if "." in value]
    numbers = list(map(Decimal, values))
    scale, low, high = max(decimals, default=0), int(min(numbers)), int(max(numbers))
    for name, span in INTEGER_RANGES.items():
        if not decimals and low in span and high in span:
            return SqlType(name)
    digits = len(str(max(-low, high)).lstrip("0"))
    return SqlType("decimal", precision=min(38, max(1, digits + scale)), scale=min(scale, 38 - digits))


def roomy(narrow: SqlType) -> SqlType:
    """A type with room for the values that a sample did not show."""
    if narrow.family == "text":
        needed = 50 if narrow.length is None else 2 * narrow.length
        return SqlType("nvarchar", next((n for n in (10, 20, 50, 100, 200, 500, 1000, 4000) if 0 < needed <= n), MAX))
    if narrow.name in ("tinyint", "smallint"):
        return SqlType("int")
    if narrow.name == "decimal":
        return SqlType("decimal", precision=18 if (narrow.precision or 0) <= 15 else 38, scale=narrow.scale)
    return narrow
