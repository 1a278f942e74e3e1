package write_test

import (
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func hasWarning(r servicetest.Reply, words string) bool {
	return strings.Contains(strings.Join(r.Warnings, " "), words)
}

func TestUpdate_NewSourceURIDropsOldCitation(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("60 days", obj{"source_uri": "a", "quote": "q", "source_span": "§1", "captured_at": "2026-01-01", "confidence": 0.95, "provenance": "observed"})
	latest := func() service.Metadata { return w.CallTool("recall_current", obj{"query": "*"}).Results[0].Metadata }
	w.ExpectContains("warnings", strings.Join(w.CallTool("update_memory", obj{"memory_id": id, "source_uri": "b"}).Warnings, " "), "dropped")
	w.Expect("latest.Citation", &memory.Citation{SourceURI: "b"}, latest().Citation)
	w.ExpectContains("warnings", strings.Join(w.CallTool("update_memory", obj{"memory_id": id, "content": "61 days", "provenance": "corrected"}).Warnings, " "), "0.95")
	w.Expect("Version", 3, w.CallTool("update_memory", obj{"memory_id": id, "content": "61 days"}).Version)
	w.SetDate("2026-02-01").CallTool("update_memory", obj{"memory_id": id, "content": "90 days"})
	w.Expect("latest.Provenance", "explicit_statement", latest().Provenance)

	w.ExpectError("update_memory", obj{"memory_id": id, "restore_version": 1, "tags": "x"}, apierror.InvalidArgument, "cannot be combined")
	w.ExpectError("update_memory", obj{"memory_id": id, "restore_version": 5}, apierror.InvalidArgument, "1 to 4")
	w.Expect("Version", 5, w.CallTool("update_memory", obj{"memory_id": id, "restore_version": 1}).Version)
	versions := w.CallTool("history", obj{"memory_id": id}).Versions
	versions[4].Metadata.CreatedAt = versions[0].Metadata.CreatedAt
	w.Expect("versions[4].Content", "60 days", versions[4].Content)
	w.Expect("versions[4].Metadata", versions[0].Metadata, versions[4].Metadata)
}

func TestRecallAsOf_CountsErasedMemories(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Jane Roe called.")
	w.Remember("Jane Roe wrote.")
	w.SetDate("2026-02-01").EraseText("Jane Roe")
	const notice = "2 memories of that time have since been erased, and cannot be searched."
	for _, query := range []string{"Jane", "zebra"} {
		r := w.ExpectHits("recall_as_of", obj{"query": query, "as_of_date": "2026-01-20"})
		w.Expect("r.Erased", 2, r.Erased)
		w.Expect("r.Notice", notice, r.Notice)
	}
	w.Expect("ExpectHits.Erased", 0, w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-01"}).Erased)
	w.CallTool("delete_agent", nil)
	w.CallTool("create_agent", nil)
	w.Expect("ExpectHits.Notice", notice, w.ExpectHits("recall_as_of", obj{"as_of_date": "2026-01-20"}).Notice)
}

func TestRecall_FiltersBySourceAndAuthor(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("one", obj{"source_uri": "dms://msa.pdf"})
	bot := w.WithKey(access.KeyRequest{Name: "bot", Role: "writer"})
	bot.Caller.OnBehalfOf = "jdoe@acme.example"
	bot.Remember("two", obj{"source_uri": "dms://msa.pdf#2"})
	w.ExpectHits("recall", obj{"source_uri": "dms://msa.pdf"}, "one/current")
	w.ExpectHits("recall", obj{"source_uri": "dms://msa*"}, "two/current", "one/current")
	hit := w.ExpectHits("recall", obj{"written_by": "key:bot"}, "two/current").Results[0]
	w.Expect("hit.Principal", "key:bot", hit.Principal)
	w.Expect("hit.OnBehalfOf", "jdoe@acme.example", hit.OnBehalfOf)
}

func TestRecall_EmptyResultSuggestsAlternative(t *testing.T) {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": sibling})
	w.Remember("Signed.", obj{"agent_id": sibling, "tags": "client:globex", "source_uri": "dms://harbor-lease.pdf"})
	w.Expect("ExpectHits.Notice", `There are no memories yet. The workspace has more: read "acme:matter-4711:*".`, w.ExpectHits("recall", obj{}).Notice)
	w.Expect("WithKey.ExpectHits.Notice", "There are no memories yet.", w.WithKey(access.KeyRequest{Name: "k", Role: "reader", Deny: []string{sibling}}).ExpectHits("recall", obj{}).Notice)
	for query, expected := range map[string]string{"Globex": `"client:globex"`, "harbor lease": `"dms://harbor-lease.pdf"`} {
		t.Run(query, func(t *testing.T) {
			w := w.InSubtest(t)
			w.ExpectContains("recall.Notice", w.ExpectHits("recall", obj{"agent_id": matter, "query": query}).Notice, expected)
		})
	}
	w.ExpectContains("warnings", strings.Join(w.CallTool("create_agent", obj{"description": "late"}).Warnings, " "), "ignored")
}

func TestUnknownArgument_SuggestsOnlySimilarName(t *testing.T) {
	w := servicetest.New(t)
	w.ExpectError("recall", obj{"query": "*", "limt": 1}, apierror.InvalidArgument, "Did you mean limit?")
	_, err := w.TryTool("recall", obj{"query": "*", "until": "today"})
	w.ExpectOmits("err.Error()", err.Error(), "Did you mean")
}
