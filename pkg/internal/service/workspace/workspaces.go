package workspace

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Workspace describes the readable part of a workspace.
type Workspace struct {
	Workspace memory.Scope `json:"workspace"`
	Name      string       `json:"name,omitempty"`
	// Status is open or closed.
	Status   string `json:"status"`
	ClosedAt string `json:"closed_at,omitempty"`
	Agents   int    `json:"agents"`
	Memories int    `json:"memories"`
	// Deadlines counts the open deadlines, including Overdue. NextDeadline is the earliest.
	Deadlines    int    `json:"deadlines"`
	Overdue      int    `json:"overdue"`
	NextDeadline string `json:"next_deadline,omitempty"`
	// Proposals counts the pending proposals.
	Proposals int `json:"proposals"`

	next memory.Instant
}

func (w *Workspace) setStatus(stored repository.Workspace) {
	w.Name, w.Status, w.ClosedAt = stored.Name, stored.Status(), ""
	if stored.IsClosed() {
		w.ClosedAt = stored.ClosedAt.String()
	}
}

// add adds the counts of the ledger v to w.
func (w *Workspace) add(v *view.View, at view.ReadTime) {
	if v.Agent == string(w.Workspace) {
		w.setStatus(repository.WorkspaceOf(v))
	}
	if !v.Exists {
		return
	}
	w.Agents++
	w.Memories += v.Count(at)
	for r := range v.PendingReviews() {
		if r.Proposes != "" {
			w.Proposals++
		}
	}
	counted := map[string]bool{}
	for i := range v.Len() {
		version := v.Version(i)
		if version.DueAt == memory.NotDue || version.Done || !v.IsCurrentOrUpcoming(i, at) || counted[version.ID] {
			continue
		}
		counted[version.ID] = true
		w.Deadlines++
		if version.DueAt < at.Now {
			w.Overdue++
		}
		if w.Deadlines == 1 || version.DueAt < w.next {
			w.next, w.NextDeadline = version.DueAt, version.Deadline().Format(v.Zone)
		}
	}
}

func describeWorkspace(ctx context.Context, s *service.Service, scope memory.Scope, names []string) (Workspace, repository.CorruptionErrors, error) {
	w := Workspace{Workspace: scope}
	w.setStatus(repository.Workspace{})
	corruptions, err := s.Repository.ForEach(ctx, names, func(a *repository.Agent) error {
		w.add(a.View, s.Repository.PresentTimeIn(&a.Ledger))
		return nil
	})
	return w, corruptions, err
}

// WorkspaceList is one page of workspaces, in order of id.
type WorkspaceList struct {
	Workspaces []Workspace `json:"workspaces"`
	NextCursor string      `json:"next_cursor,omitempty"`
	Incomplete string      `json:"incomplete,omitempty"`
}

const workspacesPerPage = 100

// ListWorkspaces returns the workspaces in which the caller may read an agent.
func ListWorkspaces(ctx context.Context, s *service.Service, c auth.Caller, req ListAgentsRequest) (list WorkspaceList, err error) {
	prefix, err := authorizePrefix(s, c, req.Prefix)
	if err != nil {
		return list, err
	}
	from, err := pagination.Decode[agentsCursor](req.Cursor)
	if err != nil {
		return list, err
	}
	var corruptions repository.CorruptionErrors
	for names, err := range ledgersByWorkspace(ctx, s, c, prefix, from.After) {
		if err != nil {
			return list, err
		}
		scope, _ := memory.Scope(names[0]).Workspace()
		w, pageCorruptions, err := describeWorkspace(ctx, s, scope, names)
		if err != nil {
			return list, err
		}
		corruptions = append(corruptions, pageCorruptions...)
		if w.Agents == 0 {
			continue
		}
		if len(list.Workspaces) == workspacesPerPage {
			list.NextCursor = pagination.Encode(from)
			break
		}
		list.Workspaces, from.After = append(list.Workspaces, w), names[len(names)-1]
	}
	list.Incomplete = corruptions.Summary()
	return list, nil
}

// ledgersByWorkspace yields the ledgers that the caller may read, a workspace at a time.
func ledgersByWorkspace(ctx context.Context, s *service.Service, c auth.Caller, prefix, after string) iter.Seq2[[]string, error] {
	const batchSize = 500
	return func(yield func([]string, error) bool) {
		var group []string
		var current memory.Scope
		for more := true; more; {
			names, err := s.Repository.Reader().List(ctx, prefix, after, batchSize)
			if err != nil {
				yield(nil, err)
				return
			}
			more = len(names) == batchSize
			for _, after = range names {
				scope, hasWorkspace := memory.Scope(after).Workspace()
				if !hasWorkspace || !c.HasPermission(auth.Read, memory.Scope(after)) {
					continue
				}
				if scope != current && group != nil && !yield(slices.Clone(group), nil) {
					return
				}
				if scope != current {
					current, group = scope, nil
				}
				group = append(group, after)
			}
		}
		if group != nil {
			yield(group, nil)
		}
	}
}

