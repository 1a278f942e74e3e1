package rollback

import (
	"context"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

const closedNote = "Its workspace is closed. Reopen that, and run this again."

// skipClosedWorkspaces marks as skipped each of undos that would add a version in a closed workspace, so that the preview matches
// the result. A closed workspace still accepts rejections and quarantines.
func skipClosedWorkspaces(ctx context.Context, svc *service.Service, undos []Undo) error {
	workspaceOf := func(u *Undo) (memory.Scope, bool) {
		workspace, inWorkspace := memory.Scope(u.AgentID).Workspace()
		return workspace, inWorkspace && (u.Action == undoRetract || u.Action == undoRestore)
	}
	var ledgers []string
	for i := range undos {
		if workspace, addsVersion := workspaceOf(&undos[i]); addsVersion {
			ledgers = append(ledgers, string(workspace))
		}
	}
	slices.Sort(ledgers)
	workspaces, err := svc.Repository.Workspaces(ctx, slices.Compact(ledgers), nil)
	for i := range undos {
		if workspace, addsVersion := workspaceOf(&undos[i]); addsVersion && workspaces[workspace].IsClosed() {
			undos[i].skipWithNote(closedNote)
		}
	}
	return err
}
