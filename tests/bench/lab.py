"""Starts servers and workloads, and measures one run at a time."""

import json
import os
import shlex
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import redis

HERE = Path(__file__).resolve().parent
PEERS = {
    "redis-py": [sys.executable, str(HERE / "peer.py")],
    "redis-semaphore": ["node", str(HERE / "peer.js")],
}
WAITS = ["queue", "backoff", "retry"]

Process = subprocess.Popen[str]
Command = Sequence[object]


class BenchError(Exception):
    """A run went wrong, so it has no figures."""


@contextmanager
def started(command: Command) -> Iterator[Process]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def read_line(process: Process) -> str:
    assert process.stdout
    line: str = process.stdout.readline()
    if not line:
        raise BenchError(f"{process.args!r} ended early, with status {process.wait()}")
    return line


def finish(processes: Sequence[Process]) -> list[dict[str, float]]:
    """Starts workloads that are ready, and returns their figures."""
    for process in processes:
        assert process.stdin
        process.stdin.close()
    figures = [json.loads(read_line(process)) for process in processes]
    if any(process.wait() for process in processes):
        raise BenchError("a workload failed as it ended")
    return figures


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def pinned(core: int | None) -> list[object]:
    """The start of a command that runs on the first or second core that we may use."""
    return [] if core is None else ["taskset", "-c", sorted(os.sched_getaffinity(0))[core]]


@dataclass
class Server:
    process: Process
    port: int
    admin: "redis.Redis[bytes]"

    def cpu(self) -> float:
        info = self.admin.info("cpu")
        return float(info["used_cpu_sys"] + info["used_cpu_user"])

    def calls(self, commands: Sequence[str]) -> int:
        stats = self.admin.info("commandstats")
        return sum(stats.get(f"cmdstat_{name}", {"calls": 0})["calls"] for name in commands)


@contextmanager
def redis_server(core: int | None = None) -> Iterator[Server]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder]
        with started([*pinned(core), *command, "--save", "", "--logfile", "log"]) as process:
            admin = redis.Redis("127.0.0.1", port)
            while process.poll() is None:
                try:
                    admin.ping()
                    break
                except redis.ConnectionError:
                    time.sleep(0.005)
            else:
                raise BenchError(f"redis-server did not start: {Path(folder, 'log').read_text()}")
            yield Server(process, port, admin)


@dataclass(frozen=True)
class Load:
    """The shape of a `contend` run."""

    processes: int = 1
    threads: int = 1
    one_name: bool = True
    section_us: int = 0
    turns: int = 10**9
    server_core: int | None = None
    client_core: int | None = None


@dataclass(frozen=True)
class Run:
    """What a `contend` run came to. Times are in seconds."""

    acquisitions: float
    longest_wait: float
    client_cpu: float
    server_cpu: float
    commands: float

    def each(self, total: float) -> float:
        return total / max(self.acquisitions, 1)


@dataclass
class Lab:
    programs: Path
    quick: bool
    verbose: bool
    wrapper: list[str]
    forced_rounds: int | None

    def rounds(self, full: int) -> range:
        return range(self.forced_rounds or (1 if self.quick else full))

    def say(self, *words: object) -> None:
        if self.verbose:
            print(*words, file=sys.stderr)

    def workload(self, name: str, wrap: bool = True) -> list[object]:
        return [*(self.wrapper if wrap else []), self.programs / "redlock_workload", name]

    @contextmanager
    def ready(
        self, command: Command, copies: int = 1, **settings: object
    ) -> Iterator[list[Process]]:
        words = [*map(str, command), *(f"{name}={value}" for name, value in settings.items())]
        self.say(f"{copies} x", shlex.join(words))
        with ExitStack() as stack:
            processes = [stack.enter_context(started(words)) for _ in range(copies)]
            for process in processes:
                read_line(process)
            yield processes

    @contextmanager
    def delayed(self, server: Server, round_trip_us: int) -> Iterator[tuple[Process, int]]:
        """Gives a proxy in front of the server, and its port."""
        port = free_port()
        settings = {"port": port, "server_port": server.port, "round_trip_us": round_trip_us}
        with self.ready(self.workload("delay", wrap=False), 1, **settings) as [proxy]:
            yield proxy, port

    def contend(self, lock: str, load: Load, seconds: float) -> Run:
        """Runs one lock on a new server. Raises if two holders overlapped."""
        command = PEERS.get(lock) or self.workload("contend", wrap=lock in WAITS)
        # The statistics count what scripts call too, and the library sends no SET of its own.
        sent = ["eval", "evalsha", "ping", "subscribe"] + ([] if lock in WAITS else ["set"])
        with redis_server(load.server_core) as server, tempfile.NamedTemporaryFile() as ledger:
            ledger.truncate(struct.calcsize("3Q"))
            settings = {
                "lock": lock,
                "port": server.port,
                "threads": load.threads,
                "section_us": load.section_us,
                "turns": load.turns,
                "run_ms": round(seconds * 1000),
                **({"ledger": ledger.name} if load.one_name else {}),
            }
            command = [*pinned(load.client_core), *command]
            with self.ready(command, load.processes, **settings) as processes:
                calls_before, cpu_before = server.calls(sent), server.cpu()
                figures = finish(processes)
                run = Run(
                    acquisitions=sum(one["acquisitions"] for one in figures),
                    longest_wait=max(one["longest_wait"] for one in figures),
                    client_cpu=sum(one["cpu"] for one in figures),
                    server_cpu=server.cpu() - cpu_before,
                    commands=server.calls(sent) - calls_before,
                )
            counted, _, stale_tokens = struct.unpack("3Q", ledger.read())
        self.say("   ", run)
        if load.one_name and (counted != run.acquisitions or stale_tokens):
            raise BenchError(
                f"{lock} broke exclusion: {run.acquisitions - counted:.0f} updates were lost "
                f"and {stale_tokens} tokens were out of order"
            )
        return run

    def micro(self, name: str, server_core: int, client_core: int) -> float:
        """The nanoseconds that one iteration of a Google Benchmark case takes."""
        with redis_server(server_core) as server:
            words = [
                *map(str, pinned(client_core)),
                *([] if name.startswith("baseline") else self.wrapper),
                str(self.programs / "redlock_micro"),
                str(server.port),
                f"--benchmark_filter=^{name}",
                f"--benchmark_min_time={0.1 if self.quick else 0.3}",
                "--benchmark_format=json",
            ]
            self.say(shlex.join(words))
            output = subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout
        [case] = json.loads(output)["benchmarks"]
        if "error_message" in case:
            raise BenchError(f"{name}: {case['error_message']}")
        self.say("   ", case["real_time"], "ns")
        return float(case["real_time"])
