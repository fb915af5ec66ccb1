# Sells stock from Python threads and tasks, with writes that the token fences.

import asyncio
import os
import sqlite3

import redlockpp

url = os.environ.get("REDLOCK_URL", "redis://127.0.0.1:6379")
client = redlockpp.Client(url, key_prefix="redlock-example:")
db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
db.executescript("CREATE TABLE stock (count, token); INSERT INTO stock VALUES (15, 0)")


def sell_one(token: int) -> bool:
    """The table refuses a holder that lost the lock while it was paused."""
    db.execute("UPDATE stock SET token = max(token, ?)", [token])
    [(count,)] = db.execute("SELECT count FROM stock")
    write = "UPDATE stock SET count = ? WHERE token = ?"
    return count > 0 and db.execute(write, [count - 1, token]).rowcount == 1


def buy_on_a_thread() -> bool:
    with client.mutex("sku:42", timeout=10) as lease:
        return sell_one(lease.token)


async def buy_in_a_task() -> bool:
    async with client.mutex("sku:42", timeout=10) as lease:
        return sell_one(lease.token)


async def main() -> None:
    threads = [asyncio.to_thread(buy_on_a_thread) for _ in range(10)]
    tasks = [buy_in_a_task() for _ in range(10)]
    sales = await asyncio.gather(*threads, *tasks)
    print(f"{sum(sales)} sold, {sales.count(False)} refused")


asyncio.run(main())
