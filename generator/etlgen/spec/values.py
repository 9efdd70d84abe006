"""The kinds of single value in a spec. Each parser gives the plain form, or raises ValueError with the remedy."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field

from etlgen import time_zones
from etlgen.quoting import sql_text
from etlgen.spec import names
from etlgen.spec.mistakes import suggest

PASSWORD_REMEDY = "Remove it. A password reaches the package through a sensitive parameter."
SECRET_WORDS = r"password|passwd|pwd|secret|api[-_ ]?key|access[-_ ]?(?:token|key)|account[-_ ]?key"
_SECRET_SETTING = re.compile(rf"""(?:{SECRET_WORDS})\s*=\s*(?!(?:""|'')?\s*(?:;|$))""", re.IGNORECASE)
_SECRET_SWITCH = re.compile(rf"^(?:--?|/)[\w-]*(?:{SECRET_WORDS})(?:$|[:= ])", re.IGNORECASE)
_SECRET_IN_ADDRESS = re.compile(r"://[^/\s:@]*:[^/\s]*@|[?&](?:token|sig|pass)=", re.IGNORECASE)

PLACEHOLDER = re.compile(r"\{@(\w+)(?::([^{}]*))?\}")
"""A parameter in a path, with the format of a date."""

ENCODINGS = {
    "utf-8": 65001,
    "utf-16": 1200,
    "utf-16be": 1201,
    "utf-32": 12000,
    "us-ascii": 20127,
    **{f"windows-{page}": page for page in (874, *range(1250, 1259))},
    **{f"iso-8859-{part}": 28590 + part for part in (*range(1, 10), 13, 15)},
    **{f"ibm{page}": page for page in (437, 850, 852)},
    "cp866": 866,
    "koi8-r": 20866,
    "shift_jis": 932,
    "euc-jp": 51932,
    "gbk": 936,
    "gb18030": 54936,
    "big5": 950,
    "euc-kr": 51949,
    "ibm037": 37,
    "ibm500": 500,
}
"""The encodings of data files, under names that .NET Framework knows, with their code pages."""

_CODE_PAGES = (437, 850, 874, 932, 936, 949, 950, *range(1250, 1259), 65001)
_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


@dataclass(frozen=True)
class Form:
    """How a kind of text is read."""

    label: str
    """What the reference calls it."""
    parse: Callable[[str], object] = str
    code: str = "bad-value"
    layout: Literal["word", "line", "path", "exact", "lines", "sql"] = "word"
    """A `word`, `line` or `path` is one trimmed line. Only after a `word` is ` #x` surely meant as a comment."""


def _argument(text: str) -> str:
    if _SECRET_SWITCH.search(text) or _SECRET_SETTING.search(text) or _SECRET_IN_ADDRESS.search(text):
        remedy = "Let the program use Windows sign-in, or read the secret from a protected place."
        raise ValueError(f"This holds a password or a key, which would be saved in the package. {remedy}")
    return text


def _argument_name(text: str) -> str:
    if not re.fullmatch(r"@?[\w$#]{1,127}", text):
        raise ValueError(f"`{text}` cannot name a procedure's argument. Write it as the procedure does, with no @.")
    return text.removeprefix("@")


def _argument_value(text: str) -> str:
    """As T-SQL."""
    if text.upper() == "NULL":
        return "NULL"
    return text if re.fullmatch(r"@\w+", text) else sql_text(text and names.label(_no_password(text), 4000))


def _dtexec_options(text: str) -> str:
    if not text.startswith(("/", "-")):
        raise ValueError("Give only dtexec's options, such as /File followed by the package's path.")
    if re.search(r"(?:^|\s)[/-](?:De(?:crypt)?|P(?:assword)?)\s|Password\]", text, re.IGNORECASE):
        raise ValueError("This holds a password, which would be saved in the batch. Use Windows sign-in.")
    return _argument(text)


def _no_password(text: str) -> str:
    if _SECRET_SETTING.search(text) or _SECRET_IN_ADDRESS.search(text):
        raise ValueError(f"This holds a password or a key, which would be saved in the package. {PASSWORD_REMEDY}")
    return text


def server(text: str) -> str:
    if re.search(r"[;=]", _no_password(text)):
        raise ValueError(
            "This is a connection string, not a server. Give a name such as 'host\\instance' or host,1433."
        )
    return names.label(names.sql_identifier(text))


def _connection_string(text: str) -> str:
    if not re.search(r"(?:^|;)\s*provider\s*=\s*[^;\s]", _no_password(text), re.IGNORECASE):
        raise ValueError("The connection string names no provider. Start it like `Provider=OraOLEDB.Oracle;`.")
    return text


def _address(text: str) -> str:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https", "ftp") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    _no_password(text)
    if not is_whole:
        raise ValueError("This is not an http, https or ftp address. Write it like https://example.com/rates.csv.")
    if parts.username is not None:
        raise ValueError("The address holds an account. Give that as `user`.")
    return parts.scheme + text[len(parts.scheme) :]


def _path(text: str, forbidden: str = '"<>|*?') -> str:
    rest = re.sub(r"^(?:\\\\\?\\)?[A-Za-z]:(?=[\\/]|$)", "", PLACEHOLDER.sub("_", text))
    if bad := next((character for character in rest if character in forbidden + ":"), None):
        raise ValueError(f"The path `{text}` holds `{bad}` where Windows does not allow it. Write it like 'D:\\Etl'.")
    if device := next((part for part in re.split(r"[\\/]", rest) if names.is_device(part.split(".")[0])), None):
        raise ValueError(f"Windows keeps the name `{device}` for a device, so no file can have it. Choose another.")
    return names.label(text, 259)


def delimiter(text: str) -> str:
    text = _DELIMITERS.get(text.lower(), text)
    if len(text) != 1 or text in "\r\n" or text.isalnum() or ord(text) > 0xFFFF:
        raise ValueError(f"`{text}` cannot part fields. Give one character that is no letter or digit, or `tab`.")
    return text


def quote(text: str) -> str:
    if text.lower() in ("", "none"):
        return ""
    if len(text) != 1 or text.isspace() or text.isalnum() or ord(text) > 0xFFFF:
        raise ValueError(f"`{text}` cannot quote fields. Give one character that is no letter or digit, or ''.")
    return text


def says_something(pattern: str) -> bool:
    """A trailer or footer of nothing but {any} would match a record."""
    return bool(re.sub(r"\{any\}|[\s,;|]", "", pattern))


def _null_word(text: str) -> str:
    if not text.strip():
        raise ValueError("An empty field is always NULL. Remove this, or write `null_if: []` for no words.")
    return names.label(text.strip(" "), 100)


def encoding(text: str) -> str:
    """Accept any usual name or the code page of an encoding, and give the name in ENCODINGS."""
    typed = text.lower()
    if typed in ENCODINGS:
        return typed
    if typed == "ansi":
        raise ValueError("`ANSI` differs from one machine to the next. Name the code page, such as windows-1252.")
    for name, page in ENCODINGS.items():
        if typed in (str(page), f"cp{page}") or _codec(typed) in (_codec(name) or name, _codec(f"cp{page}") or name):
            return name
    raise ValueError(f"`{text}` is not an encoding that a package can use. {suggest(text, ENCODINGS)}")


def python_codec(name: str) -> str:
    """Python's name for one of ENCODINGS. Its own shift_jis and big5 lack characters that Windows has in them."""
    return f"cp{ENCODINGS[name]}" if name in ("shift_jis", "big5") else name.replace("windows-", "cp")


