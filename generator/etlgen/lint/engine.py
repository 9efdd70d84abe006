"""Reads the files, and hands each part of them to the rules that asked for its type."""

import gc
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from etlgen.diagnostics import Diagnostic, DiagnosticsError, Location
from etlgen.lint import procedures
from etlgen.lint.archive import MANIFEST, read_ispac
from etlgen.lint.discovery import packages_first
from etlgen.lint.limits import ENDINGS, MEGABYTE, UnreadError, check_data
from etlgen.lint.package import Package
from etlgen.lint.procedures import KnownCall, Signature
from etlgen.lint.project import ConnectionFile, Folder, Manifest, ParameterFile, Project, SharedConnection, read
from etlgen.lint.registry import Check, Finding, Rule, checks_for
from etlgen.lint.scriptdom import parse_batches
from etlgen.lint.selection import Selection
from etlgen.lint.sql import Batch, RefusedBatch, SqlSource
from etlgen.lint.uses import Statement, uses_in
from etlgen.lint.xmlfile import Place, XmlFile
from etlgen.textfile import decode
from etlgen.tsql import split_batches

if TYPE_CHECKING:
    from etlgen.lint.style.styler import Styler

DEFAULT_SQL_VERSION = 2022

_ARCHIVED = (".dtsx", ".conmgr", ".params", MANIFEST.lower())
_GROUP_BYTES = 32 * MEGABYTE  # Files stay in memory until their SQL is parsed, so it is parsed after this many.
_ODBC_CALL = re.compile(r"\s*\{\s*(\?\s*=\s*)?call\b", re.IGNORECASE)


def lint_files(
    files: Mapping[str, bytes],
    *,
    context: Mapping[str, bytes] = MappingProxyType({}),
    sql_version: int | Mapping[str, int] = DEFAULT_SQL_VERSION,
    selection: Selection | None = None,
) -> list[Diagnostic]:
    """Lint files that are given by POSIX path. `context` files resolve references and are not reported on.

    A mapping of SQL Server versions is looked up by a statement's connection name, then by the file's path, the
    name of its folder, and last the empty string.
    """
    return sorted(Run(files, context, sql_version, selection or Selection()).check(files))


@lru_cache(maxsize=256)  # A script is read for the procedures that it defines, and again for its rules.
def _script_text(path: str, data: bytes, encoding: str | None) -> str:
    check_data(path, data)
    try:
        return decode(data, path, encoding, "Name its encoding with --encoding, or save it as UTF-8.")
    except DiagnosticsError as error:
        first = error.diagnostics[0]
        raise UnreadError("unsupported", Location(path, first.line), f"{first.message} {first.hint}") from None


@lru_cache(maxsize=256)
def _signatures(path: str, data: bytes, encoding: str | None) -> list[Signature]:
    batches = split_batches(_script_text(path, data, encoding))
    return [found for batch in batches if (found := procedures.signature(batch.text, path))]


def _selected_checks(selection: Selection, subject: type) -> list[tuple[Rule, Check]]:
    wants = selection.wants
    return [
        pair for pair in checks_for(subject) if wants(pair[0].name, pair[0].severity) or wants(pair[0].name, "warning")
    ]


def _parts(package: Package) -> Iterator[tuple[Any, bool, bool]]:
    """All that rules ask for in a package, each with whether it is disabled, and whether its faults are certain."""
    yield from ((each, False, True) for each in (package, *package.connections))
    for executable in package.executables:
        flow, disabled = executable.flow, executable.disabled
        yield executable, disabled, True
        for each in (flow, *flow.components) if flow else ():
            yield each, disabled, True
        for use in uses_in(executable):
            yield use, disabled, use.certain


