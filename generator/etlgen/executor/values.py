"""SSIS's data types, under their data flow spellings, and the conversions between them."""

from __future__ import annotations

import codecs
import uuid
from datetime import date, datetime, time
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any

from etlgen.executor.errors import Unsupported
from etlgen.sqltypes import PipeType, utf16_length

INTEGERS = {
    "ui1": range(2**8),
    "i2": range(-(2**15), 2**15),
    "i4": range(-(2**31), 2**31),
    "ui4": range(2**32),
    "i8": range(-(2**63), 2**63),
}
NUMBERS = [*INTEGERS, "cy", "numeric", "r4", "r8"]  # narrowest first
UNICODE = ("wstr", "nText")
ANSI = ("str", "text")
TIMESTAMPS = ("date", "dbTimeStamp", "dbTimeStamp2", "dbTimeStampOffset")
NAMES = {*NUMBERS, *UNICODE, *ANSI, *TIMESTAMPS, "dbDate", "dbTime2", "bool", "guid", "bytes", "image"}
_WIDE = Context(prec=80, rounding=ROUND_HALF_EVEN)


Row = tuple[Any, ...]


class Type(PipeType):
    """A length of 0 is no limit."""

    def __str__(self) -> str:
        sizes = [str(size) for size in (self.length, self.precision, self.scale) if size]
        return self.name + (f"({','.join(sizes)})" if sizes else "")


BOOL, I4, I8, R8, WSTR, DATE = (Type(name) for name in ("bool", "i4", "i8", "r8", "wstr", "date"))


class CannotConvert(ValueError):
    pass


class Overflow(CannotConvert):
    pass


class Truncated(CannotConvert):
    pass


def codec(code_page: int) -> str:
    return codecs.lookup("utf-8" if code_page == 65001 else f"cp{code_page}").name


def as_text(value: Any) -> str:
    if isinstance(value, uuid.UUID):
        return "{" + str(value).upper() + "}"
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, Decimal):
        return format(value, "f")
    return str(value)


def convert(value: Any, target: Type) -> Any:
    """The value as the target type holds it. NULL stays NULL."""
    if value is None:
        return None
    try:
        return _convert(value, target)
    except CannotConvert:
        raise
    except (ValueError, TypeError, ArithmeticError) as error:
        raise CannotConvert(str(error)) from error


def _convert(value: Any, target: Type) -> Any:
    name = target.name
    if name in UNICODE or name in ANSI:
        return _text(value if isinstance(value, str) else as_text(value), target)
    if name in INTEGERS:
        whole = round(value) if isinstance(value, Decimal | float) else int(value)
        if whole not in INTEGERS[name]:
            raise Overflow(f"{value} does not fit {name}")
        return whole
    if name in ("numeric", "cy"):
        precision, scale = (19, 4) if name == "cy" else (target.precision, target.scale)
        number = Decimal(str(value)).quantize(Decimal(1).scaleb(-scale), context=_WIDE)
        if number.copy_abs() >= 10 ** (precision - scale):
            raise Overflow(f"{value} does not fit {target}")
        return number
    if name in ("r4", "r8"):
        return float(value)
    if name == "bool":
        word = str(value).strip().lower()
        return word == "true" if word in ("true", "false") else bool(Decimal(word))
    if name == "guid":
        return value if isinstance(value, uuid.UUID) else uuid.UUID(value)
    if name in ("bytes", "image"):
        if not isinstance(value, bytes):
            raise CannotConvert(f"{type(value).__name__} is not binary")
        if target.length and len(value) > target.length:
            raise Truncated(f"longer than {target.length} bytes")
        return value
    return _moment(value, name)


def _text(text: str, target: Type) -> str:
    if target.length:
        text = text.partition("\0")[0]
    if target.name in ANSI:
        try:
            size = len(text.encode(codec(target.code_page or 1252)))
        except UnicodeEncodeError as error:
            raise Truncated("a character has no match in the code page") from error
    else:
        size = utf16_length(text)
    if target.length and size > target.length:
        raise Truncated(f"longer than {target.length} characters")
    return text


def _moment(value: Any, name: str) -> Any:
    if name == "dbTime2":
        return value if isinstance(value, time) else time.fromisoformat(value)
    if name != "dbDate" and name not in TIMESTAMPS:
        raise Unsupported(f"etlgen does not know the type {name}")
    if isinstance(value, str):
        value = datetime.fromisoformat(value)
    if not isinstance(value, date):
        raise CannotConvert(f"{type(value).__name__} is not a date")
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return value.date() if name == "dbDate" else value
