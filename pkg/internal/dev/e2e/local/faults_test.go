//go:build withtools

package local_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api/proxy"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/audit"
)

var kills = flag.Int("kills", 18, "how many times TestKillsAndFullDisk_LoseNoWrite kills a process")

func TestSQLite_SupportsConcurrentProcessesOnNewFile(t *testing.T) {
	h := newHome(t)
	var writers sync.WaitGroup
	processes := []*process{h.start(""), h.start(""), h.start(""), h.start("")}
	for n, p := range processes {
		writers.Go(func() {
			_, err := p.call("create_agent", e2e.Args{})
			for i := 0; i < 50 && err == nil; i++ {
				_, err = p.call("remember", e2e.Args{"content": fmt.Sprintf("w%dx%d", n, i)})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for n, p := range processes {
		for i := range 50 {
			if r := h.requireNoError(p.call("recall", e2e.Args{"query": fmt.Sprintf("w%dx%d", (n+1)%4, i)})); len(r.Results) != 1 {
				t.Errorf("process %d finds %v", n, r.Results)
			}
		}
	}
	if out := h.run("verify"); !strings.Contains(out, "OK: 201 entries") {
		t.Error(out)
	}
}

func TestErase_RemovesTextWithConcurrentProcesses(t *testing.T) {
	h := newHome(t)
	eraser, bystander := h.start(""), h.start("")
	for name, erase := range map[string]func(id string){
		"redact": func(id string) {
			h.requireNoError(eraser.call("redact_memory", e2e.Args{"memory_id": id, "reason": "r"}))
		},
		"delete": func(string) {
			h.requireNoError(eraser.call("delete_agent", e2e.Args{}))
			h.requireNoError(eraser.call("create_agent", e2e.Args{}))
		},
		"erase": func(string) { h.run("erase", "--matching", "xyzzy", "--yes") },
	} {
		h.requireNoError(eraser.call("create_agent", e2e.Args{}))
		id := h.requireNoError(eraser.call("remember", e2e.Args{"content": strings.Repeat("xyzzy ", 1500), "title": "xyzzy", "tags": "xyzzy", "source": "xyzzy", "source_uri": "xyzzy"})).ID
		h.requireNoError(eraser.call("update_memory", e2e.Args{"memory_id": id, "content": "xyzzy again", "reason": "xyzzy"}))
		everywhere := func() string {
			history, _ := bystander.call("history", e2e.Args{"memory_id": id})
			return h.requireNoError(bystander.call("recall", e2e.Args{"query": "*"})).text + history.text + string(h.readDatabaseFiles()) + h.run("export")
		}
		if !strings.Contains(everywhere(), "xyzzy") {
			t.Fatal("the marker was never there")
		}
		if erase(id); bytes.Contains(h.readDatabaseFiles(), []byte("xyzzy")) || strings.Contains(everywhere(), "xyzzy") {
			t.Errorf("the marker survived %s", name)
		}
	}
	for _, p := range []*process{eraser, bystander} {
		if _ = p.in.Close(); p.Wait() != nil || strings.Contains(p.stderr.String(), "xyzzy") {
			t.Errorf("a process ended badly, or logged the marker: %s", &p.stderr)
		}
	}
}

// expectedState records the responses that a client received. The store must agree with them after any crash.
type expectedState struct {
	home
	acknowledged, erased []string
	serial               int
}

// writeUntilError stores memories until a call fails. With erasing, it also redacts every second one.
func (b *expectedState) writeUntilError(p *process, erasing bool) error {
	for {
		b.serial++
		text := fmt.Sprintf("<memory %d>", b.serial)
		r, err := p.call("remember", e2e.Args{"content": text + strings.Repeat(" filler", 40)})
		if err != nil {
			return err
		}
		if !erasing || b.serial%2 == 0 {
			b.acknowledged = append(b.acknowledged, text)
			continue
		}
		if _, err := p.call("redact_memory", e2e.Args{"memory_id": r.ID, "reason": "r"}); err != nil {
			return err
		}
		b.erased = append(b.erased, text)
	}
}

const importRows = 2000

func (b *expectedState) importCommand(ulimit string, round int) *exec.Cmd {
	var rows strings.Builder
	for i := range importRows {
		fmt.Fprintf(&rows, "{\"content\": \"row %d\"}\n", i)
	}
	cmd := b.newCommand(ulimit, "import", "--agent", fmt.Sprint("acme:import:", round), "-")
	cmd.Stdin = strings.NewReader(rows.String())
	return cmd
}

func (b *expectedState) check() {
	b.Helper()
	b.run("verify")
	var listed struct {
		Agents []struct {
			ID    string `json:"agent_id"`
			Count int    `json:"memory_count"`
		}
	}
	_ = json.Unmarshal([]byte(b.run("agents", "--json")), &listed) // any request completes the purges that a crash interrupted
	for _, a := range listed.Agents {
		if a.ID != jdoe && a.Count != importRows {
			b.Errorf("%s is half stored, with %d memories", a.ID, a.Count)
		}
	}
	if out := b.run("verify", "--json"); !strings.Contains(out, `"unfinished_erasures": 0`) {
		b.Error(out)
	}
	markers := func(data string) map[string]bool {
		found := map[string]bool{}
		for _, marker := range regexp.MustCompile(`<memory \d+>`).FindAllString(data, -1) {
			found[marker] = true
		}
		return found
	}
	exported, onDisk := markers(b.run("export", "--agent", jdoe)), markers(string(b.readDatabaseFiles()))
	for _, text := range b.acknowledged {
		if !exported[text] {
			b.Errorf("%s was acknowledged, and is lost", text)
		}
	}
	for _, text := range b.erased {
		if exported[text] || onDisk[text] {
			b.Errorf("%s was erased, and survives", text)
		}
	}
	b.Logf("%d kept, %d erased, %d whole imports", len(b.acknowledged), len(b.erased), len(listed.Agents)-1)
}

func TestKillsAndFullDisk_LoseNoWrite(t *testing.T) {
	b, random := &expectedState{home: newHome(t)}, rand.New(rand.NewPCG(1, 9))
	b.run("remember", "--agent", jdoe, "--create", "first")
	started := time.Now()
	if err := b.importCommand("", -1).Run(); err != nil {
		t.Fatal(err)
	}
	oneImport := time.Since(started)
	for round := range *kills {
		if round%3 == 2 {
			cmd := b.importCommand("", round)
			_ = cmd.Start()
			time.AfterFunc(time.Duration(random.Float64()*1.2*float64(oneImport)), func() { _ = cmd.Process.Kill() })
			_ = cmd.Wait()
			continue
		}
		p := b.start("")
		b.requireNoError(p.call("get_agent", e2e.Args{}))
		time.AfterFunc(time.Duration(random.IntN(60_000))*time.Microsecond, func() { _ = p.Process.Kill() })
		_ = b.writeUntilError(p, round%3 == 1)
		_ = p.Wait()
	}
	b.check()

	// A file size limit simulates a full disk, because it needs no privileges.
	const full = "-f 400"
	if out, err := b.importCommand(full, -2).CombinedOutput(); err == nil {
		t.Errorf("an import fitted on a full disk: %s", out)
	}
	p := b.start(full)
	if err := b.writeUntilError(p, false); !strings.Contains(err.Error(), "unavailable: ") {
		t.Errorf("a write to a full disk: %v", err)
	}
	b.requireNoError(p.call("recall", e2e.Args{"query": "first"}))
	_ = p.in.Close()
	_ = p.Wait()
	b.check()
}

type repeatReader byte

func (r repeatReader) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(r)}, len(p))), nil
}

