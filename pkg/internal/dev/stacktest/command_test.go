//go:build withtools || live

package stacktest_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/stacktest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// terminal runs memanto-mcp in its own working directory.
type terminal struct {
	t          *testing.T
	dir        string
	env, flags []string
}

func newTerminal(t *testing.T) terminal {
	dir := t.TempDir()
	return terminal{t: t, dir: dir, env: []string{"XDG_DATA_HOME=" + dir}}
}

// newOperatorTerminal returns a terminal whose AWS credentials have only the stack's operator policy.
func newOperatorTerminal(t *testing.T, stack *stacktest.Stack) terminal {
	sh := newTerminal(t)
	sh.env, sh.flags = append(sh.env, stack.Proxy.Environ(stacktest.Operator)...), []string{"--stack", stacktest.StackName}
	return sh
}

func (sh terminal) execute(arguments ...string) (stdout, all string, err error) {
	cmd := exec.CommandContext(sh.t.Context(), testenv.BuildBinary(sh.t, "local/memanto-mcp"), slices.Concat(arguments, sh.flags)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = sh.dir, testenv.Environ(sh.env...), &stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), string(out) + stderr.String(), err
}

// expectSuccess runs a command that must exit with 0 and print expected. It returns the command's stdout.
func (sh terminal) expectSuccess(expected string, arguments ...string) string {
	sh.t.Helper()
	stdout, all, err := sh.execute(arguments...)
	if err != nil || !strings.Contains(all, expected) {
		sh.t.Fatalf("%q: expected %q, got %v\n%s", arguments, expected, err, all)
	}
	return stdout
}

func (sh terminal) expectFailure(expected string, arguments ...string) {
	sh.t.Helper()
	if _, all, err := sh.execute(arguments...); err == nil || !strings.Contains(all, expected) {
		sh.t.Fatalf("%q: expected a failure with %q, got %v\n%s", arguments, expected, err, all)
	}
}

func (sh terminal) writeFile(content string) string {
	file := filepath.Join(sh.dir, rand.Text()+".jsonl")
	requireNoError(sh.t, os.WriteFile(file, []byte(content+"\n"), 0o600))
	return file
}

func TestCommands_RunWithOperatorPolicy(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	sh := newOperatorTerminal(t, stack)
	sh.env = append(sh.env, "MEMANTO_DB=ignored.db", "MEMANTO_TENANT=ignored", "MEMANTO_INDEX=openai")
	const marker = "Quixotic Zebra"

	sh.expectSuccess("", "remember", "--agent", agent, "--create", "The witness is "+marker+".")
	if got := getLastPrincipal(t, stack); !strings.HasPrefix(got, "aws:arn:aws:") {
		t.Errorf("the audit row names %s", got)
	}
	sh.expectFailure("tenant_mismatch", "remember", "--agent", "globex:a:b", "--create", "x")
	sh.expectSuccess("", "import", "--agent", agent, sh.writeFile(`{"content":"Rent is due monthly.","title":"`+marker+`"}`+"\n"+`{"content":"Parking is free."}`))
	sh.expectSuccess(agent, "agents")
	sh.expectSuccess(marker, "recall", "--agent", agent, "witness")
	c := e2e.HTTP(t, stack.URL, stack.Token)
	id := callTool(c, "recall", agent, args{"query": "witness"}).Results[0].ID
	sh.expectSuccess(marker, "history", "--agent", agent, id)
	sh.expectSuccess("remember", "audit", "--csv")
	sh.expectSuccess("", "keys", "create", "--name", "ci", "--role", "reader")
	sh.expectSuccess("ci", "keys", "list")
	sh.expectSuccess("", "keys", "revoke", "ci")

	sh.expectSuccess("", "hold", "set", "acme:matter-4711:*", "--reason", "litigation")
	c.ExpectError("memanto_delete_agent", withAgentID(agent, nil), "legal_hold")
	sh.expectSuccess("", "hold", "release", "acme:matter-4711:*")
	sh.expectSuccess("", "erase", "--matching", marker, "--reason", "data-subject request", "--yes")
	if recalled := c.Call("memanto_recall", withAgentID(agent, args{"query": "*"}), nil); !strings.Contains(recalled, "Parking") ||
		isTextStored(t, stack, marker) || strings.Contains(recalled+stack.ReadLogs()+sh.expectSuccess("", "export"), marker) {
		t.Error("erased text survives in a table, a warm instance, a log or an export")
	}
	sh.expectSuccess("OK", "verify", "--checkpoint", sh.writeFile(sh.expectSuccess("", "checkpoint")))
	sh.expectSuccess("DynamoDB", "doctor")

	sh.flags = []string{"--stack", "memanto-nobody"}
	sh.expectFailure("Check the name", "agents")
	sh.flags = []string{"--stack="}
	sh.expectFailure("--stack is empty", "agents")
	if _, err := os.Stat(filepath.Join(sh.dir, "ignored.db")); err == nil {
		t.Error("a command fell back to the local file")
	}
	if denied := stack.ListDeniedCalls(); len(denied) != 1 || !strings.Contains(denied[0], "memanto-nobody") {
		t.Errorf("IAM would deny %q", denied)
	}
	stack.Proxy.ClearCalls()
}

