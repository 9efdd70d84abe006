"""The script that turns an inbound file into the work file."""

import csv
import hashlib
import io
import random
import threading
import time

import pytest

from etlgen.spec.values import ENCODINGS
from tests.files.scripts import prepare, reader
from tests.scripthost import needs_mono

pytestmark = needs_mono

COLUMNS = ["4000|0|required|Id", "4000|0|text|Full Name", "10|0|text|Note"]
CLEAN = 'Id,Full Name,Note\n1,"Ünal, ""I""",\n2,Bo,"a\nb"\n'
RECORDS = [["1", "1", 'Ünal, "I"', "", "", ""], ["2", "2", "Bo", "a\nb", "", ""]]


@pytest.fixture
def read(tmp_path):
    return reader(tmp_path, COLUMNS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN + "\n\r\n  \n",
        CLEAN + ",,\n,,\n",
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        CLEAN + "\x1a\r\n",
        CLEAN.rstrip() + "\x1a\x1a\r\n\r\n",
        CLEAN.replace("\n2", "\n\ufeff2"),
        "\n" + CLEAN.replace("\n2", "\n\n2"),
    ],
)
def test_the_same_records_saved_another_way_are_the_same_content(read, content):
    clean, other = read(CLEAN), read(content)
    assert clean.records == other.records == RECORDS
    assert other.wrote == clean.wrote


def test_another_value_or_title_is_other_content(read):
    texts = ["Monday\n" + CLEAN, "Tuesday\n" + CLEAN, "Monday\n" + CLEAN.replace("Bo", "bo")]
    assert len({read(text, SkipRows=1).wrote["ContentHash"] for text in texts}) == 3


def test_the_header_decides_which_field_is_which(read):
    result = read('note , Spare,"FULLNAME",id\nn,x,Bo,7\n')
    assert result.records == [["1", "7", "Bo", "n", "", ""]]


def test_a_space_after_each_delimiter_is_data_unless_the_header_has_it_too(read):
    assert read("Id, Full Name, Note\n1, a b,  c\n").records == [["1", "1", "a b", " c", "", ""]]
    assert read("Id,Full Name,Note\n1, a b,  c\n").records == [["1", "1", " a b", "  c", "", ""]]


def test_names_that_differ_only_in_case_are_matched_exactly(read):
    assert read("A,a\n1,2\n", ["9|0||a", "9|0||A"]).records == [["1", "2", "1", "", ""]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "It is empty."),
        (b"\n\n", "It ends before its header."),
        (b"Id,Note\n1,secret\n", "Its header, in line 1, lacks `Full Name`."),
        (b"1,secret,x\n", "lacks `Id`, `Full Name`, `Note`."),
        (b"Id,Full Name,Note,ID\n", "has `Id` more than once."),
        (b"Id;Full Name;Note\n", "is parted by `;`, but `delimiter` is `,`."),
        (b'"Id"\t"Full Name"\t"Note"\n', "is parted by tab"),
        (b"secret report\n\nId,Full Name,Note\n", "Its header is in line 3, not 1. Set `skip_rows: 2`"),
        (CLEAN.encode() + b"3,secret\xe9,\n", "Line 5 holds bytes that are not utf-8."),
        (CLEAN.encode() + b"3,secret,\xc3", "Line 5 holds bytes that are not utf-8."),
        (CLEAN.encode() + b"3,secret\0,\n", "Line 5 holds a NUL character"),
        (CLEAN.encode("utf-16"), "byte order mark of utf-16, but its `encoding` is utf-8."),
        (CLEAN.encode("utf-32"), "byte order mark of utf-32"),
        (CLEAN.encode("utf-16-le"), "Line 1 holds a NUL character"),
        (CLEAN.encode() + b'3,"secret,\n4,b,\n', "A quote that opens in line 5 is never closed."),
        (CLEAN.encode() + b'3,"secret,\n4,b,\n5,"c",\n', "A quote in lines 5 to 7 is out of place"),
    ],
)
def test_a_refusal_names_its_cause_and_no_value(read, content, cause):
    fault = read(content).fault
    assert cause in fault
    assert "secret" not in fault


