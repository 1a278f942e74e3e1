//go:build withtools

package cluster

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

type obj = map[string]any

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deployment contains the settings that several commands and servers share.
type deployment struct {
	testing.TB
	dir string
	env []string
}

func newDeployment(t testing.TB, db string, env ...string) deployment {
	dir := t.TempDir()
	return deployment{t, dir, append(env, "MEMANTO_DB="+db, "XDG_DATA_HOME="+dir, "MEMANTO_RATE_LIMIT=0")}
}

func (s deployment) command(arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), testenv.BuildBinary(s, "local/memanto-mcp"), arguments...)
	cmd.Env, cmd.Dir = testenv.Environ(s.env...), s.dir
	return cmd
}

func (s deployment) run(arguments ...string) string {
	s.Helper()
	var stderr bytes.Buffer
	cmd := s.command(arguments...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%v: %v\n%s%s", arguments, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s deployment) createKey(tenant string) string {
	return s.run("keys", "create", "--name", "app", "--role", "operator", "--scope", tenant+":*")
}

type server struct {
	*exec.Cmd
	url string
}

var address = regexp.MustCompile(`http://[\d.:]+`)

// startServer starts a server, and appends its log to the deployment's.
func (s deployment) startServer() *server {
	s.Helper()
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	requireNoError(s, err)
	defer log.Close()
	started := &server{Cmd: s.command("serve", "--addr", "127.0.0.1:0")}
	started.Stderr = log
	out, err := started.StdoutPipe()
	requireNoError(s, err)
	requireNoError(s, started.Start())
	s.Cleanup(started.kill)
	line, _ := bufio.NewReader(out).ReadString('\n')
	if started.url = address.FindString(line); started.url == "" {
		s.Fatalf("the server did not start: %s", s.log())
	}
	return started
}

func (s deployment) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

func (s *server) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

type reply struct {
	ID, Receipt, Key string
	Pending          []string
	Results          []struct{ Content string }
}

// statusError is a response with an error status.
type statusError struct {
	status int
	body   string
}

func (r statusError) Error() string { return fmt.Sprint(r.status, " ", r.body) }

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}

func send(method, url, key string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = statusError{response.StatusCode, string(body)}
	}
	return body, err
}

func (s *server) tryCall(key, operation string, arguments obj) (r reply, err error) {
	body, _ := json.Marshal(arguments)
	if body, err = send(http.MethodPost, s.url+"/v1/"+operation, key, body); err != nil {
		return r, err
	}
	return r, json.Unmarshal(body, &r)
}

func (s *server) call(t testing.TB, key, operation string, arguments obj) reply {
	t.Helper()
	r, err := s.tryCall(key, operation, arguments)
	requireNoError(t, err)
	return r
}
