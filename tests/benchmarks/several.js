// The `several` workload on npm's redlock. See workload.hpp for how a workload talks.

const fs = require("node:fs");
const Redis = require("ioredis");
const Redlock = require("redlock");

const settings = Object.fromEntries(
  process.argv.slice(2).map((word) => word.split(/=(.*)/s, 2)),
);

async function main() {
  const servers = settings.ports.split(",").map((port) => new Redis(Number(port), "127.0.0.1"));
  const redlock = new Redlock(servers);
  const names = Array.from({ length: settings.names }, (_, index) => `lock:${index}`);
  await (await redlock.lock(names, 30000)).unlock();
  console.log("ready");
  fs.readSync(0, Buffer.alloc(1));

  const acquires = [];
  const end = performance.now() + Number(settings.run_ms);
  for (let start = performance.now(); start < end; start = performance.now()) {
    const lock = await redlock.lock(names, 30000);
    acquires.push((performance.now() - start) / 1000);
    await lock.unlock();
  }
  acquires.sort((a, b) => a - b);
  console.log(JSON.stringify({ acquire: acquires[acquires.length >> 1] }));
  for (const server of servers) server.disconnect();
}

main();
