"""Python, C and C++ processes on the same names."""

import itertools

import pytest
from support import Processes, eventually, is_busy, output

from redlockpp import Client


def holders(processes: Processes) -> list[str]:
    """Who held the lock, in order. They must not overlap, and their tokens must rise."""
    entries = processes.entries()
    ins, outs = entries[::2], entries[1::2]
    assert [["out", entry[1]] for entry in ins] == outs
    assert all(int(a[2]) < int(b[2]) for a, b in itertools.pairwise(ins))
    return [entry[1] for entry in ins]


def test_they_exclude_each_other(
    client: Client, name: str, processes: Processes
) -> None:
    with client.mutex(name):
        peers = [
            processes.peer(language, 200) for language in ["c", "cpp", "python"] * 2
        ]
        for peer in peers:
            assert peer.stdin
            peer.stdin.close()
        eventually(lambda: len(client.inspect(name).waiters) == len(peers))
    assert [peer.wait(60) for peer in peers] == [0] * len(peers)
    assert len(holders(processes)) == 1200


def test_they_share_one_queue(client: Client, name: str, processes: Processes) -> None:
    order = ["cpp", "python", "c", "python", "cpp"]
    peers = []
    with client.mutex(name):
        for language in order:
            peers.append(processes.peer(language))
            eventually(lambda: len(client.inspect(name).waiters) == len(peers))
    for peer in peers:
        output(peer)
    assert holders(processes) == [language.replace("pp", "++") for language in order]


@pytest.mark.parametrize("kind", ["recursive", "reader", "semaphore"])
def test_other_kinds_are_shared(
    client: Client, name: str, processes: Processes, kind: str
) -> None:
    peer = processes.peer("cpp", kind=kind)
    eventually(processes.entries)
    if kind == "recursive":
        assert is_busy(client.recursive_mutex(name, timeout=0))
    elif kind == "reader":
        assert not is_busy(client.shared_mutex(name, timeout=0).readers())
        assert is_busy(client.shared_mutex(name, timeout=0))
    else:
        assert not is_busy(client.semaphore(name, 3, timeout=0).weighted(2))
        assert is_busy(client.semaphore(name, 3, timeout=0).weighted(3))
    output(peer)


def test_a_recursive_mutex_makes_cpp_wait(
    client: Client, name: str, processes: Processes
) -> None:
    with client.recursive_mutex(name) as lease:
        peer = processes.peer("cpp", kind="recursive")
        eventually(lambda: client.inspect(name).waiters)
        assert not processes.entries()
    output(peer)
    assert int(processes.entries()[0][2]) > lease.token


def test_a_deadlock_is_found(client: Client, name: str, processes: Processes) -> None:
    for first, second in [("a", "b"), ("b", "a")]:
        processes.python(f"""
            client = redlockpp.Client(os.environ["REDLOCK_URL"], label="takes-{first}")
            with client.mutex(name + "{first}"):
                while not client.inspect(name + "{second}").holders:
                    time.sleep(0.005)
                with client.mutex(name + "{second}"):
                    pass
        """)
    # A wait may take a new place early on, which is not yet a standstill.
    eventually(
        lambda: (
            sum(
                place.age > 1
                for lock in client.list(name + "*")
                for place in lock.queue
            )
            == 2
        )
    )
    assert client.inspect(name + "a").queue[0].service == "takes-b"
    [deadlock] = client.deadlocks()
    assert {(step.holder.service, step.waits_for) for step in deadlock.steps} == {
        ("takes-a", name + "b"),
        ("takes-b", name + "a"),
    }
