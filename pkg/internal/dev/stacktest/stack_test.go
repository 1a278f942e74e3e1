//go:build withtools || live

package stacktest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/proxy"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/dynamo"
)

const agent = "acme:matter-4711:user-jdoe"

func TestMain(m *testing.M) { stacktest.Main(m) }

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(stack *stacktest.Stack) *dynamo.Store {
	records, audit := stack.TableNames()
	return dynamo.New(stack.AWSConfig(), records, audit)
}

// connectAsAdmin returns a client with the admin's token, and creates the agent.
func connectAsAdmin(t *testing.T, stack *stacktest.Stack) *e2e.Client {
	c := e2e.HTTP(t, stack.URL, stack.Token)
	callTool(c, "create_agent", agent, nil)
	return c
}

// sendRequest makes one HTTP request. headers alternate names and values.
func sendRequest(t *testing.T, method, url, body string, headers ...string) (int, http.Header, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	requireNoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	requireNoError(t, err)
	defer resp.Body.Close()
	responseBody, err := io.ReadAll(resp.Body)
	requireNoError(t, err)
	return resp.StatusCode, resp.Header, string(responseBody)
}

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

func getPingStatus(t *testing.T, stack *stacktest.Stack, token string) int {
	code, _, _ := sendRequest(t, http.MethodPost, stack.URL, ping, "Authorization", "Bearer "+token)
	return code
}

// findLogLines returns the functions' JSON log lines whose msg field equals message.
func findLogLines(stack *stacktest.Stack, message string) (lines []map[string]any) {
	for text := range strings.Lines(stack.ReadLogs()) {
		var line map[string]any
		if json.Unmarshal([]byte(text), &line) == nil && line["msg"] == message {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTools_WorkAcrossInstances(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{Servers: 2})
	c := e2e.HTTP(t, stack.URL, stack.Token)
	callEveryTool(t, c, agent, func() {})
	calls := 0
	callEveryTool(t, c, agent+"-2", func() {
		if calls++; calls%3 == 0 {
			stack.Servers[calls%2].Kill()
		}
	})
	if a, b := stack.Servers[0].InvocationCount(), stack.Servers[1].InvocationCount(); min(a, b) < 13 {
		t.Errorf("the instances served %d and %d requests", a, b)
	}
	installFakeKMS(t, stack)
	requireNoError(t, stack.Notary.Invoke(stacktest.ScheduledEvent, nil))
	remote := newTerminal(t)
	key := newOperatorTerminal(t, stack).expectSuccess("", "keys", "create", "--name", "officer", "--role", "operator")
	remote.env = append(remote.env, "MEMANTO_URL="+stack.URL, "MEMANTO_AUTH_TOKEN="+key)
	for _, server := range stack.Servers { // a cold start loads the new key
		server.Kill()
	}
	remote.expectSuccess("Wrote pack.zip", "evidence", "--agent", agent, "--out", "pack.zip")
	// Stack checks the converse, that every request was allowed, when the test ends.
	if unused := stack.ListUnusedPermissions("Mcp"); len(unused) != 1 || !strings.HasPrefix(unused[0], "s3:ListBucket") {
		t.Errorf("the MCP function has unused permissions: %q", unused)
	}
}

func TestPolicyCheck_DetectsDeniedAndUnusedPermissions(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	records, audit := stack.TableNames()
	// The notary may read both tables and write neither.
	store := dynamo.New(stack.Proxy.Config("Notary"), records, audit)
	_, err := store.Head(t.Context(), agent)
	requireNoError(t, err)
	requireNoError(t, store.SwapMetadata(t.Context(), "n", "", "v"))
	if denied := stack.ListDeniedCalls(); len(denied) != 1 || !strings.Contains(denied[0], "dynamodb:PutItem") {
		t.Errorf("got %q", denied)
	}
	if unused := stack.ListUnusedPermissions("Notary"); !slices.ContainsFunc(unused, func(s string) bool { return strings.HasPrefix(s, "kms:Sign") }) {
		t.Errorf("got %q", unused)
	}
	stack.Proxy.ClearCalls()
}

func TestRemember_StoresEachConcurrentWriteOnce(t *testing.T) {
	t.Parallel()
	const writers, writesPerWriter = 8, 6
	stack := stacktest.Start(t, stacktest.Options{Servers: writers})
	connectAsAdmin(t, stack)
	var transactions atomic.Int32
	stack.Proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
		reply := send()
		if call.Operation == "TransactWriteItems" && reply.Status == http.StatusOK && transactions.Add(1)%5 == 0 {
			return awstest.Reply{} // the transaction commits, but its response is lost
		}
		return reply
	})
	client, err := proxy.NewClient(stack.URL, stack.Token)
	requireNoError(t, err)
	acknowledged := make([]string, writers*writesPerWriter)
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for n := w * writesPerWriter; n < (w+1)*writesPerWriter; n++ {
				result, err := api.Invoke[struct {
					ID        string `json:"id"`
					Duplicate bool   `json:"duplicate"`
				}](t.Context(), client.Call, "remember", withAgentID(agent, args{"content": fmt.Sprint("Exhibit ", n)}))
				if acknowledged[n] = result.ID; err != nil || result.Duplicate {
					t.Errorf("write %d: %+v, %v", n, result, err)
				}
			}
		})
	}
	wg.Wait()

	var rows []string
	var prev ledger.Position
	for e, err := range openStore(stack).ReadAudit(t.Context(), agent, 0) {
		if requireNoError(t, err); !e.Follows(prev) {
			t.Fatalf("audit row %d does not follow %d", e.Seq, prev.Seq)
		}
		if prev = e.Position(); e.Action == ledger.Remember {
			rows = append(rows, e.MemoryID)
		}
	}
	if slices.Sort(rows); !slices.Equal(rows, slices.Sorted(slices.Values(acknowledged))) {
		t.Errorf("%d audit rows do not match %d acknowledged writes", len(rows), len(acknowledged))
	}
	if head, err := openStore(stack).Head(t.Context(), agent); err != nil || head.Position() != prev {
		t.Errorf("the records end at %+v, %v; the audit rows at %+v", head, err, prev)
	}
}

