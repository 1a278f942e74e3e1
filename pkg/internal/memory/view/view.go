// Package view replays a ledger into its current state.
//
// New returns an empty View of an agent's ledger, NewAdmin one of an admin ledger, and Apply advances either by one entry. Versions are
// addressed by index, and their status depends on a ReadTime. A view is safe for concurrent reads, but Apply requires exclusive access.
package view

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Version is one version of a memory.
type Version struct {
	memory.Fields
	ID         string
	Principal  string
	OnBehalfOf string
	Reason     string
	Origin     string // hash of the file that it was imported from
	Seq        uint64
	Recorded   memory.Instant
	ImportedAt memory.Instant // Always, unless an import supplied an earlier Recorded
	Number     int32
	// Previous is the index of the memory's version before this one, or -1.
	Previous int32
	// Restates and ReplacesFrom are as in timeline.Version.
	Restates     int32
	ReplacesFrom memory.Instant
	Retraction   bool
	// SetsShared reports that the version's memory.SharedFields apply to the earlier periods too, as they do from format 4 on.
	SetsShared bool
	// Present is the set of text fields that the version still has, and Erased the set that was erased.
	Present, Erased ledger.FieldSet
	// RecordedOffset is the UTC offset in which an import parsed Recorded, if it stored one.
	RecordedOffset ledger.Offset
}

// View is the state of one agent's ledger at Head.
type View struct {
	Ledger

	// Exists is false before create_agent and after delete_agent.
	Exists    bool
	Pattern   string
	CreatedAt memory.Instant
	// ClosedAt is set in a workspace's own ledger while the workspace is closed.
	ClosedAt memory.Instant

	// versions is in ledger order. An index is stable until Deletions changes.
	versions []Version
	// Erasures is the number of tombstones applied.
	Erasures int
	// Deletions is the number of times that the agent was deleted. Each deletion clears versions and erasedIndexes.
	Deletions     int
	erasedIndexes []int32
	// Quarantines is the number of times that a quarantine was set or lifted.
	Quarantines int

	spans       []span
	links       []link
	backdated   bool              // some version was recorded before the one that it follows
	latest      map[string]int32  // by memory id
	external    map[string]string // memory ids, by external hash
	dependents  []int             // indexes of the versions that have dependencies
	deleted     []lifetime
	duplicates  duplicateIndex
	reviews     reviews
	conflicts   map[string][]Conflict // by memory id
	retractions []int32               // the indexes of the versions that are retractions
}

// New returns the view of an empty ledger.
func New(agent string) *View { return &View{Ledger: Ledger{Agent: agent, HeadAt: memory.Always}} }

// Apply advances the view by one entry. After an error the view is unchanged.
func (v *View) Apply(e *ledger.Entry) error {
	if err := v.checkNext(e); err != nil {
		return err
	}
	var err error
	switch e.Action {
	case ledger.Remember, ledger.Update, ledger.Retract:
		err = v.addVersion(e)
	case ledger.Propose, ledger.Quarantine:
		err = v.openReview(e)
	case ledger.Review:
		err = v.closeReview(e)
	case ledger.OpenConflict:
		v.addConflicts(e)
	case ledger.CreateAgent:
		v.Exists = true
		v.Pattern = v.intern(e.Pattern)
		v.CreatedAt = memory.At(e.At, memory.Always)
	case ledger.Redact, ledger.DeleteAgent:
		v.erase(e)
	case ledger.NameWorkspace: // the name is stored as an annotation
	case ledger.CloseWorkspace:
		v.ClosedAt = memory.At(e.At, memory.Always)
	case ledger.ReopenWorkspace:
		v.ClosedAt = 0
	case ledger.SetHold, ledger.ReleaseHold:
		v.Holds = v.Holds.Apply(e)
	default:
		err = unknownActionError(e)
	}
	if err != nil {
		return err
	}
	if !e.IsVersion() && e.Action != ledger.Propose && e.Action != ledger.Quarantine {
		v.addAnnotations(e, v.addTopic)
	}
	v.advance(e)
	return nil
}

// sharedFieldsFormat is the first ledger format in which memory.SharedFields apply to the whole memory.
const sharedFieldsFormat = 4

// versionOf decodes the version that e records. It does not set ID or Previous.
func (v *View) versionOf(e *ledger.Entry) (Version, error) {
	fields, err := memory.FieldsOf(e)
	at := memory.At(e.At, memory.Always)
	version := Version{
		Fields: fields, Principal: v.intern(cmp.Or(e.Author, e.Principal)), OnBehalfOf: v.intern(e.OnBehalfOf),
		Origin: v.intern(e.Origin),
		Reason: e.Body[ledger.Reason].Value, Seq: e.Seq, Recorded: at, ImportedAt: memory.Always,
		Number: int32(e.Version), Previous: -1, Retraction: e.Action == ledger.Retract,
		Restates: int32(e.Restates), ReplacesFrom: fields.ValidFrom, SetsShared: e.Format >= sharedFieldsFormat,
		Present: e.Present(), Erased: e.Committed() &^ e.Present(),
	}
	if e.ReplacesFrom != nil {
		version.ReplacesFrom = min(fields.ValidFrom, memory.At(*e.ReplacesFrom, memory.Always))
	}
	if e.Restates < 0 || e.Restates > 0 && e.Restates >= e.Version {
		err = fmt.Errorf("%w: version %d in entry %d restates version %d", ledger.ErrMalformed, e.Version, e.Seq, e.Restates)
	}
	if e.Restates > 0 { // the entry's on_behalf_of is the claim of the writer of the change, not of this text's author
		version.OnBehalfOf = ""
	}
	if !e.CreatedAt.IsZero() {
		version.Recorded = memory.At(e.CreatedAt, at)
		version.ImportedAt, version.RecordedOffset = at, e.CreatedOffset
	}
	return version, err
}