def _codec(name: str) -> str | None:
    try:
        return codecs.lookup(name).name.replace("utf-16-le", "utf-16")
    except (LookupError, ValueError):
        return None


def _code_page(text: str) -> int:
    if text not in map(str, _CODE_PAGES):
        raise ValueError(f"`{text}` is the code page of no collation. Choose from: {str(_CODE_PAGES)[1:-1]}.")
    return int(text)


def _share(text: str) -> str:
    if re.fullmatch(r"[0-9]{1,9}", text):
        return str(int(text))
    match = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,4})?) *%", text)
    if not match or Decimal(match[1]) > 100:
        raise ValueError(f"`{text}` is not a limit. Give a count such as 10, or a share from 0% to 100% such as 0.5%.")
    return f"{Decimal(match[1]).normalize():f}%"


def _time_of_day(text: str) -> str:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)
    if not match:
        raise ValueError(f"`{text}` is not a time of day. Write it as HH:mm, such as 06:30.")
    return f"{int(match[1]):02}:{match[2]}"


def _time_zone(text: str) -> str:
    known = time_zones.windows_names()
    if text not in known:
        meant = [name for name in known if name.lower().endswith(text.lower().replace(" ", "_"))]
        hint = f"Did you mean `{min(meant, key=len)}`?" if meant else "Give an IANA name, such as Europe/Berlin."
        raise ValueError(f"`{text}` is not a time zone that SQL Server has a name for. {hint}")
    return text


