package namecheck_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/service/namecheck"
)

// withTenantIndex adds enough agents for a check to use the tenant index, and returns a new instance on the store.
func withTenantIndex(w *servicetest.Harness) *servicetest.Harness {
	for i := range 100 {
		w.RememberIn(fmt.Sprintf("acme:other-%d:u", i), "An ordinary note.")
	}
	return w.NewInstance(servicetest.BindTenant)
}

func TestNames_ReportsQuarantineAsIncomplete(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	id := w.RememberIn("acme:hidden:u", "Our client.", obj{"party": obj{"name": "Tobias Quennell"}})
	w.CallTool("update_memory", obj{"agent_id": "acme:hidden:u", "memory_id": id, "quarantine": true, "reason": "r"})
	run := func(name string, w *servicetest.Harness) {
		reader := w.WithKey(access.KeyRequest{Name: name, Role: "reader"})
		t.Run(name+"/reader cannot tell whether the hidden text matches", func(t *testing.T) {
			matching, other := checkNames(reader, "Tobias Quennell"), checkNames(reader, "Wilhelmina Okonkwo")
			if !strings.Contains(matching.Incomplete, "quarantine") || matching.Incomplete != other.Incomplete {
				t.Errorf("incomplete is %q for the hidden party and %q for another name", matching.Incomplete, other.Incomplete)
			}
		})
		t.Run(name+"/admin is told only of a match", func(t *testing.T) {
			matching, other := checkNames(w, "Tobias Quennell"), checkNames(w, "Wilhelmina Okonkwo")
			if !strings.Contains(matching.Incomplete, "acme:hidden:u") || len(matching.Checks[0].Workspaces) > 0 || other.Incomplete != "" {
				t.Errorf("got %+v for the hidden party and %+v for another name", matching, other)
			}
		})
	}
	run("small", w)
	run("indexed", withTenantIndex(w))
}

func TestNames_FindsAbbreviationsAndInitialisms(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	for workspace, party := range map[string]string{
		"a": "Halden Manufacturing", "b": "Institute of Hospital Management", "c": "Okafor Bros", "d": "Univ. of Leeds", "e": "N.R.W.",
	} {
		w.RememberIn("acme:"+workspace+":u", "Our client.", obj{"party": obj{"name": party}})
	}
	expected := map[string]string{
		"Halden Mfg.": "possible a=similar", "IHM": "possible b=similar", "Okafor Brothers": "possible c=similar",
		"University of Leeds": "possible d=similar", "Northern Rail Works": "possible e=similar", "IHN": "none",
	}
	run := func(name string, w *servicetest.Harness) {
		t.Run(name, func(t *testing.T) {
			outcomes := map[string]string{}
			for name := range expected {
				outcomes[name] = formatCheck(w, name)
			}
			if diff := cmp.Diff(expected, outcomes); diff != "" {
				t.Errorf("(-expected +actual):\n%s", diff)
			}
		})
	}
	run("small", w)
	run("indexed", withTenantIndex(w))
}

func TestNames_AnswersNoneForEmptyFirm(t *testing.T) {
	populated := servicetest.New(t)
	populated.WithKey(access.KeyRequest{Name: "app", Role: "reader", Scopes: []string{"initech:*"}})
	for name, test := range map[string]struct {
		caller       *servicetest.Harness
		scope        string
		expectedCode apierror.Code
	}{
		"empty store":              {populated.NewEmpty(), "acme:*", ""},
		"bound server":             {populated.NewEmpty().NewInstance(servicetest.BindTenant), "acme:*", ""},
		"key of a new tenant":      {populated.WithKey(access.KeyRequest{Name: "k", Role: "reader", Scopes: []string{"globex:*"}}), "globex:*", ""},
		"tenant that has only key": {populated, "initech:*", ""},
		"mistyped tenant":          {populated, "acne:*", apierror.AgentNotFound},
		"mistyped matter":          {populated, "acme:matter-4171:*", apierror.AgentNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := test.caller.CallOperation("check_names", obj{"agent_id": test.scope, "names": "Globex Ltd"})
			if err != nil && apierror.From(err).Code != test.expectedCode || err == nil && test.expectedCode != "" {
				t.Fatalf("got %v, expected code %q", err, test.expectedCode)
			}
			if err == nil && (!strings.Contains(string(result), `"verdict":"none"`) || !strings.Contains(string(result), "no agent yet")) {
				t.Errorf("got %s, expected the verdict none with a notice", result)
			}
		})
	}
}

func TestNames_ReportsExpiredDeadlineAsIncomplete(t *testing.T) {
	w := servicetest.New(t, servicetest.BindTenant)
	w.Remember("We act for Globex.")
	result, err := namecheck.Names(pastDeadline{t.Context()}, w.Service, w.Caller, namecheck.Request{AgentID: "acme:*", Names: []string{"Globex"}})
	w.RequireNoError(err)
	if !strings.Contains(result.Incomplete, "time limit") {
		t.Errorf("incomplete is %q, expected it to name the time limit", result.Incomplete)
	}
}

// pastDeadline has a deadline in the past and is not cancelled, so only the search's own deadline has expired.
type pastDeadline struct{ context.Context }

func (pastDeadline) Deadline() (time.Time, bool) { return time.Now().Add(time.Nanosecond), true }

func TestScan_AppliesWritesMadeAfterSnapshot(t *testing.T) {
	for name, test := range map[string]struct {
		tool            string
		arguments       obj
		expectedVerdict string
	}{
		"memory erased":        {"redact_memory", obj{"reason": "r"}, "none"},
		"memory quarantined":   {"update_memory", obj{"quarantine": true, "reason": "r"}, "none"},
		"another field erased": {"redact_memory", obj{"fields": "tags", "reason": "r"}, "found"},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t, servicetest.BindTenant)
			test.arguments["memory_id"] = w.Remember("We act for Globex.", obj{"tags": "client"})
			result, err := namecheck.SearchAfter(t.Context(), w.Service, w.Caller, servicetest.Jdoe, "Globex", func() { w.CallTool(test.tool, test.arguments) })
			w.RequireNoError(err)
			if result.Verdict != test.expectedVerdict {
				t.Errorf("verdict is %q, expected %q", result.Verdict, test.expectedVerdict)
			}
		})
	}
}
