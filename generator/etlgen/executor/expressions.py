"""Evaluates SSIS expressions. As in SSIS, types are checked before anything runs, in both arms of a condition."""

from __future__ import annotations

import operator
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from etlgen.executor.errors import SsisError, Unsupported
from etlgen.executor.expression_syntax import Tree, parse
from etlgen.executor.values import (
    BOOL,
    DATE,
    I4,
    I8,
    INTEGERS,
    NAMES,
    NUMBERS,
    TIMESTAMPS,
    WSTR,
    CannotConvert,
    Type,
    convert,
)
from etlgen.sqltypes import utf16_length

if TYPE_CHECKING:
    from etlgen.executor.variables import Scope


class Typed(NamedTuple):
    type: Type
    compute: Callable[[Any], Any]  # of a data flow's row, or of None


def evaluate(text: str, scope: Scope, *, sensitive: bool = False) -> Any:
    """The value of an expression. An assignment is carried out."""
    try:
        return Binder(text, scope, sensitive=sensitive).bind(parse(text)).compute(None)
    except CannotConvert as error:
        raise SsisError(0xC0049064, f'The expression "{text}" cannot be evaluated: {error}.') from error


def condition(text: str, scope: Scope) -> bool:
    value = evaluate(text, scope)
    if not isinstance(value, bool):
        raise SsisError(0xC0017001, f'The expression "{text}" must evaluate to True or False.')
    return value


def _family(type_: Type) -> str:
    if type_.name in ("wstr", "str"):
        return "text"
    if type_.name in NUMBERS:
        return "number"
    return "time" if type_.name in (*TIMESTAMPS, "dbDate") else type_.name


def _divide(left: Any, right: Any) -> Any:
    if right == 0:
        raise CannotConvert("division by zero")
    if isinstance(left, int) and isinstance(right, int):
        return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return left / right


def _count(number: int, least: int = 0) -> int:
    if number < least:
        raise CannotConvert(f"{number} is not a valid position or length")
    return number


def _find(text: str, wanted: str, occurrence: int) -> int:
    position = -1
    for _ in range(_count(occurrence, 1)):
        position = text.find(wanted, position + 1)
        if position < 0:
            break
    return position + 1


def _part(name: str) -> str:
    for part, *short in _PARTS:
        if name.lower() in (part, *short):
            return part
    raise Unsupported(f"etlgen does not know the date part {name}")


_PARTS = [
    ("year", "yy", "yyyy"),
    ("month", "mm", "m"),
    ("day", "dd", "d"),
    ("hour", "hh"),
    ("minute", "mi", "n"),
    ("second", "ss", "s"),
]
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
# For each, the families of its arguments, its type, and what it does with values that are not NULL.
_FUNCTIONS: dict[str, tuple[str, Type, Callable[..., Any]]] = {
    "LEN": ("text", I4, utf16_length),
    "UPPER": ("text", WSTR, str.upper),
    "LOWER": ("text", WSTR, str.lower),
    "TRIM": ("text", WSTR, lambda text: text.strip(" ")),
    "LTRIM": ("text", WSTR, lambda text: text.lstrip(" ")),
    "RTRIM": ("text", WSTR, lambda text: text.rstrip(" ")),
    "REVERSE": ("text", WSTR, lambda text: text[::-1]),
    "LEFT": ("text number", WSTR, lambda text, count: text[: _count(count)]),
    "RIGHT": ("text number", WSTR, lambda text, count: text[max(len(text) - _count(count), 0) :]),
    "SUBSTRING": ("text number number", WSTR, lambda text, start, count: text[_count(start, 1) - 1 :][: _count(count)]),
    "REPLACE": ("text text text", WSTR, str.replace),
    "FINDSTRING": ("text text number", I4, _find),
    "GETDATE": ("", DATE, datetime.now),
    "GETUTCDATE": ("", DATE, lambda: datetime.now(UTC).replace(tzinfo=None)),
    "DATEPART": ("text time", I4, lambda part, moment: getattr(moment, _part(part))),
    "DATEADD": ("text number time", DATE, lambda part, count, moment: moment + timedelta(**{_part(part) + "s": count})),
}
_CAST_NAMES = {f"DT_{name.upper()}": name for name in NAMES}
_CAST_SIZES = {
    "wstr": ["length"],
    "str": ["length", "code_page"],
    "text": ["code_page"],
    "bytes": ["length"],
    "numeric": ["precision", "scale"],
    "dbTime2": ["scale"],
    "dbTimeStamp2": ["scale"],
    "dbTimeStampOffset": ["scale"],
}


def _strict(type_: Type, function: Callable[..., Any], *operands: Typed) -> Typed:
    """An operation whose result is NULL when any operand is."""

    def compute(row: Any) -> Any:
        values = [operand.compute(row) for operand in operands]
        return None if None in values else function(*values)

    return Typed(type_, compute)


