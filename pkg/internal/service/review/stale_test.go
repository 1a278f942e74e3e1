package review_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/servicetest"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/operator/access"
)

func expectStaleDependencies(w *servicetest.Harness, expected ...view.StaleDependency) {
	w.Helper()
	if diff := cmp.Diff(expected, w.CallTool("recall_current", obj{"query": "breach"}).Results[0].NeedsReview); diff != "" {
		w.Errorf("needs_review (-expected +actual):\n%s", diff)
	}
}

func TestUpdate_KeepsLinkThatCallerCannotRead(t *testing.T) {
	for name, clear := range map[string]func(walled *servicetest.Harness, conclusion, visible string){
		"approval": func(walled *servicetest.Harness, _, _ string) {
			walled.Expect("decide", apierror.Code(""), decide(walled, listReviews(walled)[0].ID, "approve"))
		},
		"based_on": func(walled *servicetest.Harness, conclusion, visible string) {
			walled.CallTool("update_memory", obj{"memory_id": conclusion, "based_on": visible})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := servicetest.New(t)
			hidden, visible := w.RememberIn(servicetest.Sibling, "Notice was served."), w.Remember("The cure period is 30 days.")
			conclusion := w.Remember("The supplier is in breach.", obj{"based_on": []string{hidden, visible}})
			w.CallTool("update_memory", obj{"agent_id": servicetest.Sibling, "memory_id": hidden, "retract": true})
			w.CallTool("update_memory", obj{"memory_id": visible, "content": "The cure period is 20 days."})
			clear(w.WithKey(access.KeyRequest{Name: "walled", Role: "writer", Deny: []string{servicetest.Sibling}}), conclusion, visible)
			expectStaleDependencies(w, view.StaleDependency{ID: hidden, Why: view.WasRetracted})
		})
	}
}

func TestDecide_RejectsApprovalAfterDependencyChangedAgain(t *testing.T) {
	w := servicetest.New(t)
	dependency := w.Remember("The cure period is 30 days.")
	w.Remember("The supplier is in breach.", obj{"based_on": dependency})
	w.CallTool("update_memory", obj{"memory_id": dependency, "content": "The cure period is 20 days.", "provenance": "corrected"})
	listed := listReviews(w)[0].ID
	w.CallTool("update_memory", obj{"memory_id": dependency, "content": "The cure period is 90 days.", "provenance": "corrected"})

	w.Expect("decide", apierror.VersionConflict, decide(w, listed, "approve"))
	expectStaleDependencies(w, view.StaleDependency{ID: dependency, Why: view.WasCorrected})
	w.Expect("decide", apierror.Code(""), decide(w, listReviews(w)[0].ID, "approve"))
	expectStaleDependencies(w)
}
