// Better Auth's MCP plugin and the TypeScript SDK 2. Script builds the login and consent pages, as in a React app.
//
// Usage: node server.mjs PORT [FLAG...]
//   --infer         infers a client's application type, so that one with a loopback callback can register
//   --no-audience   calls requireMcpAuth without `resource`, so that it refuses every token
//   --no-dcr        leaves dynamic registration off, as it is by default
//   --cimd          takes client metadata documents, but can fetch none
//   --modern-only   refuses clients that begin with `initialize`
//   --rate-limit    limits requests, as it does in production
//   --short-tokens  lets access tokens expire after 20 s
//
// The file that $BREAK names is read at each request. It takes the words of catalog.mjs, and `token500`.
import { existsSync, readFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { cimd } from '@better-auth/cimd';
import { mcp, requireMcpAuth } from '@better-auth/mcp';
import { serve } from '@hono/node-server';
import { McpServer, createMcpHandler } from '@modelcontextprotocol/server';
import { betterAuth } from 'better-auth';
import { getMigrations } from 'better-auth/db/migration';
import { jwt } from 'better-auth/plugins';
import { z } from 'zod';
import { addCatalog } from '../catalog.mjs';

const port = Number(process.argv[2]);
const baseURL = `http://127.0.0.1:${port}`;
const resource = `${baseURL}/mcp`;
const flag = (name) => process.argv.includes(name);
const broken = () => new Set(existsSync(process.env.BREAK) ? readFileSync(process.env.BREAK, 'utf8').split(/\s+/) : []);

const plugins = [
  jwt(),
  mcp({
    loginPage: '/login',
    consentPage: '/consent',
    resource,
    scopes: ['openid', 'profile', 'email', 'offline_access', 'tickets:read', 'tickets:write'],
    ...(!flag('--no-dcr') && { allowDynamicClientRegistration: true, allowUnauthenticatedClientRegistration: true }),
    ...(flag('--infer') && { clientRegistrationDefaultApplicationType: 'infer' }),
    ...(flag('--short-tokens') && { accessTokenExpiresIn: 20 })
  })
];
if (flag('--cimd')) {
  const fetchClientMetadataResource = () => Promise.reject(new Error('egress closed'));
  plugins.push(cimd({ metadataProfile: 'mcp-2026-07-28', fetchClientMetadataResource }));
}
const options = {
  baseURL,
  secret: 'lab-only-secret-0123456789abcdefghijklmnop',
  database: new DatabaseSync(':memory:'),
  telemetry: { enabled: false },
  emailAndPassword: { enabled: true },
  rateLimit: { enabled: flag('--rate-limit') },
  plugins
};
await (await getMigrations(options)).runMigrations();
const auth = betterAuth(options);
await auth.api.signUpEmail({ body: { name: 'Smoke', email: 'smoke@example.test', password: 'lab-password-1' } });

const tickets = [{ id: 1, title: 'First' }];
const store = { list: async () => tickets, add: async (title) => tickets.push({ id: tickets.length + 1, title }) };

function serveTickets(request, claims) {
  const catalog = { scopes: String(claims.scope ?? '').split(' '), broken: broken(), store };
  const build = () => addCatalog(new McpServer({ name: 'tickets', version: '1.0.0' }), z, catalog);
  return createMcpHandler(build, flag('--modern-only') ? { legacy: 'reject' } : {}).fetch(request);
}
const endpoint = requireMcpAuth(auth, serveTickets, flag('--no-audience') ? {} : { resource });

// A page whose form exists only once its script has run, and which posts JSON to Better Auth's API.
function page(controls, path, fixed = {}) {
  const html = `<!doctype html><title>Tickets</title><div id="root"></div>
<script type="module">
  const root = document.getElementById('root');
  root.innerHTML = ${JSON.stringify(`<form>${controls}<p role="alert"></p></form>`)};
  root.onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(event.target));
    const response = await fetch('/api/auth/${path}', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ...fields, ...${JSON.stringify(fixed)}, oauth_query: location.search.slice(1) })
    });
    const answer = await response.json();
    if (response.ok) location.href = answer.url ?? answer.redirect_uri;
    else root.querySelector('[role=alert]').textContent = answer.message;
  };
</script>`;
  return new Response(html, { headers: { 'content-type': 'text/html' } });
}

const LOGIN = `<label>Email <input name="email" type="email"></label>
<label>Password <input name="password" type="password"></label><button>Sign in</button>`;

function route(request) {
  const { pathname } = new URL(request.url);
  if (pathname === '/mcp') {
    if (request.method === 'POST') return endpoint(request);
    return new Response(null, { status: 405, headers: { allow: 'POST' } });
  }
  if (pathname === '/login') return page(LOGIN, 'sign-in/email');
  if (pathname === '/consent') return page('<button>Allow</button>', 'oauth2/consent', { accept: true });
  if (pathname.endsWith('/oauth2/token') && broken().has('token500')) {
    return new Response('Internal Server Error', { status: 500 });
  }
  return auth.handler(request);
}

serve({ hostname: '127.0.0.1', port, fetch: route });
