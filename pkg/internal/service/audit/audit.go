package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/pagination"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// AuditRequest is the input of AuditLog.
type AuditRequest struct {
	AgentID     string `json:"agent_id,omitzero"`
	Since       string `json:"since,omitzero"`
	Until       string `json:"until,omitzero"`
	Limit       *int   `json:"limit,omitzero"`
	Cursor      string `json:"cursor,omitzero"`
	Headers     bool   `json:"with_headers,omitzero"`
	NewestFirst bool   `json:"newest_first,omitzero"`
}

// AuditEntry is one write. It never contains memory text.
type AuditEntry struct {
	AgentID   string   `json:"agent_id"`
	Seq       uint64   `json:"seq"`
	At        string   `json:"at"`
	Action    string   `json:"action"`
	Principal string   `json:"principal"`
	RequestID string   `json:"request_id,omitempty"`
	MemoryID  string   `json:"memory_id,omitempty"`
	Version   int      `json:"version,omitzero"`
	Fields    []string `json:"fields,omitempty"`
	Scope     string   `json:"scope,omitempty"`
	KeyName   string   `json:"key_name,omitempty"`
	// Person is the subject of a stored wall. WallsSet and WallsLifted are space-separated scopes.
	Person      string `json:"person,omitempty"`
	WallsSet    string `json:"walls_set,omitempty"`
	WallsLifted string `json:"walls_lifted,omitempty"`
	PrevHash    string `json:"prev_hash"`
	Hash        string `json:"hash"`
	// Header is the text that Hash covers. It is set with with_headers.
	Header     string `json:"header,omitempty"`
	OnBehalfOf string `json:"on_behalf_of,omitempty"`

	key auditKey
}

// AuditResult is one page of the audit log, oldest first.
type AuditResult struct {
	Entries    []AuditEntry `json:"entries"`
	NextCursor string       `json:"next_cursor,omitempty"`
	Incomplete string       `json:"incomplete,omitempty"`
	Since      string       `json:"since,omitempty"`
	Until      string       `json:"until,omitempty"`
	service.SizeLimit
}

// auditKey orders the entries of all ledgers.
type auditKey struct {
	At    memory.Instant
	Agent string
	Seq   uint64
}

func entryKey(e *ledger.Entry) auditKey {
	return auditKey{memory.At(e.At, memory.Always), e.Agent, e.Seq}
}

func (k auditKey) compare(other auditKey) int {
	return cmp.Or(cmp.Compare(k.At, other.At), strings.Compare(k.Agent, other.Agent), cmp.Compare(k.Seq, other.Seq))
}

// auditPage collects the first limit entries between two keys, from any number of ledgers.
type auditPage struct {
	period    Period
	after     auditKey
	limit     int
	isVisible func(*ledger.Entry) bool
	// newestFirst collects the last entries instead.
	newestFirst bool

	mu      sync.Mutex
	before  auditKey        // tightened as the page fills; with newestFirst, after is
	entries []*ledger.Entry // up to limit+1, to detect a next page
}

// AuditLog returns one page of the writes that c may audit. It reads the store directly and loads no view.
func AuditLog(ctx context.Context, s *service.Service, c auth.Caller, req AuditRequest) (result AuditResult, err error) {
	target, err := authorizeAudit(s, c, req.AgentID)
	if err != nil {
		return result, err
	}
	p, err := parseAuditPage(s, c, req)
	if err != nil {
		return result, err
	}
	ranges, hasLedgers, err := collectIndexed(ctx, s, c, target, p)
	if err != nil {
		return result, err
	}
	// The admin ledger's keys and holds name every workspace, so it requires permission on the whole tenant.
	if req.AgentID == "" && c.HasPermissionOnAll(auth.Audit, target.Scope) {
		admins, err := s.Repository.Admins(ctx, target.Scope)
		if err != nil {
			return result, err
		}
		ranges = append(ranges, fullRanges(admins)...)
	}
	if req.AgentID != "" && !hasLedgers && !c.IsOwn(target.Scope) {
		return result, service.ErrNoAgent(target.String())
	}
	corruptions := make([]repository.CorruptionErrors, len(ranges))
	err = repository.RunParallel(len(ranges), func(i int) error {
		err := collectForward(ctx, s, ranges[i], p)
		corruptions[i] = repository.CorruptionErrorsIn(ranges[i].agent, err)
		if corruptions[i] != nil && !target.Scope.IsAgent() {
			return nil
		}
		return cmp.Or(corruptions[i].Err(), err)
	})
	if err != nil {
		return result, err
	}
	result.Incomplete = slices.Concat(corruptions...).Summary()
	p.trim()
	result.Since, result.Until = p.period.Since.String(), p.period.Until.String()
	for _, e := range p.entries {
		result.Entries = append(result.Entries, AuditEntry{
			AgentID: e.Agent, Seq: e.Seq, At: entryKey(e).At.String(), Action: string(e.Action), Principal: e.Principal,
			RequestID: e.RequestID, MemoryID: e.MemoryID, Version: e.Version, Fields: e.Erases.Names(),
			Scope: e.Scope, KeyName: e.KeyName, PrevHash: e.PrevHash, Hash: e.Hash, OnBehalfOf: e.OnBehalfOf, key: entryKey(e),
		})
		result.Entries[len(result.Entries)-1].setWalls(e)
		if req.Headers {
			result.Entries[len(result.Entries)-1].Header = e.Encoded
		}
	}
	result.truncatePage(p.limit)
	return result, nil
}

