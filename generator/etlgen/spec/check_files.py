"""Checks the files that a load reads and writes."""

import ntpath
import re
from collections.abc import Callable

from etlgen.diagnostics import Location
from etlgen.formats import shown
from etlgen.spec.check_rows import Rows
from etlgen.spec.column_shapes import UNREAD_TYPE
from etlgen.spec.columns import Column
from etlgen.spec.endpoints import FileFormat, FileSource, FileTarget
from etlgen.spec.mistakes import Mistakes, suggest
from etlgen.spec.values import python_codec, says_something

_FIELD = re.compile(r"\{(?!@)([^{}]*)\}")
_DELIMITED_KEYS = ("delimiter", "quote", "escape", "trailing_delimiter")
_FIXED_KEYS = ("record_length", "width_unit")
_TEXT_KEYS = ("encoding", "trust_encoding", "verbatim", *_DELIMITED_KEYS, *_FIXED_KEYS)


def check_inbound(source: FileSource, rows: Rows, mistakes: Mistakes) -> None:
    if source.is_workbook:
        _refuse_keys(source, _TEXT_KEYS, "A workbook", mistakes)
        if all(getattr(each, "is_workbook", True) for each in rows.task.sources):
            for column in (column for column in rows.read if column.width):
                mistakes.conflict(column.at("width"), "The columns of a workbook have no `width`.", "Remove it.")
    else:
        _check_text_source(source, rows.read, mistakes)
    _check_ending(source, rows, mistakes)
    _check_repeats(source, rows, mistakes)
    folder, name = ntpath.split(source.file)
    if re.search("[*?]", folder.removeprefix("\\\\?\\")):
        message = "Only the file's name may hold * and ?, not its folder."
        mistakes.add(source.at("file"), "bad-path", message, "List one source for each folder.")
    if not name:
        mistakes.add(source.at("file"), "bad-path", "This is a folder.", "Add the file's name, or a pattern: *.csv.")
    if field := re.search(r"(?i)\{(?:date|sequence|run)\}", name):
        message = f"{field[0]} is filled in only in the name of a file that is written."
        mistakes.add(source.at("file"), "bad-path", message, "Write * for the part that changes.")
    for key, path in (("archive", source.archive), ("quarantine", source.quarantine)):
        if path and _same_path(path, folder):
            message = f"`{key}` is the folder in which the files arrive, so they would be found again."
            mistakes.conflict(source.at(key), message, "Name another folder. One below it will do.")


def _check_text_source(source: FileSource, columns: list[Column], mistakes: Mistakes) -> None:
    if source.lacks("encoding"):
        suffix = ntpath.splitext(source.file)[1].lower()
        if suffix in (".xls", ".xlsb", ".ods"):
            message = f"A workbook is read only as .xlsx, not as {suffix}."
            mistakes.add(
                source.at("file"), "bad-path", message, "Have it saved so. If it is text, give its `encoding`."
            )
        else:
            hint = "Such as utf-8, utf-16 or windows-1252. For a workbook, end `file` in .xlsx."
            mistakes.add(source.at(), "missing-key", "`encoding` is missing.", hint)
    _check_layout(source, columns, mistakes)
    width = sum(column.width or 0 for column in columns)
    if not width:
        _refuse_keys(source, _FIXED_KEYS, "A delimited file", mistakes)
        if source.escape and source.escape in (source.delimiter, source.quote):
            hint = "Remove it. A doubled quote is read without it."
            mistakes.conflict(source.at("escape"), "The escape is also the delimiter or the quote.", hint)
    elif source.record_length and source.record_length < width:
        message = f"The columns' widths add up to {width}, which is more than `record_length`."
        mistakes.conflict(source.at("record_length"), message, "Correct one of them.")
    elif source.width_unit == "bytes" and (source.record_length or source.encoding.startswith(("utf-16", "utf-32"))):
        message = "Widths count characters in UTF-16, in UTF-32 and with `record_length`."
        mistakes.conflict(source.at("width_unit"), message, "Remove it.")


def _check_ending(source: FileSource, rows: Rows, mistakes: Mistakes) -> None:
    def check(line: str, at: Location) -> str:
        line = _check_trailer(line, at, rows, mistakes)
        if not says_something(line):
            message = "This line would match a record, which would then be lost."
            mistakes.add(at, "bad-value", message, "Give some of its text. Blank lines need no mention.")
        return line

    source.trailer = source.trailer and check(source.trailer, source.at("trailer"))
    source.footer = [check(line, source.at(f"footer.{number}")) for number, line in enumerate(source.footer)]


def _check_repeats(source: FileSource, rows: Rows, mistakes: Mistakes) -> None:
    if getattr(rows.task.target, "mode", "") != "replace":
        if rows.task.deletes and source.several_files == "parts":
            message = "With `deletes` each file is a load of its own, so one part would delete the rows of the others."
            mistakes.conflict(
                source.at("several_files"), message, "Replace a table with the parts, and load from that."
            )
        for key in filter(source.was_typed, ("parts",) if rows.task.deletes else ("several_files", "parts")):
            message = f"`{key}` is only for `mode: replace`. Otherwise each file is a load of its own."
            mistakes.conflict(source.at(key), message, "Remove it.")
        return
    if source.parts and source.several_files != "parts":
        mistakes.conflict(source.at("parts"), "`parts` has no effect without `several_files: parts`.", "Add that.")
    for key in ("same_content", "same_name"):
        if getattr(source, key) != getattr(rows.task.sources[0], key, "stop"):
            message = f"The files of a replace are one load, so its sources cannot differ in `{key}`."
            mistakes.conflict(source.at(key), message, "Give each the same value.")


