"""Child processes, each under a cap on its memory and its time."""

import mmap
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

CAP_BYTES = 10**9
LONGEST_RUN_SECONDS = 180

Command = Sequence[object]


class BenchError(Exception):
    """A run went wrong, so it has no figures."""


class OverCap(BenchError):
    """A process was killed for taking too much memory or time."""

    def __init__(self, command: object, cap: str) -> None:
        super().__init__(f"{command!r} was stopped at {cap}")
        self.cap = cap


class Process(subprocess.Popen[str]):
    broken_cap = ""

    def resident_bytes(self) -> int:
        try:
            return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
        except OSError:  # It has ended.
            return 0

    def enforce_caps(self, seconds: float, done: threading.Event) -> None:
        # Polled, because the kernel's limits count the unused stacks of thousands of threads.
        deadline = time.monotonic() + seconds
        while not (self.broken_cap or done.wait(0.25)):
            if self.resident_bytes() > CAP_BYTES:
                self.broken_cap = f"the cap of {CAP_BYTES / 1e9:g} GB"
            elif time.monotonic() > deadline:
                self.broken_cap = f"the cap of {seconds:g} s"
        self.kill()


@contextmanager
def started(command: Command, seconds: float = LONGEST_RUN_SECONDS) -> Iterator[Process]:
    """Kills the process as the block ends. If it broke a cap first, raises `OverCap`."""
    words = [str(word) for word in command]
    done = threading.Event()
    with Process(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        guard = threading.Thread(target=child.enforce_caps, args=(seconds, done), daemon=True)
        guard.start()
        try:
            yield child
        finally:
            done.set()
            guard.join()
            if child.broken_cap:
                raise OverCap(words, child.broken_cap)


def read_line(process: Process) -> str:
    assert process.stdout
    line: str = process.stdout.readline()
    if not line:
        raise BenchError(f"{process.args!r} ended early, with status {process.wait()}")
    return line
