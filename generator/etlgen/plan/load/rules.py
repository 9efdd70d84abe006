"""Lookups, derived columns and rules, in the order that makes their promises hold.

Discard rules come first, before duplicates are settled. Stop rules see the values as they were read, so that no
correction hides one. Corrections come next, and everything else sees their results, so that every loaded row meets
every rule that rejects or stops.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from etlgen.plan.load import values
from etlgen.plan.load.assignment import Assignment, NewValue, computed, constant
from etlgen.plan.load.comparisons import only_compares
from etlgen.plan.load.convert import Workings
from etlgen.plan.load.folding import case
from etlgen.plan.load.layout import Field, Layout
from etlgen.plan.load.lookups import LookupPlan, Lookups, look_up
from etlgen.plan.load.modes.base import ModeTraits
from etlgen.plan.load.series import SeriesRows
from etlgen.plan.load.statement import Statement, statement
from etlgen.spec.columns import Rule
from etlgen.tsql.queries import without_comments


class RuleTest(NamedTuple):
    """A rule's condition, and the finding for a row that fails it."""

    rule: Rule
    number: int
    expect: str
    position: int
    value: str
    """An expression. A value that was read is added later, from the staging table."""
    message: str
    is_repeat: bool


class Checks:
    def __init__(self, layout: Layout, traits: ModeTraits, lookups: Lookups) -> None:
        self.layout, self.traits = layout, traits
        self.discards = [rule for rule in layout.task.rules if rule.otherwise == "discard"]
        self.rules = [rule for rule in layout.task.rules if rule.otherwise != "discard"]
        self.table_numbers = itertools.count(1)
        self.lookups, self.looked_up = lookups.all, lookups.at_intake.lookups
        self.numbers = {rule.rule: number for number, rule in enumerate(self.rules, start=len(self.lookups) + 1)}
        tested = [field for rule in self.discards for field in layout.used_in(rule.expect)]
        needed = [*layout.identity, *layout.group, *tested]
        self.computes_first = not all(field.staged_type for field in needed)
        """Whether a looked-up or derived column decides which rows go on. If not, only those that do are worked out."""
        self.tested: set[str] = set()

    def before_settling(self) -> list[Statement]:
        return self._in_own_style(self._compute(None) if self.computes_first else [])

    def discard(self) -> list[Statement]:
        return self._in_own_style(
            statement(
                "rules.discard", self.layout, rule=rule, expect=without_comments(rule.expect), inputs=self._inputs(rule)
            )
            for rule in self.discards
        )

    def _inputs(self, rule: Rule) -> list[int]:
        """The positions of the columns that a rule names, and of those from which they are looked up or derived."""
        positions = {field.position for field in self.layout.used_in(rule.expect)}
        for maker, outputs in reversed(list(self._dependants(None))):
            if any(field.position in positions for field in outputs):
                inputs = self.layout.used_in(maker) if isinstance(maker, str) else maker.inputs
                positions.update(field.position for field in inputs)
        return sorted(positions)

    def after_settling(self) -> list[Statement]:
        return self._in_own_style([*([] if self.computes_first else self._compute(None)), *self._judge()])

    def _in_own_style(self, statements: Iterable[Statement]) -> list[Statement]:
        listed, task = list(statements), self.layout.task
        if listed and (task.rules or any(column.derive for column in task.columns)):
            return [statement("rules.in_own_style", self.layout, statements=listed)]
        return listed

    def _judge(self) -> Iterator[Statement]:
        layout, rules = self.layout, self.rules
        corrections = [(rule, layout[rule.column]) for rule in rules if rule.otherwise == "correct" and rule.column]
        changed = {field.position for _, field in corrections}
        changed |= {field.position for _, fields in self._dependants(set(changed)) for field in fields}
        stops = [rule for rule in rules if rule.otherwise == "stop"]
        yield from self._apply_all([r for r in stops if any(f.position in changed for f in layout.used_in(r.expect))])
        for rule, field in corrections:
            yield from self._apply(rule)
            yield from self._compute({field.position})

        yield from (each.find_unmatched() for each in self.lookups if each.lookup.otherwise != "default")
        judgements = [rule for rule in rules if rule.otherwise != "correct"]
        yield from self._apply_all([rule for rule in judgements if not rule.series])
        for are_read in (True, False):
            if required := [f for f in layout.fields if not f.column.nullable and bool(f.staged_type) == are_read]:
                yield statement("rules.find_missing", layout, fields=required, are_read=are_read)
        for rule in sorted((rule for rule in judgements if rule.series), key=lambda rule: rule.otherwise != "reject"):
            yield from self._apply(rule)

    def _dependants(self, changed: set[int] | None) -> Iterator[tuple[LookupPlan | str, list[Field]]]:
        """Each lookup and `derive` that uses a changed column, or all of them, with the columns that it sets."""
        makers: list[tuple[LookupPlan | str, list[Field], list[Field]]] = [
            (lookup, lookup.inputs, lookup.outputs) for lookup in self.lookups
        ]
        for field in self.layout.fields:
            if derive := field.column.derive:
                makers.append((derive, self.layout.used_in(derive), [field]))
        for maker, inputs, outputs in makers:
            if changed is None or any(field.position in changed for field in inputs):
                yield maker, outputs
                if changed is not None:
                    changed.update(field.position for field in outputs)

    def _compute(self, changed: set[int] | None) -> Iterator[Statement]:
        makers, is_repeat = list(self._dependants(changed)), changed is not None
        lookups = [
            each for each, _ in makers if isinstance(each, LookupPlan) and (is_repeat or each not in self.looked_up)
        ]
        yield from look_up(self.layout, lookups, is_repeat=is_repeat)
        for maker, fields in makers:
            if isinstance(maker, str):
                (field,), number = fields, next(self.table_numbers)
                value = computed(field, without_comments(maker))
                assignment = Assignment(number, [value], is_repeat=is_repeat)
                yield statement(
                    "rules.derive", self.layout, field=field, expression=value.expression, assignment=assignment
                )

    def _apply_all(self, rules: list[Rule]) -> Iterator[Statement]:
        """For rules that change no row. Those that only compare share one scan."""
        together = [rule for rule in rules if not rule.series and only_compares(rule.expect, self.layout)]
        if len(together) > 1:
            yield statement("rules.test_together", self.layout, checks=[self._test(rule) for rule in together])
            rules = [rule for rule in rules if rule not in together]
        for rule in rules:
            yield from self._apply(rule)

    def _test(self, rule: Rule) -> RuleTest:
        layout, expect = self.layout, without_comments(rule.expect)
        as_typed = " ".join(expect.split()).replace("@p_", "@")
        message = rule.message or f"The row does not meet the condition {as_typed}."
        used = layout.used_in(expect)
        field = layout[rule.column] if rule.column else used[0] if len(used) == 1 else None
        value = values.collated(layout.shown("r", field), field.type) if field and not field.staged_type else "NULL"
        is_repeat = rule.rule in self.tested
        self.tested.add(rule.rule)
        position = field.position if field else 0
        return RuleTest(rule, self.numbers[rule.rule], expect, position, value, message, is_repeat)

    def _apply(self, rule: Rule) -> Iterator[Statement]:
        layout, check = self.layout, self._test(rule)
        correction = _correction(rule, layout[rule.column]) if rule.column and rule.otherwise == "correct" else None
        series = rule.series and SeriesRows(layout, rule, rule.series, next(self.table_numbers))
        if series:
            check = check._replace(expect=series.rewrite(check.expect))
            correction = correction and correction._replace(expression=series.rewrite(correction.expression))
            yield from self._follow(series, rule, check.expect, correction)
        yield statement("rules.test", layout, check=check, series=series)
        if not correction:
            return
        common = {"number": check.number, "field": correction.field}
        if correction.is_sure:
            yield statement("rules.correct_to_constant", layout, **common, constant=correction.expression)
        else:
            assignment = Assignment(next(self.table_numbers), [correction])
            expression = correction.expression
            yield statement(
                "rules.correct",
                layout,
                **common,
                rule=rule,
                expression=expression,
                assignment=assignment,
                series=series,
            )

    def _follow(self, series: SeriesRows, rule: Rule, expect: str, correction: NewValue | None) -> Iterator[Statement]:
        """Have each row meet the previous one as that will be loaded."""
        layout, traits = self.layout, self.traits
        stored = {"has_stored_rows": traits.keeps_rows, "has_stored_versions": traits.updates_rows}
        yield statement("series.order", layout, series=series, rule=rule, **stored)
        if correction:
            workings = Workings()
            bind = workings.binder(0)
            # SQL Server may work an expression out before it filters, and fail on a row that was never meant.
            new_value = correction.convert(bind(case([f"NOT ({expect})"], correction.expression)), bind)
            yield statement(
                "series.carry_corrections",
                layout,
                series=series,
                expect=expect,
                new_value=new_value,
                layers=workings.layers,
            )
        elif rule.otherwise == "reject":
            yield statement("series.skip_rejected", layout, series=series, expect=expect)


def _correction(rule: Rule, field: Field) -> NewValue:
    return computed(field, without_comments(rule.expression)) if rule.expression else constant(field, rule.value or "")
