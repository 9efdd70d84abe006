"""The statements of lookups.

Each lookup's reference rows are copied to a temporary table, converted and checked there. So the check and the match
see the same rows, and a value is converted once, however many rows take it. One statement then joins several lookups.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from etlgen.plan.load import values
from etlgen.plan.load.assignment import unfit_test
from etlgen.plan.load.convert import Workings, fit_identifier
from etlgen.plan.load.folding import concatenation
from etlgen.plan.load.layout import Field, Layout
from etlgen.plan.load.parse import parse
from etlgen.plan.load.reference import Reference, plan_references
from etlgen.plan.load.sources.base import LONGEST_TEXT, Source
from etlgen.plan.load.statement import Statement, Test, statement
from etlgen.plan.load.version_ends import FAR, exclusive_end
from etlgen.quoting import sql_text
from etlgen.spec.lookups import Lookup
from etlgen.sqltypes import SqlType

Values = Callable[[Field], str]
"""Gives the expression for a column of the row."""


def _loaded(field: Field) -> str:
    return f"r.{field.name}"


def _staged(field: Field) -> str:
    return f"s.{field.staged_name}"


class LookupPlan:
    def __init__(self, layout: Layout, lookup: Lookup, number: int, reference: Reference) -> None:
        self.layout, self.lookup, self.number, self.reference = layout, lookup, number, reference
        self.table, self.alias = f"#Lookup{number}", f"l{number}"
        self.found = f"etl_Found{number}"
        """A column of #LoadRow, which is NULL if the row has no match."""
        self.keys = {f"etl_key{place}": field for place, field in enumerate(layout.named(lookup.match), start=1)}
        self.time = layout[lookup.as_of.column] if lookup.as_of else None
        self.inputs = [*self.keys.values(), *([self.time] if self.time else [])]
        self.outputs = layout.named(column.name for column in lookup.add)
        self.defaults = {layout[name].position: value for name, value in lookup.default.items()}

    def _say(self, macro: str, **arguments: object) -> Statement:
        return statement(f"lookups.{macro}", self.layout, lookup=self, **arguments)

    def prepare(self) -> Iterator[Statement]:
        yield from self.reference.checks
        yield self._copy()
        yield self._refuse_repeats()
        as_of = self.lookup.as_of
        if as_of and as_of.valid_to and not as_of.end_gap and self.time and self.time.type.family != "integer":
            yield self._say("refuse_gap", far=FAR)
        for position, value in self.defaults.items():
            field, workings = self.layout.fields[position - 1], Workings()
            parsed = parse("v.Text", field.type, None, workings.binder(position))
            yield self._say(
                "set_default", field=field, type=_held_as(field), text=value, value=parsed, layers=workings.layers
            )

    def _copy(self) -> Statement:
        reference, workings = self.reference, Workings()
        keys = [
            _compared_as(theirs, field.type) for theirs, field in zip(reference.keys, self.keys.values(), strict=True)
        ]
        columns = dict(zip(self.keys, keys, strict=True))
        conditions = [f"{key} IS NOT NULL" for key in reference.keys]
        if self.time and (as_of := self.lookup.as_of):
            bounds = [reference.bounds[0], *(exclusive_end(end, as_of.end_gap) for end in reference.bounds[1:])]
            start, *ends = (_compared_as(bound, self.time.type) for bound in bounds)
            columns["etl_from"] = start
            columns["etl_to"] = (
                ends[0] if ends else f"LEAD({start}) OVER (PARTITION BY {', '.join(keys)} ORDER BY {start})"
            )
            conditions += [f"CASE WHEN {end} <= {start} THEN 1 ELSE 0 END = 0" for end in ends]
        for field, given in zip(self.outputs, reference.added, strict=True):
            value = fit_identifier(given, field.type, workings.binder(field.position))
            columns[f"etl_{field.position}"] = values.collated(f"CAST({value} AS {_held_as(field)})", field.type)
            columns[f"etl_given{field.position}"] = given
        columns |= {f"etl_unread{position}": text for position, text in reference.unread.items()}
        return self._say(
            "copy",
            reference=reference,
            columns=columns,
            layers=workings.layers,
            conditions=[*conditions, *reference.conditions],
        )

    def _refuse_repeats(self) -> Statement:
        lookup, place = self.lookup, self.reference.name
        names = ", ".join(lookup.match.values())
        if any(field.sensitive for field in self.keys.values()):
            which = "N'***'"
        else:
            texts = [f"LEFT({values.as_text(f'v.{key}', field.type)}, 100)" for key, field in self.keys.items()]
            which = ", N', ', ".join(texts)
        if lookup.as_of:
            before = f"Lookup {lookup.lookup} cannot choose a version: in {place}, two versions of {names} "
            after = " hold at the same time. Mend their " + " and ".join(lookup.bounds) + ", or leave one out."
        else:
            before = f"Lookup {lookup.lookup} needs {names} to be unique in {place}, but "
            after = (
                " occurs more than once. If those rows are versions, add `as_of`, or a `filter` for the current one. "
                "Otherwise match on more columns, or remove the repeat."
            )
        return self._say("refuse_repeats", message=concatenation([sql_text(before), which, sql_text(after)]))

    def conditions(self, value_of: Values = _loaded) -> list[str]:
        """When a row meets a row of the copy."""
        alias = self.alias
        found = [f"{alias}.{key} = {values.collated(value_of(field), field.type)}" for key, field in self.keys.items()]
        if self.time:
            time, start, end = value_of(self.time), f"{alias}.etl_from", f"{alias}.etl_to"
            if self.time.type.name == "datetime" and self.reference.has_milliseconds:
                time = f"CAST({time} AS datetime2(3))"  # Or its .007 would count as .00666..., before such a bound.
            found += [
                f"({start} <= {time} OR ({start} IS NULL AND {time} IS NOT NULL))",
                f"({end} > {time} OR {end} IS NULL)",
            ]
        return found

    def settings(self) -> dict[str, str]:
        """What it sets the columns of #LoadRow to."""
        found = f"{self.alias}.{self.found}"
        settings = {self.found: found}
        for field in self.outputs:
            value = f"{self.alias}.etl_{field.position}"
            if field.position in self.defaults:
                value = f"CASE WHEN {found} IS NULL THEN @Default{field.position} ELSE {value} END"
            settings[field.name] = value
        return settings

    def find_unfit(self, *, is_repeat: bool) -> list[Statement]:
        tests, suspects = [], []
        for field in self.outputs:
            given = f"{self.alias}.etl_given{field.position}"
            test = unfit_test(field, given)
            suspects.append(f"({self.alias}.etl_{field.position} IS NULL AND {given} IS NOT NULL)")
            if field.position in self.reference.unread:
                unread = f"{self.alias}.etl_unread{field.position}"
                suspects.append(f"{unread} IS NOT NULL")
                test = Test(field.position, f"{suspects[-1]} OR ({test.fails})", f"COALESCE({unread}, {test.value})")
            tests.append(test)
        if any(values.has_code_page(field.type) for field in self.outputs):
            suspects = []  # Only the target's column tells which letters it has.
        return [self._say("find_unfit", tests=tests, suspects=suspects, is_repeat=is_repeat)] if tests else []

    @property
    def reason(self) -> str:
        names = ", ".join(self.lookup.match)
        when = f" as of {self.time.column.name}" if self.time else ""
        return self.lookup.message or f"{names} has no match in {self.reference.name}{when}."

    def find_unmatched(self) -> Statement:
        fields = self.inputs
        shown = " + N', ' + ".join(values.collated(self.layout.shown("r", field), field.type) for field in fields)
        return self._say(
            "find_unmatched",
            position=max(fields, key=lambda field: field.sensitive).position,
            value="NULL" if len(fields) == 1 and fields[0].staged_type else shown,
        )


