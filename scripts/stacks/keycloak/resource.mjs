// A server on the TypeScript SDK 1 that takes a Keycloak realm's tokens, if they name it as their audience.
//
// Usage: node resource.mjs PORT ISSUER
import { InvalidTokenError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { requireBearerAuth } from '@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js';
import { getOAuthProtectedResourceMetadataUrl } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { localhostHostValidation } from '@modelcontextprotocol/sdk/server/middleware/hostHeaderValidation.js';
import express from 'express';
import { createRemoteJWKSet, jwtVerify } from 'jose';
// The lab holds scripts/servers at its top.
import { listen, mountSdk1, portArgument } from '../../notes.mjs';

const port = portArgument();
const issuer = process.argv[3];
const resource = `http://127.0.0.1:${port}/mcp`;
const keys = createRemoteJWKSet(new URL(`${issuer}/protocol/openid-connect/certs`));

const verifier = {
  async verifyAccessToken(token) {
    try {
      const { payload } = await jwtVerify(token, keys, { issuer, audience: resource });
      return { token, clientId: payload.azp, scopes: payload.scope.split(' '), expiresAt: payload.exp };
    } catch {
      throw new InvalidTokenError('Invalid or expired token');
    }
  }
};

const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(new URL(resource));
const app = express();
app.use(localhostHostValidation());
app.get(new URL(resourceMetadataUrl).pathname, (_request, response) =>
  response.json({ resource, authorization_servers: [issuer], scopes_supported: ['read', 'write'] })
);
mountSdk1(app, 'keycloak', requireBearerAuth({ verifier, resourceMetadataUrl }));
listen(app, port, resource);