func (v *View) addVersion(e *ledger.Entry) error {
	version, err := v.versionOf(e)
	if err != nil {
		return err
	}
	if v.latest == nil {
		v.latest = map[string]int32{}
		v.external = map[string]string{}
	}
	index := int32(len(v.versions))
	if previous, ok := v.latest[e.MemoryID]; ok {
		version.ID = v.versions[previous].ID
		version.Previous = previous
	} else {
		version.ID = strings.Clone(e.MemoryID)
		v.addTopic(version.ID, e.Seq)
	}
	for i := version.Previous; version.Restates > 0 && i >= 0; i = v.versions[i].Previous {
		if v.versions[i].Number == version.Restates {
			version.OnBehalfOf = v.versions[i].OnBehalfOf
			break
		}
	}
	v.latest[version.ID] = index
	if e.ExternalHash != "" {
		v.external[strings.Clone(e.ExternalHash)] = version.ID
	}
	if e.Author != "" && e.Restates == 0 {
		v.reviews.ensureMaps()
		v.reviews.approvers[e.Seq] = v.intern(e.Principal)
	}
	v.versions = append(v.versions, version)
	if version.BasedOn != nil {
		v.dependents = append(v.dependents, int(index))
	}
	v.AddVersionTimes(version.Times())
	v.spans[index].quarantined = v.QuarantineOf(version.ID) != nil
	for f := range e.Body {
		v.textBytes += len(e.Body[f].Value)
	}
	return nil
}

// Description returns the agent's description or the workspace's name, or "" if it was erased.
func (v *View) Description() string {
	for r := range v.AnnotationsOn("") {
		if r.Field == ledger.Description {
			return r.Text
		}
	}
	return ""
}

// Version returns version i, which must not be changed.
func (v *View) Version(i int) *Version { return &v.versions[i] }

// LoadedCount returns the number of versions that Version can return, which is 0 in a snapshot view.
func (v *View) LoadedCount() int { return len(v.versions) }

// ErasedIndexes returns the indexes of the versions from which this view erased text, in order of erasure.
func (v *View) ErasedIndexes() []int32 { return slices.Clip(v.erasedIndexes) }

// IsClosed reports whether the view is of a workspace's own ledger, and the workspace is closed.
func (v *View) IsClosed() bool { return v.ClosedAt != 0 }

// Last returns the index of a memory's last version.
func (v *View) Last(memoryID string) (int, bool) {
	i, ok := v.latest[memoryID]
	return int(i), ok
}

// VersionAt returns the index of the version that the entry at seq recorded.
func (v *View) VersionAt(seq uint64) (int, bool) {
	i := sort.Search(len(v.versions), func(i int) bool { return v.versions[i].Seq >= seq })
	return i, i < len(v.versions) && v.versions[i].Seq == seq
}

// External returns the index of the last version of the memory with an external hash, erased or not.
func (v *View) External(hash string) (int, bool) {
	id, ok := v.external[hash]
	if !ok {
		return 0, false
	}
	return v.Last(id)
}

// ExternallyIdentified yields the ids of the memories that have an external hash.
func (v *View) ExternallyIdentified() iter.Seq[string] { return maps.Values(v.external) }

// History returns the indexes of a memory's versions, oldest first.
func (v *View) History(memoryID string) []int {
	i, ok := v.Last(memoryID)
	if !ok {
		return nil
	}
	var indexes []int
	for ; i >= 0; i = int(v.versions[i].Previous) {
		indexes = append(indexes, i)
	}
	slices.Reverse(indexes)
	return indexes
}

// Bytes estimates the memory usage of v.
func (v *View) Bytes() int {
	const perVersion = int(unsafe.Sizeof(Version{}) + unsafe.Sizeof(span{}) + unsafe.Sizeof(link{}))
	const overhead = 128 // id, tag headers, map slots
	reviews := len(v.reviews.all) * (int(unsafe.Sizeof(Review{})) + 2*overhead)
	return v.Ledger.Bytes() + reviews + cap(v.versions)*perVersion + (len(v.versions)+len(v.external))*overhead
}

// CheckReadable returns the error that applying e would give regardless of its position in the chain.
func CheckReadable(e *ledger.Entry) error {
	v := New(e.Agent)
	v.Head = ledger.Position{Seq: e.Seq - 1, Hash: e.PrevHash}
	return v.Apply(e)
}
