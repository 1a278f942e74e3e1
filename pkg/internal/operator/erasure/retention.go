package erasure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/paging"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// RetentionRequest is the input of Retain.
type RetentionRequest struct {
	Rules  []string `json:"rule"`
	Reason string   `json:"reason"`
	paging.ConfirmRequest
}

// Retain previews or erases one page of the memories and receipts that have expired under req.Rules.
func Retain(ctx context.Context, svc *service.Service, c auth.Caller, req RetentionRequest) (_ EraseResult, err error) {
	p := purge{svc: svc, caller: c, reason: cmp.Or(req.Reason, "retention period ended")}
	rules, err := parseRules(req.Rules)
	if err != nil {
		return p.result, err
	}
	if err := checkRuleScopes(svc, rules); err != nil {
		return p.result, err
	}
	if p.Preview, err = paging.NewPreview(c, "retention", req.ConfirmRequest, svc.Repository.Now()); err != nil {
		return p.result, err
	}
	before, forReceipts := receiptsCutoff(rules, p.Now.Time())
	if forReceipts && !c.HasPermissionOnAll(auth.Operate, svc.TenantScope()) {
		return p.result, apierror.New(apierror.Forbidden, "a rule for receipts requires an operator of the whole tenant, with no wall.")
	}
	if after, ok := p.From.Receipt(); ok && forReceipts {
		err = retainReceipts(ctx, svc, c, &p, before, after)
	} else {
		err = retainMemories(ctx, svc, c, &p, rules)
		if forReceipts && p.result.NextCursor == "" && p.result.Stopped == "" {
			p.result.NextCursor = paging.AtReceipt("").String()
		}
	}
	for _, r := range rules {
		if !r.used && !r.receipts {
			p.result.UnusedRules = append(p.result.UnusedRules, r.text)
		}
	}
	return p.result, err
}

func retainMemories(ctx context.Context, svc *service.Service, c auth.Caller, p *purge, rules []retentionRule) (err error) {
	if p.target, err = tenantTarget(ctx, svc, c); err != nil {
		return err
	}
	r := retention{rules: rules, now: p.Now}
	if r.workspaces, err = loadWorkspaces(ctx, svc); err != nil {
		return err
	}
	p.find, p.full = r.findExpired, r.fullErasure()
	err = p.run(ctx)
	p.result.Spared, p.result.SparedCount = r.exempt[:p.ClampCount(len(r.exempt))], len(r.exempt)
	return err
}

// checkRuleScopes rejects a scope that can match no agent, since a shorter rule would then erase what that rule was meant to keep.
func checkRuleScopes(svc *service.Service, rules []retentionRule) error {
	for _, r := range rules {
		if r.scope.Scope == "" {
			continue
		}
		if _, err := svc.ParseScopes("--rule", []string{string(r.scope.Scope)}); err != nil {
			return err
		}
	}
	return nil
}

// receiptsCutoff returns the cutoff time of the longest receipts rule, and whether there is one.
func receiptsCutoff(rules []retentionRule, now time.Time) (before time.Time, ok bool) {
	for _, r := range rules {
		cutoff := now.AddDate(-r.years, -r.months, -r.days)
		if r.receipts && (!ok || cutoff.Before(before)) {
			before, ok = cutoff, true
		}
	}
	return before, ok
}

// retention evaluates a set of rules at the time now.
type retention struct {
	rules      []retentionRule
	now        memory.Instant
	workspaces map[memory.Scope]repository.Workspace
	exempt     []ExemptMemory
}

// findExpired is the Criterion of r. A memory's age counts from its last version. If several rules apply, the longest wins.
func (r *retention) findExpired(v *view.View, memoryID string) []Fragment {
	last := lastVersionOrProposal(v, memoryID)
	if last == nil {
		return r.findExpiredNames(v, memoryID)
	}
	rules, isCovered := r.rulesFor(v.Agent, last)
	if !isCovered || r.isRetained(v.Agent, last.Recorded, rules) {
		return nil
	}
	if reason := r.exemptionReason(v, last, rules); reason != "" && !r.workspaceOf(v.Agent).IsClosed() {
		r.exempt = append(r.exempt, ExemptMemory{AgentID: v.Agent, MemoryID: last.ID, Why: reason})
		return nil
	}
	return memoryFragments(v, last.ID)
}

// findExpiredNames returns the expired text that identifies a closed workspace: its name, its agents' descriptions and the
// reasons for its status. Only rules without a type or tag apply to it.
func (r *retention) findExpiredNames(v *view.View, topic string) (fragments []Fragment) {
	workspace := r.workspaceOf(v.Agent)
	if !workspace.IsClosed() {
		return nil
	}
	if rules, isCovered := r.rulesFor(v.Agent, &view.Version{}); !isCovered || r.isRetained(v.Agent, workspace.ClosedAt, rules) {
		return nil
	}
	for annotation := range v.AnnotationsOn(topic) {
		isStatusChange := annotation.Action == ledger.CloseWorkspace || annotation.Action == ledger.ReopenWorkspace
		if annotation.Text != "" && (annotation.Field == ledger.Description || isStatusChange) {
			fragments = append(fragments, annotationFragment(annotation, annotation.Field.Set()))
		}
	}
	return fragments
}

// lastVersionOrProposal returns a memory's last version or, for one that was only proposed, its proposal. It is nil for any other topic.
func lastVersionOrProposal(v *view.View, memoryID string) *view.Version {
	if i, ok := v.Last(memoryID); ok {
		return v.Version(i)
	}
	for proposal := range v.WritesOf(memoryID) {
		return proposal
	}
	return nil
}

// rulesFor returns the rules that may apply to v, and whether at least one certainly does.
func (r *retention) rulesFor(agent string, v *view.Version) (rules []*retentionRule, isCovered bool) {
	for i := range r.rules {
		rule := &r.rules[i]
		inScope := rule.scope.Scope == "" || rule.scope.Covers(agent)
		inScope = inScope && (!rule.closed || r.workspaceOf(agent).IsClosed())
		if rule.receipts || !inScope || rule.memoryType != "" && rule.memoryType != v.Type {
			continue
		}
		applies := rule.tag == "" || slices.Contains(v.Tags, rule.tag)
		if applies {
			rule.used, isCovered = true, true
		}
		if applies || v.Erased.Has(ledger.Tags) { // the erased tags may have included this one
			rules = append(rules, rule)
		}
	}
	return rules, isCovered
}

// isRetained reports whether any of rules still retains what agent recorded at recorded.
func (r *retention) isRetained(agent string, recorded memory.Instant, rules []*retentionRule) bool {
	return slices.ContainsFunc(rules, func(rule *retentionRule) bool {
		from := recorded
		if rule.closed {
			from = r.workspaceOf(agent).ClosedAt
		}
		return r.now.Time().Before(rule.end(from.Time()))
	})
}

func (r *retention) workspaceOf(agent string) repository.Workspace {
	workspace, _ := memory.Scope(agent).Workspace()
	return r.workspaces[workspace]
}

// loadWorkspaces reads all workspaces regardless of the caller's permissions, since a close date can extend a retention period.
func loadWorkspaces(ctx context.Context, svc *service.Service) (map[memory.Scope]repository.Workspace, error) {
	prefix, _ := svc.TenantScope().Prefix()
	names, err := svc.Repository.Names(ctx, prefix)
	if err != nil {
		return nil, err
	}
	return svc.Repository.Workspaces(ctx, slices.DeleteFunc(names, func(name string) bool { return memory.Scope(name).IsAgent() }), nil)
}
