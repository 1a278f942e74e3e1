package backup_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/backup"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// newCopyWithStaleHold returns a source of two agents that has released its hold, and a copy that still has the
// hold and one more agent.
func newCopyWithStaleHold(t *testing.T) (source, target *servicetest.Harness, local obj) {
	source = servicetest.New(t)
	source.CallTool("create_agent", obj{"agent_id": sibling})
	source.SetHold(matter)
	target, local = source.NewEmpty(), obj{"agent_id": "acme:matter-4711:user-local"}
	target.CallTool("create_agent", local)
	source.RequireNoError(source.CopyTo(target, ""))
	source.SetDate("2026-02-01").ReleaseHold(matter)
	return source, target, local
}

func TestRestore_RerunSetsExportedHold(t *testing.T) {
	for _, interrupt := range []bool{false, true} {
		t.Run(fmt.Sprint("interrupt=", interrupt), func(t *testing.T) {
			source, target, local := newCopyWithStaleHold(t)
			released := source.Export("")
			source.SetDate("2026-02-03").SetHold(matter)
			_, err := backup.Restore(t.Context(), target.SetDate("2026-02-04").Service, target.Caller, released, backup.RestoreOptions{ReleaseHolds: true})
			target.RequireNoError(err)
			if interrupt && source.CopyTo(target.WithFailingLedger(sibling), "") == nil {
				t.Fatal("not cut")
			}
			source.RequireNoError(source.CopyTo(target, ""))
			if _, err := target.TryTool("delete_agent", local); err == nil {
				t.Errorf("interrupted %v: an agent in the held workspace was deleted", interrupt)
			}
		})
	}
}

func TestRestore_RerunReleasesHold(t *testing.T) {
	source := servicetest.New(t)
	source.CallTool("create_agent", obj{"agent_id": "acme:other:u"})
	source.SetHold(matter)
	target := source.NewEmpty()
	target.CallTool("create_agent", obj{"agent_id": "acme:matter-4711:user-local"})
	source.RequireNoError(source.CopyTo(target, ""))
	source.SetDate("2026-02-01").ReleaseHold(matter)
	source.Remember("Later.", obj{"agent_id": "acme:other:u"})
	if _, err := source.RestoreInto(target.WithFailingLedger("acme:other:u"), "", backup.RestoreOptions{ReleaseHolds: true}); err == nil {
		t.Fatal("not cut")
	}
	source.CopyReleasingHolds(target)
	target.ExpectNoHolds()
}

func TestRestore_SingleAgentReleaseDoesNotForkSibling(t *testing.T) {
	source := servicetest.New(t)
	source.CallTool("create_agent", obj{"agent_id": sibling})
	source.Remember("Jane Roe has diabetes", obj{"agent_id": sibling})
	source.SetHold(matter)
	target := source.NewEmpty()
	source.RequireNoError(source.CopyTo(target, ""))
	source.SetDate("2026-02-01").ReleaseHold(matter)
	source.EraseText("Jane Roe")
	source.SetDate("2026-02-02")
	for _, id := range []string{jdoe, sibling, ""} {
		if _, err := source.RestoreInto(target, id, backup.RestoreOptions{ReleaseHolds: true}); err != nil {
			t.Errorf("export of %q: %v", id, err)
		}
	}
	target.ExpectErased("Jane Roe")
}

func TestRestore_OlderExportDoesNotReactivateHold(t *testing.T) {
	source := servicetest.New(t)
	source.Remember("Jane Roe has diabetes")
	source.SetHold(matter)
	held := source.Export("")
	source.SetDate("2026-02-01").ReleaseHold(matter)
	target := source.NewEmpty()
	source.RequireNoError(source.CopyTo(target, ""))
	target.RequireNoError(target.Restore(held))
	target.ExpectNoHolds()
	source.EraseText("Jane Roe")
	target.Expect("source.CopyTo", nil, source.CopyTo(target, ""))
}

func TestRestore_KeepsHoldOnEmptyWorkspaceReleased(t *testing.T) {
	source := servicetest.New(t)
	source.SetHold("acme:matter-9:*")
	export, target := source.Export(""), source.NewEmpty()
	target.RequireNoError(target.SetDate("2026-02-01").Restore(export))
	target.SetDate("2026-02-02").ReleaseHold("acme:matter-9:*")
	target.RequireNoError(target.SetDate("2026-02-03").Restore(export))
	target.ExpectNoHolds()
}

