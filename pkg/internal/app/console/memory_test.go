package console

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
)

type obj = servicetest.Object

// user has a browser that is signed in to a console.
type user struct {
	*servicetest.Harness
	browser *http.Client
	base    string
}

func newSignedInUser(w *servicetest.Harness) user { return signInLocal(w, w.Client()) }

func signInLocal(w *servicetest.Harness, call api.Client) user {
	c := NewLocal(call, "m.db")
	server := httptest.NewServer(c)
	w.Cleanup(server.Close)
	jar, _ := cookiejar.New(nil)
	s := user{w, &http.Client{Jar: jar}, server.URL + c.path}
	s.read(s.browser.Get(server.URL + c.Link()))
	return s
}

func (s user) read(resp *http.Response, err error) string {
	s.Helper()
	s.RequireNoError(err)
	defer resp.Body.Close()
	page, _ := io.ReadAll(resp.Body)
	return string(page)
}

func (s user) get(page string, pairs ...string) string {
	return s.read(s.browser.Get(s.base + format.Link(page, pairs...)[2:]))
}

// postMemoryForm posts one of a memory's forms.
func (s user) postMemoryForm(id string, pairs ...string) string {
	form := format.MergeValues(url.Values{"reason": {"checked"}, "last": {"1"}, "version": {"1"}, "action": {"correct"}}, pairs...)
	return s.read(s.browser.PostForm(s.base+format.Link("memory", "agent", servicetest.Jdoe, "id", id)[2:], form))
}

// expectPage checks that page matches each of patterns. A pattern that starts with ! must not match.
func (s user) expectPage(page string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		pattern, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?s)"+pattern).MatchString(page) == absent {
			s.Errorf("expected %q to match: %v, in\n%s", pattern, !absent, page[max(0, strings.Index(page, "<main")):])
		}
	}
}

func TestMemoryPage_ShowsOperationWarnings(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 5%.")
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 5% from tomorrow."), "will mean another day")
	id = s.Remember("A rare condition.", obj{"title": "A rare condition"})
	s.expectPage(s.postMemoryForm(id, "action", "redact", "fields", "content", "confirm", "on"), "may repeat the content", `status erased`, "!status current")
	s.expectPage(s.get("erased", "agent", "acme:matter-4711"), "A rare condition")
	s.expectPage(s.get("memory", "agent", servicetest.Jdoe, "id", id, "warning", "call this number", "done", "saved"), "!call this number", "!Saved")
}

func TestMemoryPage_RestoresRetractedMemoryOnlyByReinstate(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 5%.")
	s.expectPage(s.postMemoryForm(id, "action", "retract", "valid_from", "2026-01-05"), "No longer true from 5 Jan 2026", "!>true from", "!Correct or update")
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 5%.", "version", "2", "last", "2"), "cannot be corrected")
	s.ExpectHits("recall_current", obj{})
	s.postMemoryForm(id, "action", "reinstate", "last", "2")
	s.ExpectHits("recall_current", obj{}, "The rate is 5%./current")
}

func TestMemoryPage_CorrectionKeepsPlannedVersion(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 4%.", obj{"tags": "old"})
	s.CallTool("update_memory", obj{"memory_id": id, "content": "The rate is 6%.", "valid_from": "2026-06-01", "tags": "new"})
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 5%.", "tags", "old", "last", "2"), "Saved as a new version", "!overrides")
	hits := s.ExpectHits("recall_current", obj{}, "The rate is 6%./upcoming", "The rate is 5%./current").Results
	s.Expect("tags of the upcoming version", []string{"old"}, hits[0].Metadata.Tags)
	s.Expect("tags of the current version", []string{"old"}, hits[1].Metadata.Tags)
	s.ExpectHits("recall_current", obj{"valid_at": "2026-01-01"}, "The rate is 5%./current")
	s.SetDate("2026-07-01").ExpectHits("recall_current", obj{}, "The rate is 6%./current")
}

func TestMemoryPage_SavesDuplicateSubmissionOnce(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 4%.")
	for range 2 {
		s.expectPage(s.postMemoryForm(id, "content", "The rate is 5%."), "Saved as a new version", "!Someone changed")
	}
	s.Expect("len(Versions)", 2, len(s.CallTool("history", obj{"memory_id": id}).Versions))
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 7%."), "Someone changed", `<details class="card" open>.*The rate is 7%`)
}

func TestMemoryPage_DistinguishesChangesWithSameReason(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("Rent is 100.")
	s.expectPage(s.postMemoryForm(id, "content", "Rent is 100.", "due_time", "10:00"), "a time and no date")
	s.expectPage(s.postMemoryForm(id, "content", "Rent is 100.", "tags", "a"), "Saved as a new version")
	s.expectPage(s.postMemoryForm(id, "content", "Rent is 100.", "due_at", "2027-02-02"), "Someone changed", "!Saved as")
	s.expectPage(s.postMemoryForm(id, "content", "Rent is 100.", "valid_from", "2027-02-02"), "Someone changed", "!Saved as")
}