// Subject returns a short description of the entry's target.
func (a AuditEntry) Subject() string {
	subject := cmp.Or(a.MemoryID, a.KeyName, a.Person, a.Scope)
	if a.WallsSet != "" {
		subject += ", walled off from " + a.WallsSet
	}
	if a.WallsLifted != "" {
		subject += ", let back into " + a.WallsLifted
	}
	return subject
}

func (a *AuditEntry) setWalls(e *ledger.Entry) {
	a.Person, a.WallsSet, a.WallsLifted = e.Person, e.WallsSet, e.WallsLifted
	switch e.Action {
	case ledger.CreateKey:
		a.WallsSet = e.Deny
	case ledger.SetWall:
		a.WallsSet, a.MemoryID = e.Scope, ""
	case ledger.LiftWall:
		a.WallsLifted, a.MemoryID = e.Scope, ""
	}
}

// truncatePage ends the page after its first n entries.
func (r *AuditResult) truncatePage(n int) {
	if n < len(r.Entries) {
		r.Entries = r.Entries[:n]
		last := r.Entries[n-1].key
		r.NextCursor = pagination.Encode(last)
	}
}

func (r *AuditResult) TruncationSteps() []service.TruncationStep {
	return []service.TruncationStep{service.TruncatePage(&r.Entries, r.truncatePage, "cursor")}
}

// Period is a range of recorded time. Both ends are inclusive.
type Period struct{ Since, Until memory.Instant }

// Contains reports whether an instant is in the period.
func (p Period) Contains(at memory.Instant) bool { return p.Since <= at && at <= p.Until }

// ParsePeriod parses the arguments since and until, either of which may be empty.
func ParsePeriod(s *service.Service, c auth.Caller, since, until string) (p Period, err error) {
	p = Period{Since: memory.Always, Until: memory.Forever}
	rules := s.RulesFor(c)
	if since != "" {
		if p.Since, _, err = rules.ParseInstants("since", since); err != nil {
			return p, err
		}
	}
	if until != "" {
		if _, p.Until, err = rules.ParseInstants("until", until); err != nil {
			return p, err
		}
	}
	if p.Until < p.Since {
		return p, apierror.Invalid("since is after until. Swap the two dates.")
	}
	return p, nil
}

func authorizeAudit(s *service.Service, c auth.Caller, agentID string) (memory.Selector, error) {
	if agentID != "" {
		return s.AuthorizeSelector(c, auth.Audit, agentID)
	}
	tenant, err := s.AuthorizeTenant(c, auth.Audit)
	return memory.Selector{Scope: tenant}, err
}

// collectIndexed is collectFromTenantIndex for any selector.
func collectIndexed(ctx context.Context, s *service.Service, c auth.Caller, target memory.Selector, p *auditPage) (unindexed []ledgerRange, hasLedgers bool, err error) {
	prefix, isWildcard := target.Scope.Prefix()
	if !isWildcard {
		names, err := s.ListExistingLedgers(ctx, c, auth.Audit, target.Scope)
		return fullRanges(names), names != nil, err
	}
	filter := service.SelectorFilter(c, auth.Audit, target)
	prefixes := []string{prefix}
	if target.Scope == memory.Everything {
		var tenantless []string
		prefixes, tenantless, err = s.Repository.Tenants(ctx)
		if err != nil {
			return nil, false, err
		}
		unindexed = fullRanges(slices.DeleteFunc(tenantless, func(name string) bool { return !filter(name) }))
	}
	for _, prefix := range prefixes {
		more, found, err := collectFromTenantIndex(ctx, s, prefix, filter, p)
		if err != nil {
			return nil, false, err
		}
		unindexed, hasLedgers = append(unindexed, more...), hasLedgers || found
	}
	slices.SortFunc(unindexed, func(a, b ledgerRange) int { return strings.Compare(a.agent, b.agent) })
	return unindexed, hasLedgers, nil
}

