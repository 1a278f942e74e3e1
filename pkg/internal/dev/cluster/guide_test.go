//go:build withtools

package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/pgtest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/evidence/checkpoint"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger/postgres"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

// The guide's commands run unchanged. The test provides the two servers and the proxy in front of them.
func TestDocs_PostgresGuide(t *testing.T) {
	guide, err := os.ReadFile(filepath.Join(testenv.Root(), "docs/postgres.md"))
	requireNoError(t, err)
	var before, after string
	script := &before
	for _, block := range shellBlock.FindAllStringSubmatch(string(guide), -1) {
		if strings.HasPrefix(block[1], "memanto-mcp serve") {
			script = &after
		} else {
			*script += block[1]
		}
	}
	if !strings.Contains(after, postgres.VacuumStatement) {
		t.Errorf("the guide lacks %s", postgres.VacuumStatement)
	}

	var servers []*server
	var turn atomic.Int32
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse(servers[int(turn.Add(1))%len(servers)].url)
		r.SetURL(target)
	}})
	defer proxy.Close()
	database := pgtest.Start(t)
	certificate := database.EnableTLS(proxy.TLS.Certificates[0])
	// The first user of a managed database has these rights, and is no superuser.
	database.Exec("postgres", "CREATE ROLE dba LOGIN CREATEDB CREATEROLE PASSWORD '"+pgtest.Password+"'")
	s := deployment{TB: t, dir: t.TempDir()}
	s.env = []string{
		"ADMIN_URL=" + database.URL("dba", "postgres"), "DB_HOST=" + database.Addr, "DB_PASSWORD=" + pgtest.Password,
		"PUBLIC_URL=" + proxy.URL, "PGSSLROOTCERT=" + certificate, "CURL_CA_BUNDLE=" + certificate, "SSL_CERT_FILE=" + certificate,
		"NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1", "XDG_DATA_HOME=" + s.dir,
	}
	shell := func(script string) string {
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", `PATH="$0:$PATH"; `+script,
			filepath.Dir(testenv.BuildBinary(t, "local/memanto-mcp")))
		cmd.Env, cmd.Dir = testenv.Environ(s.env...), s.dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	exported := shell(before + "env")
	s.env = append(s.env, regexp.MustCompile(`(?m)^MEMANTO_.*`).FindAllString(exported, -1)...)
	servers = append(servers, s.startServer(), s.startServer())
	output := shell(after)
	for _, expected := range []string{"60 days", `memanto_calls_total{outcome="ok",tool=`, "PostgreSQL keeps its own copies", "ok    disk"} {
		if !strings.Contains(output, expected) {
			t.Errorf("the commands never said %q:\n%s", expected, output)
		}
	}
	if strings.Contains(output+s.log(), pgtest.Password) {
		t.Error("the password was printed")
	}
}

func TestServe_HealthMetricsAndShutdown(t *testing.T) {
	database := pgtest.Start(t)
	signing, err := checkpoint.NewKey()
	keyFile, kept := filepath.Join(t.TempDir(), "key"), t.TempDir()
	requireNoError(t, errors.Join(err, os.WriteFile(keyFile, signing, 0o400)))
	s := newDeployment(t, database.NewURL(), "MEMANTO_SIGNING_KEY_FILE="+keyFile, "MEMANTO_CHECKPOINT_DIR="+kept, "MEMANTO_RETENTION=type:event=1d")
	acme, reader := s.createKey("acme"), s.run("keys", "create", "--name", "app", "--role", "reader", "--scope", "globex:*")
	for _, agent := range []string{"acme:falcon:ann", "globex:m:ann"} {
		s.run("remember", "--agent", agent, "--create", "The notice period is 60 days.")
	}
	first, second := s.startServer(), s.startServer()
	waitUntil(t, "each tenant got a checkpoint and a run of retention", func() bool {
		files, _ := filepath.Glob(filepath.Join(kept, "*.jws"))
		return len(files) == 2 && strings.Count(s.log(), `"msg":"retention"`) == 2
	})
	if runs := s.run("retention", "runs", "--json"); strings.Count(runs, `"scope"`) != 2 {
		t.Errorf("two servers made these runs for two tenants: %s", runs)
	}

	first.call(t, acme, "recall", obj{"agent_id": "acme:falcon:ann", "query": "notice"})
	metrics, err := send(http.MethodGet, first.url+"/metrics", acme, nil)
	if requireNoError(t, err); !strings.Contains(string(metrics), `tool="recall"} 1`) || regexp.MustCompile("acme|falcon|notice").Match(metrics) {
		t.Errorf("the metrics are:\n%s", metrics)
	}
	status := func(path, key string) int {
		_, err := send(http.MethodGet, second.url+path, key, nil)
		if refused, ok := errors.AsType[statusError](err); ok {
			return refused.status
		}
		requireNoError(t, err)
		return http.StatusOK
	}
	got := []int{status("/metrics", ""), status("/metrics", reader), status("/readyz", "")}
	database.Crash()
	waitUntil(t, "/readyz failed", func() bool { return status("/readyz", "") == http.StatusServiceUnavailable })
	got = append(got, status("/healthz", ""))
	database.Restart()
	waitUntil(t, "/readyz passed again", func() bool { return status("/readyz", "") == http.StatusOK })
	if expected := []int{401, 403, 200, 200}; !slices.Equal(got, expected) {
		t.Errorf("got the statuses %v, expected %v", got, expected)
	}

	if entry := s.run("setup", "cursor", "--print"); strings.Contains(entry, pgtest.Password) || !strings.Contains(entry, database.Addr) {
		t.Errorf("a host would get %s", entry)
	}
	expectGracefulShutdown(t, second, acme)
}

// expectGracefulShutdown sends SIGTERM to a server during a request, which it must still complete.
func expectGracefulShutdown(t *testing.T, s *server, key string) {
	const body = `{"agent_id":"acme:falcon:ann","content":"Written while the server stops."}`
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	requireNoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /v1/remember HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", key, len(body))
	replies := bufio.NewReader(conn)
	next := func() int {
		response, err := http.ReadResponse(replies, nil)
		requireNoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	next() // the handler is waiting for the body
	requireNoError(t, s.Process.Signal(syscall.SIGTERM))
	waitUntil(t, "it stopped listening", func() bool {
		_, err := send(http.MethodGet, s.url+"/healthz", "", nil)
		return err != nil
	})
	fmt.Fprint(conn, body)
	if status, err := next(), s.Wait(); status != http.StatusOK || err != nil {
		t.Errorf("the last request got %d, and the server ended with %v", status, err)
	}
}
