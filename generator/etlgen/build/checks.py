"""Lints what a build made, and reports each finding where the user can act on it."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from etlgen import lint
from etlgen.build.snippets import Snippet
from etlgen.diagnostics import Diagnostic, Location
from etlgen.lint.selection import Selection
from etlgen.spec.project import Project

_LINTED = (".dtsx", ".dtproj", ".conmgr", ".params", ".sql")
_ERRORS = Selection(select=frozenset({"error"}))
_PROCEDURE = re.compile(r"\bproc(?:edure)?\b", re.IGNORECASE)
_VERSION_OPTION = re.compile(r"pass [^.]*--sql-version")
_FAULT_HINT = "If nothing in the spec explains this, it is a fault in etlgen: please report it."


@dataclass
class LintUnit:
    """Files that stand or fall together."""

    at: Location
    """The spec that they were made from."""
    files: dict[str, bytes] = field(default_factory=dict)
    snippets: list[Snippet] = field(default_factory=list)
    edited: dict[str, str] = field(default_factory=dict)
    """For those of the files that a developer wrote, the path of the developer's own copy."""
    context: dict[str, bytes] = field(default_factory=dict)


def lint_units(project: Project, units: Sequence[LintUnit], shared: Mapping[str, bytes]) -> list[list[Diagnostic]]:
    """The findings of each unit. They share one call where they can, because the T-SQL parser takes time to start.

    The linter checks a call against every procedure that it is given, so one that a user defines is kept apart.
    """
    apart = [any(_PROCEDURE.search(snippet.text) for snippet in unit.snippets) for unit in units]
    together = iter(_lint(project, [each for each, alone in zip(units, apart, strict=True) if not alone], shared))
    return [
        _lint(project, [unit], shared)[0] if alone else next(together) for unit, alone in zip(units, apart, strict=True)
    ]


def _lint(project: Project, units: Sequence[LintUnit], shared: Mapping[str, bytes]) -> list[list[Diagnostic]]:
    files: dict[str, bytes] = {}
    context = dict(shared)
    for number, unit in enumerate(units):
        files |= {path: data for path, data in unit.files.items() if path.endswith(_LINTED)}
        files |= {path: snippet.script.encode() for path, snippet in _snippet_files(number, unit).items()}
        context |= unit.context
    versions: dict[str, int] = {
        name: each.version or project.ssis_version for name, each in project.connections.items()
    }
    versions |= {"": versions[project.logging.connection]}
    found = defaultdict(list)
    for finding in lint.lint_files(files, context=context, sql_version=versions, selection=_ERRORS) if files else ():
        found[finding.path].append(finding)
    return [_findings(number, unit, found) for number, unit in enumerate(units)]


def _snippet_files(number: int, unit: LintUnit) -> dict[str, Snippet]:
    """The linter takes a script's version of SQL Server from the name of its folder."""
    return {f"typed/{each.connection}/{number}.{index}.sql": each for index, each in enumerate(unit.snippets)}


def _findings(number: int, unit: LintUnit, found: Mapping[str, list[Diagnostic]]) -> list[Diagnostic]:
    typed = [
        snippet.trace(_for_a_spec(finding))
        for path, snippet in _snippet_files(number, unit).items()
        for finding in found.get(path, ())
    ]
    if any(finding.severity == "error" for finding in typed):
        return typed  # Whatever else was found follows from these.
    return typed + [_traced(finding, unit) for path in unit.files for finding in found.get(path, ())]


def _for_a_spec(finding: Diagnostic) -> Diagnostic:
    """The linter's hints name its own option."""
    return replace(finding, hint=_VERSION_OPTION.sub("set the connection's `version` in project.yaml", finding.hint))


def _traced(finding: Diagnostic, unit: LintUnit) -> Diagnostic:
    """A generated file that could not be checked counts as wrong. It is never written, so the spec stands for it."""
    if finding.path in unit.edited:
        return replace(finding, path=unit.edited[finding.path])
    message = f"In line {finding.line} of the generated {finding.path}: {finding.message}"
    return Diagnostic.error(unit.at, finding.code, message, _FAULT_HINT)
