"""The short forms in which columns, their types and their order are typed."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from etlgen.diagnostics import Location
from etlgen.spec import names
from etlgen.spec.columns import Column, Ordering
from etlgen.spec.shapes import MapOf, Reader, Schema, Text, Unreadable
from etlgen.spec.values import SQL_NAME, Form
from etlgen.spec.yamlfile import Node, Pairs, Scalar
from etlgen.sqltypes import SqlType, parse_type

if TYPE_CHECKING:
    from etlgen.spec.parts import Part

UNREAD_TYPE = SqlType("nvarchar", 4000)
"""Stands in for a type that was refused. Checks know it by identity, and pass over it."""

_NULLABILITY = re.compile(r"(?<![^\s)])(not\s+)?null\s*$", re.IGNORECASE)
_REST_OF_DDL = re.compile(
    r"(?i)(?<=[\s)])(?:primary\s+key|identity|default|collate|unique|references|constraint|check)\b|,(?![^(]*\))"
)
_TYPE_SCHEMA: Schema = {
    "type": "string",
    "examples": ["int not null", "bigint", "bit", "decimal(18,2)", "date", "datetime2(3)", "nvarchar(50)"],
}


class _NamesWithTypes(MapOf):
    """Each name with its type, or with a mapping that holds it."""

    part: "Part"

    def schema(self, parts: Schema) -> Schema:
        return {"type": "object", "additionalProperties": {"anyOf": [_TYPE_SCHEMA, self.part.schema(parts)]}}

    def describe(self) -> str:
        return f"name: type or {self.part.describe()}"


class Columns(_NamesWithTypes):
    def __init__(self, part: "Part") -> None:
        self.part = part
        super().__init__(Text(SQL_NAME), self.part, "column", "Name: int not null")

    def read(self, node: Node, reader: Reader) -> Any:
        return list(super().read(node, reader).values())

    def read_value(self, name: str, at: Location, value: Node, reader: Reader) -> Any:
        if isinstance(value, Scalar) and not COLUMN_TYPE.is_omitted(value):  # Most columns, so it takes a short way.
            values = {"name": name, "type": COLUMN_TYPE.read(value, reader), "nullable": not _says_not_null(value)}
            return Column.from_checked(values, {"": at, "type": value.at})
        keys = Pairs(value.at) if isinstance(value, Scalar) else reader.pairs(value, "type: ...")
        typed, unreadable = self.part.read_keys(keys, reader)
        typed.values.update(name=name, nullable=not _says_not_null(keys.get("type")))
        if "source_type" in typed.values and _says_not_null(keys.get("source_type")):
            message = "`not null` has no effect in `source_type`."
            reader.mistakes.conflict(typed.places["source_type"], message, "Write it in `type`.")
        typed.places[""] = at
        return self.part.build(typed, unreadable, reader)


class Declarations(_NamesWithTypes):
    """Those of parameters, and of the values that a task sets."""

    def __init__(self, name: Text, part: "Part") -> None:
        self.part = part
        super().__init__(name, part, "parameter")

    def read_value(self, name: str, at: Location, value: Node, reader: Reader) -> Any:
        keys = Pairs(value.at, [(Scalar(value.at, "type"), value)]) if isinstance(value, Scalar) else value
        typed, unreadable = self.part.read_keys(keys, reader)
        typed.values["nullable"] = not _says_not_null(keys.get("type") if isinstance(keys, Pairs) else None)
        return self.part.build(typed, unreadable, reader)


def _says_not_null(declared: Node | None) -> bool:
    found = _NULLABILITY.search(declared.text) if isinstance(declared, Scalar) else None
    return bool(found and found[1])


@cache
def _column_type(text: str) -> SqlType:
    if extra := _REST_OF_DDL.search(text):
        remedy = "Give only the type and `not null`." + " Name the column under `key`." * ("prim" in extra[0].lower())
        raise ValueError(f"`{extra[0].strip()}` is not part of a column's type. {remedy}")
    return parse_type(_NULLABILITY.sub("", text))


class ColumnType(Text):
    def read(self, node: Node, reader: Reader) -> Any:
        try:
            return super().read(node, reader)
        except Unreadable:
            return UNREAD_TYPE

    def schema(self, parts: Schema) -> Schema:
        return _TYPE_SCHEMA


class Order(Text):
    """A column, and `asc` or `desc`."""

    def read(self, node: Node, reader: Reader) -> Any:
        column, *direction = re.split(r"(?i)\s+(asc|desc)$", super().read(node, reader))
        values = {"column": names.unbracketed(column), "descending": "".join(direction).lower() == "desc"}
        return Ordering.from_checked(values, {"": node.at})


COLUMN_TYPE = ColumnType(Form("type", _column_type, "bad-type"), is_text=False)
ORDERING = Order(Form("`Column` or `Column desc`"))
