//go:build withtools

package function

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/telemetry"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/search/names"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

const agent = "acme:matter-4711:user-jdoe"

var owner = auth.Caller{Principal: auth.Owner("os:test")}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestErasureOnDynamoDB(t *testing.T) {
	wire := awstest.Start(t)
	open := func(t *testing.T) (*dynamo.Store, *service.Service) {
		t.Cleanup(func() { wire.InjectFault(nil) })
		records, audit := wire.CreateTables(t)
		store := dynamo.New(wire.Config("store"), records, audit)
		s := service.New(service.Config{Config: repository.Config{Store: store}})
		_, err := workspace.CreateAgent(t.Context(), s, owner, workspace.CreateAgentRequest{AgentID: agent})
		requireNoError(t, err)
		return store, s
	}
	remember := func(t *testing.T, s *service.Service, content string) string {
		r, err := write.Remember(t.Context(), s, owner, write.RememberRequest{AgentID: agent, Draft: memory.Draft{Content: content}})
		requireNoError(t, err)
		return r.ID
	}

	t.Run("the schedule finishes one that is not the last entry", func(t *testing.T) {
		store, s := open(t)
		id := remember(t, s, "secret")
		wire.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
			if bytes.Contains(call.Body, []byte("REMOVE")) {
				return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
			}
			return send()
		})
		_, err := write.Redact(t.Context(), s, owner, write.RedactRequest{AgentID: agent, MemoryID: id, Reason: "request 14"})
		requireNoError(t, err)
		remember(t, s, "later")
		wire.InjectFault(nil)

		app, err := app.New(t.Context(), app.Options{Store: store})
		requireNoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = indexerFunction{&process{store: store, log: telemetry.NewLog(io.Discard, "acme", true)}, app}.handle(ctx, events.DynamoDBEvent{})
		requireNoError(t, err)
		for e, err := range store.Read(t.Context(), agent, 0, 0) {
			if requireNoError(t, err); e.Body[ledger.Content].Value == "secret" {
				t.Error("the scheduled run succeeded, and the table still holds the erased text")
			}
		}
	})

	t.Run("the receipt names what was erased before a rival write", func(t *testing.T) {
		store, s := open(t)
		_, err := importer.Import(t.Context(), s, owner, importer.ImportRequest{AgentID: agent, Rows: func(yield func(importer.Row, error) bool) {
			for i := 0; i < 55 && yield(importer.Row{Draft: memory.Draft{Content: fmt.Sprint("Jane Roe, note ", i)}}, nil); i++ {
			}
		}})
		requireNoError(t, err)
		o, find := s, erasure.Matching(erasure.NamePatterns{names.Parse("jane roe")}, false)
		found, err := erasure.Find(t.Context(), o, owner, find)
		requireNoError(t, err)
		var transactions atomic.Int32
		wire.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
			if call.Operation == "TransactWriteItems" && transactions.Add(1) == 2 {
				remember(t, service.New(service.Config{Config: repository.Config{Store: store}}), "A colleague's ordinary write.")
			}
			return send()
		})
		receipt, err := erasure.Erase(t.Context(), o, owner, find, found.Findings, "request 14")
		requireNoError(t, err)
		left, err := erasure.Find(t.Context(), o, owner, find)
		if requireNoError(t, err); len(receipt) != len(found.Findings)-len(left.Findings) {
			t.Errorf("%d memories were erased, and the receipt names %d", len(found.Findings)-len(left.Findings), len(receipt))
		}
	})
}
