package namecheck_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/erasure"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/namecheck"
)

func checkNames(w *servicetest.Harness, names ...string) namecheck.Result {
	w.Helper()
	result, _ := servicetest.Call[namecheck.Result](w, "check_names", obj{"agent_id": "acme:*", "names": names})
	return result
}

// formatCheck returns the verdict for name, followed by each workspace and its match kind.
func formatCheck(w *servicetest.Harness, name string) string {
	w.Helper()
	c := checkNames(w, name).Checks[0]
	text := c.Verdict
	for _, found := range c.Workspaces {
		text += fmt.Sprintf(" %s=%s", strings.Split(string(found.Workspace), ":")[1], found.Match)
	}
	return text
}

func mustDo(w *servicetest.Harness, operation string, arguments obj) {
	w.Helper()
	_, err := w.CallOperation(operation, arguments)
	w.RequireNoError(err)
}

func TestNames_SearchesAllReadableText(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	former := w.RememberIn("acme:former:u", "We act for Mohammed Al-Rashid.")
	w.CallTool("update_memory", obj{"agent_id": "acme:former:u", "memory_id": former, "retract": true})
	w.RememberIn("acme:closed:u", "The other side.", obj{"party": obj{"name": "Initech Fund II LP", "role": "adverse"}})
	mustDo(w, "close_workspace", obj{"scope": "acme:closed:*", "reason": "settled"})
	w.RememberIn("acme:named:u", "A note.")
	mustDo(w, "update_workspace", obj{"scope": "acme:named:*", "name": "Estate of Ingrid Halvorsen"})
	w.CallTool("create_agent", obj{"agent_id": "acme:described:u", "description": "Counsel to Vandelay Industries"})
	erased := w.RememberIn("acme:erased:u", "A witness.", obj{"party": obj{"name": "Priya Ramaswamy"}})
	w.CallTool("redact_memory", obj{"agent_id": "acme:erased:u", "memory_id": erased, "reason": "r"})
	hidden := w.RememberIn("acme:hidden:u", "We act for Tobias Quennell.")
	w.CallTool("update_memory", obj{"agent_id": "acme:hidden:u", "memory_id": hidden, "quarantine": true, "reason": "r"})
	w.RememberIn("acme:cited:u", "The deed was signed.", obj{"source_uri": "dms://x", "quote": "Signed by Oona Trevelyan", "source": "Walter Skinner"})
	w.CallTool("create_agent", obj{"agent_id": "acme:proposed:u"})
	w.WithKey(access.KeyRequest{Name: "intake", Role: "contributor"}).CallTool("remember", obj{"agent_id": "acme:proposed:u", "content": "We may act for Hooli."})
	for range 2 { // the second pass uses the tenant index, on a cold instance
		for name, expected := range map[string]string{
			"AL-RASHID, Mohammed": "found former=same",
			"Muhammad Alrashid":   "possible former=similar",
			"Initech Fund II":     "found closed=same",
			"Initech Fund III":    "none",
			"Ingrid Halvorsen":    "found named=same",
			"Vandelay Industries": "found described=same",
			"Oona Trevelyan":      "found cited=same",
			"Walter Skinner":      "found cited=same",
			"Hooli":               "found proposed=same",
			"Priya Ramaswamy":     "none",
			"Tobias Quennell":     "none",
			"Wilhelmina Okonkwo":  "none",
		} {
			if actual := formatCheck(w, name); actual != expected {
				t.Errorf("%s: check = %q, expected %q", name, actual, expected)
			}
		}
		for i := range 100 {
			w.RememberIn(fmt.Sprintf("acme:other-%d:u", i), "An ordinary note.")
		}
		w = w.NewInstance(servicetest.BindTenant)
	}
	closed := checkNames(w, "Initech Fund II").Checks[0].Workspaces[0]
	w.Expect("closed.Status", "closed", closed.Status)
	w.Expect("closed.Roles", []string{"adverse"}, closed.Roles)
	w.Expect("closed.Count", 1, closed.Count)
}

