"""Sets columns from values whose types are not known until they are worked out. What does not fit is a finding."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from etlgen.formats.reader import reader
from etlgen.plan.load import values
from etlgen.plan.load.convert import Bind, Workings, any_text, fit, is_lost, show_unfit
from etlgen.plan.load.layout import Field
from etlgen.plan.load.parse import parse
from etlgen.plan.load.statement import Test
from etlgen.quoting import sql_text
from etlgen.tsql.queries import changes_by_itself


class NewValue(NamedTuple):
    """What a column is set to, and how that becomes the column's type."""

    field: Field
    expression: str
    convert: Callable[[str, Bind], str]
    is_sure: bool = False
    """Whether the expression is a constant that the column is known to hold."""


def _sure(field: Field, literal: str) -> NewValue:
    return NewValue(field, f"CAST({literal} AS {field.type})", lambda given, _: given, is_sure=True)


def constant(field: Field, text: str) -> NewValue:
    """A value in a spec. Text beyond ASCII may not be in the code page of the target, which only a run can tell."""
    plain, family = reader(field.type)(text), field.type.family
    if plain is not None and family in values.EXACT_NUMBERS:
        return _sure(field, f"{Decimal(plain):.{field.scale}f}")
    if plain is not None and family in ("text", "date") and (text.isascii() or not values.has_code_page(field.type)):
        return _sure(field, sql_text(plain))
    given = f"CAST({sql_text(text)} AS nvarchar(max))"
    return NewValue(field, given, lambda given, bind: parse(given, field.type, None, bind))


def computed(field: Field, expression: str) -> NewValue:
    if expression.upper() == "NULL":
        return _sure(field, "NULL")
    if field.type.family in values.TIMES and changes_by_itself(expression):  # The clock has no digits worth keeping.
        return NewValue(field, expression, lambda given, _: f"CAST({given} AS {field.type})")
    return NewValue(field, expression, lambda given, bind: fit(given, field.type, bind))


class Assignment:
    """The values wait in `table`, each as etl_<position>. A repeat also forgets what did not fit the last time."""

    def __init__(self, number: int, new_values: list[NewValue], *, is_repeat: bool = False) -> None:
        self.table, self.is_repeat = f"#Value{number}", is_repeat
        workings = Workings()
        self.layers = workings.layers
        self.settings: dict[str, str] = {}
        self.tests: list[Test] = []
        for field, _, convert, _ in new_values:
            given = f"v.etl_{field.position}"
            self.settings[field.name] = convert(given, workings.binder(field.position))
            self.tests.append(unfit_test(field, given))


def unfit_test(field: Field, given: str) -> Test:
    """Whether the column of the row `r` has failed to hold the value that it was set from."""
    fails = is_lost(f"r.{field.name}", given, field.type, given_text=any_text(given))
    return Test(field.position, fails, f"{show_unfit(given, field.type)} COLLATE DATABASE_DEFAULT")
