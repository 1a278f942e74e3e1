"""Runs seeded random commands on memory_tool and on the SDK's own file back end."""

import os
import random
import re
import sys
from pathlib import Path

from anthropic.lib.tools import ToolError
from anthropic.lib.tools._beta_builtin_memory_tool import BetaLocalFilesystemMemoryTool
from memory_tool import MatterMemory

PATHS = ["/memories/" + name for name in ["a", "b", "a", "b", "d", "d/a", "d/a", "d/e/f", "d/.h", "a/x", "é b.md"]]
PATHS += ["/memories", "/memories/d/", "/memories//a", "/memories/../x", "/etc/x"]
TEXTS = ["", "\n", " ", "one", "one\ntwo\n", "one one", "a\r\nb\r\n", "né\n\n", "(empty file)", "1\n2\n3\n4\n5\n6\ntwo"]


def command(r):
    pick = r.choice
    return pick([
        {"command": "create", "path": pick(PATHS), "file_text": pick(TEXTS)},
        {"command": "create", "path": pick(PATHS), "file_text": pick(TEXTS)},
        {"command": "view", "path": pick(PATHS)},
        {"command": "view", "path": pick(PATHS), "view_range": [r.randint(-1, 3), r.randint(-2, 4)]},
        {"command": "str_replace", "path": pick(PATHS), "old_str": pick(["one", "two", "\n", "", "é"]), "new_str": pick(TEXTS)},
        {"command": "insert", "path": pick(PATHS), "insert_line": r.randint(-1, 3), "insert_text": pick(TEXTS)},
        {"command": "delete", "path": pick(PATHS)},
        {"command": "rename", "old_path": pick(PATHS), "new_path": pick(PATHS)},
    ])


def outcome(tool, call):
    """Only whether a call failed is compared, and not the words. A directory's size is the file system's own."""
    try:
        text = tool.call(call)
    except ToolError:
        return "error"
    if not text.startswith("Here're"):
        return text
    heading, _, *entries = text.split("\n")
    return [heading] + [re.sub(r"^\S+\t(.*/)$", r"\1", entry) for entry in entries]


def drop_empty_folders(root):
    for directory, _, _ in os.walk(root, topdown=False):
        if directory != str(root) and not os.listdir(directory):
            os.rmdir(directory)


succeeded = set()
for seed in range(300):
    r, base = random.Random(seed), Path(sys.argv[1], str(seed))
    ours, theirs = MatterMemory(f"acme:m{seed}:claude"), BetaLocalFilesystemMemoryTool(str(base))
    calls = [command(r) for _ in range(16)] + [{"command": "view", "path": path} for path in ["/memories", *PATHS[:2], PATHS[5]]]
    for n, call in enumerate(calls):
        got, want = outcome(ours, call), outcome(theirs, call)
        assert got == want, (seed, calls[: n + 1], got, want)
        drop_empty_folders(base / "memories")
        if got != "error":
            succeeded.add(call["command"])
assert len(succeeded) == 6
print("agreed on 300 sequences")
