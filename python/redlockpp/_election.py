"""Electing one leader among candidates."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from . import _native, _post
from ._lease import LeaseView
from ._types import HolderInfo, Time, refuse_coroutine


class Term:
    """One spell as the leader. Thread-safe."""

    def __init__(self, term: _native.Term) -> None:
        self._term = term
        self.lease = LeaseView(term.lease())
        self.token = self.lease.token

    def wait_for(self, wait: Time) -> bool:
        """Sleeps. False at once on a loss or a resignation."""
        return self._term.wait_for(_native.seconds(wait, "wait"))

    async def async_wait_for(self, wait: Time) -> bool:
        """`wait_for` for a task, which learns of the end within 20 ms."""
        # A thread of the loop's executor could be queued behind other work.
        end = time.monotonic() + _native.seconds(wait, "wait")
        while True:
            await asyncio.sleep(max(0, min(end - time.monotonic(), 0.02)))
            leads = self.wait_for(0)
            if not leads or time.monotonic() >= end:
                return leads


class Election:
    """One candidate. Thread-safe."""

    def __init__(self, make: Callable[[], _native.Election]) -> None:
        make()  # Refuses bad arguments now.
        self._make = make
        self._resigned = False
        self._runs: list[_native.Election] = []

    def run(self, lead: Callable[[Term], object]) -> None:
        """Calls `lead` each time that it is elected, until `resign()`.

        It rides out outages. What `lead` raises passes on, after the release.
        """
        with self._standing() as election:
            while office := election.start_campaign(0).result():
                try:
                    refuse_coroutine(lead(Term(office.term())))
                finally:
                    office.start_leaving(0).result()

    async def async_run(self, lead: Callable[[Term], Awaitable[object]]) -> None:
        """`run` for a task. A cancelled one neither leads nor stands."""
        with self._standing() as election:
            while office := await _post.result(election.start_campaign):
                try:
                    await lead(Term(office.term()))
                finally:
                    await _post.result(office.start_leaving)

    def resign(self) -> None:
        """Ends the term and `run`, for good. A signal's handler may call it."""
        self._resigned = True
        for election in self._runs.copy():
            election.resign()

    def leader(self) -> HolderInfo | None:
        """Asks Redis who leads."""
        _post.follow_events()
        return self._make().leader()

    @contextmanager
    def _standing(self) -> Iterator[_native.Election]:
        """Only a resignation stops a campaign, and it is final, so each run has its own."""
        _post.follow_events()
        election = self._make()
        self._runs.append(election)
        try:
            if self._resigned:
                election.resign()
            yield election
        finally:
            election.resign()
            self._runs.remove(election)