func TestInput_RejectsOversizedAndDeepInputWithin512MB(t *testing.T) {
	const capped = "-d 524288"
	h := newHome(t)
	huge := func(start string) io.Reader {
		return io.MultiReader(strings.NewReader(start), io.LimitReader(repeatReader('x'), 1<<30), strings.NewReader("\"}}\n"))
	}
	deep := strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)

	server := h.newCommand(capped)
	server.Stdin = io.MultiReader(huge(`{"jsonrpc":"2.0","id":41,"params":{"x":"`),
		strings.NewReader(strings.Replace(request("remember", e2e.Args{"content": "deep"}), `"deep"`, deep, 1)+request("create_agent", e2e.Args{})))
	out, err := server.CombinedOutput()
	if lines := strings.Split(string(out), "\n"); err != nil || len(lines) != 4 || !strings.Contains(lines[0], `"id":41,"error"`) ||
		!strings.Contains(lines[1], `"error"`) || !strings.Contains(lines[2], `"created":true`) {
		t.Errorf("stdio: %v\n%.2000s", err, out)
	}

	const opening = `{"memanto_export":1}` + "\n"
	nested := filepath.Join(h.dir, "deep.jsonl")
	_ = os.WriteFile(nested, []byte(`{"content":`+deep+"}\n"), 0o600)
	for _, c := range []struct {
		command string
		stdin   io.Reader
		says    string
	}{
		{"import --agent a -", huge(`{"content":"`), "1 MiB"}, {"import --agent a -", huge(`[{"content":"`), "1 MiB"},
		{"import --agent a -", huge("content,tags\n\""), "1 MiB"}, {"import --agent a -", huge(""), "too long"}, {"import -", huge(opening), "1 MiB"},
		{"verify -", huge(opening), "1 MiB"}, {"import --agent a " + nested, nil, "max depth"}, {"verify -", strings.NewReader(opening + deep), "line 2"},
	} {
		cmd := h.newCommand(capped, strings.Fields(c.command)...)
		cmd.Stdin = c.stdin
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), c.says) || len(out) > 1000 {
			t.Errorf("%s: %.1000s", c.command, out)
		}
	}
}

func TestReceipts_SurviveKill(t *testing.T) {
	h, random := newHome(t), rand.New(rand.NewPCG(2, 9))
	h.run("remember", "--agent", jdoe, "--create", "first")
	var received []result
	for round := range *kills / 2 {
		p := h.start("")
		id := h.requireNoError(p.call("remember", e2e.Args{"content": fmt.Sprint("round ", round)})).ID
		received = append(received, h.requireNoError(p.call("recall", e2e.Args{"query": "*"})))
		time.AfterFunc(time.Duration(random.IntN(30_000))*time.Microsecond, func() { _ = p.Process.Kill() })
		for i := 0; ; i++ {
			_, _ = p.call("update_memory", e2e.Args{"memory_id": id, "content": fmt.Sprint("round ", round, " step ", i)})
			r, err := p.call("recall", e2e.Args{"query": "*"})
			if err != nil {
				break
			}
			received = append(received, r)
		}
		_ = p.Wait()
	}
	url, key := h.startEndpoint("MEMANTO_RATE_LIMIT=0")
	remote, err := proxy.NewClient(url, key)
	for _, r := range received {
		var replayed audit.ReplayResult
		if err == nil {
			replayed, err = api.Replay(t.Context(), remote.Call, r.Receipt)
		}
		if err != nil || len(replayed.Shown) != len(r.Results) {
			t.Fatalf("%s: %v, %+v", r.Receipt, err, replayed)
		}
		for i, hit := range r.Results {
			if shown := replayed.Shown[i]; shown.Content != hit.Content || shown.Status != hit.Status {
				t.Errorf("%s showed %v, and rebuilds as %+v", r.Receipt, hit, shown)
			}
		}
	}
	t.Logf("%d replies", len(received))
}
