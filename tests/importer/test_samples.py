"""Importing and profiling delimited files."""

import json
import re

import pytest

from etlgen.diagnostics import EtlgenError
from etlgen.formats.reader import reader
from etlgen.samples.infer import propose
from etlgen.samples.layout import Layout
from etlgen.samples.sample import read_sample
from tests.importer.helpers import etlgen, imported, types_of
from tests.shared import SHARED, needs_shared

ORDERS = """\
Order No,Zip,Day,Price,Paid,Note
1,01067,03/02/2026,10.50,Y,"Gate 4, ""left"" side"
2,80331,13/02/2026,7.25,N,Größe
3,10115,28/02/2026,1500.00,N,
"""
TYPES = {
    "Order No": "int",
    "Zip": "nvarchar(10)",
    "Day": "date",
    "Price": "decimal(18, 2)",
    "Paid": "bit",
    "Note": "nvarchar(50)",
}


def run(tmp_path, data, *options):
    path = tmp_path / "orders_20260219.csv"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    result = etlgen("import", path, "-o", tmp_path / "specs", *options)
    assert result.exit_code == 0
    return imported(tmp_path / "specs")["LoadOrders"], result.output


def test_a_sample_gives_a_spec_that_builds(tmp_path):
    task, _ = run(tmp_path, ORDERS)
    assert types_of(task) == TYPES
    assert [column.format for column in task.columns if column.format] == ["dd/MM/yyyy", "Y/N"]
    assert task.sources[0].file == str(tmp_path.resolve() / "orders_*.csv")
    assert etlgen("build", tmp_path / "specs", "-o", tmp_path / "output").exit_code == 0


@pytest.mark.parametrize(
    ("data", "layout"),
    [
        (ORDERS.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        (ORDERS + ",,,,,\n\n", {}),
        (ORDERS.replace("\n", ",\n"), {}),
        (ORDERS.replace(",", ", "), {}),
        (ORDERS.replace(",", "\t").encode("utf-16"), {"delimiter": "\t", "encoding": "utf-16"}),
        (("\ufeff" + ORDERS).encode("utf-16be"), {"encoding": "utf-16be"}),
        ("sep=;\n" + ORDERS.replace(",", ";").replace(".", ","), {"delimiter": ";", "skip_rows": 1}),
        ("Orders, February,,,,\n,,,,,\n" + ORDERS, {"skip_rows": 2}),
    ],
    ids=["windows", "empty rows", "empty column", "spaces", "unicode text", "big-endian", "german", "title"],
)
def test_layouts(tmp_path, data, layout):
    task, _ = run(tmp_path, data)
    assert types_of(task) == TYPES
    assert task.sources[0].model_dump(exclude_defaults=True, exclude={"file"}) == {"encoding": "utf-8"} | layout


def test_a_first_record_with_many_empty_fields_is_no_title(tmp_path):
    task, _ = run(tmp_path, "1||1||Assets|||~||EUR\n" + "2|1|10|1|Cash|Bank|x|+|y|EUR\n" * 3)
    assert (task.sources[0].skip_rows, task.sources[0].header) == (0, False)


@pytest.mark.parametrize(("encoding", "codec", "text"), [("shift_jis", "cp932", "㈱髙橋①"), ("big5", "cp950", "€恒碁")])
def test_an_encoding_has_the_characters_that_windows_gives_it(tmp_path, encoding, codec, text):
    task, _ = run(tmp_path, f"Id,{text}\n1,{text}\n".encode(codec), "--encoding", encoding)
    assert (task.sources[0].encoding, list(types_of(task))) == (encoding, ["Id", text])


@pytest.mark.parametrize("data", [b"\0\0\0 ftypisom", ORDERS.encode("utf-32-be")])
def test_a_file_that_starts_with_zeros_is_no_text(tmp_path, data):
    with pytest.raises(EtlgenError, match="not a text file"):
        run(tmp_path, data)


def test_the_given_quote_decides_the_delimiter(tmp_path):
    task, _ = run(tmp_path, "'a;b',c\n'd;e',1\n", "--quote", "'")
    assert (task.sources[0].delimiter, list(types_of(task))) == (",", ["a;b", "c"])


@pytest.mark.parametrize(("others", "column_type"), [(5, "bit"), (6, "nvarchar(20)")])
def test_a_type_is_not_proposed_if_it_would_refuse_the_sample(tmp_path, others, column_type):
    task, output = run(tmp_path, "Id,Paid\n" + "1,Yes\n" * (100 - others) + "1,Partly\n" * others)
    assert types_of(task)["Paid"] == column_type
    assert "`Partly` does not fit" in output


@pytest.mark.parametrize(
    ("word", "in_text"), [("NULL", None), (r"\N", None), ("#N/A", None), ("NA", []), ("null", []), ("None", [])]
)
def test_a_word_among_numbers_or_dates_is_proposed_as_null(tmp_path, word, in_text):
    task, output = run(tmp_path, "Size,Day,Country\n1,?,?\n?,2026-02-03,DE\n?,?,FR\n".replace("?", word))
    assert list(types_of(task).values()) == ["int", "date", "nvarchar(10)"]
    assert (task.sources[0].null_if, [each.null_if for each in task.columns]) == ([word], [None, None, in_text])
    assert "from the values of Size, Day" in output
    assert ("may be real text in Country" in output) == (in_text == [])


def test_a_word_among_text_proves_nothing(tmp_path):
    task, output = run(tmp_path, "Id,Country,Name,Paid\n1,NA,NULL,Y\n2,DE,Lee,N/A\n")
    assert task.sources[0].null_if == []
    assert "null_if" not in output


def test_a_word_for_null_is_no_name(tmp_path):
    task, _ = run(tmp_path, "1,NULL,a\n2,5,b\n3,6,c\n")
    assert (task.sources[0].header, task.sources[0].null_if) == (False, ["NULL"])


def test_a_profile_counts_words_as_the_load_does(tmp_path):
    def profile(*options):
        output = etlgen("profile", tmp_path / "orders_20260219.csv", "--format", "json", *options).stdout
        return [(each["nulls"], each["misfit_count"]) for each in json.loads(output)["columns"]]

    run(tmp_path, "Size,Country\n1,NA\nNA ,DE\nNULL,NULL\n")
    assert profile() == profile("--specs", tmp_path / "specs") == [(2, 0), (1, 0)]
    spec = tmp_path / "specs" / "load_orders.yaml"
    spec.write_text(spec.read_text().replace("null_if: ['NULL', NA]", ""))
    assert profile("--specs", tmp_path / "specs") == [(0, 2), (1, 0)]


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [("Due Date\n46056\n46057.5\n", True), ("Salary\n46056\n46057\n", False), ("Days\n46056\n12\n", False)],
)
def test_likely_date_serials_are_noted(tmp_path, text, is_noted):
    assert ("as Excel counts them" in run(tmp_path, text)[1]) == is_noted


