"""Locks as context managers."""

from __future__ import annotations

import asyncio
import math
import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial
from types import FrameType
from typing import TypeAlias

from . import _native, _post
from ._errors import InvalidArgument, LockBusy, LockLost
from ._lease import Lease
from ._types import Time, count


def _caller() -> object:
    """The running task, or else this thread."""
    loop = (
        asyncio._get_running_loop()
    )  # Its public twin is slow where there is no loop.
    return (loop and asyncio.current_task(loop)) or threading.current_thread()


def lost(name: object) -> LockLost:
    return LockLost(
        f"lock {name!r} was lost before its work had ended, "
        "which may have overlapped another holder's"
    )


class Lock:
    """Held by `with` or `async with`. Threads and tasks may share one.

    Entering raises `LockBusy` once `timeout` has passed. Leaving raises `LockLost` if
    the lock was lost, unless another exception is already passing.
    """

    def __init__(
        self,
        source: _native.Source,
        name: object,
        timeout: Time | None,
        options: Mapping[str, object],
    ) -> None:
        self._source = source
        self._name = name
        self._wait = (
            math.inf if timeout is None else _native.seconds(timeout, "timeout")
        )
        self._options = options
        self._entries: list[tuple[FrameType, object, Lease]] = []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}>"

    def __enter__(self) -> Lease:
        _post.follow_events()
        lease = self._reentry()
        if lease is None:
            fair = bool(self._options.get("fair"))
            lease = self._granted(self._source.acquire(self._wait, fair))
        self._entries.append((sys._getframe(1), _caller(), lease))
        return lease

    async def __aenter__(self) -> Lease:
        _post.follow_events()
        lease = self._reentry()
        if lease is None:
            start = partial(self._source.start_acquire, self._wait)
            lease = self._granted(await _post.result(start))
        self._entries.append((sys._getframe(1), _caller(), lease))
        return lease

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        left = self._leave(sys._getframe(1))
        held = left if isinstance(left, bool) else left.release()
        if not (held or raised):
            raise lost(self._name)

    async def __aexit__(self, raised: type[BaseException] | None, *_: object) -> None:
        left = self._leave(sys._getframe(1))
        held = (
            left if isinstance(left, bool) else await _post.result(left.start_release)
        )
        if not (held or raised):
            raise lost(self._name)

    def _reentry(self) -> Lease | None:
        return None

    def _granted(self, hold: _native.Hold | None) -> Lease:
        if hold is None:
            raise LockBusy(f"lock {self._name!r} stayed busy for {self._wait:g} s")
        return Lease(hold)

    def _is_last_exit(self, lease: Lease) -> bool:
        return True

    def _leave(self, block: FrameType) -> _native.Hold | bool:
        """The hold to release and wait for; if there is none, whether it was held."""
        caller, entries = _caller(), self._entries[::-1]
        # A block ends in the frame that began it, even on another thread or task.
        # An `ExitStack` has no such frame.
        own = (
            [entry for entry in entries if entry[0] is block]
            or [entry for entry in entries if entry[1] is caller]
            or entries
        )
        if not own or (own is entries and len(own) > 1):
            raise RuntimeError(
                f"lock {self._name!r} was not entered by this thread or task"
            )
        self._entries.remove(own[0])
        lease = own[0][2]
        if not self._is_last_exit(lease):
            return lease.held
        if self._options.get("wait_for_release", True):
            return lease._hold
        held = lease.held
        lease._hold.start_release(0)
        return held


class _RecursiveLease(Lease):
    def __init__(
        self, hold: _native.Hold, holder: object, options: Mapping[str, object]
    ) -> None:
        super().__init__(hold)
        self.holder = holder
        self.options = options
        self.depth = 1


# One client's holds of recursive mutexes, by name and caller.
Reentries: TypeAlias = dict[object, _RecursiveLease]


class RecursiveMutex(Lock):
    """The task or thread that holds it may enter it again, through any object.

    It is a plain mutex on Redis, because the C++ one belongs to a thread, not a task.
    """

    def __init__(
        self,
        source: _native.Source,
        name: object,
        timeout: Time | None,
        options: Mapping[str, object],
        reentries: Reentries,
    ) -> None:
        super().__init__(source, name, timeout, options)
        self._reentries = reentries

    def _reentry(self) -> Lease | None:
        hold = self._reentries.get((self._name, _caller()))
        if hold is None:
            return None
        if self._options and self._options != hold.options:
            raise InvalidArgument(
                f"lock {self._name!r}: re-enter it with the same options, or with none"
            )
        hold.check()
        hold.depth += 1
        return hold

    def _granted(self, hold: _native.Hold | None) -> Lease:
        key = (self._name, _caller())
        lease = _RecursiveLease(super()._granted(hold)._hold, key, self._options)
        self._reentries[key] = lease
        return lease

    def _is_last_exit(self, lease: Lease) -> bool:
        assert isinstance(lease, _RecursiveLease)
        lease.depth -= 1
        if not lease.depth:
            del self._reentries[lease.holder]
        return not lease.depth


class SharedMutex(Lock):
    """Entering it is for one writer; entering `readers()` is for many readers."""

    def __init__(
        self,
        sources: tuple[_native.Source, _native.Source],
        name: object,
        timeout: Time | None,
        options: Mapping[str, object],
    ) -> None:
        super().__init__(sources[0], name, timeout, options)
        self._readers = sources[1]

    def readers(self) -> Lock:
        return Lock(self._readers, self._name, self._wait, self._options)


class Semaphore(Lock):
    """Entering it takes one permit."""

    def __init__(
        self,
        source_of_weight: Callable[[int], _native.Source],
        name: object,
        timeout: Time | None,
        options: Mapping[str, object],
    ) -> None:
        super().__init__(source_of_weight(1), name, timeout, options)
        self._source_of_weight = source_of_weight

    def weighted(self, weight: int) -> Lock:
        """Takes so many permits, all or none."""
        source = self._source_of_weight(count(weight, "weight"))
        return Lock(source, self._name, self._wait, self._options)
