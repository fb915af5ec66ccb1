"""The rows of the benchmark: what each runs, and its targets."""

import os
import re
import resource
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from lab import HERE, PEERS, WAITS, Lab, Load, Run, finish, redis_server
from overload import backlog, backlog_quorum, flood, permits, straggler
from recovery import herd, restart
from report import NONE_IN_ANY_ROUND, SPEED, Figure, Figures, at_least, at_most
from round_trips import trips

Runs = Sequence[Run]

# Locks on bare hiredis that show what the scripts alone cost.
BY_HAND = {"token": "baseline with a token", "scripts": "redlock's scripts by hand"}

# The core of the client, when the server has the first.
PLACEMENTS = {"same core": 0, "two cores": 1} if len(os.sched_getaffinity(0)) > 1 else {"1 core": 0}


def interleave(
    lab: Lab, locks: Sequence[str], load: Load, rounds: int, seconds: float
) -> dict[str, list[Run]]:
    """Runs each lock once a round. The order is reversed each round, so that drift cancels."""
    runs: dict[str, list[Run]] = {lock: [] for lock in locks}
    for index in lab.rounds(rounds):
        for lock in reversed(locks) if index % 2 else locks:
            runs[lock].append(lab.contend(lock, load, seconds))
    return runs


def ratios(runs: Runs, others: Runs, measure: Callable[[Run], float]) -> list[float]:
    return [measure(a) / max(measure(b), 1e-9) for a, b in zip(runs, others, strict=True)]


def speed(runs: Runs, baseline: Runs) -> list[float]:
    return ratios(runs, baseline, lambda run: run.acquisitions)


def commands(runs: Runs) -> list[float]:
    return [float(f"{run.each(run.commands):.3g}") for run in runs]


def longest_ms(runs: Runs) -> list[float]:
    return [run.longest_wait * 1000 for run in runs]


def rates(work: str, runs: dict[str, list[Run]], seconds: float) -> Figures:
    for lock, label in [("queue", "acquisitions"), ("baseline", "baseline: acquisitions")]:
        yield Figure(work, label, [run.acquisitions / seconds for run in runs[lock]], "/s")


def by_hand(work: str, runs: dict[str, list[Run]]) -> Figures:
    for lock, label in BY_HAND.items():
        yield Figure(work, f"{label}: {SPEED}", speed(runs[lock], runs["baseline"]), "x")


def others(work: str, runs: dict[str, list[Run]]) -> Figures:
    for lock, own in runs.items():
        if lock == "queue":
            continue
        if lock != "baseline":
            yield Figure(work, f"{lock}: {SPEED}", speed(own, runs["baseline"]), "x")
        yield Figure(work, f"{lock}: longest wait", longest_ms(own), "ms")
        yield Figure(work, f"{lock}: commands an acquisition", commands(own))


def optional_speeds(lab: Lab, work: str, runs: dict[str, list[Run]]) -> Figures:
    for lock in lab.optional_locks:
        yield Figure(work, f"{lock}: {SPEED}", speed(runs[lock], runs["baseline"]), "x")


def round_trip(work: str, runs: dict[str, list[Run]]) -> Figure:
    pings = [run.ping * 1000 for own in runs.values() for run in own]
    return Figure(work, "round trip of a `PING`", pings, "ms")


def free(lab: Lab) -> Figures:
    """1 thread on a free lock"""
    seconds = 0.3 if lab.quick else 0.5
    locks = ["baseline", "queue", *BY_HAND, *lab.optional_locks]
    for placement, core in PLACEMENTS.items():
        work = f"1 thread, free lock, {placement}"
        load = Load(one_name=False, server_core=0, client_core=core)
        runs = interleave(lab, locks, load, 7, seconds)
        target = at_least(0.68) if core == 0 else None
        yield Figure(work, SPEED, speed(runs["queue"], runs["baseline"]), "x", target)
        yield Figure(work, "commands a cycle", commands(runs["queue"]), "", at_most(2))
        yield from rates(work, runs, seconds)
        yield from by_hand(work, runs)
        yield from optional_speeds(lab, work, runs)


def free_remote(lab: Lab) -> Figures:
    """the same 0.5 ms away, with and without waiting for the release"""
    work, seconds = "1 thread, free lock, 0.5 ms away", 0.2 if lab.quick else 0.5
    load = Load(one_name=False, round_trip_us=500, server_core=0, client_core=0)
    locks = ["baseline", "queue", "no-wait", *BY_HAND, *lab.optional_locks]
    runs = interleave(lab, locks, load, 5, seconds)
    yield Figure(work, SPEED, speed(runs["queue"], runs["baseline"]), "x", at_least(0.95))
    yield round_trip(work, runs)
    yield from rates(work, runs, seconds)
    yield from by_hand(work, runs)
    yield from optional_speeds(lab, work, runs)
    ratio = speed(runs["no-wait"], runs["baseline"])
    yield Figure(f"{work}, no wait for release", SPEED, ratio, "x", at_least(1.7))


