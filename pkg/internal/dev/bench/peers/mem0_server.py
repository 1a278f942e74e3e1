"""Serve mem0's add and search over line-delimited JSON-RPC, because it has no local MCP server."""

import json
import sys
from pathlib import Path

import numpy as np
from fastembed import SparseTextEmbedding, TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from mem0 import Memory

MODEL_DIRECTORY = Path.home() / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
DIMENSIONS = 384
USER_ID = "bench"


class Embedder:
    """Equivalent of mem0's fastembed provider that loads mcp-memory-service's model files."""

    def __init__(self) -> None:
        TextEmbedding.add_custom_model(
            "minilm",
            pooling=PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf="Xenova/all-MiniLM-L6-v2"),
            dim=DIMENSIONS,
            model_file="model.onnx",
        )
        self.model = TextEmbedding("minilm", specific_model_path=str(MODEL_DIRECTORY))

    def embed(self, text: str, _action: str | None = None) -> list[float]:
        vector: list[float] = np.asarray(next(iter(self.model.embed(text)))).tolist()
        return vector


def open_memory(data_directory: Path) -> Memory:
    store = {
        "path": str(data_directory / "qdrant"),
        "on_disk": True,
        "embedding_model_dims": DIMENSIONS,
    }
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(data_directory / "history.db"),
        }
    )
    memory.embedding_model = Embedder()
    memory.vector_store._bm25_encoder = SparseTextEmbedding(
        "Qdrant/bm25", specific_model_path=str(MODEL_DIRECTORY)
    )
    return memory


def call_tool(memory: Memory, tool: str, text: str, limit: int) -> str:
    if tool == "add":
        memory.add(text, user_id=USER_ID, infer=False)
        return "stored"
    response = memory.search(text, top_k=limit, filters={"user_id": USER_ID})
    # Without the heading, a memory that starts with "Error" would be parsed as a tool error.
    return "\n".join(["Found:", *(hit["memory"] for hit in response["results"])])


def main(data_directory: Path) -> None:
    memory = open_memory(data_directory)
    for line in sys.stdin:
        request = json.loads(line)
        text = ""
        if request["method"] == "tools/call":
            arguments = request["params"]["arguments"]
            tool = request["params"]["name"]
            text = call_tool(memory, tool, arguments["text"], arguments["limit"])
        if "id" in request:
            result = {"content": [{"type": "text", "text": text}]}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
