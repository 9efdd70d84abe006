"""The product's crash test, for projects whose folders are named as the example's are."""

from functools import partial

from etlgen.executor.faults import At
from etlgen.runner import crashes
from etlgen.runner.crashes import Crash, crashes_in

__all__ = ["Crash", "CrashTest", "crashes_after_failure", "crashes_in"]

CrashTest = partial(
    crashes.CrashTest,
    is_ignored=lambda path: bool({"Errors", "Checkpoints"} & set(path.parts)),
    is_numbered=lambda path: "Rejects" in path.parts,
)


def crashes_after_failure(test, step):
    """The crashes in what runs only once a step has failed: the handlers and the way out."""
    failure = At(step)
    result = test.run(fail=failure)
    test.snapshot.restore()
    position = next(position for position, path in enumerate(result.steps) if failure.matches(path, "before"))
    return crashes_in(result, start=position + 1, earlier=failure)