FileName = Annotated[str, Form("name", names.file_name, "bad-name")]
ObjectName = Annotated[str, Form("name", names.object_name, "bad-name")]
TwoNames = Annotated[str, Form("name", lambda text: names.name_path(text, 2), "bad-name")]
ThreeNames = Annotated[str, Form("name", lambda text: names.name_path(text, 3), "bad-name")]
SQL_NAME = Form("name", names.bare_name, "bad-name")
SqlName = Annotated[str, SQL_NAME]
SourceName = Annotated[str, Form("name", names.bare_name, "bad-name", "line")]
CONNECTION = Form("connection")
ConnectionName = Annotated[str, CONNECTION]
Label = Annotated[str, Form("text", names.label)]
Caption = Annotated[str, Form("text", lambda text: names.label(text, 400), layout="line")]
Prose = Annotated[str, Form("text", lambda text: text and names.label(text, 2000), layout="lines")]
Exact = Annotated[str, Form("text", layout="exact")]
Argument = Annotated[str, Form("argument", _argument, "password", "exact")]
ArgumentName = Annotated[str, Form("name", _argument_name, "bad-name")]
ArgumentValue = Annotated[str, Form("value", _argument_value, layout="exact")]
DtexecOptions = Annotated[str, Form("text", _dtexec_options, layout="path")]
Sql = Annotated[str, Form("SQL", lambda text: names.label(text, 1 << 30), layout="sql")]
Path = Annotated[str, Form("path", _path, "bad-path", "path")]
PathPattern = Annotated[str, Form("path", lambda text: _path(text, '"<>|'), "bad-path", "path")]
Server = Annotated[str, Form("text", server, layout="path")]
ConnectionString = Annotated[str, Form("text", _connection_string, layout="path")]
Address = Annotated[str, Form("address", _address, layout="line")]
Delimiter = Annotated[str, Form("character", delimiter, layout="exact")]
Quote = Annotated[str, Form("character", quote, layout="exact")]
NULL_WORD = Form("text", _null_word, layout="exact")
NullWord = Annotated[str, NULL_WORD]
Encoding = Annotated[str, Form("encoding", encoding)]
CodePage = Annotated[int, Form("code page", _code_page)]
Share = Annotated[str, Form("count or percentage", _share)]
TimeOfDay = Annotated[str, Form("HH:mm", _time_of_day)]
TimeZone = Annotated[str, Form("IANA name", _time_zone, layout="line")]
Count = Annotated[int, Field(ge=0, le=2_000_000_000)]
Seconds = Annotated[int, Field(ge=0, le=2_000_000)]
Hours = Annotated[int, Field(ge=0, le=8760)]