func TestMemoryPage_KeepsFormAfterFailedSave(t *testing.T) {
	w := servicetest.New(t)
	s, id := newSignedInUser(w), w.Remember("The rate is 4%.")
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 5%.", "valid_from", "soon"), "Not done", `<details class="card" open>.*The rate is 5%`)
	w.RequireNoError(w.Store.(io.Closer).Close())
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 5%."), "The rate is 5%.*Try again", "!sql:")
}

func TestMemoryPage_SavesFormValuesExactly(t *testing.T) {
	for name, c := range map[string]struct {
		form              []string
		title, uri, quote string
	}{
		"new text":      {[]string{"content", "The rate is four per cent."}, "Rate", "dms://a.pdf", "four per cent"},
		"new quote":     {[]string{"quote", "4 per cent"}, "Rate", "dms://a.pdf", "4 per cent"},
		"quote emptied": {[]string{"quote", ""}, "Rate", "dms://a.pdf", ""},
		"title emptied": {[]string{"title", ""}, "The rate is 4%.", "dms://a.pdf", "four per cent"},
		"nothing cited": {[]string{"source_uri", "", "quote", ""}, "Rate", "", ""},
		"the word none": {[]string{"quote", "None"}, "Rate", "dms://a.pdf", "None"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSignedInUser(servicetest.New(t))
			id := s.Remember("The rate is 4%.", obj{"title": "Rate", "source_uri": "dms://a.pdf", "quote": "four per cent"})
			original := []string{"content", "The rate is 4%.", "title", "Rate", "source_uri", "dms://a.pdf", "quote", "four per cent"}
			s.expectPage(s.postMemoryForm(id, slices.Concat(original, c.form)...), "Saved as a new version")
			hit := s.CallTool("recall_current", obj{"query": "*"}).Results[0]
			cited := cmp.Or(hit.Metadata.Citation, &memory.Citation{})
			s.Expect("title", c.title, hit.Title)
			s.Expect("source_uri", c.uri, cited.SourceURI)
			s.Expect("quote", c.quote, cited.Quote)
		})
	}
}

func TestMemoryPage_MergesConcurrentChangeAfterConflict(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 4%.")
	s.CallTool("update_memory", obj{"memory_id": id, "tags": "checked"})
	s.expectPage(s.postMemoryForm(id, "content", "The rate is 5%."), "Someone changed", `name="last" value="2".*The rate is 5%.*name="tags" value="checked"`)
}

func TestMemoryPage_DoesNotPrefillReasonOfRejectedRedaction(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 4%.")
	s.SetHold(servicetest.Matter)
	s.expectPage(s.postMemoryForm(id, "action", "redact", "fields", "content", "confirm", "on", "reason", "Request 14"),
		"legal hold", "not saved.*Request 14", `!value="Request 14"`)
}

func TestMemoryPage_KeepsFormWhenEndpointIsDown(t *testing.T) {
	failingClient := func(context.Context, string, []byte) ([]byte, error) { return nil, io.ErrUnexpectedEOF }
	s := signInLocal(servicetest.New(t), failingClient)
	s.expectPage(s.postMemoryForm("m1", "content", "The rate is 5%."), `action="./memory\?agent=.*The rate is 5%.*Try again`)
}

func TestPages_ShowTimesInTenantZone(t *testing.T) {
	tokyo, _ := time.LoadLocation("Asia/Tokyo")
	s := newSignedInUser(servicetest.New(t, func(c *service.Config) { c.Rules.Zone = tokyo }))
	s.Remember("Noon in London.")
	s.expectPage(s.get("search"), "10 Jan 2026, 21:00 JST")
}

func TestPages_AcceptWorkspaceWithoutWildcard(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	s.ImportRows(45, func(i int) importer.Row {
		return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("clause ", i), Title: "Heading"}}
	})
	s.SetHold(servicetest.Matter)
	for _, page := range []string{"search", "brief", "deadlines", "timeline", "parties", "manage", "add", "audit", "reads", "verify", "reviews", "erased"} {
		s.expectPage(s.get(page, "agent", "acme:matter-4711"), "!note bad")
	}
	s.expectPage(s.get("search", "agent", "acme:matter-4711", "offset", "20"), "Results 21 to 40, and there are more", "Heading", "Previous results")
	s.expectPage(s.get("audit", "action", "set_hold"), "set hold</td>", "!remember</td>", "!./memory")
	s.expectPage(s.get("audit", "principal", "nobody"), "No such entry")
}

func TestMemoryPage_ReinstateRestoresEachPeriod(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("The rate is 4%.")
	s.CallTool("update_memory", obj{"memory_id": id, "content": "The rate is 6%.", "valid_from": "2026-06-01"})
	s.postMemoryForm(id, "action", "retract", "last", "2")
	for range 2 {
		s.expectPage(s.postMemoryForm(id, "action", "reinstate", "last", "3"), "The retraction is undone", "!note bad")
	}
	s.ExpectHits("recall_current", obj{}, "The rate is 6%./upcoming", "The rate is 4%./current")
	s.SetDate("2026-07-01").ExpectHits("recall_current", obj{}, "The rate is 6%./current")
}
