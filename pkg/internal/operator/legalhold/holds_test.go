package legalhold_test

import (
	"errors"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

func TestHold_BlocksErasureInScopeUntilReleased(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("kept")
	w.NewInstance().SetHold("acme:matter-4711:*", "litigation")
	w.ExpectError("redact_memory", obj{"memory_id": id, "reason": "r"}, apierror.LegalHold)
	w.ExpectError("delete_agent", nil, apierror.LegalHold)
	w.CallTool("update_memory", obj{"memory_id": id, "content": "still writable"})
	later, sibling := obj{"agent_id": "acme:matter-4711:later"}, obj{"agent_id": "acme:matter-47:x"}
	w.CallTool("create_agent", later)
	w.Expect("get_agent.Agent.LegalHold", true, w.CallTool("get_agent", later).Agent.LegalHold)
	w.ExpectError("delete_agent", later, apierror.LegalHold)
	w.CallTool("create_agent", sibling)
	w.CallTool("delete_agent", sibling)

	w.SetHold(jdoe, "its own")
	w.ReleaseHold("acme:matter-4711:*")
	w.CallTool("delete_agent", later)
	w.ExpectError("delete_agent", nil, apierror.LegalHold)
}

func TestHold_BlocksConcurrentRedaction(t *testing.T) {
	w := servicetest.New(t)
	id := w.Remember("kept")
	concurrent := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error { // the erasure has checked for holds, and found none
			_, err := legalhold.Set(t.Context(), w.Service, w.Caller, legalhold.HoldRequest{ID: "acme:matter-4711:*", Reason: "just in time"})
			return err
		}}
	})
	_, err := concurrent.TryTool("redact_memory", obj{"memory_id": id, "reason": "r"})
	w.Expect("Code", apierror.LegalHold, apierror.From(err).Code)
	w.ExpectHits("recall", obj{}, "kept/current")
}

func TestHold_AppliesWhenPropagationFails(t *testing.T) {
	w, appends := servicetest.New(t), 0
	crashing := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error {
			if appends++; appends > 1 {
				return errors.New("crash")
			}
			return nil
		}}
	})
	if _, err := legalhold.Set(t.Context(), crashing.Service, w.Caller, legalhold.HoldRequest{ID: "acme:matter-4711:*", Reason: "r"}); err == nil {
		t.Fatal("Set succeeded, expected the append error")
	}
	w.ExpectError("delete_agent", nil, apierror.LegalHold)
}

func TestRelease_SucceedsOnceUnderConcurrency(t *testing.T) {
	w := servicetest.New(t)
	w.SetHold(jdoe, "r")
	second := w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error { w.ReleaseHold(jdoe); return nil }}
	})
	_, err := legalhold.Release(t.Context(), second.Service, w.Caller, legalhold.HoldRequest{ID: jdoe})
	w.Expect("Code", apierror.InvalidArgument, apierror.From(err).Code)
}
