//go:build withtools

package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/storetest"
)

func appendFirst(ctx context.Context, s ledger.Store, agent, content string, unchanged ...ledger.End) error {
	ctx, cancel := context.WithTimeout(ledger.WithTenant(ctx, ledger.TenantOf(agent)), time.Minute)
	defer cancel()
	return s.Append(ctx, slices.Values(storetest.Memories(agent, ledger.Position{}, content)), unchanged...)
}

// waitForCount polls until query, which counts rows, returns at least minimum. It returns that count.
func waitForCount(t *testing.T, conn *pgx.Conn, query string, minimum int) (count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ; count < minimum; time.Sleep(10 * time.Millisecond) {
		must(t, conn.QueryRow(ctx, query).Scan(&count))
	}
	return count
}

func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// commitDropper forwards a client's bytes up to its first COMMIT, and discards the rest.
type commitDropper struct{ io.Writer }

func (d *commitDropper) Write(data []byte) (int, error) {
	before, _, found := bytes.Cut(data, []byte("COMMIT\x00"))
	_, err := d.Writer.Write(before)
	if found {
		d.Writer = io.Discard
	}
	return len(data), err
}

// startLossyProxy returns the address of a proxy that leaves each write transaction open, as a lost machine does.
func startLossyProxy(t *testing.T, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if backend, err := net.Dial("tcp", target); err == nil {
				context.AfterFunc(t.Context(), func() { _, _ = client.Close(), backend.Close() })
				go func() { _, _ = io.Copy(client, backend) }()
				go func() { _, _ = io.Copy(&commitDropper{backend}, client) }()
			}
		}
	}()
	return listener.Addr().String()
}

func testLostWriterIsRolledBack(t *testing.T, server *pgtest.Server, pooled func(string) string) {
	const agent = "acme:m:ann"
	url := server.NewURL()
	survivor, bystander := open(t, pooled(url), ""), connect(t, url+"&application_name=memanto-mcp")
	_, err := bystander.Exec(t.Context(), "BEGIN; SELECT pg_advisory_xact_lock(1)")
	must(t, err)
	lost := open(t, strings.Replace(url, server.Addr, startLossyProxy(t, server.Addr), 1)+"&default_query_exec_mode=exec", "")
	go func() { _ = appendFirst(t.Context(), lost, agent, "never committed") }()
	waitForCount(t, connect(t, url), `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL`, 1)

	must(t, appendFirst(t.Context(), survivor, agent, "committed"))
	head, err := survivor.Head(t.Context(), agent)
	must(t, err)
	if content := head.Body[ledger.Content].Value; content != "committed" {
		t.Errorf("the ledger ends with %q, expected the survivor's entry", content)
	}
	if err := bystander.Ping(t.Context()); err != nil {
		t.Errorf("another session of the role was ended too: %v", err)
	}
}

func testLockWaitersLeaveConnectionsFree(t *testing.T, server *pgtest.Server) {
	const workspace, share = "acme:m:*", 5
	url := server.NewURL()
	s, holder := open(t, url, ""), connect(t, url)
	must(t, appendFirst(t.Context(), s, "globex:m:first", "makes globex active"))
	_, err := holder.Exec(t.Context(), "SELECT pg_advisory_lock(hashtextextended('memanto ledger ' || $1, 0))", workspace)
	must(t, err)
	failures := make([]error, 12)
	var writers sync.WaitGroup
	for i := range failures {
		writers.Go(func() {
			failures[i] = appendFirst(t.Context(), s, fmt.Sprint("acme:m:", i), "waits", ledger.End{Agent: workspace})
		})
	}
	const waiters = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`
	waitForCount(t, holder, waiters, share)
	must(t, appendFirst(t.Context(), s, "globex:m:second", "does not wait"))
	if count := waitForCount(t, holder, waiters, share); count != share {
		t.Errorf("acme holds %d of 10 connections, expected %d", count, share)
	}
	must(t, holder.Close(t.Context()))
	writers.Wait()
	must(t, errors.Join(failures...))
}

func testReadinessNeedsDiskSpace(t *testing.T, server *pgtest.Server) {
	name := server.NewDatabase()
	must(t, open(t, server.URL(name, name), "").CheckReady(t.Context()))
	server.Exec(name, "ALTER ROLE "+name+" SET temp_file_limit = 0") // no new file can grow, as on a full disk
	if err := open(t, server.URL(name, name), "").CheckReady(t.Context()); err == nil {
		t.Error("CheckReady passed although no file can grow")
	}
}

func testLibpqOptions(t *testing.T, server *pgtest.Server) {
	url := server.NewURL()
	for options, expectedError := range map[string]string{
		"keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000": "",
		"keepalives=0&gssencmode=disable&load_balance_hosts=random&sslcompression=0":                     "",
		"fallback_application_name=x&ssl_min_protocol_version=TLSv1.2&client_encoding=UTF8":              "",
		"gssencmode=require":   "gssencmode in the PostgreSQL URL is not supported",
		"sslcrl=revoked.pem":   "sslcrl in the PostgreSQL URL is not supported",
		"keepalives_idle=soon": "keepalives_idle in the PostgreSQL URL must be an integer",
	} {
		t.Run(options, func(t *testing.T) {
			s, err := postgres.Open(t.Context(), url+"&"+options, postgres.Options{Create: true})
			if err == nil {
				must(t, s.Close())
			}
			if (err == nil) != (expectedError == "") || err != nil && !strings.Contains(err.Error(), expectedError) {
				t.Errorf("Open gave %v, expected %q", err, expectedError)
			}
		})
	}
}

func TestStandby(t *testing.T) {
	t.Parallel()
	standby, primary := pgtest.Start(t, "fsync=off"), pgtest.Start(t, "fsync=off")
	url := standby.NewURL()
	open(t, primary.NewURL(), "")
	s := open(t, url, "")
	standby.Demote()

	t.Run("IsNotReady", func(t *testing.T) {
		if _, err := s.Head(t.Context(), ledger.Admin); err != nil {
			t.Errorf("a read gave %v", err)
		}
		if err := s.CheckReady(t.Context()); !errors.Is(err, ledger.ErrStandby) {
			t.Errorf("CheckReady gave %v, expected ErrStandby", err)
		}
	})
	t.Run("IsRefusedByRequirePrimary", func(t *testing.T) {
		_, err := postgres.Open(t.Context(), url, postgres.Options{RequirePrimary: true})
		if err == nil || !strings.Contains(err.Error(), "Name the primary") {
			t.Errorf("Open gave %v, expected advice to name the primary", err)
		}
	})
	t.Run("IsSkippedAmongSeveralHosts", func(t *testing.T) {
		must(t, open(t, strings.Replace(url, standby.Addr, standby.Addr+","+primary.Addr, 1), "").CheckReady(t.Context()))
	})
	t.Run("IsReadyOncePromoted", func(t *testing.T) {
		standby.Exec("postgres", "SELECT pg_promote()")
		must(t, s.CheckReady(t.Context()))
	})
}
