package evidence

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/receipt"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/textfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
)

// positionBatchSize limits the memory usage of VerifyReads.
const positionBatchSize = 1000

// VerifyReads checks that each ledger still contains the positions that its receipts record.
// A mismatch is a *ledger.Break, unless the read predates a loss that the owner has accepted. accepted counts those reads.
func (v StoreVerifier) VerifyReads(ctx context.Context) (accepted int, err error) {
	filter := func(agent string) bool { return inScope(v.Scope, agent) }
	return v.VerifyReadsAmong(ctx, receipt.Between(ctx, v.Store, "", receipt.End), filter)
}

// VerifyReadsAmong is like VerifyReads for receipts, restricted to the agents that filter selects.
func (v StoreVerifier) VerifyReadsAmong(
	ctx context.Context, receipts iter.Seq2[*receipt.Receipt, error], filter func(agent string) bool,
) (accepted int, err error) {
	acceptedAt, err := receipt.LossAccepted(ctx, v.Store)
	if err != nil {
		return 0, err
	}
	var batch []*receipt.Receipt
	var readings []receipt.ReadPosition
	checkBatch := func() error {
		lost, err := receipt.FindLostPositions(ctx, v.Store, readings)
		for _, r := range batch {
			switch source := lostSource(r, lost); {
			case source == nil:
			case r.At.After(acceptedAt):
				return newLostHistoryBreak(r, source)
			default:
				accepted++
			}
		}
		batch, readings = nil, nil
		return err
	}
	for r, err := range receipts {
		if err == nil && len(readings) >= positionBatchSize {
			err = checkBatch()
		}
		if err != nil {
			return accepted, err
		}
		batch = append(batch, r)
		for _, source := range r.From {
			if filter(source.Agent) {
				readings = append(readings, source.ReadPosition())
			}
		}
	}
	err = checkBatch()
	return accepted, err
}

func lostSource(r *receipt.Receipt, lost map[receipt.ReadPosition]bool) *receipt.Source {
	for i := range r.From {
		if lost[r.From[i].ReadPosition()] {
			return &r.From[i]
		}
	}
	return nil
}

func newLostHistoryBreak(r *receipt.Receipt, source *receipt.Source) error {
	return &ledger.Break{Agent: source.Agent, Seq: source.Seq, Problem: fmt.Sprintf(
		"removed or rewritten: it is not the entry that receipt %s read at %s. If an older copy was put back "+
			"on purpose, run: memanto-mcp doctor --accept-loss", r.ID, r.At.Format(time.RFC3339))}
}

// Receipts yields the receipts of an export, in order. Call Verify first.
func (x Export) Receipts() iter.Seq2[*receipt.Receipt, error] {
	return func(yield func(*receipt.Receipt, error) bool) {
		file, err := x.Open()
		if err != nil {
			yield(nil, err)
			return
		}
		for raw, err := range textfile.Lines(textfile.Decode(file)) {
			if err != nil {
				yield(nil, err)
				return
			}
			var l line
			if !bytes.Contains(raw.Text, []byte(`"receipt"`)) || json.Unmarshal(raw.Text, &l) != nil || l.Receipt == nil {
				continue
			}
			if r, err := receipt.DecodeComplete(l.Receipt); !yield(r, err) || err != nil {
				return
			}
		}
	}
}