def test_a_bad_byte_far_into_the_file_has_its_line(read):
    content = b"Id,Full Name,Note\r\n" + "1,é,\r\n".encode() * 50_000 + b"2,\xff,\r\n"
    assert read(content).fault.startswith("Line 50002 ")


@pytest.mark.parametrize("trust", [False, True])
def test_a_byte_that_a_code_page_lacks_is_not_loaded_as_a_private_character(read, trust):
    """Of Mono's code pages, this one has Windows' table."""
    result = read(b"Id,Full Name,Note\n1,\xa1,\n", Encoding="iso-8859-6", TrustEncoding=trust)
    assert "Line 2 holds bytes that are not iso-8859-6." in result.fault


def test_a_utf8_mark_is_not_read_as_another_encoding(read):
    assert "byte order mark of utf-8" in read("\ufeff" + CLEAN, Encoding="windows-1252").fault


@pytest.mark.parametrize("encoding", ["windows-1252", "iso-8859-1", "ibm850", "gbk"])
def test_utf8_under_another_encoding_is_refused_until_that_is_trusted(read, encoding):
    content = "Id,Full Name,Note\n" + "1,a,\n" * 20_000 + "2,Müller,\n"
    assert "Set `encoding: utf-8`, or `trust_encoding: true`" in read(content, Encoding=encoding).fault
    trusted = read(content, Encoding=encoding, TrustEncoding=True)
    assert trusted.rows[-1][1] == "Müller".encode().decode(encoding)
    assert read(content.replace("ü", "u"), Encoding=encoding).fault == ""


def test_a_windows_character_is_not_loaded_as_a_control_character(read):
    assert "Line 1 holds a byte that is no character" in read(b"1,5 \x80,\n", Encoding="latin1", Header=False).fault


def test_each_of_several_joined_files_loses_its_byte_order_mark(read):
    assert read('\ufeffA,a,\n\ufeff"B",b,\n', Header=False).rows == [["A", "a", ""], ["B", "b", ""]]


def test_a_header_is_not_loaded_as_a_row(read):
    assert read(CLEAN, Header=False).fault == "Line 1 names the columns, but `header` is false."


def test_the_hash_is_that_of_the_first_release(read):
    assert read("T\r\n" + CLEAN, SkipRows=1).wrote["ContentHash"] == hashlib.sha256(f"T\n{CLEAN}".encode()).hexdigest()


@pytest.mark.parametrize("cut", [24, *range(69_999, 70_004)])
def test_a_file_is_known_as_the_whole_of_one_that_was_cut_off(read, cut):
    whole = "Id,Full Name,Note\r\n" + "1,é,23\r\n" * 20_000
    part = read(whole[:cut]).wrote
    assert read(whole, earlier=part["ContentLength"]).wrote["StartHash"] == part["ContentHash"]
    assert read(whole.replace("1", "2"), earlier=part["ContentLength"]).wrote["StartHash"] != part["ContentHash"]


def test_padding_makes_no_field_too_long(read):
    result = read(f"{'7':^30},,{'a':30}\n", ["10|0||Id", *COLUMNS[1:]], Header=False)
    assert result.rows == [["7", "", f"{'a':10}"]]


@pytest.mark.parametrize("encoding", [name for name in ENCODINGS if name != "iso-8859-13"])  # Mono lacks that one.
def test_every_encoding_is_decoded(read, encoding):
    codec = encoding.replace("windows-", "cp")
    name = "".join(each for each in "aéłжλאعก中한😀" if each.encode(codec, "ignore").decode(codec) == each)
    if encoding in ("shift_jis", "euc-jp", "gbk", "gb18030", "big5", "euc-kr"):
        name = "a中"
    result = read(f"Id,Full Name,Note\r\n1,{name},\r\n".encode(codec), Encoding=encoding)
    assert result.records == [["1", "1", name, "", "", ""]]


