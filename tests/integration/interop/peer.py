"""Takes turns at a lock with redis-py, as interop_test.cpp describes."""

import sys
import time

import redis


def main(port: int, key: str) -> None:
    client = redis.Redis(host="127.0.0.1", port=port)
    turns = 0
    while not client.exists("stop"):
        with client.lock(key, timeout=30, sleep=0.002):
            count = int(client.get("count") or 0)
            time.sleep(0.002)
            client.set("count", count + 1)
        turns += 1
        time.sleep(0.005)
    print(turns)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
