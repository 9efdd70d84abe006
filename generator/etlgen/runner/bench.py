"""Runs cases, each on scratch databases that hold nothing of an earlier one."""

import os
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etlgen.diagnostics import Diagnostic, DiagnosticsError, EtlgenError, Location
from etlgen.executor.disk import ScratchDisk
from etlgen.processes import uninterrupted
from etlgen.runner.cases import Found
from etlgen.runner.crashes import CrashTest, crashes_in
from etlgen.runner.expectations import Check
from etlgen.runner.reach import Reach
from etlgen.runner.server import Server
from etlgen.runner.site import Script, Site, matches
from etlgen.runner.snapshot import Snapshot
from etlgen.runner.tables import Tables, mistake
from etlgen.spec import Specs
from etlgen.spec.cases import Given
from etlgen.spec.package import SqlTask
from etlgen.spec.values import python_codec
from etlgen.tsql import token_texts

_FILE_AGE_SECONDS = 600

_CHANGES_SCHEMA = re.compile(r"\b(create|alter|drop|grant|deny|revoke|sp_rename|next value)\b|\bselect\b[^;]*\binto\b")
_MOST_CRASHES_SHOWN = 5


@dataclass
class Verdict:
    found: Found
    problems: list[Diagnostic]
    seconds: float
    crashes: int = 0
    is_error: bool = False
    """Whether the case could not be run to its end, so that it says nothing of the package."""


def setup_of(found: Found) -> tuple[Script, ...]:
    return tuple((name, f"The setup in {found.path}", text.read()) for name, text in found.file.setup.items())


def arrange(site: Site, tables: Tables, reach: Reach, given: Given) -> None:
    """Make the world as a file, a case or a night gives it."""
    replaced = [(tables.named(name, given.at(f"given.{name}")), name) for name in given.given]
    for table, name in reversed(replaced):  # Parents are listed first, as foreign keys need.
        tables.empty(table, given.at(f"given.{name}"))
    for table, name in replaced:
        tables.put(table, given.given[name], given.at(f"given.{name}"))
    for name, rows in given.add.items():
        at = given.at(f"add.{name}")
        tables.put(tables.named(name, at), rows, at)
    for name, sql in given.sql.items():
        with _blamed_on(given.at(f"sql.{name}"), "bad-sql"):
            site.run_scripts([(name, "This SQL", sql.read())])
    for name, content in given.files.items():
        at = given.at(f"files.{name}")
        with _blamed_on(at, "unknown-file"):
            inbox = site.inbox_of(reach, name)
        if not inbox:
            patterns = " or ".join(source.file for source in reach.file_sources) or "no file"
            hint = f"They read {patterns}. Where a parameter names the folder, give the whole path."
            raise mistake(at, "unknown-file", f"The packages would not read a file named `{name}`.", hint)
        path, source = inbox
        try:
            data = (
                content.path.read_bytes()
                if content.path
                else content.text.encode(python_codec(source.encoding or "utf-8"))
            )
        except UnicodeEncodeError as error:
            raise mistake(at, "bad-value", f"{source.encoding} has no `{error.object[error.start]}`.") from None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        backdate(path)


def backdate(path: Path) -> None:
    """A load would otherwise wait for a file that we have just put down to be left alone."""
    os.utime(path, (time.time() - _FILE_AGE_SECONDS,) * 2)


@contextmanager
def _blamed_on(at: Location, code: str) -> Iterator[None]:
    try:
        yield
    except DiagnosticsError:
        raise
    except EtlgenError as error:
        raise mistake(at, code, str(error)) from None


