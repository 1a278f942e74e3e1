package recall_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
)

func TestRecall_AppliesFiltersBeforeLimit(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("We chose a long notice, all things considered, after much discussion", obj{"memory_type": "decision", "tags": "urgent, UK", "confidence": 0.9, "source_uri": "x"})
	w.SetDate("2026-02-01").ImportRows(500, func(i int) importer.Row {
		return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("notice period ", i)}}
	})
	for name, value := range (obj{"memory_types": []string{"Decision"}, "tags": `["urgent","uk"]`, "min_confidence": "0.9", "cited_only": "true"}) {
		w.Expect("len(Results)", 1, len(w.CallTool("recall", obj{"query": "notice period", name: value}).Results))
	}
	w.Expect("len(Results)", 1, len(w.CallTool("recall_as_of", obj{"query": "notice period", "as_of_date": "2026-01-31"}).Results))
	w.Expect("ExpectHits.Notice", "The filters removed every match.", w.ExpectHits("recall", obj{"query": "notice", "tags": "urgent,other"}).Notice)
	w.Expect("ExpectHits.Notice", "No memory matches the query.", w.ExpectHits("recall", obj{"query": "zebra"}).Notice)

	for _, query := range []string{"notice period", "*"} {
		seen := map[string]bool{}
		for page := (servicetest.Reply{ResultMetadata: recall.ResultMetadata{HasMore: true}}); page.HasMore; {
			page = w.CallTool("recall", obj{"query": query, "limit": "70", "offset": page.NextOffset})
			for _, hit := range page.Results {
				seen[hit.ID] = true
			}
		}
		w.Expect("len(seen)", 501, len(seen))
	}
}

func TestRecall_TreatsQuerySyntaxAsPlainText(t *testing.T) {
	w := servicetest.New(t)
	w.Expect("ExpectHits.Notice", "There are no memories yet.", w.ExpectHits("recall", obj{}).Notice)
	contentByQuery := map[string]string{
		`what's the "notice" period?`: "The notice period is long.", "invoice #4471": "Invoice 4471 is overdue.", "C++ AND (NOT": "We write C++ here.",
		"a@b.com": "Write to a@b.com today.", "通知期": "合同的通知期为六十天", "muller": "Frau Müller signs.", "INV-2026-0042": "Paid INV-2026-0042.",
		"0043": "Paid INV-2026-0043.", "1250000": "The cap is $1,250,000.00.", "terminated": "Either side may terminate.", "STRASSE": "Hauptstraße, or Straße 5",
		"договор": "Договор подписан", "สัญญา": "ยกเลิกสัญญาเช่า",
	}
	for _, content := range []string{"Invoice 4472 is overdue.", "We write C here.", "Write to c@b.com today.", "天气很好"} {
		t.Run(content, func(t *testing.T) {
			w := w.InSubtest(t)
			w.Remember(content)
		})
	}
	for _, query := range slices.Sorted(maps.Keys(contentByQuery)) {
		w.Remember(contentByQuery[query])
	}
	for query, expected := range contentByQuery {
		if hits := w.CallTool("recall", obj{"query": query}).Results; len(hits) == 0 || hits[0].Content != expected {
			t.Errorf("%q found %+v", query, hits)
		}
	}
	w.ExpectHits("recall", obj{"query": `"(*)" -- %`})
}

func TestRecall_TruncatesResultAtMaxChars(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("first")
	for i := range 12 {
		w.CallTool("update_memory", obj{"memory_id": id, "content": strings.Repeat("e", 9990) + fmt.Sprint(i)})
	}
	for _, r := range []servicetest.Reply{w.CallTool("recall", obj{"query": "*", "limit": 100}), w.CallTool("history", obj{"memory_id": id})} {
		if n := utf8.RuneCountInString(r.Raw); n < 38_000 || n > 48_000 || !r.HasMore {
			t.Errorf("%d characters, has_more %v", n, r.HasMore)
		}
	}
	w.Expect("Versions[0].Version", 13, w.CallTool("history", obj{"memory_id": id, "offset": 12}).Versions[0].Version)
}