func TestRemember_FailsWithoutAuditTable(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c := connectAsAdmin(t, stack)
	_, audit := stack.TableNames()
	tables := dynamodb.NewFromConfig(stack.AWSConfig())
	_, err := tables.UpdateTable(t.Context(), &dynamodb.UpdateTableInput{TableName: &audit, DeletionProtectionEnabled: new(false)})
	requireNoError(t, err)
	_, err = tables.DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: &audit})
	requireNoError(t, err)
	c.ExpectError("memanto_remember", withAgentID(agent, args{"content": "unaudited"}), "unavailable")
	if head, err := openStore(stack).Head(t.Context(), agent); err != nil || head.Seq != 1 {
		t.Errorf("the ledger ends at %+v, %v", head, err)
	}
}

func TestRequestsPerCall(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c := connectAsAdmin(t, stack)
	// 40 memories exceed DynamoDB's page size of 1 MB.
	for _, memories := range []int{1, 40} {
		for n := range memories {
			callTool(c, "remember", agent, args{"content": fmt.Sprint("Exhibit ", memories, n, " ", strings.Repeat("合", 9900))})
		}
		stack.Servers[0].Kill()
		cold := stack.Proxy.RecordOperations("dynamodb", func() {
			if got := callTool(c, "get_agent", agent, nil).Agent.MemoryCount; got < memories {
				t.Fatalf("a cold instance sees %d memories", got)
			}
		})
		// One page of the agent's ledger, and two reads of each admin ledger: for walls and for legal holds.
		if paged := len(cold) > 5; paged != (memories > 1) {
			t.Errorf("%d memories: a cold read made %q", memories, cold)
		}
		if got := stack.Proxy.RecordOperations("dynamodb", func() { callTool(c, "recall", agent, args{"query": "exhibit"}) }); !slices.Equal(got, []string{"Query", "PutItem"}) {
			t.Errorf("%d memories: a warm recall made %q", memories, got)
		}
		got := stack.Proxy.RecordOperations("dynamodb", func() { callTool(c, "remember", agent, args{"content": fmt.Sprint("Note ", memories)}) })
		// One query lists the workspace, for conflict detection.
		if slices.Sort(got); !slices.Equal(got, []string{"Query", "Query", "TransactWriteItems"}) {
			t.Errorf("%d memories: a warm remember made %q", memories, got)
		}
	}
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	admin, origin := []string{"Authorization", "Bearer " + stack.Token}, strings.TrimSuffix(stack.URL, "/mcp")
	// Each "<" is escaped to six bytes in the response, and to seven in Lambda's envelope.
	longID := `{"jsonrpc":"2.0","method":"ping","id":"` + strings.Repeat("<", 900_000) + `"}`
	for name, c := range map[string]struct {
		method, url, body string
		headers           []string
		expected          int
	}{
		"health":               {http.MethodGet, origin + "/healthz", "", nil, http.StatusOK},
		"the admin":            {http.MethodPost, stack.URL, ping, admin, http.StatusOK},
		"no token":             {http.MethodPost, stack.URL, ping, nil, http.StatusUnauthorized},
		"a wrong token":        {http.MethodPost, stack.URL, ping, []string{"Authorization", "Bearer x"}, http.StatusUnauthorized},
		"GET":                  {http.MethodGet, stack.URL, "", admin, http.StatusMethodNotAllowed},
		"DELETE":               {http.MethodDelete, stack.URL, "", admin, http.StatusMethodNotAllowed},
		"a foreign origin":     {http.MethodPost, stack.URL, ping, append(admin, "Origin", "https://other.example.com"), http.StatusForbidden},
		"a large body":         {http.MethodPost, stack.URL, ping + strings.Repeat(" ", 1<<20), admin, http.StatusRequestEntityTooLarge},
		"a reply over 6 MB":    {http.MethodPost, stack.URL, longID, admin, http.StatusRequestEntityTooLarge},
		"no OAuth":             {http.MethodGet, origin + "/.well-known/oauth-protected-resource", "", nil, http.StatusNotFound},
		"a token on IAM route": {http.MethodPost, stack.Output("IamEndpoint"), ping, admin, http.StatusForbidden},
	} {
		if got, _, body := sendRequest(t, c.method, c.url, c.body, c.headers...); got != c.expected {
			t.Errorf("%s: got %d %.200s, expected %d", name, got, body, c.expected)
		}
	}
}

