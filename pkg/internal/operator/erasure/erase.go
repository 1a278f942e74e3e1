package erasure

import (
	"context"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ScanResult is the result of scanning a tenant.
type ScanResult struct {
	Findings []Finding
	// Searched lists the scanned agents, and Damaged those that are corrupt.
	Searched    []string
	Corruptions repository.CorruptionErrors
	// WriterMatches counts the ledgers in which a writer's name matches.
	WriterMatches int
	// Unfinished lists the ledgers with erased text that is hidden but not yet purged.
	Unfinished []PendingErasure
}

// PendingErasure lists where one ledger's erased text may remain.
type PendingErasure struct {
	AgentID string   `json:"agent_id"`
	Pending []string `json:"pending"`
}

func appendPending(list []PendingErasure, name string, pending repository.PendingPurge) []PendingErasure {
	if locations := pending.Locations(""); locations != nil {
		return append(list, PendingErasure{AgentID: name, Pending: locations})
	}
	return list
}

// MatchNothing is the Criterion of a scan that reports only corruption and pending erasures.
func MatchNothing(*view.View, string) []Fragment { return nil }

// PurgeErased purges the text of the erasures in unfinished, and returns those that are still pending.
func PurgeErased(ctx context.Context, svc *service.Service, unfinished []PendingErasure) (remaining []PendingErasure) {
	for _, u := range unfinished {
		remaining = appendPending(remaining, u.AgentID, svc.Repository.PurgeErased(ctx, u.AgentID))
	}
	return remaining
}

func agentFindings(a *repository.Agent, fragments []Fragment, holds repository.Holds) []Finding {
	findings := groupFindings(a.View, fragments)
	held := len(findings) > 0 && holds.Covers(a)
	for i := range findings {
		findings[i].Held = held
	}
	return findings
}

// adminAnnotations returns a view of the admin ledger's annotations in selector, such as hold reasons, that c may search. The
// MemoryID of each is a scope.
func adminAnnotations(svc *service.Service, c auth.Caller, admin *view.Admin, selector memory.Selector) *view.View {
	return admin.FilterAnnotations(func(r *view.Annotation) bool {
		return selector.Covers(r.MemoryID) && svc.CanEraseAnnotation(c, memory.Scope(r.MemoryID))
	})
}

func adminFindings(admin *view.Admin, fragments []Fragment) []Finding {
	findings := groupFindings(admin.AsView(), fragments)
	for i := range findings {
		findings[i].Held = admin.Holds.Covering(memory.Scope(findings[i].MemoryID)) != nil
	}
	return findings
}

// Erase appends a tombstone for each confirmed finding that find still matches, and purges its text. It skips findings
// that are under a legal hold or were previewed as held. It returns the outcomes so far even with an error.
func Erase(ctx context.Context, svc *service.Service, c auth.Caller, find Criterion, confirmed []Finding, reason string) (outcomes []Finding, err error) {
	if _, err := svc.AuthorizeTenant(c, auth.Operate); err != nil {
		return nil, err
	}
	if err := memory.CheckReason(reason); err != nil {
		return nil, err
	}
	for len(confirmed) > 0 {
		name := confirmed[0].AgentID
		e := ledgerErasure{reason: reason, find: find, previewed: map[uint64]ledger.FieldSet{}}
		for ; len(confirmed) > 0 && confirmed[0].AgentID == name; confirmed = confirmed[1:] {
			if confirmed[0].Held {
				outcomes = append(outcomes, confirmed[0])
				continue
			}
			for _, fragment := range confirmed[0].Fragments {
				e.previewed[fragment.seq] = fragment.erasedFields
			}
			e.topics = append(e.topics, confirmed[0].MemoryID)
		}
		if len(e.previewed) == 0 {
			continue
		}
		err := eraseInLedger(ctx, svc, c, name, &e)
		outcomes = append(append(outcomes, e.done...), e.held...)
		if err != nil {
			return outcomes, err
		}
	}
	return outcomes, nil
}

// ledgerErasure is the state of Erase in one ledger.
type ledgerErasure struct {
	find   Criterion
	reason string
	// topics and previewed, which is keyed by seq, are what the operator confirmed.
	topics    []string
	previewed map[uint64]ledger.FieldSet

	planned    []Finding       // from the last call of plan
	tombstones []*ledger.Entry // one for each of planned
	held       []Finding
	done       []Finding
}

// confirmedFragments returns the previewed fragments that the criterion still matches.
func (e *ledgerErasure) confirmedFragments(v *view.View) (fragments []Fragment) {
	for _, topic := range slices.Compact(slices.Clone(e.topics)) {
		fragments = append(fragments, e.find(v, topic)...)
	}
	return slices.DeleteFunc(fragments, func(fragment Fragment) bool { return e.previewed[fragment.seq] != fragment.erasedFields })
}

func (e *ledgerErasure) plan(v *view.View, findings []Finding) {
	e.planned, e.tombstones, e.held = nil, nil, nil
	for _, f := range findings {
		if f.Held {
			e.held = append(e.held, f)
			continue
		}
		e.planned = append(e.planned, f)
		e.tombstones = append(e.tombstones, f.buildTombstone(v, e.reason))
	}
}

func (e *ledgerErasure) onStored(count int) {
	for i, f := range e.planned[:count] {
		f.Order = e.tombstones[i].Position()
		e.done = append(e.done, f)
	}
}

func eraseInLedger(ctx context.Context, svc *service.Service, c auth.Caller, name string, e *ledgerErasure) error {
	inAdmin := func(admin *view.Admin, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		annotations := adminAnnotations(svc, c, admin, memory.Selector{Scope: svc.TenantScope()})
		e.plan(admin.AsView(), adminFindings(admin, e.confirmedFragments(annotations)))
		return repository.Entries(e.tombstones...), nil
	}
	inAgent := func(a *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		holds, err := svc.Repository.HoldsForAgent(ctx, a.Agent)
		if err != nil {
			return nil, err
		}
		e.plan(a.View, agentFindings(a, e.confirmedFragments(a.View), holds))
		holds.AddPreconditions(a)
		return repository.Entries(e.tombstones...), nil
	}
	var err error
	if ledger.IsAdmin(name) {
		err = svc.Repository.AppendAdmin(ctx, c, name, repository.Write[*view.Admin]{BuildEntries: inAdmin, OnStored: e.onStored})
	} else if _, err = svc.Authorize(c, auth.Operate, name); c.Owner || err == nil {
		err = svc.Repository.Append(ctx, c, name, repository.Write[*repository.Agent]{BuildEntries: inAgent, OnStored: e.onStored})
	}
	if len(e.done) > 0 {
		pending := svc.Repository.PurgeErased(ctx, name)
		for i := range e.done {
			e.done[i].Pending = pending.Locations(e.done[i].MemoryID)
		}
	}
	return err
}