func TestRecall_ReadsWorkspace(t *testing.T) {
	w := servicetest.New(t)
	for _, agent := range []string{jdoe, "acme:matter-4711:bot", "acme:matter-47:bot", "acme:matter-47111:bot"} {
		w.CallTool("create_agent", obj{"agent_id": agent})
		w.Remember("note "+map[bool]string{true: "on the lease", false: "about billing"}[agent == jdoe], obj{"agent_id": agent})
	}
	r := w.CallTool("recall", obj{"agent_id": " ACME : Matter-4711 : * ", "query": "note"})
	w.Expect("len(r.Results)", 2, len(r.Results))
	w.Expect("len(r.Ledgers)", 2, len(r.Ledgers))
	w.Expect("int(r.Ledgers[jdoe].Seq)", 2, int(r.Ledgers[jdoe].Seq))
	w.Expect("int(r.Ledger.Seq)", 0, int(r.Ledger.Seq))
	w.Expect("len(Entries)", 2, len(w.CallTool("audit_log", obj{"agent_id": "acme:matter-47:*"}).Entries))
	w.ExpectError("recall", obj{"agent_id": "acme:none:*", "query": "note"}, apierror.AgentNotFound)
	w.ExpectError("recall", obj{"agent_id": "*", "query": "note"}, apierror.InvalidArgument)
	w.ExpectError("remember", obj{"agent_id": "acme:matter-4711:*", "content": "x"}, apierror.InvalidArgument)
}

func TestAnswer_QuotesHitsWithoutGenerator(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("The notice period is 60 days.")
	r := w.CallTool("answer", obj{"query": "What is the notice period?"})
	w.ExpectContains("r.Answer", r.Answer, "The notice period is 60 days.")
	w.Expect("r.Synthesized", false, r.Synthesized)
	w.Expect("r.Sources[0].ID", id, r.Sources[0].ID)
	w.Expect("len(Sources)", 0, len(w.CallTool("answer", obj{"query": "notice", "as_of_date": "2025-01-01"}).Sources))
}

func TestRecall_ReloadsEvictedView(t *testing.T) {
	w := servicetest.New(t, func(c *service.Config) { c.CacheBytes = 1 })
	w.Remember("kept")
	w.CallTool("create_agent", obj{"agent_id": "other"})
	w.ExpectHits("recall", obj{}, "kept/current")
}

func TestRecall_WarnsOfUnmatchedIdentifier(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Invoice INV-2031-4471 for $12,400.00 is due in matter 4711.")
	for query, missing := range map[string]string{
		"When is invoice INV-2031-4417 due?":             "inv-2031-4417",
		"invoice in matter 9902 for $12,040":             "9902 or 12040",
		"invoice inv-2031-4471 for 12400 in matter 4711": "",
		"invoice for $2,000":                             "2000",
		"the invoice's 60-day term":                      "",
		"invoices due in 2025, or on 2026-03-04":         "",
	} {
		t.Run(query, func(t *testing.T) {
			w := w.InSubtest(t)
			expected := "No hit has " + missing + ", so they may be about something else."
			if missing == "" {
				expected = ""
			}
			w.Expect("Notice", expected, w.CallTool("recall", obj{"query": query}).Notice)
		})
	}
}

func TestRecall_MatchesDocumentNameInSourceURI(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Either party may terminate on 60 days notice.", obj{"source_uri": "file:///contracts/Halden-lease.pdf"})
	w.Remember("Either party may terminate on 30 days notice.", obj{"source_uri": "file:///contracts/Borg-lease.pdf"})
	w.Expect("Results[0].Content", "Either party may terminate on 60 days notice.", w.CallTool("recall_current", obj{"query": "notice period in the Halden contract"}).Results[0].Content)
}

func TestRecall_WarnsOfPartialNameWithParticle(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Maria Chen takes warfarin.")
	w.ExpectContains("recall_current.Raw", w.CallTool("recall_current", obj{"query": "What does Maria de Souza take?"}).Raw, "whole name Maria de Souza,")
}

func TestRecall_KeepsHitsWithDifferentUnitSpanOrDependency(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("Supply is 5 MW.")
	w.Remember("Supply is 5 mW.")
	w.Remember("Supply may be cut.", obj{"source_uri": "dms://1", "source_span": "4.1"})
	w.Remember("Supply may be cut.", obj{"source_uri": "dms://1", "source_span": "7.2"})
	w.Expect("len(Results)", 4, len(w.CallTool("recall_current", obj{"query": "supply"}).Results))

	rent := w.Remember("Rent is 100.")
	w.Remember("The budget suffices.", obj{"based_on": rent})
	w.RememberIn(servicetest.Sibling, "The budget suffices.")
	w.CallTool("update_memory", obj{"memory_id": rent, "content": "Rent is 900."})
	w.ExpectContains("recall_current.Raw", w.CallTool("recall_current", obj{"agent_id": servicetest.Matter, "query": "budget"}).Raw, "needs_review")
}
