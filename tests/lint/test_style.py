"""Outlines spare sqlfluff work, and never hide one of its findings."""

import os
import random
import re

import pytest
from sqlfluff.core import Linter
from sqlfluff.core.rules import RuleContext

from etlgen.lint.sql import SqlSource
from etlgen.lint.style import fluff
from etlgen.lint.style.outline import Outlines
from etlgen.lint.style.styler import Styler
from etlgen.lint.style.walk import Walk
from etlgen.processes import Processes
from etlgen.tsql import split_batches
from tests.lint.wide import wide_load
from tests.shared import ROOT

DAMAGED = int(os.environ.get("ETLGEN_DAMAGED_BATCHES", "30"))
SOUND = """\
CREATE OR ALTER PROCEDURE [etl].[LoadOne]
    @Day date
AS
BEGIN
    DECLARE @Count int = 5, @Other int, @Third int;

    -- A comment.
    WITH [Recent] AS (SELECT [Id] FROM [dw].[Sale] WHERE [Day] <> @Day GROUP BY [Id])

    SELECT
        r.[Id],
        r.[Price],
        r.[Amount],
        s.[Region],
        CAST(r.[Code] AS int) AS [Number],
        CAST(r.[Note] AS int) AS [Text]
    FROM [Recent] AS r
    INNER JOIN [dw].[Shop] AS q ON r.[Id] = q.[Id]
    LEFT JOIN [dw].[Store] AS s ON r.[Id] = s.[Key]
    WHERE r.[Price] IS NULL
        OR r.[Amount] = q.[Price]
        OR r.[Code] = q.[Note]
        OR r.[Note] IS NULL;
    SELECT CASE
        WHEN q.[Open] = 1
            AND q.[Size] > 0
            AND q.[Town] = p.[City]
            AND q.[Zone] IS NULL
            AND q.[Kind] IS NULL
            THEN 0
    END AS [State]
    FROM [dw].[Shop] AS q
    CROSS JOIN [dw].[Place] AS p;
    IF @Count <> @Other
    BEGIN
        SELECT COUNT(*) AS n FROM [dw].[Sale] ORDER BY [Id];
        SELECT
            [One],
            [Two],
            [Three]
        FROM [dw].[Sale]
        EXCEPT
        SELECT
            [Four],
            [Five],
            [Six]
        FROM [dw].[Store];
    END;
    PRINT CONCAT(
        CONCAT(
            @Day, N'a',
            @Count
        ),

        CONCAT(
            LOWER(@Other), N'b',
            @Third
        )
    );
    EXEC [etl].Finish @Day = @Day, @Count = @Count, @Other = @Other, @Third = @Third;
END;
"""


def styled(*batches, folder="."):
    """The findings of each batch, when they are linted together."""
    paths = [f"{folder}/{number}.sql" for number in range(len(batches))]
    styler = Styler(Processes(None, type(None)), paths)
    for path, batch in zip(paths, batches, strict=True):
        styler.add(SqlSource(path, batch, 2022), 0, batch)
    found = list(styler.findings(lambda *_: None))
    return [sorted((each.line, each.column, each.code[9:]) for each in found if each.path == path) for path in paths]


def in_full(batch):
    return sorted(each[:3] for each in fluff.violations("{}", batch))


@pytest.fixture(autouse=True)
def one_process(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("etlgen.processes.free_cores", lambda: 1)


def test_what_differs_only_in_names_values_and_repeats_is_read_once(monkeypatch):
    other = SOUND.replace("Price", "Cost").replace("= 5", "= 77").replace("A comment", "Another")
    wider = SOUND.replace("        r.[Amount],\n", "        r.[Amount],\n        r.[More],\n")
    outlines = Outlines()
    assert [bool(outlines.outline(batch)[0]) for batch in (SOUND, other, wider)] == [True, False, False]
    monkeypatch.setattr(fluff, "violations", None)
    assert styled(SOUND, other, wider) == [[], [], []]


def test_a_wider_table_adds_little_to_read(tmp_path):
    outlines = Outlines()
    first, second = (sum(len(outlines.outline(batch)[0]) for batch in wide_load(tmp_path, n)) for n in (300, 400))
    assert second < first / 2


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("r.[Amount],", "r.[Price],", "AL08"),
        ("AS [Text]", "AS [number]", "AL08"),
        ("r.[Amount],", "[Price] = r.[Amount],\n        [Price] = r.[Day],", "AL08"),
        ("[Five],\n", "[Five],\n            [Seven],\n", "AM07"),
        ("        s.[Region],\n", "", "ST11"),
        ("r.[Amount],", "[Amount],", "RF02"),
        ("r.[Code] = q.[Note]", "r.[Code] = r.[Code]", "ST10"),
        ("r.[Code] = q.[Note]", "r.[Code] = r.Code", "ST10"),
        ("@Count <> @Other", "@Count <> @Count", "ST10"),
        ("q.[Size] > 0", "q.[Size] = q.[Size]", "ST10"),
        ("q.[Zone] IS NULL", "q.[Zone] = NULL", "CV05"),
        ("r.[Code] = q.[Note]", "q.c_1 = q.[c_1]", "ST10"),
        ("FROM [Recent]", "FROM [Older]", "ST03"),
        ("[LoadOne]", "[sp_Load]", "TQ01"),
        ("[LoadOne]", "Sp_LoadOne", "TQ01"),
        ("r.[Note] AS int", "r.[Note] AS BIGINT", "CP05"),
        ("@Third int", "@Third Int", "CP05"),
        ("@Count <> @Other", "@Count != @Other", "CV01"),
        ("ORDER BY [Id]", "ORDER BY 1", "AM06"),
        ("@Day, @Count =", "@Day\n    , @Count =", "LT04"),
        ("COUNT(*)", "COUNT(1)", "CV04"),
        ("LOWER(", "lower(", "CP03"),
        ("r.[Amount],", "r.[Amount] ,", "LT01"),
        ("r.[Amount],", "r. [Amount],", "LT01"),
        ("r.[Amount],", "r.\n[Amount],", "LT01"),
        ("r.[Amount],", "r.[Amount]+1 AS x,", "LT01"),
        ("@Other = @Other,", "@Other =@Other,", "LT01"),
        ("CAST(r.[Note]", "CAST (r.[Note]", "LT01"),
        ("r.[Amount],\n       ", "r.[Amount]\n        ,", "LT04"),
        ("    -- A comment.\n", "\n\n\n", "LT15"),
        ("[Id])\n\n", "[Id])\n", "LT08"),
        ("    END;\n", "    END;\n;\n", "ST12"),
        ("    -- A comment.", "    -- noqa: disable", "PRS"),
        ("    -- A comment.", "-- sqlfluff:layout:type:comma:line_position:leading", "LT04"),
    ],
)
def test_a_fault_is_found_among_statements_that_passed(old, new, code):
    faulty = SOUND.replace(old, new)
    expected = in_full(faulty)
    assert code in {code for _, _, code in expected}
    assert styled(SOUND, faulty) == [[], expected]


