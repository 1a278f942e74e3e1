// Package checkpoint signs the heads of a tenant's ledgers and seals its receipts.
// Anyone with write access to the database can rebuild a hash chain, but cannot forge the signature over its earlier head.
//
// Take verifies a store and returns a Checkpoint, Checkpoint.Sign signs it, and Open verifies the signature.
// A Prover gives Merkle proofs for one matter, and a Notary signs successive checkpoints.
package checkpoint

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

const (
	format    = 1
	mediaType = "memanto-checkpoint+json"
	// MaxBytes limits a signed checkpoint. It is enough for about 300,000 ledgers.
	MaxBytes = 64 << 20
)

// Checkpoint records the head of each ledger at one time.
type Checkpoint struct {
	Format    int                    `json:"memanto_checkpoint"`
	CreatedAt time.Time              `json:"created_at"`
	Scope     memory.Scope           `json:"scope"`
	Heads     evidence.ExpectedHeads `json:"heads"`
	// Seal is nil in a checkpoint of release 0.1.0.
	Seal *Seal `json:"seal,omitzero"`
}

// Take verifies the entries since previous, or all if it is nil, and returns an unsigned checkpoint.
// An integrity violation is a *ledger.Break.
func Take(ctx context.Context, verifier evidence.StoreVerifier, previous *Checkpoint, now time.Time) (*Checkpoint, evidence.Report, error) {
	ctx = ledger.WithTenant(ctx, ledger.TenantOf(string(verifier.Scope)))
	previous = cmp.Or(previous, &Checkpoint{})
	report, err := verifier.VerifySince(ctx, previous.Heads)
	if err != nil {
		return nil, report, err
	}
	c := &Checkpoint{Format: format, CreatedAt: now.UTC().Truncate(time.Second), Scope: verifier.Scope, Heads: report.Heads}
	if previous.Seal != nil && previous.Scope != verifier.Scope {
		return nil, report, fmt.Errorf("the last checkpoint has the scope %s, but the new one would have %s. Set MEMANTO_TENANT to its earlier value", previous.Scope, verifier.Scope)
	}
	continued := previous.Seal
	isFromOtherStore, err := previous.HasUnrestoredReceipts(ctx, verifier.Store)
	if err != nil {
		return nil, report, err
	}
	if isFromOtherStore {
		continued = nil
	}
	c.Seal, err = takeSeal(ctx, verifier, continued, c.CreatedAt)
	if err == nil {
		err = verifier.Store.SealReceipts(ctx, c.Seal.Settled)
	}
	return c, report, err
}

// Sign returns the checkpoint as a compact JWS (RFC 7515) with ES256. key is an ECDSA P-256 key, held locally or in KMS.
func (c *Checkpoint) Sign(key crypto.Signer) (signed string, err error) {
	if c.Seal != nil {
		if c.Seal.Root, err = sign(c.Prover().Root(), key); err != nil {
			return "", err
		}
	}
	return sign(c, key)
}

func sign[T *Checkpoint | Root](statement T, key crypto.Signer) (string, error) {
	payload, err := json.Marshal(statement, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: cryptosigner.Opaque(key)}, (&jose.SignerOptions{}).WithType(mediaType))
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

// ErrSignature is returned for a checkpoint that the key did not sign.
var ErrSignature = errors.New("the checkpoint's signature does not match the public key: it was altered, or signed with another key")

func parse(signed string) (*jose.JSONWebSignature, error) {
	envelope, err := jose.ParseSignedCompact(strings.TrimSpace(signed), []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return nil, errors.New("this is not a checkpoint: expected a compact JWS signed with ES256")
	}
	return envelope, nil
}

func verifySignature(signed string, key *ecdsa.PublicKey) (payload []byte, err error) {
	envelope, err := parse(signed)
	if err != nil {
		return nil, err
	}
	if payload, err = envelope.Verify(key); err != nil {
		return nil, ErrSignature
	}
	return payload, nil
}

// Open verifies signed with the public key, and decodes it.
func Open(signed string, key *ecdsa.PublicKey) (*Checkpoint, error) {
	payload, err := verifySignature(signed, key)
	if err != nil {
		return nil, err
	}
	return decode(payload)
}

// DecodeUnverified decodes signed without verifying it, for a caller that forwards it to a verifier.
func DecodeUnverified(signed string) (*Checkpoint, error) {
	envelope, err := parse(signed)
	if err != nil {
		return nil, err
	}
	return decode(envelope.UnsafePayloadWithoutVerification())
}

func decode(payload []byte) (*Checkpoint, error) {
	var c Checkpoint
	switch err := json.Unmarshal(payload, &c); {
	case c.Format > format:
		return nil, fmt.Errorf("checkpoint format %d: %w", c.Format, ledger.ErrNewerFormat)
	case c.Seal != nil && c.Seal.Format > sealFormat:
		return nil, fmt.Errorf("seal format %d: %w", c.Seal.Format, ledger.ErrNewerFormat)
	case err != nil || c.Format < 1:
		return nil, errors.New("the signature is valid, but the payload is not a checkpoint")
	}
	return &c, nil
}

// ID returns a unique id for a signed checkpoint that reveals nothing about its contents.
func (c *Checkpoint) ID() string {
	if c.Seal == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.Seal.Root)))
}
