"""Jobs that run once among all the nodes that ask."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from . import _native, _post
from ._lease import Lease
from ._locks import lost
from ._types import JobOutcome, LockInfo, Time, refuse_coroutine

# An endless wait would go on past a finished run, until that is forgotten.
_LONGEST_WAIT = 50 * 365 * 86400.0


class Job:
    """Calls a function unless another node has done so."""

    def __init__(
        self, source: _native.Source, name: str, look: Callable[[], LockInfo]
    ) -> None:
        self._source = source
        self._name = name
        self._look = look

    def run(self, wait: Time, work: Callable[[Lease], object]) -> JobOutcome:
        """Calls `work` if the job is still to do. While another runs it, this waits as a
        standby for up to `wait`.

        If `work` raises, the job is still to do and the exception passes on. Raises
        `LockLost` if the lease was not held to the end.
        """
        hold = self._start(wait, 0).result()
        if hold is None:
            return _outcome(self._look())
        try:
            lease = Lease(hold)
            lease.check()
            refuse_coroutine(work(lease))
        except BaseException:
            hold.abandon()
            raise
        return self._ran(hold.release())

    async def async_run(
        self, wait: Time, work: Callable[[Lease], Awaitable[object]]
    ) -> JobOutcome:
        """`run` for a task. Cancelling it leaves the job still to do."""
        hold = await _post.result(partial(self._start, wait))
        if hold is None:
            return _outcome(await asyncio.to_thread(self._look))
        try:
            lease = Lease(hold)
            lease.check()
            await work(lease)
        except BaseException:
            loop = asyncio.get_running_loop()
            await asyncio.shield(loop.run_in_executor(None, hold.abandon))
            raise
        return self._ran(await _post.result(hold.start_release))

    def _start(self, wait: Time, address: int) -> _native.Pending[_native.Hold | None]:
        _post.follow_events()
        seconds = min(_native.seconds(wait, "wait"), _LONGEST_WAIT)
        return self._source.start_acquire(seconds, address)

    def _ran(self, held: bool) -> JobOutcome:
        if not held:
            raise lost(self._name)
        return JobOutcome.ran


def _outcome(job: LockInfo) -> JobOutcome:
    """Why a job was refused. In doubt it is not done."""
    done = job.done_for is not None and not job.holders
    return JobOutcome.done if done else JobOutcome.running
