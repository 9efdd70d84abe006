"""The T-SQL lexer, the expression parser and ScriptDom."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlgen.lint import procedures, scriptdom
from etlgen.lint.conditions import reachable
from etlgen.lint.expression import ExpressionError, TooDeepError, parse
from etlgen.script_checksum import metadata_checksum
from etlgen.tsql import Batch, Code, marker_offsets, split_batches, token_texts, tokenize
from etlgen.tsql.lexer import split_at_quotes
from tests.syntax import SqlError, check_sql

fuzz = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=25).map("".join)


SQL = made_of(*"'\"[]?N@,=(). \n", "--", "/*", "*/", "\nGO\n", "\ngo 2\r\n", "EXEC ", "CREATE PROC ", " AS ", "1.e")
EXPRESSIONS = made_of(*'()"\\?:,+-!=<@[]#{}1a. ', "&&", "DT_WSTR", "DT_I4", "LEN(", "NULL(", "@[User::V]", "0x")


def test_tokens():
    tokens = tokenize("N'it''s' /* a /* b */ ' */ [a]]b] @x<=1.5e3 -- c\n? 'open", comments=True)
    assert [(token.kind, token.value) for token in tokens] == [
        ("string", "it's"),
        ("comment", "/* a /* b */ ' */"),
        ("name", "a]b"),
        ("variable", "@x"),
        ("symbol", "<="),
        ("number", "1.5e3"),
        ("comment", "-- c"),
        ("symbol", "?"),
        ("unclosed", "'open"),
    ]


def test_batches_end_only_at_a_real_go():
    first = "SELECT '\nGO\n' /*\nGO\n*/ AS go\n"
    assert split_batches(f"{first}go 3 -- x\r\n\nGO\nGOTO a\nGO") == [Batch(first, 0, 1), Batch("GOTO a\n", 44, 9)]


@fuzz
@given(SQL)
def test_tokens_cover_any_text(sql):
    tokens = tokenize(sql, comments=True)
    assert all(sql.startswith(token.text, token.offset) for token in tokens)
    assert "".join("".join(token.text for token in tokens).split()) == "".join(sql.split())


@fuzz
@given(SQL)
def test_the_fast_paths_agree_with_the_lexer(sql):
    tokens = tokenize(sql)
    assert [text.rstrip() for text in token_texts(sql)] == [token.text.rstrip() for token in tokens]
    code = Code(sql)
    assert (code.texts, code.words[:-8]) == (token_texts(sql), [text.upper() for text in token_texts(sql)])
    assert code.variables == [index for index, token in enumerate(tokens) if token.kind == "variable"]
    assert "".join(split_at_quotes(sql) or [sql]) == sql
    assert marker_offsets(sql) == [token.offset for token in tokens if token.text == "?"]
    kept = {batch.offset + token.offset for batch in split_batches(sql) for token in tokenize(batch.text)}
    assert kept <= {token.offset for token in tokens}
    assert all(
        token.text.upper() in ("GO", ";") or token.kind == "number" for token in tokens if token.offset not in kept
    )


@fuzz
@given(SQL)
def test_a_signature_is_read_from_any_text(sql):
    found = procedures.signature(f"CREATE PROC {sql}", "a.sql")
    assert found is None or all(parameter.name.startswith("@") for parameter in found.parameters)


def shape(node):
    return f"({' '.join([node.value, *map(shape, node.operands)])})" if node.operands else node.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4", "(- (+ 1 (* 2 3)) 4)"),
        ("a || b && !c == d", "(|| a (&& b (== (! c) d)))"),
        ("a ? 1 : b ? 2 : 3", "(? a 1 (? b 2 3))"),
        ('(DT_STR, 9, 1252) @[User::V] + "x"', "(+ (DT_STR,9,1252 User::V) x)"),
        (
            "[isnull](#{P\\F.Columns[a\\}b]}) ? NULL(DT_WSTR, 5) : [A b].[c]",
            "(? (ISNULL #{P\\F.Columns[a\\}b]}) DT_WSTR,5 [A b].[c])",
        ),
        ("(DT_Start) + 0xFFu", "(+ DT_Start 0xFFu)"),
    ],
)
def test_expression_trees(text, expected):
    assert shape(parse(text)) == expected


@pytest.mark.parametrize(
    ("text", "offset", "cause"),
    [
        ('"C:\\in"', 3, "backslash"),
        ("a = 1", 2, "=="),
        ("'x'", 0, "double quotes"),
        ("(DT_WSTR) 1", 1, "takes 1"),
        ("(DT_INT) 1", 1, "data type"),
        ("1 + NOW()", 4, "no function"),
        ("LEFT(a)", 0, "takes 2"),
        ("(1 + ", 4, "ends"),
    ],
)
def test_expression_errors(text, offset, cause):
    with pytest.raises(ExpressionError, match=cause) as caught:
        parse(text)
    assert caught.value.offset == offset


def test_long_expressions_parse_and_deep_ones_are_refused():
    assert sum(1 for _ in parse(" + ".join(["1"] * 5000)).walk()) == 9999
    assert parse("a ? 1 : " * 2000 + "0").value == "?"
    for opener in ("(", "-", "LEN(", "a ? "):
        with pytest.raises(TooDeepError):
            parse(opener * 5000)


@fuzz
@given(EXPRESSIONS, st.booleans())
def test_any_text_gives_a_tree_or_a_placed_error(text, assignment):
    try:
        offsets = [node.offset for node in parse(text, assignment).walk()]
    except ExpressionError as error:
        offsets = [error.offset]
    assert all(0 <= offset <= len(text) for offset in offsets)


TESTS = st.tuples(st.sampled_from("ab"), st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), st.sampled_from("024"))
CONDITIONS = st.recursive(
    TESTS.map(" ".join),
    lambda inner: st.tuples(inner, st.sampled_from(["&&", "||"]), inner).map(lambda parts: f"({' '.join(parts)})"),
    max_leaves=3,
)


@fuzz
@given(st.lists(CONDITIONS, max_size=4))
def test_reachable_outputs_are_those_that_some_row_takes(conditions):
    tests = [compile(text.replace("&&", "and").replace("||", "or"), "", "eval") for text in conditions] + ["True"]
    rows = [{"a": a, "b": b} for a in range(-1, 6) for b in range(-1, 6)]
    taken = {next(index for index, test in enumerate(tests) if eval(test, row)) for row in rows}
    assert reachable([parse(text) for text in conditions]) == [index in taken for index in range(len(tests))]


def test_syntax_errors_are_placed_within_their_snippet():
    snippets = [
        "SELECT ?",
        "SELECT 1\r\nGO\r\nSELECT ?, ?\r\n  WHERE ? = ?, 1",
        "dbo.Fill ?, 1 2",
        "PRINT N'😀'; EXEC a 2 1",
    ]
    assert check_sql(snippets, 2022) == [
        SqlError(1, 4, 14, "Incorrect syntax near ','."),
        SqlError(2, 1, 15, "Incorrect syntax near '2'."),
        SqlError(3, 1, 22, "Incorrect syntax near '1'."),
    ]


@pytest.mark.parametrize(
    "bad", ["[c9] + ,", "[c9] + 1 1 1,", "f(9,,9),", "'x'' + 1,", "[] + 1,", f"[{'c' * 129}] + 1,"]
)
def test_one_bad_item_in_a_long_list_is_found(bad):
    items = "".join(f"[c{index}] + {index},\n" for index in range(20))
    good, faulty = f"SELECT\n{items}{items}1", f"SELECT\n{items}{bad}\n{items}1"
    assert [(error.index, error.line) for error in check_sql([good, faulty], 2022)] == [(1, 22)]


def test_too_many_arguments_are_found_when_they_look_alike():
    assert len(check_sql(["SELECT NULLIF(\n" + "1,\n" * 20 + "1)"], 2022)) == 1


def test_the_target_version_decides():
    snippet = ["SELECT 1 WHERE 1 IS DISTINCT FROM 2"]
    assert (len(check_sql(snippet, 2019)), len(check_sql(snippet, 2022))) == (1, 0)


def test_script_checksum():
    assert metadata_checksum(inputs=["Input 0"], outputs=[], columns=[]) == "A1"
    assert metadata_checksum(inputs=["Input 0"], outputs=["Output 0"], columns=["ID"]) == "45"
    assert metadata_checksum(inputs=["Entrée"], outputs=[], columns=[]) is None


def test_a_program_of_the_parsers_name_in_the_current_folder_is_not_run(tmp_path, monkeypatch):
    """Windows looks there first."""
    (tmp_path / "maxdop.bat").write_text("exit 9")
    monkeypatch.chdir(tmp_path)
    scriptdom._program.cache_clear()
    assert list(scriptdom.parse_batches(["SELECT FROM Here;"], 2022)) == ["SELECT FROM Here;"]