def test_a_file_without_names(tmp_path):
    task, output = run(tmp_path, ORDERS.partition("\n")[2])
    assert (task.sources[0].header, list(types_of(task).values())) == (False, list(TYPES.values()))
    assert "--header" in output


@pytest.mark.parametrize(
    ("values", "column_type", "text_format"),
    [
        ("2026-02-03|2026-02-04", "date", "yyyy-MM-dd"),
        ("2/13/2026|12/1/2026", "date", "M/d/yyyy"),
        ("03-Feb-2026|04-MAR-2026", "date", "dd-MMM-yyyy"),
        ("20260203|20260204", "date", "yyyyMMdd"),
        ("2/13/2026 1:05 PM|2/14/2026 11:05 AM", "datetime2(0)", "M/d/yyyy h:mm tt"),
        ("2026-02-03T10:00:00.123Z|2026-02-03T11:00:00.000Z", "datetime2(3)", "yyyy-MM-ddTHH:mm:ss.fffZ"),
        ("2026-02-03 10:00:00+01:00|2026-02-03 11:00:00-05:00", "datetimeoffset(0)", "yyyy-MM-dd HH:mm:sszzz"),
        ("08:30|17:45", "time(0)", "HH:mm"),
        ("1.234,50|-7,5", "decimal(18, 2)", "#.##0,00"),
        ("1,234,567|12", "int", "#,##0"),
        ("0.125|1.234", "decimal(18, 3)", None),
        ("1|3000000000", "bigint", None),
        ("1.5e3|2", "float", None),
        ("1.234,50-|7,25|8,00|9,00|1,00|2,00", "decimal(18, 2)", "#.##0,00;#.##0,00-"),
        ("(33,50)|7,25", "decimal(18, 2)", "0,00;(0,00)"),
        ("-950,00 €|7,25\u00a0€", "decimal(18, 2)", "0,00 €"),
        ("$5.00|-$1,234.50|$-2", "decimal(18, 2)", "$#,##0.00"),
        ("5.00 CR|6.00 DR|7", "decimal(18, 2)", ("0.00;0.00 CR", "0.00 DR")),
        ("5-|-6|7", "int", ("0;0-", "0")),
        ("\u221212,00|7,5", "decimal(18, 2)", "0,00"),
        ("1,23,456.00|7.5", "decimal(18, 2)", "#,##,##0.00"),
        ("1\u2019234.50|7.5", "decimal(18, 2)", "#'##0.00"),
        ("1E-05|0E-8|12.5", "decimal(18, 8)", "0.00000000E0"),
        ("1,5E+03|2,5", "float", "0,0"),
        ("1E+20|2", "float", None),
        ("5 DR|6", "int", ("0", "0 DR")),
        ("CR1001|CR1002", "nvarchar(20)", None),
        ("$5|€6", "nvarchar(10)", None),
        ("5\t|6\t", "nvarchar(10)", None),
        ("12,50\u00a0|6,25\u00a0", "nvarchar(20)", None),
        (
            "2026-02-03T10:00:00+0000|2026-02-03T11:00:00Z|2026-02-03T11:00:00+01",
            "datetimeoffset(0)",
            "yyyy-MM-ddTHH:mm:ssK",
        ),
        ("2026-02-03 10:00:00.1|2026-02-03 10:00:00.1234|2026-02-03", "datetime2(7)", None),
        ("13.02.2026 10:00:00.1|13.02.2026 10:00:00", "datetime2(7)", "dd.MM.yyyy HH:mm:ss.FFFFFFF"),
        ("13/02/2026 10:00|14/02/2026", "datetime2(0)", ("dd/MM/yyyy HH:mm", "dd/MM/yyyy")),
        ("3 May 2026|13 September 2026", "date", "d MMMM yyyy"),
        ("Mar  1 2026  9:05PM|Mar 11 2026 10:05AM", "datetime2(0)", "MMM d yyyy h:mmtt"),
        ("TRUE|false", "bit", None),
        ("+4930123456|+4930654321", "nvarchar(50)", None),
        ("1234567890123456789012345|1", "nvarchar(50)", None),
        ("|", "nvarchar(50)", None),
    ],
)
def test_types_and_formats(tmp_path, values, column_type, text_format):
    task, output = run(tmp_path, "Id;Day\n" + "".join(f"1;{value}\n" for value in values.split("|")))
    column = task.columns[1]
    assert (str(column.type), column.format) == (column_type, text_format)
    assert None not in map(reader(column.type, column.format), values.split("|"))
    assert ("is read as" in output) == any(mark in values for mark in ("(", " CR", " DR"))
    profile = etlgen("profile", tmp_path / "orders_20260219.csv", "--specs", tmp_path / "specs", "--format", "json")
    assert json.loads(profile.stdout)["columns"][1]["misfit_count"] == 0


