"""Which outputs of a data flow are counted, and what each count means."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field

from etlgen.adopt.tasks import LONGEST_BINDING, compact, is_destination, place_of, task_id
from etlgen.lint.dataflow import Component, Port, downstream, origins
from etlgen.lint.package import Executable
from etlgen.lint.xmlfile import is_true
from etlgen.quoting import expression_text
from etlgen.sqltypes import utf16_length

_FILTERS = ("Lookup", "TermExtraction", "TermLookup")
"""Their error outputs take the rows that have no match, which are no errors."""
_LONGEST_COUNTS = len(',"read":,"inserted":,"rejected":},{"at":') + 3 * 20

_Sums = dict[str, list[str]]
"""The terms of `read`, `inserted` and `rejected`, each with its sign."""


@dataclass
class FlowCounts:
    task: Executable
    variables: dict[Port, str] = field(default_factory=dict)
    """The variable that counts each output."""
    thrown_away: list[Port] = field(default_factory=list)
    """The error outputs whose rows nothing keeps."""
    _sums: dict[str, _Sums] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    def count(self, component: Component, meaning: str, output: Port, sign: str = "+") -> None:
        """The name follows from the output, so that it stays the same when the flow gains another."""
        name = "etlgen_Rows_" + hashlib.sha256(f"{task_id(self.task)}{output.id}".encode()).hexdigest()[:8]
        self._sums[component.name][meaning].append(f"{sign} @[User::{self.variables.setdefault(output, name)}]")

    @property
    def expression(self) -> str:
        """Gives the JSON that AddCounts reads. Where that could be too long, it has only the flow's totals."""
        sums = self._sums
        if sum(utf16_length(compact(name)) + _LONGEST_COUNTS for name in sums) > LONGEST_BINDING:
            totals: _Sums = defaultdict(list)
            for own in sums.values():
                for meaning, terms in own.items():
                    totals[meaning] += terms
            sums = {"": totals}
        pieces: list[str] = []
        text = "["
        for name, own in sums.items():
            text += f'{{"at":{compact(name)}'
            for meaning, terms in own.items():
                pieces += expression_text(f'{text},"{meaning}":'), f"(DT_WSTR, 20)({' '.join(terms)[2:]})"
                text = ""
            text = "},"
        return " + ".join([*pieces, expression_text("}]")])


def can_count(task: Executable) -> bool:
    """Some generators number the parts, and SSIS might give one of ours a number that is taken."""
    flow = task.flow
    elements = [*(component.element for component in flow.components), *flow.paths] if flow else []
    return bool(flow and task.get("refId")) and all(each.get("refId") and not each.get("id") for each in elements)


def plan_counts(task: Executable) -> FlowCounts:
    counts = FlowCounts(task)
    if not task.flow or task.flow.has_dangling_path or not can_count(task):
        return counts
    components = sorted(filter(_runs, task.flow.components), key=lambda each: each.name)
    targets = {place_of(each) for each in components if is_destination(each) and not _takes_errors(each)}
    for component in components:
        errors = _used_error_outputs(component)
        if not component.inputs:
            for output in component.outputs:
                if output.peer or output in errors:
                    counts.count(component, "read", output)
        elif is_destination(component):
            # A second try at the same table, row by row after a fast load, inserts.
            is_retry = component.kind.endswith("Destination") and ": " in place_of(component)
            keeps_rejects = _takes_errors(component) and not (is_retry and place_of(component) in targets)
            meaning = "rejected" if keeps_rejects else "inserted"
            for output in filter(None, (port.peer for port in component.inputs)):
                counts.count(component, meaning, output)
            for output in errors:
                counts.count(component, meaning, output, "-")
        for output in errors if component.kind not in _FILTERS else ():
            if not any(other.writes_rows for other in downstream([output])):
                counts.thrown_away.append(output)
                counts.count(component, "rejected", output)
    return counts


def _runs(component: Component) -> bool:
    """SSIS leaves out what leads to no side effect. A Row Count has one, and would bring it back."""
    if component.inputs and not any(port.peer for port in component.inputs):
        return False
    reached = [component, *downstream(component.outputs)]
    return any(is_true(port.element.get("hasSideEffects")) for each in reached for port in each.ports)


def _takes_errors(component: Component) -> bool:
    return all(output.is_error for output in origins(component.inputs))


def _used_error_outputs(component: Component) -> list[Port]:
    errors = [port for port in component.outputs if port.is_error]
    connected = [port for port in errors if port.peer]
    return connected or (errors if any(component.dispositions("RedirectRow")) else [])
