package importer

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// ImportRequest is the input of Import.
type ImportRequest struct {
	// Rows yields the parsed rows. An error applies to the whole file and ends the sequence.
	Rows iter.Seq2[Row, error]
	// AgentID is the agent for rows that name none; a row that names another is rejected. If it contains *, each row must name an
	// agent that it matches.
	AgentID string
	DryRun  bool
	// AllowErased stores rows even if they may contain erased text.
	AllowErased bool
	// Replace and Add resolve an ambiguous overlap with stored memories: the file supersedes them, or only adds to them.
	Replace, Add bool
	// Progress, if set, is called with the number of memories processed and their total.
	Progress func(done, total int)

	// directory is the Origin of the directory that Rows reads, or "" for a single file.
	directory string
}

// ImportResult counts what an import did, or in a dry run would do. Rows that share an id count once.
type ImportResult struct {
	Imported int `json:"imported"`
	// NotCurrent counts the Imported memories that the source had replaced or archived.
	NotCurrent int `json:"not_current"`
	Updated    int `json:"updated"`
	// Retracted counts previously imported memories that the source has since ended or removed. RetractedIDs lists them.
	Retracted    int      `json:"retracted"`
	RetractedIDs []string `json:"retracted_ids"`
	// Deleted counts the rows that were skipped because the source marks them as deleted.
	Deleted int `json:"deleted"`
	// Duplicates is the sum of AlreadyStored and Repeated.
	Duplicates    int `json:"duplicates"`
	AlreadyStored int `json:"already_stored"`
	Repeated      int `json:"repeated"`
	// Kept lists the ids of memories that were removed from their file but kept because they were updated in the store.
	Kept []string `json:"kept_ids"`
	// Outdated lists the locations of rows that were skipped because the store has a later version.
	Outdated []string `json:"outdated"`
	// Erased lists the locations of rows that were skipped because their previously imported memory was erased.
	Erased []string `json:"erased"`
	// Unlinked lists the locations of recall hits that were stored without a based_on link whose target is not in the workspace.
	Unlinked []string `json:"unlinked,omitempty"`
	// Secrets lists the locations of rows that appear to contain a credential or a card number.
	Secrets       []string `json:"secrets,omitempty"`
	Agents        []string `json:"agents"`
	CreatedAgents []string `json:"created_agents"`
}

func (r *ImportResult) countChange(c *change) {
	if c.isUnlinked && c.pending != nil {
		r.Unlinked = append(r.Unlinked, c.newest().location)
	}
	switch c.outcome {
	case outcomeAdded:
		r.Imported++
		if c.newest().ended {
			r.NotCurrent++
		}
	case outcomeUpdated:
		r.Updated++
	case outcomeRetracted:
		r.Retracted++
		r.RetractedIDs = append(r.RetractedIDs, c.stored.last().ID)
	case outcomeKept:
		r.Kept = append(r.Kept, c.stored.last().ID)
	case outcomeDiscarded:
		r.Deleted++
	case outcomeAlreadyStored:
		r.AlreadyStored++
		r.Duplicates++
	case outcomeOutdated:
		r.Outdated = append(r.Outdated, c.newest().location)
	case outcomeErased:
		r.Erased = append(r.Erased, c.newest().location)
	}
}

// importRun holds the state of one call to Import.
type importRun struct {
	*service.Service
	ImportRequest
	caller  auth.Caller
	byAgent map[string][]group
	// files maps the Origin of each imported file to its name.
	files  map[string]string
	result ImportResult
	// done and total count groups.
	done, total int
}

// Import validates every row of req.Rows and then stores new and changed memories, one agent at a time. caller must be an owner. If
// storing fails, the result counts the memories already stored.
func Import(ctx context.Context, svc *service.Service, caller auth.Caller, req ImportRequest) (ImportResult, error) {
	if err := service.AuthorizeOwner(caller); err != nil {
		return ImportResult{}, err
	}
	run := importRun{Service: svc, ImportRequest: req, caller: caller, files: map[string]string{}}
	if err := run.readRows(); err != nil {
		return ImportResult{}, err
	}
	if err := run.addEmptiedAgents(ctx); err != nil {
		return ImportResult{}, err
	}
	if len(run.result.Agents) == 0 {
		return ImportResult{}, apierror.Invalid("the file contains no memories.")
	}
	for agent := range run.byAgent {
		if err := run.findStoredDependencies(ctx, agent); err != nil {
			return ImportResult{}, err
		}
	}
	if err := run.validatePlans(ctx); err != nil {
		return run.result, err
	}
	for _, agent := range run.result.Agents {
		if err := run.storeAgent(ctx, agent); err != nil {
			return run.result, err
		}
		delete(run.byAgent, agent)
	}
	return run.result, nil
}

