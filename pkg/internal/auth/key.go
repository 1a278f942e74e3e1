package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// KeyPrefix starts every API key, so that secret scanners and people can recognise one.
const KeyPrefix = "mmk_"

// ErrInvalidCredential reports a credential that is missing, wrong, expired or revoked.
var ErrInvalidCredential = errors.New("the credential is missing, wrong, expired or revoked")

// Key is an API key as recorded in an admin ledger, without its secret.
type Key struct {
	Name   string         `json:"name"`
	Role   Role           `json:"role"`
	Scopes []memory.Scope `json:"scopes"`
	Deny   []memory.Scope `json:"deny,omitempty"`
	// Person is the key's user, if known. Otherwise the key has the walls of every principal with its Name.
	Person string `json:"person,omitempty"`
	// Inherited lists the walls of the key's person and creators, and the stored walls on the key itself.
	Inherited []memory.Scope `json:"inherited_deny,omitempty"`
	MadeBy    string         `json:"made_by,omitempty"`
	CreatedAt time.Time      `json:"created_at"`
	ExpiresAt time.Time      `json:"expires_at,omitzero"`
	RevokedAt time.Time      `json:"revoked_at,omitzero"`
	RotatedAt time.Time      `json:"rotated_at,omitzero"`
	RotatedBy string         `json:"rotated_by,omitempty"`
	// GraceUntil is when the secret from before the last rotation expires. It is zero if that was immediate.
	GraceUntil time.Time `json:"grace_until,omitzero"`

	hash string
	// previous lists the replaced secrets whose grace period had not ended at the last rotation.
	previous []previousSecret
	// holders lists the people whose walls apply to the key: its person, its creator, and everyone who has rotated it.
	// None is ever removed, or a holder could escape a wall by rotating the key with its own secret.
	holders []PersonID
	// ledger is the admin ledger that records the key.
	ledger string
}

// previousSecret is the hash of a secret that is valid before endsAt.
type previousSecret struct {
	hash   string
	endsAt time.Time
}

func (k *Key) id() PersonID { return PersonID{Kind: "key:", Name: k.Name} }

// NewSecret returns a key's secret. With 260 random bits it needs no slow hash.
func NewSecret() string { return KeyPrefix + strings.ToLower(rand.Text()+rand.Text()) }

// HashSecret returns the hex SHA-256 of secret, which is what a ledger stores.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// SameSecret compares a and b in constant time.
func SameSecret(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(HashSecret(a)), []byte(HashSecret(b))) == 1
}

// Entry returns the unsealed ledger entry that creates k with a secret.
func (k Key) Entry(secret string) *ledger.Entry {
	var expiry ledger.Offset
	if !k.ExpiresAt.IsZero() {
		expiry = ledger.OffsetOf(k.ExpiresAt)
	}
	return &ledger.Entry{Header: ledger.Header{
		Action: ledger.CreateKey, KeyName: k.Name, KeyHash: HashSecret(secret), Role: string(k.Role), Person: k.Person,
		Scope: JoinScopes(k.Scopes), Deny: JoinScopes(k.Deny), ValidTo: k.ExpiresAt, Offsets: ledger.Offsets{To: expiry},
	}}
}

// KeyOf returns the key that an entry created.
func KeyOf(e *ledger.Entry) Key {
	k := Key{Name: e.KeyName, Person: e.Person, Role: Role(e.Role), Scopes: splitScopes(e.Scope), Deny: splitScopes(e.Deny),
		MadeBy: e.Principal, CreatedAt: e.At, ExpiresAt: e.ValidTo.In(e.Offsets.To.Zone(time.UTC)), hash: e.KeyHash, ledger: e.Agent}
	k.addHolder(cmp.Or(e.Person, e.KeyName))
	k.addHolder(e.Principal)
	return k
}

func (k *Key) addHolder(name string) {
	if name != "" {
		k.holders = union(k.holders, []PersonID{ParsePerson(name)})
	}
}

// Apply applies the update_key, rotate_key or revoke_key entry e to k.
func (k *Key) Apply(e *ledger.Entry) {
	switch {
	case e.Action == ledger.UpdateKey:
		k.Scopes = splitScopes(e.Scope)
		k.Deny = splitScopes(e.Deny)
	case e.Action == ledger.RotateKey:
		k.rotate(e)
	case k.RevokedAt.IsZero():
		k.RevokedAt = e.At
	}
}

// rotate ends every earlier secret at e.GraceUntil at the latest, so a rotation with no grace leaves only the new one.
func (k *Key) rotate(e *ledger.Entry) {
	var previous []previousSecret
	for _, secret := range append(slices.Clip(k.previous), previousSecret{k.hash, e.GraceUntil}) {
		if e.GraceUntil.Before(secret.endsAt) {
			secret.endsAt = e.GraceUntil
		}
		if secret.endsAt.After(e.At) {
			previous = append(previous, secret)
		}
	}
	k.hash, k.previous = e.KeyHash, previous
	k.RotatedAt, k.RotatedBy, k.GraceUntil = e.At, e.Principal, e.GraceUntil
	k.addHolder(e.Principal)
}

// IsActive reports whether k is neither revoked nor expired at now.
func (k Key) IsActive(now time.Time) bool {
	return k.RevokedAt.IsZero() && (k.ExpiresAt.IsZero() || !now.After(k.ExpiresAt))
}

// Identify returns the principal of the active key in keys that has secret, or ErrInvalidCredential. It compares every key in constant time.
func Identify(keys []Key, secret string, now time.Time) (Principal, error) {
	hash, found := []byte(HashSecret(secret)), -1
	for i := range keys {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash, []byte(keys[i].hash)), i, found)
		for _, previous := range keys[i].previous {
			if now.Before(previous.endsAt) {
				found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash, []byte(previous.hash)), i, found)
			}
		}
	}
	if found < 0 || !keys[found].IsActive(now) {
		return Principal{}, ErrInvalidCredential
	}
	return keys[found].Principal(), nil
}

// JoinScopes joins scopes with spaces, which no scope contains.
func JoinScopes(scopes []memory.Scope) string {
	parts := make([]string, len(scopes))
	for i, scope := range scopes {
		parts[i] = string(scope)
	}
	return strings.Join(parts, " ")
}

func splitScopes(joined string) (scopes []memory.Scope) {
	for scope := range strings.FieldsSeq(joined) {
		scopes = append(scopes, memory.Scope(scope))
	}
	return scopes
}