func TestRestore_TracksHoldSetBeforeFirstAgent(t *testing.T) {
	source, first := servicetest.New(t), obj{"agent_id": "acme:matter-9:u"}
	source.SetHold("acme:matter-9:*")
	target := source.NewEmpty()
	source.RequireNoError(source.CopyTo(target, ""))
	source.CallTool("create_agent", first)
	source.Remember("Jane Roe has diabetes", first)
	source.SetDate("2026-02-01").ReleaseHold("acme:matter-9:*")
	source.EraseText("Jane Roe")
	target.Expect("Code", apierror.LegalHold, apierror.From(source.CopyTo(target, "")).Code)
	target.Expect("source.CopyReleasingHolds", []memory.Scope{"acme:matter-9:*"}, source.CopyReleasingHolds(target))
	target.ExpectNoHolds()
	target.ExpectErased("Jane Roe")
}

func TestExport_IncludesWorkspaceHold(t *testing.T) {
	source := servicetest.New(t)
	source.SetHold(matter)
	target := source.NewEmpty()
	target.RequireNoError(source.CopyTo(target, matter))
	later := obj{"agent_id": "acme:matter-4711:user-new"}
	target.CallTool("create_agent", later)
	target.ExpectError("delete_agent", later, apierror.LegalHold)

	target.SetDate("2026-01-11").ReleaseHold(matter)
	target.RequireNoError(source.CopyTo(target, matter)) // the same export again does not undo the release
	target.CallTool("delete_agent", later)
}

func TestRestore_RejectsErasureUnderHold(t *testing.T) {
	for _, scope := range []string{jdoe, matter} {
		t.Run(scope, func(t *testing.T) {
			stack := servicetest.New(t)
			stack.Remember("Evidence.")
			stack.SetHold(scope)
			laptop := stack.NewEmpty()
			stack.RequireNoError(stack.CopyTo(laptop, ""))
			laptop.ReleaseHold(scope)
			laptop.CallTool("delete_agent", nil)
			stack.Expect("Code", apierror.LegalHold, apierror.From(laptop.CopyTo(stack, "")).Code)
			stack.ExpectHits("recall", obj{}, "Evidence./current")
		})
	}
}

func TestRestore_AppliesWorkspaceHoldToNewAgent(t *testing.T) {
	laptop := servicetest.New(t)
	stack, third := laptop.NewEmpty(), laptop.NewEmpty()
	stack.SetHold(matter)
	stack.RequireNoError(laptop.CopyTo(stack, ""))
	stack.RequireNoError(laptop.CopyTo(stack, ""))
	stack.RequireNoError(stack.CopyTo(third, matter))
	third.ExpectError("delete_agent", nil, apierror.LegalHold)
}

func TestRestore_KeepsExportedHoldAfterUnrelatedRelease(t *testing.T) {
	source := servicetest.New(t)
	source.SetHold(matter)
	target, other := source.NewEmpty(), obj{"agent_id": "acme:matter-4711:user-other"}
	target.CallTool("create_agent", other)
	target.SetDate("2026-02-01").SetHold(matter)
	target.SetDate("2026-02-02").ReleaseHold(matter)
	source.SetDate("2026-03-01").RequireNoError(source.CopyTo(target, "")) // the first restore ever
	target.ExpectError("delete_agent", other, apierror.LegalHold)
}

func TestRestore_TracksHoldReleaseAndErasure(t *testing.T) {
	for _, scope := range []memory.Scope{jdoe, matter} {
		t.Run(fmt.Sprint("scope=", scope), func(t *testing.T) {
			for _, copyAtRelease := range []bool{true, false} {
				source := servicetest.New(t)
				source.Remember("Jane Roe has diabetes")
				source.SetHold(string(scope))
				target, local := source.NewEmpty(), obj{"agent_id": "acme:matter-4711:user-local"}
				target.CallTool("create_agent", local)
				source.RequireNoError(source.CopyTo(target, ""))
				source.SetDate("2026-02-01").ReleaseHold(string(scope))
				var released []memory.Scope
				if copyAtRelease {
					released = source.CopyReleasingHolds(target)
				}
				source.EraseText("Jane Roe")
				target.Expect("append", []memory.Scope{scope}, append(released, source.CopyReleasingHolds(target)...))
				target.ExpectErased("Jane Roe")
				source.Remember("Written afterwards.")
				source.RequireNoError(source.CopyTo(target, "")) // the ledgers have not forked
				target.CallTool("delete_agent", local)
			}
		})
	}
}

