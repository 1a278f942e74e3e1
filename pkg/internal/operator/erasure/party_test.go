package erasure_test

import (
	"iter"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
)

// appendVersion appends a version of the memory id directly to its ledger.
func appendVersion(w *servicetest.Harness, id string, change func(*memory.Fields)) {
	w.Helper()
	buildEntries := func(a *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		last, _ := a.Last(id)
		fields := a.Version(last).Fields
		change(&fields)
		return repository.Entries(fields.Entry(ledger.Update, id, int(a.Version(last).Number)+1)), nil
	}
	w.RequireNoError(w.Service.Repository.Append(w.Context(), w.Caller, jdoe, repository.Write[*repository.Agent]{BuildEntries: buildEntries}))
}

func TestSubjectAndErase_CoverPartyNames(t *testing.T) {
	w := servicetest.New(t)
	party := &memory.Party{Name: "Jane Hart", Role: "client", AKA: []string{"Roe, Jane"}}
	appendVersion(w, w.Remember("Intake is complete."), func(f *memory.Fields) { f.Party = party })
	report, err := api.Subject(t.Context(), w.Client(), matching("Jane Roe"))
	w.RequireNoError(err)
	w.Expect("report.Memories[0].Versions[1].Metadata.Party", party, report.Memories[0].Versions[1].Metadata.Party)
	_, done := erase(w, w.Client(), matching("Jane Roe"))
	w.Expect("done.Erased[0].Fields", []string{"content", "source", "party"}, done.Erased[0].Fields)
	w.NewInstance().ExpectErased("Jane Hart")
	w.ExpectValidStore()
}

func TestRetention_ExemptsPinnedMemory(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("Allergic to penicillin.")
	appendVersion(w, id, func(f *memory.Fields) { f.Pinned = true })
	done := w.SetDate("2033-01-01").ApplyRetention("scope:" + matter + "=6y")
	w.Expect("len(done.Erased)", 0, len(done.Erased))
	w.Expect("done.Spared", []erasure.ExemptMemory{{AgentID: jdoe, MemoryID: id, Why: "pinned"}}, done.Spared)
	w.Expect("len(ApplyRetention.Erased)", 1, len(w.ApplyRetention("type:fact=6y").Erased))
}
