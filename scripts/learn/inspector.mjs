// Tries servers with MCP Inspector's command line: inspector.mjs PACKAGE JOBS
// The executable hands its arguments to `runCli`. This does the same, many times in one process.
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { runJobs, toolToCall } from "./jobs.mjs";

process.env.MCP_AUTO_OPEN_ENABLED = "true";
process.env.MCP_INSPECTOR_SECRET_STORE = "memory";
const { runCli } = await import(join(process.argv[2], "clients/cli/build/index.js"));

const invocation = new AsyncLocalStorage();
process.stdout.write = (text, done) => {
  invocation.getStore()?.printed.push(text);
  done?.();
  return true;
};
// Either would have ended the executable.
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => invocation.getStore()?.crash(error));
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function invoke(job, ...more) {
  const flags = ["--format", "json", ...more];
  if (job.modern) flags.push("--protocol-era", "auto");
  if (job.signs_in) flags.push("--callback-url", `http://127.0.0.1:${await freePort()}/oauth/callback`);
  const printed = [];
  await new Promise((resolve, crash) => {
    invocation.run({ printed, crash }, () => runCli(["node", "mcp-inspector", job.url, ...flags]).then(resolve, crash));
  });
  return JSON.parse(printed.at(-1)).result;
}

await runJobs(async (job, outcome) => {
  const { tools } = await invoke(job, "--method", "tools/list");
  outcome.connected = true;
  outcome.tools = tools.map((tool) => tool.name);
  const tool = toolToCall(job, outcome);
  if (tool !== undefined) {
    const toolArguments = JSON.stringify(job.arguments);
    await invoke(job, "--method", "tools/call", `--tool-name=${tool}`, "--tool-args-json", toolArguments);
    outcome.call_worked = true;
  }
});