def test_a_faulty_batch_proves_nothing_and_spoils_no_other(monkeypatch):
    faulty = SOUND.replace("COUNT(*)", "COUNT(1)")
    expected, read = in_full(faulty), []
    monkeypatch.setattr(fluff, "violations", lambda *job, real=fluff.violations: read.append(job) or real(*job))
    assert styled(faulty, faulty.replace("Price", "Cost"), SOUND) == [expected, expected, []]
    assert len(read) == 2


def test_what_noqa_excuses_is_not_excused_elsewhere():
    plain = "PRINT 1;\nSELECT  1;\n"
    ranged = "PRINT 1;\n-- noqa: disable=all\nSELECT  1;\n-- noqa: enable=all\n"
    assert styled(ranged, "PRINT 1;\nSELECT  1; -- noqa: LT01\n", plain) == [[], [], in_full(plain)]


def test_a_rule_that_a_project_adds_sees_the_text_as_written(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/.sqlfluff").write_text("[sqlfluff]\nexclude_rules = AM04\n")
    assert styled("SELECT 1;\n", "SELECT 1;\n    SELECT 1;\n", folder="own") == [[], [(2, 1, "LT02")]]


def damage(chance, batch):
    """Changes a token, a gap or a line."""
    pieces = re.findall(r"\[\w+\]|[@\w]+|\s+|.", batch)
    lines = batch.splitlines(keepends=True)
    at, line = chance.randrange(len(pieces)), chance.randrange(len(lines))
    near = [piece for piece in pieces[max(0, at - 30) : at + 30] if piece[0] == pieces[at][0]]
    if chance.random() < 0.25:
        lines[line] = chance.choice(["", lines[line] * 2, "\n\n" + lines[line], lines[line].rstrip() + " "])
        return "".join(lines)
    piece = pieces[at]
    noted = [f"{piece} -- a\n", f"\n{piece} -- a\n", f"\n-- a\n{piece}", f"{piece} -- noqa\n", f"({piece})"]
    pieces[at] = chance.choice(["", piece.swapcase(), piece + " ", piece + "\n", piece.strip("[]"), *near[:3], *noted])
    return "".join(pieces)


def test_damaged_scripts_get_the_findings_of_a_full_check():
    chance = random.Random(DAMAGED)
    scripts = sorted((ROOT / "output" / "sql").rglob("package.*.sql"))
    batches = [batch.text.strip() + "\n" for path in scripts for batch in split_batches(path.read_text("utf-8-sig"))]
    sound = [SOUND, *chance.sample([batch for batch in batches if 500 < len(batch) < 3000], 4)]
    damaged = [damage(chance, chance.choice(sound)) for _ in range(DAMAGED)]
    expected = [in_full(batch) for batch in sound + damaged]
    assert sum(map(bool, expected)) > DAMAGED // 4
    assert styled(*sound, *damaged) == expected


def test_one_walk_shows_each_rule_what_its_own_search_would():
    linter = Linter(dialect="tsql")
    tree, rules = linter.parse_string(SOUND).tree, linter.get_rulepack().rules

    def shown():
        for rule in rules:
            start = RuleContext(linter.dialect, False, None, None, linter.config, tree)
            for each in rule.crawl_behaviour.crawl(start):
                yield rule.code, id(each.segment), [*map(id, each.parent_stack)], each.segment_idx

    searched, before = list(shown()), [rule.crawl_behaviour for rule in rules]
    Walk(rules).over(tree)
    assert sum(rule.crawl_behaviour is not own for rule, own in zip(rules, before, strict=True)) > 40
    assert list(shown()) == searched
