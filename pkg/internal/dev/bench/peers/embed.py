"""Embed texts with all-MiniLM-L6-v2 on ONNX Runtime, and print the elapsed seconds.

Usage: embed.py TEXTS VECTORS BATCH_SIZE [MAX_TOKENS]
Texts are batched by token count to minimize padding.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

MODEL_DIRECTORY = Path.home() / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
DIMENSIONS = 384


def main(texts_file: str, vectors_file: str, batch_size: str, max_tokens: str = "") -> None:
    texts = json.loads(Path(texts_file).read_text())
    tokenizer = Tokenizer.from_file(str(MODEL_DIRECTORY / "tokenizer.json"))
    if max_tokens:
        tokenizer.enable_truncation(int(max_tokens))
    session = onnxruntime.InferenceSession(str(MODEL_DIRECTORY / "model.onnx"))
    vectors = np.zeros((len(texts), DIMENSIONS), dtype="<f4")

    start = time.perf_counter()
    tokens = [encoded.ids for encoded in tokenizer.encode_batch(texts)]
    sorted_indexes = sorted(range(len(texts)), key=lambda i: len(tokens[i]))
    for offset in range(0, len(sorted_indexes), int(batch_size)):
        rows = sorted_indexes[offset : offset + int(batch_size)]
        ids = np.zeros((len(rows), len(tokens[rows[-1]])), dtype=np.int64)
        mask = np.zeros_like(ids)
        for n, row in enumerate(rows):
            ids[n, : len(tokens[row])] = tokens[row]
            mask[n, : len(tokens[row])] = 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        summed = np.einsum("btw,bt->bw", session.run(None, inputs)[0], mask.astype(np.float32))
        vectors[rows] = summed / np.linalg.norm(summed, axis=1, keepdims=True)
    print(time.perf_counter() - start)
    vectors.tofile(vectors_file)


if __name__ == "__main__":
    main(*sys.argv[1:])
