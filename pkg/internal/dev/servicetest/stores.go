package servicetest

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// HookedStore calls a function before each Append or Erase of a store.
type HookedStore struct {
	ledger.Store
	BeforeAppend, BeforeErase func() error
}

func (h HookedStore) Append(ctx context.Context, entries iter.Seq[*ledger.Entry], unchanged ...ledger.End) error {
	if h.BeforeAppend != nil {
		if err := h.BeforeAppend(); err != nil {
			return err
		}
	}
	return h.Store.Append(ctx, entries, unchanged...)
}

func (h HookedStore) Erase(ctx context.Context, agent string, orders []uint64, targets []ledger.Erasure) error {
	if h.BeforeErase != nil {
		return h.BeforeErase()
	}
	return h.Store.Erase(ctx, agent, orders, targets)
}

// failingStore fails every append to one ledger.
type failingStore struct {
	ledger.Store
	agent string
}

func (s failingStore) Append(ctx context.Context, entries iter.Seq[*ledger.Entry], unchanged ...ledger.End) error {
	var batch []*ledger.Entry
	for e := range entries {
		if batch = append(batch, e); e.Agent == s.agent {
			return errors.New("connection lost")
		}
	}
	return s.Store.Append(ctx, slices.Values(batch), unchanged...)
}

func (w *Harness) WithFailingLedger(agent string) *Harness {
	return w.NewInstance(func(c *service.Config) { c.Store = failingStore{w.Store, agent} })
}

// truncatingStore stores only a prefix of the first long append, as DynamoDB can.
type truncatingStore struct {
	ledger.Store
	keep int
	fail func() error
}

func (s *truncatingStore) Append(ctx context.Context, entries iter.Seq[*ledger.Entry], unchanged ...ledger.End) error {
	var batch []*ledger.Entry
	isTruncated := false
	for e := range entries {
		if isTruncated = s.fail != nil && len(batch) == s.keep; isTruncated {
			break
		}
		batch = append(batch, e)
	}
	err := s.Store.Append(ctx, slices.Values(batch), unchanged...)
	if fail := s.fail; isTruncated && err == nil {
		s.fail = nil
		return fail()
	}
	return err
}

func (w *Harness) WithTruncatedAppend(keep int, fail func() error) *Harness {
	store := &truncatingStore{w.Store, keep, fail}
	return w.NewInstance(func(c *service.Config) { c.Store = store })
}