def names(lab: Lab) -> Figures:
    """64 threads with a name each"""
    work, seconds = "64 threads, a name each", 0.5 if lab.quick else 1
    load = Load(threads=64, one_name=False)
    runs = interleave(lab, ["baseline", "queue", *BY_HAND, *lab.optional_locks], load, 5, seconds)
    cpu = ratios(runs["queue"], runs["baseline"], lambda run: run.each(run.server_cpu))
    yield Figure(work, SPEED, speed(runs["queue"], runs["baseline"]), "x", at_least(1.3))
    yield Figure(work, "server CPU an acquisition, over the baseline", cpu, "x", at_most(0.5))
    yield from rates(work, runs, seconds)
    yield from by_hand(work, runs)
    yield from optional_speeds(lab, work, runs)


def event_loop(lab: Lab) -> Figures:
    """one Asio thread with 64 orders in flight, 2 ms away; and with Redis frozen"""
    work, seconds = "1 Asio thread, 64 orders, 2 ms away", 0.3 if lab.quick else 1
    looped, blocking = [], []
    for _ in lab.rounds(5):
        load = Load(threads=64, one_name=False, round_trip_us=2000)
        blocking.append(lab.contend("queue", load, seconds).acquisitions / seconds)
        with redis_server() as server, lab.delayed(server, 2000) as (_proxy, port):
            settings = {"port": port, "orders": 64, "run_ms": round(seconds * 1000)}
            with lab.ready(lab.workload("event_loop"), 1, **settings) as processes:
                looped.append(finish(processes)[0]["acquisitions"] / seconds)
    ratio = [ours / theirs for ours, theirs in zip(looped, blocking)]
    yield Figure(work, "speed over 64 blocking threads", ratio, "x", at_least(0.95))
    yield Figure(work, "acquisitions", looped, "/s")

    with (
        redis_server() as server,
        lab.ready(lab.workload("frozen_loop"), 1, port=server.port, orders=64) as processes,
    ):
        server.process.send_signal(signal.SIGSTOP)
        [frozen] = finish(processes)
    work = "1 Asio thread, Redis frozen"
    yield Figure(work, "longest call", [frozen["longest_call"] * 1000], "ms", at_most(10))
    yield Figure(work, "longest wait of 100 ms", [frozen["longest_wait"] * 1000], "ms")


def hot(lab: Lab) -> Figures:
    """4 processes of 16 threads on one name, with an empty section"""
    work, seconds = "4 x 16 threads, one name, empty section", 0.5 if lab.quick else 1.5
    locks = ["baseline", "queue", *PEERS, *lab.optional_locks]
    runs = interleave(lab, locks, Load(4, 16), 3, seconds)
    yield Figure(work, SPEED, speed(runs["queue"], runs["baseline"]), "x", at_least(10))
    yield Figure(work, "longest wait", longest_ms(runs["queue"]), "ms", at_most(100))
    yield Figure(work, "commands an acquisition", commands(runs["queue"]))
    yield from rates(work, runs, seconds)
    yield from others(work, runs)


def section_at(lab: Lab, round_trip_us: int, peers: Sequence[str], floor: float) -> Figures:
    distance = f"{round_trip_us / 1000:g} ms away" if round_trip_us else "loopback"
    work, seconds = f"8 processes, one name, 1 ms section, {distance}", 0.3 if lab.quick else 1.5
    load = Load(8, section_us=1000, round_trip_us=round_trip_us)
    runs = interleave(lab, ["baseline", "queue", *peers, *lab.optional_locks], load, 3, seconds)
    waits = ratios(runs["queue"], runs["baseline"], lambda run: run.longest_wait)
    yield Figure(work, SPEED, speed(runs["queue"], runs["baseline"]), "x", at_least(floor))
    yield Figure(work, "longest wait, over the baseline", waits, "x", at_most(1 / 3))
    yield Figure(work, "commands an acquisition", commands(runs["queue"]), "", at_most(3.3))
    yield Figure(work, "longest wait", longest_ms(runs["queue"]), "ms")
    yield round_trip(work, runs)
    yield from rates(work, runs, seconds)
    yield from others(work, runs)


def section(lab: Lab) -> Figures:
    """8 processes on one name, with a 1 ms section"""
    return section_at(lab, 0, list(PEERS), 0.9)


def section_remote(lab: Lab) -> Figures:
    """the same 0.5 ms and 2 ms away"""
    yield from section_at(lab, 500, [], 0.95)
    yield from section_at(lab, 2000, [], 1)


