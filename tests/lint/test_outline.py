"""Sparing the parser what it has seen never changes its verdict."""

import os
import random

import pytest

from etlgen.lint import scriptdom
from etlgen.lint.outline import unproven
from etlgen.tsql import split_batches, tokenize
from tests.lint.wide import wide_load
from tests.shared import ROOT

SCRIPTS = sorted((ROOT / "output" / "sql").rglob("*.sql"))
BATCHES = sorted({batch.text for path in SCRIPTS for batch in split_batches(path.read_text("utf-8-sig"))})
TABLE = "CREATE TABLE t (\n[a] int NULL,\n[b] int NULL,\n{},\n[d] int NULL\n)"
CASE = "SELECT CASE\n" + "WHEN 1 = 1 THEN 1\n" * 5 + "{}\n" + "WHEN 1 = 1 THEN 1\n" * 5 + "END"
CONCAT = "{} CONCAT(\nCONCAT(\n1,\n{},\n1\n),\n1,\n1\n)"
TERMS = "SELECT 1 WHERE 1 = 1" + "\nAND a BETWEEN 1\nAND 2" * 3 + "{}\nAND 1 = 1"
MUTANTS = int(os.environ.get("ETLGEN_SQL_MUTANTS", "400"))


def refused(sources):
    return scriptdom._verdicts(sources, 2022)


def mutant(chance):
    text = chance.choice(BATCHES)
    if chance.random() < 0.3:
        lines = text.split("\n")
        at = chance.randrange(len(lines))
        lines[at : at + 1] = chance.choice([[], [lines[at]] * 2])
        return "\n".join(lines)
    token, other = chance.choices(tokenize(text), k=2)
    new = chance.choice(["", other.text, f"{token.text} {token.text}", f"{token.text} {other.text}", "'", "[", ";\n"])
    return text[: token.offset] + new + text[token.offset + len(token.text) :]


