// Runs the jobs of drive_program.py, a few at a time, and prints each outcome.
import { readFileSync } from "node:fs";

const AT_ONCE = 12;
const print = process.stdout.write.bind(process.stdout);

// `attempt` fills in the outcome, and throws the client's complaint.
export async function runJobs(attempt) {
  const jobs = JSON.parse(readFileSync(process.argv.at(-1), "utf8"));
  async function work() {
    for (let job; (job = jobs.shift()); ) {
      const outcome = { name: job.name, connected: false, tools: [], call_worked: false, complaint: "" };
      let timer;
      const late = new Promise((_, reject) => (timer = setTimeout(reject, job.patience * 1000, "timed out")));
      await Promise.race([attempt(job, outcome), late]).catch((error) => (outcome.complaint = String(error)));
      clearTimeout(timer);
      print(`\n${JSON.stringify(outcome)}\n`);
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

// The name of the tool to call, if the job calls one.
export function toolToCall(job, outcome) {
  return job.calls ? outcome.tools.find((name) => name !== job.uncalled) : undefined;
}
