package evidence_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

const jdoe = "acme:matter-4711:user-jdoe"

// readFixture reads a file that format 1 wrote. These files never change.
func readFixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fixtureHeads(t *testing.T) evidence.ExpectedHeads {
	t.Helper()
	key, _ := checkpoint.ParsePublicKey(readFixture(t, "checkpoint.pub"))
	signed, err := checkpoint.Open(string(readFixture(t, "checkpoint.jws")), key)
	if err != nil {
		t.Fatal(err)
	}
	return signed.Heads
}

func exportOf(data []byte) evidence.Export {
	return evidence.Export{Open: func() (io.Reader, error) { return bytes.NewReader(data), nil }}
}

func writeTempFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tamperedStore returns a verifier for a copy of the fixture's store, after running statement on it.
func tamperedStore(t *testing.T, statement string, values ...any) evidence.StoreVerifier {
	t.Helper()
	path := writeTempFile(t, readFixture(t, "store.db"))
	db, _ := sql.Open("sqlite", path)
	if _, err := db.Exec(statement, values...); errors.Join(err, db.Close()) != nil {
		t.Fatal(err)
	}
	store, err := sqlite.OpenReadOnly(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return evidence.StoreVerifier{Store: store, Scope: memory.Everything}
}

func assertBreak(t *testing.T, what string, err error, agent string, seqs ...uint64) {
	t.Helper()
	if broken, ok := errors.AsType[*ledger.Break](err); !ok || agent != "" && (broken.Agent != agent || !slices.Contains(seqs, broken.Seq)) {
		t.Errorf("%s: got %v, expected a break at %s %v", what, err, agent, seqs)
	}
}

func TestVerify_AcceptsFormat1(t *testing.T) {
	fromFile, fileErr := exportOf(readFixture(t, "export.jsonl")).Verify(fixtureHeads(t), nil)
	fromStore, storeErr := tamperedStore(t, "SELECT 1").Verify(t.Context(), fixtureHeads(t))
	fromStore.CreatedAt, fromStore.Scope = fromFile.CreatedAt, fromFile.Scope // only a file has them
	if err := errors.Join(fileErr, storeErr); err != nil || fromFile.Entries != 16 || fromFile.Erasures != 3 || fmt.Sprint(fromFile) != fmt.Sprint(fromStore) {
		t.Errorf("%+v, %+v, %v", fromFile, fromStore, err)
	}
	if !testenv.HasTools {
		return
	}
	if out, err := testenv.Command(t, "node", "../../../docs/verify_export.mjs", "testdata/v1/export.jsonl").CombinedOutput(); err != nil {
		t.Errorf("the independent verifier: %s", out)
	}
}

type entryLine struct {
	Header map[string]string            `json:"header"`
	Hash   string                       `json:"hash"`
	Body   map[string]map[string]string `json:"body"`
}

// rehash recomputes the hash, as a forger would after changing a header.
func (l *entryLine) rehash() {
	var encoded string
	for _, name := range slices.Sorted(maps.Keys(l.Header)) {
		encoded += name + "=" + l.Header[name] + "\n"
	}
	l.Hash = fmt.Sprintf("%x", sha256.Sum256([]byte(encoded)))
}

func TestExportVerify_DetectsTampering(t *testing.T) {
	lines := strings.SplitAfter(string(readFixture(t, "export.jsonl")), "\n")
	var scripted []string
	for i, line := range lines {
		var original entryLine
		if _ = json.Unmarshal([]byte(line), &original); original.Header == nil {
			if line != "" && i > 0 {
				_, err := exportOf([]byte(strings.Join(slices.Delete(slices.Clone(lines), i, i+1), ""))).Verify(nil, nil)
				assertBreak(t, fmt.Sprint("without line ", i+1), err, "")
			}
			continue
		}
		edit := func(change func(*entryLine)) []string {
			var l entryLine
			_ = json.Unmarshal([]byte(line), &l)
			change(&l)
			encoded, _ := json.Marshal(l)
			return slices.Replace(slices.Clone(lines), i, i+1, string(encoded)+"\n")
		}
		tamperings := map[string][]string{
			"dropped":   slices.Delete(slices.Clone(lines), i, i+1),
			"swapped":   slices.Replace(slices.Clone(lines), i, i+2, lines[i+1], line),
			"repeated":  slices.Insert(slices.Clone(lines), i, line),
			"cut off":   lines[:i+1],
			"shadowed":  slices.Replace(slices.Clone(lines), i, i+1, strings.Replace(line, `"principal":`, `"principal":"key:someone","principal":`, 1)),
			"annotated": slices.Replace(slices.Clone(lines), i, i+1, `{"note":"approved",`+line[1:]),
			"forged":    edit(func(l *entryLine) { l.Header["principal"] = "key:someone"; l.rehash() }),
			"smuggled": edit(func(l *entryLine) {
				l.Header["prev_hash"] += "\nprincipal=" + l.Header["principal"]
				delete(l.Header, "principal")
			}),
			"text added": edit(func(l *entryLine) {
				l.Body["description"] = map[string]string{"salt": strings.Repeat("0", 32), "value": "x"}
			}),
		}
		for name := range original.Header {
			if name != "format" && name != "agent_id" {
				tamperings["altered "+name] = edit(func(l *entryLine) { l.Header[name] += "0" })
			}
		}
		for name, text := range original.Body {
			tamperings["altered "+name] = edit(func(l *entryLine) { l.Body[name]["value"] += "." })
			tamperings["erased "+name] = edit(func(l *entryLine) { delete(l.Body, name) })
			tamperings["shifted "+name] = edit(func(l *entryLine) {
				l.Body[name] = map[string]string{"salt": text["salt"] + text["value"], "value": ""}
			})
		}
		seq, _ := strconv.ParseUint(original.Header["seq"], 10, 64)
		for name, tampered := range tamperings {
			_, err := exportOf([]byte(strings.Join(tampered, ""))).Verify(nil, nil)
			agent, at := original.Header["agent_id"], []uint64{seq}
			if name == "repeated" || name == "cut off" {
				at[0]++
			}
			if broken, _ := errors.AsType[*ledger.Break](err); seq == 1 && broken != nil && strings.Contains(broken.Problem, fmt.Sprint("line ", i+1, " ")) {
				agent = "" // a first entry that cannot be read is named by its line
			}
			assertBreak(t, fmt.Sprint("line ", i+1, " ", name), err, agent, at...)
			if agent == jdoe && seq == 2 && !strings.HasPrefix(name, "altered commit") {
				scripted = append(scripted, writeTempFile(t, []byte(strings.Join(tampered, ""))))
			}
		}
		if _, err := exportOf([]byte(strings.Join(edit(func(*entryLine) {}), ""))).Verify(nil, nil); err != nil {
			t.Errorf("line %d, merely written again: %v", i+1, err)
		}
	}
	for _, path := range scripted {
		if !testenv.HasTools {
			continue
		}
		if out, err := testenv.Command(t, "node", "../../../docs/verify_export.mjs", path).CombinedOutput(); err == nil || !bytes.Contains(out, []byte("BROKEN")) {
			t.Errorf("the independent verifier passed a tampered export: %s", out)
		}
	}
}

func TestStoreVerify_DetectsTampering(t *testing.T) {
	end := fixtureHeads(t)[jdoe].Seq
	for seq := uint64(1); seq <= end; seq++ {
		for _, statement := range []string{
			`DELETE FROM entries WHERE agent = ?1 AND seq = ?2`,
			`DELETE FROM entries WHERE agent = ?1 AND seq >= ?2`,
			`UPDATE entries SET header = replace(header, 'os:', 'key:') WHERE agent = ?1 AND seq = ?2`,
			`UPDATE entries SET header = 'junk' WHERE agent = ?1 AND seq = ?2`,
			`UPDATE entries SET body = x'09' WHERE agent = ?1 AND seq = ?2`,
			`UPDATE entries SET hash = upper(hash) WHERE agent = ?1 AND seq = ?2`,
		} {
			_, err := tamperedStore(t, statement, jdoe, seq).Verify(t.Context(), fixtureHeads(t))
			assertBreak(t, fmt.Sprint(statement, seq), err, jdoe, seq)
		}
	}
	_, err := tamperedStore(t, `DELETE FROM entries WHERE agent = ? AND seq = 1`, jdoe).Verify(t.Context(), nil)
	assertBreak(t, "a ledger that lost the entry that lists it", err, jdoe, 1)
}

func writeExport(t testing.TB, entries []*ledger.Entry) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := evidence.NewWriter(&out, memory.Everything, time.Now(), nil)
	for _, e := range entries {
		err = errors.Join(err, w.Entry(e))
	}
	if err := errors.Join(err, w.EndLedger(jdoe, entries[len(entries)-1].Position()), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestVerify_DetectsRebuiltChainOnlyWithCheckpoint(t *testing.T) {
	rebuilt := exportOf(writeExport(t, storetest.Memories(jdoe, ledger.Position{}, slices.Repeat([]string{"invented"}, 12)...)))
	if _, err := rebuilt.Verify(nil, nil); err != nil {
		t.Fatal(err)
	}
	_, err := rebuilt.Verify(fixtureHeads(t), nil)
	assertBreak(t, "rebuilt", err, jdoe, 10)

	truncated := tamperedStore(t, `DELETE FROM entries WHERE agent = ? AND seq = 10`, jdoe)
	_, _, err = checkpoint.Take(t.Context(), truncated, &checkpoint.Checkpoint{Heads: fixtureHeads(t)}, time.Now())
	assertBreak(t, "the next checkpoint", err, jdoe, 10)

	other, _ := checkpoint.NewKey()
	key, _ := checkpoint.ParsePrivateKey(other)
	if _, err := checkpoint.Open(string(readFixture(t, "checkpoint.jws")), &key.PublicKey); !errors.Is(err, checkpoint.ErrSignature) {
		t.Errorf("another key: %v", err)
	}
	newer, _ := (&checkpoint.Checkpoint{Format: 2}).Sign(key)
	if _, err := checkpoint.Open(newer, &key.PublicKey); !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("a newer checkpoint: %v", err)
	}
}

func TestVerify_DetectsTextAfterTombstone(t *testing.T) {
	entries := storetest.Memories(jdoe, ledger.Position{}, "should be gone")
	tombstone := &ledger.Entry{Header: ledger.Header{Agent: jdoe, At: entries[0].At, Action: ledger.DeleteAgent}}
	tombstone.Seal(entries[0].Position())
	_, err := exportOf(writeExport(t, append(entries, tombstone))).Verify(nil, nil)
	assertBreak(t, "leftover", err, jdoe, 1)
}

func FuzzExport(f *testing.F) {
	f.Add(writeExport(f, storetest.Memories(jdoe, ledger.Position{}, "one", "two")))
	f.Fuzz(func(t *testing.T, data []byte) {
		var seen int
		report, err := exportOf(data).Verify(nil, func(*ledger.Entry) error { seen++; return nil })
		if err == nil && seen != report.Entries {
			t.Fatalf("saw %d of %d entries", seen, report.Entries)
		}
	})
}

// BenchmarkVerify reports entries a second, and the heap that is live at the last entry.
func BenchmarkVerify(b *testing.B) {
	for _, n := range []int{20_000, 200_000} {
		dir := b.TempDir()
		entries := storetest.Memories(jdoe, ledger.Position{}, slices.Repeat([]string{strings.Repeat("a typical memory ", 9)}, n)...)
		store, err := sqlite.Open(b.Context(), dir+"/m.db")
		if err != nil {
			b.Fatal(err)
		}
		if err := errors.Join(store.Append(b.Context(), slices.Values(entries)), os.WriteFile(dir+"/export", writeExport(b, entries), 0o600)); err != nil {
			b.Fatal(err)
		}
		run := func(name string, verify func(atEnd func()) (evidence.Report, error)) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				var heap runtime.MemStats
				for b.Loop() {
					if report, err := verify(func() { runtime.GC(); runtime.ReadMemStats(&heap) }); err != nil || report.Entries != n {
						b.Fatal(report, err)
					}
				}
				b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "entries/s")
				b.ReportMetric(float64(heap.HeapAlloc)/1e6, "live-MB")
			})
		}
		run("store", func(atEnd func()) (evidence.Report, error) {
			return evidence.StoreVerifier{Store: observedStore{store, uint64(n), atEnd}, Scope: memory.Everything}.Verify(b.Context(), nil)
		})
		run("export", func(atEnd func()) (evidence.Report, error) {
			file, err := os.Open(dir + "/export")
			defer func() { _ = file.Close() }()
			return evidence.Export{Open: func() (io.Reader, error) { return file, err }}.Verify(nil, func(e *ledger.Entry) error {
				if e.Seq == uint64(n) {
					atEnd()
				}
				return nil
			})
		})
		_ = store.Close()
	}
}

// observedStore calls atEnd as the last entry is read.
type observedStore struct {
	ledger.Store
	last  uint64
	atEnd func()
}

func (w observedStore) Read(ctx context.Context, agent string, after uint64, limit int) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		for e, err := range w.Store.Read(ctx, agent, after, limit) {
			if err == nil && e.Seq == w.last {
				w.atEnd()
			}
			if !yield(e, err) {
				return
			}
		}
	}
}