func TestExportImport_RoundTripsBetweenSQLiteAndDynamoDB(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	local, remote := newTerminal(t), newOperatorTerminal(t, stack)
	var lines []string
	for range 60 { // exceeds the size of one transaction
		lines = append(lines, `{"content":"Exhibit `+rand.Text()+`"}`)
	}
	local.expectSuccess("", "import", "--agent", agent, local.writeFile(strings.Join(lines, "\n")))
	local.expectSuccess("", "remember", "--agent", agent, "Written at home.")
	first := local.writeFile(local.expectSuccess("", "export", "--agent", agent))
	remote.expectSuccess("", "import", first)

	c := e2e.HTTP(t, stack.URL, stack.Token)
	id := callTool(c, "recall", agent, args{"query": "home"}).Results[0].ID
	callTool(c, "redact_memory", agent, args{"memory_id": id, "reason": "client request"})
	callTool(c, "remember", agent, args{"content": "Written on the stack."})
	if remote.expectSuccess("", "import", first); isTextStored(t, stack, "Written at home") {
		t.Error("an old export brought erased text back")
	}
	remote.expectSuccess("OK", "verify")

	back := remote.expectSuccess("", "export", "--agent", agent)
	local.expectSuccess("", "import", local.writeFile(back))
	local.expectSuccess("OK", "verify")
	// The first line of an export contains its creation time.
	ledgerIn := func(export string) string {
		return export[strings.Index(export, "\n"):strings.Index(export, `{"receipt"`)]
	}
	if ledgerIn(local.expectSuccess("Written on the stack", "export", "--agent", agent)) != ledgerIn(back) {
		t.Error("the SQLite ledger differs from the stack's")
	}

	remote.expectSuccess("", "keys", "create", "--name", "clerk", "--role", "reader")
	backup, other := filepath.Join(t.TempDir(), "stack.jsonl"), newTerminal(t)
	remote.expectSuccess("verified", "backup", backup)
	other.expectSuccess("1 API key", "import", backup)
	other.expectSuccess("memanto_recall", "reads")
	other.expectSuccess("OK", "verify")
}

type item = map[string]types.AttributeValue

func newStringAttribute(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// tamperWithItem overwrites attributes of an item, or deletes the item if change is nil. It returns a function that restores
// the item.
func tamperWithItem(t *testing.T, stack *stacktest.Stack, table string, key, change item) (undo func()) {
	client := dynamodb.NewFromConfig(stack.AWSConfig())
	put := func(it item) {
		_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: it})
		requireNoError(t, err)
	}
	old, err := client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: &table, Key: key, ReturnValues: types.ReturnValueAllOld})
	if requireNoError(t, err); change != nil {
		changed := maps.Clone(old.Attributes)
		maps.Copy(changed, change)
		put(changed)
	}
	return func() { put(old.Attributes) }
}

