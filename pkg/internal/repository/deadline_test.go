package repository_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search"
)

func TestRead_FailsIfContextEndsDuringUse(t *testing.T) {
	w := servicetest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := w.Service.Repository.ReadOne(ctx, jdoe, func(*repository.Agent) error {
		cancel()
		return nil // as a loop does that has stopped early
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("ReadOne gave %v, expected context.Canceled", err)
	}
}

func TestForEach_VisitsNoAgentAfterContextEnds(t *testing.T) {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": sibling})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	visitCount := 0
	_, err := w.Service.Repository.ForEach(ctx, []string{jdoe, sibling}, func(*repository.Agent) error {
		visitCount++
		cancel()
		return nil
	})
	if visitCount != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("Each visited %d agents and gave %v, expected 1 and context.Canceled", visitCount, err)
	}
}

func TestRecall_ResumesInterruptedIndexing(t *testing.T) {
	w := servicetest.New(t)
	w.ImportRows(400, func(i int) (row importer.Row) {
		row.Content = fmt.Sprintf("Invoice R%d is paid.", i)
		return row
	})
	w = w.NewInstance()
	err := w.Service.Repository.ReadOne(t.Context(), jdoe, func(a *repository.Agent) error {
		return search.Build([]*search.Index{a.Index}, func() error { return context.DeadlineExceeded })
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Build gave %v, expected the error of its yield", err)
	}
	w.ExpectHits("recall", obj{"query": "R399", "limit": 1}, "Invoice R399 is paid./current")
}
