package erasure

import (
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// ErasureReport identifies what was erased. It never contains the erased text.
type ErasureReport struct {
	At        time.Time `json:"at"`
	Principal string    `json:"principal"`
	RequestID string    `json:"request_id"`
	Reason    string    `json:"reason"`
	Searched  int       `json:"agents_searched"`
	Erased    []Finding `json:"erased"`
	Held      []Finding `json:"held"`
	// Claims lists the matching caller metadata in receipts.
	Claims []MetadataOutcome `json:"read_claims,omitempty"`
	RelatedMatches
	// Spared lists the expired memories that are exempt because they are in use. SparedCount includes those that did not fit the page.
	Spared      []ExemptMemory `json:"spared,omitempty"`
	SparedCount int            `json:"spared_count,omitzero"`
	// Reads is set by a receipts rule.
	Reads *ReceiptExpiry `json:"read_receipts,omitzero"`
	// Identifiers counts the matching agent ids. They are hashed, so they cannot be erased.
	Identifiers int `json:"agent_ids_holding_the_text,omitzero"`
	// Writers counts the ledgers with a matching principal or on_behalf_of, which cannot be erased either.
	Writers int `json:"ledgers_with_the_text_in_a_writer,omitzero"`
	// Damaged lists the corrupt ledgers, which were not searched.
	Damaged []string `json:"damaged,omitempty"`
	// Unfinished lists earlier erasures whose text is hidden but not yet purged.
	Unfinished []PendingErasure `json:"unfinished,omitempty"`
	// Remains describes the residual copies that the store keeps, if any.
	Remains string `json:"remains,omitempty"`
}

// NewErasureReport returns the report of scanned with the given outcomes. It withholds any identifier that matches patterns.
func NewErasureReport(svc *service.Service, c auth.Caller, scanned ScanResult, outcomes []Finding, patterns NamePatterns) ErasureReport {
	r := ErasureReport{
		At: svc.Repository.Now().Time().Truncate(time.Second), Principal: patterns.mask(c.Name), RequestID: c.RequestID,
		Searched: len(scanned.Searched), Writers: scanned.WriterMatches, Remains: svc.Repository.ResidualCopies(),
	}
	for _, agent := range scanned.Searched {
		if patterns.In(agent) {
			r.Identifiers++
		}
	}
	for _, agent := range scanned.Corruptions.Agents() {
		r.Damaged = append(r.Damaged, patterns.mask(agent))
	}
	for _, u := range scanned.Unfinished {
		r.Unfinished = append(r.Unfinished, PendingErasure{AgentID: patterns.mask(u.AgentID), Pending: u.Pending})
	}
	for _, f := range outcomes {
		f.AgentID, f.MemoryID = patterns.maskIDs(f.AgentID, f.MemoryID)
		if f.Held {
			r.Held = append(r.Held, f)
		} else {
			r.Erased = append(r.Erased, f)
		}
	}
	return r
}

func (n NamePatterns) mask(identifier string) string {
	if n.In(identifier) {
		return "(withheld)"
	}
	return identifier
}

func (n NamePatterns) maskIDs(agent, memoryID string) (string, string) {
	if ledger.IsAdmin(agent) { // its memory id is a hold's scope
		return n.mask(agent), n.mask(memoryID)
	}
	return n.mask(agent), memoryID
}

// CheckReason validates reason, and rejects one that matches n, since the reason is retained.
func (n NamePatterns) CheckReason(reason string) error {
	if n.In(reason) {
		return apierror.Invalid("--reason contains the text that is to be erased, and reasons are stored. Pass a different reason, such as a request number.")
	}
	return memory.CheckReason(reason)
}
