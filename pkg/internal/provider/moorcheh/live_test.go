//go:build live

package moorcheh

import (
	"crypto/rand"
	"os"
	"testing"
)

// This test needs a free namespace in the plan, and deletes the namespace afterwards.
func TestLive(t *testing.T) {
	key := os.Getenv("MOORCHEH_API_KEY")
	if key == "" {
		t.Fatal("set MOORCHEH_API_KEY to test against the live service")
	}
	client, err := New(os.Getenv("MOORCHEH_BASE_URL"), StaticKey(key))
	must(t, err)
	exerciseAPI(t, client, "memanto-test-"+rand.Text()[:8])
}
