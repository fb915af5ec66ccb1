"""The package as one thread or a few use it."""

import contextlib
import logging
import math
import pickle
import re
import sqlite3
import threading
import time
import typing
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from support import PATIENCE, URL, URLS, eventually, is_busy

import redlockpp
from redlockpp import Client, InvalidArgument, JobOutcome, Lease, LockLost


def test_a_block_holds_the_lock(client: Client, name: str) -> None:
    with client.mutex(name) as first:
        assert first.held and first.valid_until > time.monotonic()
        assert first.name == name
        assert first.key() == f"lock:{name}" and first.owner()
        assert is_busy(client.mutex(name, timeout=timedelta(milliseconds=20)))
    assert not first
    with client.mutex(name, timeout=0, wait_for_release=False) as second:
        assert second.token > first.token
    eventually(lambda: not client.inspect(name).holders)


def test_an_exception_releases_and_passes_on(client: Client, name: str) -> None:
    with pytest.raises(KeyError), client.mutex(name):
        raise KeyError
    assert not client.inspect(name).holders


def test_a_loss_is_told_in_every_way(
    client: Client, name: str, caplog: pytest.LogCaptureFixture
) -> None:
    told = threading.Event()
    checked = False
    with pytest.raises(LockLost, match="overlapped"), client.mutex(name) as lease:
        lease.on_lost(lambda: 1 / 0)
        lease.on_lost(told.set)
        assert client.force_release(name)
        assert told.wait(PATIENCE) and not lease.held
        pytest.raises(LockLost, lease.check)
        pytest.raises(LockLost, lease.extend, 5)
        checked = True
    assert checked
    eventually(
        lambda: any(
            r.levelname == "ERROR" and name in r.message for r in caplog.records
        )
    )


def test_a_loss_that_nobody_noticed_raises(client: Client, name: str) -> None:
    with pytest.raises(LockLost), client.mutex(name):
        client.force_release(name)


def test_debug_logging_shows_each_hold(
    client: Client, name: str, caplog: pytest.LogCaptureFixture
) -> None:
    caplog.set_level(logging.DEBUG, "redlockpp")
    with client.mutex(name):
        pass
    eventually(lambda: caplog.text.count(name) >= 3)


def test_threads_share_one_lock_object(client: Client, name: str) -> None:
    permits = client.semaphore(name, 4)
    all_in = threading.Barrier(4, timeout=PATIENCE)

    def work(_: int) -> None:
        with permits as lease:
            all_in.wait()
            lease.check()
        assert not lease.held

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))


def test_a_block_may_end_on_another_thread(client: Client, name: str) -> None:
    lock = client.mutex(name)
    with ThreadPoolExecutor(1) as pool:
        lease = pool.submit(lock.__enter__).result()
    lock.__exit__(None)
    assert not lease.held


def test_only_the_holder_reenters(client: Client, name: str) -> None:
    lock = client.recursive_mutex(name, timeout=0)
    with lock as outer, ThreadPoolExecutor(1) as pool:
        with client.recursive_mutex(name) as inner, lock:
            assert inner.token == outer.token
        assert pool.submit(is_busy, lock).result()
        with pytest.raises(InvalidArgument), client.recursive_mutex(name, lease=5):
            pass
    assert not client.inspect(name).holders


def test_several_names_and_a_quorum(name: str) -> None:
    client = Client.quorum(URLS, restart_guard=0)
    with client.multi_mutex([name, name + "2"]):
        eventually(
            lambda: [h.servers > 1 for h in client.inspect(name).holders] == [True]
        )
        assert is_busy(client.mutex(name + "2", timeout=0))


def test_inspection_shows_options_and_extensions(client: Client, name: str) -> None:
    odd = name + "é\udcff"
    with client.mutex(odd, lease=timedelta(minutes=2), note="héllo") as lease:
        [lock] = client.list(name + "*")
        assert (lock.name, lock.kind) == (odd, redlockpp.LockKind.mutex)
        [holder] = lock.holders
        assert (holder.label, holder.note) == (redlockpp.process_label(), "héllo")
        assert holder.time_left and 60 < holder.time_left <= 120
        lease.extend(900)
        assert (client.inspect(odd).holders[0].time_left or 0) > 800
        assert not client.force_release_holder(odd, "1@elsewhere/00000000")
    assert "persistence" in [finding.check for finding in client.diagnose()]


