"""The error catalog: what each code means, and what to do about it."""

import functools
import re
import tomllib
from importlib.resources import files
from typing import NamedTuple


class Entry(NamedTuple):
    code: int
    """Signed, as SSIS gives it in System::ErrorCode."""
    name: str
    what_happened: str
    what_to_do: str
    is_follow_on: bool = False
    """It only reports that something else failed, so it is never the cause."""
    is_transient: bool = False
    """Trying again may well succeed."""


@functools.cache
def entries() -> tuple[Entry, ...]:
    tables = tomllib.loads((files("etlgen.templates") / "errors.toml").read_text("utf-8"))
    return tuple(Entry(name=name, **table | {"code": signed(table["code"])}) for name, table in tables.items())


def parse_code(text: str) -> int | None:
    """The signed code for decimal text, signed or not, or hex that starts with 0x. None for any other text."""
    if not re.fullmatch(r"-?[0-9]{1,10}|0[xX][0-9a-fA-F]{1,8}", text):
        return None
    number = int(text, 16 if "x" in text.lower() else 10)
    return signed(number) if -(2**31) <= number < 2**32 else None


def hex_code(code: int) -> str:
    return f"0x{code % 2**32:08X}"


def signed(code: int) -> int:
    return code - 2**32 if code >= 2**31 else code
