package search

import (
	"cmp"
	"sort"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

// Gap is the entries of one ledger whose vectors an index lacks: those after After, up to Through.
type Gap struct {
	Agent          string
	After, Through uint64

	lastID string // of the memory at Through, which tells this ledger from one restored in its place
}

// Vectors is what the store has for a gap.
type Vectors struct {
	// BySeq numbers each vector by its entry.
	BySeq vector.Table
	// Through is the last entry that they account for.
	Through uint64
}

// gap reports what x lacks, if anything.
func (x *Index) gap() (Gap, bool) {
	x.DropErased()
	last := x.View.Len() - 1
	if last < 0 {
		return Gap{}, false
	}
	gap := Gap{Agent: x.View.Agent, After: x.embeddedThrough(), Through: x.seqAt(last), lastID: x.idAt(last)}
	return gap, gap.Through > gap.After
}

func (x *Index) embeddedThrough() uint64 {
	x.embedding.RLock()
	defer x.embedding.RUnlock()
	return x.embedded
}

// fill keeps the vectors that were fetched for a gap. The ledger was unlocked
// meanwhile, so it leaves out those of erased text and those that x has got since.
func (x *Index) fill(gap Gap, found *Vectors) {
	x.DropErased()
	x.embedding.Lock()
	defer x.embedding.Unlock()
	last, ok := x.place(gap.Through)
	if !ok || x.embedded < gap.After || x.embedded >= found.Through {
		return
	}
	if id := x.idAt(last); id != "" && gap.lastID != "" && id != gap.lastID {
		return
	}
	found.BySeq.Renumber(func(seq int) int {
		i, present := x.VersionAt(uint64(seq))
		if !present || uint64(seq) <= x.embedded {
			return -1
		}
		return i
	})
	x.misfit = x.vectors.MoveFrom(&found.BySeq)
	if x.misfit == nil {
		x.embedded = found.Through
	}
}

// Compare raises out[i] to the similarity of version i, for each version that has a vector.
func (x *Index) Compare(p *vector.QueryVector, out []float32) error {
	x.embedding.RLock()
	defer x.embedding.RUnlock()
	return cmp.Or(x.vectors.Compare(p, out), x.misfit)
}

// VersionAt finds the version that an entry recorded, unless its content has been erased.
func (x *Index) VersionAt(seq uint64) (int, bool) {
	i, ok := x.place(seq)
	return i, ok && !x.View.VersionTimes(i).Erased
}

func (x *Index) place(seq uint64) (int, bool) {
	return sort.Find(x.View.Len(), func(i int) int { return cmp.Compare(seq, x.seqAt(i)) })
}
