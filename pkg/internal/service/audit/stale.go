package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// The changes that a version can undergo after a read.
const (
	wasErased      = "erased"
	wasQuarantined = "quarantined"
	wasRetracted   = "retracted"
	wasCorrected   = "corrected"
	// wasLost means that the ledger no longer has the history that was read, so the version's state is unknown.
	wasLost = "lost"
	// wasUpdated is the only change that leaves the read correct, since it took effect afterwards.
	wasUpdated = "updated"
)

// changeSinceRead returns how shown has changed since a read at time at and ledger seq readAt, or "".
func changeSinceRead(v *view.View, shown *view.Version, readAt uint64, at memory.Instant) string {
	if shown == nil || erasedSince(v, shown, readAt) {
		return wasErased
	}
	if q := v.QuarantineOf(shown.ID); q != nil && q.Written.Seq > readAt {
		return wasQuarantined
	}
	change, versions := "", v.TimelineVersions(shown.ID, memory.Forever)
	for n, i := range v.History(shown.ID) {
		later := v.Version(i)
		if later.Seq <= readAt || shown.Number == 0 || later.Number <= shown.Number || later.Restates != 0 {
			continue
		}
		until, valid := timeline.ReplacedUntil(versions, n).At, max(at, shown.ValidFrom)
		// A change that takes effect before the read means that the read was wrong.
		isBackdated := later.ReplacesFrom <= valid && valid <= until
		switch {
		case until < shown.ValidFrom: // it changed only earlier dates
			change = cmp.Or(change, wasUpdated)
		case later.Retraction && !shown.Retraction:
			return wasRetracted
		case later.Provenance == memory.Corrected && later.Diff(&shown.Fields, memory.AllFields&^memory.SharedFields) != 0:
			change = wasCorrected
		case isBackdated && (contradicts(later, shown, at) || revertsToEarlier(v, later, shown)):
			change = wasCorrected
		case change == "":
			change = wasUpdated
		}
	}
	return change
}

// contradicts reports whether later, which covers the time of a read, implies that shown was not true then.
// From format 4 on, done, due_at and the content of an event or a deadline have no start, so a change to them does not.
func contradicts(later, shown *view.Version, at memory.Instant) bool {
	fields := memory.FieldContent | memory.TaskFields
	if later.SetsShared {
		fields = memory.FieldContent
		if later.HasSinglePeriod() {
			fields = 0
		}
	}
	return later.Diff(&shown.Fields, fields) != 0 || later.ValidTo < at && shown.ValidTo >= at
}

// revertsToEarlier reports whether later restores a version from before shown, as a rollback does.
func revertsToEarlier(v *view.View, later, shown *view.Version) bool {
	if later.Equal(&shown.Fields) {
		return false
	}
	earlier := v.History(shown.ID)[:shown.Number-1]
	return slices.ContainsFunc(earlier, func(i int) bool { return later.Equal(&v.Version(i).Fields) })
}

func erasedSince(v *view.View, shown *view.Version, readAt uint64) bool {
	for r := range v.AnnotationsOn(shown.ID) {
		tombstone := ledger.Header{Action: r.Action, MemoryID: r.MemoryID, Erases: r.Erases, Targets: r.Targets}
		if r.Seq > readAt && tombstone.ErasedFields(shown.ID, shown.Seq)&shown.Erased != 0 {
			return true
		}
	}
	return false
}

// find returns the version of s in v, or nil if the agent was deleted.
func (s *ShownVersion) find(v *view.View) *view.Version {
	if r := v.Review(s.shown.Review); r != nil {
		return &r.Written
	}
	history := v.History(s.ID)
	if s.Version < 1 || s.Version > len(history) {
		return nil
	}
	return v.Version(history[s.Version-1])
}

func (r *Read) instant() memory.Instant {
	_, at, _ := memory.ParseDate("at", r.At, time.UTC) // NewRead formatted it
	return at
}

// markLost marks in reads the ledgers whose history has diverged from what was read.
func markLost(ctx context.Context, s *service.Service, reads []Read) error {
	var readings []receipt.ReadPosition
	for i := range reads {
		readings = append(readings, reads[i].readings...)
	}
	lost, err := receipt.FindLostPositions(ctx, s.Repository.Reader(), readings)
	for i := range reads {
		read := &reads[i]
		for _, reading := range read.readings {
			if lost[reading] {
				read.Lost = append(read.Lost, reading.Agent)
			}
		}
		for j := range read.Shown {
			if lost[read.Shown[j].readAt] {
				read.Shown[j].Since = wasLost
			}
		}
	}
	return err
}

// annotateReads adds to reads the version changes and exported versions that q needs from the ledgers.
func annotateReads(ctx context.Context, s *service.Service, q *accessQuery, reads []Read) (repository.CorruptionErrors, error) {
	if !q.needsLedgers() {
		return nil, nil
	}
	if err := markLost(ctx, s, reads); err != nil {
		return nil, err
	}
	byAgent := map[string][]*Read{}
	for i := range reads {
		names := slices.Collect(maps.Keys(reads[i].Ledgers))
		for _, shown := range reads[i].Shown {
			if q.StaleOnly {
				names = append(names, shown.AgentID)
			}
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if q.scope.Covers(name) && !slices.Contains(reads[i].Lost, name) {
				byAgent[name] = append(byAgent[name], &reads[i])
			}
		}
	}
	return s.Repository.ForEach(ctx, slices.Sorted(maps.Keys(byAgent)), func(a *repository.Agent) error {
		for _, read := range byAgent[a.Agent] {
			q.annotateRead(a.View, read)
		}
		return nil
	})
}

func (q *accessQuery) annotateRead(v *view.View, read *Read) {
	at := read.instant()
	for i := range read.Shown {
		if shown := &read.Shown[i]; shown.AgentID == v.Agent && q.StaleOnly {
			shown.Since = service.ZeroIfDefault(changeSinceRead(v, shown.find(v), shown.readAt.Seq, at), wasUpdated)
		}
	}
	end, isFullExport := read.Ledgers[v.Agent]
	if !isFullExport {
		return
	}
	// For a ledger that was exported in full, list only the versions that match the query.
	written := v.AllWrites()
	if q.MemoryID != "" {
		written = v.WritesOf(q.MemoryID)
	}
	const maxListed = 200
	for version := range written {
		if version.Seq > end {
			continue
		}
		since := service.ZeroIfDefault(changeSinceRead(v, version, end, at), wasUpdated)
		switch {
		case since == "" && q.StaleOnly:
		case len(read.Shown) >= maxListed:
			read.More++
		default:
			read.Shown = append(read.Shown, ShownVersion{AgentID: v.Agent, ID: version.ID, Version: int(version.Number), Since: since})
		}
	}
}
