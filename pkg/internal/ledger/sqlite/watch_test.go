package sqlite_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/sqlite"
)

// testStore is a store with one ledger.
type testStore struct {
	*sqlite.Store
	t    *testing.T
	path string
	head ledger.Position
}

func openAt(t *testing.T, path string) *testStore {
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return &testStore{Store: store, t: t, path: path}
}

func (g *testStore) write() error {
	e := &ledger.Entry{Header: ledger.Header{Agent: "a", Action: ledger.CreateAgent, At: time.Now()}}
	e.Seal(g.head)
	err := g.Append(g.t.Context(), slices.Values([]*ledger.Entry{e}))
	if err == nil {
		g.head = e.Position()
	}
	return err
}

// writeAndWaitForIdle appends an entry and waits until the write-ahead log is truncated.
func (g *testStore) writeAndWaitForIdle() {
	if err := g.write(); err != nil {
		g.t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if log, err := os.Stat(g.path + "-wal"); err == nil && log.Size() == 0 {
			return
		}
	}
	g.t.Fatal("the log was never emptied")
}

// copyFile runs in another process, since closing the file in this one would drop SQLite's locks.
func copyFile(from, to string) error { return exec.Command("cp", from, to).Run() }

func TestIdleStore_CheckpointsIntoMainFile(t *testing.T) {
	g := openAt(t, filepath.Join(t.TempDir(), "m.db"))
	g.writeAndWaitForIdle()
	g.writeAndWaitForIdle()
	if err := copyFile(g.path, g.path+".copy"); err != nil {
		t.Fatal(err)
	}
	if head, err := openAt(t, g.path+".copy").Head(t.Context(), "a"); head == nil || head.Position() != g.head {
		t.Errorf("the copy ends at %+v, %v; expected %v", head, err, g.head)
	}
}

func TestAppend_FailsAfterFileIsReplaced(t *testing.T) {
	for name, replace := range map[string]func(older, path string) error{
		"moved over":             os.Rename,
		"copied over":            copyFile,
		"copied over while busy": copyFile,
		"removed":                func(_, path string) error { return os.Remove(path) },
		"log removed":            func(_, path string) error { return os.Remove(path + "-wal") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := openAt(t, filepath.Join(t.TempDir(), "m.db"))
			g.writeAndWaitForIdle()
			err := copyFile(g.path, g.path+".older")
			g.writeAndWaitForIdle()
			if name == "copied over while busy" {
				err = errors.Join(err, g.write())
			}
			time.Sleep(20 * time.Millisecond) // modification times have a coarse resolution
			if err := errors.Join(err, replace(g.path+".older", g.path)); err != nil {
				t.Fatal(err)
			}
			for _, err := range []error{g.write(), g.write(), g.PutReceipt(t.Context(), ledger.ReceiptRow{ID: "r", Data: []byte("x")})} {
				if !errors.Is(err, ledger.ErrReplaced) && (name != "removed" || err == nil) {
					t.Errorf("got %v, expected %v", err, ledger.ErrReplaced)
				}
			}
		})
	}
}
