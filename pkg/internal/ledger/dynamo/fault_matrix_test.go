//go:build withtools

package dynamo_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/auth"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/repository"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/recall"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/workspace"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/write"
)

const (
	agentID        = "acme:matter-4711:user-jdoe"
	initialContent = "Attorney may cancel agreement"
)

var owner = auth.Caller{Principal: auth.Owner("test")}

// writeOperation is a write to an agent whose only memory is initialContent, with the id memoryID.
type writeOperation struct {
	run func(t *testing.T, s *service.Service, memoryID string) error
	// expectedContents are the agent's current memories after the operation, sorted.
	expectedContents []string
	erasesText       bool
	// allowsPrefix is set if an interrupted operation may leave a prefix of expectedContents.
	allowsPrefix bool
	// appendsPerMemory is set if the operation appends one entry for each memory.
	appendsPerMemory bool
}

func listWriteOperations() map[string]writeOperation {
	contents := []string{initialContent}
	for n := range 60 { // exceeds the size of one transaction
		contents = append(contents, fmt.Sprintf("Exhibit %02d", n))
	}
	return map[string]writeOperation{
		"remember": {expectedContents: []string{initialContent, "new"}, run: func(t *testing.T, s *service.Service, _ string) error {
			_, err := write.Remember(t.Context(), s, owner, write.RememberRequest{AgentID: agentID, Draft: memory.Draft{Content: "new"}})
			return err
		}},
		"batch": {expectedContents: contents[:41], appendsPerMemory: true, run: func(t *testing.T, s *service.Service, _ string) error {
			batch := write.BatchRequest{AgentID: agentID}
			for _, content := range contents[1:41] {
				batch.Memories = append(batch.Memories, memory.Draft{Content: content})
			}
			_, err := write.RememberBatch(t.Context(), s, owner, batch)
			return err
		}},
		"update": {expectedContents: []string{"changed"}, run: func(t *testing.T, s *service.Service, memoryID string) error {
			_, err := write.Update(t.Context(), s, owner, write.UpdateRequest{AgentID: agentID, MemoryID: memoryID, Draft: memory.Draft{Content: "changed"}})
			return err
		}},
		"redact": {erasesText: true, run: func(t *testing.T, s *service.Service, memoryID string) error {
			_, err := write.Redact(t.Context(), s, owner, write.RedactRequest{AgentID: agentID, MemoryID: memoryID, Reason: "client request"})
			return err
		}},
		"delete": {erasesText: true, run: func(t *testing.T, s *service.Service, _ string) error {
			_, err := write.DeleteAgent(t.Context(), s, owner, workspace.AgentRequest{AgentID: agentID})
			return ignoreAgentNotFound(err)
		}},
		"import": {expectedContents: contents, allowsPrefix: true, appendsPerMemory: true, run: func(t *testing.T, s *service.Service, _ string) error {
			_, err := importer.Import(t.Context(), s, owner, importer.ImportRequest{AgentID: agentID, Rows: func(yield func(importer.Row, error) bool) {
				for _, content := range contents[1:] {
					if !yield(importer.Row{Draft: memory.Draft{Content: content}}, nil) {
						return
					}
				}
			}})
			return err
		}},
	}
}