def check_outbound(target: FileTarget, rows: Rows, mistakes: Mistakes) -> None:
    columns = rows.task.written_columns
    _check_layout(target, columns, mistakes)
    target.file = check_written_name(target.file, target.at("file"), ("sequence", "date"), "", mistakes)
    if target.overwrite and target.send == "new":
        message = "With `send: new`, the rows of a file that is overwritten would never reach the receiver."
        mistakes.conflict(target.at("overwrite"), message, "Remove it, or send all.")
    if target.send == "new" and rows.task.lacks("key"):
        mistakes.conflict(target.at("send"), "`send: new` knows a row by its key, but the load has none.", "Add `key`.")
    if target.bom and target.encoding != "utf-8":
        mistakes.conflict(target.at("bom"), "`bom` applies only to UTF-8.", "Remove it.")
    if target.trailer is not None:
        target.trailer = _check_trailer(target.trailer, target.at("trailer"), rows, mistakes)
    texts = [(target.trailer or "", target.at("trailer"))]
    texts += [(column.name, column.at()) for column in columns if target.header]
    texts += [(shown(column.format), column.at("format")) for column in columns if column.format]
    _check_encodable(target.encoding, texts, mistakes)


def check_written_name(path: str, at: Location, fields: tuple[str, ...], why: str, mistakes: Mistakes) -> str:
    """Check the path of a file that is written, whose name must hold the first of these fields if there is a `why`."""

    def check(field: str) -> str:
        if field.lower() not in fields:
            mistakes.add(at, "bad-path", f"{{{field}}} is not a field of this name.", suggest(field, fields))
        return field.lower()

    path = _rewrite_fields(path, check)
    folder, name = ntpath.split(path)
    if not name:
        mistakes.add(at, "bad-path", "This is a folder.", "Add the file's name.")
    elif why and f"{{{fields[0]}}}" not in name:
        mistakes.add(at, "bad-path", f"The file's name must hold {{{fields[0]}}}, {why}.", "Add it before the suffix.")
    elif _FIELD.search(folder):
        mistakes.add(at, "bad-path", "Only the file's name may hold fields, not its folder.", "Move them to the name.")
    if re.search("[*?]", path.removeprefix("\\\\?\\")):
        mistakes.add(at, "bad-path", "The name of a file that is written cannot hold * or ?.", "Remove them.")
    return path


def _rewrite_fields(text: str, rewrite: Callable[[str], str]) -> str:
    return _FIELD.sub(lambda match: "{" + rewrite(match[1].strip()) + "}", text)


def _check_trailer(trailer: str, at: Location, rows: Rows, mistakes: Mistakes) -> str:
    def check(field: str) -> str:
        kind, colon, name = (part.strip() for part in field.partition(":"))
        if (kind.lower(), colon) == ("count", ""):
            return "count"
        if rows.is_inbound and re.fullmatch(r"any|count\+[0-9]{1,3}", bare := field.lower().replace(" ", "")):
            return bare
        if kind.lower() != "sum" or not name:
            hint = (
                "Use {count}, {count+2}, {sum:Column} or {any}." if rows.is_inbound else "Use {count} or {sum:Column}."
            )
            mistakes.add(at, "bad-value", f"{{{field}}} is not a field of a trailer.", hint)
            return field
        column = rows.find(name, at)
        if column and rows.is_inbound and column not in rows.read:
            mistakes.conflict(at, f"`{column.name}` is not read from the file.", "Sum a column that is.")
        if column and column.type is not UNREAD_TYPE and column.type.family not in ("integer", "decimal"):
            message = f"`{column.name}` is {column.type}, which has no exact sum."
            mistakes.add(at, "bad-type", message, "Sum a column of whole or decimal numbers.")
        return f"sum:{column.name if column else name}"

    if "\n" in trailer or re.search("[{}]", _FIELD.sub("", trailer)):
        mistakes.add(at, "bad-value", "A trailer is one line, with braces only around its fields.", "Remove the rest.")
    return _rewrite_fields(trailer, check)


def _check_layout(file: FileFormat, columns: list[Column], mistakes: Mistakes) -> None:
    if any(column.width for column in columns):
        for column in columns:
            if column.lacks("width"):
                message = f"`{column.name}` has no `width`, but other columns of this file do."
                mistakes.add(column.at(), "missing-key", message, "Give every column of a fixed-width file a width.")
        for key in filter(file.was_typed, _DELIMITED_KEYS):
            mistakes.conflict(file.at(key), f"A fixed-width file has no `{key}`.", "Remove it, or the widths.")
    elif file.delimiter == file.quote:
        mistakes.conflict(file.at("quote"), "The delimiter is also the quote.", "Change one of them.")
    _check_encodable(file.encoding, [(file.delimiter, file.at("delimiter")), (file.quote, file.at("quote"))], mistakes)


def _refuse_keys(source: FileSource, keys: tuple[str, ...], what: str, mistakes: Mistakes) -> None:
    for key in filter(source.was_typed, keys):
        mistakes.conflict(source.at(key), f"{what} has no `{key}`.", "Remove it.")


def _check_encodable(encoding: str, texts: list[tuple[str, Location]], mistakes: Mistakes) -> None:
    for text, at in texts:
        try:
            text.encode(python_codec(encoding))
        except UnicodeEncodeError as error:
            message = f"{encoding} has no `{text[error.start]}`."
            mistakes.conflict(at, message, "Use another character, or `encoding: utf-8`.")
        except (LookupError, ValueError):  # The encoding has been refused already.
            return


def _same_path(one: str, other: str) -> bool:
    return ntpath.normcase(ntpath.normpath(one)) == ntpath.normcase(ntpath.normpath(other))
