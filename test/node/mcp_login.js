// Usage: node mcp_login.js URL
// Logs in to an MCP server with the SDK's OAuth client, pings it, and prints all that it was given.
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const redirectUrl = "http://127.0.0.1:8976/callback";
const held = { tokens: [] };
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => held.client,
  saveClientInformation: (client) => (held.client = client),
  tokens: () => held.tokens.at(-1),
  saveTokens: (tokens) => held.tokens.push(tokens),
  codeVerifier: () => held.verifier,
  saveCodeVerifier: (verifier) => (held.verifier = verifier),
  redirectToAuthorization: () => {},
};
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const client = () => new Client({ name: "test", version: "1" });

const first = transport();
try {
  await client().connect(first);
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
  await first.finishAuth("the-code");
}
const session = client();
await session.connect(transport());
await session.ping();
await session.close();
console.log(JSON.stringify(held));