func ignoreAgentNotFound(err error) error {
	if err != nil && apierror.From(err).Code == apierror.AgentNotFound {
		return nil
	}
	return err
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// failureMode describes how one DynamoDB request fails.
type failureMode struct {
	isApplied       bool // DynamoDB executes the request
	dropsConnection bool // the client gets no response, instead of an error response
	isFatal         bool // all later requests fail too, as if the process had crashed
}

var failureModes = map[string]failureMode{
	"rejected":      {},
	"request lost":  {dropsConnection: true},
	"response lost": {isApplied: true, dropsConnection: true},
	"crash before":  {isFatal: true},
	"crash after":   {isApplied: true, isFatal: true},
}

// newFault returns a fault that fails request number failAt, counted from 1 in requestCount.
func (m failureMode) newFault(failAt int32, requestCount *atomic.Int32) awstest.Fault {
	return func(_ awstest.Call, send func() awstest.Reply) awstest.Reply {
		switch number := requestCount.Add(1); {
		case number < failAt || number > failAt && !m.isFatal:
			return send()
		case number == failAt && m.isApplied:
			send()
		}
		if m.dropsConnection {
			return awstest.Reply{}
		}
		return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
	}
}

func TestWrite_IsAtomicWithFaultAtEachRequest(t *testing.T) {
	t.Parallel()
	for operationName, operation := range listWriteOperations() {
		for modeName, mode := range failureModes {
			t.Run(operationName+"/"+modeName, func(t *testing.T) {
				t.Parallel()
				proxy := awstest.Start(t)
				failAt := int32(1)
				for checkWriteWithFault(t, proxy, operation, mode, failAt) {
					failAt++
				}
				if failAt < 3 {
					t.Fatalf("injected a fault into %d requests, expected at least 2", failAt-1)
				}
			})
		}
	}
}

// checkWriteWithFault runs operation on new tables with a fault in request number failAt, and then retries it.
// It reports whether the operation made that many requests.
func checkWriteWithFault(t *testing.T, proxy *awstest.Proxy, operation writeOperation, mode failureMode, failAt int32) bool {
	records, audit := proxy.CreateTables(t)
	store := dynamo.New(proxy.Config("writer"), records, audit)
	newService := func() *service.Service { return service.New(service.Config{Config: repository.Config{Store: store}}) }
	writer := newService()
	_, err := workspace.CreateAgent(t.Context(), writer, owner, workspace.CreateAgentRequest{AgentID: agentID})
	requireNoError(t, err)
	initial, err := write.Remember(t.Context(), writer, owner, write.RememberRequest{AgentID: agentID, Draft: memory.Draft{Content: initialContent}})
	requireNoError(t, err)

	// verifyAndRecall verifies the ledger, reads it with a new service and completes any pending purge.
	verifyAndRecall := func(stage string) (contents []string, entryCount int) {
		verifier := evidence.StoreVerifier{Store: store, Scope: memory.Everything}
		if _, err := verifier.Verify(t.Context(), nil); err != nil {
			t.Fatalf("request %d, %s: %v", failAt, stage, err)
		}
		recalled, err := recall.RecallCurrent(t.Context(), newService(), owner, recall.RecallRequest{AgentID: agentID, Limit: new(100)})
		requireNoError(t, ignoreAgentNotFound(err))
		for _, hit := range recalled.Results {
			contents = append(contents, hit.Content)
		}
		requireNoError(t, newService().Repository.Runner.RunOnce(t.Context(), ledger.Erasures).Err()) // as the indexer function does
		report, err := verifier.Verify(t.Context(), nil)
		isStored := strings.Contains(proxy.DumpTables(t, records, audit), initialContent)
		if err != nil || report.Unfinished > 0 || isStored == (operation.erasesText && contents == nil) {
			t.Fatalf("request %d, %s: report %+v, error %v, initial content stored: %v", failAt, stage, report, err, isStored)
		}
		slices.Sort(contents)
		return contents, report.Entries
	}

	var requestCount atomic.Int32
	proxy.InjectFault(mode.newFault(failAt, &requestCount))
	err = operation.run(t, writer, initial.ID)
	proxy.InjectFault(nil)
	contents, _ := verifyAndRecall("after the fault")
	isComplete := slices.Equal(contents, operation.expectedContents)
	isConsistent := slices.Equal(contents, []string{initialContent}) || operation.allowsPrefix && slices.Equal(contents, operation.expectedContents[:len(contents)])
	if !isComplete && (err == nil || mode.dropsConnection || !isConsistent) {
		t.Fatalf("request %d: the operation returned %v and left %q", failAt, err, contents)
	}

	requireNoError(t, operation.run(t, writer, initial.ID))
	expectedEntryCount := 3 // create_agent, the initial memory and the operation
	if operation.appendsPerMemory {
		expectedEntryCount = 1 + len(operation.expectedContents)
	}
	if contents, entryCount := verifyAndRecall("after a retry"); !slices.Equal(contents, operation.expectedContents) || entryCount != expectedEntryCount {
		t.Fatalf("request %d: a retry left %q in %d entries, expected %q in %d", failAt, contents, entryCount, operation.expectedContents, expectedEntryCount)
	}
	return requestCount.Load() >= failAt
}

func TestRecall_ReturnsNoTextWithoutReceiptWithFaultAtEachRequest(t *testing.T) {
	t.Parallel()
	proxy := awstest.Start(t)
	records, audit := proxy.CreateTables(t)
	newClient := func() api.Client {
		store := dynamo.New(proxy.Config("writer"), records, audit)
		s := service.New(service.Config{Config: repository.Config{Store: store}})
		return (&api.Dispatcher{Service: s}).ClientFor(auth.Administrator("test"))
	}
	_, err := newClient()(t.Context(), "memanto_create_agent", []byte(`{"agent_id":"`+agentID+`"}`))
	requireNoError(t, err)
	_, err = api.Invoke[write.BatchResult](t.Context(), newClient(), "batch_remember", map[string]any{"agent_id": agentID, "memories": []string{initialContent, "second"}})
	requireNoError(t, err)
	if transactions := slices.DeleteFunc(proxy.Calls(), func(c awstest.Call) bool { return c.Operation != "TransactWriteItems" }); len(transactions) != 2 {
		t.Errorf("create_agent and batch_remember made %d transactions, expected 2", len(transactions))
	}
	errorCount := 0
	for modeName, mode := range failureModes {
		for failAt := int32(1); ; failAt++ {
			var requestCount atomic.Int32
			proxy.InjectFault(mode.newFault(failAt, &requestCount))
			result, err := api.Invoke[recall.RecallResult](t.Context(), newClient(), "recall", map[string]any{"agent_id": agentID, "query": "*"})
			proxy.InjectFault(nil)
			if err != nil {
				errorCount++
				continue
			}
			replayed, err := api.Replay(t.Context(), newClient(), result.Receipt)
			if err != nil || len(replayed.Shown) != 2 || replayed.Shown[0].Content != result.Results[0].Content {
				t.Fatalf("%s at request %d: the receipt replays as %+v, %v", modeName, failAt, replayed, err)
			}
			if requestCount.Load() < failAt {
				break
			}
		}
	}
	if errorCount < 6 {
		t.Errorf("%d recalls failed, expected at least 6", errorCount)
	}
}
