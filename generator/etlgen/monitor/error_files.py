"""The error files of packages: the only trace of a run that could not reach the log."""

import os
import re
import unicodedata
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from etlgen.monitor.patience import NoAnswer, Patience

_ANSWER_SECONDS = 3
_MOST_BYTES = 20_000
# As ReportError.cs names and writes them.
_NAME = re.compile(r"(.*)_([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.txt", re.IGNORECASE)
_FIRST_ERROR = re.compile(r"^Code: .*?\n(.*?)(?:\n\nTime: |\Z)", re.DOTALL | re.MULTILINE)
_WORD_CATEGORIES = ("Ll", "Lu", "Lt", "Lm", "Lo", "Mn", "Nd", "Pc")
"""The word characters of .NET. Python's lack the marks, such as Thai vowels."""


class ErrorFile(NamedTuple):
    path: str
    execution: uuid.UUID
    written_at: datetime
    message: str


class ErrorFolder:
    def __init__(self, path: str) -> None:
        self.path = os.path.expandvars(path)
        self._patience = Patience(_ANSWER_SECONDS, path)

    def written_since(self, times: dict[str, datetime]) -> dict[str, ErrorFile]:
        """Each package's latest file, if it is newer than that package's time. A folder out of reach has none."""
        try:
            return self._patience.call(lambda: self._search(times)) if self.path else {}
        except (OSError, NoAnswer):
            return {}

    def _search(self, times: dict[str, datetime]) -> dict[str, ErrorFile]:
        latest: dict[str, ErrorFile] = {}
        with os.scandir(self.path) as entries:
            for entry in entries:
                if match := _NAME.fullmatch(entry.name):
                    written_at = datetime.fromtimestamp(entry.stat().st_mtime, UTC).replace(tzinfo=None)
                    if match[1] not in latest or written_at > latest[match[1]].written_at:
                        latest[match[1]] = ErrorFile(entry.path, uuid.UUID(match[2]), written_at, "")
        found = {}
        for package, since in times.items():
            file = latest.get(_in_file_name(package))
            if file and file.written_at > since:
                with Path(file.path).open(encoding="utf-8-sig", errors="replace") as stream:
                    text = stream.read(_MOST_BYTES)
                if text.startswith(f"Package: {package}\n") and (first := _FIRST_ERROR.search(text)):
                    found[package] = file._replace(message=first[1].strip())
        return found


def _in_file_name(package: str) -> str:
    def written(character: str) -> str:
        if ord(character) > 0xFFFF:  # Each half of its surrogate pair is replaced.
            return "__"
        return character if character == "-" or unicodedata.category(character) in _WORD_CATEGORIES else "_"

    return "".join(map(written, package))[:60]
