// Tries servers with the client of an official TypeScript SDK: typescript.mjs NODE_MODULES 1|2 JOBS
// It is the least that an application does: connect, sign in if asked to, list the tools, and call one.
import { createRequire } from "node:module";
import { join } from "node:path";
import { runJobs, toolToCall } from "./jobs.mjs";

const [modules, major] = process.argv.slice(2);
const require = createRequire(join(modules, "index.js"));
const parts = major === "1" ? ["index", "streamableHttp", "auth"].map((part) => `sdk/client/${part}.js`) : ["client"];
const sdk = Object.assign({}, ...parts.map((part) => require(`@modelcontextprotocol/${part}`)));
// Nothing listens there: the redirect is read, not followed.
const CALLBACK = "http://127.0.0.1:1/callback";

function authProvider() {
  const kept = {};
  return {
    kept,
    redirectUrl: CALLBACK,
    clientMetadata: {
      client_name: "mcp-smoke",
      redirect_uris: [CALLBACK],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => "made-up-state",
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    redirectToAuthorization: (url) => void (kept.page = url),
  };
}

async function connect(job) {
  const provider = job.signs_in ? authProvider() : undefined;
  const options = job.modern && major !== "1" ? { versionNegotiation: { mode: "auto" } } : {};
  const newClient = () => new sdk.Client({ name: "mcp-smoke", version: "1.0.0" }, options);
  const newTransport = () => new sdk.StreamableHTTPClientTransport(new URL(job.url), { authProvider: provider });
  let client = newClient();
  const transport = newTransport();
  try {
    await client.connect(transport);
  } catch (error) {
    if (!provider?.kept.page) throw error;
    const redirect = await fetch(provider.kept.page, { redirect: "manual" });
    const query = new URL(redirect.headers.get("location")).searchParams;
    // Both leave `state` to the application, so it is not checked here.
    await transport.finishAuth(major === "1" ? query.get("code") : query);
    client = newClient();
    await client.connect(newTransport());
  }
  return client;
}

await runJobs(async (job, outcome) => {
  const client = await connect(job);
  outcome.connected = true;
  try {
    outcome.tools = (await client.listTools()).tools.map((tool) => tool.name);
    const name = toolToCall(job, outcome);
    if (name !== undefined) {
      outcome.call_worked = !(await client.callTool({ name, arguments: job.arguments })).isError;
    }
  } finally {
    await client.close();
  }
});
