"""The statements that read a procedure's result, with nothing installed beside it.

WITH RESULT SETS on the procedure itself would cut and round each value to the declared type. So the rows first go into
a table variable of the widest types, and are read from there like those of any query. That batch runs through
sp_executesql, whose WITH RESULT SETS spares SSIS from looking into a procedure that has temporary tables.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from etlgen.formats.limits import DAY_RANGES
from etlgen.plan.load import values
from etlgen.plan.load.folding import block, filled
from etlgen.plan.load.layout import Field, Layout
from etlgen.plan.load.sources import query
from etlgen.plan.load.sources.base import Read
from etlgen.plan.load.watermark import Mark, TimeMark, VersionMark
from etlgen.plan.parameters import TaskParameters
from etlgen.quoting import sql_name, sql_text
from etlgen.spec.endpoints import DatabaseSource, Watermark
from etlgen.sqltypes import SqlType
from etlgen.tsql.queries import without_comments

_DIGITS, _BIGINT_DIGITS = 38, 19
_WIDEST = {
    "text": values.LONG_TEXT,
    "guid": values.LONG_TEXT,
    "binary": values.LONG_BINARY,
    "float": SqlType("float"),
    "time": SqlType("time", scale=7),
    **dict.fromkeys(("date", "datetime"), SqlType("datetimeoffset", scale=7)),  # So that no offset is dropped unseen.
}
_DATE, _MOMENT = re.compile(r"N'\d{4}-\d\d-\d\d'"), re.compile(r"N'\d{4}-\d\d-\d\d \d\d:\d\d:\d\d'")
_DECIMAL = re.compile(r"N'-?\d{1,19}\.\d{1,18}'")
_LATER_CLOCK = "CASE WHEN SYSDATETIME() > SYSUTCDATETIME() THEN SYSDATETIME() ELSE SYSUTCDATETIME() END"


class _Argument(NamedTuple):
    name: str
    type: str
    value: str
    loses: str = ""
    """The condition on the value, {0}, and on the parameter's row `p`, under which SQL Server would cut or round it."""


def procedure_read(
    layout: Layout, source: DatabaseSource, code_page: int, mark: Mark | None, parameters: TaskParameters
) -> Read:
    fields = list({field.column.source_name.casefold(): field for field in layout.read}.values())
    items = [f"{_as_returned(field)} AS {sql_name(field.column.source_name)}" for field in fields]
    rows = source.model_copy(update={"query": block("SELECT", ",\n".join(items), "FROM @Returned")})
    read = query.cast_read(layout, rows, code_page, None)

    lines = ["SET NOCOUNT ON;"]
    arguments = [_given(name, value, parameters) for name, value in source.arguments.items() if value != "NULL"]
    if mark and (watermark := layout.task.watermark):
        lines += ["DECLARE @Low nvarchar(40), @High nvarchar(40);", "SET @Low = ?;", "SET @High = ?;"]
        arguments += _bounds(mark, watermark)
        read = replace(read, high_sql=_high_sql(mark, watermark), markers=["low", "high"])
    variables = {f"@Argument{number}": argument for number, argument in enumerate(arguments, start=1)}
    for variable, argument in variables.items():
        lines.append(f"DECLARE {variable} {argument.type} = {argument.value};")
        lines += [_refuse_loss(source, variable, argument)] if argument.loses else []

    passed = {argument.name: variable for variable, argument in variables.items()}
    passed |= {name: value for name, value in source.arguments.items() if value == "NULL"}
    batch = [
        _refuse_other_order(source, fields),
        *(["DECLARE @Code int, @Refusal nvarchar(2048);"] if source.check_return_code else []),
        block("DECLARE @Returned TABLE (", ",\n".join(f"c{f.position} {_widest(f)} NULL" for f in fields), ");"),
        block(
            "BEGIN TRY", "\n".join([_call(source, passed), *_rest_of_groups(layout, source, mark, passed)]), "END TRY"
        ),
        block("BEGIN CATCH", "THROW;", "END CATCH;"),  # After an error no rows may follow, or SSIS could miss it.
        *(_refuse_mask(field) for field in fields if field.sensitive and _declared(field).family == "text"),
        read.sql,
    ]
    declarations = ", ".join(f"{variable} {argument.type}" for variable, argument in variables.items())
    call = ["@Sql", *([sql_text(declarations)] if variables else []), *(f"{each} = {each}" for each in variables)]
    result = [f"{field.staged_name} {field.staged_type}" for field in layout.read]
    lines += [
        "DECLARE @Sql nvarchar(max) = {};".format(sql_text("\n".join(batch))),
        f"EXEC sys.sp_executesql {', '.join(call)}",
        block("WITH RESULT SETS ((", ",\n".join([*result, f"{query.UNFIT.name} {query.UNFIT_TYPE}"]), "));"),
    ]
    return replace(read, sql="\n".join(lines))


