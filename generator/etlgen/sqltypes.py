"""SQL Server column types, SSIS data flow types and the mapping between them."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal

Family = Literal["bit", "integer", "decimal", "float", "date", "time", "datetime", "text", "binary", "guid", "other"]
MAX = -1
"""The length of a (max) type."""
LONGEST_CLUSTERED_KEY, LONGEST_KEY = 900, 1700
"""The bytes that an index key may take."""


@dataclass(frozen=True)
class PipeType:
    """A data flow type, spelled as a package saves it. Whatever does not apply is 0."""

    name: str
    length: int = 0
    precision: int = 0
    scale: int = 0
    code_page: int = 0


_TYPES: dict[str, tuple[Family, str]] = {
    "bit": ("bit", "bool"),
    "tinyint": ("integer", "ui1"),
    "smallint": ("integer", "i2"),
    "int": ("integer", "i4"),
    "bigint": ("integer", "i8"),
    "decimal": ("decimal", "numeric"),
    "numeric": ("decimal", "numeric"),
    "money": ("decimal", "cy"),
    "smallmoney": ("decimal", "cy"),
    "real": ("float", "r4"),
    "float": ("float", "r8"),
    "date": ("date", "dbDate"),
    "time": ("time", "dbTime2"),
    "datetime": ("datetime", "dbTimeStamp"),
    "smalldatetime": ("datetime", "dbTimeStamp"),
    "datetime2": ("datetime", "dbTimeStamp2"),
    "datetimeoffset": ("datetime", "dbTimeStampOffset"),
    "char": ("text", "str"),
    "varchar": ("text", "str"),
    "nchar": ("text", "wstr"),
    "nvarchar": ("text", "wstr"),
    "text": ("text", "text"),
    "ntext": ("text", "nText"),
    "binary": ("binary", "bytes"),
    "varbinary": ("binary", "bytes"),
    "image": ("binary", "image"),
    "uniqueidentifier": ("guid", "guid"),
    "xml": ("other", "nText"),
    "hierarchyid": ("other", "bytes"),
    "geography": ("other", "image"),
    "geometry": ("other", "image"),
}
_LARGE = {"str": "text", "wstr": "nText", "bytes": "image"}
_LONGEST = {"char": 8000, "varchar": 8000, "binary": 8000, "varbinary": 8000, "nchar": 4000, "nvarchar": 4000}
_BYTES = {
    **dict.fromkeys(("bit", "tinyint"), 1),
    "smallint": 2,
    **dict.fromkeys(("date", "time"), 3),
    **dict.fromkeys(("int", "real", "smallmoney", "smalldatetime"), 4),
    "datetime2": 6,
    **dict.fromkeys(("bigint", "float", "money", "datetime", "datetimeoffset"), 8),
    "uniqueidentifier": 16,
    "hierarchyid": 892,
}
"""A time with more than two decimals takes more."""
_SYNONYMS = {
    "integer": "int",
    "dec": "decimal",
    "double precision": "float",
    "character": "char",
    "char varying": "varchar",
    "character varying": "varchar",
    "national char": "nchar",
    "national character": "nchar",
    "national char varying": "nvarchar",
    "national character varying": "nvarchar",
    "nchar varying": "nvarchar",
    "national text": "ntext",
    "binary varying": "varbinary",
}
_REFUSED = {
    "sql_variant": "An SSIS data flow has no such type. Cast it to one type in a query, and give that type.",
    "json": "SQL Server 2017 to 2022 have no such type. Cast it to nvarchar(max) in a query, and give that type.",
    "vector": "SQL Server 2017 to 2022 have no such type. Cast it to nvarchar(max) in a query, and give that type.",
    "cursor": "It is a type for variables, not for columns.",
    "table": "It is a type for variables, not for columns.",
}
_FOREIGN = {
    "bool": "bit",
    "boolean": "bit",
    "string": "nvarchar(100)",
    "varchar2": "varchar(100)",
    "number": "decimal(18,2)",
    "double": "float",
    "long": "bigint",
    "uuid": "uniqueidentifier",
    "guid": "uniqueidentifier",
    "blob": "varbinary(max)",
    "clob": "nvarchar(max)",
    **{f"dt_{pipe.lower()}": name for name, (_, pipe) in reversed(_TYPES.items())},
    "dt_str": "varchar(100)",
    "dt_wstr": "nvarchar(100)",
    "dt_bytes": "varbinary(100)",
    "dt_text": "varchar(max)",
    "dt_ntext": "nvarchar(max)",
    "dt_image": "varbinary(max)",
    "dt_numeric": "decimal(18,2)",
    "dt_decimal": "decimal(18,2)",
    "dt_date": "datetime",
}
_TYPE = re.compile(r"([a-z][a-z0-9_ ]*?) ?(?:\( ?(max|[0-9]{1,9}) ?(?:, ?([0-9]{1,9}) ?)?\))?")


@dataclass(frozen=True)
class SqlType:
    """A column type. A rowversion is binary(8), which is where it must land."""

    name: str
    length: int | None = None
    precision: int | None = None
    scale: int | None = None

    def __str__(self) -> str:
        return _text(self.name, self.length, self.precision, self.scale)

    @property
    def family(self) -> Family:
        return _TYPES[self.name][0]

    @property
    def is_large(self) -> bool:
        """Whether its values are stored outside the row, so that it cannot be a key or be sorted on."""
        return self.pipe_type().name in _LARGE.values()

    @property
    def most_bytes(self) -> int:
        """What its longest value takes in a row or a key. It must not be large."""
        if self.length:
            return self.length * (2 if self.name in ("nchar", "nvarchar") else 1)
        if self.precision:
            return 5 + 4 * sum(self.precision > digits for digits in (9, 19, 28))
        return _BYTES[self.name] + sum((self.scale or 0) > digits for digits in (2, 4))

    def pipe_type(self, code_page: int = 1252) -> PipeType:
        return _pipe_type(self.name, self.length, self.precision, self.scale, code_page)


@lru_cache(maxsize=4096)
def _text(name: str, *sizes: int | None) -> str:
    given = ["max" if n == MAX else str(n) for n in sizes if n is not None]
    return f"{name}({', '.join(given)})" if given else name


@lru_cache(maxsize=4096)
def _pipe_type(sql: str, length: int | None, precision: int | None, scale: int | None, code_page: int) -> PipeType:
    name = _TYPES[sql][1]
    length = 892 if sql == "hierarchyid" else length or 0
    if length == MAX:
        name, length = _LARGE[name], 0
    return PipeType(name, length, precision or 0, scale or 0, code_page if name in ("str", "text") else 0)


ROWVERSION = SqlType("binary", 8)
_FIXED = {"rowversion": ROWVERSION, "timestamp": ROWVERSION, "sysname": SqlType("nvarchar", 128)}
TYPE_NAMES = frozenset([*_TYPES, *_SYNONYMS, *_FIXED, *_REFUSED])
"""Every built-in type that `parse_type` knows, whether it accepts or refuses it."""


@lru_cache(maxsize=4096)
def parse_type(text: str) -> SqlType:
    """Read a type such as `decimal(18,2)`. Raises ValueError with the fault and its remedy."""
    typed = " ".join(text.split())
    match = _TYPE.fullmatch(re.sub(r"^\[(\w+)\]", r"\1", typed.lower()))
    if not match:
        raise ValueError(f"`{typed}` is not a column type. Write it like int, nvarchar(50) or decimal(18,2).")
    name, first, second = match.groups()
    name = _SYNONYMS.get(name, name)
    if name in _REFUSED:
        raise ValueError(f"A column of type {name} cannot be carried. {_REFUSED[name]}")
    if name not in TYPE_NAMES:
        near = _FOREIGN.get(name) or next(iter(get_close_matches(name, [*_TYPES, *_FIXED], 1)), None)
        remedy = f"Did you mean `{near}`?" if near else "Give a built-in type, such as int or nvarchar(50)."
        raise ValueError(f"`{typed}` is not a SQL Server type. {remedy}")

    def size(number: str, what: str, least: int, most: int, more: str = "") -> int:
        if number == "max" or not least <= int(number) <= most:
            raise ValueError(f"The {what} of `{typed}` is out of range. Give {least} to {most}{more}.")
        return int(number)

    if name in ("decimal", "numeric"):
        precision = size(first or "18", "precision", 1, 38)
        return SqlType(name, precision=precision, scale=size(second or "0", "scale", 0, precision))
    if second:
        raise ValueError(f"`{typed}` has too many sizes. Only decimal and numeric take two.")
    if name in ("time", "datetime2", "datetimeoffset"):
        return SqlType(name, scale=size(first or "7", "scale", 0, 7))
    if name == "float":
        return SqlType("real" if size(first or "53", "precision", 1, 53) <= 24 else "float")
    if name in _LONGEST:
        if not first:
            raise ValueError(f"`{typed}` has no length, which SQL Server would take as 1. Write it like {name}(50).")
        if "var" in name and first == "max":
            return SqlType(name, MAX)
        return SqlType(name, size(first, "length", 1, _LONGEST[name], ", or max" if "var" in name else ""))
    if first:
        raise ValueError(f"`{typed}` takes no size. Write {name}.")
    return _FIXED.get(name) or SqlType(name)


def catalog_type(name: str, max_length: int, precision: int, scale: int) -> str:
    """A type with its sizes, from the numbers that the server gives. Its lengths are in bytes."""
    if name in ("decimal", "numeric"):
        return f"{name}({precision},{scale})"
    if name in ("time", "datetime2", "datetimeoffset"):
        return f"{name}({scale})"
    if name.endswith(("char", "binary")):
        return f"{name}({'max' if max_length < 0 else max(max_length // (2 if name.startswith('n') else 1), 1)})"
    return name


def utf16_length(text: str) -> int:
    """The length that nvarchar and SSIS count."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
