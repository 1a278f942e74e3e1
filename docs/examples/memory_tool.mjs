// Claude's memory tool, kept in memanto-mcp. Usage: node memory_tool.mjs AGENT MODEL MESSAGE
import Anthropic from "@anthropic-ai/sdk";
import { betaMemoryTool } from "@anthropic-ai/sdk/helpers/beta/memory";

const [agent, model, message] = process.argv.slice(2);

/**
 * Passes on a call as the model made it. The program chooses the matter, and the model cannot.
 * @param {object} input
 * @returns {Promise<string>}
 */
async function pass(input) {
  const response = await fetch(new URL("/v1/memory_tool", process.env.MEMANTO_URL), {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.MEMANTO_AUTH_TOKEN}`, "Memanto-Agent": agent },
    body: JSON.stringify({ input }),
  });
  if (!response.ok) throw new Error(await response.text());
  const result = /** @type {{text: string, is_error: boolean}} */ (await response.json());
  if (result.is_error) throw new Error(result.text);
  return result.text;
}

const memory = betaMemoryTool({ view: pass, create: pass, str_replace: pass, insert: pass, delete: pass, rename: pass });
const reply = await new Anthropic().beta.messages.toolRunner({
  model, max_tokens: 1024, tools: [memory], messages: [{ role: "user", content: message }],
});
for (const block of reply.content) {
  if (block.type === "text") console.log(block.text);
}
