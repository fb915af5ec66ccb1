"""The rows that count round trips, through a proxy that makes one take 10 ms."""

from contextlib import ExitStack

from lab import HERE, Lab, finish, ping_seconds, redis_server, redis_servers, wait_until
from report import Figure, Figures, at_most


def count_trips(
    lab: Lab, names: int, servers: int = 1, replicas: int = 0, clients: int = 1, peer: bool = False
) -> float:
    """Gives those of an acquire, or with several clients those of a turn."""
    seconds = 0.2 if lab.quick else 1
    with ExitStack() as stack:
        masters = stack.enter_context(redis_servers(servers))
        if replicas:
            masters[0].admin.config_set("repl-diskless-sync-delay", 0)
            stack.enter_context(redis_server(settings=["--replicaof", "127.0.0.1", masters[0].port]))
            # A write from before the replica was online would prove nothing.
            wait_until(lambda: "online" in str(masters[0].admin.info("replication")))
            wait_until(lambda: masters[0].admin.set("x", 1) and masters[0].admin.wait(1, 100))
        ports = [stack.enter_context(lab.delayed(master, 10_000))[1] for master in masters]
        trip = ping_seconds(ports[0]) if not lab.quick else 0.01
        command = ["node", HERE / "several.js"] if peer else lab.workload("several")
        with lab.ready(
            command,
            clients,
            ports=",".join(map(str, ports)),
            names=names,
            min_replicas=replicas,
            run_ms=round(seconds * 1000),
        ) as processes:
            figures = finish(processes)
    if clients == 1:
        return figures[0]["acquire"] / trip
    # Each client is still waiting when the time is up, and then has one more turn.
    return seconds / max(sum(one["turns"] - 1 for one in figures), 1) / trip


def trips(lab: Lab) -> Figures:
    """several names at once, and grants that a replica confirms, 10 ms away"""
    for work, names, servers, replicas, clients, target in [
        ("`MultiMutex` of 2 names", 2, 1, 0, 1, 1.2),
        ("`MultiMutex` of 100 names", 100, 1, 0, 1, 1.5),
        ("`MultiMutex` of 100 names, quorum of 5", 100, 5, 0, 1, 2.5),
        ("`MultiMutex` of 100 names, `min_replicas` 1", 100, 1, 1, 1, 1.5),
        ("Mutex, `min_replicas` 1", 1, 1, 1, 1, 1.2),
        ("Mutex, `min_replicas` 1, a turn among 8 clients", 1, 1, 1, 8, 2.4),
    ]:
        own = [count_trips(lab, names, servers, replicas, clients) for _ in lab.rounds(3)]
        yield Figure(work, "round trips", own, "", at_most(target))
        if not replicas:
            theirs = [count_trips(lab, names, servers, peer=True) for _ in lab.rounds(1)]
            yield Figure(work, "npm `redlock`: round trips", theirs)
