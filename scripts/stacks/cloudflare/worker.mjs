// Cloudflare's workers-oauth-provider and `agents`, with one form for both login and consent.
import {
  AuthorizationError, CimdFetchError, OAuthProvider, insufficientScope
} from '@cloudflare/workers-oauth-provider';
import { McpServer } from '@modelcontextprotocol/server';
import { createMcpHandler } from 'agents/mcp/server';
import { env } from 'cloudflare:workers';
import { z } from 'zod';
import { addCatalog } from '../catalog.mjs';

const SCOPES = ['tickets:read', 'tickets:write'];

const escape = (text) => String(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

const store = {
  list: async () => (await env.OAUTH_KV.get('tickets', 'json')) ?? [{ id: 1, title: 'First' }],
  async add(title) {
    const tickets = await store.list();
    await env.OAUTH_KV.put('tickets', JSON.stringify([...tickets, { id: tickets.length + 1, title }]));
  }
};

async function showForm(request, oauth) {
  const asked = await oauth.parseAuthRequest(request);
  const { clientName, scope } = await oauth.describeConsent(asked);
  const { handle, headers } = await oauth.beginConsent(asked);
  const box = (name) => `<label><input type="checkbox" name="scope" value="${name}" checked> ${name}</label>`;
  headers.set('content-type', 'text/html; charset=utf-8');
  return new Response(`<!doctype html><h1>Allow ${escape(clientName)}?</h1>
<form method="post">
  <input type="hidden" name="handle" value="${escape(handle)}">
  ${scope.map(escape).map(box).join('')}
  <input name="username"><input name="password" type="password">
  <button name="decision" value="approve">Allow</button><button name="decision" value="deny">Deny</button>
</form>`, { headers });
}

async function takeForm(request, oauth) {
  const form = await request.formData();
  const handle = String(form.get('handle'));
  if (form.get('decision') !== 'approve') {
    const { headers } = await oauth.denyConsent(request, handle);
    return new Response(null, { status: 302, headers });
  }
  if (form.get('password') !== 'lab-password-1') return new Response('Wrong password', { status: 401 });
  const consent = await oauth.approveConsent(request, handle, { scope: form.getAll('scope').map(String) });
  const { redirectTo } = await oauth.completeAuthorization({
    request: consent.request,
    userId: String(form.get('username')),
    scope: consent.request.scope,
    metadata: {},
    props: {}
  });
  consent.headers.set('location', redirectTo);
  return new Response(null, { status: 302, headers: consent.headers });
}

async function authorize(request, { OAUTH_PROVIDER }) {
  if (new URL(request.url).pathname !== '/authorize') return new Response('Not found', { status: 404 });
  try {
    return await (request.method === 'GET' ? showForm : takeForm)(request, OAUTH_PROVIDER);
  } catch (error) {
    if (!(error instanceof AuthorizationError || error instanceof CimdFetchError)) throw error;
    if (error.redirectTo) return Response.redirect(error.redirectTo, 302);
    return new Response(error.description ?? 'This app could not be verified.', { status: 400 });
  }
}

async function serveTickets(request, bindings, context) {
  const broken = new Set((await (await bindings.BREAK.fetch('http://break/')).text()).split(/\s+/));
  const scopes = context.auth.scope;
  if (broken.has('stepup') && request.method !== 'GET' && !scopes.includes('tickets:write')) {
    return insufficientScope(context.auth, SCOPES);
  }
  const build = () => addCatalog(new McpServer({ name: 'tickets', version: '1.0.0' }), z, { scopes, broken, store });
  return createMcpHandler(build)(request, bindings, context);
}

export default new OAuthProvider({
  apiRoute: '/mcp',
  apiHandler: { fetch: serveTickets },
  defaultHandler: { fetch: authorize },
  authorizeEndpoint: '/authorize',
  tokenEndpoint: '/oauth/token',
  ...(env.REGISTRATION && { clientRegistrationEndpoint: '/oauth/register' }),
  scopesSupported: [...SCOPES, 'offline_access'],
  requiredScopes: env.REQUIRED_SCOPES,
  resourceMetadata: { resource: env.RESOURCE }
});
