"""The rows that ask more of a client than it can give, or slow a server down."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from lab import Lab, Server, finish, ports_of, redis_servers
from processes import OverCap
from report import NONE_IN_ANY_ROUND, Figure, Figures, at_least, at_most

Result = dict[str, float]

CAP_SECONDS = 60
MEGABYTE = 1e6
KINDS = {
    "mutex": "mutex",
    "fair": "fair mutex",
    "semaphore": "semaphore",
    "reader": "readers",
    "writer": "writers",
    "multi": "`MultiMutex`",
    "period": "once per period",
}


def within_caps(work: str, measure: Callable[[str], Figures]) -> Figures:
    """Gives the figures, or a missed target if a run had to be stopped."""
    try:
        yield from measure(work)
    except OverCap as error:
        yield Figure(work, f"runs stopped at {error.cap}", [1], "", NONE_IN_ANY_ROUND)


def column(runs: Sequence[Result], name: str, scale: float = 1) -> list[float]:
    return [run[name] * scale for run in runs]


def growth(large: Sequence[Result], small: Sequence[Result], name: str) -> list[float]:
    return [a[name] / max(b[name], 1e-9) for a, b in zip(large, small, strict=True)]


def run_on(lab: Lab, count: int, name: str, **settings: object) -> Result:
    """Runs a workload on `count` new servers, and adds their mean time in scripts."""
    with redis_servers(count) as servers:
        command = lab.workload(name)
        with lab.ready(command, 1, CAP_SECONDS, ports=ports_of(servers), **settings) as workload:
            for server in servers:
                server.admin.config_resetstat()
            [result] = finish(workload)
        result["scripts"] = sum(server.script_seconds() for server in servers) / count
    lab.say("   ", result)
    return result


def flood(lab: Lab) -> Figures:
    """a semaphore that is asked twice as often as it can serve"""
    warm_ms, run_ms = (200, 300) if lab.quick else (10_000, 3000)
    load = {"permits": 20, "hold_ms": 50, "asks_a_second": 800, "wait_ms": 5000}

    def measure(work: str) -> Figures:
        runs = [
            run_on(lab, 1, "flood", warm_ms=warm_ms, run_ms=run_ms, **load) for _ in lab.rounds(1)
        ]
        served = column(runs, "served_a_second")
        yield Figure(work, f"served after {warm_ms / 1000:g} s", served, "/s", at_least(0.9 * 400))

    return within_caps("Semaphore that can serve 400 a second, asked 800", measure)


def freeze(servers: Sequence[Server], seconds: float) -> tuple[float, float]:
    """Stops the servers for a while, and gives the times at which that began and ended."""
    began = time.monotonic()
    for server in servers:
        server.process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    for server in servers:
        server.process.send_signal(signal.SIGCONT)
    return began, time.monotonic()


def backlog_run(lab: Lab, count: int, kind: str, waiters: int) -> Result:
    idle = 0.05 if lab.quick else 3
    with redis_servers(count) as servers:
        cpu_before = sum(server.cpu() for server in servers)
        settings = {"ports": ports_of(servers), "kind": kind, "waiters": waiters}
        with lab.ready(lab.workload("backlog"), 1, CAP_SECONDS, **settings) as workload:
            time.sleep(idle * 0.3)
            began, ended = freeze(servers, idle * 0.2)
            time.sleep(idle * 0.5)
            [result] = finish(workload, f"{began} {ended}")
        result["cpu"] += sum(server.cpu() for server in servers) - cpu_before
    lab.say("   ", result)
    return result


def backlog_of(lab: Lab, count: int, kind: str) -> Figures:
    few = 10 if lab.quick else 4000
    about_tenfold = at_most(12)

    def measure(work: str) -> Figures:
        small = [backlog_run(lab, count, kind, few) for _ in lab.rounds(1)]
        large = [backlog_run(lab, count, kind, few * 10) for _ in lab.rounds(1)]
        harm = [run["lost"] + run["failed"] for run in small + large]
        slowest = [
            max(a["slowest"], b["slowest"]) * 1000 for a, b in zip(small, large, strict=True)
        ]
        yield Figure(work, "growth of memory", growth(large, small, "bytes"), "x", about_tenfold)
        yield Figure(work, "growth of CPU", growth(large, small, "cpu"), "x", about_tenfold)
        yield Figure(work, "slowest acquire of a free name", slowest, "ms", at_most(100))
        yield Figure(work, "lost leases and failed waits", harm, "", NONE_IN_ANY_ROUND)

    place = "one server" if count == 1 else f"quorum of {count}"
    return within_caps(f"From {few:,} to {few * 10:,} waiters, {KINDS[kind]}, {place}", measure)


def backlog(lab: Lab) -> Figures:
    """4,000 and 40,000 waiters of one client on a held name, for each kind"""
    for kind in KINDS:
        yield from backlog_of(lab, 1, kind)


def backlog_quorum(lab: Lab) -> Figures:
    """the same on a quorum of 3, which has no fair mutex"""
    for kind in KINDS:
        if kind != "fair":
            yield from backlog_of(lab, 3, kind)


def permits(lab: Lab) -> Figures:
    """a semaphore on a quorum of 3: its last permit, and 100 tries at once"""
    few, tries, callers = (10, 5, 10) if lab.quick else (1600, 100, 100)

    def last_permit(work: str) -> Figures:
        small, large = (
            [run_on(lab, 3, "last_permit", permits=count, tries=tries) for _ in lab.rounds(1)]
            for count in (few, few * 10)
        )
        for count, runs in [(few, small), (few * 10, large)]:
            time_each = column(runs, "scripts", 1e6 / tries)
            yield Figure(work, f"script time at {count:,} permits", time_each, "µs")
        yield Figure(work, "growth of that", growth(large, small, "scripts"), "x", at_most(1.5))
        yield Figure(work, "tries refused", column(small + large, "refused"), "", NONE_IN_ANY_ROUND)

    def rush(work: str) -> Figures:
        for clients, label in [(1, "one client"), (callers, "a client each")]:
            runs = [run_on(lab, 3, "rush", permits=callers, clients=clients) for _ in lab.rounds(3)]
            refused = [callers - run["granted"] for run in runs]
            yield Figure(work, f"{label}: tries refused", refused, "", NONE_IN_ANY_ROUND)

    yield from within_caps("Last permit of a semaphore, quorum of 3", last_permit)
    yield from within_caps(f"{callers} tries at once on {callers} permits, quorum of 3", rush)


@contextmanager
def frozen(server: Server) -> Iterator[None]:
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextmanager
def throttled(server: Server) -> Iterator[None]:
    """Lets the server run for 20 ms in each 500 ms, as a CPU quota would."""
    done = threading.Event()

    def throttle() -> None:
        while not done.wait(0.02):
            with frozen(server):
                done.wait(0.48)

    thread = threading.Thread(target=throttle)
    with ExitStack() as stack:
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield


def straggler_run(lab: Lab, is_frozen: bool) -> Result:
    threads, run_ms = (4, 600) if lab.quick else (64, 12_000)
    with redis_servers(3) as servers:
        settings = {"ports": ports_of(servers), "threads": threads, "run_ms": run_ms}
        with (
            lab.ready(lab.workload("straggler"), 1, CAP_SECONDS, **settings) as workload,
            (frozen if is_frozen else throttled)(servers[0]),
        ):
            [result] = finish(workload)
    lab.say("   ", result)
    return result


def straggler_of(lab: Lab, is_frozen: bool) -> Figures:
    def measure(work: str) -> Figures:
        runs = [straggler_run(lab, is_frozen) for _ in lab.rounds(1)]
        added = [(run["bytes"] - run["early_bytes"]) / MEGABYTE for run in runs]
        yield Figure(work, "peak memory", column(runs, "bytes", 1 / MEGABYTE), "MB")
        yield Figure(work, "of that, added after a third of the run", added, "MB", at_most(5))
        yield Figure(work, "reports of the server", column(runs, "reports"), "", at_least(1))
        yield Figure(work, "lost leases", column(runs, "lost"), "", NONE_IN_ANY_ROUND)

    fault = "frozen" if is_frozen else "running 20 ms in each 500 ms"
    return within_caps(f"Quorum of 3, one {fault}", measure)


def straggler(lab: Lab) -> Figures:
    """the client's memory while one server of a quorum is throttled, or frozen"""
    yield from straggler_of(lab, is_frozen=False)
    yield from straggler_of(lab, is_frozen=True)
