// The `contend` workload on redis-semaphore's Mutex, with tasks on one connection in place of
// threads. See workload.hpp for how a workload talks.

const fs = require("node:fs");
const Redis = require("ioredis");
const { Mutex } = require("redis-semaphore");

const settings = Object.fromEntries(
  process.argv.slice(2).map((word) => word.split(/=(.*)/s, 2)),
);
const ledger = fs.openSync(settings.ledger, "r+");
const sectionMs = settings.section_us / 1000;

async function work() {
  const count = new BigUint64Array(1);
  fs.readSync(ledger, count, 0, 8, 0);
  if (sectionMs > 0) await new Promise((wake) => setTimeout(wake, sectionMs));
  count[0]++;
  fs.writeSync(ledger, count, 0, 8, 0);
}

async function takeTurns(redis, end, figures) {
  for (let turn = 0; turn < settings.turns && performance.now() < end; turn++) {
    const asked = performance.now();
    const mutex = new Mutex(redis, "hot", {
      lockTimeout: 30000,
      acquireTimeout: end - asked,
      retryInterval: 1,
    });
    const won = await mutex.tryAcquire();
    figures.longest_wait = Math.max(figures.longest_wait, (performance.now() - asked) / 1000);
    if (!won) return;
    await work();
    await mutex.release();
    figures.acquisitions++;
  }
}

async function main() {
  const redis = new Redis(Number(settings.port), "127.0.0.1", { lazyConnect: true });
  await redis.connect();
  console.log("ready");
  fs.readSync(0, Buffer.alloc(1));

  const cpuBefore = process.cpuUsage();
  const end = performance.now() + Number(settings.run_ms);
  const figures = { acquisitions: 0, longest_wait: 0 };
  await Promise.all(
    Array.from({ length: settings.threads }, () => takeTurns(redis, end, figures)),
  );
  const cpu = process.cpuUsage(cpuBefore);
  console.log(JSON.stringify({ ...figures, cpu: (cpu.user + cpu.system) / 1e6 }));
  redis.disconnect();
}

main();
