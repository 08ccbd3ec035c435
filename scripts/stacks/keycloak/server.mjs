// Keycloak, in memory. It is slow to start, so each set-up is a realm of the one server and not a flag.
//
// Usage: node server.mjs PORT RESOURCE_URL
//   mcp             realm.json, which works with every client
//   default-hosts   leaves the policy Trusted Hosts as a new realm has it
//   default-scopes  leaves the policy Allowed Client Scopes as a new realm has it
//   no-audience     has no Audience mapper
import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';

const [port, resource] = process.argv.slice(2);
const home = `${import.meta.dirname}/home`;

const policy = (realm, name) => Object.values(realm.components).flat().find((each) => each.name === name);
const CHANGES = {
  mcp() {},
  'default-hosts'(realm) {
    const { config } = policy(realm, 'Trusted Hosts');
    delete config['trusted-hosts'];
    config['host-sending-registration-request-must-match'] = ['true'];
  },
  'default-scopes'(realm) {
    delete policy(realm, 'Allowed Client Scopes').config['allowed-client-scopes'];
  },
  'no-audience'(realm) {
    for (const scope of realm.clientScopes) delete scope.protocolMappers;
  }
};

mkdirSync(`${home}/data/import`, { recursive: true });
for (const [name, change] of Object.entries(CHANGES)) {
  const realm = { ...JSON.parse(readFileSync(`${import.meta.dirname}/realm.json`, 'utf8')), realm: name };
  change(realm);
  writeFileSync(`${home}/data/import/${name}-realm.json`, JSON.stringify(realm));
}

// `start` builds the server the first time, and keeps the build.
const keycloak = spawn(`${home}/bin/kc.sh`, [
  'start', '--import-realm', '--db=dev-mem', '--cache=local',
  '--http-enabled=true', '--http-host=127.0.0.1', `--http-port=${port}`, `--hostname=http://127.0.0.1:${port}`
], {
  stdio: ['ignore', 'inherit', 'inherit'],
  // The optimizing compiler costs more than it earns in so short a life.
  env: { ...process.env, MCP_RESOURCE: resource, JAVA_OPTS_APPEND: '-XX:TieredStopAtLevel=1' }
});
process.on('SIGTERM', () => keycloak.kill());
keycloak.on('exit', (status) => process.exit(status ?? 1));