class Bench:
    """Deploying takes far longer than a case, so cases with one setup share databases, which are put back each time."""

    _snapshot: Snapshot
    _tables: Tables

    def __init__(self, site: Site, server: Server, cases: Sequence[Found]) -> None:
        self._site, self._server, self._cases = site, server, cases
        self._databases: list[str] = []
        self._deployed: object = None
        """What the databases were made for. None while they cannot be used again."""

    def run(self, found: Found, *, crash: bool = False) -> Verdict:
        verdict, start = Verdict(found, [], 0), time.perf_counter()
        try:
            with _blamed_on(found.case.at(), "case-error"):
                if self._make_ready(found):  # Putting databases back is part of a case's time, but deploying is not.
                    start = time.perf_counter()
                self._play(found, verdict, crash)
        except DiagnosticsError as error:
            verdict.problems, verdict.is_error = error.diagnostics, True
        verdict.seconds = time.perf_counter() - start
        return verdict

    def _make_ready(self, found: Found) -> bool:
        """Returns whether it had to deploy."""
        site, wanted = self._site, _key(found)
        is_new = self._deployed != wanted
        if not is_new:
            self._deployed = None
            self._snapshot.restore()
        else:
            self.clear()
            for names in site.places().values():
                self._databases.append(f"etlgen_test_{uuid.uuid4().hex[:12]}")
                self._server.create(self._databases[-1])
                site.db |= dict.fromkeys(names, self._server.database(self._databases[-1]))
            ScratchDisk(site.disk.root).empty()
            alike = (name for other in self._cases if _key(other) == wanted for name in other.packages)
            site.deploy(Reach(site.specs, alike), setup_of(found))
            self._snapshot = Snapshot(site)
            self._tables = Tables(site)
        typed = [sql.read() for part in (found.file, *found.nights) for sql in part.sql.values()]
        typed += [task.sql for task in Reach(site.specs, found.packages).tasks if isinstance(task, SqlTask)]
        # SQL Server lets nobody put back the rows of a temporal table's history.
        is_temporal = any("system_versioning" in sql.lower() for _, _, sql in setup_of(found))
        if not is_temporal and not any(_CHANGES_SCHEMA.search(" ".join(token_texts(sql)).lower()) for sql in typed):
            self._deployed = wanted
        return is_new

    def _play(self, found: Found, verdict: Verdict, crash: bool) -> None:
        site, whole = self._site, Reach(self._site.specs, found.packages)
        arrange(site, self._tables, whole, found.file)
        for night in found.nights:
            arrange(site, self._tables, whole, night)
            if self._deployed is None:  # Its SQL may have made tables.
                self._tables = Tables(site)
            reach = Reach(site.specs, found.runs(night))
            given = {name: text.read() for part in (found.file, night) for name, text in part.parameters.items()}
            with _blamed_on(night.at("parameters"), "bad-parameter"):
                parameters = site.parameters(found.runs(night), given)
            check = Check(site, self._tables, reach)
            for package in found.runs(night):
                if crash and not (night.expect and night.expect.failure):
                    self._crash(package, parameters[package], reach, night.at(), verdict)
                if not (result := site.run(package, parameters[package])).succeeded:
                    break
            verdict.problems += check.problems(night.expect, result, night.at())
            if verdict.problems:
                return

    def _crash(self, package: str, parameters: dict[str, Any], reach: Reach, at: Location, verdict: Verdict) -> None:
        site = self._site
        beside = [site.error_folder + "\\*", *(reach.path(each.checkpoint_file or "?") for each in reach.packages)]
        numbered = [reach.path(load.reject_file) for load in reach.loads if load.reject_file]

        def fits(patterns: list[str]) -> Callable[[Path], bool]:
            return lambda path: any(matches(pattern, site.disk.to_windows(str(path))) for pattern in patterns)

        test = CrashTest(
            site, package, parameters, is_ignored=fits(beside), is_numbered=fits(numbered), never_reached=[]
        )
        try:
            if not test.undisturbed.succeeded:
                return
            test.learn_volatile_columns()
            crashes = list(crashes_in(test.undisturbed))
            faults = list(test.faults(crashes).items())
        finally:
            test.snapshot.discard()
        verdict.crashes += len(crashes) - len(test.never_reached or [])
        for crash, problems in faults[:_MOST_CRASHES_SHOWN]:
            message = f"The restart gives another result after this crash, one of {len(faults)} that do: {crash}"
            lines = "".join(f"\n    {problem[:500]}" for problem in problems)
            verdict.problems.append(Diagnostic.error(at, "not-restartable", message + lines))

    def clear(self) -> None:
        self._deployed = None
        with uninterrupted(), ExitStack() as drops:  # A second Ctrl-C must not leave databases behind.
            while self._databases:
                drops.callback(self._server.drop, self._databases.pop())


def _key(found: Found) -> list[tuple[str, str]]:
    return sorted((name, text) for name, _, text in setup_of(found))


def run_cases(
    folder: Path,
    specs: Specs,
    cases: Sequence[Found],
    server: Server,
    *,
    env: str | None = None,
    crash: bool = False,
    allow_programs: bool = False,
) -> Generator[Verdict, None, None]:
    """Close the iterator if it is not read to its end, so that its databases are dropped."""
    with tempfile.TemporaryDirectory(prefix="etlgen-test-", ignore_cleanup_errors=True) as scratch:
        site = Site(specs, ScratchDisk(Path(scratch) / "disk"))
        reach = Reach(specs, (name for found in cases for name in found.packages))
        site.refuse(reach, allow_programs=allow_programs)
        server.check()
        site.build(reach, folder, Path(scratch) / "output", env)
        bench, order = Bench(site, server, cases), [_key(found) for found in cases]
        try:
            for found in sorted(cases, key=lambda found: order.index(_key(found))):
                yield bench.run(found, crash=crash)
        finally:
            bench.clear()
