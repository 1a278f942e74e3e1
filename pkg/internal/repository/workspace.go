package repository

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// Workspace is the state of a workspace's own ledger, whose name is the workspace's scope, such as acme:matter-4711:*.
type Workspace struct {
	Name string
	// ClosedAt is 0 while it is open.
	ClosedAt memory.Instant
}

// IsClosed reports whether the workspace rejects writes.
func (w Workspace) IsClosed() bool { return w.ClosedAt != 0 }

// Status returns "open" or "closed".
func (w Workspace) Status() string {
	if w.IsClosed() {
		return "closed"
	}
	return "open"
}

// WorkspaceOf returns the state in v, the view of a workspace's own ledger.
func WorkspaceOf(v *view.View) Workspace {
	return Workspace{Name: v.Description(), ClosedAt: v.ClosedAt}
}

// Workspaces returns the state of each workspace in names. A workspace without a ledger is open and unnamed.
func (repo *Repository) Workspaces(ctx context.Context, names []string, seen MinSeqs) (map[memory.Scope]Workspace, error) {
	all := map[memory.Scope]Workspace{}
	corruptions, err := repo.ReadAtLeast(ctx, slices.Sorted(slices.Values(names)), seen, func(healthy []*Agent) error {
		for _, a := range healthy {
			all[memory.Scope(a.Agent)] = WorkspaceOf(a.View)
		}
		return nil
	})
	return all, cmp.Or(err, corruptions.Err())
}

// ErrClosed returns the error for a write to workspace, which is closed.
func ErrClosed(workspace memory.Scope) error {
	return apierror.NewWithAdvice(apierror.WorkspaceClosed, "Tell the user, and do not store it in another workspace.",
		"%s is closed, and accepts no more writes. An admin can reopen it.", workspace)
}

// workspaceStatusCache decides whether a workspace accepts a write. It may be stale, and initially assumes that each workspace is open.
// A write is conditional on the assumed head, so it detects a stale status.
// It takes no view lock, since a writer calls it while holding its agent's.
type workspaceStatusCache struct {
	known sync.Map // memory.Scope to workspaceStatus
}

type workspaceStatus struct {
	end    ledger.Position
	closed bool
}

// enclosingWorkspace returns the workspace whose closure blocks writes to the ledger name, if there is one.
func enclosingWorkspace(name string) (memory.Scope, bool) {
	workspace, found := memory.Scope(name).Workspace()
	return workspace, found && string(workspace) != name
}

func (s *workspaceStatusCache) get(workspace memory.Scope) workspaceStatus {
	stored, _ := s.known.Load(workspace)
	known, _ := stored.(workspaceStatus)
	return known
}

// checkWritable returns an error if agent's workspace is closed and rejects entries.
// Otherwise it returns the precondition for storing them.
func (s *workspaceStatusCache) checkWritable(ctx context.Context, store ledger.Reader, agent string, entries iter.Seq[*ledger.Entry]) ([]ledger.End, error) {
	workspace, found := enclosingWorkspace(agent)
	if !found {
		return nil, nil
	}
	if s.get(workspace).closed { // it may have been reopened
		if err := s.refresh(ctx, store, agent); err != nil {
			return nil, err
		}
	}
	known := s.get(workspace)
	if known.closed {
		for e := range entries {
			if requiresOpenWorkspace(e) {
				return nil, ErrClosed(workspace)
			}
		}
	}
	return []ledger.End{{Agent: string(workspace), Position: known.end}}, nil
}

// requiresOpenWorkspace is false for tombstones, holds, quarantines and verdicts, which a closed workspace still accepts.
func requiresOpenWorkspace(e *ledger.Entry) bool {
	return e.IsVersion() || e.Action == ledger.CreateAgent || e.Action == ledger.Propose && e.Proposes != ledger.Quarantine
}

// refresh reloads the status of agent's workspace from the store.
func (s *workspaceStatusCache) refresh(ctx context.Context, store ledger.Reader, agent string) error {
	workspace, found := enclosingWorkspace(agent)
	if !found {
		return nil
	}
	own := view.New(string(workspace))
	for e, err := range store.Read(ctx, own.Agent, 0, 0) {
		if err == nil {
			err = own.Apply(e)
		}
		if err != nil {
			return wrapCorruption(own.Agent, err)
		}
	}
	s.known.Store(workspace, workspaceStatus{end: own.Head, closed: own.IsClosed()})
	return nil
}
