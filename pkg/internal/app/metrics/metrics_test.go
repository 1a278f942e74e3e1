package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
)

func TestHandler_OmitsIdentifiersFromLabels(t *testing.T) {
	m := New()
	m.ObserveCall(api.Record{Tool: "memanto_recall", Outcome: "ok", Agent: "acme:m:ann", Principal: "key:acme"})
	m.ObserveCall(api.Record{Outcome: "unauthenticated"})
	m.ObserveJob("checkpoints acme", errors.New("acme"))
	page := httptest.NewRecorder()
	m.Handler("").ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	expected := []string{
		`memanto_background_total{follower="checkpoints",outcome="failed"} 1`,
		`memanto_calls_total{outcome="ok",tool="recall"} 1`,
		`memanto_calls_total{outcome="unauthenticated",tool="none"} 1`,
	}
	actual := regexp.MustCompile(`(?m)^memanto_\w+_total.*`).FindAllString(page.Body.String(), -1)
	if diff := cmp.Diff(expected, actual); diff != "" || strings.Contains(page.Body.String(), "acme") {
		t.Errorf("(-expected +actual):\n%s\n%s", diff, page.Body)
	}
}

func TestHandler_CountsOnlyTheTenantsCalls(t *testing.T) {
	m := New()
	m.ObserveCall(api.Record{Tool: "memanto_recall", Outcome: "ok", Tenant: "acme"})
	m.ObserveCall(api.Record{Tool: "memanto_remember", Outcome: "ok", Tenant: "globex"})
	m.ObserveJob("checkpoints globex", nil)
	page := httptest.NewRecorder()
	m.Handler("acme").ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	counters := regexp.MustCompile(`(?m)^\w+_total.*`).FindAllString(page.Body.String(), -1)
	if diff := cmp.Diff([]string{`memanto_calls_total{outcome="ok",tool="recall"} 1`}, counters); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}
