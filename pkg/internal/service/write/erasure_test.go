package write_test

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
)

func TestRedact_HidesAllVersionsOnAllInstances(t *testing.T) {
	w := servicetest.New(t)
	other := w.NewInstance()
	id := w.Remember("xyzzy one", obj{"title": "xyzzy", "tags": "xyzzy", "source": "xyzzy", "source_uri": "xyzzy"})
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "content": "xyzzy two, at length", "reason": "xyzzy"})
	other.ExpectHits("recall_current", obj{"query": "xyzzy"}, "xyzzy two, at length/current")
	w.ExpectError("redact_memory", obj{"memory_id": id, "reason": "Remove XYZZY two, at length"}, apierror.InvalidArgument, "reason")
	w.ExpectError("redact_memory", obj{"memory_id": id, "reason": "r", "fields": "description"}, apierror.InvalidArgument, "citation")

	w.Expect("Redacted", []string{"title", "tags"}, w.CallTool("redact_memory", obj{"memory_id": id, "reason": "first", "fields": "Title,tags"}).Redacted)
	other.ExpectHits("recall_current", obj{"tags": "xyzzy"})
	other.ExpectHits("recall_as_of", obj{"query": "xyzzy", "as_of_date": "2026-01-20"}, "xyzzy one/current")
	done := w.CallTool("redact_memory", obj{"memory_id": id, "reason": "second"})
	w.Expect("Ledger", done.Ledger, w.CallTool("redact_memory", obj{"memory_id": id, "reason": "second"}).Ledger)
	for _, reader := range []*servicetest.Harness{w, other, w.NewInstance()} {
		reader.ExpectHits("recall", obj{})
		reader.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-20"})
		history := reader.CallTool("history", obj{"memory_id": id})
		w.ExpectOmits("history.Raw", history.Raw, "xyzzy")
		w.Expect("history.Versions[0].Redacted", []string{"content", "title", "tags", "source", "citation"}, history.Versions[0].Redacted)
	}
	w.ExpectError("update_memory", obj{"memory_id": id, "content": "back"}, apierror.InvalidArgument, "erased")
	w.ExpectValidStore()
}

func TestDeleteAgent_RecreatedAgentIsEmptyAndContinuesChain(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("gone")
	w.CallTool("delete_agent", nil)
	w.ExpectError("recall", obj{"query": "*"}, apierror.AgentNotFound)
	w.Expect("len(Entries)", 3, len(w.CallTool("audit_log", nil).Entries))
	w.Expect("create_agent.Created", true, w.CallTool("create_agent", nil).Created)
	w.Expect("ExpectHits.Ledger.Seq", uint64(4), w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-10"}).Ledger.Seq)
	w.ExpectError("history", obj{"memory_id": id}, apierror.MemoryNotFound)
	w.ExpectValidStore()
}

func TestRedact_RepeatErasesLaterReason(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Jane Roe has a rare condition.")
	w.CallTool("redact_memory", obj{"memory_id": id, "reason": "request 14"})
	w.CallTool("redact_memory", obj{"memory_id": id, "reason": "asked by Jane Roe", "fields": "content"})
	w.CallTool("redact_memory", obj{"memory_id": id, "reason": "request 14"})
	if strings.Contains(w.CallTool("history", obj{"memory_id": id}).Raw, "Jane Roe") {
		t.Error("the reason was reported as redacted and is still in history")
	}
}

func TestRedact_RejectsReasonQuotingErasedText(t *testing.T) {
	w := servicetest.New(t)
	for secret, fields := range map[string]obj{
		"078-05-1120":                 {"content": "078-05-1120"},
		"Jane Roe was treated in May": {"content": "A note.", "source_uri": "s3://a/b", "quote": "Jane Roe was treated in May"},
	} {
		t.Run(secret, func(t *testing.T) {
			w := w.InSubtest(t)
			id := w.CallTool("remember", fields).ID
			w.ExpectError("redact_memory", obj{"memory_id": id, "reason": "remove " + secret}, apierror.InvalidArgument, "reason contains")
		})
	}
}

func TestRedact_IgnoresZeroWidthTitleInReasonCheck(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("A rare condition.", obj{"title": strings.Repeat("\u200b", 4)})
	w.Expect("ID", id, w.CallTool("redact_memory", obj{"memory_id": id, "reason": "request 14"}).ID)
}
