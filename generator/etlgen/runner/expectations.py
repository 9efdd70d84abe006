"""Checks what a night left against what its case expects."""

import difflib
import ntpath
from collections.abc import Iterator
from pathlib import Path

from etlgen.diagnostics import Diagnostic, Location
from etlgen.executor.run import Result
from etlgen.executor.session import Rowset, ServerError
from etlgen.runner.diffs import pair_up, row_differences
from etlgen.runner.outcome import Outcome, cause_text
from etlgen.runner.reach import Reach
from etlgen.runner.site import Site, matches
from etlgen.runner.tables import Tables, column_named, mistake
from etlgen.spec.cases import COUNTS, Content, Expectation, TypedRow
from etlgen.spec.mistakes import suggest
from etlgen.spec.values import python_codec
from etlgen.textfile import decode

_PADDED = """
SELECT name FROM sys.columns WHERE object_id = OBJECT_ID(?) AND TYPE_NAME(system_type_id) IN ('char', 'nchar');"""


class Check:
    """Made before the night's packages start."""

    def __init__(self, site: Site, tables: Tables, reach: Reach) -> None:
        self._site, self._tables, self._reach = site, tables, reach
        self._outcome = Outcome(site)
        self._sent_before = self._outbound_files()

    def problems(self, expect: Expectation | None, result: Result, night: Location) -> list[Diagnostic]:
        expect = expect or Expectation()
        if wrong_ending := self._ending(expect, result, night):
            return [wrong_ending]
        found = list(self._counts(expect.counts or []))
        if expect.status and (status := self._last_status()) != expect.status:
            found.append(Diagnostic.error(expect.at("status"), "wrong-status", f"The run ended as {status}."))
        for folder, names in expect.folders.items():
            found += self._folder(folder, names, expect.at(f"folders.{folder}"))
        for typed, rows in expect.tables.items():
            found += self._table(typed, rows, expect.at(f"tables.{typed}"))
        for query in expect.queries:
            try:
                with self._site.session(query.connection) as session:
                    found += _differences("The query", query.at("rows"), query.rows, session.query(query.query))
            except ServerError as error:
                raise mistake(query.at("query"), "bad-sql", f"The query failed: {error}") from None
        for key, kind in (("rejects", "Rejected"), ("flagged", "Flagged"), ("corrected", "Corrected")):
            if (rows := getattr(expect, key)) is not None:
                events = self._outcome.row_events(kind)
                found += row_differences(key.title(), expect.at(key), rows, events, partial=["message", "row"])
        if expect.sent is not None:
            found += self._sent(expect, expect.sent)
        notes = self._outcome.notes() if expect.log else []
        for position, words in enumerate(expect.log):
            if not any(words in note for note in notes):
                message = f"The log does not say `{words}`." + "".join(f"\n    + {note}" for note in notes)
                found.append(Diagnostic.error(expect.at(f"log.{position}"), "wrong-log", message))
        return found

    def _ending(self, expect: Expectation, result: Result, night: Location) -> Diagnostic | None:
        if result.succeeded:
            message = f"The run succeeded, but should have failed with `{expect.failure}`."
            return Diagnostic.error(expect.at("failure"), "no-failure", message) if expect.failure else None
        causes = self._outcome.causes(result)
        if expect.failure and any(" ".join(expect.failure.split()) in cause_text(cause) for cause in causes):
            return None
        first = cause_text(causes[0]) if causes else "It gave no cause."
        if expect.failure:
            return Diagnostic.error(expect.at("failure"), "wrong-failure", f"The run failed for another cause. {first}")
        rejects = self._outcome.row_events("Rejected", 5)
        lines = "".join(f"\n    rejected {each['key'] or each['record']}: {each['message']}" for each in rejects)
        return Diagnostic.error(night, "run-failed", f"The run failed. {first}{lines}")

    def _last_status(self) -> str:
        ours = (run["Status"] for run in reversed(self._outcome.runs()) if run["Package"] in self._reach.started)
        return str(next(ours, "a run that the log does not know"))

    def _folder(self, folder: str, expected: list[str], at: Location) -> Iterator[Diagnostic]:
        if not self._site.disk.holds(self._reach.path(folder)):
            raise mistake(at, "bad-path", f"`{folder}` is not a whole path.", "Write it as the spec does.")
        names = sorted(path.name for path in self._site.disk.path(self._reach.path(folder)).glob("*") if path.is_file())
        fitting = [[n for n, name in enumerate(names) if matches(pattern, name)] for pattern in expected]
        if not len(pair_up(fitting)) == len(names) == len(expected):
            yield Diagnostic.error(at, "wrong-file", f"{folder} holds {', '.join(names) or 'no file'}.")

    def _counts(self, expected: list[TypedRow]) -> Iterator[Diagnostic]:
        loads = [
            (package.package, task.task)
            for package in self._reach.packages
            for task in package.tasks
            if task in self._reach.loads
        ]
        logged = self._outcome.accounting() if expected else []
        for at, cells in expected:
            typed = (cells["task"] or "").casefold()
            named = [load for load in loads if typed in ("", load[1].casefold(), "/".join(load).casefold())]
            if len(named) != 1:
                hint = f"Put the counts under a task's name. {suggest(typed, map('/'.join, named or loads))}"
                raise mistake(at, "unknown-task", f"These counts fit {len(named)} of the night's loads.", hint)
            ours = [each for each in logged if (each["package"], each["task"]) == named[0]]
            totals = {count: sum(each[count] or 0 for each in ours) for count in COUNTS}
            wrong = [
                f"{name} is {totals[name]}, not {cells[name]}"
                for name in COUNTS
                if cells.get(name, str(totals[name])) != str(totals[name])
            ]
            if wrong:
                whole = ", ".join(f"{name}: {count}" for name, count in totals.items() if count)
                yield Diagnostic.error(at, "wrong-count", f"{named[0][1]}: {'; '.join(wrong)}.\n    + {{{whole}}}")

    def _table(self, typed: str, rows: list[TypedRow], at: Location) -> list[Diagnostic]:
        table = self._tables.named(typed, at)
        with self._site.session(table.connection) as session:
            rowset = session.query(f"SELECT * FROM {table};")
            padded = {name.casefold() for (name,) in session.query(_PADDED, str(table)).rows}
        trims = [name.casefold() in padded for name in rowset.names]
        rowset.rows = [
            tuple(cell.rstrip(" ") if cell and trim else cell for cell, trim in zip(row, trims, strict=True))
            for row in rowset.rows
        ]
        return _differences(typed, at, rows, rowset)

    def _outbound_files(self) -> dict[Path, tuple[int, str]]:
        """Each with the time of its last change, and its codec."""
        disk, found = self._site.disk, {}
        for path in filter(Path.is_file, disk.root.rglob("*") if self._reach.file_targets else []):
            for target in self._reach.file_targets:
                if matches(self._reach.path(target.file), disk.to_windows(str(path))):
                    found[path] = path.stat().st_mtime_ns, python_codec(target.encoding)
        return found

    def _sent(self, expect: Expectation, expected: dict[str, Content]) -> Iterator[Diagnostic]:
        new = {
            path: mark[1]
            for path, mark in sorted(self._outbound_files().items())
            if self._sent_before.get(path) != mark
        }
        for pattern, content in expected.items():
            at = expect.at(f"sent.{pattern}")
            path = next((path for path in new if matches(ntpath.basename(pattern), path.name)), None)
            if path is None:
                yield Diagnostic.error(at, "missing-file", f"No file named {pattern} was sent.")
                continue
            codec = new.pop(path)
            lines = path.read_text(encoding=codec).removeprefix("\ufeff").splitlines()
            wanted, remedy = content.text, "Save it in the encoding of the file that is sent."
            if content.path:
                wanted = decode(content.path.read_bytes(), str(content.path), codec, remedy)
            changes = list(difflib.unified_diff(wanted.splitlines(), lines, n=1, lineterm=""))[2:]
            if changes:
                shown = "".join(f"\n    {line[0]} {line[1:]}" for line in changes[:40] if not line.startswith("@@"))
                yield Diagnostic.error(at, "wrong-file", f"{path.name} differs.{shown}")
        for path in new:
            yield Diagnostic.error(expect.at("sent"), "extra-file", f"{path.name} was sent, and not expected.")


def _differences(what: str, at: Location, rows: list[TypedRow], rowset: Rowset) -> list[Diagnostic]:
    names = {name.casefold(): name for name in rowset.names}
    expected = [
        TypedRow(row.at, {column_named(name, names, row.at): cell for name, cell in row.cells.items()}) for row in rows
    ]
    return row_differences(what, at, expected, rowset.dicts())
