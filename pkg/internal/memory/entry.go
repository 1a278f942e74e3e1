package memory

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/oklog/ulid/v2"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// Entry returns an unsealed ledger entry that records f as a version of a memory.
func (f *Fields) Entry(action ledger.Action, id string, version int) *ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{
		Action: action, MemoryID: id, Version: version, MemoryType: f.Type, Provenance: f.Provenance,
		Confidence: f.Confidence, ValidFrom: f.ValidFrom.Time(), ValidTo: f.ValidTo.Time(),
		DueAt: f.Due().Time(), Offsets: f.Offsets, DueZone: f.DueZone, Done: f.Done, Pinned: f.Pinned, BasedOn: f.BasedOn,
	}}
	e.SetText(ledger.Content, f.Content)
	e.SetText(ledger.Title, f.Title)
	e.SetText(ledger.Tags, strings.Join(f.Tags, "\n"))
	e.SetText(ledger.Source, f.Source)
	e.SetText(ledger.Party, f.Party.encode())
	if f.Citation != nil {
		citation, _ := json.Marshal(f.Citation) // cannot fail: its strings were checked as UTF-8
		e.SetText(ledger.Citation, string(citation))
	}
	return e
}

// FieldsOf returns the version fields that e records. Erased fields are empty.
func FieldsOf(e *ledger.Entry) (Fields, error) {
	f := Fields{
		Content: e.Body[ledger.Content].Value, Title: e.Body[ledger.Title].Value, Source: e.Body[ledger.Source].Value,
		Confidence: e.Confidence, ValidFrom: At(e.ValidFrom, Always), ValidTo: At(e.ValidTo, Forever),
		DueAt: At(e.DueAt, NotDue), Offsets: e.Offsets, DueZone: strings.Clone(e.DueZone),
		Done: e.Done, Pinned: e.Pinned, BasedOn: e.BasedOn,
	}
	// Use the canonical strings, so that a version does not retain its entry's header.
	f.Type, _ = Canonical(Types, e.MemoryType)
	f.Provenance, _ = Canonical(Provenances, e.Provenance)
	if tags := e.Body[ledger.Tags].Value; tags != "" {
		f.Tags = strings.Split(tags, "\n")
	}
	if citation := e.Body[ledger.Citation].Value; citation != "" && json.Unmarshal([]byte(citation), &f.Citation) != nil {
		return f, fmt.Errorf("%w: cannot decode the citation of entry %d", ledger.ErrMalformed, e.Seq)
	}
	if party := e.Body[ledger.Party].Value; party != "" && json.Unmarshal([]byte(party), &f.Party) != nil {
		return f, fmt.Errorf("%w: cannot decode the party of entry %d", ledger.ErrMalformed, e.Seq)
	}
	return f, nil
}

// ExternalHash returns the hash that the ledger stores in place of externalID, or "" if that is blank.
// The hash includes agent, so that equal ids in two matters cannot be linked.
func ExternalHash(agent, externalID string) (string, error) {
	externalID = strings.TrimSpace(externalID)
	if externalID == "" {
		return "", nil
	}
	sum := sha256.Sum256([]byte(agent + "\n" + externalID))
	return hex.EncodeToString(sum[:]), CheckText("external_id", externalID, maxLabelChars)
}

// NewID returns a lower-case ULID with the timestamp now.
func NewID(now Instant) string {
	return strings.ToLower(ulid.MustNew(ulid.Timestamp(now.Time()), rand.Reader).String())
}