class Binder:
    """Turns a parsed expression into a typed function, with its variables and columns looked up."""

    def __init__(
        self, text: str, scope: Scope, *, columns: dict[str, tuple[int, Type]] | None = None, sensitive: bool = False
    ) -> None:
        self.text = text
        self.scope = scope
        self.columns = columns or {}  # lineage id: (position, type)
        self.sensitive = sensitive

    def bind(self, tree: Tree) -> Typed:
        bound: Typed = getattr(self, "_" + tree[0])(*tree[1:])
        return bound

    def _mismatch(self, operation: str, *operands: Typed) -> SsisError:
        types = " and ".join(operand.type.name for operand in operands)
        return SsisError(0xC0047080, f'The data types {types} do not suit {operation} in the expression "{self.text}".')

    def _string(self, text: str) -> Typed:
        return Typed(WSTR, lambda _: text)

    def _boolean(self, value: bool) -> Typed:
        return Typed(BOOL, lambda _: value)

    def _number(self, text: str) -> Typed:
        if "." in text:
            return Typed(Type("numeric", precision=38, scale=len(text.partition(".")[2])), lambda _: Decimal(text))
        type_ = I4 if text.isdigit() else I8
        value = convert(text.rstrip("lL"), type_)
        return Typed(type_, lambda _: value)

    def _null(self, spec: Tree) -> Typed:
        return Typed(self._type(*spec), lambda _: None)

    def _variable(self, name: str) -> Typed:
        variable = self.scope.find(name)
        if variable.sensitive and not self.sensitive:
            raise SsisError(
                0xC0017010,
                f'The expression "{self.text}" reads a sensitive parameter for a property that is not sensitive.',
            )
        return Typed(variable.type, lambda _: variable.value)

    def _column(self, lineage: str) -> Typed:
        if lineage not in self.columns:
            raise SsisError(0xC0047094, f'The input column "{lineage}" was not found in the input column collection.')
        position, type_ = self.columns[lineage]
        return Typed(type_, operator.itemgetter(position))

    def _assign(self, name: str, tree: Tree) -> Typed:
        variable, value = self.scope.find(name), self.bind(tree)
        if _family(variable.type) != _family(value.type):
            raise self._mismatch("an assignment", value._replace(type=variable.type), value)
        return Typed(variable.type, lambda row: variable.set(value.compute(row)))

    def _type(self, name: str, *sizes: int) -> Type:
        if name not in _CAST_NAMES or len(sizes) != len(_CAST_SIZES.get(_CAST_NAMES[name], [])):
            raise Unsupported(f"etlgen does not know the type {name}{sizes} in {self.text}")
        return Type(_CAST_NAMES[name], **dict(zip(_CAST_SIZES.get(_CAST_NAMES[name], []), sizes, strict=True)))

    def _cast(self, spec: Tree, tree: Tree) -> Typed:
        target, operand = self._type(*spec), self.bind(tree)
        if operand.type == BOOL and _family(target) == "number":
            return _strict(target, lambda value: convert(-value, target), operand)  # True is -1
        if target.name == "guid" and _family(operand.type) == "text":
            return _strict(target, lambda text: convert(text if text[:1] == "{" else "", target), operand)
        return _strict(target, lambda value: convert(value, target), operand)

    def _unary(self, sign: str, tree: Tree) -> Typed:
        operand = self.bind(tree)
        if _family(operand.type) != ("bool" if sign == "!" else "number"):
            raise self._mismatch(sign, operand)
        return _strict(operand.type, operator.not_ if sign == "!" else operator.neg, operand)

    def _common(self, operation: str, left: Typed, right: Typed) -> Type:
        family = _family(left.type)
        if family != _family(right.type):
            raise self._mismatch(operation, left, right)
        if family == "number":
            return max(left.type, right.type, key=lambda type_: NUMBERS.index(type_.name))
        return WSTR if family == "text" else left.type

    def _binary(self, sign: str, *trees: Tree) -> Typed:
        left, right = map(self.bind, trees)
        type_ = self._common(sign, left, right)
        if sign in _COMPARISONS:
            return _strict(BOOL, _COMPARISONS[sign], left, right)
        if sign in ("&&", "||") and type_ == BOOL:
            decisive = sign == "||"
            both = _strict(BOOL, operator.or_ if decisive else operator.and_, left, right)
            return Typed(BOOL, lambda row: decisive if left.compute(row) is decisive else both.compute(row))
        if sign == "+" and type_ == WSTR:
            return _strict(WSTR, operator.add, left, right)
        if sign in _ARITHMETIC and (type_.name in INTEGERS or (type_.name in NUMBERS and sign != "%")):
            return _strict(type_, lambda a, b: convert(_ARITHMETIC[sign](a, b), type_), left, right)
        raise self._mismatch(sign, left, right)

    def _if(self, *trees: Tree) -> Typed:
        test, yes, no = map(self.bind, trees)
        if test.type != BOOL:
            raise self._mismatch("a condition", test)

        def compute(row: Any) -> Any:
            outcome = test.compute(row)
            return None if outcome is None else (yes if outcome else no).compute(row)

        return Typed(self._common("? :", yes, no), compute)

    def _call(self, name: str, *trees: Tree) -> Typed:
        operands = [self.bind(tree) for tree in trees]
        if name == "ISNULL" and len(operands) == 1:
            return Typed(BOOL, lambda row: operands[0].compute(row) is None)
        if name == "REPLACENULL" and len(operands) == 2:
            return self._if(("call", "ISNULL", trees[0]), trees[1], trees[0])
        if name not in _FUNCTIONS:
            raise Unsupported(f"etlgen does not know the function {name} in {self.text}")
        families, type_, function = _FUNCTIONS[name]
        if families.split() != [_family(operand.type) for operand in operands]:
            raise self._mismatch(name, *operands)
        return _strict(type_, function, *operands)