func TestRestore_ReleaseHoldsKeepsNewerHold(t *testing.T) {
	source := servicetest.New(t)
	source.Remember("Jane Roe has diabetes")
	source.SetHold(matter)
	target, local := source.NewEmpty(), obj{"agent_id": "acme:matter-4711:user-local"}
	target.CallTool("create_agent", local)
	source.RequireNoError(source.CopyTo(target, ""))
	source.ReleaseHold(matter)
	source.EraseText("Jane Roe")
	source.SetHold(matter)
	target.Expect("source.CopyReleasingHolds", []memory.Scope{matter}, source.CopyReleasingHolds(target))
	target.ExpectErased("Jane Roe")
	target.ExpectError("delete_agent", local, apierror.LegalHold)
	target.ExpectError("delete_agent", nil, apierror.LegalHold)
}

func TestRestore_CompletesAfterInterruptionUnderHold(t *testing.T) {
	source := servicetest.New(t)
	id := source.Remember("60 days")
	secret := source.Remember("Jane Roe has diabetes")
	source.SetHold(jdoe)
	for i := range 10 {
		source.Remember(fmt.Sprint("row ", i))
	}
	source.ReleaseHold(jdoe)
	source.CallTool("redact_memory", obj{"memory_id": secret, "reason": "request 14"})
	source.CallTool("update_memory", obj{"memory_id": id, "content": "90 days"})
	target := source.NewEmpty()
	if source.CopyTo(target.WithTruncatedAppend(10, func() error { return errors.New("connection lost") }), "") == nil {
		t.Fatal("the restore succeeded, expected an interruption")
	}
	target.Expect("Code", apierror.LegalHold, apierror.From(source.CopyTo(target, "")).Code) // it stopped while the hold was active
	target.Expect("source.CopyReleasingHolds", []memory.Scope{jdoe}, source.CopyReleasingHolds(target))
	target.ExpectHits("recall_current", obj{"query": "days"}, "90 days/current")
}

func TestRestore_KeepsTargetsOwnHold(t *testing.T) {
	stack := servicetest.New(t)
	stack.Remember("Evidence.")
	stack.SetHold(jdoe)
	laptop := stack.NewEmpty()
	stack.RequireNoError(stack.CopyTo(laptop, ""))
	laptop.ReleaseHold(jdoe)
	stack.Expect("laptop.CopyReleasingHolds", []memory.Scope(nil), laptop.CopyReleasingHolds(stack))
	laptop.CallTool("delete_agent", nil)
	_, err := laptop.RestoreInto(stack, "", backup.RestoreOptions{ReleaseHolds: true})
	stack.Expect("Code", apierror.LegalHold, apierror.From(err).Code)
	stack.ExpectHits("recall", obj{}, "Evidence./current")
}

func TestRestore_EarlierReleaseKeepsLaterHold(t *testing.T) {
	source, target, local := newCopyWithStaleHold(t)
	released, lagging := source.Export(jdoe), source.Export(sibling)
	source.SetDate("2026-03-01").SetHold(matter)
	for _, export := range []evidence.Export{released, source.Export(jdoe), lagging} {
		_, err := backup.Restore(t.Context(), target.Service, target.Caller, export, backup.RestoreOptions{ReleaseHolds: true})
		target.RequireNoError(err)
	}
	target.ExpectError("delete_agent", local, apierror.LegalHold)
}

func TestRestore_AppliesErasureThatPrecedesHold(t *testing.T) {
	for _, ownHold := range []bool{false, true} {
		source := servicetest.New(t)
		source.Remember("Jane Roe has diabetes")
		source.CallTool("create_agent", obj{"agent_id": sibling})
		target := source.NewEmpty()
		source.RequireNoError(source.CopyTo(target, ""))
		source.SetDate("2026-02-01").EraseText("Jane Roe")
		if source.SetDate("2026-03-01").SetHold(matter); ownHold {
			target.SetHold(matter)
			if source.CopyTo(target, "") == nil {
				t.Error("the export erased text under the store's own hold")
			}
			continue
		}
		source.RequireNoError(source.CopyTo(target, sibling))
		source.RequireNoError(source.CopyTo(target, ""))
		target.ExpectErased("Jane Roe")
	}
}

