// Package ledger defines the append-only, hash-chained log from which all other state is derived, and the interfaces that a store
// implements.
//
// An Entry has a hashed Header and an erasable Body, to which the header commits with salted hashes. Entry.Seal links an entry to its
// predecessor, Decode parses a stored one, and Chain verifies a sequence. A tombstone is an entry that orders the erasure of earlier
// text. Store is implemented by the subpackages sqlite, postgres and dynamo. docs/ledger-format.md specifies the encoding.
package ledger

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

// Format is the newest version of the entry encoding that this build reads and writes.
const Format = 4

// Admin names the ledger of API keys and holds. No agent id can equal it.
const Admin = "#admin"

// Action is the type of an entry.
type Action string

// The actions of format 1.
const (
	CreateAgent Action = "create_agent"
	DeleteAgent Action = "delete_agent"
	Remember    Action = "remember"
	Update      Action = "update"
	Retract     Action = "retract"
	Redact      Action = "redact"
	SetHold     Action = "set_hold"
	ReleaseHold Action = "release_hold"
	CreateKey   Action = "create_key"
	RevokeKey   Action = "revoke_key"
)

// The actions that format 2 adds.
const (
	Propose    Action = "propose"
	Quarantine Action = "quarantine"
	Review     Action = "review"
	UpdateKey  Action = "update_key"
	// ExpireReceipts allows the content of receipts up to its ValidTo to be removed.
	ExpireReceipts Action = "expire_receipts"
	// RunRetention stores the report of a scheduled retention run as its reason.
	RunRetention Action = "run_retention"
)

// The actions that format 3 adds.
const (
	SetWall         Action = "set_wall"
	LiftWall        Action = "lift_wall"
	NameWorkspace   Action = "name_workspace"
	CloseWorkspace  Action = "close_workspace"
	ReopenWorkspace Action = "reopen_workspace"
)

// The actions that format 4 adds.
const (
	// RotateKey replaces the secret of the key named KeyName. The previous secret is accepted until GraceUntil.
	RotateKey Action = "rotate_key"
	// OpenConflict records that a version of MemoryID may contradict the version in ConflictsWith.
	OpenConflict Action = "open_conflict"
)

// actionMinFormat maps each action added after format 1 to the format that introduced it.
var actionMinFormat = map[Action]int{
	Propose: 2, Quarantine: 2, Review: 2, UpdateKey: 2, ExpireReceipts: 2, RunRetention: 2,
	SetWall: 3, LiftWall: 3, NameWorkspace: 3, CloseWorkspace: 3, ReopenWorkspace: 3, EraseClaims: 3,
	RotateKey: 4, OpenConflict: 4,
}

// The verdicts of a review.
const (
	Approved = "approved"
	Rejected = "rejected"
	KeptBoth = "kept_both"
)

// Header is the hashed part of an entry. It never contains free text, so it never needs erasure.
// Zero values are omitted from its encoding.
type Header struct {
	Format    int // defaults to the newest when the entry is sealed
	Agent     string
	Seq       uint64
	At        time.Time
	Action    Action
	Principal string
	RequestID string
	PrevHash  string

	MemoryID   string
	Version    int
	MemoryType string
	Provenance string
	Confidence float64 // encoded whenever MemoryType is set, so 0 is a value
	ValidFrom  time.Time
	ValidTo    time.Time
	CreatedAt  time.Time // set only by import: the recorded time for reads, or when a hold was first set

	Pattern string   // create_agent
	Erases  FieldSet // redact
	Scope   string   // holds: the agent or workspace; keys: allowed scopes, space-separated
	Deny    string   // keys: denied scopes, space-separated
	KeyName string
	KeyHash string
	Role    string

	// The attributes that format 2 adds.
	OnBehalfOf   string
	DueAt        time.Time
	Done         bool
	ExternalHash string   // a memory's first version: hash of the caller's external_id
	Origin       string   // an imported version: hash of its file
	Targets      []uint64 // redact: the seqs that it is restricted to, ascending
	HoldID       string   // release_hold: the one hold that ends, if its scope has several
	ReviewID     string   // what a proposal or quarantine opens, and a review closes
	Proposes     Action   // propose: the action that an approval would take
	Verdict      string   // review
	Author       string   // an approved version: who proposed it

	// The attributes that format 3 adds.
	Offsets     Offsets
	Pinned      bool
	BasedOn     []Link
	Person      string // set_wall, lift_wall: the principal that is denied Scope
	WallsSet    string // update_key: the walls that it adds, space-separated
	WallsLifted string // update_key: the walls that it removes

	// The attributes that format 4 adds.
	Restates      int        // a remainder: the number of the version that it repeats
	ReplacesFrom  *time.Time // a version that also replaces earlier dates than ValidFrom; the zero time means all dates
	Change        string     // propose: the encoded timeline.Change that an approval applies
	DueZone       string     // the IANA name of the time zone in which DueAt was given
	CreatedOffset Offset     // an imported version: the UTC offset in which CreatedAt was parsed
	ConflictsWith []Link     // open_conflict
	GraceUntil    time.Time  // rotate_key

	// Commitments holds the salted hash of each body field that the entry was written with.
	Commitments [NumFields]string
}

