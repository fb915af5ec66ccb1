"""The package under asyncio."""

import asyncio
import random
import threading
import time
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PATIENCE, URL, eventually, frozen_server

from redlockpp import Client, JobOutcome, Lease, Lock, LockBusy, LockLost, Term


async def enter(lock: Lock) -> None:
    async with lock:
        await asyncio.sleep(0)


def test_tasks_exclude_each_other(client: Client, name: str) -> None:
    lock, tokens = client.mutex(name), []

    async def work() -> None:
        async with lock as lease:
            tokens.append(lease.token)
            await lease.async_extend(60)
            assert tokens[-1] == lease.token

    async def main() -> None:
        await asyncio.gather(*(work() for _ in range(200)))

    asyncio.run(main())
    assert tokens == sorted(set(tokens)) and len(tokens) == 200


def test_another_task_does_not_reenter(client: Client, name: str) -> None:
    lock = client.recursive_mutex(name, timeout=0)

    async def main() -> None:
        async with lock:
            await enter(lock)
            with pytest.raises(LockBusy):
                await asyncio.create_task(enter(lock))

    asyncio.run(main())


def test_leaving_a_lost_lock_raises(client: Client, name: str) -> None:
    async def main() -> None:
        async with client.mutex(name):
            client.force_release(name)

    with pytest.raises(LockLost):
        asyncio.run(main())


def test_the_loop_runs_while_redis_is_frozen(name: str) -> None:
    client = Client(URL, command_timeout=600)

    async def main() -> None:
        held = client.mutex(name + "2")
        await held.__aenter__()
        with frozen_server():
            calls = asyncio.gather(enter(client.mutex(name)), held.__aexit__(None))
            done, _ = await asyncio.wait([calls], timeout=0.2)
            assert not done
        await calls

    asyncio.run(main())


def test_a_cancelled_task_holds_nothing(client: Client, name: str) -> None:
    kept = []  # A traceback keeps its frames, so the lock must not wait for their end.

    async def main() -> None:
        for _ in range(300):
            task = asyncio.create_task(enter(client.mutex(name)))
            await asyncio.sleep(0)
            # The grant may come before the cancellation.
            time.sleep(random.random() / 2000)  # noqa: ASYNC251
            for _ in range(random.randrange(4)):
                await asyncio.sleep(0)
            task.cancel()
            try:
                await task
            except asyncio.CancelledError as error:
                kept.append(error)
            await enter(client.mutex(name, timeout=PATIENCE))

    asyncio.run(main())
    assert kept
    eventually(lambda: not client.inspect(name).holders)


def test_a_cancelled_job_is_still_to_do(client: Client, name: str) -> None:
    job = client.once_for(name, 600)

    async def main() -> list[JobOutcome]:
        started = asyncio.Event()

        async def hang(_: Lease) -> None:
            started.set()
            await asyncio.Future()

        task = asyncio.create_task(job.async_run(PATIENCE, hang))
        await started.wait()
        task.cancel()
        return [
            await job.async_run(PATIENCE, lambda _: asyncio.sleep(0)) for _ in range(2)
        ]

    assert asyncio.run(main()) == [JobOutcome.ran, JobOutcome.done]


def test_generators_that_end_on_other_tasks_give_their_permits_back(
    client: Client, name: str
) -> None:
    permits = client.semaphore(name, 2)

    async def stream() -> AsyncGenerator[None, None]:
        async with permits:
            yield

    async def main() -> None:
        streams = [stream(), stream()]
        await asyncio.gather(*(anext(each) for each in streams))
        await asyncio.gather(*(each.aclose() for each in streams))

    asyncio.run(main())
    eventually(lambda: not client.inspect(name).holders)


def test_a_block_that_lost_its_lock_leaves_a_later_blocks_alone(
    client: Client, name: str
) -> None:
    mutex = client.mutex(name)

    def block() -> Generator[Lease, None, None]:
        with mutex as lease:
            yield lease

    first, second = block(), block()
    next(first)
    client.force_release(name)
    later = next(second)
    with pytest.raises(LockLost):
        next(first)
    assert later.held
    second.close()


def test_a_term_hears_of_its_end_while_the_loops_threads_are_busy(
    client: Client, name: str
) -> None:
    election, free = client.election(name), threading.Event()

    async def lead(term: Term) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, free.wait)
        loop.call_soon(election.resign)
        try:
            assert not await asyncio.wait_for(term.async_wait_for(3600), PATIENCE)
        finally:
            free.set()

    asyncio.run(election.async_run(lead))
