"""The three ways in which a step stops: SSIS would raise an error, the process dies, or etlgen cannot tell."""

from __future__ import annotations

from collections.abc import Iterable

from etlgen.catalog import signed
from etlgen.diagnostics import EtlgenError


class Unsupported(EtlgenError):
    """The package uses something that etlgen does not know, or whose outcome on SSIS is uncertain."""


class NeverReached(AssertionError):
    """A fault was planted at a step that this run did not take."""


class Killed(BaseException):
    """The process is gone: no handler and no further step runs."""


class SsisError(Exception):
    """What SSIS would report, as one OnError event for each (code, description)."""

    def __init__(self, code: int, description: str, *, earlier: Iterable[tuple[int, str]] = ()) -> None:
        super().__init__(description)
        self.events: list[tuple[int, str]] = [*earlier, (signed(code), description)]

    def then(self, code: int, description: str) -> SsisError:
        """This error with a follow-on error after it."""
        return SsisError(code, description, earlier=self.events)
