//go:build release

package release

import (
	"bufio"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// secrets are the API keys that populate creates.
type secrets struct{ valid, revoked string }

// populate stores memories, updates, redactions and keys, using only commands that the release has.
func (c command) populate() secrets {
	host := e2e.Stdio(c, c.env, c.binary)
	call := func(tool string, args e2e.Args) string {
		var result struct{ ID string }
		args["agent_id"] = agent
		host.Call("memanto_"+tool, args, &result)
		return result.ID
	}
	call("create_agent", e2e.Args{"description": "Lease of the harbour site"})
	notice := call("remember", e2e.Args{
		"content": "The notice period is 60 days.", "memory_type": "decision", "title": "Notice", "tags": []string{"contract", "uk"},
		"confidence": 0.95, "provenance": "validated", "source": "counsel", "valid_from": "2026-01-01", "valid_to": "2999-12-31",
		"source_uri": "dms://4711", "source_span": "clause 9", "quote": "sixty (60) days", "captured_at": "2026-01-02",
	})
	call("update_memory", e2e.Args{"memory_id": notice, "content": "The notice period is 90 days.", "reason": "amended"})
	call("remember", e2e.Args{"content": "合同的通知期为六十天"})
	mistaken := call("remember", e2e.Args{"content": "Rent is paid weekly."})
	call("update_memory", e2e.Args{"memory_id": mistaken, "retract": true, "reason": "never true"})
	private := call("remember", e2e.Args{"content": "The tenant's account is 00112233.", "tags": []string{"bank"}})
	call("redact_memory", e2e.Args{"memory_id": private, "reason": "not needed"})

	keys := secrets{
		valid:   c.run("keys", "create", "--name", "reader", "--role", "reader", "--scope", "acme:matter-4711:*"),
		revoked: c.run("keys", "create", "--name", "former", "--role", "writer", "--scope", "acme:matter-4711:*"),
	}
	c.run("keys", "revoke", "former")
	return keys
}

// expectKeysPreserved serves the store over HTTP, and calls it with each key.
func (c command) expectKeysPreserved(keys secrets) {
	server := c.prepare("serve", "--addr", "127.0.0.1:0")
	out, err := server.StdoutPipe()
	requireNoError(c.T, errors.Join(err, server.Start()))
	defer func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}()
	line, err := bufio.NewReader(out).ReadString('\n')
	requireNoError(c.T, err)
	url := regexp.MustCompile(`http://\S+`).FindString(line)

	reader := e2e.HTTP(c, url, keys.valid)
	found := reader.Call("memanto_recall", e2e.Args{"agent_id": agent, "query": "notice"}, nil)
	if !strings.Contains(found, "90 days") {
		c.Errorf("the key found %s", found)
	}
	reader.ExpectError("memanto_remember", e2e.Args{"agent_id": agent, "content": "No."}, "forbidden")
	reader.ExpectError("memanto_recall", e2e.Args{"agent_id": "acme:other:bot", "query": "notice"}, "forbidden")

	req, err := http.NewRequestWithContext(c.Context(), http.MethodPost, url, strings.NewReader("{}"))
	requireNoError(c.T, err)
	req.Header.Set("Authorization", "Bearer "+keys.revoked)
	resp, err := http.DefaultClient.Do(req)
	requireNoError(c.T, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusUnauthorized {
		c.Errorf("the revoked key got %s", resp.Status)
	}
}

// readAll returns the output of each of readCommands.
func (c command) readAll() map[string]json.RawMessage {
	outputs := map[string]json.RawMessage{}
	for name, args := range readCommands {
		outputs[name] = json.RawMessage(c.run(args...))
	}
	return outputs
}

func expectSameOutput(t *testing.T, older, newer map[string]json.RawMessage) {
	t.Helper()
	if !strings.Contains(string(older["versions"]), "sixty (60) days") {
		t.Fatalf("the release reads %s", older["versions"])
	}
	for name := range readCommands {
		expectJSONSubset(t, name, string(older[name]), string(newer[name]))
	}
}

// checkpoint signs the store, and returns the arguments that verify against it.
func (c command) checkpoint() (file string, verify []string) {
	key := filepath.Join(c.home, "checkpoint.key")
	file = writeFile(c.T, c.run("checkpoint", "--key", key))
	public, _ := filepath.Glob(filepath.Join(c.home, "checkpoint*.pub"))
	if len(public) != 1 {
		c.Fatalf("the public keys are %q", public)
	}
	return file, []string{"verify", "--checkpoint", file, "--public-key", public[0]}
}

func onBothStores(t *testing.T, test func(*testing.T, store)) {
	t.Run("SQLite", func(t *testing.T) { test(t, newSQLite(t)) })
	t.Run("DynamoDB", func(t *testing.T) { test(t, newTables(t).store) })
}

func TestStoreOfLastRelease_WorksUnchanged(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store) {
		then, now := last.on(t, s), currentBuild(t, s)
		keys := then.populate()
		then.run("hold", "set", "acme:matter-4711:*", "--reason", "Preservation notice")
		before := then.readAll()
		export := writeFile(t, then.run("export"))
		signed, verify := then.checkpoint()

		expectSameOutput(t, before, now.readAll())
		now.expectKeysPreserved(keys)
		now.run(append(verify, export)...)

		copied := currentBuild(t, newSQLite(t))
		copied.run("import", export)
		expectJSONSubset(t, "restored", string(before["versions"]), copied.run(readCommands["versions"]...))
		if holds := copied.run("hold", "list"); !strings.Contains(holds, "Preservation notice") {
			t.Errorf("the copy's holds are %q", holds)
		}

		now.run("hold", "release", "acme:matter-4711:*")
		now.run("remember", "--agent", agent, "Written after the upgrade.")
		now.run(verify...)
		now.run("checkpoint", "--key", filepath.Join(s.home, "checkpoint.key"), "--previous", signed)
	})
}

