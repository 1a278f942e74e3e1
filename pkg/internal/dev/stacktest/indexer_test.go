//go:build withtools || live

package stacktest_test

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/moorcheh/moorchehtest"
)

// These have no word in common, and the fake providers treat them as synonymous.
const (
	fact       = "Attorney may cancel agreement"
	paraphrase = "lawyer terminate contract"
)

func isFoundSemantically(c *e2e.Client) bool {
	return slices.Contains(listContents(callTool(c, "recall", agent, args{"query": paraphrase}).Results), fact)
}

func expectOneQueryAndOneReceipt(t *testing.T, stack *stacktest.Stack, c *e2e.Client) {
	t.Helper()
	if got := stack.Proxy.RecordOperations("dynamodb", func() { isFoundSemantically(c) }); !slices.Equal(got, []string{"Query", "PutItem"}) {
		t.Errorf("a warm semantic recall made %q", got)
	}
}

// drainStream delivers stream records until the indexer has acknowledged all of them, as Lambda's retries do.
func drainStream(t *testing.T, stack *stacktest.Stack) {
	t.Helper()
	for attempt := 0; stack.DeliverStreamRecords() > 0; attempt++ {
		if attempt == 8 {
			t.Fatal("the batch would have gone to the dead-letter queue")
		}
	}
}

func isTextStored(t *testing.T, stack *stacktest.Stack, text string) bool {
	records, audit := stack.TableNames()
	return strings.Contains(stack.Proxy.DumpTables(t, records, audit), text)
}

// interruptErasures rejects the MCP function's purge requests, as if it had crashed after appending the tombstone.
func interruptErasures(call awstest.Call, send func() awstest.Reply) awstest.Reply {
	if call.Caller == "Mcp" && strings.Contains(string(call.Body), "REMOVE") {
		return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
	}
	return send()
}

// expectAllPermissionsUsed fails if caller has an unused permission. It ignores those of Lambda's stream poller, and those for
// evidence packs, which TestTools_WorkAcrossInstances uses.
func expectAllPermissionsUsed(t *testing.T, stack *stacktest.Stack, caller string) {
	t.Helper()
	for _, unused := range stack.ListUnusedPermissions(caller) {
		if !regexp.MustCompile(`^sqs:|^dynamodb:ListStreams|/stream/|^s3:ListBucket|/latest\.jws$`).MatchString(unused) {
			t.Errorf("%s has unused permissions: %s", caller, unused)
		}
	}
}

func TestMoorcheh(t *testing.T) {
	t.Parallel()
	service := moorchehtest.New(t)
	setKey := func(stack *stacktest.Stack, key string) {
		service.Set(func(b *moorchehtest.Behaviour) { b.Key = key })
		stack.SetSecret("MoorchehKey", key)
	}
	stack := stacktest.Start(t, stacktest.Options{Env: []string{"MOORCHEH_BASE_URL=" + service.URL}})
	c := connectAsAdmin(t, stack)
	id := callTool(c, "remember", agent, args{"content": fact}).ID
	drainStream(t, stack)
	if isFoundSemantically(c) || len(service.Requests()) > 0 {
		t.Fatal("Moorcheh was used while its secret was empty")
	}

	// The stream records are already acknowledged, so only the scheduled run can index them. Cold starts bypass the secret's
	// 30-second cache.
	setKey(stack, "first-key")
	stack.Indexer.Kill()
	stack.Servers[0].Kill()
	requireNoError(t, stack.Indexer.Invoke(stacktest.ScheduledEvent, nil))
	if !isFoundSemantically(c) {
		t.Fatal("a paraphrase was not found after the key was added")
	}

	expectOneQueryAndOneReceipt(t, stack, c)

	// A failure for one agent is reported as a batch item failure, and retried.
	callTool(c, "remember", agent, args{"content": "Physician sent a bill"})
	stack.Proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		if call.Caller == "Indexer" && strings.Contains(string(call.Body), agent) {
			return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
		}
		return send()
	})
	callTool(c, "create_agent", "acme:matter-2:user", nil)
	callTool(c, "remember", "acme:matter-2:user", args{"content": "Another matter"})
	if remainingCount := stack.DeliverStreamRecords(); remainingCount != 3 || !service.ContainsText("Another matter") || service.ContainsText("Physician") {
		t.Fatalf("%d records are left, and Moorcheh holds %v", remainingCount, service.Indexed())
	}
	stack.Proxy.InjectFault(nil)

	setKey(stack, "second-key") // the running instances must reload the key
	drainStream(t, stack)
	if !service.ContainsText("Physician") || !isFoundSemantically(c) {
		t.Fatal("a rotated key was not picked up")
	}

	stack.Proxy.InjectFault(interruptErasures)
	pending := callTool(c, "redact_memory", agent, args{"memory_id": id, "reason": "client request"}).Pending
	if len(pending) != 2 || !isTextStored(t, stack, fact) {
		t.Fatalf("pending is %q, expected the store and Moorcheh", pending)
	}
	drainStream(t, stack)
	if isTextStored(t, stack, fact) || service.ContainsText(fact) || isFoundSemantically(c) {
		t.Error("erased text remains after the indexer ran")
	}
	if logs := stack.ReadLogs(); strings.Contains(logs, "Attorney") || strings.Contains(logs, "-key") {
		t.Error("memory text or a key reached the log")
	}
	expectAllPermissionsUsed(t, stack, "Indexer")
}

