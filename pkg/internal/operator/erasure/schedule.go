package erasure

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/legalhold"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// RetentionRun is the record of one scheduled retention run. It is stored in the admin ledger, and the audit log lists its
// erasures under RequestID.
type RetentionRun struct {
	Format    int          `json:"memanto_retention_run"`
	At        time.Time    `json:"at"`
	RequestID string       `json:"request_id"`
	Scope     memory.Scope `json:"scope,omitempty"`
	Rules     []string     `json:"rules"`
	DryRun    bool         `json:"dry_run"`
	Searched  int          `json:"agents_searched"`
	// Erased, Held and Spared count memories.
	Erased          int      `json:"erased"`
	Held            int      `json:"held"`
	Spared          int      `json:"spared,omitzero"`
	ReceiptsExpired int      `json:"receipts_expired"`
	ReceiptsHeld    int      `json:"receipts_held"`
	UnusedRules     []string `json:"unused_rules,omitempty"`
	// Failure is the run's error. Resume is the cursor for the next run, if this one timed out.
	Failure string `json:"failure,omitempty"`
	Resume  string `json:"resume,omitempty"`
}

const (
	runFormat   = 1
	runInterval = 24 * time.Hour
	// pageTimeout equals the timeout of an HTTP call, so pages have the same size.
	pageTimeout = 25 * time.Second
)

// RunList is the output of Runs.
type RunList struct {
	Runs []RetentionRun `json:"runs"`
}

// Runs returns the last 100 scheduled runs, newest first.
func Runs(ctx context.Context, svc *service.Service, c auth.Caller, _ struct{}) (list RunList, err error) {
	if !c.HasPermissionOnAll(auth.Operate, svc.TenantScope()) {
		return list, apierror.New(apierror.Forbidden, "listing retention runs requires an operator of the whole tenant, with no wall.")
	}
	err = svc.Repository.ReadAdmins(ctx, svc.TenantScope(), func(admin *view.Admin) error {
		for r := range admin.Annotations() {
			if scope := memory.Scope(r.MemoryID); r.Action == ledger.RunRetention && svc.TenantScope().Covers(scope) {
				run := RetentionRun{At: r.At.Time()}
				_ = json.Unmarshal([]byte(r.Text), &run) // an erased record keeps only its time
				run.Scope = scope
				list.Runs = append(list.Runs, run)
			}
		}
		return nil
	})
	slices.SortStableFunc(list.Runs, func(a, b RetentionRun) int { return a.At.Compare(b.At) })
	slices.Reverse(list.Runs)
	list.Runs = list.Runs[:min(len(list.Runs), 100)]
	return list, err
}

// Within returns the schedule without the rules whose scope is another tenant's.
func (s Schedule) Within(tenant string) Schedule {
	s.Rules = slices.DeleteFunc(slices.Clone(s.Rules), func(written string) bool {
		rules, err := parseRules([]string{written})
		if err != nil { // the run reports it
			return false
		}
		scope := rules[0].scope.Scope
		return scope != "" && scope != memory.Everything && scope.Tenant() != tenant
	})
	return s
}

// RunIfDue runs s and stores its record, unless it succeeded within the last day, in which case it returns nil. Erasure is
// idempotent, so processes may call it concurrently. A failed run also returns an error.
func RunIfDue(ctx context.Context, svc *service.Service, c auth.Caller, s Schedule) (*RetentionRun, error) {
	past, err := Runs(ctx, svc, c, struct{}{})
	if err != nil {
		return nil, err
	}
	run := &RetentionRun{
		Format: runFormat, At: svc.Repository.Now().Time().UTC(), RequestID: c.RequestID,
		Scope: svc.TenantScope(), Rules: s.Rules, DryRun: s.DryRun,
	}
	past.Runs = slices.DeleteFunc(past.Runs, func(r RetentionRun) bool { return r.Scope != run.Scope })
	if len(past.Runs) > 0 && slices.Equal(past.Runs[0].Rules, s.Rules) && past.Runs[0].DryRun == s.DryRun {
		last := past.Runs[0]
		if last.Failure+last.Resume == "" && run.At.Sub(last.At) < runInterval {
			return nil, nil
		}
		run.Resume = last.Resume
	}
	failure := runPages(ctx, svc, c, run)
	if failure != nil {
		run.Failure, run.Resume = apierror.From(failure).Error(), ""
	}
	return run, cmp.Or(failure, storeRun(ctx, svc, c, run))
}

func runPages(ctx context.Context, svc *service.Service, c auth.Caller, run *RetentionRun) (failure error) {
	runCtx, cancel := service.WithDeadlineMargin(ctx, 3*pageTimeout)
	defer cancel()
	run.UnusedRules = slices.Clone(run.Rules)
	for {
		page, err := runPage(ctx, svc, c, run)
		if err != nil {
			return err
		}
		run.add(&page)
		if page.Stopped != "" {
			return apierror.New(apierror.Unavailable, "%s", page.Stopped)
		}
		if page.Incomplete != "" { // continue with the other ledgers
			failure = apierror.New(apierror.Unavailable, "%s", page.Incomplete)
		}
		if !run.DryRun && slices.ContainsFunc(page.Erased, func(f Finding) bool { return slices.Contains(f.Pending, repository.InStore) }) {
			failure = apierror.New(apierror.Unavailable, "erased text is hidden, but could not be removed from the store. Run: memanto-mcp erase --finish")
		}
		if run.Resume == "" || runCtx.Err() != nil {
			return failure
		}
	}
}

// runPage previews and confirms one page, and retries if a write changed it in between.
func runPage(ctx context.Context, svc *service.Service, c auth.Caller, run *RetentionRun) (page EraseResult, err error) {
	c.Owner = false // forces pagination, so that an interrupted run can resume
	callRetain := func(confirm string) (EraseResult, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return Retain(ctx, svc, c, RetentionRequest{Rules: run.Rules, ConfirmRequest: paging.ConfirmRequest{Cursor: run.Resume, Confirm: confirm, Quiet: true}})
	}
	for range 3 {
		if page, err = callRetain(""); err != nil || run.DryRun || page.Confirm == "" {
			return page, err
		}
		if page, err = callRetain(page.Confirm); !errors.Is(err, paging.ErrPreviewChanged) {
			break
		}
	}
	return page, err
}

func (run *RetentionRun) add(page *EraseResult) {
	run.Searched += page.Searched
	run.Erased += len(page.Erased)
	run.Held += len(page.Held)
	run.Spared += page.SparedCount
	if page.Reads != nil {
		run.ReceiptsExpired += page.Reads.Expired
		run.ReceiptsHeld += page.Reads.Held
	}
	run.UnusedRules = slices.DeleteFunc(run.UnusedRules, func(rule string) bool { return !slices.Contains(page.UnusedRules, rule) })
	run.Resume = page.NextCursor
}

func storeRun(ctx context.Context, svc *service.Service, c auth.Caller, run *RetentionRun) error {
	summary, err := json.Marshal(run)
	if err != nil {
		return err
	}
	buildEntries := func(*view.Admin, memory.Instant) (iter.Seq[*ledger.Entry], error) {
		return repository.Entries(service.IndexByScope(legalhold.HoldEntry(ledger.RunRetention, svc.TenantScope(), string(summary)))), nil
	}
	return svc.Repository.AppendTenantAdmin(ctx, c, svc.TenantScope(), repository.Write[*view.Admin]{BuildEntries: buildEntries})
}
