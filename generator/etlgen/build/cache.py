"""The results of the last build's jobs, each under a digest of all that went into it.

The files themselves are not kept. A result is reused only while the output still holds them, the .ispac included.
"""

import json
import os
from collections.abc import Callable
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from etlgen.build.content import digest, read_if_present
from etlgen.build.results import BuiltPackage, Result
from etlgen.diagnostics import Diagnostic, Location
from etlgen.installation import fingerprint
from etlgen.spec import Summary
from etlgen.spec.identity import TaskSummary

CACHE_FOLDER = ".etlgen-cache"
CACHE_FILE = f"{CACHE_FOLDER}/results"


def load_results(output: Path, specs: Path) -> dict[str, Result]:
    """Empty unless the file is whole and was written by this code."""
    checksum, _, data = (read_if_present(output / CACHE_FILE) or b"").partition(b"\n")
    if not data or checksum != _checksum(data):
        return {}
    return {
        key: _relocated(_result(*fields), lambda path: str(specs / path)) for key, fields in json.loads(data).items()
    }


def dump_results(results: dict[str, Result], specs: Path) -> bytes:
    """Paths are kept relative to the specs, so that nothing in the output names a machine or a user."""
    portable = {key: _relocated(each, lambda path: os.path.relpath(path, specs)) for key, each in results.items()}
    data = json.dumps({key: _fields(result) for key, result in portable.items()}).encode()
    return _checksum(data) + b"\n" + data


def _checksum(data: bytes) -> bytes:
    return digest(fingerprint(), data).encode()


def _fields(result: Result) -> list[object]:
    package = result.package and vars(result.package)
    return [result.files, [astuple(each) for each in result.diagnostics], result.summary, package, result.beside_spec]


def _result(paths: Any, diagnostics: Any, summary: Any, package: Any, beside_spec: str) -> Result:
    return Result(
        paths,
        [Diagnostic(*fields) for fields in diagnostics],
        summary and _summary(*summary),
        package and BuiltPackage(**package | {"targets": list(map(tuple, package["targets"]))}),
        beside_spec,
    )


def _summary(name: str, at: Any, after: Any, original: str, tasks: Any, parameters: Any) -> Summary:
    places = [(earlier, Location(*place)) for earlier, place in after]
    given = [(parameter, value) for parameter, value in parameters]
    return Summary(name, Location(*at), places, original, [TaskSummary(*task) for task in tasks], given)


def _relocated(result: Result, move: Callable[[str], str]) -> Result:
    summary = result.summary
    if summary:
        after = [(name, at._replace(path=move(at.path))) for name, at in summary.after]
        summary = summary._replace(at=summary.at._replace(path=move(summary.at.path)), after=after)
    diagnostics = [replace(each, path=move(each.path)) for each in result.diagnostics]
    return replace(result, summary=summary, diagnostics=diagnostics)
