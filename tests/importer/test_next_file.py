"""A spec from this month's sample must read next month's."""

from datetime import date, datetime, time

import pytest

from etlgen.diagnostics import EtlgenError
from etlgen.samples.names import file_pattern, sheet_pattern
from tests.files.workbooks import saved
from tests.importer.helpers import etlgen, imported
from tests.importer.reading import by_python, by_script
from tests.scripthost import needs_mono

TABLE = [["Id", "Txt"], [1, "a"], [2, "b"]]
NOTES = {"Notes": [["x"]]}


def imported_from(folder, sheets, *options):
    (path := folder / "book_2026-02.xlsx").write_bytes(saved(**sheets))
    result = etlgen("import", path, "-o", folder / "specs", *options)
    assert result.exit_code == 0, result.output
    return imported(folder / "specs"), result.output


@pytest.mark.parametrize(
    ("stem", "pattern"),
    [
        ("orders_20260203", "orders_*"),
        ("Sales Feb 2026", "Sales *"),
        ("sales_2026_february", "sales_*"),
        ("stock_03-Feb-2026_final", "stock_*_final"),
        ("market_2026", "market_*"),
        ("for_jan", "for_jan"),
    ],
)
def test_a_files_date_becomes_a_wildcard(stem, pattern):
    assert file_pattern(stem) == pattern


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("Sales Feb 26", "Sales *"),
        ("Week 5", "Week *"),
        ("Q1", "Q*"),
        ("2026-02", "*-*"),
        ("Sheet1", "Sheet1"),
        ("Market", "Market"),
    ],
)
def test_a_sheets_date_becomes_a_wildcard(name, pattern):
    assert sheet_pattern(name) == pattern


@needs_mono
def test_next_months_workbook_loads(tmp_path):
    task = imported_from(tmp_path, NOTES | {"Sales Feb": TABLE})[0]["LoadBook"]
    (path := tmp_path / "book_2026-03.xlsx").write_bytes(saved(**NOTES, **{"Sales Mar": [*TABLE, [3, "c"]]}))
    loaded = by_script(path, task)
    assert loaded.records == 3 and by_python(path, task) == loaded


def test_a_name_that_no_pattern_singles_out_stays_with_a_warning(tmp_path):
    tasks, output = imported_from(tmp_path, {"Sales Jan": TABLE[:2], "Sales Feb": TABLE})
    assert tasks["LoadBook"].sources[0].sheet == "Sales Feb" and "must have a sheet named Sales Feb" in output


def test_each_sheet_that_is_asked_for_gets_its_own_spec(tmp_path):
    sheets = {"Customers": TABLE, "Sales Feb": TABLE}
    imported_from(tmp_path, sheets, "--sheet", "customers")
    tasks, _ = imported_from(tmp_path, sheets, "--sheet", "Sales Feb")
    found = {name: (task.sources[0].sheet, task.target.table.name) for name, task in tasks.items()}
    assert found == {"LoadBookCustomers": ("Customers", "BookCustomers"), "LoadBookSales": ("Sales *", "BookSales")}


def test_an_empty_workbook_is_named_as_that(tmp_path):
    (tmp_path / "a.xlsx").touch()
    with pytest.raises(EtlgenError, match="is empty"):
        etlgen("import", tmp_path / "a.xlsx", "-o", tmp_path / "specs")


@pytest.mark.parametrize("slip", ["tbd", " "])
@pytest.mark.parametrize(
    ("cell", "type_name", "typed"),
    [
        (lambda day: date(2026, 1, day), "date", "2026-02-03"),
        (lambda day: datetime(2026, 1, day, 8, 30), "datetime2", "2026-02-03 08:30:00"),
        (lambda day: time(8, day), "time", "08:30:00"),
    ],
)
def test_a_text_among_date_cells_brings_no_format(tmp_path, cell, type_name, typed, slip):
    rows = [["Id", "At"], [0, slip], *([day, cell(day)] for day in range(1, 11))]
    task = imported_from(tmp_path, {"Data": rows})[0]["LoadBook"]
    assert (task.columns[1].type.name, task.columns[1].format) == (type_name, None)
    (path := tmp_path / "book_2026-03.xlsx").write_bytes(saved([["Id", "At"], [1, cell(1)], [2, typed]]))
    assert by_python(path, task)[:2] == (2, 0)


def test_a_date_that_is_typed_as_text_among_date_cells_gives_the_format(tmp_path):
    rows = [["Id", "At"], [0, "25.01.2026"], *([day, date(2026, 1, day)] for day in range(1, 11))]
    assert imported_from(tmp_path, {"Data": rows})[0]["LoadBook"].columns[1].format == "dd.MM.yyyy"