@pytest.mark.parametrize("kind", [Client.once_for, Client.once_per_period])
def test_a_job_is_done_once_it_succeeds(
    client: Client, name: str, kind: Callable[..., redlockpp.Job]
) -> None:
    job = kind(client, name, timedelta(days=366))
    outcomes = []

    async def never_awaited(_: Lease) -> None:
        pass

    pytest.raises(ZeroDivisionError, job.run, PATIENCE, lambda _: 1 / 0)
    pytest.raises(TypeError, job.run, PATIENCE, never_awaited)
    outcomes.append(job.run(PATIENCE, lambda _: outcomes.append(job.run(0, print))))
    outcomes.append(job.run(PATIENCE, lambda _: 1 / 0))
    assert outcomes == [JobOutcome.running, JobOutcome.ran, JobOutcome.done]


def test_a_lost_run_raises(client: Client, name: str) -> None:
    with pytest.raises(LockLost):
        client.once_for(name, 60).run(PATIENCE, lambda _: client.force_release(name))


def test_failures_have_their_own_exceptions(
    client: Client, name: str, tmp_path: Path
) -> None:
    pytest.raises(redlockpp.Unavailable, Client(f"unix://{tmp_path}/none").ping)
    pytest.raises(redlockpp.AuthError, Client(URL, user="nobody", password="x").ping)
    with client.semaphore(name, 2):
        pytest.raises(redlockpp.Conflict, is_busy, client.semaphore(name, 3))
    client.close()
    pytest.raises(redlockpp.Cancelled, is_busy, client.mutex(name))
    pytest.raises(TypeError, pickle.dumps, client).match("each process")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("mutex('')", InvalidArgument, "empty"),
        ("mutex(42)", TypeError, "must be a str"),
        ("mutex('a', ttl=5)", InvalidArgument, 'no option "ttl".* lease'),
        ("mutex('a', lease='5s')", TypeError, "lease must be a number of seconds"),
        ("mutex('a', lease=math.inf)", InvalidArgument, "lease"),
        ("mutex('a', timeout=math.nan)", InvalidArgument, "timeout"),
        ("mutex('a', timeout=-1)", InvalidArgument, "timeout"),
        ("mutex('a', wait=2)", TypeError, "give timeout"),
        ("mutex('a', fair='no')", TypeError, "True or False"),
        ("multi_mutex('ab')", TypeError, "not one str"),
        ("semaphore('a', -1)", InvalidArgument, "permits"),
        ("once_for('a', 5, 'retry')", TypeError, "OnCrash"),
    ],
)
def test_bad_input_is_named(
    client: Client, call: str, error: type[Exception], words: str
) -> None:
    with pytest.raises(error, match=words):
        eval(f"client.{call}", {"client": client, "math": math})


def test_the_hints_list_every_option(client: Client) -> None:
    unknown: typing.Any = {"unknown": 1}
    for hints, make in [
        (redlockpp.LockOptions, client.mutex),
        (redlockpp.ClientOptions, Client),
    ]:
        refusal = pytest.raises(
            InvalidArgument, typing.cast(typing.Any, make), URL, **unknown
        )
        assert list(hints.__annotations__) == str(refusal.value).split(":")[-1].split()


def test_the_manual_runs() -> None:
    page = Path(__file__).parents[3] / "docs/other-languages.md"
    code = "".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(
            "CREATE TABLE stock(sku, count, token); INSERT INTO stock VALUES(42, 5, 0)"
        )
        exec(code.replace("redis://127.0.0.1:6379", URL), {"db": db})  # noqa: S102
        assert db.execute("SELECT count, token > 0 FROM stock").fetchall() == [(4, 1)]
