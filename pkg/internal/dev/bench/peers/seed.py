"""Bulk-load a peer's store through its own storage layer.

Usage: seed.py PEER DIRECTORY TEXTS VECTORS
If the file VECTORS does not exist, the peer's own model embeds the texts.
"""

import asyncio
import hashlib
import json
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

BATCH_SIZE = 32  # a model pads a batch to its longest text
MEM0_BATCH_SIZE = 5000
Vectors: TypeAlias = NDArray[np.float32]


class PrecomputedEmbedder:
    """Replaces the peer's embedding model during seeding, and returns precomputed vectors."""

    def __init__(self, texts: list[str], vectors: Vectors) -> None:
        self.rows = {text: row for row, text in enumerate(texts)}
        self.vectors = vectors

    def encode(self, texts: list[str], **_options: object) -> Vectors:
        return self.vectors[[self.rows[text] for text in texts]]


async def seed_memory_service(directory: Path, texts: list[str], vectors: Vectors | None) -> None:
    from mcp_memory_service.models.memory import Memory
    from mcp_memory_service.storage.sqlite_vec import SqliteVecMemoryStorage
    from mcp_memory_service.utils.hashing import generate_content_hash

    storage = SqliteVecMemoryStorage(str(directory / "memory.db"))
    await storage.initialize()
    if vectors is not None:
        storage.embedding_model = PrecomputedEmbedder(texts, vectors)
    for start in range(0, len(texts), BATCH_SIZE):
        batch = texts[start : start + BATCH_SIZE]
        stored = await storage.store_batch([Memory(t, generate_content_hash(t)) for t in batch])
        if errors := [message for ok, message in stored if not ok]:
            sys.exit(errors[0])
    await storage.close()


def seed_mem0(directory: Path, texts: list[str], vectors: Vectors | None) -> None:
    from mem0_server import USER_ID, open_memory

    memory = open_memory(directory)
    store = memory.vector_store
    if vectors is None:
        vectors = np.array([memory.embedding_model.embed(text) for text in texts], dtype=np.float32)
    # Disable durability during seeding only: Qdrant commits each point separately.
    store.client._client.collections["mem0"].storage.storage.execute("PRAGMA synchronous=OFF")
    store.client._client.collections["mem0"].storage.storage.execute("PRAGMA journal_mode=OFF")
    now = datetime.now(UTC).isoformat()
    common_payload = {"user_id": USER_ID, "role": "user", "created_at": now, "updated_at": now}
    for start in range(0, len(texts), MEM0_BATCH_SIZE):
        batch = texts[start : start + MEM0_BATCH_SIZE]
        store.insert(
            vectors=vectors[start : start + len(batch)].tolist(),
            ids=[str(uuid.uuid4()) for _ in batch],
            payloads=[
                common_payload
                | {"data": t, "text_lemmatized": t, "hash": hashlib.md5(t.encode()).hexdigest()}
                for t in batch
            ],
        )
    store.client.close()


def main(peer: str, directory: str, texts_file: str, vectors_file: str) -> None:
    texts = json.loads(Path(texts_file).read_text())
    vectors = None
    if Path(vectors_file).exists():
        vectors = np.fromfile(vectors_file, dtype="<f4").reshape(len(texts), -1)
    if peer == "mem0":
        seed_mem0(Path(directory), texts, vectors)
    else:
        asyncio.run(seed_memory_service(Path(directory), texts, vectors))


if __name__ == "__main__":
    main(*sys.argv[1:])
