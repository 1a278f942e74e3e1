"""Download all-MiniLM-L6-v2 as ONNX to the cache under `home` that both Python peers read."""

import json
import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = [
    "onnx/model.onnx",
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
]
STOP_WORDS = """a about after all an and any are as at be been before but by can could did do does
for from had has have he her him his how i if in into is it its me my of on or our s she should so
than that the their them then there these they this to was we were what when where which who why
will with would you your"""


def main(home: Path) -> None:
    model_directory = home / ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
    model_directory.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        shutil.copyfile(hf_hub_download(REPOSITORY, name), model_directory / Path(name).name)

    # As published, the tokenizer pads every text to 128 tokens, which would slow the peers down.
    tokenizer = json.loads((model_directory / "tokenizer.json").read_text())
    tokenizer["padding"] = None
    (model_directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    (model_directory / "english.txt").write_text("\n".join(STOP_WORDS.split()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