func TestNames_FollowsRelatedPartyAndAlias(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	group := w.RememberIn("acme:a:u", "The group.", obj{"party": obj{"name": "Northgate Holdings plc", "related": "Brightwater Logistics Ltd"}})
	w.RememberIn("acme:b:u", "It was renamed.", obj{"party": obj{"name": "Brightwater Logistics", "aka": "Kestrel Freight"}})
	w.RememberIn("acme:c:u", "We sued Kestrel Freight in 2019.")
	w.Expect("formatCheck", "found a=same b=related c=related", formatCheck(w, "Northgate Holdings"))
	w.Expect("formatCheck", "found b=same c=alias a=related", formatCheck(w, "Brightwater Logistics"))
	also := checkNames(w, "Northgate Holdings").Checks[0].Also
	w.Expect("also[0].Name", "Brightwater Logistics Ltd", also[0].Name)
	w.Expect("also[0].Hit.ID", group, also[0].Hit.ID)
	w.Expect("also[len(also)-1].Name", "Kestrel Freight", also[len(also)-1].Name)
}

func TestNames_IsUnaffectedByWalledWorkspace(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant, func(c *service.Config) { c.NoReceipts = true })
	w.RememberIn("acme:a:u", "Our client.", obj{"party": obj{"name": "Northgate Holdings"}})
	w.RememberIn("acme:b:u", "We sued Kestrel Freight in 2019.")
	walled := w.WithKey(access.KeyRequest{Name: "k", Role: "reader", Deny: []string{"acme:secret:*"}})
	before := checkNames(walled, "Northgate Holdings", "Falcon")
	w.RememberIn("acme:secret:u", "Falcon's target.", obj{"party": obj{"name": "Northgate Holdings", "aka": "Kestrel Freight"}})
	mustDo(w, "update_workspace", obj{"scope": "acme:secret:*", "name": "Project Falcon"})
	w.Expect("'%v'", fmt.Sprintf("%v", before.Checks[1]), fmt.Sprintf("%v", checkNames(walled, "Northgate Holdings", "Falcon").Checks[1]))
	w.Expect("formatCheck()", "found a=same", formatCheck(walled, "Northgate Holdings"))
	w.Expect("checkNames().Incomplete", before.Incomplete, checkNames(walled, "Falcon").Incomplete)
	if before.Incomplete == "" {
		w.Errorf(`before.Incomplete = %v, expected != ""`, before.Incomplete)
	}
	w.Expect("checkNames().Incomplete", "", checkNames(w, "Falcon").Incomplete)
}

func TestNames_WritesReceiptWithoutMatch(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.Remember("A note.")
	replayed, err := api.Replay(t.Context(), w.Client(), checkNames(w, "Wilhelmina Okonkwo").Receipt)
	w.RequireNoError(err)
	w.Expect("replayed.Checked", "none: Wilhelmina Okonkwo", replayed.Checked)
	log := w.CallTool("access_log", obj{"agent_id": "acme:*"}).Raw
	w.ExpectContains("log", log, replayed.Read.ID)
	w.ExpectOmits("log", log, "Okonkwo")
	walled := w.WithKey(access.KeyRequest{Name: "k", Role: "admin", Deny: []string{"acme:secret:*"}})
	hidden, _ := api.Replay(t.Context(), walled.Client(), replayed.Read.ID)
	w.Expect("hidden.Checked", "", hidden.Checked)
	request := &erasure.EraseRequest{}
	request.Matching, request.Reason = []string{"Wilhelmina Okonkwo"}, "request 14"
	plan, err := api.Preview[erasure.EraseResult](t.Context(), w.Client(), "erase", request)
	w.RequireNoError(err)
	_, err = plan.Confirm(t.Context())
	w.RequireNoError(err)
	w.ExpectErased("Wilhelmina Okonkwo")

	w.ExpectValidStore()
}

func TestNames_RejectsInvalidRequest(t *testing.T) {
	w := servicetest.New(t)
	w.Remember("A note.")
	w.ExpectError("check_names", obj{"agent_id": "acne:*", "names": "Globex"}, apierror.AgentNotFound)
	w.ExpectError("check_names", obj{"names": make([]string, 0)}, apierror.InvalidArgument)
	w.ExpectError("check_names", obj{"names": strings.Fields(strings.Repeat("Globex ", 21))}, apierror.InvalidArgument, "20")
	w.ExpectError("check_names", obj{"names": "?"}, apierror.InvalidArgument, "too short")
}
