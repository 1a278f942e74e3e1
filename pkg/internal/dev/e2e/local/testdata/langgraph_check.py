"""Runs seeded random operations on the example store and on LangGraph's own."""

import random

from langgraph.store.memory import InMemoryStore
from langgraph_store import MatterStore

FILTERS = [
    {"n": 2},
    {"n": {"$eq": 2}},
    {"n": {"$ne": 2}},
    {"n": {"$gt": 1}},
    {"n": {"$gte": 1, "$lt": 2}},
    {"n": {"$lte": 1}},
    {"client": {"tier": {"$eq": "gold"}}},
]
KEYS = ["k", "K", "k*", "x y", "客户关于合同终止通知期限和违约赔偿责任的最新意见"]
VALUES = [None, {"n": 1}, {"n": 2, "text": "notice", "client": {"tier": "gold", "id": 7}}]

ours, theirs = MatterStore("acme:matter-1:graph"), InMemoryStore()
pick = random.Random(1).choice
for step in range(150):
    space = pick([("a",), ("a", "b"), ("a/b",), ("ab", "é")])
    key, value = pick(KEYS), pick(VALUES)
    condition = pick(FILTERS)
    seen = []
    for store in ours, theirs:
        if value:
            store.put(space, key, value)
        else:
            store.delete(space, key)
        item = store.get(space, "k")
        found = sorted((i.namespace, i.key) for i in store.search(("a",), filter=condition, limit=100))
        used = [n for n in store.list_namespaces(prefix=("a",)) if any(i.namespace == n for i in store.search(n, limit=100))]
        seen.append((item and item.value, found, used))
    assert seen[0] == seen[1], (step, seen)
assert all(item.value["text"] == "notice" for item in ours.search((), query="notice"))

ours.put(("dates",), "k", {"n": 1})
first = ours.get(("dates",), "k")
ours.put(("dates",), "k", {"n": 2})
for second in ours.get(("dates",), "k"), ours.search(("dates",))[0]:
    assert second.created_at == first.created_at < second.updated_at, (first, second)
ours.delete(("dates",), "k")
ours.put(("dates",), "k", {"n": 3})
third = ours.get(("dates",), "k")
assert third.created_at == third.updated_at > second.updated_at, (second, third)
print("agreed")