func parseAuditPage(s *service.Service, c auth.Caller, req AuditRequest) (p *auditPage, err error) {
	period, err := ParsePeriod(s, c, req.Since, req.Until)
	if err != nil {
		return nil, err
	}
	p = &auditPage{period: period, after: auditKey{At: period.Since}, before: auditKey{At: memory.Forever}}
	p.isVisible = func(e *ledger.Entry) bool {
		isHidden := func(other ledger.Link) bool { return !c.HasPermission(auth.Audit, memory.Scope(other.Agent)) }
		return s.IsTenantEntry(e) && !slices.ContainsFunc(e.ConflictsWith, isHidden)
	}
	p.newestFirst = req.NewestFirst
	if period.Until != memory.Forever {
		p.before.At = period.Until + 1
	}
	if p.limit, err = service.ParseLimit(req.Limit, 100, 1000); err != nil {
		return nil, err
	}
	if req.Cursor != "" {
		from, err := pagination.Decode[auditKey](req.Cursor)
		if err != nil || from.Seq > 1<<62 {
			return nil, pagination.ErrInvalidCursor
		}
		if p.newestFirst && from.compare(p.before) < 0 {
			p.before = from
		} else if !p.newestFirst && from.compare(p.after) > 0 {
			p.after = from
		}
	}
	return p, nil
}

// collectForward adds the entries of the range from to p. The first batch is small, since most ledgers of a large tenant contribute nothing.
func collectForward(ctx context.Context, s *service.Service, from ledgerRange, p *auditPage) error {
	if p.newestFirst {
		return collectBackward(ctx, s, from, p)
	}
	name := from.agent
	seq, err := findSeq(ctx, s, from, p.after)
	if err != nil {
		return err
	}
	for size, taken := 16, 0; ; size = p.limit + 1 {
		count := 0
		for e, err := range s.Repository.Reader().Read(ctx, name, seq, size) {
			if err != nil {
				return err
			}
			seq = e.Seq
			count++
			if !p.isVisible(e) {
				continue
			}
			taken++
			if !p.add(e) || taken > p.limit {
				return nil
			}
		}
		if count < size {
			return nil
		}
	}
}

// findSeq returns the seq of the last entry at or before key, or else the start of from. Recorded time is monotonic, so it
// uses binary search.
func findSeq(ctx context.Context, s *service.Service, from ledgerRange, key auditKey) (uint64, error) {
	name := from.agent
	if key.At == memory.Always || key.Agent == name {
		return max(key.Seq, from.after), nil
	}
	head, err := s.Repository.Reader().Head(ctx, name)
	if head == nil {
		return 0, err
	}
	if entryKey(head).compare(key) <= 0 {
		return head.Seq, nil
	}
	low, high := from.after, head.Seq // high is after key
	for low+1 < high {
		middle, isAfter := (low+high)/2, true
		for e, err := range s.Repository.Reader().Read(ctx, name, middle-1, 1) {
			if err != nil {
				return 0, err
			}
			isAfter = entryKey(e).compare(key) > 0
		}
		if isAfter {
			high = middle
		} else {
			low = middle
		}
	}
	return low, nil
}

// add adds e to p. It returns false if e is beyond the page, and so are the entries that follow it.
func (p *auditPage) add(e *ledger.Entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if entryKey(e).compare(p.before) >= 0 || p.newestFirst && entryKey(e).compare(p.after) <= 0 {
		return false
	}
	p.entries = append(p.entries, e)
	if len(p.entries) > 2*p.limit {
		p.trim()
	}
	return true
}

func (p *auditPage) trim() {
	slices.SortFunc(p.entries, func(a, b *ledger.Entry) int { return entryKey(a).compare(entryKey(b)) })
	bound := &p.before
	if p.newestFirst {
		slices.Reverse(p.entries)
		bound = &p.after
	}
	if len(p.entries) > p.limit {
		p.entries, *bound = p.entries[:p.limit+1], entryKey(p.entries[p.limit])
	}
}
