package service

import (
	"math"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

// Hit is one version of a memory, as returned to callers.
type Hit struct {
	ID      string  `json:"id"`
	Version int     `json:"version"`
	AgentID string  `json:"agent_id"`
	Title   string  `json:"title"`
	Content string  `json:"content"`
	Score   float64 `json:"score"`
	Status  string  `json:"status"`
	// Principal is the authenticated author of this version. OnBehalfOf is supplied by that author and is not verified.
	Principal  string `json:"principal"`
	OnBehalfOf string `json:"on_behalf_of,omitempty"`
	// Copies is the number of duplicate memories that a search collapsed into this hit.
	Copies int `json:"copies,omitzero"`
	// Truncated is true if the content or quote was truncated to fit the result.
	Truncated bool `json:"truncated,omitzero"`
	// NeedsReview lists the dependencies that have changed since this version was written.
	NeedsReview []view.StaleDependency `json:"needs_review,omitempty"`
	// ConflictsWith has the ids of the readable memories with which this one has an open conflict.
	ConflictsWith []string `json:"conflicts_with,omitempty"`
	// Reason is the reason for a retraction or, in a history, for the version.
	Reason   string   `json:"reason,omitempty"`
	Metadata Metadata `json:"metadata"`

	Format       hitFormat `json:"-"`
	derivedTitle bool
	// LastVersion is the number of the memory's last version, for the expected_version of a change to this hit.
	LastVersion int `json:"-"`
	// KeepsCreatedAt retains created_at in a brief, for content with a relative date such as "tomorrow".
	KeepsCreatedAt bool `json:"-"`
	// Inputs of ResolveLinks.
	links        []ledger.Link
	hasConflicts bool
	known        memory.Instant
	valid        *memory.Instant
	// Inputs of the receipt: whether the hit has text, the ledger head that was read, and the proposal id.
	hasText bool
	readAt  ledger.Position
	review  string
}

// Metadata holds the fields of a hit other than its text.
type Metadata struct {
	MemoryType string   `json:"memory_type"`
	Tags       []string `json:"tags"`
	Confidence float64  `json:"confidence"`
	Provenance string   `json:"provenance"`
	Source     string   `json:"source"`
	CreatedAt  string   `json:"created_at"`
	OptionalMetadata
}

// OptionalMetadata holds the metadata fields that every format omits when empty.
type OptionalMetadata struct {
	ValidFrom string `json:"valid_from,omitempty"`
	ValidTo   string `json:"valid_to,omitempty"`
	// RetractedFrom is when a retraction that is already recorded takes effect.
	RetractedFrom string `json:"retracted_from,omitempty"`
	DueAt         string `json:"due_at,omitempty"`
	// DueZone is the IANA name of the time zone in which DueAt was given.
	DueZone    string           `json:"due_zone,omitempty"`
	Done       bool             `json:"done,omitzero"`
	Pinned     bool             `json:"pinned,omitzero"`
	BasedOn    []string         `json:"based_on,omitempty"`
	Citation   *memory.Citation `json:"citation,omitempty"`
	Party      *memory.Party    `json:"party,omitempty"`
	ImportedAt string           `json:"imported_at,omitempty"`
}

// NewHit returns found as a Hit, with its status and the memory's shared fields as of at.
func NewHit(found search.Hit, at view.ReadTime) Hit {
	hit := NewVersionHit(found, at)
	hit.SetShared(found.View.Version(found.View.SharedSource(found.Version, at)))
	return hit
}

// SetShared sets the memory.SharedFields of h to those of source.
func (h *Hit) SetShared(source *view.Version) {
	h.Metadata.Tags, h.Metadata.Confidence, h.Metadata.Pinned = source.Tags, source.Confidence, source.Pinned
}

// NewVersionHit is NewHit with the version's fields exactly as they were written.
func NewVersionHit(found search.Hit, at view.ReadTime) Hit {
	version := found.View.Version(found.Version)
	hit := NewRawHit(found.View, version, found.View.Status(found.Version, at).String())
	hit.LastVersion = found.View.LastNumber(found.Version)
	hit.hasConflicts = found.View.HasConflicts(version.ID)
	hit.Copies = found.Copies
	hit.known = at.Known
	hit.Score = math.Ceil(float64(found.Score)*1e4) / 1e4
	hit.Metadata.RetractedFrom = found.View.RetractedFrom(found.Version, at).Format(found.View.Zone)
	return hit
}

// NewRawHit returns a Hit with the given status for v, a version or proposal that no search produced.
func NewRawHit(in *view.View, v *view.Version, status string) Hit {
	hit := Hit{
		ID: v.ID, Version: int(v.Number), AgentID: in.Agent, Title: v.DisplayTitle(), Content: v.Content, Score: 1, Status: status,
		hasText: v.Present != 0, readAt: in.Head, review: NewReceiptItem(in, v).Review,
		links: v.BasedOn, known: memory.Forever,
		Principal: v.Principal, OnBehalfOf: v.OnBehalfOf, derivedTitle: v.ExplicitTitle() == "",
		Metadata: Metadata{
			MemoryType: v.Type, Tags: v.Tags, Confidence: v.Confidence, Provenance: v.Provenance, Source: v.Source,
			CreatedAt: v.Recorded.String(),
			OptionalMetadata: OptionalMetadata{
				ValidFrom: v.From().Format(in.Zone), ValidTo: v.To().Format(in.Zone),
				DueAt: v.Deadline().Format(in.Zone), DueZone: v.DueZone, Done: v.Done, Pinned: v.Pinned,
				Citation: v.Citation, Party: v.Party, ImportedAt: v.ImportedAt.String(),
			},
		},
	}
	if v.Retraction {
		hit.Reason = v.Reason
	}
	return hit
}

// VersionOf returns the version that hit refers to.
func VersionOf(hit search.Hit) *view.Version { return hit.View.Version(hit.Version) }
