"""The `contend` workload on redis-py's Lock. See workload.hpp for how a workload talks."""

import json
import mmap
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redis


def main() -> None:
    settings = dict(word.split("=", 1) for word in sys.argv[1:])
    threads, turns = int(settings["threads"]), int(settings["turns"])
    section = int(settings["section_us"]) / 1e6
    with Path(settings["ledger"]).open("r+b") as file:
        ledger = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    started = threading.Event()
    end = 0.0

    def take_turns(client: "redis.Redis[bytes]") -> tuple[int, float]:
        lock = client.lock("lock:hot", timeout=30, sleep=0.001)
        acquisitions, longest_wait = 0, 0.0
        started.wait()
        while acquisitions < turns and (asked := time.monotonic()) < end:
            won = lock.acquire(blocking_timeout=end - asked)
            longest_wait = max(longest_wait, time.monotonic() - asked)
            if not won:
                break
            count = ledger[0]
            if section:
                time.sleep(section)
            ledger[0] = count + 1
            lock.release()
            acquisitions += 1
        return acquisitions, longest_wait

    clients = [
        redis.Redis("127.0.0.1", int(settings["port"]), single_connection_client=True)
        for _ in range(threads)
    ]
    with ThreadPoolExecutor(threads) as pool:
        results = pool.map(take_turns, clients)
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
