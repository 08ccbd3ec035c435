// Runs worker.mjs on workerd.
//
// Usage: node server.mjs PORT [--require-write] [--no-dcr]
//   --require-write  names both scopes in `requiredScopes`, which cures `stepup`
//   --no-dcr         leaves `clientRegistrationEndpoint` out
//
// The file that $BREAK names is read at each request. It takes the words of catalog.mjs, and `stepup`, with which
// every POST needs the write scope.
import { existsSync, readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { Miniflare, Response, convertV4MiniflareOptions } from 'miniflare';

const port = Number(process.argv[2]);
const flag = (name) => process.argv.includes(name);

const { outputFiles } = await build({
  entryPoints: [`${import.meta.dirname}/worker.mjs`],
  bundle: true,
  format: 'esm',
  write: false,
  conditions: ['workerd', 'worker', 'browser'],
  external: ['cloudflare:*', 'node:*']
});

const worker = new Miniflare(convertV4MiniflareOptions({
  host: '127.0.0.1',
  port,
  cf: false, // Otherwise it downloads a sample of `request.cf`.
  telemetry: { enabled: false },
  modules: true,
  script: outputFiles[0].text,
  compatibilityDate: '2026-06-11',
  compatibilityFlags: ['nodejs_compat'],
  kvNamespaces: ['OAUTH_KV'],
  bindings: {
    RESOURCE: `http://127.0.0.1:${port}/mcp`,
    REQUIRED_SCOPES: flag('--require-write') ? ['tickets:read', 'tickets:write'] : ['tickets:read'],
    REGISTRATION: !flag('--no-dcr')
  },
  outboundService: () => new Response('egress closed', { status: 502 }),
  // A worker cannot read files.
  serviceBindings: {
    BREAK: () => new Response(existsSync(process.env.BREAK) ? readFileSync(process.env.BREAK, 'utf8') : '')
  }
}));
await worker.ready;