def python(lab: Lab) -> Figures:
    """the Python package beside redis-py's Lock: a free lock, and 8 processes on one name"""
    locks, seconds = ["redis-py", "redlockpp"], 0.3 if lab.quick else 1.5
    for work, load in [
        ("Python, 1 thread, free lock", Load()),
        ("Python, 8 processes, one name, 1 ms section", Load(8, section_us=1000)),
    ]:
        alone = load.processes == 1
        runs = interleave(lab, locks if alone else [*locks, "default-redis-py"], load, 5, seconds)
        ours, theirs = runs["redlockpp"], runs["redis-py"]
        target = at_least(1) if alone else None
        yield Figure(work, "speed over redis-py", speed(ours, theirs), "x", target)
        if not alone:
            waits = ratios(ours, theirs, lambda run: run.longest_wait)
            yield Figure(work, "longest wait, over redis-py", waits, "x", at_most(0.1))
            waits = ratios(ours, runs["default-redis-py"], lambda run: run.longest_wait)
            yield Figure(work, "the same, with its default pause", waits, "x", at_most(0.1))
        for lock, own in runs.items():
            if alone:
                rate = [run.acquisitions / seconds for run in own]
                yield Figure(work, f"{lock}: acquisitions", rate, "/s")
            else:
                yield Figure(work, f"{lock}: longest wait", longest_ms(own), "ms")


