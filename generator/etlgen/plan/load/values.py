"""T-SQL expressions on a value whose type is known: its text, its exact comparison and its hash."""

from collections.abc import Iterable

from etlgen.formats import FormatText, listed
from etlgen.formats.limits import EXACT_NUMBERS as EXACT_NUMBERS
from etlgen.formats.limits import MONEY_LIMITS
from etlgen.formats.limits import TIMES as TIMES
from etlgen.formats.limits import limited_length as limited_length
from etlgen.formats.limits import number_range as number_range
from etlgen.formats.limits import scale as scale
from etlgen.plan.load.folding import concatenation
from etlgen.sqltypes import MAX, SqlType

BINARY = "COLLATE Latin1_General_BIN2"
LONG_TEXT = SqlType("nvarchar", MAX)
LONG_BINARY = SqlType("varbinary", MAX)
CLR_TYPES = ("hierarchyid", "geography", "geometry")

_MODERN = {"text": SqlType("varchar", MAX), "ntext": LONG_TEXT, "image": LONG_BINARY}
_VARYING = {"char": "varchar", "nchar": "nvarchar", "binary": "varbinary"}


def modern(sql_type: SqlType) -> SqlType:
    """The type in which a value is worked on. Functions and comparisons refuse text, ntext and image."""
    return _MODERN.get(sql_type.name, sql_type)


def longer(sql_type: SqlType, spare: int) -> SqlType:
    """Text or bytes with room for more, as far as a length can go. Any other type stays."""
    length = limited_length(sql_type)
    if not length:
        return sql_type
    name = _VARYING.get(sql_type.name, sql_type.name)
    return SqlType(name, min(length + spare, 4000 if name == "nvarchar" else 8000))


def has_code_page(sql_type: SqlType) -> bool:
    return sql_type.name in ("char", "varchar", "text")


def as_text(value: str, sql_type: SqlType) -> str:
    """The value as text with no digit lost, whatever the login's language."""
    if sql_type.family == "binary":
        return f"CONVERT(nvarchar(max), {value}, 1)"
    if sql_type.family in TIMES:
        return f"CONVERT(nvarchar(max), {value}, 121)"
    if sql_type.family == "float":
        return f"TRIM(CONVERT(nvarchar(max), {value}, 3))"
    if sql_type.name in MONEY_LIMITS:
        value = f"CAST({value} AS decimal(19, 4))"
    return f"CAST({value} AS nvarchar(max))"


def shown(value: str, sql_type: SqlType, schema: str) -> str:
    """The value as a reject shows it."""
    if sql_type.family == "binary":
        return f"{schema}.ShowBytes({value})"
    return value if sql_type.name == "nvarchar" else as_text(value, sql_type)


def collated(text: str, sql_type: SqlType) -> str:
    """The text of a value, such that it can meet that of a column with another collation."""
    return f"{text} COLLATE DATABASE_DEFAULT" if sql_type.family == "text" else text


def equals(ours: str, theirs: str, sql_type: SqlType) -> str:
    """The condition that nothing at all differs between two values, neither of which is NULL."""
    if sql_type.name == "datetimeoffset":
        return " = ".join(as_text(f"CAST({value} AS datetimeoffset)", sql_type) for value in (ours, theirs))
    if sql_type.family == "text" or sql_type.name == "xml":
        is_short = (limited_length(sql_type) or 4000) < 4000  # A large type is slow to compare.
        end = "" if sql_type.name in ("char", "nchar") else " + N'.'"  # So that spaces at the end count.
        both = (f"CAST({value} AS nvarchar({4000 if is_short else 'max'})){end}" for value in (ours, theirs))
        return f"{' = '.join(both)} {BINARY}"
    if sql_type.family == "binary" or sql_type.name in CLR_TYPES:
        ours, theirs = f"CAST({ours} AS varbinary(max))", f"CAST({theirs} AS varbinary(max))"
        return f"({ours} = {theirs} AND DATALENGTH({ours}) = DATALENGTH({theirs}))"
    return f"{ours} = {theirs}"


def row_hash(values: Iterable[tuple[str, SqlType]]) -> str:
    """A binary(32) that is equal for two rows only if all these values are."""
    fields = [marked(_printed(value, sql_type)) for value, sql_type in values]
    return f"CAST(HASHBYTES('SHA2_256', {record(fields)}) AS binary(32))"


def _printed(value: str, sql_type: SqlType) -> str:
    if sql_type.family == "binary" or sql_type.name in CLR_TYPES:
        digest = f"SUBSTRING(HASHBYTES('SHA2_256', CAST({value} AS varbinary(max))), 1, 8)"
        return f"CAST(CAST({digest} AS bigint) AS nvarchar(max))"
    return collated(as_text(value, sql_type), sql_type)


def marked(text: str) -> str:
    """A field of a `record`, in which NULL then differs from empty."""
    return f"N'=' + {text}"


def record(fields: list[str]) -> str:
    """One text, with U+001F between its fields. It holds more than 4,000 characters only if a field can."""
    return concatenation([*(f"{field}, NCHAR(31)" for field in fields[:-1]), fields[-1]], per_item=2)


def wanted(sql_type: SqlType, text_format: FormatText | None) -> str:
    """What a value must be, to follow "must be" in a reject's reason."""
    length, decimals = limited_length(sql_type), scale(sql_type)
    written = f", written like {' or '.join(listed(text_format))}" if text_format else ""
    if sql_type.family == "text":
        letters = " that its code page has" if has_code_page(sql_type) else ""
        return f"text of {f'at most {length} ' if length else ''}characters{letters}"
    if sql_type.family == "binary" and length:
        return f"at most {length} bytes"
    if sql_type.family == "bit":
        return "/".join(listed(text_format) or ["1/0"]).replace("/", " or ")
    if sql_type.family in EXACT_NUMBERS:
        kind = f"a number with at most {decimals} decimals" if decimals else "a whole number"
        return "{} from {} to {}{}".format(kind, *number_range(sql_type), written)
    if sql_type.family in TIMES:
        kind = {"date": "date", "time": "time of day"}.get(sql_type.family, "date and time")
        return f"a real {kind}" + ("" if sql_type.family == "date" else f" that {sql_type} holds exactly") + written
    return f"a valid {sql_type}{written}"
