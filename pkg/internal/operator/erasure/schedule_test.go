package erasure_test

import (
	"errors"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

func runSchedule(w *servicetest.Harness, rules string) (*erasure.RetentionRun, error) {
	schedule, err := erasure.ParseSchedule(rules)
	w.RequireNoError(err)
	return erasure.RunIfDue(w.Context(), w.Service, w.Caller, schedule)
}

func TestParseSchedule_AcceptsSeparatorsAndRejectsInvalidRules(t *testing.T) {
	w := servicetest.New(t)
	for _, text := range []string{"type:event=90d,tag:r&d=7y dry-run", "Dry-Run; type:event=90d;\r\n tag:r&d=7y;"} {
		actual, err := erasure.ParseSchedule(text)
		w.Expect("actual", erasure.Schedule{Rules: []string{"type:event=90d", "tag:r&d=7y"}, DryRun: true}, actual)
		w.RequireNoError(err)
	}
	for _, bad := range []string{"dry-run", "type:event=90", "type:evnt=90d", "scope:acme:m*=1d", "type:event=90d dryrun", "type:event&type:fact=1d"} {
		if _, err := erasure.ParseSchedule(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestRunIfDue_RunsDailyAndStoresRecord(t *testing.T) {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": "acme:intake:bot"})
	w.Remember("intake event", obj{"agent_id": "acme:intake:bot", "memory_type": "event"})
	w.Remember("intake fact", obj{"agent_id": "acme:intake:bot"})
	w.Remember("matter event", obj{"memory_type": "event"})
	const rules = "scope:acme:intake:*&type:event=30d, tag:typo=1y"
	dry, err := runSchedule(w.SetDate("2026-03-01"), rules+", dry-run")
	w.Expect("dry.Erased", 1, dry.Erased)
	w.Expect("dry.UnusedRules", []string{"tag:typo=1y"}, dry.UnusedRules)
	w.RequireNoError(err)
	w.Expect("w.Verifies().Erasures", 0, w.ExpectValidStore().Erasures)

	appends := 0
	_, err = runSchedule(w.NewInstance(func(c *service.Config) {
		c.Store = servicetest.HookedStore{Store: c.Store, BeforeAppend: func() error {
			if appends++; appends == 1 {
				return errors.New("down")
			}
			return nil
		}}
	}), rules)
	if err == nil {
		w.Errorf(`err = %v, expected != nil`, err)
	}
	retried, err := runSchedule(w, rules)
	w.Expect("retried.Erased", 1, retried.Erased)
	w.RequireNoError(err)
	notDue, err := runSchedule(w, rules)
	if notDue != nil {
		w.Errorf(`notDue = %v, expected == nil`, notDue)
	}
	w.RequireNoError(err)
	w.ExpectHits("recall_current", obj{"agent_id": "acme:*"}, "intake fact/current", "matter event/current")
	list, err := erasure.Runs(t.Context(), w.NewInstance().Service, w.Caller, struct{}{})
	w.Expect("len(list.Runs)", 3, len(list.Runs))
	w.Expect("list.Runs[0].Erased", 1, list.Runs[0].Erased)
	if list.Runs[1].Failure == "" {
		w.Errorf(`list.Runs[1].Failure = %v, expected != ""`, list.Runs[1].Failure)
	}
	w.Expect("list.Runs[2].DryRun", true, list.Runs[2].DryRun)
	w.RequireNoError(err)
}

func TestRetention_ExpiresUnheldReceiptsAndKeepsSealValid(t *testing.T) {
	w := servicetest.New(t)
	w.CallTool("create_agent", obj{"agent_id": "acme:matter-9:a"})
	for _, agent := range []string{servicetest.Jdoe, "acme:matter-9:a"} {
		w.Remember("x", obj{"agent_id": agent})
		w.CallTool("recall", obj{"agent_id": agent, "query": "*"})
	}
	w.SetHold("acme:matter-9:*")
	sealed, err := w.SetDate("2026-01-11").Checkpoint(nil)
	w.RequireNoError(err)
	w.SetDate("2027-01-01").CallTool("recall", obj{"query": "*"})
	done, err := runSchedule(w.SetDate("2027-02-01"), "receipts=1y")
	w.Expect("done.ReceiptsExpired", 1, done.ReceiptsExpired)
	w.Expect("done.ReceiptsHeld", 1, done.ReceiptsHeld)
	w.RequireNoError(err)
	remaining, _ := servicetest.Call[audit.AccessResult](w, "access_log", obj{"agent_id": nil})
	_, broken := sealed.VerifyReceipts(t.Context(), w.Store)
	w.Expect("len(remaining.Reads)", 2, len(remaining.Reads))
	w.RequireNoError(broken)
	_, err = w.Checkpoint(sealed)
	w.RequireNoError(err)
}

func TestRetentionRun_IsHiddenFromWalledOperator(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.Remember("kept")
	_, err := erasure.RunIfDue(t.Context(), w.Service, w.Caller, erasure.Schedule{Rules: []string{"scope:acme:falcon:*=7y"}})
	w.RequireNoError(err)
	for expected, caller := range map[int]*servicetest.Harness{
		0: w.WithKey(access.KeyRequest{Name: "walled", Role: "operator", Deny: []string{"acme:falcon:*"}}),
		1: w.WithKey(access.KeyRequest{Name: "whole", Role: "operator"}),
	} {
		report, err := api.Subject(t.Context(), caller.Client(), matching("acme"))
		w.RequireNoError(err)
		preview, err := api.Invoke[erasure.EraseResult](t.Context(), caller.Client(), "erase", obj{"matching": "acme"})
		w.RequireNoError(err)
		w.Expect("len(report.Remarks)", expected, len(report.Remarks))
		w.Expect("len(preview.Preview)", expected, len(preview.Preview))
	}
}
