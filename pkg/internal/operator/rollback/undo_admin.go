package rollback

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// matchesEntry reports whether the target wrote or authored e in its range.
func (c *rollbackTarget) matchesEntry(e *ledger.Entry) bool {
	at := memory.At(e.At, memory.Always)
	return c.matches(e.Principal, at) || c.matches(e.Author, at)
}

// planAdminUndos plans to revoke the keys that target created, transitively, and lists its other admin entries.
func planAdminUndos(ctx context.Context, svc *service.Service, c auth.Caller, target *rollbackTarget) (undos []Undo, err error) {
	walls, err := svc.ReadWalls(ctx)
	if err != nil {
		return nil, err
	}
	names, err := svc.Repository.Admins(ctx, svc.TenantScope())
	for _, name := range names {
		more, failure := planAdminLedgerUndos(ctx, svc, c, target, name, walls)
		undos, err = append(undos, more...), cmp.Or(err, failure)
	}
	return undos, err
}

func planAdminLedgerUndos(
	ctx context.Context, svc *service.Service, c auth.Caller, target *rollbackTarget, name string, walls auth.Walls,
) (undos []Undo, _ error) {
	keys := map[string]auth.Key{}
	for _, k := range svc.TenantKeys(walls) {
		if k.Ledger() == name {
			keys[k.Name] = walls.WithInheritedWalls(k)
		}
	}
	for e, err := range svc.Repository.Reader().Read(ctx, name, 0, 0) {
		if err != nil {
			return nil, err
		}
		if !svc.IsTenantEntry(e) || !target.matchesEntry(e) && !slices.Contains(target.createdKeys, e.Principal) {
			continue
		}
		key, isKey := keys[e.KeyName]
		issuesSecret := e.Action == ledger.CreateKey || e.Action == ledger.RotateKey && key.RotatedAt.Equal(e.At)
		if issuesSecret && key.Principal().Name != e.Principal {
			target.createdKeys = append(target.createdKeys, key.Principal().Name)
		}
		if isKey && !c.Manages(key) || !isKey && !svc.CanOperateOn(c, memory.Scope(e.Scope)) {
			continue
		}
		u := Undo{AgentID: name, Key: e.KeyName, first: e.Seq, last: e.Seq}
		switch {
		case !issuesSecret:
			u.skipWithNote(fmt.Sprintf("%s did %s on %s. Check it.", e.Principal, e.Action, cmp.Or(e.KeyName, e.Scope)))
		case !key.RevokedAt.IsZero():
			u.Action = undoDone
		case key.Principal().Name == c.Name:
			u.skipWithNote("It made the key that you are using. Revoke that with another.")
		default:
			u.Action, u.Note = undoRevoke, e.Principal+" made this key."
			if e.Action == ledger.RotateKey {
				u.Note = e.Principal + " rotated this key, and so knows its secret."
			}
		}
		undos = append(undos, u)
	}
	return undos, nil
}

// entryBatchSize is the number of entries that planBatch reads.
const entryBatchSize = 500

// planBatch returns the undos, including skips, for entryBatchSize entries of v starting at seq first.
func (c *rollbackTarget) planBatch(ctx context.Context, svc *service.Service, v *view.View, first uint64) ([]Undo, error) {
	var versions []*view.Version
	var refs []ledger.Ref
	for seq := first; seq < first+entryBatchSize && seq <= v.Head.Seq; seq++ {
		if i, isVersion := v.VersionAt(seq); isVersion {
			versions = append(versions, v.Version(i))
		} else {
			refs = append(refs, ledger.Ref{Agent: v.Agent, Seq: seq})
		}
	}
	others, err := svc.Repository.Reader().GetEntries(ctx, refs)
	if err != nil {
		return nil, err
	}
	others = slices.DeleteFunc(others, func(e *ledger.Entry) bool { return e == nil })
	undos := c.planUndos(v, versions, others)
	for _, e := range others {
		if !c.matchesEntry(e) {
			continue
		}
		if note := c.irreversibleNote(v, e); note != "" {
			u := Undo{AgentID: v.Agent, MemoryID: e.MemoryID, first: e.Seq}
			u.skipWithNote(note)
			undos = append(undos, u)
		}
	}
	for _, name := range c.createdKeys {
		keyUndos := newTarget(name, c.period).planUndos(v, versions, others)
		i := slices.IndexFunc(keyUndos, func(u Undo) bool { return u.Acts() || u.Left })
		if key := [2]string{v.Agent, name}; i >= 0 && !c.reportedKeys[key] {
			c.reportedKeys[key] = true
			u := Undo{AgentID: v.Agent, first: keyUndos[i].first}
			u.skipWithNote(name + ", a key that it made, wrote here. Roll that back too.")
			undos = append(undos, u)
		}
	}
	return undos, nil
}

// irreversibleNote returns a note on the effect of e that cannot be undone, or "" if it has none or another undo covers it.
func (c *rollbackTarget) irreversibleNote(v *view.View, e *ledger.Entry) string {
	switch e.Action {
	case ledger.Remember, ledger.Update, ledger.Retract, ledger.Propose, ledger.SetHold, ledger.ReleaseHold:
		return ""
	case ledger.CreateAgent:
		if text, _ := v.AnnotationAt(e.Seq); text == "" {
			return ""
		}
		return "It wrote the agent's description. Read it, and erase it if it is wrong."
	case ledger.Redact, ledger.DeleteAgent:
		return "It erased text, which cannot come back."
	case ledger.Quarantine:
		if q := v.QuarantineOf(e.MemoryID); q == nil || q.Written.Seq != e.Seq {
			return ""
		}
		return "It put this memory in quarantine, which only a review lifts."
	case ledger.Review:
		return c.irreversibleVerdictNote(v.Review(e.ReviewID), e)
	}
	return fmt.Sprintf("It did %s. Check it.", e.Action)
}

func (c *rollbackTarget) irreversibleVerdictNote(r *view.Review, e *ledger.Entry) string {
	switch {
	case r == nil:
		return fmt.Sprintf("It settled %s as %s, so no review shows that again. Check it.", e.ReviewID, e.Verdict)
	case e.Verdict == ledger.Approved || c.isAuthor(&r.Written):
		return ""
	case r.Proposes == "":
		return "It refused to let this memory out of quarantine."
	}
	return "It rejected a proposal by " + r.Written.Principal + ", who can make it again."
}
