package write

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/input/params"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/conflict"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/conflicts"
)

// RememberRequest is the input of Remember.
type RememberRequest struct {
	AgentID string `json:"agent_id"`
	memory.Draft
}

// Outcome is the result of a write for one memory.
type Outcome struct {
	ID       string   `json:"id"`
	Version  int      `json:"version"`
	Warnings []string `json:"warnings,omitempty"`
	// Status is proposed or quarantined if the write is pending review. Proposal or Review then has the review's id.
	Status   string `json:"status,omitempty"`
	Proposal string `json:"proposal,omitempty"`
	Review   string `json:"review,omitempty"`
	// The request's dates, as resolved to instants.
	DueAt      string `json:"due_at,omitempty"`
	ValidFrom  string `json:"valid_from,omitempty"`
	ValidTo    string `json:"valid_to,omitempty"`
	CapturedAt string `json:"captured_at,omitempty"`
}

func (o *Outcome) setDates(given *memory.Draft, used *memory.Fields) {
	if given.DueAt != "" {
		o.DueAt = used.Deadline().String()
	}
	if given.ValidFrom != "" {
		o.ValidFrom = used.From().String()
	}
	if given.ValidTo != "" {
		o.ValidTo = used.To().String()
	}
	if given.CapturedAt != "" && used.Citation != nil {
		o.CapturedAt = used.Citation.CapturedAt
	}
}

// RememberOutcome is the Outcome of a new memory.
type RememberOutcome struct {
	Outcome
	Duplicate         bool         `json:"duplicate"`
	PossibleConflicts service.Hits `json:"possible_conflicts,omitempty"`
}

// RememberResult is the output of Remember.
type RememberResult struct {
	RememberOutcome
	Namespace string          `json:"namespace"`
	Ledger    ledger.Position `json:"ledger"`
	service.SizeLimit
	service.ReceiptInfo
}

const conflictsTruncatedNote = "Some possible conflicts were left out. Recall the memory's subject to see them."

// TruncationSteps drops possible conflicts.
func (r *RememberResult) TruncationSteps() []service.TruncationStep {
	return []service.TruncationStep{service.TruncateList(&r.PossibleConflicts, conflictsTruncatedNote)}
}

// DropAdvice replaces PossibleConflicts with a warning.
func (r *RememberOutcome) DropAdvice() {
	if len(r.PossibleConflicts) > 0 {
		r.PossibleConflicts = nil
		r.Warnings = append(r.Warnings, "it is stored, but possible conflicts are not shown, because that read could not be recorded.")
	}
}

// Remember stores a new memory. If a duplicate exists, it returns that memory and stores nothing.
func Remember(ctx context.Context, s *service.Service, c auth.Caller, req RememberRequest) (result RememberResult, err error) {
	agent, err := s.AuthorizeAgent(c, auth.Propose, req.AgentID)
	if err != nil {
		return result, err
	}
	if err := resolveBasedOn(ctx, s, c, agent, "", &req.Draft); err != nil {
		return result, err
	}
	item, err := validateDraft(s.RulesFor(c), agent, req.Draft)
	if err != nil {
		return result, err
	}
	batch, err := rememberAll(ctx, s, c, agent, []validatedDraft{item})
	if err != nil {
		return result, err
	}
	return RememberResult{RememberOutcome: batch.Results[0], Namespace: agent, Ledger: batch.Ledger, ReceiptInfo: batch.ReceiptInfo}, nil
}

// BatchRequest is the input of RememberBatch. Its own fields are defaults for all of Memories.
type BatchRequest struct {
	AgentID  string         `json:"agent_id"`
	Memories []memory.Draft `json:"memories"`
	memory.Draft
}

// BatchResult is the output of RememberBatch.
type BatchResult struct {
	Results []RememberOutcome `json:"results"`
	Ledger  ledger.Position   `json:"ledger"`
	service.SizeLimit
	service.ReceiptInfo
}

// TruncationSteps drops possible conflicts, starting with the last memory's.
func (r *BatchResult) TruncationSteps() (steps []service.TruncationStep) {
	for i := range slices.Backward(r.Results) {
		steps = append(steps, service.TruncateList(&r.Results[i].PossibleConflicts, conflictsTruncatedNote))
	}
	return steps
}

// DropAdvice calls DropAdvice on each result.
func (r *BatchResult) DropAdvice() {
	for i := range r.Results {
		r.Results[i].DropAdvice()
	}
}

