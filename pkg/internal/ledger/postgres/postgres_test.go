//go:build withtools

package postgres_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url, tenant string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, postgres.Options{Tenant: tenant, Create: true})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	// The store must not rely on the first two defaults.
	server := pgtest.Start(t, "default_transaction_isolation=repeatable read", "synchronous_commit=off", "fsync=off")
	pooled := server.StartPooler()
	t.Run("Suite", func(t *testing.T) {
		stores := server.NewStoreFactory()
		storetest.Run(t, func(t *testing.T) ledger.Store { return stores(t) })
	})
	t.Run("SuiteBehindPgBouncer", func(t *testing.T) {
		stores := server.NewPooledStoreFactory(pooled)
		storetest.Run(t, func(t *testing.T) ledger.Store { return stores(t) })
	})
	t.Run("LostWriterIsRolledBack", func(t *testing.T) { testLostWriterIsRolledBack(t, server, pooled) })
	for name, check := range map[string]func(*testing.T, *pgtest.Server){
		"RowLevelSecurity": testRowLevelSecurity, "Migration": testMigration, "OpenErrors": testOpenErrors, "ErasureResidue": testErasureResidue, "Crash": testCrashRecovery,
		"LockWaitersLeaveConnectionsFree": testLockWaitersLeaveConnectionsFree,
		"ReadinessNeedsDiskSpace":         testReadinessNeedsDiskSpace, "LibpqOptions": testLibpqOptions,
	} {
		t.Run(name, func(t *testing.T) { check(t, server) })
	}
}

// populateTenant creates a row for tenant in every table.
func populateTenant(t *testing.T, s ledger.Store, tenant string, contents ...string) (agent string) {
	ctx, agent := t.Context(), tenant+":m:ann"
	token, err := s.AcquireFencingToken(ctx, "index/"+agent)
	must(t, errors.Join(err,
		s.Append(ctx, slices.Values(storetest.Memories(agent, ledger.Position{}, contents...))),
		s.Append(ctx, slices.Values(storetest.Memories(ledger.AdminOf(tenant), ledger.Position{}, "a key"))),
		s.PutVectors(ctx, agent, []ledger.Vector{{Seq: 1, Model: "m", Data: []byte{1}}}),
		s.PutBlob(ctx, "index/"+agent, token, [][]byte{{1}}),
		s.PutReceipt(ctx, ledger.ReceiptRow{ID: "r" + tenant, Data: []byte("{}"), Tenant: tenant}),
		s.SwapMetadata(ctx, "vectors/"+agent, "", "1"),
		s.CommitOffsets(ctx, ledger.TenantIndex, []ledger.Ref{{Agent: agent, Seq: 1}}),
	))
	return agent
}

// countVisibleMethods returns the number of store methods that return data of the tenant globex.
func countVisibleMethods(t *testing.T, ctx context.Context, s ledger.Store) (count int) {
	const agent = "globex:m:ann"
	record := func(found bool, err error) {
		if must(t, err); found {
			count++
		}
	}
	for _, name := range []string{agent, ledger.AdminOf("globex")} {
		for _, err := range s.Read(ctx, name, 0, 1) {
			record(true, err)
		}
	}
	for _, err := range s.Vectors(ctx, agent, 0) {
		record(true, err)
	}
	names, err := s.List(ctx, "globex:", "", 9)
	record(names != nil, err)
	entries, err := s.GetEntries(ctx, []ledger.Ref{{Agent: agent, Seq: 1}})
	record(entries[0] != nil, err)
	parts, err := s.GetBlobParts(ctx, []ledger.BlobPart{{File: "index/" + agent}})
	record(parts[0] != nil, err)
	rows, err := s.GetReceipts(ctx, []string{"rglobex"})
	record(rows != nil, err)
	note, err := s.GetMetadata(ctx, "vectors/"+agent)
	record(note != "", err)
	return count
}

func testRowLevelSecurity(t *testing.T, server *pgtest.Server) {
	url := server.NewURL()
	s := open(t, url, "")
	populateTenant(t, s, "acme", "ours")
	populateTenant(t, s, "globex", "theirs")
	asAcme, bound := ledger.WithTenant(t.Context(), "acme"), open(t, url, "acme")
	actual := []int{countVisibleMethods(t, t.Context(), s), countVisibleMethods(t, asAcme, s), countVisibleMethods(t, ledger.WithTenant(t.Context(), "globex"), bound)}
	if expected := []int{8, 0, 0}; !slices.Equal(actual, expected) {
		t.Errorf("the owner, a call of acme and a server of acme see globex in %v ways, expected %v", actual, expected)
	}
	if err := s.Append(asAcme, slices.Values(storetest.Memories("globex:m:new", ledger.Position{}, "planted"))); !isRowSecurityError(err) {
		t.Errorf("a write to another tenant gave %v", err)
	}
	for _, table := range pgtest.Tables {
		query := "SELECT string_agg(DISTINCT tenant, ' ') FROM memanto." + table
		if actual := server.Run("psql", url, "-Atqc", query, "-c", "SET memanto.tenant = 'acme'", "-c", query); actual != "acme" {
			t.Errorf("%s shows %q, first to nobody and then to acme", table, actual)
		}
	}
}

