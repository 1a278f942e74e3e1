package receipt

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

// Trace is the tenant and hash of one leaf, which is all that a seal needs of it.
type Trace struct {
	Tenant string `json:"tenant"`
	Hash   string `json:"hash"`
}

// Leaf returns the encoding of r with only its source i.
// A seal covers each leaf separately, so that one matter's reads can be proved without naming another.
func (r *Receipt) Leaf(i int) []byte {
	leaf := *r
	leaf.From = r.From[i : i+1]
	leaf.Imported = 0
	if r.Erasable() {
		leaf.CallerMetadata = CallerMetadata{}
	}
	salt := sha256.Sum256([]byte(r.Salt + "\n" + r.From[i].Agent))
	leaf.Salt = hex.EncodeToString(salt[:16])
	data, _ := json.Marshal(&leaf) // cannot fail: the receipt was stored as JSON
	return data
}

// Traces returns the hash of each leaf.
func (r *Receipt) Traces() []Trace {
	traces := r.Expired
	for i := range r.From {
		hash := rfc6962.DefaultHasher.HashLeaf(r.Leaf(i))
		traces = append(traces, Trace{Tenant: memory.Scope(r.From[i].Agent).Tenant(), Hash: hex.EncodeToString(hash)})
	}
	return traces
}

// Expire returns what remains of r after its retention period: enough to verify its seal.
func (r *Receipt) Expire() *Receipt {
	return &Receipt{Format: r.Format, ID: r.ID, Expired: r.Traces(), Imported: r.Imported}
}

// In reports whether t belongs to the tenant of scope.
func (t Trace) In(scope memory.Scope) bool {
	return scope == memory.Everything || scope.Tenant() == t.Tenant
}

// FilterSources returns r with only the sources that filter selects, or nil if there are none.
// A partial copy gets a new salt, since the original would allow confirming a guess about the other sources.
func (r *Receipt) FilterSources(filter func(agent string) bool) *Receipt {
	part := *r
	part.From = slices.DeleteFunc(slices.Clone(r.From), func(from Source) bool { return !filter(from.Agent) })
	if len(part.From) == 0 {
		return nil
	}
	if len(part.From) < len(r.From) {
		part.Salt = rand.Text()
	}
	return &part
}

// ForTenant returns the part of r that belongs to tenant, or nil.
func (r *Receipt) ForTenant(tenant memory.Scope) *Receipt {
	if r.Expired == nil {
		return r.FilterSources(func(agent string) bool { return tenant.Covers(memory.Scope(agent)) })
	}
	part := *r
	if part.Expired = slices.DeleteFunc(slices.Clone(r.Expired), func(t Trace) bool { return !t.In(tenant) }); len(part.Expired) == 0 {
		return nil
	}
	return &part
}
