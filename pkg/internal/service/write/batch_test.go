package write_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

func TestRememberBatch_IsAtomic(t *testing.T) {
	w := servicetest.New(t)
	w.ExpectError("batch_remember", obj{"memories": []obj{{"content": "a"}, {"content": "b", "confidence": 95}}}, apierror.InvalidArgument, "memories[1]", "confidence")
	w.ExpectError("batch_remember", obj{"memories": []obj{{"content": "a", "tag": "x"}}}, apierror.InvalidArgument, "memories[0]", "tags")
	w.ExpectError("batch_remember", obj{"memories": make([]string, 0)}, apierror.InvalidArgument, "1 to 40")
	w.ExpectError("batch_remember", obj{"memories": slices.Repeat([]string{"a"}, 41)}, apierror.InvalidArgument, "1 to 40")

	call := obj{"memory_type": "decision", "source_uri": "msa", "quote": "q", "memories": []any{
		"one", obj{"content": "two", "memory_type": "goal", "source_uri": "other"}, "one",
	}}
	first, _ := servicetest.Call[write.BatchResult](w, "batch_remember", call)
	w.Expect("first.Results[2].Duplicate", true, first.Results[2].Duplicate)
	w.Expect("first.Results[2].ID", first.Results[0].ID, first.Results[2].ID)
	w.Expect("first.Ledger.Seq", uint64(3), first.Ledger.Seq)
	hits := w.ExpectHits("recall", obj{}, "two/current", "one/current").Results
	w.Expect("hits[0].Metadata.MemoryType", "goal", hits[0].Metadata.MemoryType)
	w.Expect("hits[0].Metadata.Citation.Quote", "", hits[0].Metadata.Citation.Quote)
	w.Expect("hits[1].Metadata.MemoryType", "decision", hits[1].Metadata.MemoryType)
	w.Expect("hits[1].Metadata.Citation.Quote", "q", hits[1].Metadata.Citation.Quote)
	again, _ := servicetest.Call[write.BatchResult](w.NewInstance(), "batch_remember", call)
	w.Expect("again.Results[0].Duplicate", true, again.Results[0].Duplicate)
	w.Expect("again.Results[1].ID", first.Results[1].ID, again.Results[1].ID)
	w.Expect("again.Ledger", first.Ledger, again.Ledger)
}

func TestRemember_ExternalIDSurvivesUpdateAndErasure(t *testing.T) {
	w := servicetest.New(t)
	call := obj{"content": "Jane Roe called.", "external_id": "crm-4471"}
	id := w.CallTool("remember", call).ID
	w.CallTool("update_memory", obj{"memory_id": id, "content": "Jane Roe wrote."})
	w.EraseText("Jane Roe")
	again := w.NewInstance().CallTool("remember", call)
	w.Expect("again.ID", id, again.ID)
	w.Expect("again.Version", 2, again.Version)
	w.Expect("again.Duplicate", true, again.Duplicate)
	w.ExpectErased("Jane Roe")
	w.ExpectOmits("audit_log.Raw", w.CallTool("audit_log", obj{"with_headers": true}).Raw, "crm-4471")
	w.CallTool("create_agent", obj{"agent_id": sibling})
	call["agent_id"] = sibling
	w.Expect("remember.Duplicate", false, w.CallTool("remember", call).Duplicate)
}

func TestRemember_WarnsOfNearDuplicate(t *testing.T) {
	for _, near := range []obj{{"content": "the fee is 1%"}, {"content": "The fee is 1%.", "confidence": 0.6}} {
		t.Run(fmt.Sprint(near), func(t *testing.T) {
			w := servicetest.New(t)
			existingID := w.Remember("The fee is 1%.")
			r := w.CallTool("remember", near)
			w.Expect("r.Duplicate", false, r.Duplicate)
			w.ExpectContains("strings.Join()", strings.Join(r.Warnings, ""), existingID)
		})
	}
}

// BenchmarkRememberBatch compares a batch of 40 with a single write, alternating between them.
func BenchmarkRememberBatch(b *testing.B) {
	w := servicetest.New(b)
	var item, batchTime time.Duration
	for n := 0; b.Loop(); n++ {
		var texts []string
		for i := range 41 {
			texts = append(texts, fmt.Sprintf("Contract C%d, clause %d: the supplier keeps records for %d years.", n, i, i%7))
		}
		started := time.Now()
		w.CallTool("remember", obj{"content": texts[40]})
		item += time.Since(started)
		started = time.Now()
		w.CallTool("batch_remember", obj{"memories": texts[:40]})
		batchTime += time.Since(started)
	}
	b.ReportMetric(float64(batchTime)/float64(item), "batch/write")
	b.ReportMetric(item.Seconds()*1000/float64(b.N), "ms/write")
}

func TestRememberBatch_WarnsOfRepeatedExternalID(t *testing.T) {
	w := servicetest.New(t)
	item, other := obj{"content": "One.", "external_id": "x"}, obj{"content": "Other.", "external_id": "x"}
	batch, _ := servicetest.Call[write.BatchResult](w, "batch_remember", obj{"memories": []obj{item, item, other}})
	w.Expect("len(batch.Results[1].Warnings)", 0, len(batch.Results[1].Warnings))
	w.Expect("len(batch.Results[2].Warnings)", 1, len(batch.Results[2].Warnings))
}
