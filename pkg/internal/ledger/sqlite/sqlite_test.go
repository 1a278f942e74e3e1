package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
)

func openAt(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) ledger.Store { return openAt(t, filepath.Join(t.TempDir(), "a b?#%", "m.db")) })
}

func TestErase_LeavesNoTextOnDisk(t *testing.T) {
	dir := t.TempDir()
	s := openAt(t, filepath.Join(dir, "m.db"))
	random := rand.New(rand.NewPCG(1, 2))
	var prev ledger.Position
	var erased []string
	for round := range 40 {
		var contents []string
		for i := range 30 {
			marker := fmt.Sprintf("<marker %d>", round*30+i+1)
			contents = append(contents, strings.Repeat(marker, 1+random.IntN(1<<random.IntN(10))))
		}
		entries := storetest.Memories("a", prev, contents...)
		prev = entries[29].Position()
		var targets []ledger.Erasure
		for range 15 {
			seq := 1 + random.Uint64N(prev.Seq)
			targets = append(targets, ledger.Erasure{Seq: seq, Fields: ledger.FieldSet(0).With(ledger.Content)})
			erased = append(erased, fmt.Sprintf("<marker %d>", seq))
		}
		if err := errors.Join(s.Append(t.Context(), slices.Values(entries)), s.Erase(t.Context(), "a", []uint64{prev.Seq}, targets)); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	var all []byte
	for _, name := range files {
		data, _ := os.ReadFile(name)
		all = append(all, data...)
		if info, _ := os.Stat(name); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	for seq := 1; seq <= 1200; seq++ {
		marker := fmt.Sprintf("<marker %d>", seq)
		if present := bytes.Contains(all, []byte(marker)); present == slices.Contains(erased, marker) {
			t.Errorf("%s: present = %v", marker, present)
		}
	}
	var last uint64
	for e, err := range s.Read(t.Context(), "a", 0, 2*pageRows) {
		if err != nil {
			t.Fatal(err)
		}
		last = e.Seq
	}
	if last != 2*pageRows {
		t.Errorf("a read of two whole pages ended at %d", last)
	}
}

func TestOpen_RejectsForeignOrNewerFileUnmodified(t *testing.T) {
	for pragma, expected := range map[string]string{"user_version = 99": "upgrade memanto-mcp", "application_id = 7": "another application"} {
		path := filepath.Join(t.TempDir(), "m.db")
		s := openAt(t, path)
		if _, err := s.db.Exec("PRAGMA " + pragma); err != nil {
			t.Fatal(err)
		}
		_ = s.Close()
		before, _ := os.ReadFile(path)
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v", pragma, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file changed", pragma)
		}
	}
}

func TestOpenUnlocked_DetectsConcurrentWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.db")
	write := func(note string) {
		s, err := Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(s.SwapMetadata(t.Context(), note, "", strings.Repeat("x", 10_000)), s.Close()); err != nil {
			t.Fatal(err)
		}
	}
	write("first")
	reader, err := openUnlocked(t.Context(), path)
	if err != nil || reader.CheckUnmodified() != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if write("second"); reader.CheckUnmodified() == nil {
		t.Error("CheckUnmodified returned nil after a write")
	}
}
