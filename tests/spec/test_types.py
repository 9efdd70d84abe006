import pytest

from etlgen.formats.reader import misfit
from etlgen.sqltypes import PipeType, parse_type


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("[NVARCHAR] ( MAX )", "nvarchar(max)"),
        ("national  character varying(10)", "nvarchar(10)"),
        ("double precision", "float"),
        ("float(24)", "real"),
        ("float(25)", "float"),
        ("dec", "decimal(18, 0)"),
        ("numeric(38,38)", "numeric(38, 38)"),
        ("time", "time(7)"),
        ("datetime2(0)", "datetime2(0)"),
        ("timestamp", "binary(8)"),
        ("rowversion", "binary(8)"),
        ("sysname", "nvarchar(128)"),
    ],
)
def test_synonyms_and_default_sizes(typed, plain):
    assert str(parse_type(typed)) == plain


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("nvarchar(4001)", "1 to 4000, or max"),
        ("char(max)", r"1 to 8000\."),
        ("varchar(0)", "1 to 8000"),
        ("varchar", "no length"),
        ("decimal(39,0)", "1 to 38"),
        ("decimal(5,6)", "0 to 5"),
        ("datetime2(8)", "0 to 7"),
        ("int(11)", "takes no size"),
        ("time(1,2)", "too many sizes"),
        ("boolean", "`bit`"),
        ("int identity(1,1) primary key", "not a column type"),
    ],
)
def test_refused(typed, reason):
    with pytest.raises(ValueError, match=reason):
        parse_type(typed)


def test_large_types_have_no_length_in_a_data_flow():
    assert parse_type("varchar(max)").pipe_type(1250) == PipeType("text", code_page=1250)
    assert parse_type("nvarchar(4000)").pipe_type() == PipeType("wstr", 4000)


@pytest.mark.parametrize(
    ("column_type", "fits", "does_not"),
    [
        ("tinyint", "255", "-1"),
        ("decimal(4,2)", "-99.990", "100"),
        ("decimal(38,0)", "9" * 38, "1" + "0" * 38),
        ("smallmoney", "214748.3647", "214749"),
        ("nchar(2)", "😀", "😀a"),
        ("date", "2024-02-29", "2026-02-29"),
        ("datetime2", "2026-02-19 18:30", "19.02.2026"),
        ("binary(2)", "0xABCD", "ABCDEF"),
        ("bit", "TRUE", "2"),
    ],
)
def test_literals(column_type, fits, does_not):
    assert misfit(fits, parse_type(column_type)) is None
    assert misfit(does_not, parse_type(column_type))


@pytest.mark.parametrize(
    ("column_type", "fits", "does_not"),
    [
        ("datetime", "1753-01-01", "1752-12-31 23:59"),
        ("smalldatetime", "2079-06-06", "2079-06-07"),
        ("real", "-3.4e38", "-3.5e38"),
        ("float", "1e308", "1e999"),
        ("decimal(3,1)", "-0099.90", "100"),
    ],
)
def test_literals_at_the_end_of_a_range(column_type, fits, does_not):
    assert [bool(misfit(text, parse_type(column_type))) for text in (fits, does_not)] == [False, True]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("DT_WSTR(50)", "nvarchar(100)"), ("DT_I4", "int"), ("DT_CY", "money"), ("DT_DBTIMESTAMP", "datetime")],
)
def test_an_ssis_type_gets_its_sql_server_name(typed, meant):
    with pytest.raises(ValueError, match="is not a SQL Server type") as raised:
        parse_type(typed)
    assert str(raised.value).endswith(f"Did you mean `{meant}`?")
