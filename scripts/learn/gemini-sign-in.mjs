// Signs Gemini CLI in to many servers: gemini-sign-in.mjs BUNDLE JOBS
// `/mcp auth` exists only in the interactive interface, where it takes seconds. This makes the one call that the
// command makes, into the installed bundle, and leaves the tokens where the executable finds them.
import { readFileSync } from "node:fs";
import { join } from "node:path";

const PATIENCE = 3000;
const [bundle, jobs] = process.argv.slice(2);
const [core] = readFileSync(join(bundle, "gemini.js"), "utf8").match(/dist-\w+\.js/);
const { MCPOAuthProvider, MCPOAuthTokenStorage } = await import(join(bundle, core));

// It asks on the terminal before it opens the browser.
const print = process.stdout.write.bind(process.stdout);
const { stdin } = process;
stdin.push = () => true;
setInterval(() => stdin.listenerCount("keypress") && stdin.emit("keypress", "\r", { name: "return" }), 2);

for (const [name, url] of Object.entries(JSON.parse(readFileSync(jobs, "utf8")))) {
  const signIn = new MCPOAuthProvider(new MCPOAuthTokenStorage()).authenticate(name, { enabled: false }, url);
  const late = new Promise((_, reject) => setTimeout(reject, PATIENCE, new Error("the sign-in timed out")));
  try {
    await Promise.race([signIn, late]);
  } catch (error) {
    print(`\n${JSON.stringify({ name, complaint: error.message })}\n`);
  }
}
print("\n", () => process.exit());
