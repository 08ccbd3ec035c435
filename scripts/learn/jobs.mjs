// Runs the jobs of drive_program.py, a few at a time, and prints each outcome.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const AT_ONCE = 8;
const MOST_WAITING = 100;
const IDLE_WINDOW = 30;
const print = process.stdout.write.bind(process.stdout);

// `attempt` fills in the outcome, and throws the client's complaint.
export async function runJobs(attempt) {
  const jobs = JSON.parse(readFileSync(process.argv.at(-1), "utf8"));
  const running = new Set();
  for (const job of jobs) {
    const task = runJob(job, attempt).then(() => running.delete(task));
    running.add(task);
    await roomBeside(running);
  }
  await Promise.all(running);
}

async function runJob(job, attempt) {
  const outcome = { name: job.name, connected: false, tools: [], call_worked: false, complaint: "" };
  let timer;
  const late = new Promise((_, reject) => (timer = setTimeout(reject, job.patience * 1000, "timed out")));
  await Promise.race([attempt(job, outcome), late]).catch((error) => (outcome.complaint = String(error)));
  clearTimeout(timer);
  print(`\n${JSON.stringify(outcome)}\n`);
}

// Jobs that only wait for their time-out leave the process idle, so more may start beside them.
async function roomBeside(running) {
  while (running.size >= AT_ONCE) {
    const before = performance.eventLoopUtilization();
    await Promise.race([...running, sleep(IDLE_WINDOW)]);
    if (performance.eventLoopUtilization(before).utilization < 0.5 && running.size < MOST_WAITING) return;
  }
}

// The name of the tool to call, if the job calls one.
export function toolToCall(job, outcome) {
  return job.calls ? outcome.tools.find((name) => name !== job.uncalled) : undefined;
}