func (r *importRun) readRows() error {
	rows, err := checkRows(r.Service, r.caller, &r.ImportRequest, r.files)
	if err != nil {
		return err
	}
	r.byAgent = map[string][]group{}
	r.result.Agents = slices.Sorted(maps.Keys(rows))
	for _, agent := range r.result.Agents {
		for _, row := range rows[agent] {
			if row.hasSecret {
				r.result.Secrets = append(r.result.Secrets, row.location)
			}
		}
		groups, repeated, err := groupRows(rows[agent])
		if err != nil {
			return err
		}
		r.byAgent[agent] = groups
		r.total += len(groups)
		r.result.Repeated += repeated
		r.result.Duplicates += repeated
	}
	return nil
}

// validatePlans plans every agent but the first, so that a planning error is returned before anything is stored.
func (r *importRun) validatePlans(ctx context.Context) error {
	var workspaces []string
	for _, agent := range r.result.Agents {
		if workspace, inWorkspace := memory.Scope(agent).Workspace(); inWorkspace {
			workspaces = append(workspaces, string(workspace))
		}
	}
	statuses, err := r.Repository.Workspaces(ctx, slices.Compact(workspaces), nil)
	if err != nil {
		return err
	}
	for workspace, status := range statuses {
		if status.IsClosed() {
			return repository.ErrClosed(workspace)
		}
	}
	corruptionErrors, err := r.Repository.ForEach(ctx, r.result.Agents[1:], func(a *repository.Agent) error {
		_, err := planImport(a.View, r.byAgent[a.Agent], r.filesByOriginHash(a.Agent), &r.ImportRequest, r.Repository.Now())
		return err
	})
	return cmp.Or(err, corruptionErrors.Err())
}

// storeAgent appends all changes for agent in one call to the repository.
func (r *importRun) storeAgent(ctx context.Context, agent string) error {
	groups := r.byAgent[agent]
	var changes []change
	var creationEntries []*ledger.Entry // entries that create the agent, if the latest plan needs them
	creates := false
	plan := func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		holds, err := r.Repository.HoldsForAgent(ctx, a.Agent)
		if err != nil {
			return nil, err
		}
		changes, err = planImport(a.View, groups, r.filesByOriginHash(agent), &r.ImportRequest, now)
		if err != nil || !slices.ContainsFunc(changes, func(c change) bool { return c.pending != nil }) {
			return nil, err
		}
		creationEntries = nil
		if !a.Exists {
			creates = true
			creationEntries = workspace.BuildCreateEntries(a, memory.Patterns[0], "", holds)
		}
		if r.DryRun {
			return nil, nil
		}
		return r.buildEntries(agent, creationEntries, changes, now), nil
	}
	// An attempt that ended in a write conflict may have stored some changes, which the retry must not count as duplicates.
	counted := map[*checkedRow]bool{}
	countOnce := func(c *change) {
		if !counted[c.newest()] {
			counted[c.newest()] = true
			r.result.countChange(c)
		}
	}
	stored := func(count int) {
		count -= len(creationEntries)
		for len(changes) > 0 && len(changes[0].pending) <= count {
			count -= len(changes[0].pending)
			countOnce(&changes[0])
			changes = changes[1:]
		}
	}
	err := r.Repository.Append(ctx, r.caller, agent, repository.Write[*repository.Agent]{BuildEntries: plan, OnStored: stored})
	if err != nil {
		return err
	}
	for i := range changes { // changes of a plan that appended nothing
		countOnce(&changes[i])
	}
	if creates {
		r.result.CreatedAgents = append(r.result.CreatedAgents, agent)
	}
	r.done += len(groups)
	r.reportProgress(r.done)
	return nil
}

func (r *importRun) buildEntries(agent string, creationEntries []*ledger.Entry, changes []change, now memory.Instant) iter.Seq[*ledger.Entry] {
	directoryHash := hashOrigin(agent, r.directory)
	return func(yield func(*ledger.Entry) bool) {
		for _, e := range creationEntries {
			if !yield(e) {
				return
			}
		}
		for i := range changes {
			r.reportProgress(r.done + i)
			for e := range changes[i].entries(now) {
				if e.Origin != "" && r.directory != "" {
					e.Origin += originSeparator + directoryHash
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (r *importRun) reportProgress(done int) {
	if r.Progress != nil {
		r.Progress(min(done, r.total), r.total)
	}
}