def _refuse_other_order(source: DatabaseSource, fields: list[Field]) -> str:
    """INSERT ... EXEC goes by position. Where the server cannot describe the result, it gives a row with no name."""
    listed = filled(f"({place}, {sql_text(field.column.source_name)})" for place, field in enumerate(fields, start=1))
    described = f"sys.dm_exec_describe_first_result_set_for_object(OBJECT_ID({sql_text(str(source.procedure))}), 0)"
    parts = [
        "N'The procedure returns ', c.Name, N' as column ', MIN(d.column_ordinal)",
        "N', and the spec has it as column ', c.Place",
        "N'. Nothing was read. Put `columns` in its order, with `from` where a name differs.'",
    ]
    moved = [
        block("SELECT TOP (1) CONCAT(", ",\n".join(parts), ")"),
        f"FROM {described} AS d",
        block("INNER JOIN (VALUES", listed, ") AS c (Place, Name) ON d.name = c.Name COLLATE Latin1_General_CI_AS"),
        "GROUP BY c.Place, c.Name",
        "HAVING MIN(ABS(d.column_ordinal - c.Place)) > 0",
        "ORDER BY c.Place",
    ]
    found = block("DECLARE @Moved nvarchar(2048) = REPLACE((", "\n".join(moved), "), N'%', N'%%');")
    return f"{found}\nIF @Moved IS NOT NULL\n    THROW 51408, @Moved, 1;"


def _call(source: DatabaseSource, passed: dict[str, str]) -> str:
    arguments = filled(f"@{name} = {value}" for name, value in passed.items())
    call = f"{source.procedure} {arguments}".rstrip()
    if not source.check_return_code:
        return f"INSERT INTO @Returned\nEXEC {call};"
    advice = ", so its rows may be incomplete. If that code means no failure, set `check_return_code: false`."
    refusal = (
        f"SET @Refusal = CONCAT(N'The procedure returned ', @Code, {sql_text(advice)});\nTHROW 51407, @Refusal, 1;"
    )
    return f"INSERT INTO @Returned\nEXEC @Code = {call};\n" + block("IF @Code <> 0\nBEGIN", refusal, "END;")


def _rest_of_groups(layout: Layout, source: DatabaseSource, mark: Mark | None, passed: dict[str, str]) -> list[str]:
    """A group is replaced whole, but only its changed rows came. A second call asks for all, to keep those groups."""
    watermark = layout.task.watermark
    if not (mark and watermark and layout.group) or watermark.whole_groups:
        return []
    declared = mark.field.type
    if isinstance(mark, TimeMark):
        days = DAY_RANGES.get(declared.name, (mark.least, "9999-12-31"))
        sql_type, ends = mark.type, [f"N'{day}'" for day in days]
    elif isinstance(mark, VersionMark):
        sql_type, ends = "binary(8)", ["0x0000000000000000", "0x7FFFFFFFFFFFFFFF"]
    else:
        sql_type, ends = mark.type, list(values.number_range(declared))
    bounds = {name: variable for name, variable in ((watermark.low, "@First"), (watermark.high, "@Last")) if name}
    columns = {f"c{field.position}": _widest(field) for field in layout.group}
    same = " AND ".join(f"g.{name} = r.{name}" for name in columns)
    has_group = " AND ".join(f"r.{name} IS NOT NULL" for name in columns)
    again = [
        "DELETE FROM @Returned;",
        _call(source, passed | bounds),
        f"DELETE r FROM @Returned AS r\nWHERE {has_group} AND NOT EXISTS (SELECT 1 FROM @Changed AS g WHERE {same})",
        "OPTION (RECOMPILE);",
    ]
    return [
        f"DECLARE @First {sql_type} = {ends[0]}, @Last {sql_type} = {ends[1]};",
        f"DECLARE @Changed TABLE ({filled(f'{name} {kind} NULL' for name, kind in columns.items())});",
        f"INSERT INTO @Changed SELECT DISTINCT {filled(columns)} FROM @Returned;",
        block("IF EXISTS (SELECT 1 FROM @Changed)\nBEGIN", "\n".join(again), "END;"),
    ]


def _declared(field: Field) -> SqlType:
    return field.column.source_type or field.type


