"""Tells a file's trailer and footer from its records, and describes them as a spec does."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cached_property

from etlgen.formats import limits
from etlgen.samples.cells import NUMBER, Number
from etlgen.samples.guess_header import is_data
from etlgen.samples.infer import Proposal
from etlgen.samples.layout import Reader, Record
from etlgen.samples.values import Reading, Values
from etlgen.spec.values import says_something
from etlgen.sqltypes import SqlType

MOST_LINES = 12

_TOTAL_WORD = re.compile(r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale) ?:?")
_TRAILER_WORD = re.compile("T|TRL|TRLR|TRAILER|FOOTER|END|EOF")
_COUNT_WORD = re.compile(r"(?i)row|record|line|count|item|zeile|s[aä]tz|anzahl|ligne")
_PROSE = re.compile(r"[^\W\d]{2}\W* +\S|\S +[^\W\d]{2}|^\W{3}")
_MONTH = r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*\W*(?=\d)"
_CHANGING = re.compile(
    rf"{_MONTH}|\d+[-/:.]\d+[-/:.]|[{{}}\0-\10\n-\37\x7f-\x9f\u2028\u2029\ufffe\uffff]"
    r"|(?P<number>(?:(?<![\w-])[-+])?\d(?:[\d.,]*\d)?)"
)
_COUNT = re.compile(r"[0-9]+(?:[.,' ][0-9]{3})*")
_LONGEST_LINE, _LONGEST_NUMBER = 4000, 60
_SLOT = re.compile(r"(\{[^{}]*\})")


@dataclass
class Total:
    """A column of exact numbers, under its name in the spec."""

    name: str
    position: int
    proposal: Proposal

    @cached_property
    def sum(self) -> Decimal:
        values = self.proposal.values
        with localcontext(prec=80):
            amounts = values.read(self.proposal.reading).items()
            return sum((Decimal(plain) * values.counts[text] for text, plain in amounts if plain), Decimal())

    def is_given_as(self, text: str) -> bool:
        """A spreadsheet adds in binary."""
        if isinstance(text, Number):
            return abs(Decimal(text.value) - self.sum) < Decimal("1E-8")
        reading = self.proposal.reading
        wide = SqlType("decimal", precision=38, scale=limits.scale(reading.type))
        ways = [Reading(wide, reading.format), Reading(NUMBER, "#.##0,00" if reading.is_comma else "#,##0.00")]
        return any((plain := way.plain(text.strip())) and Decimal(plain) == self.sum for way in ways)


def may_end(reader: Reader, records: list[Record]) -> int:
    """How many of these last records are, by their shape alone, unlike rows."""

    def is_unlike(record: Record) -> bool:
        label = _label(reader, record)
        if reader.fault(record) or _TOTAL_WORD.fullmatch(label) or _TRAILER_WORD.fullmatch(label):
            return True
        lacks_first = records[0].fields[0].strip() and not record.fields[0].strip()
        is_shorter = not reader.separator and len(record.raw) < min(len(each.raw) for each in records[:2])
        # In a file of one column, only a sentence or a count stands out.
        is_remark = _PROSE.search(record.raw) and (
            record.raw.rstrip(' "').endswith(".") or _COUNT_WORD.search(record.raw)
        )
        return bool(lacks_first or is_shorter or (len(record.filled) == 1 and (records[0].filled[1:] or is_remark)))

    return next((count for count, record in enumerate(reversed(records)) if not is_unlike(record)), len(records))


@dataclass
class Ending:
    """What the last lines of a file are compared with."""

    reader: Reader
    columns: list[Values]
    count: int | None
    """The number of records, which is unknown if only the first were read."""
    totals: Callable[[], list[Total]]

    def is_no_row(self, record: Record, *, follows_gap: bool) -> bool:
        """A broken or cut record must not pass for a footer, so each kind needs a sign of its own."""
        label, filled, is_broken = _label(self.reader, record), record.filled, bool(self.reader.fault(record))
        if len(record.raw) > _LONGEST_LINE or (self._is_usual(label, record) and not (is_broken and follows_gap)):
            return False
        pattern = self.pattern(record)
        agrees = "{count" in pattern or "{sum" in pattern
        if not says_something(pattern):
            return False
        if _TOTAL_WORD.fullmatch(label):
            return is_broken or agrees or all(map(is_data, filled[1:]))
        if _TRAILER_WORD.fullmatch(label):
            is_alone = len(filled) == 1 and label != "T"
            return is_broken or agrees or is_alone or self.count is None or self._starts_with_data()
        if "{count}" in pattern and len(filled) == 1 and _COUNT_WORD.search(record.raw):
            return True
        if agrees and is_broken and "{any}" not in pattern and (not pattern.startswith("{") or len(filled) == 1):
            return True
        if agrees and not record.fields[0].strip() and not re.sub(r"\{sum[^}]*\}|\W", "", pattern):
            return (self.count or 0) > 1 and not self.columns[0].nulls
        is_set_apart = follows_gap or self._starts_with_data() or (is_broken and len(filled) == 1)
        is_prose = bool(_PROSE.search(record.raw)) and not is_data(filled[0] if self.reader.separator else label or "0")
        is_sparse = len(filled) == 1 or not self.reader.separator
        return is_prose and is_set_apart and (is_sparse or (is_broken and (follows_gap or self._starts_with_data())))

    def _is_usual(self, label: str, record: Record) -> bool:
        at = record.fields.index(record.filled[0])
        return bool(label) and any(
            _leading_words(text) == label for each in self.columns[at:][:1] for text in each.counts
        )

    def _starts_with_data(self) -> bool:
        return bool(self.columns[0].counts) and all(text.lstrip(" -")[:1].isdigit() for text in self.columns[0].counts)

    def pattern(self, record: Record) -> str:
        """The line with a field for each total that agrees, and {any} for whatever else may change."""
        separator, label = self.reader.separator, _label(self.reader, record)
        is_trailer = bool(_TRAILER_WORD.fullmatch(label))
        may_count = is_trailer or bool(_TOTAL_WORD.fullmatch(label) or _COUNT_WORD.search(record.raw))
        may_count |= all(map(is_data, record.filled)) and bool(record.fields[0].strip())
        is_aligned = bool(separator) and not is_trailer and not self.reader.fault(record)
        unused = list(self.totals()) if self.count and re.search(r"\d", record.raw) else []

        def slot(text: str, position: int | None) -> str | None:
            nonlocal may_count
            sums = [total for total in unused if total.is_given_as(text)]
            own = [total for total in sums if total.position == position and is_aligned]
            more = int(re.sub(r"\D", "", text)) - self.count if self.count is not None and _is_count(text) else -1
            if may_count and not own and (more == 0 or (is_trailer and not sums and 0 < more <= 2)):
                may_count = False
                return f"{{count+{more}}}" if more else "{count}"
            if not (found := own or sums[-1:]):
                return None
            unused.remove(found[0])
            return f"{{sum:{found[0].name}}}"

        def described(text: str, position: int | None) -> str:
            if is_data(text) and separator:
                is_type = position == 0 and len(record.filled) > 1 and set(text) == {"9"}
                return text if is_type else slot(text, position) or "{any}"
            if not (found := _CHANGING.search(text)):
                return text
            before, number, rest = text[: found.start()], found["number"], text[found.end() :]
            if number and (field := slot(number, None)):
                return (before.rstrip(" ") if before.endswith("  ") else before) + field + described(rest, None)
            if number and is_trailer and may_count and self.count and re.match(f"0+{self.count}", number):
                packed = number.lstrip("0").removeprefix(str(self.count))
                return f"{before}{{count}}{slot(packed, None) or '{any}'}{described(rest, None)}"
            return (before.rstrip(" ") if before.endswith("  ") else before) + "{any}"

        fields = record.fields if separator else [record.raw]
        return separator.join(map(described, fields, range(len(fields)))).rstrip(f" {separator}").lstrip(" ")

    def matches(self, pattern: str, record: Record) -> bool:
        """Whether a load takes the line for this one of its spec. A sum is not checked without its total."""
        separator, totals = self.reader.separator, {f"{{sum:{total.name}}}": total for total in self.totals()}
        cells = {str(text): text for text in record.fields}

        def agrees(part: str, text: str) -> bool:
            if part.startswith("{count"):
                wanted = (self.count or 0) + int(part[6:-1] or 0)
                return _is_count(text) and int(re.sub(r"\D", "", text)) == wanted
            return totals[part].is_given_as(cells.get(text, text)) if part in totals else is_data(text)

        def ends(part: str, text: str, start: int) -> Iterator[int]:
            if part == "{any}":
                yield from range(start, len(text) + 1)
            elif _SLOT.fullmatch(part):
                first = len(text) - len(text[start:].lstrip(" "))
                stops = range(first + 1, min(len(text), first + _LONGEST_NUMBER) + 1)
                yield from (stop for stop in stops if agrees(part, text[first:stop]))
            elif text.startswith(part, start):
                yield start + len(part)

        for line in (record.raw, separator.join(record.fields) if separator else record.raw):
            line, starts = line.rstrip(f" {separator}").lstrip(" "), {0}
            for part in _SLOT.split(pattern.rstrip(f" {separator}").lstrip(" ")) if len(line) <= _LONGEST_LINE else ():
                starts = {end for start in starts for end in ends(part, line, start)}
            if len(line) in starts:
                return True
        return False


def reads_as_total(record: Record, before: Record, count: int) -> bool:
    """Whether a load with no `trailer` rejects this last record, which follows so many."""
    label, *others = (text.strip() for text in record.filled or [""])
    if not others or label in map(str.strip, before.fields):
        return False
    if _TOTAL_WORD.fullmatch(label):
        return all(re.fullmatch(r"\D*\d[\d.,'\u2019\s]*\D*", text) for text in others)
    return bool(_TRAILER_WORD.fullmatch(label)) and any(text.lstrip("0") == str(count) for text in others)


def _is_count(text: str) -> bool:
    return len(text) <= _LONGEST_NUMBER and bool(_COUNT.fullmatch(text.strip(" ")))


def _label(reader: Reader, record: Record) -> str:
    first = record.filled[0].strip() if record.filled else ""
    if reader.separator and record.filled[1:]:
        return "" if is_data(first) else first
    return _leading_words(first if reader.separator else record.raw)


def _leading_words(text: str) -> str:
    return re.split(r"\d|  ", text.strip(), maxsplit=1)[0].strip()
