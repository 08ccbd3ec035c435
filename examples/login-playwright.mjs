// Signs in through Playwright, for a login that `[login] fields` cannot do. Adapt `answer` to your pages.
//
//   npm install playwright-core
//   export SMOKE_USER=smoke@example.com SMOKE_PASSWORD=…
//   mcp-smoke run https://mcp.example.com/mcp --login-command 'node examples/login-playwright.mjs'
//
// The last argument is the authorization URL. The script prints the callback URL, and must not visit it: the callback
// belongs to the client's vendor, who would get the code. Set CHROMIUM to a browser's path if none is on PATH.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

const PATIENCE_MS = 30_000;
const { SMOKE_USER, SMOKE_PASSWORD, CHROMIUM, PATH = '' } = process.env;
if (!SMOKE_USER || !SMOKE_PASSWORD) throw new Error('set SMOKE_USER and SMOKE_PASSWORD');

const start = new URL(process.argv.at(-1));
const redirectUri = new URL(start.searchParams.get('redirect_uri'));
const isCallback = (url) => ['protocol', 'host', 'pathname'].every((part) => url[part] === redirectUri[part]);

// The password is typed only here. Add your identity provider's origin, if it has its own.
const loginOrigins = [start.origin];
let passwordSent = false;

// Takes one step on the page, if it offers one.
async function answer(page) {
  const password = page.locator('input[type=password]:visible');
  const consent = page.getByRole('button', { name: /^(allow|approve|authorize|accept|yes)\b/i }).first();
  if (await password.count()) {
    // A second try with a wrong password could lock the account.
    if (passwordSent || !loginOrigins.includes(new URL(page.url()).origin)) return;
    await page.locator('input:is([type=email], [type=text], :not([type])):visible').first().fill(SMOKE_USER);
    await password.fill(SMOKE_PASSWORD);
    passwordSent = true;
    await password.press('Enter');
  } else if (await consent.count()) {
    await consent.click();
    await consent.waitFor({ state: 'hidden' });
  }
}

// Never returns: it goes on until the callback is caught, or throws.
async function signIn(page) {
  // A server that redirects to the callback at once has this navigation aborted.
  await page.goto(start.href).catch((error) => {
    if (!error.message.includes('ERR_ABORTED')) throw error;
  });
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) await answer(page);
  throw new Error(`stuck at ${page.url().split('?')[0]}`);
}

const executablePath = CHROMIUM ?? PATH.split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
  .find(existsSync);
const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);

  // page.route() sees only the first request of a redirect chain, and the callback is usually a later one.
  // The DevTools protocol pauses every hop, before it is sent.
  const devtools = await page.context().newCDPSession(page);
  const callback = new Promise((resolve) => {
    devtools.on('Fetch.requestPaused', ({ requestId, request }) => {
      if (isCallback(new URL(request.url))) {
        // Aborted, not answered: a page at that address would fetch the vendor's favicon.
        const abort = devtools.send('Fetch.failRequest', { requestId, errorReason: 'Aborted' });
        resolve(abort.then(() => request.url + (request.urlFragment ?? '')));
      } else {
        devtools.send('Fetch.continueRequest', { requestId }).catch(() => {}); // The page may have dropped it.
      }
    });
  });
  await devtools.send('Fetch.enable');

  console.log(await Promise.race([callback, signIn(page)]));
} finally {
  await browser.close();
}