// RememberBatch stores req.Memories atomically.
func RememberBatch(ctx context.Context, s *service.Service, c auth.Caller, req BatchRequest) (BatchResult, error) {
	agent, err := s.AuthorizeAgent(c, auth.Propose, req.AgentID)
	if err != nil {
		return BatchResult{}, err
	}
	if len(req.Memories) < 1 || len(req.Memories) > ledger.AtomicBatch {
		return BatchResult{}, apierror.Invalid("memories has %d items. Pass 1 to %d, and the rest in another call.", len(req.Memories), ledger.AtomicBatch)
	}
	if req.ExternalID != "" {
		return BatchResult{}, apierror.Invalid("external_id identifies one memory, so it cannot be a default. Set it on each memory.")
	}
	rules := s.RulesFor(c)
	memories := make([]validatedDraft, len(req.Memories))
	for i, draft := range req.Memories {
		draft = draft.WithDefaults(req.Draft)
		if err = resolveBasedOn(ctx, s, c, agent, "", &draft); err == nil {
			memories[i], err = validateDraft(rules, agent, draft)
		}
		if err != nil {
			return BatchResult{}, apierror.WithPrefix("nothing was stored: "+params.FormatIndex("memories", i), err)
		}
	}
	result, err := rememberAll(ctx, s, c, agent, memories)
	for i := range result.Results {
		result.Results[i].PossibleConflicts.SetFormat(service.CompactFormat)
	}
	return result, err
}

// validatedDraft is a draft that has passed validation.
type validatedDraft struct {
	draft             memory.Draft
	fields            memory.Fields
	externalHash      string
	normalizedContent string
	warnings          []string
}

func validateDraft(rules memory.Rules, agent string, draft memory.Draft) (m validatedDraft, err error) {
	m.draft, m.normalizedContent = draft, view.NormalizeContent(draft.Content)
	if m.fields, err = rules.New(draft); err != nil {
		return m, err
	}
	secrets, err := rules.Secrets.Check(draft.Texts()...)
	if err != nil {
		return m, err
	}
	m.warnings = slices.Concat(secrets, m.fields.Warnings(), contentWarnings(&m.fields, &draft, memory.At(rules.Now, memory.Always)))
	m.externalHash, err = memory.ExternalHash(agent, draft.ExternalID)
	return m, err
}

// isDuplicateOf reports whether m duplicates earlier, a memory of the same batch.
func (m *validatedDraft) isDuplicateOf(earlier *validatedDraft) bool {
	if m.externalHash != "" {
		return m.externalHash == earlier.externalHash
	}
	return m.fields.Equal(&earlier.fields)
}

// rememberAll stores memories in one append, and then detects conflicts.
func rememberAll(ctx context.Context, s *service.Service, c auth.Caller, agent string, memories []validatedDraft) (result BatchResult, err error) {
	buildEntries := func(a *repository.Agent, now memory.Instant) (iter.Seq[*ledger.Entry], error) {
		if !a.Exists {
			return nil, service.ErrNoAgent(agent)
		}
		var entries []*ledger.Entry
		size := 0
		result.Results, result.ReceiptInfo = make([]RememberOutcome, len(memories)), service.ReceiptInfo{}
		for i := range memories {
			first := slices.IndexFunc(memories[:i], func(earlier validatedDraft) bool { return memories[i].isDuplicateOf(&earlier) })
			if first >= 0 {
				result.Results[i] = RememberOutcome{Outcome: result.Results[first].Outcome, Duplicate: true}
				if !memories[i].fields.Equal(&memories[first].fields) {
					result.Results[i].Warnings = []string{"an earlier memory of this batch has this external_id, so this one was not stored, although it differs."}
				}
				continue
			}
			out := &result.Results[i]
			e := buildRememberEntry(a, &memories[i], now, out)
			if e == nil {
				recordDuplicateWrite(&result.ReceiptInfo, c, a.View, &out.Outcome, memories[i].fields.Content)
			}
			if e != nil && mustPropose(c, agent) {
				e, out.Duplicate = propose(a.View, c, e, now, &out.Outcome)
				out.Version = 0
			}
			if e != nil {
				out.Warnings = append(out.Warnings, nearDuplicateWarnings(memories[:i], &memories[i])...)
				entries = append(entries, e)
				size += e.TextBytes()
			}
		}
		if size > ledger.AtomicBytes {
			return nil, apierror.New(apierror.LimitExceeded, "with its defaults, the batch has more than %d bytes of text. Split it.", ledger.AtomicBytes)
		}
		return repository.Entries(entries...), nil
	}
	adviser := conflicts.NewAdviser(ctx, s, c, agent)
	write := repository.Write[*repository.Agent]{BuildEntries: buildEntries, AfterCommit: func(a *repository.Agent) { result.Ledger = a.Head }}
	err = WithAutoCreate(ctx, s, c, agent, func() error { return s.Repository.Append(ctx, c, agent, write) })
	if err != nil {
		return result, err
	}
	statements := make([]*conflict.Statement, len(memories))
	for i, item := range result.Results {
		if !item.Duplicate && item.Status != service.Proposed {
			statements[i] = &conflict.Statement{Fields: memories[i].fields, Agent: agent, ID: item.ID, Version: 1}
		}
	}
	for i, advised := range adviser.Advise(ctx, statements, result.Ledger) {
		result.Results[i].PossibleConflicts = advised.Conflicts
		result.Results[i].Warnings = append(result.Results[i].Warnings, advised.Warnings...)
	}
	return result, nil
}

