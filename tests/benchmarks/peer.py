"""The `contend` workload on redis-py's Lock or on redlockpp. See workload.hpp for how it talks."""

import json
import mmap
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redis

# Waits so long for the lock, and works under it. Gives the time of the grant, if there was one.
Turn = Callable[[float, Callable[[], None]], float | None]

# How often redis-py polls: as the baseline does, or as it does unless told otherwise.
PAUSES = {"redis-py": 0.001, "default-redis-py": 0.1}


def on_redis_py(port: int, pause: float) -> Turn:
    client = redis.Redis("127.0.0.1", port, single_connection_client=True)
    lock = client.lock("lock:hot", timeout=30, sleep=pause)

    def turn(wait: float, work: Callable[[], None]) -> float | None:
        if not lock.acquire(blocking_timeout=wait):
            return None
        granted = time.monotonic()
        work()
        lock.release()
        return granted

    return turn


def on_redlockpp(port: int) -> Turn:
    import redlockpp  # The rows without it need no build of it.

    client = redlockpp.Client(f"127.0.0.1:{port}")
    with client.mutex("warm-up"):
        pass

    def turn(wait: float, work: Callable[[], None]) -> float | None:
        try:
            with client.mutex("hot", timeout=wait):
                granted = time.monotonic()
                work()
        except redlockpp.LockBusy:
            return None
        return granted

    return turn


def main() -> None:
    settings = dict(word.split("=", 1) for word in sys.argv[1:])
    threads, turns = int(settings["threads"]), int(settings["turns"])
    section = int(settings["section_us"]) / 1e6
    with Path(settings["ledger"]).open("r+b") as file:
        ledger = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    started = threading.Event()
    end = 0.0

    def work() -> None:
        count = ledger[0]
        if section:
            time.sleep(section)
        ledger[0] = count + 1

    def take_turns(turn: Turn) -> tuple[int, float]:
        acquisitions, longest_wait = 0, 0.0
        started.wait()
        while acquisitions < turns and (asked := time.monotonic()) < end:
            won = turn(end - asked, work)
            longest_wait = max(longest_wait, (won or time.monotonic()) - asked)
            if not won:
                break
            acquisitions += 1
        return acquisitions, longest_wait

    port, pause = int(settings["port"]), PAUSES.get(settings["lock"])
    locks = [on_redis_py(port, pause) if pause else on_redlockpp(port) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(take_turns, locks)
        print("ready", flush=True)
        sys.stdin.readline()
        cpu_before = time.process_time()
        end = time.monotonic() + int(settings["run_ms"]) / 1e3
        started.set()
        counts, waits = zip(*results, strict=True)
    cpu = time.process_time() - cpu_before
    print(json.dumps({"acquisitions": sum(counts), "longest_wait": max(waits), "cpu": cpu}))


if __name__ == "__main__":
    main()
