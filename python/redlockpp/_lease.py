"""What the holder of a lock can ask and do."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from . import _native, _post
from ._types import Time, encoded


class LeaseView:
    """Tells of a hold. Thread-safe, and free of I/O."""

    def __init__(self, view: _native.View) -> None:
        self._view = view
        self._loss_callbacks: list[Callable[[], object]] = []

    @property
    def name(self) -> str:
        """The lock's name; the first, in byte order, of several."""
        return self._view.name()

    @property
    def token(self) -> int:
        """The fencing token: above that of every earlier exclusive grant of the name."""
        return self._view.token()

    @property
    def held(self) -> bool:
        """Whether the lock can still be relied on. Once false, it stays false."""
        return self._view.held()

    @property
    def valid_until(self) -> float:
        """When the lease ends unless it is renewed, by `time.monotonic()`."""
        return time.monotonic() + self._view.time_left()

    def __bool__(self) -> bool:
        return self.held

    def __repr__(self) -> str:
        return f"<{type(self).__name__} token={self.token} held={self.held}>"

    def check(self) -> None:
        """Raises `LockLost` unless the lock is held."""
        self._view.check()

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Calls `callback` once, on the thread that logs events, if the lock is lost."""
        handler = partial(callback)  # Not every callable can be weakly referenced.
        self._loss_callbacks.append(handler)
        self._view.on_lost(_post.address_of(handler))

    def key(self, name: str = "") -> str:
        """The lock's key on Redis, for a script that checks the hold as it writes."""
        return self._view.key(encoded(name))

    def owner(self, name: str = "") -> str:
        """The value that marks this hold at `key()`. Empty unless it is held."""
        return self._view.owner(encoded(name))


class Lease(LeaseView):
    """One hold of a lock. It renews itself until its block ends."""

    def __init__(self, hold: _native.Hold) -> None:
        super().__init__(hold.view())
        self._hold = hold

    def extend(self, duration: Time) -> None:
        """Makes the lease last at least so long from now, or raises `LockLost`."""
        self._hold.start_extend(_native.seconds(duration, "duration"), 0).result()

    async def async_extend(self, duration: Time) -> None:
        seconds = _native.seconds(duration, "duration")
        await _post.result(partial(self._hold.start_extend, seconds))
