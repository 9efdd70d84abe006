"""The typed form of each model, worked out from its fields."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from etlgen.spec import names
from etlgen.spec.base import Model, TableName, field_docs
from etlgen.spec.changes import Deletes
from etlgen.spec.column_shapes import COLUMN_TYPE, ORDERING, Columns, Declarations
from etlgen.spec.columns import Column, Ordering, Rule
from etlgen.spec.endpoints import DatabaseSource, FileSource, FileTarget, TableTarget
from etlgen.spec.mistakes import nearest, suggest
from etlgen.spec.package import BaseTask, DownloadTask, LoadTask, Package, ProgramTask, SqlTask, StarterTask
from etlgen.spec.parameters import Parameter, Variable
from etlgen.spec.shapes import (
    Choice,
    Converted,
    ListOf,
    MapOf,
    NullWords,
    Reader,
    Schema,
    Shape,
    Text,
    Typed,
    Unreadable,
    either,
)
from etlgen.spec.values import NULL_WORD, PASSWORD_REMEDY, SECRET_WORDS, ConnectionName, Form, NullWord, SqlName
from etlgen.spec.yamlfile import Node, Pairs, Scalar
from etlgen.sqltypes import SqlType

_KEYS = {(LoadTask, "sources"): "source", (Column, "name"): None, (Column, "nullable"): None}
_KEYS |= {(Parameter, "nullable"): None, (Variable, "nullable"): None}
"""The fields that are typed under another name, or not at all."""
_MARKS: dict[type[Model], tuple[str, ...]] = {
    LoadTask: ("source", "target", "columns"),
    SqlTask: ("sql",),
    StarterTask: ("starter",),
    ProgramTask: ("program",),
    DownloadTask: ("download",),
    DatabaseSource: ("table", "query", "procedure"),
    FileSource: ("file",),
    TableTarget: ("table",),
    FileTarget: ("file",),
}
"""The keys that tell one kind of task, source or target from the others."""
_NOT_SHARED = ("table", "query", "procedure", "arguments", "file", "origin")
_OTHER_WORDS = {
    "name": ("package", "task", "rule", "lookup", "project"),
    "steps": ("tasks",),
    "depends_on": ("after",),
    "destination": ("target",),
    "primary_key": ("key",),
    "fields": ("columns",),
    "host": ("server",),
    **dict.fromkeys(("na_values", "null_value", "null_values", "nulls"), ("null_if",)),
}
"""What other tools call a key, where spelling would not lead to ours."""


class Key(NamedTuple):
    field: str
    shape: Shape
    info: FieldInfo
    model: type[Model]

    @property
    def description(self) -> str:
        return field_docs(self.model).get(self.field, "")

    @property
    def is_required(self) -> bool:
        return self.info.is_required()


@dataclass
class Part(Shape):
    """A mapping of a model's keys."""

    model: type[Model]

    @cached_property
    def keys(self) -> dict[str, Key]:
        keys = {}
        for name, info in self.model.model_fields.items():
            if key := _KEYS.get((self.model, name), info.alias or name):
                keys[key] = Key(name, shape_of(info.rebuild_annotation()), info, self.model)
        return keys

    @cached_property
    def required(self) -> dict[str, Key]:
        return {name: key for name, key in self.keys.items() if key.is_required}

    @cached_property
    def examples(self) -> list[str]:
        return [f"{name}: ..." for name in list(self.required) or list(self.keys)[:1]]

    def read(self, node: Node, reader: Reader) -> Any:
        typed, unreadable = self.read_keys(node, reader)
        if default := reader.defaults.get(self.model):
            typed = Typed(default.values | typed.values, default.places | typed.places)
        return self.build(typed, unreadable, reader)

    def read_keys(self, node: Node, reader: Reader) -> tuple[Typed, set[str]]:
        """Read what was typed, and name the fields that could not be read."""
        pairs = reader.pairs(node, *self.examples).pairs
        typed, unreadable = Typed({}, {"": node.at}), set()
        for label, value in pairs:
            name = label.text.strip().lower()
            key = self.keys.get(name) or self._meant(label, node, reader)
            if key is None:
                continue
            if key.field in typed.places:
                message = f"`{name}` was given already, on line {typed.places[key.field].line}."
                reader.mistakes.add(label.at, "duplicate-key", message, "Keep one, or start a new item with a dash.")
                continue
            typed.places[key.field] = value.at
            if key.shape.is_omitted(value):
                if key.info.default is None:
                    typed.values[key.field] = None
                continue
            if type(key.shape) is ListOf:
                typed.places.update((f"{key.field}.{n}", item.at) for n, item in enumerate(key.shape.nodes(value)))
            elif type(key.shape) in (MapOf, Declarations) and isinstance(value, Pairs):
                typed.places.update((f"{key.field}.{entry.text.strip()}", entry.at) for entry, _ in value.pairs)
            try:
                typed.values[key.field] = key.shape.read(value, reader)
            except Unreadable:
                unreadable.add(key.field)
            if _is_empty(value) and key.is_required and not key.shape.may_be_empty():
                typed.values.pop(key.field, None)
        return typed, unreadable

    def _meant(self, label: Scalar, node: Node, reader: Reader) -> Key | None:
        """Report an unknown key, and give the one that was probably meant."""
        if re.search(SECRET_WORDS, label.text, re.IGNORECASE):
            reader.mistakes.add(label.at, "password", "A spec must not hold a password.", PASSWORD_REMEDY)
            return None
        name = re.split(r"[:=]", label.text)[0]
        word = name.strip().lower()
        near = next((key for key in _OTHER_WORDS.get(word, ()) if key in self.keys), None) or nearest(name, self.keys)
        hint = f"Did you mean `{near}`?" if near else suggest(name, self.keys)
        if ":" in label.text:
            hint = "Put a plain space after the colon."
        elif self.model is Column and word in ("nullable", "null", "not null", "not_null", "required"):
            hint = "Write `not null` after the type."
        elif (owners := self._relatives_with(word)) and near not in (
            f"{word}s",
            word[:-1],
            *_OTHER_WORDS.get(word, ()),
        ):
            near, hint = None, f"It is a key of the {either(owners)}. Move it there, or check its indentation."
        reader.mistakes.add(label.at, "unknown-key", f"`{name}` is not a key of the {self.noun}.", hint)
        return self.keys[near] if near and isinstance(node, Pairs) and not node.get(near) else None

    def _relatives_with(self, key: str) -> list[str]:
        """The parts that have a key, among those that hold this one or that it holds."""
        above = [part for part in parts_in(part_of(Package)) if self in parts_in(part)]
        return [*dict.fromkeys(part.noun for part in (*above, *parts_in(self)) if key in part.keys)]

    def inner(self) -> Sequence[Shape]:
        return [key.shape for key in self.keys.values()]

    def build(self, typed: Typed, unreadable: set[str], reader: Reader) -> Any:
        missing = {name: key for name, key in self.required.items() if key.field not in typed.values}
        for name, key in missing.items():
            if key.field not in unreadable:
                at = typed.places.get(key.field, typed.places[""])
                hint = key.description + f" Give {key.shape.describe()}." * isinstance(key.shape, Choice)
                reader.mistakes.add(at, "missing-key", f"`{name}` is missing.", hint)
        if missing:
            raise Unreadable
        return self.model.from_checked(*typed, unreadable)

    @property
    def title(self) -> str:
        words = re.sub(r"(?<=.)(?=[A-Z])", " ", self.model.__name__).capitalize()
        return words.replace("Sql", "SQL")

    @property
    def noun(self) -> str:
        return self.title.lower().replace("sql", "SQL")

    def schema(self, parts: Schema) -> Schema:
        if self.model.__name__ not in parts:
            parts[self.model.__name__] = self.own_schema(parts)
        return {"$ref": f"#/definitions/{self.model.__name__}"}

    def own_schema(self, parts: Schema) -> Schema:
        properties = {}
        for name, key in self.keys.items():
            shape = key.shape.schema(parts)
            shape = {"allOf": [shape]} if "$ref" in shape else shape
            shape = shape if key.is_required else {"anyOf": [shape, {"type": "null"}]}
            properties[name] = {"description": key.description, **shape}
        # What `defaults` can give need not be typed in a package.
        may_default = self.model in (DatabaseSource, FileSource, TableTarget, FileTarget)
        required = [name for name in self.required if not may_default or name in _MARKS[self.model]]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def describe(self) -> str:
        return f"[{self.noun}](#{self.title.lower().replace(' ', '-')})"


