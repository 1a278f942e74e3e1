package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/oklog/ulid/v2"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/fairshare"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/dateparse"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/brief"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// CallTimeout is the time limit of a call, below that of API Gateway.
const CallTimeout = 25 * time.Second

// Dispatcher runs the operations of the registry on a service.
type Dispatcher struct {
	Service *service.Service
	// Observe,, if set, is called after every call, including failed ones.
	Observe func(context.Context, Record)
}

// Record describes one call. It contains no memory text and no query.
type Record struct {
	RequestID, Principal, Tool string
	// Tenant is the tenant of the caller's credential, or "".
	Tenant string
	// Agent is the normalized agent id or workspace, if the call gave a valid one.
	Agent string
	// IDs are the memories that were written or returned.
	IDs      []string
	Ledger   ledger.Position
	Ledgers  map[string]ledger.Position
	Started  time.Time
	Duration time.Duration
	// Outcome is "ok" or an error code. Cause is the underlying error of "unavailable" or "internal".
	Outcome  string
	Cause    error
	Degraded bool
}

// Call runs the operation name as c with the JSON arguments, and returns its JSON result. Any error is an *apierror.Error.
func (d *Dispatcher) Call(ctx context.Context, c auth.Caller, name string, arguments []byte) ([]byte, error) {
	tool, ok := FindOperation(name)
	if !ok {
		return nil, apierror.Invalid("there is no tool %.60q.", name)
	}
	if c.RequestID == "" {
		c.RequestID = NewRequestID()
	}
	record := Record{RequestID: c.RequestID, Principal: c.Name, Tenant: c.Tenant(), Tool: name, Started: time.Now(), Outcome: "ok"}
	result, encoded, err := d.run(ctx, tool, c, arguments)
	if err != nil {
		apiErr := apierror.From(err)
		record.Outcome, record.Cause, err = string(apiErr.Code), apiErr.Cause, apiErr
	}
	if d.Observe != nil {
		record.Duration, record.Agent = time.Since(record.Started), agentFromArguments(arguments, c.Agent)
		if err == nil {
			record.setResult(result)
		}
		d.Observe(ctx, record)
	}
	return encoded, err
}

func (d *Dispatcher) run(ctx context.Context, tool *Operation, c auth.Caller, arguments []byte) (result any, encoded []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = newPanicError(cause)
		}
	}()
	if err := cmp.Or(checkMetadata("conversation", c.Conversation), checkMetadata("on_behalf_of", c.OnBehalfOf)); err != nil {
		return nil, nil, err
	}
	if _, err := dateparse.ParseZone(c.Timezone); err != nil && c.Timezone != "" {
		return nil, nil, apierror.Invalid("timezone %.60q %v.", c.Timezone, err)
	}
	ctx, d = d.forCallTenant(ctx, tool, c, arguments)
	if c, err = d.Service.Bind(ctx, c.RestrictToBinding()); err != nil {
		return nil, nil, err
	}
	isTool := IsTool(tool.Name)
	if !isTool && tool.Permission != auth.Anyone { // takes precedence over argument errors
		if _, err := d.Service.AuthorizeTenant(c, tool.Permission); err != nil {
			return nil, nil, err
		}
	}
	if isTool || !c.Owner { // the store's owner is not behind a gateway
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, CallTimeout)
		defer cancel()
	}
	done, err := fairshare.Admit(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer done()
	if result, err = tool.run(ctx, d, c, arguments); err == nil {
		encoded, err = d.Service.FinalizeResponse(ctx, c, tool.receiptName(), result)
	}
	return result, encoded, err
}

// forCallTenant restricts ctx and the service to the tenant of c, or else to the one in the tool's agent_id. The store enforces it too.
func (d *Dispatcher) forCallTenant(ctx context.Context, tool *Operation, c auth.Caller, arguments []byte) (context.Context, *Dispatcher) {
	tenant := cmp.Or(d.Service.Tenant, c.Tenant())
	if tenant == "" && IsTool(tool.Name) {
		tenant = ledger.TenantOf(agentFromArguments(arguments, c.Agent))
	}
	narrowed := *d
	narrowed.Service = d.Service.ForTenant(tenant)
	return d.Service.Repository.WithCPUShare(ledger.WithTenant(ctx, tenant)), &narrowed
}

func checkMetadata(name, value string) error {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return apierror.Invalid("%s contains a line break or control character. Remove it.", name)
	}
	return memory.CheckText(name, value, 200)
}

// newPanicError returns an error with the type of cause and a stack trace. It omits the value, which could contain memory text.
func newPanicError(cause any) error {
	programCounters := make([]uintptr, 8)
	var trace []string
	for frames, more := runtime.CallersFrames(programCounters[:runtime.Callers(3, programCounters)]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		trace = append(trace, fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line))
	}
	return fmt.Errorf("panic of type %T at %s", cause, strings.Join(trace, " < "))
}

// NewRequestID returns an id that correlates a log line with its audit entries.
func NewRequestID() string { return strings.ToLower(ulid.MustNew(ulid.Now(), rand.Reader).String()) }

func agentFromArguments(arguments []byte, defaultAgent memory.Scope) string {
	var named workspace.AgentRequest
	_ = json.Unmarshal(arguments, &named) // malformed arguments name no agent
	scope, _ := memory.ParseScope(cmp.Or(named.AgentID, string(defaultAgent)))
	return string(scope)
}

func (r *Record) setResult(result any) {
	switch result := result.(type) {
	case *recall.RecallResult:
		r.setHits(result.Results, result.ResultMetadata)
	case *recall.AnswerResult:
		r.setHits(result.Sources, result.ResultMetadata)
	case *write.RememberResult:
		r.IDs = []string{result.ID}
		r.setHits(result.PossibleConflicts, recall.ResultMetadata{Ledger: result.Ledger})
	case *write.BatchResult:
		for _, item := range result.Results {
			r.IDs = append(r.IDs, item.ID)
		}
		r.Ledger = result.Ledger
	case *brief.BriefResult:
		for _, section := range result.Sections() {
			r.setHits(section.Hits, recall.ResultMetadata{})
		}
		r.Degraded = result.Degraded != ""
	case *write.UpdateResult:
		r.IDs, r.Ledger = []string{result.ID}, result.Ledger
	case *write.RedactResult:
		r.IDs, r.Ledger = []string{result.ID}, result.Ledger
	case *write.DeleteAgentResult:
		r.Ledger = result.Ledger
	case *recall.HistoryResult:
		if r.Ledger = result.Ledger; len(result.Versions) > 0 {
			r.IDs = []string{result.Versions[0].ID}
		}
	}
}

func (r *Record) setHits(hits []service.Hit, metadata recall.ResultMetadata) {
	for i := range hits {
		r.IDs = append(r.IDs, hits[i].ID)
	}
	r.Ledger, r.Ledgers, r.Degraded = metadata.Ledger, metadata.Ledgers, metadata.Degraded != ""
}
