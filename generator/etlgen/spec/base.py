"""What all spec models share."""

import ast
import copy
import inspect
from collections.abc import Collection, Hashable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr

from etlgen.diagnostics import Location
from etlgen.quoting import sql_name


class Model(BaseModel):
    """A part of a spec, which remembers where it was typed."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    _places: dict[str, Location] = PrivateAttr(default_factory=dict)
    _unreadable: Collection[str] = ()

    def _private(self, name: str) -> Any:
        """Quicker than reading the attribute, which pydantic finds only in `__getattr__`."""
        return (self.__pydantic_private__ or {})[name]

    def at(self, field: str = "") -> Location:
        """Where the value of a field starts; without a field, or when it was not typed, where this part does.

        For text that is its first character, so line n of a `|` block lies n - 1 lines below, at the same column.
        `key.1` is the second item of `key`, and `match.Code` is that entry of `match`.
        """
        places: dict[str, Location] = self._private("_places")
        return places.get(field) or places.get("") or Location("")

    @classmethod
    def from_checked(
        cls, values: dict[str, Any], places: dict[str, Location], unreadable: Collection[str] = ()
    ) -> Self:
        """Make a model of checked values, by field. Copying the defaults is far quicker than working them out."""
        blank, mutable = _blank(cls)
        fields = vars(blank) | values
        for name in mutable:
            if name not in values:
                fields[name] = copy.deepcopy(fields[name]) if fields[name] else type(fields[name])()
        private = {**(blank.__pydantic_private__ or {}), "_places": places, "_unreadable": unreadable}
        model = cls.__new__(cls)
        model.__setstate__(
            {
                "__dict__": fields,
                "__pydantic_fields_set__": set(values),
                "__pydantic_extra__": None,
                "__pydantic_private__": private,
            }
        )
        return model

    def changed(self, by: "Model") -> Self:
        """A copy that has the values which were typed in another model, and their places."""
        fields = self.model_fields_set | by.model_fields_set
        values = {name: getattr(by if name in by.model_fields_set else self, name) for name in fields}
        return self.from_checked(values, self._places | by._places)

    def was_typed(self, field: str) -> bool:
        """Whether this part has the key itself, and does not take it from a default."""
        return field in self._places

    def refused(self, field: str) -> bool:
        """Whether what was typed for a field has been reported as a mistake, and left out."""
        return field in self._private("_unreadable")

    def lacks(self, field: str) -> bool:
        """Whether a field has no value, other than because what was typed for it has been refused."""
        return not getattr(self, field) and not self.refused(field)


@cache
def _blank(model: type[Model]) -> tuple[Model, list[str]]:
    """A model of defaults, with None where there is none, and the fields whose defaults must not be shared."""
    required: dict[str, Any] = {name: None for name, field in model.model_fields.items() if field.is_required()}
    blank = model.model_construct(set(), **required)
    return blank, [name for name, value in vars(blank).items() if not isinstance(value, Hashable)]


@cache
def field_docs(model: type[Model]) -> dict[str, str]:
    """The docstring under each field. pydantic can read these too, but would do so on every start."""
    docs = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(Model)]):
        definition = ast.parse(inspect.getsource(owner)).body[0]
        for field, below in pairwise(ast.iter_child_nodes(definition)):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                docs[ast.unparse(field.target)] = " ".join(ast.literal_eval(below.value).split())
    return docs


class TableName(NamedTuple):
    """The unquoted parts of a table's name. Its text is the bracketed T-SQL name."""

    schema: str
    name: str

    def __str__(self) -> str:
        return sql_name(self.schema, self.name)
