package memanto

// RememberRequest is the input of [Client.Remember].
type RememberRequest struct {
	AgentID string `json:"agent_id"`
	Fields
}

// WriteOutcome is what a write did to one memory.
type WriteOutcome struct {
	ID       string   `json:"id"`
	Version  int      `json:"version"`
	Warnings []string `json:"warnings"`
	// Status is proposed or quarantined if the write waits for a review, whose id is Proposal or Review.
	Status   string `json:"status"`
	Proposal string `json:"proposal"`
	Review   string `json:"review"`
	// These are the instants that the given dates were parsed to.
	DueAt      string `json:"due_at"`
	ValidFrom  string `json:"valid_from"`
	ValidTo    string `json:"valid_to"`
	CapturedAt string `json:"captured_at"`
}

// Remembered is the outcome for one new memory.
type Remembered struct {
	WriteOutcome
	// Duplicate is true if the memory was stored already.
	Duplicate         bool  `json:"duplicate"`
	PossibleConflicts []Hit `json:"possible_conflicts"`
}

// RememberResult is the output of [Client.Remember].
type RememberResult struct {
	Remembered
	Namespace string   `json:"namespace"`
	Ledger    Position `json:"ledger"`
	Disclosure
}

// BatchRememberRequest is the input of [Client.BatchRemember].
type BatchRememberRequest struct {
	AgentID  string   `json:"agent_id"`
	Memories []Fields `json:"memories"`
	// Fields has defaults for all of Memories. It cannot give Content, Party or ExternalID.
	Fields
}

// BatchRememberResult is the output of [Client.BatchRemember].
type BatchRememberResult struct {
	Results []Remembered `json:"results"`
	Ledger  Position     `json:"ledger"`
	Disclosure
}

// UpdateMemoryRequest is the input of [Client.UpdateMemory]. MemoryID or ExternalID names the memory.
type UpdateMemoryRequest struct {
	AgentID  string `json:"agent_id"`
	MemoryID string `json:"memory_id"`
	Fields
	// LaterPeriods is "keep" or "replace". It is required if the update would drop a later period.
	LaterPeriods string `json:"later_periods"`
	// Version selects the period to correct.
	Version         int    `json:"version"`
	Done            *bool  `json:"done"`
	Retract         *bool  `json:"retract"`
	Quarantine      bool   `json:"quarantine"`
	RestoreVersion  int    `json:"restore_version"`
	Reason          string `json:"reason"`
	ExpectedVersion int    `json:"expected_version"`
}

// MemoryRef identifies a memory.
type MemoryRef struct {
	ID      string `json:"id"`
	AgentID string `json:"agent_id"`
}

// UpdateMemoryResult is the output of [Client.UpdateMemory].
type UpdateMemoryResult struct {
	WriteOutcome
	Periods []Period `json:"periods"`
	// Affects lists the memories that now need review.
	Affects []MemoryRef `json:"affects"`
	Ledger  Position    `json:"ledger"`
}

// RedactMemoryRequest is the input of [Client.RedactMemory].
type RedactMemoryRequest struct {
	AgentID    string `json:"agent_id"`
	MemoryID   string `json:"memory_id"`
	ExternalID string `json:"external_id"`
	Reason     string `json:"reason"`
	// Fields names the fields to erase. The default is all.
	Fields []string `json:"fields"`
}

// RedactMemoryResult is the output of [Client.RedactMemory].
type RedactMemoryResult struct {
	ID       string   `json:"id"`
	Redacted []string `json:"redacted"`
	Ledger   Position `json:"ledger"`
	// Pending names the copies from which the text is still being removed.
	Pending  []string `json:"pending"`
	Warnings []string `json:"warnings"`
}
