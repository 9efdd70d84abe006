"""Changes files all together or not at all."""

import errno
import itertools
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from etlgen.build.cache import CACHE_FOLDER
from etlgen.diagnostics import EtlgenError
from etlgen.processes import uninterrupted
from etlgen.wholefile import write_whole


@contextmanager
def staging_area(output: Path) -> Iterator[Path]:
    """An empty folder on the output's volume, which only this build uses. A first build that fails leaves no trace."""
    if output.exists() and not output.is_dir():
        raise EtlgenError(f"{output} is a file. Give a folder for the output.")
    cache = output / CACHE_FOLDER
    made = _make_folders(cache)
    staging = cache / "new"  # Not from tempfile, whose folders pass on to their files that only one user may read them.
    with ExitStack() as stack:
        lock = stack.enter_context((cache / "lock").open("ab"))
        _take(lock, output)
        try:
            (cache / ".gitignore").write_bytes(b"*\n")
            _discard(staging)
            staging.mkdir(exist_ok=True)
            yield staging
        except BaseException:
            if made:
                stack.close()
                shutil.rmtree(cache, ignore_errors=True)
                _remove_if_empty(made)
            raise
        finally:
            _discard(staging)


def commit(staging: Path, writes: Mapping[Path, Path], removals: Sequence[Path], journals: Sequence[Path]) -> None:
    """Remove files, then move each new file to its place. If any step fails, those before it are undone.

    The journals are deleted once all is in place.
    """
    backups = (staging / f"old{number}" for number in itertools.count())
    with uninterrupted(), ExitStack() as undo:
        for place in [*removals, *writes]:
            try:
                if place.is_file():
                    undo.callback(place.replace(next(backups)).replace, place)
                if place in writes:
                    undo.callback(_remove_if_empty, _make_folders(place.parent))
                    undo.callback(writes[place].replace(place).unlink)
            except OSError as error:
                raise EtlgenError(f"{place} cannot be changed: {_cause(error)} The output is as it was.") from None
        undo.pop_all()
        for journal in journals:
            journal.unlink(missing_ok=True)
    _remove_if_empty(sorted({place.parent for place in removals}))


def replace_file(place: Path, data: bytes) -> None:
    """For a file outside the output, which may be on another volume."""
    with uninterrupted():
        try:
            write_whole(place, data)
        except OSError as error:
            raise EtlgenError(f"{place} cannot be written: {_cause(error)}") from None


def _cause(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return "it is open in another program, or read-only. Close it or allow the change, and build again."
    return f"{error.strerror}."


def _make_folders(folder: Path) -> list[Path]:
    """Returns those that were missing, the outermost first."""
    missing = list(itertools.takewhile(lambda each: not each.exists(), [folder, *folder.parents]))
    folder.mkdir(parents=True, exist_ok=True)
    return missing[::-1]


def _discard(staging: Path) -> None:
    """Source control may have made the replaced files read-only, and Windows deletes no such file."""
    for file in staging.glob("old*"):
        with suppress(OSError):
            file.chmod(stat.S_IWRITE | file.stat().st_mode)
    shutil.rmtree(staging, ignore_errors=True)


def _remove_if_empty(folders: Sequence[Path]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()


def _take(lock: BinaryIO, output: Path) -> None:
    """The system lets go of the lock when the process ends, however it does."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):  # Other errors mean a file system that has no locks.
            raise EtlgenError(f"Another build is writing to {output}. Wait until it ends.") from None
