package memorytool

import (
	"context"
	"errors"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

// Request is the input of Run.
type Request struct {
	AgentID string `json:"agent_id"`
	// Input is the tool input exactly as the model sent it.
	Input jsontext.Value `json:"input"`
}

// Result is the tool result for the model.
type Result struct {
	Text    string `json:"text"`
	IsError bool   `json:"is_error"`
	service.ReceiptInfo

	wrote bool
}

// DropAdvice removes the file text from a result whose receipt could not be stored.
func (r *Result) DropAdvice() {
	r.Text, r.IsError = "The memory file has been edited.", !r.wrote
	if r.IsError {
		r.Text = "Nothing is shown, because the read could not be recorded. Try again shortly."
	}
}

// toolInput is the arguments of one tool call.
type toolInput struct {
	Command    string  `json:"command"`
	Path       string  `json:"path"`
	ViewRange  []int   `json:"view_range"`
	FileText   *string `json:"file_text"`
	OldStr     *string `json:"old_str"`
	NewStr     string  `json:"new_str"`
	InsertLine *int    `json:"insert_line"`
	InsertText *string `json:"insert_text"`
	OldPath    string  `json:"old_path"`
	NewPath    string  `json:"new_path"`
}

// writeCommands maps each write command to a function that adds its entries to the tree and returns the reply.
var writeCommands = map[string]func(*tree, *toolInput) (string, error){
	"create":      (*tree).create,
	"str_replace": (*tree).replace,
	"insert":      (*tree).insert,
	"delete":      (*tree).remove,
	"rename":      (*tree).rename,
}

// Run executes the command in req.Input. An error that the model can correct is returned in Result.Text, with IsError set.
func Run(ctx context.Context, s *service.Service, c auth.Caller, req Request) (result Result, err error) {
	var in toolInput
	inputErr := json.Unmarshal(req.Input, &in)
	permission := auth.Read
	if writeCommands[in.Command] != nil {
		permission = auth.Write
	}
	agent, err := s.AuthorizeAgent(c, permission, req.AgentID)
	switch {
	case err != nil:
		return result, err
	case inputErr != nil:
		err = apierror.Invalid("An argument has the wrong type. Paths and texts are strings, and line numbers are integers.")
	case in.Command == "view":
		err = result.view(ctx, s, c, agent, &in)
	case permission == auth.Write:
		err = write.WithAutoCreate(ctx, s, c, agent, func() error { return result.applyCommand(ctx, s, c, agent, &in) })
	default:
		err = apierror.Invalid("Unknown command %.60q. Use view, create, str_replace, insert, delete or rename.", in.Command)
	}
	if apiErr, ok := errors.AsType[*apierror.Error](err); ok && isModelCorrectable(apiErr.Code) {
		return Result{Text: apiErr.Message, IsError: true}, nil
	}
	return result, err
}

func isModelCorrectable(code apierror.Code) bool {
	return code == apierror.InvalidArgument || code == apierror.LimitExceeded || code == apierror.WorkspaceClosed
}

func (r *Result) view(ctx context.Context, s *service.Service, c auth.Caller, agent string, in *toolInput) error {
	return s.Repository.ReadOne(ctx, agent, func(a *repository.Agent) (err error) {
		if !a.Exists && !c.IsOwn(memory.Scope(agent)) {
			return service.ErrNoAgent(agent)
		}
		t := newTree(a.View, s.Repository.PresentTimeIn(&a.Ledger))
		r.Text, err = t.view(in)
		r.addReceiptItems(t)
		return err
	})
}

// applyCommand applies a write command to the latest text, and again after a write conflict, so concurrent edits are not lost.
func (r *Result) applyCommand(ctx context.Context, s *service.Service, c auth.Caller, agent string, in *toolInput) error {
	var t *tree
	return s.Repository.Append(ctx, c, agent, repository.Write[*repository.Agent]{
		BuildEntries: func(a *repository.Agent, now memory.Instant) (_ iter.Seq[*ledger.Entry], err error) {
			if !a.Exists {
				return nil, service.ErrNoAgent(agent)
			}
			t = newTree(a.View, s.Repository.PresentTimeIn(&a.Ledger))
			t.rules, t.now = s.RulesFor(c), now
			r.Text, err = writeCommands[in.Command](t, in)
			return repository.Entries(t.entries...), err
		},
		AfterCommit: func(a *repository.Agent) {
			r.wrote, t.v = true, a.View
			r.addReceiptItems(t)
		},
	})
}

func (r *Result) addReceiptItems(t *tree) {
	for _, shown := range t.shown {
		if last, ok := t.v.Last(shown.ID); ok && t.entries != nil {
			shown = t.v.Version(last)
		}
		r.AddReceiptItems(service.NewReceiptItem(t.v, shown))
	}
}
