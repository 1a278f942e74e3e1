package namecheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

// Request is the input of Names.
type Request struct {
	AgentID string   `json:"agent_id"`
	Names   []string `json:"names"`
}

// Result is the output of Names. Its receipt records each name with its verdict.
type Result struct {
	Checks     []Check `json:"checks"`
	Incomplete string  `json:"incomplete,omitempty"`
	Notice     string  `json:"notice,omitempty"`
	service.SizeLimit
	service.ReceiptInfo
}

// Check is the result for one name.
type Check struct {
	Name string `json:"name"`
	// Verdict is found, possible or none.
	Verdict    string       `json:"verdict"`
	Also       []LinkedName `json:"also,omitempty"`
	Workspaces []Workspace  `json:"workspaces"`
	// More counts the workspaces that have a match, and are not listed.
	More int `json:"more,omitzero"`
}

// LinkedName is an alias or related party that was also searched, with the memory that links it.
type LinkedName struct {
	Name  string      `json:"name"`
	Match string      `json:"match"`
	Hit   service.Hit `json:"hit"`
}

// Workspace is a workspace with a match. An agent outside any workspace is listed by its own id.
type Workspace struct {
	Workspace memory.Scope `json:"workspace"`
	Name      string       `json:"name,omitempty"`
	Status    string       `json:"status"`
	// Match is same, alias, similar or related.
	Match string   `json:"match"`
	Roles []string `json:"roles,omitempty"`
	// Count is the number of matching memories. Hit is the best match, and its score is the match confidence.
	Count int          `json:"count"`
	Hit   *service.Hit `json:"hit,omitempty"`
	// Description is the workspace's name or an agent's description, if that matches.
	Description string `json:"description,omitempty"`
}

const (
	maxNames = 20
	// maxListed bounds the workspaces that are listed for one name.
	maxListed = 100
)

// Names searches the scope req.AgentID for req.Names, in every readable version, current or not.
func Names(ctx context.Context, s *service.Service, c auth.Caller, req Request) (result Result, err error) {
	selector, err := s.AuthorizeSelector(c, auth.Read, req.AgentID)
	if err != nil {
		return result, err
	}
	nameChecker := &checker{Service: s, caller: c, selector: selector}
	if err := nameChecker.addQueries(req.Names); err != nil {
		return result, err
	}
	if err := nameChecker.run(ctx); err != nil {
		return result, err
	}
	var record []string
	for _, q := range nameChecker.queries {
		check := q.result()
		result.Checks = append(result.Checks, check)
		record = append(record, check.Verdict+": "+strings.Join(strings.Fields(check.Name), " "))
	}
	result.Incomplete = strings.Join(nameChecker.incompleteNotices(), " ")
	if nameChecker.isEmpty {
		result.Notice = selector.String() + " has no agent yet, so there was nothing to search."
	}
	if result.Incomplete != "" {
		record = append(record, "incomplete")
	}
	if selector.Actor != "" {
		record = append(record, "only "+selector.String())
	}
	result.SetNameCheck(selector.Scope, strings.Join(record, "\n"))
	return result, nameChecker.addWorkspaceDetails(ctx, result.Checks)
}

func (s *checker) addQueries(requested []string) error {
	if len(requested) == 0 || len(requested) > maxNames {
		return apierror.Invalid("names has %d names. Pass 1 to %d, and the rest in another call.", len(requested), maxNames)
	}
	for _, text := range requested {
		if err := memory.CheckText("a name in names", text, 200); err != nil {
			return err
		}
		name := names.Parse(text)
		if name.Len() < 2 {
			return apierror.Invalid("%q is too short to search for. Pass each name in full.", text)
		}
		q := &nameQuery{name: text, findings: map[memory.Scope]*finding{}, considered: map[string]matchKind{}}
		s.queries = append(s.queries, q)
		s.next = append(s.next, q.addTerm(name, match{kind: same, score: 1}))
	}
	return nil
}

