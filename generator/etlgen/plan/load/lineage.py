"""Which of the columns that are read go into a column."""

from collections.abc import Iterable

from etlgen.plan.load.layout import Field, Layout


def read_for(layout: Layout, fields: Iterable[Field]) -> list[Field]:
    """The read fields among these, and those from which they are derived, looked up or corrected."""
    found: set[int] = set()
    waiting = list(fields)
    while waiting:
        field = waiting.pop()
        if field.position not in found:
            found.add(field.position)
            waiting += _inputs(layout, field)
    return [field for field in layout.read if field.position in found]


def _inputs(layout: Layout, field: Field) -> list[Field]:
    name = field.column.name
    inputs = layout.used_in(field.column.derive or "")
    for lookup in layout.task.lookups:
        if any(column.name == name for column in lookup.add):
            inputs += layout.named([*lookup.match, *([lookup.as_of.column] if lookup.as_of else [])])
    for rule in layout.task.rules:
        if rule.otherwise == "correct" and rule.column == name:
            inputs += [*layout.used_in(rule.expect), *layout.used_in(rule.expression or "")]
    return inputs
