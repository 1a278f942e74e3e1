package view

import (
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// StaleDependency identifies a dependency of a memory that has changed since it was linked, and gives the reason.
type StaleDependency struct {
	ID  string `json:"id"`
	Why string `json:"why"`
}

// The values of StaleDependency.Why.
const (
	WasChanged   = "changed"
	WasCorrected = "corrected"
	WasRetracted = "retracted"
	HasExpired   = "expired"
	WasErased    = "erased"
	IsWithheld   = "withheld"
	// IsStale means that a transitive dependency is stale.
	IsStale = "needs_review"
)

// DependencyGraph resolves the based_on links between the memories of a workspace.
// Staleness is computed on each read, so it is always up to date.
type DependencyGraph struct {
	// View returns the view of agent, or nil if the caller may not read it.
	View func(agent string) *View
	// Known is the read's recorded-time bound, and Clock its wall-clock time. Valid, if set, is the queried valid time.
	Known, Clock memory.Instant
	Valid        *memory.Instant

	staleCache map[*Version]bool
}

// DependentIndexes returns the indexes of the versions that have dependencies.
func (v *View) DependentIndexes() []int { return slices.Clip(v.dependents) }

// StaleDependencies returns an item for each of links whose target has changed in substance or is itself stale.
func (g *DependencyGraph) StaleDependencies(links []ledger.Link) (stale []StaleDependency) {
	for _, link := range links {
		if reason := g.staleReason(link); reason != "" {
			stale = append(stale, StaleDependency{ID: link.MemoryID, Why: reason})
		}
	}
	return stale
}

// ReadTimeIn returns the read time for v.
func (g *DependencyGraph) ReadTimeIn(v *View) ReadTime {
	return ReadTime{Known: g.Known, Now: min(g.Known, v.CurrentTime(g.Clock))}
}

func (g *DependencyGraph) staleReason(link ledger.Link) string {
	v := g.View(link.Agent)
	if v == nil {
		return ""
	}
	history := v.History(link.MemoryID)
	if link.Version > len(history) {
		return v.missingReason(g.Known)
	}
	at, linked := g.ReadTimeIn(v), history[link.Version-1]
	valid := at.Now
	if g.Valid != nil {
		valid = *g.Valid
	}
	latest := v.effectiveIndex(linked, at, valid)
	then, now := v.Version(linked), v.Version(latest)
	sameText := then == now || then.Content == now.Content && then.Content != ""
	switch {
	case v.wasQuarantined(link.MemoryID, at.Known):
		return IsWithheld
	case v.wasErased(then, at.Known) || v.wasErased(now, at.Known):
		return WasErased
	case now.Retraction && !then.Retraction:
		return WasRetracted
	case sameText && now.ValidTo < valid && !link.Ended:
		return HasExpired
	case !sameText || then.Retraction != now.Retraction || !v.hasSameSubstance(linked, latest):
		return v.changeReason(linked, latest)
	case g.isStale(now):
		return IsStale
	}
	return ""
}

// isStale reports whether any dependency of version is stale. It terminates on a cycle, which concurrent writers can create.
func (g *DependencyGraph) isStale(version *Version) bool {
	if known, ok := g.staleCache[version]; ok || version.BasedOn == nil {
		return known
	}
	if g.staleCache == nil {
		g.staleCache = map[*Version]bool{}
	}
	g.staleCache[version] = false
	g.staleCache[version] = slices.ContainsFunc(version.BasedOn, func(link ledger.Link) bool { return g.staleReason(link) != "" })
	return g.staleCache[version]
}

// effectiveIndex returns i, or the index of the later version that has superseded it at valid.
func (v *View) effectiveIndex(i int, at ReadTime, valid memory.Instant) int {
	valid = max(valid, v.spans[i].start(at))
	for next := v.supersedingIndex(i, at, valid); next != 0; next = v.supersedingIndex(i, at, valid) {
		i = next
	}
	return i
}

// hasSameSubstance reports whether versions i and j of a memory agree in substance, or repeat versions that do.
func (v *View) hasSameSubstance(i, j int) bool {
	return v.versions[i].HasSameSubstance(&v.versions[j].Fields) ||
		v.versions[v.firstWithSubstance(i)].HasSameSubstance(&v.versions[v.firstWithSubstance(j)].Fields)
}

// firstWithSubstance returns the index of the earliest version that version i repeats, as a remainder or with equal substance.
func (v *View) firstWithSubstance(i int) int {
	for j := int(v.versions[i].Previous); j >= 0; j = int(v.versions[j].Previous) {
		if current := &v.versions[i]; current.Restates == v.versions[j].Number || current.Restates == 0 && current.HasSameSubstance(&v.versions[j].Fields) {
			i = j
		}
	}
	return i
}

func (v *View) changeReason(linked, latest int) string {
	for i := latest; i > linked; i = int(v.versions[i].Previous) {
		version := &v.versions[i]
		if version.Provenance == memory.Corrected && v.firstWithSubstance(i) == i {
			return WasCorrected
		}
	}
	return WasChanged
}

// missingReason returns the reason for a memory that is not in v: its agent was deleted. It returns "" if the deletion was after known.
func (v *View) missingReason(known memory.Instant) string {
	if len(v.deleted) > 0 && v.deleted[0].deleted > known {
		return ""
	}
	return WasErased
}

func (v *View) wasQuarantined(memoryID string, known memory.Instant) bool {
	return slices.ContainsFunc(v.ReviewsOf(memoryID), func(r *Review) bool {
		isLifted := r.Verdict == ledger.Approved && r.DecidedAt <= known
		return r.Proposes == "" && r.Written.Recorded <= known && !isLifted
	})
}

func (v *View) wasErased(version *Version, known memory.Instant) bool {
	if version.Content != "" {
		return false
	}
	for r := range v.AnnotationsOn(version.ID) {
		tombstone := ledger.Header{Action: r.Action, MemoryID: r.MemoryID, Erases: r.Erases, Targets: r.Targets}
		if r.At <= known && tombstone.ErasedFields(version.ID, version.Seq).Has(ledger.Content) {
			return true
		}
	}
	return false
}

// LinkTo returns a link to the version of memoryID that is in effect at at, or else to the first upcoming one.
func (v *View) LinkTo(memoryID string, at ReadTime) (link ledger.Link, version *Version) {
	i := v.effectiveIndex(v.History(memoryID)[0], at, at.Now)
	version = v.Version(i)
	return ledger.Link{Agent: v.Agent, MemoryID: version.ID, Version: int(version.Number), Ended: version.ValidTo < at.Now}, version
}
