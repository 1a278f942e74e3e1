//go:build unix

// Package pgtest runs a real PostgreSQL server, and PgBouncer, for tests. Only tests import it.
package pgtest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/retry"
)

// Password is the password of every role.
const Password = "s3cret-of-the-role"

// Server is one cluster, on a loopback port of its own.
type Server struct {
	Addr string
	// Dir is the cluster's directory.
	Dir       string
	t         testing.TB
	settings  []string
	process   *exec.Cmd
	databases atomic.Int32
}

// Start creates a cluster that runs until the test ends. Each setting is NAME=VALUE.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	home, err := os.MkdirTemp("", "pgtest-") // t.TempDir is not accessible to other users
	requireNoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	requireNoError(t, os.Chmod(home, 0o777))
	s := &Server{Addr: testenv.ReserveAddr(t), Dir: filepath.Join(home, "data"), t: t, settings: settings}
	passwords := filepath.Join(home, "password")
	requireNoError(t, os.WriteFile(passwords, []byte(Password), 0o644))
	out, err := s.newUnprivilegedCommand("initdb", "--no-sync", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", passwords,
		"-E", "UTF8", "--locale", "C", s.Dir).CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Restart()
	t.Cleanup(s.Crash)
	return s
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newUnprivilegedCommand prepares a program that refuses to run as root.
func (s *Server) newUnprivilegedCommand(tool string, arguments ...string) *exec.Cmd {
	path, err := filepath.EvalSymlinks(testenv.FindTool(s.t, tool))
	requireNoError(s.t, err)
	cmd := exec.Command(path, arguments...)
	cmd.Dir = filepath.Dir(s.Dir)
	if os.Getuid() == 0 {
		nobody, err := user.Lookup("nobody")
		requireNoError(s.t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
	return cmd
}

// Restart starts the server after Crash, and waits until it takes connections.
func (s *Server) Restart() {
	host, port, _ := net.SplitHostPort(s.Addr)
	arguments := []string{"-D", s.Dir, "-h", host, "-p", port, "-k", ""}
	for _, setting := range s.settings {
		arguments = append(arguments, "-c", setting)
	}
	s.process = s.newUnprivilegedCommand("postgres", arguments...)
	requireNoError(s.t, s.process.Start())
	starting := retry.Policy{InitialDelay: 10 * time.Millisecond, MaxDelay: 100 * time.Millisecond, MaxElapsed: time.Minute}
	ask := func() error { return s.tryStatement(s.URL("postgres", "postgres"), "SELECT") }
	requireNoError(s.t, starting.While(s.t.Context(), func(error) bool { return true }, ask))
}

// Crash is an immediate stop: nothing is flushed, and the next start recovers from the log.
func (s *Server) Crash() {
	_ = s.process.Process.Signal(syscall.SIGQUIT)
	_ = s.process.Wait()
}

// Demote restarts the server as a hot standby that follows no primary. SELECT pg_promote() undoes that.
func (s *Server) Demote() {
	s.Exec("postgres", "CHECKPOINT")
	s.Crash()
	requireNoError(s.t, os.WriteFile(filepath.Join(s.Dir, "standby.signal"), nil, 0o666))
	requireNoError(s.t, os.Chmod(filepath.Join(s.Dir, "standby.signal"), 0o666))
	s.Restart()
}

// URL returns the connection URL of a database for a role. The role postgres is the superuser.
func (s *Server) URL(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, Password, s.Addr, database)
}

// NewDatabase creates an empty database and an unprivileged owner role, and returns their shared name.
func (s *Server) NewDatabase() string {
	name := fmt.Sprint("memanto", s.databases.Add(1))
	s.Exec("postgres", fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, Password))
	s.Exec("postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name))
	return name
}

// NewURL is the URL of a NewDatabase, for its owner.
func (s *Server) NewURL() string {
	name := s.NewDatabase()
	return s.URL(name, name)
}

// Exec runs a statement as the superuser.
func (s *Server) Exec(database, statement string) {
	s.t.Helper()
	requireNoError(s.t, s.tryStatement(s.URL("postgres", database), statement))
}

func (s *Server) tryStatement(url, statement string) error {
	conn, err := pgx.Connect(s.t.Context(), url)
	if err != nil {
		return err
	}
	defer conn.Close(s.t.Context())
	_, err = conn.Exec(s.t.Context(), statement)
	return err
}

// Run returns the output of a client, such as psql or pg_dump.
func (s *Server) Run(tool string, arguments ...string) string {
	s.t.Helper()
	out, err := testenv.Command(s.t, tool, arguments...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", tool, err, out)
	}
	return strings.TrimSpace(string(out))
}

// StartPooler starts PgBouncer in transaction mode for the owners of the first databases. It returns a function that rewrites a
// URL to connect through it.
func (s *Server) StartPooler() func(url string) string {
	addr := testenv.ReserveAddr(s.t)
	host, port, _ := net.SplitHostPort(s.Addr)
	_, ownPort, _ := net.SplitHostPort(addr)
	users, settings := filepath.Join(s.Dir, "..", "users"), filepath.Join(s.Dir, "..", "pgbouncer.ini")
	var roles []byte
	for n := range 100 {
		roles = fmt.Appendf(roles, "\"memanto%d\" %q\n", n, Password)
	}
	requireNoError(s.t, os.WriteFile(users, roles, 0o644))
	requireNoError(s.t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = plain
auth_file = %[4]s
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`, host, port, ownPort, users), 0o644))
	pooler := s.newUnprivilegedCommand("pgbouncer", settings)
	requireNoError(s.t, pooler.Start())
	s.t.Cleanup(func() {
		_ = pooler.Process.Kill()
		_ = pooler.Wait()
	})
	testenv.WaitForPort(s.t, addr)
	return func(url string) string { return strings.Replace(url, s.Addr, addr, 1) }
}

// NewStoreFactory returns a function that opens an empty store until a test ends. It reuses databases, because creating one is
// slow.
func (s *Server) NewStoreFactory() func(testing.TB) ledger.Store {
	return s.NewPooledStoreFactory(func(url string) string { return url })
}

// NewPooledStoreFactory is NewStoreFactory with the URL rewriter that StartPooler returns.
func (s *Server) NewPooledStoreFactory(pooled func(url string) string) func(testing.TB) ledger.Store {
	type database struct {
		store   *postgres.Store
		sweeper *pgx.Conn
	}
	free := make(chan database, 100)
	return func(t testing.TB) ledger.Store {
		var db database
		select {
		case db = <-free:
		default:
			name := s.NewDatabase()
			store, err := postgres.Open(t.Context(), pooled(s.URL(name, name)), postgres.Options{Create: true})
			requireNoError(t, err)
			s.t.Cleanup(func() { _ = store.Close() })
			db.store = store
			db.sweeper, err = pgx.Connect(t.Context(), s.URL("postgres", name))
			requireNoError(t, err)
		}
		t.Cleanup(func() {
			for _, table := range Tables {
				_, err := db.sweeper.Exec(context.Background(), "DELETE FROM memanto."+table)
				requireNoError(t, err)
			}
			free <- db
		})
		return db.store
	}
}

// Tables lists the store's tables.
var Tables = []string{"entries", "heads", "progress", "vectors", "files", "receipts", "notes"}

// EnableTLS restarts the server with a certificate for 127.0.0.1, and returns a file that has it.
func (s *Server) EnableTLS(certificate tls.Certificate) (file string) {
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	requireNoError(s.t, err)
	info, err := os.Stat(s.Dir)
	requireNoError(s.t, err)
	owner := info.Sys().(*syscall.Stat_t)
	for name, block := range map[string]*pem.Block{
		"server.crt": {Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}, "server.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		requireNoError(s.t, os.WriteFile(filepath.Join(s.Dir, name), pem.EncodeToMemory(block), 0o600))
		requireNoError(s.t, os.Chown(filepath.Join(s.Dir, name), int(owner.Uid), int(owner.Gid)))
	}
	s.settings = append(s.settings, "ssl=on")
	s.Crash()
	s.Restart()
	return filepath.Join(s.Dir, "server.crt")
}