def crowd_of(waiters: int) -> Load:
    return Load(processes=10, threads=waiters // 10, section_us=1000, turns=1)


def crowd(lab: Lab) -> Figures:
    """5,000 waiters in 10 processes, with each way to wait"""
    waiters, seconds = (200, 2) if lab.quick else (5000, 10)
    work = f"{waiters:,} waiters, one name"
    runs = interleave(lab, ["baseline", *WAITS], crowd_of(waiters), 1, seconds)
    runs |= {peer: [lab.contend(peer, crowd_of(waiters), seconds)] for peer in PEERS}
    for lock, own in runs.items():
        label = f"`Wait::{lock}`" if lock in WAITS else lock
        unserved = [waiters - run.acquisitions for run in own]
        target = NONE_IN_ANY_ROUND if lock == "queue" else None
        yield Figure(work, f"{label}: not served in {seconds} s", unserved, "", target)
        if lock == "baseline":
            yield Figure(work, f"{label}: server CPU", [run.server_cpu for run in own], "s")
        else:
            cpu = ratios(own, runs["baseline"][: len(own)], lambda run: run.server_cpu)
            target = at_most(0.1) if lock == "queue" else None
            yield Figure(work, f"{label}: server CPU, over the baseline", cpu, "x", target)


def pool(lab: Lab) -> Figures:
    """1 thread on a warm pool"""
    for placement, core in PLACEMENTS.items():
        work = f"Warm pool, 1 thread, {placement}"
        pairs = [
            (lab.micro("baseline_cycle", 0, core), lab.micro("pooled_cycle", 0, core))
            for _ in lab.rounds(5)
        ]
        yield Figure(work, SPEED, [base / own for base, own in pairs], "x", at_least(20))
        yield Figure(work, "lock and unlock", [own for _, own in pairs], "ns")


def reentry(lab: Lab) -> Figures:
    """re-entering a recursive mutex"""
    work = "Re-entry, same core"
    pairs = [(lab.micro("first_acquire", 0, 0), lab.micro("reentry", 0, 0)) for _ in lab.rounds(5)]
    shares = [again / first for first, again in pairs]
    yield Figure(work, "time over a first acquire", shares, "x", at_most(0.01))
    yield Figure(work, "lock and unlock", [again for _, again in pairs], "ns")


def quorum_run(lab: Lab, fault: str, count: int) -> dict[str, float]:
    with ExitStack() as stack:
        servers = [stack.enter_context(redis_server()) for _ in range(5)]
        proxies = [stack.enter_context(lab.delayed(server, 5000)) for server in servers]
        ports = ",".join(str(port) for _, port in proxies)
        run_ms = 300 if lab.quick else 1000
        workload = stack.enter_context(
            lab.ready(lab.workload("quorum"), ports=ports, run_ms=run_ms)
        )
        for server, (proxy, _) in zip(servers[:count], proxies, strict=False):
            if fault == "dead":
                proxy.kill()
                server.process.kill()
            else:
                server.process.send_signal(signal.SIGSTOP)
        [figures] = finish(workload)
    return figures


def quorum(lab: Lab) -> Figures:
    """a quorum of 5 that is 5 ms away, with up to 2 servers dead or frozen"""
    for count, fault in [(0, "all up"), (1, "dead"), (2, "dead"), (1, "frozen"), (2, "frozen")]:
        work = f"Quorum of 5, 5 ms away, {f'{count} {fault}' if count else fault}"
        runs = [quorum_run(lab, fault, count) for _ in lab.rounds(3)]
        counts = [run["acquire"] / run["round_trip"] for run in runs]
        yield Figure(work, "round trips an acquire", counts, "", at_most(2.5 if count else 1.25))
        yield Figure(work, "slowest acquire", [run["slowest"] * 1000 for run in runs], "ms")
        yield Figure(work, "failures", [run["failures"] for run in runs], "", NONE_IN_ANY_ROUND)


def hold(lab: Lab, count: int, lease_count: int) -> dict[str, float]:
    """Holds `count` leases for `lease_count` times their length."""
    lease_ms = 1000 if lab.quick else 10_000
    with redis_server() as server, lab.delayed(server, 1000) as (_, port):
        settings = {"ports": port, "leases": count, "lease_ms": lease_ms}
        with lab.ready(
            lab.workload("hold"), 1, run_ms=lease_ms * lease_count, **settings
        ) as holder:
            cpu_before = server.cpu()
            [figures] = finish(holder)
            figures["cpu"] += server.cpu() - cpu_before
            # A lease that the client calls held must also be on the server.
            keys = sum(1 for _ in server.admin.scan_iter("lock:held:*", count=10_000))
            figures["lost"] = max(figures["lost"], count - keys)
    lab.say("   ", figures)
    return figures


def leases(lab: Lab) -> Figures:
    """100,000 leases held for half a minute"""
    count = 2000 if lab.quick else 100_000
    work = f"{count:,} held leases, 1 ms away"
    run = hold(lab, count, 2 if lab.quick else 3)
    yield Figure(work, "lost", [run["lost"]], "", NONE_IN_ANY_ROUND)
    yield Figure(work, "threads, with the main one", [run["threads"]], "", at_most(4))
    yield Figure(work, "peak memory a lease", [run["bytes"] / count], "bytes", at_most(1000))


def scale(lab: Lab) -> Figures:
    """the cost of each waiter and each lease, when there are ten times as many"""
    flat = at_most(1.5)
    few = 50 if lab.quick else 500
    small, large = [], []
    for _ in lab.rounds(1):
        small.append(lab.contend("queue", crowd_of(few), 60))
        large.append(lab.contend("queue", crowd_of(few * 10), 60))
    growth = ratios(large, small, lambda run: run.each(run.client_cpu + run.server_cpu))
    yield Figure(
        f"From {few:,} to {few * 10:,} waiters", "growth of CPU for each", growth, "x", flat
    )

    few = 200 if lab.quick else 10_000
    growth = [hold(lab, few * 10, 1)["cpu"] / 10 / hold(lab, few, 1)["cpu"] for _ in lab.rounds(1)]
    yield Figure(
        f"From {few:,} to {few * 10:,} leases", "growth of CPU for each", growth, "x", flat
    )


def watches(lab: Lab) -> Figures:
    """a free lock beside 100 watches of a name with 1,000 readers"""
    count, seconds = (10, 0.3) if lab.quick else (100, 5)
    settings = {"watches": count, "readers": 10 * count, "run_ms": round(seconds * 1000)}
    with (
        redis_server() as server,
        lab.ready(lab.workload("watches"), 1, ports=server.port, **settings) as processes,
    ):
        cpu_before = server.cpu()
        [figures] = finish(processes)
        share = (server.cpu() - cpu_before) / seconds
    work = f"{count} watches of {10 * count:,} readers"
    yield Figure(work, "longest free lock beside them", [figures["longest"] * 1000], "ms")
    yield Figure(work, "share of the server's core", [share])


INCLUDE = HERE.parents[1] / "include"


def standard_headers(header: str) -> set[str]:
    if not header.startswith("redlock/"):
        return {header}
    included = re.findall(r"^#include <(.+)>", (INCLUDE / header).read_text(), re.MULTILINE)
    return set().union(*map(standard_headers, included))


def compile_seconds(headers: set[str]) -> float:
    source = "".join(f"#include <{header}>\n" for header in sorted(headers))
    command = [
        os.environ.get("CXX", "c++"),
        "-std=c++17",
        f"-I{INCLUDE}",
        "-xc++",
        "-S",
        "-o-",
        "-",
    ]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=source, text=True, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def header(lab: Lab) -> Figures:
    """the compile time of the main header"""
    main = "redlock/redlock.hpp"
    times = [
        compile_seconds({main}) / compile_seconds(standard_headers(main)) for _ in lab.rounds(5)
    ]
    yield Figure(f"`#include <{main}>`", "time over its standard headers", times, "x", at_most(1.3))


ROWS: dict[str, Callable[[Lab], Figures]] = {
    row.__name__: row
    for row in [
        *[free, free_remote, names, hot, section, section_remote, crowd, pool, reentry, quorum],
        *[leases, scale, flood, backlog, backlog_quorum, permits, straggler, event_loop, header],
        python,
        *[trips, restart, herd, watches],
    ]
}
