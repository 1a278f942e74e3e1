package service_test

import (
	"fmt"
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

func callWithinLimit(w *servicetest.Harness, chars int, tool string, arguments obj) servicetest.Reply {
	w.Helper()
	r := w.CallTool(tool, arguments)
	if len(r.Raw) > 75_000 || utf8.RuneCountInString(r.Raw) > chars {
		w.Errorf("%s %.80v: %d bytes, %d characters", tool, arguments, len(r.Raw), utf8.RuneCountInString(r.Raw))
	}
	return r
}

func TestResults_StayWithinSizeLimitInAnyScript(t *testing.T) {
	for _, letter := range []string{"a", "合", "😀", "\x01"} {
		t.Run(letter, func(t *testing.T) {
			w := servicetest.New(t)
			long := "lease " + strings.Repeat(letter, 9990)
			id := w.Remember(long, obj{"source_uri": "x", "quote": long, "memory_type": "instruction"})
			for i := range 8 {
				callWithinLimit(w, 48_000, "remember", obj{"content": long + fmt.Sprint(i), "source_uri": "x", "quote": long})
				w.CallTool("update_memory", obj{"memory_id": id, "confidence": float64(i) / 10})
			}
			for _, chars := range []int{500, 900, 6000, 48_000} {
				for _, tool := range []string{"recall", "answer"} {
					r := callWithinLimit(w, chars, tool, obj{"query": "lease", "max_chars": chars})
					if r.Cut == "" {
						w.Errorf(`r.Cut = %v, expected != ""`, r.Cut)
					}
					w.Expect("r.HasMore", true, r.HasMore)
				}
				if value := callWithinLimit(w, chars, "history", obj{"memory_id": id, "max_chars": chars}).Cut; value == "" {
					w.Errorf(`callWithinLimit(history).Cut = %v, expected != ""`, value)
				}
				callWithinLimit(w, chars, "brief", obj{"max_chars": chars})
			}
			minSeqs := 0
			for page := (servicetest.Reply{ResultMetadata: recall.ResultMetadata{HasMore: true}}); page.HasMore; minSeqs += len(page.Results) {
				page = w.CallTool("recall_current", obj{"query": "*", "offset": page.NextOffset})
				if hit := page.Results[0]; hit.Content != long && len(hit.Content) != len(long)+1 && !hit.Truncated {
					w.Errorf("content has %d of %d bytes, and is not marked as truncated", len(hit.Content), len(long))
				}
			}
			w.Expect("minSeqs", 9, minSeqs)
		})
	}
}

func TestResults_TruncateManyAgentsVersionsAndHeaders(t *testing.T) {
	w := servicetest.New(t)
	w.ImportRows(700, func(i int) importer.Row {
		return importer.Row{AgentID: fmt.Sprint("acme:matter-4711:u", i), Draft: memory.Draft{Content: fmt.Sprint("note n", i)}}
	})
	r := callWithinLimit(w, 48_000, "recall", obj{"agent_id": matter, "query": "n77", "limit": 1})
	w.Expect("len(r.Ledgers)", 1, len(r.Ledgers))
	w.Expect("r.Ledgers[r.Results[0].AgentID].Seq", uint64(2), r.Ledgers[r.Results[0].AgentID].Seq)
	page := callWithinLimit(w, 48_000, "audit_log", obj{"agent_id": matter, "with_headers": true})
	next := w.CallTool("audit_log", obj{"agent_id": matter, "cursor": page.NextCursor, "limit": 1})
	all := callWithinLimit(w, 48_000, "audit_log", obj{"agent_id": matter, "limit": 1000})
	w.Expect("next.Entries[0].Hash", all.Entries[len(page.Entries)].Hash, next.Entries[0].Hash)

	id := w.Remember("fee 0")
	for i := range 30 {
		w.CallTool("update_memory", obj{"memory_id": id, "content": fmt.Sprint("fee ", i+1), "valid_from": fmt.Sprint("in ", i+1, " days")})
	}
	w.ExpectError("update_memory", obj{"memory_id": id, "content": "no fee", "valid_from": "2020-01-01"}, apierror.InvalidArgument, "and 20 more")
}

func TestRecall_CompactOmitsDefaults(t *testing.T) {
	w := servicetest.New(t, func(c *service.Config) { c.NoReceipts = true })
	id := w.Remember("plain", obj{"confidence": 0})
	w.Expect("Raw", `{"results":[{"id":"`+id+`","agent_id":"`+jdoe+
		`","content":"plain","principal":"os:test","metadata":{"confidence":0,"created_at":"2026-01-10T12:00:00.000001Z"}}],"has_more":false}`, w.CallTool("recall", obj{"query": "*", "compact": true}).Raw)
}

func TestRecall_ReportsDocumentedMaxCharsRange(t *testing.T) {
	w := servicetest.New(t)
	w.ExpectError("recall", obj{"query": "*", "max_chars": 499}, apierror.InvalidArgument, "499", "500 to 48000")
	w.ExpectError("recall", obj{"query": "*", "max_chars": 60_001}, apierror.InvalidArgument, "60001", "500 to 48000")
	w.ExpectHits("recall", obj{"max_chars": 60_000})
}
