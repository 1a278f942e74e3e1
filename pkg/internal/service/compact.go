package service

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// hitFormat selects which fields of a hit are serialized.
type hitFormat uint8

const (
	FullFormat hitFormat = iota
	// CompactFormat omits derived titles and default values.
	CompactFormat
	// BriefFormat also omits scores and origin fields.
	BriefFormat
)

// Hits is a list of hits that is serialized in the format set by SetFormat.
type Hits []Hit

// SetFormat sets the format of every hit to f.
func (hs Hits) SetFormat(f hitFormat) {
	for i := range hs {
		hs[i].Format = f
	}
}

// MarshalJSONTo implements json.MarshalerTo.
func (hs Hits) MarshalJSONTo(enc *jsontext.Encoder) error {
	if len(hs) == 0 || hs[0].Format == FullFormat {
		return json.MarshalEncode(enc, []Hit(hs))
	}
	compact := make([]compactHit, len(hs))
	for i := range hs {
		compact[i] = hs[i].toCompact()
	}
	return json.MarshalEncode(enc, compact)
}

// compactHit has the JSON names of Hit, and omits zero values.
type compactHit struct {
	ID            string                 `json:"id"`
	Version       int                    `json:"version,omitzero"`
	AgentID       string                 `json:"agent_id"`
	Title         string                 `json:"title,omitzero"`
	Content       string                 `json:"content"`
	Score         float64                `json:"score,omitzero"`
	Status        string                 `json:"status,omitzero"`
	Principal     string                 `json:"principal,omitzero"`
	OnBehalfOf    string                 `json:"on_behalf_of,omitzero"`
	Copies        int                    `json:"copies,omitzero"`
	Truncated     bool                   `json:"truncated,omitzero"`
	NeedsReview   []view.StaleDependency `json:"needs_review,omitzero"`
	ConflictsWith []string               `json:"conflicts_with,omitzero"`
	Reason        string                 `json:"reason,omitzero"`
	Metadata      compactMetadata        `json:"metadata,omitzero"`
}

// compactMetadata is Metadata with zero values omitted.
type compactMetadata struct {
	MemoryType string   `json:"memory_type,omitzero"`
	Tags       []string `json:"tags,omitzero"`
	Confidence *float64 `json:"confidence,omitzero"`
	Provenance string   `json:"provenance,omitzero"`
	Source     string   `json:"source,omitzero"`
	CreatedAt  string   `json:"created_at,omitzero"`
	OptionalMetadata
}

// ZeroIfDefault returns value, or the zero value if it equals defaultValue.
func ZeroIfDefault[T comparable](value, defaultValue T) (zero T) {
	if value == defaultValue {
		return zero
	}
	return value
}

func (h *Hit) toCompact() compactHit {
	m := &h.Metadata
	s := compactHit{
		ID: h.ID, Version: ZeroIfDefault(h.Version, 1), AgentID: h.AgentID, Content: h.Content, Status: ZeroIfDefault(h.Status, view.Current.String()),
		Principal: h.Principal, OnBehalfOf: h.OnBehalfOf, Truncated: h.Truncated, NeedsReview: h.NeedsReview,
		ConflictsWith: h.ConflictsWith, Reason: h.Reason,
		Metadata: compactMetadata{MemoryType: ZeroIfDefault(m.MemoryType, memory.Types[0]), CreatedAt: m.CreatedAt, OptionalMetadata: m.OptionalMetadata},
	}
	s.Metadata.ImportedAt = ""
	if m.Confidence != memory.DefaultConfidence {
		s.Metadata.Confidence = &m.Confidence
	}
	if !h.derivedTitle { // an explicit title, such as "Allergies", may be the content's only context
		s.Title = h.Title
	}
	if h.Format == BriefFormat {
		s.Metadata.omitOrigin(h)
		return s
	}
	s.Score = ZeroIfDefault(h.Score, 1)
	s.Copies = h.Copies
	s.Metadata.Tags = m.Tags
	s.Metadata.Provenance = ZeroIfDefault(m.Provenance, memory.Provenances[0])
	s.Metadata.Source = ZeroIfDefault(m.Source, memory.DefaultSource)
	return s
}

// omitOrigin clears the fields that a brief omits. It keeps valid_from for an event or an upcoming version.
func (m *compactMetadata) omitOrigin(h *Hit) {
	m.RetractedFrom, m.Citation, m.BasedOn = "", nil, nil
	if h.Status != view.Upcoming.String() && h.Metadata.MemoryType != "event" {
		m.ValidFrom = ""
	}
	if !h.KeepsCreatedAt {
		m.CreatedAt = ""
	}
}
