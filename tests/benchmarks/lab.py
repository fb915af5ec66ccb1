"""Starts servers and workloads, and measures one run at a time."""

import json
import os
import shlex
import socket
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from processes import (
    LONGEST_RUN_SECONDS,
    BenchError,
    Command,
    Process,
    read_line,
    started,
)

import redis

HERE = Path(__file__).resolve().parent
PEERS = {
    "redis-py": [sys.executable, str(HERE / "peer.py")],
    "redis-semaphore": ["node", str(HERE / "peer.js")],
}
WAITS = ["queue", "backoff", "retry"]
OWN_LOCKS = [*WAITS, "no-wait", "redlockpp"]


def finish(processes: Sequence[Process], line: str = "") -> list[dict[str, float]]:
    """Starts workloads that are ready, and returns their figures."""
    for process in processes:
        assert process.stdin
        process.stdin.write(line)
        process.stdin.close()
    figures = [json.loads(read_line(process)) for process in processes]
    if any(process.wait() for process in processes):
        raise BenchError("a workload failed as it ended")
    return figures


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def ping_seconds(port: int) -> float:
    """The median round trip of a PING, on a bare socket."""
    times = []
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        for _ in range(51):
            start = time.perf_counter()
            connection.sendall(b"PING\r\n")
            if connection.recv(64) != b"+PONG\r\n":
                raise BenchError(f"port {port} did not answer a PING")
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def wait_until(condition: Callable[[], object], pause: float = 0.01) -> float:
    """Gives how many seconds that took."""
    start = time.perf_counter()
    while not condition():
        if time.perf_counter() > start + 60:
            raise BenchError("a server did not get to the awaited state within a minute")
        time.sleep(pause)
    return time.perf_counter() - start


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

    def script_seconds(self) -> float:
        stats = self.admin.info("commandstats")
        scripts = [stats.get(f"cmdstat_{name}", {"usec": 0}) for name in ("eval", "evalsha")]
        return float(sum(script["usec"] for script in scripts)) / 1e6


@contextmanager
def redis_server(
    core: int | None = None, port: int = 0, settings: Sequence[object] = ()
) -> Iterator[Server]:
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder]
        command += settings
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


@contextmanager
def redis_servers(count: int) -> Iterator[list[Server]]:
    with ExitStack() as stack:
        yield [stack.enter_context(redis_server()) for _ in range(count)]


def ports_of(servers: Sequence[Server]) -> str:
    return ",".join(str(server.port) for server in servers)


@dataclass(frozen=True)
class Load:
    """The shape of a `contend` run."""

    processes: int = 1
    threads: int = 1
    one_name: bool = True
    section_us: int = 0
    turns: int = 10**9
    round_trip_us: int = 0  # What a proxy adds. With 0 there is no proxy.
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
    ping: float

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

    @cached_property
    def optional_locks(self) -> list[str]:
        """The other libraries' locks that were found when the workloads were built."""
        with started(self.workload("optional_locks", wrap=False)) as process:
            return [lock for lock, found in json.loads(read_line(process)).items() if found]

    @contextmanager
    def ready(
        self,
        command: Command,
        copies: int = 1,
        cap_seconds: float = LONGEST_RUN_SECONDS,
        /,
        **settings: object,
    ) -> Iterator[list[Process]]:
        words = [*map(str, command), *(f"{name}={value}" for name, value in settings.items())]
        self.say(f"{copies} x", shlex.join(words))
        with ExitStack() as stack:
            processes = [stack.enter_context(started(words, cap_seconds)) for _ in range(copies)]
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
        command = PEERS.get(lock) or self.workload("contend", wrap=lock in OWN_LOCKS)
        if lock in ("redlockpp", "default-redis-py"):
            command = ["env", f"PYTHONPATH={self.programs.parents[1]}/python", *PEERS["redis-py"]]
        # The statistics count what scripts call too, and the library sends no SET of its own.
        sent = ["eval", "evalsha", "ping", "subscribe"] + ([] if lock in OWN_LOCKS else ["set"])
        with ExitStack() as stack:
            server = stack.enter_context(redis_server(load.server_core))
            port = server.port
            if load.round_trip_us:
                _, port = stack.enter_context(self.delayed(server, load.round_trip_us))
            ping = ping_seconds(port)
            ledger = stack.enter_context(tempfile.NamedTemporaryFile())
            ledger.truncate(struct.calcsize("3Q"))
            settings = {
                "lock": lock,
                "port": port,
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
                    ping=ping,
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
            with started(words) as process:
                assert process.stdout
                output = process.stdout.read()
                if process.wait():
                    raise BenchError(f"{name} failed, with status {process.returncode}")
        [case] = json.loads(output)["benchmarks"]
        if "error_message" in case:
            raise BenchError(f"{name}: {case['error_message']}")
        self.say("   ", case["real_time"], "ns")
        return float(case["real_time"])
