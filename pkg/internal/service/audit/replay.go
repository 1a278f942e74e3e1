package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ReplayRequest is the input of Replay.
type ReplayRequest struct {
	Receipt string `json:"receipt"`
}

// ReplayedHit is a version as a read returned it, with its later changes.
type ReplayedHit struct {
	service.Hit
	// Since is lost, erased, quarantined, retracted, corrected or updated, or empty if nothing has happened.
	Since string `json:"since_then,omitempty"`
	// Latest is the memory's last version, if it is newer.
	Latest *service.Hit `json:"latest,omitempty"`
}

// ReplayResult is the output of Replay.
type ReplayResult struct {
	Read  Read          `json:"read"`
	Shown []ReplayedHit `json:"shown"`
	// Checked has one line per checked name, with its verdict. It requires read permission on the whole searched scope.
	Checked string `json:"checked,omitempty"`
	// Next is the id of the receipt's next part, if it was split.
	Next       string `json:"next,omitempty"`
	Incomplete string `json:"incomplete,omitempty"`
	service.ReceiptInfo
}

// Replay rebuilds from the ledgers the versions that req.Receipt records. It requires the audit and read permissions.
func Replay(ctx context.Context, s *service.Service, c auth.Caller, req ReplayRequest) (result ReplayResult, err error) {
	if _, err := s.AuthorizeTenant(c, auth.Audit); err != nil {
		return result, err
	}
	if _, err := s.AuthorizeTenant(c, auth.Read); err != nil {
		return result, err
	}
	r, next, err := findReceipt(ctx, s, c, strings.ToLower(strings.TrimSpace(req.Receipt)))
	if err != nil {
		return result, err
	}
	reads := []Read{NewRead(r, c, auth.Audit)}
	if err := markLost(ctx, s, reads); err != nil {
		return result, err
	}
	result.Read, result.Next = reads[0], next
	if c.Name == r.Principal || c.HasPermissionOnAll(auth.Read, cmp.Or(result.Read.Searched, s.TenantScope())) {
		result.Checked = r.Checked
	}
	var names []string
	for _, shown := range result.Read.Shown {
		result.Shown = append(result.Shown, ReplayedHit{Hit: service.Hit{ID: shown.ID, Version: shown.Version, AgentID: shown.AgentID}, Since: shown.Since})
		if shown.Since != wasLost {
			names = append(names, shown.AgentID)
		}
	}
	at, known := result.Read.instant(), memory.Forever
	if r.AsOf != "" {
		_, known, _ = memory.ParseDate("as_of", r.AsOf, time.UTC) // the server wrote it, so it is valid
	}
	corruptions, err := s.Repository.ForEach(ctx, slices.Compact(slices.Sorted(slices.Values(names))), func(a *repository.Agent) error {
		for i := range result.Read.Shown {
			if shown := &result.Read.Shown[i]; shown.AgentID == a.Agent {
				result.Shown[i].rebuild(c, a.View, shown, at, known, s.Repository.PresentTimeIn(&a.Ledger))
			}
		}
		return nil
	})
	result.Incomplete = corruptions.Summary()
	if result.Read.Lost != nil {
		result.Incomplete = strings.TrimSpace(result.Incomplete + " What this read showed of " + strings.Join(result.Read.Lost, ", ") +
			" cannot be rebuilt: the ledger no longer has the history that was read, as when an older copy is put back.")
	}
	return result, err
}

// findReceipt returns the receipt id and the id of its next part. A missing receipt and one that c may not see give the same error.
func findReceipt(ctx context.Context, s *service.Service, c auth.Caller, id string) (_ *receipt.Receipt, next string, err error) {
	first, _, _ := strings.Cut(id, ".")
	rows, err := receipt.Find(ctx, s.Receipts, first)
	if err != nil {
		return nil, "", wrapReceiptError(err)
	}
	rows = slices.DeleteFunc(rows, func(r *receipt.Receipt) bool {
		if service.HidesReceipt(c, r) {
			return true
		}
		filterToTenant(s, r)
		r.From = slices.DeleteFunc(r.From, func(from receipt.Source) bool {
			return !c.HasPermission(auth.Read, memory.Scope(from.Agent)) || !c.HasPermission(auth.Audit, memory.Scope(from.Agent))
		})
		return r.ID < id || len(r.From) == 0
	})
	if len(rows) == 0 {
		return nil, "", apierror.New(apierror.MemoryNotFound, "receipt %.60q does not exist, has expired, or is outside your scopes.", id)
	}
	if len(rows) > 1 {
		next = rows[1].ID
	}
	return rows[0], next, nil
}

func (r *ReplayedHit) rebuild(c auth.Caller, v *view.View, shown *ShownVersion, at, known memory.Instant, now view.ReadTime) {
	version := shown.find(v)
	r.Since = changeSinceRead(v, version, shown.readAt.Seq, at)
	if version == nil {
		return
	}
	if v.QuarantineOf(version.ID) != nil && !service.CanReadQuarantined(c, v.Agent) {
		r.Since = wasQuarantined
		return
	}
	r.Hit = service.NewRawHit(v, version, cmp.Or(shown.shown.Status, view.Current.String()))
	if i, isVersion := v.VersionAt(version.Seq); isVersion {
		r.SetShared(v.SharedSourceAt(i, shown.readAt.Seq, known))
	}
	if chars, content := shown.shown.Chars, []rune(r.Content); chars != nil && *chars < len(content) {
		r.Content = string(content[:*chars]) + "…"
		r.Truncated = true
	}
	if last, ok := v.Last(version.ID); ok && v.Version(last).Seq > shown.readAt.Seq {
		r.Latest = new(service.NewRawHit(v, v.Version(last), v.Status(last, now).String()))
	}
}