func TestAuthentication_FailsClosed(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	expect := func(when, token string, expected int) {
		t.Helper()
		if got := getPingStatus(t, stack, token); got != expected {
			t.Errorf("%s: got %d, expected %d", when, got, expected)
		}
	}
	stack.Proxy.InjectFault(func(awstest.Call, func() awstest.Reply) awstest.Reply {
		return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
	})
	expect("an unreadable token", stack.Token, http.StatusServiceUnavailable)
	expect("an unreadable token", "", http.StatusUnauthorized)
	stack.Proxy.InjectFault(nil)

	stack.SetSecret("AdminToken", " ")
	stack.Servers[0].Kill()
	expect("a blank token", "", http.StatusUnauthorized)
	expect("a blank token", stack.Token, http.StatusUnauthorized)

	stack.SetSecret("AdminToken", "a-new-token")
	stack.Servers[0].Kill()
	expect("a rotated token", "a-new-token", http.StatusOK)
	expect("a rotated token", stack.Token, http.StatusUnauthorized)
}

// The emulator aborts an invocation at the template's timeout, so any response shows that the function met it.
func TestOutage(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c := connectAsAdmin(t, stack)
	released := make(chan struct{})
	defer close(released)
	for _, outage := range []func() awstest.Reply{
		func() awstest.Reply { return awstest.NewErrorReply(http.StatusBadRequest, "ThrottlingException", "") },
		func() awstest.Reply { <-released; return awstest.Reply{} },
	} {
		stack.Proxy.InjectFault(func(call awstest.Call, send func() awstest.Reply) awstest.Reply {
			if call.Service != "dynamodb" {
				return send()
			}
			return outage()
		})
		if text := c.ExpectError("memanto_remember", withAgentID(agent, args{"content": "x"}), "unavailable"); strings.Contains(text, "Records") {
			t.Errorf("the caller was told a table's name: %s", text)
		}
	}
	stack.Proxy.InjectFault(nil)
	callTool(c, "remember", agent, args{"content": "x"})
	if line := findLogLines(stack, "call")[1]; line["Unavailable"] != 1.0 || !strings.Contains(fmt.Sprint(line["error"]), "ThrottlingException") {
		t.Errorf("the log does not give the cause: %v", line)
	}
}

