// An agent whose MCP connection is tied to one matter. Usage: node bound_agent.mjs AGENT MODEL MESSAGE
import Anthropic from "@anthropic-ai/sdk";
import { mcpTools } from "@anthropic-ai/sdk/helpers/beta/mcp";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [agent, model, message] = process.argv.slice(2);
const [tenant, matter] = agent.split(":");

const headers = {
  Authorization: `Bearer ${process.env.MEMANTO_AUTH_TOKEN}`,
  "Memanto-Agent": agent, // the model need never type an id
  "Memanto-Scope": `${tenant}:${matter}:*`, // and reaches no other matter if it does
};
const memory = new Client({ name: "example", version: "1" });
await memory.connect(new StreamableHTTPClientTransport(new URL("/mcp", process.env.MEMANTO_URL), { requestInit: { headers } }));

const { tools } = await memory.listTools();
const reply = await new Anthropic().beta.messages.toolRunner({
  model,
  max_tokens: 1024,
  system: memory.getInstructions(),
  tools: mcpTools(tools, /** @type {import("@anthropic-ai/sdk/helpers/beta/mcp").MCPClientLike} */ (memory)),
  messages: [{ role: "user", content: message }],
});
for (const block of reply.content) {
  if (block.type === "text") console.log(block.text);
}
await memory.close();
