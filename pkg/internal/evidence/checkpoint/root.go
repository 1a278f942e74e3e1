package checkpoint

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

const rootFormat = 1

// Root is the Merkle root of a checkpoint. It names no agent.
type Root struct {
	Format    int       `json:"memanto_root"`
	CreatedAt time.Time `json:"created_at"`
	Root      string    `json:"root"`
}

// OpenRoot checks a signed root with the public key alone.
func OpenRoot(signed string, key *ecdsa.PublicKey) (root Root, err error) {
	payload, err := verifySignature(signed, key)
	if err != nil {
		return root, err
	}
	switch err := json.Unmarshal(payload, &root); {
	case root.Format > rootFormat:
		return root, fmt.Errorf("root format %d: %w", root.Format, ledger.ErrNewerFormat)
	case err != nil || root.Format < 1:
		return root, errors.New("the signature is valid, but the payload is not a checkpoint's root")
	}
	return root, nil
}

// HeadProof proves a ledger's head at a checkpoint.
type HeadProof struct {
	ledger.Position
	Salt  string `json:"salt"`
	Proof Proof  `json:"proof"`
}

func (p HeadProof) leaf(agent string) []byte {
	return fmt.Appendf(nil, "ledger\n%s\n%s\n%d\n%s\n", p.Salt, agent, p.Seq, p.Hash)
}

// Proves reports whether p proves that root includes this head of agent.
func (p HeadProof) Proves(agent string, root Root) bool {
	return p.Proof.Proves(p.leaf(agent), root.Root)
}

// DayProof proves the Merkle root of one day's receipts.
type DayProof struct {
	Root  string `json:"root"`
	Proof Proof  `json:"proof"`
}

func dayLeaf(day, root string) []byte { return fmt.Appendf(nil, "receipts\n%s\n%s\n", day, root) }

// Proves reports whether p proves that root includes day.
func (p DayProof) Proves(day string, root Root) bool {
	return p.Proof.Proves(dayLeaf(day, p.Root), root.Root)
}

func (c *Checkpoint) saltedHead(agent string) HeadProof {
	salt := sha256.Sum256([]byte(c.Seal.Salt + "\n" + agent))
	return HeadProof{Position: c.Heads[agent], Salt: hex.EncodeToString(salt[:16])}
}

// Prover builds inclusion proofs for a sealed checkpoint.
type Prover struct {
	*Checkpoint
	leaves [][]byte
	tree   *tree
}

// Prover returns the Prover for c. It sorts the leaves by hash, so that a leaf's index reveals nothing about its neighbours' names.
func (c *Checkpoint) Prover() *Prover {
	p := &Prover{Checkpoint: c, tree: newTree(true)}
	for agent := range c.Heads {
		p.leaves = append(p.leaves, hasher.HashLeaf(c.saltedHead(agent).leaf(agent)))
	}
	for name, day := range c.Seal.Days {
		p.leaves = append(p.leaves, hasher.HashLeaf(dayLeaf(name, day.Root)))
	}
	slices.SortFunc(p.leaves, bytes.Compare)
	for _, leaf := range p.leaves {
		p.tree.add(leaf)
	}
	return p
}

// Root returns what the checkpoint's key signs for use in a pack.
func (p *Prover) Root() Root {
	return Root{Format: rootFormat, CreatedAt: p.CreatedAt, Root: p.tree.root()}
}

func (p *Prover) prove(leaf []byte) Proof {
	index, _ := slices.BinarySearchFunc(p.leaves, hasher.HashLeaf(leaf), bytes.Compare)
	return p.tree.prove(uint64(index))
}

// Head returns the proof of agent's head. ok is false for a ledger created after the checkpoint.
func (p *Prover) Head(agent string) (head HeadProof, ok bool) {
	if _, ok := p.Heads[agent]; !ok {
		return head, false
	}
	head = p.saltedHead(agent)
	head.Proof = p.prove(head.leaf(agent))
	return head, true
}

