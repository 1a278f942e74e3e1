// Package receipt records which versions of which memories each read returned, and to whom.
// A receipt contains no memory text and no query.
//
// Write stores a receipt. Find, Between and About look receipts up by id, time and topic.
// Expire and EraseMetadata remove data without breaking a checkpoint's seal. docs/ledger-format.md specifies the format.
package receipt

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/oklog/ulid/v2"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// format is the newest receipt format. Format 2 adds each ledger's hash, and excludes caller metadata from the leaves.
const format = 2

// Receipt is one read. One that has expired keeps only its ID and Expired.
type Receipt struct {
	Format int    `json:"memanto_receipt"`
	ID     string `json:"id"`
	// Salt prevents a proof about one agent from confirming a guess about another.
	Salt      string    `json:"salt,omitzero"`
	At        time.Time `json:"at,omitzero"`
	Principal string    `json:"principal,omitzero"`
	CallerMetadata
	CommitOnBehalfOf   string   `json:"commit_on_behalf_of,omitzero"`
	CommitConversation string   `json:"commit_conversation,omitzero"`
	CommitChecked      string   `json:"commit_checked,omitzero"`
	Tool               string   `json:"tool,omitzero"`
	AsOf               string   `json:"as_of,omitzero"`
	ValidAt            string   `json:"valid_at,omitzero"`
	From               []Source `json:"from,omitzero"`

	Expired []Trace `json:"expired,omitzero"`
	// Imported is the number, from 1, of the import that added the receipt to this store. No leaf includes it.
	Imported int `json:"imported,omitzero"`
}

// Source is what a read returned from one agent's ledger.
type Source struct {
	Agent string `json:"agent_id"`
	// Seq is the ledger's head at the time of the read.
	Seq uint64 `json:"seq"`
	// Hash is the hash of the entry at Seq, which covers all earlier entries.
	Hash string `json:"hash,omitzero"`
	// Whole reports that every version up to Seq was returned, as in an export.
	Whole bool    `json:"whole,omitzero"`
	Shown []Shown `json:"shown,omitzero"`
}

// Shown is one version in a result.
type Shown struct {
	// Index is the zero-based index in the whole result.
	Index   int    `json:"n"`
	ID      string `json:"id"`
	Version int    `json:"v"`
	// Status is absent for current.
	Status string `json:"status,omitzero"`
	// Review is set in place of Version for a proposal, or the reason for a quarantine.
	Review string `json:"review,omitzero"`
	// Chars is how much of the content was shown, if that was not all.
	Chars *int `json:"chars,omitzero"`
	// Repeated reports that the caller tried to store this content, and was told that it is a duplicate.
	Repeated bool `json:"repeated,omitzero"`
}

var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// NewID returns an id that sorts by time.
func NewID(at time.Time) string {
	return strings.ToLower(ulid.MustNew(ulid.Timestamp(at), entropy).String())
}

// End sorts after every id.
const End = "~"

// timestampLength is the length of an id's timestamp prefix.
const timestampLength = 10

// Bound returns a string that sorts after the ids of every millisecond before at, and before all others.
func Bound(at time.Time) string {
	var id ulid.ULID
	if id.SetTime(uint64(max(at.UnixMilli(), 0))) != nil {
		return End
	}
	return strings.ToLower(id.String()[:timestampLength])
}

// TimeOf returns the timestamp in id, which may be a result of Bound.
func TimeOf(id string) (time.Time, error) {
	parsed, err := ulid.ParseStrict(fmt.Sprintf("%.*s%016d", timestampLength, id, 0))
	return ulid.Time(parsed.Time()).UTC(), err
}

// Row returns the stored form of r.
func (r *Receipt) Row() (ledger.ReceiptRow, error) {
	data, err := json.Marshal(r)
	return ledger.ReceiptRow{ID: r.ID, Data: data, Tenant: r.tenant()}, err
}

// tenant returns whose agents were read, or ledger.Shared.
func (r *Receipt) tenant() string {
	var tenants []string
	for _, from := range r.From {
		tenants = append(tenants, memory.Scope(from.Agent).Tenant())
	}
	for _, trace := range r.Expired {
		tenants = append(tenants, trace.Tenant)
	}
	if tenants = slices.Compact(tenants); len(tenants) != 1 {
		return ledger.Shared
	}
	return tenants[0]
}

// Decode reads a receipt, or one leaf of it.
func Decode(data []byte) (*Receipt, error) {
	var r Receipt
	err := json.Unmarshal(data, &r, json.RejectUnknownMembers(true))
	if r.Format > format {
		return nil, fmt.Errorf("receipt format %d: %w", r.Format, ledger.ErrNewerFormat)
	}
	_, timeErr := TimeOf(r.ID)
	if err != nil || timeErr != nil || r.Format < 1 || (len(r.From) == 0) == (len(r.Expired) == 0) {
		return nil, ledger.ErrMalformed
	}
	return &r, nil
}

// IDLength is the length of a read's id. The id of a continuation row adds a dot and a suffix.
const IDLength = ulid.EncodedSize

var idPattern = regexp.MustCompile(`^[0-9a-z]{26}(\.[0-9a-z]{1,12}){0,2}$`)

// DecodeComplete is like Decode for a complete receipt, as opposed to a leaf. It also validates the id and the metadata commitments.
func DecodeComplete(data []byte) (*Receipt, error) {
	r, err := Decode(data)
	if err == nil && (!idPattern.MatchString(r.ID) || !r.MetadataMatches()) {
		return nil, ledger.ErrMalformed
	}
	return r, err
}

// FromRow decodes and validates row, whose id must match the receipt's. An invalid row is a *ledger.Break.
func FromRow(row ledger.ReceiptRow) (*Receipt, error) {
	r, err := DecodeComplete(row.Data)
	if errors.Is(err, ledger.ErrMalformed) || err == nil && r.ID != row.ID {
		return nil, &ledger.Break{Problem: fmt.Sprintf("receipt %.40q was altered: it cannot be read", row.ID)}
	}
	return r, err
}
