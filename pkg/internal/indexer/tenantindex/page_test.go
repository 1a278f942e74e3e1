package tenantindex

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
)

func TestBlankDigest_RemovesOnlyItsAgentsTerms(t *testing.T) {
	ann := Digest{Summary: Summary{Agent: "a:m:ann", Seq: 2, Count: 1}, times: []memory.Instant{5, 9}, terms: map[string]bool{"lease": false}}
	bob := Digest{Summary: Summary{Agent: "a:m:bob", Seq: 1}, times: []memory.Instant{7}, terms: map[string]bool{"lease": true, "gout": false}}
	page, err := MergeInMemory(nil, []Digest{bob, ann})
	if err == nil {
		page, err = MergeInMemory(page, []Digest{BlankDigest(bob.Agent)})
	}
	if err != nil {
		t.Fatal(err)
	}
	actual, err := page.mergeDigests(nil)
	expected := []Digest{ann, {Summary: Summary{Agent: bob.Agent, Blank: true}, times: []memory.Instant{}, terms: map[string]bool{}}}
	if diff := cmp.Diff(expected, actual, cmp.AllowUnexported(Digest{}, Summary{})); diff != "" || err != nil {
		t.Errorf("%v (-expected +actual):\n%s", err, diff)
	}
}
