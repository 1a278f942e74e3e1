"""Claude's memory tool, kept in memanto-mcp. Usage: memory_tool.py AGENT MODEL MESSAGE"""

import json
import os
import sys
from urllib.request import Request, urlopen

from anthropic import Anthropic
from anthropic.lib.tools import BetaBuiltinFunctionTool, ToolError
from anthropic.types.beta import BetaMemoryTool20250818Param


class MatterMemory(BetaBuiltinFunctionTool):
    """Passes on each call as the model made it. The program chooses the matter, and the model cannot."""

    def __init__(self, agent: str) -> None:
        self.agent = agent

    def to_dict(self) -> BetaMemoryTool20250818Param:
        return {"type": "memory_20250818", "name": "memory"}

    def call(self, input: object) -> str:
        request = Request(
            os.environ["MEMANTO_URL"].removesuffix("/mcp") + "/v1/memory_tool",
            data=json.dumps({"input": input}).encode(),
            headers={"Authorization": "Bearer " + os.environ["MEMANTO_AUTH_TOKEN"], "Memanto-Agent": self.agent},
        )
        with urlopen(request, timeout=30) as response:
            result = json.load(response)
        if result["is_error"]:
            raise ToolError(result["text"])
        return str(result["text"])


if __name__ == "__main__":
    agent, model, message = sys.argv[1:]
    runner = Anthropic().beta.messages.tool_runner(
        model=model, max_tokens=1024, tools=[MatterMemory(agent)], messages=[{"role": "user", "content": message}]
    )
    for block in runner.until_done().content:
        if block.type == "text":
            print(block.text)