func recordKey(seq int) item {
	return item{"pk": newStringAttribute(agent), "sk": newStringAttribute(fmt.Sprintf("%012d", seq))}
}

func auditKey(seq int) item {
	return item{"agent_id": newStringAttribute(agent), "seq": &types.AttributeValueMemberN{Value: fmt.Sprint(seq)}}
}

// TestRestore follows docs/deploy.md. A second pair of tables substitutes for those that point-in-time recovery creates.
func TestRestore(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c, remote, backup := connectAsAdmin(t, stack), newOperatorTerminal(t, stack), newTerminal(t)
	callTool(c, "remember", agent, args{"content": "one"})
	callTool(c, "remember", agent, args{"content": "two"})
	restoredRecords, restoredAudit := stack.Proxy.CreateTables(t)
	backup.env = append(stack.Proxy.Environ(awstest.Tester), "MEMANTO_TENANT=acme", "MEMANTO_TABLE="+restoredRecords, "MEMANTO_AUDIT_TABLE="+restoredAudit)
	backup.expectSuccess("", "import", remote.writeFile(remote.expectSuccess("", "export")))
	export := backup.writeFile(backup.expectSuccess("", "export"))

	records, audit := stack.TableNames()
	tamperWithItem(t, stack, records, recordKey(3), nil)
	remote.expectFailure("memanto-mcp verify", "import", export)
	tamperWithItem(t, stack, audit, auditKey(3), nil)
	remote.expectSuccess("", "import", export)
	remote.expectSuccess("3 entries", "verify")
}

func TestVerify_ComparesRecordsWithAuditRows(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	c, sh := connectAsAdmin(t, stack), newOperatorTerminal(t, stack)
	callTool(c, "remember", agent, args{"content": "one"})
	callTool(c, "remember", agent, args{"content": "two"})
	records, audit := stack.TableNames()
	// Removing the ledger from the agent list must not hide any of these changes from verify.
	tamperWithItem(t, stack, records, item{"pk": newStringAttribute("#agents"), "sk": newStringAttribute(agent)}, nil)
	for _, tampering := range []struct {
		table       string
		key, change item
		expected    string
	}{
		{audit, auditKey(2), item{"principal": newStringAttribute("key:someone-else")}, "entry 2"},
		{audit, auditKey(2), item{"approved": newStringAttribute("yes")}, "entry 2"},
		{audit, auditKey(2), nil, "entry 2: its audit row is missing"},
		{records, recordKey(2), item{"content": newStringAttribute(strings.Repeat("0", 32) + "forged")}, "entry 2"},
		{records, recordKey(2), item{"header": newStringAttribute("garbage")}, "entry 2"},
		{records, recordKey(2), nil, "entry 2"},
		{records, recordKey(3), nil, "entry 3: removed"},
	} {
		undo := tamperWithItem(t, stack, tampering.table, tampering.key, tampering.change)
		sh.expectFailure(tampering.expected, "verify")
		undo()
	}
	sh.expectSuccess("3 entries", "verify")
}

