//go:build live

package stacktest_test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/e2e"
)

// TestLiveStack calls every tool on a deployed stack. It leaves the audit rows of one deleted agent there.
func TestLiveStack(t *testing.T) {
	url, token, tenant := os.Getenv("MEMANTO_URL"), os.Getenv("MEMANTO_AUTH_TOKEN"), os.Getenv("MEMANTO_TENANT")
	if url == "" || token == "" || tenant == "" {
		t.Fatal("set MEMANTO_URL, MEMANTO_AUTH_TOKEN and MEMANTO_TENANT")
	}
	callEveryTool(t, e2e.HTTP(t, url, token), tenant+":self-test:"+strings.ToLower(rand.Text()), func() {})
}
