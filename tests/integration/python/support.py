"""Servers, other processes, and waiting for them."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redlockpp

URLS = os.environ["THROWAWAY_URLS"].split()
URL = URLS[0]
PATIENCE = 20


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def is_busy(lock: redlockpp.Lock) -> bool:
    try:
        with lock:
            return False
    except redlockpp.LockBusy:
        return True


@contextmanager
def frozen_server() -> Iterator[None]:
    pid = int(os.environ["THROWAWAY_PIDS"].split()[0])
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Processes(ExitStack):
    """Processes that use one name and one ledger. They are killed at the end."""

    def __init__(self, name: str, ledger: Path) -> None:
        super().__init__()
        self.name = name
        self.ledger = ledger
        ledger.touch()

    def start(self, *words: object) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [str(word) for word in words],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def python(self, code: str) -> subprocess.Popen[str]:
        """Runs code that has `client` and `name`."""
        start = f"""
            import asyncio, os, signal, sys, threading, time, redlockpp
            signal.signal(signal.SIGINT, signal.default_int_handler)
            client, name = redlockpp.Client({URL!r}), {self.name!r}
        """
        return self.start(
            sys.executable, "-c", "".join(map(textwrap.dedent, [start, code]))
        )

    def peer(
        self, language: str, turns: int = 1, kind: str = ""
    ) -> subprocess.Popen[str]:
        """See peer.c."""
        if language != "python":
            program = f"{os.environ['REDLOCK_TEST_PEERS']}/python_peer_{language}"
            return self.start(
                program, URL, self.name, self.ledger, turns, *kind.split()
            )
        return self.python(f"""
            ledger = open({str(self.ledger)!r}, "a", buffering=1)
            for _ in range({turns}):
                with client.mutex(name) as lease:
                    ledger.write(f"in python {{lease.token}}\\n")
                    sys.stdin.read()
                    ledger.write("out python\\n")
        """)

    def entries(self) -> list[list[str]]:
        return [line.split() for line in self.ledger.read_text().splitlines()]


def output(process: subprocess.Popen[str]) -> str:
    """Ends the process's input, and expects it to exit cleanly."""
    printed, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    return printed
