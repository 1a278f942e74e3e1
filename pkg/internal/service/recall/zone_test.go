package recall_test

import (
	"iter"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
)

func inZone(w *servicetest.Harness, zone string) *servicetest.Harness {
	other := w.WithPrincipal(w.Caller.Principal)
	other.Caller.Timezone = zone
	return other
}

func TestRecall_PreservesWriterOffsetInDates(t *testing.T) {
	w := servicetest.New(t)
	const from, to, due = "2026-01-05T00:00:00-08:00", "2026-07-01T23:59:59.999999-07:00", "2026-01-15T23:59:59.999999-08:00"
	stored := inZone(w, "America/Los_Angeles").CallTool("remember", obj{"content": "File.", "valid_from": "2026-01-05", "valid_to": "2026-07-01", "due_at": "2026-01-15"})
	w.Expect("stored.DueAt", due, stored.DueAt)
	tokyo := inZone(w.NewInstance(), "Asia/Tokyo")
	tokyo.CallTool("update_memory", obj{"memory_id": stored.ID, "tags": "court"})
	actual := tokyo.ExpectHits("recall_current", obj{}, "File./current").Results[0].Metadata
	w.Expect("actual.ValidFrom", from, actual.ValidFrom)
	w.Expect("actual.ValidTo", to, actual.ValidTo)
	w.Expect("actual.DueAt", due, actual.DueAt)
	brief, _ := servicetest.Call[brief.BriefResult](tokyo, "brief", obj{})
	w.Expect("brief.Due[0].Metadata.DueAt", due, brief.Due[0].Metadata.DueAt)
	w.Expect("DueBefore", "2026-01-20T23:59:59.999999+09:00", tokyo.CallTool("recall_current", obj{"query": "*", "due_before": "2026-01-20"}).DueBefore)
	inZone(w, "Mars/Olympus").ExpectError("recall", obj{"query": "*"}, apierror.InvalidArgument, "timezone")
}

func TestRecall_UsesStoreZoneWithoutStoredOffset(t *testing.T) {
	york, _ := time.LoadLocation("America/New_York")
	w := servicetest.New(t, func(c *service.Config) { c.Zone = york })
	fields, _ := memory.Rules{Zone: york}.New(memory.Draft{Content: "File.", DueAt: "2027-01-05"})
	fields.Offsets = ledger.Offsets{}
	w.RequireNoError(w.Service.Repository.Append(t.Context(), w.Caller, jdoe, repository.Write[*repository.Agent]{
		BuildEntries: func(*repository.Agent, memory.Instant) (iter.Seq[*ledger.Entry], error) {
			return repository.Entries(fields.Entry(ledger.Remember, "m1", 1)), nil
		},
	}))
	hit := inZone(w, "Asia/Tokyo").ExpectHits("recall_current", obj{}, "File./current").Results[0]
	w.Expect("hit.Metadata.DueAt", "2027-01-05T23:59:59.999999-05:00", hit.Metadata.DueAt)
}

func TestRecall_IgnoresWriterClockSkew(t *testing.T) {
	w := servicetest.New(t)
	injunction := w.Remember("injunction", obj{"valid_to": "2026-06-30"})
	dose := w.Remember("5 mg")
	fee := w.Remember("old fee")
	w.CallTool("update_memory", obj{"memory_id": fee, "content": "new fee", "valid_from": "2026-03-01"})
	w.SetDate("2027-01-10").CallTool("update_memory", obj{"memory_id": dose, "content": "10 mg"})
	w.SetDate("2026-01-11").CallTool("update_memory", obj{"memory_id": dose, "tags": "cardiology"})
	for _, reader := range []*servicetest.Harness{w, w.NewInstance()} {
		reader.ExpectHits("recall_current", obj{}, "10 mg/current", "new fee/upcoming", "old fee/current", "injunction/current")
	}
	w.CallTool("update_memory", obj{"memory_id": injunction, "content": "wider injunction", "valid_to": "2026-06-30"})
	actual := w.ExpectHits("recall_current", obj{"query": "injunction"}, "wider injunction/current").Results[0].Metadata
	w.Expect("actual.ValidFrom", "2026-01-11T12:00:00Z", actual.ValidFrom)
	w.Expect("actual.ValidTo", "2026-06-30T23:59:59.999999Z", actual.ValidTo)
	w.CallTool("update_memory", obj{"memory_id": dose, "retract": true})
	w.SetDate("2026-07-01").ExpectHits("recall_current", obj{}, "new fee/current")
}
