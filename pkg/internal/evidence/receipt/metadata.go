package receipt

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// The fields of caller metadata in a receipt.
const (
	OnBehalfOf   = "on_behalf_of"
	Conversation = "conversation"
	// Checked holds the names of a name check, one to a line, each after its verdict.
	Checked = "checked"
)

// CallerMetadata is the caller-supplied metadata of a read, and the only free text in a receipt.
// From format 2 on, no leaf includes it, so erasing it does not break a seal.
type CallerMetadata struct {
	OnBehalfOf       string `json:"on_behalf_of,omitzero"`
	OnBehalfOfSalt   string `json:"on_behalf_of_salt,omitzero"`
	Conversation     string `json:"conversation,omitzero"`
	ConversationSalt string `json:"conversation_salt,omitzero"`
	Checked          string `json:"checked,omitzero"`
	CheckedSalt      string `json:"checked_salt,omitzero"`
}

// metadataSlot points to the text, salt and commitment of one metadata field in a receipt.
type metadataSlot struct {
	field                  string
	text, salt, commitment *string
}

func (r *Receipt) metadataSlots() [3]metadataSlot {
	return [3]metadataSlot{
		{OnBehalfOf, &r.OnBehalfOf, &r.OnBehalfOfSalt, &r.CommitOnBehalfOf},
		{Conversation, &r.Conversation, &r.ConversationSalt, &r.CommitConversation},
		{Checked, &r.Checked, &r.CheckedSalt, &r.CommitChecked},
	}
}

const metadataSaltBytes = 16

func (s metadataSlot) digest() string {
	sum := sha256.Sum256([]byte(*s.salt + *s.text))
	return hex.EncodeToString(sum[:])
}

func (r *Receipt) commitMetadata() {
	for _, s := range r.metadataSlots() {
		if *s.text != "" {
			var salt [metadataSaltBytes]byte
			_, _ = rand.Read(salt[:]) // never fails
			*s.salt = hex.EncodeToString(salt[:])
			*s.commitment = s.digest()
		}
	}
}

// MetadataMatches reports whether each unerased metadata field matches its commitment.
func (r *Receipt) MetadataMatches() bool {
	for _, s := range r.metadataSlots() {
		absent := *s.text == "" && *s.salt == ""
		if r.Erasable() && !absent && (len(*s.salt) != 2*metadataSaltBytes || s.digest() != *s.commitment) {
			return false
		}
	}
	return true
}

// Erasable reports whether the metadata of r can be erased.
// It is false for format 1, whose leaves include it, so that only retention can remove it.
func (r *Receipt) Erasable() bool { return r.Format >= 2 }

// MetadataField is one metadata field of one receipt.
type MetadataField struct {
	Receipt *Receipt
	// Field is OnBehalfOf, Conversation or Checked.
	Field, Text string
}

// Target returns the id of c in a tombstone: a prefix of its commitment, which reveals nothing about its text.
func (c MetadataField) Target() uint64 {
	for _, s := range c.Receipt.metadataSlots() {
		if s.field == c.Field {
			start, _ := strconv.ParseUint((*s.commitment)[:min(15, len(*s.commitment))], 16, 64)
			return start + 1
		}
	}
	return 0
}

// Matching returns the metadata fields of r whose text satisfies match.
func (r *Receipt) Matching(match func(text string) bool) (fields []MetadataField) {
	for _, s := range r.metadataSlots() {
		if *s.text != "" && match(*s.text) {
			fields = append(fields, MetadataField{Receipt: r, Field: s.field, Text: *s.text})
		}
	}
	return fields
}

// Erased returns the metadata fields that r was written with and that have been erased.
func (r *Receipt) Erased() (fields []MetadataField) {
	for _, s := range r.metadataSlots() {
		if *s.text == "" && *s.commitment != "" {
			fields = append(fields, MetadataField{Receipt: r, Field: s.field})
		}
	}
	return fields
}

// ClearMetadata clears the text and salt of the given fields in r. It does not change the store.
func (r *Receipt) ClearMetadata(fields []MetadataField) {
	for _, s := range r.metadataSlots() {
		if slices.ContainsFunc(fields, func(field MetadataField) bool { return field.Field == s.field }) {
			*s.text, *s.salt = "", ""
		}
	}
}

