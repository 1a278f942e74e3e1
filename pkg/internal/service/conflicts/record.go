package conflicts

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/conflict"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// recorderPrincipal is the author of open_conflict entries. The server detects the conflict, and one entry may go in a
// ledger that the writer can only read.
const recorderPrincipal = "system:conflicts"

const notRecordedWarning = "it is stored, but its possible conflicts could not be recorded, so other readers will not see them. The review queue lists them."

// record appends an open_conflict entry for each side of each conflict in adviceList, to the ledger of that side.
// A read of either agent alone then finds it without reading the other.
func (a *Adviser) record(ctx context.Context, statements []*conflict.Statement, adviceList []Advice) error {
	sides := map[string][]ledger.Header{}
	addSide := func(own, other ledger.Link) {
		sides[own.Agent] = append(sides[own.Agent], ledger.Header{
			Action: ledger.OpenConflict, MemoryID: own.MemoryID, Version: own.Version, ConflictsWith: []ledger.Link{other},
		})
	}
	for i, statement := range statements {
		for _, hit := range adviceList[i].Conflicts {
			own := ledger.Link{Agent: statement.Agent, MemoryID: statement.ID, Version: statement.Version}
			other := ledger.Link{Agent: hit.AgentID, MemoryID: hit.ID, Version: hit.Version}
			addSide(own, other)
			addSide(other, own)
		}
	}
	ctx, cancel := service.WithDeadlineMargin(ctx, time.Second/2)
	defer cancel()
	var errs []error
	for _, agent := range slices.Sorted(maps.Keys(sides)) {
		recorder := auth.Caller{Principal: auth.Principal{Name: recorderPrincipal}}
		errs = append(errs, a.service.Repository.Append(ctx, recorder, agent, repository.Write[*repository.Agent]{
			BuildEntries: func(state *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
				return repository.Entries(newConflictEntries(state, sides[agent])...), nil
			},
		}))
	}
	return errors.Join(errs...)
}

// newConflictEntries returns an entry for each distinct side that state does not have yet, and whose memory still exists.
func newConflictEntries(state *repository.Agent, sides []ledger.Header) (entries []*ledger.Entry) {
	for _, side := range sides {
		isPlanned := slices.ContainsFunc(entries, func(e *ledger.Entry) bool {
			return e.MemoryID == side.MemoryID && e.ConflictsWith[0] == side.ConflictsWith[0]
		})
		if _, exists := state.Last(side.MemoryID); exists && !isPlanned && !state.HasConflict(side.MemoryID, side.Version, side.ConflictsWith[0]) {
			entries = append(entries, &ledger.Entry{Header: side})
		}
	}
	return entries
}

// RecordConflicts records the conflicts of each current or upcoming version of memoryID that the write at written stored.
// It returns warnings for the writer, which have ids and no memory text.
func RecordConflicts(ctx context.Context, s *service.Service, c auth.Caller, agent, memoryID string, written ledger.Position) (warnings []string) {
	adviser := NewAdviser(ctx, s, c, agent)
	var statements []*conflict.Statement
	_, _ = s.Repository.ReadAtLeast(ctx, []string{agent}, repository.MinSeqs{agent: written.Seq}, func(states []*repository.Agent) error { // advice is best effort
		for _, state := range states {
			statements = writtenStatements(state.View, memoryID, written.Seq, s.Repository.PresentTimeIn(&state.Ledger))
		}
		return nil
	})
	for _, adviceList := range adviser.Advise(ctx, statements, written) {
		for _, hit := range adviceList.Conflicts {
			warnings = append(warnings, fmt.Sprintf("it may conflict with memory %s in %s.", hit.ID, hit.AgentID))
		}
		if slices.Contains(adviceList.Warnings, notRecordedWarning) {
			warnings = append(warnings, notRecordedWarning)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// writtenStatements returns the current or upcoming versions of memoryID that its last write up to seq stored, apart from remainders.
func writtenStatements(v *view.View, memoryID string, seq uint64, at view.ReadTime) (statements []*conflict.Statement) {
	recorded := memory.Always
	for _, i := range slices.Backward(v.History(memoryID)) {
		version := v.Version(i)
		if version.Seq > seq {
			continue
		}
		if recorded = max(recorded, version.Recorded); version.Recorded < recorded {
			break
		}
		if version.Restates == 0 && v.IsCurrentOrUpcoming(i, at) {
			statements = append(statements, &conflict.Statement{Fields: version.Fields, Agent: v.Agent, ID: memoryID, Version: int(version.Number)})
		}
	}
	return statements
}