func isRowSecurityError(err error) bool {
	return err != nil && strings.Contains(err.Error(), "row-level security")
}

func testMigration(t *testing.T, server *pgtest.Server) {
	name := server.NewDatabase()
	url := server.URL(name, name)
	if _, err := postgres.Open(t.Context(), url, postgres.Options{}); !errors.Is(err, postgres.ErrNoStore) {
		t.Errorf("an empty database gave %v", err)
	}
	var servers sync.WaitGroup
	for range 4 {
		servers.Go(func() {
			s, err := postgres.Open(t.Context(), url, postgres.Options{Create: true})
			if err == nil {
				err = s.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	servers.Wait()
	server.Exec(name, "INSERT INTO memanto.migrations (version_id, is_applied) VALUES (99, true)")
	if _, err := postgres.Open(t.Context(), url, postgres.Options{Create: true}); !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("a newer schema gave %v", err)
	}
}

func testOpenErrors(t *testing.T, server *pgtest.Server) {
	name, other := server.NewDatabase(), server.NewDatabase()
	good := server.URL(name, name)
	for url, expected := range map[string]string{
		strings.Replace(good, pgtest.Password, pgtest.Password+"x", 1):    "Check the user and the password",
		strings.Replace(good, pgtest.Password, pgtest.Password+"/%zz", 1): "percent-encoded",
		strings.Replace(good, "sslmode=disable", "sslmode=require", 1):    "sslmode",
		strings.Replace(good, "sslmode=disable", "sslmode=maybe", 1):      "cannot parse",
		server.URL(name, "absent"):                                        "Create the database",
		server.URL(name, other):                                           "must own the database",
	} {
		_, err := postgres.Open(t.Context(), url, postgres.Options{Create: true})
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), pgtest.Password) {
			t.Errorf("%s: got %v, expected %q and no password", url, err, expected)
		}
	}
	for url, expected := range map[string]string{server.URL("postgres", other): "superuser", good: "fsync"} {
		if err := open(t, url, "").Check(t.Context()); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the check gave %v, expected %q", err, expected)
		}
	}
}

func testErasureResidue(t *testing.T, server *pgtest.Server) {
	const secret = "zq81xk40vw"
	name := server.NewDatabase()
	url, root := server.URL(name, name), server.URL("postgres", name)
	s := open(t, url, "")
	// Uncompressed, so that a search of the bytes can find the long ones too.
	server.Exec(name, "ALTER TABLE memanto.entries ALTER body SET STORAGE EXTERNAL")
	agent := populateTenant(t, s, "acme", append(slices.Repeat([]string{secret, strings.Repeat(secret, 900)}, 50), "kept")...)
	server.Exec(name, "ANALYZE")
	inSQL := func() bool {
		all := server.Run("pg_dump", root) + server.Run("psql", root, "-Atc", "SELECT * FROM pg_stats WHERE schemaname = 'memanto'")
		return strings.Contains(all, secret) || strings.Contains(all, hex.EncodeToString([]byte(secret)))
	}
	inFiles := func() (found bool) {
		server.Exec(name, "CHECKPOINT")
		must(t, filepath.WalkDir(filepath.Join(server.Dir, "base"), func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // a directory, or a file that was just removed, has no content
			found = found || bytes.Contains(content, []byte(secret))
			return nil
		}))
		return found
	}
	if !inSQL() || !inFiles() {
		t.Fatal("the text cannot be found even before its erasure")
	}
	var targets []ledger.Erasure
	for seq := range uint64(100) {
		targets = append(targets, ledger.Erasure{Seq: seq + 1, Fields: ledger.AllFields})
	}
	must(t, s.Erase(t.Context(), agent, nil, targets))
	must(t, s.Close()) // a session reports its dead rows when it ends, or has been idle for a while
	if inSQL() {
		t.Error("SQL finds the erased text")
	}
	server.Run("psql", root, "-c", "ALTER SYSTEM SET autovacuum_naptime = 1", "-c", "SELECT pg_reload_conf()")
	const vacuumed = "SELECT autovacuum_count > 0 AND n_dead_tup = 0 FROM pg_stat_user_tables WHERE relname = 'entries'"
	for deadline := time.Now().Add(time.Minute); server.Run("psql", root, "-Atc", vacuumed) != "t"; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the dead rows were never vacuumed")
		}
	}
	server.Run("psql", url, "-c", postgres.VacuumStatement)
	if inFiles() {
		t.Error("the tables' files have the erased text")
	}
}

func testCrashRecovery(t *testing.T, server *pgtest.Server) {
	s := open(t, server.NewURL(), "")
	agent := populateTenant(t, s, "acme", "one", "two")
	server.Crash()
	if head, err := s.Head(t.Context(), agent); err == nil {
		t.Errorf("a database that is down gave %v", head)
	}
	server.Restart()
	head, err := s.Head(t.Context(), agent)
	must(t, err)
	rows, err := s.GetReceipts(t.Context(), []string{"racme"})
	if err != nil || head == nil || head.Seq != 2 || len(rows) != 1 {
		t.Errorf("after the restart there are %v and %v: %v", head, rows, err)
	}
}
