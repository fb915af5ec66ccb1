"""Brings news from the library's threads, which never run Python code, to Python."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import itertools
import logging
import os
import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from . import _native

_T = TypeVar("_T")
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)
_STOP = 1

_log = logging.getLogger("redlockpp")
_addresses = itertools.count(_STOP + 1)
_handlers: weakref.WeakValueDictionary[int, Callable[[], object]]
_handlers = weakref.WeakValueDictionary()


class _Reader:
    """Reads a mailbox on a thread that starts at first need, so not before a fork."""

    def __init__(self, mailbox: _native.Mailbox, name: str) -> None:
        self._mailbox = mailbox
        self._thread = threading.Thread(target=self._read, name=name, daemon=True)
        self._starting = threading.Lock()

    def start(self) -> None:
        if self._thread.ident is None:
            with self._starting:
                if self._thread.ident is None:
                    self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self._mailbox.post(_STOP)
            self._thread.join(1)

    def _read(self) -> None:
        while True:
            for address, level, line in self._mailbox.take():
                if address == _STOP:
                    return
                try:
                    if address:
                        _handlers.get(address, lambda: None)()
                    else:
                        _log.log(_LEVELS[level], line.decode(errors="replace"))
                except BaseException:  # noqa: BLE001  # Not even SystemExit may end this.
                    _log.exception("a callback raised an exception")


_wakeups: _Reader
_events: _Reader


def _open() -> None:
    global _wakeups, _events
    wakeups, events = _native.new_mailboxes()
    _wakeups = _Reader(wakeups, "redlockpp-wakeups")
    _events = _Reader(events, "redlockpp-events")


_open()
os.register_at_fork(after_in_child=_open)
# The last events are logged, and none is while the interpreter closes its streams.
atexit.register(lambda: _events.stop())


def follow_events() -> None:
    """Call it before each use of a server."""
    _events.start()
    _native.log_from(0 if _log.isEnabledFor(logging.DEBUG) else 1)


def address_of(handler: Callable[[], object]) -> int:
    """Letters to the address call `handler`, for as long as the caller keeps it."""
    address = next(_addresses)
    _handlers[address] = handler
    return address


async def result(start: Callable[[int], _native.Pending[_T]]) -> _T:
    """Starts a call, and waits for it on the event loop."""
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()

    def wake() -> None:
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(ended.set)

    _wakeups.start()
    pending = start(address_of(wake))
    try:
        await ended.wait()
        return pending.result()
    finally:
        pending.cancel()