class Joins(NamedTuple):
    """Lookups that one statement makes. None of them matches on what another adds."""

    lookups: list[LookupPlan]
    value_of: Values = _loaded

    @property
    def settings(self) -> dict[str, str]:
        return {name: value for lookup in self.lookups for name, value in lookup.settings().items()}

    def find_unfit(self, *, is_repeat: bool = False) -> list[Statement]:
        return [each for lookup in self.lookups for each in lookup.find_unfit(is_repeat=is_repeat)]


class Lookups:
    """All of a load's. Those that can match on staged values are joined as the rows are converted, to save a pass."""

    def __init__(self, source: Source) -> None:
        self.source, self.layout = source, source.layout
        pairs = zip(source.task.lookups, plan_references(source.ctx, self.layout), strict=True)
        self.all = [LookupPlan(self.layout, each, number, rows) for number, (each, rows) in enumerate(pairs, start=1)]
        self.fetches = [each.reference.fetch for each in self.all if each.reference.fetch]
        self.at_intake = Joins([each for each in self.all if all(map(self._is_ready, each.inputs))], _staged)

    def _is_ready(self, field: Field) -> bool:
        """Whether its staged value compares as its converted one does, in any row that can be loaded."""
        if not field.staged_type or self.source.is_value(field, _staged(field)):
            return False
        return field.staged_type == field.type or field.staged_type.family == field.type.family == "text"

    def prepare(self) -> list[Statement]:
        statements = [each for lookup in self.all for each in lookup.prepare()]
        if any(each.lookup.query or each.lookup.filter for each in self.all):
            return [statement("rules.in_own_style", self.layout, statements=statements)]
        return statements

    def finish(self) -> list[Statement]:
        counted = [each for each in self.all if each.lookup.otherwise == "default"]
        return [statement("lookups.count_defaults", self.layout, lookups=counted)] if counted else []

    def close(self) -> list[Statement]:
        procedure = self.source.ctx.own("LookupEmpty")
        return [statement("lookups.empty_fetched", self.layout, procedure=procedure)] if self.fetches else []


def look_up(layout: Layout, lookups: list[LookupPlan], *, is_repeat: bool) -> Iterator[Statement]:
    """Set what lookups add in the rows of #LoadRow, in as few passes as their order allows."""
    passes: list[list[LookupPlan]] = []
    depth_of: dict[int, int] = {}
    for lookup in lookups:
        depth = max(depth_of.get(field.position, 0) for field in lookup.inputs)
        depth_of |= {field.position: depth + 1 for field in lookup.outputs}
        if depth == len(passes):
            passes.append([])
        passes[depth].append(lookup)
    for joins in map(Joins, passes):
        yield statement("lookups.update", layout, joins=joins)
        yield from joins.find_unfit(is_repeat=is_repeat)


def _held_as(field: Field) -> SqlType:
    """Text stays Unicode until it is stored in the row, whose column has the target's code page."""
    if field.type.family != "text":
        return field.type
    length = values.limited_length(field.type)
    return SqlType("nvarchar", length) if length and length <= LONGEST_TEXT else values.LONG_TEXT


def _compared_as(theirs: str, ours: SqlType) -> str:
    """A reference value as it is compared with ours. Where that is a number, the texts 7 and 007 are one value."""
    if ours.family == "text":
        return values.collated(theirs, ours)
    if ours.family in ("integer", "date", "datetime", "guid"):
        return f"CASE WHEN 1 = 0 THEN CAST(NULL AS {ours.name}) ELSE {theirs} END"
    return theirs
