// Lets the conformance suite drive the spec profile. The suite appends its server's URL.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const { MCP_SMOKE_BIN, MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_PROTOCOL_VERSION: version, MCP_CONFORMANCE_CONTEXT } = process.env;
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT ?? '{}');
const folder = mkdtempSync(join(tmpdir(), 'conformance-'));
const write = (name, ...lines) => writeFileSync(join(folder, name), lines.filter(Boolean).join('\n'));

// Only what the suite dictates differs from the profile: the revision, and the client's own document.
write(
  'spec.toml',
  'extends = "spec"',
  'registration.document = "https://conformance-test.local/client-metadata.json"',
  version < '2026' && `mcp = { era = "legacy", version = "${version}" }`
);
write(
  'smoke.toml',
  'profiles = ["./spec.toml"]',
  context.client_id && `client.spec = { client_id = "${context.client_id}", client_secret = "${context.client_secret}" }`,
  MCP_CONFORMANCE_SCENARIO.startsWith('auth/') && 'call = [{ tool = "test-tool", read_only = true }]'
);

// The suite's own servers are not under test. They answer GET with 404, for one.
const skip = 'transport,guards,documents,calls.unknown-tool,spec.messages,protocol.stream';
const run = spawnSync(MCP_SMOKE_BIN, ['run', process.argv.at(-1), '--no-result-file', '--skip', skip], { cwd: folder, env: {}, stdio: 'inherit' });
rmSync(folder, { recursive: true });
process.exit(run.status ?? 1);
