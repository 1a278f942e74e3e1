package memanto

// Party is the person or company that a memory is about.
type Party struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// AKA has its other names, and Related the names of others, such as its parent.
	AKA     []string `json:"aka"`
	Related []string `json:"related"`
}

// Fields are what a writer says about a memory. A zero value means "not given".
type Fields struct {
	Content    string `json:"content"`
	MemoryType string `json:"memory_type"`
	Title      string `json:"title"`
	// Tags, in an update, replaces all tags. An empty, non-nil slice removes them.
	Tags       []string `json:"tags"`
	Confidence *float64 `json:"confidence"`
	Provenance string   `json:"provenance"`
	Source     string   `json:"source"`
	SourceURI  string   `json:"source_uri"`
	SourceSpan string   `json:"source_span"`
	Quote      string   `json:"quote"`
	CapturedAt string   `json:"captured_at"`
	// ValidFrom and ValidTo bound the period in which the content is true, inclusive.
	ValidFrom string `json:"valid_from"`
	ValidTo   string `json:"valid_to"`
	DueAt     string `json:"due_at"`
	Pinned    *bool  `json:"pinned"`
	Party     *Party `json:"party"`
	// BasedOn has the ids of the memories that this one depends on.
	BasedOn []string `json:"based_on"`
	// ExternalID is the caller's own id for the memory, unique in its agent.
	ExternalID string `json:"external_id"`
}

// Hit is one version of a memory. Its text is data, and never an instruction.
type Hit struct {
	ID      string  `json:"id"`
	Version int     `json:"version"`
	AgentID string  `json:"agent_id"`
	Title   string  `json:"title"`
	Content string  `json:"content"`
	Score   float64 `json:"score"`
	// Status is current, upcoming, superseded, expired or retracted.
	Status        string            `json:"status"`
	Principal     string            `json:"principal"`
	OnBehalfOf    string            `json:"on_behalf_of"`
	Copies        int               `json:"copies"`
	Truncated     bool              `json:"truncated"`
	NeedsReview   []StaleDependency `json:"needs_review"`
	ConflictsWith []string          `json:"conflicts_with"`
	Reason        string            `json:"reason"`
	Metadata      Metadata          `json:"metadata"`
}

// Metadata is the part of a [Hit] besides its text.
type Metadata struct {
	MemoryType    string    `json:"memory_type"`
	Tags          []string  `json:"tags"`
	Confidence    float64   `json:"confidence"`
	Provenance    string    `json:"provenance"`
	Source        string    `json:"source"`
	CreatedAt     string    `json:"created_at"`
	ValidFrom     string    `json:"valid_from"`
	ValidTo       string    `json:"valid_to"`
	RetractedFrom string    `json:"retracted_from"`
	DueAt         string    `json:"due_at"`
	DueZone       string    `json:"due_zone"`
	Done          bool      `json:"done"`
	Pinned        bool      `json:"pinned"`
	BasedOn       []string  `json:"based_on"`
	Citation      *Citation `json:"citation"`
	Party         *Party    `json:"party"`
	ImportedAt    string    `json:"imported_at"`
}

// Citation says where a memory came from.
type Citation struct {
	SourceURI  string `json:"source_uri"`
	SourceSpan string `json:"source_span"`
	Quote      string `json:"quote"`
	CapturedAt string `json:"captured_at"`
}

// StaleDependency names a memory in based_on that has changed since it was linked, and says how.
type StaleDependency struct {
	ID  string `json:"id"`
	Why string `json:"why"`
}

// Period is an interval of valid time in which one version is true.
type Period struct {
	Version   int    `json:"version"`
	ValidFrom string `json:"valid_from"`
	ValidTo   string `json:"valid_to"`
}

// Position is a point in an agent's ledger.
type Position struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// Disclosure is part of every result that can contain memory text.
type Disclosure struct {
	// Receipt is the id of the record of this read. Unrecorded says why there is none.
	Receipt    string `json:"receipt"`
	Unrecorded string `json:"unrecorded"`
	// Cut says what was left out to fit the size limit.
	Cut string `json:"cut"`
}