@pytest.mark.parametrize(
    ("value", "question", "option", "text_format"),
    [
        ("03/02/2026", "day first (2026-02-03) or month first (2026-03-02)", ["--dates", "mdy"], "MM/dd/yyyy"),
        ("1.234", "with a decimal point (1.234) or with a decimal comma (1234)", ["--decimal", "comma"], "#.##0"),
    ],
)
def test_an_ambiguous_column_stays_text_until_it_is_settled(tmp_path, value, question, option, text_format):
    task, output = run(tmp_path, f"Id;A\n1;{value}\n")
    assert task.columns[1].type.family == "text"
    assert question in output
    assert " ".join(option) in output
    assert run(tmp_path, f"Id;A\n1;{value}\n", *option)[0].columns[1].format == text_format


def test_another_column_or_one_answer_settles_the_order(tmp_path):
    assert run(tmp_path, "A,B\n03/02/2026,13/02/2026\n")[0].columns[0].format == "dd/MM/yyyy"
    (tmp_path / "a.csv").write_text("A,B,C\n03/02/2026,04/02/2026,2026-02-13\n")
    answers = ["mdy"]
    proposals = propose(read_sample(tmp_path / "a.csv", Layout(), 0).columns, set(), lambda _: answers.pop())
    assert [each.reading.format for each in proposals] == ["MM/dd/yyyy", "MM/dd/yyyy", "yyyy-MM-dd"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "holds no records"),
        (b'A,B\n1,"open\n2,x\n', ":2:1: error bad-quote"),
        (b"A,a\n1,2\n", "twice"),
        (b"PK\x03\x04", "a damaged workbook"),
        (ORDERS.encode("cp1252"), "--encoding"),
    ],
)
def test_unreadable_samples(tmp_path, data, reason):
    with pytest.raises(EtlgenError, match=reason):
        run(tmp_path, data)
    assert not (tmp_path / "specs").exists()


