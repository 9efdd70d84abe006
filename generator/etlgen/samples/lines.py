"""The lines of a text file, read as far as they are asked for."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from etlgen.samples.layout import Layout, refusal
from etlgen.spec.values import encoding as encoding_name
from etlgen.spec.values import python_codec
from etlgen.textfile import codec_of

Line = tuple[int, str, str]
"""Its number, its text and what ended it."""

LONGEST_RECORD = 1 << 25
BYTE_ORDER_MARK = "\ufeff"
_CTRL_Z = "\x1a"
_STRETCH = 1 << 16
_EBCDIC = ("ibm037", "ibm500")
_MULTI_BYTE = ("utf", "shift_jis", "euc", "gb", "big5")
_NAME_IT = "Name its encoding, as in --encoding windows-1252 (ibm037 for EBCDIC), or save it as UTF-8."


def _keep_bad_byte(error: UnicodeError) -> tuple[str, int]:
    """As half a surrogate pair, which no text holds, until its line is known."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(0xDC00 + error.object[error.start]), error.end


codecs.register_error("etlgen-keep", _keep_bad_byte)


def encoding_of(path: Path, layout: Layout) -> str:
    """The name that a spec gives to the encoding in which the file is read."""
    with path.open("rb") as file:
        start = file.read(1 << 20)
    if start.startswith(b"\0\0"):  # It would pass for big-endian UTF-32, which no load reads.
        raise _not_text(path, 1, "\0", layout)
    codec = "utf-16be" if start.startswith(codecs.BOM_UTF16_BE) else codec_of(start, layout.encoding)
    name = encoding_name(codec.removesuffix("-sig").replace("32-le", "32"))
    if not (name.startswith("utf") or layout.trust_encoding or start.isascii()):
        with contextlib.suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder("utf-8")().decode(start, final=len(start) < 1 << 20)
            message = f"The file is valid UTF-8, so a load refuses it as {name}."
            raise refusal(path, 1, "bad-encoding", message, "Read it as utf-8.")
    return name


def codec(layout: Layout) -> str:
    """One that neither needs a byte order mark nor writes one."""
    name = python_codec(layout.encoding or "utf-8")
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def has_wide_characters(layout: Layout) -> bool:
    """Whether some characters have more bytes than others."""
    return _is_multi_byte(layout) and len("a".encode(codec(layout))) == 1


def _is_multi_byte(layout: Layout) -> bool:
    return (layout.encoding or "utf-8").startswith(_MULTI_BYTE)


def stretches(path: Path, layout: Layout) -> Iterator[str]:
    """The text in pieces, less a Ctrl+Z at its end. No piece but the last ends with a line end."""
    ends = _line_ends(layout)
    is_one_byte = not _is_multi_byte(layout) and layout.encoding not in _EBCDIC
    controls = "\x80-\x9f" * (is_one_byte and not layout.trust_encoding)
    unfit, line, held = re.compile(f"[\0\udc00-\udcff{controls}]"), 1, ""
    with path.open(encoding=codec(layout), errors="etlgen-keep", newline="") as file:
        while more := file.read(max(_STRETCH, len(held))):
            text = held + more
            if found := unfit.search(text):
                raise _not_text(path, line + _count_lines(text[: found.start()], ends), found[0], layout)
            body = text.rstrip(ends + _CTRL_Z)
            held, line = text[len(body) :], line + _count_lines(body, ends)
            yield body
    yield held.lstrip(_CTRL_Z).partition(_CTRL_Z)[0]


def read_lines(path: Path, layout: Layout) -> Iterator[Line]:
    if layout.record_length:
        yield from _of_fixed_length(path, layout, layout.record_length)
        return
    split, numbers, size = _splitter(layout).split, count(1), 0
    unfinished: list[str] = []
    for text in stretches(path, layout):
        *parts, rest = split(text)
        if parts:
            parts[0], unfinished, size = "".join([*unfinished, parts[0]]), [], 0
            for line, end in zip(parts[::2], parts[1::2], strict=True):
                yield next(numbers), line, end
        unfinished.append(rest)
        if (size := size + len(rest)) > LONGEST_RECORD:
            hint = "If the file has no line ends, give --record-length."
            raise refusal(path, next(numbers), "bad-sample", "This line is too long to be a record.", hint)
    if size:
        yield next(numbers), "".join(unfinished), ""


def last_lines(path: Path, layout: Layout) -> Iterator[Line]:
    """Those of the file's last stretch. Their numbers count from there."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _STRETCH) // 4 * 4)
        text = file.read().decode(codec(layout), "replace").rstrip(_line_ends(layout) + _CTRL_Z)
    if length := layout.record_length:
        lines = [text[start : start + length] for start in range(len(text) % length, len(text), length)]
    else:
        lines = _splitter(layout).split(text)[2::2]
    return ((number, line, "\n") for number, line in enumerate(lines, start=1))


def _of_fixed_length(path: Path, layout: Layout, length: int) -> Iterator[Line]:
    ends, numbers, rest = _line_ends(layout), count(1), ""
    for text in stretches(path, layout):
        rest = (rest + text.rstrip(ends)).lstrip(BYTE_ORDER_MARK)
        if any(end in rest for end in ends):
            message = "The file has line ends, so it is cut off or its records have no fixed length."
            raise refusal(path, 1, "bad-sample", message, "Leave out the record length.")
        whole = len(rest) - len(rest) % length
        yield from ((next(numbers), rest[start : start + length], "\n") for start in range(0, whole, length))
        rest = rest[whole:]
    if rest:
        message = f"The file ends inside record {next(numbers):,}, so it is cut off or the record length is wrong."
        raise refusal(path, 1, "bad-sample", message, "Check the record length.")


def _line_ends(layout: Layout) -> str:
    return "\r\n\x85" if layout.encoding in _EBCDIC else "\r\n"


def _splitter(layout: Layout) -> re.Pattern[str]:
    return re.compile(f"(\r\n|[{_line_ends(layout)}])")


def _count_lines(text: str, ends: str) -> int:
    return sum(map(text.count, ends)) - text.count("\r\n")


def _not_text(path: Path, line: int, character: str, layout: Layout) -> Exception:
    if character == "\0":
        message = "This is not a text file: it holds a NUL character."
        return refusal(path, line, "bad-sample", message, "Give a delimited or fixed-width file, or a workbook.")
    wanted = "UTF-8 or UTF-16" if layout.encoding == "utf-8" else layout.encoding
    message = f"The file is not {wanted} text: byte 0x{ord(character) & 0xFF:02X} is not valid here."
    return refusal(path, line, "bad-encoding", message, _NAME_IT)
