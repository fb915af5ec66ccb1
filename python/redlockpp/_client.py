"""The way to one Redis deployment."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from . import _native, _post
from ._election import Election
from ._jobs import Job
from ._locks import Lock, RecursiveMutex, Reentries, Semaphore, SharedMutex
from ._types import (
    ClientOptions,
    Deadlock,
    Finding,
    LockInfo,
    LockOptions,
    OnCrash,
    Time,
    count,
    encoded,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _listed(texts: Iterable[str], what: str) -> list[str]:
    if isinstance(texts, str):
        raise TypeError(f"{what} must be a list of str, not one str")
    return list(texts)


def _crash_rule(on_crash: OnCrash) -> int:
    if not isinstance(on_crash, OnCrash):
        raise TypeError("on_crash must be redlockpp.OnCrash.skip or .retry")
    return int(on_crash.value)


class Client:
    """Thread-safe; a process needs only one. Making it, or a lock, does no I/O.

    A lock's `timeout` limits the wait to enter it. With None, there is no limit.
    """

    def __init__(self, url: str, **options: Unpack[ClientOptions]) -> None:
        self._adopt(_native.Client(encoded(url), options))

    @classmethod
    def quorum(cls, urls: Iterable[str], **options: Unpack[ClientOptions]) -> Client:
        """A lock is held when a majority of these independent servers grant it."""
        client = cls.__new__(cls)
        servers = [encoded(url) for url in _listed(urls, "urls")]
        client._adopt(_native.Client.quorum(servers, options))
        return client

    def _adopt(self, native: _native.Client) -> None:
        self._native = native
        self._reentries: Reentries = {}

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Client cannot be copied or pickled; make one in each process"
        )

    def mutex(
        self, name: str, *, timeout: Time | None = None, **options: Unpack[LockOptions]
    ) -> Lock:
        return Lock(self._native.mutex(encoded(name), options), name, timeout, options)

    def recursive_mutex(
        self, name: str, *, timeout: Time | None = None, **options: Unpack[LockOptions]
    ) -> RecursiveMutex:
        source = self._native.mutex(encoded(name), options)
        return RecursiveMutex(source, name, timeout, options, self._reentries)

    def shared_mutex(
        self, name: str, *, timeout: Time | None = None, **options: Unpack[LockOptions]
    ) -> SharedMutex:
        sources = self._native.shared_mutex(encoded(name), options)
        return SharedMutex(sources, name, timeout, options)

    def multi_mutex(
        self,
        names: Iterable[str],
        *,
        timeout: Time | None = None,
        **options: Unpack[LockOptions],
    ) -> Lock:
        """All the names or none, under one lease and one token."""
        names = _listed(names, "names")
        source = self._native.multi_mutex([encoded(name) for name in names], options)
        return Lock(source, names, timeout, options)

    def semaphore(
        self,
        name: str,
        permits: int,
        *,
        timeout: Time | None = None,
        **options: Unpack[LockOptions],
    ) -> Semaphore:
        def source(weight: int) -> _native.Source:
            return self._native.semaphore(
                encoded(name), count(permits, "permits"), weight, options
            )

        return Semaphore(source, name, timeout, options)

    def once_per_period(
        self,
        name: str,
        period: Time,
        on_crash: OnCrash = OnCrash.skip,
        **options: Unpack[LockOptions],
    ) -> Job:
        """Periods count from the Unix epoch, on the server's clock."""
        source = self._native.once_per_period(
            encoded(name), period, _crash_rule(on_crash), options
        )
        return Job(source, name, lambda: self.inspect(name))

    def once_for(
        self,
        name: str,
        memory: Time,
        on_crash: OnCrash = OnCrash.skip,
        **options: Unpack[LockOptions],
    ) -> Job:
        """The run is remembered for `memory`."""
        source = self._native.once_for(
            encoded(name), memory, _crash_rule(on_crash), options
        )
        return Job(source, name, lambda: self.inspect(name))

    def election(self, name: str, **options: Unpack[LockOptions]) -> Election:
        """Followers can read the leader's `note`."""
        return Election(lambda: self._native.election(encoded(name), options))

    def close(self) -> None:
        """Ends every wait with `Cancelled`, and refuses new ones. Held locks stay held."""
        self._native.close()

    # The rest block until Redis answers. From a task, use `asyncio.to_thread`.

    @property
    def _servers(self) -> _native.Client:
        _post.follow_events()
        return self._native

    def ping(self) -> None:
        """Connects, and raises the reason if too few servers answer."""
        self._servers.ping()

    def inspect(self, name: str) -> LockInfo:
        """Who holds a name and who waits for it."""
        return self._servers.inspect(encoded(name))

    def list(self, pattern: str = "*") -> builtins.list[LockInfo]:
        """The locks whose names match a Redis glob pattern."""
        return self._servers.list(encoded(pattern))

    def deadlocks(self) -> builtins.list[Deadlock]:
        """The cycles of waiting among processes. It takes 3 s to confirm one."""
        return self._servers.deadlocks()

    def force_release(self, name: str) -> bool:
        """Removes every hold of a name. False if there was none."""
        return self._servers.force_release(encoded(name))

    def force_release_holder(self, name: str, holder: str) -> bool:
        """The same for one process, named by its `HolderInfo.label`."""
        return self._servers.force_release_holder(encoded(name), encoded(holder))

    def diagnose(self) -> builtins.list[Finding]:
        """Checks whether the servers are fit to keep locks."""
        return self._servers.diagnose()