// Text is one body field. Erasing it removes both parts.
type Text struct {
	Salt  string // 32 hex digits; empty if the field is absent or erased
	Value string
}

// Entry is one record of a ledger.
type Entry struct {
	Header
	Encoded string // the exact bytes that Hash covers
	Hash    string
	Body    [NumFields]Text

	// PurgePending is set by a store on a tombstone whose purge is not yet confirmed. The hash does not cover it.
	PurgePending bool
	// Restored is set by a restore, and persisted by a RestoreMarker store. The hash does not cover it.
	Restored bool
}

// Position is a point in a ledger. The zero value is an empty ledger.
type Position struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// Position returns the seq and hash of e.
func (e *Entry) Position() Position { return Position{Seq: e.Seq, Hash: e.Hash} }

// SetText sets the body field f to value, with a new random salt. An empty value leaves the field absent.
func (e *Entry) SetText(f Field, value string) {
	if value == "" {
		return
	}
	var salt [saltBytes]byte
	_, _ = rand.Read(salt[:]) // never fails
	e.Body[f] = Text{Salt: hex.EncodeToString(salt[:]), Value: value}
}

// Seal links e to prev, and computes its commitments, encoding and hash.
func (e *Entry) Seal(prev Position) {
	e.Seq, e.PrevHash = prev.Seq+1, prev.Hash
	if prev.Seq == 0 {
		e.PrevHash = genesisHash
	}
	for f, text := range e.Body {
		if text.Salt != "" {
			e.Commitments[f] = text.commitment()
		}
	}
	e.Format = cmp.Or(e.Format, Format)
	e.Encoded = e.encode()
	e.Hash = digest(e.Encoded)
}

// Follows reports whether e claims to come directly after prev.
func (e *Entry) Follows(prev Position) bool {
	if prev.Seq == 0 {
		prev.Hash = genesisHash
	}
	return e.Seq == prev.Seq+1 && e.PrevHash == prev.Hash
}

// Present returns the body fields of e that are set and not erased.
func (e *Entry) Present() FieldSet {
	var present FieldSet
	for f := range NumFields {
		if e.Body[f] != (Text{}) {
			present = present.With(f)
		}
	}
	return present
}

// TextBytes returns the size of e's body.
func (e *Entry) TextBytes() (size int) {
	for _, text := range e.Body {
		size += len(text.Salt) + len(text.Value)
	}
	return size
}

// Committed returns the body fields that e was written with.
func (h *Header) Committed() FieldSet {
	var committed FieldSet
	for f := range NumFields {
		if h.Commitments[f] != "" {
			committed = committed.With(f)
		}
	}
	return committed
}

// IsTombstone reports whether the entry orders the erasure of earlier text.
func (h *Header) IsTombstone() bool { return h.Action == Redact || h.Action == DeleteAgent }

// IsVersion reports whether the entry records a version of a memory.
func (h *Header) IsVersion() bool {
	return h.Action == Remember || h.Action == Update || h.Action == Retract
}

// ErasedFields returns the fields that h erases from the earlier entry at seq. memoryID is that entry's memory, or "" if it is about the
// agent.
func (h *Header) ErasedFields(memoryID string, seq uint64) FieldSet {
	if h.Action == DeleteAgent {
		return AllFields
	}
	if h.Action != Redact || h.MemoryID != memoryID {
		return 0
	}
	_, targeted := slices.BinarySearch(h.Targets, seq)
	if h.Targets != nil && !targeted {
		return 0
	}
	return h.Erases
}

const (
	saltBytes   = 16
	genesisHash = "0000000000000000000000000000000000000000000000000000000000000000"
)

func (t Text) commitment() string { return digest(t.Salt + t.Value) }

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}
