package console

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/console/format"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/importer"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func (s user) post(page string, pairs ...string) string {
	return s.read(s.browser.PostForm(s.base+page, format.MergeValues(url.Values{}, pairs...)))
}

func TestSubjectPage_LabelsQuarantine(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	id := s.Remember("Jane Roe owes 300.")
	s.CallTool("update_memory", obj{"memory_id": id, "quarantine": true, "reason": "disputed"})
	s.expectPage(s.post("subject", "matching", "Jane Roe"), "<h3>quarantined", "disputed", "!<h3>[^<]*erased")
}

func TestSubjectAndErasePages_ShowNearMatchesAndAcceptWorkspace(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	s.Remember("Ann Lee called.")
	s.Remember("Joann Leeds is the landlord.")
	for _, page := range []string{"subject", "erase"} {
		s.expectPage(s.post(page, "matching", "Ann Lee", "reason", "r"), "also holds 1 memory", "1 near match", "<bdi>Joann Leeds</bdi>", "!landlord")
		s.expectPage(s.post(page, "within", servicetest.Matter, "reason", "r"), "Ann Lee called", "landlord")
		s.expectPage(s.post(page, "matching", " ", "reason", "r"), "!Ann Lee called", "name, address or number")
	}
	if file := s.post("subject", "matching", "Ann Lee", "download", "json"); strings.Contains(file, "Joann") {
		t.Errorf("the file for Ann Lee names another person:\n%s", file)
	}
}

func TestErasePage_PaginatesPreviewAndKeepsFormOnCancel(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	s.ImportRows(70, func(i int) importer.Row {
		return importer.Row{Draft: memory.Draft{Content: fmt.Sprint("Ann Lee paid invoice ", i)}}
	})
	form := []string{"matching", "Ann Lee", "reason", "Request 14"}
	preview := s.post("erase", form...)
	s.Expect("preview", rowsPerPage, strings.Count(preview, "paid invoice"))
	s.expectPage(preview, "In 1 matter", "1 to 50 of 70")
	s.expectPage(s.post("erase", append(form, "offset", "50")...), "51 to 70 of 70")
	form = append(form, "token", regexp.MustCompile(`name="token" value="([^"]+)"`).FindStringSubmatch(preview)[1])
	s.expectPage(s.post("erase", append(form, "cancel", "yes")...), "Ann Lee</textarea>", `value="Request 14"`, "!Erased text")
	s.expectPage(s.post("erase", form...), "Erased text of 70 records", `href="data:application/json;base64,`)
}

func TestKeysPage_TakesPersonAndShowsInheritedWalls(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	s.WithKey(access.KeyRequest{Name: "tom", Role: "reader"})
	_, err := s.CallOperation("set_wall", servicetest.Object{"scope": servicetest.Matter, "person": "tom", "reason": "r"})
	s.RequireNoError(err)
	create := []string{"action", "create", "name", "laptop", "role", "reader"}
	s.expectPage(s.post("keys", create...), "is required", `name="person"`, `"Walls">acme:matter-4711`, "!Make the key")
	s.expectPage(s.post("keys", append(create, "person", "tom")...), "Walled off: acme:matter-4711", "Make the key")
}

func TestKeysPage_PreviewValidatesWithoutCreatingKey(t *testing.T) {
	s := newSignedInUser(servicetest.New(t))
	s.Remember("A fact.")
	s.WithKey(access.KeyRequest{Name: "taken", Role: "reader", Deny: []string{servicetest.Matter}})
	create := []string{"action", "create", "name", "new", "role", "reader"}
	for _, invalidField := range [][]string{{"name", "taken"}, {"expires", "2020-01-01"}, {"scope", "acme:matter-*"}} {
		s.expectPage(s.post("keys", append(create, invalidField...)...), "Not done", "!Make the key")
	}
	s.expectPage(s.post("keys", create...), "Make the key", "!<td>new</td>", "!mmk_")
	update := []string{"action", "update", "name", "taken"}
	s.expectPage(s.post("keys", append(update, "lift", "acme:matter-9")...), "has no wall", "!Changed")
	s.expectPage(s.post("keys", append(update, "deny", servicetest.Matter)...), "nothing was changed")
	s.expectPage(s.post("keys", append(update, "lift", servicetest.Matter)...), "Change the key", `"Walls">acme:matter-4711`)
}