func TestRestore_OwnHoldRemainsAfterMirroredRelease(t *testing.T) {
	for _, scope := range []string{jdoe, matter} {
		t.Run(scope, func(t *testing.T) {
			for _, exported := range []string{"", jdoe} {
				source := servicetest.New(t)
				source.Remember("Jane Roe has diabetes")
				source.SetHold(scope, "at the source")
				target := source.NewEmpty()
				source.RequireNoError(source.CopyTo(target, exported))
				own := target.SetDate("2026-02-01").SetHold(scope, "our own notice")
				target.Expect("len(target.Holds())", 2, len(target.ListHolds()))
				target.Expect("target.Holds()[0].Reason", "at the source", target.ListHolds()[0].Reason)
				target.Expect("target.Holds()[1].Reason", "our own notice", target.ListHolds()[1].Reason)
				source.ReleaseHold(scope)
				source.EraseText("Jane Roe")
				_, err := source.RestoreInto(target, exported, backup.RestoreOptions{ReleaseHolds: true})
				target.Expect("Code", apierror.LegalHold, apierror.From(err).Code)
				target.ExpectHits("recall", obj{}, "Jane Roe has diabetes/current")

				released := target.ReleaseHold(scope)
				target.Expect("released.Released", []string{own}, released.Released)
				target.Expect("len(released.Remaining)", 1, len(released.Remaining))
				source.CopyReleasingHolds(target)
				target.ExpectErased("Jane Roe")
				target.ExpectNoHolds()
				target.ExpectValidStore()
			}
		})
	}
}

func TestHold_DoesNotForkRestoredLedger(t *testing.T) {
	for _, holdFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("holdFirst=", holdFirst), func(t *testing.T) {
			source := servicetest.New(t)
			source.Remember("Jane Roe has diabetes")
			target := source.NewEmpty()
			if holdFirst {
				target.SetHold(matter)
			}
			source.RequireNoError(source.CopyTo(target, ""))
			target.SetHold(matter)
			target.ExpectError("delete_agent", nil, apierror.LegalHold)
			target.ReleaseHold(matter)
			source.EraseText("Jane Roe")
			source.RequireNoError(source.CopyTo(target, ""))
			target.ExpectErased("Jane Roe")
		})
	}
}

func TestRestore_PropagatesErasureOfHoldReason(t *testing.T) {
	for _, scope := range []string{jdoe, matter} {
		t.Run(scope, func(t *testing.T) {
			for _, exported := range []string{"", matter} {
				source := servicetest.New(t)
				source.SetHold(scope, "Jane Roe v Acme")
				target := source.NewEmpty()
				source.RequireNoError(source.CopyTo(target, ""))
				source.ReleaseHold(scope)
				source.EraseText("Jane Roe")
				_, err := source.RestoreInto(target, exported, backup.RestoreOptions{ReleaseHolds: true})
				target.RequireNoError(err)
				target.ExpectErased("Jane Roe")
				target.Expect("Unfinished", 0, target.ExpectValidStore().Unfinished)
			}
		})
	}
}

func TestExport_IncludesEmptyWorkspaceHoldFromSharedFile(t *testing.T) {
	shared := servicetest.New(t)
	shared.SetHold("globex:merger:*", "Not for acme")
	source := shared.NewInstance(servicetest.BindTenant)
	source.SetHold("acme:matter-9:*")
	target := source.NewEmpty()
	source.RequireNoError(source.CopyTo(target, ""))
	target.Expect("idsOf", idsOf(source.ListHolds()), idsOf(target.ListHolds()))
	source.ReleaseHold("acme:matter-9:*")
	source.CopyReleasingHolds(target)
	target.ExpectNoHolds()
}

func TestExport_IncludesMirroredHoldForOneAgent(t *testing.T) {
	source := servicetest.New(t)
	id := source.SetHold(matter)
	middle, third, local := source.NewEmpty(), source.NewEmpty(), obj{"agent_id": sibling}
	middle.CallTool("create_agent", local)
	source.RequireNoError(source.CopyTo(middle, ""))
	source.RequireNoError(middle.CopyTo(third, sibling))
	third.ExpectError("delete_agent", local, apierror.LegalHold)
	third.Expect("idsOf", []string{id}, idsOf(third.ListHolds()))
}

func TestRestore_UsesReasonOfNewHold(t *testing.T) {
	source := servicetest.New(t)
	source.SetHold(matter, "first")
	target := source.NewEmpty()
	source.RequireNoError(source.CopyTo(target, ""))
	source.ReleaseHold(matter)
	source.SetHold(matter, "second")
	source.CopyReleasingHolds(target)
	target.Expect("len(target.Holds())", 1, len(target.ListHolds()))
	target.Expect("target.Holds()[0].Reason", "second", target.ListHolds()[0].Reason)
}

func TestHold_BlocksConcurrentRedactionInCopy(t *testing.T) {
	source := servicetest.New(t)
	id := source.Remember("kept")
	target := source.NewEmpty()
	source.RequireNoError(source.CopyTo(target, ""))
	concurrent := target.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error { target.SetHold(matter); return nil }}
	})
	concurrent.ExpectError("redact_memory", obj{"memory_id": id, "reason": "r"}, apierror.LegalHold)
}