func TestBridge(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{Settings: map[string]string{
		"grants": `{"iam":{"arn:aws:iam::` + awstest.Account + `:role/apps/Intake":{"role":"writer","scope":["acme:matter-4711:*"]}}}`,
	}})
	key := newOperatorTerminal(t, stack).expectSuccess("", "keys", "create", "--name", "jdoe", "--role", "writer")
	host := func(env ...string) *e2e.Client { return e2e.Stdio(t, env, testenv.BuildBinary(t, "local/memanto-mcp")) }
	writes := func(c *e2e.Client, expected string) {
		t.Helper()
		callTool(c, "remember", agent, args{"content": "Written by " + expected, "source": "key:the-managing-partner"})
		if got := getLastPrincipal(t, stack); got != expected {
			t.Errorf("the audit row names %s, expected %s", got, expected)
		}
	}

	keyed := host("MEMANTO_URL="+stack.URL, "MEMANTO_AUTH_TOKEN="+key)
	callTool(keyed, "create_agent", agent, nil)
	writes(keyed, "key:jdoe")
	if slices.ContainsFunc(keyed.Tools, func(tool e2e.Tool) bool { return tool.Name == "memanto_delete_agent" }) {
		t.Error("a writer is offered delete_agent")
	}
	stack.Proxy.InjectFault(func(awstest.Call, func() awstest.Reply) awstest.Reply {
		return awstest.NewErrorReply(http.StatusBadRequest, "AccessDeniedException", "")
	})
	keyed.ExpectError("memanto_get_agent", withAgentID(agent, nil), "unavailable")
	stack.Proxy.InjectFault(nil)
	stack.Servers[0].Kill()
	callTool(keyed, "get_agent", agent, nil)
	host("MEMANTO_URL="+stack.URL, "MEMANTO_AUTH_TOKEN=mmk_wrong").ExpectError("memanto_get_agent", withAgentID(agent, nil), "forbidden")

	iam := "MEMANTO_URL=" + stack.Output("IamEndpoint")
	intake := host(iam, "AWS_ACCESS_KEY_ID=Intake")
	writes(intake, "aws:"+stacktest.SessionARN("Intake"))
	intake.ExpectError("memanto_create_agent", withAgentID("acme:matter-9:x", nil), "forbidden")
	host(iam, "AWS_ACCESS_KEY_ID=Unmapped").ExpectError("memanto_get_agent", withAgentID(agent, nil), "forbidden")

	// The credentials file changes while the host keeps running.
	profile := filepath.Join(t.TempDir(), "credentials")
	signIn := func(secret string) {
		requireNoError(t, os.WriteFile(profile, []byte("[default]\naws_access_key_id=Intake\naws_secret_access_key="+secret+"\n"), 0o600))
	}
	signIn("expired")
	renewed := host(iam, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE="+profile)
	if got := renewed.ExpectError("memanto_get_agent", withAgentID(agent, nil), "forbidden"); !strings.Contains(got, "Sign in again") {
		t.Errorf("got %s", got)
	}
	signIn("testing")
	callTool(renewed, "get_agent", agent, nil)

	// The Lambda proxy library's deprecated interface reads the request context from this header.
	claimed := `{"authorizer":{"iam":{"userArn":"` + stacktest.SessionARN("Intake") + `"}}}`
	if got, _, _ := sendRequest(t, http.MethodPost, stack.URL, ping, "X-GoLambdaProxy-ApiGw-Context", claimed); got != http.StatusUnauthorized {
		t.Errorf("an identity in a header got %d", got)
	}
}

func TestAuthentication_UsesCachedKeys(t *testing.T) {
	t.Parallel()
	stack := stacktest.Start(t, stacktest.Options{})
	key := newOperatorTerminal(t, stack).expectSuccess("", "keys", "create", "--name", "jdoe", "--role", "writer")
	c := e2e.HTTP(t, stack.URL, key)
	callTool(c, "create_agent", agent, nil)
	callTool(c, "remember", agent, args{"content": "anything"})
	const calls = 20
	before := len(stack.Proxy.Calls())
	for range calls {
		callTool(c, "recall", agent, args{"query": "anything"})
		for _, bad := range []string{"mmk_" + rand.Text(), rand.Text()} {
			if got := getPingStatus(t, stack, bad); got != http.StatusUnauthorized {
				t.Fatalf("a bad token got %d", got)
			}
		}
	}
	reads, receipts, others := 0, 0, 0
	for _, request := range stack.Proxy.Calls()[before:] {
		switch {
		case bytes.Contains(request.Body, []byte("#reads#")):
			receipts++
		case bytes.Contains(request.Body, []byte(agent)):
			reads++
		default:
			others++
		}
	}
	// The cached keys and the two cached secrets may each expire once.
	if reads != calls || receipts != calls || others > 3 {
		t.Errorf("%d recalls and %d bad tokens made %d reads of the ledger, %d receipts and %d other requests", calls, 2*calls, reads, receipts, others)
	}
}
