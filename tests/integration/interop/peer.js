// Takes turns at a lock with npm's redlock, as interop_test.cpp describes.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");
const Redlock = require("redlock");

async function main(port, key) {
  const client = new Redis(port, "127.0.0.1");
  const redlock = new Redlock([client], { retryCount: -1, retryDelay: 2, retryJitter: 1 });
  let turns = 0;
  for (; !(await client.exists("stop")); turns++) {
    const lock = await redlock.lock(key, 30000);
    const count = Number(await client.get("count"));
    await sleep(2);
    await client.set("count", count + 1);
    await lock.unlock();
    await sleep(5);
  }
  console.log(turns);
  client.disconnect();
}

main(Number(process.argv[2]), process.argv[3]);