@pytest.mark.parametrize(
    ("line", "fields", "fault"),
    [
        ("1,a", ["1", "a", ""], "The record has too few fields: 2 instead of 3."),
        ("1,a,b,c", ["1", "a", "b"], "The record has too many fields: 4 instead of 3."),
        ('1,"a"b,c', ["1", "ab", "c"], "Field 2 goes on after its closing quote."),
        ("1,a,123456789😀", ["1", "a", "123456789"], "Note is too long: 11 characters."),
        ("Id,Full Name,Note", ["Id", "Full Name", "Note"], "The record repeats the header."),
    ],
)
def test_a_faulty_record_is_marked_and_the_next_is_read(read, line, fields, fault):
    result = read(f"Id,Full Name,Note\n{line}\n2,b,c\n")
    assert result.records == [["1", *fields, fault, line], ["2", "2", "b", "c", "", ""]]


def test_the_work_files_delimiters_cannot_break_it(read):
    (record,) = read("Id,Full Name,Note\n1,a\x1fb\x1ec,d\n").records
    assert record[:5] == ["1", "1", "a␟b␞c", "d", "Full Name holds the control character U+001F."]


def test_a_long_raw_record_is_cut_with_a_mark(read):
    (record,) = read("1," + "a" * 4000 + "\n", Header=False).records
    assert (record[2], record[5]) == ("a" * 4000, "1," + "a" * 3997 + "…")


def test_fields_can_share_columns(read):
    whole, marked = read("1,,x\n2,\x1d,\n", Header=False, FieldsPerColumn=2).records
    assert whole == ["1", "\x1dA1\x1dB\x1dC", "\x1dAx\x1dB", "", ""]
    assert marked[3] == "Full Name holds the control character U+001D."


def test_quotes_as_people_type_them(read):
    assert read('Id,Full Name,Note\n1, "a,b" ,5" pipe\n').records == [["1", "1", "a,b", '5" pipe', "", ""]]
    assert read('1,"a,b"\n', Header=False, Quote=0).records == [["1", "1", '"a', 'b"', "", ""]]


def test_an_empty_record_is_data_where_every_column_may_be_null(read):
    assert [record[1] for record in read("A\nx\n\ny\n\n", ["9|0|text|A"]).records] == ["x", "", "y"]


def test_random_files_read_as_pythons_csv_wrote_them(read):
    chance = random.Random(3)
    rows = [
        [str(n), *("".join(chance.choices('a,"; \n😀\t', k=chance.randrange(5))) for _ in "12")] for n in range(3000)
    ]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    assert [record[1:] for record in read(text.getvalue(), Header=False).records] == [[*row, "", ""] for row in rows]


FIXED = ["4000|4|required|Id", "4000|6|text|Full Name", "4000|3||Qty", "4000|4|text|Note"]


def test_fixed_width(read):
    result = read(
        "ID  Full NQtyNote\n   1😀 b     7x\n   2c      12long  \n   3d       1\n", FIXED, WidthUnit="characters"
    )
    assert [record[1:] for record in result.records] == [
        ["   1", "😀 b", "  7", "x", "", ""],
        ["   2", "c", " 12", "long", "", ""],
        ["   3", "d", "  1", "", "", ""],
    ]


def test_a_fixed_width_record_of_another_length_is_marked(read):
    short, long = read("   1SECRET12\n   2  SECRET123note\n", FIXED, Header=False).records
    assert short[5] == "The record is too short: 12 characters instead of 17."
    assert long[5] == "The record is too long: 19 characters instead of 17."


def test_a_fixed_width_header_must_be_in_order(read):
    assert "lacks `Qty` at the place" in read("Id  Full NNoteQty\n", FIXED).fault


def test_a_file_that_grows_is_still_being_written(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(CLEAN, encoding="utf-8")
    done = threading.Event()

    def write():
        with path.open("a", buffering=1) as file:
            while not done.is_set():
                file.write("3,a,b\n")
                time.sleep(0.02)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        result = prepare(path, COLUMNS, quiet=1)
    finally:
        done.set()
        writer.join()
    assert "still being written" in result.errors[0].description
    assert result.fault == ""
