#!/usr/bin/env node
// The `mcp-smoke` command of the npm package. It runs the binary that npm installed for this platform.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const { optionalDependencies } = require("./package.json");

// npm and `timeout` repeat a signal that the process group got too, and mean it as one.
const SAME_SIGNAL_WITHIN_MS = 200;
const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`error: ${message}`);
  // Not 1, which would say that the server failed its test.
  process.exit(2);
}

function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `mcp-smoke-${platform}`;
  if (!(name in optionalDependencies)) {
    const supported = Object.keys(optionalDependencies).map((other) => other.replace("mcp-smoke-", ""));
    fail(`mcp-smoke has no binary for ${platform}, only for ${supported.join(", ")}. Build it from source with cargo.`);
  }
  try {
    return require.resolve(`${name}/mcp-smoke${isWindows ? ".exe" : ""}`);
  } catch {
    fail(
      `${name}, the optional dependency with mcp-smoke's binary, is not installed. ` +
        `Install mcp-smoke again without --omit=optional, or add ${name}@${optionalDependencies[name]}.`,
    );
  }
}

// Node does not say whether a signal was sent to this process or to its whole group. An idle `cat` in the group does:
// it dies only in the second case. Returns a function that ends it, and resolves to whether a signal got there first.
function startWitness() {
  const cat = spawn("cat", { stdio: ["pipe", "ignore", "ignore"] });
  const wasSignalled = new Promise((resolve) => {
    cat.on("exit", (_code, signal) => resolve(signal !== null));
    cat.on("error", () => resolve(false));
  });
  return () => {
    cat.stdin?.destroy();
    return wasSignalled;
  };
}

// The binary stays in this process group, so that it can read the terminal, and so it hears Ctrl-C by itself. It takes
// a second signal as "exit without tidying up", so only those that it has not heard are passed on.
function relaySignals(send) {
  let groupWasSignalled = startWitness();
  let isSettling = false;
  async function relay(signal) {
    if (isSettling) return;
    isSettling = true;
    if (!(await groupWasSignalled())) send(signal);
    setTimeout(() => {
      groupWasSignalled = startWitness();
      isSettling = false;
    }, SAME_SIGNAL_WITHIN_MS);
  }
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, relay);
}

function runAsChild(binary, args) {
  if (isWindows) {
    // The console tells each of its processes, so this one only has to outlive the binary.
    for (const signal of ["SIGINT", "SIGBREAK", "SIGHUP"]) process.on(signal, () => {});
  } else {
    relaySignals((signal) => child.kill(signal));
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
  child.on("exit", (code, signal) => {
    if (signal === null) process.exit(code);
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
    // Node ignores some signals, such as SIGPIPE. This is how a shell reports them.
    process.exit(128 + os.constants.signals[signal]);
  });
}

const binary = findBinary();
const args = process.argv.slice(2);
try {
  // A failed execve aborts Node with a stack trace.
  fs.accessSync(binary, fs.constants.X_OK);
} catch (error) {
  fail(`cannot run ${binary}: ${error.message}`);
}
if (process.execve && !isWindows) {
  // From Node 22.15 on, this process can become the binary, which leaves nothing to pass on.
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary, args);
}
