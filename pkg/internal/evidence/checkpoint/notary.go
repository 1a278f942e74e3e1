package checkpoint

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Notary signs successive checkpoints for each tenant. It stores the latest, so that any process with the same key can continue from it.
// Anyone with write access to the store can remove that, so it does not replace an external copy.
type Notary struct {
	Store ledger.Store
	Key   *ecdsa.PrivateKey
	// Check is called after reading and before signing. An error aborts the checkpoint.
	Check func() error
}

// file returns the blob name of slot for tenant and this key.
func (n *Notary) file(tenant, slot string) string {
	public, _ := n.Key.PublicKey.Bytes() // it was parsed as a valid key
	return fmt.Sprintf("checkpoint/%s:%.8x-%s", tenant, sha256.Sum256(public), slot)
}

const latestSlot = "latest"

// Sign verifies the entries of tenant, or of the whole store if it is "", since its last checkpoint, and signs a new one.
func (n *Notary) Sign(ctx context.Context, tenant string) (taken *Checkpoint, signed string, err error) {
	previous, err := n.load(ctx, tenant, latestSlot)
	if err != nil {
		return nil, "", err
	}
	accepted, err := receipt.LossAccepted(ctx, n.Store)
	if err != nil {
		return nil, "", err
	}
	if previous != nil && !previous.CreatedAt.After(accepted) {
		previous = nil
	}
	taken, _, err = Take(ctx, evidence.StoreVerifier{Store: n.Store, Scope: memory.TenantScope(tenant)}, previous, time.Now())
	if err := cmp.Or(n.Check(), err); err != nil {
		return nil, "", err
	}
	if signed, err = taken.Sign(n.Key); err == nil {
		n.save(ctx, tenant, latestSlot, signed)
	}
	return taken, signed, err
}

// ForPack returns the checkpoint with id if it is still stored, and otherwise a new one.
func (n *Notary) ForPack(ctx context.Context, tenant, id string) (*Checkpoint, error) {
	if id != "" {
		if earlier, err := n.load(ctx, tenant, slotOf(id)); err != nil || earlier != nil && earlier.ID() == id {
			return earlier, err
		}
	}
	taken, signed, err := n.Sign(ctx, tenant)
	if err == nil {
		n.save(ctx, tenant, slotOf(taken.ID()), signed)
	}
	return taken, err
}

// slotOf spreads the checkpoints of packs over several blobs, so that one in use by a download is seldom replaced.
func slotOf(id string) string { return strconv.Itoa(int(id[0] % 16)) }

// load returns the checkpoint in slot, or nil if it is missing or corrupt.
func (n *Notary) load(ctx context.Context, tenant, slot string) (*Checkpoint, error) {
	name := n.file(tenant, slot)
	heads, err := n.Store.GetBlobParts(ctx, []ledger.BlobPart{{File: name}})
	if err != nil {
		return nil, err
	}
	file := indexfile.Open(name, heads[0])
	if file == nil || indexfile.Load(ctx, n.Store, file.RequestAll()) != nil {
		return nil, ctx.Err()
	}
	found, _ := Open(file.Read(0).Text(), &n.Key.PublicKey) // an invalid signature counts as missing
	return found, nil
}

// save stores signed in slot. It ignores failure, as on a read-only store: the next checkpoint then has more to verify.
func (n *Notary) save(ctx context.Context, tenant, slot, signed string) {
	name := n.file(tenant, slot)
	var section indexfile.Writer
	section.Text(signed)
	if token, err := n.Store.AcquireFencingToken(ctx, name); err == nil {
		_ = n.Store.PutBlob(ctx, name, token, indexfile.Parts(name, [][]byte{section.Data}))
	}
}
