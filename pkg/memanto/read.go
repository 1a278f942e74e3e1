package memanto

// RecallRequest is the input of the three recalls and of [Client.Answer].
type RecallRequest struct {
	// Query is plain words, or "*" to list.
	Query string `json:"query"`
	// AgentID is an agent, or a scope such as acme:matter-4711:*.
	AgentID string `json:"agent_id"`
	// AsOfDate is for RecallAsOf and Answer, and ValidAt for RecallCurrent and RecallAsOf.
	AsOfDate      string   `json:"as_of_date"`
	ValidAt       string   `json:"valid_at"`
	MemoryTypes   []string `json:"memory_types"`
	Tags          []string `json:"tags"`
	MinConfidence float64  `json:"min_confidence"`
	CitedOnly     bool     `json:"cited_only"`
	Since         string   `json:"since"`
	DueBefore     string   `json:"due_before"`
	SourceURI     string   `json:"source_uri"`
	From          string   `json:"from"`
	To            string   `json:"to"`
	Order         string   `json:"order"`
	BasedOn       string   `json:"based_on"`
	NeedsReview   bool     `json:"needs_review"`
	WrittenBy     string   `json:"written_by"`
	Limit         int      `json:"limit"`
	Offset        int      `json:"offset"`
	Compact       bool     `json:"compact"`
	MaxChars      int      `json:"max_chars"`
}

// ResultMetadata says which state of the store a recall reflects, and what it lacks.
type ResultMetadata struct {
	HasMore    bool                `json:"has_more"`
	NextOffset int                 `json:"next_offset"`
	Ledger     Position            `json:"ledger"`
	Ledgers    map[string]Position `json:"ledgers"`
	Workspaces map[string]int      `json:"workspaces"`
	AsOf       string              `json:"as_of"`
	ValidAt    string              `json:"valid_at"`
	Since      string              `json:"since"`
	DueBefore  string              `json:"due_before"`
	From       string              `json:"from"`
	To         string              `json:"to"`
	Erased     int                 `json:"erased"`
	Withheld   int                 `json:"withheld"`
	Degraded   string              `json:"degraded"`
	Incomplete string              `json:"incomplete"`
	Notice     string              `json:"notice"`
	NoticeCode string              `json:"notice_code"`
	Disclosure
}

// RecallResult is the output of the three recalls.
type RecallResult struct {
	Results []Hit `json:"results"`
	ResultMetadata
}

// AnswerResult is the output of [Client.Answer].
type AnswerResult struct {
	Answer      string   `json:"answer"`
	Synthesized bool     `json:"synthesized"`
	Sources     []Hit    `json:"sources"`
	Warnings    []string `json:"warnings"`
	ResultMetadata
}

// BriefRequest is the input of [Client.Brief].
type BriefRequest struct {
	AgentID  string `json:"agent_id"`
	Focus    string `json:"focus"`
	Since    string `json:"since"`
	MaxChars int    `json:"max_chars"`
}

// Workspace is the matter that a brief describes.
type Workspace struct {
	Workspace string `json:"workspace"`
	Name      string `json:"name"`
	Status    string `json:"status"`
	ClosedAt  string `json:"closed_at"`
}

// BriefResult is the output of [Client.Brief]. Its hits omit default values, such as version 1 and the status current.
type BriefResult struct {
	Workspace    *Workspace `json:"workspace"`
	Pinned       []Hit      `json:"pinned"`
	NeedsReview  []Hit      `json:"needs_review"`
	Instructions []Hit      `json:"instructions"`
	Due          []Hit      `json:"due"`
	Open         []Hit      `json:"open"`
	Changed      []Hit      `json:"changed"`
	Decisions    []Hit      `json:"decisions"`
	Parties      []Hit      `json:"parties"`
	Facts        []Hit      `json:"facts"`
	Relevant     []Hit      `json:"relevant"`
	// Omitted counts, by section, the memories that did not fit.
	Omitted    map[string]int `json:"omitted"`
	Since      string         `json:"since"`
	Degraded   string         `json:"degraded"`
	Incomplete string         `json:"incomplete"`
	Withheld   int            `json:"withheld"`
	Disclosure
}

// HistoryRequest is the input of [Client.History].
type HistoryRequest struct {
	AgentID    string `json:"agent_id"`
	MemoryID   string `json:"memory_id"`
	ExternalID string `json:"external_id"`
	Offset     int    `json:"offset"`
	MaxChars   int    `json:"max_chars"`
}

// Version is one version in a history.
type Version struct {
	Hit
	Redacted   []string `json:"redacted"`
	Retraction bool     `json:"retraction"`
	Restates   int      `json:"restates"`
	ApprovedBy string   `json:"approved_by"`
}

// Redaction is one erasure of a memory's fields.
type Redaction struct {
	At        string   `json:"at"`
	Principal string   `json:"principal"`
	Fields    []string `json:"fields"`
	Reason    string   `json:"reason"`
	Versions  []int    `json:"versions"`
}

// HistoryResult is the output of [Client.History].
type HistoryResult struct {
	Versions   []Version   `json:"versions"`
	Periods    []Period    `json:"periods"`
	HasMore    bool        `json:"has_more"`
	NextOffset int         `json:"next_offset"`
	Redactions []Redaction `json:"redactions"`
	Ledger     Position    `json:"ledger"`
	Quarantine string      `json:"quarantine"`
	Disclosure
}

// CheckNamesRequest is the input of [Client.CheckNames].
type CheckNamesRequest struct {
	AgentID string   `json:"agent_id"`
	Names   []string `json:"names"`
}

// RelatedName is an alias or a related party that a check also searched for.
type RelatedName struct {
	Name  string `json:"name"`
	Match string `json:"match"`
	Hit   *Hit   `json:"hit"`
}

// WorkspaceMatch is a workspace in which a check found a name.
type WorkspaceMatch struct {
	Workspace   string   `json:"workspace"`
	Name        string   `json:"name"`
	Status      string   `json:"status"`
	Match       string   `json:"match"`
	Roles       []string `json:"roles"`
	Count       int      `json:"count"`
	Hit         *Hit     `json:"hit"`
	Description string   `json:"description"`
}

// NameCheck is the result for one name.
type NameCheck struct {
	Name string `json:"name"`
	// Verdict is found, possible or none.
	Verdict    string           `json:"verdict"`
	Also       []RelatedName    `json:"also"`
	Workspaces []WorkspaceMatch `json:"workspaces"`
	More       int              `json:"more"`
}

// CheckNamesResult is the output of [Client.CheckNames].
type CheckNamesResult struct {
	Checks []NameCheck `json:"checks"`
	// Incomplete, if set, means that a verdict of none is not proven.
	Incomplete string `json:"incomplete"`
	Notice     string `json:"notice"`
	Disclosure
}