class Run:
    """Knows all the files, and checks those that it is asked to."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        context: Mapping[str, bytes],
        sql_version: int | Mapping[str, int],
        selection: Selection,
        encoding: str | None = None,
    ) -> None:
        self.versions = {"": sql_version} if isinstance(sql_version, int) else sql_version
        self.files, self.selection, self.encoding = files, selection, encoding
        self.styler: Styler | None = None  # It is given the scripts' batches that parse.
        self.checks: Callable[[type], list[tuple[Rule, Check]]] = cache(partial(_selected_checks, selection))
        self.diagnostics: set[Diagnostic] = set()
        self.folders: defaultdict[str, Folder] = defaultdict(Folder)
        self.scripts: dict[str, Mapping[str, bytes]] = {}
        self.has_parsed = False
        self.waiting_bytes = 0
        self.waiting: list[SqlSource] = []
        for source, linted in ((context, False), (files, True)):
            for path in source:
                self.add(path, source, linted)

    def check(self, paths: Iterable[str]) -> set[Diagnostic]:
        self.diagnostics = set()
        self.lint_all(self.files, paths)
        self.lint_waiting_sql()
        return self.diagnostics

    def add(self, path: str, source: Mapping[str, bytes], linted: bool) -> None:
        self.folders[posixpath.dirname(path)].add(path, source, linted)
        if path.lower().endswith(".sql"):
            self.scripts[path] = source

    def lint_all(self, files: Mapping[str, bytes], paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self.lint(path, files[path])
            except UnreadError as error:
                self.visit(error)
            if self.waiting_bytes > _GROUP_BYTES:
                self.lint_waiting_sql()

    def visit(self, subject: object, file: XmlFile | None = None, disabled: bool = False, certain: bool = True) -> bool:
        """Run the rules for a subject's type. Returns whether any had something to say."""
        found = False
        for rule, check in self.checks(type(subject)):
            for finding in check(subject):
                found = True
                self.report(rule, finding, file, disabled, certain)
        return found

    def report(self, rule: Rule, finding: Finding, file: XmlFile | None, disabled: bool, certain: bool) -> None:
        at, message, sure = finding
        severity = rule.severity if sure and certain else "warning"
        if disabled and not rule.at_load:  # SSIS does not validate a disabled task.
            if rule.severity == "warning":
                return
            severity, message = "warning", f"{message} (The task is disabled.)"
        if self.selection.wants(rule.name, severity):
            if isinstance(at, Place):
                assert file is not None
                at = file.locate(at)
            self.diagnostics.add(Diagnostic(*at, severity, rule.name, message, rule.hint))

    def version(self, path: str, connection: str = "") -> int:
        keys = (connection or path, path, posixpath.basename(posixpath.dirname(path)), "")
        return next((self.versions[key] for key in keys if key in self.versions), DEFAULT_SQL_VERSION)

    def lint(self, path: str, data: bytes) -> None:
        name, folder = path.lower(), self.folders[posixpath.dirname(path)]
        self.waiting_bytes += len(data)
        if name.endswith(".dtsx"):
            if self.has_parsed:
                gc.collect(0)  # The last package is large and in cycles, and is freed fastest while in the CPU's cache.
            self.has_parsed = True
            self.lint_package(Package(XmlFile(path, data), folder.project_of(path)))
        elif name.endswith(".sql"):
            self.lint_script(SqlSource(path, _script_text(path, data, self.encoding), self.version(path)))
        elif name.endswith((".dtproj", MANIFEST.lower())):
            manifest = read(Manifest, path, data)
            self.visit(manifest, manifest.file)
            self.visit(Project(folder, manifest), manifest.file)
        elif name.endswith(".conmgr"):
            shared = read(ConnectionFile, path, data)
            self.visit(shared.connection, shared.file)
            self.visit(SharedConnection(shared.connection, folder), shared.file)
        elif name.endswith(".ispac"):
            parts = {part: data for part, data in read_ispac(path, data).items() if part.lower().endswith(_ARCHIVED)}
            for part in parts:
                self.add(part, parts, linted=True)
            self.lint_all(parts, sorted(parts, key=packages_first))
            del self.folders[path]
        elif name.endswith(".params"):
            parameters = read(ParameterFile, path, data)
            self.visit(parameters, parameters.file)
        else:
            raise UnreadError("unsupported", Location(path), f"Only {', '.join(ENDINGS)} files are checked.")

    def lint_script(self, source: SqlSource) -> None:
        if self.styler and not self.styler.is_tsql(source.path):
            self.lint_style(source, 0, source.text)
        else:
            self.waiting.append(source)

    def lint_style(self, source: SqlSource, offset: int, text: str) -> None:
        if self.styler:
            self.styler.add(source, offset, text)

    def lint_package(self, package: Package) -> None:
        file = package.file
        package.project.folder.note(file.path, package.header)
        parts = defaultdict(list)
        for part in _parts(package):
            parts[type(part[0])].append(part)
        for kind, alike in parts.items():
            for rule, check in self.checks(kind):  # One rule at a time is a tenth quicker than one part at a time.
                for subject, disabled, certain in alike:
                    for finding in check(subject):
                        self.report(rule, finding, file, disabled, certain)
        for statement, _, _ in parts[Statement]:
            self.queue(statement, file)

    def queue(self, statement: Statement, file: XmlFile) -> None:
        place, connection = statement.place, statement.connection
        if place and connection and connection.is_sql_server and not _ODBC_CALL.match(statement.text):
            text, names = statement.text, statement.parameter_names
            version, disabled = self.version(file.path, connection.name), statement.scope.disabled
            source = SqlSource(file.path, text, version, file.bookmark(place), names, disabled, statement.certain)
            self.waiting.append(source)

    @cached_property
    def signatures(self) -> dict[procedures.Key, list[Signature]]:
        found = defaultdict(list)
        for path, source in self.scripts.items():
            with suppress(UnreadError):
                for signature in _signatures(path, source[path], self.encoding):
                    found[signature.key].append(signature)
        return dict(found)

    def lint_waiting_sql(self) -> None:
        waiting, self.waiting, self.waiting_bytes = self.waiting, [], 0
        batches = deque(batch for source in waiting for batch in source.batches())
        texts = defaultdict(set)
        for batch in batches:
            texts[batch.source.version].add(batch.code.text)
        faults = {version: parse_batches(texts[version], version) for version in texts}
        clean = set()  # Most statements in a project's packages are the same few.
        while batches:
            batch = batches.popleft()  # Its tokens are large, so each batch is let go before the next is lexed.
            source, text = batch.source, batch.code.text
            fault, key = faults[source.version].get(text), (text, source.version, *source.parameters)
            if key not in clean:
                subjects = [RefusedBatch(batch, fault)] if fault else [batch, *self.known_calls(batch)]
                found = [self.visit(subject, None, source.disabled, source.certain) for subject in subjects]
                if not (fault or batch.sqlcmd or any(found)):
                    clean.add(key)
            if not fault and not source.place:
                self.lint_style(source, batch.offset, text)

    def known_calls(self, batch: Batch) -> Iterator[KnownCall]:
        for call in procedures.calls(batch.code) if self.signatures else ():
            if call.name and (signatures := self.signatures.get(procedures.key_of(call.name))):
                yield KnownCall(batch, call, signatures)
