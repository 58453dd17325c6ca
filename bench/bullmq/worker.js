// BullMQ doing the benchmark's job. Arguments: the Redis port, the PostgreSQL
// URL and the job's SQL. Standard input has a line "id due-in-unix-ms" per
// order, then an empty line, which is answered once they are queued. The next
// line starts the worker, and the end of input stops it.
import { createInterface } from "node:readline";
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";
import pg from "pg";

const [port, url, text] = process.argv.slice(2);
const connection = new Redis(Number(port), "127.0.0.1", { maxRetriesPerRequest: null });
const queue = new Queue("orders", { connection });
const pool = new pg.Pool({ connectionString: url, max: 16 });

let jobs = [];
let queued = false;
for await (const line of createInterface({ input: process.stdin })) {
  if (queued) {
    new Worker("orders", (job) => pool.query({ name: "job", text, values: [job.data] }).then(() => {}), {
      connection,
      concurrency: 200,
      removeOnComplete: { count: 0 },
    });
    continue;
  }
  if (line) jobs.push(line.split(" "));
  if (!line || jobs.length === 1000) {
    const timestamp = Date.now();
    await queue.addBulk(jobs.map(([data, due]) => ({ name: "cancel", data, opts: { timestamp, delay: Math.max(0, due - timestamp) } })));
    jobs = [];
  }
  if (!line) {
    queued = true;
    console.log("queued");
  }
}
process.exit(0);