// incompleteNotices returns the reasons why the check may be incomplete. The first depends only on the caller's permissions.
func (s *checker) incompleteNotices() []string {
	authorizer := s.Authorizer
	if s.selector.Scope.Segments() > 1 {
		authorizer.Tenant = s.selector.Scope.Tenant()
	}
	all := append([]string{authorizer.PartialAccessNotice(s.caller, auth.Read)}, s.unsearched...)
	if s.timedOut {
		all = append(all, "The call's time limit ended the search early. Check fewer names at a time, or a narrower scope.")
	}
	if s.skippedQuarantine {
		all = append(all, "Memories in quarantine were not searched. Ask an admin to repeat this check, which then covers them.")
	}
	for _, q := range s.queries {
		if q.quarantinedIn != "" {
			all = append(all, fmt.Sprintf("%q matches a memory in quarantine in %s, which is not listed. See it in the review queue.", q.name, q.quarantinedIn))
		}
	}
	if s.caller.IsOwn(s.selector.Scope) && s.caller.Within == nil {
		all = append(all, "Only this connection's own matter was searched. To check for conflicts, give agent_id "+s.selector.Scope.Tenant()+":*.")
	}
	return slices.DeleteFunc(slices.Compact(all), func(sentence string) bool { return sentence == "" })
}

func (q *nameQuery) result() Check {
	check := Check{Name: q.name, Verdict: "none", Also: q.linkedNames}
	found := slices.SortedFunc(maps.Values(q.findings), func(a, b *finding) int {
		return cmp.Or(a.best.compare(b.best), cmp.Compare(len(b.memories), len(a.memories)), cmp.Compare(a.Workspace.Workspace, b.Workspace.Workspace))
	})
	for _, f := range found {
		f.Match, f.Count = f.best.kind.String(), len(f.memories)
		slices.Sort(f.Roles)
		check.Workspaces = append(check.Workspaces, f.Workspace)
	}
	check.truncate(maxListed)
	if len(found) > 0 {
		check.Verdict = found[0].best.kind.verdict()
	}
	return check
}

func (c *Check) truncate(n int) {
	if n < len(c.Workspaces) {
		c.More += len(c.Workspaces) - n
		c.Workspaces = c.Workspaces[:n]
	}
}

// addWorkspaceDetails sets the name and status of each workspace in checks.
func (s *checker) addWorkspaceDetails(ctx context.Context, checks []Check) error {
	listed := map[string]bool{}
	for _, check := range checks {
		for _, w := range check.Workspaces {
			listed[string(w.Workspace)] = true
		}
	}
	names := slices.DeleteFunc(s.workspaceLedgers, func(name string) bool { return !listed[name] })
	own, err := s.Repository.Workspaces(ctx, names, nil)
	for _, check := range checks {
		for i := range check.Workspaces {
			w := &check.Workspaces[i]
			w.Name, w.Status = own[w.Workspace].Name, own[w.Workspace].Status()
		}
	}
	return err
}

// TruncationSteps shortens the lists of all names equally, and keeps every verdict.
func (r *Result) TruncationSteps() []service.TruncationStep {
	const note = "Some matches are only counted, in more. Check fewer names at a time, or a narrower scope."
	maxLength := func(length func(*Check) int) func() int {
		return func() (largest int) {
			for i := range r.Checks {
				largest = max(largest, length(&r.Checks[i]))
			}
			return largest
		}
	}
	forEachCheck := func(keep func(c *Check, n int)) func() func(int) {
		return func() func(int) {
			original := slices.Clone(r.Checks)
			return func(n int) {
				copy(r.Checks, original)
				for i := range r.Checks {
					keep(&r.Checks[i], n)
				}
			}
		}
	}
	workspaces := service.TruncationStep{Note: note, Size: maxLength(func(c *Check) int { return len(c.Workspaces) }), Start: forEachCheck((*Check).truncate)}
	also := service.TruncationStep{
		Note: "Some of also is left out.", Size: maxLength(func(c *Check) int { return len(c.Also) }),
		Start: forEachCheck(func(c *Check, n int) { c.Also = c.Also[:min(n, len(c.Also))] }),
	}
	keepTopThree := workspaces
	keepTopThree.MinSize = 3
	return []service.TruncationStep{keepTopThree, also, workspaces}
}