func TestCallLogAndTraces(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var spans []byte
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		mu.Lock()
		defer mu.Unlock()
		spans = append(spans, body...)
	}))
	defer collector.Close()
	stack := stacktest.Start(t, stacktest.Options{Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}})
	c := connectAsAdmin(t, stack)
	id := callTool(c, "remember", agent, args{"content": "zebra", "title": "zebra", "tags": "zebra"}).ID
	callTool(c, "recall", agent, args{"query": "zebra"})
	c.ExpectError("memanto_remember", withAgentID(agent, args{"content": "x", "memory_type": "zebra"}), "invalid_argument")

	lines := findLogLines(stack, "call")
	if len(lines) != 4 {
		t.Fatalf("four calls left %d lines", len(lines))
	}
	head, err := openStore(stack).Head(t.Context(), agent)
	requireNoError(t, err)
	if lines[1]["request_id"] != head.RequestID {
		t.Errorf("the log says request %v, the audit row %s", lines[1]["request_id"], head.RequestID)
	}
	for name, expected := range map[string]string{
		"tenant": "acme", "principal": "token:admin", "tool": "memanto_recall", "agent_id": agent, "ids": id, "ledger": head.Hash, "outcome": "ok",
		"_aws": "Dimensions:[[tenant]] Metrics:[map[Name:Duration Unit:Milliseconds]] Namespace:Memanto",
	} {
		if got := fmt.Sprint(lines[2][name]); !strings.Contains(got, expected) {
			t.Errorf("%s: got %s, expected %s", name, got, expected)
		}
	}
	if lines[2]["Duration"] == nil || lines[3]["outcome"] != "invalid_argument" || lines[3]["Refused"] != 1.0 {
		t.Errorf("got %v", lines[2:])
	}

	mu.Lock()
	defer mu.Unlock()
	for _, name := range []string{"tools/call memanto_recall", "DynamoDB.Query"} {
		if !strings.Contains(string(spans), name) {
			t.Errorf("there is no span %s", name)
		}
	}
	if all := stack.ReadLogs() + string(spans); strings.Contains(all, "zebra") || strings.Contains(all, stack.Token) {
		t.Error("memory text or the token reached the log or a trace")
	}
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{Env: []string{"MEMANTO_RATE_LIMIT=0.001"}})
	first := getPingStatus(t, stack, stack.Token)
	second, headers, _ := sendRequest(t, http.MethodPost, stack.URL, ping, "Authorization", "Bearer "+stack.Token)
	if first != http.StatusOK || second != http.StatusTooManyRequests || headers.Get("Retry-After") == "" {
		t.Errorf("got %d, then %d with %v", first, second, headers)
	}
}
