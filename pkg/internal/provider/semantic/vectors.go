package semantic

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/local"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/outbox"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/vector"
)

// maxToleratedLag is how many entries an index may lag before recall reports it.
const maxToleratedLag = 64

// Vectors scores a query against the vectors in the store, which are cached with each view.
type Vectors struct {
	*outbox.Vectors
	// InProcess is true if embedding is fast and free, so that a recall may embed a small backlog.
	InProcess bool
	// OnLag is called with an agent whose vectors lag its ledger. It must not block.
	OnLag func(agent string)

	warmUp sync.Once
}

// Score returns a scorer for q, or nil if the query cannot be embedded. It passes provider errors to onError.
func (v *Vectors) Score(ctx context.Context, _ []string, q *search.Query, onError func(error)) search.SemanticScores {
	c := &comparison{Vectors: v, ctx: ctx, onError: onError}
	q.EnglishSemantic = v.Space.EnglishOnly
	if v.InProcess {
		// Load the model concurrently with the ledger. A failure is reported again by Embed.
		v.warmUp.Do(func() { go func() { _, _ = v.Space.EmbedQuery(ctx, "") }() })
		return c
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	probe, err := v.Space.EmbedQuery(ctx, q.Text)
	if err != nil {
		c.reportError(err)
		return nil
	}
	c.probe = probe
	return c
}

// comparison implements search.Embedding for one request.
type comparison struct {
	*Vectors
	ctx   context.Context
	probe *vector.QueryVector

	reportMutex sync.Mutex
	onError     func(error)
}

func (c *comparison) reportError(err error) {
	c.reportMutex.Lock()
	defer c.reportMutex.Unlock()
	c.onError(sanitizeError(err))
}

func (c *comparison) Embed(focus string) {
	if c.probe != nil {
		return
	}
	probe, err := c.Space.EmbedQuery(c.ctx, focus)
	if err != nil {
		c.reportError(err)
	}
	c.probe = probe
}

func (c *comparison) Compare(x *search.Index, out []float32) {
	if c.probe == nil {
		return
	}
	if err := x.Compare(c.probe, out); err != nil {
		c.reportError(err)
	}
}

func (c *comparison) Similarities(text string, others []string) []float32 {
	similarities, err := c.Space.Similarities(c.ctx, text, others)
	if err != nil {
		c.reportError(err)
		return nil
	}
	return similarities
}

func (c *comparison) Fetch(gap search.Gap) search.Vectors {
	found := search.Vectors{Through: gap.After}
	if err := c.fetch(gap, &found); err != nil {
		c.reportError(err)
	}
	return found
}

func (c *comparison) fetch(gap search.Gap, found *search.Vectors) error {
	indexedSeq, err := c.IndexedSeq(c.ctx, gap.Agent)
	if err != nil {
		return err
	}
	var syncErr error
	if c.InProcess && indexedSeq < gap.Through && gap.Through-indexedSeq <= maxToleratedLag {
		ctx, cancel := context.WithTimeout(c.ctx, providerTimeout)
		defer cancel()
		_, syncErr = c.Sync(ctx, gap.Agent, func(seq uint64) { indexedSeq = seq })
	}
	err = c.load(gap.Agent, min(indexedSeq, gap.Through), found)
	if err != nil || found.Through >= gap.Through {
		return err
	}
	c.OnLag(gap.Agent)
	if lag := gap.Through - found.Through; syncErr == nil && lag > maxToleratedLag {
		return lagError(lag)
	}
	return syncErr
}

func (c *comparison) load(agent string, lastSeq uint64, found *search.Vectors) error {
	if lastSeq <= found.Through {
		return nil
	}
	for stored, err := range c.Store.Vectors(c.ctx, agent, found.Through) {
		if err != nil {
			return err
		}
		if stored.Seq > lastSeq {
			break
		}
		if stored.Model != c.Space.Name {
			return nil // a process with another model has written since the progress record was read
		}
		if err := found.BySeq.Add(int(stored.Seq), stored.Data); err != nil {
			return err
		}
		found.Through = stored.Seq
	}
	found.Through = lastSeq
	return nil
}

type lagError uint64

func (b lagError) Error() string {
	return fmt.Sprintf("the semantic index is still %d entries behind", uint64(b))
}

// sanitizeError returns an error that is safe to show to a caller, without store or system details such as a path or an ARN.
func sanitizeError(err error) error {
	if failure, ok := errors.AsType[*remote.Failure](err); ok {
		return failure
	}
	if _, ok := errors.AsType[lagError](err); ok {
		return err
	}
	for _, known := range []error{vector.ErrMismatch, local.ErrUnloadable, moorcheh.ErrKeyUnreadable, outbox.ErrTooManyWorkspaces} {
		if errors.Is(err, known) {
			return known
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the semantic index timed out")
	}
	return errors.New("the semantic index could not be read (memanto-mcp doctor says why)")
}
