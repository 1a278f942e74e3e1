//go:build withtools

package local_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestServe_RequiresCredentialByDefault(t *testing.T) {
	h := newHome(t)
	connect := h.startListener(`claude mcp add --transport http memanto (.*)`, nil, "serve")
	url, header, _ := strings.Cut(connect, " --header ")
	expanded, err := exec.Command("sh", "-c", "printf %s "+header).Output()
	if err != nil {
		t.Fatal(err)
	}
	for authorization, expected := range map[string]int{"": 401, "Bearer guess": 401, strings.TrimPrefix(string(expanded), "Authorization: "): 200} {
		request, _ := http.NewRequest(http.MethodPost, strings.TrimSuffix(url, "/mcp")+"/v1/list_agents", strings.NewReader("{}"))
		request.Header.Set("Authorization", authorization)
		resp, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = resp.Body.Close(); resp.StatusCode != expected {
			t.Errorf("with %q: got %d, expected %d", authorization, resp.StatusCode, expected)
		}
	}
	if info, err := os.Stat(filepath.Join(h.dir, "m.db.token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file is %v, %v", info, err)
	}
}

func TestCommand_UsesLocalTimeZone(t *testing.T) {
	h := newHome(t)
	endpoint := []string{"MEMANTO_URL=" + h.serve("MEMANTO_AUTH_TOKEN=t0ken", "TZ=Asia/Tokyo"), "MEMANTO_AUTH_TOKEN=t0ken"}
	for _, env := range [][]string{nil, endpoint} {
		cmd := h.newCommand("", "remember", "--agent", "acme:m:jdoe", "--create", "--due-at", "2027-01-15", "--json", fmt.Sprint("File ", len(env)))
		cmd.Env = append(append(cmd.Env, env...), "TZ=America/Los_Angeles")
		if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("2027-01-15T23:59:59.999999-08:00")) {
			t.Errorf("with %v: %v, %s", env, err, out)
		}
	}
}
