"""The SQL scripts of a project: their paths, and the order in which each database runs them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from etlgen.build.checks import LintUnit, lint_units
from etlgen.build.members import batch_order, merge_components
from etlgen.build.snippets import snippets
from etlgen.diagnostics import Diagnostic, DiagnosticsError
from etlgen.plan.batch import plan_batch
from etlgen.plan.framework import framework_sql
from etlgen.plan.logging_db import error_catalog_sql, logging_sql
from etlgen.plan.model import PackagePlan
from etlgen.plan.package import plan_package
from etlgen.plan.roster import log_roster_sql, retiring_connections, roster_sql
from etlgen.processes import Processes, chunked, free_cores
from etlgen.render.header import ALL_SPECS, with_headers
from etlgen.render.jinja import join_sql, render_part, render_sql
from etlgen.spec import Specs, Summary, find_files, read_package, read_project, resolve
from etlgen.spec.package import Package
from etlgen.spec.project import Project

LOGGING_SCRIPT = "sql/logging.sql"

_CHUNK_PACKAGES = 8
_WORKER_PACKAGES = 70
"""The work for which one more process pays."""

Scripts = dict[str, list[tuple[str, str]]]
"""For each connection that needs any, its scripts' paths and texts in the order to run."""


class _PackageSql(NamedTuple):
    package: str
    scripts: dict[str, str]
    targets: list[tuple[str, str]]
    framework: dict[str, set[str]]


class _SpecSql(NamedTuple):
    summary: Summary
    mistakes: list[Diagnostic]
    made: tuple[LintUnit, _PackageSql] | None


def database_scripts(specs: Specs, only: str | None = None) -> Scripts:
    """The scripts of specs that have been read, for all connections or `only` for one."""
    after = {package.package: package.after for package in specs.packages}
    return _in_order(specs.project, after, _render(specs.project, specs.packages, only), only)


def read_scripts(folder: Path, env: str | None, only: str | None = None) -> Scripts:
    """The same for a folder of specs, which are read and rendered on all cores."""
    files = find_files(folder)
    chunks = chunked(files.packages, lambda _: 1, _CHUNK_PACKAGES)
    work = partial(_read_and_render, files.project, env, only)
    with Processes(None, type(None)) as processes:
        own, others = processes.share(work, chunks, min(free_cores() - 1, len(files.packages) // _WORKER_PACKAGES))
        by_path = work(chunk for _, chunk in own)
        for outcome in others:
            by_path |= outcome
    read = [by_path[path] for path in files.packages]
    mistakes = [mistake for each in read for mistake in each.mistakes]
    project, after = resolve(read_project(files.project, env), [each.summary for each in read], mistakes)
    return _in_order(project, after, [each.made for each in read if each.made], only)


def _read_and_render(
    project_file: Path, env: str | None, only: str | None, chunks: Iterable[list[Path]]
) -> dict[Path, _SpecSql]:
    settings, outcome = read_project(project_file, env), {}
    for paths in chunks:
        files = [read_package(path, settings) for path in paths]
        packages = [file.package for file in files if file.package]
        made = iter(_render(settings.project, packages, only) if settings.project else ())
        for path, (package, summary, mistakes) in zip(paths, files, strict=True):
            outcome[path] = _SpecSql(summary, mistakes, next(made) if package else None)
    return outcome


def _render(project: Project, packages: list[Package], only: str | None) -> list[tuple[LintUnit, _PackageSql]]:
    """For each package, the SQL that was typed and the SQL that is generated."""
    plans = [plan_alone(project, package) for package in packages]  # One stage at a time is a tenth quicker.
    typed = [LintUnit(package.at(), snippets=snippets(project, package)) for package in packages]
    return [(unit, _sql_of(plan, only)) for unit, plan in zip(typed, plans, strict=True)]


def _in_order(
    project: Project, after: dict[str, list[str]], packages: list[tuple[LintUnit, _PackageSql]], only: str | None
) -> Scripts:
    findings = lint_units(project, [typed for typed, _ in packages], {})
    if errors := [each for found in findings for each in found if each.severity == "error"]:
        raise DiagnosticsError(errors)

    made = [sql for _, sql in packages]
    made += [_sql_of(plan_batch(project, name, batch_order(project, name, after)), only) for name in project.batches]
    made.sort(key=lambda each: each.package.casefold())

    texts = framework_scripts(project, merge_components(each.framework for each in made), only)
    for each in made:
        texts |= each.scripts
    texts |= target_scripts(part for each in made for part in each.targets)
    scripts = defaultdict(list)
    for path, text in texts.items():
        scripts[project.logging.connection if path == LOGGING_SCRIPT else path.split("/")[1]].append((path, text))
    return dict(scripts)


def _sql_of(plan: PackagePlan, only: str | None) -> _PackageSql:
    if only:
        plan.sql = [part for part in plan.sql if part.connection == only]
        plan.targets = [part for part in plan.targets if part.connection == only]
    return _PackageSql(plan.name, package_scripts(plan), target_parts(plan), plan.framework)


def plan_alone(project: Project, package: Package) -> PackagePlan:
    """A package is the same whatever it runs after, so it can be built before the others have been read."""
    return plan_package(project, package.model_copy(update={"after": []}))


def framework_scripts(project: Project, components: dict[str, list[str]], only: str | None = None) -> dict[str, str]:
    """The scripts that precede the packages', in order. The project is one that has been resolved."""
    log, schema = project.logging.connection, project.logging.schema_
    parts = {}
    if only in (None, log):
        parts[LOGGING_SCRIPT] = logging_sql(project, log_roster_sql(project))
        parts[f"sql/{log}/error-catalog.sql"] = error_catalog_sql(project)
    for name, used in ({name: ["tasks"] for name in retiring_connections(project)} | components).items():
        if only in (None, name):
            parts[f"sql/{name}/framework.sql"] = framework_sql(schema, used, roster_sql(project, name))
    return with_headers({path: render_sql(each) for path, each in parts.items()}, ALL_SPECS)


def package_scripts(plan: PackagePlan) -> dict[str, str]:
    texts = _by_connection((part.connection, render_part(part)) for part in plan.sql)
    scripts = {f"sql/{connection}/package.{plan.name}.sql": join_sql(parts) for connection, parts in texts.items()}
    return with_headers(scripts, plan.spec_file)


def target_parts(plan: PackagePlan) -> list[tuple[str, str]]:
    """The connection and text of each part that a package adds to a targets.sql."""
    return [(part.connection, render_part(part)) for part in plan.targets]


def target_scripts(parts: Iterable[tuple[str, str]]) -> dict[str, str]:
    texts = _by_connection(dict.fromkeys(parts))
    return with_headers({f"sql/{name}/targets.sql": join_sql(each) for name, each in texts.items()}, ALL_SPECS)


def _by_connection(parts: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for connection, text in parts:
        texts[connection].append(text)
    return texts