def _widest(field: Field) -> SqlType:
    declared = _declared(field)
    if declared.family not in values.EXACT_NUMBERS:
        return _WIDEST.get(declared.family, declared)
    decimals = values.scale(declared)
    whole = max((declared.precision or 0) - decimals, min(_BIGINT_DIGITS, (_DIGITS - decimals) // 2))
    return SqlType("decimal", precision=_DIGITS, scale=_DIGITS - whole)


def _as_returned(field: Field) -> str:
    """A datetime's third of a millisecond became digits on the way, and is made the millisecond that people see."""
    column = f"c{field.position}"
    if _declared(field).name != "datetime":
        return column
    was_datetime = f"CAST(TRY_CAST(CAST({column} AS datetime2) AS datetime) AS datetimeoffset) = {column}"
    return f"CASE WHEN {was_datetime} THEN CAST({column} AS datetimeoffset(3)) ELSE {column} END"


def _refuse_mask(field: Field) -> str:
    """A copy of a masked value is plain text, so only its look can tell."""
    column = f"c{field.position}"
    message = f"The procedure gave masks in place of {field.column.name}. Grant the account UNMASK in the source."
    return (
        f"IF EXISTS (SELECT 1 FROM @Returned WHERE {column} = N'xxxx')\n"
        f"    AND NOT EXISTS (SELECT 1 FROM @Returned WHERE {column} <> N'xxxx')\n"
        f"    THROW 51405, {sql_text(message.replace('%', '%%'))}, 1;"
    )


def _given(name: str, value: str, parameters: TaskParameters) -> _Argument:
    """A date gets its type, since the login's language decides how text becomes a datetime."""
    known = parameters.in_sql(value)
    typed = {"date": _DATE, "datetime2": _MOMENT}
    literal = next(
        (SqlType(kind, scale=None if kind == "date" else 0) for kind in typed if typed[kind].match(value)), None
    )
    sql_type = known[0].type if known else literal or SqlType("nvarchar", 4000)
    kind = "TYPE_NAME(p.system_type_id)"
    losses = []
    if sql_type.family in ("text", "integer", "decimal", "date", "datetime"):
        bytes_needed = f"LEN({{0}}) * CASE WHEN {kind} LIKE N'n%' THEN 2 ELSE 1 END"
        losses.append(f"{kind} LIKE N'%char' AND p.max_length BETWEEN 1 AND {bytes_needed} - 1")
    if sql_type.family in ("decimal", "float") or _DECIMAL.match(value):
        number = "CAST({0} AS decimal(38, 18))" if sql_type.family == "text" else "{0}"
        is_exact = f"({kind} IN (N'decimal', N'numeric') OR {kind} LIKE N'%int' OR {kind} LIKE N'%money')"
        losses.append(f"{is_exact} AND ROUND({number}, p.scale) <> {number}")
    if sql_type.family == "datetime":
        losses.append(f"{kind} = N'date' AND CAST({{0}} AS time) <> '00:00'")
        losses.append(
            f"{kind} LIKE N'%datetime%' AND DATEPART(NANOSECOND, {{0}}) > 0 AND p.scale < {values.scale(sql_type)}"
        )
    return _Argument(name, str(sql_type), value, "\nOR ".join(f"({loss})" for loss in losses))


def _refuse_loss(source: DatabaseSource, variable: str, argument: _Argument) -> str:
    parameter = f"p.object_id = OBJECT_ID({sql_text(str(source.procedure))}) AND p.name = N'@{argument.name}'"
    message = f"The procedure's @{argument.name} would cut or round its value. Give one that fits its type."
    found = block(
        f"SELECT 1 FROM sys.all_parameters AS p\nWHERE {parameter} AND (", argument.loses.format(variable), ")"
    )
    return block("IF EXISTS (", found, f")\n    THROW 51406, {sql_text(message)}, 1;")


def _up_to(mark: Mark, watermark: Watermark) -> str:
    return f"CAST(({without_comments(watermark.up_to or '')}) AS {mark.type})"


def _high_sql(mark: Mark, watermark: Watermark) -> str:
    """Where the mark will move. It never passes the source's clock, or the rows until then would be missed."""
    if isinstance(mark, VersionMark):
        return f"SELECT {mark.high('')[0]} AS High;"
    bound = _up_to(mark, watermark) if watermark.up_to else ""
    if isinstance(mark, TimeMark):
        now = mark.value(mark.now())
        bound = f"CASE WHEN {bound} > {now} THEN {now} ELSE {bound} END" if bound else now
    return f"SELECT {mark.or_least(mark.text(bound))} AS High;"


def _bounds(mark: Mark, watermark: Watermark) -> list[_Argument]:
    """The procedure may count either bound in or out, so the lower one lies before the first row that is wanted."""
    declared, sql_type = mark.field.type, mark.type
    low, high = mark.value("@Low"), mark.value("@High")
    if isinstance(mark, TimeMark):
        least = mark.value(f"N'{DAY_RANGES.get(declared.name, [mark.least])[0]}'")
        before = f"DATEADD(DAY, -1, {low})" if declared.name == "date" and not mark.overlap else low
        # Rows up to the later of the local clock and UTC are read now, and again once the mark reaches them.
        further = _up_to(mark, watermark) if watermark.up_to else mark.value(_LATER_CLOCK)
        if watermark.up_to or declared.name != "datetimeoffset":
            high = f"CASE WHEN {further} > {high} THEN {further} ELSE {high} END"
    else:
        least, before = "0" if isinstance(mark, VersionMark) else values.number_range(declared)[0], f"{low} - 1"
    texts = [f"CASE WHEN {low} > {least} THEN {before} ELSE {least} END"]
    texts.append(f"CASE WHEN {mark.value('@High')} > {least} THEN {high} ELSE {least} END")
    if isinstance(mark, VersionMark):
        sql_type, texts = "binary(8)", [f"CAST(CAST({text} AS bigint) AS binary(8))" for text in texts]
    elif not isinstance(mark, TimeMark):
        texts = [f"CAST({text} AS bigint)" for text in texts]
    named = zip((watermark.low, watermark.high), texts, strict=True)
    return [_Argument(name, sql_type, text) for name, text in named if name]
