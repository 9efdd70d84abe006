"""Spreads work over the machine's cores. Processes are spawned on every system, as they must be on Windows."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from etlgen.diagnostics import EtlgenError

if TYPE_CHECKING:
    from concurrent.futures import Executor

Progress = Callable[[int, int], None]
"""Is told how much of the work is done, and how much is expected."""

State = TypeVar("State")
Chunk = TypeVar("Chunk")
Outcome = TypeVar("Outcome")

_state: Any = None
"""Set only in a worker."""
_taken: Any = None
"""In a worker, how many of the shared chunks are taken."""


class Processes(ExitStack, Generic[State]):
    """`state` is what the work needs in this process. Each other process calls `make_state` once, for its own."""

    def __init__(self, state: State, make_state: Callable[[], State]) -> None:
        super().__init__()
        self._state, self._make_state = state, make_state
        self._pool: Executor | None = None
        self._taken: Any = None

    def map(self, work: Callable[[State, Chunk], Outcome], chunks: Sequence[Chunk], worth: int) -> Iterator[Outcome]:
        """The outcomes in order. `worth` is the number of processes whose start this work would repay."""
        count = min(free_cores(), len(chunks), worth)
        if self._pool is None and count > 1:
            self._pool = self._start(count)
        if self._pool and len(chunks) > 1:
            return _in_pool(self._pool, partial(_work, work), chunks)
        return map(partial(work if len(chunks) == 1 else partial(_tidily, work), self._state), chunks)

    def hand_over(
        self, work: Callable[[State, Chunk], Outcome], chunks: Sequence[Chunk], count: int
    ) -> Iterator[Outcome]:
        """Like `map`, for when this process has other work: `count` others start, unless some have."""
        self._pool = self._pool or self._start(count)
        return _in_pool(self._pool, partial(_work, work), chunks)

    def share(
        self, work: Callable[[Iterator[Chunk]], Outcome], chunks: Sequence[Chunk], count: int
    ) -> tuple[Iterator[tuple[int, Chunk]], Iterator[Outcome]]:
        """`count` other processes each call `work` once, with the chunks that nobody has taken when it asks for more.

        Gives the numbered chunks that this process takes in the same way, and the outcomes of the others.
        Two that ask in the same instant may get the same chunk. It serves once for each set of processes.
        """
        if not count or not chunks:
            return enumerate(chunks), iter(())
        self._pool = self._pool or self._start(count)
        self.callback(setattr, self._taken, "value", len(chunks))  # After Ctrl-C or an error, they take no more.
        return _untaken(chunks, self._taken), _in_pool(self._pool, partial(_take, work), [chunks] * count)

    def _start(self, count: int) -> "Executor":
        """The imports would slow a small job."""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        context = multiprocessing.get_context("spawn")
        self._taken = context.RawValue("i")  # It has no lock, which a process that is ended could keep for ever.
        pool = ProcessPoolExecutor(count, context, _start_worker, (self._make_state, self._taken))
        self.callback(pool.shutdown, cancel_futures=True)
        return pool


def chunked(items: Sequence[Chunk], weight_of: Callable[[Chunk], int], least: int) -> list[list[Chunk]]:
    """Runs of items, each but the last of at least some weight."""
    chunks: list[list[Chunk]] = []
    weight = least
    for item in items:
        if weight >= least:
            chunks.append([])
            weight = 0
        chunks[-1].append(item)
        weight += weight_of(item)
    return chunks


def _in_pool(pool: "Executor", work: Callable[[Chunk], Outcome], chunks: Sequence[Chunk]) -> Iterator[Outcome]:
    """The work starts at once, so that this process can do something else before it asks for the outcomes."""
    with _broken_pool_reported(), _deaf_children(), _main_hidden():
        return _broken_pool_reported_in(pool.map(work, chunks))


def _broken_pool_reported_in(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    with _broken_pool_reported():
        yield from outcomes


@contextmanager
def _broken_pool_reported() -> Iterator[None]:
    from concurrent.futures import BrokenExecutor

    try:
        yield
    except BrokenExecutor:
        raise EtlgenError("One of etlgen's processes was ended, perhaps for lack of memory. Try again.") from None


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes that start here never hear Ctrl-C, not even while they import. The first process answers it."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C, and a request to end, until the block is left."""
    waiting: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, lambda caught, _: waiting.append(caught)) for number in signals}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in waiting[:1]:
            signal.raise_signal(caught)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A process that starts here would import the main script, and with it a command line that it never uses."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def free_cores() -> int:
    """How many processes this one may keep busy. A worker has only its own core."""
    if _state is not None:
        return 1
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(available, 61)  # The most that Windows can wait for.


def collect_rarely() -> None:
    """By default Python looks for cycles after each 700 new objects, and a package has thousands that are in use."""
    gc.set_threshold(200_000, 10, 10)


def _start_worker(make_state: Callable[[], object], taken: object) -> None:
    global _state, _taken
    _taken = taken
    atexit.register(os._exit, 0)  # The first process waits for this one, which need not free its memory.
    collect_rarely()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _state = make_state()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _take(work: Callable[[Iterator[Chunk]], Outcome], chunks: Sequence[Chunk]) -> Outcome:
    return work(chunk for _, chunk in _untaken(chunks, _taken))


def _untaken(chunks: Sequence[Chunk], taken: Any) -> Iterator[tuple[int, Chunk]]:
    while (number := taken.value) < len(chunks):
        taken.value = number + 1
        yield number, chunks[number]


def _work(work: Callable[[Any, Chunk], Outcome], chunk: Chunk) -> Outcome:
    return _tidily(work, _state, chunk)


def _tidily(work: Callable[[State, Chunk], Outcome], state: State, chunk: Chunk) -> Outcome:
    """A chunk may leave large files in few cycles, which would wait long for the collector."""
    gc.freeze()  # What was there before is not searched.
    try:
        return work(state, chunk)
    finally:
        gc.collect(1)
        gc.unfreeze()
