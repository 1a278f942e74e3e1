package view

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Conflict is one side of a recorded conflict: Version of a memory may contradict the version that Other names.
type Conflict struct {
	Version  int
	Other    ledger.Link
	Recorded memory.Instant
}

func (v *View) addConflicts(e *ledger.Entry) {
	id := strings.Clone(e.MemoryID)
	v.FlagConflicts(id)
	for _, other := range e.ConflictsWith {
		v.conflicts[id] = append(v.conflicts[id], Conflict{Version: e.Version, Other: other, Recorded: memory.At(e.At, memory.Always)})
	}
}

// FlagConflicts makes HasConflicts true for memoryID. A snapshot view uses it, and leaves the details to the complete view.
func (v *View) FlagConflicts(memoryID string) {
	if v.conflicts == nil {
		v.conflicts = map[string][]Conflict{}
	}
	v.conflicts[memoryID] = slices.Clip(v.conflicts[memoryID])
}

// HasConflicts reports whether any conflict was ever recorded for memoryID.
func (v *View) HasConflicts(memoryID string) bool {
	_, ok := v.conflicts[memoryID]
	return ok
}

// HasConflict reports whether a conflict between the given version of memoryID and other is recorded.
func (v *View) HasConflict(memoryID string, version int, other ledger.Link) bool {
	return slices.ContainsFunc(v.conflicts[memoryID], func(c Conflict) bool { return c.Version == version && c.Other == other })
}

// ConflictedMemories returns, sorted, the ids for which HasConflicts is true.
func (v *View) ConflictedMemories() []string { return slices.Sorted(maps.Keys(v.conflicts)) }

// ConflictPrefix starts the id of a conflict, after its agent.
const ConflictPrefix = "conflict-"

// ConflictKey returns the id under which a verdict on the current versions i of v and j of other is recorded in v's ledger.
// It names the first versions with their substance, so the verdict lapses when that changes, and not with a tag or a remainder.
func ConflictKey(v *View, i int, other *View, j int) string {
	return conflictKeyOf(v.Version(v.firstWithSubstance(i)), other.Agent, other.Version(other.firstWithSubstance(j)))
}

func conflictKeyOf(own *Version, otherAgent string, other *Version) string {
	sum := sha256.Sum256(fmt.Appendln(nil, own.ID, own.Number, otherAgent, other.ID, other.Number))
	return fmt.Sprintf("%s%x", ConflictPrefix, sum[:8])
}

// AreBothKept reports whether either ledger has, as of known, a verdict that version i of v and version j of other do not conflict.
func AreBothKept(v *View, i int, other *View, j int, known memory.Instant) bool {
	return v.hasVerdict(i, other, j, known) || other.hasVerdict(j, v, i, known)
}

// hasVerdict also accepts the key that releases up to 0.3.0 recorded, which names the versions that the reviewer saw.
func (v *View) hasVerdict(i int, other *View, j int, known memory.Instant) bool {
	return v.IsConflictResolved(ConflictKey(v, i, other, j), known) || v.IsConflictResolved(conflictKeyOf(v.Original(i), other.Agent, other.Original(j)), known)
}

// OpenConflicts returns the current versions with which version i of v has an open conflict.
// A conflict is open while both of its texts are current and readable, and no reviewer has kept both.
func (g *DependencyGraph) OpenConflicts(v *View, i int) (others []ledger.Link) {
	own := &v.versions[i]
	if !v.HasConflicts(own.ID) || !v.IsCurrent(i, g.ReadTimeIn(v)) {
		return nil
	}
	for _, conflict := range v.conflicts[own.ID] {
		if conflict.Recorded > g.Known || !v.hasContentOf(i, conflict.Version) {
			continue
		}
		other := g.View(conflict.Other.Agent)
		if other == nil {
			continue
		}
		j, isCurrent := other.CurrentIndex(conflict.Other.MemoryID, g.ReadTimeIn(other))
		if !isCurrent || !other.hasContentOf(j, conflict.Other.Version) {
			continue
		}
		link := ledger.Link{Agent: other.Agent, MemoryID: conflict.Other.MemoryID, Version: int(other.versions[j].Number)}
		if !slices.Contains(others, link) && !AreBothKept(v, i, other, j, g.Known) {
			others = append(others, link)
		}
	}
	return others
}

// hasContentOf reports whether version i has the content of its memory's version with number.
func (v *View) hasContentOf(i, number int) bool {
	history := v.History(v.versions[i].ID)
	return number >= 1 && number <= len(history) && v.versions[history[number-1]].Content == v.versions[i].Content
}