func nearDuplicateWarnings(earlier []validatedDraft, m *validatedDraft) []string {
	i := slices.IndexFunc(earlier, func(other validatedDraft) bool { return other.normalizedContent == m.normalizedContent })
	if i < 0 {
		return nil
	}
	return []string{params.FormatIndex("memories", i) + " says the same, with other details. If they are one, retract one of them."}
}

// buildRememberEntry returns the entry that stores m, or nil if m is a duplicate. It describes the result in out.
func buildRememberEntry(a *repository.Agent, m *validatedDraft, now memory.Instant, out *RememberOutcome) *ledger.Entry {
	out.Warnings = slices.Clone(m.warnings)
	duplicate, nearDuplicate := findDuplicate(a.View, m, now)
	if duplicate != nil {
		out.ID, out.Version, out.Duplicate = duplicate.ID, int(duplicate.Number), true
		out.setDates(&m.draft, &duplicate.Fields)
		if !duplicate.Equal(&m.fields) {
			out.Warnings = []string{"external_id is known, so nothing was stored, although the memory now differs from this or was erased."}
		}
		if a.QuarantineOf(duplicate.ID) != nil {
			*out = RememberOutcome{Outcome: Outcome{ID: duplicate.ID, Version: int(duplicate.Number), Status: service.Quarantined}, Duplicate: true}
			out.Warnings = []string{"this is stored already, and is in quarantine: no recall shows it until an admin has reviewed it."}
		}
		return nil
	}
	if nearDuplicate != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("memory %s says the same, with other details. If they are one, retract one of them.", nearDuplicate.ID))
	}
	out.ID, out.Version = memory.NewID(now), 1
	out.setDates(&m.draft, &m.fields)
	e := m.fields.Entry(ledger.Remember, out.ID, 1)
	e.ExternalHash = m.externalHash
	return e
}

// findDuplicate returns the version in v that m duplicates, or else a near duplicate. A memory with an external id is matched by
// that id alone.
func findDuplicate(v *view.View, m *validatedDraft, now memory.Instant) (duplicate, nearDuplicate *view.Version) {
	if i, known := v.External(m.externalHash); known {
		return v.Version(i), nil
	}
	for i := range v.FindDuplicates(&m.fields) {
		other := v.Version(i)
		// Upcoming and expired versions count too, so that retrying their write is idempotent.
		if m.externalHash == "" && other.Equal(&m.fields) && !other.Retraction && v.Status(i, view.Present(now)) != view.Superseded {
			return other, nil
		}
		if nearDuplicate == nil && v.IsCurrentOrUpcoming(i, view.Present(now)) {
			nearDuplicate = other
		}
	}
	return nil, nearDuplicate
}

// recordDuplicateWrite adds a receipt item if c repeated another principal's memory, so that a rollback of that principal keeps the memory.
func recordDuplicateWrite(r *service.ReceiptInfo, c auth.Caller, v *view.View, out *Outcome, content string) {
	history := v.History(out.ID)
	if out.Status != "" || out.Version < 1 || out.Version > len(history) {
		return
	}
	if duplicate := v.Version(history[out.Version-1]); duplicate.Principal != c.Name && duplicate.Content == content {
		item := service.NewReceiptItem(v, duplicate)
		item.Repeated = true
		r.AddReceiptItems(item)
	}
}
