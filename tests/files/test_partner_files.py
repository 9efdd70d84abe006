"""Workbooks and trailers through generated packages."""

import datetime
import shutil
import subprocess
from decimal import Decimal

import pytest

from tests.files.nights import ARCHIVE, INBOX, PROJECT, QUARANTINE, WORK, Night, all_text, inbox_of
from tests.files.workbooks import saved, styled

pytestmark = pytest.mark.live

FOLDERS = f"archive: '{ARCHIVE}', quarantine: '{QUARANTINE}'"
BOOK = rf"""
package: Book
tasks:
  - task: T
    source:
      - {{file: '{INBOX}\*.xlsx', sheet: Sales, skip_rows: 1, null_if: ['#N/A', -999], if_missing: ignore, {FOLDERS}}}
      - {{file: '{INBOX}\*.csv', encoding: utf-8, delimiter: ";", if_missing: ignore, {FOLDERS}}}
    target: {{connection: Dw, table: dbo.Book, mode: upsert}}
    key: [Id]
    columns:
      Id: {{type: int not null, sensitive: false}}
      Zip: varchar(5)
      Day: {{type: date, format: dd.MM.yy, sensitive: false}}
      At: {{type: datetime2(0), format: MM/dd/yyyy}}
      Price: {{type: "decimal(9,3)", format: "#.##0,00", sensitive: false}}
      Paid: {{type: bit, format: J/N}}
      Pin: {{type: varchar(9), sensitive: true}}
    rules: [{{rule: Cheap, column: Price, expect: Price < 5000}}]
    limits: {{max_rejected: 9}}
"""
TOTALS = rf"""
package: Totals
tasks:
  - task: T
    source:
      file: '{inbox_of("Totals")}\*.csv'
      encoding: utf-8
      trailer: "T,{{count}},{{sum:amt}}"
      footer: For your own use only.
      quarantine: '{QUARANTINE}'
    target: {{connection: Dw, table: dbo.Totals, mode: append}}
    columns: {{Id: int not null, Txt: varchar(9), Amt: "decimal(9,2)"}}
"""
HEADER = ["Id", "Zip", "Day", "At", "Price", "Paid", "Pin"]
DAY, AT = datetime.date(2060, 2, 3), datetime.datetime(2026, 2, 3, 4, 5, 6)
TYPED = [1, styled(1067, "00000"), DAY, AT, 1.234, True]
AS_TEXT = ["2", "01067", "03.02.26", "02/03/2026", "1.234", "N"]
LOADED = [
    (1, "01067", DAY, AT, Decimal("1.234"), True),
    (2, "01067", datetime.date(2026, 2, 3), datetime.datetime(2026, 2, 3), Decimal(1234), False),
]


@pytest.fixture(scope="module")
def deployed(module_site):
    return module_site({"project.yaml": PROJECT} | {"book.yaml": BOOK, "totals.yaml": TOTALS})


@pytest.fixture
def night(deployed):
    return Night(deployed, "Book", "T", reset="DELETE FROM dbo.Book;")


def book(*rows, **options):
    return saved(Notes=[["x"]], Sales=[["February"], HEADER, *rows], **options)


def loaded(night):
    result = night.run()
    assert result.succeeded, result.messages
    return night.db.rows("SELECT Id, Zip, [Day], [At], Price, Paid FROM dbo.Book ORDER BY Id")


@pytest.mark.parametrize("options", [{}, {"is_1904": True}], ids=str)
def test_typed_cells_load_whatever_the_format_and_text_follows_it(night, options):
    night.drop("a.xlsx", book(TYPED, AS_TEXT, [3, "#N/A", None, DAY, -999], **options))
    assert loaded(night) == [*LOADED, (3, None, None, datetime.datetime(2060, 2, 3), None, None)]
    assert (night.counts(), night.names(ARCHIVE), night.names(WORK)) == ((3, 3, 0, 0, 0, 0), ["a.xlsx"], [])


def test_a_reject_names_its_sheet_and_row(night):
    bad = [[4, None, AT], [5, "#REF!", *[None] * 4, "SECRET"], [6.5], [7, None, None, None, 6000]]
    night.drop("a.xlsx", book(TYPED, [], *bad))
    assert loaded(night) == LOADED[:1]
    assert night.events("Rejected", "Origin, RecordNumber, ColumnName, ColumnValue") == [
        ("a.xlsx [Sales]", 5, "Day", "2026-02-03T04:05:06"),
        ("a.xlsx [Sales]", 6, None, "***"),
        ("a.xlsx [Sales]", 7, "Id", "6.5"),
        ("a.xlsx [Sales]", 8, "Price", "6000"),
    ]
    assert "Zip, in cell B6, holds an error." in night.events("Rejected")[1]
    logged = all_text(night.log)
    assert [text for text in ("SECRET", "\\x1c", "u001c") if text in logged] == []


def test_a_workbook_that_is_saved_again_is_a_resend_and_a_text_file_loads_beside_it(night):
    night.drop("a.xlsx", book(TYPED))
    night.drop("b.xlsx", book(TYPED, is_1904=True))
    night.drop("c.csv", "\n".join(";".join(line) for line in (HEADER, [*AS_TEXT, ""])))
    assert loaded(night) == LOADED
    assert ["b.xlsx is a resend of a.xlsx" in message for message in night.events("Warning")] == [True]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_formulas_load_once_libreoffice_has_saved_their_values(night, tmp_path):
    (tmp_path / "a.xlsx").write_bytes(book(["=3-2", '="010"&"67"', *TYPED[2:4], "=101.234-100", "=1<2"], AS_TEXT))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "a.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    night.drop("a.xlsx", (tmp_path / "saved" / "a.xlsx").read_bytes())
    assert loaded(night) == LOADED


def test_a_cut_file_is_refused_and_the_whole_one_loads(deployed):
    night = Night(deployed, "Totals", "T", inbox=inbox_of("Totals"))
    whole = 'Id,Txt,Amt\n1,a,1.50\n2,b,1234.56\nT,2,1236.06\n\n"For your own use only."'
    night.drop("a.csv", whole[: whole.index("34.56")])
    assert "It may be cut off." in night.run().messages
    assert night.names(QUARANTINE) == ["a.csv"]
    night.drop("a.csv", whole)
    assert night.run().succeeded
    assert night.db.rows("SELECT Id, Amt FROM dbo.Totals ORDER BY Id") == [(1, Decimal("1.5")), (2, Decimal("1234.56"))]
    assert night.counts() == (2, 2, 0, 0, 0, 0)
