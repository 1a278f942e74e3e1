"""Runs a tenant through a client that was generated from the OpenAPI document.

Usage: client.py FOLDER_OF_THE_CLIENT URL OPERATOR_KEY
"""

import sys

sys.path.insert(0, sys.argv[1])

from memanto import AuthenticatedClient, models
from memanto.api.memory import create_agent, recall_current, remember
from memanto.api.operate import create_key, erase, set_hold, subject

OPEN, HELD = "acme:matter-1:jdoe", "acme:matter-2:jdoe"
operator = AuthenticatedClient(base_url=sys.argv[2], token=sys.argv[3])

made = create_key.sync(
    client=operator,
    body=models.CreateKeyRequest(name="jdoe", role=models.CreateKeyRequestRole.WRITER, scope=["acme:*"]),
)
jdoe = AuthenticatedClient(base_url=sys.argv[2], token=made.key)
for agent in OPEN, HELD:
    create_agent.sync(client=jdoe, body=models.CreateAgentRequest(agent_id=agent))
    remember.sync(client=jdoe, body=models.RememberRequest(agent_id=agent, content="Roe, Jane is a witness."))


def found():
    result = recall_current.sync(client=jdoe, body=models.RecallCurrentRequest(agent_id="acme:*", query="witness"))
    return sorted(hit.agent_id for hit in result.results)


assert found() == [OPEN, HELD]
hold = models.SetHoldRequest(id="acme:matter-2:*", reason="Preservation notice")
refused = set_hold.sync_detailed(client=jdoe, body=hold)
assert (refused.status_code, refused.parsed.error.code) == (403, "forbidden")
assert set_hold.sync(client=operator, body=hold).created

assert len(subject.sync(client=operator, body=models.SubjectRequest(matching=["Roe, Jane"])).memories) == 2
request = models.EraseRequest(matching=["Roe, Jane"], reason="Request 14")
preview = erase.sync(client=operator, body=request)
assert preview.dry_run and found() == [OPEN, HELD]
request.confirm = preview.confirm
receipt = erase.sync(client=operator, body=request)
assert ([f.agent_id for f in receipt.erased], [f.agent_id for f in receipt.held]) == ([OPEN], [HELD])
assert found() == [HELD]
