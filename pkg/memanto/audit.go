package memanto

// AuditLogRequest is the input of [Client.AuditLog].
type AuditLogRequest struct {
	AgentID     string `json:"agent_id"`
	Since       string `json:"since"`
	Until       string `json:"until"`
	Limit       int    `json:"limit"`
	Cursor      string `json:"cursor"`
	NewestFirst bool   `json:"newest_first"`
	WithHeaders bool   `json:"with_headers"`
}

// AuditEntry is one write. It contains no memory text.
type AuditEntry struct {
	AgentID     string   `json:"agent_id"`
	Seq         uint64   `json:"seq"`
	At          string   `json:"at"`
	Action      string   `json:"action"`
	Principal   string   `json:"principal"`
	RequestID   string   `json:"request_id"`
	MemoryID    string   `json:"memory_id"`
	Version     int      `json:"version"`
	Fields      []string `json:"fields"`
	Scope       string   `json:"scope"`
	KeyName     string   `json:"key_name"`
	Person      string   `json:"person"`
	WallsSet    string   `json:"walls_set"`
	WallsLifted string   `json:"walls_lifted"`
	PrevHash    string   `json:"prev_hash"`
	Hash        string   `json:"hash"`
	Header      string   `json:"header"`
	OnBehalfOf  string   `json:"on_behalf_of"`
}

// AuditLogResult is one page of the output of [Client.AuditLog].
type AuditLogResult struct {
	Entries    []AuditEntry `json:"entries"`
	NextCursor string       `json:"next_cursor"`
	Incomplete string       `json:"incomplete"`
	Since      string       `json:"since"`
	Until      string       `json:"until"`
	Cut        string       `json:"cut"`
}

// AccessLogRequest is the input of [Client.AccessLog].
type AccessLogRequest struct {
	AgentID      string `json:"agent_id"`
	MemoryID     string `json:"memory_id"`
	Principal    string `json:"principal"`
	Conversation string `json:"conversation"`
	Since        string `json:"since"`
	Until        string `json:"until"`
	StaleOnly    bool   `json:"stale_only"`
	Limit        int    `json:"limit"`
	Cursor       string `json:"cursor"`
}

// ShownVersion is a version that a read showed.
type ShownVersion struct {
	AgentID   string `json:"agent_id"`
	ID        string `json:"id"`
	Version   int    `json:"version"`
	SinceThen string `json:"since_then"`
}

// Read is one receipt. It contains no memory text.
type Read struct {
	ID           string            `json:"id"`
	At           string            `json:"at"`
	Principal    string            `json:"principal"`
	OnBehalfOf   string            `json:"on_behalf_of"`
	Conversation string            `json:"conversation"`
	Tool         string            `json:"tool"`
	AsOf         string            `json:"as_of"`
	ValidAt      string            `json:"valid_at"`
	Searched     string            `json:"searched"`
	Shown        []ShownVersion    `json:"shown"`
	More         int               `json:"more"`
	Ledgers      map[string]uint64 `json:"ledgers"`
	Lost         []string          `json:"lost"`
	Erased       []string          `json:"erased"`
}

// AccessLogResult is one page of the output of [Client.AccessLog].
type AccessLogResult struct {
	Reads      []Read `json:"reads"`
	NextCursor string `json:"next_cursor"`
	Incomplete string `json:"incomplete"`
	Notice     string `json:"notice"`
	Since      string `json:"since"`
	Until      string `json:"until"`
	Cut        string `json:"cut"`
}
