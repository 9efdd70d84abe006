"""Tells a cache that etlgen has changed since it was written."""

import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files


@functools.cache
def fingerprint() -> bytes:
    """Changes with etlgen's code and templates, also between releases, and with each installed package's version.

    No file is opened, since a virus scanner makes that slow for hundreds of them.
    """
    own = [stamp for package in ("etlgen", "etlgen.templates") for stamp in _stamps(str(files(package)))]
    installed: list[str] = []
    for folder in sys.path:
        with suppress(OSError):
            installed += (name for name in os.listdir(folder) if name.endswith(("-info", ".egg-link")))  # noqa: PTH208
    return hashlib.sha256(ascii([sys.version, sorted(own), sorted(installed)]).encode()).digest()


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            status = entry.stat()
            yield entry.name, status.st_size, status.st_mtime_ns
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)
