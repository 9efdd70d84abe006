"""The findings of the last run of the same command, each part's under a digest of all that went into it.

It lies in the user's cache folder, where no checkout can bring one along. Whatever is wrong with it costs only time.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from etlgen.diagnostics import Diagnostic
from etlgen.installation import fingerprint
from etlgen.wholefile import write_whole

_KEPT_SECONDS = 30 * 24 * 3600


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Cache:
    def __init__(self, *command: object) -> None:
        folder = os.environ.get("ETLGEN_CACHE") or platformdirs.user_cache_dir("etlgen", appauthor=False)
        self._path = Path(folder, "lint", f"{digest(Path.cwd(), *command)}.findings")
        self._code = fingerprint()

    def load(self) -> dict[str, list[Diagnostic]]:
        """Empty unless the file is whole and was written by this code."""
        with suppress(OSError):
            checksum, _, data = self._path.read_bytes().partition(b"\n")
            if checksum == self._checksum(data):
                return {key: [Diagnostic(*each) for each in found] for key, found in json.loads(data).items()}
        return {}

    def save(self, findings: dict[str, list[Diagnostic]]) -> None:
        data = json.dumps({key: [[*vars(each).values()] for each in found] for key, found in findings.items()}).encode()
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(self._path, self._checksum(data) + b"\n" + data)
            _remove_old(self._path.parent.glob("*.findings"))

    def _checksum(self, data: bytes) -> bytes:
        return hashlib.sha256(self._code + data).hexdigest().encode()


def _remove_old(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
            path.unlink()