def parts_in(shape: Shape) -> Iterator[Part]:
    """Every mapping that can be typed in a shape, each before those that it holds."""
    if isinstance(shape, Part) and not isinstance(shape, SomeKeys):
        yield shape
    for each in shape.inner():
        yield from parts_in(each)


def _is_empty(node: Node) -> bool:
    if isinstance(node, Scalar):
        return not node.style and not node.text.strip(", ")
    return not (node.pairs if isinstance(node, Pairs) else node.items)


class ActionOrKeys(Part):
    """A mapping, or only the value of its first key."""

    def read(self, node: Node, reader: Reader) -> Any:
        if not isinstance(node, Scalar):
            return super().read(node, reader)
        key = next(iter(self.keys.values()))
        return self.model.from_checked({key.field: key.shape.read(node, reader)}, {"": node.at, key.field: node.at})

    def schema(self, parts: Schema) -> Schema:
        return {"anyOf": [next(iter(self.keys.values())).shape.schema(parts), super().schema(parts)]}


class SomeKeys(Part):
    """Any of the keys of several models, but for those that say which table or file is meant."""

    def __init__(self, *models: type[Model]) -> None:
        self.model, self.models = models[0], models
        keys: dict[str, Key] = {name: key for model in models[::-1] for name, key in part_of(model).keys.items()}
        self.keys = {name: key for name, key in keys.items() if name not in _NOT_SHARED}
        self.required = {}

    def read(self, node: Node, reader: Reader) -> Any:
        return self.read_keys(node, reader)[0]

    def schema(self, parts: Schema) -> Schema:
        return self.own_schema(parts)

    def describe(self) -> str:
        return f"keys of a {either([part_of(model).describe() for model in self.models])}"