func TestIndexer_ScheduledRunPurgesErasedText(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c := connectAsAdmin(t, stack)
	callTool(c, "remember", agent, args{"content": fact})
	stack.Proxy.InjectFault(interruptErasures)
	if pending := callTool(c, "delete_agent", agent, nil).Pending; pending == nil || !isTextStored(t, stack, fact) {
		t.Fatalf("pending is %q", pending)
	}
	requireNoError(t, stack.Indexer.Invoke(stacktest.ScheduledEvent, nil))
	if isTextStored(t, stack, fact) {
		t.Error("erased text remains after the scheduled run")
	}
}

// fakeBedrock emulates the embedding and answer models, which moto does not implement.
func fakeBedrock(call awstest.Call, send func() awstest.Reply) awstest.Reply {
	if call.Service != "bedrock" {
		return send()
	}
	body := []byte(`{"output":{"message":{"role":"assistant","content":[{"text":"It is 90 days."}]}}}`)
	if strings.HasSuffix(call.Path, "/invoke") {
		var in struct {
			InputText  string
			Dimensions uint32
		}
		_ = json.Unmarshal(call.Body, &in)
		vector := make([]float32, in.Dimensions)
		for _, concept := range moorchehtest.Concepts(in.InputText) {
			hash := fnv.New32a()
			fmt.Fprint(hash, concept)
			vector[hash.Sum32()%in.Dimensions]++
		}
		body, _ = json.Marshal(args{"embedding": vector})
	}
	return awstest.Reply{Status: http.StatusOK, Body: body}
}

func TestBedrock(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{Settings: map[string]string{"index": "bedrock", "answer": "bedrock"}})
	stack.Proxy.InjectFault(fakeBedrock)
	c := connectAsAdmin(t, stack)
	id := callTool(c, "remember", agent, args{"content": fact}).ID
	drainStream(t, stack)
	if !isFoundSemantically(c) || !isTextStored(t, stack, "#vectors#") {
		t.Fatal("a paraphrase was not found")
	}
	expectOneQueryAndOneReceipt(t, stack, c)
	if got := callTool(c, "answer", agent, args{"query": paraphrase}); !got.Synthesized {
		t.Errorf("got %+v", got)
	}
	stack.Proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		return interruptErasures(call, func() awstest.Reply { return fakeBedrock(call, send) })
	})
	callTool(c, "redact_memory", agent, args{"memory_id": id, "reason": "client request"})
	drainStream(t, stack)
	if isTextStored(t, stack, "#vectors#") || isFoundSemantically(c) {
		t.Error("a vector remains after its text was erased")
	}
	expectAllPermissionsUsed(t, stack, "Mcp")
	expectAllPermissionsUsed(t, stack, "Indexer")
}
