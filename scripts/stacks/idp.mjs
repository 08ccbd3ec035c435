// oidc-provider as a company's identity provider: no dynamic registration, and one client, fastmcp_proxy.py.
//
// Usage: node idp.mjs PORT PROXY_PORT [--opaque]
//   --opaque  issues access tokens that are not JWTs, as many providers do
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import Provider from 'oidc-provider';

const [port, proxyPort] = process.argv.slice(2).map(Number);
const proxy = `http://127.0.0.1:${proxyPort}`;
const accessTokenFormat = process.argv.includes('--opaque') ? 'opaque' : 'jwt';
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [privateKey.export({ format: 'jwk' })] },
  cookies: { keys: [randomUUID()] },
  scopes: ['openid', 'offline_access', 'read', 'write'],
  issueRefreshToken: () => true,
  clients: [{
    client_id: 'proxy',
    client_secret: 'lab-proxy-secret-0123456789',
    redirect_uris: [`${proxy}/auth/callback`],
    grant_types: ['authorization_code', 'refresh_token']
  }],
  features: {
    devInteractions: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      defaultResource: () => `${proxy}/mcp`,
      getResourceServerInfo: (_context, audience) => ({ scope: 'openid read write', audience, accessTokenFormat })
    }
  }
}).listen(port, '127.0.0.1');
