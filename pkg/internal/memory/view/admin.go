package view

import (
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Admin is the state of the admin ledger at Head.
type Admin struct {
	Ledger
	// Keys lists every key ever created, oldest first.
	Keys []auth.Key
	// StoredWalls lists the active stored walls, oldest first.
	StoredWalls []auth.Wall
	// Tenants lists each tenant for which a tenant-specific key, wall or hold was created.
	Tenants []string
}

// NewAdmin returns the view of an empty admin ledger.
func NewAdmin(name string) *Admin { return &Admin{Ledger: Ledger{Agent: name, HeadAt: memory.Always}} }

// Apply advances the view by one entry. After an error the view is unchanged.
func (a *Admin) Apply(e *ledger.Entry) error {
	if err := a.checkNext(e); err != nil {
		return err
	}
	switch e.Action {
	case ledger.SetHold, ledger.ReleaseHold:
		a.Holds = a.Holds.Apply(e)
	case ledger.Redact:
		a.addPendingPurge(e, a.eraseAnnotations(e))
	case ledger.CreateKey:
		a.Keys = append(a.Keys, auth.KeyOf(e))
	case ledger.RevokeKey, ledger.UpdateKey, ledger.RotateKey:
		a.Keys = slices.Clone(a.Keys)
		for i := range a.Keys {
			if a.Keys[i].Name == e.KeyName {
				a.Keys[i].Apply(e)
			}
		}
	case ledger.SetWall:
		a.StoredWalls = append(a.StoredWalls, auth.WallOf(e))
	case ledger.LiftWall:
		a.StoredWalls = slices.DeleteFunc(slices.Clone(a.StoredWalls), func(w auth.Wall) bool { return w.Person == e.Person && string(w.Scope) == e.Scope })
	case ledger.ExpireReceipts, ledger.EraseClaims, ledger.RunRetention: // audit records, with no state
	default:
		return unknownActionError(e)
	}
	a.addAnnotations(e, a.addTopic)
	changesEarlier := slices.Contains([]ledger.Action{ledger.UpdateKey, ledger.RotateKey, ledger.RevokeKey, ledger.Redact}, e.Action)
	if tenant := e.Tenant(); tenant != "" && !changesEarlier && !slices.Contains(a.Tenants, tenant) {
		a.Tenants = append(a.Tenants, strings.Clone(tenant))
	}
	a.advance(e)
	return nil
}

// AsView wraps the ledger's annotations (the reasons for holds) in a View, for code that searches an agent's text.
func (a *Admin) AsView() *View { return &View{Ledger: a.Ledger} }

// Walls returns the walls and keys that determine a caller's walls. Both slices are copy-on-write, so the result may outlive a lock.
func (a *Admin) Walls() auth.Walls { return auth.Walls{Stored: a.StoredWalls, Keys: a.Keys} }

// FilterAnnotations is like AsView, with only the annotations for which keep returns true.
func (a *Admin) FilterAnnotations(keep func(*Annotation) bool) *View {
	filtered := New(a.Agent)
	for r := range a.Annotations() {
		if keep(r) {
			filtered.addTopic(r.MemoryID, r.Seq)
			filtered.addAnnotation(*r)
		}
	}
	return filtered
}