def test_damaged_batches_get_the_parsers_own_verdict():
    chance, accepted = random.Random(1), set()
    assert unproven(BATCHES, accepted, refused) == []
    mutants = [mutant(chance) for _ in range(MUTANTS)]
    wrong = set(refused(mutants))
    assert len(wrong) > MUTANTS / 2
    assert wrong <= set(unproven(mutants, accepted, refused))


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("SELECT TOP 10 PERCENT a FROM t", "SELECT TOP 200 PERCENT a FROM t"),
        ("CREATE INDEX i ON t (a) WITH (FILLFACTOR = 80)", "CREATE INDEX i ON t (a) WITH (FILLFACTOR = 800)"),
        ("BULK INSERT t FROM 'f' WITH (DATAFILETYPE = 'char')", "BULK INSERT t FROM 'f' WITH (DATAFILETYPE = 'x')"),
        ("SELECT [a_]", "SELECT [a]]"),
        ("SELECT [a] FROM t", f"SELECT [{'a' * 129}] FROM t"),
        ("SELECT COALESCE(\n1,\n1,\n1,\n1,\n1,\n1,\n1)", "SELECT IIF(1 = 1,\n1,\n1,\n1,\n1,\n1,\n1,\n1)"),
        ("SELECT 1,\n2,\n3,\nCAST(4 AS int)", "SELECT 1,\n2,\n3,\nCAST(4 int)"),
        ("SELECT 1,\n2,\n3,\nCAST(4 AS int)", "INSERT t VALUES (1),\n(2),\n(3),\nCAST(4 AS int)"),
        (TABLE.format("[c] int NULL"), TABLE.format("[c] decimal(1, 2, 3) NULL")),
        (TABLE.format("[c] int NULL"), TABLE.format("[c] like NULL")),
        ("SELECT 1,\n2,\n3,\nIIF(1 = 1, q.[a], q.[b])", f"SELECT 1,\n2,\n3,\nIIF(1 = 1, {'q.[a], ' * 9}q.[b])"),
        ("SELECT COALESCE([a],\n[a], [a], [a], [a], [a], [a], 1)", "SELECT IIF([a],\n[a], [a], [a], [a], [a], [a], 1)"),
        (f"INSERT t ({'[a], ' * 9}[b]) SELECT 1", f"INSERT t ({'[a], ' * 9}[b] [b], {'[a], ' * 9}[b]) SELECT 1"),
        (CASE.format("WHEN 1 = 1 THEN 1"), CASE.format("WHEN 1 = 1 THEN 1 ELSE 2")),
        (CASE.format("WHEN 1 = 1 THEN 1"), CASE.format("WHEN 1 = 1")),
        (TERMS.format(""), TERMS.format("\nAND 2")),
        (CONCAT.format("SELECT", "ABS(\n1,\n2)"), CONCAT.format("SELECT", "ABS(\n1,\n)")),
        (CONCAT.format("SELECT", "1"), CONCAT.format("SELECT", "1 AS a")),
        (CONCAT.format("SELECT", "1"), CONCAT.format("SELECT", "")),
        (CONCAT.format("SELECT", "1"), CONCAT.format("DECLARE @a", "1 + 1")),
        ("SELECT [a] [b], 1 -- c\nFROM t", "SELECT [a] [b], 1 -- c\n, FROM t"),
        ("CREATE VIEW v AS SELECT 1 AS a;\n", "PRINT 1;\nCREATE VIEW v AS SELECT 1 AS a;\n"),
        ("PRINT 1;\nSELECT 1;\n", "CREATE VIEW v AS SELECT 1 AS a;\nSELECT 1;\n"),
        ("PRINT 1;\nIF 1 = 1 SELECT 1;\nELSE SELECT 2;\n", "PRINT 1;\nSELECT 1;\nELSE SELECT 2;\n"),
        ("BEGIN SELECT 1;\nEND;\n", "SELECT 1;\nEND;\n"),
        ("PRINT 1;\nBEGIN SELECT 1;\nEND;\n", "PRINT 1;\nBEGIN SELECT 1;\n"),
        ("PRINT 'a;\nnot sql;\n';\n", "PRINT 1;\nnot sql;\n"),
        ('SELECT 1 AS "a;\nnot sql;\n";\n', "PRINT 1;\nnot sql;\n"),
        ("PRINT 1 /* a;\nnot sql;\n */;\n", "PRINT 1;\nnot sql;\n"),
    ],
)
def test_a_good_batch_does_not_vouch_for_a_bad_one_like_it(good, bad, together):
    assert list(refused([good, bad])) == [1]
    accepted = set()
    if not together:
        unproven([good], accepted, refused)
    assert 1 in unproven([good, bad], accepted, refused)


def test_a_statement_counts_as_seen_only_in_a_batch_that_parsed():
    assert unproven(["PRINT 1;\nSELECT FROM;\n", "RETURN;\nSELECT FROM;\n"], set(), refused) == [0, 1]


def test_the_parser_is_hardly_asked_again_about_a_wider_table(tmp_path):
    def asked_for(width):
        asked = []
        unproven(wide_load(tmp_path, width), accepted, lambda new: asked.extend(new) or ())
        return sum(map(len, asked))

    accepted = set()
    assert asked_for(300) > 5 * asked_for(400)


def test_the_parser_is_not_asked_again_about_other_names():
    accepted, asked = set(), []
    unproven(["SELECT [a], 1 FROM [t] WHERE b = 'x'"], accepted, refused)
    assert unproven(["SELECT [c], 25 FROM [u] WHERE b = 'y'"], accepted, lambda new: asked.extend(new) or ()) == []
    assert asked == []


@pytest.mark.parametrize("cores", [1, 2, 7])
def test_parsers_that_share_the_work_name_the_right_batches(monkeypatch, cores):
    monkeypatch.setattr(scriptdom, "free_cores", lambda: cores)
    monkeypatch.setattr(scriptdom, "_PROCESS_CHARACTERS", 10)
    wrong = {0, 3, 4, 19}
    assert refused(["SELECT FROM" if index in wrong else "SELECT 1" for index in range(20)]).keys() == wrong