// Day returns the proof for day, which the checkpoint must seal.
func (p *Prover) Day(day string) DayProof {
	root := p.Seal.Days[day].Root
	return DayProof{Root: root, Proof: p.prove(dayLeaf(day, root))}
}

// ProvedLeaf is one agent's part of a receipt. It has no Proof if it is newer than the checkpoint.
type ProvedLeaf struct {
	Leaf  string `json:"leaf"`
	Proof *Proof `json:"proof,omitzero"`
	// Claims is the caller metadata that the leaf commits to, unless it was erased.
	Claims receipt.CallerMetadata `json:"claims,omitzero"`
}

// LeafFilter selects the leaf of agent in the receipt id.
type LeafFilter func(id, agent string) bool

// Leaves returns the receipt leaves that filter selects, which must be in scope, each with its inclusion proof.
// It checks each day that has such a leaf against the seal, and a mismatch is a *ledger.Break.
func (p *Prover) Leaves(ctx context.Context, store receipt.Store, scope memory.Scope, filter LeafFilter) ([]ProvedLeaf, error) {
	days, err := receipt.DaysAbout(ctx, store, receipt.Topic{Scopes: []memory.Scope{scope}})
	if err != nil {
		return nil, err
	}
	if leaves, err := p.leavesAmong(days.Receipts(ctx), days.Has, filter); err == nil {
		return leaves, nil
	}
	// Fall back to a full scan: the index may be wrong, or the seal may cover other tenants too.
	return p.leavesAmong(receipt.Between(ctx, store, "", receipt.End), func(string) bool { return true }, filter)
}

// leavesAmong tries both interpretations of a seal: see sealTallies.
func (p *Prover) leavesAmong(receipts iter.Seq2[*receipt.Receipt, error], checked func(string) bool, filter LeafFilter) ([]ProvedLeaf, error) {
	leaves, err := p.proveDays(receipts, checked, filter, p.Seal.covers)
	if _, broken := errors.AsType[*ledger.Break](err); broken {
		return p.proveDays(receipts, checked, filter, func(r *receipt.Receipt) bool { return p.Seal.spans(r.ID) })
	}
	return leaves, err
}

func (p *Prover) proveDays(
	receipts iter.Seq2[*receipt.Receipt, error], checked func(day string) bool, filter LeafFilter, sealed func(*receipt.Receipt) bool,
) (leaves []ProvedLeaf, err error) {
	found := map[string]Day{}
	var open dayBuilder
	closeDay := func() {
		found[open.name] = dayOf(open.tree)
		leaves = append(leaves, open.provedLeaves()...)
	}
	for r, err := range receipts {
		if err != nil {
			return nil, err
		}
		if day := receipt.Day(r.ID); day != open.name {
			closeDay()
			open = dayBuilder{name: day, tree: newTree(true)}
		}
		open.add(r, p.Scope, sealed(r), filter)
	}
	closeDay()
	return leaves, p.Seal.checkDays(found, checked)
}

// dayBuilder holds one day's selected leaves until its tree is complete.
type dayBuilder struct {
	name     string
	tree     *tree
	selected []ProvedLeaf
}

func (d *dayBuilder) add(r *receipt.Receipt, scope memory.Scope, sealed bool, filter LeafFilter) {
	for i, trace := range r.Traces() {
		var inclusion *Proof
		if sealed && trace.In(scope) {
			inclusion = &Proof{Index: d.tree.size()}
			hash, _ := hex.DecodeString(trace.Hash) // a malformed one changes the root
			d.tree.add(hash)
		}
		if r.Expired == nil && filter(r.ID, r.From[i].Agent) {
			leaf := ProvedLeaf{Leaf: string(r.Leaf(i)), Proof: inclusion}
			if r.Erasable() {
				leaf.Claims = r.CallerMetadata
			}
			d.selected = append(d.selected, leaf)
		}
	}
}

func (d *dayBuilder) provedLeaves() []ProvedLeaf {
	for _, leaf := range d.selected {
		if leaf.Proof != nil {
			*leaf.Proof = d.tree.prove(leaf.Proof.Index)
		}
	}
	return d.selected
}
