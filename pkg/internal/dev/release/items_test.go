package release

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// itemsFile is the last release's fixture. Fixtures never change: a new format gets a new file.
const itemsFile = "testdata/dynamodb-0.3.0.json"

// items contains the release's DynamoDB items in DynamoDB JSON, and the output of its read commands.
type items struct {
	Records, Audit []json.RawMessage
	Readings       map[string]json.RawMessage
}

// readCommands are the commands that print everything in a store, by name.
var readCommands = map[string][]string{
	"agents":   {"agents", "--json"},
	"current":  {"recall", "--agent", agent, "--json"},
	"versions": {"recall", "--agent", agent, "--all", "--json"},
	"audit":    {"audit", "--json"},
	"keys":     {"keys", "list", "--json"},
	"holds":    {"hold", "list", "--json"},
}

// sendRequest calls DynamoDB without the SDK, whose types differ from the wire format.
func (d tables) sendRequest(t *testing.T, operation string, in any) []byte {
	t.Helper()
	body, err := json.Marshal(in)
	requireNoError(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, d.proxy.URL, bytes.NewReader(body))
	requireNoError(t, err)
	req.Header.Set("Content-Type", "application/x-amz-json-1.0")
	req.Header.Set("X-Amz-Target", "DynamoDB_20120810."+operation)
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+awstest.Tester+"/20260101/"+awstest.Region+"/dynamodb/aws4_request")
	resp, err := http.DefaultClient.Do(req)
	requireNoError(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v %s", operation, err, reply)
	}
	return reply
}

func TestDynamoDBFixture_ReadsUnchanged(t *testing.T) {
	t.Run("0.1.0", func(t *testing.T) { expectReadsUnchanged(t, "testdata/dynamodb-0.1.0.json", 0) })
	t.Run("0.2.0", func(t *testing.T) { expectReadsUnchanged(t, "testdata/dynamodb-0.2.0.json", 2) })
	t.Run("0.3.0", func(t *testing.T) { expectReadsUnchanged(t, itemsFile, 2) })
}

func expectReadsUnchanged(t *testing.T, file string, minReceipts int) {
	content, err := os.ReadFile(file)
	requireNoError(t, err)
	var stored items
	requireNoError(t, json.Unmarshal(content, &stored))
	d := newTables(t)
	for table, all := range map[string][]json.RawMessage{d.records: stored.Records, d.audit: stored.Audit} {
		for _, item := range all {
			d.sendRequest(t, "PutItem", struct {
				TableName string
				Item      json.RawMessage
			}{table, item})
		}
	}

	now := currentBuild(t, d.store)
	now.run("verify")
	if reads := now.run("reads", "--agent", agent, "--json"); strings.Count(reads, `"tool"`) < minReceipts {
		t.Errorf("the reads are %s", reads)
	}
	for name, args := range readCommands {
		expectJSONSubset(t, name, string(stored.Readings[name]), now.run(args...))
	}
	now.run("remember", "--agent", agent, "Written after the upgrade.")
	now.run("verify")
}
