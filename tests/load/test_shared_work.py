"""Where Apply takes a shorter way, the result is that of the long one."""

import json

import pytest

from etlgen.plan.load.assignment import constant
from etlgen.plan.load.comparisons import only_compares
from tests.engine import sql_server_only
from tests.load.kit import plan

HEAD = """
FILE
target: {table: dw.T$, mode: upsert}
key: [Id]
limits: {max_rejected: 100}
"""
COLUMNS = "columns: {Id: int not null, N: int, Price: money, Code: varchar(5), Day: date, Due: date}\n"


@pytest.fixture
def layout(tmp_path):
    ctx, _ = plan(tmp_path, HEAD + COLUMNS)
    return next(part.values["load"] for part in ctx.plan.sql if "checks" in part.values)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("N > -1.5", True),
        ("[n] NOT BETWEEN -1 AND Price OR Code IN ('a', N'b')", True),
        ("Code NOT LIKE 'x%' AND (Day <= Due OR Due IS NULL) -- 1 / 0", True),
        ("N - 1 > 0", False),
        ("(N) - 1 > 0", False),
        ("Price / N > 0", False),
        ("Code > 0", False),
        ("Code BETWEEN 'a' AND 9", False),
        ("Day > '2026-13-01'", False),
        ("Day < GETDATE()", False),
        ("Code IN (SELECT Code FROM dw.C)", False),
    ],
)
def test_only_rules_that_raise_no_error_share_a_scan(layout, condition, expected):
    assert only_compares(condition, layout) == expected


@pytest.mark.live
def test_rules_that_share_a_scan_each_give_their_own_finding(job):
    load = job(
        HEAD
        + """columns:
  Id: int not null
  Position: int
  Value: varchar(5)
  Tag: {type: nvarchar(9), derive: "Value + '!'"}
rules:
  - {rule: Positive, expect: Position > 0}
  - {rule: Ratio, expect: 10 / Position < 5}
  - {rule: Either, expect: Position <> -2 OR Value = 'b'}
  - {rule: Tagged, expect: Tag <> 'f!', otherwise: flag}
  - {rule: Floor, column: Position, expect: Position > -50, otherwise: correct, value: -13}
  - {rule: Sane, expect: Position > -100, otherwise: stop}
  - {rule: Lucky, expect: Position NOT BETWEEN -13 AND -13, otherwise: stop}
"""
    )
    outcome = load.run([("1", None, None), ("2", "-2", "a"), ("3", "-2", None), ("4", "1", "a"), ("5", "9", "f")])
    assert outcome.rejects == {"2": "Positive, Either", "3": "Positive", "4": "Ratio"}
    assert [(e["RowKey"], e["ColumnName"], e["ColumnValue"]) for e in outcome.of("Flagged")] == [("5", "Tag", "f!")]
    stopped = load.run([("1", "-500", "a"), ("2", "-13", "a")])
    assert stopped.rejects == {"1": "Positive, Sane, Lucky", "2": "Positive, Lucky"}
    assert load.run([("1", "0", "a")]).error.startswith("Rule Ratio failed with error 8134. ")


@pytest.mark.live
def test_a_correction_sets_what_a_file_with_its_value_would_load(job):
    given = {
        "bit": "true",
        "int": "+05.0",
        "bigint": "-9223372036854775808",
        "decimal(38,10)": "1234567890123456789012345678.012345678900",
        "money": "-.5",
        "float": "1e3",
        "date": "2026-02-19",
        "datetime": "2026-02-19 18:30:00",
        "char(3)": "a",
        "varchar(4)": "it's   ",
        "varchar(5)": "é",
        "nvarchar(5)": "Łó",
        "nvarchar(max)": "a\nb",
    }
    columns = {"Id": "int not null"} | {f"C{n}": sql_type for n, sql_type in enumerate(given)}
    rules = [
        {"rule": f"R{n}", "column": f"C{n}", "expect": "Id = 1", "otherwise": "correct", "value": value}
        for n, value in enumerate(given.values())
    ]
    load = job(f"{HEAD}columns: {json.dumps(columns)}\nrules: {json.dumps(rules)}")
    outcome = load.run([("1", *given.values()), ("2", *[None] * len(given))])
    assert outcome.counts == {"read": 2, "inserted": 2, "corrected": 1}
    read, corrected = load.rows()
    assert read[1:] == corrected[1:]
    assert None not in corrected


@pytest.mark.parametrize(("name", "value", "is_sure"), [("Code", "GB", True), ("Code", "東", False), ("N", "7", True)])
def test_a_constant_is_checked_in_a_run_only_if_the_code_page_may_lack_it(layout, name, value, is_sure):
    assert constant(layout[name], value).is_sure == is_sure


@pytest.mark.live
@sql_server_only("Babelfish has no code pages")
def test_a_correction_that_the_code_page_lacks_is_rejected(job):
    load = job(HEAD + COLUMNS + "rules: [{rule: Named, column: Code, expect: N > 0, otherwise: correct, value: 東}]")
    assert load.run([("1", "0", None, "a", None, None)]).rejects == {"1": "Length"}


@pytest.mark.live
def test_a_reject_holds_any_name_and_text_as_json(job):
    texts = [*(f"a{chr(code)}" for code in range(1, 128)), "", " ", "é", "😀", None]
    columns = {"Id": "int not null", 'Ö "b"': "nvarchar(5)"}
    load = job(f"{HEAD}columns: {json.dumps(columns)}\nrules: [{{rule: None, expect: Id < 0}}]")
    outcome = load.run([(str(n), text) for n, text in enumerate(texts)])
    assert [json.loads(event["RowData"])['Ö "b"'] for event in outcome.of("Rejected")] == texts
