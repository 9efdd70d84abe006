"""Rejects as a workbook in which every value is a text cell, so that Excel neither converts nor runs it."""

import tempfile
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import IO, Any

import xlsxwriter

from etlgen.monitor.log import Row
from etlgen.monitor.rejects import LONGEST_TEXT
from etlgen.monitor.words import moment, shorten

_SHEET_ROWS = 1_048_575
_COLUMNS = {
    "OccurredAt": ("Time ({zone})", 20),
    "Owner": ("Owner", 14),
    "Package": ("Package", 18),
    "Task": ("Task", 14),
    "RunId": ("Run", 8),
    "Origin": ("Origin", 20),
    "RecordNumber": ("Record", 9),
    "RowKey": ("Key", 14),
    "RuleName": ("Rule", 18),
    "ColumnName": ("Column", 14),
    "ColumnValue": ("Value", 20),
    "Message": ("Reason", 44),
    "FailedRules": ("All failed rules", 20),
    "State": ("State", 10),
    "Note": ("Note", 30),
    "ReviewedBy": ("Reviewed by", 20),
    "ReviewedAt": ("Reviewed ({zone})", 20),
    "Marks": ("All marks", 30),
    "RowData": ("Row", 60),
}


def workbook(rows: Iterable[Row], zone: tzinfo) -> IO[bytes]:
    """A temporary file. It is whole before its first byte is sent, so an outage cannot pass for a short list."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        text, heading = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
        sheet = _add_sheet(book, heading, zone)
        for before, row in enumerate(rows):
            line = before % _SHEET_ROWS + 1
            if line == 1 and before:
                sheet = _add_sheet(book, heading, zone)
            for place, value in enumerate(_values(row, zone)):
                _write(sheet, line, place, value, text)
    file.seek(0)
    return file


def _add_sheet(book: Any, heading: Any, zone: tzinfo) -> Any:
    sheet = book.add_worksheet(f"Rows {len(book.worksheets()) + 1}")
    for place, (title, width) in enumerate(_COLUMNS.values()):
        sheet.set_column(place, place, width)
        sheet.write_string(0, place, title.format(zone=zone), heading)
    sheet.freeze_panes(1, 0)
    sheet.ignore_errors({"number_stored_as_text": f"A1:Z{_SHEET_ROWS + 1}"})
    return sheet


def _values(row: Row, zone: tzinfo) -> list[object]:
    marks = (
        f"{moment(mark['ReviewedAt'], zone)} {mark['State']}, {mark['ReviewedBy']}: {mark['Note']}"
        for mark in row["Marks"]
    )
    shown: Row = row | {"Marks": " | ".join(marks)}
    if row["Fields"] is not None:  # JSON would put a backslash before each slash and quote.
        shown["RowData"] = " | ".join(f"{name}: {'' if each is None else each}" for name, each in row["Fields"].items())
    return [moment(shown[name], zone) if isinstance(shown[name], datetime) else shown[name] for name in _COLUMNS]


def _write(sheet: Any, line: int, place: int, value: object, text: Any) -> None:
    if isinstance(value, int):
        sheet.write_number(line, place, value)
    elif isinstance(value, str) and value:
        value = shorten(value, LONGEST_TEXT)
        if value.startswith("<r>") and value.endswith("</r>"):  # The library would take it for its own markup.
            sheet.write_rich_string(line, place, value[0], value[1], value[2:], text)
        else:
            sheet.write_string(line, place, value, text)
