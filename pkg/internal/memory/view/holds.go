package view

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Hold is a legal hold, as recorded in one ledger.
type Hold struct {
	ID    string
	Scope memory.Scope
	// Since is when the hold was set in its original store.
	Since     memory.Instant
	Principal string
	Seq       uint64
	// Mirrored is true if the hold was restored from an export.
	Mirrored bool
	Released bool
}

// HoldID returns an id that identifies a hold across stores.
// It is derived from attributes that every set_hold entry has, so format 1 holds have ids too.
func HoldID(scope memory.Scope, since memory.Instant) string {
	sum := sha256.Sum256([]byte(string(scope) + "\n" + ledger.FormatTime(since.Time())))
	return "hold-" + hex.EncodeToString(sum[:8])
}

// IsHoldID reports whether text has the form of a hold's id.
func IsHoldID(text string) bool {
	return strings.HasPrefix(text, "hold-") && !strings.Contains(text, ":")
}

// Holds is a list of holds, oldest first. It is copy-on-write, so it may outlive a lock.
type Holds []Hold

// Apply returns hs with the set_hold or release_hold entry e applied.
func (hs Holds) Apply(e *ledger.Entry) Holds {
	scope := memory.Scope(strings.Clone(e.Scope))
	if e.Action == ledger.SetHold {
		since := memory.At(e.CreatedAt, memory.At(e.At, memory.Always))
		return append(hs, Hold{
			ID: HoldID(scope, since), Scope: scope, Since: since, Principal: strings.Clone(e.Principal),
			Seq: e.Seq, Mirrored: !e.CreatedAt.IsZero(),
		})
	}
	after := slices.Clone(hs)
	for i, h := range after {
		if h.Scope == scope && (e.HoldID == "" || e.HoldID == h.ID) {
			after[i].Released = true
		}
	}
	return after
}

// Find returns the latest hold with id.
func (hs Holds) Find(id string) (Hold, bool) {
	for _, h := range slices.Backward(hs) {
		if h.ID == id {
			return h, true
		}
	}
	return Hold{}, false
}

// Filter returns the active holds for which keep returns true.
func (hs Holds) Filter(keep func(Hold) bool) Holds {
	var found Holds
	for _, h := range hs {
		if !h.Released && keep(h) {
			found = append(found, h)
		}
	}
	return found
}

// On returns the active holds whose scope equals scope.
func (hs Holds) On(scope memory.Scope) Holds {
	return hs.Filter(func(h Hold) bool { return h.Scope == scope })
}

// Covering returns the active holds on scope, its workspace or its tenant.
func (hs Holds) Covering(scope memory.Scope) Holds {
	return hs.Filter(func(h Hold) bool { return h.Scope.Covers(scope) })
}

// ForAgent returns the active holds that apply to agent. hs must be the admin ledger's holds.
func (hs Holds) ForAgent(agent *Ledger) Holds {
	return append(hs.Covering(memory.Scope(agent.Agent)), hs.OnlyIn(agent)...)
}

// OnlyIn returns the active holds that only the ledger of agent records. hs must be the admin ledger's holds, which are authoritative for
// any hold that they contain. An agent's entries about its workspace's hold exist only for its audit log.
func (hs Holds) OnlyIn(agent *Ledger) Holds {
	return hs.Missing(agent.Holds.On(memory.Scope(agent.Agent)))
}

// Missing returns the active holds in others that are not in hs.
func (hs Holds) Missing(others Holds) Holds {
	return others.Filter(func(h Hold) bool {
		_, known := hs.Find(h.ID)
		return !known
	})
}