// WorkspaceChange is the input of NameWorkspace, CloseWorkspace and ReopenWorkspace.
type WorkspaceChange struct {
	Scope  string `json:"scope"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Force  bool   `json:"force"`
}

// ChangedWorkspace is a workspace after a change.
type ChangedWorkspace struct {
	Workspace
	// Changed is false if the workspace was already in the requested state.
	Changed  bool     `json:"changed"`
	Warnings []string `json:"warnings,omitempty"`
}

// NameWorkspace sets a workspace's display name.
func NameWorkspace(ctx context.Context, s *service.Service, c auth.Caller, req WorkspaceChange) (ChangedWorkspace, error) {
	name := strings.TrimSpace(req.Name)
	return changeWorkspace(ctx, s, c, auth.Write, req, func(w *Workspace) (*ledger.Entry, error) {
		if w.Name == name {
			return nil, nil
		}
		if w.ClosedAt != "" {
			return nil, repository.ErrClosed(w.Workspace)
		}
		e := &ledger.Entry{Header: ledger.Header{Action: ledger.NameWorkspace}}
		e.SetText(ledger.Description, name)
		return e, memory.CheckText("name", name, 200)
	})
}

// CloseWorkspace makes a workspace read-only. Every append has a precondition on its status, so no write commits after this returns.
func CloseWorkspace(ctx context.Context, s *service.Service, c auth.Caller, req WorkspaceChange) (ChangedWorkspace, error) {
	return changeWorkspace(ctx, s, c, auth.Erase, req, func(w *Workspace) (*ledger.Entry, error) {
		if w.ClosedAt != "" {
			return nil, nil
		}
		if w.Deadlines+w.Proposals > 0 && !req.Force {
			return nil, apierror.New(apierror.VersionConflict, "%s still has open work (deadlines: %d, pending proposals: %d). "+
				"Complete that first, or close it with force.", w.Workspace, w.Deadlines, w.Proposals)
		}
		return newEntryWithReason(ledger.CloseWorkspace, req.Reason)
	})
}

// ReopenWorkspace makes a closed workspace writable again.
func ReopenWorkspace(ctx context.Context, s *service.Service, c auth.Caller, req WorkspaceChange) (ChangedWorkspace, error) {
	return changeWorkspace(ctx, s, c, auth.Erase, req, func(w *Workspace) (*ledger.Entry, error) {
		if w.ClosedAt == "" {
			return nil, nil
		}
		return newEntryWithReason(ledger.ReopenWorkspace, req.Reason)
	})
}

func newEntryWithReason(action ledger.Action, reason string) (*ledger.Entry, error) {
	e := &ledger.Entry{Header: ledger.Header{Action: action}}
	e.SetText(ledger.Reason, reason)
	return e, memory.CheckReason(reason)
}

// changeWorkspace appends the entry that buildEntry returns, if any, to the workspace's ledger.
func changeWorkspace(
	ctx context.Context, s *service.Service, c auth.Caller, permission auth.Permission, req WorkspaceChange, buildEntry func(*Workspace) (*ledger.Entry, error),
) (result ChangedWorkspace, err error) {
	scope, err := s.AuthorizeWorkspace(c, permission, req.Scope)
	if err != nil {
		return result, err
	}
	if result.Warnings, err = s.Rules.Secrets.Check(req.Name, req.Reason); err != nil {
		return result, err
	}
	if err := result.describe(ctx, s, c, scope); err != nil {
		return result, err
	}
	err = s.Repository.Append(ctx, c, string(scope), repository.Write[*repository.Agent]{
		BuildEntries: func(stored *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
			result.setStatus(repository.WorkspaceOf(stored.View))
			e, err := buildEntry(&result.Workspace)
			if result.Changed = e != nil; e == nil || err != nil {
				return nil, err
			}
			return repository.Entries(e), nil
		},
	})
	if err != nil {
		return result, err
	}
	// Count again, since a write may have committed just before the workspace closed.
	if err := result.describe(ctx, s, c, scope); err == nil && result.ClosedAt != "" && result.Deadlines > 0 {
		result.Warnings = append(result.Warnings, "its open deadlines no longer show in firm-wide briefs and lists.")
	}
	return result, nil
}

func (r *ChangedWorkspace) describe(ctx context.Context, s *service.Service, c auth.Caller, scope memory.Scope) error {
	names, err := s.ListLedgers(ctx, c, auth.Read, scope)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return service.ErrNoAgent(scope)
	}
	described, corruptions, err := describeWorkspace(ctx, s, scope, names)
	if err := cmp.Or(err, corruptions.Err()); err != nil {
		return err
	}
	r.Workspace = described
	return nil
}