@needs_shared
def test_a_profile_finds_what_the_spec_would_reject():
    folder = SHARED / "acceptance" / "partner_drop"
    profile = json.loads(etlgen("profile", *(folder / "inbox").iterdir(), "--specs", folder, "--format", "json").stdout)
    columns = {column["name"]: column for column in profile["columns"]}
    misfits = [(name, misfit["first_at"]) for name, column in columns.items() for misfit in column["misfits"]]
    assert misfits == [("Order Date", 5), ("Order Date", 6), ("Quantity", 7), ("Comment", 14)]
    assert [columns["Quantity"][key] for key in ("nulls", "minimum", "maximum", "type")] == [1, "-1", "9", "smallint"]
    assert [columns["Order Date"][key] for key in ("minimum", "maximum")] == ["2026-02-03", "2026-02-18"]
    assert (profile["rows"], [note["line"] for note in profile["notes"]]) == (21, [15])


def test_what_a_profile_suggests_is_a_valid_spec(tmp_path):
    rows = "".join(f"{n},{n % 3}.50,{'''O'Neil''' if n % 2 else 'x: y'}\n" for n in range(300, 320))
    (tmp_path / "a.csv").write_text("Id,Price,Order\n" + rows)
    output = etlgen("profile", tmp_path / "a.csv").stdout
    etlgen("init", tmp_path / "specs")
    task = "source: {table: A}\ntarget: {table: A, mode: upsert}\n" + output[output.index("key:") :]
    (tmp_path / "specs" / "a.yaml").write_text("package: A\ntasks:\n- task: A\n  " + task.replace("\n", "\n  "))
    task = imported(tmp_path / "specs")["A"]
    assert types_of(task) == {
        "Id": "smallint not null",
        "Price": "decimal(3, 2) not null",
        "Order": "varchar(6) not null",
    }
    assert [rule.expect for rule in task.rules] == ["[Price] > 0", "[Order] IN (N'O''Neil', N'x: y')"]
    assert "the first 5 rows" in etlgen("profile", tmp_path / "a.csv", "--rows", 5).stdout


def test_a_profile_shows_no_sensitive_value_that_has_shifted_into_text(tmp_path):
    run(tmp_path, "Name,Iban\n" + "Ann,DE0012\n" * 9)
    spec = tmp_path / "specs" / "load_orders.yaml"
    spec.write_text(re.sub(r"Iban: .*", "Iban: {type: char(6), sensitive: true}", spec.read_text()))
    (tmp_path / "orders_20260219.csv").write_text("Name,Iban\n" + "Ann,DE0012\n" * 9 + "DE0013,\n")
    assert "DE00" not in etlgen("profile", tmp_path / "orders_20260219.csv", "--specs", spec.parent).output


def test_a_profile_shows_no_sensitive_value(tmp_path):
    run(tmp_path, "Id,Iban\n" + "1,DE0012\n" * 9)
    spec = tmp_path / "specs" / "load_orders.yaml"
    spec.write_text(spec.read_text().replace("nvarchar(20)", "{type: char(3), sensitive: true}"))
    (tmp_path / "orders_20260219.csv").write_text("Id,Iban\n" + "1,DE0012\n" * 9 + "DE0013,\n")
    for style in ("text", "json"):
        output = etlgen("profile", tmp_path / "orders_20260219.csv", "--specs", spec.parent, "--format", style).output
        assert "DE00" not in output
        assert "***" in output
    (tmp_path / "orders_20260219.csv").write_text("1,DE0012\n" * 9)
    with pytest.raises(EtlgenError, match="lacks `Id`") as refusal:
        etlgen("profile", tmp_path / "orders_20260219.csv", "--specs", spec.parent)
    assert "DE00" not in str(refusal.value)


def test_a_sample_without_records_is_reported(tmp_path):
    assert "has only names" in run(tmp_path, "Id,Day\n")[1]