func TestImport_RecognizesAndCorrectsRowsOfOldRelease(t *testing.T) {
	s := newSQLite(t)
	then, now := first.on(t, s), currentBuild(t, s)
	samples := filepath.Join(testenv.Root(), "pkg/internal/importer/parse/testdata")
	importAll := func(c command) (output string) {
		for _, name := range []string{"lead-in.md", "openmemory.json", "mem0-replaced.json", "memory.jsonl", "graph-dated.jsonl", "chatgpt.txt"} {
			output += c.run("import", "--agent", agent, filepath.Join(samples, name))
		}
		return output
	}
	importAll(then)
	output := importAll(now)
	current := now.run("recall", "--agent", agent, "--limit", "100")
	if strings.Count(output, "Imported 0 memories") != 6 || strings.Count(current, "Never do any of these") != 2 {
		t.Errorf("%s\n%s", output, current)
	}
	if stale := regexp.MustCompile(`insomnia|Fernhill`).FindString(current); stale != "" {
		t.Errorf("%s is current:\n%s", stale, current)
	}
	before := now.run("audit", "--json")
	importAll(now)
	expectJSONSubset(t, "the audit log after a third import", before, now.run("audit", "--json"))

	// The rows have their ids now.
	edited := `{"id":"7c1d0a52-0000-4000-8000-000000000101","content":"Prefers evening calls."}`
	if output := now.run("import", "--agent", agent, writeFile(t, edited)); !strings.Contains(output, "Updated 1 memory") {
		t.Error(output)
	}
	now.run("verify")

	erased := newSQLite(t)
	export := filepath.Join(samples, "mem0-replaced.json")
	first.on(t, erased).run("import", "--agent", agent, export)
	first.on(t, erased).run("erase", "--matching", "Northline", "--reason", "request 14", "--yes")
	if output, err := currentBuild(t, erased).prepare("import", "--agent", agent, export).CombinedOutput(); err == nil || !strings.Contains(string(output), "--allow-erased") {
		t.Errorf("what was erased came back: %s", output)
	}
}

// The file is written only when it is missing, as it is when a new release is pinned.
func TestDynamoDBFixture_HasReleasedAttributes(t *testing.T) {
	d := newTables(t)
	then := last.on(t, d.store)
	then.populate()
	then.run("hold", "set", "acme:matter-4711:*", "--reason", "Preservation notice")
	read := then.readAll() // which leaves receipts
	fresh := items{Records: d.scan(t, d.records), Audit: d.scan(t, d.audit), Readings: read}

	content, err := os.ReadFile(itemsFile)
	if errors.Is(err, os.ErrNotExist) {
		content, err = json.Marshal(fresh)
		requireNoError(t, errors.Join(err, os.WriteFile(itemsFile, append(content, '\n'), 0o600)))
		t.Fatalf("wrote %s; commit it", itemsFile)
	}
	var stored items
	requireNoError(t, errors.Join(err, json.Unmarshal(content, &stored)))
	expected, got := attributes(t, fresh), attributes(t, stored)
	if !maps.Equal(got, expected) {
		t.Errorf("the file's attributes are %v, and the release's %v", got, expected)
	}
}

func (d tables) scan(t *testing.T, table string) []json.RawMessage {
	var page struct{ Items []json.RawMessage }
	requireNoError(t, json.Unmarshal(d.sendRequest(t, "Scan", struct{ TableName string }{table}), &page))
	return page.Items
}

// attributes counts the items that have each attribute. Metadata items only set a flag for each of their
// attributes, because their number depends on the timing of background jobs.
func attributes(t *testing.T, all items) map[string]int {
	counts := map[string]int{}
	for _, item := range slices.Concat(all.Records, all.Audit) {
		var members map[string]json.RawMessage
		requireNoError(t, json.Unmarshal(item, &members))
		for name := range members {
			if members["writer"] != nil {
				counts["metadata "+name] = 1
			} else {
				counts[name]++
			}
		}
	}
	return counts
}
