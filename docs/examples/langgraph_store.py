"""A LangGraph store for one matter. Each item is a memory, and each put a version."""

import asyncio
import hashlib
import json
import operator
import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote
from urllib.request import Request, urlopen

from langgraph.store.base import (
    BaseStore,
    GetOp,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

MAX_EXTERNAL_ID_LENGTH = 200
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def address(namespace: tuple[str, ...], key: str) -> str:
    return "langgraph:" + "".join(quote(part, safe="") + "/" for part in namespace) + key


def make_external_id(uri: str) -> str:
    """Return uri, or its hash if it is too long. Percent-encoding turns one Chinese character into nine."""
    return uri if len(uri) <= MAX_EXTERNAL_ID_LENGTH else "sha256:" + hashlib.sha256(uri.encode()).hexdigest()


def matches_filter(value: Any, condition: Any) -> bool:
    """Return whether value satisfies condition, which is a literal or a dict of operators and field conditions."""
    if not isinstance(condition, dict):
        return bool(value == condition)
    return all(matches_entry(value, name, operand) for name, operand in condition.items())


def matches_entry(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name in ORDERINGS:
        try:
            return bool(ORDERINGS[name](float(value), float(operand)))
        except (TypeError, ValueError):  # Strings, such as ISO dates, compare as text. A missing field matches nothing.
            return isinstance(value, str) and isinstance(operand, str) and bool(ORDERINGS[name](value, operand))
    if name.startswith("$"):
        raise ValueError(f"unsupported filter operator {name}")
    return isinstance(value, dict) and matches_filter(value.get(name), operand)


def fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::step], namespace[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(want in ("*", got) for want, got in pairs)


class MatterStore(BaseStore):
    def __init__(self, agent: str) -> None:
        self.agent = agent

    def call(self, operation: str, **arguments: object) -> Any:
        request = Request(
            os.environ["MEMANTO_URL"].removesuffix("/mcp") + "/v1/" + operation,
            data=json.dumps({"agent_id": self.agent, **arguments}).encode(),
            headers={"Authorization": "Bearer " + os.environ["MEMANTO_AUTH_TOKEN"], "Memanto-Agent": self.agent},
        )
        with urlopen(request, timeout=30) as response:
            return json.load(response)

    def find(self, uri: str, query: str = "*") -> Iterator[SearchItem]:
        offset, has_more = 0, True
        while has_more:
            page = self.call("recall_current", query=query, source_uri=uri, limit=100, offset=offset)
            for hit in page["results"]:
                item = json.loads(hit["content"])
                written = datetime.fromisoformat(hit["metadata"]["created_at"])
                yield SearchItem(tuple(item["namespace"]), item["key"], item["value"], written, written, hit["score"])
            offset, has_more = offset + len(page["results"]), page.get("has_more", False)

    def load_created_at(self, item: SearchItem) -> SearchItem:
        """Set item.created_at to the time of the first put since the key was last deleted."""
        external_id = make_external_id(address(item.namespace, quote(item.key, safe="")))
        offset, was_deleted = 0, True
        while offset is not None:
            page = self.call("history", external_id=external_id, offset=offset)
            for version in page["versions"]:
                if version.get("restates"):
                    continue
                if was_deleted:
                    item.created_at = datetime.fromisoformat(version["metadata"]["created_at"])
                was_deleted = version.get("retraction", False)
            offset = page.get("next_offset")
        return item

    def write(self, op: PutOp) -> None:
        uri = address(op.namespace, quote(op.key, safe=""))
        external_id = make_external_id(uri)
        if op.value is None:
            if any(self.find(uri)):
                self.call("update_memory", external_id=external_id, retract=True)
            return
        content = json.dumps({"namespace": op.namespace, "key": op.key, "value": op.value}, ensure_ascii=False)
        if self.call("remember", external_id=external_id, source_uri=uri, content=content)["duplicate"]:
            self.call("update_memory", external_id=external_id, source_uri=uri, content=content)

    def run(self, op: Op) -> Result:
        match op:
            case PutOp():
                self.write(op)
            case GetOp():
                return next(map(self.load_created_at, self.find(address(op.namespace, quote(op.key, safe="")))), None)
            case SearchOp():
                found = self.find(address(op.namespace_prefix, "*"), op.query or "*")
                matching = [item for item in found if matches_filter(item.value, op.filter or {})]
                return [self.load_created_at(item) for item in matching[op.offset :][: op.limit]]
            case ListNamespacesOp():
                used = (item.namespace for item in self.find(address((), "*")))
                fitting = {space[: op.max_depth] for space in used if all(fits(space, c) for c in op.match_conditions or ())}
                return sorted(fitting)[op.offset :][: op.limit]
        return None

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self.run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))