// FindMetadata yields, oldest first, the metadata fields that satisfy match in the receipts whose ids sort after after.
// It checks neither permissions nor holds: the caller does, using each Receipt.From.
//
// To erase those whose Receipt is Erasable, append their tombstones to the admin ledger, and then call EraseMetadata.
func FindMetadata(ctx context.Context, store ledger.Receipts, after string, match func(text string) bool) iter.Seq2[MetadataField, error] {
	return func(yield func(MetadataField, error) bool) {
		for r, err := range Between(ctx, store, after, End) {
			if err != nil {
				yield(MetadataField{}, err)
				return
			}
			for _, field := range r.Matching(match) {
				if !yield(field, nil) {
					return
				}
			}
		}
	}
}

// maxTargetsPerTombstone keeps a tombstone's header near 10 KB.
const maxTargetsPerTombstone = 500

// NewTombstones returns the admin entries that authorise erasing claims. Without them, a verifier reports the erasure as tampering.
func NewTombstones(tenant memory.Scope, fields []MetadataField) (tombstones []*ledger.Entry) {
	var targets []uint64
	for _, field := range fields {
		if field.Receipt.Erasable() {
			targets = append(targets, field.Target())
		}
	}
	slices.Sort(targets)
	for part := range slices.Chunk(slices.Compact(targets), maxTargetsPerTombstone) {
		tombstones = append(tombstones, &ledger.Entry{Header: ledger.Header{Action: ledger.EraseClaims, Scope: string(tenant), Targets: part}})
	}
	return tombstones
}

// EraseMetadata permanently removes claims from the store, and skips those that are not erasable. It is idempotent.
func EraseMetadata(ctx context.Context, store ledger.Receipts, fields []MetadataField) error {
	byID := map[string][]MetadataField{}
	for _, field := range fields {
		if field.Receipt.Erasable() {
			byID[field.Receipt.ID] = append(byID[field.Receipt.ID], field)
		}
	}
	for len(byID) > 0 {
		changes, err := buildErasureChanges(ctx, store, byID)
		if err == nil {
			err = store.RewriteReceipts(ctx, changes)
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
	return nil
}

// buildErasureChanges reads each receipt again, so that nothing that was erased concurrently is written back.
func buildErasureChanges(ctx context.Context, store ledger.Receipts, byID map[string][]MetadataField) (changes []ledger.ReceiptChange, err error) {
	for id, erased := range byID {
		row, err := GetRow(ctx, store, id)
		if err != nil {
			return nil, err
		}
		if row.Data == nil {
			continue
		}
		r, err := FromRow(row)
		if err != nil {
			return nil, err
		}
		r.ClearMetadata(erased)
		changed, err := r.Row()
		if err != nil {
			return nil, err
		}
		changes = append(changes, ledger.ReceiptChange{Old: row, Data: changed.Data})
	}
	slices.SortFunc(changes, func(a, b ledger.ReceiptChange) int { return strings.Compare(a.Old.ID, b.Old.ID) })
	return changes, nil
}

// Permits records which receipt data the admin ledgers allow to be missing.
type Permits struct {
	expiries      []ledger.Header
	erasedTargets map[uint64]bool
}

// ReadPermits reads the permits in the admin ledgers that apply to scope.
func ReadPermits(ctx context.Context, store ledger.Reader, scope memory.Scope) (Permits, error) {
	p := Permits{erasedTargets: map[uint64]bool{}}
	names, err := ledger.Admins(ctx, store, ledger.TenantOf(string(scope)))
	for _, name := range names {
		for e, err := range store.Read(ctx, name, 0, 0) {
			switch {
			case err != nil:
				return p, err
			case e.Action == ledger.ExpireReceipts:
				p.expiries = append(p.expiries, e.Header)
			case e.Action == ledger.EraseClaims:
				for _, target := range e.Targets {
					p.erasedTargets[target] = true
				}
			}
		}
	}
	return p, err
}

// AllowsExpiry reports whether the receipt id of tenant may have expired.
func (p Permits) AllowsExpiry(tenant, id string) bool {
	return slices.ContainsFunc(p.expiries, func(header ledger.Header) bool {
		return Trace{Tenant: tenant}.In(memory.Scope(header.Scope)) && id < Bound(header.ValidTo)
	})
}

// AllowsErasure reports whether the metadata field with target may have been erased.
func (p Permits) AllowsErasure(target uint64) bool { return p.erasedTargets[target] }
