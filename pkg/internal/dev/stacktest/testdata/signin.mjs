// A host on the official SDK that is given only a URL, and a person at its browser. It signs in, calls
// one tool, refreshes its token, and prints the result with the new access token.
import { auth, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, login, call] = process.argv.slice(2);
const redirectUrl = "http://127.0.0.1:49152/callback"; // never opened: the browser below stops there
const state = "a state & more";
const kept = {};

const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "test", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none", grant_types: ["authorization_code", "refresh_token"] },
  state: () => state,
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  redirectToAuthorization: (page) => (kept.page = page),
};

// Follows redirects and submits each form, until it is sent back to the host.
async function browse(page) {
  const cookies = new Map();
  let body;
  while (!page.href.startsWith(redirectUrl)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(page, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const html = await response.text();
    const next = response.headers.get("location") ?? html.match(/<form[^>]* action="([^"]+)"/)?.[1];
    if (!next) throw new Error(`${page} answered ${response.status}: ${html}`);
    const prompt = html.match(/name="prompt" value="(\w+)"/)?.[1];
    body = prompt && new URLSearchParams({ prompt, login, password: "any" });
    page = new URL(next, page);
  }
  return page.searchParams;
}

const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const refused = transport();
await newClient()
  .connect(refused)
  .catch((error) => {
    if (!(error instanceof UnauthorizedError)) throw error;
  });
const back = await browse(kept.page);
if (!back.has("code") || back.get("state") !== state) throw new Error(`sign-in ended with ${back}`);
await refused.finishAuth(back.get("code"));

const client = newClient();
await client.connect(transport());
const result = await client.callTool(JSON.parse(call));
await client.close();

const first = kept.tokens.access_token;
await auth(authProvider, { serverUrl: url });
if (kept.tokens.access_token === first) throw new Error("the token was not refreshed");
console.log(JSON.stringify({ text: result.content[0].text, token: kept.tokens.access_token }));
