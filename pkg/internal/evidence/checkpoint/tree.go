package checkpoint

import (
	"encoding/hex"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

var (
	hasher = rfc6962.DefaultHasher
	ranges = compact.RangeFactory{Hash: hasher.HashChildren}
)

// Proof is an RFC 6962 inclusion proof.
type Proof struct {
	Index uint64   `json:"index"`
	Size  uint64   `json:"size"`
	Path  []string `json:"path"`
}

// Proves reports whether p proves that leaf is in the tree with root.
func (p Proof) Proves(leaf []byte, root string) bool {
	path := make([][]byte, len(p.Path))
	for i, step := range p.Path {
		path[i], _ = hex.DecodeString(step) // a malformed step leads to another root
	}
	reached, err := proof.RootFromInclusionProof(hasher, p.Index, p.Size, hasher.HashLeaf(leaf), path)
	return err == nil && hex.EncodeToString(reached) == root
}

// tree is a Merkle tree. It stores every node if it must give proofs, and otherwise only its right edge.
type tree struct {
	edge      *compact.Range
	levels    [][][]byte
	storeNode compact.VisitFn
}

func newTree(forProofs bool) *tree {
	t := &tree{edge: ranges.NewEmptyRange(0)}
	if forProofs {
		t.storeNode = func(id compact.NodeID, hash []byte) {
			if int(id.Level) == len(t.levels) {
				t.levels = append(t.levels, nil)
			}
			t.levels[id.Level] = append(t.levels[id.Level], hash)
		}
	}
	return t
}

func (t *tree) size() uint64 { return t.edge.End() }

func (t *tree) add(leafHash []byte) {
	_ = t.edge.Append(leafHash, t.storeNode) // cannot fail on a range that starts at 0
}

func (t *tree) root() string {
	root, _ := t.edge.GetRootHash(nil) // cannot fail on a range that starts at 0
	if root == nil {
		root = hasher.EmptyRoot()
	}
	return hex.EncodeToString(root)
}

// prove returns the inclusion proof for index, which must be less than the size.
func (t *tree) prove(index uint64) Proof {
	nodes, _ := proof.Inclusion(index, t.size())
	hashes := make([][]byte, len(nodes.IDs))
	for i, id := range nodes.IDs {
		hashes[i] = t.levels[id.Level][id.Index]
	}
	path, _ := nodes.Rehash(hashes, hasher.HashChildren)
	p := Proof{Index: index, Size: t.size()}
	for _, step := range path {
		p.Path = append(p.Path, hex.EncodeToString(step))
	}
	return p
}
