package write

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
)

// RedactableFields lists the fields that a redaction can name.
var RedactableFields = ledger.MemoryFields.Names()

// RedactRequest is the input of Redact.
type RedactRequest struct {
	AgentID    string   `json:"agent_id"`
	MemoryID   string   `json:"memory_id"`
	ExternalID string   `json:"external_id"`
	Reason     string   `json:"reason"`
	Fields     []string `json:"fields"`
}

// RedactResult is the output of Redact.
type RedactResult struct {
	ID       string          `json:"id"`
	Redacted []string        `json:"redacted"`
	Ledger   ledger.Position `json:"ledger"`
	Pending  []string        `json:"pending,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

// Redact erases req.Fields, or all fields, from every version of a memory. It fails if a legal hold covers the agent.
func Redact(ctx context.Context, s *service.Service, c auth.Caller, req RedactRequest) (result RedactResult, err error) {
	agent, err := s.AuthorizeAgent(c, auth.Erase, req.AgentID)
	if err != nil {
		return result, err
	}
	fields, err := parseFields(req.Fields)
	if err != nil {
		return result, err
	}
	if err := memory.CheckReason(req.Reason); err != nil {
		return result, err
	}
	secrets, err := s.Rules.Secrets.Check(req.Reason)
	if err != nil {
		return result, err
	}
	reason := names.Tokenize(req.Reason)
	result.Ledger, err = appendTombstone(ctx, s, c, agent, func(a *repository.Agent) (*ledger.Entry, error) {
		id, err := service.ResolveMemoryID(a.View, req.MemoryID, req.ExternalID)
		if err != nil {
			return nil, err
		}
		last, err := findVersionOrProposal(a.View, id)
		if err != nil {
			return nil, err
		}
		var present ledger.FieldSet
		for version := range a.WritesOf(last.ID) {
			present |= version.Present
			if err := CheckReasonOmitsErasedText(reason, version, fields); err != nil {
				return nil, err
			}
		}
		result = RedactResult{ID: last.ID, Redacted: fields.Names()}
		remaining := present &^ fields & (ledger.Title.Set() | ledger.Citation.Set() | ledger.Party.Set())
		if remaining != 0 && fields.Has(ledger.Content) {
			result.Warnings = []string{"the memory keeps its " + strings.Join(remaining.Names(), " and ") + ", which may repeat the content."}
		}
		if present&fields == 0 && isRepeatedRedaction(a.View, last.ID, fields, req.Reason) {
			return nil, nil
		}
		return Tombstone(last.ID, fields, req.Reason), nil
	})
	if err == nil {
		result.Pending = purgeErased(ctx, s, agent).Locations(result.ID)
		result.Warnings = append(result.Warnings, secrets...)
	}
	return result, err
}

// findVersionOrProposal is service.LastVersion, but also finds a memory that was only proposed.
func findVersionOrProposal(v *view.View, memoryID string) (*view.Version, error) {
	for _, r := range v.ReviewsOf(strings.ToLower(strings.TrimSpace(memoryID))) {
		return &r.Written, nil
	}
	return service.LastVersion(v, memoryID)
}

// appendTombstone appends the entry that buildTombstone returns, if any, and returns the ledger's head. It fails if a legal
// hold covers agent.
func appendTombstone(ctx context.Context, s *service.Service, c auth.Caller, agent string, buildTombstone func(*repository.Agent) (*ledger.Entry, error)) (head ledger.Position, err error) {
	buildEntries := func(a *repository.Agent, _ memory.Instant) (iter.Seq[*ledger.Entry], error) {
		tombstone, err := buildTombstone(a)
		if err != nil {
			return nil, err
		}
		holds, err := s.Repository.HoldsForAgent(ctx, a.Agent)
		if err != nil {
			return nil, err
		}
		if holds.Covers(a) {
			return nil, apierror.New(apierror.LegalHold,
				"agent_id %s is under a legal hold, so nothing in it can be erased. Updates still work; an operator can release the hold.", agent)
		}
		if tombstone == nil {
			return nil, nil
		}
		holds.AddPreconditions(a)
		return repository.Entries(tombstone), nil
	}
	err = s.Repository.Append(ctx, c, agent, repository.Write[*repository.Agent]{BuildEntries: buildEntries, AfterCommit: func(a *repository.Agent) { head = a.Head }})
	return head, err
}

// purgeErased purges the erased text of agent. It stops a second before the deadline, so the call can report what is pending.
func purgeErased(ctx context.Context, s *service.Service, agent string) repository.PendingPurge {
	ctx, cancel := service.WithDeadlineMargin(ctx, time.Second)
	defer cancel()
	return s.Repository.PurgeErased(ctx, agent)
}

func parseFields(given []string) (fields ledger.FieldSet, err error) {
	if len(given) == 0 {
		return ledger.MemoryFields, nil
	}
	for _, name := range given {
		if name, err = memory.ParseEnum("fields", name, RedactableFields); err != nil {
			return 0, err
		}
		f, _ := ledger.ParseField(name)
		fields = fields.With(f)
	}
	return fields, nil
}

// CheckReasonOmitsErasedText returns an error if reason quotes a whole field of version that is in erased, since the reason
// is retained. It ignores a single short word, which can match by chance, and the version's own reason.
func CheckReasonOmitsErasedText(reason *names.Text, version *view.Version, erased ledger.FieldSet) (err error) {
	version.Texts(func(f ledger.Field, text string) {
		text = strings.TrimSpace(text)
		isIdentifying := f == ledger.Content || len(text) >= 12 || len(text) >= 5 && strings.ContainsAny(text, "0123456789 @")
		if erased.Has(f) && f != ledger.Reason && isIdentifying && reason.ContainsPassage(text) {
			err = apierror.Invalid("reason contains the %s that is to be erased, and reasons are stored. Remove that text from reason.",
				f.Set().Names()[0])
		}
	})
	return err
}

// isRepeatedRedaction reports whether the last redaction of memoryID has the same fields and reason, so that a retry appends nothing.
func isRepeatedRedaction(v *view.View, memoryID string, fields ledger.FieldSet, reason string) bool {
	for r := range v.AnnotationsOn(memoryID) {
		return r.Erases == fields && r.Targets == nil && r.Text == reason
	}
	return false
}

// Tombstone returns the entry that erases fields from all earlier entries of memoryID.
func Tombstone(memoryID string, fields ledger.FieldSet, reason string) *ledger.Entry {
	e := &ledger.Entry{Header: ledger.Header{Action: ledger.Redact, MemoryID: memoryID, Erases: fields}}
	e.SetText(ledger.Reason, reason)
	return e
}

// DeleteAgentResult is the output of DeleteAgent.
type DeleteAgentResult struct {
	Status  string          `json:"status"`
	AgentID string          `json:"agent_id"`
	Ledger  ledger.Position `json:"ledger"`
	Pending []string        `json:"pending,omitempty"`
}

// DeleteAgent erases all of an agent's text and keeps its audit entries.
func DeleteAgent(ctx context.Context, s *service.Service, c auth.Caller, req workspace.AgentRequest) (result DeleteAgentResult, err error) {
	agent, err := s.AuthorizeAgent(c, auth.Erase, req.AgentID)
	if err != nil {
		return result, err
	}
	head, err := appendTombstone(ctx, s, c, agent, func(a *repository.Agent) (*ledger.Entry, error) {
		if !a.Exists {
			return nil, service.ErrNoAgent(agent)
		}
		return &ledger.Entry{Header: ledger.Header{Action: ledger.DeleteAgent}}, nil
	})
	if err != nil {
		return result, err
	}
	return DeleteAgentResult{Status: "deleted", AgentID: agent, Ledger: head, Pending: purgeErased(ctx, s, agent).Locations("")}, nil
}

// EraseLedger is DeleteAgent for the store's owner. It skips a ledger that is not an agent or is already deleted.
func EraseLedger(ctx context.Context, s *service.Service, c auth.Caller, name string) error {
	if !c.Owner {
		return apierror.New(apierror.Forbidden, "erasing a ledger requires direct access to the store.")
	}
	_, err := appendTombstone(ctx, s, c, name, func(a *repository.Agent) (*ledger.Entry, error) {
		if !a.Exists {
			return nil, nil
		}
		return &ledger.Entry{Header: ledger.Header{Action: ledger.DeleteAgent}}, nil
	})
	return cmp.Or(err, s.Repository.PurgeErased(ctx, name).Cause)
}
