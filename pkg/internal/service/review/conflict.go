package review

import (
	"cmp"
	"context"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/timeline"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// The verdicts that resolve a conflict by retracting one side. The retraction is their only record.
const (
	keptLater   = "kept_later"
	keptEarlier = "kept_earlier"
)

func isConflictVerdict(verdict string) bool {
	return verdict == keptLater || verdict == keptEarlier || verdict == ledger.KeptBoth
}

func decideConflict(ctx context.Context, s *service.Service, d *decision) error {
	if !isConflictVerdict(d.verdict) {
		return apierror.Invalid("this is a conflict. Pass keep-later, keep-earlier or keep-both.")
	}
	conflict, err := conflicts.Find(ctx, s, d.caller, d.result.AgentID, d.id)
	if err != nil || conflict == nil {
		return cmp.Or(err, newNotFoundError(d.result.ID))
	}
	if d.verdict == ledger.KeptBoth {
		d.result.MemoryID, d.result.Effect = conflict.LastChanged().ID, "Both stay current, and are no longer listed as a conflict."
		return appendVerdict(ctx, s, d, func(*view.View, memory.Instant) ([]*ledger.Entry, error) {
			return []*ledger.Entry{VerdictEntry(conflict.Key, d.result.MemoryID, d.verdict, d.reason)}, nil
		})
	}
	retracted, side := conflict.Later, "later"
	if d.verdict == keptLater {
		retracted, side = conflict.Earlier, "earlier"
	}
	if _, err := s.AuthorizeAgent(d.caller, auth.Write, retracted.AgentID); err != nil {
		return err
	}
	written, err := write.Update(ctx, s, d.caller, write.UpdateRequest{
		AgentID: retracted.AgentID, MemoryID: retracted.ID, Retract: new(true), Reason: d.reason,
		LaterPeriods: timeline.Keep, ExpectedVersion: &retracted.LastVersion,
	})
	d.result.AgentID, d.result.MemoryID, d.result.Ledger = retracted.AgentID, retracted.ID, written.Ledger
	d.result.Effect = "The " + side + " memory is retracted."
	return err
}
