"""How a profile stops work that goes on outside Python, such as a cluster's."""

from contextlib import AbstractContextManager
from typing import Protocol


class Job(Protocol):
    """The work of one attempt at a call."""

    @property
    def has_work(self) -> bool:
        """Whether anything has been started. If not, there is no need to `finish`."""
        ...

    def applied(self) -> AbstractContextManager[None]:
        """What starts within this is the job's. It is entered on a worker thread, or in a task.

        A fan-out's generator has one job for all its draws, so this is entered for each in turn.
        The call that closes a generator cut short comes after `cancel`, and must still be made.
        """
        ...

    def finish(self) -> None:
        """Stop what has been left running, and block until it has stopped. More may start later."""
        ...

    def cancel(self) -> None:
        """Stop the work for good, and block until it has stopped.

        Like `finish`, this has a thread to itself. It may come before, during or after `applied`.
        """
        ...


class RunJob(Job, Protocol):
    """The work of all the nodes of one run.

    It gets `finish` before the releases, and at the end of a run that has not failed.
    """

    def suspended(self) -> AbstractContextManager[None]:
        """What starts within this is the caller's. Observers are called in it."""
        ...