@dataclass
class OneOf(Shape):
    """One of several kinds, told apart by their keys."""

    kinds: list[Part]

    def read(self, node: Node, reader: Reader) -> Any:
        marks = {mark: kind for kind in self.kinds for mark in _MARKS[kind.model]}
        typed = [key.text.strip().lower() for key, _ in reader.pairs(node, f"{next(iter(marks))}: ...").pairs]
        known = {key for kind in self.kinds for key in kind.keys}
        found = [key for key in typed if key in marks]
        found = found or [near for key in typed if key not in known and (near := nearest(key, marks))][:1]
        if not found:
            hint = f"Give {either([f'`{mark}`' for mark in marks])}."
            raise reader.unreadable(node.at, "missing-key", "Nothing says what kind this is.", hint)
        if other := next((key for key in found if marks[key] is not marks[found[0]]), None):
            message = f"`{found[0]}` and `{other}` belong to different kinds."
            raise reader.unreadable(node.at, "bad-combination", message, "Keep one, or start a new item with a dash.")
        return marks[found[0]].read(node, reader)

    def schema(self, parts: Schema) -> Schema:
        return {"anyOf": [kind.schema(parts) for kind in self.kinds]}

    def describe(self) -> str:
        return either([kind.describe() for kind in self.kinds])

    def inner(self) -> Sequence[Shape]:
        return self.kinds


_SPECIAL: dict[Any, Shape] = {
    TableName: Text(Form("table", names.table_name, "bad-name"), is_text=False),
    SqlType: COLUMN_TYPE,
    Ordering: ORDERING,
}


@cache
def part_of(model: type[Model]) -> Part:
    return ActionOrKeys(model) if model is Deletes else Part(model)


def shape_of(annotation: Any) -> Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        if isinstance(arguments[1], Shape):
            return arguments[1]
        if isinstance(arguments[1], Form):
            return Text(arguments[1], arguments[0] is str)
        return Converted(annotation, is_flag=False)
    if origin in (Union, UnionType):
        kinds = [kind for kind in arguments if kind is not NoneType]
        if len(kinds) == 1:
            return shape_of(kinds[0])
        if get_origin(kinds[0]) is list:
            return ListOf(OneOf([part_of(get_args(kind)[0]) for kind in kinds]))
        return OneOf([part_of(kind) for kind in kinds])
    if origin is Literal:
        return Choice(arguments)
    if origin is list:
        if arguments[0] is Column:
            return Columns(part_of(Column))
        if arguments[0] == NullWord:
            return NullWords(Text(NULL_WORD))
        is_task = any(isinstance(kind, type) and issubclass(kind, BaseTask) for kind in get_args(arguments[0]))
        return ListOf(shape_of(arguments[0]), independent=is_task or arguments[0] is Rule)
    if origin is dict:
        key = shape_of(arguments[0])
        assert isinstance(key, Text)
        if arguments[1] in (Parameter, Variable):
            return Declarations(key, part_of(arguments[1]))
        if arguments[1] == SqlName:
            return MapOf(key, shape_of(SqlName), example="OurColumn: TheirColumn")
        if arguments[0] == ConnectionName:
            return MapOf(key, shape_of(arguments[1]), example="ConnectionName: ...")
        return MapOf(key, shape_of(arguments[1]))
    if annotation in _SPECIAL:
        return _SPECIAL[annotation]
    if annotation in (bool, int):
        return Converted(annotation, is_flag=annotation is bool)
    return Text(Form("text")) if annotation is str else part_of(annotation)
