"""Why a package is red, and what to do about each state."""

import re

from etlgen.error_text import plain_error

_CONNECTION = re.compile(r'(?:acquire connection|connection manager) "([^"]+)"')
_WHEN_MISSED = (
    "Check that SQL Server Agent is running and that the job is enabled, and read the job's history. "
    "A package that could not reach the log leaves its error there, in the Windows event log and in an error file."
)
REMEDIES = {
    "Failed": "Remove the cause, and start it again.",
    "Abandoned": "Find out in the Windows event log or the SSIS catalog why the process ended, and start it again.",
    "Stopped": "Start it again when the reason for the stop is gone.",
    "Stopping": "Wait until the task at hand has ended. If it hangs, end its process or call ReleaseRun.",
    "NotLogged": (
        "Check that the package is deployed, and that its machine and account can reach the logging database. "
        "Then start it again. Unless it is an adopted one, it has changed nothing."
    ),
    "Blocked": "Deal with what stopped the batch, and start the batch again.",
    "Late": _WHEN_MISSED,
    "NeverStarted": _WHEN_MISSED,
    "NotRunYet": "If it was started, it failed before it could log. Read the job's history or the Windows event log.",
    "RunningLong": "Look for blocking in the source and the target. If it hangs, end its process or call ReleaseRun.",
}
"""For a state that no logged error explains."""


def connection_in(message: str | None) -> str:
    """The name of the connection that an error says could not be opened, if any."""
    return named[1] if (named := _CONNECTION.search(message or "")) else ""


def cause(status: str, message: str | None) -> str:
    """Why a run did not succeed, also when it logged no error."""
    if text := plain_error(message):
        return text
    if status == "Abandoned":
        return "The run never ended: its process was killed, or it lost its connection to the log."
    return "No error was logged. Look in the SSIS catalog or the job's history."
